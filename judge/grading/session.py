"""Execute the cases that depend on a program's top-level code.

One run serves every case with the same variant. Hidden and visible cases are interleaved in it,
because each is evaluated at its question's position. Whatever follows a hidden input is never
shown: if it has to be, the visible cases run again on their own.
"""

from collections import defaultdict
from collections.abc import Mapping

from msgspec.structs import replace

from judge.execution.calls import CallResponse
from judge.grading.evaluation import score_execution
from judge.grading.run_limits import get_run_limits
from judge.grading.runner import Execution, Runner
from judge.grading.session_notes import build_load_result
from judge.grading.session_run import SessionRun, SessionSetup, Variant
from judge.grading.suite import ResolvedCase, Suite
from judge.results import CaseResult, ManualAnswer
from judge.spec.model import Challenge
from judge.submission.answers import PNG_SIGNATURE, extract_answer
from judge.submission.magics import find_written_modules, is_harmless_skip
from judge.submission.program import Program
from judge.submission.questions import locate_questions
from judge.submission.restoration import reduce_test_cells, restore_read_only_cells
from sandbox.wire.messages import LoadResult

_MAX_FIGURES = 10


def execute_cases(
    runner: Runner, suite: Suite, program: Program, *, seed: int = 0, is_reference: bool = False
) -> Execution:
    challenge = runner.challenge
    if challenge.starter_file == "starter.ipynb":
        program = restore_read_only_cells(program, challenge.files["starter.ipynb"])
    spans = locate_questions(program, challenge)
    test_labels = {
        block.cell.label
        for key, question in challenge.spec.questions.items()
        if question.credit == "nbgrader"
        for block in spans[key].blocks
        if block.is_check
    }
    program = replace(
        reduce_test_cells(program, test_labels),
        helpers=program.helpers | find_written_modules(program.document),
        notes=tuple(note for note in program.notes if not is_harmless_skip(note)),
    )
    setup = SessionSetup(
        runner,
        program,
        spans,
        get_run_limits(runner, is_reference=is_reference),
        suite.parameters,
        seed,
        is_reference,
    )
    execution = _execute_variants(setup, suite)
    return execution if is_reference else _retry_at_alternate_positions(setup, suite, execution)


def _execute_variants(setup: SessionSetup, suite: Suite) -> Execution:
    challenge, is_reference = suite.challenge, setup.is_reference
    answers = {
        key: extract_answer(setup.spans[key], has_starter=bool(challenge.starter_file))
        for key, question in challenge.spec.questions.items()
        if question.manual and setup.spans[key].blocks and not is_reference
    }
    rendered_questions = [key for key, answer in answers.items() if answer.code]
    questions = list(dict.fromkeys([*(case.question for case in suite.cases), *rendered_questions]))
    groups: dict[Variant, dict[int, ResolvedCase]] = defaultdict(dict, {Variant(): {}})
    for index, case in enumerate(suite.cases):
        groups[_get_variant(challenge, case)][index] = case
    main_run = SessionRun(setup, Variant(), groups.pop(Variant()), questions, rendered_questions)
    runs = [main_run.execute()] if main_run.cases or rendered_questions else []
    for variant, cases in groups.items():
        if not (runs and runs[0].load_result.failure):
            own_questions = list(dict.fromkeys(case.question for case in cases.values()))
            skips = dict(main_run.untainted_skips)
            runs.append(SessionRun(setup, variant, cases, own_questions, (), skips).execute())
    responses = {index: response for run in runs for index, response in run.responses.items()}
    if not is_reference and _is_visible_run_needed(setup, suite, main_run, runs, responses):
        visible_cases = {index: case for index, case in main_run.cases.items() if not case.hidden}
        skips = main_run.untainted_skips
        main_run = SessionRun(setup, Variant(), visible_cases, questions, rendered_questions, skips)
        runs.append(main_run.execute())
        for index in visible_cases:
            responses.pop(index, None)
        responses |= main_run.responses
    ordered_responses = [responses.get(index) for index in range(len(suite.cases))]
    load_result = LoadResult()
    if not is_reference:
        failed_questions = set(answers)
        if any(advance.failures for advance in main_run.advances.values()):
            results = _score_cases(setup, suite, suite.cases, ordered_responses)
            failed_questions.update(item.question for item in results if item.verdict != "passed")
        load_result = build_load_result(main_run, failed_questions)
    for run in runs:
        if run.load_result.failure and (is_reference or not run.variant.is_hidden):
            load_result = run.load_result
    return Execution(
        setup.program,
        load_result,
        ordered_responses,
        any(run.has_wall_timeout for run in runs),
        {
            key: _add_figures(answer, main_run.renderings.get(key))
            for key, answer in answers.items()
        },
        output=main_run.output,
    )


