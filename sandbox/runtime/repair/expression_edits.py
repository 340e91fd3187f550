"""Generic edits within one expression. They need no correct program."""

import ast
from collections.abc import Iterator
from typing import Any

from sandbox.runtime.error_messages import find_closest_name
from sandbox.runtime.repair.definitions import DefinitionView, Edit, Site, get_called_name

# Each is (replacement text, edit type, cost, whether the text is a compound expression).
Replacements = Iterator[tuple[str, str, float] | tuple[str, str, float, bool]]

_COMPARISONS: dict[type, str] = {
    ast.Lt: "<= > >= == !=",
    ast.LtE: "< >= == > !=",
    ast.Gt: ">= < <= == !=",
    ast.GtE: "> <= == < !=",
    ast.Eq: "!= <= >= > < in",
    ast.NotEq: "== < > not_in",
    ast.In: "not_in ==",
    ast.NotIn: "in !=",
    ast.Is: "== is_not",
    ast.IsNot: "!= is",
}
OPERATORS: dict[type, str] = {
    ast.Add: "- *",
    ast.Sub: "+",
    ast.Mult: "** + / @",
    ast.Div: "// * %",
    ast.FloorDiv: "/ %",
    ast.Mod: "// /",
    ast.Pow: "*",
    ast.MatMult: "*",
    ast.BitXor: "**",
    ast.BitAnd: "|",
    ast.BitOr: "&",
}
_CONFUSED_NAMES = [
    group.split()
    for group in (
        *("min max", "any all", "sum len", "int float round", "list tuple set sorted"),
        *("sorted reversed", "append extend add", "remove pop", "sort reverse", "index count find"),
        *("lower upper", "keys values items", "strip split", "startswith endswith"),
        *("mean sum median", "std var", "argmin argmax", "minimum maximum", "floor ceil"),
        *("sqrt square", "isdigit isalpha", "ones zeros"),
    )
]
_COMMON_METHODS = [name for cls in (list, dict, str, set) for name in vars(cls) if name[0] != "_"]
_COMMON_BUILTINS = ["len", "range", "sorted", "enumerate", "list", "sum", "True", "False", "None"]
_EMPTY_CONTAINERS = ("[]", "()", "{}", '""', "set()")
_NUMERIC_TYPES = {"int", "float", "float64"}


def iter_expression_edits(view: DefinitionView, site: Site) -> Iterator[Edit]:
    node = site.node
    if isinstance(node, ast.Compare | ast.BinOp | ast.BoolOp):
        yield from _iter_operator_edits(view, node)
    for generate in _GENERATORS:
        for replacement in generate(view, site):
            yield view.build_replacement(node, *replacement)


def _iter_operator_edits(view: DefinitionView, node: Any) -> Iterator[Edit]:
    if isinstance(node, ast.Compare):
        operands = [node.left, *node.comparators]
        choices, edit_type = [_COMPARISONS[type(op)] for op in node.ops], "comparison-operator"
    elif isinstance(node, ast.BinOp):
        operands = [node.left, node.right]
        choices, edit_type = [OPERATORS.get(type(node.op), "")], "arithmetic-operator"
    else:
        operands, edit_type = node.values, "boolean-operator"
        choices = ["or" if isinstance(node.op, ast.And) else "and"] * (len(operands) - 1)
    for left, right, symbols in zip(operands, operands[1:], choices, strict=False):
        start, end = view.get_span(left)[1], view.get_span(right)[0]
        gap = view.source[start:end]
        old_symbol = gap.strip("() \t\n\\")
        for rank, symbol in enumerate(symbols.split()):
            if symbol in ("*", "**", "/", "//") and view.get_text(right) == "1":
                continue  # it would only remove the operand
            text = gap.replace(old_symbol, f" {symbol.replace('_', ' ')} ", 1).replace("  ", " ")
            yield Edit(0.2 + 0.3 * rank, edit_type, right.lineno, ((start, end, text),))


