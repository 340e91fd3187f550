"""The requests and responses of a session: one run of top-level code, paused after each question.

They are encoded like those in `messages`. Values and figures come back as call responses.
"""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from sandbox.wire import codec

OPEN_TAG, ADVANCE_TAG, EVALUATE_TAG, FIGURES_TAG = b"N", b"A", b"V", b"F"

DISPLAY_PACKAGES = ("IPython", "ipywidgets", "tqdm")  # a test process has stubs of these too
# A session can import these without the challenge declaring them.
STUBBED_PACKAGES = (
    *("judge", "otter", "client", "nbgrader", "nose", "google.colab"),
    *("marimo", *DISPLAY_PACKAGES),
)

# A cell index and a line number. It follows every statement that starts on or before that line.
Position = tuple[int, int]
LAST_LINE = 1 << 30
START: Position = (-1, LAST_LINE)
END: Position = (1 << 30, LAST_LINE)

# A failing statement stops itself (script, test) or the rest of its cell (notebook, graded test).
# In either type of test it is not reported.
CellMode = Literal["script", "notebook", "test", "graded test"]
FailureVerdict = Literal["error", "timeout", "memory"]


class OpenRequest(NamedTuple):
    """Compile a program without running it. The response is a `LoadResult`."""

    cells: list[tuple[str, str]]  # (label, source)
    cell_modes: list[CellMode]
    is_notebook: bool
    is_main: bool  # whether `__name__` is "__main__"
    helpers: dict[str, str]
    functions: list[str]
    skipped_statements: dict[int, tuple[FailureVerdict, str]]  # the reason, by statement index
    memory_bytes: int
    seed: int
    question_seeds: list[tuple[Position, int]]
    figure_ranges: list[tuple[Position, Position]]  # other figures are discarded
    injections: dict[str, bytes]  # encoded values, by variable name
    starter_cells: list[str]  # their assignments are the ones that `injections` replace
    quotes_causes: bool  # whether a missing name's message repeats the failure's
    is_strict: bool  # whether a value is missing if a failed statement would have updated it
    cell_seed: int | None = None  # applied before every cell
    seed_variable: str | None = None  # receives `cell_seed`, which then seeds nothing


class AdvanceRequest(NamedTuple):
    """Run the statements up to `position`."""

    position: Position
    names: list[str]  # the variables and functions that the following requests need
    seed: int  # for the following requests


class CellFailure(NamedTuple):
    cell_index: int
    line: int
    message: str  # empty if it is a consequence of an earlier failure
    root_index: int  # of the failure that caused it, among all of the session's failures
    names: Sequence[str]  # that the code that did not run would have set


class AdvanceResult(NamedTuple):
    failures: Sequence[CellFailure] = ()
    notes: Sequence[str] = ()
    problems: dict[str, tuple[FailureVerdict, str]] = {}  # why each of `names` has no value
    misnamed: Sequence[str] = ()  # the keys of `problems` for which a similar name is defined
    peak_bytes: int = 0  # the process's peak resident memory


class EvaluateRequest(NamedTuple):
    expression: str
    max_response_bytes: int
    has_exact_types: bool = False


class FiguresRequest(NamedTuple):
    """Return the list of figures drawn in one of the session's `figure_ranges`."""

    figure_range: tuple[Position, Position]
    as_png: bool
    max_response_bytes: int


def encode_request(tag: bytes, request: tuple[Any, ...]) -> bytes:
    return tag + codec.encode(tuple(request))
