"""Manual points and comments as text and as JSON."""

from collections.abc import Iterable, Iterator

from judge.course.rubrics import PROGRAM_QUESTION, AnswerScore, Assessment, Rubric
from judge.feedback.summary import format_points


def format_signed_points(points: float) -> str:
    return f"{'-' if points < 0 else '+'}{format_points(abs(points))}"


def format_answer_points(score: AnswerScore) -> str:
    if score.points is None:
        return "changed, not graded yet" if score.is_changed else "not graded yet"
    if score.question == PROGRAM_QUESTION:
        return format_signed_points(score.points)
    return f"{format_points(score.points)} / {format_points(score.max_points)}"


def list_feedback_lines(score: AnswerScore) -> Iterator[str]:
    yield from (f"{format_signed_points(points)} {text}" for text, points in score.entries)
    if score.adjustment:
        yield f"{format_signed_points(score.adjustment)} Adjustment"
    if score.comment:
        yield f"Comment: {score.comment}"
    for comment in score.line_comments:
        yield f"Line {comment.line} ({comment.code.strip()}): {comment.text}"


def list_score_lines(scores: Iterable[AnswerScore]) -> Iterator[str]:
    for score in scores:
        yield f"{score.label}: {format_answer_points(score)}"
        yield from (f"  {line}" for line in list_feedback_lines(score))


def describe_assessment(assessment: Assessment, rubric: Rubric) -> str:
    """Describe a stored version on one line, with the rubric's current wording and points."""
    lines = list_feedback_lines(
        AnswerScore(
            "",
            "",
            None,
            0,
            rubric.describe_entries(assessment.entry_ids),
            assessment.adjustment,
            assessment.comment,
            assessment.line_comments,
        )
    )
    return "; ".join(lines) or ("no item applies" if assessment.is_confirmed else "nothing")


def build_answer_scores_json(scores: Iterable[AnswerScore]) -> list[dict[str, object]]:
    return [
        {
            "id": score.question or None,
            "score": score.points,
            "max_score": score.max_points,
            "changed": score.is_changed,
            "rubric": [{"text": text, "points": points} for text, points in score.entries],
            "adjustment": score.adjustment,
            "comment": score.comment,
            "line_comments": score.line_comments,
        }
        for score in scores
    ]
