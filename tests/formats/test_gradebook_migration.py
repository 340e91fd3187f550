"""A format 1 gradebook migrates whole, once, and whenever the process is killed."""

import json
import multiprocessing
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import datetime

import msgspec
import pytest
from sqlalchemy import Engine, event

from judge.course.model import Adjustment, Attempt, ResultRecord, Submitter
from judge.course.policy import Policy
from judge.errors import InputError
from judge.results import Result, Versions
from judge.storage.accounts import Account, AccountStore
from judge.storage.audit import AuditLog
from judge.storage.database import Database
from judge.storage.jobs import JobStore
from judge.storage.progress import ProgressStore
from tests.formats.test_released_formats import read_totals

BACKUP_FILE = "gradebook-format-1.backup"
COURSES = ["gradebook-1", "two-assignments-1"]


def dump_file(path):
    with closing(sqlite3.connect(path)) as connection:
        return [*connection.iterdump(), *connection.execute("PRAGMA user_version")]


def assert_migrated_whole(course, url=None):
    """Compare what the gradebook returns with the format 1 rows."""
    with closing(sqlite3.connect(":memory:")) as old, Database(course / "grades", url) as database:
        old.executescript((course / "gradebook.sql").read_text("utf-8"))

        def decode_bodies(table, value_type):
            rows = old.execute(f"SELECT body FROM {table} ORDER BY rowid")
            return [msgspec.json.decode(body, type=value_type) for (body,) in rows]

        gradebook = database.get_gradebook()
        assert list(gradebook.get_submitters().values()) == decode_bodies("people", Submitter)
        assert gradebook.get_attempts() == decode_bodies("attempts", Attempt) != []
        assert gradebook.get_adjustments() == decode_bodies("remarks", Adjustment) != []
        for attempt in gradebook.get_attempts():
            files = old.execute("SELECT path, content FROM files WHERE attempt = ?", [attempt.id])
            assert gradebook.read_files(attempt.id) == dict(files)
        records = [
            ResultRecord(
                attempt_id,
                msgspec.convert(json.loads(body) | {"learner": learner}, Result),
                msgspec.json.decode(versions, type=Versions),
                datetime.fromisoformat(time),
            )
            for attempt_id, learner, body, versions, time in old.execute(
                "SELECT attempt, learner, outcomes.body, versions, time FROM results"
                " JOIN attempts ON attempts.id = attempt"
                " JOIN outcomes ON outcomes.digest = outcome ORDER BY results.id"
            )
        ]
        assert gradebook.get_result_history(list(gradebook.get_submitters())) == records
        assert gradebook.get_current_results() == {
            (record.attempt, record.result.challenge): record for record in records
        }
        assert JobStore(database).find_unleased_jobs() == []
        settings = {name: json.loads(body) for name, body in old.execute("SELECT * FROM settings")}
        assert gradebook.get_policy() == msgspec.convert(settings["policy"], Policy)
        assert gradebook.get_setting("web policy file", dict, {}) == settings["web policy file"]
        run = gradebook.get_setting("run", dict, {})
        assert run | {"challenges": 0, "roster": 0} == settings["run"] | {
            "challenges": 0,
            "roster": 0,
        }
        assert gradebook.resolve_path(run["roster"]) == course / "roster.csv"
        assert gradebook.resolve_path(run["challenges"]["triple"]) == course / "challenges/triple"
        accounts, progress = AccountStore(database), ProgressStore(gradebook)
        assert accounts.secret == settings["web secret"]
        for role, name, revoked, time in old.execute("SELECT * FROM web_accounts"):
            state = accounts.get_access_states(role)[name]
            assert state.revoked == revoked
            assert (state.signed_in and state.signed_in.timestamp()) == pytest.approx(
                time, abs=1e-3
            )
        for role, name, challenge, code in old.execute("SELECT * FROM web_drafts"):
            assert progress.get_draft(Account(role, name), challenge) == code
        for role, name, challenge, section in old.execute("SELECT * FROM web_sections_read"):
            assert section in progress.get_read_sections(Account(role, name))[challenge]
        assert len(AuditLog(database).get_entries()) == len(gradebook.get_adjustments())


@pytest.mark.parametrize("name", COURSES)
def test_every_row_is_migrated_after_a_private_backup(copy_released_course, name, database_url):
    course = copy_released_course(name)
    original_dump = dump_file(course / "grades/gradebook.sqlite")
    assert_migrated_whole(course, database_url)
    assert dump_file(course / "grades" / BACKUP_FILE) == original_dump
    assert (course / "grades" / BACKUP_FILE).stat().st_mode & 0o077 == 0
    # The format 1 release refuses a higher version before it writes.
    assert dump_file(course / "grades/gradebook.sqlite")[-1] == (2,)


