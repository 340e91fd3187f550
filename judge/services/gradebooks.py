"""Open the database of an output directory. `judge grade` imports this first: keep it light."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from judge.errors import InputError
from judge.storage.records import DATABASE_FILE, LOCATION_FILE

if TYPE_CHECKING:
    from judge.storage.database import Database
    from judge.storage.gradebook import Gradebook


def has_gradebook(output_directory: Path, url: str | None = None) -> bool:
    return url is not None or any(
        (output_directory / name).is_file() for name in (DATABASE_FILE, LOCATION_FILE)
    )


def open_database(output_directory: Path, url: str | None = None) -> Database:
    """Open the database, creating it if it does not exist."""
    from judge.storage.database import Database

    return Database(output_directory, url)


def open_existing_database(output_directory: Path, url: str | None = None) -> Database:
    if not has_gradebook(output_directory, url):
        raise InputError(
            f"There is no gradebook in {output_directory}. "
            "Run `judge grade SOURCE` first, or give its --out."
        )
    return open_database(output_directory, url)


def open_gradebook(output_directory: Path) -> Gradebook:
    """Open the default assignment in SQLite. Closing it closes the database."""
    from judge.storage.gradebook import Gradebook

    return Gradebook(output_directory)
