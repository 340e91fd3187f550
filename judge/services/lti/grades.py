"""Reconcile the released grades with the outbox, and deliver the outbox to the platforms.

Nothing that changes a grade calls this module. It compares, so every source of change is covered.
"""

import random
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from typing import NamedTuple

from judge.course.term import AssignmentScore
from judge.lms.lti.model import Score
from judge.lms.lti.transport import TIMEOUT_SECONDS, ServiceError
from judge.services.lti.platforms import PlatformService
from judge.services.site_users import SiteUser
from judge.services.term_grades import compute_term_grades
from judge.storage.lti_members import MemberStore
from judge.storage.lti_scores import LineItem, OutboxEntry, ScoreOutbox

LEASE_SECONDS = 3 * TIMEOUT_SECONDS  # a request, a new access token and the request again
FIRST_RETRY_SECONDS = 5
MAX_RETRY_SECONDS = 900
MAX_OUTAGE_RETRY_SECONDS = 120
BATCH_SIZE = 200


class DeliveryRow(NamedTuple):
    entry: OutboxEntry
    assignment: str
    name: str


class GradeService:
    def __init__(self, platforms: PlatformService) -> None:
        self._platforms = platforms
        self._site = platforms.site
        self.outbox = ScoreOutbox(self._site.database)
        self._outage_counts: defaultdict[int, int] = defaultdict(int)  # consecutive, by platform

    def reconcile_grades(self) -> None:
        """Enqueue each released grade that differs from the outbox's, and withdraw held ones."""
        entries, line_items = self.outbox.get_entries(), self.outbox.get_line_items().values()
        learners_by_context = self._get_learners_by_context(
            {item.context_id for item in line_items}
        )
        scores = self._compute_scores(
            {learner for learners in learners_by_context.values() for learner in learners.values()}
        )
        changes, obsolete_entries = {}, []
        for item in line_items:
            for subject, learner in learners_by_context[item.context_id].items():
                entry = entries.pop((item.id, subject), None)
                score = _select_score(scores.get(learner, {}).get(item.assignment), entry)
                if score is None and entry:
                    obsolete_entries.append(entry)
                elif score and not (entry and (entry.learner, entry.score) == (learner, score)):
                    changes[item.id, subject] = learner, score
        # The remaining entries are those of dropped learners, whom the LMS would reject.
        self.outbox.delete_entries([*obsolete_entries, *entries.values()])
        if changes:
            self.outbox.enqueue_scores(changes)

    def deliver_scores(self, should_stop: Callable[[], bool]) -> None:
        """Send up to BATCH_SIZE entries that are due."""
        store = self._platforms.store
        contexts, paused_ids = store.get_contexts(), store.get_paused_platform_ids()
        line_items = {
            id: item
            for id, item in self.outbox.get_line_items().items()
            if item.context_id in contexts
            and contexts[item.context_id].platform_id not in paused_ids
        }
        for entry in self.outbox.get_due_entries(line_items.keys(), BATCH_SIZE):
            if should_stop():
                return
            item = line_items[entry.line_item_id]
            platform_id = contexts[item.context_id].platform_id
            if platform_id not in store.get_paused_platform_ids():
                self._deliver_entry(entry, item, platform_id)

    def list_deliveries(self, user: SiteUser) -> list[DeliveryRow]:
        """Return the entries of the learners whom `user` may access."""
        enrollments = {
            entry.learner: entry for entry in self._site.get_course().list_enrollments(user)
        }
        line_items = self.outbox.get_line_items()
        return [
            DeliveryRow(entry, item.assignment, enrollments[entry.learner].name or entry.learner)
            for entry in self.outbox.get_entries().values()
            if entry.learner in enrollments and (item := line_items.get(entry.line_item_id))
        ]

    def resend_scores(self, user: SiteUser, assignment: str | None) -> int:
        """Queue all of `assignment`'s scores or, with None, the failed ones. Return the count."""
        keys = [
            row.entry.key
            for row in self.list_deliveries(user)
            if (row.assignment == assignment if assignment else row.entry.status == "failed")
        ]
        with self._site.database.transaction():
            self.outbox.requeue_entries(keys)
            for platform_id in self._platforms.store.get_paused_platform_ids():
                self._platforms.store.pause_platform(platform_id, 0)
            detail = f"resent {len(keys)} grades of {assignment or 'any assignment'}"
            self._site.audit_log.add_entry("lms", user.name, detail=detail)
        return len(keys)

    def record_outage(self, platform_id: int, error: ServiceError) -> None:
        """Make no request to the platform, from any process, until the backoff has elapsed."""
        delay = _compute_backoff(self._outage_counts[platform_id], MAX_OUTAGE_RETRY_SECONDS)
        self._outage_counts[platform_id] += 1
        until = time.time() + max(delay, error.retry_seconds)
        self._platforms.store.pause_platform(platform_id, until)

    def _deliver_entry(self, entry: OutboxEntry, item: LineItem, platform_id: int) -> None:
        # The grade may have changed, or be held again, since it was enqueued.
        scores = self._compute_scores([entry.learner]).get(entry.learner)
        score = None if scores is None else _select_score(scores.get(item.assignment), entry)
        if score is None:
            self.outbox.delete_entries([entry])
        elif score != entry.score:
            self.outbox.enqueue_scores({entry.key: (entry.learner, score)})
        elif claimed := self.outbox.claim_entry(entry, LEASE_SECONDS):
            client = self._platforms.get_client(platform_id)
            try:
                client.post_score(item.url, entry.subject, score, claimed.timestamp)
            except ServiceError as error:
                delay = 0.0
                if error.is_outage:
                    self.record_outage(platform_id, error)
                else:
                    delay = _compute_backoff(entry.failure_count, MAX_RETRY_SECONDS)
                next_attempt = time.time() + max(delay, error.retry_seconds)
                self.outbox.record_failure(claimed, str(error), next_attempt)
            else:
                self._outage_counts[platform_id] = 0
                self.outbox.record_delivery(claimed)

    def _compute_scores(self, learners: Collection[str]) -> dict[str, dict[str, AssignmentScore]]:
        """Return what each enrolled learner sees on the site, by assignment."""
        for name in (course := self._site.get_course()).assignments:
            self._site.find_assignment(course, name)  # reloads what another process regraded
        definition = self._site.get_course().definition
        learners = [learner for learner in learners if learner in definition.enrollments]
        grades = compute_term_grades(definition, learners, released_only=True) if learners else []
        return {grade.learner: grade.assignments for grade in grades}

    def _get_learners_by_context(self, context_ids: set[int]) -> defaultdict[int, dict[str, str]]:
        """Return the id of each enrolled learner, by context and subject."""
        store, members = self._platforms.store, MemberStore(self._site.database)
        snapshot = self._platforms.get_snapshot()
        learners: defaultdict[int, dict[str, str]] = defaultdict(dict)
        for id, context in store.get_contexts().items():
            if id in context_ids and (platform := snapshot.platforms.get(context.platform_id)):
                identities = members.get_identities(platform.issuer)
                learners[id] = {
                    member.subject: identity.account.id
                    for member in members.get_memberships([id])
                    if member.role == "learner"
                    and (identity := identities.get((member.subject, "learner")))
                    and identity.account.id in snapshot.course.enrollments
                }
        return learners


def _select_score(current: AssignmentScore | None, entry: OutboxEntry | None) -> Score | None:
    """Return what the LMS should hold. None means that it needs nothing from the outbox."""
    if current and current.total is not None and current.max_total > 0:
        return Score(round(max(current.total, 0), 5), round(current.max_total, 5))
    if entry is None or not entry.timestamp:
        return None
    is_delivered = entry.next_attempt is None
    if current is None:  # removing an assignment from the site leaves its grades in the LMS
        return entry.score if is_delivered else None
    if current.status == "ungraded":  # the last released grade stands until the next is known
        return entry.score
    return Score(None, entry.max_points)


def _compute_backoff(failure_count: int, max_seconds: float) -> float:
    seconds = min(FIRST_RETRY_SECONDS * 2.0 ** min(failure_count, 20), max_seconds)
    return seconds * random.uniform(0.8, 1)
