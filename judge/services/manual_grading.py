"""Grade one question across the class, as one staff member."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from judge.course.rubrics import (
    PROGRAM_QUESTION,
    AnswerGrade,
    Assessment,
    LineComment,
    Rubric,
    RubricEntry,
    compute_points,
    format_question_label,
    merge_rubric,
)
from judge.errors import InputError
from judge.services.anonymity import mask_names
from judge.services.answer_index import (
    AnswerContent,
    IndexedAttempt,
    get_answer_index,
    load_answer_content,
)
from judge.services.answer_scores import get_manual_questions
from judge.services.site_assignments import SiteAssignment
from judge.services.site_users import SiteUser
from judge.spec.model import Challenge
from judge.storage.audit import AuditLog
from judge.storage.manual_grades import ManualGradeStore
from judge.text import format_number

LEASE_SECONDS = 300  # an open page renews its lease every minute
MAX_RUBRIC_ENTRIES = 100
MAX_QUOTED_CHARACTERS = 200


class AnswerState(NamedTuple):
    attempt: IndexedAttempt
    label: str  # the learners' names or, in anonymous grading, a number
    grade: AnswerGrade | None
    changed_grade: AnswerGrade | None  # of an earlier, different answer, if `grade` is None
    points: float | None  # None until graded

    @property
    def attempt_id(self) -> int:
        return self.attempt.attempt_id

    @property
    def grade_id(self) -> int:
        return self.grade.id if self.grade else 0

    @property
    def assessment(self) -> Assessment:
        return self.grade.assessment if self.grade else Assessment()

    @property
    def status(self) -> str:
        if self.points is not None:
            return "graded"
        return "changed" if self.changed_grade else "ungraded"


class EntryEdit(NamedTuple):
    original: RubricEntry | None  # as the grader saw it; None adds an entry
    text: str  # empty deletes the entry
    points: float


def list_questions(assignment: SiteAssignment, user: SiteUser) -> list["QuestionGrading"]:
    return [
        QuestionGrading(assignment, user, challenge, question_id)
        for challenge in assignment.challenges.values()
        for question_id in list_question_ids(challenge)
    ]


def list_question_ids(challenge: Challenge) -> list[str]:
    return [*get_manual_questions(challenge), *[PROGRAM_QUESTION] * bool(challenge.spec.cases)]


class QuestionGrading:
    """Lives for one request, and covers only the learners whom `user` may access."""

    def __init__(
        self, assignment: SiteAssignment, user: SiteUser, challenge: Challenge, question_id: str
    ) -> None:
        self.user, self.challenge, self.question_id = user, challenge, question_id
        self.key = challenge.name, question_id
        self.question = get_manual_questions(challenge).get(question_id)
        self.label = format_question_label(
            question_id, self.question.title if self.question else ""
        )
        self.is_anonymous = assignment.resolve_policy().policy.anonymous_grading
        self.gradebook = assignment.gradebook
        self.store = ManualGradeStore(self.gradebook)
        self._revision = self.gradebook.get_revision()  # read first, so that it is never too new
        self.index = get_answer_index(assignment.definition)

    @cached_property
    def rubric(self) -> Rubric:
        """Changes in challenge.yaml are stored first, so that every entry has an id."""
        stored = self.store.get_rubrics().get(self.key)
        if stored and merge_rubric(stored, self.question) == stored:
            return stored
        with self.gradebook.transaction():
            rubric = merge_rubric(self.store.get_rubrics().get(self.key), self.question)
            return self.store.save_rubric(self.key, rubric)

    @cached_property
    def grades(self) -> dict[int, AnswerGrade]:
        return self.store.get_question_grades(self.key)

    @cached_property
    def answers(self) -> list[AnswerState]:
        attempts = [
            attempt
            for attempt in self.index.attempts[self.challenge.name]
            if any(map(self.user.has_access_to, attempt.enrollments))
        ]
        if self.is_anonymous:
            labels = [f"Answer {number}" for number in range(1, len(attempts) + 1)]
        else:
            attempts.sort(key=lambda attempt: self._format_names(attempt).casefold())
            labels = list(map(self._format_names, attempts))
        return list(map(self._build_state, attempts, labels))

    @property
    def graded_count(self) -> int:
        return sum(answer.points is not None for answer in self.answers)

    @property
    def pending_count(self) -> int:
        return sum(map(self.is_pending, self.answers))

    def reload(self) -> None:
        """Discard what is outdated. Call it after taking the write lock."""
        if (revision := self.gradebook.get_revision()) != self._revision:
            self._revision = revision
            for name in ("rubric", "grades", "answers"):
                self.__dict__.pop(name, None)

    def find_answer(self, attempt_id: int) -> AnswerState | None:
        """Also finds an attempt that was superseded while a grader had it open."""
        for answer in self.answers:
            if answer.attempt_id == attempt_id:
                return answer
        for answer in self.answers:
            if attempt_id in answer.attempt.related_ids:
                attempt = self.gradebook.get_attempt(attempt_id)
                records = self.gradebook.get_current_results(attempt.learner) if attempt else {}
                record = records.get((attempt_id, self.challenge.name))
                if record and record.result.score is not None:
                    indexed = answer.attempt._replace(attempt_id=attempt_id, result=record.result)
                    return self._build_state(indexed, answer.label)
        return None

    def get_index(self, answer: AnswerState) -> int:
        """Return the index in `answers` of `answer`, or of the attempt that superseded it."""
        ids = [entry.attempt_id for entry in self.answers]
        if answer.attempt_id in ids:
            return ids.index(answer.attempt_id)
        return [answer.attempt_id in entry.attempt.related_ids for entry in self.answers].index(
            True
        )

    def get_max_points(self, attempt: IndexedAttempt) -> float:
        return self.question.manual_points if self.question else attempt.result.max_score

    def compute_points(self, attempt: IndexedAttempt, assessment: Assessment) -> float | None:
        automatic_score = None if self.question else attempt.result.score
        return compute_points(
            assessment, self.rubric, self.get_max_points(attempt), automatic_score
        )

    def get_versions(self, answer: AnswerState) -> list[AnswerGrade]:
        return self.store.get_versions(self.key, answer.attempt.related_ids)

    def load_content(self, attempt_id: int) -> AnswerContent:
        attempt = self.gradebook.get_attempt(attempt_id)
        assert attempt is not None
        return load_answer_content(self.gradebook, self.challenge, self.question_id, attempt)

    def list_failure_notes(self, attempt: IndexedAttempt) -> list[str]:
        """Return why the answer's code did not run, which explains a missing figure."""
        if not self.question:
            return []
        return [
            self.mask_text(note, attempt)
            for note in attempt.result.notes
            if self.question_id in re.split(r", | and ", note.partition(" This affects ")[2][:-1])
        ]

    def mask_text(self, text: str, attempt: IndexedAttempt) -> str:
        """In anonymous grading, remove the learners' names and their file's name from `text`."""
        if not self.is_anonymous:
            return text
        if file_name := attempt.result.file:
            text = text.replace(file_name, self.challenge.spec.file)
        return mask_names(text, attempt.enrollments)

    def lease_answer(self, answer: AnswerState, session_id: str) -> str:
        """Reserve `answer`, unless another grader has: then return that grader's name."""
        with self.gradebook.transaction():
            leases = self.store.get_other_leases(self.rubric, session_id)
            if grader := leases.get(answer.attempt_id, ""):
                self.store.delete_lease(self.rubric, session_id)
            else:
                self.store.set_lease(
                    self.rubric, session_id, self.user.name, answer.attempt_id, LEASE_SECONDS
                )
        return grader

    def lease_next_answer(
        self, session_id: str, current: AnswerState | None = None
    ) -> AnswerState | None:
        """Reserve the first ungraded answer after `current` that no other grader has open."""
        with self.gradebook.transaction():
            self.reload()
            leases = self.store.get_other_leases(self.rubric, session_id)
            start = self.get_index(current) + 1 if current else 0
            for answer in self.answers[start:] + self.answers[:start]:
                if self.is_pending(answer) and answer.attempt_id not in leases:
                    self.lease_answer(answer, session_id)
                    return answer
            self.store.delete_lease(self.rubric, session_id)
        return None

    def is_pending(self, answer: AnswerState) -> bool:
        """A program that passed needs no partial credit."""
        has_passed = not self.question and answer.attempt.result.status == "passed"
        return answer.points is None and not has_passed

    def save_assessment(self, answer: AnswerState, assessment: Assessment, base_id: int) -> bool:
        """Return False on a conflict: `base_id`, the grade that the form showed, is outdated.

        `assessment` is then stored only in the answer's history.
        """
        assessment = self._quote_lines(answer, assessment)
        with self.gradebook.transaction():
            self.reload()
            answer = self._build_state(answer.attempt, answer.label)
            assessment = self._drop_unknown_entries(assessment)
            unchanged = [answer.assessment]
            if is_conflict := base_id != answer.grade_id:
                versions = {grade.id: grade.assessment for grade in self.get_versions(answer)}
                unchanged.append(versions.get(base_id, Assessment()))
            if assessment in map(self._drop_unknown_entries, unchanged):
                return True
            self.add_grades([(answer, assessment)], is_conflict=is_conflict)
        return not is_conflict

    def build_kept_assessment(self, answer: AnswerState) -> Assessment:
        """Return the changed answer's assessment, with the comments whose lines still exist."""
        if answer.changed_grade is None:
            return answer.assessment
        assessment = answer.changed_grade.assessment
        lines = self._load_quotes(answer)
        comments = (
            replace(comment, line=lines.index(comment.code) + 1)
            for comment in assessment.line_comments
            if comment.code in lines
        )
        return replace(assessment, line_comments=tuple(comments))

    def add_grades(
        self,
        changes: Sequence[tuple[AnswerState, Assessment]],
        batch: str = "",
        is_conflict: bool = False,
    ) -> None:
        """Every answer's grade is written here, in the transaction that read `changes`."""
        origin = self.user.name, datetime.now(UTC)
        grades = [
            AnswerGrade(
                answer.attempt_id,
                *self.key,
                assessment,
                *origin,
                answer.grade_id,
                batch,
                is_conflict,
            )
            for answer, assessment in changes
        ]
        grades = self.store.add_grades(grades)
        if not is_conflict:
            self.grades.update((grade.attempt_id, grade) for grade in grades)
            self.__dict__.pop("answers", None)
            self._revision = self.gradebook.get_revision()
            self._add_audit_entries(
                "manual points",
                (
                    (enrollment.learner, format_number(points) or "not graded")
                    for answer, assessment in changes
                    for points in [self.compute_points(answer.attempt, assessment)]
                    for enrollment in answer.attempt.enrollments
                ),
            )

    def edit_rubric(self, edits: Iterable[EntryEdit], starts_at_maximum: bool | None) -> None:
        """Apply all of `edits` or none. `starts_at_maximum` is None unless it was changed."""
        with self.gradebook.transaction():
            self.reload()
            rubric, descriptions = self.rubric, []
            entries = {entry.id: entry for entry in rubric.entries}
            new_entries = []
            for original, text, points in edits:
                description = f"{text} ({points:+g})" if text else "deleted"
                if original is None:
                    new_entries.append(RubricEntry(text, points))
                    descriptions.append(f"added {description}")
                    continue
                entry = self._check_entry_edit(entries.get(original.id), original, text, points)
                entries[entry.id] = replace(
                    entry, text=text or entry.text, points=points, is_deleted=not text
                )
                descriptions.append(f"{entry.text} ({entry.points:+g}) is now {description}")
            if starts_at_maximum is not None:
                self._check_unshared("where scores start")
                descriptions.append(f"starts at {'the maximum' if starts_at_maximum else 0}")
            elif new_entries and not entries and not self.grades and self.question:
                starts_at_maximum = all(entry.points < 0 for entry in new_entries) or None
            if starts_at_maximum is not None:
                rubric = replace(rubric, starts_at_maximum=starts_at_maximum)
            rubric = replace(rubric, entries=(*entries.values(), *new_entries))
            if len(rubric.active_entries) > MAX_RUBRIC_ENTRIES:
                raise InputError(f"A rubric can have at most {MAX_RUBRIC_ENTRIES} items.")
            if descriptions:
                self.store.save_rubric(self.key, rubric)
                self._add_audit_entries("rubric", (("", text) for text in descriptions))
            self.reload()

    def _check_entry_edit(
        self, entry: RubricEntry | None, original: RubricEntry, text: str, points: float
    ) -> RubricEntry:
        if entry is None or entry.is_deleted:
            raise InputError(f"Another grader deleted the item “{original.text}”.")
        if (entry.text, entry.points) not in ((original.text, original.points), (text, points)):
            raise InputError(
                f"Another grader changed “{original.text}” to “{entry.text}” ({entry.points:+g}), "
                "so your rubric edit was not saved. Reload the page to edit their version."
            )
        self._check_unshared(f"“{entry.text}”", entry.id)
        return entry

    def _check_unshared(self, subject: str, entry_id: int | None = None) -> None:
        """Raise InputError if an edit would change a grade outside the grader's sections."""
        own_ids = {id for answer in self.answers for id in answer.attempt.related_ids}
        if self.user.sections and any(
            attempt_id not in own_ids and entry_id in (None, *grade.assessment.entry_ids)
            for attempt_id, grade in self.grades.items()
        ):
            raise InputError(
                f"Changing {subject} would change grades outside your sections. Ask an instructor."
            )

    def _build_state(self, attempt: IndexedAttempt, label: str) -> AnswerState:
        candidates = [self.grades[id] for id in attempt.related_ids if id in self.grades]
        grade, changed = self.index.digests.select_grades(attempt.attempt_id, self.key, candidates)
        points = self.compute_points(attempt, grade.assessment) if grade else None
        return AnswerState(attempt, label, grade, changed, points)

    def _format_names(self, attempt: IndexedAttempt) -> str:
        enrollments = filter(self.user.has_access_to, attempt.enrollments)
        return ", ".join(entry.name or entry.learner for entry in enrollments)

    def _drop_unknown_entries(self, assessment: Assessment) -> Assessment:
        active_ids = {entry.id for entry in self.rubric.active_entries}
        return replace(assessment, entry_ids=assessment.entry_ids & active_ids)

    def _load_quotes(self, answer: AnswerState) -> list[str]:
        lines = self.load_content(answer.attempt_id).answer.code.split("\n")
        return [line.strip()[:MAX_QUOTED_CHARACTERS] for line in lines]

    def _quote_lines(self, answer: AnswerState, assessment: Assessment) -> Assessment:
        if not assessment.line_comments:
            return assessment
        quotes, comments = self._load_quotes(answer), []
        for comment in sorted(assessment.line_comments, key=lambda comment: comment.line):
            if not 1 <= comment.line <= len(quotes):
                raise InputError(f"The code has lines 1 to {len(quotes)}, not {comment.line}.")
            comments.append(LineComment(comment.line, comment.text, quotes[comment.line - 1]))
        return replace(assessment, line_comments=tuple(comments))

    def _add_audit_entries(self, action: str, changes: Iterable[tuple[str, str]]) -> None:
        subject = f"{self.challenge.name} {self.question_id or 'with partial credit'}"
        entries = [(learner, f"{subject}: {detail}") for learner, detail in changes]
        AuditLog(self.gradebook.database).add_entries(
            action, self.user.name, self.gradebook.name, entries
        )
