"""One run of a program's top-level code, with cases at their questions' positions.

The child is restarted after a crash or a timeout, without the statement or case that caused it.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from judge import cache
from judge.execution.calls import CallResponse
from judge.execution.data_sets import get_data_set
from judge.grading import value_cases
from judge.grading.case_types import NotExecuted, get_handler
from judge.grading.module_references import find_module_references
from judge.grading.runner import LOAD_SECONDS, MAX_SKIPPED_STATEMENTS, MAX_TIMEOUTS, Runner
from judge.grading.suite import ResolvedCase
from judge.spec.model import Spec
from judge.submission.markers import is_test_cell
from judge.submission.program import Program
from judge.submission.questions import QuestionSpan
from sandbox.wire import codec, protocol
from sandbox.wire.messages import LoadResult
from sandbox.wire.session_messages import (
    ADVANCE_TAG,
    OPEN_TAG,
    AdvanceRequest,
    AdvanceResult,
    CellMode,
    FailureVerdict,
    OpenRequest,
    encode_request,
)

_STATE_CASE_TYPES = ("variable", "expression", "drawn")
_TEST_CASE_TYPES = ("test", "pytest")
_TIMEOUTS = (protocol.CPU_TIMEOUT, protocol.WALL_TIMEOUT)
_RENDER_SECONDS = 20
_MAX_PNG_BYTES = 8 << 20  # for one answer
_MAX_ADVANCE_BYTES = 1 << 20
_CRASH_REASONS = {
    protocol.TOO_MANY_FILES: "it filled the space allowed for temporary files",
    protocol.TOO_MANY_THREADS: "it started too many threads",
}


class RunLimits(NamedTuple):
    cpu_seconds: float
    memory_bytes: int


class Variant(NamedTuple):
    """What differs between the runs of one program. Cases with equal variants share a run."""

    encoded_injections: bytes | None = None
    replaced_data: tuple[tuple[str, str], ...] = ()
    is_hidden: bool = False  # the run itself is a hidden input, and has the hidden data
    is_in_process: bool = False


class SessionSetup(NamedTuple):
    """What the runs of one program have in common."""

    runner: Runner
    program: Program
    spans: dict[str, QuestionSpan]
    limits: RunLimits
    parameters: dict[str, Any]
    seed: int
    is_reference: bool


class _PlannedStep(NamedTuple):
    question: str
    case_index: int | None = None  # None for an advance, or for the rendering of an answer
    is_rendering: bool = False


@dataclass
class SessionRun:
    """Call `execute` once. `cases` are keyed by their index in the suite."""

    setup: SessionSetup
    variant: Variant
    cases: dict[int, ResolvedCase]
    questions: Sequence[str]  # to stop at, including those of `cases`
    rendered_questions: Sequence[str] = ()
    skipped_statements: dict[int, tuple[FailureVerdict, str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.load_result = LoadResult()
        self.responses: dict[int, CallResponse] = {}
        self.advances: dict[str, AdvanceResult] = {}  # by question, in execution order
        self.renderings: dict[str, CallResponse] = {}
        self.cpu_seconds = 0.0  # of top-level code, in the last job
        self.output = b""  # likewise
        self.has_wall_timeout = False
        # A child that has received a hidden input can encode it in anything that it sends later.
        self.tainted_indices: set[int] = set()
        self.has_tainted_text = False
        self.untainted_skips = dict(self.skipped_statements)
        self._is_tainted = self.variant.is_hidden
        self._timeout_counts: Counter[str | int] = Counter()
        self._fatal_steps: set[_PlannedStep] = set()

    def execute(self) -> "SessionRun":
        plan = self._plan_steps()
        while plan:
            plan = self._run_job(plan)
        return self

    def _plan_steps(self) -> list[_PlannedStep]:
        """Order the steps by position; within one position, visible cases precede hidden ones."""
        spans, ranks = self.setup.spans, {}
        for question in self.questions:
            ranks[_PlannedStep(question)] = spans[question].read_position, 0
        for question in self.rendered_questions:
            ranks[_PlannedStep(question, is_rendering=True)] = spans[question].read_position, 1
        for index, case in self.cases.items():
            rank = spans[case.question].read_position, 2 + _is_secret(case)
            ranks[_PlannedStep(case.question, index)] = rank
        return sorted(ranks, key=ranks.__getitem__)

    def _run_job(self, plan: list[_PlannedStep]) -> list[_PlannedStep]:
        """Run `plan` in a new child, and return the plan for the next one, if one is needed."""
        setup = self.setup
        steps = [self._build_open_step(), *self._build_steps(plan)]
        open_report, *reports = setup.runner.pool.run_job(steps)
        self.has_wall_timeout |= (reports or [open_report])[-1].termination == protocol.WALL_TIMEOUT
        self.load_result = setup.runner.parse_load_report(open_report, setup.program)
        self.advances, self.cpu_seconds, self.output = {}, 0, b""
        for step_index, (step, report) in enumerate(zip(plan, reports, strict=False)):
            if step.case_index is not None:
                self._record_response(step.case_index, report)
            elif step.is_rendering:
                self.renderings[step.question] = CallResponse(report)
                self.has_tainted_text |= self._is_tainted
            elif report.termination != protocol.RESPONDED:
                return self._handle_statement_failure(report, plan[step_index:])
            else:
                self._record_advance(step.question, report)
        if not reports or len(reports) == len(plan):
            return []
        self._fatal_steps.add(plan[len(reports) - 1])
        return self._filter_plan(
            [step for step in plan[: len(reports)] if step == _PlannedStep(step.question)]
            + plan[len(reports) :]
        )

    def _filter_plan(self, plan: list[_PlannedStep]) -> list[_PlannedStep]:
        return [
            step
            for step in plan
            if step not in self._fatal_steps
            if step.case_index is None
            or self._timeout_counts[_get_timeout_key(self.cases[step.case_index])] < MAX_TIMEOUTS
        ]

    def _record_advance(self, question: str, report: protocol.Report) -> None:
        self.cpu_seconds += report.cpu_seconds
        self.output += report.output
        try:
            advance = msgspec.convert(codec.decode(report.response), AdvanceResult)
        except ValueError:  # forged
            advance = AdvanceResult()
        self.advances[question] = advance
        self.has_tainted_text |= self._is_tainted and bool(
            advance.failures or advance.notes or advance.misnamed
        )

    def _record_response(self, index: int, report: protocol.Report) -> None:
        case = self.cases[index]
        self._is_tainted |= _is_secret(case)
        if self._is_tainted:
            self.tainted_indices.add(index)
        self._timeout_counts[_get_timeout_key(case)] += report.termination in _TIMEOUTS
        problem = self.advances[case.question].problems.get(self._get_required_name(case))
        if self.cpu_seconds > self.setup.limits.cpu_seconds:
            self.responses[index] = self._build_timeout_response()
        elif problem:
            self.responses[index] = NotExecuted(problem[1][:1000], problem[0])
        elif case.type == "drawn":
            self.responses[index] = value_cases.select_figure(case, CallResponse(report))
        elif case.type in _TEST_CASE_TYPES:
            handler: Any = get_handler(case.type)
            self.responses[index] = handler.wrap_report(report)
        else:
            self.responses[index] = CallResponse(report)

    def _build_timeout_response(self) -> NotExecuted:
        limit = self.setup.limits.cpu_seconds
        return NotExecuted(f"The top-level code exceeded its time limit of {limit:g} s.", "timeout")

    def _handle_statement_failure(
        self, report: protocol.Report, remaining_steps: list[_PlannedStep]
    ) -> list[_PlannedStep]:
        is_timeout = report.termination in _TIMEOUTS
        self.has_tainted_text |= self._is_tainted
        if (
            report.last_statement >= 0
            and report.last_statement not in self.skipped_statements
            and len(self.skipped_statements) < MAX_SKIPPED_STATEMENTS
        ):
            limit = self.setup.limits.cpu_seconds
            crash_reason = "it kept asking for input or stopped the interpreter"
            self.skipped_statements[report.last_statement] = (
                ("timeout", f"it was still running at the time limit of {limit:g} s")
                if is_timeout
                else ("error", _CRASH_REASONS.get(report.termination, crash_reason))
            )
            if not self._is_tainted:
                self.untainted_skips = dict(self.skipped_statements)
            # Earlier cases run again, because a test may use the variables of a previous one.
            return self._filter_plan(self._plan_steps())
        response = (
            self._build_timeout_response()
            if is_timeout
            else NotExecuted("Python crashed or exited before the top-level code had run.")
        )
        for step in remaining_steps:
            if step.case_index is not None:
                self.responses[step.case_index] = response
        return []

    def _get_required_name(self, case: ResolvedCase) -> str:
        spec_case = self.setup.runner.challenge.spec.cases[case.case_index]
        return spec_case.variable or case.settings.function

    def _get_question_seed(self, question: str) -> int | None:
        spec_question = self.setup.runner.challenge.spec.questions.get(question)
        return self._derive_seed(spec_question.seed if spec_question else None)

    def _derive_seed(self, seed: int | None) -> int | None:
        if seed is None or not self.setup.seed:
            return seed
        return int(cache.compute_digest(seed, self.setup.seed), 16) % 2**32

    def _build_open_step(self) -> protocol.Step:
        runner, program, spans, limits, parameters, seed, is_reference = self.setup
        spec, cases = runner.challenge.spec, list(self.cases.values())
        injections = dict(parameters)
        if self.variant.encoded_injections:
            injections |= codec.decode(self.variant.encoded_injections, is_trusted=True)
        drawn_questions = [case.question for case in cases if case.type == "drawn"]
        request = OpenRequest(
            cells=[(cell.label, cell.source) for cell in program.cells],
            cell_modes=_list_cell_modes(program, spans, spec),
            is_notebook=program.is_notebook,
            is_main=spec.file.endswith(".ipynb")
            or any(settings.type in _STATE_CASE_TYPES for settings in runner.challenge.settings),
            helpers=program.helpers,
            functions=sorted({settings.function for settings in runner.challenge.settings} - {""}),
            skipped_statements=self.skipped_statements,
            memory_bytes=limits.memory_bytes
            + 3 * max((len(case.call.inputs) for case in cases), default=0),
            seed=seed,
            question_seeds=[
                (span.start, question_seed)
                for question, span in spans.items()
                if (question_seed := self._get_question_seed(question)) is not None
            ],
            figure_ranges=[
                spans[question].figure_range
                for question in (*drawn_questions, *self.rendered_questions)
            ],
            injections={name: codec.encode(value) for name, value in injections.items()},
            starter_cells=runner.starter_cells if injections else [],
            # Only the main run's failures become notes.
            quotes_causes=is_reference or self.variant != Variant(),
            is_strict=is_reference,
            cell_seed=self._derive_seed(spec.cell_seed),
            seed_variable=spec.seed_variable,
        )
        sources = [*(cell.source for cell in program.cells), *program.helpers.values()]
        sources += runner.data_module_sources
        for case_type in {case.type for case in cases}.intersection(_TEST_CASE_TYPES):
            if list_sources := getattr(get_handler(case_type), "list_sources", None):
                visible = [case for case in cases if case.type == case_type and not case.hidden]
                sources += list_sources(runner, visible)
        references = find_module_references(sources, spec)
        data_set = get_data_set(
            runner.challenge,
            is_hidden=self.variant.is_hidden,
            replacements=dict(self.variant.replaced_data),
        )
        encoded_request = encode_request(OPEN_TAG, request)
        return protocol.Step(
            encoded_request, LOAD_SECONDS, 1 << 16, LOAD_SECONDS, 0, references, data=data_set
        )

    def _build_steps(self, plan: list[_PlannedStep]) -> list[protocol.Step]:
        runner, spans = self.setup.runner, self.setup.spans
        cases = [self.cases[step.case_index] for step in plan if step.case_index is not None]
        test_steps = {}
        for case_type in {case.type for case in cases}.intersection(_TEST_CASE_TYPES):
            handler: Any = get_handler(case_type)
            typed_cases = [case for case in cases if case.type == case_type]
            test_steps[case_type] = iter(
                handler.build_steps(runner, typed_cases, self.setup.program)
            )

        def build_step(step: _PlannedStep) -> protocol.Step:
            span = spans[step.question]
            if step.is_rendering:
                return value_cases.build_figures_step(
                    span, _RENDER_SECONDS, _MAX_PNG_BYTES, as_png=True
                )
            if step.case_index is None:
                return self._build_advance_step(step.question)
            case = self.cases[step.case_index]
            if case.type in _STATE_CASE_TYPES:
                return value_cases.build_step(runner.challenge, case, span)
            built_step = case.call.step if case.type == "call" else next(test_steps[case.type])
            return built_step._replace(batch_group=0)  # a failed batch would rerun every cell

        return list(map(build_step, plan))

    def _build_advance_step(self, question: str) -> protocol.Step:
        cases = (case for case in self.cases.values() if case.question == question)
        names = list(dict.fromkeys(filter(None, map(self._get_required_name, cases))))
        spec, seed = self.setup.runner.challenge.spec, self._get_question_seed(question)
        if seed is None and not spec.seed_variable:
            seed = self._derive_seed(spec.cell_seed)
        request = AdvanceRequest(
            self.setup.spans[question].read_position,
            names,
            self.setup.seed if seed is None else seed,
        )
        seconds = self.setup.limits.cpu_seconds
        return protocol.Step(
            encode_request(ADVANCE_TAG, request), seconds, _MAX_ADVANCE_BYTES, seconds
        )


def _is_secret(case: ResolvedCase) -> bool:
    """Reading a variable or a figure tells the child nothing that the statement does not."""
    return case.hidden and case.type not in ("variable", "drawn")


def _get_timeout_key(case: ResolvedCase) -> str | int:
    return case.settings.function or case.case_index


def _list_cell_modes(
    program: Program, spans: dict[str, QuestionSpan], spec: Spec
) -> list[CellMode]:
    modes: dict[str, CellMode] = {
        cell.label: "test" if is_test_cell(cell) else "notebook"
        for cell in program.document
        if cell.type == "code"
    }
    for question, span in spans.items():
        is_graded = question in spec.questions and spec.questions[question].credit == "nbgrader"
        for block in (block for block in span.blocks if block.is_check):
            lacks_metadata = block.text == block.cell.source and block.template
            if lacks_metadata or is_test_cell(block.cell):
                modes[block.cell.label] = "graded test" if is_graded else "test"
    return [modes.get(cell.label, "script") for cell in program.cells]
