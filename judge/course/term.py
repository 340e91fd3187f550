"""Combine a learner's assignment grades into a term percent and a letter."""

import math
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from judge.course.definition import Category, CourseSpec
from judge.course.enrollments import Enrollment
from judge.course.model import AssignmentGrade, RosterEntry

# "graded" and "missing" count. "ungraded" makes the term's percent unknown. "upcoming" has no
# submission and is not overdue. "held" is not yet released, and occurs only in a learner's view.
TermStatus = Literal["graded", "missing", "ungraded", "upcoming", "excused", "held"]

PERCENT_DECIMALS = 6  # removes floating-point error, so that an exact 90% is never 89.99999999


class AssignmentScore(Struct, frozen=True):
    status: TermStatus
    total: float | None  # 0 if "missing"; None unless the status is that or "graded"
    max_total: float
    is_submitted: bool = False
    late: bool = False  # past the deadline, the grace period and the slip days
    slip_days: int = 0
    dropped: bool = False

    @property
    def percent(self) -> float | None:
        if self.total is None or not self.max_total:
            return None
        return round(100 * self.total / self.max_total, PERCENT_DECIMALS)


class TermGrade(Struct, frozen=True):
    learner: str
    name: str
    roster_entry: RosterEntry | None
    assignments: dict[str, AssignmentScore]  # in the course's order
    categories: dict[str, float | None]  # percents; None if nothing counts or one is ungraded
    percent: float | None  # None if nothing counts yet, or an assignment is ungraded
    letter: str | None
    slip_days_left: int


def build_assignment_score(grade: AssignmentGrade, is_overdue: bool) -> AssignmentScore:
    is_submitted = grade.status != "missing"
    status: TermStatus
    if grade.is_excused:
        status, total = "excused", None
    elif grade.total is not None:
        status, total = "graded", grade.total
    elif is_submitted:
        status, total = "ungraded", None
    else:
        status, total = ("missing", 0) if is_overdue else ("upcoming", None)
    is_late = any(part.late for part in grade.challenge_grades.values())
    return AssignmentScore(
        status, total, grade.max_total, is_submitted, is_late, grade.slip_days_used
    )


def build_held_score(grade: AssignmentGrade, is_overdue: bool) -> AssignmentScore:
    """Return a score that does not depend on any result, such as which attempt is the best."""
    if grade.is_excused:
        return AssignmentScore("excused", None, grade.max_total)
    is_submitted = any(part.attempt for part in grade.challenge_grades.values())
    status: TermStatus = "held" if is_submitted or is_overdue else "upcoming"
    return AssignmentScore(
        status, None, grade.max_total, is_submitted, slip_days=grade.slip_days_claimed
    )


def compute_term_grade(
    spec: CourseSpec,
    enrollment: Enrollment,
    scores: Mapping[str, AssignmentScore],
) -> TermGrade:
    """A category in which nothing counts is omitted, and the other weights are scaled up."""
    scores = {assignment: scores[assignment] for assignment in spec.assignments}
    category_percents: dict[str, float | None] = {}
    weighted_sum = weight_sum = 0.0
    for category_name, category in (spec.categories or {"": Category(1)}).items():
        members = {
            assignment: score
            for assignment, score in scores.items()
            if not spec.categories or spec.assignments[assignment].category == category_name
        }
        category_percents[category_name] = None
        if any(score.status == "ungraded" for score in members.values()):
            continue
        fractions = {
            assignment: score.total / score.max_total
            for assignment, score in members.items()
            if score.total is not None and score.max_total
        }
        if not fractions:
            continue
        drop_count = min(category.drop_lowest, len(fractions) - 1)
        for assignment in sorted(fractions, key=fractions.__getitem__)[:drop_count]:
            scores[assignment] = replace(scores[assignment], dropped=True)
            del fractions[assignment]
        category_percent = 100 * math.fsum(fractions.values()) / len(fractions)
        category_percents[category_name] = round(category_percent, PERCENT_DECIMALS)
        weighted_sum += category.weight * category_percent
        weight_sum += category.weight
    is_known = weight_sum and all(score.status != "ungraded" for score in scores.values())
    percent = round(weighted_sum / weight_sum, PERCENT_DECIMALS) if is_known else None
    return TermGrade(
        learner=enrollment.learner,
        name=enrollment.name,
        roster_entry=enrollment.roster_entry,
        assignments=scores,
        categories=category_percents if spec.categories else {},
        percent=percent,
        letter=None if percent is None else select_letter(spec.letter_grades, percent),
        slip_days_left=max(0, spec.slip_days - sum(score.slip_days for score in scores.values())),
    )


def select_letter(minimums: Mapping[str, float], percent: float) -> str | None:
    reached_letters = (letter for letter, minimum in minimums.items() if minimum <= percent)
    return max(reached_letters, key=minimums.__getitem__, default=None)


def format_percent(percent: float | None) -> str:
    """Truncate to two decimals, so that 89.999 is never displayed as 90 beside a B."""
    return "" if percent is None else f"{math.floor(round(percent * 100, 4)) / 100:g}"
