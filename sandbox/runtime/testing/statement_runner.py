"""Run statements or a doctest. All the tests of a job share one namespace, as notebook cells do."""

import ast
import doctest
import inspect
import io
import re
import sys
import textwrap
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

from sandbox.runtime.proxies.endpoint import ChannelError
from sandbox.runtime.testing import failures
from sandbox.runtime.testing.compilation import compile_test
from sandbox.runtime.testing.environment import TestEnvironment
from sandbox.wire.testing import TestResult

# numpy 2 prints a scalar with its type, which output saved under numpy 1 lacks.
_NUMPY_SCALAR = re.compile(
    r"\bnp\.(?:(True|False)_|(?:u?int|float)\d+\(([^()]*)\)|str_\(('[^']*'|\"[^\"]*\")\))"
)
# pandas 3 prints `str` for text that was `object`, and pandas 2 `Index` for a numeric index.
_PANDAS_TEXT_TYPE = re.compile(r"(?<=dtype: )str\b|(?<=dtype=')str(?=')")
_PANDAS_NUMERIC_INDEX = re.compile(r"\b(?:U?Int64|Float64)(?=Index\()")
_EXCEPTION_MODULE = re.compile(r"^(?:\w+\.)+(?=\w+(?::|$))")


def run_source(
    environment: TestEnvironment,
    namespace: dict[str, Any],
    label: str,
    source: str,
    report_value: Callable[[Any], None] | None = None,
) -> TestResult:
    """With `report_value`, `source` is a notebook cell, whose final expression is reported."""
    source = textwrap.dedent(source)
    environment.register_source(label, source)
    try:
        if is_doctest(source):
            return _run_doctest(environment, namespace, label, source)
        tree = ast.parse(source, label)
        if report_value:
            _run_cell(tree, namespace, label, source, report_value)
            return TestResult("passed")
        uncalled_functions = _find_uncalled_functions(tree)
        exec(compile_test(tree, label, has_shared_globals=True), namespace)
        for name in uncalled_functions:
            _call_test_function(namespace[name], namespace)
    except BaseException as error:
        return failures.describe_failure(environment, error)
    return TestResult("passed")


def _run_cell(
    tree: ast.Module,
    namespace: dict[str, Any],
    label: str,
    source: str,
    report_value: Callable[[Any], None],
) -> None:
    last = tree.body[-1] if tree.body else None
    has_value = isinstance(last, ast.Expr) and not source.rstrip().endswith(";")
    statements = ast.Module(tree.body[:-1] if has_value else tree.body, [])
    exec(compile_test(statements, label, has_shared_globals=True), namespace)
    if has_value and isinstance(last, ast.Expr):
        report_value(eval(compile_test(ast.Expression(last.value), label, "eval", True), namespace))


def is_doctest(source: str) -> bool:
    if not re.search(r"^\s*>>>", source, re.MULTILINE):
        return False
    try:
        ast.parse(source)
    except SyntaxError:
        return True
    return False  # the prompt is inside a string


def _find_uncalled_functions(tree: ast.Module) -> list[str]:
    """Return the test functions that `tree` defines but does not use, as Otter's tests do."""
    used_names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    return [
        node.name
        for node in tree.body
        if isinstance(node, ast.FunctionDef) and node.name not in used_names
        if node.name.startswith("test")
        or (
            node is tree.body[-1]
            and not any(isinstance(item, ast.Return) for item in ast.walk(node))
        )
    ]


def _call_test_function(function: Any, namespace: dict[str, Any]) -> None:
    """Pass each parameter the global of its name: all globals for `env`, and None if undefined."""
    arguments = {}
    for name, parameter in inspect.signature(function).parameters.items():
        try:
            arguments[name] = namespace if name == "env" else namespace[name]
        except KeyError:
            arguments[name] = None if parameter.default is parameter.empty else parameter.default
    function(**arguments)


def _run_doctest(
    environment: TestEnvironment, namespace: dict[str, Any], label: str, source: str
) -> TestResult:
    def display_value(value: Any) -> None:
        if value is not None:
            print(repr(value))
            dict.__setitem__(namespace, "_", value)

    original_hook, sys.displayhook = sys.displayhook, display_value
    try:
        for example in doctest.DocTestParser().get_examples(source, label):
            if not example.options.get(doctest.SKIP) and (
                result := _run_example(environment, namespace, label, example)
            ):
                return result
    finally:
        sys.displayhook = original_hook
    return TestResult("passed")


def _run_example(
    environment: TestEnvironment, namespace: dict[str, Any], label: str, example: doctest.Example
) -> TestResult | None:
    """Return the result of a failing `example`."""
    statements = ast.parse("\n" * example.lineno + example.source, label).body
    expected, output = example.want, io.StringIO()
    try:
        with redirect_stdout(output):
            if statements:
                exec(compile_test(ast.Interactive(statements), label, "single", True), namespace)
        actual = output.getvalue()
        is_match = example.exc_msg is None and _is_output_equal(example, expected, actual)
    except BaseException as error:
        if example.exc_msg is None or isinstance(error, ChannelError):
            raise
        expected = _EXCEPTION_MODULE.sub("", example.exc_msg)
        actual = f"{type(error).__name__}: {error}".removesuffix(": ")
        is_match = _is_output_equal(example, expected, actual) or (
            example.options.get(doctest.IGNORE_EXCEPTION_DETAIL, False)
            and expected.partition(":")[0].strip() == type(error).__name__
        )
    if is_match:
        return None
    return TestResult(
        "wrong",
        "The output is not the expected output.",
        call=failures.clean_text(example.source),
        expected=failures.clean_text(expected) or "no output",
        actual=failures.clean_text(actual) or "no output",
        file=label,
        line=example.lineno + 1,
    )


def _is_output_equal(example: doctest.Example, expected: str, actual: str) -> bool:
    flags = sum(flag for flag, is_enabled in example.options.items() if is_enabled)
    expected, actual = (_normalize_output(text) for text in (expected, actual))
    return doctest.OutputChecker().check_output(expected, actual, flags)


def _normalize_output(text: str) -> str:
    text = _NUMPY_SCALAR.sub(r"\1\2\3", text).replace("__submission__.", "__main__.")
    text = _PANDAS_NUMERIC_INDEX.sub("", _PANDAS_TEXT_TYPE.sub("object", text))
    lines = (line.rstrip() for line in text.replace("<BLANKLINE>", "").rstrip().splitlines())
    return "".join(f"{line}\n" for line in lines)
