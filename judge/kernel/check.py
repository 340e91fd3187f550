"""Grade one question's visible cases from a kernel's state.

Values, calls, figures and test statements are read from the live namespace. The cases that need
another run of the code replay the executed cells in a sandbox.
"""

import atexit
import sys
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from click import unstyle
from msgspec.structs import replace

from judge.authoring.start import POINTER_FILE
from judge.errors import InputError, JudgeError, SandboxError
from judge.execution.calls import CallResponse
from judge.feedback.redact import for_learner
from judge.grading import test_cases, value_cases
from judge.grading.case_types import NotExecuted
from judge.grading.evaluation import execute_suite
from judge.grading.grade import build_result
from judge.grading.grader import Grader
from judge.grading.runner import Execution, Runner
from judge.grading.suite import ResolvedCase, Suite
from judge.kernel.history import KernelHistory, get_history
from judge.reports import terminal
from judge.reports.pages import environment
from judge.results import Result
from judge.spec.catalog import find_challenge
from judge.spec.model import SPEC_FILE, Challenge, Rules
from judge.spec.settings import resolve_rules
from judge.spec.strict_yaml import format_unknown_name
from judge.submission.program import Program, Submission, UnusableSubmissionError
from judge.submission.questions import QuestionSpan
from judge.submission.selection import build_program
from sandbox.runtime.live import LiveChild
from sandbox.wire.messages import LoadResult


class CheckReport:
    """What a cell displays: a `result`, or else a `message`."""

    def __init__(self, result: Result | None = None, message: str = "") -> None:
        self.result, self.message = result, message

    @property
    def passed(self) -> bool:
        return bool(self.result and self.result.status == "passed")

    def __repr__(self) -> str:
        return unstyle(terminal.render_result(self.result)) if self.result else self.message

    def _repr_html_(self) -> str:
        template = environment().get_template("notebook_result.html")
        return template.render(result=self.result, message=self.message)


def check_question(shell: Any, question: str | None, location: str | Path | None) -> CheckReport:
    try:
        challenge = _find_challenge(location, question)
        questions = challenge.spec.questions
        if question is not None and question not in questions:
            raise InputError("U" + format_unknown_name("question", str(question), questions)[1:])
        if question and questions[question].manual:
            return CheckReport(message=f"{question} is graded manually, after you submit.")
        return _grade_question(get_history(shell), challenge, question)
    except (JudgeError, UnusableSubmissionError) as error:
        return CheckReport(message=str(error))


def _find_challenge(location: str | Path | None, question: str | None) -> Challenge:
    """Try `location`, the working directory, the last `judge start`, then the subdirectories."""
    if location:
        return _load_challenge(Path(location))
    pointer = Path(POINTER_FILE)
    started = pointer.read_text("utf-8").splitlines() if pointer.is_file() else []
    subdirectories = [path.parent for path in Path().glob(f"*/{SPEC_FILE}")]
    for directories in ([Path()], map(Path, started), subdirectories):
        paths = {path.resolve() for path in directories if (path / SPEC_FILE).is_file()}
        challenges = list(map(_load_challenge, sorted(paths)))
        matches = [item for item in challenges if question in item.spec.questions] or challenges
        if len(matches) == 1:
            return matches[0]
        if matches:
            break
    else:
        raise InputError(
            f"There is no handout in {Path.cwd()}. If this notebook is from your course's site, "
            "upload it there and press 'Run visible cases'. Otherwise name the handout's "
            f'directory: judge.check({question!r}, challenge="DIRECTORY")'
        )
    raise InputError(
        f"Cannot tell which challenge to check in {Path.cwd()}. Name its handout's directory: "
        f'judge.check({question!r}, challenge="DIRECTORY")'
    )


def _load_challenge(path: Path) -> Challenge:
    spec_path = path / SPEC_FILE
    if not spec_path.is_file():
        return find_challenge(path)
    return _load_version(path.resolve(), spec_path.stat().st_mtime_ns)


@lru_cache(8)
def _load_version(directory: Path, modification_time: int) -> Challenge:
    return find_challenge(directory)


