"""Runs that record no attempt, and that report what the program printed."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from judge.comparison.display import format_value
from judge.errors import InputError
from judge.execution.calls import CallResponse, describe_failure
from judge.feedback.redact import for_learner
from judge.grading.case_types import NotExecuted
from judge.grading.custom_inputs import apply_custom_inputs
from judge.grading.evaluation import execute_suite
from judge.grading.grader import Grader
from judge.grading.program_execution import ProgramResponse
from judge.grading.suite import ResolvedCase
from judge.results import Result
from judge.spec.model import Challenge
from judge.submission.program import Program, Submission, UnusableSubmissionError
from judge.submission.selection import build_program
from sandbox.wire import protocol

MAX_OUTPUT_COUNT = 20
MAX_RETURN_CHARACTERS = 2000
MAX_TRACEBACK_CHARACTERS = 4000
TOP_LEVEL_LABEL = "Top-level code"


class PrintedOutput(NamedTuple):
    label: str
    text: str


class CaseRun(Struct, frozen=True):
    result: Result  # redacted
    outputs: list[PrintedOutput] = []


class CustomRun(Struct, frozen=True):
    """One run on the learner's inputs. The reference is not run: it would answer hidden cases."""

    file: str = ""
    inputs: dict[str, str] = {}
    outputs: list[PrintedOutput] = []
    return_value: str = ""
    exit_status: int | None = None
    error: str = ""
    traceback: str = ""
    notes: tuple[str, ...] = ()


def run_cases(
    grader: Grader, challenge: Challenge, submission: Submission, visible_only: bool
) -> CaseRun:
    """Only staff may pass `visible_only=False`: output can then follow a hidden input."""
    result, execution = grader.grade_with_execution(challenge, submission, visible_only)
    if execution is None:
        return CaseRun(for_learner(result))
    outputs = [PrintedOutput(TOP_LEVEL_LABEL, _decode_output(execution.output))]
    for case, response in zip(result.cases, execution.responses, strict=True):
        if response and not case.hidden:
            outputs += _list_outputs(case.name, case.type, response)
    return CaseRun(for_learner(result), [item for item in outputs if item.text][:MAX_OUTPUT_COUNT])


def run_custom_inputs(
    grader: Grader,
    challenge: Challenge,
    submission: Submission,
    case_index: int,
    texts: Mapping[str, str],
) -> CustomRun:
    """Run the visible case at `case_index` with the inputs in `texts`."""
    suite = grader.get_suite(challenge, submission.learner).visible
    example = next(case for case in suite.cases if case.case_index == case_index)
    try:
        case = apply_custom_inputs(example, texts)
        program = build_program(submission, challenge)
    except (InputError, UnusableSubmissionError) as error:
        return CustomRun(error=str(error))
    execution = execute_suite(grader.get_runner(challenge), replace(suite, cases=[case]), program)
    load_result, [response] = execution.load_result, execution.responses
    outputs = [PrintedOutput(TOP_LEVEL_LABEL, _decode_output(execution.output))]
    if response:
        outputs += _list_outputs(case.settings.function or "Standard output", case.type, response)
    run = CustomRun(
        program.file,
        case.display_values[0] if case.type == "call" else {},
        [output for output in outputs if output.text],
        notes=(*program.notes, *load_result.notes),
    )
    if reason := load_result.failure or load_result.problems.get(case.call.function):
        return replace(run, error=reason)
    if response is None or isinstance(response, NotExecuted):
        return replace(run, error=response.message if response else "The code was not run.")
    return _add_outcome(run, case, response, program)


def _add_outcome(
    run: CustomRun, case: ResolvedCase, response: CallResponse, program: Program
) -> CustomRun:
    run = replace(run, traceback=response.metadata.traceback[:MAX_TRACEBACK_CHARACTERS])
    if case.type == "call" and response.has_value:
        return replace(run, return_value=format_value(response.value, MAX_RETURN_CHARACTERS))
    if case.type == "program" and (output := ProgramResponse(response.report).program_output):
        files = [
            PrintedOutput(path, _decode_output(output.files[path]))
            for path in case.expected
            if path in output.files
        ]
        return replace(
            run,
            outputs=[*run.outputs, *files],
            exit_status=output.exit_status & 0xFF,
            error=response.metadata.message[:MAX_RETURN_CHARACTERS],
        )
    limits = case.settings.cpu_seconds, case.settings.memory_bytes
    return replace(run, error=describe_failure(response, program, *limits)[1])


def _list_outputs(label: str, case_type: str, response: CallResponse) -> list[PrintedOutput]:
    text = _decode_output(response.report.output)
    if case_type == "program" and (output := ProgramResponse(response.report).program_output):
        stdout = PrintedOutput(label, _decode_output(output.stdout))
        return [stdout, PrintedOutput(f"{label} (standard error)", text)]
    return [PrintedOutput(label, text)]


def _decode_output(output: bytes) -> str:
    suffix = "\n[the rest of the output was cut]" if len(output) > protocol.MAX_OUTPUT else ""
    return output[: protocol.MAX_OUTPUT].decode(errors="replace").replace("\r\n", "\n") + suffix
