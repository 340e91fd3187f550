"""Class statistics for the staff overview page."""

import logging
import statistics
import textwrap
import threading
import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from judge.course.model import AssignmentGrade, Attempt, ClassGrades
from judge.course.term import TermGrade
from judge.reports.analysis import FailureGroup, get_display_status, group_failures
from judge.results import Result
from judge.services.courses import Assignment
from judge.services.site_assignments import SiteAssignment
from judge.services.site_users import SiteUser
from judge.spec.model import Challenge

RECENT_ATTEMPT_COUNT = 5
MAX_MISTAKES = 12  # for each challenge
MAX_CPU_FRACTION = 0.05  # of the server's time, spent on refreshing open overview pages
MAX_SYNCHRONOUS_LEARNERS = 250  # a larger class's statistics are computed in the background

logger = logging.getLogger(__name__)


class ChallengeSummary(NamedTuple):
    challenge: Challenge
    submitted_count: int
    passed: int
    mistakes: dict[str, FailureGroup]  # the most frequent first, by the `mistake` filter's value


class RecentAttempt(NamedTuple):
    attempt: Attempt
    learner_name: str
    result: Result | None


class RowFacts(NamedTuple):
    """What a table of learners can filter and sort by, beyond the roster."""

    tags: Mapping[str, Collection[str]]  # by filter name
    sort_values: Mapping[str, float | None]  # by sort key


class Overview(NamedTuple):
    learner_count: int
    submitted_count: int
    attempts: int
    median: float | None
    max_total: float
    stale: int  # results that a regrade would replace
    challenge_summaries: list[ChallengeSummary]
    recent: list[RecentAttempt]
    row_facts: dict[str, RowFacts]  # by learner
    mistake_labels: dict[str, str]  # by the value of the `mistake` filter


def build_overview(assignment: SiteAssignment, user: SiteUser) -> Overview:
    """Summarize the learners whom `user` may access."""
    class_grades, gradebook = assignment.compute_class_grades(user), assignment.gradebook
    grades = class_grades.grades
    totals = [grade.total for grade in grades if grade.total is not None]
    submitter_ids = None
    if user.sections:
        get_submitter_ids = assignment.definition.get_submitter_ids
        submitter_ids = {id for grade in grades for id in get_submitter_ids(grade.learner)}
    recent = []
    for attempt in gradebook.get_recent_attempts(RECENT_ATTEMPT_COUNT, submitter_ids):
        records = gradebook.get_current_results(attempt.learner, summary=True)
        record = records.get((attempt.id, attempt.challenges[0]))
        name = assignment.get_learner_name(attempt.learner)
        recent.append(RecentAttempt(attempt, name, record.result if record else None))
    summaries = [
        _summarize_challenge(class_grades, challenge) for challenge in class_grades.challenges
    ]
    mistakes_by_index, mistake_labels = defaultdict(list), {}
    for summary in summaries:
        for key, group in summary.mistakes.items():
            label = group.label or textwrap.shorten(group.message, 50, placeholder="…")
            mistake_labels[key] = f"{summary.challenge.name}: {label} ({len(group.learners)})"
            for index in group.learners:
                mistakes_by_index[index].append(key)
    return Overview(
        learner_count=len(grades),
        submitted_count=len(grades) - len(class_grades.missing),
        attempts=gradebook.count_attempts(submitter_ids),
        median=statistics.median(totals) if totals else None,
        max_total=grades[0].max_total if grades else 0,
        stale=assignment.regrade.count_outdated(assignment.challenges.values()),
        challenge_summaries=summaries,
        recent=recent,
        row_facts={
            grade.learner: _build_row_facts(grade, mistakes_by_index[index])
            for index, grade in enumerate(grades)
        },
        mistake_labels=mistake_labels,
    )


def _build_row_facts(grade: AssignmentGrade, mistakes: list[str]) -> RowFacts:
    parts = grade.challenge_grades.values()
    conditions = {
        get_display_status(grade): True,
        "late": any(part.late for part in parts),
        "overridden": grade.override or any(part.override for part in parts),
        "excused": grade.is_excused,
        "manual": any(part.points is None and part.result.score is not None for part in parts),
    }
    statuses = [status for status, is_met in conditions.items() if is_met]
    points = {
        f"challenge:{name}": part.result.score if part.points is None else part.points
        for name, part in grade.challenge_grades.items()
    }
    return RowFacts({"status": statuses, "mistake": mistakes}, {"total": grade.total, **points})


def build_term_row_facts(grade: TermGrade) -> RowFacts:
    """A learner has a status if any of their assignments has it."""
    scores = grade.assignments
    statuses: set[str] = {score.status for score in scores.values()}
    statuses.update("late" for score in scores.values() if score.late)
    totals = {f"assignment:{name}": score.total for name, score in scores.items()}
    return RowFacts(
        {"status": statuses}, {"total": grade.percent, "slip": grade.slip_days_left, **totals}
    )


def _summarize_challenge(class_grades: ClassGrades, challenge: Challenge) -> ChallengeSummary:
    results = [grade.challenge_grades[challenge.name].result for grade in class_grades.grades]
    statuses = [result.status for result in results]
    submitted_count = len(statuses) - statuses.count("missing")
    mistakes = {
        f"{challenge.name}:{group.label or results[group.learners[0]].behaviour[:12]}": group
        for group in group_failures(results)[:MAX_MISTAKES]
    }
    return ChallengeSummary(challenge, submitted_count, statuses.count("passed"), mistakes)


class OverviewCache:
    """The latest overviews, refreshed so that no page waits for a large class's statistics."""

    def __init__(self) -> None:
        # By the assignment's name and the sections; each value has the snapshot that it describes.
        self._overviews: dict[tuple[str, tuple[str, ...]], tuple[Assignment, Overview]] = {}
        self._refresh_lock = threading.Lock()
        self._next_refresh_time = 0.0

    def get_overview(
        self, assignment: SiteAssignment, user: SiteUser, learner_count: int, is_poll: bool
    ) -> Overview | None:
        """Return None until a large class's first overview is ready. Only a poll starts that."""
        key = assignment.name, user.sections
        snapshot, overview = self._overviews.get(key, (None, None))
        if snapshot is not assignment.definition:  # a learner may have changed section
            overview = None
        is_due = overview is None or time.monotonic() >= self._next_refresh_time
        if learner_count <= MAX_SYNCHRONOUS_LEARNERS:
            return self._refresh_overview(assignment, user) if is_due or not is_poll else overview
        if is_poll and is_due and self._refresh_lock.acquire(blocking=False):
            arguments = assignment, user
            threading.Thread(target=self._refresh_and_unlock, args=arguments, daemon=True).start()
        return overview

    def _refresh_overview(self, assignment: SiteAssignment, user: SiteUser) -> Overview:
        start_time = time.thread_time()
        overview = build_overview(assignment, user)
        self._overviews[assignment.name, user.sections] = assignment.definition, overview
        cpu_seconds = time.thread_time() - start_time
        self._next_refresh_time = time.monotonic() + cpu_seconds / MAX_CPU_FRACTION
        return overview

    def _refresh_and_unlock(self, assignment: SiteAssignment, user: SiteUser) -> None:
        try:
            self._refresh_overview(assignment, user)
        except Exception as error:
            logger.error("Could not compute the statistics of %s: %s", assignment.title, error)
        finally:
            self._refresh_lock.release()
