"""Deduplication and format checks of the gradebook file."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from judge.errors import InputError
from judge.services.runs import get_last_run
from judge.storage.gradebook import Gradebook
from judge.storage.records import DATABASE_FILE
from tests.course.classes import HALF, RIGHT, SPEC, merge_attempt


@pytest.fixture
def gradebook(tmp_path):
    with Gradebook(tmp_path) as gradebook:
        yield gradebook


@pytest.fixture(scope="module")
def double_challenge(make_challenge):
    return make_challenge(SPEC)


def test_duplicate_download_is_merged_but_reverted_files_are_new(gradebook):
    ids = [
        merge_attempt(gradebook, "ada", source).id for source in (RIGHT, RIGHT, HALF, RIGHT, RIGHT)
    ]
    assert ids == [1, 1, 2, 3, 3]
    ids = [merge_attempt(gradebook, "ben", RIGHT, day).id for day in (1, 2, 1, 2)]
    assert ids == [4, 5, 4, 5]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("PRAGMA user_version = 3", "Upgrade"),
        ("PRAGMA user_version = 1; CREATE TABLE attempts (x)", "not a gradebook"),
        ("CREATE TABLE judge_schema_version AS SELECT '9999' AS version_num", "Upgrade"),
        ("CREATE TABLE t (x)", "not a gradebook"),
        ("", "damag"),
    ],
)
def test_foreign_database_is_rejected_and_unmodified(tmp_path, sql, message):
    with closing(sqlite3.connect(tmp_path / DATABASE_FILE)) as connection:
        connection.executescript(sql)
    if not sql:
        (tmp_path / DATABASE_FILE).write_text("not a SQLite file" * 100)
    original_bytes = (tmp_path / DATABASE_FILE).read_bytes()
    with pytest.raises(InputError, match=message):
        Gradebook(tmp_path)
    assert (tmp_path / DATABASE_FILE).read_bytes() == original_bytes


def test_format_1_still_opens(tmp_path, double_challenge):
    with closing(sqlite3.connect(tmp_path / DATABASE_FILE)) as connection:
        connection.executescript(Path(__file__).with_name("gradebook-1.sql").read_text("utf-8"))
    with Gradebook(tmp_path) as gradebook:
        ada, ben, cy = (
            get_last_run(gradebook).compute_class_grades(gradebook, [double_challenge]).grades
        )
        assert (ada.name, ada.total, ada.challenge_grades["example"].penalty) == (
            "Ada Okafor",
            4.5,
            0.5,
        )
        assert gradebook.read_files(ada.challenge_grades["example"].attempt.id) == {
            "double.py": HALF.encode()
        }
        assert (ben.total, ben.challenge_grades["example"].comment.text) == (9, "Well done.")
        assert cy.status == "missing"
        assert merge_attempt(gradebook, "cy", RIGHT).id == 3