def _get_variant(challenge: Challenge, case: ResolvedCase) -> Variant:
    spec_case = challenge.spec.cases[case.case_index]
    replaced_data = tuple(sorted(spec_case.inject_data.items()))
    has_hidden_data = any(file.hidden and not file.is_replacement for file in challenge.data_files)
    is_in_process = False
    if case.type in ("test", "pytest"):
        from judge.grading import test_cases

        is_in_process = test_cases.is_in_process(case)
    needs_own_run = has_hidden_data or case.encoded_injections or replaced_data or is_in_process
    is_hidden = case.hidden and bool(needs_own_run)
    return Variant(case.encoded_injections, replaced_data, is_hidden, is_in_process)


def _is_visible_run_needed(
    setup: SessionSetup,
    suite: Suite,
    main_run: SessionRun,
    runs: list[SessionRun],
    responses: Mapping[int, CallResponse],
) -> bool:
    """Return whether `main_run` lacks an untainted version of something that will be shown."""
    if main_run.has_tainted_text:
        return True
    if not any(run is main_run for run in runs):  # its notes explain the other runs' failures
        return any(
            run.load_result.failure or any(advance.failures for advance in run.advances.values())
            for run in runs
        )
    indices = [index for index in main_run.tainted_indices if not suite.cases[index].hidden]
    cases = [suite.cases[index] for index in indices]
    # A checker accepts many values, and a diagnosis of a hidden case may quote a visible one's.
    hidden_labels = {case.call.function for case in suite.cases if case.hidden}
    if any(case.settings.checker and case.call.function in hidden_labels for case in cases):
        return True
    results = _score_cases(setup, suite, cases, [responses[index] for index in indices])
    return any(result.verdict != "passed" for result in results)


def _score_cases(
    setup: SessionSetup,
    suite: Suite,
    cases: list[ResolvedCase],
    responses: list[CallResponse | None],
) -> list[CaseResult]:
    execution = Execution(setup.program, LoadResult(), responses)
    scored_cases = score_execution(setup.runner, replace(suite, cases=cases), execution)
    return [scored_case.result for scored_case in scored_cases]


def _retry_at_alternate_positions(
    setup: SessionSetup, suite: Suite, execution: Execution
) -> Execution:
    """Read a failed question whose end is ambiguous again. The better result counts."""
    responses = list(execution.responses)
    alternate_spans = {
        question: span._replace(read_position=span.alternate_position)
        for question, span in setup.spans.items()
        if span.alternate_position
    }
    indices = [index for index, case in enumerate(suite.cases) if case.question in alternate_spans]
    cases = [suite.cases[index] for index in indices]
    results = _score_cases(setup, suite, cases, [responses[index] for index in indices])
    if execution.load_result.failure or all(result.verdict == "passed" for result in results):
        return execution
    retry = _execute_variants(setup._replace(spans=setup.spans | alternate_spans), suite)
    retry_results = _score_cases(setup, suite, cases, [retry.responses[index] for index in indices])
    gains: dict[str, float] = defaultdict(float)
    for case, result, retry_result in zip(cases, results, retry_results, strict=True):
        gains[case.question] += retry_result.points - result.points
    for index, case in zip(indices, cases, strict=True):
        if gains[case.question] > 0:
            responses[index] = retry.responses[index]
    has_wall_timeout = execution.has_wall_timeout or retry.has_wall_timeout
    return replace(execution, responses=responses, has_wall_timeout=has_wall_timeout)


def _add_figures(answer: ManualAnswer, rendering: CallResponse | None) -> ManualAnswer:
    values = rendering.value if rendering and isinstance(rendering.value, list) else []
    images = [value for value in values if type(value) is bytes and value.startswith(PNG_SIGNATURE)]
    return replace(answer, figures=(*images[:_MAX_FIGURES], *answer.figures))
