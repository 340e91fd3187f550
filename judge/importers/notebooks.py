"""What the Otter and nbgrader importers share: reading a notebook, and writing its two copies."""

import ast
import json
import re
import textwrap
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from judge.errors import InputError
from judge.importers.assertions import convert_test
from judge.importers.model import Fields, ImportedChallenge
from judge.importers.source_files import SourceTree
from judge.spec.solution_markers import encode_notebook
from judge.spec.syntax_trees import parse_statements
from judge.submission.limits import ParseBudget
from judge.submission.magics import MagicTranslator
from sandbox.runtime.statements import iter_bindings

_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
_HEADING = re.compile(r"^#{1,3}[ \t]+(.+)", re.MULTILINE)
_DEFINITION = re.compile(r"^[ \t]*(?:(?:def|class)[ \t]+(\w+)|(\w+)[ \t]*=[ \t]*lambda\b)", re.M)
_MAX_TITLE_LENGTH = 80


class NotebookCell(NamedTuple):
    type: str  # code, markdown or raw
    source: str
    metadata: dict[str, Any] = {}
    id: str = ""
    outputs: Sequence[dict[str, Any]] = ()
    is_executed: bool = False
    attachments: dict[str, Any] = {}

    def add_metadata(self, **metadata: Any) -> "NotebookCell":
        return self._replace(metadata=self.metadata | metadata)


class Notebook(NamedTuple):
    cells: list[NotebookCell]
    metadata: dict[str, Any]


def read_notebook(tree: SourceTree, path: Path) -> Notebook:
    """Raises InputError unless `path` is a Python notebook in format 4."""
    try:
        document = json.loads(tree.read_text(path))
        cells = [
            NotebookCell(
                cell["cell_type"],
                "".join(cell.get("source") or "").replace("\r\n", "\n"),
                dict(cell.get("metadata") or {}),
                str(cell.get("id") or ""),
                cell.get("outputs") or (),
                bool(cell.get("execution_count") or cell.get("outputs")),
                cell.get("attachments") or {},
            )
            for cell in document["cells"]
        ]
        metadata = dict(document.get("metadata") or {})
        language = str((metadata.get("kernelspec") or {}).get("language") or "python")
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        message = f"{tree.format_path(path)} is not a notebook in format 4: {error!r}."
        raise InputError(message) from None
    if not language.lower().startswith("python"):
        raise InputError(f"{tree.format_path(path)} is in {language}; only Python is graded.")
    return Notebook(cells, metadata)


def find_notebooks(tree: SourceTree, pattern: re.Pattern[str]) -> dict[Path, str]:
    """Return the text of each notebook that contains `pattern`, in natural order of the paths."""
    texts = {}
    for path in sorted((path for path in tree.files if path.suffix == ".ipynb"), key=_get_sort_key):
        with suppress(InputError, OSError):
            if pattern.search(text := tree.read_text(path)):
                texts[path] = text
    return texts


def _get_sort_key(path: Path) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(12), path.as_posix())


def create_challenge(path: Path, cells: Iterable[NotebookCell]) -> ImportedChallenge:
    spec: Fields = {"file": f"{build_identifier(path.stem)}.ipynb"}
    if title := find_title(cells):
        spec["title"] = title
    return ImportedChallenge(name=path.stem, spec=spec, data_directory=path.parent)


def find_title(cells: Iterable[NotebookCell]) -> str:
    """Return the first Markdown heading, as plain text."""
    headings = (_HEADING.search(cell.source) for cell in cells if cell.type == "markdown")
    heading = next((match[1] for match in headings if match), "")
    text = re.sub(r"<[^<>]*>|[*`]|\[|\]\([^()]*\)", "", heading)
    text = re.sub(r"(?i)[(]?[\d.]+ (?:points?|pts?|marks?)[)]?\s*$", "", text)
    return textwrap.shorten(text, _MAX_TITLE_LENGTH, placeholder="...")


def build_identifier(name: str, used_names: Container[str] = ()) -> str:
    """Return `name` as a valid question id or file stem that is not among `used_names`."""
    identifier = stem = re.sub(r"[^\w.-]+", "_", name).lstrip(".-")[:90] or "question"
    count = 1
    while identifier in used_names:
        identifier = f"{stem}-{(count := count + 1)}"
    return identifier


def encode_cells(cells: Iterable[NotebookCell]) -> bytes:
    """Return a notebook without outputs. Ids are kept, since learners' copies have them too."""
    entries, used_ids = [], {""}
    for number, cell in enumerate(cells, 1):
        cell_id = build_identifier(cell.id or f"cell-{number}", used_ids)
        used_ids.add(cell_id)
        keys = ("judge", "nbgrader", "tags", "editable", "deletable")
        entry: dict[str, Any] = {
            "cell_type": cell.type,
            "id": cell_id,
            "metadata": {key: cell.metadata[key] for key in keys if key in cell.metadata},
            "source": cell.source.splitlines(keepends=True),
        }
        if cell.type == "code":
            entry |= {"execution_count": None, "outputs": []}
        # The image of a removed solution must not stay in the starter.
        elif names := [name for name in cell.attachments if name in unquote(cell.source)]:
            entry["attachments"] = {name: cell.attachments[name] for name in names}
        entries.append(entry)
    metadata = {"kernelspec": _KERNEL}
    return encode_notebook(
        {"cells": entries, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    )


def parse_code(source: str) -> ast.Module | None:
    try:
        return parse_statements(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def translate_magics(source: str) -> str:
    """Return a test cell as plain Python: `%%time` is removed, and `!ls` does nothing."""
    if parse_code(source):
        return source
    translator = MagicTranslator("test", ParseBudget())
    translator.add_cell("test", source)
    return "\n".join(cell.source for cell in translator.cells)


def get_stub_indent(marker_line: str, following_lines: Iterable[str]) -> str:
    """Return the indentation of the removed code, since a marker may be at any column."""
    code_lines = (line for line in following_lines if line.strip()[:1] not in ("", "#"))
    line = next(code_lines, marker_line)
    return line[: len(line) - len(line.lstrip())]


def find_function_names(cells: Iterable[NotebookCell]) -> set[str]:
    sources = "\n".join(cell.source for cell in cells if cell.type == "code")
    return {name or lambda_name for name, lambda_name in _DEFINITION.findall(sources)}


def convert_notebook_test(
    source: str, function_names: set[str], test_names: set[str]
) -> Fields | None:
    """Like `convert_test`, but an expression, whose output is not checked, calls no solution.

    `test_names` are variables of earlier tests, which only another test can read.
    """
    identifiers = set(re.findall(r"(?<![\w.])[^\W\d]\w*", source))
    fields = convert_test(source)
    if not fields or identifiers & test_names:
        return None
    return None if "expression" in fields and identifiers & function_names else fields


def find_bound_names(source: str) -> set[str]:
    """Return the variables, functions and classes that top-level code defines."""
    statements = tree.body if (tree := parse_code(source)) else []
    bindings = (binding for node in statements for binding in iter_bindings(node))
    return {name for name, _ in bindings}
