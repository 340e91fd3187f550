"""Atomic file and directory writes. Files are owner-only by default."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from judge.errors import InputError

PRIVATE_FILE_MODE = 0o600
PRIVATE_DIRECTORY_MODE = 0o700


@contextmanager
def replace_atomically(path: Path, *, private: bool = True) -> Iterator[Path]:
    """Yield an empty temporary file that replaces `path` if the block succeeds.

    With `private=False`, the umask determines the file's mode.
    """
    # The name has a fixed length, since `path.name` may be at the file system's limit.
    temporary_path = path.with_name(f".{os.urandom(8).hex()}.tmp")
    temporary_path.touch(PRIVATE_FILE_MODE if private else 0o666, exist_ok=False)
    try:
        yield temporary_path
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes, *, private: bool = True) -> None:
    with replace_atomically(path, private=private) as temporary_path:
        temporary_path.write_bytes(data)


def create_private_directory(path: Path) -> None:
    """Create `path` with mode 700. An existing directory keeps its mode."""
    path.mkdir(PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)


def write_directory(directory: Path, files: dict[str, bytes]) -> None:
    """Replace `directory` with `files`. Its old contents remain until every file is written."""
    target_path = directory.resolve()
    temporary_path = target_path.with_name(f".{target_path.name}.{os.urandom(4).hex()}.tmp")
    backup_path = temporary_path.with_suffix(".backup")
    if Path.cwd().is_relative_to(target_path):
        raise InputError(
            f"{directory} is or contains the working directory. Specify a subdirectory."
        )
    try:
        for name, data in files.items():
            (temporary_path / name).parent.mkdir(parents=True, exist_ok=True)
            (temporary_path / name).write_bytes(data)
        if target_path.exists():
            target_path.rename(backup_path)
        temporary_path.rename(target_path)
        shutil.rmtree(backup_path, ignore_errors=True)
    except OSError as error:
        raise InputError(f"{directory} cannot be written: {error.strerror}.") from None
    finally:
        shutil.rmtree(temporary_path, ignore_errors=True)
