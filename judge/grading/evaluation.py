"""Execute a program against a suite and score each response."""

from collections import ChainMap
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from judge import cache
from judge.errors import Problem, SpecError
from judge.execution.calls import CallRequest, CallResponse, describe_failure
from judge.grading import scoring
from judge.grading.case_types import CaseExecutor, NotExecuted, get_executor, get_handler
from judge.grading.runner import MAX_TIMEOUTS, Execution, Runner
from judge.grading.scoring import get_scored_value
from judge.grading.suite import ResolvedCase, Suite
from judge.results import CaseResult
from judge.spec.model import REFERENCE, VALUE_CASE_TYPES
from judge.submission.program import Program
from sandbox.wire import protocol
from sandbox.wire.messages import LoadResult
from sandbox.wire.values import Opaque, Raised, Record

_MAX_SCORE_CACHE_BYTES = 1 << 20  # per resolved case


class ScoredCase(NamedTuple):
    result: CaseResult
    failure_signature: str
    changed_arguments: list[str]  # mutated arguments, when `keep_inputs` is off


def execute_suite(
    runner: Runner, suite: Suite, program: Program, seed: int = 0, *, is_reference: bool = False
) -> Execution:
    """Execute each case with its type's executor. Responses are returned in suite order."""
    challenge = suite.challenge
    executors = {
        case_type: get_executor(challenge, case_type)
        for case_type in {case.type for case in suite.cases}
    }
    groups: dict[CaseExecutor, list[int]] = {}
    # The session extracts manual answers, even if no case needs one.
    has_manual_question = any(question.manual for question in challenge.spec.questions.values())
    if not suite.cases or (has_manual_question and not is_reference):
        groups[get_executor(challenge, "call")] = []
    for index, case in enumerate(suite.cases):
        groups.setdefault(executors[case.type], []).append(index)
    executions = []
    for executor, indices in groups.items():
        group_suite = suite
        if len(groups) > 1:
            group_suite = replace(suite, cases=[suite.cases[index] for index in indices])
        execution = executor.execute_cases(
            runner, group_suite, program, seed=seed, is_reference=is_reference
        )
        if is_reference:
            _require_loaded(runner, execution)
        else:
            _retime_responses(runner, executor, group_suite, execution)
        executions.append(execution)
    return executions[0] if len(groups) == 1 else _merge_executions(executions, groups.values())


def _merge_executions(executions: list[Execution], groups: Iterable[list[int]]) -> Execution:
    """Combine the executors' results, so that a load failure affects only its executor's cases."""
    responses: dict[int, CallResponse | None] = {}
    for execution, indices in zip(executions, groups, strict=True):
        failure = execution.load_result.failure
        for index, response in zip(indices, execution.responses, strict=True):
            responses[index] = NotExecuted(failure) if failure else response
    load_results = [execution.load_result for execution in executions]
    return Execution(
        executions[0].program,
        answers=dict(ChainMap(*(execution.answers for execution in executions))),
        load_result=LoadResult(
            notes=[note for result in load_results for note in result.notes],
            problems=dict(ChainMap(*(result.problems for result in load_results))),
            misnamed=dict(ChainMap(*(result.misnamed for result in load_results))),
        ),
        responses=[responses[index] for index in range(len(responses))],
        has_wall_timeout=any(execution.has_wall_timeout for execution in executions),
        output=b"".join(execution.output for execution in executions),
    )


def execute_reference(runner: Runner, suite: Suite, seed: int = 0) -> list[CallResponse]:
    """Return the reference's response to each case. Raises SpecError if it does not load."""
    program = runner.build_author_program(runner.challenge.reference_file or REFERENCE)
    execution = execute_suite(runner, suite, program, seed, is_reference=True)
    skipped_response = CallResponse(protocol.Report(protocol.CPU_TIMEOUT, 0, -1, b"", b"", b""))
    return [response or skipped_response for response in execution.responses]


def _require_loaded(runner: Runner, execution: Execution) -> None:
    load_result = execution.load_result
    if reasons := [load_result.failure] if load_result.failure else load_result.problems.values():
        file = execution.program.file
        raise SpecError(runner.build_problem(file, load_result.line, reason) for reason in reasons)


def build_reference_problem(runner: Runner, case: ResolvedCase, response: CallResponse) -> Problem:
    """Build the Problem for a value case to which the reference gave no value."""
    file = runner.challenge.reference_file or REFERENCE
    if isinstance(response, NotExecuted):
        return runner.build_case_problem(case.case_index, f"{file} fails. {response.message}")
    if case.type == "call":
        return runner.build_call_problem(file, case.call, response, f" on {case.name!r}")
    _, reason = describe_failure(
        response, runner.build_author_program(file), case.call.cpu_seconds, runner.memory_bytes
    )
    return runner.build_case_problem(case.case_index, f"{file} fails. {reason}")


def _retime_responses(
    runner: Runner, executor: CaseExecutor, suite: Suite, execution: Execution
) -> None:
    """Retime each case that took under 5 times its limit, so that timing noise cannot fail it.

    The minimum CPU time of up to three runs is kept.
    """
    for case, response in zip(suite.cases, execution.responses, strict=True):
        if not (response and (limit := case.relative_time_limit)):
            continue
        for _ in range(2):
            if response.is_decodable and 1 < response.report.cpu_seconds / limit < 5:
                repeat_response = executor.execute_cases(
                    runner,
                    replace(suite, cases=[case]),
                    execution.program,
                    seed=0,
                    is_reference=False,
                ).responses[0]
                if repeat_response and repeat_response.is_decodable:
                    seconds = min(repeat_response.report.cpu_seconds, response.report.cpu_seconds)
                    response.report = response.report._replace(cpu_seconds=seconds)


