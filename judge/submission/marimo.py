"""Read the cells of a marimo notebook in dependency order, without importing marimo."""

import ast
import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from judge.submission import limits
from judge.submission.program import Cell, DocumentCell, UnusableSubmissionError
from judge.submission.syntax import SourceTooComplexError, parse_source, rename_identifiers
from sandbox.runtime.newer_syntax import mask_newer_syntax
from sandbox.runtime.statements import DEFINITIONS, is_main_guard, iter_bindings

_CACHE_DECORATORS = ("cache", "lru_cache", "persistent_cache")


@dataclass
class _MarimoCell:
    line_offset: int
    source: str
    statements: list[ast.stmt]
    parameters: list[str] = field(default_factory=list)
    label: str = ""  # set only for a cell that marimo could not parse
    is_setup: bool = False


def read_marimo_cells(
    path: str, text: str, budget: limits.ParseBudget
) -> tuple[list[Cell], list[DocumentCell]] | None:
    """Return the cells to run and the document, or None if `text` is not a notebook.

    Both keep the file's line numbers.
    """
    try:
        tree = parse_source(text) or parse_source(mask_newer_syntax(text))
    except SourceTooComplexError:
        return None
    if tree is None or not (app_name := _find_app_name(tree)):
        return None
    if len(tree.body) > limits.MAX_CELLS:
        raise UnusableSubmissionError(f"{path} has more than {limits.MAX_CELLS:,} cells.")
    lines = text.split("\n")
    _remove_decorators(tree, lines, app_name)
    cells = [cell for node in tree.body if (cell := _read_cell(path, node, lines, app_name))]
    document = [DocumentCell(path, "script", cell.source, cell.line_offset) for cell in cells]
    document += _read_markdown_cells(path, tree)
    document.sort(key=lambda cell: cell.line_offset)
    _rename_private_names(cells)
    merged_cells = list(_merge_cells(path, _sort_by_dependency(cells), budget))
    return merged_cells, document or [DocumentCell(path, "script", "")]


def _read_markdown_cells(path: str, tree: ast.Module) -> Iterator[DocumentCell]:
    for node in tree.body:
        match node:
            case ast.FunctionDef(
                body=[ast.Expr(value=ast.Call(args=[ast.Constant(value=str(text))])) as first, *_]
            ) if _is_markdown(first):
                yield DocumentCell(path, "markdown", textwrap.dedent(text), first.lineno - 1)


def _get_dotted_name(node: ast.AST) -> str:
    """Return "a.b" for `a.b` or `a.b(...)`, and otherwise an empty string."""
    match node.func if isinstance(node, ast.Call) else node:
        case ast.Attribute(value=ast.Name(id=owner), attr=attribute):
            return f"{owner}.{attribute}"
    return ""


def _find_app_name(tree: ast.Module) -> str:
    for node in tree.body:
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                if _get_dotted_name(value) in ("marimo.App", "mo.App"):
                    return name
    return ""


def _remove_decorators(tree: ast.Module, lines: list[str], app_name: str) -> None:
    """Blank the lines of the decorators that only register or cache a definition."""
    names = {f"{app_name}.function", f"{app_name}.class_definition"}
    names.update(f"{module}.{name}" for module in ("mo", "marimo") for name in _CACHE_DECORATORS)
    for node in ast.walk(tree):
        for decorator in node.decorator_list if isinstance(node, DEFINITIONS) else ():
            if _get_dotted_name(decorator) in names:
                for index in range(decorator.lineno - 1, decorator.end_lineno or 0):
                    lines[index] = ""


