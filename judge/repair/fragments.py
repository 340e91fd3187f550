"""Cut correct programs into statements and expressions that a repair may reuse."""

import ast
import copy
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from judge.submission.syntax import SourceTooComplexError, parse_source
from sandbox.wire.repair_messages import RepairFragment

MAX_FRAGMENTS = 120  # for one function
MAX_FRAGMENT_NODES = 22
MAX_LOCAL_SLOTS = 3
_CONTAINER_NODES = (ast.List, ast.Tuple, ast.Dict, ast.Set, ast.ListComp, ast.DictComp)
_CONTAINER_CALLS = {"list", "tuple", "sorted", "dict", "set", "copy", "split"}

_Key = tuple[str, str, tuple[str, ...]]  # role, template, variables


def collect_fragments(sources: Iterable[str]) -> dict[str, list[RepairFragment]]:
    """Return each function's fragments. Those in more of `sources` cost less."""
    counts: defaultdict[str, Counter[_Key]] = defaultdict(Counter)
    for source in sources:
        for function, keys in _extract_fragments(source).items():
            counts[function].update(keys)
    fragments = {}
    for function, function_counts in counts.items():
        ranked = function_counts.most_common(MAX_FRAGMENTS)
        fragments[function] = [
            RepairFragment(*key, 0.6 * (1 - count / ranked[0][1])) for key, count in ranked
        ]
    return fragments


@lru_cache(1024)
def _extract_fragments(source: str) -> dict[str, list[_Key]]:
    try:
        tree = parse_source(source)
    except SourceTooComplexError:
        return {}
    fragments = {}
    for function in tree.body if tree else ():
        if isinstance(function, ast.FunctionDef):
            prefixes = _classify_variables(function)
            keys = (_build_key(role, node, prefixes) for role, node in _iter_parts(function))
            fragments[function.name] = list(dict.fromkeys(filter(None, keys)))
    return fragments


def _classify_variables(function: ast.FunctionDef) -> dict[str, str]:
    """Map each variable to its slot, for a parameter, or else to its slot's prefix."""
    prefixes: dict[str, str] = {}
    for node in ast.walk(function):
        if isinstance(node, ast.For | ast.Assign):
            value: Any = getattr(node, "value", None)
            callee = getattr(value, "func", None)
            is_container = (
                isinstance(value, _CONTAINER_NODES)
                or isinstance(getattr(value, "slice", None), ast.Slice)
                or getattr(callee, "id", getattr(callee, "attr", "")) in _CONTAINER_CALLS
            )
            prefix = "l" if isinstance(node, ast.For) else "c" if is_container else "v"
            for target in [node.target] if isinstance(node, ast.For) else node.targets:
                for name in ast.walk(target):
                    if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store):
                        prefixes.setdefault(name.id, prefix)
    return prefixes | {arg.arg: f"p{index}" for index, arg in enumerate(function.args.args)}


def _iter_parts(function: ast.FunctionDef) -> Iterator[tuple[str, ast.AST]]:
    for node in ast.walk(function):
        if isinstance(node, ast.If | ast.While | ast.IfExp):
            yield "test", node.test
        elif isinstance(node, ast.comprehension):
            yield from (("test", condition) for condition in node.ifs)
        elif isinstance(node, ast.For):
            yield "iter", node.iter
        elif isinstance(node, ast.Return) and node.value:
            yield "return", node.value
        elif isinstance(node, ast.Assign | ast.AugAssign):
            yield "statement", node
            yield "value", node.value
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            yield "statement", node
        elif isinstance(node, ast.BinOp | ast.Subscript | ast.Call | ast.Compare | ast.Lambda):
            yield "operand", node
        if isinstance(node, ast.If) and len(node.body) == 1 and not hasattr(node.body[0], "body"):
            yield "branch", ast.If(node.test, node.body, [])


def _build_key(role: str, node: ast.AST, prefixes: dict[str, str]) -> _Key | None:
    if sum(isinstance(part, ast.expr | ast.stmt) for part in ast.walk(node)) > MAX_FRAGMENT_NODES:
        return None
    node, slots = copy.deepcopy(node), dict[str, str]()
    bound_names = {part.arg for part in ast.walk(node) if isinstance(part, ast.arg)}
    for name in ast.walk(node):
        if isinstance(name, ast.Name) and name.id in prefixes.keys() - bound_names:
            prefix = prefixes[name.id]
            slot = slots.setdefault(
                name.id, prefix if prefix[0] == "p" else f"{prefix}{len(slots)}"
            )
            name.id = f"\0{slot}\1"
    if sum(slot[0] != "p" for slot in slots.values()) > MAX_LOCAL_SLOTS:
        return None
    try:
        text = ast.unparse(node).replace("{", "{{").replace("}", "}}").replace("\n    ", "\n\t")
    except ValueError:  # the markers are not valid inside an f-string before Python 3.12
        return None
    return role, text.replace("\0", "{").replace("\1", "}"), tuple(slots.values())
