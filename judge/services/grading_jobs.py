"""Grade stored attempts in the background, once each, however many processes share the database.

A process holds a lease on each attempt that it has queued, and renews it while it runs. Another
process takes over the leases that expire. A result is stored in the transaction that releases its
lease, so a process that has lost one stores nothing.
"""

import logging
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from judge.course.model import Attempt
from judge.errors import JudgeError
from judge.grading.grader import Grader
from judge.repair.eligibility import is_explanation_pending
from judge.services.fair_queue import FairQueue, JobFuture, Lane
from judge.services.grading import PendingResult, look_up_result
from judge.services.repairs import PendingRepair, store_repairs
from judge.spec.model import Challenge
from judge.storage.database import Database
from judge.storage.gradebook import Gradebook
from judge.storage.jobs import JobStore
from judge.storage.records import GradingJob, NewResult, ResultKey

LEASE_SECONDS = 8
HEARTBEAT_SECONDS = 2
RETRY_SECONDS = (10, 60, 600)  # after an internal error, such as a Docker engine restart

logger = logging.getLogger(__name__)


class AttemptJob(NamedTuple):
    gradebook: Gradebook
    attempt: Attempt
    challenge: Challenge
    retry_count: int = 0

    @property
    def key(self) -> ResultKey:
        return self.attempt.id, self.challenge.name