def score_execution(
    runner: Runner, suite: Suite, execution: Execution, violations: Mapping[str, str] = {}
) -> list[ScoredCase]:
    """Score every case. `violations` maps the name of a case to the code rule that fails it."""
    pairs = list(zip(suite.cases, execution.responses, strict=True))
    known_scores = [
        _find_known_score(runner, case, response, execution, violations) for case, response in pairs
    ]
    unscored_pairs = [
        (case, response)
        for (case, response), known_score in zip(pairs, known_scores, strict=True)
        if response and not known_score
    ]
    new_scores = (
        _score_and_cache(case, response, execution.program, checker_message)
        for (case, response), checker_message in zip(
            unscored_pairs, run_checkers(runner, unscored_pairs), strict=True
        )
    )
    return [scored_case or next(new_scores) for scored_case in known_scores]


def _find_known_score(
    runner: Runner,
    case: ResolvedCase,
    response: CallResponse | None,
    execution: Execution,
    violations: Mapping[str, str],
) -> ScoredCase | None:
    """Return the score, or None for a value that is not cached and has to be compared."""
    load_result = execution.load_result
    if reason := load_result.failure or load_result.problems.get(case.call.function):
        case_result = scoring.build_case_result(case, "error", reason)
    elif case.name in violations:
        case_result = scoring.build_case_result(case, "wrong", violations[case.name])
    elif response is None:
        subject = "function" if case.type == "call" else "code"
        message = f"Not run, because the {subject} had already timed out {MAX_TIMEOUTS} times."
        case_result = scoring.build_case_result(case, "skipped", message)
    elif isinstance(response, NotExecuted):
        case_result = scoring.build_case_result(case, response.verdict, response.message)
    elif case.type not in VALUE_CASE_TYPES:
        case_result = get_handler(case.type).score_case(runner, case, response, execution.program)
    else:
        scored_case: ScoredCase | None = case.score_cache.get(
            (response.report.response, response.report.output)
        )
        return scored_case
    return ScoredCase(case_result, compute_failure_signature(case_result, None), [])


def _score_and_cache(
    case: ResolvedCase, response: CallResponse, program: Program, checker_message: str | None
) -> ScoredCase:
    case_result = scoring.score_response(case, response, program, checker_message)
    signature = compute_failure_signature(case_result, response)
    scored_case = ScoredCase(
        case_result,
        signature and cache.compute_digest(signature.encode(errors="replace")),
        [] if case.settings.keep_inputs else scoring.get_changed_arguments(case, response),
    )
    # A class produces few distinct responses, and equal bytes get equal scores.
    report = response.report
    entry_bytes = len(report.response) + 2 * len(report.output) + 1000
    if (
        report.termination == protocol.RESPONDED
        and not case.relative_time_limit
        and entry_bytes < _MAX_SCORE_CACHE_BYTES
    ):
        if len(case.score_cache) * entry_bytes > _MAX_SCORE_CACHE_BYTES:
            case.score_cache.clear()
        case.score_cache[report.response, report.output] = scored_case
    return scored_case


def run_checkers(
    runner: Runner, pairs: list[tuple[ResolvedCase, CallResponse]]
) -> list[str | None]:
    """Return each pair's checker message: "" if accepted, None if no checker applies."""
    calls = {
        index: CallRequest.from_values(
            checker, [get_scored_value(case, response), case.expected, *case.inputs]
        )
        for index, (case, response) in enumerate(pairs)
        if (checker := case.settings.checker)
        and response.has_value
        and not isinstance(response.value, Opaque)
        and not isinstance(case.expected, Raised)
    }
    checker_responses = runner.run_author_file("fixtures.py", list(calls.values())) if calls else []
    messages_by_index = dict(zip(calls, map(_get_checker_message, checker_responses), strict=True))
    return [messages_by_index.get(index) for index in range(len(pairs))]


def _get_checker_message(response: CallResponse) -> str:
    if response.value is True:
        return ""
    if not response.has_value:  # its error might quote the expected value or the checker's source
        return "The return value does not have the required form."
    return (
        response.value
        if isinstance(response.value, str) and response.value
        else "The return value is incorrect."
    )


def compute_failure_signature(case_result: CaseResult, response: CallResponse | None) -> str:
    if case_result.verdict == "passed":
        return ""
    if response is None:
        detail = case_result.detail
        return case_result.verdict + case_result.message + (detail.actual if detail else "")
    value = response.value
    fingerprint = str(value.names[:1]) if isinstance(value, Raised) else _fingerprint_value(value)
    metadata = response.metadata
    side_effects = (
        f"{list(metadata.changed_indices)}{metadata.printed}{bool(response.report.output)}"
    )
    return f"{case_result.verdict}{fingerprint}{side_effects}"


def _fingerprint_value(value: Any) -> str:
    if isinstance(value, float):
        return f"{value + 0.0:.10g}"
    if isinstance(value, int):
        return f"{value:x}"  # decimal digits take quadratic time
    if isinstance(value, Record):
        return _fingerprint_value(vars(value))
    if isinstance(value, dict):
        items = sorted(
            f"{_fingerprint_value(key)}:{_fingerprint_value(item)}" for key, item in value.items()
        )
        return f"{{{','.join(items)}}}"
    if isinstance(value, list | tuple | set | frozenset):
        return f"[{','.join(map(_fingerprint_value, value))}]"
    if hasattr(value, "dtype"):
        import hashlib

        bits = (value + 0.0).view("u8") >> 20 if value.dtype == float else value
        return f"{value.shape}{hashlib.blake2b(bits.tobytes()).hexdigest()}"
    return repr(value)
