"""Line items, and the outbox that holds the latest score for each of their learners."""

import time
from collections.abc import Collection, Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import bindparam, select

from judge.lms.lti.model import Score
from judge.storage.database import Database
from judge.storage.tables import lti_line_items, lti_scores

ScoreKey = tuple[int, str]  # the line item's id, and the subject
_KEY_PARAMETERS: dict[str, object] = {
    "line_item_id": bindparam("key_id"),
    "subject": bindparam("key_subject"),
}


class LineItem(Struct, frozen=True):
    id: int
    context_id: int
    url: str
    assignment: str
    is_listed: bool


class OutboxEntry(Struct, frozen=True):
    line_item_id: int
    subject: str
    learner: str
    points: float | None
    max_points: float
    timestamp: float
    next_attempt: float | None
    failure_count: int
    error: str

    @property
    def key(self) -> ScoreKey:
        return self.line_item_id, self.subject

    @property
    def score(self) -> Score:
        return Score(self.points, self.max_points)

    @property
    def status(self) -> str:
        return "sent" if self.next_attempt is None else "failed" if self.error else "pending"


class ScoreOutbox:
    def __init__(self, database: Database) -> None:
        self._connector = database.connector

    def get_line_items(self) -> dict[int, LineItem]:
        rows = self._connector.fetch_rows(select(lti_line_items).order_by(lti_line_items.c.id))
        return {row.id: LineItem(*row) for row in rows}

    def save_launched_line_item(self, context_id: int, url: str, assignment: str) -> bool:
        """Return whether it is new. A link's assignment takes precedence over the item's tag."""
        key = {"context_id": context_id, "url": url}
        with self._connector.transaction():
            if self._connector.execute(
                lti_line_items.update().filter_by(**key).values(assignment=assignment)
            ):
                return False
            row = key | {"assignment": assignment, "is_listed": False}
            self._connector.insert_rows(lti_line_items, [row])
        return True

    def save_listed_line_items(self, context_id: int, listing: Mapping[str, str | None]) -> None:
        """`listing` has the assignment of each URL. An item that has left it is deleted."""
        connector = self._connector
        with connector.transaction():
            items = {
                item.url: item
                for item in self.get_line_items().values()
                if item.context_id == context_id
            }
            for url, item in items.items():
                if url in listing and not item.is_listed:
                    connector.execute(lti_line_items.update().filter_by(id=item.id), is_listed=True)
                elif url not in listing and item.is_listed:
                    connector.execute(lti_scores.delete().filter_by(line_item_id=item.id))
                    connector.execute(lti_line_items.delete().filter_by(id=item.id))
            rows = [
                {"context_id": context_id, "url": url, "assignment": assignment, "is_listed": True}
                for url, assignment in listing.items()
                if assignment and url not in items
            ]
            connector.insert_rows(lti_line_items, rows)

    def get_entries(self) -> dict[ScoreKey, OutboxEntry]:
        entries = (OutboxEntry(*row) for row in self._connector.fetch_rows(select(lti_scores)))
        return {entry.key: entry for entry in entries}

    def get_due_entries(self, line_item_ids: Collection[int], limit: int) -> list[OutboxEntry]:
        columns = lti_scores.c
        statement = (
            select(lti_scores)
            .where(columns.next_attempt <= time.time(), columns.line_item_id.in_(line_item_ids))
            .order_by(columns.failure_count, columns.next_attempt)
            .limit(limit)
        )
        return [OutboxEntry(*row) for row in self._connector.fetch_rows(statement)]

    def enqueue_scores(self, scores: Mapping[ScoreKey, tuple[str, Score]]) -> None:
        """`scores` has each key's learner and score. The timestamps continue to increase."""
        columns = {"next_attempt": time.time(), "failure_count": 0, "error": ""}
        with self._connector.transaction():
            line_item_ids = self.get_line_items().keys()  # another process may have deleted one
            rows = [
                {"line_item_id": id, "subject": subject, "timestamp": 0, "learner": learner}
                | {"points": score.points, "max_points": score.max_points, **columns}
                for (id, subject), (learner, score) in scores.items()
                if id in line_item_ids
            ]
            update = ["learner", "points", "max_points", *columns]
            self._connector.upsert_rows(lti_scores, rows, update)

    def delete_entries(self, entries: Iterable[OutboxEntry]) -> None:
        """Keep an entry that was claimed after it was read: its score may be in the LMS."""
        statement = lti_scores.delete().filter_by(**_KEY_PARAMETERS, timestamp=bindparam("time"))
        self._connector.execute_many(
            statement,
            [
                {"key_id": entry.line_item_id, "key_subject": entry.subject}
                | {"time": entry.timestamp}
                for entry in entries
            ],
        )

    def requeue_entries(self, keys: Iterable[ScoreKey]) -> None:
        statement = lti_scores.update().filter_by(**_KEY_PARAMETERS)
        self._connector.execute_many(
            statement.values(next_attempt=time.time(), failure_count=0, error=""),
            [{"key_id": id, "key_subject": subject} for id, subject in keys],
        )

    def claim_entry(self, entry: OutboxEntry, lease_seconds: float) -> OutboxEntry | None:
        """Assign the next timestamp. Return None if the entry has changed since it was read."""
        now = time.time()
        # Moodle compares whole seconds, and rejects a timestamp that is not later than the last.
        values = {"timestamp": max(now, entry.timestamp + 1), "next_attempt": now + lease_seconds}
        return replace(entry, **values) if self._update_entry(entry, **values) else None

    def record_delivery(self, claimed_entry: OutboxEntry) -> None:
        self._update_entry(claimed_entry, next_attempt=None, failure_count=0, error="")

    def record_failure(self, claimed_entry: OutboxEntry, error: str, next_attempt: float) -> None:
        count = claimed_entry.failure_count + 1
        self._update_entry(
            claimed_entry, next_attempt=next_attempt, failure_count=count, error=error
        )

    def _update_entry(self, entry: OutboxEntry, **values: object) -> bool:
        """Compare and swap, so that a score that was enqueued meanwhile stays pending."""
        names = ("line_item_id", "subject", "points", "max_points", "timestamp", "next_attempt")
        update = lti_scores.update().filter_by(**{name: getattr(entry, name) for name in names})
        return bool(self._connector.execute(update.values(values)))
