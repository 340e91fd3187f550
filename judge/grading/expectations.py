"""Resolve each case's expected value from the spec and the reference, which must agree."""

from collections.abc import Iterator, Sequence
from types import NoneType
from typing import Any

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from judge.comparison.compare import compare_values
from judge.comparison.numbers import compute_default_atol
from judge.errors import Problem
from judge.execution.calls import CallResponse
from judge.grading.call_cases import get_method_calls
from judge.grading.case_types import get_handler
from judge.grading.evaluation import build_reference_problem, execute_reference
from judge.grading.runner import Runner
from judge.grading.scoring import compare_printed_text
from judge.grading.suite import ResolvedCase, Suite
from judge.spec import model
from judge.spec.arguments import resolve_tags
from judge.spec.model import VALUE_CASE_TYPES
from sandbox.wire import codec
from sandbox.wire.values import Opaque, Raised


class _ReferenceMismatchError(ValueError):
    pass


def resolve_expected_values(
    runner: Runner, items: Sequence[ResolvedCase | Problem], learner: str = ""
) -> list[ResolvedCase | Problem]:
    """Give each case its expected value, from one run of the reference. Problems are kept."""
    cases = [item for item in items if isinstance(item, ResolvedCase)]
    fixed_suite, random_suite = (
        Suite(runner.challenge, [case for case in cases if not case.settings.statistical], learner),
        Suite(runner.challenge, [case for case in cases if case.settings.statistical], learner),
    )
    responses: Sequence[CallResponse | None] = [None] * len(fixed_suite.cases)
    if fixed_suite.cases and runner.challenge.reference_file:
        responses = execute_reference(runner, fixed_suite)
    fixed_pairs = zip(_measure_reference_times(runner, fixed_suite), responses, strict=True)
    random_cases: Iterator[ResolvedCase | Problem] = iter(())
    if random_suite.cases:
        from judge.grading.statistical import record_observations

        timed_suite = replace(random_suite, cases=_measure_reference_times(runner, random_suite))
        random_cases = iter(record_observations(runner, timed_suite))
    resolved: list[ResolvedCase | Problem] = []
    for item in items:
        if isinstance(item, Problem):
            resolved.append(item)
        elif item.settings.statistical:
            resolved.append(_add_declared_output(runner.challenge, next(random_cases)))
        elif item.type in VALUE_CASE_TYPES:
            resolved.append(
                _identify_case(item, _resolve_expected_value(runner, *next(fixed_pairs)))
            )
        else:
            result = get_handler(item.type).resolve_expected(runner, *next(fixed_pairs))
            resolved += result if isinstance(result, list) else [_identify_case(item, result)]
    return resolved


def _identify_case(case: ResolvedCase, item: ResolvedCase | Problem) -> ResolvedCase | Problem:
    if not isinstance(item, Problem):
        return item
    from judge.grading.test_cases import get_request

    test_id = get_request(case).test_id if case.type == "pytest" else ""
    return item._replace(case_name=case.name, test_id=test_id)


def _add_declared_output(
    challenge: model.Challenge, case: ResolvedCase | Problem
) -> ResolvedCase | Problem:
    if isinstance(case, Problem):
        return case
    spec_case = challenge.spec.cases[case.case_index]
    return replace(case, expected_output=_resolve_expected_output(spec_case, None))


def _measure_reference_times(runner: Runner, suite: Suite) -> list[ResolvedCase]:
    """Set `reference_seconds` for cases with a relative limit: the minimum of three runs.

    Each run uses a fresh child process.
    """
    timed_suite = replace(suite, cases=[case for case in suite.cases if case.settings.relative])
    runs = [execute_reference(runner, timed_suite) for _ in range(3 if timed_suite.cases else 0)]
    min_seconds = iter(
        [
            min(response.report.cpu_seconds for response in repeat_responses)
            for repeat_responses in zip(*runs, strict=True)
        ]
    )
    return [
        replace(case, reference_seconds=next(min_seconds)) if case.settings.relative else case
        for case in suite.cases
    ]


