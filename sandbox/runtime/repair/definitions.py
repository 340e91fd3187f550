"""A top-level definition as editable text, and the analysis that edit generators share."""

import ast
import builtins
import re
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

from sandbox.runtime.statements import DEFINITIONS

Splice = tuple[int, int, str]  # start offset, end offset, replacement
LOOPS = (ast.For, ast.While)
TOKEN = re.compile(r"\w+|[=!<>+\-*/]=|\*\*|//|[^\w\s(),:]")
_COMPOUND = (ast.BinOp, ast.BoolOp, ast.Compare, ast.UnaryOp, ast.IfExp, ast.Lambda)


class Edit(NamedTuple):
    cost: float  # cheaper edits are tried first
    type: str
    line: int  # within the definition, from 1
    splices: tuple[Splice, ...]


class Definition(NamedTuple):
    """A function or class. `original_lines` maps each line of `source` to its line in the cell."""

    name: str
    cell_index: int
    source: str
    original_lines: tuple[int, ...]

    def apply_splices(self, splices: tuple[Splice, ...]) -> str:
        source = self.source
        for start, end, text in sorted(splices, reverse=True):
            source = source[:start] + text + source[end:]
        return source

    def apply_edit(self, edit: Edit) -> "Definition":
        lines = list(self.original_lines)
        for start, end, text in sorted(edit.splices, reverse=True):
            first = self.source.count("\n", 0, start)
            last = first + self.source.count("\n", start, end)
            lines[first:last] = [self.original_lines[edit.line - 1]] * text.count("\n")
        return self._replace(source=self.apply_splices(edit.splices), original_lines=tuple(lines))


def find_definitions(sources: list[str]) -> list[Definition]:
    """Return the last top-level definition of each name in the cells' `sources`."""
    definitions = {}
    for cell_index, source in enumerate(sources):
        try:
            statements = ast.parse(source).body
        except (SyntaxError, ValueError, RecursionError):
            continue
        lines = source.split("\n")
        for node in statements:
            if isinstance(node, DEFINITIONS):
                first = min(part.lineno for part in [node, *node.decorator_list])
                last = node.end_lineno or first
                text = "\n".join(lines[first - 1 : last]) + "\n"
                line_numbers = (*range(first, last + 1), last)
                definitions[node.name] = Definition(node.name, cell_index, text, line_numbers)
    return list(definitions.values())


class RuntimeProfile(NamedTuple):
    """What the failing cases showed of one definition."""

    line_weights: dict[int, float]  # extra cost of editing each executed line
    error_lines: set[int]
    variable_types: dict[str, set[str]]
    guard_values: list[str]  # source text of the values that failing cases expect


class Site(NamedTuple):
    """A node and where it is attached."""

    node: Any
    parent: Any
    field: str


