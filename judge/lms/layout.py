"""The input and output of download layout detection."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

from msgspec import Struct

from judge.course.model import Submitter
from judge.errors import InputError
from judge.lms.text_entry import render_text
from judge.submission.program import UnusableSubmissionError


class PathTree(Struct, frozen=True):
    """The paths in a directory or zip, relative to one of its directories."""

    name: str
    paths: list[str]  # relative and POSIX; one that ends in "/" is a directory
    read_text: Callable[[str], str]  # of a receipt or a manifest

    @property
    def top_level_names(self) -> set[str]:
        return {path.partition("/")[0] for path in self.paths}

    def read_optional(self, path: str) -> str:
        """Return the text of `path`, or "" if it cannot be read. Storing it reports the cause."""
        with suppress(InputError, OSError):
            return self.read_text(path)
        return ""

    def get_subtree(self, directory: str) -> "PathTree":
        prefix = f"{directory}/"
        paths = [
            path.removeprefix(prefix)
            for path in self.paths
            if path.startswith(prefix) and path != prefix
        ]
        return PathTree(directory, paths, lambda path: self.read_text(prefix + path))

    def is_majority(self, paths: list[str]) -> bool:
        """Whether `paths` cover at least half of the top-level names, which tolerates outliers."""
        return bool(paths) and 2 * len({path.partition("/")[0] for path in paths}) >= len(
            self.top_level_names
        )


class DownloadedAttempt(Struct):
    """One attempt, not yet read."""

    submitter: Submitter
    submitted: datetime | None = None
    flagged_late: bool = False
    assignment: str = ""  # set if the download contains several
    files: dict[str, str] = {}  # submitted file name to path in the PathTree
    prefixes: dict[str, str] = {}
    receipts: list[str] = []  # paths of the LMS's metadata for this attempt
    notes: list[str] = []
    text_entry: str = ""  # what was typed into the LMS's text box, as plain text

    def set_text_entry(self, markup: str) -> None:
        try:
            self.text_entry = render_text(markup)
        except UnusableSubmissionError as error:
            self.notes.append(str(error))

    def add_file(self, path: str, prefix: str, name: str | None = None) -> None:
        name = path.removeprefix(prefix) if name is None else name
        if not name or path.endswith("/"):
            self.receipts.append(path)
            return
        # Keep both files of a duplicate name, so that neither is graded arbitrarily.
        while name in self.files:
            name = f"again/{name}"
        self.files[name], self.prefixes[name] = path, prefix
