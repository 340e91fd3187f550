"""Generic edits that add, remove, move or rewrite one statement. They need no correct program."""

import ast
from collections.abc import Iterator
from typing import Any

from sandbox.runtime.error_messages import find_closest_name
from sandbox.runtime.repair.definitions import (
    LOOPS,
    DefinitionView,
    Edit,
    Site,
    Splice,
    get_called_name,
    is_docstring,
)
from sandbox.runtime.repair.expression_edits import OPERATORS

_IN_PLACE_METHODS = {"sort", "reverse", "append", "extend", "remove", "insert", "add", "update"}
_IMPORTS = {
    "np": "import numpy as np",
    **{name: f"import {name}" for name in ("math", "numpy", "string", "itertools", "collections")},
    **{name: f"from math import {name}" for name in ("sqrt", "pi", "floor", "ceil")},
    **{
        name: f"from collections import {name}"
        for name in ("Counter", "OrderedDict", "defaultdict")
    },
    "reduce": "from functools import reduce",
}
_JUMPS = (ast.Return, ast.Break, ast.Continue, ast.Raise)


def iter_statement_edits(view: DefinitionView, site: Site) -> Iterator[Edit]:
    if is_docstring(site.node):
        return
    yield from _iter_rewrites(view, site)
    yield from _iter_insertions(view, site)
    if view.get_indent(site.node) is not None:
        yield Edit(1.2, "extra-statement", site.node.lineno, (_build_removal(view, site),))
        yield from _iter_moves(view, site)
        yield from _iter_block_edits(view, site)
        yield from _iter_nesting_edits(view, site)


def iter_definition_edits(view: DefinitionView) -> Iterator[Edit]:
    """Edits that concern the whole definition, wherever the failing cases ran."""
    for old_name in view.undefined_names:
        uses = [name for name in view.names if name.id == old_name]
        closest = find_closest_name(old_name, [*view.variables, *view.global_names])
        for new_name in filter(None, [closest, *view.variables] if len(uses) > 1 else ()):
            splices = tuple((*view.get_span(use), new_name) for use in uses)
            yield Edit(0.1, "variable", min(use.lineno for use in uses), splices)
    if uses := [name for name in view.names if name.id in ("true", "false", "none")]:
        splices = tuple((*view.get_span(use), use.id.capitalize()) for use in uses)
        yield Edit(-0.1, "variable", min(use.lineno for use in uses), splices)
    booleans = [
        node
        for node, parent, _ in view.sites
        if isinstance(parent, ast.Return) and isinstance(getattr(node, "value", None), bool)
    ]
    if len(booleans) == 2:
        splices = tuple((*view.get_span(node), str(not node.value)) for node in booleans)
        yield Edit(0.9, "return-value", booleans[0].lineno, splices)
    if not isinstance(view.root, ast.FunctionDef):
        return
    body = [statement for statement in view.root.body if not is_docstring(statement)]
    for first in body[:1]:
        for name in filter(_IMPORTS.__contains__, view.undefined_names):
            line = min(use.lineno for use in view.names if use.id == name)
            for edit in view.iter_insertions(first, _IMPORTS[name], "missing-import", -0.2):
                yield edit._replace(line=line)
        for name in view.variables + view.undefined_names:
            if name not in view.parameters and view.profile.error_lines:
                for value in ("0", "[]"):
                    cost = 1.5 if name in view.undefined_names else 2.2
                    yield from view.iter_insertions(
                        first, f"{name} = {value}", "initial-value", cost
                    )
        for condition, cost in _iter_guard_conditions(view):
            for value in (*view.profile.guard_values, *view.parameters):
                guard = f"if {condition}:\n\treturn {value}"
                extra_cost = 0.6 * (value in view.parameters)
                yield from view.iter_insertions(first, guard, "missing-guard", cost + extra_cost)
    if body and not isinstance(body[-1], ast.Return):
        for value, cost in _iter_return_values(view):
            yield from view.iter_insertions(
                body[-1], f"return {value}", "missing-return", cost, is_after=True
            )


def _iter_guard_conditions(view: DefinitionView) -> Iterator[tuple[str, float]]:
    for name in view.parameters:
        if name in view.containers:
            yield f"len({name}) == 0", 1.4
            yield f"len({name}) <= 1", 2.2
        elif "int" in view.get_types(name):
            yield f"{name} == 0", 1.6
            yield f"{name} <= 1", 2.0