def _resolve_expected_value(
    runner: Runner, case: ResolvedCase, response: CallResponse | None
) -> ResolvedCase | Problem:
    spec_case = runner.challenge.spec.cases[case.case_index]
    if response and not (response.has_value or (spec_case.raises and response.is_decodable)):
        return build_reference_problem(runner, case, response)
    expected: Any
    try:
        if "calls" in case.extras and not spec_case.raises:
            expected = _resolve_method_results(runner.challenge, case, response)
        else:
            declared_value = _get_declared_value(runner.challenge, spec_case)
            expected = _reconcile_values(
                case, declared_value, response.value if response else UNSET
            )
        expected_output = _resolve_expected_output(spec_case, response)
        if response and response.metadata.changed_indices and case.settings.keep_inputs:
            raise ValueError("keep_inputs is set, but the reference changes its arguments")
        encoded_expected = None if expected is UNSET else codec.encode(expected)
    except ValueError as error:
        problem = runner.build_case_problem(case.case_index, str(error))
        return problem._replace(is_reference_mismatch=isinstance(error, _ReferenceMismatchError))
    if case.type != "call":  # there are no inputs, so the rounding error scales with the value
        case = replace(case, default_atol=max(case.default_atol, compute_default_atol([expected])))
    return replace(case, encoded_expected=encoded_expected, expected_output=expected_output)


def _get_declared_value(
    challenge: model.Challenge, spec_case: model.Case | model.MethodCall
) -> Any:
    if spec_case.raises:
        return Raised(
            [spec_case.raises.rpartition(".")[2]], getattr(spec_case, "message", None) or ""
        )
    return UNSET if spec_case.expect is UNSET else resolve_tags(challenge, spec_case.expect)


def _reconcile_values(case: ResolvedCase, declared_value: Any, reference_value: Any) -> Any:
    """Check `reference_value` against `declared_value`, and prefer it for its full precision."""
    if reference_value is UNSET:
        return declared_value
    if isinstance(reference_value, Opaque):
        raise ValueError(
            f"the reference returns {reference_value.description}, which cannot be compared"
        )
    if declared_value is UNSET:
        if difference := compare_values(reference_value, reference_value, case.criteria):
            raise ValueError(
                f"the reference's return value cannot be compared. {difference.message}"
            )
        return reference_value
    # With a checker, more than one value may be correct.
    if case.settings.checker and not isinstance(declared_value, Raised):
        return declared_value
    if difference := compare_values(reference_value, declared_value, case.criteria):
        raise _ReferenceMismatchError(
            f"the reference does not return the expected value. {difference.message}"
        )
    is_literal = isinstance(declared_value, Raised) or case.settings.equality != "default"
    return declared_value if is_literal else reference_value


def _resolve_method_results(
    challenge: model.Challenge, case: ResolvedCase, response: CallResponse | None
) -> dict[str, Any]:
    """Return expected results by label. Calls made only for a side effect are omitted.

    An omitted call may return anything, but must not raise.
    """
    expected = {}
    method_calls = get_method_calls(challenge, case)
    for (label, *_), method_call in zip(case.extras["calls"], method_calls, strict=True):
        declared_value, reference_value = (
            _get_declared_value(challenge, method_call),
            response.value[label] if response else UNSET,
        )
        if declared_value is UNSET and isinstance(reference_value, Raised):
            raise ValueError(f"the reference raises {reference_value.names[0]} at {label}")
        if declared_value is UNSET and isinstance(reference_value, NoneType | UnsetType | Opaque):
            continue
        expected[label] = _reconcile_values(case, declared_value, reference_value)
    return expected


def _resolve_expected_output(spec_case: model.Case, response: CallResponse | None) -> str | None:
    if isinstance(spec_case.prints, str):
        if response and (
            difference := compare_printed_text(response.metadata.printed, spec_case.prints)
        ):
            raise _ReferenceMismatchError(
                f"the reference does not print the expected output. {difference}"
            )
        return spec_case.prints
    return response.metadata.printed if response and spec_case.prints is True else None
