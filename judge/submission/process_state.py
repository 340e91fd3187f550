"""Recognize programs whose only state is their own namespace.

Consecutive runs of such a program in one process are equivalent to runs in new processes. This is
an optimization and not a guard: a program that evades it can see only its own earlier runs.
"""

import ast

from judge.submission import syntax
from judge.submission.program import Program

# Modules that have no configuration, apart from the seed of `random`, which is set for each run.
_STATELESS_MODULES = {
    *("__future__", "array", "bisect", "cmath", "collections", "dataclasses", "datetime"),
    *("fractions", "functools", "heapq", "itertools", "json", "math", "random", "re"),
    *("statistics", "string", "typing", "copy", "operator", "textwrap", "time"),
    *("argparse", "enum", "graphlib", "pprint", "queue", "unicodedata"),
}
# The permitted attributes of the modules that do have state.
_STATELESS_ATTRIBUTES = {
    "abc": {"ABC", "abstractmethod"},
    "csv": {"DictReader", "DictWriter", "reader", "writer"},
    "decimal": {"Decimal", "InvalidOperation", "ROUND_DOWN", "ROUND_HALF_EVEN", "ROUND_HALF_UP"},
    "io": {"BytesIO", "IOBase", "StringIO"},
    "os": {"fstat", "linesep", "path", "read", "sep", "write"},
    "sys": {
        *("argv", "exit", "float_info", "getrecursionlimit", "maxsize", "setrecursionlimit"),
        *("stderr", "stdin", "stdout", "version_info"),
    },
}
_REFLECTIVE_NAMES = {
    *("breakpoint", "compile", "delattr", "eval", "exec", "getattr", "globals", "help", "id"),
    *("locals", "open", "setattr", "vars"),
}
_HARMLESS_DUNDERS = {"__name__", "__init__"}
_MAX_SOURCE_LENGTH = 50_000


def is_stateless(program: Program) -> bool:
    if program.helpers or len(program.cells) != 1:
        return False
    source = program.cells[0].source
    try:
        tree = syntax.parse_loadable(source) if len(source) <= _MAX_SOURCE_LENGTH else None
    except syntax.SourceTooComplexError:
        return False
    if tree is None:
        return False
    nodes = list(ast.walk(tree))
    modules: dict[str, str] = {}  # local name to module name
    imported_names = set()
    for node in nodes:
        if isinstance(node, ast.Import):
            modules |= {alias.asname or alias.name: alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names = {alias.name for alias in node.names}
            if not all(_is_permitted(node.module or "", name) for name in names):
                return False
            imported_names |= {alias.asname or alias.name for alias in node.names}
    if not _STATELESS_MODULES.union(_STATELESS_ATTRIBUTES).issuperset(modules.values()):
        return False
    imported_names |= modules.keys()
    permitted_uses = set()  # of a module or of `open`. `ast.walk` yields a node after its parent.
    for node in nodes:
        match node:
            case ast.Call(ast.Name("open") as name_node, [ast.Constant(0), *_]):
                permitted_uses.add(name_node)
            case ast.Attribute(value, attribute, context):
                root_name = _get_root_name(value)
                is_imported = root_name in imported_names or "*" in imported_names
                if _is_internal(attribute) or (is_imported and attribute.startswith("_")):
                    return False
                if not isinstance(context, ast.Load) and (is_imported or not root_name):
                    return False
                if isinstance(value, ast.Name):
                    if value.id in modules and not _is_permitted(modules[value.id], attribute):
                        return False
                    permitted_uses.add(value)
            case ast.Name(name) if _is_internal(name):
                return False
            case ast.Name(name) if name in modules or name in _REFLECTIVE_NAMES:
                if node not in permitted_uses:
                    return False
    return True


def _is_permitted(module: str, attribute: str) -> bool:
    if module in _STATELESS_MODULES:
        return not attribute.startswith("_")
    return attribute in _STATELESS_ATTRIBUTES.get(module, ())


def _is_internal(name: str) -> bool:
    return name.startswith("__") and name.endswith("__") and name not in _HARMLESS_DUNDERS


def _get_root_name(node: ast.expr) -> str:
    """Return `a` for `a.b[c].d`, or an empty string if the chain starts with another expression."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
