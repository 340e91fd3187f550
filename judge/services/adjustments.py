"""Override a score or comment on it. An empty `challenge_name` means the whole assignment."""

from judge.course.model import AssignmentGrade, ChallengeGrade
from judge.errors import InputError
from judge.feedback.summary import format_points
from judge.storage.gradebook import Gradebook
from judge.text import escape_control_characters, format_number


class ExtraCreditError(InputError):
    """An override exceeds the maximum score, and extra credit was not allowed."""


class EditConflictError(InputError):
    """The stored value is no longer the one that a form showed."""

    def __init__(self, current_text: str, author: str) -> None:
        super().__init__(f"{author or 'Someone else'} changed this while you had it open.")
        self.current_text = current_text


def check_unchanged(
    grade: AssignmentGrade, challenge_name: str, adjustment_type: str, *accepted_texts: str
) -> None:
    """Raise EditConflictError unless the "override" or "comment" is one of `accepted_texts`.

    Compute `grade` in the transaction of the write that follows.
    """
    adjustment = getattr(_select_grade(grade, challenge_name), adjustment_type)
    text = (adjustment.text or format_points(adjustment.points)) if adjustment else ""
    # Pages escape control characters, and browsers normalize line endings.
    if _split_words(text) not in map(_split_words, accepted_texts):
        raise EditConflictError(text, adjustment.author if adjustment else "")


def override_score(
    gradebook: Gradebook,
    grade: AssignmentGrade,
    challenge_name: str,
    points: float | None,
    reason: str,
    author: str,
    allow_extra_credit: bool = False,
) -> None:
    """Set the final score to `points`, or withdraw the override if `points` is None."""
    target = _select_grade(grade, challenge_name)
    max_score = target.max_points if isinstance(target, ChallengeGrade) else target.max_total
    if points is None and not target.override:
        raise InputError(
            f"{grade.learner!r} has no override of {challenge_name or 'the total'} to withdraw."
        )
    if points is not None and points > max_score and not allow_extra_credit:
        raise ExtraCreditError(
            f"{challenge_name or 'The total'} is out of {format_number(max_score)}, "
            f"so a score of {points:g} requires extra credit."
        )
    gradebook.add_override(grade.learner, challenge_name, points, reason, author)


def set_comment(
    gradebook: Gradebook,
    grade: AssignmentGrade,
    challenge_name: str,
    text: str,
    author: str,
    reason: str = "",
) -> None:
    """Replace the comment with `text`, or withdraw it if `text` is blank."""
    text = text.strip()
    if not text and not _select_grade(grade, challenge_name).comment:
        scope = challenge_name or "the whole assignment"
        raise InputError(f"{grade.learner!r} has no comment on {scope} to withdraw.")
    gradebook.add_comment(grade.learner, challenge_name, text, reason, author)


def _split_words(text: str) -> list[str]:
    return escape_control_characters(text.replace("\r\n", "\n")).split()


def _select_grade(grade: AssignmentGrade, challenge_name: str) -> AssignmentGrade | ChallengeGrade:
    return grade.challenge_grades[challenge_name] if challenge_name else grade
