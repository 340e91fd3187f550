"""Regrade in the background. The jobs share one long slot, so they do not delay learners.

The state is in the database, so every process of a site reports the same progress.
"""

import time
from collections.abc import Callable, Collection
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from judge.course.model import ClassGrades
from judge.course.score_changes import (
    ScoreChange,
    ScoresByLearner,
    collect_scores,
    find_score_changes,
)
from judge.services.fair_queue import Lane
from judge.services.grading import PendingResult, find_outdated_results
from judge.services.grading_jobs import AttemptJob
from judge.services.submissions import SubmissionService
from judge.spec.model import Challenge

QUEUE_OWNER = ("regrade",)
SETTING_NAME = "regrade"


class RegradeSummary(Struct, frozen=True):
    start_time: float = 0
    result_count: int = 0
    score_changes: list[ScoreChange] | None = None  # None until the regrade has finished


class RegradeService:
    def __init__(
        self, submissions: SubmissionService, compute_class_grades: Callable[[], ClassGrades]
    ) -> None:
        self._gradebook = submissions.gradebook
        self._jobs = submissions.jobs
        self._compute_class_grades = compute_class_grades
        self._status_token = f"regrade:{self._gradebook.name}"

    @property
    def start_time(self) -> float:
        """When any process last started a regrade, or 0."""
        return self._load_summary().start_time

    @property
    def started(self) -> bool:
        """Whether the last regrade is running or finished, as opposed to interrupted."""
        return bool(self.remaining_count) or self._load_summary().score_changes is not None

    @property
    def count(self) -> int:
        return self._load_summary().result_count

    @property
    def score_changes(self) -> list[ScoreChange]:
        return self._load_summary().score_changes or []

    @property
    def remaining_count(self) -> int:
        """The number of unfinished jobs, including the one that computes `score_changes`."""
        return int(self._jobs.find_status(self._status_token) or 0)

    def count_outdated(self, challenges: Collection[Challenge]) -> int:
        """Return the number of results that are missing or outdated, and not queued."""
        versions = {
            challenge.name: self._jobs.grader.get_versions(challenge) for challenge in challenges
        }
        return self._gradebook.count_outdated_results(versions)

    def find_pending(self, challenges: Collection[Challenge]) -> list[PendingResult]:
        """Return the outdated results, except those of attempts that are already queued."""
        outdated_results = find_outdated_results(
            self._gradebook, self._jobs.grader, list(challenges), self._gradebook.get_attempts()
        )
        stored_versions = self._gradebook.get_reusable_versions()
        return [
            pending
            for pending in outdated_results
            if (key := (pending.attempt.id, pending.challenge.name)) in stored_versions
            or not self._jobs.store.is_leased(*key)
        ]

    def start(self, challenges: Collection[Challenge]) -> None:
        """Do nothing if a regrade of this assignment is running in any process."""
        last_attempt_id = max((attempt.id for attempt in self._gradebook.get_attempts()), default=0)
        previous_scores = collect_scores(self._compute_class_grades())
        remaining_results = self.find_pending(challenges)
        summary = RegradeSummary(time.time(), len(remaining_results))
        with self._gradebook.transaction():
            if self.remaining_count:
                return
            self._gradebook.set_setting(SETTING_NAME, summary)
            self._jobs.publish_status(
                self._status_token, lambda: b"%d" % (len(remaining_results) + 1)
            )

        def regrade_next_attempt() -> None:
            attempt, challenge, _ = remaining_results[-1]
            self._jobs.regrade_attempt(AttemptJob(self._gradebook, attempt, challenge))
            remaining_results.pop()

        # One owner's jobs run in order, one at a time.
        remaining_results.reverse()
        record_changes = partial(self._record_changes, summary, previous_scores, last_attempt_id)
        for _ in range(summary.result_count):
            self._jobs.queue.add_job(QUEUE_OWNER, regrade_next_attempt, lane=Lane.LONG)
        self._jobs.queue.add_job(QUEUE_OWNER, record_changes, lane=Lane.LONG)

    def _record_changes(
        self, summary: RegradeSummary, previous_scores: ScoresByLearner, last_attempt_id: int
    ) -> None:
        try:
            # Exclude the changes caused by attempts submitted during the regrade.
            resubmitted = {
                (attempt.learner, name)
                for attempt in self._gradebook.get_attempts()
                if attempt.id > last_attempt_id
                for name in attempt.challenges
            }
            scores = collect_scores(self._compute_class_grades())
            score_changes = [
                change
                for change in find_score_changes(previous_scores, scores)
                if (change.learner, change.challenge) not in resubmitted
            ]
            self._gradebook.set_setting(SETTING_NAME, replace(summary, score_changes=score_changes))
        finally:
            self._jobs.finish_status(self._status_token)

    def _load_summary(self) -> RegradeSummary:
        return self._gradebook.get_setting(SETTING_NAME, RegradeSummary, RegradeSummary())
