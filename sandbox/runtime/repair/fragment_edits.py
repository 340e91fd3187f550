"""Edits that reuse a statement or an expression of a correct program, with variables mapped."""

import ast
import re
from collections.abc import Iterator, Sequence
from itertools import islice, permutations

from sandbox.runtime.repair.definitions import (
    LOOPS,
    TOKEN,
    DefinitionView,
    Edit,
    Site,
    is_docstring,
)
from sandbox.wire.repair_messages import RepairFragment

MAX_MAPPINGS = 12  # of one fragment's variables
_BASE_COST = 1.2
_CALLED_NAME = re.compile(r"(\w+)\(")
_SOLVERS = {
    "sort",
    "sorted",
    "fromkeys",
    "filter",
    "Counter",
    "nlargest",
    "bisect_left",
    "convolve",
}
_EXPRESSION_TYPES = {
    "test": "condition",
    "iter": "loop-range",
    "return": "return-value",
    "value": "expression",
    "operand": "expression",
}


def iter_fragment_edits(
    view: DefinitionView, sites: Sequence[Site], fragments: Sequence[RepairFragment]
) -> Iterator[Edit]:
    """`sites` are those that the failing cases executed."""
    instances: dict[str, list[tuple[str, frozenset[str], float]]] = {}
    has_loop = any(isinstance(site.node, LOOPS) for site in view.sites)
    for fragment in fragments:
        if has_loop and _is_whole_solution(fragment, view.source):
            continue
        for text, cost in _iter_instances(view, fragment):
            tokens = frozenset(TOKEN.findall(text))
            instances.setdefault(fragment.role, []).append((text, tokens, cost + _BASE_COST))
    for site in sites:
        if not (role := _get_role(site)):
            continue
        own_tokens = frozenset(TOKEN.findall(view.get_text(site.node)))
        for text, tokens, cost in instances.get(role, ()):
            distance = len(tokens ^ own_tokens) / max(len(tokens | own_tokens), 1)
            if role != "operand" or distance < 0.7:
                edit_type = _EXPRESSION_TYPES.get(role, "statement")
                total_cost = cost + 1.6 * distance + 0.5 * (role == "operand")
                yield view.build_replacement(site.node, text, edit_type, total_cost, True)
            if role == "test" and distance > 0.3:
                own_text = view.get_operand_text(site.node)
                for joined in (f"{own_text} and {text}", f"{text} or {own_text}"):
                    yield view.build_replacement(site.node, joined, "condition", cost + 2.0)
    yield from _iter_insertions(view, sites, instances)


def _is_whole_solution(fragment: RepairFragment, source: str) -> bool:
    """Whether it works from the parameters alone, by other means, and could bypass the loops."""
    called_names = set(_CALLED_NAME.findall(fragment.template)) - {"len", "range", "list"}
    return (
        fragment.role in ("return", "statement", "value")
        and all(slot[0] == "p" for slot in fragment.variables)
        and ("for" in TOKEN.findall(fragment.template) or not called_names.isdisjoint(_SOLVERS))
        and not (called_names & _SOLVERS & set(TOKEN.findall(source)))
    )


def _iter_insertions(
    view: DefinitionView,
    sites: Sequence[Site],
    instances: dict[str, list[tuple[str, frozenset[str], float]]],
) -> Iterator[Edit]:
    for node, parent, field in sites:
        if not isinstance(node, ast.stmt) or is_docstring(node):
            continue
        is_last = node is getattr(parent, field)[-1] and not isinstance(node, ast.Return)
        is_loop_body = isinstance(parent, LOOPS) and field == "body"
        depth_cost = 0.5 * (parent is not view.root)
        for role, role_cost in (("statement", 0.8), ("branch", 1.6)):
            for text, _, cost in instances.get(role, ()):
                for is_after in (False, True) if is_last else (False,):
                    total_cost = cost + role_cost + depth_cost
                    yield from view.iter_insertions(
                        node, text, "missing-statement", total_cost, is_after
                    )
        for text, _, cost in instances.get("return", ()) if is_last and not is_loop_body else ():
            yield from view.iter_insertions(
                node, f"return {text}", "missing-return", cost + depth_cost, is_after=True
            )
        if not hasattr(node, "body") and (indent := view.get_indent(node)) is not None:
            for text, _, cost in instances.get("test", ()):
                guarded = f"if {text}:\n{indent}{view.indent_unit}{view.get_text(node)}"
                yield view.build_replacement(node, guarded, "missing-condition", cost + 1.5)


def _get_role(site: Site) -> str:
    node, parent, field = site
    if isinstance(node, ast.stmt):
        is_simple = not hasattr(node, "body") and not isinstance(node, ast.Return)
        return "statement" if is_simple and not is_docstring(node) else ""
    if not isinstance(node, ast.expr) or isinstance(getattr(node, "ctx", None), ast.Store):
        return ""
    if field in ("test", "ifs", "iter"):
        return "iter" if field == "iter" else "test"
    if isinstance(parent, ast.Return):
        return "return"
    if isinstance(parent, ast.Assign | ast.AugAssign):
        return "value"
    return "operand" if field != "func" and not isinstance(parent, ast.Expr) else ""


def _iter_instances(view: DefinitionView, fragment: RepairFragment) -> Iterator[tuple[str, float]]:
    """Yield the fragment's text under each plausible mapping of its variables, with a cost."""
    parameters = {f"p{index}": name for index, name in enumerate(view.parameters)}
    if any(slot[0] == "p" and slot not in parameters for slot in fragment.variables):
        return
    slots = [slot for slot in fragment.variables if slot[0] != "p"]
    mappings = []
    for names in islice(permutations(view.variables, len(slots)), 400):
        cost = sum(_compute_mapping_cost(view, *pair) for pair in zip(slots, names, strict=True))
        mappings.append((cost, names))
    for cost, names in sorted(mappings)[:MAX_MAPPINGS]:
        if cost < 1.5:
            mapping = parameters | dict(zip(slots, names, strict=True))
            yield fragment.template.format_map(mapping), cost + fragment.cost


def _compute_mapping_cost(view: DefinitionView, slot: str, name: str) -> float:
    """A slot starts with `l` for a loop variable, `c` for a container, else `v`."""
    is_loop_variable = name in view.loop_variables
    if slot[0] == "c":
        return 0.3 * (name in view.parameters) + is_loop_variable if name in view.containers else 2
    if name in view.parameters:
        return 1.0
    return 0.0 if is_loop_variable == (slot[0] == "l") else 0.5
