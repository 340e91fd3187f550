"""Convert one nbgrader test cell into the cases of a question with `credit: nbgrader`."""

import ast
import re

from judge.importers.model import Fields, ImportedCase
from judge.importers.notebooks import convert_notebook_test, parse_code, translate_magics

AUTOTEST_LINE = re.compile(r"^([ \t]*)#[# \t]*(HASHED[ \t]+)?AUTOTEST\b(.*)", re.MULTILINE)
_MAX_DECLARATIVE_CASES = 12  # for one cell; a longer list of assertions is clearer as a test


def expand_autotests(source: str) -> str:
    def expand_line(match: re.Match[str]) -> str:
        indent, option = match[1], ", hashed=True" if match[2] else ""
        snippets = filter(None, map(str.strip, match[3].split(";")))
        # `unparse` drops a comment and parenthesizes a tuple.
        expressions = [
            ast.unparse(tree) if (tree := parse_code(text)) else text for text in snippets
        ]
        return "\n".join(
            f"{indent}assert_matches_reference({text}{option})" for text in expressions
        )

    return AUTOTEST_LINE.sub(expand_line, source)


def split_hidden_tests(source: str, begin: str, end: str) -> tuple[str, str]:
    """Return the code before the first hidden region, and all the code from there on."""
    lines = expand_autotests(source).split("\n")
    hidden_index = next((index for index, line in enumerate(lines) if begin in line), len(lines))
    hidden_lines = [line for line in lines[hidden_index:] if begin not in line and end not in line]
    visible, hidden = "\n".join(lines[:hidden_index]), "\n".join(hidden_lines)
    parts = translate_magics(visible), translate_magics(hidden)
    if hidden_lines and not all(map(parse_code, parts)):  # the region starts inside a statement
        return "", translate_magics(f"{visible}\n{hidden}")
    return parts


def build_cases(
    question: str, parts: tuple[str, str], function_names: set[str], test_names: set[str]
) -> list[ImportedCase]:
    """`parts` are the visible and the hidden code. A part with no statement has no case."""
    tests: list[tuple[str, bool, Fields | None]] = []
    for source, is_hidden in zip(parts, (False, True), strict=True):
        tree = parse_code(source)
        if tree and not _list_checks(tree):
            continue
        statements = _list_checks(tree) if tree else []
        segments = [ast.get_source_segment(source, node) or "" for node in statements]
        forms = [convert_notebook_test(text, function_names, test_names) for text in segments]
        if forms and all(forms) and len(forms) <= _MAX_DECLARATIVE_CASES:
            tests += [(text, is_hidden, form) for text, form in zip(segments, forms, strict=True)]
            continue
        # Only the value that ends the whole cell is a score.
        if tree and not is_hidden and parts[1].strip() and _may_have_value(tree.body[-1]):
            source = f"{source.rstrip()}\npass"
        tests.append((source.strip("\n").rstrip(), is_hidden, None))
    cases = []
    for number, (source, is_hidden, form) in enumerate(tests, 1):
        name = question if len(tests) == 1 else f"{question} - {number}"
        fields: Fields = {"name": name, "question": question, "test": source}
        cases.append(ImportedCase(fields | ({"hidden": True} if is_hidden else {}), form))
    return cases


def _list_checks(tree: ast.Module) -> list[ast.stmt]:
    """Return the statements other than docstrings, `pass` and the printing of constants."""

    def is_check(node: ast.stmt) -> bool:
        match node:
            case ast.Pass() | ast.Expr(value=ast.Constant(value=str())):
                return False
            case ast.Expr(value=ast.Call(func=ast.Name("print"), args=args, keywords=[])):
                return not all(isinstance(argument, ast.Constant) for argument in args)
        return True

    return list(filter(is_check, tree.body))


def _may_have_value(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and not re.match(r"[\w.]*(assert|print)", ast.unparse(node))