def _replace_operands(view: DefinitionView, site: Site) -> Replacements:
    node, text = site.node, view.get_text
    if isinstance(node, ast.BinOp):
        (left_start, left_end), (right_start, _) = map(view.get_span, (node.left, node.right))
        symbol = view.source[left_end:right_start].strip("() \t\n\\")
        left, right = map(view.get_operand_text, (node.left, node.right))
        yield f"{right} {symbol} {left}", "operand-order", 1.0
        is_offset = isinstance(node.right, ast.Constant) and symbol in "+-"
        yield (
            text(node.left),
            "off-by-one" if is_offset else "expression",
            1.6 - 1.1 * is_offset,
            True,
        )
        yield text(node.right), "expression", 1.8, True
        if isinstance(inner := node.right, ast.BinOp):  # `a + b / c` for `(a + b) / c`
            split = view.get_span(inner.left)[1]
            grouped = (
                f"({view.source[left_start:split]}){view.source[split : view.get_span(node)[1]]}"
            )
            yield grouped, "parentheses", 1.0
        if isinstance(inner := node.left, ast.BinOp):  # `a / b - c` for `a / (b - c)`
            split, end = view.get_span(inner.right)[0], view.get_span(node)[1]
            yield f"{view.source[left_start:split]}({view.source[split:end]})", "parentheses", 1.2
    elif isinstance(node, ast.BoolOp):
        joiner = " and " if isinstance(node.op, ast.And) else " or "
        texts = [
            view.get_operand_text(v) if isinstance(v, ast.BoolOp) else text(v) for v in node.values
        ]
        for index in range(len(texts)):
            yield joiner.join(texts[:index] + texts[index + 1 :]), "condition", 1.3
        yield joiner.join(reversed(texts)), "operand-order", 1.0
        if isinstance(first := node.values[0], ast.Compare):  # `x == 1 or 2`
            prefix = view.source[view.get_span(first)[0] : view.get_span(first.comparators[0])[0]]
            yield joiner.join([texts[0], *(prefix + other for other in texts[1:])]), "condition", 1
    elif isinstance(node, ast.Compare) and len(node.ops) == 1:
        yield from _replace_compared_fields(view, node)
    elif isinstance(node, ast.UnaryOp):
        yield text(node.operand), "negation", 0.8, True


def _replace_compared_fields(view: DefinitionView, node: Any) -> Replacements:
    """Compare another field of both operands, or the operands whole."""
    left, right = node.left, node.comparators[0]
    symbol = view.source[view.get_span(left)[1] : view.get_span(right)[0]]
    if not all(isinstance(operand, ast.Name | ast.Subscript) for operand in (left, right)):
        return
    if all(isinstance(getattr(operand, "slice", None), ast.Constant) for operand in (left, right)):
        left, right, suffixes = left.value, right.value, ["", "[0]", "[1]"]
    elif view.get_types(left) <= {"tuple", "list"}:
        suffixes = ["[1]", "[0]"]
    else:
        return
    for suffix in suffixes:
        yield f"{view.get_text(left)}{suffix}{symbol}{view.get_text(right)}{suffix}", "index", 1.0


def _replace_condition(view: DefinitionView, site: Site) -> Replacements:
    node, text = site.node, view.get_text(site.node)
    if isinstance(node, ast.Compare) and view.get_text(node.comparators[0]) in (
        *_EMPTY_CONTAINERS,
        *("''", "None", "False", "0"),
    ):
        symbol = "==" if isinstance(node.ops[0], ast.Eq | ast.Is) else ">"
        yield f"len({view.get_text(node.left)}) {symbol} 0", "empty-check", 0.4
    if site.field not in ("test", "ifs"):
        return
    operand = f"({text})" if isinstance(node, ast.BoolOp) else text
    yield f"not {operand}", "negation", 1.1
    for name in view.containers:
        cost = 0.9 if node.lineno in view.profile.error_lines else 2.0
        if isinstance(site.parent, ast.While):
            yield f"{name} and {operand}", "empty-check", cost
        else:
            yield f"len({name}) == 0 or {text}", "empty-check", cost
            yield f"len({name}) > 0 and {operand}", "empty-check", cost + 0.1
        for index in _find_index_names(node, name):
            bound = f"{index} >= 0" if "-" in index else f"{index} < len({name})"
            yield f"{bound} and {operand}", "condition", cost - 0.1


def _find_index_names(node: ast.AST, container: str) -> list[str]:
    return [
        ast.unparse(part.slice)
        for part in ast.walk(node)
        if isinstance(part, ast.Subscript) and getattr(part.value, "id", "") == container
        if not isinstance(part.slice, ast.Slice | ast.Constant)
    ]


