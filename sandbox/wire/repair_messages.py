"""The request and the response of a repair search. The request follows a `LoadRequest`."""

from collections.abc import Sequence
from typing import NamedTuple

from sandbox.wire import codec

REPAIR_TAG = b"R"
MAX_REPAIR_EDITS = 3


class RepairCase(NamedTuple):
    function: str
    inputs: bytes  # encoded, like `extras` and `expected`
    extras: bytes
    expected: bytes
    is_value_scored: bool
    output: str | None
    rtol: float
    atol: float
    is_unordered: bool
    keeps_inputs: bool


class RepairFragment(NamedTuple):
    """A statement or an expression of a correct program."""

    role: str  # where it may be used, such as "test" or "return"
    template: str  # for `str.format_map`, with a field for each of `variables`
    variables: Sequence[str]  # `p0` is the first parameter; see `fragment_edits` for the others
    cost: float


class RepairRequest(NamedTuple):
    sources: list[str]  # of the program's cells
    cases: list[RepairCase]
    fragments: dict[str, list[RepairFragment]]  # by function name
    step_budget: int


class RepairResult(NamedTuple):
    """It may be forged, so the host validates it and confirms it with a grading run."""

    edits: Sequence[tuple[int, int, str]] = ()  # cell index, line, edit type
    replacements: Sequence[tuple[int, int, int, str]] = ()  # cell index, first and last line, text


def encode_repair_request(request: RepairRequest) -> bytes:
    fragments = {name: list(map(tuple, items)) for name, items in request.fragments.items()}
    fields = request.sources, list(map(tuple, request.cases)), fragments, request.step_budget
    return REPAIR_TAG + codec.encode(fields)


def decode_repair_request(request: bytes) -> RepairRequest:
    sources, cases, fragments, step_budget = codec.decode(request[len(REPAIR_TAG) :])
    fragments = {name: [RepairFragment(*f) for f in items] for name, items in fragments.items()}
    return RepairRequest(sources, [RepairCase(*case) for case in cases], fragments, step_budget)
