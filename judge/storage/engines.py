"""Open a course's database on either engine, and move one from SQLite to PostgreSQL."""

from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, func, select

from judge.errors import InputError
from judge.files import create_private_directory, write_atomically
from judge.storage import tables
from judge.storage.connection import Connector, PostgresqlConnector, SqliteConnector
from judge.storage.records import DATABASE_FILE, LOCATION_FILE
from judge.storage.schema import prepare_postgresql, prepare_sqlite

_COPY_BATCH_SIZE = 200  # rows; each may hold a submitted file


def open_connector(directory: Path, url: str | None) -> Connector:
    """Return a connector whose database has the current schema."""
    connector: Connector
    if url:
        connector = PostgresqlConnector(url)
    else:
        _reject_moved_gradebook(directory)
        create_private_directory(directory)
        connector = _UnmovedSqliteConnector(directory / DATABASE_FILE)
    try:
        if isinstance(connector, PostgresqlConnector):
            _attach_directory(connector, directory)
        elif isinstance(connector, SqliteConnector):
            prepare_sqlite(connector)
    except BaseException:
        connector.close()
        raise
    return connector


class _UnmovedSqliteConnector(SqliteConnector):
    """Refuses writes once another process has moved the gradebook, since they would be lost."""

    def _begin(self, connection: Connection) -> None:
        super()._begin(connection)
        _reject_moved_gradebook(self.path.parent)


def _read_location(directory: Path) -> str | None:
    path = directory / LOCATION_FILE
    return path.read_text("utf-8").strip() if path.is_file() else None


def _write_location(directory: Path, location: str) -> None:
    create_private_directory(directory)
    write_atomically(directory / LOCATION_FILE, f"{location}\n".encode())


def _reject_moved_gradebook(directory: Path) -> None:
    if location := _read_location(directory):
        raise InputError(f"The gradebook of {directory} is in {location}. Give it as --database.")


def _attach_directory(connector: PostgresqlConnector, directory: Path) -> None:
    sqlite_path = directory / DATABASE_FILE

    def populate() -> None:
        location = _read_location(directory)
        if location not in (None, connector.location):
            raise InputError(
                f"{connector.location} is empty, and the gradebook of {directory} is in "
                f"{location}. Correct --database, or choose another --out."
            )
        if not sqlite_path.is_file():
            return
        with closing(SqliteConnector(sqlite_path)) as source:
            prepare_sqlite(source)
            with source.transaction() as connection:
                _copy_tables(connection, connector)
                # Before either lock is released. After a kill here, a rerun copies again.
                _write_location(directory, connector.location)

    prepare_postgresql(connector, populate)
    location = _read_location(directory)
    if location is None and sqlite_path.is_file():
        raise InputError(
            f"{sqlite_path} and {connector.location} each hold a gradebook. Give --database an "
            "empty database to import the file, or choose another --out."
        )
    if location != connector.location:
        _write_location(directory, connector.location)


def copy_rows(source: Connection, target: Connector) -> None:
    """Copy every table into a newly created schema. `source` must be in a transaction."""
    with target.transaction() as connection:
        connection.execute(tables.course.delete())
        for table in tables.metadata.sorted_tables:  # parents first
            statement = select(table).execution_options(yield_per=_COPY_BATCH_SIZE)
            for rows in source.execute(statement).mappings().partitions():
                target.insert_rows(table, [dict(row) for row in rows])


def _copy_tables(source: Connection, target: Connector) -> None:
    with target.transaction() as connection:
        copy_rows(source, target)
        for table in tables.metadata.sorted_tables:
            if (column := table.autoincrement_column) is not None:
                sequence = func.pg_get_serial_sequence(table.name, column.name)
                connection.execute(select(func.setval(sequence, func.max(column))))
        connection.exec_driver_sql(f"ANALYZE {', '.join(tables.metadata.tables)}")
