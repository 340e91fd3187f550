"""Static analysis of top-level statements."""

import __future__

import ast
import opcode
import re
import sys
from collections.abc import Iterator
from types import CodeType

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
# Annotations are never evaluated, so one that names an absent package does no harm.
_COMPILER_FLAGS = __future__.annotations.compiler_flag
# No call, jump or arithmetic. An opcode that a later Python adds only disables the fast path.
_CONSTANT_TIME_OPCODES = bytes(
    opcode.opmap[name]
    for name in (
        *("CACHE", "RESUME", "NOP", "POP_TOP", "RETURN_VALUE", "RETURN_CONST", "LOAD_CONST"),
        *("LOAD_SMALL_INT", "STORE_NAME", "MAKE_FUNCTION", "SET_FUNCTION_ATTRIBUTE"),
        *("BUILD_TUPLE", "BUILD_LIST", "BUILD_MAP", "BUILD_CONST_KEY_MAP", "LIST_EXTEND"),
        *("IMPORT_NAME", "IMPORT_FROM"),
    )
    if name in opcode.opmap
)
_IMPORT_OPCODE = opcode.opmap["IMPORT_NAME"]
_FINAL_GUARD = re.compile(r"""\nif __name__ ?== ?["']__main__["']:.*+(?:\n(?:[ \t#].*+)?)*+\Z""")


def compile_source(source: str | ast.stmt, label: str, allow_await: bool = False) -> CodeType:
    module = source if isinstance(source, str) else ast.Module([source], [])
    flags = _COMPILER_FLAGS | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT if allow_await else _COMPILER_FLAGS
    code: CodeType = compile(module, label, "exec", flags, dont_inherit=True)
    return code


def is_definitions_only(code: CodeType, before_line: int = 0) -> bool:
    """Whether it only defines functions, sets constants and imports what is loaded already."""
    instructions = code.co_code
    if before_line:
        starts = (start for start, _, line in code.co_lines() if (line or 0) >= before_line)
        instructions = instructions[: next(starts, None)]
    operations = instructions[::2]
    if operations.translate(None, _CONSTANT_TIME_OPCODES):
        return False
    index = operations.find(_IMPORT_OPCODE)
    while index >= 0:
        if code.co_names[instructions[2 * index + 1]] not in sys.modules:
            return False
        index = operations.find(_IMPORT_OPCODE, index + 1)
    return True


def find_final_guard_line(source: str) -> int:
    """The line of an `if __name__ == "__main__":` block that ends the file, or 0."""
    start = source.rfind("\nif __name__")
    if start < 0 or not _FINAL_GUARD.match(source, start):
        return 0
    return source.count("\n", 0, start) + 2


def is_main_guard(node: ast.AST) -> bool:
    match node:
        case ast.If(test=ast.Compare(left=left, ops=[ast.Eq()], comparators=[right])):
            operands = {
                getattr(operand, "id", getattr(operand, "value", None)) for operand in (left, right)
            }
            return operands == {"__name__", "__main__"}
    return False


def split_import(node: ast.stmt) -> list[ast.stmt]:
    """`import a, b` as two statements."""
    parts: list[ast.stmt] = [node]
    if isinstance(node, ast.Import):
        parts = [ast.Import([alias]) for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        parts = [ast.ImportFrom(node.module, [alias], node.level) for alias in node.names]
    return [ast.copy_location(part, node) for part in parts]


def iter_bindings(statement: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """Each name that a statement sets or changes in its own scope, with the node that does it."""
    pending_nodes = [statement]
    while pending_nodes:
        node = pending_nodes.pop()
        match node:
            case ast.Name(id=name, ctx=ast.Store()):
                yield name, node
            case ast.alias():
                yield node.asname or node.name.partition(".")[0], node
            case ast.Subscript(value=ast.Name(id=name), ctx=ast.Store()):
                yield name, node
        if isinstance(node, DEFINITIONS):
            yield node.name, node
        elif not isinstance(node, (ast.Lambda, *COMPREHENSIONS)):
            pending_nodes.extend(ast.iter_child_nodes(node))


def find_called_names(statements: list[ast.stmt]) -> set[str]:
    """The names that are called from inside a function, or that `map` is given to call."""
    names = set()
    pending_nodes: list[tuple[ast.AST, bool]] = [(statement, False) for statement in statements]
    while pending_nodes:
        node, is_in_definition = pending_nodes.pop()
        if is_in_definition and isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            names.add(node.func.id)
            if node.func.id == "map" and node.args and isinstance(node.args[0], ast.Name):
                names.add(node.args[0].id)
        is_in_definition = is_in_definition or isinstance(node, (*DEFINITIONS, ast.Lambda))
        pending_nodes.extend((child, is_in_definition) for child in ast.iter_child_nodes(node))
    return names
