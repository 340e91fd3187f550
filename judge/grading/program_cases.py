"""The `program` case type: standard input and arguments in; output, files and exit status out.

In a resolved case, `inputs` is [stdin, argv], `expected_output` is the standard output, `expected`
maps each written file's path to its text, and `payload` names the exception that the reference
raises, if any.
"""

from typing import Any, NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from judge.comparison.program_output import (
    OutputCriteria,
    compare_output,
    format_diff,
    format_excerpt,
)
from judge.errors import Problem
from judge.execution import calls
from judge.execution.calls import CallRequest, CallResponse
from judge.grading import scoring
from judge.grading.program_execution import MAX_OUTPUT_BYTES, ProgramResponse
from judge.grading.runner import Runner
from judge.grading.suite import CaseDraft, ResolvedCase
from judge.results import CaseDetail, CaseResult, Verdict
from judge.spec.model import Challenge
from judge.spec.parameters import draw_parameters, substitute_parameters
from judge.spec.tags import Tagged
from judge.submission.program import Program
from judge.text import decode_text
from sandbox.wire import codec
from sandbox.wire.program_messages import ProgramOutput

_STDOUT_KEY = "stdout"  # in a checker's arguments, beside the written files
_MAX_MESSAGE_LENGTH = 2000
_MAX_TRACEBACK_LENGTH = 4000
_MAX_CACHED_SCORES, _MAX_CACHED_RESPONSE_BYTES = 100, 10_000


class _Failure(NamedTuple):
    verdict: Verdict
    message: str
    expected: str = ""
    actual: str = ""
    diff: str = ""


def build_cases(runner: Runner, drafts: list[CaseDraft]) -> list[ResolvedCase | Problem]:
    """The expected texts are those that the spec declares, until `resolve_expected` is called."""
    challenge = runner.challenge
    cases: list[ResolvedCase | Problem] = []
    for draft in drafts:
        spec_case = challenge.spec.cases[draft.case_index]
        parameters = draw_parameters(challenge, draft.learner)
        stdin = _resolve_text(challenge, spec_case.stdin, parameters) or ""
        argv = [substitute_parameters(argument, parameters) for argument in spec_case.argv or ()]
        files = {
            path: _resolve_text(challenge, text, parameters)
            for path, text in spec_case.writes.items()
        }
        call = replace(
            CallRequest.from_values("", [stdin, argv]), max_response_bytes=MAX_OUTPUT_BYTES
        )
        cases.append(
            ResolvedCase.from_draft(
                challenge,
                draft,
                input_names=["stdin", "argv"],
                call=call,
                expected_output=_resolve_text(challenge, spec_case.prints, parameters),
                encoded_expected=codec.encode(files),
            )
        )
    return cases


def _resolve_text(challenge: Challenge, value: Any, parameters: dict[str, Any]) -> str | None:
    if isinstance(value, Tagged):
        return decode_text(challenge.files[value.value])
    return substitute_parameters(value, parameters) if isinstance(value, str) else None


def resolve_expected(
    runner: Runner, case: ResolvedCase, response: CallResponse | None
) -> ResolvedCase | Problem:
    if response:
        spec_case = runner.challenge.spec.cases[case.case_index]
        response = ProgramResponse(response.report)
        if output := response.program_output:
            # Without `prints`, the output is scored unless the case scores something else.
            is_output_scored = spec_case.prints is True or (
                spec_case.prints is UNSET and not spec_case.writes and spec_case.exit_status is None
            )
            files = {
                path: _decode_output(output.files.get(path, b"")) if text is None else text
                for path, text in case.expected.items()
            }
            case = replace(
                case,
                expected_output=(
                    _decode_output(output.stdout) if is_output_scored else case.expected_output
                ),
                encoded_expected=codec.encode(files),
                payload=output.exception_name.encode() if spec_case.exit_status == 1 else b"",
            )
        file = runner.challenge.reference_file or ""
        if failure := _find_failure(runner, case, response, runner.build_author_program(file)):
            problem = runner.build_case_problem(case.case_index, f"{file} fails. {failure.message}")
            return problem._replace(is_reference_mismatch=failure.verdict == "wrong")
    # The child can read this limit, so it is coarse and reveals little of the expected text.
    size = max(len(text.encode()) for text in [case.expected_output or "", *case.expected.values()])
    max_bytes = 1 << 20 if size <= 1 << 16 else MAX_OUTPUT_BYTES
    return replace(case, call=replace(case.call, max_response_bytes=max_bytes))


