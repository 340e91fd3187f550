"""Edits of a `test` that keep what it checks, for when the solution fails it as written."""

import ast
import contextlib
import doctest
import math
import re
from collections.abc import Collection, Iterable

from judge.grading.test_setup import extract_code
from judge.spec.python_source import parse_module
from sandbox.runtime.statements import DEFINITIONS, iter_bindings

_OUTPUT_MISMATCH = re.compile(
    r"fails line (\d+) of the test\. The output is not the expected output\. "
    r"Expected: (.*)\. Actual: (.*)\.\Z",
    re.DOTALL,
)
_TOKEN = re.compile(r"""'[^'\n]*'|"[^"\n]*"|\d+\.\d*(?:e[-+]?\d+)?|\w+|\S""")
_CLASS_TEXT = re.compile(r"<class '(?:__\w+__\.)?([\w.]+)'>|^__main__\.(\w+)$")
_NUMPY_SCALAR = re.compile(r"\bnp\.(?:u?int|float)\d+\(([^()]*)\)")
# Since pandas 2, `value_counts` has a line with the index's name, and a name of its own.
_COUNTS_HEADER = re.compile(r"\A.*\n(?=(?s:.*)\nName: (?:count|proportion),)")
_SERIES_NAME = re.compile(r"(?m)^Name: .*, (?=dtype)")
_RELATIVE_TOLERANCE = 1e-12


def update_saved_output(test: str, failure_message: str) -> str | None:
    """Return the doctest with the solution's output, if only its formatting or rounding differs."""
    if not (mismatch := _OUTPUT_MISMATCH.search(failure_message)):
        return None
    line_number, expected, actual = mismatch.groups()
    expected_tokens, actual_tokens = _split_output(expected), _split_output(actual)
    if len(expected_tokens) != len(actual_tokens):
        return None
    if not all(map(_is_token_equal, expected_tokens, actual_tokens)):
        return None
    lines = test.split("\n")
    for example in doctest.DocTestParser().get_examples(test):
        if example.lineno + 1 == int(line_number):
            start = example.lineno + example.source.count("\n")
            lines[start : start + example.want.count("\n")] = [
                " " * example.indent + (line.rstrip() or doctest.BLANKLINE_MARKER)
                for line in actual.split("\n")
            ]
    updated_test = "\n".join(lines)
    return updated_test if updated_test != test else None


def _split_output(text: str) -> list[str]:
    text = _SERIES_NAME.sub("", _COUNTS_HEADER.sub("", text))
    return _TOKEN.findall(_NUMPY_SCALAR.sub(r"\1", _CLASS_TEXT.sub(r"\1\2", text)))


def _is_token_equal(expected: str, actual: str) -> bool:
    if "." in expected and "." in actual:
        with contextlib.suppress(ValueError):
            return math.isclose(float(expected), float(actual), rel_tol=_RELATIVE_TOLERANCE)
    return expected == actual


def prepend_definitions(
    test: str, earlier_tests: Iterable[str], solution_names: Collection[str]
) -> str:
    """Return `test` after the imports and definitions of `earlier_tests` that it needs.

    A variable among `solution_names` is left to the submission, which may have assigned it since.
    """
    needed_names = _find_read_names(_parse_statements(test))
    statements = [node for source in earlier_tests for node in _parse_statements(source)]
    lines: list[str] = []
    is_doctest = test.lstrip().startswith(">>>")
    for node in reversed(statements):
        names = {name for name, _ in iter_bindings(node)}
        is_definition = isinstance(node, (ast.Assign, *DEFINITIONS))
        is_reusable = isinstance(node, ast.Import | ast.ImportFrom) or (
            is_definition and names.isdisjoint(solution_names)
        )
        if is_reusable and not names.isdisjoint(needed_names | {"*"}):
            needed_names = (needed_names - names) | _find_read_names([node])
            text = ast.unparse(node)
            lines.append(">>> " + text.replace("\n", "\n... ") if is_doctest else text)
    return "\n".join([*reversed(lines), test])


def _parse_statements(test: str) -> list[ast.stmt]:
    with contextlib.suppress(SyntaxError):
        return parse_module(extract_code(test).encode(errors="replace")).body
    return []


def _find_read_names(statements: list[ast.stmt]) -> set[str]:
    nodes = (node for statement in statements for node in ast.walk(statement))
    return {node.id for node in nodes if isinstance(node, ast.Name) and type(node.ctx) is ast.Load}
