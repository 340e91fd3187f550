"""Compare a class's scores between two runs."""

from typing import NamedTuple

from judge.course.model import ClassGrades

SCORE_CHANGES_FILE = "moved.csv"
ScoresByLearner = dict[str, dict[str, float | None]]  # by learner, then by challenge


class ScoreChange(NamedTuple):
    learner: str
    challenge: str
    before: float | None
    after: float | None

    @property
    def change(self) -> float:
        return round((self.after or 0) - (self.before or 0), 6)


def collect_scores(class_grades: ClassGrades) -> ScoresByLearner:
    return {
        grade.learner: {
            name: challenge_grade.points for name, challenge_grade in grade.challenge_grades.items()
        }
        for grade in class_grades.grades
    }


def find_score_changes(before: ScoresByLearner, after: ScoresByLearner) -> list[ScoreChange]:
    """Return the changed scores: decreases first, then by descending absolute change."""
    score_changes = [
        ScoreChange(learner, challenge, previous_points, points)
        for learner, scores in after.items()
        for challenge, points in scores.items()
        if (previous_points := before.get(learner, {}).get(challenge, points)) != points
    ]
    return sorted(
        score_changes,
        key=lambda score_change: (
            score_change.change >= 0,
            -abs(score_change.change),
            score_change.learner,
        ),
    )
