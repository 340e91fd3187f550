"""Recognize beginners' mistakes in a syntax tree. A match is only a suspect, never a diagnosis.

It becomes one when a grading run shows that it causes a failure: see `judge.repair.explanation`.
"""

import ast
from collections.abc import Iterator
from typing import Any, NamedTuple

from judge.results import Diagnosis
from judge.submission.program import Program
from judge.submission.syntax import SourceTooComplexError, parse_source

MAX_FUNCTION_NODES = 3000  # matching takes quadratic time
_RESIZING_METHODS = {"remove", "pop", "append", "insert", "add", "discard", "clear"}
_IN_PLACE_METHODS = {"sort", "reverse", "append", "extend", "remove", "insert", "add", "update"}
_METHODS = {name for cls in (list, dict, str, set) for name in vars(cls) if name[0] != "_"}
_METHODS |= {"mean", "sum", "min", "max", "std", "var"}


class MistakeType(NamedTuple):
    message: str
    edit_types: tuple[str, ...]  # the edits that correct it
    error_pattern: str = ""  # matches the message of an exception that only it explains


MISTAKE_TYPES = {
    "return-in-loop": MistakeType(
        "this return is inside the loop, so the loop ends before it has seen every item",
        ("early-return",),
    ),
    "missing-parentheses": MistakeType(
        "a method is named without parentheses, so it is never called",
        ("call-parentheses",),
        r"builtin_function_or_method",
    ),
    "returned-exception": MistakeType(
        "the exception is returned as a value, but it has to be raised", ("raise",)
    ),
    "index-by-value": MistakeType(
        "the loop variable holds an item, but it is used as an index",
        ("index-or-value", "loop-range"),
        r"IndexError|indices must be|only integers",
    ),
    "changed-while-iterating": MistakeType(
        "the loop changes the size of the collection that it runs over",
        ("copy", "loop-range"),
        r"IndexError|changed size during iteration",
    ),
    "in-place-result": MistakeType(
        "a method such as sort() or append() changes its object and returns None, "
        "but its result is used",
        ("in-place-result",),
        r"NoneType",
    ),
}


class Suspect(NamedTuple):
    id: str  # a key of MISTAKE_TYPES
    cell_index: int
    line: int
    edit_lines: tuple[int, ...]  # where an edit would correct it
    error_lines: tuple[int, ...]  # where it would cause an exception


def iter_functions(program: Program) -> Iterator[tuple[int, ast.FunctionDef]]:
    """Yield the last top-level definition of each function, with the index of its cell."""
    functions = {}
    for cell_index, cell in enumerate(program.cells):
        try:
            tree = parse_source(cell.source) if "def" in cell.source else None
        except SourceTooComplexError:
            continue
        for node in tree.body if tree else ():
            if isinstance(node, ast.FunctionDef):
                functions[node.name] = cell_index, node
    yield from functions.values()


def diagnose_stubs(program: Program, failed_functions: set[str]) -> Diagnosis | None:
    """`failed_functions` are those that fail a case."""
    names = [
        function.name
        for _, function in iter_functions(program)
        if function.name in failed_functions and all(map(_is_placeholder, function.body))
        if not function.decorator_list
    ]
    if not names:
        return None
    subject = f"{', '.join(names[:-1])} and {names[-1]} are" if names[1:] else f"{names[0]} is"
    return Diagnosis("not-implemented", f"{subject} not implemented yet.")


def _is_placeholder(statement: ast.stmt) -> bool:
    match statement:
        case ast.Pass() | ast.Expr(ast.Constant()) | ast.Return(None | ast.Constant(None)):
            return True
        case ast.Raise(ast.Name("NotImplementedError") | ast.Call(ast.Name("NotImplementedError"))):
            return True
    return False


def iter_suspects(program: Program) -> Iterator[Suspect]:
    for cell_index, function in iter_functions(program):
        if len(nodes := list(ast.walk(function))) > MAX_FUNCTION_NODES:
            continue
        called = {node.func for node in nodes if isinstance(node, ast.Call)}
        for node in nodes:
            for id_, line, edit_lines, error_lines in _match_node(node, nodes, called):
                yield Suspect(id_, cell_index, line, (line, *edit_lines), tuple(error_lines))


def _match_node(
    node: ast.AST, nodes: list[ast.AST], called: set[ast.expr]
) -> Iterator[tuple[str, int, list[int], list[int]]]:
    match node:
        case ast.Attribute(attr=name) if name in _METHODS and node not in called:
            lines = [line for part in nodes if (line := getattr(part, "lineno", 0)) >= node.lineno]
            yield "missing-parentheses", node.lineno, [], list(dict.fromkeys(lines))
        case ast.Return(ast.Name(name) | ast.Call(ast.Name(name))) if name.endswith(
            ("Error", "Exception")
        ):
            yield "returned-exception", node.lineno, [], []
        case ast.Return(ast.Call(ast.Attribute(attr=name))) if name in _IN_PLACE_METHODS:
            yield "in-place-result", node.lineno, [], []
        case ast.Assign([ast.Name(target)], ast.Call(ast.Attribute(attr=name))) if (
            name in _IN_PLACE_METHODS
        ):
            uses = [use.lineno for use in nodes if isinstance(use, ast.Name) and use.id == target]
            yield "in-place-result", node.lineno, [], uses
    if isinstance(node, ast.For | ast.While):
        body = [part for statement in node.body for part in ast.walk(statement)]
        for part in body:
            if isinstance(part, ast.Return):
                yield "return-in-loop", part.lineno, [], []
        if isinstance(node, ast.For):
            yield from _match_for_loop(node, body)


def _match_for_loop(
    loop: ast.For, body: list[Any]
) -> Iterator[tuple[str, int, list[int], list[int]]]:
    match loop.iter:
        case ast.Name(name) | ast.Call(ast.Attribute(ast.Name(name), "items" | "keys" | "values")):
            pass
        case ast.Call(ast.Name("enumerate"), [ast.Name(name)]):
            pass
        case ast.Call(ast.Name("range"), arguments) if len(arguments) < 3:
            lengths = [
                part.args[0]
                for part in ast.walk(loop.iter)
                if isinstance(part, ast.Call) and getattr(part.func, "id", "") == "len"
                if part.args
            ]
            name = getattr(lengths[0], "id", "") if lengths else ""
        case _:
            return
    subscripts = [
        part
        for part in body
        if isinstance(part, ast.Subscript) and getattr(part.value, "id", None) == name
    ]
    if isinstance(loop.iter, ast.Name) and isinstance(loop.target, ast.Name):
        for part in subscripts:
            if getattr(part.slice, "id", None) == loop.target.id:
                yield "index-by-value", part.lineno, [loop.lineno], [part.lineno]
    if any(isinstance(part.ctx, ast.Del) for part in subscripts) or any(
        isinstance(part, ast.Attribute)
        and part.attr in _RESIZING_METHODS
        and getattr(part.value, "id", None) == name
        for part in body
    ):
        lines = [loop.lineno, *(part.lineno for part in subscripts)]
        yield "changed-while-iterating", loop.lineno, [], lines
