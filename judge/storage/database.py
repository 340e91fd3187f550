"""One course's database: its assignments, settings and stored paths."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from sqlalchemy import Connection, bindparam, select

from judge.storage import tables
from judge.storage.changes import ChangeLog
from judge.storage.engines import open_connector
from judge.storage.records import DEFAULT_ASSIGNMENT, MAX_ROW_ID
from judge.storage.settings import SettingsTable
from judge.storage.tables import assignments, attempts, course, submitters

if TYPE_CHECKING:
    from judge.storage.gradebook import Gradebook

T = TypeVar("T")

_EXTERNAL_PATHS_SETTING = "external paths"
_SETTINGS = SettingsTable(tables.course_settings)
_SELECT_REVISION = select(course.c.revision)
_SELECT_ASSIGNMENT_ID = select(assignments.c.id).where(assignments.c.name == bindparam("name"))
_SELECT_ATTEMPT_ASSIGNMENT = (
    select(assignments.c.name)
    .select_from(attempts.join(submitters).join(assignments))
    .where(attempts.c.id == bindparam("attempt_id"))
)


class Database:
    """Thread-safe. Commits are durable when they return. `url` selects PostgreSQL."""

    def __init__(self, directory: Path, url: str | None = None) -> None:
        self.directory = directory
        self.connector = open_connector(directory, url)
        self.changes = ChangeLog(self.connector)
        self.location = self.connector.location
        self._resolved_directory = directory.resolve()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.connector.close()

    def transaction(self) -> AbstractContextManager[Connection]:
        """Hold the course's write lock across processes, and commit on exit. It may be nested."""
        return self.connector.transaction()

    def get_gradebook(self, name: str = DEFAULT_ASSIGNMENT) -> Gradebook:
        """Return an assignment's gradebook, creating the assignment if it does not exist."""
        from judge.storage.gradebook import Gradebook

        return Gradebook(self, name)

    def get_assignment_names(self) -> list[str]:
        return list(self.changes.get_revisions())

    def find_assignment_id(self, name: str) -> int | None:
        assignment_id: int | None = self.connector.fetch_value(_SELECT_ASSIGNMENT_ID, name=name)
        return assignment_id

    def ensure_assignment(self, name: str) -> int:
        """Return the assignment's id, creating the assignment if there is none."""
        while (assignment_id := self.find_assignment_id(name)) is None:
            self.connector.upsert_rows(assignments, [{"name": name}])
        return assignment_id

    def find_assignment(self, attempt_id: int) -> str | None:
        """Return the name of the assignment that holds the attempt."""
        if not 0 < attempt_id <= MAX_ROW_ID:
            return None
        name: str | None = self.connector.fetch_value(
            _SELECT_ATTEMPT_ASSIGNMENT, attempt_id=attempt_id
        )
        return name

    def get_setting(self, name: str, value_type: type[T], default: T) -> T:
        return _SETTINGS.read_value(self.connector, value_type, default, name=name)

    def set_setting(self, name: str, value: object) -> None:
        with self.transaction():
            if _SETTINGS.write_value(self.connector, value, name=name):
                self.increment_revision()

    def check_writable(self) -> None:
        """Commit a write that changes no revision. Raise JudgeError if it fails."""
        _SETTINGS.write_value(self.connector, self.connector.get_time(), name="last health check")

    def get_revision(self) -> int:
        """Return a counter that increases with every change to a course setting or enrollment."""
        return int(self.connector.fetch_value(_SELECT_REVISION))

    def increment_revision(self) -> None:
        self.connector.execute(course.update().values(revision=course.c.revision + 1))

    def encode_path(self, path: Path) -> str:
        """Return the text to store for `path`, which is relative to the directory."""
        path = path.resolve()
        text = encode_relative_path(path, self._resolved_directory)
        if not path.is_relative_to(self._resolved_directory.parent):
            # It may or may not move together with the directory, so both forms are kept.
            with self.transaction():
                external_paths = self.get_setting(_EXTERNAL_PATHS_SETTING, dict[str, str], {})
                self.set_setting(_EXTERNAL_PATHS_SETTING, external_paths | {text: str(path)})
        return text

    def resolve_path(self, text: str) -> Path:
        """Invert `encode_path`, at the directory's current location."""
        path = Path(os.path.normpath(self._resolved_directory / text))
        if path.exists():
            return path
        return Path(self.get_setting(_EXTERNAL_PATHS_SETTING, dict[str, str], {}).get(text, path))


def encode_relative_path(path: Path, directory: Path) -> str:
    """Both arguments are absolute. A path on another Windows drive stays absolute."""
    is_same_drive = path.drive == directory.drive
    return Path(os.path.relpath(path, directory) if is_same_drive else path).as_posix()
