"""Detect `keeps-state` and `swapped-arguments` by calling the submission in a new process."""

import threading
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import combinations, islice

from msgspec.structs import replace

from judge.execution.calls import CallRequest
from judge.feedback.messages import Finding
from judge.grading.case_types import is_session_required
from judge.grading.evaluation import execute_suite, score_execution
from judge.grading.runner import Execution, Runner
from judge.grading.suite import ResolvedCase, Suite
from judge.results import CaseResult
from judge.submission.program import Program

MAX_SWAPS = 10
MAX_PROBE_SECONDS = 0.25  # slower calls are not repeated for a diagnosis
_LARGE_INPUT_BYTES = 1 << 20
# Each swap copies the inputs, so threads probe large cases one at a time.
_large_case_lock = threading.Lock()


def rerun_cases(
    runner: Runner, program: Program, pairs: Sequence[tuple[ResolvedCase, CallRequest]]
) -> list[CaseResult]:
    """Execute each pair's call in one fresh child process and score it against the pair's case."""
    execution = runner.run_program(program, [call for _, call in pairs])
    suite = Suite(runner.challenge, [case for case, _ in pairs])
    return [scored_case.result for scored_case in score_execution(runner, suite, execution)]


def shorten_timeout(call: CallRequest) -> CallRequest:
    return replace(call, cpu_seconds=min(call.cpu_seconds, 2 * MAX_PROBE_SECONDS))


def probe_function(
    runner: Runner,
    suite: Suite,
    execution: Execution,
    case_results: Sequence[CaseResult],
    function: str,
) -> Finding | None:
    """Rerun one failed case in isolation, then with each pair of arguments swapped.

    This usually takes one child process.
    """
    if not function or is_session_required(runner.challenge):  # it would rerun all top-level code
        return None
    function_indices = [
        index for index, case in enumerate(suite.cases) if case.call.function == function
    ]
    for index in function_indices:
        response = execution.responses[index]
        if not (
            response and response.is_decodable and response.report.cpu_seconds < MAX_PROBE_SECONDS
        ):
            return None
    cases = [suite.cases[index] for index in function_indices]
    failed_cases = [
        suite.cases[index] for index in function_indices if case_results[index].verdict != "passed"
    ]
    smallest_case = min(failed_cases, key=lambda case: len(case.call.inputs))

    def check_calls(pairs: Sequence[tuple[ResolvedCase, CallRequest]]) -> list[bool]:
        return [
            case_result.verdict == "passed"
            for case_result in rerun_cases(runner, execution.program, pairs)
        ]

    positional_count = len(smallest_case.inputs) - len(smallest_case.extras.get("keywords", ()))
    swaps = list(islice(combinations(range(positional_count), 2), MAX_SWAPS))
    is_large = len(smallest_case.call.inputs) > _LARGE_INPUT_BYTES
    with _large_case_lock if is_large else nullcontext():
        passes_in_isolation, *swap_results = check_calls(
            [
                (smallest_case, shorten_timeout(smallest_case.call)),
                *((smallest_case, _swap_arguments(smallest_case, *swap)) for swap in swaps),
            ]
        )
    if passes_in_isolation:
        other_cases = [
            case for case in (failed_cases[0], failed_cases[-1]) if case is not smallest_case
        ]
        if not all(check_calls([(case, case.call)])[0] for case in other_cases):
            return None
        # Nondeterministic code does not fail the same cases twice.
        repeat_scores = score_execution(
            runner, suite, execute_suite(runner, suite, execution.program)
        )
        is_deterministic = all(
            repeat_scores[index].result.verdict == case_results[index].verdict
            for index in function_indices
        )
        return Finding("keeps-state") if is_deterministic else None
    for swap, swap_passed in zip(swaps, swap_results, strict=True):
        if swap_passed and all(
            check_calls([(case, _swap_arguments(case, *swap)) for case in cases])
        ):
            return Finding("swapped-arguments", detail=_format_argument_names(cases, *swap))
    return None


def _swap_arguments(case: ResolvedCase, first_index: int, second_index: int) -> CallRequest:
    inputs = list(case.inputs)
    if second_index < len(inputs):
        inputs[first_index], inputs[second_index] = inputs[second_index], inputs[first_index]
    return shorten_timeout(case.call.replace_inputs(inputs))


def _format_argument_names(
    cases: Sequence[ResolvedCase], first_index: int, second_index: int
) -> str:
    for case in cases:
        if not case.hidden and second_index < len(case.input_names):
            return f"{case.input_names[first_index]} and {case.input_names[second_index]}"
    return "two of its arguments"
