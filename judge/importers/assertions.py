"""Convert a simple assertion or doctest into the keys of a declarative case.

A conversion must accept what its source accepts, so it sets `equality` and `tolerance`.
"""

import ast
import builtins
import contextlib
import doctest
import math
import textwrap
from collections.abc import Iterator
from typing import Any

from judge.importers.model import Fields
from judge.spec.python_source import parse_module
from judge.spec.syntax_trees import parse_expression
from judge.spec.tags import Tagged

MAX_SOURCE_LENGTH = 5000
_MAX_LITERAL_ITEMS = 500
_NO_TOLERANCE = {"rtol": 0, "atol": 0}
# Assertion names are compared in lower case and without underscores, to cover unittest and nose.
_EQUALITY_ASSERTIONS = {"assertequal", "assertequals", "eq"}
_ALMOST_EQUAL_ASSERTIONS = {"assertalmostequal", "assertalmostequals"}
_CONTAINER_ASSERTIONS = {"assertlistequal", "assertdictequal", "asserttupleequal"}
_NUMPY_PREFIXES = ("np.", "numpy.")
# The names of the positional tolerance parameters, with their defaults.
_NUMPY_TOLERANCES = {
    "isclose": {"rtol": 1e-5, "atol": 1e-8},
    "allclose": {"rtol": 1e-5, "atol": 1e-8},
    "testing.assert_allclose": {"rtol": 1e-7, "atol": 0},
}
_STATEFUL_NAMES = {"locals", "globals", "vars", "dir", "id", "open", "eval", "exec", "print", "_"}


class NotConvertibleError(ValueError):
    pass


def convert_test(source: str) -> Fields | None:
    """Return the keys that replace `test: source`, or None if they would check anything else."""
    if len(source := textwrap.dedent(source)) > MAX_SOURCE_LENGTH:
        return None
    with contextlib.suppress(ValueError, SyntaxError, RecursionError):
        if source.lstrip().startswith(">>>"):
            examples = doctest.DocTestParser().get_examples(source)
            # Otter stores a comment as an example of its own, which the parser omits.
            return convert_example(examples[0]) if len(examples) == 1 else None
        (statement,) = parse_module(source.encode()).body
        return convert_statement(statement)
    return None


def convert_example(example: doctest.Example) -> Fields:
    """Convert one doctest example. Raises ValueError or SyntaxError if it is not simple."""
    (statement,) = parse_module(example.source.encode()).body
    expected_text = example.want.strip()
    if example.options or example.exc_msg:
        raise NotConvertibleError
    if not expected_text:
        return convert_statement(statement)
    if not isinstance(statement, ast.Expr):
        raise NotConvertibleError
    if expected_text in ("True", "np.True_"):
        with contextlib.suppress(NotConvertibleError):
            return _convert_condition(statement.value)
    node = parse_expression(expected_text).body
    match node:
        case ast.Call(func=ast.Attribute(attr="float64" | "int64"), args=[number]):
            expected = _evaluate_literal(number)
        case _ if repr(expected := _evaluate_literal(node)) != expected_text:
            raise NotConvertibleError
    # The text of a dict or a set depends on its order, and None prints nothing.
    if expected is None or any(isinstance(item, dict | set) for item in _iter_values(expected)):
        raise NotConvertibleError
    fields = _build_case(statement.value, expected, "typed")
    if "function" in fields:  # a doctest also compares what the call prints
        return fields | {"prints": ""}
    if any(not hasattr(builtins, name) for name in _iter_called_names(statement)):
        raise NotConvertibleError
    return fields


def convert_statement(statement: ast.stmt) -> Fields:
    """Convert one assertion. Raises NotConvertibleError if it is not simple."""
    match statement:
        case ast.Assert(test=condition, msg=message):
            return _convert_condition(condition) | _convert_message(message)
        case ast.Expr(value=ast.Call() as call):
            return _convert_assertion_call(call)
        case ast.With(
            items=[ast.withitem(ast.Call(function, [ast.Name(id=exception)], []), None)],
            body=[ast.Expr(value=ast.Call() as call)],
        ) if _normalize_name(function) in ("raises", "assertraises"):
            if hasattr(builtins, exception) and "function" in (subject := _convert_subject(call)):
                return subject | {"raises": exception}
    raise NotConvertibleError


def _convert_message(message: ast.expr | None) -> Fields:
    match message:
        case None:
            return {}
        case ast.Constant(value=str(text)):
            return {"hint": text.strip()}
    raise NotConvertibleError


def _normalize_name(function: ast.expr) -> str:
    """Return a framework function's name, or "" for a method of any other object."""
    prefix, _, name = ast.unparse(function).rpartition(".")
    is_framework = prefix in ("", "self", "pytest", "nose.tools", "nt")
    return name.replace("_", "").lower() if is_framework else ""


