"""The append-only record of who changed grades, policies and enrollments."""

from collections.abc import Sequence
from datetime import UTC, datetime

from sqlalchemy import func, select

from judge.storage.database import Database
from judge.storage.records import MAX_ROW_ID, AuditEntry
from judge.storage.tables import assignments, audit_log, users
from judge.storage.users import IS_CURRENT_USER, ensure_users
from judge.text import escape_surrogates

_SELECT_ENTRIES = (
    select(
        *audit_log.c["time", "author", "action"],
        assignments.c.name,
        func.coalesce(users.c.identifier, ""),
        audit_log.c.detail,
    )
    .select_from(audit_log.outerjoin(assignments).outerjoin(users))
    .order_by(audit_log.c.id.desc())
)


class AuditLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add_entry(
        self,
        action: str,
        author: str = "",
        assignment: str | None = None,
        learner: str = "",
        detail: str = "",
    ) -> None:
        """Call this in the transaction of the change that it records."""
        self.add_entries(action, author, assignment, [(learner, detail)])

    def add_entries(
        self, action: str, author: str, assignment: str | None, changes: Sequence[tuple[str, str]]
    ) -> None:
        """Add an entry for each pair of a learner and a detail."""
        database = self._database
        with database.transaction():
            user_ids = ensure_users(database.connector, [name for name, _ in changes if name])
            assignment_id = None if assignment is None else database.ensure_assignment(assignment)
            rows = [
                {
                    "time": datetime.now(UTC),
                    "author": escape_surrogates(author),
                    "action": action,
                    "assignment_id": assignment_id,
                    "user_id": user_ids.get(learner),
                    "detail": escape_surrogates(detail),
                }
                for learner, detail in changes
            ]
            database.connector.insert_rows(audit_log, rows)

    def get_entries(
        self,
        assignment: str | None = None,
        learner: str | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> list[AuditEntry]:
        """Return the matching entries, newest first. None matches any value."""
        statement = _SELECT_ENTRIES.limit(limit).offset(min(offset, MAX_ROW_ID))
        if assignment is not None:
            statement = statement.where(assignments.c.name == assignment)
        if learner is not None:
            statement = statement.where(users.c.identifier == learner, IS_CURRENT_USER)
        return [AuditEntry(*row) for row in self._database.connector.fetch_rows(statement)]
