"""Check the challenge's and each question's `rules` against the code that a case depends on."""

import ast
import re
from collections.abc import Iterator
from functools import cache, cached_property

from judge.spec.model import CaseType, Challenge, Rules
from judge.spec.python_source import is_demo_statement
from judge.spec.settings import resolve_rules
from judge.submission.bindings import ModuleBindings
from judge.submission.call_graph import CallGraph, Reference
from judge.submission.program import Cell, Program
from judge.submission.syntax import SourceTooComplexError, parse_loadable
from sandbox.runtime.statements import COMPREHENSIONS, DEFINITIONS, is_main_guard

_IDENTIFIER = re.compile(r"[^\W\d]\w*")
_LOOP_DESCRIPTIONS: dict[type, str] = {
    ast.For: "a for loop",
    ast.AsyncFor: "a for loop",
    ast.While: "a while loop",
    **dict.fromkeys(COMPREHENSIONS, "a comprehension, which is a loop"),
}
# Each executes or looks up code by a string, which static analysis cannot follow.
_DYNAMIC_ACCESS_NAMES = (
    *("eval", "exec", "compile", "__import__", "globals", "__builtins__"),
    *("importlib", "runpy", "pkgutil", "pydoc", "marshal", "code", "pickle.loads"),
    *("timeit.timeit", "timeit.repeat", "timeit.Timer", "types.FunctionType"),
    *("sys.modules", "sys._getframe", ".__globals__", ".__builtins__", ".f_globals"),
)


def find_rule_violations(program: Program, challenge: Challenge) -> dict[str, str]:
    """Map each graded function, or other case, that violates a rule to a message with the line."""
    checker = RuleChecker(program, challenge)
    return {
        settings.function or case.name: message
        for index, (case, settings) in enumerate(
            zip(challenge.spec.cases, challenge.settings, strict=True)
        )
        if (message := checker.find_violation(index, settings.question))
    }


class RuleChecker:
    """Checks one program. Cases that depend on the same code share one analysis."""

    def __init__(self, program: Program, challenge: Challenge) -> None:
        self._program, self._challenge = program, challenge
        self._find_cached = cache(self._find_violation)
        self._get_modules = cache(self._build_modules)

    def find_violation(self, case_index: int, question: str) -> str:
        """Return the first violation in the code that the case depends on, or ""."""
        rules = resolve_rules(self._challenge.spec, question)
        if not (rules.no_loops or rules.ban):
            return ""
        case, settings = (
            self._challenge.spec.cases[case_index],
            self._challenge.settings[case_index],
        )
        source = settings.function or case.variable or case.expression or case.test or ""
        if case.pytest:
            source = self._challenge.files[case.pytest.partition("::")[0]].decode()
        return self._find_cached(settings.type, question, source)

    def _find_violation(self, case_type: CaseType, question: str, source: str) -> str:
        rules = resolve_rules(self._challenge.spec, question)
        try:
            modules = self._get_modules(case_type == "program")
            # Where top-level code only defines functions, its loops do not run during a case.
            is_top_level_graded = case_type not in ("call", "pytest")
            loops = _index_top_level_loops(modules[""]) if is_top_level_graded else {}
            for reference in self._iter_references(modules, case_type, question, source):
                if rules.no_loops and not reference.name and reference.node in loops:
                    reference = reference._replace(node=loops[reference.node])
                if reason := _describe_violation(reference, rules, is_top_level_graded):
                    if rules != self._challenge.spec.rules:
                        reason = reason.replace("this challenge", "this question", 1)
                    line = getattr(reference.node, "lineno", 1)
                    return f"{reference.label}, line {line}: {reason}."
        except (SourceTooComplexError, RecursionError):
            return f"{self._program.file} is too large or deeply nested to check against the rules."
        return ""

    def _iter_references(
        self, modules: dict[str, ModuleBindings], case_type: CaseType, question: str, source: str
    ) -> Iterator[Reference]:
        """Yield the references that a case depends on. `source` names what the case reads."""
        statements = modules[""].statements
        if case_type == "program":
            return CallGraph(modules).iter_statement_references(item.binding for item in statements)
        own_cells = {
            index
            for index, cell in enumerate(self._cells if question else ())
            if cell.question == question
        }
        own_statements = [item.binding for item in statements if item.cell_index in own_cells]
        if case_type == "call":
            # A later question may define another function with the same name.
            definitions = [
                binding
                for binding in own_statements
                if isinstance(binding.node, DEFINITIONS) and binding.node.name == source
            ]
            if definitions and modules[""].get_bindings(source, None)[-1].node not in {
                binding.node for binding in own_statements
            }:
                return CallGraph(modules).iter_statement_references(definitions[-1:])
            return CallGraph(modules).iter_references(source)
        # Values computed by other questions' cells are inputs; their functions still count.
        excluded_indices = {
            index
            for item in (statements if own_statements else ())
            if item.cell_index not in own_cells and not _has_definition(item.binding.node)
            for index in item.part_indices
        }
        end_index = own_statements[-1].statement_index if own_statements else None
        named_bindings = [
            binding
            for name in dict.fromkeys(_IDENTIFIER.findall(source))
            for binding in modules[""].get_bindings(name, end_index)
            if not binding.imported and binding.statement_index not in excluded_indices
        ]
        roots = [
            binding
            for binding in own_statements
            if not (is_demo_statement(binding.node) or is_main_guard(binding.node))
        ]
        graph = CallGraph(modules, excluded_indices)
        return graph.iter_statement_references([*roots, *named_bindings])

    @cached_property
    def _cells(self) -> tuple[Cell, ...]:
        if not self._challenge.spec.questions:
            return self._program.cells
        from judge.submission.questions import assign_cell_questions

        return assign_cell_questions(self._program, self._challenge).cells

    def _build_modules(self, is_main: bool) -> dict[str, ModuleBindings]:
        """Analyse the graded file, as `__main__` if `is_main`, and its helpers."""
        helpers = self._program.helpers
        helper_names = {name.partition(".")[0] for name in helpers}
        trees = [(cell.label, _parse_cell(cell.source, is_main)) for cell in self._cells]
        modules = {"": ModuleBindings("", trees, helper_names)}
        for name, source in helpers.items():
            is_package = any(other_name.startswith(f"{name}.") for other_name in helpers)
            package = name if is_package else name.rpartition(".")[0]
            trees = [(name.replace(".", "/") + ".py", _parse_cell(source, False))]
            modules[name] = ModuleBindings(package, trees, helper_names)
        return modules