class DefinitionView:
    """A parsed definition, with text and scope queries."""

    def __init__(
        self, definition: Definition, profile: RuntimeProfile, global_names: Collection[str]
    ) -> None:
        self.source = definition.source
        self.profile = profile
        self.global_names = global_names
        self.root: Any = ast.parse(self.source).body[0]
        self.lines = self.source.split("\n")
        self._line_starts = [0, *accumulate(len(line) + 1 for line in self.lines)]
        self.sites = list(_iter_sites(self.root))
        self.parents = {site.node: site.parent for site in self.sites}
        nodes = [site.node for site in self.sites]
        self.parameters = [node.arg for node in nodes if isinstance(node, ast.arg)]
        self.names = [node for node in nodes if isinstance(node, ast.Name)]
        stored = [name.id for name in self.names if isinstance(name.ctx, ast.Store)]
        self.variables = list(dict.fromkeys([*self.parameters, *stored]))
        self.loop_variables = {
            name.id
            for node in nodes
            if isinstance(node, ast.For | ast.comprehension)
            for name in ast.walk(node.target)
            if isinstance(name, ast.Name)
        }
        self._inner_definitions = {node.name for node in nodes if isinstance(node, DEFINITIONS)}

    def get_span(self, node: Any) -> tuple[int, int]:
        return (
            self._get_offset(node.lineno, node.col_offset),
            self._get_offset(node.end_lineno, node.end_col_offset),
        )

    def _get_offset(self, line_number: int, byte_column: int) -> int:
        line = self.lines[line_number - 1]
        column = byte_column if line.isascii() else len(line.encode()[:byte_column].decode())
        return self._line_starts[line_number - 1] + column

    def get_text(self, node: Any) -> str:
        start, end = self.get_span(node)
        return self.source[start:end]

    def get_operand_text(self, node: Any) -> str:
        """The node's text, in parentheses if an operator could split it."""
        return f"({self.get_text(node)})" if isinstance(node, _COMPOUND) else self.get_text(node)

    def get_line_span(self, node: Any) -> tuple[int, int]:
        return self._line_starts[node.lineno - 1], self._line_starts[node.end_lineno]

    def get_indent(self, statement: Any) -> str | None:
        """None if `statement` shares its first line or is an `elif`, and so cannot be moved."""
        line = self.lines[statement.lineno - 1]
        indent = line[: statement.col_offset]
        return None if indent.strip() or line.startswith("elif", len(indent)) else indent

    def reindent_statement(self, statement: Any, indent: str) -> str:
        lines = self.lines[statement.lineno - 1 : statement.end_lineno]
        old_indent = self.get_indent(statement) or ""
        return "".join(f"{indent}{line.removeprefix(old_indent)}\n" for line in lines)

    @cached_property
    def indent_unit(self) -> str:
        return self.get_indent(self.root.body[0]) or "    "

    def get_types(self, node: Any) -> set[str]:
        """Type names observed for a variable or implied by a literal. Empty if unknown."""
        if isinstance(node, str | ast.Name):
            return self.profile.variable_types.get(
                node if isinstance(node, str) else node.id, set()
            )
        if isinstance(node, ast.Constant):
            return {type(node.value).__name__}
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "len":
            return {"int"}
        return self.get_types(node.left) if isinstance(node, ast.BinOp) else set()

    @cached_property
    def containers(self) -> list[str]:
        container_types = {"list", "tuple", "str", "dict", "set", "ndarray"}
        return [name for name in self.variables if self.get_types(name) & container_types]

    @cached_property
    def undefined_names(self) -> list[str]:
        known = {*self.variables, *self._inner_definitions, *self.global_names, *vars(builtins)}
        return list(dict.fromkeys(name.id for name in self.names if name.id not in known))

    def build_replacement(
        self, node: Any, text: str, edit_type: str, cost: float, is_compound: bool = False
    ) -> Edit:
        """`is_compound` says that `text` needs parentheses as an operand."""
        parent = self.parents[node]
        binds_tighter = isinstance(parent, ast.BinOp | ast.UnaryOp) or (
            isinstance(parent, ast.Attribute | ast.Subscript) and parent.value is node
        )
        if is_compound and binds_tighter:
            text = f"({text})"
        return Edit(cost, edit_type, node.lineno, ((*self.get_span(node), text),))

    def iter_insertions(
        self, statement: Any, text: str, edit_type: str, cost: float, is_after: bool = False
    ) -> Iterator[Edit]:
        """Yield the edit that inserts `text` beside `statement`, if there is a line for it."""
        if (indent := self.get_indent(statement)) is not None:
            offset = self.get_line_span(statement)[is_after]
            text = text.replace("\t", self.indent_unit)
            lines = "".join(f"{indent}{line}\n" for line in text.split("\n"))
            line = statement.end_lineno if is_after else statement.lineno
            yield Edit(cost, edit_type, line, ((offset, offset, lines),))


def _iter_sites(parent: ast.AST) -> Iterator[Site]:
    for field, value in ast.iter_fields(parent):
        if field in ("annotation", "returns", "decorator_list", "ctx", "op", "ops"):
            continue
        for node in value if isinstance(value, list) else [value]:
            if isinstance(node, ast.AST):
                yield Site(node, parent, field)
                if not isinstance(node, ast.JoinedStr):  # its offsets are unreliable before 3.12
                    yield from _iter_sites(node)


def is_docstring(statement: ast.AST) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def get_called_name(node: ast.AST) -> str:
    """The function or method that `node` calls, or "" if it is no call."""
    function = getattr(node, "func", None)
    return str(getattr(function, "id", None) or getattr(function, "attr", ""))
