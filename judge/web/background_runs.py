"""Sandbox jobs that create no attempt (test runs, previews, lesson steps), and waiting for jobs."""

import secrets
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent import futures
from concurrent.futures import Future
from typing import Any, NamedTuple, TypeVar

from flask import copy_current_request_context, g, render_template, url_for
from markupsafe import Markup
from werkzeug.exceptions import NotFound, ServiceUnavailable, TooManyRequests

from judge.course.model import Attempt
from judge.services.fair_queue import JobFuture, Lane
from judge.services.grading_jobs import GradingJobs
from judge.services.submissions import SubmissionService
from judge.spec.model import Challenge
from judge.storage.accounts import Account

# The limit counts users, not jobs, so that one learner's backlog cannot block everyone's runs.
MAX_QUEUED_USERS = 200
MAX_CACHED_JOBS = 2000
# How long a request blocks on its job before the client has to poll.
RESPONSE_TIMEOUT_SECONDS = 2.0
# How many requests may block at once. The other server threads stay free to store submissions.
MAX_WAITING_REQUESTS = 48
SHARED_RUN_SECONDS = 600  # how long other processes can read a finished run

T = TypeVar("T")


class Fragment(NamedTuple):
    """The name of a template in fragments/, and its context."""

    template: str
    context: dict[str, Any]
    # Builds a fuller fragment in the background. The template gets its URL as `follow_up_url`.
    follow_up: "Callable[[], Fragment] | None" = None


class _Run(NamedTuple):
    id: str
    job: JobFuture[Fragment]


class BackgroundRuns:
    def __init__(self, jobs: GradingJobs) -> None:
        self._jobs = jobs
        self._queue = jobs.queue
        self._latest_runs: dict[Account, _Run] = {}
        self._shared_run_ids: set[str] = set()
        self._follow_up_ids: dict[Account, str] = {}
        self._job_cache: OrderedDict[Hashable, JobFuture[Any]] = OrderedDict()
        self._lock = threading.Lock()
        self._wait_semaphore = threading.Semaphore(MAX_WAITING_REQUESTS)

    def start_run(self, account: Account, task: Callable[[], Fragment], category: Hashable) -> str:
        """Enqueue `task` and return its run id. An account has at most one active run."""
        with self._lock:
            if self._queue.owner_count >= MAX_QUEUED_USERS:
                raise ServiceUnavailable(
                    "The judge is very busy, so test runs are paused. "
                    "Submitting still works, and a submission is timestamped when it arrives.",
                    retry_after=10,
                )
            if previous_run := self._latest_runs.get(account):
                if not previous_run.job.done():
                    raise TooManyRequests(
                        "Your last run is still in progress. Try again when it ends."
                    )
                self._shared_run_ids.discard(previous_run.id)
            run = _Run(secrets.token_hex(8), self._queue.add_job(account.id, task, category))
            self._latest_runs[account] = run
            return run.id

    def wait_for_run(self, account: Account, run_id: str) -> Markup | None:
        """Return the run's HTML, or None if the client has to poll, which any process answers."""
        run = self._latest_runs.get(account)
        if run and run.id == run_id:
            if self.wait_for_job(run.job):
                return self._render_run(account, run)
            self._share_run(account, run)
            return None
        if (html := self._jobs.find_status(_build_token(account, run_id))) is None:
            raise NotFound("That run has expired. Run the code again.")
        return Markup(html.decode()) if html else None  # empty until the run finishes

    def get_or_start_job(
        self,
        key: Hashable,
        owner: Hashable,
        task: Callable[[], T],
        category: Hashable = None,
        lane: Lane = Lane.SHORT,
    ) -> JobFuture[T]:
        """Return the cached job for `key`; enqueue `task` if there is none or it failed."""
        with self._lock:
            job = self._job_cache.get(key)
            if job is None or (job.done() and job.exception()):
                job = self._job_cache[key] = self._queue.add_job(owner, task, category, lane)
            self._job_cache.move_to_end(key)
            if len(self._job_cache) > MAX_CACHED_JOBS:
                self._job_cache.popitem(last=False)
            return job

    def wait_for_job(self, job: JobFuture[Any], timeout_seconds: float | None = None) -> bool:
        """Return whether `job` completed. Requests block only for short jobs, and only a few."""
        if not job.done() and self._wait_semaphore.acquire(blocking=False):
            events: list[Future[Any]] = [job, job.demotion]
            futures.wait(
                events, timeout_seconds or RESPONSE_TIMEOUT_SECONDS, futures.FIRST_COMPLETED
            )
            self._wait_semaphore.release()
        return job.done()

    def wait_for_attempt(
        self, submissions: SubmissionService, attempt: Attempt, challenge: Challenge
    ) -> bool:
        """Return whether grading of `attempt` has ended, in whichever process."""
        job = self._jobs.find_future((attempt.id, challenge.name))
        if job and not self.wait_for_job(job):
            return False
        return not submissions.is_pending(attempt, challenge)

    def _render_run(self, account: Account, run: _Run) -> Markup:
        template, context, follow_up = fragment = run.job.result()
        if follow_up:
            follow_up_id = f"{run.id}-follow-up"
            with self._lock:
                is_new = self._follow_up_ids.get(account) != follow_up_id
                self._follow_up_ids[account] = follow_up_id

            def build_follow_up() -> Fragment:
                is_superseded = self._latest_runs[account].id != run.id
                return fragment._replace(follow_up=None) if is_superseded else follow_up()

            if is_new:
                owner = Lane.BACKGROUND, account.id
                job = self._queue.add_job(owner, build_follow_up, lane=Lane.BACKGROUND)
                self._publish_run(account, _Run(follow_up_id, job))
            url = url_for("submissions.show_run_result", run_id=follow_up_id)
            context = context | {"follow_up_url": url}
        return Markup(render_template(f"fragments/{template}.html", **context))

    def _share_run(self, account: Account, run: _Run) -> None:
        with self._lock:
            if run.id in self._shared_run_ids:
                return
            self._shared_run_ids.add(run.id)
        self._publish_run(account, run)

    def _publish_run(self, account: Account, run: _Run) -> None:
        token, request_globals = _build_token(account, run.id), dict(vars(g))

        @copy_current_request_context
        def store_html(job: Future[Fragment]) -> None:
            html = b""
            try:
                vars(g).update(request_globals)
                if not job.exception():
                    html = self._render_run(account, run).encode()
            finally:
                self._jobs.finish_status(token, html, SHARED_RUN_SECONDS if html else 0)

        self._jobs.publish_status(token, bytes)
        run.job.add_done_callback(store_html)


def _build_token(account: Account, run_id: str) -> str:
    return f"run:{run_id}:{account.role}:{account.id}"
