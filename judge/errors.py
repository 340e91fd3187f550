"""Judge, input and spec errors. A submission's failure is a verdict, never an exception."""

from collections.abc import Iterable
from typing import NamedTuple


class JudgeError(Exception):
    """Base class. The message is printed verbatim, without a traceback."""

    exit_code = 3


class SandboxError(JudgeError):
    """A sandbox failed to start, or failed while running a job."""


class InputError(JudgeError):
    """Invalid usage or an invalid input file."""

    exit_code = 2


class Problem(NamedTuple):
    file: str
    line: int
    message: str
    # True if the challenge runs but its reference disagrees with its spec.
    is_reference_mismatch: bool = False
    # The resolved case that the reference fails, and its id if it is a collected test.
    case_name: str = ""
    test_id: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


class SpecError(InputError):
    """All validation problems of one challenge."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(set(problems))
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))
