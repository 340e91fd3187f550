"""The files of a challenge's directory, and the index of its `data`, which stays on disk."""

import hashlib
import itertools
import os
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from judge.spec.case_validation import SpecProblems
from judge.spec.model import (
    REFERENCE_FILES,
    SPEC_FILE,
    Case,
    DataEntry,
    DataFile,
    Spec,
)
from judge.spec.strict_yaml import format_unknown_name
from judge.spec.tags import iter_tags

MAX_DATA_BYTES = 500 * 2**20
MAX_DATA_FILES = 20_000
_CACHED_DIGEST_BYTES = 4 * 2**20  # a larger file's digest is cached on disk
_PRIVATE_FILES = (SPEC_FILE, *REFERENCE_FILES, "fixtures.py", "teaching.yaml", "steps.py")
_PRIVATE_DIRECTORIES = ("accepted", "mistakes")


def iter_file_names(directory: Path, excluded_roots: frozenset[str] = frozenset()) -> Iterator[str]:
    """Yield the relative POSIX path of each file in `directory`, outside `excluded_roots`."""
    for parent, subdirectories, names in os.walk(directory):
        prefix = Path(parent).relative_to(directory)
        subdirectories[:] = sorted(
            name
            for name in subdirectories
            if _is_included(name) and (prefix / name).as_posix() not in excluded_roots
        )
        for name in sorted(filter(_is_included, names)):
            path = (prefix / name).as_posix()
            if path not in excluded_roots and os.path.isfile(os.path.join(parent, name)):
                yield path


def _is_included(name: str) -> bool:
    return not name.startswith((".", "__pycache__", "__MACOSX")) and not name.endswith("~")


def iter_source_names(directory: Path, spec: Spec) -> Iterator[str]:
    """Yield the files to read into memory: all but data that is no module and no case's value."""
    roots = {_normalize_path(entry.path) for entry in _get_entries(spec)}
    roots.update(_normalize_path(name) for case in spec.cases for name in case.inject_data.values())
    roots = {root for root in roots if not _describe_invalid_root(root)}
    yield from iter_file_names(directory, frozenset(roots))
    value_files = {name for case in spec.cases if roots for name in _iter_value_files(spec, case)}
    data_names = {name for root in roots for name in _list_root(directory, root)}
    yield from sorted(name for name in data_names if name.endswith(".py") or name in value_files)


def _get_entries(spec: Spec) -> list[DataEntry]:
    return [DataEntry(path=entry) if isinstance(entry, str) else entry for entry in spec.data]


