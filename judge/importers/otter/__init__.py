"""Import Otter assignments: a master notebook, or a notebook with its tests."""

import re
from pathlib import Path

from judge.importers import notebooks
from judge.importers.model import ImportedChallenge, SourceFormat
from judge.importers.otter import master, student
from judge.importers.source_files import SourceTree

# These are matched in a notebook's JSON. A learner's copy has BEGIN QUESTION in an HTML comment.
_LINE_BREAK = r'[ \t]*(?:\\r)?\\n(?:",\s*")?[ \t]*'
_MASTER_MARKER = (
    rf'(?:"|\\n)[ \t]*(?i:#+[ \t]*BEGIN[ \t]+QUESTION){_LINE_BREAK}'
    rf"|```(?:{_LINE_BREAK})+BEGIN QUESTION"
)
_METADATA_TESTS = r'"otter":\s*\{[^{}]*"tests":\s*\{\s*"'
_GRADER_IMPORT = r"import otter|from (?:otter|client\.api|gofer)\b"
_ANY_MARKER = re.compile(f"{_MASTER_MARKER}|{_METADATA_TESTS}|{_GRADER_IMPORT}|BEGIN QUESTION")
_OLDER_TEST_CELL = re.compile(r'"source":\s*\[?\s*"#+ ?(?:HIDDEN )?TEST\b')
_TIME_LIMIT = "10s"  # Otter has none for a test


def _is_master(text: str) -> bool:
    has_older_tests = "BEGIN QUESTION" in text and _OLDER_TEST_CELL.search(text)
    return bool(has_older_tests or re.search(_MASTER_MARKER, text))


def find_sources(tree: SourceTree) -> list[Path]:
    """Of the copies of one notebook, the master is preferred, and then the autograder's."""
    ranks = {}
    for path, text in notebooks.find_notebooks(tree, _ANY_MARKER).items():
        if _is_master(text):
            ranks[path] = 0
        elif re.search(_METADATA_TESTS, text) or student.list_test_files(path):
            ranks[path] = 1 if path.parent.name == "autograder" else 2
    best_ranks: dict[str, int] = {}
    for path, rank in ranks.items():
        best_ranks[path.name] = min(rank, best_ranks.get(path.name, rank))
    return [path for path, rank in ranks.items() if rank == best_ranks[path.name]]


def read_source(tree: SourceTree, path: Path) -> ImportedChallenge:
    notebook = notebooks.read_notebook(tree, path)
    if _is_master(tree.read_text(path)):
        challenge = master.read_master(tree, path, notebook.cells)
    else:
        challenge = student.read_student_notebook(tree, path, notebook)
    challenge.spec["limits"] = {"time": _TIME_LIMIT}
    return challenge


FORMAT = SourceFormat("otter", find_sources, read_source)
