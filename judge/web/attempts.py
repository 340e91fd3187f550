"""Submit code and wait for its feedback, for the editor and for `judge submit` alike."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from flask import abort, g

from judge.course.model import Attempt
from judge.course.rules import SubmissionRefusedError
from judge.feedback.redact import for_learner
from judge.repair.eligibility import is_explanation_pending
from judge.results import Result
from judge.services.fair_queue import JobFuture, Lane
from judge.services.learner_records import AttemptRecord, ChallengeRecord, LearnerRecords
from judge.spec.model import Challenge
from judge.web.guards import enforce_rate_limit, get_arrival_time
from judge.web.site import assignment, background_runs

# Submissions up to this size cannot fill the disk, so the upload quota never blocks them.
QUOTA_THRESHOLD_BYTES = 20_000


class GradingState(NamedTuple):
    is_pending: bool
    preview_job: JobFuture[Result] | None  # while results are held


class AttemptFeedback(NamedTuple):
    record: ChallengeRecord
    attempt_record: AttemptRecord
    result: Result | None  # redacted; of the visible cases alone until results are released
    is_pending: bool


def submit_files(
    challenge: Challenge, files: dict[str, bytes], save_draft: Callable[[], None] = lambda: None
) -> Attempt:
    """Store the signed-in learner's attempt, and queue it."""
    if (total_bytes := sum(map(len, files.values()))) > QUOTA_THRESHOLD_BYTES:
        enforce_rate_limit("kilobytes of large files", cost=total_bytes // 1000)
    learner = g.account.id
    try:
        attempt = assignment.submissions.store_attempt(
            assignment.definition.get_submitter(learner),
            challenge,
            files,
            get_arrival_time(),
            save_draft,
            enrollment=g.course.enrollments[learner],
        )
    except SubmissionRefusedError as error:
        abort(403, str(error))
    is_held = True
    try:
        # The preview is enqueued first, so that its latency reveals nothing about hidden cases.
        if is_held := _is_held(challenge):
            _start_preview(attempt, challenge)
    finally:
        assignment.submissions.enqueue_attempt(attempt, challenge, is_held=is_held)
    return attempt


def wait_for_grading(challenge: Challenge, attempt: Attempt) -> GradingState:
    """Block briefly. While results are held, nothing here depends on the full run."""
    if _is_held(challenge):
        preview_job = _start_preview(attempt, challenge)
        return GradingState(not background_runs.wait_for_job(preview_job), preview_job)
    is_done = background_runs.wait_for_attempt(g.assignment.submissions, attempt, challenge)
    return GradingState(not is_done, None)


def load_feedback(challenge: Challenge, attempt: Attempt, state: GradingState) -> AttemptFeedback:
    is_pending, preview_job = state
    record = load_record(challenge)
    attempt_record = next(entry for entry in record.entries if entry.attempt.id == attempt.id)
    result = attempt_record.result
    if preview_job and not is_pending and not preview_job.exception():
        result = for_learner(_explain_preview(attempt, challenge, preview_job.result()))
    elif result and is_explanation_pending(challenge, result):  # such as after a restart
        g.assignment.submissions.enqueue_repair(attempt, challenge)
    return AttemptFeedback(record, attempt_record, result, is_pending)


def load_record(challenge: Challenge) -> ChallengeRecord:
    return LearnerRecords(g.assignment, g.account.id).by_challenge[challenge.name]


def _is_held(challenge: Challenge) -> bool:
    rules, now, _ = g.access
    if not rules.is_released(challenge.name, now):
        return True
    # Only slip days can postpone the release, and counting them requires the learner's attempts.
    max_slip_days = g.course.spec.slip_days
    return not (
        rules.is_released(challenge.name, now, max_slip_days) or load_record(challenge).released
    )


def _explain_preview(attempt: Attempt, challenge: Challenge, result: Result) -> Result:
    """Start the search on the visible cases, and return its result once there is one."""
    if not is_explanation_pending(challenge, result):
        return result
    job = background_runs.get_or_start_job(
        (attempt.id, challenge.digest, "repair"),
        (Lane.BACKGROUND, g.account.id),
        partial(assignment.submissions.explain_visible_cases, attempt, challenge, result),
        lane=Lane.BACKGROUND,
    )
    return job.result() if job.done() and not job.exception() else result


def _start_preview(attempt: Attempt, challenge: Challenge) -> JobFuture[Result]:
    """Return the job that grades only the visible cases."""
    task = partial(assignment.submissions.grade_visible_cases, attempt, challenge)
    return background_runs.get_or_start_job(
        (attempt.id, challenge.digest), g.account.id, task, category=challenge.digest
    )
