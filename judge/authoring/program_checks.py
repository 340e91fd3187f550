"""The checks of `judge verify` for notebooks, programs, tests and random results."""

import ast
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import product

from msgspec.structs import replace

from judge.authoring.findings import VerificationFinding
from judge.authoring.mutants import Mutant, generate_mutants
from judge.authoring.mutation_testing import format_advice
from judge.comparison.compare import compare_values
from judge.comparison.display import format_count
from judge.grading.always_equal import find_always_equal_passes
from judge.grading.evaluation import execute_suite, score_execution
from judge.grading.grader import Grader
from judge.grading.runner import Runner
from judge.grading.suite import ResolvedCase, Suite
from judge.grading.test_cases import is_in_process
from judge.results import CaseResult
from judge.spec.loader import format_display_path
from judge.spec.model import Limits
from judge.spec.python_source import find_reachable_statements, parse_module
from judge.submission.program import Program
from judge.submission.questions import list_required_names, locate_questions

MUTATION_BUDGET_SECONDS = 60  # no mutant starts after this
_MIN_TIMEOUT_SECONDS, _TIMEOUT_FACTOR = 0.5, 4
_SAMPLE_LEARNER_COUNT = 4


def _find_failure(
    runner: Runner, suite: Suite, program: Program, seed: int = 0
) -> CaseResult | None:
    scored_cases = score_execution(runner, suite, execute_suite(runner, suite, program, seed))
    return next((case.result for case in scored_cases if case.result.verdict != "passed"), None)


def check_reference_program(
    runner: Runner, suite: Suite, program: Program
) -> tuple[VerificationFinding, list[float]]:
    """Grade the reference as a submission, and again with other seeds. Also return CPU times."""
    execution = execute_suite(runner, suite, program)
    for result, *_ in score_execution(runner, suite, execution):
        if result.verdict != "passed":
            message = f"The reference fails a second run on {result.name!r}. {result.message}"
            return VerificationFinding("failed", message), []
    seconds = [response.report.cpu_seconds if response else 0 for response in execution.responses]
    questions = runner.challenge.spec.questions
    seeds = [runner.challenge.spec.cell_seed, *(question.seed for question in questions.values())]
    has_seed = any(seed is not None for seed in seeds)
    if not has_seed and (failure := _find_failure(runner, suite, program, seed=1)):
        message = (
            f"The reference fails {failure.name!r} with other random numbers. "
            "Give its question a seed, or make the case statistical."
        )
        return VerificationFinding("failed", message), []
    case_count = format_count(len(suite.cases), "case")
    message = f"The reference passes {case_count}, with the same results twice."
    return VerificationFinding("ok", message), seconds


def check_forgeable_cases(grader: Grader, suite: Suite) -> Iterator[VerificationFinding]:
    """List the cases that a submission can pass without computing the answer."""
    runner = grader.get_runner(suite.challenge)
    for cases, template in (
        (
            find_always_equal_passes(runner, suite),
            "An always-equal submission passes {}. Assert on a value that it must compute.",
        ),
        (
            list(filter(is_in_process, suite.cases)),
            "A submission can forge the verdict of {}, because of in_process.",
        ),
        (
            _find_constant_passes(grader, suite),
            "A constant would pass {}. Add a hidden case with inject or inject_data.",
        ),
    ):
        if cases:
            names = ", ".join(repr(case.name) for case in cases)
            yield VerificationFinding("warning", template.format(names))


def _find_constant_passes(grader: Grader, suite: Suite) -> list[ResolvedCase]:
    """Return the cases of each variable for which one value satisfies all cases and learners."""
    challenge = suite.challenge
    learner_count = _SAMPLE_LEARNER_COUNT if challenge.spec.parameters else 0
    suites = [suite, *(grader.get_suite(challenge, str(index)) for index in range(learner_count))]
    groups: dict[tuple[str, str], list[ResolvedCase]] = defaultdict(list)
    for case in (case for learner_suite in suites for case in learner_suite.cases):
        if variable := challenge.spec.cases[case.case_index].variable:
            groups[case.question, variable].append(case)
    names = {
        case.name
        for cases in groups.values()
        if not any(
            compare_values(first.expected, second.expected, second.criteria)
            for first, second in product(cases[:1], cases[1:])
        )
        for case in cases
    }
    return [case for case in suite.cases if case.name in names]


