"""Store manual points without a site, for tests of other features."""

from datetime import UTC, datetime

from judge.course.rubrics import AnswerGrade, Assessment, Rubric
from judge.storage.manual_grades import ManualGradeStore


def set_manual_points(gradebook, attempt_id, challenge, question, points):
    store, key = ManualGradeStore(gradebook), (challenge, question)
    if key not in store.get_rubrics():
        store.save_rubric(key, Rubric())
    assessment = Assessment(adjustment=points)
    store.add_grades([AnswerGrade(attempt_id, *key, assessment, "tam", datetime.now(UTC))])
