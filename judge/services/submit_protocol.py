"""The HTTP interface between `judge submit` and a site. Both import it, so keep it light."""

from msgspec import Struct

from judge.results import Result

SUBMISSIONS_PATH = "/api/submissions"
RECEIPTS_PATH = "/api/receipts"


class SubmissionReport(Struct, frozen=True, kw_only=True):
    """What the learner may know about one of their attempts. Times are formatted by the site."""

    format: int = 1
    receipt: str
    learner: str
    assignment: str  # empty on a site that is run without --course
    challenge: str
    attempt_number: int
    received: str
    lateness: str
    attempts_left: int | None
    pending: bool  # True until `result` is available
    held: bool  # True if `result` covers only the visible cases
    release: str | None  # when held results are released, if a time is set
    result: Result | None  # redacted; None while pending, or after an internal error


class ErrorReport(Struct, frozen=True):
    error: str
