"""The Alembic revisions, the declared tables and the cost of checking one against the other."""

import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import inspect

from judge.course.model import Attempt, Submitter
from judge.storage import migrations, tables
from judge.storage.connection import PostgresqlConnector, SqliteConnector
from judge.storage.database import Database
from judge.storage.schema import run_migrations

BATCH_REVISION = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "9000", "{head}"

def upgrade():
    with op.batch_alter_table("attempts") as batch:
        batch.alter_column("digest", existing_type=sa.Text(), nullable=True)
"""


def describe_schema(connection):
    inspector = inspect(connection)
    return {
        name: (
            {
                column["name"]: (str(column["type"]), column["nullable"], column["default"])
                for column in inspector.get_columns(name)
            },
            inspector.get_pk_constraint(name),
            sorted(map(str, inspector.get_foreign_keys(name))),
            sorted(map(str, inspector.get_unique_constraints(name))),
            sorted(map(str, inspector.get_indexes(name))),
        )
        for name in inspector.get_table_names()
        if name != tables.VERSION_TABLE
    }


def test_schema_revision_is_the_only_head():
    heads = ScriptDirectory.from_config(migrations.build_config()).get_heads()
    assert heads == [tables.SCHEMA_REVISION]


def test_migrations_produce_the_declared_tables(tmp_path, database_url, request):
    url = database_url and request.getfixturevalue("create_postgresql_database")()
    connector = PostgresqlConnector(url) if url else SqliteConnector(tmp_path / "migrated.sqlite")
    with closing(connector), connector.transaction() as connection:
        run_migrations(connection)
        context = MigrationContext.configure(
            connection, opts={"version_table": tables.VERSION_TABLE}
        )
        assert compare_metadata(context, tables.metadata) == []
        with Database(tmp_path, database_url) as database, database.transaction() as declared:
            assert describe_schema(connection) == describe_schema(declared)


def test_later_batch_migration_keeps_child_rows(tmp_path, database_url, monkeypatch):
    with Database(tmp_path, database_url) as database:
        attempt = database.get_gradebook().add_attempt(
            Submitter("ada"), Attempt("ada", ("double",)), {"double.py": b"pass"}
        )
    head = tables.SCHEMA_REVISION
    scripts = shutil.copytree(Path(migrations.__file__).parent, tmp_path / "migrations")
    (scripts / "versions/batch.py").write_text(BATCH_REVISION.format(head=head))
    monkeypatch.setattr(migrations, "__file__", str(scripts / "__init__.py"))
    monkeypatch.setattr(tables, "SCHEMA_REVISION", "9000")
    with Database(tmp_path, database_url) as database, database.transaction() as connection:
        assert describe_schema(connection)["attempts"][0]["digest"] == ("TEXT", True, None)
        assert database.get_gradebook().get_attempts() == [attempt]
        assert database.get_gradebook().read_files(attempt.id) == {"double.py": b"pass"}
    assert (tmp_path / f"gradebook-{head}.backup").exists() == (database_url is None)


@pytest.mark.parametrize(
    ("arguments", "expected_packages"),
    [
        (["check", "ada/residuals.py"], set()),
        (["grade", ".", "--out", "../grades"], {"sqlalchemy"}),
    ],
)
def test_commands_import_only_what_they_need(tmp_path, grader, arguments, expected_packages):
    (tmp_path / "class/ada").mkdir(parents=True)
    (tmp_path / "class/ada/residuals.py").write_text("def residuals(*arguments): return []")
    command = [sys.executable, "-X", "importtime", "-m", "judge", *arguments, "-c", "residuals"]
    command += ["--sandbox", grader.backend_name]
    process = subprocess.run(command, cwd=tmp_path / "class", capture_output=True, text=True)
    packages = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "judge.grading.grader" in packages
    assert packages & {"sqlalchemy", "alembic", "psycopg"} == expected_packages