def check_program_mutants(
    runner: Runner, suite: Suite, program: Program, jobs: int
) -> Iterator[VerificationFinding]:
    """Run mutants of the reference `program` until the time budget is spent."""
    challenge = suite.challenge
    start_time = time.monotonic()
    _find_failure(runner, suite, program)
    timeout = max(_MIN_TIMEOUT_SECONDS, _TIMEOUT_FACTOR * (time.monotonic() - start_time))
    mutant_runner, mutant_suite = _shorten_time_limits(runner, suite, timeout)
    # Sorting by hash spreads a partial run over the whole reference.
    mutants = sorted(_generate_mutants(runner, program), key=lambda item: item[1].id[-6:])

    def run_mutant(item: tuple[int, Mutant]) -> bool | None:
        """Return whether the mutant is caught, or None if it was not run."""
        if time.monotonic() - start_time > MUTATION_BUDGET_SECONDS:
            return None
        index, mutant = item
        if program.is_notebook:
            cells = list(program.cells)
            cells[index] = replace(cells[index], source=mutant.source)
            mutated_program = replace(program, cells=tuple(cells))
        else:
            mutated_program = runner.build_author_program(program.file, mutant.source)
        return _find_failure(mutant_runner, mutant_suite, mutated_program) is not None

    with ThreadPoolExecutor(jobs) as pool:
        outcomes = list(pool.map(run_mutant, mutants))
    survivors = sorted(
        (index, mutant.line, mutant)
        for (index, mutant), is_caught in zip(mutants, outcomes, strict=True)
        if is_caught is False and mutant.id not in challenge.spec.equivalent
    )
    # A statistical comparison accepts small changes by design.
    is_statistical = any(case.settings.statistical for case in suite.cases)
    for index, line, mutant in survivors:
        label = format_display_path(challenge.directory, program.cells[index].label)
        location = f"{label}, line {line}" if program.is_notebook else f"{label}:{line}"
        yield VerificationFinding(
            "warning" if is_statistical else "failed",
            f"{location}: the mutant {mutant.id} passes every case.",
            f"{mutant.diff}\n{format_advice(challenge, mutant, None)}",
        )
    if not survivors:
        yield VerificationFinding("ok", f"{format_count(outcomes.count(True), 'mutant')} caught.")
    if skipped_count := outcomes.count(None):
        message = f"{skipped_count} of {len(mutants)} mutants were not run"
        yield VerificationFinding("warning", f"{message} within {MUTATION_BUDGET_SECONDS} s.")


def _shorten_time_limits(runner: Runner, suite: Suite, timeout: float) -> tuple[Runner, Suite]:
    spec = suite.challenge.spec
    limits = replace(spec.limits or Limits(), run_time=timeout)
    challenge = replace(suite.challenge, spec=replace(spec, limits=limits))
    cases = [
        replace(
            case,
            settings=replace(case.settings, cpu_seconds=min(case.settings.cpu_seconds, timeout)),
            call=replace(case.call, cpu_seconds=min(case.call.cpu_seconds, timeout)),
        )
        for case in suite.cases
    ]
    return Runner(challenge, runner.pool, runner.versions), Suite(challenge, cases)


def _parse_statements(source: str) -> list[ast.stmt]:
    try:
        return parse_module(source.encode()).body
    except SyntaxError:
        return []


def _generate_mutants(runner: Runner, program: Program) -> Iterator[tuple[int, Mutant]]:
    """Yield each mutant with its cell's index. Code that the starter provides is not mutated."""
    challenge = runner.challenge
    bodies = [_parse_statements(cell.source) for cell in program.cells]
    given_dumps = {
        ast.dump(node) for source in runner.starter_cells for node in _parse_statements(source)
    }
    names = set().union(*list_required_names(challenge).values())
    tree = ast.Module([node for body in bodies for node in body], [])
    graded_dumps = set(map(ast.dump, find_reachable_statements(tree, names)))
    case_types = {settings.type for settings in challenge.settings}
    spans = locate_questions(program, challenge)
    ranges = [
        spans[item.question].figure_range for item in challenge.settings if item.type == "drawn"
    ]

    def build_filter(index: int) -> Callable[[ast.stmt], bool]:
        return lambda node: (
            (dump := ast.dump(node)) not in given_dumps
            and (
                dump in graded_dumps
                or "program" in case_types
                or ("pytest" in case_types and isinstance(node, ast.FunctionDef | ast.ClassDef))
                or any(start < (index, node.lineno) <= end for start, end in ranges)
            )
        )

    for index, cell in enumerate(program.cells):
        if bodies[index]:
            for mutant in generate_mutants(cell.source.encode(), is_selected=build_filter(index)):
                yield index, mutant
