"""Build a root file system from the running interpreter, so that no registry is needed.

Files keep their host paths, so embedded search paths remain valid.
"""

import contextlib
import glob
import importlib.util
import io
import marshal
import os
import re
import struct
import subprocess
import sysconfig
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from judge import cache
from judge.execution.packages import Packages

_EXCLUDED_STDLIB_ENTRY = re.compile(
    r"(site|dist)-packages|test|idlelib|ensurepip|lib2to3|config-.*"
)
# ldd does not list these: MKL loads its interface, threading layer and CPU kernels with dlopen.
_MKL_PLUGIN = re.compile(
    r"libmkl_(rt|core|sequential|intel_i?lp64|(vml_)?(def|cmpt|mc\d*|avx\w*))\.so[.\d]*"
)


@contextlib.contextmanager
def build_root_filesystem(
    python: str, packages: Packages, code_directory: str
) -> Iterator[IO[bytes]]:
    """Yield a tar archive of the interpreter, `packages`, their libraries and `sandbox/`."""
    stdlib_directory = os.path.realpath(sysconfig.get_path("stdlib"))
    roots = [
        entry.path
        for entry in os.scandir(stdlib_directory)
        if not _EXCLUDED_STDLIB_ENTRY.fullmatch(entry.name)
    ]
    paths = [python, *(path for root in (*roots, *packages.paths) for path in _walk_files(root))]
    paths += _find_shared_libraries([python, *filter(_is_library, paths)])
    source_paths = {path: path for path in paths}
    for source in (cache.ROOT / "sandbox").rglob("*.py"):
        source_paths[f"{code_directory}/{source.relative_to(cache.ROOT).as_posix()}"] = str(source)
    with tempfile.TemporaryFile() as archive:  # unlinked, so even SIGKILL leaves no file
        with tarfile.open(fileobj=archive, mode="w", format=tarfile.GNU_FORMAT) as tar:
            library_names: dict[str, str] = {}  # real path to the first name in the archive
            for image_path, source_path in source_paths.items():
                if _is_library(image_path):
                    target = library_names.setdefault(os.path.realpath(source_path), image_path)
                    if target != image_path:  # the dynamic linker identifies a library by its inode
                        _add_hard_link(tar, image_path, target)
                        continue
                add_file(
                    tar, image_path, Path(source_path).read_bytes(), os.path.getmtime(source_path)
                )
                if image_path.endswith(".py") and (
                    bytecode := _get_bytecode(source_path, image_path)
                ):
                    add_file(tar, importlib.util.cache_from_source(image_path), bytecode)
        archive.seek(0)
        yield archive


def _is_library(path: str) -> bool:
    return bool(re.search(r"\.so($|\.)", path))


def _walk_files(root: str) -> Iterator[str]:
    if os.path.isfile(root):
        yield root
    elif os.path.basename(root) == "tests":  # numpy.testing has imported such helpers
        yield from glob.glob(os.path.join(glob.escape(root), "_*.py"))
    elif os.path.isdir(root) and os.path.basename(root) != "__pycache__":
        for entry in os.scandir(root):
            yield from _walk_files(entry.path)


def _find_shared_libraries(binaries: list[str]) -> list[str]:
    """Return the libraries that `binaries` link to, and those the sandbox loads with dlopen."""
    ldd_output = subprocess.run(
        ["ldd", *binaries], capture_output=True, text=True, check=False
    ).stdout
    linked_libraries = set(re.findall(r"(?:=> |\t)(/.*) \(0x", ldd_output))
    system_directories = {os.path.dirname(path) for path in linked_libraries if "/libc.so" in path}
    dlopen_libraries = [
        f"{directory}/{name}"
        for directory in system_directories
        for name in ("libseccomp.so.2", "libgcc_s.so.1")
    ]
    libraries = [
        *map(os.path.normpath, linked_libraries),
        *dlopen_libraries,
        *glob.glob("/etc/ld.so.cache"),
    ]
    return sorted(filter(os.path.exists, {*libraries, *_find_mkl_plugins(libraries)}))


def _find_mkl_plugins(libraries: list[str]) -> Iterator[str]:
    """Any of `libraries` may be a symbolic link to MKL, as conda's libblas.so.3 is."""
    for library in libraries:
        directory, name = os.path.split(os.path.realpath(library))
        if name.startswith("libmkl_"):
            yield from (
                entry.path for entry in os.scandir(directory) if _MKL_PLUGIN.fullmatch(entry.name)
            )


def _get_bytecode(source: str, image_path: str) -> bytes | None:
    """Return .pyc contents. A read-only container would otherwise recompile at every start."""
    source_stat = os.stat(source)
    header = importlib.util.MAGIC_NUMBER + struct.pack(
        "<III", 0, int(source_stat.st_mtime), source_stat.st_size
    )
    with contextlib.suppress(OSError):
        if (
            cached_bytecode := Path(importlib.util.cache_from_source(source)).read_bytes()
        ).startswith(header):
            return cached_bytecode
    with contextlib.suppress(SyntaxError, ValueError):  # a template, or for another Python
        code = compile(Path(source).read_bytes(), image_path, "exec", dont_inherit=True, optimize=0)
        return header + marshal.dumps(code)
    return None


def _add_hard_link(tar: tarfile.TarFile, path: str, target: str) -> None:
    entry = tarfile.TarInfo(path.lstrip("/"))
    entry.type, entry.linkname, entry.mode = tarfile.LNKTYPE, target.lstrip("/"), 0o755
    tar.addfile(entry)


def add_file(
    tar: tarfile.TarFile, image_path: str, data: bytes, modification_time: float = 0
) -> None:
    entry = tarfile.TarInfo(image_path.lstrip("/"))
    entry.size, entry.mtime, entry.mode = len(data), int(modification_time), 0o755
    tar.addfile(entry, io.BytesIO(data))
