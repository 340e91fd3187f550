"""Decide whether a result needs the work that follows its score, and only then import it."""

from functools import partial

from judge.errors import SandboxError
from judge.grading.grader import Grader
from judge.results import Result
from judge.spec.model import Challenge
from judge.submission.program import Submission

# These describe the output or a side effect, and leave the faulty line to be found.
SYMPTOM_IDS = {"shape", "keys", "printed", "changed-input", "constant"}


def explain_result(
    grader: Grader,
    challenge: Challenge,
    submission: Submission,
    result: Result,
    visible_only: bool = False,
) -> Result:
    """Return `result` with a repair that uses no classmates' code, if one is useful and found."""
    if not is_explanation_pending(challenge, result):
        return result
    from judge.repair.explanation import ExplanationRequest, explain_failure

    try:
        request = ExplanationRequest(submission, result, visible_only)
        return grader.run_task(challenge, partial(explain_failure, request))
    except SandboxError:
        return result


def is_explanation_pending(challenge: Challenge, result: Result) -> bool:
    return not result.is_searched and (
        is_repair_useful(challenge, result) or is_reduction_useful(challenge, result)
    )


def is_repair_useful(challenge: Challenge, result: Result) -> bool:
    return (
        challenge.spec.repair
        and _has_failed_call(result)
        and all(diagnosis.id in SYMPTOM_IDS for diagnosis in result.diagnoses)
    )


def is_reduction_useful(challenge: Challenge, result: Result) -> bool:
    """Whether to shrink a visible case, because no generator can supply a small input."""
    return (
        bool(challenge.spec.shrink and challenge.reference_file)
        and not any(case.generate for case in challenge.spec.cases)
        and _has_failed_call(result)
        and {"not-implemented", "misnamed", "keeps-state"}.isdisjoint(
            diagnosis.id for diagnosis in result.diagnoses
        )
    )


def _has_failed_call(result: Result) -> bool:
    """False if no call ran, as after a syntax error. A redacted hidden case has no `detail`."""
    if result.status != "failed" or not result.file:
        return False
    failures = [case for case in result.cases if case.type == "call" and case.verdict != "passed"]
    visible_failures = [case for case in failures if not case.hidden]
    return any(case.detail for case in visible_failures) if visible_failures else bool(failures)