def test_links_and_sessions_stay_valid(released_course, database_url, monkeypatch):
    credentials = json.loads((released_course / "credentials.json").read_bytes())
    monkeypatch.setattr("judge.storage.accounts.time.time", lambda: 1_799_300_000)
    with Database(released_course / "grades", database_url) as database:
        accounts = AccountStore(database)
        assert {
            name: accounts.find_by_link(link.removeprefix("/in/"))
            for name, link in credentials["links"].items()
        } == {
            "dee": ("learner", "dee"),
            "eli": ("learner", "eli"),
            "cy": None,
            "staff": ("staff", "Tam Reyes"),
        }
        assert accounts.find_by_session(credentials["session_token"]) == ("learner", "dee")
        # New rows must not collide with the ids that were copied.
        gradebook = database.get_gradebook("hw2")
        gradebook.add_override("fay", "", 1, "oral")
        assert gradebook.add_attempt(Submitter("fay"), Attempt("fay", ("double",)), {}).id == 7


def test_two_assignments_give_the_same_totals(copy_released_course, judge_cli, grader):
    course = copy_released_course("two-assignments-1")
    options = ["-c", "challenges/double", "-c", "challenges/triple", "--roster", "roster.csv"]
    process = judge_cli("grade", *options, "--sandbox", grader.backend_name, cwd=course)
    assert process.returncode == 0, process.stderr
    assert read_totals(course / "grades/grades.csv") == read_totals(course / "expected-grades.csv")


def test_migrated_course_can_be_moved(released_course, judge_cli, tmp_path):
    Database(released_course / "grades").close()
    moved_course = shutil.move(released_course, tmp_path / "moved")
    process = judge_cli("history", "cy", cwd=moved_course)
    assert "Cy Marsh" in process.stdout, process.stderr
    assert "7/30" in process.stdout


def test_ungraded_attempt_becomes_a_job(released_course):
    with closing(sqlite3.connect(released_course / "grades/gradebook.sqlite")) as old, old:
        old.execute("DELETE FROM results WHERE attempt = 6")
    with Database(released_course / "grades") as database:
        assert JobStore(database).find_unleased_jobs() == [("", 6, "triple", "eli")]


def test_inconsistent_gradebook_is_left_in_format_1(released_course):
    path = released_course / "grades/gradebook.sqlite"
    with closing(sqlite3.connect(path)) as old, old:
        old.execute("DELETE FROM attempts WHERE id = 6")
    original_dump = dump_file(path)
    with pytest.raises(InputError, match="was not migrated"):
        Database(path.parent)
    assert dump_file(path) == original_dump


def test_concurrent_processes_migrate_once(released_course, database_url):
    script = (
        "import sys, pathlib; from judge.storage.database import Database;"
        "print(flush=True); input();"
        "Database(pathlib.Path(sys.argv[1]), sys.argv[2]).close(); print('alembic' in sys.modules)"
    )
    command = [sys.executable, "-c", script, released_course / "grades", database_url or ""]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen(command, **pipes) for _ in range(3)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    outputs = sorted(process.communicate(timeout=100)[0].strip() for process in processes)
    assert outputs == ["False", "False", "True"]
    assert_migrated_whole(released_course, database_url)


def open_until_killed(directory, url, statement_text, occurrence):
    """Send SIGKILL to this process before the given occurrence of a statement, or of a commit."""
    statements = []

    def record_statement(statement):
        statements.extend([statement] * (statement_text in statement))
        if len(statements) == occurrence:
            os.kill(os.getpid(), signal.SIGKILL)

    event.listen(Engine, "before_cursor_execute", lambda *event: record_statement(event[2]))
    event.listen(Engine, "commit", lambda _: record_statement("COMMIT"))
    sys.addaudithook(lambda name, _: name == "os.rename" and record_statement("os.rename"))
    Database(directory, url)


def test_kill_during_the_migration_loses_nothing(released_course, database_url):
    path = released_course / "grades/gradebook.sqlite"
    original_dump = dump_file(path)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["alembic.command", "judge.storage.gradebook", "pytest"])

    def kill_at(*point):
        arguments = (path.parent, database_url, *point)
        process = context.Process(target=open_until_killed, args=arguments)
        process.start()
        process.join(100)
        assert process.exitcode == -signal.SIGKILL, point

    for point in [
        ("os.rename", 1),  # of the backup
        ("RENAME TO", 3),
        ("INSERT INTO results", 1),
        ("DROP TABLE", 5),
        ("COMMIT", 1),
    ]:
        kill_at(*point)
        assert dump_file(path) == original_dump, point
    if database_url:
        kill_at("setval", 3)
        kill_at("os.rename", 1)  # of the location file
        kill_at("COMMIT", 2)  # of the copy, after the location file was written
    assert_migrated_whole(released_course, database_url)
    assert dump_file(path.with_name(BACKUP_FILE)) == original_dump
    assert not list(path.parent.glob("*.partial"))