def _iter_return_values(view: DefinitionView) -> Iterator[tuple[str, float]]:
    for name in view.variables:
        yield name, 0.4 + 0.4 * (name in view.loop_variables)
        if name in view.containers:
            yield f"len({name})", 0.6
        if "int" in view.get_types(name):
            yield f"{name} + 1", 1.2
    for value in view.profile.guard_values:
        yield value, 0.9


def _get_block(site: Site) -> list[Any]:
    return list(getattr(site.parent, site.field))


def _build_removal(view: DefinitionView, site: Site) -> Splice:
    start, end = view.get_line_span(site.node)
    if len(_get_block(site)) > 1:
        return start, end, ""
    header_start = view.source.rfind("\n", 0, start - 1) + 1
    if view.source[header_start:start].strip() == "else:":
        return header_start, end, ""
    return start, end, f"{view.get_indent(site.node)}pass\n"


def _iter_rewrites(view: DefinitionView, site: Site) -> Iterator[Edit]:
    node, text = site.node, view.get_text
    value: Any = getattr(node, "value", None)
    called_name = get_called_name(value)
    receiver = text(value.func.value) if called_name and hasattr(value.func, "value") else ""
    separator = "; " if (indent := view.get_indent(node)) is None else f"\n{indent}"

    def rewrite(new_text: str, edit_type: str, cost: float) -> Edit:
        return view.build_replacement(node, new_text, edit_type, cost)

    if receiver and called_name in _IN_PLACE_METHODS:
        if isinstance(node, ast.Return):
            yield rewrite(f"{text(value)}{separator}return {receiver}", "in-place-result", 0)
        elif isinstance(node, ast.Assign):
            yield rewrite(text(value), "in-place-result", 0)
            assignment = f"{text(node.targets[0])} = {receiver}"
            yield rewrite(f"{text(value)}{separator}{assignment}", "in-place-result", 0.1)
        if called_name == "append" and value.args and "tuple" in view.get_types(receiver):
            yield rewrite(f"{receiver} += ({text(value.args[0])},)", "function", 0.5)
    if isinstance(node, ast.Expr):
        if called_name == "print" and value.args:
            yield rewrite(f"return {text(value.args[-1])}", "print-instead-of-return", 0.2)
        elif called_name not in _IN_PLACE_METHODS or receiver in ("np", "numpy"):
            yield rewrite(f"return {text(value)}", "missing-return", 0.6)
            for name in dict.fromkeys(getattr(part, "id", "") for part in ast.walk(value)):
                if name in view.variables:
                    yield rewrite(f"{name} = {text(value)}", "unused-result", 0.5)
        if isinstance(value, ast.Compare) and isinstance(value.ops[0], ast.Eq):
            yield rewrite(text(value).replace("==", "=", 1), "assignment", 0)
    elif isinstance(node, ast.Return):
        if value is not None and text(value).partition("(")[0].endswith(("Error", "Exception")):
            yield rewrite(f"raise {text(value)}", "raise", 0)
        is_empty = value is None or text(value) == "None"
        for new_value, cost in _iter_return_values(view):
            yield rewrite(f"return {new_value}", "return-value", cost + (0 if is_empty else 1.2))
        if _find_enclosing_loop(view, node):
            if isinstance(value, ast.Call | ast.Compare | ast.BoolOp) and indent is not None:
                for test, result in ((text(value), True), (f"not ({text(value)})", False)):
                    guarded = f"if {test}:\n{indent}{view.indent_unit}return {result}"
                    yield rewrite(guarded, "early-return", 0.9)
            yield rewrite("continue", "early-return", 1.0)
            yield rewrite("break", "early-return", 1.3)
    elif isinstance(node, ast.Assign):
        for symbol in "+*":
            new_text = f"{text(node.targets[0])} {symbol}= {text(value)}"
            yield rewrite(new_text, "assignment", 1.2 if symbol == "+" else 2.0)
    elif isinstance(node, ast.AugAssign):
        for symbol in [*OPERATORS.get(type(node.op), "").split(), ""]:
            yield rewrite(f"{text(node.target)} {symbol}= {text(value)}", "assignment", 1.0)
        target: Any = node.target
        if isinstance(target, ast.Subscript) and "dict" in view.get_types(target.value):
            lookup = f"{text(target.value)}.get({text(target.slice)}, 0)"
            yield rewrite(f"{text(target)} = {lookup} + {text(value)}", "missing-key", 0.4)
        yield rewrite(f"{text(node.target)}.append({text(value)})", "assignment", 1.0)
        yield rewrite(f"{text(node.target)} = {text(value)} + {text(node.target)}", "order", 1.4)
    elif isinstance(node, ast.Break | ast.Continue | ast.Pass):
        yield rewrite("continue" if isinstance(node, ast.Break) else "break", "loop-exit", 1.0)
        for new_value, cost in _iter_return_values(view):
            yield rewrite(f"return {new_value}", "missing-return", cost + 1.3)


