"""Connections and transactions with the same semantics on SQLite and PostgreSQL."""

import sqlite3
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Executable, Table, create_engine, event, exc, make_url

from judge.errors import InputError, JudgeError
from judge.files import PRIVATE_FILE_MODE

LOCK_TIMEOUT_SECONDS = 60  # for another process's transaction, each of which is short
_ADVISORY_LOCK_KEY = int.from_bytes(b"judge")
_MAX_LIST_LENGTH = 5000  # both engines limit the parameter count of a statement

Values = Mapping[str, Any]


class Connector(ABC):
    """Thread-safe. Writers are serialized across processes, and readers never wait for them."""

    def __init__(self, url: URL, location: str, **engine_options: Any) -> None:
        self.location = location
        # In autocommit mode a read is one round trip, and `transaction` issues its own BEGIN.
        self._engine = create_engine(
            url, isolation_level="AUTOCOMMIT", hide_parameters=True, pool_size=8, **engine_options
        )
        event.listen(self._engine, "connect", lambda connection, _: self._configure(connection))
        self.dialect_name = self._engine.dialect.name
        self._write_lock = threading.RLock()  # so that threads queue here, and do not poll
        self._thread_state = threading.local()

    def close(self) -> None:
        with self._write_lock:
            self._engine.dispose()

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """Yield this thread's open connection, or else one from the pool."""
        if connection := getattr(self._thread_state, "connection", None):
            yield connection
            return
        try:
            with self._acquire_connection() as connection:
                self._thread_state.connection = connection
                yield connection
        except (exc.IntegrityError, exc.ProgrammingError) as error:
            if getattr(error.orig, "sqlstate", None) == "42501":  # insufficient_privilege
                raise self._translate_error(error.orig) from error
            raise
        except exc.DBAPIError as error:
            raise self._translate_error(error.orig) from error
        except (exc.TimeoutError, sqlite3.OperationalError) as error:
            raise self._translate_error(error) from error
        finally:
            self._thread_state.connection = None

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """Hold the write lock, and commit on exit. A nested transaction joins the outer one."""
        if getattr(self._thread_state, "is_in_transaction", False):
            yield self._thread_state.connection
            return
        with self._write_lock, self.connect() as connection:
            try:
                self._thread_state.is_in_transaction = True
                self._begin(connection)
                yield connection
                connection.commit()
            except BaseException:
                connection.rollback()
                raise
            finally:
                self._thread_state.is_in_transaction = False

    def fetch_rows(self, statement: Executable, **parameters: Any) -> Sequence[Any]:
        with self.connect() as connection:
            return connection.execute(statement, parameters).all()

    def fetch_value(self, statement: Executable, **parameters: Any) -> Any:
        """Return the first column of the first row, or None."""
        rows = self.fetch_rows(statement, **parameters)
        return rows[0][0] if rows else None

    def fetch_matches(
        self, statement: Executable, keys: Collection[Any], **parameters: Any
    ) -> list[Any]:
        """Fetch the rows for any number of values of the statement's list parameter `keys`."""
        return [
            row
            for key_batch in split_keys(keys)
            for row in self.fetch_rows(statement, keys=key_batch, **parameters)
        ]

    def execute(self, statement: Executable, **parameters: Any) -> int:
        """Return the number of rows that the statement changed."""
        with self.transaction() as connection:
            return connection.execute(statement, parameters).rowcount

    def execute_many(self, statement: Executable, rows: Sequence[Values]) -> None:
        if rows:
            with self.transaction() as connection:
                connection.execute(statement, rows)

    def insert_rows(self, table: Table, rows: Sequence[Values]) -> None:
        self.execute_many(_build_insert(table), rows)

    def upsert_rows(self, table: Table, rows: Sequence[Values], update: Sequence[str] = ()) -> None:
        """Insert `rows`. Where a primary key exists, set only the columns named in `update`."""
        self.execute_many(_build_upsert(self.dialect_name, table, tuple(update)), rows)

    @abstractmethod
    def get_time(self) -> float:
        """Return Unix time on a clock that every process using the database shares."""

    @abstractmethod
    def _configure(self, driver_connection: Any) -> None: ...

    @abstractmethod
    def _begin(self, connection: Connection) -> None: ...

    def _acquire_connection(self) -> AbstractContextManager[Connection]:
        return self._engine.connect()

    def _translate_error(self, error: BaseException | None) -> JudgeError:
        cause = str(error).partition("\n")[0].rstrip(".")
        return JudgeError(
            f"Could not use {self.location}: {cause}. Its data is intact. "
            "Fix the cause and rerun the command."
        )


