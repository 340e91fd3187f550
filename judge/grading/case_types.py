"""The table of case types: which module builds, executes and scores each.

A suite is resolved in three steps: `build_cases` for each type, one execution of the reference, and
`resolve_expected` for each case. Modules are imported on first use.
"""

from collections.abc import Sequence
from importlib import import_module
from typing import Protocol, cast

from judge.errors import Problem
from judge.execution.calls import CallResponse
from judge.grading.runner import Execution, Runner
from judge.grading.suite import CaseDraft, ResolvedCase, Suite
from judge.results import CaseResult, Verdict
from judge.spec.model import CaseType, Challenge
from judge.submission.program import Program
from sandbox.wire import protocol

# Case type: its handler module and its executor module, both in this package.
_MODULES: dict[CaseType, tuple[str, str]] = {
    "call": ("call_cases", "session"),
    "variable": ("value_cases", "session"),
    "expression": ("value_cases", "session"),
    "drawn": ("value_cases", "session"),
    "test": ("test_cases", "session"),
    "pytest": ("pytest_cases", "session"),
    "program": ("program_cases", "program_execution"),
}


class CaseHandler(Protocol):
    """The module of a case type. The types in VALUE_CASE_TYPES define only `build_cases`.

    For those, `expectations` and `scoring` compare `CallResponse.value`.
    """

    def build_cases(
        self, runner: Runner, drafts: list[CaseDraft]
    ) -> Sequence[ResolvedCase | Problem]:
        """Build cases without expected values, in order. A pytest draft yields several."""

    def resolve_expected(
        self, runner: Runner, case: ResolvedCase, response: CallResponse | None
    ) -> ResolvedCase | Problem:
        """Add the expected value. `response` is the reference's; None if there is no reference."""

    def score_case(
        self, runner: Runner, case: ResolvedCase, response: CallResponse, program: Program
    ) -> CaseResult:
        """Score one response. The result is unredacted."""


class CaseExecutor(Protocol):
    """A module that runs a program once for all the cases of the types assigned to it."""

    def execute_cases(
        self, runner: Runner, suite: Suite, program: Program, *, seed: int, is_reference: bool
    ) -> Execution:
        """Return one response for each of `suite.cases`, in order.

        Nothing shown to a learner may follow a hidden input. A nonzero `seed` must change every
        random stream, including those of questions with their own seed.
        """


class NotExecuted(CallResponse):
    """An executor's response for a case that could not run. It is scored as `verdict`."""

    def __init__(self, message: str, verdict: Verdict = "error") -> None:
        super().__init__(protocol.Report(protocol.CRASHED, 0, -1, b"", b"", b""))
        self.message, self.verdict = message, verdict


def get_handler(case_type: CaseType) -> CaseHandler:
    return cast(CaseHandler, import_module(f"judge.grading.{_MODULES[case_type][0]}"))


def get_executor(challenge: Challenge, case_type: CaseType) -> CaseExecutor:
    name = _MODULES[case_type][1]
    if case_type == "call" and not is_session_required(challenge):
        name = "call_cases"
    return cast(CaseExecutor, import_module(f"judge.grading.{name}"))


def is_session_required(challenge: Challenge) -> bool:
    """Return whether the top-level code is part of the answer, as opposed to only definitions."""
    spec = challenge.spec
    return bool(
        spec.data
        or spec.parameters
        or spec.file.endswith(".ipynb")
        or (spec.limits and (spec.limits.run_time or spec.limits.run_memory))
        or any(question.manual or question.seed is not None for question in spec.questions.values())
        or any(case.inject or case.inject_data for case in spec.cases)
        or any(settings.type not in ("call", "program") for settings in challenge.settings)
    )