def _find_enclosing_loop(view: DefinitionView, node: Any) -> Any:
    while (node := view.parents.get(node)) and not isinstance(node, LOOPS):
        pass
    return node


def _iter_insertions(view: DefinitionView, site: Site) -> Iterator[Edit]:
    node = site.node
    if isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call) and call.args:
        function, types = view.get_text(call.func), view.get_types(call.args[0])
        for name in view.variables:  # the same call for a sibling variable
            if types & view.get_types(name) and function != "print":
                text = f"{function}({name})"
                yield from view.iter_insertions(node, text, "missing-statement", 1.3, is_after=True)
    loop = _find_enclosing_loop(view, node)
    if node is not _get_block(site)[-1] or isinstance(node, _JUMPS) or not loop:
        return
    if site.parent is not loop:
        yield from view.iter_insertions(node, "break", "loop-exit", 1.3, is_after=True)
    test = getattr(site.parent, "test", None)
    if isinstance(site.parent, ast.If) and isinstance(test, ast.Compare) and site.field == "body":
        operands = test.left, test.comparators[0]  # a running minimum or maximum
        for target, value in (operands, operands[::-1]):
            if isinstance(target, ast.Name) and target.id not in view.loop_variables:
                text = f"{target.id} = {view.get_text(value)}"
                yield from view.iter_insertions(node, text, "missing-statement", 1.4, is_after=True)
    if isinstance(loop, ast.While):
        for name in dict.fromkeys(getattr(part, "id", "") for part in ast.walk(loop.test)):
            for update in (
                ("+= 1", "-= 1", "//= 10", "//= 2") if "int" in view.get_types(name) else ()
            ):
                text = f"{name} {update}"
                yield from view.iter_insertions(node, text, "missing-statement", 1.0, is_after=True)


def _iter_moves(view: DefinitionView, site: Site) -> Iterator[Edit]:
    node, block = site.node, _get_block(site)
    index, removal = block.index(node), _build_removal(view, site)

    def move(anchor: Any, is_after: bool, edit_type: str, cost: float) -> Iterator[Edit]:
        if (indent := view.get_indent(anchor)) is not None:
            offset = view.get_line_span(anchor)[is_after]
            insertion = offset, offset, view.reindent_statement(node, indent)
            yield Edit(cost, edit_type, node.lineno, (removal, insertion))

    is_return = isinstance(node, ast.Return)
    has_run = node.lineno in view.profile.line_weights
    ancestor = site.parent
    while ancestor is not view.root:
        if isinstance(ancestor, ast.stmt):
            leaves_loop = is_return and has_run and isinstance(ancestor, LOOPS)
            edit_type = "early-return" if leaves_loop else "indentation"
            cost = 0.5 if leaves_loop else 1.2 if node is block[-1] and has_run else 2.0
            yield from move(ancestor, True, edit_type, cost)
            if not is_return:
                yield from move(ancestor, False, "statement-order", 1.5)
        ancestor = view.parents[ancestor]
    outer_indent = view.get_indent(site.parent) if isinstance(site.parent, ast.stmt) else None
    if 0 < index < len(block) - 1 and outer_indent:  # dedent the rest of the block
        text = "".join(view.reindent_statement(later, outer_indent) for later in block[index:])
        span = view.get_line_span(node)[0], view.get_line_span(block[-1])[1]
        yield Edit(1.0, "indentation", node.lineno, ((*span, text),))
    if index and isinstance(first := block[index - 1], ast.Assign) and isinstance(node, ast.Assign):
        left, right = view.get_text(first.targets[0]), view.get_text(node.targets[0])
        span = view.get_span(first)[0], view.get_span(node)[1]
        text = f"{left}, {right} = {view.get_text(first.value)}, {view.get_text(node.value)}"
        cost = 0.2 if view.get_text(node.value) == left else 1.5
        yield Edit(cost, "overwritten-value", node.lineno, ((*span, text),))
    if index:
        previous = block[index - 1]
        yield from move(previous, False, "statement-order", 1.4)
        if index > 1:
            yield from move(block[is_docstring(block[0])], False, "statement-order", 1.5)
        while inner := getattr(previous, "orelse", None) or getattr(previous, "body", None):
            previous = inner[-1]
            yield from move(previous, True, "indentation", 1.5 + 1.0 * is_return)
    if isinstance(node, ast.Assign):
        for later in block[index + 1 :]:
            if isinstance(later, LOOPS):
                yield from move(later.body[0], False, "statement-order", 1.4)


