"""Read a pytest or unittest file, and move its simple tests into declarative cases."""

import ast
import contextlib
import copy
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from judge.importers.assertions import NotConvertibleError, convert_statement
from judge.importers.model import Fields, ImportedCase, TestFileSplit
from judge.spec.python_source import is_main_guard, parse_module

_MAX_NAME_LENGTH = 150
_MAX_PARAMETER_SETS = 50
_INERT_DECORATORS = ("task", "number", "tags")


class SourceTest(NamedTuple):
    node: ast.FunctionDef
    parent: ast.ClassDef | None

    @property
    def test_id(self) -> str:
        return f"{self.parent.name}::{self.node.name}" if self.parent else self.node.name


def list_tests(module: ast.Module) -> list[SourceTest]:
    """List the functions and methods that are named like tests."""
    return [
        SourceTest(node, parent if isinstance(parent, ast.ClassDef) else None)
        for parent in module.body
        for node in (parent.body if isinstance(parent, ast.ClassDef) else [parent])
        if isinstance(node, ast.FunctionDef) and node.name.startswith("test")
    ]


def build_test_file_case(
    name: str,
    path: str,
    source: str,
    solution_module: str,
    options_by_id: dict[str, Fields],
    *,
    has_conftest: bool,
    defaults: Fields | None = None,
) -> ImportedCase:
    """Build the `pytest` case of `path`. Each test stays one case, so its points are unchanged.

    `defaults` has the `points` and `hidden` of a test without a Gradescope decorator for them.
    """
    defaults = defaults or {}
    case = ImportedCase({"name": name, "pytest": path} | defaults)
    try:
        module = parse_module(source.encode())
    except SyntaxError:  # reported when the challenge is checked
        return case
    tests = list_tests(module)
    name_counts = Counter(test.node.name for test in tests)
    patterns = {
        test.test_id: test.node.name if name_counts[test.node.name] == 1 else test.test_id
        for test in tests
    }
    if defaults.get("hidden"):
        visible_ids = (test.test_id for test in tests if _is_marked_visible(test))
        options_by_id = options_by_id | {test_id: {"hidden": False} for test_id in visible_ids}
    if options_by_id:
        case.fields["tests"] = {patterns[key]: options for key, options in options_by_id.items()}
    if has_conftest or not _has_independent_tests(module, tests):
        return case
    aliases = _find_aliases(module, solution_module)
    cases_by_test = {}
    for test in tests:
        with contextlib.suppress(NotConvertibleError):
            pattern, options = patterns[test.test_id], options_by_id.get(test.test_id, {})
            case_name = pattern.replace("test_", "", 1).replace("_", " ").strip() or pattern
            cases_by_test[pattern] = _convert_test(test, case_name, aliases, defaults | options)

    def remove_tests(removed_patterns: Collection[str]) -> str:
        removed_tests = [test for test in tests if patterns[test.test_id] in removed_patterns]
        return _remove_tests(source, removed_tests) if len(removed_tests) < len(tests) else ""

    case.split = TestFileSplit(cases_by_test, remove_tests) if cases_by_test else None
    return case


def _is_marked_visible(test: SourceTest) -> bool:
    decorators = list(map(ast.unparse, test.node.decorator_list))
    return "visibility('visible')" in decorators and not any(
        text.startswith("hide_errors") for text in decorators
    )


def _has_independent_tests(module: ast.Module, tests: list[SourceTest]) -> bool:
    """Whether the file has no setup, hook, inheritance or duplicate that could affect a test."""
    if len({test.test_id for test in tests}) < len(tests):
        return False
    for node in module.body:
        match node:
            case ast.ClassDef(bases=bases, decorator_list=decorators, body=members):
                is_test_case = list(map(ast.unparse, bases)) in (
                    ["TestCase"],
                    ["unittest.TestCase"],
                )
                is_collected = is_test_case or (not bases and node.name.startswith("Test"))
                if decorators or not is_collected or not all(map(_is_inert, members)):
                    return False
            case ast.Try(body=body) if all(isinstance(item, ast.ImportFrom) for item in body):
                continue
            case _ if not (_is_inert(node) or is_main_guard(node)):
                return False
    return True


def _is_inert(node: ast.stmt) -> bool:
    match node:
        case ast.FunctionDef(name=name):
            is_hook = name.lower().startswith(("setup", "teardown", "pytest_", "__", "load_tests"))
            overrides_assertion = name.startswith(("assertEqual", "assertIs", "assertAlmostEqual"))
            has_autouse = any("autouse" in ast.unparse(item) for item in node.decorator_list)
            return not (is_hook or overrides_assertion or has_autouse)
        case ast.Assign(targets=[ast.Name(id=name)], value=value):
            is_constant = not any(isinstance(child, ast.Call) for child in ast.walk(value))
            return is_constant and name not in ("pytestmark", "__test__")
        case ast.Import() | ast.ImportFrom() | ast.Pass() | ast.Expr(value=ast.Constant()):
            return True
    return False


