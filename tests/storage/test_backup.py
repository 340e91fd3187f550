"""`judge backup` and `judge restore`, on both engines. The learners are invented."""

import io
import shutil
import sqlite3
import sys
import tarfile
import threading
from contextlib import closing

import pytest
from click.testing import CliRunner
from sqlalchemy import select

from judge.cli import backup, restore
from judge.errors import InputError
from judge.services.course_edits import adopt_course
from judge.storage import tables
from judge.storage.accounts import Account
from judge.storage.audit import AuditLog
from judge.storage.database import Database
from judge.web.site import Site
from tests.web.conftest import CourseHarness
from tests.web.term_site import CORRECT_CODE, submit_code, write_course

COURSE_YAML = """
format: 1
roster: roster.csv
defaults: {release: immediately}
assignments:
  hw1: {challenges: [double]}
  hw2: {challenges: [negate, residuals]}
"""


def run_command(module, *arguments, url=None):
    arguments = [*map(str, arguments), *(["--database", url] if url else [])]
    result = CliRunner().invoke(module.run_command, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def read_tables(database):
    return {
        table.name: database.connector.fetch_rows(select(table).order_by(*table.primary_key))
        for table in tables.metadata.sorted_tables
    }


@pytest.fixture
def directory(tmp_path):
    (directory := tmp_path / "cours é").mkdir()
    write_course(directory)
    (directory / "course.yaml").write_text(COURSE_YAML)
    return directory


@pytest.fixture
def archive_path(directory, tmp_path):
    with Database(directory / "grades") as database:
        adopt_course(database, directory / "course.yaml")
    run_command(backup, tmp_path / "backup.tar.gz", "--out", directory / "grades")
    return tmp_path / "backup.tar.gz"


@pytest.mark.parametrize("target_engine", ["sqlite", "postgresql"])
def test_restored_site_equals_original(
    directory, tmp_path, grader, database_url, target_engine, request
):
    target_url = None
    if target_engine == "postgresql":
        target_url = request.getfixturevalue("create_postgresql_database")()
    (directory / "unrelated.txt").write_text("not in the backup")
    with Database(directory / "grades", database_url) as database:
        adopt_course(database, directory / "course.yaml")
        course = CourseHarness(Site(database, grader, "http://localhost"))
        link = course.issue_link(Account("learner", "ada"))
        submit_code(course.sign_in(link), "hw1", f"{CORRECT_CODE}# original é\n")
        course.wait_for_queue()
        course.site.jobs.close()
        AuditLog(database).add_entry("comment", "NUL \0", detail="\udc80")
        (directory / "grades/links.csv").write_text(link)
        run_command(backup, tmp_path, "--out", directory / "grades", url=database_url)
        expected_tables = read_tables(database)
    expected_roster = (directory / "roster.csv").read_bytes()
    shutil.rmtree(directory)
    (archive_path,) = tmp_path.glob("judge-*.tar.gz")
    run_command(restore, archive_path, restored := tmp_path / "restored", url=target_url)

    names = {path.name for path in restored.iterdir()}
    assert names == {"course.yaml", "roster.csv", "double", "negate", "grades"}
    assert (restored / "roster.csv").read_bytes() == expected_roster
    assert not (restored / "grades/links.csv").exists()
    if sys.platform != "win32":
        assert [path.stat().st_mode & 0o077 for path in (archive_path, restored)] == [0, 0]
    with Database(restored / "grades", target_url) as database:
        assert read_tables(database) == expected_tables
        adopt_course(database, restored / "course.yaml")
        course = CourseHarness(Site(database, grader, "http://localhost"))
        ada = course.sign_in(link)
        assert "2 of 2 points" in ada.get_text("/a/hw1/c/double/attempts/1")
        assert "2 of 2 points" in submit_code(ada, "hw1", CORRECT_CODE).text
        assert course.gradebook.count_attempts() == 2
        course.site.jobs.close()


def test_backup_is_consistent_during_concurrent_writes(directory, tmp_path, database_url):
    stop_event, write_event = threading.Event(), threading.Event()
    with Database(directory / "grades", database_url) as database:
        adopt_course(database, directory / "course.yaml")

        def write_transactions():
            while not stop_event.wait(0.001):
                with database.transaction():
                    count = database.get_setting("count", int, 0) + 1
                    database.set_setting("count", count)
                    AuditLog(database).add_entry("comment", "writer")
                write_event.set()

        (writer := threading.Thread(target=write_transactions)).start()
        try:
            assert write_event.wait(30)
            archive_path = tmp_path / "backup.tar.gz"
            run_command(backup, archive_path, "--out", directory / "grades", url=database_url)
        finally:
            stop_event.set()
            writer.join()
        final_count = database.get_setting("count", int, 0)
    run_command(restore, archive_path, tmp_path / "restored")
    with Database(tmp_path / "restored/grades") as database:
        entry_count = sum("writer" in row for row in read_tables(database)["audit_log"])
        assert 0 < entry_count == database.get_setting("count", int, 0) < final_count


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
def test_linked_and_external_challenges_are_restored(directory, tmp_path):
    (directory / "double").rename(tmp_path / "library")
    (directory / "double").symlink_to(tmp_path / "library")
    (directory / "negate").rename(tmp_path / "negate")
    (directory / "course.yaml").write_text(COURSE_YAML.replace("negate", "../negate"))
    (directory / "notes.txt").write_text("included")
    with Database(directory / "grades") as database:
        adopt_course(database, directory / "course.yaml")
    options = ["--out", directory / "grades", "--include", directory]
    run_command(backup, tmp_path / "backup.tar.gz", *options)
    output = run_command(restore, tmp_path / "backup.tar.gz", tmp_path / "restored")
    restored = tmp_path / "restored" / directory.name
    assert str(restored / "grades") in output
    for name in ("library", "negate"):
        shutil.rmtree(tmp_path / name)
    with Database(restored / "grades") as database:
        assert adopt_course(database, restored / "course.yaml") == []
    assert (restored / "notes.txt").read_text() == "included"


def test_invalid_archives_restore_nothing(archive_path, tmp_path):
    data, buffer = archive_path.read_bytes(), io.BytesIO()
    with tarfile.open(archive_path) as source, tarfile.open(None, "w:gz", buffer) as target:
        for member in source:
            target.addfile(member, source.extractfile(member))
        target.addfile(tarfile.TarInfo("../../outside"))
    wrong_checksum = data[:-8] + bytes(4) + data[-4:]
    for content in (b"", b"text", data[: len(data) // 2], wrong_checksum, buffer.getvalue()):
        archive_path.write_bytes(content)
        with pytest.raises(InputError, match="damaged"):
            run_command(restore, archive_path, tmp_path / "restored")
        assert not any((tmp_path / "restored").iterdir()) and not (tmp_path / "outside").exists()


def test_existing_data_is_never_overwritten(archive_path, directory, tmp_path, postgresql_url):
    output_options = ["--out", directory / "grades"]
    with pytest.raises(InputError, match="exists"):
        run_command(backup, archive_path, *output_options)
    with pytest.raises(InputError, match="not empty"):
        run_command(restore, archive_path, directory)
    with pytest.raises(InputError, match="no gradebook"):  # opening it would move the gradebook
        run_command(backup, tmp_path, *output_options, url=postgresql_url)
    run_command(restore, archive_path, tmp_path / "first", url=postgresql_url)
    with pytest.raises(InputError, match="has tables"):
        run_command(restore, archive_path, tmp_path / "second", url=postgresql_url)
    with closing(sqlite3.connect(directory / "grades/gradebook.sqlite")) as connection, connection:
        connection.execute(f"UPDATE {tables.VERSION_TABLE} SET version_num = '0000'")
    with pytest.raises(InputError, match="no gradebook of this release"):
        run_command(backup, tmp_path, *output_options)