class GradingJobs:
    """One for each process. `find_challenge` takes an assignment's and a challenge's name."""

    def __init__(
        self,
        database: Database,
        grader: Grader,
        find_challenge: Callable[[str, str], Challenge | None],
    ) -> None:
        self.database = database
        self.grader = grader
        self.queue = FairQueue(grader.jobs)
        self.store = JobStore(database)
        self._find_challenge = find_challenge
        self._process_id = secrets.token_hex(8)
        self._futures: dict[ResultKey, JobFuture[None]] = {}
        self._queued_repair_keys: set[ResultKey] = set()
        self._statuses: dict[str, Callable[[], bytes]] = {}
        self._stopped = threading.Event()
        self._heartbeat_thread = threading.Thread(target=self._run_heartbeat, daemon=True)

    def start(self) -> int:
        """Queue every attempt that lacks a reusable result and a live lease. Return their count."""
        job_count = self._take_over(self.store.find_unleased_jobs())
        self._heartbeat_thread.start()
        return job_count

    def close(self) -> None:
        """Start no more jobs, and leave this process's attempts to another or to a restart."""
        self.queue.close()
        self._stopped.set()
        if self._heartbeat_thread.is_alive():
            self._heartbeat_thread.join()
        with suppress(JudgeError):  # the leases then expire
            self.store.release_leases(self._process_id)

    def acquire_lease(self, job: AttemptJob) -> bool:
        return self.store.acquire_lease(*job.key, self._process_id, LEASE_SECONDS)

    def enqueue_job(self, job: AttemptJob, lane: Lane) -> JobFuture[None]:
        """Queue a job whose lease this process holds."""
        # Outside the SHORT lane, a separate owner keeps a learner from timing hidden cases.
        learner = job.attempt.learner
        future = self._futures[job.key] = self.queue.add_job(
            learner if lane is Lane.SHORT else (lane, learner),
            lambda: self._run_job(job, self._store_leased_result),
            job.challenge.digest,
            lane,
        )
        future.add_done_callback(lambda _: self._futures.pop(job.key, None))
        return future

    def find_future(self, key: ResultKey) -> JobFuture[None] | None:
        """Return the unfinished job with `key`, if this process has it."""
        return self._futures.get(key)

    def enqueue_repair(self, job: AttemptJob) -> None:
        """Explain the stored result in the background, unless this process already does."""

        def store_repair() -> None:
            gradebook, attempt, challenge, _ = job
            result = gradebook.find_current_result(*job.key)
            if not result or not is_explanation_pending(challenge, result):
                return
            versions = self.grader.get_versions(challenge)
            stored_versions = gradebook.get_reusable_versions(attempt.id).get(job.key, versions)
            if stored_versions == versions:  # otherwise the result is not that of this challenge
                store_repairs(gradebook, self.grader, [PendingRepair(attempt, challenge, result)])

        if job.key not in self._queued_repair_keys:
            self._queued_repair_keys.add(job.key)
            # An owner of its own, so that the learner cannot time a search of hidden cases.
            future = self.queue.add_job(
                ("repair", job.attempt.learner), store_repair, lane=Lane.BACKGROUND
            )
            future.add_done_callback(lambda _: self._queued_repair_keys.discard(job.key))

    def regrade_attempt(self, job: AttemptJob) -> None:
        """Replace an outdated result. Call this from a queue job."""
        self._run_job(job, self._store_changed_result)

    def publish_status(self, token: str, get_status: Callable[[], bytes]) -> None:
        """Keep `get_status()` readable by every process's `find_status`, while this one runs."""
        with self.database.transaction():
            self.store.save_run(token, get_status(), LEASE_SECONDS)
            self._statuses[token] = get_status

    def finish_status(self, token: str, status: bytes = b"", seconds: float = 0) -> None:
        """Stop renewing `token`, and keep its final `status` for `seconds`."""
        try:
            with self.database.transaction():
                self._statuses.pop(token, None)
                self.store.save_run(token, status, seconds)
        finally:  # if the database is unavailable, the stored status expires
            self._statuses.pop(token, None)

    def find_status(self, token: str) -> bytes | None:
        get_status = self._statuses.get(token)
        return get_status() if get_status else self.store.find_run(token)

    def _run_heartbeat(self) -> None:
        while not self._stopped.wait(HEARTBEAT_SECONDS):
            try:
                self.queue.set_sandbox_count(self.grader.jobs)  # a cluster's size changes
                if self._futures or self._statuses:
                    with self.database.transaction():
                        self.store.renew_leases(self._process_id, LEASE_SECONDS)
                        for token, get_status in list(self._statuses.items()):
                            self.store.save_run(token, get_status(), LEASE_SECONDS)
                self._take_over(self.store.find_expired_leases())
            except Exception as error:
                logger.error("Could not renew or take over grading jobs: %s", error)

    def _take_over(self, stored_jobs: list[GradingJob]) -> int:
        job_count = 0
        for assignment, attempt_id, name, _ in stored_jobs:
            if self.find_future((attempt_id, name)):
                continue
            if challenge := self._find_challenge(assignment, name):
                gradebook = self.database.get_gradebook(assignment)
                if attempt := gradebook.get_attempt(attempt_id):
                    job_count += self._enqueue_if_unleased(
                        AttemptJob(gradebook, attempt, challenge)
                    )
        return job_count

    def _enqueue_if_unleased(self, job: AttemptJob) -> bool:
        if is_acquired := not self.queue.closed and self.acquire_lease(job):
            self.enqueue_job(job, Lane.DEFERRED)
        return is_acquired

    def _run_job(
        self, job: AttemptJob, store_result: Callable[[AttemptJob, NewResult], None]
    ) -> None:
        gradebook, attempt, challenge, _ = job
        try:
            pending = PendingResult(attempt, challenge, self.grader.get_versions(challenge))
            submission, key, cached_result = look_up_result(gradebook, self.grader, pending)
            result = cached_result or self.grader.grade_submission(challenge, submission)
            if self.queue.closed:  # the stop signal may also have killed the learner's process
                return
            store_result(job, NewResult(attempt.id, result, key, pending.versions))
            if result.status == "ungraded":
                self._schedule_retry(job, " ".join(result.notes))
            elif is_explanation_pending(challenge, result):
                self.enqueue_repair(job)
        except Exception as error:
            if not self.queue.closed:
                with suppress(JudgeError):  # the lease then expires, or the retry releases it
                    self.store.release_lease(*job.key, self._process_id)
                self._schedule_retry(job, str(error))

    def _store_leased_result(self, job: AttemptJob, new_result: NewResult) -> None:
        with self.database.transaction():
            if self.store.release_lease(*job.key, self._process_id):
                job.gradebook.add_result(*new_result)

    def _store_changed_result(self, job: AttemptJob, new_result: NewResult) -> None:
        with self.database.transaction():
            stored_versions = job.gradebook.get_reusable_versions(job.attempt.id)
            if stored_versions.get(job.key) != new_result.versions:
                job.gradebook.add_result(*new_result)

    def _schedule_retry(self, job: AttemptJob, error_message: str) -> None:
        logger.error("Attempt %d is stored but not graded: %s", job.attempt.id, error_message)
        if job.retry_count < len(RETRY_SECONDS):
            timer = threading.Timer(RETRY_SECONDS[job.retry_count], self._retry_job, [job])
            timer.daemon = True
            timer.start()

    def _retry_job(self, job: AttemptJob) -> None:
        job = job._replace(retry_count=job.retry_count + 1)
        try:
            self._enqueue_if_unleased(job)
        except JudgeError as error:
            self._schedule_retry(job, str(error))
