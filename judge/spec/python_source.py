"""Static analysis of a challenge's Python source."""

import ast
import symtable
import sys
import warnings
from collections.abc import Collection
from functools import lru_cache

from judge.spec.syntax_trees import parse_statements

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@lru_cache(maxsize=64)
def parse_module(source: bytes) -> ast.Module:
    """Parse `source`. The tree is cached, so never mutate it. Raises SyntaxError."""
    with warnings.catch_warnings(action="ignore"):
        try:
            tree = parse_statements(source.decode())
            compile(tree, "", "exec", dont_inherit=True)  # also detects a stray `return`
        except (ValueError, RecursionError, MemoryError) as error:
            raise SyntaxError(str(error) or "nested too deeply") from None
    return tree


def find_defined_names(source: bytes) -> set[str]:
    """Return the names that `source` binds, including "*" if it has a star import."""
    return {name for statement in parse_module(source).body for name in _get_bound_names(statement)}


def find_imported_packages(source: bytes) -> set[str]:
    """Return the top-level imports of `source` that are outside the standard library."""
    modules = []
    for node in parse_module(source).body:
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules.append(node.module)
    return {module.partition(".")[0] for module in modules} - sys.stdlib_module_names


def get_parameters(source: bytes, function: str) -> list[str]:
    """Return the positional parameters of `function`, or of its constructor if a class."""
    return _parse_signature(source, function)[0]


def get_optional_parameters(source: bytes, function: str) -> set[str]:
    return _parse_signature(source, function)[1]


def _parse_signature(source: bytes, function: str) -> tuple[list[str], set[str]]:
    body, skip_count = parse_module(source).body, 0
    for node in body:
        if isinstance(node, ast.ClassDef) and node.name == function:
            body, function, skip_count = node.body, "__init__", 1
    for node in reversed(body):
        if isinstance(node, ast.FunctionDef) and node.name == function:
            parameter_names = [
                parameter.arg for parameter in (*node.args.posonlyargs, *node.args.args)
            ]
            optional = parameter_names[len(parameter_names) - len(node.args.defaults) :]
            return parameter_names[skip_count:], {
                *optional,
                *(keyword.arg for keyword in node.args.kwonlyargs),
            }
    return [], set()


@lru_cache(maxsize=64)
def extract_definition(source: bytes, name: str) -> str:
    """Return the source of `name` and its dependencies only, since a submission can read it."""
    body = parse_module(source).body
    required_names, included_indices = {name, "*"}, set[int]()
    while new_indices := [
        index
        for index, statement in enumerate(body)
        if index not in included_indices and _get_written_names(statement) & required_names
    ]:
        included_indices.update(new_indices)
        required_names.update(*(_get_read_globals(body[index]) for index in new_indices))
    return "".join(ast.unparse(body[index]) + "\n" for index in sorted(included_indices))


def find_reachable_statements(tree: ast.Module, functions: Collection[str]) -> list[ast.stmt]:
    """The statements that define or modify `functions`, or a global that those read."""
    body = [node for node in tree.body if not is_main_guard(node) and not is_demo_statement(node)]
    modules = {
        name
        for node in body
        if isinstance(node, ast.Import | ast.ImportFrom)
        for name in _get_bound_names(node)
    }
    side_effects = {
        node.name: _get_modified_globals(node) for node in body if isinstance(node, _DEFINITIONS)
    }
    reads = {node: _get_read_globals(node) for node in body}
    writes = {}
    for node in body:
        # `plt.plot(...)` calls a module's function, and does not modify the name `plt`.
        writes[node] = _get_bound_names(node) | (_get_written_names(node) - modules)
        # A setup call or a decorator, such as `register("a", 2)`, modifies globals indirectly.
        is_definition = isinstance(node, _DEFINITIONS)
        for expression in getattr(node, "decorator_list", []) if is_definition else [node]:
            names = {child.id for child in ast.walk(expression) if isinstance(child, ast.Name)}
            if names.isdisjoint(functions):
                writes[node].update(*(side_effects.get(name, set()) - modules for name in names))
    required, reachable = {*functions, "*"}, set[ast.stmt]()
    while added := [node for node in body if node not in reachable and writes[node] & required]:
        reachable.update(added)
        required.update(*(reads[node] for node in added))
    return [node for node in body if node in reachable]


def is_main_guard(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and "__name__" in ast.unparse(node.test)


def is_demo_statement(node: ast.AST) -> bool:
    """Whether `node`, outside a function, only prints or asserts."""
    match node:
        case ast.Assert() | ast.Expr(value=ast.Call(func=ast.Name(id="print"))):
            return True
        case ast.Expr(value=ast.Call(func=ast.Attribute(attr=name))):
            return name.startswith("assert_")
    return False


def _get_modified_globals(definition: ast.stmt) -> set[str]:
    nodes = list(ast.walk(definition))
    declared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    modified = {
        name
        for node in nodes[1:]
        if isinstance(node, ast.stmt)
        for name in _get_written_names(node)
    }
    return declared | (modified & _get_read_globals(definition))


def _get_bound_names(node: ast.AST) -> set[str]:
    match node:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            return {name}
        case ast.Name(id=name, ctx=ast.Store()):
            return {name}
        case ast.ImportFrom(module="__future__"):
            return {"*"}
        case ast.alias(name=name, asname=alias):
            return {alias or name.partition(".")[0]}
        case ast.comprehension() | ast.Lambda():
            return set()
    return {name for child in ast.iter_child_nodes(node) for name in _get_bound_names(child)}


def _get_written_names(statement: ast.stmt) -> set[str]:
    """Return the names that `statement` binds, or mutates as in `TABLE.sort()`."""
    names = _get_bound_names(statement)
    if not isinstance(statement, ast.FunctionDef | ast.ClassDef):
        for node in ast.walk(statement):
            match node:
                case (
                    ast.Subscript(value=ast.Name(id=name), ctx=ast.Store())
                    | ast.Attribute(value=ast.Name(id=name), ctx=ast.Store())
                    | ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(id=name))))
                ):
                    names.add(name)
    return names


def _get_read_globals(statement: ast.stmt) -> set[str]:
    """Return the globals that `statement` reads, excluding locals that shadow one."""
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return set()
    names, tables = set(), [symtable.symtable(ast.unparse(statement), "fixtures.py", "exec")]
    for table in tables:
        names |= {
            symbol.get_name()
            for symbol in table.get_symbols()
            if symbol.is_global() and symbol.is_referenced()
        }
        tables += table.get_children()
    return names
