"""Move learners' data from one assignment to another of the same course."""

from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import Table, bindparam, select

from judge.course.model import Attempt
from judge.storage import tables
from judge.storage.gradebook import Gradebook
from judge.storage.submitters import write_submitters
from judge.storage.tables import attempt_sources, attempts
from judge.storage.users import ensure_users

_ADJUSTMENT_TABLES = (tables.overrides, tables.comments)
_PROGRESS_TABLES = (tables.drafts, tables.sections_read)
_ACCESS_TABLES = (tables.accounts, tables.links, tables.sessions, tables.api_tokens)


def transfer_work(
    source: Gradebook,
    target: Gradebook,
    moved_attempts: Sequence[Attempt],
    challenges: Collection[str],
) -> None:
    """Move `moved_attempts` with their results, and the other rows of `challenges`.

    `target` must have no learner data. The challenge "" selects whole-assignment adjustments.
    """
    connector = source.connector
    with source.transaction():
        learners = {attempt.learner for attempt in moved_attempts}
        submitters = {
            key: entry for key, entry in source.get_submitters().items() if key in learners
        }
        submitter_ids = write_submitters(target, submitters)
        rows = [
            {"row_id": attempt.id, "submitter_id": submitter_ids[attempt.learner]}
            for attempt in moved_attempts
        ]
        for id_column in (attempts.c.id, attempt_sources.c.attempt_id):
            update = id_column.table.update().where(id_column == bindparam("row_id"))
            connector.execute_many(update, rows)
        for table in (*_ADJUSTMENT_TABLES, *_PROGRESS_TABLES, tables.rubrics):
            update = table.update().where(
                table.c.assignment_id == source.assignment_id, table.c.challenge.in_(challenges)
            )
            connector.execute(update.values(assignment_id=target.assignment_id))
        source.log_change()
        target.log_change()


def reassign_adjustments(gradebook: Gradebook, new_ids: Mapping[str, Sequence[str]]) -> None:
    """Give the overrides and comments of each learner id to every one of its `new_ids`."""
    _reassign_rows(gradebook, _ADJUSTMENT_TABLES, new_ids)


def reassign_accounts(gradebook: Gradebook, new_ids: Mapping[str, str]) -> None:
    """Give the links, sessions and drafts of each learner id to its new id."""
    id_lists = {old_id: [new_id] for old_id, new_id in new_ids.items()}
    _reassign_rows(gradebook, (*_ACCESS_TABLES, *_PROGRESS_TABLES), id_lists)


def _reassign_rows(
    gradebook: Gradebook, user_tables: Sequence[Table], new_ids: Mapping[str, Sequence[str]]
) -> None:
    """Every row is deleted before any is inserted, since a new id can be another's old one."""
    connector = gradebook.connector
    with gradebook.transaction():
        identifiers = [name for old_id, names in new_ids.items() for name in (old_id, *names)]
        user_ids = ensure_users(connector, identifiers)
        targets = {user_ids[old_id]: names for old_id, names in new_ids.items()}
        for table in user_tables:
            scope = {"assignment_id": gradebook.assignment_id} if "assignment_id" in table.c else {}
            columns = [column for column in table.c if column is not table.autoincrement_column]
            statement = select(*columns).filter_by(**scope).order_by(*table.primary_key)
            rows = [row for row in connector.fetch_rows(statement) if row.user_id in targets]
            connector.execute_many(
                table.delete().filter_by(**scope, user_id=bindparam("row_id")),
                [{"row_id": user_id} for user_id in {row.user_id for row in rows}],
            )
            new_rows = [
                row._asdict() | {"user_id": user_ids[name]}
                for row in rows
                for name in targets[row.user_id]
            ]
            connector.upsert_rows(table, new_rows)
        gradebook.log_change()
