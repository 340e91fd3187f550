"""Derive a starter from a reference by removing the solutions that its markers delimit."""

import ast
import json
import re
from collections.abc import Mapping
from typing import Any

from judge.errors import Problem, SpecError
from judge.spec.model import REFERENCE_FILES, STARTER_FILES
from judge.spec.syntax_trees import parse_statements

_REGION_MARKER = re.compile(
    r"(?P<indent>[ \t]*)(?:#+|<!--)[ \t]*(?P<edge>BEGIN|END) (?P<type>SOLUTION|HIDDEN TESTS)"
    r"(?P<no_prompt> NO PROMPT)?[ \t#]*(?:-->)?[ \t]*"
)
_LINE_MARKER = re.compile(r"^[ \t]*[^#\s].*#[ \t]*SOLUTION(?P<no_prompt> NO PROMPT)?[ \t]*$")
_SIMILAR_MARKER = re.compile(r"(#|<!--)[ \t]*(begin|end)[ _-]*(solution|hidden test)", re.I)
_ANY_MARKER = re.compile(rb"(?:#|<!--)[ \t]*(?:BEGIN |END )?SOLUTION")
_ANSWER_MARKER = re.compile(
    r"((?:^[ \t]*#+|<!--)[ \t]*answer:[ \t]*[\w.-]+[ \t]*(?:-->|$))"
    r".*?(?=^[ \t]*(?:#+|<!--)[ \t]*(?:end (?:answer|question)|question:|answer:|%%)|\Z)",
    re.MULTILINE | re.DOTALL | re.IGNORECASE,
)
TEXT_PROMPT = "*Write your answer here.*"
# Replaces `import judge` in a notebook from the site, whose learners need not install the judge.
OPTIONAL_JUDGE_IMPORT = """\
try:
    import judge
except ModuleNotFoundError:
    class judge:
        def check(*args, **kwargs):
            print("To check your answers, upload this notebook to your course's site "
                  "and press 'Run visible cases'.")"""
_CELL_METADATA_KEYS = ("judge", "nbgrader", "tags", "id", "editable", "deletable")


class _MarkerError(ValueError):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


def derive_starter(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return the starter by file name; empty if `files` has one or the reference has no markers."""
    if not files.keys().isdisjoint(STARTER_FILES):
        return {}
    for reference, starter in zip(REFERENCE_FILES, STARTER_FILES, strict=True):
        if reference not in files:
            continue
        if not _ANY_MARKER.search(data := files[reference]):
            break
        if reference.endswith(".ipynb"):
            notebook = clean_notebook(data)
            if _remove_notebook_solutions(reference, notebook):
                return {starter: encode_notebook(notebook)}
            break
        try:
            source = _remove_solutions(data.decode(), "...")
        except _MarkerError as error:
            raise SpecError([Problem(reference, error.line, str(error))]) from None
        return {starter: _remove_answers(source, "...").encode()} if source != data.decode() else {}
    return {}


def clean_notebook(data: bytes) -> dict[str, Any]:
    """Copy a notebook without its outputs and widget state. Each `source` becomes one string."""
    notebook = json.loads(data)
    cells = []
    for index, original in enumerate(notebook["cells"]):
        metadata = original.get("metadata") or {}
        cell = {
            "cell_type": original["cell_type"],
            "id": original.get("id") or metadata.get("id") or f"cell-{index + 1}",
            "metadata": {
                key: metadata[key] for key in (*_CELL_METADATA_KEYS, "otter") if key in metadata
            },
            "source": "".join(original.get("source", "")).replace("\r\n", "\n"),
        }
        if cell["cell_type"] == "code":
            cell |= {"execution_count": None, "outputs": []}
        elif original.get("attachments"):
            cell["attachments"] = original["attachments"]
        cells.append(cell)
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return {"cells": cells, "metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 5}


def encode_notebook(notebook: dict[str, Any]) -> bytes:
    return (json.dumps(notebook, indent=1) + "\n").encode()


def _remove_notebook_solutions(file: str, notebook: dict[str, Any]) -> bool:
    """Edit `notebook` in place, and return whether any cell had a solution marker."""
    has_marker = False
    for number, cell in enumerate(notebook["cells"], 1):
        original, metadata = cell["source"], cell["metadata"]
        prompt = "..." if cell["cell_type"] == "code" else TEXT_PROMPT
        try:
            source = _remove_solutions(original, prompt)
        except _MarkerError as error:
            message = f"cell {number}, line {error.line}: {error}"
            raise SpecError([Problem(file, 1, message)]) from None
        has_marker |= source != original
        is_answer = any(
            isinstance(metadata.get(namespace), dict) and metadata[namespace].get(key)
            for namespace, key in (("judge", "answer"), ("nbgrader", "solution"))
        )
        if source == original:
            source = prompt if is_answer else _remove_answers(source, prompt)
        cell["source"] = source
        for name in [name for name in cell.get("attachments", ()) if name not in source]:
            if source != original:
                del cell["attachments"][name]
    return has_marker


def _remove_answers(source: str, prompt: str) -> str:
    return _ANSWER_MARKER.sub(lambda match: f"{match[1]}\n{prompt}\n", source)


def _remove_solutions(source: str, prompt: str) -> str:
    lines: list[str] = []
    region_type, region_line = "", 0
    for number, line in enumerate(source.split("\n"), 1):
        if marker := _REGION_MARKER.fullmatch(line):
            if marker["edge"] == "END":
                if marker["type"] != region_type:
                    raise _MarkerError(number, f"END {marker['type']} has no matching BEGIN")
                region_type = ""
            elif region_type:
                break
            else:
                region_type, region_line = marker["type"], number
                if region_type == "SOLUTION" and not marker["no_prompt"]:
                    lines.append(marker["indent"] + prompt)
        elif region_type:
            continue
        elif _SIMILAR_MARKER.search(line):
            raise _MarkerError(number, "write the marker in upper case, on a line of its own")
        elif marker := _LINE_MARKER.search(line):
            placeholder = _build_placeholder(line, number)
            lines += [] if marker["no_prompt"] else [placeholder]
        else:
            lines.append(line)
    if region_type:
        raise _MarkerError(region_line, f"BEGIN {region_type} has no matching END")
    return "\n".join(lines)


def _build_placeholder(line: str, number: int) -> str:
    """Replace the statement in `line` with `...`, keeping the targets of an assignment."""
    code = line.lstrip()
    indent = line.removesuffix(code)
    try:
        if code.split("#")[0].rstrip().endswith(","):  # an item of a multi-line expression
            raise SyntaxError
        statement = parse_statements(code).body[0]
    except (SyntaxError, IndexError):
        message = "# SOLUTION marks a one-line statement; use BEGIN SOLUTION and END SOLUTION"
        raise _MarkerError(number, message) from None
    match statement:
        case ast.Assign(targets=[ast.Tuple(elts=targets)]):
            names = ", ".join(map(ast.unparse, targets))
            return f"{indent}{names} = {', '.join('...' for _ in targets)}"
        case ast.Assign(targets=[target, *_]) | ast.AnnAssign(target=target):
            return f"{indent}{ast.unparse(target)} = ..."
    return f"{indent}..."
