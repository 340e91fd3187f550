"""Redact a result for its learner. Every learner-facing renderer receives the redacted copy."""

from msgspec.structs import replace

from judge.results import CaseResult, Repair, Result, Verdict

# A submission can encode a hidden input in a key, a shape or an exception's text, so nothing that
# it produced is quoted.
HIDDEN_CASE_MESSAGES: dict[Verdict, str] = {
    "passed": "",
    "wrong": "The result was incorrect.",
    "error": "Your code failed with an error.",
    "timeout": "Your code timed out.",
    "memory": "Your code ran out of memory.",
    "skipped": "This case was not run.",
}


def for_learner(result: Result) -> Result:
    result, repair = remove_misleading_hints(result), result.repair
    return replace(
        result,
        cases=tuple(map(_redact_case, result.cases)),
        behaviour="",
        repair=Repair(edits=repair.edits) if repair and not repair.is_staff_only else None,
    )


def remove_misleading_hints(result: Result) -> Result:
    """A hint guesses why its case fails, so it could contradict a cause that has been found.

    That cause is a diagnosis of the wrong values, or an error in each visible case of a question.
    """
    is_diagnosed = any(diagnosis.id != "failing-inputs" for diagnosis in result.diagnoses)
    visible_cases = [case for case in result.cases if not case.hidden]
    broken_questions = {case.question for case in visible_cases} - {
        case.question for case in visible_cases if case.verdict != "error"
    }

    def has_known_cause(case: CaseResult) -> bool:
        if case.verdict == "error":
            return case.question in broken_questions
        return is_diagnosed and case.verdict == "wrong"

    cases = (
        replace(case, hint="") if case.hint and has_known_cause(case) else case
        for case in result.cases
    )
    return replace(result, cases=tuple(cases))


def _redact_case(case: CaseResult) -> CaseResult:
    return (
        replace(case, message=HIDDEN_CASE_MESSAGES[case.verdict], detail=None)
        if case.hidden
        else case
    )