class SqliteConnector(Connector):
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._idle_connections: list[Connection] = []
        # SQLite gives the -wal and -shm files this file's mode, and reports any failure to open it.
        with suppress(OSError):
            path.touch(PRIVATE_FILE_MODE, exist_ok=False)
        super().__init__(
            URL.create("sqlite", database=str(self.path)),
            str(path),
            max_overflow=-1,
            connect_args={"timeout": LOCK_TIMEOUT_SECONDS},
        )

    def close(self) -> None:
        with self._write_lock:
            with suppress(IndexError):
                while True:
                    self._idle_connections.pop().close()
            super().close()

    def get_time(self) -> float:
        return time.time()

    def enable_write_ahead_log(self) -> None:
        # To avoid a deadlock, SQLite fails a concurrent mode change without waiting.
        deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
        with self.connect() as connection:
            while True:
                try:
                    connection.exec_driver_sql("PRAGMA journal_mode = WAL").all()
                    return
                except exc.OperationalError as error:
                    is_busy = getattr(error.orig, "sqlite_errorcode", 0) == sqlite3.SQLITE_BUSY
                    if not is_busy or time.monotonic() > deadline:
                        raise
                    time.sleep(0.01)

    @contextmanager
    def _acquire_connection(self) -> Iterator[Connection]:
        """Reuse open connections, because a pool checkout costs as much as an indexed query."""
        try:
            connection = self._idle_connections.pop()
        except IndexError:
            connection = self._engine.connect()
        try:
            yield connection
        except BaseException:
            connection.close()
            raise
        self._idle_connections.append(connection)

    def _configure(self, driver_connection: Any) -> None:
        driver_connection.execute("PRAGMA foreign_keys = ON")
        driver_connection.execute("PRAGMA synchronous = FULL")

    def _begin(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def _translate_error(self, error: BaseException | None) -> JudgeError:
        if type(error) is not sqlite3.DatabaseError:
            return super()._translate_error(error)
        return InputError(
            f"{self.location} is damaged, or not a gradebook ({error}). "
            "Restore it from a copy, or choose another --out."
        )


class PostgresqlConnector(Connector):
    def __init__(self, url_text: str) -> None:
        url = _parse_url(url_text)
        # The query may hold a password too.
        location = url.set(drivername="postgresql")._replace(password=None)
        location = location.difference_update_query(set(url.query) - {"host", "port", "dbname"})
        try:
            import_module("psycopg")
        except ImportError:
            raise InputError(
                "--database needs psycopg. Install it with: pip install 'judge-grader[postgresql]'"
            ) from None
        super().__init__(
            url,
            location.render_as_string(),
            max_overflow=12,
            pool_timeout=LOCK_TIMEOUT_SECONDS,
            pool_pre_ping=True,  # replaces the connections that a server restart closed
            connect_args={
                "client_encoding": "utf8",
                "connect_timeout": url.query.get("connect_timeout", 10),
            },
        )

    def get_time(self) -> float:
        with self.connect() as connection:
            query = "SELECT extract(epoch FROM clock_timestamp())"
            return float(connection.exec_driver_sql(query).scalar_one())

    def _configure(self, driver_connection: Any) -> None:
        # The idle timeout releases the write lock of a process that is frozen or unreachable.
        driver_connection.execute(
            f"SET lock_timeout = '{LOCK_TIMEOUT_SECONDS}s';"
            f"SET idle_in_transaction_session_timeout = '{LOCK_TIMEOUT_SECONDS // 2}s';"
            "SET jit = off"
        )

    def _begin(self, connection: Connection) -> None:
        # At a stricter level, the snapshot would predate the previous lock holder's commit.
        connection.exec_driver_sql("BEGIN ISOLATION LEVEL READ COMMITTED")
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK_KEY})").all()


def split_keys(keys: Collection[Any]) -> Iterator[list[Any]]:
    """Yield the distinct `keys` in lists that are short enough for an IN clause."""
    distinct_keys = list(dict.fromkeys(keys))
    for start in range(0, len(distinct_keys), _MAX_LIST_LENGTH):
        yield distinct_keys[start : start + _MAX_LIST_LENGTH]


def _parse_url(text: str) -> URL:
    with suppress(exc.ArgumentError, ValueError):
        url = make_url(text)
        if url.get_backend_name() in ("postgresql", "postgres") and "@" not in (url.host or ""):
            return url.set(drivername="postgresql+psycopg")
    # The text is not repeated, because it may hold a password.
    raise InputError(
        "--database must be a URL like postgresql://USER:PASSWORD@HOST/NAME, with special "
        "characters percent-encoded. Omit it to use SQLite in the --out directory."
    )


@cache
def _build_insert(table: Table) -> Executable:
    return table.insert()


@cache
def _build_upsert(dialect_name: str, table: Table, update: tuple[str, ...]) -> Executable:
    statement = import_module(f"sqlalchemy.dialects.{dialect_name}").insert(table)
    upsert: Executable = (
        statement.on_conflict_do_update(
            index_elements=list(table.primary_key),
            set_={name: statement.excluded[name] for name in update},
        )
        if update
        else statement.on_conflict_do_nothing()
    )
    return upsert
