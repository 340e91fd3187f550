"""Decide whether an edited definition keeps the learner's approach."""

import ast
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from sandbox.runtime.repair.definitions import TOKEN, get_called_name, is_docstring

MIN_TOKENS = 3  # a shorter body is a stub, which has no approach to keep
MIN_RETAINED_FRACTION = 0.5
MIN_ADDITION_ALLOWANCE = 8  # tokens that any repair may add


def is_approach_retained(original_source: str, edited_source: str) -> bool:
    """True if the edits leave no statement dead, keep most of the code and add less than is there.

    A statement is dead if it is unreachable or if no `return` depends on it.
    """
    original, original_dead = _partition_statements(original_source)
    edited, edited_dead = _partition_statements(edited_source)
    original_tokens, edited_tokens = _count_tokens(original), _count_tokens(edited)
    written_tokens = _count_written_tokens(original_source)
    allowance = max(MIN_ADDITION_ALLOWANCE, (edited_tokens & written_tokens).total())
    return (
        written_tokens.total() >= MIN_TOKENS
        and not Counter(edited_dead) - Counter(original_dead)
        and (original_tokens & edited_tokens).total()
        >= MIN_RETAINED_FRACTION * original_tokens.total()
        and (edited_tokens - written_tokens).total() <= allowance
    )


@lru_cache(16)
def _count_written_tokens(source: str) -> Counter[str]:
    """Dead code counts too: without a `return`, all of a function is dead."""
    definition: Any = ast.parse(source).body[0]
    statements = [
        node
        for statement in definition.body
        for node in ast.walk(statement)
        if isinstance(node, ast.stmt) and not is_docstring(node)
    ]
    return _count_tokens([ast.unparse(part) for node in statements for part in _get_header(node)])


def _count_tokens(texts: list[str]) -> Counter[str]:
    return Counter(token for text in texts for token in TOKEN.findall(text))


@lru_cache(16)
def _partition_statements(source: str) -> tuple[list[str], list[str]]:
    """Return the text of the effective statements' headers, and of the dead simple statements."""
    definition: Any = ast.parse(source).body[0]
    statements = list(_iter_reachable(definition.body, ()))
    needed_names: set[str] = set()
    effective: dict[ast.stmt, None] = {}
    while True:
        previous_count = len(effective)
        for statement, ancestors in statements:
            if statement not in effective and _is_effective(statement, needed_names):
                for node in (*ancestors, statement):
                    effective[node] = None
                    needed_names.update(_get_names(_get_header(node)))
        if len(effective) == previous_count:
            break
    dead = [
        ast.unparse(node)
        for node in ast.walk(definition)
        if isinstance(node, ast.Assign | ast.AugAssign | ast.Expr | ast.Return)
        if node not in effective and not is_docstring(node)
    ]
    return [ast.unparse(part) for node in effective for part in _get_header(node)], dead


def _iter_reachable(
    block: list[ast.stmt], ancestors: tuple[ast.stmt, ...]
) -> Iterator[tuple[ast.stmt, tuple[ast.stmt, ...]]]:
    for statement in block:
        if not hasattr(statement, "body"):
            yield statement, ancestors
        for part in [statement, *getattr(statement, "handlers", ())]:
            for field in ("body", "orelse", "finalbody"):
                yield from _iter_reachable(getattr(part, field, []), (*ancestors, statement))
        if isinstance(statement, ast.Return | ast.Raise):
            return


def _get_header(statement: ast.stmt) -> list[ast.AST]:
    """A simple statement, or a compound one's own expressions."""
    if not hasattr(statement, "body"):
        return [statement]
    return [part for part in ast.iter_child_nodes(statement) if isinstance(part, ast.expr)]


def _get_names(nodes: list[Any]) -> set[str]:
    return {part.id for node in nodes for part in ast.walk(node) if isinstance(part, ast.Name)}


def _is_effective(statement: Any, needed_names: set[str]) -> bool:
    if isinstance(statement, ast.Pass) or is_docstring(statement):
        return False
    if isinstance(statement, ast.Assign | ast.AugAssign):
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        written = _get_names(targets)
        if any(get_called_name(part) == "pop" for part in ast.walk(statement.value)):
            written |= _get_names([statement.value])
        return bool(written & needed_names) or "self" in written
    if isinstance(statement, ast.Expr):
        names = _get_names([statement.value])  # a call may mutate its receiver or its arguments
        return bool(names & {*needed_names, "print", "self"})
    return True
