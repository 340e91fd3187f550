"""One assignment's rubrics, answer grades, saved comments and grading leases."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from msgspec.structs import asdict, replace
from sqlalchemy import bindparam, func, select

from judge.course.rubrics import AnswerGrade, Assessment, LineComment, Rubric, RubricEntry
from judge.storage.records import Learners
from judge.storage.scope import ASSIGNMENT_ID, IS_IN_ASSIGNMENT, LEARNER_ATTEMPTS, AssignmentScope
from judge.storage.tables import (
    answer_grade_entries,
    answer_grades,
    answer_leases,
    line_comments,
    rubric_entries,
    rubrics,
    saved_comments,
)
from judge.storage.users import LearnerQuery

QuestionKey = tuple[str, str]  # a challenge's name and a question's id

_SELECT_GRADES = (
    select(
        *answer_grades.c["attempt_id", "challenge", "question", "adjustment", "is_confirmed"],
        *answer_grades.c["comment", "author", "time", "base_id", "batch", "is_conflict", "id"],
    )
    .select_from(LEARNER_ATTEMPTS.join(answer_grades))
    .where(IS_IN_ASSIGNMENT)
    .order_by(answer_grades.c.id)
)
_IS_OF_QUESTION = (answer_grades.c.challenge == bindparam("challenge")) & (
    answer_grades.c.question == bindparam("question")
)
_ALL_GRADES = LearnerQuery(_SELECT_GRADES)
_CURRENT_GRADES = LearnerQuery(_SELECT_GRADES.where(answer_grades.c.is_current))
_QUESTION_GRADES = LearnerQuery(_SELECT_GRADES.where(answer_grades.c.is_current, _IS_OF_QUESTION))
_BATCH_GRADES = LearnerQuery(_SELECT_GRADES.where(_IS_OF_QUESTION, answer_grades.c.batch != ""))
_SELECT_ATTEMPT_GRADES = _SELECT_GRADES.where(
    _IS_OF_QUESTION, answer_grades.c.attempt_id.in_(bindparam("keys"))
)
_SELECT_ENTRY_IDS = select(answer_grade_entries).where(
    answer_grade_entries.c.grade_id.in_(bindparam("keys"))
)
_SELECT_LINE_COMMENTS = (
    select(*line_comments.c["grade_id", "line", "text", "code"])
    .where(line_comments.c.grade_id.in_(bindparam("keys")))
    .order_by(line_comments.c.position)
)
_SUPERSEDE_GRADES = (
    answer_grades.update()
    .where(
        answer_grades.c.attempt_id == bindparam("row_id"),
        answer_grades.c.challenge == bindparam("name"),
        answer_grades.c.question == bindparam("question_id"),
    )
    .values(is_current=False)
)
_SELECT_RUBRICS = (
    select(
        *rubrics.c["challenge", "question", "starts_at_maximum", "id"],
        *rubric_entries.c[RubricEntry.__struct_fields__],
    )
    .select_from(rubrics.outerjoin(rubric_entries))
    .where(rubrics.c.assignment_id == ASSIGNMENT_ID)
    .order_by(rubric_entries.c.id)
)
_SELECT_SAVED_COMMENTS = (
    select(*saved_comments.c["id", "text"])
    .select_from(saved_comments.join(rubrics))
    .where(rubrics.c.assignment_id == ASSIGNMENT_ID)
    .order_by(rubrics.c.id != bindparam("rubric_id"), saved_comments.c.id)
)


class ManualGradeStore:
    """A grade is never updated or deleted: a later version supersedes it."""

    def __init__(self, scope: AssignmentScope) -> None:
        self._scope, self._connector = scope, scope.connector

    def get_rubrics(self) -> dict[QuestionKey, Rubric]:
        rubrics_by_key: dict[QuestionKey, Rubric] = {}
        rows = self._connector.fetch_rows(_SELECT_RUBRICS, scope_id=self._scope.assignment_id)
        for challenge, question, starts_at_maximum, rubric_id, *entry in rows:
            key = challenge, question
            entries = rubrics_by_key.get(key, Rubric()).entries
            if entry[0] is not None:
                entries += (RubricEntry(*entry),)
            rubrics_by_key[key] = Rubric(entries, starts_at_maximum, rubric_id)
        return rubrics_by_key

    def save_rubric(self, key: QuestionKey, rubric: Rubric) -> Rubric:
        """Return `rubric` with the ids of its new rows."""
        connector = self._connector
        with self._scope.transaction():
            row = {"starts_at_maximum": rubric.starts_at_maximum}
            if rubric.id:
                connector.execute(rubrics.update().filter_by(id=rubric.id).values(row))
            else:
                columns = {"challenge": key[0], "question": key[1]}
                scope = {"assignment_id": self._scope.assignment_id}
                connector.insert_rows(rubrics, [{**row, **columns, **scope}])
            rubric_id = rubric.id or self.get_rubrics()[key].id
            for entry in rubric.entries:
                values = asdict(entry) | {"rubric_id": rubric_id}
                statement = rubric_entries.update().filter_by(id=values.pop("id"))
                connector.execute(
                    (statement if entry.id else rubric_entries.insert()).values(values)
                )
            self._scope.log_change("manual")
            return self.get_rubrics()[key]

    def get_current_grades(self, learners: Learners = None) -> list[AnswerGrade]:
        return self._build_grades(self._scope.fetch_rows(_CURRENT_GRADES, learners))

    def get_grade_history(self, learners: Learners) -> list[AnswerGrade]:
        return self._build_grades(self._scope.fetch_rows(_ALL_GRADES, learners))

    def get_question_grades(self, key: QuestionKey) -> dict[int, AnswerGrade]:
        """Return the current grades by attempt id."""
        rows = self._scope.fetch_rows(_QUESTION_GRADES, None, challenge=key[0], question=key[1])
        return {grade.attempt_id: grade for grade in self._build_grades(rows)}

    def get_batch_grades(self, key: QuestionKey) -> list[AnswerGrade]:
        rows = self._scope.fetch_rows(_BATCH_GRADES, None, challenge=key[0], question=key[1])
        return self._build_grades(rows)

    def get_versions(self, key: QuestionKey, attempt_ids: Collection[int]) -> list[AnswerGrade]:
        rows = self._connector.fetch_matches(
            _SELECT_ATTEMPT_GRADES,
            attempt_ids,
            scope_id=self._scope.assignment_id,
            challenge=key[0],
            question=key[1],
        )
        return self._build_grades(rows)

    def add_grades(self, grades: Sequence[AnswerGrade]) -> list[AnswerGrade]:
        """Return `grades` with their ids. Each becomes current, unless it is a conflict."""
        connector = self._connector
        with self._scope.transaction():
            last_id = connector.fetch_value(select(func.max(answer_grades.c.id))) or 0
            grades = [replace(grade, id=id) for id, grade in enumerate(grades, last_id + 1)]
            superseded_keys = [
                {"row_id": grade.attempt_id, "name": grade.challenge, "question_id": grade.question}
                for grade in grades
                if not grade.is_conflict
            ]
            entry_rows = [
                {"grade_id": grade.id, "entry_id": entry_id}
                for grade in grades
                for entry_id in grade.assessment.entry_ids
            ]
            comment_rows = [
                {"grade_id": grade.id, "position": index, **asdict(comment)}
                for grade in grades
                for index, comment in enumerate(grade.assessment.line_comments)
            ]
            connector.execute_many(_SUPERSEDE_GRADES, superseded_keys)
            connector.insert_rows(answer_grades, list(map(_build_grade_row, grades)))
            connector.insert_rows(answer_grade_entries, entry_rows)
            connector.insert_rows(line_comments, comment_rows)
            if superseded_keys:
                self._scope.log_change("manual")
        return grades

    def get_saved_comments(self, rubric: Rubric) -> dict[int, str]:
        """Return the whole assignment's by id, starting with those saved for `rubric`."""
        return dict(
            self._connector.fetch_rows(
                _SELECT_SAVED_COMMENTS, scope_id=self._scope.assignment_id, rubric_id=rubric.id
            )
        )

    def add_saved_comment(self, rubric: Rubric, text: str) -> None:
        with self._scope.transaction():
            if text not in self.get_saved_comments(rubric).values():
                self._connector.insert_rows(
                    saved_comments, [{"rubric_id": rubric.id, "text": text}]
                )

    def delete_saved_comment(self, rubric: Rubric, comment_id: int) -> None:
        if comment_id in self.get_saved_comments(rubric):
            self._connector.execute(saved_comments.delete().filter_by(id=comment_id))

    def get_other_leases(self, rubric: Rubric, owner: str) -> dict[int, str]:
        """Return the grader's name, by attempt id, of each unexpired lease not held by `owner`."""
        statement = select(*answer_leases.c["attempt_id", "grader"]).where(
            answer_leases.c.rubric_id == rubric.id,
            answer_leases.c.owner != owner,
            answer_leases.c.expires > self._connector.get_time(),
        )
        return dict(self._connector.fetch_rows(statement))

    def set_lease(
        self, rubric: Rubric, owner: str, grader: str, attempt_id: int, seconds: float
    ) -> None:
        """Replace the one lease that `owner` has on the rubric's question."""
        values = {
            "attempt_id": attempt_id,
            "grader": grader,
            "expires": self._connector.get_time() + seconds,
        }
        row = {"rubric_id": rubric.id, "owner": owner, **values}
        self._connector.upsert_rows(answer_leases, [row], list(values))

    def delete_lease(self, rubric: Rubric, owner: str) -> None:
        self._connector.execute(answer_leases.delete().filter_by(rubric_id=rubric.id, owner=owner))

    def _build_grades(self, rows: Sequence[Any]) -> list[AnswerGrade]:
        grade_ids = [row[-1] for row in rows]
        entry_ids, comments = defaultdict(list), defaultdict(list)
        for grade_id, entry_id in self._connector.fetch_matches(_SELECT_ENTRY_IDS, grade_ids):
            entry_ids[grade_id].append(entry_id)
        for grade_id, *values in self._connector.fetch_matches(_SELECT_LINE_COMMENTS, grade_ids):
            comments[grade_id].append(LineComment(*values))
        grades = []
        for attempt_id, challenge, question, adjustment, is_confirmed, comment, *origin in rows:
            id = origin[-1]
            assessment = Assessment(
                frozenset(entry_ids[id]), adjustment, is_confirmed, comment, tuple(comments[id])
            )
            grades.append(AnswerGrade(attempt_id, challenge, question, assessment, *origin))
        return grades


def _build_grade_row(grade: AnswerGrade) -> dict[str, object]:
    values = asdict(grade) | asdict(grade.assessment) | {"is_current": not grade.is_conflict}
    return {column.name: values[column.name] for column in answer_grades.c}