def _replace_literal(view: DefinitionView, site: Site) -> Replacements:
    node, text = site.node, view.get_text(site.node)
    is_initial = isinstance(site.parent, ast.Assign)
    edit_type = "initial-value" if is_initial else "literal"
    if text.replace("'", '"') in _EMPTY_CONTAINERS or text in ("list()", "tuple()"):
        for other in (*_EMPTY_CONTAINERS, "0"):
            yield other, edit_type, 1.0
        for name in view.parameters:
            yield f"list({name})", edit_type, 2.4
    if not isinstance(node, ast.Constant) or isinstance(site.parent, ast.Expr):
        return
    value = node.value
    if isinstance(value, bool):
        yield str(not value), edit_type, 0.6
        for name in view.variables if isinstance(site.parent, ast.Return) else ():
            if view.get_types(name) == {"int"} and name not in view.loop_variables:
                for test in ("== 1", "> 0", "> 1"):
                    yield f"{name} {test}", "return-value", 1.3
    elif isinstance(value, int | float):
        for rank, number in enumerate(dict.fromkeys([value + 1, value - 1, 0, 1, -1, 2])):
            if number or not isinstance(site.parent, ast.BinOp):
                yield str(number), edit_type, 0.5 if rank < 2 else 1.2, number < 0
        if is_initial:
            yield 'float("inf")', edit_type, 1.6
            yield 'float("-inf")', edit_type, 1.6
            for name in view.containers:
                yield f"{name}[0]", edit_type, 1.4
    elif isinstance(value, str):
        if value.capitalize() in ("True", "False", "None"):
            yield value.capitalize(), edit_type, 0.1
        for other in dict.fromkeys([value.lower(), value.upper(), value.strip(), "", " "]):
            yield repr(other), edit_type, 1.6
    if isinstance(site.parent, ast.Return) or type(value) is int:
        for name in view.variables:
            if view.get_types(name) & {"int"} or isinstance(site.parent, ast.Return):
                yield name, "variable", 2.3
    if value is None and isinstance(site.parent, ast.Return):
        for other in view.profile.guard_values:
            yield other, "return-value", 1.0


def _replace_name(view: DefinitionView, site: Site) -> Replacements:
    node = site.node
    if not isinstance(node, ast.Name):
        return
    name, types = node.id, view.get_types(node)
    is_undefined = name in view.undefined_names
    if is_undefined or (site.field == "func" and name in view.global_names):
        known = [*view.variables, *view.global_names, *_COMMON_BUILTINS]
        if closest := find_closest_name(name, [other for other in known if other != name]):
            yield closest, "variable", 0.0 if is_undefined else 0.8
    if site.field == "func" or not (is_undefined or name in view.variables):
        return
    for other in view.variables:
        if other != name:
            other_types = view.get_types(other)
            is_compatible = types & other_types or not (types and other_types)
            cost = 0.3 if is_undefined else 1.3 if is_compatible else 2.4
            yield other, "variable", cost + 0.5 * isinstance(node.ctx, ast.Store)
    if not isinstance(node.ctx, ast.Load):
        return
    if "int" in types or is_undefined:
        for container in view.containers:
            yield f"len({container})", "expression", 2.0
            if name in view.loop_variables or isinstance(site.parent, ast.Compare):
                yield f"{container}[{name}]", "index-or-value", 1.5
            if name in view.loop_variables and isinstance(site.parent, ast.Return):
                yield f"{container}.index({name})", "index-or-value", 1.5
    if types & {"tuple", "list"} and isinstance(site.parent, ast.Compare | ast.BinOp | ast.Lambda):
        for index in (0, 1, -1):
            yield f"{name}[{index}]", "index", 1.7
        yield f"len({name})", "expression", 1.5


def _add_offset(view: DefinitionView, site: Site) -> Replacements:
    node, parent = site.node, site.parent
    if not isinstance(node, ast.Name | ast.Call | ast.BinOp):
        return
    is_bound = site.field in ("slice", "lower", "upper") or (
        site.field == "args" and get_called_name(parent) == "range"
    )
    types = view.get_types(node)
    is_value = isinstance(parent, ast.Return | ast.Compare | ast.Assign | ast.Call | ast.BinOp)
    if is_bound or (is_value and site.field not in ("func", "targets") and types & _NUMERIC_TYPES):
        cost = 0.6 if is_bound or isinstance(parent, ast.Return) else 1.6
        for symbol in "+-":
            yield f"{view.get_text(node)} {symbol} 1", "off-by-one", cost, True


