"""Resolve paths and URLs from a learner's own machine to files in the working directory.

The standard library's entry points are wrapped, so computed paths and those opened by numpy or
pandas are covered too. A path is resolved only after the original operation has failed.
"""

import builtins
import functools
import io
import os
import re
from collections.abc import Callable
from itertools import takewhile
from typing import Any

from numpy.lib.npyio import DataSource

from sandbox.runtime.error_messages import truncate_text

_ABSOLUTE_PATH = re.compile(r"[/\\~]|\.\.[/\\]|[A-Za-z]:")
_MAX_NOTES = 5


class PathResolver:
    def __init__(self, notes: list[str]) -> None:
        self._notes = notes
        self._noted_paths: set[str] = set()
        self._directory = os.getcwd()
        self._initial_entries = list(os.scandir())
        self._scandir = os.scandir

    def install_wrappers(self, source: str) -> None:
        """Modules that are slow to import are wrapped only if `source` appears to need them."""
        builtins.open = io.open = self._wrap_open(io.open)
        if self._initial_entries:
            for name in ("stat", "listdir", "scandir"):
                setattr(os, name, self._wrap_reader(getattr(os, name)))
        open_source = DataSource.open  # it holds a reference to the original `open`
        DataSource.open = lambda source, path, *args, **kwargs: open_source(  # type: ignore[method-assign]
            source, self._resolve_missing_path(path), *args, **kwargs
        )
        os.chdir = self._wrap_chdir(os.chdir)
        if "://" in source and self._initial_entries:
            self._wrap_urllib()
        if "sqlite3" in source:
            import sqlite3

            connect = sqlite3.connect
            sqlite3.connect = lambda database, *args, **kwargs: connect(  # type: ignore[assignment]
                self._resolve_missing_path(database), *args, **kwargs
            )

    @functools.cached_property
    def _data_paths(self) -> dict[str, list[list[str]]]:
        """The components of each data file and directory, by lower-case base name."""
        paths: dict[str, list[list[str]]] = {}
        pending = [([entry.name], entry) for entry in self._initial_entries]
        while pending:
            parts, entry = pending.pop()
            paths.setdefault(entry.name.lower(), []).append(parts)
            if entry.is_dir():
                children = self._scandir(os.path.join(self._directory, *parts))
                pending += [([*parts, child.name], child) for child in children]
        return paths

    def resolve_path(self, path: Any) -> str | None:
        """Return the data path that shares the longest suffix with `path`, if it is unique."""
        if not isinstance(path, str | os.PathLike):
            return None
        text = os.fsdecode(path)
        parts = _split_path(text.lower())
        candidates = self._data_paths.get(parts[-1], []) if parts else []
        scores = [
            (_count_shared_suffix(parts, candidate), -len(candidate)) for candidate in candidates
        ]
        if not scores or scores.count(max(scores)) > 1:
            return None
        relative_path = "/".join(candidates[scores.index(max(scores))])
        resolved_path = os.path.join(self._directory, relative_path)
        if os.path.abspath(text) == os.path.abspath(resolved_path):
            return None
        is_directory = os.path.isdir(resolved_path)
        if is_directory and not _ABSOLUTE_PATH.match(text):  # such as a planned output directory
            return None
        self._add_note(
            text, f"{truncate_text(text)} was read from the challenge's {relative_path}."
        )
        return resolved_path

    def _resolve_missing_path(self, path: Any) -> Any:
        return path if os.access(path, os.F_OK) else self.resolve_path(path) or path

    def _add_note(self, path: str, note: str) -> None:
        if path not in self._noted_paths and len(self._noted_paths) < _MAX_NOTES:
            self._noted_paths.add(path)
            self._notes.append(note)

    def _get_output_path(self, path: Any) -> str | None:
        """Return the file that stands for `path`, whose directory is on another machine."""
        text = os.fsdecode(path) if isinstance(path, str | os.PathLike) else ""
        if not _ABSOLUTE_PATH.match(text) or text.startswith(self._directory):
            return None
        parts = _split_path(text)
        return os.path.join(self._directory, parts[-1]) if parts else None

    def _wrap_open(self, original: Any) -> Any:
        @functools.wraps(original)
        def open_file(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
            try:
                return original(file, mode, *args, **kwargs)
            except OSError as error:
                is_reading = "r" in mode
                path = (is_reading and self.resolve_path(file)) or self._get_output_path(file)
                # An existing path was refused by the sandbox, and the refusal stands.
                if (
                    path is None
                    or (is_reading and not os.access(path, os.F_OK))
                    or not (is_reading or isinstance(error, FileNotFoundError))
                ):
                    raise
            return original(path, mode, *args, **kwargs)

        return open_file

    def _wrap_reader(self, original: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(original)
        def read_path(path: Any = ".", **kwargs: Any) -> Any:
            try:
                return original(path, **kwargs)
            except OSError:
                resolved_path = None if kwargs.get("dir_fd") else self.resolve_path(path)
                if resolved_path is None:
                    raise
            return original(resolved_path, **kwargs)

        return read_path

    def _wrap_chdir(self, original: Any) -> Any:
        def change_directory(path: Any) -> None:
            try:
                original(path)
            except FileNotFoundError:
                if not _ABSOLUTE_PATH.match(text := os.fsdecode(path)):
                    raise
                self._add_note(text, f"The change to directory {truncate_text(text)} was ignored.")

        return change_directory

    def _wrap_urllib(self) -> None:
        from email.message import Message
        from urllib import parse, request, response

        def open_url(url: Any, *args: Any, **kwargs: Any) -> Any:
            address = url if isinstance(url, str) else url.full_url
            path = self.resolve_path(parse.unquote(re.split(r"[?#]", address)[0]))
            if path is None:
                raise OSError(f"{address} cannot be downloaded: there is no network access")
            return response.addinfourl(open(path, "rb"), Message(), address, 200)

        def retrieve_url(url: str, filename: Any = None, *args: Any, **kwargs: Any) -> Any:
            with open_url(url) as source:
                if filename and not os.path.exists(filename):
                    with open(filename, "wb") as target:
                        target.writelines(source)
                return filename or source.fp.name, source.headers

        request.urlopen, request.urlretrieve = open_url, retrieve_url


def _split_path(path: str) -> list[str]:
    return [part for part in re.split(r"[/\\]", path) if part not in ("", ".")]


def _count_shared_suffix(parts: list[str], candidate: list[str]) -> int:
    pairs = zip(reversed(parts), reversed(candidate), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1].lower(), pairs)))
