"""Compile test code, with calls that record assertion operands and report patched attributes."""

import ast
from types import CodeType
from typing import Any

# Installed as builtins by `environment`. Names with trailing underscores are never mangled.
RECORD_FUNCTION, WATCH_FUNCTION = "__record_operand__", "__watch_attribute__"

_RELATIONS = {
    ast.Eq: "",
    ast.Is: "",
    ast.NotEq: "anything but ",
    ast.IsNot: "anything but ",
    ast.Lt: "less than ",
    ast.LtE: "at most ",
    ast.Gt: "greater than ",
    ast.GtE: "at least ",
    ast.In: "in ",
    ast.NotIn: "not in ",
}
_EQUALITY_FUNCTIONS = ("isclose", "allclose", "array_equal", "array_equiv")


def compile_test(
    tree: Any, label: str, mode: str = "exec", has_shared_globals: bool = False
) -> CodeType:
    """`has_shared_globals` routes a `global` name's assignment through the globals mapping."""
    tree = _Instrumenter(has_shared_globals).visit(tree)
    code: CodeType = compile(ast.fix_missing_locations(tree), label, mode, dont_inherit=True)
    return code


def _build_call(function: str, *args: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(function, ast.Load()), list(args), [])


class _Instrumenter(ast.NodeTransformer):
    def __init__(self, has_shared_globals: bool) -> None:
        self.has_shared_globals = has_shared_globals
        self.global_names: set[str] = set()

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        outer_names, self.global_names = self.global_names, set()
        self.generic_visit(node)
        self.global_names = outer_names
        return node

    def visit_Global(self, node: ast.Global) -> ast.AST:
        if not self.has_shared_globals:
            return node
        self.global_names.update(node.names)
        return ast.copy_location(ast.Pass(), node)  # it would affect the top level too

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id in self.global_names and not isinstance(node.ctx, ast.Load):
            item = ast.Subscript(_build_call("globals"), ast.Constant(node.id), node.ctx)
            return ast.copy_location(item, node)
        return node

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.AST:
        node.value = self.visit(node.value)  # its target must stay a name
        return node

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        return node  # its target is local

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            node.value = _build_call(WATCH_FUNCTION, node.value, ast.Constant(node.attr))
        return node

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        self.generic_visit(node)
        _record_operands(node.test, node.lineno)
        return node


def _record_operands(test: ast.expr, line: int) -> None:
    def wrap(left: ast.expr, right: ast.expr, relation: str) -> list[ast.expr]:
        return [
            _build_call(
                RECORD_FUNCTION,
                operand,
                ast.Constant(index),
                ast.Constant(relation),
                ast.Constant(line),
            )
            for index, operand in enumerate([left, right])
        ]

    match test:
        case ast.BoolOp(op=ast.And(), values=values) if all(
            isinstance(value, ast.Compare) and len(value.ops) == 1 for value in values
        ):
            for value in values:
                _record_operands(value, line)
        case ast.Compare(
            left=ast.Call(func=ast.Name("abs") | ast.Attribute(attr="abs"), args=[difference]),
            ops=[ast.Lt() | ast.LtE()],
        ) if isinstance(difference, ast.BinOp) and isinstance(difference.op, ast.Sub):
            difference.left, difference.right = wrap(difference.left, difference.right, "")
        case ast.Compare(left=left, ops=[relation], comparators=[right]):
            test.left, test.comparators[0] = wrap(left, right, _RELATIONS[type(relation)])
        case ast.Call(func=ast.Name(name) | ast.Attribute(attr=name), args=[left, right, *_]) if (
            name in _EQUALITY_FUNCTIONS and ast.Starred not in (type(left), type(right))
        ):
            test.args[:2] = wrap(left, right, "")
        case ast.Call(func=ast.Attribute(value=ast.Compare() as comparison, attr="all")):
            _record_operands(comparison, line)
        case ast.Call(func=ast.Attribute(attr="all"), args=[ast.Compare() as comparison]):
            _record_operands(comparison, line)
