"""Map each of a module's names to the top-level statements that may bind it."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from judge.submission.helper_modules import resolve_module_name
from sandbox.runtime.statements import DEFINITIONS, is_main_guard

ANY_NAME = "*"  # bound by `exec` and `globals()[...] = ...`


class Binding(NamedTuple):
    statement_index: int  # among the module's top-level statements
    label: str
    node: ast.AST
    imported: str = ""  # the dotted name, if the statement is an import
    is_final: bool = False  # an unconditional def or class: it shadows earlier bindings


class TopLevelStatement(NamedTuple):
    cell_index: int
    binding: Binding  # of the whole statement, indexed after its last part
    part_indices: range  # the `statement_index` of each of its parts


class ModuleBindings:
    def __init__(
        self, package: str, cells: list[tuple[str, ast.Module]], helper_names: set[str]
    ) -> None:
        """`helper_names` holds the top-level names of the learner's other modules."""
        self._helper_names = helper_names
        self.package = package
        self.names: dict[str, list[Binding]] = defaultdict(list)
        self.star_imports: list[str] = []  # modules imported with *
        self._imported_names: set[str] = set()
        self._defined_names: set[str] = set()
        # Names whose call, attribute or subscript may evaluate to a function.
        self._function_sources = {"eval", "globals", "__import__", "importlib", "import_module"}
        self.statements: list[TopLevelStatement] = []
        statement_index = 0
        for cell_index, (label, tree) in enumerate(cells):
            for statement in tree.body:
                first_index = statement_index + 1
                for node in _iter_simple_statements(statement):
                    statement_index += 1
                    is_final = node is statement and isinstance(node, DEFINITIONS)
                    self._add_binding(Binding(statement_index, label, node, is_final=is_final))
                part_indices = range(first_index, statement_index + 1)
                binding = Binding(part_indices.stop, label, statement)
                self.statements.append(TopLevelStatement(cell_index, binding, part_indices))

    def get_bindings(self, name: str, before_index: int | None) -> list[Binding]:
        """Return the bindings of `name` visible at `before_index`, or after loading if None."""
        bindings = []
        for binding in reversed(self.names.get(name, [])):
            if before_index is None or binding.statement_index < before_index:
                bindings.append(binding)
                if binding.is_final:
                    break
        return bindings

    def _add_binding(self, binding: Binding) -> None:
        node = binding.node
        if isinstance(node, ast.Import | ast.ImportFrom):
            for name, dotted_name in iter_imported_names(node, self.package):
                if name == "*":
                    self.star_imports.append(dotted_name.removesuffix(".*"))
                else:
                    self._imported_names.add(name)
                    if dotted_name.partition(".")[0] in self._helper_names:
                        self._function_sources.add(name)
                    self.names[name].append(binding._replace(imported=dotted_name))
        elif isinstance(node, DEFINITIONS):
            self._defined_names.add(node.name)
            if isinstance(node, ast.ClassDef) or any(map(self._is_passing_functions, node.body)):
                self._function_sources.add(node.name)
            self.names[node.name].append(binding)
            modified_names = {
                get_root_name(decorator) for decorator in node.decorator_list
            } - self._imported_names
            for descendant in ast.walk(node):
                if isinstance(descendant, ast.Global):
                    modified_names.update(descendant.names)
            for name in modified_names:
                self.names[name].append(binding._replace(is_final=False))
        else:
            passes_functions = self._is_passing_functions(node)
            for name in set(self._iter_modified_names(node)):
                if passes_functions:
                    self._function_sources.add(name)
                # The loader undoes `mse = mse(y, p)`, but not `mse = vectorize(slow)`.
                if passes_functions or name not in self._defined_names:
                    self.names[name].append(binding)

    def _iter_modified_names(self, statement: ast.AST) -> Iterator[str]:
        for node in ast.walk(statement):
            name = ""
            match node:
                case ast.Name(ctx=ast.Store()):
                    yield node.id
                case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
                    name = get_root_name(node)
                case ast.Call(func=ast.Name(id="exec")):
                    yield ANY_NAME
                case ast.Call(func=ast.Name(id="setattr"), args=[target, *_]):
                    name = get_root_name(target)
                case ast.Expr(value=ast.Call(func=ast.Attribute() as method)):
                    # table.append(f) modifies table; np.testing.assert_equal(...) modifies nothing.
                    name = (
                        ""
                        if get_root_name(method) in self._imported_names
                        else get_root_name(method)
                    )
            if name:
                yield ANY_NAME if name in ("globals", "locals", "vars") else name

    def _is_passing_functions(self, statement: ast.AST) -> bool:
        """Whether `statement` may use a function as a value, other than by calling it."""
        callees = set()
        for node in ast.walk(statement):  # a call comes before its parts
            if isinstance(node, (ast.Lambda, *DEFINITIONS)):
                return True
            if isinstance(node, ast.Call):
                callees.add(node.func)
            elif isinstance(node, ast.Attribute) and node in callees:
                callees.add(node.value)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                is_known = node.id in self._defined_names or node.id in self._imported_names
                if node.id in self._function_sources or (is_known and node not in callees):
                    return True
        return False


def iter_imported_names(
    node: ast.Import | ast.ImportFrom, package: str
) -> Iterator[tuple[str, str]]:
    """Yield each name that `node` binds, with the dotted name of the imported object."""
    for alias in node.names:
        if isinstance(node, ast.ImportFrom):
            origin = resolve_module_name(
                "." * min(node.level, 20) + (node.module or "")[:200], package
            )
            yield alias.asname or alias.name, f"{origin}.{alias.name}".lstrip(".")
        else:
            root_name = alias.name.partition(".")[0]
            yield (alias.asname, alias.name[:200]) if alias.asname else (root_name, root_name)


def get_root_name(node: ast.AST) -> str:
    """Return the root name of an expression: "a" for `a.b[c](d)`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def _iter_simple_statements(statement: ast.stmt) -> Iterator[ast.AST]:
    """Flatten compound statements (`if`, `try`, `for`), so each part is analysed separately."""
    pending: list[ast.AST] = [statement]
    while pending:
        node = pending.pop()
        children = list(ast.iter_child_nodes(node))
        blocks = [
            child
            for child in children
            if isinstance(child, ast.stmt | ast.ExceptHandler | ast.match_case)
        ]
        if isinstance(node, DEFINITIONS) or not blocks:
            yield node
        elif isinstance(node, ast.If) and is_main_guard(node):
            pending.extend(reversed(node.orelse))
        else:
            header = [
                child
                for child in children
                if isinstance(child, ast.expr | ast.withitem | ast.pattern)
            ]
            yield ast.Tuple(header)  # type: ignore[arg-type]
            pending.extend(reversed(blocks))
