"""Warn about tolerances and time limits that a correct solution could exceed by chance."""

import ast
import math
from collections.abc import Iterator

from msgspec.structs import replace

from judge.authoring.findings import VerificationFinding
from judge.authoring.variations import perturb_last_bit
from judge.comparison.compare import compare_values
from judge.grading.runner import Runner
from judge.grading.suite import ResolvedCase, Suite
from judge.spec.model import REFERENCE, VALUE_CASE_TYPES, Tolerance
from judge.spec.syntax_trees import parse_statements

MIN_TIME_LIMIT_RATIO = 4  # minimum ratio of a time limit to the reference's CPU time


def check_tolerances(
    runner: Runner, suite: Suite, perturbs_inputs: bool
) -> Iterator[VerificationFinding]:
    cases = [
        case
        for case in suite.cases
        if case.type in VALUE_CASE_TYPES and case.encoded_expected is not None
        if not (case.settings.checker or case.settings.statistical)
        if not _is_rounded(suite.challenge.spec.cases[case.case_index].expression)
    ]
    results = [[perturb_last_bit(case.expected)] for case in cases]
    if cases and perturbs_inputs and REFERENCE in suite.challenge.files:
        calls = [case.call.replace_inputs(perturb_last_bit(case.inputs)) for case in cases]
        for values, response in zip(results, runner.run_author_file(REFERENCE, calls), strict=True):
            values += [response.value] if response.has_value else []
    sensitive_cases = []
    for case, values in zip(cases, results, strict=True):
        # A larger change is a discontinuity in the function, such as a threshold, and not rounding.
        loose_criteria = replace(
            case.criteria, tolerance=Tolerance(rtol=1e-6, atol=case.default_atol * 1e5)
        )
        if any(
            compare_values(value, case.expected, case.criteria)
            and not compare_values(value, case.expected, loose_criteria)
            for value in values
        ):
            sensitive_cases.append(case)
    if sensitive_cases:
        message = (
            f"A change in the last bit of each number fails {_format_case_names(sensitive_cases)}."
        )
        yield VerificationFinding(
            "warning", f"{message} Correct solutions round differently: loosen the tolerance."
        )


def check_time_limits(suite: Suite, seconds: list[float]) -> Iterator[VerificationFinding]:
    """`seconds` is the reference's CPU time on each case."""
    slow_cases = [
        (case, cpu_seconds, limit)
        for case, cpu_seconds in zip(suite.cases, seconds, strict=True)
        if (limit := min(case.settings.cpu_seconds, case.relative_time_limit or math.inf))
        < MIN_TIME_LIMIT_RATIO * cpu_seconds
    ]
    if slow_cases:
        _, cpu_seconds, limit = slow_cases[0]
        case_names = _format_case_names([case for case, _, _ in slow_cases])
        message = (
            f"The reference takes {cpu_seconds:.2g} s of the {limit:.2g} s time limit "
            f"on {case_names}."
        )
        yield VerificationFinding(
            "warning", f"{message} Allow at least {MIN_TIME_LIMIT_RATIO} times its time."
        )


def _is_rounded(expression: str | None) -> bool:
    """Return whether `expression` is a call of `round`, which removes rounding differences."""
    match parse_statements((expression or "").strip()).body:
        case [ast.Expr(ast.Call(ast.Name("round") | ast.Attribute(attr="round" | "around")))]:
            return True
    return False


def _format_case_names(cases: list[ResolvedCase]) -> str:
    return repr(cases[0].name) + (f" and {len(cases) - 1} more" if cases[1:] else "")