def _read_cell(path: str, node: ast.stmt, lines: list[str], app_name: str) -> _MarimoCell | None:
    """Return None for marimo's boilerplate, and for an empty or Markdown cell."""
    body, parameters, is_setup = [node], [], False
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() if any(
            _get_dotted_name(decorator) == f"{app_name}.cell" for decorator in node.decorator_list
        ):
            body = node.body[:-1] if isinstance(node.body[-1], ast.Return) else node.body
            parameters = [parameter.arg for parameter in node.args.args]
        case ast.With(items=[item]) if _get_dotted_name(item.context_expr) == f"{app_name}.setup":
            body, is_setup = node.body, True
        case ast.Expr(value=ast.Call(args=[ast.Constant(value=str(code)) as literal]) as call) if (
            _get_dotted_name(call) == f"{app_name}._unparsable_cell"
        ):
            label = f"{path}, the cell on line {node.lineno}"
            return _MarimoCell(literal.lineno - 1, textwrap.dedent(code), [], label=label)
        case ast.Import(names=[ast.alias(name="marimo")]):
            return None
        case ast.Assign(targets=[ast.Name(id=name)]) if name in (app_name, "__generated_with"):
            return None
    if is_main_guard(node) or all(map(_is_markdown, body)):
        return None
    start = min(part.lineno for part in [body[0], *getattr(body[0], "decorator_list", [])]) - 1
    first_line, *other_lines = lines[start : body[-1].end_lineno]
    # marimo indents every line of a cell, including those inside a string literal.
    indent = first_line.encode()[: body[0].col_offset].decode(errors="ignore")
    indent = indent or " " * body[0].col_offset  # the first line was a removed decorator
    source = "\n".join(line.removeprefix(indent) for line in [first_line, *other_lines])
    return _MarimoCell(start, source, body, parameters, is_setup=is_setup)


def _is_markdown(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and _get_dotted_name(node.value) == "mo.md"


def _get_defined_names(cell: _MarimoCell) -> set[str]:
    return {name for statement in cell.statements for name, _ in iter_bindings(statement)}


def _get_referenced_names(cell: _MarimoCell) -> set[str]:
    """marimo lists them as parameters, but a file that was edited by hand may omit some."""
    loaded_names, bound_names = set[str](), set[str]()
    for node in (node for statement in cell.statements for node in ast.walk(statement)):
        if isinstance(node, ast.Name):
            (loaded_names if isinstance(node.ctx, ast.Load) else bound_names).add(node.id)
        elif isinstance(node, ast.arg):
            bound_names.add(node.arg)
    return (loaded_names - bound_names - _get_defined_names(cell)).union(cell.parameters)


def _rename_private_names(cells: list[_MarimoCell]) -> None:
    """A name with a leading underscore is local to its cell, so cells must not share it."""
    private_names = [
        {name for name in _get_defined_names(cell) if re.match(r"_[^_]", name)} for cell in cells
    ]
    cell_counts = Counter(name for names in private_names for name in names)
    for cell, names in zip(cells, private_names, strict=True):
        suffix = f"_line{cell.line_offset + 1}"
        if replacements := {name: name + suffix for name in names if cell_counts[name] > 1}:
            cell.source = rename_identifiers(cell.source, replacements)


def _sort_by_dependency(cells: list[_MarimoCell]) -> Iterator[_MarimoCell]:
    """Yield the setup cell first, then each cell after its dependencies. Cycles are tolerated."""
    cells = sorted(cells, key=lambda cell: not cell.is_setup)
    defining_index: dict[str, int] = {}
    dependencies: list[set[int]] = []
    for index, cell in enumerate(cells):
        # A redefinition follows the earlier definition, so that the last in the file counts.
        names = {name for name in _get_defined_names(cell) if not name.startswith("_")}
        names.difference_update(cell.parameters)  # `table[key] = value` defines nothing
        dependencies.append({defining_index[name] for name in names if name in defining_index})
        defining_index.update(dict.fromkeys(names, index))
    for cell, indexes in zip(cells, dependencies, strict=True):
        names = set() if cell.is_setup else _get_referenced_names(cell)
        indexes.update(defining_index[name] for name in names if name in defining_index)
    visited: set[int] = set()
    stack = [(index, False) for index in reversed(range(len(cells)))]
    while stack:
        index, is_ready = stack.pop()
        if is_ready:
            yield cells[index]
        elif index not in visited:
            visited.add(index)
            stack.append((index, True))
            stack += [
                (dependency, False) for dependency in sorted(dependencies[index], reverse=True)
            ]


def _merge_cells(
    path: str, cells: Iterator[_MarimoCell], budget: limits.ParseBudget
) -> Iterator[Cell]:
    """Join cells that run in file order, since each new `Cell` is padded to its line offset."""
    lines: list[str] = []
    for cell in cells:
        if lines and (cell.label or cell.line_offset < len(lines)):
            yield Cell(path, "\n".join(lines))
            lines = []
        padding = cell.line_offset - len(lines)
        budget.consume(padding)
        if cell.label:
            yield Cell(cell.label, "\n" * padding + cell.source)
        else:
            lines += [""] * padding + cell.source.split("\n")
    if lines:
        yield Cell(path, "\n".join(lines))