def _convert_assertion_call(call: ast.Call) -> Fields:
    name = _normalize_name(call.func)
    keywords = [keyword for keyword in call.keywords if keyword.arg != "msg"]
    messages = [keyword.value for keyword in call.keywords if keyword.arg == "msg"]
    match call.args, keywords:
        case [left, right, *rest], [] if name in _EQUALITY_ASSERTIONS | _CONTAINER_ASSERTIONS:
            fields, messages = _convert_equality(left, right), [*rest, *messages]
        case [left, right, *rest], [] if name == "assertis":
            fields, messages = _convert_identity(left, right), [*rest, *messages]
        case [subject], [] if name == "assertisnone":
            fields = _build_case(subject, None)
        case [ast.Compare() | ast.Call() as condition], [] if name == "asserttrue":
            fields = _convert_condition(condition)
        # Without a prefix, the name may be numpy's function, whose tolerance differs.
        case [left, right, *_], _ if name in _ALMOST_EQUAL_ASSERTIONS and isinstance(
            call.func, ast.Attribute
        ):
            options = _bind_options(call.args[2:], keywords, {"places": 7, "delta": None})
            atol = options["delta"]
            atol = float(f"5e{-options['places'] - 1}") if atol is None else atol
            fields = _build_close_case(*_split_operands(left, right), {"rtol": 0, "atol": atol})
        case _ if ast.unparse(call.func).endswith(".testing.assert_allclose"):
            fields = _convert_numpy_call(call)
        case _:
            raise NotConvertibleError
    return fields | _convert_message(messages[0] if messages else None)


def _convert_condition(condition: ast.expr) -> Fields:
    match condition:
        case ast.Compare(left, [ast.Eq()], [ast.Call(function, [value], keywords)]) if (
            _normalize_name(function) == "approx"
        ):
            options = _bind_options([], keywords, {"rel": None, "abs": None})
            expected = _evaluate_literal(value)
            default_rtol = 1e-6 if options["abs"] is None else 0
            rtol = default_rtol if options["rel"] is None else options["rel"]
            atol = 1e-12 if options["abs"] is None else options["abs"]
            return _build_close_case(left, expected, _select_tolerance(expected, rtol, atol))
        case ast.Compare(left, [ast.Eq()], [right]):
            return _convert_equality(left, right)
        case ast.Compare(left, [ast.Is()], [right]):
            return _convert_identity(left, right)
        case ast.Compare(
            ast.Call(function, [ast.BinOp(left, ast.Sub(), right)], []),
            [ast.Lt() | ast.LtE() as operator],
            [bound],
        ) if ast.unparse(function) in ("abs", "np.abs", "math.fabs"):
            subject, expected = _split_operands(left, right)
            atol = _evaluate_number(bound)
            if isinstance(operator, ast.Lt) and atol >= 0.01:  # a rounded answer can equal it
                raise NotConvertibleError
            return _build_close_case(subject, expected, {"rtol": 0, "atol": atol})
        case ast.Call(function, [left, right], keywords) if ast.unparse(function) == "math.isclose":
            options = _bind_options([], keywords, {"rel_tol": 1e-9, "abs_tol": 0})
            subject, expected = _split_operands(left, right)
            if options["rel_tol"] > 1e-4:  # it is relative to the larger operand
                raise NotConvertibleError
            return _build_close_case(
                subject, expected, _select_tolerance(expected, *options.values())
            )
        case ast.Call(function) if "testing" not in ast.unparse(function):
            return _convert_numpy_call(condition)
    raise NotConvertibleError


def _convert_numpy_call(call: ast.Call) -> Fields:
    full_name = ast.unparse(call.func)
    name = full_name.partition(".")[2] if full_name.startswith(_NUMPY_PREFIXES) else ""
    if name not in _NUMPY_TOLERANCES or len(call.args) < 2:
        raise NotConvertibleError
    tolerance = _bind_options(call.args[2:], call.keywords, _NUMPY_TOLERANCES[name])
    operands = [_unwrap_array(operand) for operand in call.args[:2]]
    subject, expected = _split_operands(*operands)
    if subject is operands[1] and tolerance["rtol"] > 1e-4:  # rtol scales the second operand
        raise NotConvertibleError
    if subject not in call.args:
        raise NotConvertibleError
    if name == "isclose" or not isinstance(expected, list | tuple):
        if name != "isclose" and "expression" in _convert_subject(subject):
            raise NotConvertibleError  # the solution's value may be a long array
        equality = "python" if name == "isclose" else "numpy"
        return _build_close_case(subject, expected, tolerance) | {"equality": equality}
    leaves = [item for item in _iter_values(expected) if not isinstance(item, list | tuple)]
    if len(leaves) < 2 or any(type(item) not in (int, float) for item in leaves):
        raise NotConvertibleError
    array = Tagged("array", _convert_to_lists(expected))
    return _convert_subject(subject) | {
        "expect": array,
        "tolerance": tolerance,
        "equality": "numpy",
    }


