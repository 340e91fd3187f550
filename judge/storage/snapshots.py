"""Copy a database of either engine to a SQLite file, without blocking its writers."""

import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import inspect

from judge.errors import InputError, JudgeError
from judge.files import PRIVATE_FILE_MODE
from judge.storage.connection import Connector, PostgresqlConnector, SqliteConnector
from judge.storage.engines import copy_rows
from judge.storage.records import DATABASE_FILE
from judge.storage.schema import is_schema_current, prepare_sqlite


def require_current_schema(directory: Path, url: str | None) -> None:
    """Raise InputError if opening the database would create or migrate it."""
    path = directory / DATABASE_FILE
    if not url and not path.is_file():
        return  # it has moved to PostgreSQL, which opening it reports
    with (
        closing(PostgresqlConnector(url) if url else SqliteConnector(path)) as connector,
        connector.connect() as connection,
    ):
        if not is_schema_current(connection):
            raise InputError(
                f"{connector.location} holds no gradebook of this release. If another release "
                "wrote it, back it up with that release, or migrate it with `judge serve` first."
            )


def require_empty_database(url: str) -> None:
    with closing(PostgresqlConnector(url)) as connector, connector.connect() as connection:
        if inspect(connection).get_table_names():
            raise InputError(f"{connector.location} has tables. Give --database an empty database.")


def write_snapshot(source: Connector, path: Path) -> None:
    """Write the committed state of one instant to the new file `path`, and check its integrity."""
    path.touch(PRIVATE_FILE_MODE, exist_ok=False)
    try:
        if isinstance(source, SqliteConnector):
            with (
                closing(sqlite3.connect(source.path)) as source_connection,
                closing(sqlite3.connect(path)) as target_connection,
            ):
                source_connection.backup(target_connection)  # one step, so one read transaction
        else:
            _copy_postgresql(source, path)
        with closing(sqlite3.connect(path)) as connection:
            (result,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
    except sqlite3.Error as error:
        raise JudgeError(f"Could not copy {source.location}: {error}.") from error
    if result != "ok":
        raise JudgeError(f"{source.location} is damaged, so no backup was written: {result}")


def _copy_postgresql(source: Connector, path: Path) -> None:
    with closing(SqliteConnector(path)) as target, source.connect() as connection:
        prepare_sqlite(target)
        connection.exec_driver_sql("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        try:
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            copy_rows(connection, target)
        finally:
            connection.rollback()