def _replace_subscript(view: DefinitionView, site: Site) -> Replacements:
    node = site.node
    if not isinstance(node, ast.Subscript):
        return
    value, index = view.get_operand_text(node.value), view.get_text(node.slice)
    if isinstance(node.slice, ast.Slice):
        bounds = (node.slice.lower, node.slice.upper)
        lower, upper = (view.get_text(bound) if bound else "" for bound in bounds)
        for text in (f"{upper}:{lower}", f"{lower}:", f":{upper}", f"1:{upper}", "::-1", ":-1"):
            yield f"{value}[{text}]", "slice", 1.3
        if bool(lower) != bool(upper):
            yield f"{value}[-{lower or upper}:]", "slice", 1.5
            yield f"{value}[{lower or upper}]", "slice", 1.7
    else:
        yield index, "index-or-value", 0.7 if index in view.loop_variables else 2.2, True
        yield f"{value}({index})", "brackets", 1.0 if isinstance(node.value, ast.Attribute) else 2.6
        yield f"{value}[:{index}]", "slice", 2.0
        for default in ("0", "[]") if "dict" in view.get_types(node.value) else ():
            method = "setdefault" if isinstance(site.parent, ast.Attribute) else "get"
            yield f"{value}.{method}({index}, {default})", "missing-key", 0.5
    yield value, "index", 1.7


def _replace_function(view: DefinitionView, site: Site) -> Replacements:
    node = site.node
    if isinstance(node, ast.Attribute):
        name, prefix = node.attr, view.get_operand_text(node.value) + "."
        if site.field != "func":
            yield f"{prefix}{name}()", "call-parentheses", 0.0
            if name == "sort":
                yield f"{prefix}sort(reverse=True)", "call-parentheses", 0.8
            yield prefix[:-1], "expression", 2.0
        if name not in _COMMON_METHODS and (closest := find_closest_name(name, _COMMON_METHODS)):
            yield prefix + closest, "function", 0.8
        if name in ("length", "len", "size") and site.field != "func":
            yield f"len({prefix[:-1]})", "function", 0.5
    elif isinstance(node, ast.Name) and site.field == "func":
        name, prefix = node.id, ""
        for other in view.global_names if name in view.undefined_names else ():
            yield other, "function", 0.9
    else:
        return
    for group in _CONFUSED_NAMES:
        if name in group:
            yield from ((prefix + other, "function", 1.0) for other in group if other != name)


def _replace_call(view: DefinitionView, site: Site) -> Replacements:
    node = site.node
    if not isinstance(node, ast.Call):
        return
    name, function = get_called_name(node), view.get_text(node.func)
    positional = [view.get_text(argument) for argument in node.args]
    arguments = positional + [view.get_text(keyword) for keyword in node.keywords]
    receiver = view.get_text(node.func.value) if isinstance(node.func, ast.Attribute) else ""

    def format_call(new_arguments: list[str], new_function: str = function) -> str:
        return f"{new_function}({', '.join(new_arguments)})"

    if positional:
        yield positional[0], _get_call_edit_type(name), 1.5, not isinstance(node.args[0], ast.Name)
    if len(positional) == 1 and view.get_types(node.func):
        yield f"{function}[{positional[0]}]", "brackets", 0.1
    if len(positional) > 1:
        yield format_call([arguments[1], arguments[0], *arguments[2:]]), "argument", 1.2
        yield format_call([f"({', '.join(positional)})"]), "brackets", 1.9
    for index in range(len(arguments)):
        yield format_call(arguments[:index] + arguments[index + 1 :]), "argument", 1.8
    if receiver:
        yield receiver, _get_call_edit_type(name), 2.0
        yield (
            format_call([receiver, *arguments], "sorted" if name == "sort" else name),
            "function",
            1.8,
        )
    elif positional and name in _COMMON_METHODS:
        yield format_call(arguments[1:], f"{positional[0]}.{name}"), "function", 0.5
    if name in ("sort", "sorted"):
        keys = [f"key=lambda item: item[{index}]" for index in (1, 0)] + ["key=len"]
        extras = [["reverse=True"], *([key] for key in keys), [keys[0], "reverse=True"]]
    elif name in ("max", "min") and not receiver:
        extras = [["key=lambda item: item[1]"], ["default=0"]]
    elif name in ("std", "var", "sum", "mean", "max", "min") and receiver:
        extras = [["axis=0"], ["axis=1"], ["ddof=1"], ["keepdims=True"]]
    elif name in view.global_names or node.lineno in view.profile.error_lines:
        extras = [[variable] for variable in view.variables]
    else:
        extras = [["0"]] if name in ("pop", "get") else []
    for extra in extras:
        yield format_call(arguments + extra), "argument", 0.7 + 0.4 * len(extra)
    if name == "range" and len(positional) == 1:
        yield format_call(["1", *positional]), "loop-range", 1.0
        yield format_call(["1", f"{positional[0]} + 1"]), "loop-range", 1.0
        yield format_call([f"len({positional[0]})"]), "loop-range", 0.8
    if name == "set" and positional:
        yield format_call(positional, "dict.fromkeys"), "order", 1.2
    if name == "append" and positional:
        yield format_call(["0", *positional], f"{receiver}.insert"), "function", 1.5


