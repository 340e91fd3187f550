"""Mutation operators. Each yields (mutation type, replacement node) for one AST node."""

import ast
import copy
from collections.abc import Iterator
from typing import Any

Mutations = Iterator[tuple[str, ast.AST]]

_OPERATOR_REPLACEMENTS: dict[type, list[type]] = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Div, ast.Add],
    ast.Div: [ast.Mult, ast.FloorDiv],
    ast.FloorDiv: [ast.Div],
    ast.Mod: [ast.FloorDiv],
    ast.Pow: [ast.Mult],
    ast.MatMult: [ast.Mult],
    ast.BitAnd: [ast.BitOr],
    ast.BitOr: [ast.BitAnd],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
    ast.Lt: [ast.LtE, ast.Gt],
    ast.LtE: [ast.Lt, ast.GtE],
    ast.Gt: [ast.GtE, ast.Lt],
    ast.GtE: [ast.Gt, ast.LtE],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
    ast.In: [ast.NotIn],
    ast.NotIn: [ast.In],
    ast.Is: [ast.IsNot],
    ast.IsNot: [ast.Is],
}
_NONCOMMUTATIVE_OPERATORS = (ast.Sub, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow, ast.MatMult)
_SIMILAR_FUNCTIONS = [
    ("mean", "sum", "median"),
    ("nanmean", "nansum", "nanmedian"),
    ("min", "max"),
    ("minimum", "maximum"),
    ("argmin", "argmax"),
    ("idxmin", "idxmax"),
    ("std", "var"),
    ("any", "all"),
    ("floor", "ceil"),
    ("cumsum", "cumprod"),
]
_REDUCTIONS = {"mean", "sum", "median", "min", "max", "std", "var", "cumsum", "any", "all"}
# Type conversions are excluded: removing one nearly always gives an equivalent mutant.
_REMOVABLE_CALLS = {
    *("abs", "absolute", "fabs", "sqrt", "square", "log", "log1p", "exp", "sign", "round"),
    *("floor", "ceil", "clip", "sort", "sorted", "reversed", "flip", "unique", "set", "cumsum"),
    *("diff", "transpose", "sort_values", "dropna", "fillna", "drop_duplicates", "nan_to_num"),
    *("strip", "lower", "upper", "casefold", *_REDUCTIONS),
}
_COMMUTATIVE_FUNCTIONS = {
    *("add", "multiply", "dot", "hypot", "min", "max", "minimum", "maximum", "zip"),
    *("array_equal", "allclose", "isclose", "corrcoef", "cov"),
}


def copy_node(node: ast.AST, **fields: Any) -> Any:
    clone = copy.copy(node)
    vars(clone).update(fields)
    return clone


def iter_mutations(node: ast.AST, modules: set[str]) -> Mutations:
    """`modules` are the imported names, which distinguish `np.abs(x)` from `x.abs()`."""
    match node:
        case ast.BinOp(op=op) | ast.AugAssign(op=op) | ast.BoolOp(op=op):
            for alternative in _OPERATOR_REPLACEMENTS.get(type(op), ()):
                yield "operator", copy_node(node, op=alternative())
            if isinstance(node, ast.BinOp) and isinstance(op, _NONCOMMUTATIVE_OPERATORS):
                yield "swapped", copy_node(node, left=node.right, right=node.left)
        case ast.Compare(ops=ops):
            for index, comparison in enumerate(ops):
                for alternative in _OPERATOR_REPLACEMENTS[type(comparison)]:
                    yield (
                        "operator",
                        copy_node(node, ops=[*ops[:index], alternative(), *ops[index + 1 :]]),
                    )
        case ast.UnaryOp(op=ast.USub() | ast.Not() | ast.Invert(), operand=operand):
            yield "operator", operand
        case ast.Attribute(attr="T", value=value):
            yield "dropped", value
        case ast.Constant(value=bool(boolean)):
            yield "constant", ast.Constant(not boolean)
        case ast.Constant(value=int(number) | float(number)):
            yield "constant", ast.Constant(number + 1)
        case ast.Call():
            yield from _iter_call_mutations(node, modules)
            yield from _iter_keyword_mutations(node)


def get_sign_invariant_operand(node: ast.AST) -> ast.AST | None:
    """The operand whose sign is lost in `node`, as in `abs(a - b)` or `(a - b) ** 2`."""
    match node:
        case ast.BinOp(left=operand, op=ast.Pow(), right=ast.Constant(value=2 | 4)):
            return operand
        case ast.Call(args=[operand]) if _get_call_name(node) in (
            "abs",
            "absolute",
            "fabs",
            "square",
        ):
            return operand
        case ast.Call(func=ast.Attribute(value=operand, attr="abs"), args=[]):
            return operand
    return None


def _get_call_name(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", "") or getattr(call.func, "id", ""))


def _iter_call_mutations(call: ast.Call, modules: set[str]) -> Mutations:
    name, function = _get_call_name(call), call.func
    receiver = function.value if isinstance(function, ast.Attribute) else None
    root = receiver
    while isinstance(root, ast.Attribute):
        root = root.value
    is_method = receiver is not None and getattr(root, "id", "") not in modules
    field = "id" if receiver is None else "attr"
    for alternative in dict.fromkeys(
        member for group in _SIMILAR_FUNCTIONS if name in group for member in group
    ):
        if alternative != name:
            yield "function", copy_node(call, func=copy_node(function, **{field: alternative}))
    if name.removeprefix("nan") in _REDUCTIONS - {name}:
        yield "function", copy_node(call, func=copy_node(function, **{field: name[3:]}))
    argument = receiver if is_method else next(iter(call.args), None)
    if name in _REMOVABLE_CALLS and argument is not None and not isinstance(argument, ast.Starred):
        yield "dropped", argument
    if len(call.args) > 1 and name not in _COMMUTATIVE_FUNCTIONS:
        first, second, *rest = call.args
        if not isinstance(second, ast.Constant):
            yield "swapped", copy_node(call, args=[second, first, *rest])
    keyword_names = {keyword.arg for keyword in call.keywords}
    if name in ("std", "var", "nanstd", "nanvar") and "ddof" not in keyword_names:
        ddof_keyword = ast.keyword("ddof", ast.Constant(1))
        yield "ddof", copy_node(call, keywords=[*call.keywords, ddof_keyword])


def _iter_keyword_mutations(call: ast.Call) -> Mutations:
    for keyword in call.keywords:
        if keyword.arg not in ("axis", "ddof", "keepdims"):
            continue
        other_keywords = [
            alternative for alternative in call.keywords if alternative is not keyword
        ]
        value_source = ast.unparse(keyword.value)
        if keyword.arg == "axis" or (keyword.arg == "keepdims" and value_source != "False"):
            yield keyword.arg, copy_node(call, keywords=other_keywords)
        if keyword.arg != "keepdims":
            toggled_keyword = ast.keyword(keyword.arg, ast.Constant(int(value_source == "0")))
            yield keyword.arg, copy_node(call, keywords=[*other_keywords, toggled_keyword])
