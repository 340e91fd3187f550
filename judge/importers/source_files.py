"""Read the files of a source without leaving the directory that the instructor named."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from judge.errors import InputError
from judge.text import decode_text

MAX_TEXT_BYTES = 64 * 2**20
MAX_LISTED_FILES = 200_000
_IGNORED_DIRECTORIES = frozenset({"__pycache__", "__MACOSX", "node_modules", "site-packages"})


class OutsideSourceError(InputError):
    """A path or a symbolic link in the source resolves to a location outside it."""


class SourceTree:
    """The file or directory given to `judge import`. Format modules read only through it."""

    def __init__(self, path: Path, excluded_directory: Path | None = None) -> None:
        self.path = path.resolve()
        self.root = self.path if self.path.is_dir() else self.path.parent
        self._excluded_directory = excluded_directory and excluded_directory.resolve()

    @cached_property
    def files(self) -> list[Path]:
        """The candidates for format detection: the named file, or the files under the root."""
        return list(self.iter_files(self.root)) if self.path.is_dir() else [self.path]

    def is_inside(self, path: Path) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(self.root)

    def require_inside(self, path: Path) -> Path:
        """Return `path`, or raise an OutsideSourceError whose message suits a report."""
        if not self.is_inside(path):
            raise OutsideSourceError(
                f"{self.format_path(path)} resolves to {os.path.realpath(path)}, which is outside "
                f"{self.root}. Copy it inside, or import a directory that contains both."
            )
        return path

    def format_path(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.root)).as_posix()

    def read_text(self, path: Path) -> str:
        if not self.require_inside(path).is_file():
            raise InputError(f"{self.format_path(path)} does not exist or is not a regular file.")
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"{self.format_path(path)} exceeds {MAX_TEXT_BYTES // 2**20} MB.")
        return decode_text(path.read_bytes())

    def iter_files(self, directory: Path) -> Iterator[Path]:
        """Yield the files under `directory` in sorted order, without hidden or generated ones.

        Links to directories inside the root are followed. Any link that leaves the root is yielded
        as a file, so that `require_inside` reports it if it is used.
        """
        pending: list[tuple[Path, tuple[Path, ...]]] = [(self.require_inside(directory), ())]
        entry_count = 0
        while pending:
            current, ancestors = pending.pop()
            resolved = current.resolve()
            if resolved in ancestors or (ancestors and self._is_ignored(resolved)):
                continue
            subdirectories = []
            for path in sorted(current.iterdir()):
                if (entry_count := entry_count + 1) > MAX_LISTED_FILES:
                    raise InputError(f"{directory} has more than {MAX_LISTED_FILES:,} files.")
                if path.name.startswith("."):
                    continue
                if (path.is_symlink() and not self.is_inside(path)) or path.is_file():
                    yield path
                elif path.is_dir():
                    subdirectories.append((path, (*ancestors, resolved)))
            pending += reversed(subdirectories)

    def _is_ignored(self, directory: Path) -> bool:
        return (
            directory.name in _IGNORED_DIRECTORIES
            or directory == self._excluded_directory
            or (directory / "pyvenv.cfg").exists()
            or (directory / "challenge.yaml").exists()
        )