def score_case(
    runner: Runner, case: ResolvedCase, response: CallResponse, program: Program
) -> CaseResult:
    report = response.report
    key = report.response, report.output
    # A class produces few distinct responses, and equal bytes get equal scores.
    is_cacheable = 0 < len(report.response) < _MAX_CACHED_RESPONSE_BYTES
    is_cacheable = is_cacheable and not case.relative_time_limit
    result: CaseResult | None = case.score_cache.get(key) if is_cacheable else None
    if result is None:
        result = _compute_result(runner, case, ProgramResponse(report), program)
        if is_cacheable and len(case.score_cache) < _MAX_CACHED_SCORES:
            case.score_cache[key] = result
    return result


def _compute_result(
    runner: Runner, case: ResolvedCase, response: ProgramResponse, program: Program
) -> CaseResult:
    failure = _find_failure(runner, case, response, program)
    if not failure and scoring.is_too_slow(case, response):
        failure = _Failure("timeout", scoring.describe_slowness(case, response))
    if not failure:
        return scoring.build_case_result(case, "passed")
    stdin, argv = case.inputs
    inputs = {"argv": format_excerpt(repr(argv))} if argv else {}
    detail = CaseDetail(
        inputs | ({"stdin": format_excerpt(stdin)} if stdin else {}),
        failure.expected,
        failure.actual,
        response.output,
        response.metadata.traceback[:_MAX_TRACEBACK_LENGTH],
        diff=failure.diff,
    )
    return scoring.build_case_result(case, failure.verdict, failure.message, detail=detail)


def _find_failure(
    runner: Runner, case: ResolvedCase, response: ProgramResponse, program: Program
) -> _Failure | None:
    settings, output = case.settings, response.program_output
    if output is None:
        limits = settings.cpu_seconds, settings.memory_bytes
        return _Failure(*calls.describe_failure(response, program, *limits))
    max_bytes = case.call.max_response_bytes
    if any(len(text) > max_bytes for text in [output.stdout, *output.files.values()]):
        excerpt = format_excerpt(_decode_output(output.stdout[:10_000]))
        return _Failure("wrong", f"It wrote more than {max_bytes >> 20} MB.", actual=excerpt)
    expected_status = runner.challenge.spec.cases[case.case_index].exit_status or 0
    error_message = response.metadata.message[:_MAX_MESSAGE_LENGTH]
    failure: _Failure | None
    if output.exception_name and output.exception_name.encode(errors="replace") != case.payload:
        failure = _Failure("error", error_message or "It raised an exception.")
    elif output.exit_status != expected_status:
        status = output.exit_status & 0xFF
        failure = _Failure("wrong", f"It exited with status {status}; expected {expected_status}.")
    else:
        failure = _check_texts(runner, case, output)
        if failure and error_message and not output.exception_name:  # raised in a thread
            return failure._replace(verdict="error", message=error_message)
        return failure
    return failure._replace(actual=format_excerpt(_decode_output(output.stdout)))


def _check_texts(runner: Runner, case: ResolvedCase, output: ProgramOutput) -> _Failure | None:
    texts = []  # a message's subject, the actual text and the expected text
    if case.expected_output is not None:
        texts.append(("The output", _decode_output(output.stdout), case.expected_output))
    for path, expected in case.expected.items():
        if path not in output.files:
            return _Failure("wrong", f"It did not write {path}.", format_excerpt(expected))
        texts.append((f"The file {path}", _decode_output(output.files[path]), expected))
    if case.settings.checker:
        return _run_checker(runner, case, output)
    criteria = OutputCriteria.from_settings(case.settings)
    for subject, actual, expected in texts:
        if mismatch := compare_output(actual, expected, criteria):
            return _Failure(
                "wrong",
                f"{subject} {mismatch.problem}.",
                format_excerpt(expected, mismatch.expected_line_index),
                format_excerpt(actual, mismatch.actual_line_index),
                format_diff(actual, expected, mismatch, criteria),
            )
    return None


def _run_checker(runner: Runner, case: ResolvedCase, output: ProgramOutput) -> _Failure | None:
    """Call `checker(actual, expected, stdin, *argv)`. With `writes`, the first two are dicts."""
    stdin, argv = case.inputs
    stdout = _decode_output(output.stdout)
    values: list[Any] = [stdout, case.expected_output]
    if case.expected:
        files = {path: _decode_output(output.files[path]) for path in case.expected}
        values = [
            {_STDOUT_KEY: stdout} | files,
            {_STDOUT_KEY: case.expected_output} | case.expected,
        ]
    call = CallRequest.from_values(case.settings.checker or "", [*values, stdin, *argv])
    (response,) = runner.run_author_file("fixtures.py", [call])
    if response.value is True:
        return None
    if not response.has_value:  # its error might quote the expected output or the checker's source
        message = "The output does not have the required form."
    elif not (isinstance(message := response.value, str) and message):
        message = "The output is incorrect."
    return _Failure("wrong", message, actual=format_excerpt(stdout))


def _decode_output(output: bytes) -> str:
    return output.decode(errors="backslashreplace")
