"""Rewrite top-level assignments so that they bind injected values."""

import ast
from collections.abc import Collection, Iterator
from contextlib import suppress

from sandbox.runtime.statements import DEFINITIONS, iter_bindings

GETTER_NAME = "__get_injected_value__"
_LOOPS = (ast.For, ast.AsyncFor, ast.While)


class InjectionRewriter:
    """Replaces the assignments that a program shares with the starter. Pass statements in order.

    If it shares none for a name, the first is replaced, with any repetition or later literal.
    An assignment that depends on the value, such as `table = table.dropna()`, still runs.
    """

    def __init__(
        self, names: Collection[str], statements: list[ast.stmt], starter_cells: list[str]
    ) -> None:
        self._names = names
        starter_statements = []
        for source in starter_cells:
            with suppress(SyntaxError):
                starter_statements += ast.parse(source).body
        self._given_values: dict[str, set[str]] = {}
        for name, value in self._list_values(starter_statements) & self._list_values(statements):
            self._given_values.setdefault(name, set()).add(value)
        self._first_values: dict[str, str] = {}
        self._dependents: dict[str, set[str]] = {}  # of each name that has been assigned

    def _list_values(self, statements: list[ast.stmt]) -> set[tuple[str, str]]:
        return {
            (name, ast.dump(node.value))
            for statement in statements
            for node in ast.walk(statement)
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value
            for name, _ in iter_bindings(node)
            if name in self._names
        }

    def _is_replaced(self, name: str, value: ast.expr, loaded_names: set[str]) -> bool:
        if not loaded_names.isdisjoint(self._dependents.get(name, ())):
            return False
        text = ast.dump(value)
        if name in self._given_values:
            return text in self._given_values[name]
        return self._first_values.setdefault(name, text) == text or not loaded_names

    def rewrite_statement(self, statement: ast.stmt) -> ast.stmt:
        """Return `statement`, or a statement to run in its place."""
        if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
            return self._rewrite_assignment(statement, statement.value)
        if not isinstance(statement, (*DEFINITIONS, *_LOOPS)):
            for block in _iter_blocks(statement):
                block[:] = map(self.rewrite_statement, block)
        if not isinstance(statement, ast.If | ast.With | ast.Try):
            self._track_dependents(statement, _find_loaded_names(statement))
        return statement

    def _track_dependents(self, statement: ast.stmt, loaded_names: set[str]) -> None:
        for dependents in self._dependents.values():
            if not dependents.isdisjoint(loaded_names):
                dependents.update(name for name, _ in iter_bindings(statement))

    def _rewrite_assignment(
        self, statement: ast.Assign | ast.AnnAssign, value: ast.expr
    ) -> ast.stmt:
        loaded_names = _find_loaded_names(value)
        replaced_names = [
            name
            for name, node in iter_bindings(statement)
            if name in self._names and isinstance(node, ast.Name)
            if self._is_replaced(name, value, loaded_names)
        ]
        self._track_dependents(statement, loaded_names)
        if not replaced_names:
            return statement
        self._dependents.update((name, {name}) for name in replaced_names)
        block = [ast.parse(f"{name} = {GETTER_NAME}({name!r})").body[0] for name in replaced_names]
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        # The original value is computed only if another target needs it.
        needs_value = len(targets) > 1 or not isinstance(targets[0], ast.Name)
        replacement = ast.If(ast.Constant(True), block, [])
        for node in ast.walk(replacement):
            ast.copy_location(node, statement)
        replacement.body[:0] = [statement] if needs_value else []
        return replacement


def _iter_blocks(statement: ast.stmt) -> Iterator[list[ast.stmt]]:
    for owner in (statement, *getattr(statement, "handlers", ()), *getattr(statement, "cases", ())):
        for field in ("body", "orelse", "finalbody"):
            yield getattr(owner, field, [])


def _find_loaded_names(node: ast.AST) -> set[str]:
    return {child.id for child in ast.walk(node) if isinstance(child, ast.Name)}