def _normalize_path(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


def _describe_invalid_root(root: str) -> str:
    first_part = root.partition("/")[0]
    if root == ".":
        return "the challenge's own directory contains its solution; list the data files"
    if first_part in ("", "..") or ":" in first_part or "\0" in root:
        return f"'{root}' is outside the challenge's directory; copy or link it there"
    if root.lower() in _PRIVATE_FILES or first_part.lower() in _PRIVATE_DIRECTORIES:
        return f"'{root}' cannot be data, since a submission could read it"
    return ""


def _list_root(directory: Path, root: str) -> list[str]:
    """Return the files at or below `root`, up to one more than the limit."""
    if os.path.isfile(directory / root):
        return [root]
    names = itertools.islice(iter_file_names(directory / root), MAX_DATA_FILES + 1)
    return [f"{root}/{name}" for name in names]


def _iter_value_files(spec: Spec, case: Case) -> Iterator[str]:
    """Yield the names of the files that `case` reads as values."""
    generate = case.generate
    calls = [
        *case.calls,
        *(generate.calls if generate and isinstance(generate.calls, list) else []),
    ]
    arguments: list[Any] = [case.args, case.kwargs, generate and generate.args]
    values = [*arguments, case.expect, case.inject, case.stdin, case.prints, case.writes]
    values.append(spec.parameters)
    values += [[call.args, call.kwargs, call.expect] for call in calls]
    names = [tagged.value for tagged in iter_tags(values) if tagged.tag == "file"]
    if "file" in (case.arguments or spec.arguments or {}).values():
        for group in filter(None, arguments):
            names += group.values() if isinstance(group, dict) else group
    yield from (name.partition("#")[0] for name in names if isinstance(name, str))


class DataIndex:
    """The files that `data` and `inject_data` name, on disk or else in `files`."""

    def __init__(self, directory: Path, spec: Spec, files: dict[str, bytes]) -> None:
        self._directory, self._spec, self._files = directory, spec, files
        self._entries = [
            (_normalize_path(entry.path), entry.hidden) for entry in _get_entries(spec)
        ]
        self._names_by_root = {root: self._list_files(root) for root, _ in self._entries}
        self._is_hidden: dict[str, bool] = {}
        for root, is_hidden in self._entries:
            for name in self._names_by_root[root]:
                self._is_hidden[name] = is_hidden or self._is_hidden.get(name, False)
        # Whether only hidden cases use each replacement.
        self._replacements: dict[str, bool] = {}
        for case in spec.cases:
            for name in case.inject_data.values():
                if self._list_files(name) == [name]:
                    self._replacements[name] = case.hidden and self._replacements.get(name, True)

    def _list_files(self, root: str) -> list[str]:
        if _describe_invalid_root(_normalize_path(root)):
            return []
        return _list_root(self._directory, root) or [
            name for name in self._files if name == root or name.startswith(f"{root}/")
        ]

    def _get_size(self, name: str) -> int:
        path = self._directory / name
        return path.stat().st_size if path.is_file() else len(self._files[name])

    def find_problems(self) -> SpecProblems:
        test_files = {case.pytest.partition("::")[0] for case in self._spec.cases if case.pytest}
        for index, (root, _) in enumerate(self._entries):
            if message := self._describe_entry_problem(root, test_files):
                yield ("data", index), message
        for index, case in enumerate(self._spec.cases):
            for path, message in self._check_case(case):
                yield ("cases", index, *path), message
        names = self._is_hidden.keys() | self._replacements.keys()
        if len(names) > MAX_DATA_FILES:
            yield ("data",), f"'data' may contain at most {MAX_DATA_FILES:,} files"
        elif (total_bytes := sum(map(self._get_size, names))) > MAX_DATA_BYTES:
            sizes = f"{-(-total_bytes // 2**20):,} MB; the limit is {MAX_DATA_BYTES >> 20} MB"
            yield ("data",), f"the data files total {sizes}"

    def _describe_entry_problem(self, root: str, test_files: set[str]) -> str:
        if message := _describe_invalid_root(root):
            return message
        if root == self._spec.file:
            return f"'{root}' is the submission's file name, so it cannot be data"
        if not self._names_by_root[root]:
            if os.path.isdir(self._directory / root):
                return f"the data directory '{root}' is empty"
            return self._describe_missing_file(root)
        for name in sorted(test_files.intersection(self._names_by_root[root])):
            return f"the test file '{name}' cannot be data, since a submission could read it"
        return ""

    def _describe_missing_file(self, name: str) -> str:
        choices = (file for file in self._files if not _describe_invalid_root(file))
        return format_unknown_name("data file", name, itertools.islice(choices, 50))

    def _check_case(self, case: Case) -> SpecProblems:
        for target, replacement in case.inject_data.items():
            path = ("inject_data", target)
            if target not in self._is_hidden:
                message = format_unknown_name("data file", target, list(self._is_hidden)[:50])
                yield path, f"'inject_data' replaces a file listed in 'data': {message}"
            elif replacement != (normalized_path := _normalize_path(replacement)):
                yield path, f"write '{replacement}' as '{normalized_path}'"
            elif replacement not in self._replacements:
                yield (
                    path,
                    _describe_invalid_root(replacement) or self._describe_missing_file(replacement),
                )
            elif replacement == target:
                yield path, f"'{target}' is replaced by itself"
        if not case.hidden and any(self._is_hidden.values()):
            used_files = {*case.inject_data, *case.inject_data.values()}
            for name in sorted(used_files.union(_iter_value_files(self._spec, case))):
                if self._is_hidden.get(name):
                    yield (), f"'{name}' is hidden data, so this case needs 'hidden: true'"

    def build_data_files(self) -> tuple[DataFile, ...]:
        is_hidden = self._replacements | self._is_hidden
        # A hidden case's replacement is not exposed by the directory that contains it.
        is_hidden |= {
            name: True
            for name, is_only_hidden in self._replacements.items()
            if is_only_hidden and name not in self._names_by_root
        }
        return tuple(
            DataFile(
                path=name,
                size=self._get_size(name),
                digest=self._compute_digest(name),
                hidden=is_hidden[name],
                is_replacement=name not in self._is_hidden,
            )
            for name in sorted(is_hidden)
        )

    def _compute_digest(self, name: str) -> str:
        from judge import cache

        path = self._directory / name
        if not path.is_file():
            return hashlib.sha256(self._files[name]).hexdigest()

        def hash_file() -> str:
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()

        status = path.stat()
        if status.st_size < _CACHED_DIGEST_BYTES:
            return hash_file()
        key = ascii((path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        return cache.get_or_compute("digest", key, str, hash_file)
