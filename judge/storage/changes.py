"""The log of changes that can affect a grade. It tells a process which cached values are outdated.

Writers are serialized, so the ids increase in commit order.
"""

from collections.abc import Collection
from typing import Literal, NamedTuple

from sqlalchemy import bindparam, func, select

from judge.storage.connection import Connector
from judge.storage.tables import assignments, attempts, changes, submitters, users

# "attempt": one attempt or its results. "manual": a rubric or manual grades.
ChangeType = Literal["assignment", "attempt", "manual"]
MAX_LOGGED_ATTEMPTS = 100  # a larger write is logged as one change to the assignment

_REVISION = (
    select(func.coalesce(func.max(changes.c.id), 0))
    .where(changes.c.assignment_id == assignments.c.id)
    .scalar_subquery()
)
_SELECT_REVISIONS = select(assignments.c.name, _REVISION).order_by(assignments.c.id)
_SELECT_REVISION = select(_REVISION).select_from(assignments).filter_by(id=bindparam("row_id"))
_SELECT_LAST_ID = select(func.coalesce(func.max(changes.c.id), 0))
_SELECT_CHANGES = (
    select(assignments.c.name, users.c.identifier)
    .select_from(
        changes.outerjoin(attempts)
        .outerjoin(submitters)
        .outerjoin(users)
        .join(
            assignments,
            assignments.c.id == func.coalesce(submitters.c.assignment_id, changes.c.assignment_id),
        )
    )
    .where(changes.c.id > bindparam("last_id"), changes.c.type != "manual")
    .distinct()
)


class Change(NamedTuple):
    assignment: str
    submitter_id: str | None  # None: it can affect any learner


class ChangeLog:
    def __init__(self, connector: Connector) -> None:
        self._connector = connector

    def add_change(self, assignment_id: int, change_type: ChangeType = "assignment") -> None:
        self._connector.insert_rows(
            changes, [{"assignment_id": assignment_id, "type": change_type}]
        )

    def add_attempt_changes(self, assignment_id: int, attempt_ids: Collection[int]) -> None:
        if len(attempt_ids) > MAX_LOGGED_ATTEMPTS:
            self.add_change(assignment_id)
            return
        row = {"assignment_id": assignment_id, "type": "attempt"}
        self._connector.insert_rows(changes, [row | {"attempt_id": id} for id in attempt_ids])

    def get_last_id(self) -> int:
        return int(self._connector.fetch_value(_SELECT_LAST_ID))

    def list_changes(self, last_id: int) -> list[Change]:
        """Return the distinct changes after `last_id`, except those of manual grading."""
        return [
            Change(*row) for row in self._connector.fetch_rows(_SELECT_CHANGES, last_id=last_id)
        ]

    def get_revision(self, assignment_id: int) -> int:
        """Return the id of the assignment's last change, or 0."""
        return int(self._connector.fetch_value(_SELECT_REVISION, row_id=assignment_id))

    def get_revisions(self) -> dict[str, int]:
        """Return `get_revision` for each assignment, by name, in creation order."""
        return dict(self._connector.fetch_rows(_SELECT_REVISIONS))
