"""The result type of the checks in `judge verify`."""

from typing import Literal, NamedTuple


class VerificationFinding(NamedTuple):
    level: Literal["ok", "warning", "failed"]
    message: str
    detail: str = ""  # lines to show beneath, such as a diff
