"""The settings of an nbgrader course: nbgrader_config.py, and the due dates in gradebook.db."""

import ast
import sqlite3
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from judge.errors import InputError
from judge.importers.model import ImportedChallenge
from judge.importers.notebooks import parse_code
from judge.importers.source_files import SourceTree

CONFIG_FILE, DATABASE_FILE = "nbgrader_config.py", "gradebook.db"
_DEFAULTS = {
    "ClearSolutions.begin_solution_delimeter": "BEGIN SOLUTION",
    "ClearSolutions.end_solution_delimeter": "END SOLUTION",
    "ClearSolutions.code_stub": {"python": "# YOUR CODE HERE\nraise NotImplementedError()"},
    "ClearSolutions.text_stub": "YOUR ANSWER HERE",
    "ClearHiddenTests.begin_test_delimeter": "BEGIN HIDDEN TESTS",
    "ClearHiddenTests.end_test_delimeter": "END HIDDEN TESTS",
    "ClearMarkScheme.begin_mark_scheme_delimeter": "BEGIN MARK SCHEME",
    "ClearMarkScheme.end_mark_scheme_delimeter": "END MARK SCHEME",
    "ExecutePreprocessor.timeout": 30,
}


def find_course_file(tree: SourceTree, notebook: Path, name: str) -> Path | None:
    """Return the nearest file called `name` in a directory of `tree` above `notebook`."""
    paths = (directory / name for directory in notebook.parents)
    return next((path for path in paths if tree.is_inside(path) and path.is_file()), None)


def read_config(tree: SourceTree, notebook: Path) -> dict[str, Any]:
    """Return the defaults and the literal settings, by `Class.option`. The file is not run."""
    config = dict(_DEFAULTS)
    path = find_course_file(tree, notebook, CONFIG_FILE)
    module = parse_code(tree.read_text(path)) if path else None
    for node in module.body if module else ():
        if isinstance(node, ast.Assign):
            with suppress(ValueError, TypeError):
                key = ast.unparse(node.targets[0]).removeprefix("c.")
                config[key] = ast.literal_eval(node.value)
    return config


def add_due_date(tree: SourceTree, notebook: Path, challenge: ImportedChallenge) -> None:
    """nbgrader stores due dates in UTC, without a zone."""
    if not (path := find_course_file(tree, notebook, DATABASE_FILE)):
        return
    try:
        uri = f"{path.resolve().as_uri()}?mode=ro&immutable=1"
        with closing(sqlite3.connect(uri, uri=True)) as connection:
            query = "SELECT duedate FROM assignment WHERE name = ?"
            row = connection.execute(query, [challenge.assignment]).fetchone()
        if row and row[0]:
            due_date = datetime.fromisoformat(row[0]).replace(tzinfo=UTC, microsecond=0)
            challenge.assignment_fields["deadline"] = due_date.isoformat()
    except (sqlite3.Error, InputError, ValueError, TypeError) as error:
        challenge.add_note("dropped", f"The due date in {DATABASE_FILE} is unreadable: {error}.")