def _parse_cell(source: str, is_main: bool) -> ast.Module:
    # Code that does not parse here does not run in the sandbox either.
    tree = parse_loadable(source) or ast.Module([], [])
    if not is_main:
        return tree
    blocks = (
        node.body if isinstance(node, ast.If) and is_main_guard(node) else [node]
        for node in tree.body
    )
    return ast.Module([node for block in blocks for node in block], [])


def _has_definition(statement: ast.AST) -> bool:
    return any(isinstance(node, (ast.Lambda, *DEFINITIONS)) for node in ast.walk(statement))


def _index_top_level_loops(module: ModuleBindings) -> dict[ast.AST, ast.AST]:
    """Map each statement inside a top-level loop to the outermost such loop."""
    loops: dict[ast.AST, ast.AST] = {}
    pending = [item.binding.node for item in module.statements]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.For | ast.AsyncFor | ast.While):
            loops |= {child: node for child in ast.walk(node) if isinstance(child, ast.stmt)}
        elif not isinstance(node, (ast.expr, *DEFINITIONS)):
            pending.extend(ast.iter_child_nodes(node))
    return loops


def _describe_violation(reference: Reference, rules: Rules, is_top_level_graded: bool) -> str:
    if not reference.name:
        loop_description = (
            _LOOP_DESCRIPTIONS.get(type(reference.node))
            if rules.no_loops and (reference.is_in_function or is_top_level_graded)
            else None
        )
        return (
            f"this challenge allows no loops, and here is {loop_description}"
            if loop_description
            else ""
        )
    name = reference.name.removeprefix("builtins.")
    for banned_name in rules.ban:
        if _is_ban_match(banned_name.removeprefix("builtins."), name):
            description = name if name == banned_name else f"{name[:100]} (part of {banned_name})"
            return f"this challenge does not allow {description}"
    is_import = isinstance(reference.node, ast.Import | ast.ImportFrom)
    # A module used as a value, as in getattr(np, "mean"), exposes all of its attributes.
    module_prefix = name.removesuffix(".__dict__").removesuffix(".__getattribute__") + "."
    is_indirect_access = not is_import and (
        module_prefix == "builtins."
        or any(banned_name.startswith(module_prefix) for banned_name in rules.ban)
    )
    if is_indirect_access or any(
        _is_ban_match(dynamic_name, name) for dynamic_name in _DYNAMIC_ACCESS_NAMES
    ):
        return (
            f"{name[:100]} may not be used like this, as it hides code from the challenge's rules"
        )
    return ""


def _is_ban_match(banned_name: str, name: str) -> bool:
    if name == banned_name or name.startswith(banned_name + "."):
        return True
    # The same function by its private path, such as numpy._core.fromnumeric.mean.
    banned_parts, parts = banned_name.split("."), name.split(".")
    is_private_path = any(part.startswith("_") or part in ("core", "lib") for part in parts[1:-1])
    return is_private_path and (banned_parts[0], banned_parts[-1]) == (parts[0], parts[-1])
