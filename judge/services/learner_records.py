"""A learner's redacted view of their own grades. Learner pages read results only from here."""

from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from judge.course.model import AssignmentGrade, Attempt, ChallengeGrade, ResultRecord
from judge.feedback.redact import for_learner
from judge.results import Result
from judge.services.grades import get_attempt_usage
from judge.services.site_assignments import SiteAssignment
from judge.services.term_grades import compute_assignment_grade
from judge.spec.model import Challenge
from judge.storage.records import ResultKey


class AttemptRecord(NamedTuple):
    attempt: Attempt
    number: int
    time: datetime
    lateness: str
    result: Result | None  # redacted; None until it is graded, and until it is released
    counts: bool


class ChallengeRecord(NamedTuple):
    """One learner's attempts and grade for one challenge."""

    challenge: Challenge
    entries: list[AttemptRecord]  # oldest first
    grade: ChallengeGrade | None  # None until it is released
    is_submitted: bool  # by the learner or their group
    deadline: datetime | None
    overdue: bool
    release: datetime | None
    released: bool
    attempts_left: int | None


class LearnerRecords:
    """Results are read only if they are released, or to count the slip days of late work."""

    def __init__(self, assignment: SiteAssignment, learner: str) -> None:
        self._assignment, self._learner = assignment.definition, learner
        self._gradebook = assignment.gradebook
        with self._gradebook.database.connector.connect():
            self._policy = assignment.resolve_policy()
            self._rules, self._now, _ = assignment.get_access(learner)
            submitter_ids = self._assignment.get_submitter_ids(learner)
            self._submitter_id = submitter_ids[0]
            self._own_ids = assignment.get_own_submitter_ids(learner)
            self._attempts = self._gradebook.get_attempts(submitter_ids)
            self._uses_slip_days = bool(self._assignment.course.spec.slip_days) and any(
                self._rules.compute_lateness(attempt, name).late
                for attempt in self._attempts
                for name in attempt.challenges
            )
            self.by_challenge = {
                name: self._build_challenge_record(challenge)
                for name, challenge in assignment.challenges.items()
            }

    @property
    def overall(self) -> AssignmentGrade | None:
        """The total, with its override and comment, once every challenge is released."""
        released = all(record.released for record in self.by_challenge.values())
        return replace(self._grade, challenge_grades={}) if released else None

    @cached_property
    def _grade(self) -> AssignmentGrade:
        return compute_assignment_grade(self._assignment, self._learner, held_at=self._now)

    @cached_property
    def _result_records(self) -> dict[ResultKey, ResultRecord]:
        return self._gradebook.get_current_results(self._own_ids)

    def _build_challenge_record(self, challenge: Challenge) -> ChallengeRecord:
        name, rules = challenge.name, self._rules
        slip_days = self._grade.slip_days_claimed if self._uses_slip_days else 0
        deadline = rules.get_deadline(name)
        redacted_grade = None
        if released := rules.is_released(name, self._now, slip_days):
            grade = self._grade.challenge_grades[name]
            redacted_grade = replace(grade, result=for_learner(grade.result))
        attempts = [attempt for attempt in self._attempts if name in attempt.challenges]
        own_attempts = [attempt for attempt in attempts if attempt.learner in self._own_ids]
        attempts_left = None
        if rules.max_attempts:
            usage = get_attempt_usage(self._gradebook, challenge, self._submitter_id)
            attempts_left = rules.count_remaining_attempts(usage.attempt_count)
        return ChallengeRecord(
            challenge=challenge,
            entries=[
                self._build_attempt_record(attempt, number, name, redacted_grade)
                for number, attempt in enumerate(own_attempts, 1)
            ],
            grade=redacted_grade,
            is_submitted=bool(attempts),
            deadline=deadline,
            overdue=deadline is not None and deadline < self._now,
            release=rules.get_release_time(name, slip_days),
            released=released,
            attempts_left=attempts_left,
        )

    def _build_attempt_record(
        self, attempt: Attempt, number: int, name: str, grade: ChallengeGrade | None
    ) -> AttemptRecord:
        record = self._result_records.get((attempt.id, name)) if grade else None
        slip_days = self._grade.slip_days_available if self._uses_slip_days else 0
        return AttemptRecord(
            attempt=attempt,
            number=number,
            time=self._policy.get_submission_time(attempt),
            lateness=self._rules.compute_lateness(attempt, name, slip_days).text,
            result=for_learner(record.result) if record else None,
            counts=grade is not None and grade.attempt == attempt,
        )
