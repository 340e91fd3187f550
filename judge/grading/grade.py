"""The single grading function: from a submission to its unredacted result."""

from judge import cache
from judge.grading.evaluation import ScoredCase, execute_suite, score_execution
from judge.grading.max_scores import estimate_max_scores
from judge.grading.questions import apply_question_credit, build_question_results, sum_by_question
from judge.grading.runner import Execution, Runner
from judge.grading.suite import Suite
from judge.results import Result, Status
from judge.spec.model import Challenge, Rules
from judge.submission.program import Program, Submission, UnusableSubmissionError
from judge.submission.selection import build_program
from sandbox.wire.messages import LoadResult


def grade_submission(
    runner: Runner, suite: Suite, submission: Submission
) -> tuple[Result, Execution]:
    """Return the result, without diagnoses, and the execution that produced it.

    Raises MissingSubmissionError if `submission` has no file for the challenge.
    """
    challenge = runner.challenge
    try:
        execution = execute_suite(runner, suite, build_program(submission, challenge))
    except UnusableSubmissionError as error:
        execution = Execution(
            Program("", ()), LoadResult(failure=str(error)), [None] * len(suite.cases)
        )
    return build_result(runner, suite, submission.learner, execution), execution


def build_result(runner: Runner, suite: Suite, learner: str, execution: Execution) -> Result:
    """Score `execution`, which has one response for each case of `suite`."""
    challenge = runner.challenge
    scored_cases = score_execution(runner, suite, execution, _find_violations(execution, suite))
    spec = challenge.spec
    case_results = apply_question_credit(spec, [scored_case.result for scored_case in scored_cases])
    all_passed = all(case_result.verdict == "passed" for case_result in case_results)
    # Without `keep_inputs` a mutation causes no failure, so beside one its note would mislead.
    notes = _collect_notes(execution, scored_cases if all_passed else [])
    if not case_results and (failure := execution.load_result.failure):  # no case can report it
        notes, all_passed = (failure, *notes), bool(execution.program.file)
    return Result(
        learner,
        challenge.name,
        "passed" if all_passed else "failed",
        score=round(sum((case_result.points for case_result in case_results), 0.0), 9),
        max_score=suite.max_score,
        cases=case_results,
        notes=notes,
        hidden_remaining=spec.hidden_remaining + suite.omitted_hidden_count,
        file=execution.program.file,
        behaviour=""
        if all_passed
        else cache.compute_digest([scored_case.failure_signature for scored_case in scored_cases]),
        reusable=not execution.has_wall_timeout,
        questions=build_question_results(
            spec,
            sum_by_question((case.question, case.points) for case in case_results),
            suite.max_scores_by_question,
            execution.answers,
        )
        if spec.questions
        else (),
    )


def build_ungraded_result(
    challenge: Challenge,
    submission: Submission,
    status: Status,
    reason: str,
    suite: Suite | None = None,
) -> Result:
    """Build a result without a score. It needs no sandbox, since one may have just failed."""
    if suite:
        max_score, question_max_scores = suite.max_score, suite.max_scores_by_question
    else:
        max_score, _, question_max_scores = estimate_max_scores(challenge)
    return Result(
        submission.learner,
        challenge.name,
        status,
        None,
        max_score,
        notes=(reason,),
        reusable=status == "missing",
        questions=build_question_results(challenge.spec, None, question_max_scores),
    )


def _find_violations(execution: Execution, suite: Suite) -> dict[str, str]:
    """Map the name of each case whose code violates a rule to the message."""
    spec = suite.challenge.spec
    has_rules = spec.rules != Rules() or any(question.rules for question in spec.questions.values())
    if execution.load_result.failure or not has_rules:
        return {}
    from judge.submission.rules import RuleChecker

    checker = RuleChecker(execution.program, suite.challenge)
    return {
        case.name: message
        for case in suite.cases
        if (message := checker.find_violation(case.case_index, case.question))
    }


def _collect_notes(execution: Execution, scored_cases: list[ScoredCase]) -> tuple[str, ...]:
    notes = [*execution.program.notes, *execution.load_result.notes]
    if changed_arguments := {
        name: None
        for scored_case in scored_cases
        if not scored_case.result.hidden
        for name in scored_case.changed_arguments
    }:
        notes.append(f"Your function changes its argument {' and '.join(changed_arguments)}.")
    return tuple(dict.fromkeys(notes))
