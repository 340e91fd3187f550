"""Let a program overwrite a data file, by replacing its symlink with a private copy.

This is a convenience and not a guard: the link's target is read-only whatever the program does.
"""

import contextlib
import os
import sys
from typing import Any

_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR
_MAX_DATABASE_BYTES = 16 << 20  # a larger SQLite database is opened read-only


def enable_copy_on_write(data_directory: str) -> None:
    def handle_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            path, _, flags = arguments
            if flags & _WRITE_FLAGS and not flags & os.O_EXCL and is_data_link(path):
                _replace_link(os.fsdecode(path), keeps_content=not flags & os.O_TRUNC)
        elif event == "sqlite3.connect":  # SQLite opens its file without Python's `open`
            (path,) = arguments
            if is_data_link(path) and os.path.getsize(path) <= _MAX_DATABASE_BYTES:
                _replace_link(os.fsdecode(path), keeps_content=True)

    def is_data_link(path: Any) -> bool:
        try:
            target = os.readlink(os.fsdecode(path))
        except (OSError, TypeError, ValueError):  # not a symlink, or not a path
            return False
        return target.startswith(data_directory) and os.path.isfile(target)

    sys.addaudithook(handle_audit_event)


def _replace_link(path: str, keeps_content: bool) -> None:
    """If the copy exceeds the file size limit, the link stays and OSError is raised."""
    temporary_path = os.path.join(os.path.dirname(path), os.urandom(8).hex())
    try:
        with open(path, "rb") as source, open(temporary_path, "xb") as copy:
            while keeps_content and (chunk := source.read(1 << 16)):
                copy.write(chunk)
        os.replace(temporary_path, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(temporary_path)
