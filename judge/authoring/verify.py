"""Run the checks of `judge verify` on a challenge."""

from collections.abc import Iterator

from judge.authoring.determinism import find_nondeterminism
from judge.authoring.findings import VerificationFinding
from judge.authoring.margins import check_time_limits, check_tolerances
from judge.authoring.mutation_testing import check_mutants
from judge.authoring.program_checks import (
    check_forgeable_cases,
    check_program_mutants,
    check_reference_program,
)
from judge.authoring.samples import check_samples
from judge.authoring.scaffold import describe_unedited_files, get_seed_warning
from judge.comparison.display import format_count
from judge.errors import SpecError
from judge.grading.case_types import is_session_required
from judge.grading.evaluation import execute_suite, score_execution
from judge.grading.grader import Grader
from judge.grading.resolution import resolve_suite
from judge.grading.runner import Runner
from judge.grading.suite import Suite
from judge.lessons.values import build_handout_files
from judge.spec.data_files import find_data_warnings
from judge.spec.model import REFERENCE, Challenge
from judge.submission.rules import find_rule_violations


def verify_challenge(grader: Grader, challenge: Challenge) -> Iterator[VerificationFinding]:
    """Yield the findings of every check. Raises SpecError if `challenge` is invalid."""
    try:
        suite = grader.get_suite(challenge)
    except SpecError as error:
        if not all(problem.is_reference_mismatch for problem in error.problems):
            raise
        yield from (VerificationFinding("failed", str(problem)) for problem in error.problems)
        return
    build_handout_files(challenge, grader)  # raises if the lesson or its steps are broken
    runner = grader.get_runner(challenge)
    yield from (
        VerificationFinding("warning", text) for text in find_data_warnings(challenge.files)
    )
    yield from _check_generators(runner)
    file, has_only_calls = challenge.reference_file, _has_only_calls(challenge)
    program = runner.build_author_program(file) if file and suite.cases else None
    seconds: list[float] = []
    if program:
        finding, seconds = (
            _check_reference(runner, suite)
            if has_only_calls
            else check_reference_program(runner, suite, program)
        )
        yield finding
        if finding.level == "failed":  # the remaining checks need a valid reference
            return
        for message in dict.fromkeys(find_rule_violations(program, challenge).values()):
            yield VerificationFinding(
                "warning", f"The reference violates the challenge's own rule. {message}"
            )
    if warning := describe_unedited_files(challenge):
        yield VerificationFinding("warning", warning)
    if not suite.cases:
        yield VerificationFinding("ok", "Every question is graded manually.")
        return
    yield from check_samples(grader, challenge)
    if program:
        yield from (
            check_mutants(runner, suite, max(seconds), grader.jobs)
            if has_only_calls
            else check_program_mutants(runner, suite, program, grader.jobs)
        )
        yield from check_time_limits(suite, seconds)
    else:
        yield VerificationFinding("warning", f"There is no {REFERENCE}, so no mutants were run.")
    yield from check_tolerances(runner, suite, perturbs_inputs=has_only_calls)
    yield from check_forgeable_cases(grader, suite)


def _has_only_calls(challenge: Challenge) -> bool:
    """Return whether every case is a deterministic call of a function in reference.py."""
    return (
        challenge.reference_file == REFERENCE
        and not is_session_required(challenge)
        and all(item.type == "call" and not item.statistical for item in challenge.settings)
    )


def _check_generators(runner: Runner) -> Iterator[VerificationFinding]:
    challenge = runner.challenge
    generators = [case.generate for case in challenge.spec.cases if case.generate]
    if warning := get_seed_warning(challenge):
        yield VerificationFinding("warning", warning)
    if any(generate.using for generate in generators):
        first_run, second_run = (resolve_suite(runner, "a learner").cases for _ in range(2))
        for first_case, second_case in zip(first_run, second_run, strict=True):
            if first_case.call.inputs != second_case.call.inputs:
                message = (
                    f"The generator of {first_case.name!r} draws different inputs on each run."
                )
                yield VerificationFinding("failed", f"{message} Draw only from its rng argument.")
                return


def _check_reference(runner: Runner, suite: Suite) -> tuple[VerificationFinding, list[float]]:
    """Run every case twice with other global seeds. Also return each minimum CPU time."""
    doubled_suite = Suite(suite.challenge, suite.cases * 2)
    execution = execute_suite(runner, doubled_suite, runner.build_author_program(REFERENCE), seed=1)
    for case, scored in zip(
        doubled_suite.cases, score_execution(runner, doubled_suite, execution), strict=True
    ):
        if scored.result.verdict != "passed":
            check_name = "its checker" if case.settings.checker else "a second run"
            message = f"The reference fails {check_name} on {case.name!r}. {scored.result.message}"
            return VerificationFinding("failed", message), []
    responses = [response for response in execution.responses if response]
    cpu_times = [response.report.cpu_seconds for response in responses]
    case_count = len(suite.cases)
    seconds = list(map(min, cpu_times[:case_count], cpu_times[case_count:]))
    if evidence := find_nondeterminism(runner, suite, responses[:case_count]):
        advice = "Pass the random values, a seed or the time as an argument."
        message = f"The reference is nondeterministic: {evidence}. {advice}"
        return VerificationFinding("warning", message), seconds
    message = (
        f"The reference passes {format_count(case_count, 'case')}, with the same results twice."
    )
    return VerificationFinding("ok", message), seconds