def _find_aliases(module: ast.Module, solution_module: str) -> dict[str, str]:
    """Map each local name to its name in the solution. The module itself maps to ""."""
    aliases: dict[str, str] = {}
    for node in ast.walk(module):
        if isinstance(node, ast.ImportFrom) and node.module == solution_module:
            aliases |= {alias.asname or alias.name: alias.name for alias in node.names}
        elif isinstance(node, ast.Import):
            aliases |= {
                alias.asname or alias.name: ""
                for alias in node.names
                if alias.name == solution_module
            }
    return aliases


def _convert_test(
    test: SourceTest, name: str, aliases: dict[str, str], options: Fields
) -> list[Fields]:
    body = test.node.body[1:] if ast.get_docstring(test.node) else test.node.body
    options, parameter_sets = dict(options), [dict[str, ast.expr]()]
    for decorator in test.node.decorator_list:
        match decorator:
            case ast.Call(ast.Name(id="weight"), [ast.Constant(value=int() | float() as points)]):
                options["points"] = points
            case ast.Call(ast.Name(id="visibility"), [ast.Constant(value=visibility)]):
                options |= {} if visibility == "visible" else {"hidden": True}
            case ast.Call(function) if ast.unparse(function).split(".")[-1] in _INERT_DECORATORS:
                pass
            case _:
                parameter_sets = [
                    first | second
                    for first in parameter_sets
                    for second in _iter_parameter_sets(decorator)
                ]
        if not 0 < len(parameter_sets) <= _MAX_PARAMETER_SETS:
            raise NotConvertibleError
    parameters = {argument.arg for argument in test.node.args.args} - {"self"}
    if not body or parameters != parameter_sets[0].keys() or len(name) > _MAX_NAME_LENGTH:
        raise NotConvertibleError
    return [
        {"name": f"{name} {number}" if len(parameter_sets) > 1 else name}
        | options
        | _convert_body(body, values, aliases)
        for number, values in enumerate(parameter_sets, 1)
    ]


def _iter_parameter_sets(decorator: ast.expr) -> Iterator[dict[str, ast.expr]]:
    match decorator:
        case ast.Call(
            ast.Attribute(attr="parametrize"), [ast.Constant(value=str(text)), ast.List(rows)], []
        ):
            names = [name.strip() for name in text.split(",") if name.strip()]
            for row in rows:
                values = getattr(row, "elts", []) if len(names) > 1 else [row]
                if len(values) != len(names):
                    raise NotConvertibleError
                yield dict(zip(names, values, strict=True))
            return
    raise NotConvertibleError


def _convert_body(
    body: list[ast.stmt], parameters: dict[str, ast.expr], aliases: dict[str, str]
) -> Fields:
    """Convert assignments followed by one assertion, if each variable is read exactly once."""
    substitution = _Substitution(dict(parameters), aliases)
    *assignments, assertion = copy.deepcopy(body)
    for statement in assignments:
        match statement:
            case ast.Assign([ast.Name(id=name)], value) if name not in substitution.values:
                substitution.values[name] = substitution.visit(value)
            case _:
                raise NotConvertibleError
    fields = convert_statement(substitution.visit(assertion))
    is_linear = substitution.read_counts == Counter(list(substitution.values))
    # `variable` and `expression` would run the file as __main__, which importing it does not.
    if not is_linear or fields.get("function") not in substitution.solution_names:
        raise NotConvertibleError
    return fields


class _Substitution(ast.NodeTransformer):
    """Inlines local variables, and replaces imported names with the solution's own."""

    def __init__(self, values: dict[str, ast.expr], aliases: dict[str, str]) -> None:
        self.values, self._aliases = values, aliases
        self.read_counts: Counter[str] = Counter()
        self.solution_names: set[str] = set()

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id in self.values:
            self.read_counts[node.id] += 1
            return self.values[node.id]
        if name := self._aliases.get(node.id):
            self.solution_names.add(name)
            return ast.Name(name)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if isinstance(node.value, ast.Name) and self._aliases.get(node.value.id) == "":
            self.solution_names.add(node.attr)
            return ast.Name(node.attr)
        return self.generic_visit(node)


def _remove_tests(source: str, tests: list[SourceTest]) -> str:
    """Delete the lines of `tests`, of the comments above them, and of classes left empty."""
    lines = source.split("\n")
    removed_nodes = {test.node for test in tests}
    nodes = {
        test.parent if test.parent and removed_nodes.issuperset(test.parent.body) else test.node
        for test in tests
    }
    removed_indices: set[int] = set()
    for node in nodes:
        start = min(item.lineno for item in (node, *node.decorator_list)) - 1
        end = node.end_lineno or node.lineno
        while start and lines[start - 1].lstrip().startswith("#"):
            start -= 1
        while end < len(lines) - 1 and not lines[end].strip():
            end += 1
        removed_indices.update(range(start, end))
    remaining_lines = (line for index, line in enumerate(lines) if index not in removed_indices)
    return "\n".join(remaining_lines).rstrip() + "\n"
