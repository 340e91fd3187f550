"""Find all the code and library names that are reachable from a function."""

import ast
import builtins
from collections import ChainMap, deque
from collections.abc import Container, Iterable, Iterator
from importlib import import_module
from typing import NamedTuple

from judge.submission.bindings import ANY_NAME, Binding, ModuleBindings, iter_imported_names
from judge.submission.syntax import SourceTooComplexError
from sandbox.runtime.statements import COMPREHENSIONS, DEFINITIONS

_INSPECTED_LIBRARIES = ("numpy", "math", "statistics")  # safe to import on the host
_MAX_STEPS = 300_000
_FUNCTION_NODES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)

Scope = ChainMap[str, list[str]]  # a local name, to the dotted names that it was imported as


class Reference(NamedTuple):
    label: str
    node: ast.AST
    is_in_function: bool  # inside a function, so it runs during a case and not while loading
    name: str = ""  # what the node refers to: "numpy.mean", or "sum" for a builtin


class CallGraph:
    """`modules` holds the helpers by name, and the graded file under the empty name."""

    def __init__(
        self, modules: dict[str, ModuleBindings], excluded_indices: Container[int] = ()
    ) -> None:
        """Top-level statements of the graded file in `excluded_indices` are not followed."""
        self._modules = modules
        self._excluded_indices = excluded_indices
        self._pending: deque[tuple[ModuleBindings, Binding]] = deque()
        self._visited: set[int] = set()
        self._step_count = 0

    def iter_references(self, function_name: str) -> Iterator[Reference]:
        main_module = self._modules[""]
        for name in self._resolve_name(main_module, function_name, [], None):
            for binding in main_module.get_bindings(function_name, None):
                yield Reference(binding.label, binding.node, True, name)
        yield from self._iter_pending_references()

    def iter_statement_references(self, statements: Iterable[Binding]) -> Iterator[Reference]:
        """Yield the references in the graded file's `statements`, and in the code that they use."""
        for statement in statements:
            self._visited.add(id(statement.node))
            self._pending.append((self._modules[""], statement))
        yield from self._iter_pending_references()

    def _iter_pending_references(self) -> Iterator[Reference]:
        for module in self._modules.values():
            self._resolve_name(module, ANY_NAME, [], None)
        while self._pending:
            yield from self._walk_binding(*self._pending.popleft())

    def _walk_binding(self, module: ModuleBindings, binding: Binding) -> Iterator[Reference]:
        pending: list[tuple[ast.AST, Scope, bool]] = [(binding.node, ChainMap(), False)]
        while pending:
            node, scope, is_in_function = pending.pop()
            self._count_steps(len(scope.maps))
            yield Reference(binding.label, node, is_in_function)
            before_index = None if is_in_function else binding.statement_index
            if chain := _parse_attribute_chain(node):
                root, attributes = chain
                if root in scope:
                    dotted_names = [".".join([name, *attributes]) for name in scope[root]]
                    names = self._resolve_dotted_names(dotted_names)
                else:
                    names = self._resolve_name(module, root, attributes, before_index)
                for name in [*names, *(f".{attribute}" for attribute in attributes)]:
                    yield Reference(binding.label, node, is_in_function, name)
                continue
            if isinstance(node, ast.Attribute):
                yield Reference(binding.label, node, is_in_function, f".{node.attr}")
            elif isinstance(node, ast.Import | ast.ImportFrom):
                for alias, (_, name) in zip(
                    node.names, iter_imported_names(node, module.package), strict=True
                ):
                    imported_name = alias.name if isinstance(node, ast.Import) else name
                    yield Reference(binding.label, node, is_in_function, imported_name)
            pending.extend(reversed(list(self._iter_children(module, node, scope, is_in_function))))

    def _iter_children(
        self, module: ModuleBindings, node: ast.AST, scope: Scope, is_in_function: bool
    ) -> Iterator[tuple[ast.AST, Scope, bool]]:
        inner_scope = scope
        if isinstance(node, _FUNCTION_NODES + COMPREHENSIONS):
            inner_scope = scope.new_child(self._collect_locals(module, node))
        for field, value in ast.iter_fields(node):
            if field in ("annotation", "returns"):  # never evaluated
                continue
            for child in value if isinstance(value, list) else [value]:
                if not isinstance(child, ast.AST):
                    continue
                if isinstance(node, _FUNCTION_NODES):
                    yield (
                        (child, inner_scope, True)
                        if field == "body"
                        else (child, scope, is_in_function)
                    )
                else:
                    yield child, inner_scope, is_in_function

    def _collect_locals(self, module: ModuleBindings, scope_node: ast.AST) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        nonlocal_names: list[str] = []
        pending = list(ast.iter_child_nodes(scope_node))
        while pending:
            node = pending.pop()
            self._count_steps()
            match node:
                case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                    names.setdefault(name, [])
                case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)):
                    names.setdefault(name, [])
                case ast.Global() | ast.Nonlocal():
                    nonlocal_names += node.names
                case ast.Import() | ast.ImportFrom():
                    for name, dotted_name in iter_imported_names(node, module.package):
                        names.setdefault(name, []).append(dotted_name)
            if isinstance(node, DEFINITIONS):
                names.setdefault(node.name, [])
            elif not isinstance(node, (ast.Lambda, *COMPREHENSIONS)):
                pending.extend(ast.iter_child_nodes(node))
        for name in nonlocal_names:
            if not names.get(name):
                names.pop(name, None)
        return names

    def _resolve_name(
        self, module: ModuleBindings, root: str, attributes: list[str], before_index: int | None
    ) -> list[str]:
        """Queue the learner's code bound to `root.attributes`; return its external names."""
        self._count_steps(1 + len(module.names.get(root, ())) + len(module.star_imports))
        bindings = module.get_bindings(root, before_index)
        origins = [binding.imported for binding in bindings if binding.imported]
        names = []
        for binding in bindings:
            node = binding.node
            if isinstance(node, ast.Assign) and (alias := _parse_alias(node)):
                names += self._resolve_name(
                    module, alias[0], alias[1] + attributes, binding.statement_index
                )
            elif module is self._modules[""] and binding.statement_index in self._excluded_indices:
                continue
            elif not binding.imported and id(node) not in self._visited:
                self._visited.add(id(node))
                self._pending.append((module, binding))
        is_builtin = hasattr(builtins, root) or root == "__builtins__"
        star_modules = [
            star_module for star_module in module.star_imports if star_module in self._modules
        ]
        if not bindings:
            star_modules += self._find_exporting_libraries(root, module.star_imports, is_builtin)
        origins += [f"{star_module}.{root}" for star_module in star_modules]
        if is_builtin and not any(binding.is_final or binding.imported for binding in bindings):
            names.append(root)
        return names + self._resolve_dotted_names(
            [".".join([origin, *attributes]) for origin in origins]
        )

    def _find_exporting_libraries(
        self, name: str, star_modules: list[str], is_builtin: bool
    ) -> list[str]:
        """Return the libraries in `star_modules` that may export `name`."""
        if confirmed_libraries := [
            library
            for library in star_modules
            if library in _INSPECTED_LIBRARIES and hasattr(import_module(library), name)
        ]:
            return confirmed_libraries
        is_helper_name = any(
            name in self._modules[star_module].names
            for star_module in star_modules
            if star_module in self._modules
        )
        if is_builtin or is_helper_name or name == "display":
            return []
        return [
            star_module
            for star_module in star_modules
            if star_module not in self._modules and star_module not in _INSPECTED_LIBRARIES
        ]

    def _resolve_dotted_names(self, dotted_names: list[str]) -> list[str]:
        """Resolve `dotted_names` through the helper modules; return every name visited."""
        names = []
        for dotted_name in dotted_names:
            parts = dotted_name.split(".")
            self._count_steps(len(parts))
            prefix_lengths = range(min(len(parts), 10), 0, -1)
            prefix_length = next(
                (length for length in prefix_lengths if ".".join(parts[:length]) in self._modules),
                0,
            )
            names.append(dotted_name)  # also for a helper: a library may shadow it
            if not prefix_length:
                continue
            helper, attributes = (
                self._modules[".".join(parts[:prefix_length])],
                parts[prefix_length:],
            )
            if (name_hash := hash(dotted_name)) in self._visited:  # helpers may import one another
                continue
            self._visited.add(name_hash)
            for name in attributes[:1] or list(helper.names):
                names += self._resolve_name(helper, name, attributes[1:], None)
        return names

    def _count_steps(self, count: int = 1) -> None:
        self._step_count += count
        if self._step_count > _MAX_STEPS:
            raise SourceTooComplexError


def _parse_attribute_chain(node: ast.AST) -> tuple[str, list[str]] | None:
    """Return ("a", ["b", "c"]) for a load of `a.b.c`, and None for any other node."""
    attributes: list[str] = []
    while isinstance(node, ast.Attribute) and len(attributes) < 20:
        attributes.append(node.attr[:200])
        node = node.value
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
        return node.id, attributes[::-1]
    return None


def _parse_alias(node: ast.Assign) -> tuple[str, list[str]] | None:
    has_name_targets = all(isinstance(target, ast.Name) for target in node.targets)
    return _parse_attribute_chain(node.value) if has_name_targets else None
