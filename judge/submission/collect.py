"""Collect a submission's files from a directory or an archive, within the limits."""

import os
import re
import stat
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from judge.errors import InputError
from judge.submission import limits
from judge.submission.archives import SYMLINK_REASON, Archive, ArchiveError, format_size_rejection
from judge.submission.file_names import (
    ENVIRONMENT_MARKER,
    find_ignored_paths,
    get_base_name,
    is_code,
    is_environment_entry,
    is_ignored,
    is_zip,
)
from judge.submission.helper_modules import find_helpers
from judge.submission.notebooks import strip_outputs
from judge.submission.program import Submission, UnusableSubmissionError
from judge.submission.source import read_source_file
from judge.text import escape_surrogates

_OVERSIZE_NOTE = re.compile(
    r"(?P<path>.*) (?:is larger than \S+ MB and was not read|was not read: a submission may .*)\."
)


class FileCollector:
    """Collects files up to the limits, and records a note for each rejected file."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self.notes: list[str] = []
        self._remaining_bytes = limits.MAX_SUBMISSION_BYTES
        self._remaining_files = limits.MAX_FILES
        self._oversize_budget = limits.OVERSIZE_BYTES

    def reject_file(self, path: str, reason: str) -> None:
        self.notes.append(escape_surrogates(f"{path} {reason}."))

    def add_files(
        self, sizes: dict[str, int], read_content: Callable[[str], bytes], prefix: str = ""
    ) -> None:
        """Read the files within the limits, code first, so that data files never displace it."""
        for path in sorted(
            sizes, key=lambda path: (not is_code(path), not is_zip(path), path.count("/"), path)
        ):
            size, name = sizes[path], escape_surrogates(prefix + path)
            try:
                if self._is_reducible(name, size):
                    self._oversize_budget -= size
                    self._add_reduced_file(name, read_content(path))
                elif self._reserve_space(name, size):
                    self.files[name] = read_content(path)
            except ArchiveError as error:
                self.notes.append(str(error))
            except OSError as error:
                self.reject_file(name, f"cannot be read: {error.strerror}")

    def add_archive(self, archive: Archive, path: str) -> None:
        """Add the members of `archive` under the directory `path`."""
        for member, reason in archive.rejected.items():
            self.reject_file(f"{member} in {path}", reason)
        read_member = partial(archive.read, limit=limits.OVERSIZE_BYTES)
        self.add_files(archive.sizes, read_member, prefix=f"{path}/")

    def _reserve_space(self, name: str, size: int) -> bool:
        """Count a file against the limits, or record why it exceeds them and return False."""
        if size > limits.MAX_FILE_BYTES:
            self.reject_file(name, format_size_rejection(limits.MAX_FILE_BYTES))
            return False
        if size > self._remaining_bytes or not self._remaining_files:
            limit_text = (
                f"{limits.MAX_FILES:,} files and {limits.format_size(limits.MAX_SUBMISSION_BYTES)}"
            )
            self.reject_file(name, f"was not read: a submission may hold {limit_text}")
            return False
        self._remaining_bytes -= size
        self._remaining_files -= 1
        return True

    def _is_reducible(self, name: str, size: int) -> bool:
        """Whether this is a notebook or a zip that exceeds a limit, though its code may not."""
        if size > self._oversize_budget or not self._remaining_files:
            return False
        if is_zip(name):
            return size > limits.MAX_FILE_BYTES
        is_notebook = is_code(name) and ".ipynb" in get_base_name(name).lower()
        return is_notebook and size > min(limits.MAX_FILE_BYTES, self._remaining_bytes)

    def _add_reduced_file(self, name: str, content: bytes) -> None:
        """Add a zip's members, or a notebook without its saved output."""
        if is_zip(name):
            with Archive(content, name) as archive:
                self.add_archive(archive, name)
            return
        with suppress(ValueError, RecursionError):  # an invalid notebook is refused for its size
            content = strip_outputs(content)
        if self._reserve_space(name, len(content)):
            self.files[name] = content

    def build_submission(self, learner: str, main_file: str = "") -> Submission:
        return Submission(learner, self.files, limits.truncate_notes(self.notes), main_file)


