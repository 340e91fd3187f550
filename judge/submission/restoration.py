"""Restore nbgrader's read-only cells, and reduce its test cells to what later cells need."""

import ast
import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache

from msgspec.structs import replace

from judge.submission.alignment import find_assigned_names
from judge.submission.limits import ParseBudget
from judge.submission.markers import get_read_only_id, is_test_cell
from judge.submission.program import Cell, DocumentCell, Program, UnusableSubmissionError
from judge.submission.source import read_source_file
from judge.submission.syntax import SourceTooComplexError, parse_source
from sandbox.runtime.statements import iter_bindings

_IDENTIFIER = re.compile(r"(?<![\w.])[^\W\d]\w*")
_LOCAL_TARGETS = re.compile(r"\b(?:for|def|lambda|as)\b(?:(?! in )[^:\n]){0,200}")
_NUMBERED_ID = re.compile(r"(?:cell-)?\d{1,4}")


@lru_cache(maxsize=16)
def _read_originals(starter: bytes) -> dict[str, tuple[DocumentCell, str]]:
    """Map the `grade_id` and the id of each read-only cell to that cell and its Python code."""
    try:
        file = read_source_file("starter.ipynb", starter, ParseBudget(), requires_code=False)
    except UnusableSubmissionError:
        return {}
    sources = {cell.label: cell.source for cell in file.cells}
    return {
        key: (cell, sources.get(cell.label, ""))
        for cell in file.document
        if (grade_id := get_read_only_id(cell))
        # An id that is only a number, as given to a notebook without ids, identifies no cell.
        for key in (grade_id, "" if _NUMBERED_ID.fullmatch(cell.id) else cell.id)
        if key
    }


def restore_read_only_cells(program: Program, starter: bytes) -> Program:
    """Give each locked or test cell the starter's code, if one cell has its `grade_id` or id."""
    if not (originals := _read_originals(starter)):
        return program
    keys = [get_read_only_id(cell) or cell.id for cell in program.document]
    key_counts = Counter(keys)
    document, cells, notes = list(program.document), list(program.cells), list(program.notes)
    for index, (key, cell) in enumerate(zip(keys, program.document, strict=True)):
        if key not in originals or key_counts[key] > 1:
            continue
        original, python_source = originals[key]
        if cell.source.strip() == original.source.strip() and cell.type == "code":
            continue
        document[index] = replace(cell, type="code", source=original.source)
        cells = [item for item in cells if item.label != cell.label]
        preceding_labels = {item.label for item in document[:index]}
        indices = [number for number, item in enumerate(cells, 1) if item.label in preceding_labels]
        cells.insert(max(indices, default=0), Cell(cell.label, python_source))
        if not is_test_cell(original):
            notes.append(f"{cell.label} is read-only, so its original code was run.")
    return replace(program, cells=tuple(cells), notes=tuple(notes), document=tuple(document))


def reduce_test_cells(program: Program, test_labels: Collection[str]) -> Program:
    """The judge runs these tests itself, so running them again would repeat their side effects."""
    if not test_labels:
        return program
    cells, later_names = [], set[str]()
    other_code = "\n".join(cell.source for cell in program.cells if cell.label not in test_labels)
    own_names = find_assigned_names(other_code)
    own_names.update(_IDENTIFIER.findall(" ".join(_LOCAL_TARGETS.findall(other_code))))
    for cell in reversed(program.cells):
        if cell.label in test_labels:
            source = _keep_needed_statements(cell.source, later_names, own_names)
            cell = replace(cell, source=source)
        later_names.update(_IDENTIFIER.findall(cell.source))
        cells.append(cell)
    return replace(program, cells=tuple(reversed(cells)))


def _keep_needed_statements(source: str, later_names: set[str], own_names: set[str]) -> str:
    """Keep imports and the statements that set `later_names`. Line numbers are preserved.

    A variable that is not among the learner's `own_names` is set only if the test gets that far.
    """
    tree = None
    with suppress(SourceTooComplexError):
        tree = parse_source(source)
    if not tree:
        return source
    lines = source.split("\n")
    bindings = [binding for node in tree.body for binding in iter_bindings(node)]
    bound_names = {name for name, node in bindings if not isinstance(node, ast.alias)}
    needed_names, kept_indices = bound_names & later_names, set[int]()
    test_only_names = needed_names - own_names
    for node in reversed(tree.body):
        first_line = min(item.lineno for item in [node, *getattr(node, "decorator_list", ())])
        indices = range(first_line - 1, node.end_lineno or first_line)
        names = set(_IDENTIFIER.findall("\n".join(lines[index] for index in indices)))
        match node:
            case ast.Import() | ast.ImportFrom():
                is_needed = True
            case ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(name)))):
                is_needed = name in needed_names
            case _:
                is_needed = any(name in needed_names for name, _ in iter_bindings(node))
        if any(name in test_only_names for name, _ in iter_bindings(node)):
            kept_indices.update(range(indices.stop))
            break
        if is_needed:
            kept_indices.update(indices)
            needed_names |= names & bound_names
    return "\n".join(line if index in kept_indices else "" for index, line in enumerate(lines))
