"""The format-neutral result of reading a source. Reading never executes imported code."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from judge.importers.source_files import SourceTree

# dropped: not carried over. changed: carried over with different behavior.
NoteLevel = Literal["dropped", "changed", "warning"]
# Keys and values as in challenge.yaml. Tuples, sets and arrays are written with their tags.
Fields = dict[str, Any]


class ImportNote(Struct, frozen=True):
    """One line of the report: what was not carried over exactly, and why."""

    level: NoteLevel
    message: str
    question: str = ""  # empty for the whole challenge


class TestFileSplit(Struct, frozen=True):
    """The declarative cases that replace some or all of the tests of a `pytest` case."""

    cases_by_test: dict[str, list[Fields]]  # by the test's pattern in `tests`
    # Return the file's source without the tests of these patterns; "" if no test remains.
    remove_tests: Callable[[Collection[str]], str]

    @property
    def cases(self) -> list[Fields]:
        return [fields for cases in self.cases_by_test.values() for fields in cases]

    @property
    def remaining_source(self) -> str:
        return self.remove_tests(self.cases_by_test)


class ImportedCase(Struct):
    """One test of the source. The first of its forms that the solution passes is written.

    The order is `declarative`, `fields`, and then `fields` with `in_process` for a `test` or
    `pytest` case. A case with no such form is dropped and reported.
    """

    fields: Fields  # a complete case, with a unique `name`
    # Keys that replace `test`, from `assertions.convert_test`.
    declarative: Fields | None = None
    split: TestFileSplit | None = None  # the counterpart of `declarative` for a `pytest` case


class ImportedChallenge(Struct, kw_only=True):
    """What one format module read from one notebook, exercise or problem."""

    name: str  # the directory's name in a course; the importer makes it valid and unique
    # Top-level keys other than `format`, `cases`, `packages` and `seed`. `file` is required.
    spec: Fields
    cases: list[ImportedCase] = []
    # By relative POSIX path: reference.*, starter.*, lesson.md, tests and data files.
    # A Path, which must come from `SourceTree`, is copied.
    files: dict[str, bytes | Path] = {}
    # If set, the files and modules here that the reference or the tests name are added to `data`.
    data_directory: Path | None = None
    # Those of `files` that the reference imports, and that learners write themselves.
    private_modules: list[str] = []
    # Those of `files` that the source keeps from learners.
    test_only_files: list[str] = []
    # Import names that the source declares. Those that the code imports are added.
    packages: list[str] = []
    missing_packages: list[str] = []  # imported but not installed; set by `dependencies`
    notes: list[ImportNote] = []
    # Without a reference, the first file in accepted/ that passes becomes the reference. If this
    # is set, it is the error when one of them fails, or when there is none.
    unconfirmed_message: str = ""
    # If set, `limits.time` becomes this multiple of the slowest accepted solution's time.
    time_multiplier: float | None = None
    # In course.yaml: the assignment's name (default: `name`), and its keys, such as `deadline`.
    assignment: str = ""
    assignment_fields: Fields = {}
    # Top-level keys of course.yaml, such as `timezone`.
    course_fields: Fields = {}

    def add_note(self, level: NoteLevel, message: str, question: str = "") -> None:
        if (note := ImportNote(level, message, question)) not in self.notes:
            self.notes.append(note)


class SourceFormat(NamedTuple):
    """The value of `FORMAT` in each module that `registry` lists."""

    name: str
    # Given the file or directory that the instructor named, return every source of this format
    # in it, in teaching order. Each becomes one challenge.
    find_sources: Callable[[SourceTree], list[Path]]
    # Convert one source. An InputError or any other exception fails only this source.
    read_source: Callable[[SourceTree, Path], ImportedChallenge]
