"""Run a program once for each of its cases, each time with a fresh process state."""

from collections.abc import Sequence
from functools import cached_property

import msgspec

from judge.execution.calls import CallResponse
from judge.execution.data_sets import build_data_file, build_data_set, get_data_set
from judge.grading.module_references import find_module_references
from judge.grading.runner import MAX_TIMEOUTS, Execution, Runner
from judge.grading.suite import ResolvedCase, Suite
from judge.spec.model import Challenge
from judge.submission.process_state import is_stateless
from judge.submission.program import Program
from sandbox.wire import codec, protocol
from sandbox.wire.messages import LoadResult
from sandbox.wire.program_messages import (
    PROGRAM_TAG,
    STDIN_PATH,
    ProgramInput,
    ProgramOutput,
    ProgramSource,
)

MAX_OUTPUT_BYTES = 30 << 20  # below the sandbox's limit for one file
_MAX_INLINE_STDIN_BYTES = 16 << 10  # a larger input is sent as a data file, once for each sandbox
_MAX_METADATA_BYTES = 1 << 20
_MAX_NOTES, _MAX_NOTE_LENGTH = 5, 500


class ProgramResponse(CallResponse):
    @cached_property
    def program_output(self) -> ProgramOutput | None:
        """None if the program did not exit, ran out of memory or forged its response."""
        try:
            return msgspec.convert(self.value, ProgramOutput, builtin_types=[bytes])
        except msgspec.ValidationError:
            return None


def execute_cases(
    runner: Runner, suite: Suite, program: Program, *, seed: int, is_reference: bool
) -> Execution:
    """Visible cases run first, so that no hidden input determines which of them are skipped."""
    cases = suite.cases
    pending_indices = sorted(range(len(cases)), key=lambda index: cases[index].hidden)
    steps = _build_steps(runner.challenge, cases, program, seed)
    sources = [*(cell.source for cell in program.cells), *program.helpers.values()]
    references = find_module_references(sources, runner.challenge.spec)
    responses: dict[int, ProgramResponse] = {}
    terminations: list[int] = []
    timeout_count = 0
    while pending_indices and timeout_count < MAX_TIMEOUTS:
        first_step, *other_steps = (steps[index] for index in pending_indices)
        reports = runner.pool.run_job([first_step._replace(references=references), *other_steps])
        responses.update(zip(pending_indices, map(ProgramResponse, reports), strict=False))
        del pending_indices[: len(reports)]
        terminations.append(reports[-1].termination)
        timeout_count += terminations[-1] in (protocol.CPU_TIMEOUT, protocol.WALL_TIMEOUT)
    notes = {
        note[:_MAX_NOTE_LENGTH]: None
        for index, response in responses.items()
        if runner.challenge.data_files and not cases[index].hidden and response.program_output
        for note in response.program_output.notes
    }
    return Execution(
        program,
        LoadResult(notes=list(notes)[:_MAX_NOTES]),
        [responses.get(index) for index in range(len(cases))],
        protocol.WALL_TIMEOUT in terminations,
    )


def _build_steps(
    challenge: Challenge, cases: Sequence[ResolvedCase], program: Program, seed: int
) -> list[protocol.Step]:
    cells = [(cell.label, cell.source) for cell in program.cells]
    prefixes: dict[int, bytes] = {}  # by seed
    is_batchable = (
        not challenge.data_files
        and not any(case.settings.relative for case in cases)
        and len({case.settings.memory_bytes for case in cases}) == 1
        and is_stateless(program)
    )
    steps = []
    for case in cases:
        question = challenge.spec.questions.get(case.question)
        case_seed = seed
        if question and question.seed is not None:
            case_seed = (question.seed + seed) % 2**32
        if case_seed not in prefixes:
            source = ProgramSource(challenge.spec.file, cells, program.helpers, case_seed)
            prefixes[case_seed] = PROGRAM_TAG + codec.encode(tuple(source))
        # Cached on the case, since it is the same for every submission.
        if not (step := vars(case).get("program_step")):
            step = vars(case)["program_step"] = _build_input_step(challenge, case)
        batch_group = 1 + case.hidden if is_batchable and not step.data else 0
        steps.append(
            step._replace(request=prefixes[case_seed] + step.request, batch_group=batch_group)
        )
    return steps


def _build_input_step(challenge: Challenge, case: ResolvedCase) -> protocol.Step:
    """Return the case's step, with only the `ProgramInput` part of its request."""
    spec_case = challenge.spec.cases[case.case_index]
    stdin_text, argv = case.inputs
    stdin: bytes = stdin_text.encode()
    data = get_data_set(challenge, is_hidden=case.hidden, replacements=spec_case.inject_data)
    is_inline = len(stdin) <= _MAX_INLINE_STDIN_BYTES
    program_input = ProgramInput(
        stdin=stdin if is_inline else None,
        argv=argv,
        output_paths=list(spec_case.writes),
        prints_prompts=case.settings.prompts,
        has_data=bool(data),
        memory_bytes=case.settings.memory_bytes,
        max_output_bytes=case.call.max_response_bytes,
    )
    if not is_inline:
        data = build_data_set([*(data.files if data else ()), build_data_file(STDIN_PATH, stdin)])
    text_count = 1 + len(spec_case.writes)
    return protocol.Step(
        codec.encode(tuple(program_input)),
        case.settings.cpu_seconds,
        min(text_count * case.call.max_response_bytes + _MAX_METADATA_BYTES, 1 << 28),
        data=data,
        needs_new_child=True,
    )
