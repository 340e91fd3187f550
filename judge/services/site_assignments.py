"""One assignment on a site. Its methods limit what they return to what a user may access."""

import copy
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec.structs import replace

from judge.course.enrollments import Enrollment
from judge.course.model import AssignmentGrade, Attempt, ClassGrades
from judge.course.policy import ResolvedPolicy
from judge.course.rules import EPOCH, LearnerRules, SubmissionRefusedError
from judge.services.courses import Assignment
from judge.services.grading_jobs import GradingJobs
from judge.services.regrade import RegradeService
from judge.services.site_users import SiteUser
from judge.services.submissions import SubmissionService
from judge.services.term_grades import compute_assignment_grade, compute_assignment_grades
from judge.spec.model import Challenge
from judge.storage.progress import ProgressStore


class LearnerAccess(NamedTuple):
    """What one learner may do in an assignment at the time `now`."""

    rules: LearnerRules
    now: datetime
    exam_start: datetime | None

    @property
    def has_opened(self) -> bool:
        return self.rules.opens is None or self.rules.opens <= self.now

    @property
    def is_closed(self) -> bool:
        return self.rules.is_closed(self.now)

    @property
    def is_visible(self) -> bool:
        return self.rules.is_visible(self.now, self.exam_start)

    @property
    def exam_end(self) -> datetime | None:
        return self.rules.get_exam_end(self.exam_start) if self.exam_start else None

    @property
    def remaining_exam_seconds(self) -> int:
        return max(0, int((self.exam_end - self.now).total_seconds())) if self.exam_end else 0

    @property
    def accepts_submissions(self) -> bool:
        """Whether the dates allow a submission, regardless of the attempts already made."""
        try:
            self.rules.check_submission(self.now, 0, None, self.exam_start)
        except SubmissionRefusedError:
            return False
        return True


class SiteAssignment:
    def __init__(self, assignment: Assignment, jobs: GradingJobs, is_class: bool) -> None:
        self.definition = assignment
        self.name = assignment.name
        self.title = assignment.title or "Challenges"
        self.spec = assignment.spec
        self.gradebook = assignment.gradebook
        self.progress = ProgressStore(self.gradebook)
        self.submissions = SubmissionService(self.gradebook, jobs)
        self.regrade = RegradeService(
            self.submissions, lambda: compute_assignment_grades(assignment, summary=True)
        )
        self._enrollments = assignment.course.enrollments
        self._is_class = is_class
        self._pinned_policy: ResolvedPolicy | None = None

    @property
    def challenges(self) -> dict[str, Challenge]:
        return self.definition.challenges

    def resolve_policy(self) -> ResolvedPolicy:
        return self._pinned_policy or self.definition.load_policy()

    def pin_policy(self) -> "SiteAssignment":
        """Return a copy for one request, which reads the policy only once."""
        assignment = copy.copy(self)
        assignment._pinned_policy = self.definition.load_policy()
        return assignment

    def is_released_to_class(self, rules: LearnerRules) -> bool:
        return all(rules.is_released(name, datetime.now(UTC)) for name in self.challenges)

    def get_access(self, learner: str) -> LearnerAccess:
        enrollment, policy = self._enrollments[learner], self.resolve_policy()
        rules = policy.get_rules(enrollment.ids, enrollment.sections)
        if not self._is_class and policy.policy.release is None:
            rules = replace(rules, release=EPOCH)
        exam_start = None
        if rules.duration:
            exam_start = self.gradebook.get_exam_starts(learner).get(learner)
        return LearnerAccess(rules, datetime.now(UTC), exam_start)

    def start_exam(self, learner: str) -> None:
        """Start the timer, unless it has started. Raise SubmissionRefusedError if not open."""
        access = self.get_access(learner)
        if access.rules.duration and not access.exam_start:
            access.rules.check_open(access.now)
            self.gradebook.start_exam(learner, access.now)

    def list_enrollments(self, user: SiteUser) -> list[Enrollment]:
        """For staff with no section limit, this includes submitters who are not on the roster."""
        enrollments = list(filter(user.has_access_to, self._enrollments.values()))
        return enrollments if user.sections else enrollments + self._list_unmatched()

    def find_enrollment(self, user: SiteUser, learner_or_submitter: str) -> Enrollment | None:
        """A group's id selects its first member that `user` may access."""
        if enrollment := self._enrollments.get(learner_or_submitter):
            return enrollment if user.has_access_to(enrollment) else None
        return self.find_author(user, learner_or_submitter) or next(
            (
                entry
                for entry in self.list_enrollments(user)
                if entry.learner == learner_or_submitter
            ),
            None,
        )

    def find_author(self, user: SiteUser, submitter_id: str) -> Enrollment | None:
        """Return a learner whom `user` may access, and for whom `submitter_id`'s attempts count."""
        candidates = self._list_authors(submitter_id) or [
            entry for entry in self._list_unmatched() if entry.submitters[0].id == submitter_id
        ]
        return next(filter(user.has_access_to, candidates), None)

    def get_own_submitter_ids(self, learner: str) -> list[str]:
        """Return the ids of the learner's attempts from the site and downloads, but no group's."""
        return [
            submitter_id
            for submitter_id in self.definition.get_submitter_ids(learner)
            if submitter_id == learner or len(self._list_authors(submitter_id)) == 1
        ]

    def get_learner_name(self, learner_or_submitter: str) -> str:
        authors = self._list_authors(learner_or_submitter)
        enrollment = (
            authors[0] if len(authors) == 1 else self._enrollments.get(learner_or_submitter)
        )
        return (enrollment and enrollment.name) or learner_or_submitter

    def find_attempt(self, user: SiteUser, attempt_id: int) -> Attempt | None:
        """An attempt that `user` may not access is indistinguishable from a nonexistent one."""
        attempt = self.gradebook.get_attempt(attempt_id)
        if attempt is None:
            return None
        if user.is_staff:
            return attempt if self.find_author(user, attempt.learner) else None
        return attempt if attempt.learner in self.get_own_submitter_ids(user.account.id) else None

    def compute_grade(self, enrollment: Enrollment) -> AssignmentGrade:
        is_enrolled = enrollment.learner in self._enrollments
        return compute_assignment_grade(
            self.definition, enrollment.learner if is_enrolled else enrollment
        )

    def compute_page_grades(self, enrollments: Sequence[Enrollment]) -> list[AssignmentGrade]:
        """Read only the rows of `enrollments`. The results may lack their cases."""
        learners = [entry.learner for entry in enrollments if entry.learner in self._enrollments]
        grades = compute_assignment_grades(self.definition, learners, summary=True).grades
        grades_by_learner = {grade.learner: grade for grade in grades}
        return [
            grades_by_learner.get(entry.learner) or self.compute_grade(entry)
            for entry in enrollments
        ]

    def compute_class_grades(self, user: SiteUser) -> ClassGrades:
        learners = (
            [entry.learner for entry in self.list_enrollments(user)] if user.sections else None
        )
        return compute_assignment_grades(self.definition, learners)

    def _list_unmatched(self) -> list[Enrollment]:
        if self.gradebook.get_submitters().keys() <= self.definition.learners_by_submitter.keys():
            return []
        enrollments = self.definition.get_enrollments()
        return [entry for entry in enrollments if entry.learner not in self._enrollments]

    def _list_authors(self, submitter_id: str) -> list[Enrollment]:
        learners = self.definition.learners_by_submitter.get(submitter_id, ())
        return [self._enrollments[learner] for learner in learners]