def _iter_nesting_edits(view: DefinitionView, site: Site) -> Iterator[Edit]:
    """Put a statement inside a new loop or `else` clause."""
    node, block, indent = site.node, _get_block(site), view.get_indent(site.node) or ""

    def nest(header: str, edit_type: str, cost: float) -> Edit:
        text = f"{indent}{header}:\n{view.reindent_statement(node, indent + view.indent_unit)}"
        return Edit(cost, edit_type, node.lineno, ((*view.get_line_span(node), text),))

    if isinstance(node, ast.For) and site.parent is view.root:
        for name in view.containers:
            if name in view.parameters:
                yield nest(f"for _ in range(len({name}))", "missing-loop", 1.2)
    previous = block[index - 1] if (index := block.index(node)) else None
    if isinstance(previous, ast.If) and not previous.orelse:
        yield nest("else", "missing-condition", 1.2)
    if isinstance(node, ast.For) and not node.orelse and "break" in view.get_text(node):
        inner: Any
        for inner in ast.walk(node):  # an insertion that never happens at the end
            if get_called_name(inner) == "insert" and len(arguments := inner.args) == 2:
                receiver = view.get_text(inner.func).removesuffix("insert")
                text = f"else:\n\t{receiver}append({view.get_text(arguments[1])})"
                yield from view.iter_insertions(node, text, "missing-statement", 1.0, is_after=True)


def _iter_block_edits(view: DefinitionView, site: Site) -> Iterator[Edit]:
    """Edits of an `if` statement's structure."""
    node, indent = site.node, view.get_indent(site.node) or ""
    if not isinstance(node, ast.If):
        return
    start, (line_start, line_end) = view.get_span(node)[0], view.get_line_span(node)
    yield Edit(1.8, "branch", node.lineno, ((start, start + 2, "while"),))
    yield Edit(1.6, "branch", node.lineno, ((start, start + 2, "elif"),))
    for branch in filter(None, (node.body, node.orelse)):
        if view.get_indent(branch[0]) is not None:
            text = "".join(view.reindent_statement(statement, indent) for statement in branch)
            yield Edit(1.8, "extra-condition", node.lineno, ((line_start, line_end, text),))
    clause: Any = node
    while clause.orelse and view.lines[clause.orelse[0].lineno - 1].lstrip().startswith("elif"):
        clause = clause.orelse[0]
        clause_start = view.get_span(clause)[0]
        yield Edit(1.6, "branch", clause.lineno, ((clause_start, clause_start + 4, "if"),))
        if not clause.orelse:
            end = view.source.index(":", view.get_span(clause.test)[1])
            yield Edit(1.3, "branch", clause.lineno, ((clause_start, end, "else"),))
        span = view.get_line_span(clause)[0], view.get_line_span(clause.body[-1])[1]
        yield Edit(1.7, "extra-statement", clause.lineno, ((*span, ""),))
    if clause.orelse:
        span = view.get_line_span(clause.body[-1])[1], line_end
        yield Edit(1.3, "extra-statement", clause.orelse[0].lineno, ((*span, ""),))
