"""Generate mutants: copies of a reference with one mutation each."""

import ast
import difflib
import hashlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from itertools import accumulate
from typing import NamedTuple

from judge.authoring.mutations import get_sign_invariant_operand, iter_mutations
from judge.spec.python_source import (
    find_reachable_statements,
    is_demo_statement,
    is_main_guard,
    parse_module,
)

# These keywords affect only validation, copying or figure style, never a result.
_INERT_KEYWORDS = {
    *("strict", "copy", "figsize", "dpi", "alpha", "s", "lw", "linewidth", "markersize"),
    *("fontsize", "zorder", "constrained_layout", "tight_layout"),
}


class Mutant(NamedTuple):
    id: str  # stable across edits to other lines of the reference
    line: int
    source: str
    diff: str


def generate_mutants(
    reference: bytes,
    functions: Collection[str] | None = None,
    is_selected: Callable[[ast.stmt], bool] | None = None,
) -> list[Mutant]:
    """Mutate the code that `functions` reach or, by default, all of `reference`.

    With `is_selected`, top-level code is graded: the selected statements are mutated, including
    `print` calls and the body of `if __name__ == "__main__"`.
    """
    tree = parse_module(reference)
    statements = tree.body if functions is None else find_reachable_statements(tree, functions)
    if is_selected:
        statements = [
            child
            for statement in filter(is_selected, statements)
            for child in (
                statement.body
                if isinstance(statement, ast.If) and is_main_guard(statement)
                else [statement]
            )
        ]
    modules = {
        alias.asname or alias.name.partition(".")[0]
        for alias in ast.walk(tree)
        if isinstance(alias, ast.alias)
    }
    line_offsets = [0, *accumulate(map(len, reference.splitlines(keepends=True)))]
    mutants: list[Mutant] = []
    seen_dumps, occurrence_counts = {ast.dump(tree)}, Counter[str]()
    sign_invariant_nodes = {get_sign_invariant_operand(node) for node in ast.walk(tree)}
    for node in (
        node
        for statement in statements
        for node in _iter_mutable_nodes(statement, in_function=bool(is_selected))
    ):
        for mutation_type, replacement in iter_mutations(node, modules):
            is_subtraction = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub)
            if mutation_type == "swapped" and is_subtraction and node in sign_invariant_nodes:
                continue
            start = line_offsets[node.lineno - 1] + node.col_offset
            end = line_offsets[(node.end_lineno or 1) - 1] + (node.end_col_offset or 0)
            source, ast_dump = _splice_node(
                reference[:start].decode(), replacement, reference[end:].decode()
            )
            if ast_dump is None or ast_dump in seen_dumps:
                continue
            seen_dumps.add(ast_dump)
            hash_input = f"{ast.unparse(node)}\n{ast.unparse(replacement)}\n"
            hash_input += (
                reference[line_offsets[node.lineno - 1] : line_offsets[node.lineno]]
                .decode()
                .strip()
            )
            occurrence_counts[hash_input] += 1
            # Specs store mutant ids in `equivalent`, so this hash input must not change.
            digest = hashlib.sha256(
                f"{hash_input}{occurrence_counts[hash_input]}".encode()
            ).hexdigest()[:6]
            diff = _format_diff(reference, source)
            source = _remove_assertions(source) if is_selected else _remove_demos(source)
            mutants.append(Mutant(f"{mutation_type}-{digest}", node.lineno, source, diff))
    return sorted(mutants, key=lambda mutant: mutant.line)


def _remove_assertions(source: str) -> str:
    """Blank each top-level `assert`, keeping the line numbers that locate questions."""
    lines = source.split("\n")
    for node in parse_module(source.encode()).body:
        if isinstance(node, ast.Assert) and not node.col_offset:
            for index in range(node.lineno - 1, node.end_lineno or 0):
                lines[index] = ""
    return "\n".join(lines)


def _remove_demos(source: str) -> str:
    """A top-level `assert` would otherwise fail a mutant that no case catches."""
    body = parse_module(source.encode()).body
    statements = [statement for statement in body if not is_demo_statement(statement)]
    return source if len(statements) == len(body) else "\n".join(map(ast.unparse, statements))


def _iter_mutable_nodes(node: ast.AST, in_function: bool = False) -> Iterator[ast.expr | ast.stmt]:
    """Skip messages, annotations, assertions and `if __name__ == "__main__"`."""
    if isinstance(node, ast.Raise | ast.Assert | ast.JoinedStr | ast.arg):
        return
    if isinstance(node, ast.keyword) and node.arg in _INERT_KEYWORDS:
        return
    if is_main_guard(node) or (not in_function and is_demo_statement(node)):
        return
    in_function |= isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    if isinstance(node, ast.expr | ast.stmt):
        yield node
    annotations = (getattr(node, "returns", None), getattr(node, "annotation", None))
    for child in ast.iter_child_nodes(node):
        if child not in annotations:
            yield from _iter_mutable_nodes(child, in_function)


def _splice_node(prefix: str, replacement: ast.AST, suffix: str) -> tuple[str, str | None]:
    """Return the mutated source, parenthesized only if necessary, and its AST dump."""
    unparenthesized = prefix + ast.unparse(replacement) + suffix
    if isinstance(replacement, ast.stmt):
        return unparenthesized, _dump_ast(unparenthesized)
    parenthesized = f"{prefix}({ast.unparse(replacement)}){suffix}"
    ast_dump = _dump_ast(parenthesized)
    return unparenthesized if _dump_ast(unparenthesized) == ast_dump else parenthesized, ast_dump


def _dump_ast(source: str) -> str | None:
    try:
        return ast.dump(parse_module(source.encode()))
    except SyntaxError:
        return None


def _format_diff(reference: bytes, source: str) -> str:
    lines = difflib.unified_diff(reference.decode().splitlines(), source.splitlines(), n=0)
    return "\n".join(line for line in list(lines)[2:] if not line.startswith("@@"))