@cache
def _get_grader() -> Grader:
    """The code has already run unconfined in this kernel, so a sandbox is optional."""
    grader = Grader("native", jobs=1)
    try:
        grader.backend_name  # noqa: B018 - raises if the sandbox does not work
    except SandboxError:
        grader = Grader("none", jobs=1)
    atexit.register(grader.close)
    return grader


def _grade_question(
    history: KernelHistory, challenge: Challenge, question: str | None
) -> CheckReport:
    grader = _get_grader()
    runner, full_suite = grader.get_runner(challenge), grader.get_suite(challenge)
    cases = [case for case in full_suite.visible.cases if question in (None, case.question)]
    if not cases:
        return CheckReport(message=f"{question or challenge.name} has only hidden cases.")
    suite = Suite(challenge, cases)
    execution = _execute_cases(history, runner, suite)
    result = build_result(runner, suite, "", execution)
    if result.status != "passed":
        diagnoses, _ = grader.diagnosis_service.diagnose_failure(
            runner, suite, execution, list(result.cases), result.behaviour
        )
        result = replace(result, diagnoses=diagnoses)
    question_ids = {case.question for case in cases}
    result = replace(
        result,
        questions=tuple(item for item in result.questions if item.id in question_ids),
        notes=() if result.status == "passed" else result.notes,
        hidden_remaining=0 if question else result.hidden_remaining,
    )
    return CheckReport(for_learner(result))


def _execute_cases(history: KernelHistory, runner: Runner, suite: Suite) -> Execution:
    challenge, figures = suite.challenge, history.get_figures() + _get_open_figures()
    replayed = [case for case in suite.cases if _is_replayed(challenge, case, bool(figures))]
    execution = Execution(Program(challenge.spec.file, ()), LoadResult(), [])
    if replayed:
        program = _build_program(challenge, history.encode_notebook())
        execution = execute_suite(runner, replace(suite, cases=replayed), program)
    if any(resolve_rules(challenge.spec, case.question) != Rules() for case in suite.cases):
        program = _build_program(challenge, history.encode_notebook(is_latest_only=True))
        execution = replace(execution, program=program)
    responses = dict(zip((case.name for case in replayed), execution.responses, strict=True))
    functions = [case.settings.function for case in suite.cases if case.type == "call"]
    child = LiveChild(history.shell.user_ns, functions, figures)
    return replace(
        execution,
        responses=[
            responses[case.name] if case.name in responses else _run_case(child, challenge, case)
            for case in suite.cases
        ],
    )


def _build_program(challenge: Challenge, notebook: bytes) -> Program:
    name = "executed.ipynb"
    return build_program(Submission("", {name: notebook}, main_file=name), challenge)


def _get_open_figures() -> list[Any]:
    """Return the figures of the running cell, which have not been displayed yet."""
    helpers = sys.modules.get("matplotlib._pylab_helpers")
    return [item.canvas.figure for item in helpers.Gcf.get_all_fig_managers()] if helpers else []


def _is_replayed(challenge: Challenge, case: ResolvedCase, has_figures: bool) -> bool:
    spec_case = challenge.spec.cases[case.case_index]
    question = challenge.spec.questions.get(case.question)
    return bool(
        case.type in ("program", "pytest")
        or (case.type == "drawn" and not has_figures)
        or (spec_case.test and Path(challenge.spec.file).stem in spec_case.test.split())
        or spec_case.inject
        or spec_case.inject_data
        or (question and question.seed is not None)
        or challenge.spec.cell_seed is not None
    )


def _run_case(child: LiveChild, challenge: Challenge, case: ResolvedCase) -> CallResponse:
    name = challenge.spec.cases[case.case_index].variable or case.settings.function
    if name and (problem := child.program.explain_missing_name(name)):
        return NotExecuted(problem[1], problem[0])
    if case.type == "test":
        return test_cases.wrap_report(child.run_request(case.payload))
    step = (
        case.call.step
        if case.type == "call"
        else value_cases.build_step(challenge, case, QuestionSpan())
    )
    response = CallResponse(child.run_request(step[0]))
    return value_cases.select_figure(case, response) if case.type == "drawn" else response
