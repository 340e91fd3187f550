"""Accept submissions from the site. An attempt is committed before it is queued or acknowledged."""

from collections.abc import Callable
from datetime import datetime

from judge.course.enrollments import Enrollment
from judge.course.model import Attempt, Submitter
from judge.course.rules import SubmissionRefusedError
from judge.errors import SandboxError
from judge.repair.eligibility import explain_result
from judge.results import Result
from judge.services.fair_queue import JobFuture, Lane
from judge.services.grades import check_submission
from judge.services.grading import load_submission
from judge.services.grading_jobs import AttemptJob, GradingJobs
from judge.spec.model import Challenge
from judge.storage.gradebook import Gradebook


class SubmissionService:
    def __init__(self, gradebook: Gradebook, jobs: GradingJobs) -> None:
        self.gradebook = gradebook
        self.jobs = jobs

    def store_attempt(
        self,
        submitter: Submitter,
        challenge: Challenge,
        files: dict[str, bytes],
        submission_time: datetime,
        save_draft: Callable[[], None] = lambda: None,
        *,
        enrollment: Enrollment,
    ) -> Attempt:
        """Store an attempt, which the caller must then pass to `enqueue_attempt`.

        `save_draft` shares the commit, and takes effect even if SubmissionRefusedError is raised.
        """
        # One transaction, so that concurrent requests cannot both take the last attempt.
        with self.gradebook.transaction():
            save_draft()
            try:
                check_submission(
                    self.gradebook, challenge, enrollment, submitter.id, submission_time
                )
            except SubmissionRefusedError as error:
                refusal = error
            else:
                attempt = Attempt(submitter.id, (challenge.name,), submitted=submission_time)
                attempt = self.gradebook.add_attempt(submitter, attempt, files)
                self.jobs.acquire_lease(AttemptJob(self.gradebook, attempt, challenge))
                return attempt
        raise refusal

    def enqueue_attempt(
        self, attempt: Attempt, challenge: Challenge, is_held: bool = False
    ) -> JobFuture[None]:
        """`is_held`: the learner cannot see the result yet, so nobody is waiting for it."""
        job = AttemptJob(self.gradebook, attempt, challenge)
        return self.jobs.enqueue_job(job, Lane.DEFERRED if is_held else Lane.SHORT)

    def is_pending(self, attempt: Attempt, challenge: Challenge) -> bool:
        """Whether any process has queued `attempt`, or will take it over from a stopped one."""
        return self.jobs.store.is_leased(attempt.id, challenge.name)

    def explain_visible_cases(
        self, attempt: Attempt, challenge: Challenge, result: Result
    ) -> Result:
        """Add a repair to the `result` of `grade_visible_cases`. Call this from a queue job."""
        submission = load_submission(self.gradebook, attempt)
        return explain_result(self.jobs.grader, challenge, submission, result, visible_only=True)

    def enqueue_repair(self, attempt: Attempt, challenge: Challenge) -> None:
        self.jobs.enqueue_repair(AttemptJob(self.gradebook, attempt, challenge))

    def grade_visible_cases(self, attempt: Attempt, challenge: Challenge) -> Result:
        """Grade without hidden cases, so that none can leak. Call this from a queue job."""
        result = self.jobs.grader.grade_submission(
            challenge, load_submission(self.gradebook, attempt), visible_only=True
        )
        if result.status == "ungraded":
            raise SandboxError(" ".join(result.notes))
        return result
