"""The text that every report shares: the score, the next step and the question headings."""

from judge.comparison.display import format_count
from judge.results import CaseResult, QuestionResult, Result


def format_points(value: float) -> str:
    return f"{value:.2f}".rstrip("0").rstrip(".")


def format_headline(result: Result) -> str:
    if result.score is None:
        return "Nothing was submitted" if result.status == "missing" else "Not graded"
    if not result.cases and any(question.manual for question in result.questions):
        return "No question is graded automatically"
    passed_count = sum(case.verdict == "passed" for case in result.cases)
    noun = "visible case" if result.hidden_remaining else "case"
    score = f"{format_points(result.score)} of {format_points(result.max_score)} points"
    return f"{score}, {passed_count:,} of {format_count(len(result.cases), noun)} passed"


def format_hidden_notice(result: Result) -> str:
    if not result.hidden_remaining:
        return ""
    verb = "was" if result.hidden_remaining == 1 else "were"
    hidden_cases_text = format_count(result.hidden_remaining, "hidden case")
    return f"{hidden_cases_text} {verb} not run here, so this is not your final score."


def format_manual_notice(result: Result) -> str:
    manual_questions = [question for question in result.questions if question.manual]
    if not manual_questions:
        return ""
    points = format_points(sum(question.max_score for question in manual_questions))
    questions_text = format_count(len(manual_questions), "manually graded question")
    unit = "point" if points == "1" else "points"
    return f"This does not include {points} {unit} for {questions_text}."


def group_by_question(result: Result) -> list[tuple[QuestionResult | None, list[CaseResult]]]:
    """Return each question with its cases, and then None with the cases that have no question."""
    cases_by_id: dict[str, list[CaseResult]] = {}
    for case in result.cases:
        cases_by_id.setdefault(case.question, []).append(case)
    groups: list[tuple[QuestionResult | None, list[CaseResult]]] = [
        (question, cases_by_id.pop(question.id, [])) for question in result.questions
    ]
    if other_cases := [case for cases in cases_by_id.values() for case in cases]:
        groups.append((None, other_cases))
    return groups


def format_question_title(question: QuestionResult) -> str:
    return f"{question.id}: {question.title}" if question.title else question.id


def format_question_status(question: QuestionResult, cases: list[CaseResult]) -> str:
    """Describe the score of `question`, whose results are `cases`."""
    max_score = format_points(question.max_score)
    if question.manual:
        is_unanswered = question.answer is None or question.answer.is_empty
        return f"up to {max_score}, graded manually" + (
            "; no answer found" if is_unanswered else ""
        )
    if question.score is None:
        return "not graded"
    if not cases:
        return "only hidden cases"
    is_forfeited = question.is_all_or_nothing and any(case.verdict != "passed" for case in cases)
    suffix = ", all or nothing" if is_forfeited and len(cases) > 1 and not question.score else ""
    return f"{format_points(question.score)}/{max_score}{suffix}"


def suggest_next_step(result: Result) -> str:
    """Return the next step, or "" if there is none. Never quotes a hidden case's message."""
    if result.status == "passed":
        return "Try inputs of your own, then submit it." if result.hidden_remaining else ""
    if result.diagnoses:
        return result.diagnoses[0].message
    if result.example:
        return "Work through the small failing input below."
    failed_cases = [case for case in result.cases if case.verdict not in ("passed", "skipped")]
    if visible_failures := [case for case in failed_cases if not case.hidden]:
        # An error masks other failures, so it is reported first.
        case = min(visible_failures, key=lambda case: case.verdict == "wrong")
        if case.detail is None and case.message:
            return case.message
        location = f" in question {case.question}" if case.question else ""
        return f"Start with the case '{case.name}'{location}. {case.message or case.hint}".strip()
    if failed_cases:
        case = failed_cases[0]
        return f"Only hidden cases fail, starting with '{case.name}'. {case.hint}".strip()
    return result.notes[0] if result.notes else ""
