"""Groups of equal answers or of programs that fail alike, and actions on a whole group."""

import secrets
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from judge.course.rubrics import AnswerGrade, Assessment
from judge.errors import InputError
from judge.reports.analysis import group_failures
from judge.results import ManualAnswer
from judge.services.answer_scores import compute_answer_digest
from judge.services.manual_grading import AnswerState, QuestionGrading

_UNDO_PREFIX = "undo-"  # followed by the batch that was undone


class AnswerGroup(NamedTuple):
    id: str
    title: str
    answers: list[AnswerState]
    message: str = ""  # describes a failure


class Batch(NamedTuple):
    id: str
    author: str
    time: datetime
    answer_count: int
    action: Assessment


class BatchOutcome(NamedTuple):
    changed_count: int
    skipped_count: int  # answers that were saved by someone in the meantime


def list_groups(grading: QuestionGrading) -> list[AnswerGroup]:
    """An answer can be in several groups."""
    return [*_list_equal_answers(grading), *_list_failure_groups(grading)]


def combine_assessments(assessment: Assessment, action: Assessment) -> Assessment:
    """Add `action` to what an answer already has."""
    adjustment = assessment.adjustment
    if action.adjustment is not None:
        adjustment = round((adjustment or 0) + action.adjustment, 9)
    comments = [assessment.comment]
    if f"\n\n{action.comment}\n\n" not in f"\n\n{assessment.comment}\n\n":
        comments.append(action.comment)
    return replace(
        assessment,
        entry_ids=assessment.entry_ids | action.entry_ids,
        adjustment=adjustment,
        is_confirmed=assessment.is_confirmed or action.is_confirmed,
        comment="\n\n".join(filter(None, comments)),
    )


def apply_action(
    grading: QuestionGrading, action: Assessment, base_ids: Mapping[int, int]
) -> BatchOutcome:
    """`base_ids` has the grade that the preview showed, for each selected attempt id."""
    if not base_ids or action == Assessment():
        raise InputError("Select an answer, and a rubric item, an adjustment or a comment.")
    with grading.gradebook.transaction():
        grading.reload()
        if not action.entry_ids <= {entry.id for entry in grading.rubric.active_entries}:
            raise InputError("A selected rubric item was deleted. Preview the action again.")
        answers = [
            answer
            for answer in grading.answers
            if base_ids.get(answer.attempt_id) == answer.grade_id
        ]
        changes = [
            (answer, assessment)
            for answer in answers
            if (assessment := combine_assessments(answer.assessment, action)) != answer.assessment
        ]
        grading.add_grades(changes, batch=secrets.token_hex(8))
    return BatchOutcome(len(changes), len(base_ids) - len(answers))


def list_batches(grading: QuestionGrading) -> list[Batch]:
    """Return the group actions that are not undone, newest first."""
    batches = []
    for id, grades in reversed(_load_batches(grading).items()):
        grade = grades[0]
        related_ids = next(
            answer.attempt.related_ids
            for answer in grading.answers
            if grade.attempt_id in answer.attempt.related_ids
        )
        versions = grading.store.get_versions(grading.key, related_ids)
        bases = (version.assessment for version in versions if version.id == grade.base_id)
        action = _subtract_assessments(grade.assessment, next(bases, Assessment()))
        batches.append(Batch(id, grade.author, grade.time, len(grades), action))
    return batches


def undo_batch(grading: QuestionGrading, batch_id: str) -> BatchOutcome:
    """Restore the earlier grade of each answer that still has the one that the batch gave it."""
    with grading.gradebook.transaction():
        grading.reload()
        if not (batch_grades := _load_batches(grading).get(batch_id)):
            raise InputError("That group action does not exist, or is already undone.")
        attempts = {id: answer for answer in grading.answers for id in answer.attempt.related_ids}
        attempts |= {answer.attempt_id: answer for answer in grading.answers}
        versions = {grade.id: grade for grade in grading.store.get_versions(grading.key, attempts)}
        changes = []
        for grade in batch_grades:
            answer = attempts[grade.attempt_id]
            # Compared by value, so that several actions can be undone in reverse order.
            if answer.grade and answer.assessment == grade.assessment:
                base = versions.get(grade.base_id)
                changes.append((answer, base.assessment if base else Assessment()))
        grading.add_grades(changes, batch=_UNDO_PREFIX + batch_id)
    return BatchOutcome(len(changes), len(batch_grades) - len(changes))


def _subtract_assessments(assessment: Assessment, base: Assessment) -> Assessment:
    """Return the action that `combine_assessments` added to `base`."""
    return Assessment(
        assessment.entry_ids - base.entry_ids,
        round((assessment.adjustment or 0) - (base.adjustment or 0), 9),
        assessment.is_confirmed,
        assessment.comment.removeprefix(base.comment).strip(),
    )


def _load_batches(grading: QuestionGrading) -> dict[str, list[AnswerGrade]]:
    attempt_ids = {id for answer in grading.answers for id in answer.attempt.related_ids}
    batches: dict[str, list[AnswerGrade]] = {}
    undone_keys = set()
    grades = [
        grade
        for grade in grading.store.get_batch_grades(grading.key)
        if grade.attempt_id in attempt_ids
    ]
    for grade in grades:
        if grade.batch.startswith(_UNDO_PREFIX):
            undone_keys.add((grade.batch.removeprefix(_UNDO_PREFIX), grade.attempt_id))
    for grade in grades:
        is_undone = (grade.batch, grade.attempt_id) in undone_keys
        if not is_undone and not grade.batch.startswith(_UNDO_PREFIX):
            batches.setdefault(grade.batch, []).append(grade)
    return batches


def _list_equal_answers(grading: QuestionGrading) -> Iterator[AnswerGroup]:
    if not grading.question:
        return
    digests, answers_by_digest = grading.index.digests, defaultdict(list)
    for answer in grading.answers:
        answers_by_digest[digests.get_digest(answer.attempt_id, *grading.key)].append(answer)
    if blank_answers := answers_by_digest.pop(compute_answer_digest(ManualAnswer()), None):
        yield AnswerGroup("blank", "Blank answers", blank_answers)
    not_found = [
        answer
        for answer in grading.answers
        if not digests.has_answer(answer.attempt_id, *grading.key)
    ]
    if 0 < len(not_found) < len(grading.answers):
        message = "The question's marker is missing, so the answer may be elsewhere in the file."
        yield AnswerGroup("not-found", "No answer found", not_found, message)
    for digest, answers in sorted(answers_by_digest.items(), key=lambda item: -len(item[1])):
        if len(answers) > 1:
            yield AnswerGroup(f"identical-{digest}", "Identical answers", answers)


def _list_failure_groups(grading: QuestionGrading) -> Iterator[AnswerGroup]:
    for group in group_failures([answer.attempt.result for answer in grading.answers]):
        answers = [grading.answers[index] for index in group.learners]
        message = group.message
        for answer in answers:
            message = grading.mask_text(message, answer.attempt)
        if group.label:
            yield AnswerGroup(
                f"diagnosis-{group.label}", f"Diagnosis: {group.label}", answers, message
            )
        elif len(answers) > 1:
            signature = answers[0].attempt.result.behaviour
            yield AnswerGroup(f"signature-{signature}", "Same failure signature", answers, message)