def _wrap_value(view: DefinitionView, site: Site) -> Replacements:
    node, parent = site.node, site.parent
    text, operand = view.get_text(node), view.get_operand_text(node)
    if site.field == "iter":
        yield f"list({text})", "copy", 0.7
        yield f"reversed({text})", "loop-range", 1.2
        yield f"{operand}[::-1]", "loop-range", 1.4
        for template in ("range({})", "range(len({}))", "enumerate({})", "{}[1:]", "{}[:-1]"):
            yield template.format(operand), "loop-range", 0.9
        for template in ("{}.items()", "{}.values()", "{}.split()", "sorted({})", "str({})"):
            yield template.format(operand), "loop-range", 1.6
        if get_called_name(node) == "range":
            for name in view.containers:
                yield name, "loop-range", 1.3
                yield f"range(len({name}))", "loop-range", 1.3
    elif site.field == "value" and isinstance(parent, ast.Return | ast.Assign):
        if isinstance(node, ast.Constant):
            return
        cost = 1.2 if isinstance(parent, ast.Return) else 2.0
        if isinstance(node, ast.Name) and isinstance(parent, ast.Assign):
            yield f"{text}.copy()", "copy", 1.0
        yield f"list({text})", "conversion", cost - 0.3
        yield f"{operand}[::-1]", "order", cost - 0.2
        for function in ("tuple", "sorted", "abs", "int", "str", "len", "sum", '"".join'):
            yield f"{function}({text})", _get_call_edit_type(function), cost + 0.7
        for template in ("not {}", "-{}", "{}[0]", "{}[:-1]", "{}[1:]", "[{}]", "{}.strip()"):
            yield template.format(operand), "expression", cost + 0.9
        for name in view.parameters if isinstance(parent, ast.Return) else ():
            if "int" in view.get_types(name):
                yield f"{operand}[:{name}]", "slice", 1.5
    elif isinstance(parent, ast.AugAssign | ast.BinOp | ast.Call) and site.field != "func":
        cost = 0.9 if node.lineno in view.profile.error_lines else 2.7
        if isinstance(node, ast.List | ast.Tuple) and len(node.elts) == 1:
            yield view.get_text(node.elts[0]), "brackets", 1.0, True
        for template in ("[{}]", "({},)", "list({})", "str({})", "int({})"):
            yield template.format(text), "conversion", cost
        yield f"abs({text})", "expression", cost
    if isinstance(parent, ast.Compare | ast.Attribute) and "str" in view.get_types(node):
        yield f"{operand}.lower()", "conversion", 1.8


def _get_call_edit_type(function: str) -> str:
    """Return the type of an edit that adds or removes a call of `function`."""
    return "conversion" if function in _CONVERSION_FUNCTIONS else "expression"


_CONVERSION_FUNCTIONS = frozenset(
    {"bool", "dict", "float", "int", "list", "set", "str", "tuple", '"".join', "join", "split"}
    | {"array", "asarray", "astype", "item", "to_numpy", "tolist"}
)
_GENERATORS = (
    _replace_operands,
    _replace_condition,
    _replace_literal,
    _replace_name,
    _add_offset,
    _replace_subscript,
    _replace_function,
    _replace_call,
    _wrap_value,
)
