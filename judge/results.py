"""Grading results. They contain hidden data until `feedback.redact` is applied."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import force_setattr

from judge.text import escape_surrogates

Verdict = Literal["passed", "wrong", "error", "timeout", "memory", "skipped"]
Status = Literal["passed", "failed", "missing", "ungraded"]


class _Encodable(Struct, frozen=True):
    """Escapes lone surrogates on construction, so that every store and renderer can encode it."""

    def __post_init__(self) -> None:
        for field in self.__struct_fields__:
            value = getattr(self, field)
            if isinstance(value, str) and not value.isascii():
                force_setattr(self, field, escape_surrogates(value))


class CaseDetail(_Encodable, frozen=True):
    """A failed case's inputs and outputs, as display text of bounded length."""

    inputs: dict[str, str] = {}
    expected: str = ""
    actual: str = ""
    output: str = ""
    traceback: str = ""
    # Of a program's output. Lines start with "-" (expected), "+" (actual), " " or "@@".
    diff: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        inputs = {
            escape_surrogates(name): escape_surrogates(text) for name, text in self.inputs.items()
        }
        force_setattr(self, "inputs", inputs)


class CaseResult(_Encodable, frozen=True):
    name: str
    hidden: bool
    verdict: Verdict
    points: float
    max_points: float
    message: str = ""
    hint: str = ""
    detail: CaseDetail | None = None
    question: str = ""  # the id of its question, if it has one
    type: str = "call"  # a judge.spec.model.CaseType


class ManualAnswer(_Encodable, frozen=True):
    """A learner's answer to a manual question. Untrusted: renderers escape or sanitize it."""

    markdown: str = ""
    code: str = ""
    figures: tuple[bytes, ...] = ()  # PNG files; base64 in JSON

    @property
    def is_empty(self) -> bool:
        return not (self.markdown.strip() or self.code.strip() or self.figures)


class QuestionResult(_Encodable, frozen=True):
    """An automatic question's total over its cases, or a manual question's answer."""

    id: str
    title: str
    score: float | None  # None for a manual question, and in a missing or ungraded result
    max_score: float
    manual: bool = False
    answer: ManualAnswer | None = None  # None unless the submission has a manual answer
    is_all_or_nothing: bool = False


class Diagnosis(_Encodable, frozen=True):
    """An identified mistake. `message` never contains data derived from a hidden case."""

    id: str
    message: str


class RepairEdit(_Encodable, frozen=True):
    """One edit's location and type. `message` is fixed wording, never the replacement."""

    line: int
    type: str
    message: str


class Repair(_Encodable, frozen=True, omit_defaults=True, kw_only=True):
    """A verified repair. `source` (the whole repaired file) and `diff` are for staff only."""

    source: str = ""
    edits: tuple[RepairEdit, ...]
    diff: str = ""
    is_staff_only: bool = False  # it was found with classmates' code


class Result(_Encodable, frozen=True):
    learner: str
    challenge: str
    status: Status
    score: float | None
    max_score: float
    cases: tuple[CaseResult, ...] = ()
    diagnoses: tuple[Diagnosis, ...] = ()
    # Safe for the learner to read: no note is produced after the first hidden input is sent.
    notes: tuple[str, ...] = ()
    # The smallest failing input, newly generated.
    example: CaseDetail | None = None
    # The number of hidden cases not run, for a handout or a visible-only run.
    hidden_remaining: int = 0
    # The name of the file that was graded.
    file: str = ""
    # The failure signature: equal for submissions that fail identically; empty for a pass.
    behaviour: str = ""
    # False after `ungraded` or a wall-clock timeout: such a result is never served from a cache.
    reusable: bool = True
    # In the spec's order. `status`, `score` and `max_score` exclude the manual ones.
    questions: tuple[QuestionResult, ...] = ()
    repair: Repair | None = None
    is_searched: bool = False  # whether the search for `repair` and a minimal input has run

    def __post_init__(self) -> None:
        super().__post_init__()
        force_setattr(self, "notes", tuple(map(escape_surrogates, self.notes)))


class Versions(Struct, frozen=True):
    """Everything that a score depends on, other than the submitted files and the learner."""

    judge: str
    challenge: str  # a digest of every challenge file, including the seed
    packages: dict[str, str]  # includes "python"
    sandbox: str
