"""The inputs to diagnosis: expectations, outcomes and the failures derived from them."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from judge.comparison.compare import compare_values
from judge.comparison.criteria import Criteria
from judge.feedback.fields import (
    FieldPath,
    find_common_fields,
    is_same_projection,
    project_field,
    select_criteria,
)
from judge.results import Verdict
from sandbox.wire.values import Raised


class CaseExpectation(Struct, frozen=True):
    function: str
    inputs: Callable[[], list[Any]]  # lazy, because decoding arrays imports numpy
    expected: Any
    criteria: Criteria
    hidden: bool
    expects_value: bool  # False if only an exception or printed output is expected
    is_top_level: bool = False  # the value is computed by top-level code, and `function` labels it


class CaseOutcome(
    Struct,
    frozen=True,
    rename={
        "is_complete": "ended",
        "changed_arguments": "changed",
        "has_output": "printed",
        "printed_text": "text",
    },
):
    """The outcome of one case for a submission or an authored mistake."""

    verdict: Verdict
    value: Any  # may be Raised
    is_complete: bool = True  # False after a crash or an exceeded limit; `value` is then invalid
    changed_arguments: tuple[str, ...] = ()  # arguments mutated despite `keep_inputs`
    has_output: bool = False
    printed_text: str = ""  # set only when printed output is scored

    @property
    def has_value(self) -> bool:
        return self.is_complete and not isinstance(self.value, Raised)


class Failure(NamedTuple):
    """A wrong field of the return values, a wrong outcome of one case, or mutated inputs."""

    function: str
    type: Literal["field", "case", "changed"]
    location: Any = None  # a FieldPath or a case index


class FieldObservation(NamedTuple):
    """The actual and expected values of one field in one case."""

    actual: Any
    expected: Any
    criteria: Criteria
    expectation: CaseExpectation
    is_correct: bool


class SuiteExpectations:
    """A suite's case expectations, and the fields of each function's expected values."""

    def __init__(self, case_expectations: Sequence[CaseExpectation]) -> None:
        self.cases = case_expectations
        self.value_case_indices: dict[str, list[int]] = {
            expectation.function: [] for expectation in case_expectations
        }
        for index, expectation in enumerate(case_expectations):
            self.value_case_indices[expectation.function] += (
                [index] if expectation.expects_value else []
            )
        self.fields = {
            function: find_common_fields([case_expectations[index].expected for index in indices])
            for function, indices in self.value_case_indices.items()
        }
        self._expected_fields: dict[tuple[int, FieldPath], tuple[Any, Criteria]] = {}

    def get_expected_field(self, index: int, field: FieldPath) -> tuple[Any, Criteria]:
        if (index, field) not in self._expected_fields:
            expectation = self.cases[index]
            criteria = select_criteria(field, expectation.criteria)
            self._expected_fields[index, field] = (
                project_field(expectation.expected, field),
                criteria,
            )
        return self._expected_fields[index, field]


class ProgramOutcomes:
    """One program's outcomes on a suite. An outcome is None if the call was not made."""

    def __init__(
        self, expectations: SuiteExpectations, outcomes: Sequence[CaseOutcome | None]
    ) -> None:
        self.expectations = expectations
        self.outcomes = outcomes
        self._observations: dict[tuple[str, FieldPath], dict[int, FieldObservation]] = {}

    def observe_field(self, function: str, field: FieldPath) -> dict[int, FieldObservation]:
        """Return observations by case index, for cases that expect and returned a value."""
        if (function, field) not in self._observations:
            observations = self._observations[function, field] = {}
            for index in self.expectations.value_case_indices[function]:
                if (outcome := self.outcomes[index]) and outcome.has_value:
                    actual = project_field(outcome.value, field)
                    expected, criteria = self.expectations.get_expected_field(index, field)
                    is_correct = outcome.verdict == "passed" or is_same_projection(
                        actual, expected, criteria
                    )
                    expectation = self.expectations.cases[index]
                    observations[index] = FieldObservation(
                        actual, expected, criteria, expectation, is_correct
                    )
        return self._observations[function, field]

    @cached_property
    def failures(self) -> frozenset[Failure]:
        failures, covered_indices = set(), set()
        for function, fields in self.expectations.fields.items():
            for field in fields:
                observations = self.observe_field(function, field)
                if mismatch_indices := {
                    index for index in observations if not observations[index].is_correct
                }:
                    failures.add(Failure(function, "field", field))
                    covered_indices |= mismatch_indices
        for index, expectation in enumerate(self.expectations.cases):
            outcome = self.outcomes[index]
            if outcome is None or outcome.verdict == "passed":
                continue
            if outcome.changed_arguments:
                failures.add(Failure(expectation.function, "changed"))
            if index not in covered_indices and not (
                outcome.changed_arguments and _has_expected_value(outcome, expectation)
            ):
                failures.add(Failure(expectation.function, "case", index))
        return frozenset(failures)


def _has_expected_value(outcome: CaseOutcome, expectation: CaseExpectation) -> bool:
    return (
        outcome.is_complete
        and compare_values(outcome.value, expectation.expected, expectation.criteria) is None
    )
