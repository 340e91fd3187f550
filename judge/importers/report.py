"""The report of `judge import`, which is also its JSON output."""

from typing import Literal

from msgspec import Struct

from judge.importers.model import ImportNote


class QuestionReport(Struct, kw_only=True):
    id: str  # empty for the cases without a question
    title: str = ""
    manual: bool = False
    points: float = 0
    # Case counts, by the form in which they were written.
    declarative: int = 0
    tests: int = 0
    in_process: int = 0
    dropped: int = 0
    starter_score: float | None = None


class GradeReport(Struct, frozen=True):
    status: str
    score: float | None
    max_score: float


class ChallengeReport(Struct, kw_only=True):
    name: str
    source: str
    source_format: str
    # partial: written, although the solution fails some tests. failed: not written.
    status: Literal["imported", "partial", "failed"] = "imported"
    directory: str | None = None
    error: str | None = None
    solution: GradeReport | None = None  # None if the source has none
    starter: GradeReport | None = None
    questions: list[QuestionReport] = []
    notes: list[ImportNote] = []


class ImportReport(Struct, kw_only=True):
    format: int = 1
    challenges: list[ChallengeReport] = []
    course: str | None = None  # the path of course.yaml
    notes: list[ImportNote] = []
