"""File rules for the native sandbox: read the interpreter and packages, write only scratch."""

import glob
import os
import stat
import struct
import sys
from collections.abc import Iterable, Iterator

from sandbox.isolation.syscalls import invoke_syscall

REQUIRED_ABI = 3  # the first that covers truncation: Linux 6.2

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # the same on x86-64 and arm64
_WRITE_FILE, _READ_FILE, _READ_DIR, _TRUNCATE = 1 << 1, 1 << 2, 1 << 3, 1 << 14
_ALL_RIGHTS = (1 << 15) - 1
_FILE_RIGHTS = _WRITE_FILE | _READ_FILE | _TRUNCATE
_SYSTEM_FILES = ["/etc/ld.so.cache", "/dev/zero", "/dev/urandom"]
# Libraries detect that these paths exist, and then fail if they are unreadable.
_SYSTEM_FILES += ["/usr/share/zoneinfo", "/etc/mime.types"]


def get_abi_version() -> int:
    """The kernel's Landlock version, or 0."""
    try:
        return invoke_syscall(_CREATE_RULESET, 0, 0, 1)
    except OSError:
        return 0


def restrict_file_access(
    package_paths: Iterable[str], denied_paths: list[str], scratch_directory: str
) -> None:
    """`denied_paths` stay unreadable even inside the interpreter's directories."""
    ruleset = invoke_syscall(_CREATE_RULESET, struct.pack("Q", _ALL_RIGHTS), 8, 0)
    directories = {os.path.realpath(directory) for directory in _iter_interpreter_directories()}
    denied_paths = [
        *denied_paths,
        *(path for directory in directories for path in _iter_package_directories(directory)),
    ]
    allowed_paths = (
        path for directory in directories for path in _iter_allowed_paths(directory, denied_paths)
    )
    for path in (*_SYSTEM_FILES, *package_paths, *allowed_paths):
        _add_rule(ruleset, path, _READ_FILE | _READ_DIR)
    _add_rule(ruleset, os.path.dirname(os.__file__), _READ_DIR)  # an import lists it
    _add_rule(ruleset, os.devnull, _FILE_RIGHTS)
    _add_rule(ruleset, scratch_directory, _ALL_RIGHTS)
    invoke_syscall(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _iter_interpreter_directories() -> Iterator[str]:
    """Yield the directories of the standard library and of the shared libraries that it loads."""
    yield os.path.dirname(os.__file__)
    yield from (entry for entry in sys.path if entry.endswith("lib-dynload"))
    with open("/proc/self/maps") as maps:
        for line in maps:
            directory, name = os.path.split(line.split(maxsplit=5)[-1])
            if name.startswith(("libc.", "libc-", "libffi", "libseccomp", "libmkl_")):
                yield directory


def _iter_package_directories(directory: str) -> Iterator[str]:
    """Yield the site-packages of the base interpreter and of any other in `directory`."""
    for pattern in ("*-packages", "python*/*-packages"):
        yield from glob.glob(os.path.join(glob.escape(directory), pattern))


def _iter_allowed_paths(path: str, denied_paths: list[str]) -> Iterator[str]:
    """A rule covers a whole tree, so the ancestors of `denied_paths` are allowed per entry."""
    if path in denied_paths:
        return
    if not any(denied_path.startswith(path + os.sep) for denied_path in denied_paths):
        yield path
        return
    for entry in os.scandir(path):
        if not entry.is_symlink():
            yield from _iter_allowed_paths(entry.path, denied_paths)


def _add_rule(ruleset: int, path: str, rights: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH)
    except FileNotFoundError:
        return
    if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
        rights &= _FILE_RIGHTS
    invoke_syscall(_ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
    os.close(descriptor)
