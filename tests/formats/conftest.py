import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest


@pytest.fixture
def copy_released_course(tmp_path):
    """Copy a format 1 course directory, and load its gradebook into `grades/`."""

    def copy_course(name, target_name="course"):
        directory = shutil.copytree(Path(__file__).with_name(name), tmp_path / target_name)
        (directory / "grades").mkdir()
        dump = (directory / "gradebook.sql").read_text("utf-8")
        with closing(sqlite3.connect(directory / "grades" / "gradebook.sqlite")) as connection:
            connection.executescript(dump)
            connection.execute("PRAGMA journal_mode = WAL")
        return directory

    return copy_course


@pytest.fixture
def released_course(copy_released_course):
    return copy_released_course("gradebook-1")
