"""Create the schema in an empty database, or migrate an older one, in one transaction."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from sqlalchemy import Column, Connection, MetaData, String, Table, exc, inspect, select

from judge.errors import InputError, JudgeError
from judge.files import PRIVATE_FILE_MODE
from judge.progress import show_elapsed_time
from judge.storage import tables
from judge.storage.connection import Connector, PostgresqlConnector, SqliteConnector
from judge.storage.permissions import restrict_to_owner

# PRAGMA user_version. Format 1 had no Alembic revision, and its release refuses any higher value.
SQLITE_FORMAT = 2
_FORMAT_1 = "format-1"

_version_table = Table(
    tables.VERSION_TABLE, MetaData(), Column("version_num", String(32), primary_key=True)
)


def prepare_sqlite(connector: SqliteConnector) -> None:
    """Bring the file to the current schema. A file that is not a gradebook is left unmodified."""
    with connector.connect() as connection:
        is_current = is_schema_current(connection)
        if not is_current:
            connection.exec_driver_sql("BEGIN")  # one snapshot, despite a concurrent migration
            _read_revision(connector, connection)
            connection.rollback()
        connector.enable_write_ahead_log()
        restrict_to_owner(connector.path)
        if is_current:
            return
        # A batch migration drops and recreates a table, which must not affect its child rows.
        connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
        try:
            with connector.transaction():
                _upgrade_sqlite(connector, connection)
        finally:
            connection.exec_driver_sql("PRAGMA foreign_keys = ON")


def prepare_postgresql(connector: PostgresqlConnector, populate: Callable[[], None]) -> None:
    """Bring the database to the current schema. `populate` shares a new schema's transaction."""
    with connector.connect() as connection:
        if is_schema_current(connection):
            return
        with connector.transaction():
            # `populate` may first migrate a large SQLite file.
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            revision = _read_revision(connector, connection)
            if revision is None:
                _check_encoding(connector, connection)
                _create_schema(connection)
                populate()
            elif revision != tables.SCHEMA_REVISION:
                run_migrations(connection)


def is_schema_current(connection: Connection) -> bool:
    try:
        return connection.scalar(select(_version_table)) == tables.SCHEMA_REVISION
    except (exc.OperationalError, exc.ProgrammingError):  # there is no version table
        return False


def run_migrations(connection: Connection, revision: str = "head") -> None:
    from alembic import command

    from judge.storage.migrations import build_config

    with show_elapsed_time("Migrating the gradebook"):
        command.upgrade(build_config(connection), revision)


def _upgrade_sqlite(connector: SqliteConnector, connection: Connection) -> None:
    revision = _read_revision(connector, connection)  # another process may have held the lock
    if revision == tables.SCHEMA_REVISION:
        return
    if revision is None:
        _create_schema(connection)
    else:
        _write_backup(connector.path, revision)
        run_migrations(connection)
        if violations := connection.exec_driver_sql("PRAGMA foreign_key_check").all():
            raise InputError(
                f"{connector.location} was not migrated: its table {violations[0][0]} refers to "
                f"a missing row of {violations[0][2]}. Restore it from a copy."
            )
    connection.exec_driver_sql(f"PRAGMA user_version = {SQLITE_FORMAT}")


def _read_revision(connector: Connector, connection: Connection) -> str | None:
    """Return None for an empty database. Raise InputError for one that cannot be migrated."""
    table_names = set(inspect(connection).get_table_names())
    is_sqlite = isinstance(connector, SqliteConnector)
    file_format = connection.exec_driver_sql("PRAGMA user_version").scalar_one() if is_sqlite else 0
    revision: str | None = None
    if tables.VERSION_TABLE in table_names:
        revision = connection.scalar(select(_version_table))
    if file_format > SQLITE_FORMAT or (revision or "") > tables.SCHEMA_REVISION:
        raise InputError(f"{connector.location} was written by a later release. Upgrade the judge.")
    if revision or not table_names:
        return revision
    if file_format == 1 and table_names >= {"people", "attempts", "remarks"}:
        return _FORMAT_1
    remedy = "Choose another --out." if is_sqlite else "Give --database an empty database."
    raise InputError(f"{connector.location} is not a gradebook. {remedy}")


def _create_schema(connection: Connection) -> None:
    tables.metadata.create_all(connection, checkfirst=False)
    _version_table.create(connection)
    connection.execute(_version_table.insert().values(version_num=tables.SCHEMA_REVISION))
    connection.execute(tables.course.insert().values(id=1, revision=0))


def _check_encoding(connector: Connector, connection: Connection) -> None:
    encoding = connection.exec_driver_sql("SHOW server_encoding").scalar_one()
    if encoding not in ("UTF8", "SQL_ASCII"):
        raise InputError(
            f"{connector.location} has the encoding {encoding}, which cannot hold every name. "
            "Create the database with: createdb --encoding UTF8 --template template0 NAME"
        )


def _write_backup(path: Path, revision: str) -> None:
    """The caller holds the write lock, so the copy has every commit."""
    backup_path = path.with_name(f"{path.stem}-{revision}.backup")
    partial_path = backup_path.with_suffix(".partial")  # a fixed name, so kills leave at most one
    try:
        partial_path.unlink(missing_ok=True)
        partial_path.touch(PRIVATE_FILE_MODE)
        with (
            closing(sqlite3.connect(path)) as source,
            closing(sqlite3.connect(partial_path)) as target,
        ):
            target.execute("PRAGMA journal_mode = OFF")
            source.backup(target)
        partial_path.replace(backup_path)
    except (OSError, sqlite3.Error) as error:
        partial_path.unlink(missing_ok=True)
        raise JudgeError(
            f"Could not write the backup {backup_path}: {error}. The gradebook was not migrated. "
            "Fix the cause and rerun the command."
        ) from error
