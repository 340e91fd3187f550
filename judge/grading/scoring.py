"""Convert one response into a verdict, points and a message. No code is executed."""

from itertools import zip_longest
from typing import Any

from judge.comparison.compare import compare_values, compute_credit_fraction
from judge.comparison.display import format_value
from judge.comparison.value_types import classify_value
from judge.execution import calls
from judge.execution.calls import CallResponse
from judge.grading.suite import ResolvedCase
from judge.results import CaseDetail, CaseResult, Verdict
from judge.submission.program import Program
from sandbox.wire.values import Raised

_MAX_TRACEBACK_LENGTH = 4000


def build_case_result(
    case: ResolvedCase,
    verdict: Verdict,
    message: str = "",
    credit_fraction: float = 0,
    detail: CaseDetail | None = None,
) -> CaseResult:
    points, hint = (
        (case.points, "") if verdict == "passed" else (case.points * credit_fraction, case.hint)
    )
    return CaseResult(
        case.name,
        case.hidden,
        verdict,
        points,
        case.points,
        message,
        hint,
        detail,
        case.question,
        case.type,
    )


def score_response(
    case: ResolvedCase, response: CallResponse, program: Program, checker_message: str | None = None
) -> CaseResult:
    """Score `response`. `checker_message` is "" if a checker accepted it, None without one."""
    verdict, message, credit_fraction = _determine_verdict(case, response, program, checker_message)
    if verdict == "passed":
        return build_case_result(case, verdict)
    return build_case_result(case, verdict, message, credit_fraction, build_detail(case, response))


def _determine_verdict(
    case: ResolvedCase, response: CallResponse, program: Program, checker_message: str | None
) -> tuple[Verdict, str, float]:
    settings = case.settings
    if not response.has_value:
        verdict, reason = calls.describe_failure(
            response, program, settings.cpu_seconds, settings.memory_bytes
        )
        if not (verdict == "error" and response.is_decodable and isinstance(case.expected, Raised)):
            return verdict, reason, 0
    if settings.keep_inputs and (changed_arguments := get_changed_arguments(case, response)):
        return (
            "wrong",
            f"It changed its argument {' and '.join(changed_arguments)}; work on a copy.",
            0,
        )
    if checker_message:
        return "wrong", checker_message, 0
    if comparison := case.statistical_comparison:
        difference, credit_fraction = comparison.compare(response.value)
        if difference:
            per_key = settings.per_key and classify_value(case.expected) != "sequence"
            return "wrong", difference.message, credit_fraction if per_key else 0
    elif checker_message is None and case.encoded_expected is not None:
        value = get_scored_value(case, response)
        if difference := compare_values(value, case.expected, case.criteria):
            if not response.has_value:
                return "error", difference.message, 0
            per_key = settings.per_key and not _describe_output_mismatch(case, response)
            credit_fraction = (
                compute_credit_fraction(value, case.expected, case.criteria) if per_key else 0
            )
            return "wrong", difference.message, credit_fraction
    if output_mismatch := _describe_output_mismatch(case, response):
        return "wrong", output_mismatch, 0
    if is_too_slow(case, response):
        return "timeout", describe_slowness(case, response), 0
    return "passed", "", 1


def get_scored_value(case: ResolvedCase, response: CallResponse) -> Any:
    """Return the response's value without the results of calls made only for a side effect."""
    value, expected = response.value, case.expected
    if "calls" not in case.extras or not isinstance(value, dict) or not isinstance(expected, dict):
        return value
    return {key: item for key, item in value.items() if key in expected or isinstance(item, Raised)}


def is_too_slow(case: ResolvedCase, response: CallResponse) -> bool:
    return (
        case.relative_time_limit is not None
        and response.report.cpu_seconds > case.relative_time_limit
    )


def describe_slowness(case: ResolvedCase, response: CallResponse) -> str:
    return (
        f"It took {response.report.cpu_seconds:.2g} s; the limit is "
        f"{case.relative_time_limit:.2g} s, {case.settings.relative:g} times the reference's."
    )


def get_changed_arguments(case: ResolvedCase, response: CallResponse) -> list[str]:
    return [
        name
        for index, name in enumerate(case.input_names)
        if index in response.metadata.changed_indices
    ]


def _describe_output_mismatch(case: ResolvedCase, response: CallResponse) -> str:
    return (
        ""
        if case.expected_output is None
        else compare_printed_text(response.metadata.printed, case.expected_output)
    )


def compare_printed_text(actual: str, expected: str) -> str:
    """Describe the first differing line, ignoring trailing spaces and trailing blank lines."""
    lines = ([line.rstrip() for line in text.rstrip().splitlines()] for text in (actual, expected))
    for line_number, line_pair in enumerate(zip_longest(*lines), 1):
        if line_pair[0] != line_pair[1]:
            actual_line, expected_line = (
                "nothing" if line is None else format_value(line) for line in line_pair
            )
            return f"Printed line {line_number} is {actual_line}; expected {expected_line}."
    return ""


def build_detail(case: ResolvedCase, response: CallResponse) -> CaseDetail:
    inputs, expected = case.display_values
    actual = format_value(get_scored_value(case, response)) if response.has_value else ""
    return CaseDetail(
        inputs,
        expected,
        actual,
        response.output,
        response.metadata.traceback[:_MAX_TRACEBACK_LENGTH],
    )