def read_submission(path: Path, learner: str, *, ignore_siblings: bool = False) -> Submission:
    """Read a directory's files, or one file to grade and the helper modules that it imports.

    With `ignore_siblings`, sibling files belong to other learners: none is read, and the file
    is graded only for a challenge that it matches.
    """
    collector = FileCollector()
    try:
        file_status = path.lstat()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if stat.S_ISDIR(file_status.st_mode):
        collector.add_files(
            list_file_sizes(path, collector.reject_file), lambda name: read_file(path / name)
        )
        return collector.build_submission(learner)
    name = escape_surrogates(path.name)
    if stat.S_ISREG(file_status.st_mode):
        collector.add_files({name: file_status.st_size}, lambda _: read_file(path))
    else:
        collector.reject_file(
            name, SYMLINK_REASON if stat.S_ISLNK(file_status.st_mode) else "is not a regular file"
        )
    if ignore_siblings or (collector.files and is_zip(name)):
        return collector.build_submission(learner)
    if not collector.files:
        raise InputError(collector.notes[0])
    _add_helpers(collector, path.parent, name)
    return collector.build_submission(learner, main_file=name)


def unpack_submission(submission: Submission) -> Submission:
    """Return `submission` without ignored files, each zip expanded to a directory of its name."""
    ignored_paths = find_ignored_paths(submission.files)
    files = {path: data for path, data in submission.files.items() if path not in ignored_paths}
    collector = FileCollector()
    collector.add_files({path: len(data) for path, data in files.items()}, files.__getitem__)
    attempted_paths: set[str] = set()
    for _ in range(limits.MAX_ZIP_DEPTH):
        for path in sorted(set(filter(is_zip, collector.files)) - attempted_paths):
            attempted_paths.add(path)
            _open_zip(collector, path)
    for path in sorted(set(filter(is_zip, collector.files)) - attempted_paths):
        collector.reject_file(
            path, f"was not opened: zips may be nested {limits.MAX_ZIP_DEPTH} deep"
        )
    notes = submission.notes + limits.truncate_notes(collector.notes)
    return Submission(submission.learner, collector.files, notes)


def has_oversize_code(submission: Submission) -> bool:
    """Whether a size limit excluded code, a zip, or every file. Only the notes record this."""
    paths = [match["path"] for match in map(_OVERSIZE_NOTE.fullmatch, submission.notes) if match]
    return any(is_code(path) or is_zip(path) or not submission.files for path in paths)


def _open_zip(collector: FileCollector, path: str) -> None:
    try:
        with Archive(collector.files[path], path) as archive:
            del collector.files[path]
            collector.add_archive(archive, path)
    except ArchiveError as error:
        collector.notes.append(str(error))


def _add_helpers(collector: FileCollector, directory: Path, name: str) -> None:
    """Read only the imported modules: `directory` may be an entire home directory."""
    symlinks: set[str] = set()

    def read_sibling(relative_path: str) -> bytes | None:
        file_path = directory
        for part in relative_path.split("/"):
            file_path = file_path / part
            if os.path.islink(file_path):
                symlinks.add(file_path.relative_to(directory).as_posix())
                return None
        if relative_path not in collector.files and os.path.isfile(file_path):
            collector.add_files(
                {relative_path: file_path.stat().st_size}, lambda _: read_file(file_path)
            )
        return collector.files.get(relative_path)

    with suppress(UnusableSubmissionError):  # grading reports the error
        budget = limits.ParseBudget()
        find_helpers(read_source_file(name, collector.files[name], budget), read_sibling, budget)
    for symlink in sorted(symlinks):
        collector.reject_file(symlink, SYMLINK_REASON)


def list_file_sizes(root: Path, reject_file: Callable[[str, str], None]) -> dict[str, int]:
    """Map the relative POSIX path of each regular, non-ignored file under `root` to its size."""
    sizes: dict[str, int] = {}
    pending_directories = [""]
    entry_count = 0
    while pending_directories:
        directory = pending_directories.pop()
        try:
            with os.scandir(root / directory) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
            entry_count += len(entries)
            is_environment = any(entry.name == ENVIRONMENT_MARKER for entry in entries)
            for entry in entries:
                name = directory + entry.name
                if is_ignored(entry.name) or (is_environment and is_environment_entry(entry.name)):
                    continue
                if entry.is_symlink():
                    reject_file(name, SYMLINK_REASON)
                elif entry.is_dir():
                    pending_directories.append(name + "/")
                elif entry.is_file():
                    sizes[name] = entry.stat().st_size
        except OSError as error:
            reject_file(directory or root.name, f"cannot be read: {error.strerror}")
        if entry_count > limits.MAX_ENTRIES:
            reject_file(root.name, f"has over {limits.MAX_ENTRIES:,} entries; not all were read")
            break
    return sizes


def read_file(path: Path) -> bytes:
    def open_without_symlinks(name: str, flags: int) -> int:
        return os.open(name, flags | getattr(os, "O_NOFOLLOW", 0))

    with open(path, "rb", buffering=0, opener=open_without_symlinks) as stream:
        return stream.read()