def _unwrap_array(node: ast.expr) -> ast.expr:
    match node:
        case ast.Call(function, [items], []) if ast.unparse(function) == "np.array":
            return items
    return node


def _convert_to_lists(value: Any) -> Any:
    return list(map(_convert_to_lists, value)) if isinstance(value, list | tuple) else value


def _select_tolerance(expected: Any, rtol: float, atol: float) -> Fields:
    """The source accepts the larger of two tolerances, where a case would accept their sum."""
    if type(expected) not in (int, float):
        raise NotConvertibleError
    return {"rtol": rtol, "atol": 0} if rtol * abs(expected) > atol else {"rtol": 0, "atol": atol}


def _bind_options(args: list[ast.expr], keywords: list[ast.keyword], defaults: Fields) -> Fields:
    nodes = dict(zip(defaults, args, strict=False))
    nodes |= {keyword.arg or "": keyword.value for keyword in keywords}
    if len(args) > len(defaults) or not nodes.keys() <= defaults.keys():
        raise NotConvertibleError
    return defaults | {name: _evaluate_number(node) for name, node in nodes.items()}


def _convert_equality(left: ast.expr, right: ast.expr) -> Fields:
    return _build_case(*_split_operands(left, right))


def _convert_identity(left: ast.expr, right: ast.expr) -> Fields:
    subject, expected = _split_operands(left, right)
    if expected is not None and not isinstance(expected, bool):
        raise NotConvertibleError
    return _build_case(subject, expected, "typed")


def _split_operands(left: ast.expr, right: ast.expr) -> tuple[ast.expr, Any]:
    """Return the operand that the submission computes, and the value of the literal one."""
    try:
        return left, _evaluate_literal(right)
    except NotConvertibleError:
        return right, _evaluate_literal(left)


def _build_case(subject: ast.expr, expected: Any, equality: str = "python") -> Fields:
    fields = _convert_subject(subject) | {"expect": expected}
    if any(isinstance(item, int | float) for item in _iter_values(expected)):
        fields["tolerance"] = _NO_TOLERANCE
    return fields | {"equality": equality}


def _build_close_case(subject: ast.expr, expected: Any, tolerance: Fields) -> Fields:
    if type(expected) not in (int, float) or abs(expected) > 2**53:
        raise NotConvertibleError
    # Two integers would be compared exactly.
    return _build_case(subject, float(expected)) | {"tolerance": tolerance}


def _convert_subject(node: ast.expr) -> Fields:
    match node:
        case ast.Name(id=name) if name not in _STATEFUL_NAMES:
            return {"variable": name}
        case ast.Call(ast.Name(id=name), args, keywords) if not hasattr(builtins, name):
            with contextlib.suppress(NotConvertibleError):
                kwargs = {keyword.arg: _evaluate_literal(keyword.value) for keyword in keywords}
                fields = {"args": list(map(_evaluate_literal, args)), "kwargs": kwargs}
                if None not in kwargs:
                    return {"function": name} | {key: item for key, item in fields.items() if item}
    nodes = list(ast.walk(node))
    names = {child.id for child in nodes if isinstance(child, ast.Name)}
    # A comparison would run in the submission's process, whose objects could decide its result.
    has_logic = any(
        isinstance(child, ast.Compare | ast.NamedExpr | ast.Lambda)
        or (isinstance(child, ast.Attribute) and child.attr.endswith(("close", "equal", "equals")))
        for child in nodes
    )
    if has_logic or not names or names & _STATEFUL_NAMES:
        raise NotConvertibleError
    return {"expression": ast.unparse(node)}


def _iter_called_names(node: ast.AST) -> Iterator[str]:
    for child in ast.walk(node):
        if isinstance(child, ast.Call) and isinstance(child.func, ast.Name):
            yield child.func.id


def _evaluate_number(node: ast.expr) -> Any:
    if type(number := _evaluate_literal(node)) not in (int, float) or number < 0:
        raise NotConvertibleError
    return number


def _evaluate_literal(node: ast.expr) -> Any:
    try:
        value = ast.literal_eval(node)
    except (ValueError, TypeError, OverflowError):
        raise NotConvertibleError from None
    items = list(_iter_values(value))
    if len(items) > _MAX_LITERAL_ITEMS or not all(map(_is_writable, items)):
        raise NotConvertibleError
    return value


def _is_writable(value: Any) -> bool:
    match value:
        case str():  # lone surrogates cannot be encoded, and {{name}} would be a parameter
            return value.encode(errors="replace").decode() == value and "{{" not in value
        case float():
            return math.isfinite(value)
        case dict():
            return all(isinstance(key, str | int) and key != "<<" for key in value)
    return value is None or isinstance(value, int | list | tuple | set)


def _iter_values(value: Any) -> Iterator[Any]:
    yield value
    if isinstance(value, list | tuple | set | dict):
        for item in (*value, *(value.values() if isinstance(value, dict) else ())):
            yield from _iter_values(item)
