"""Find the package modules that a program references, so that a sandbox can preload them.

Only the source is read. What is preloaded therefore cannot depend on a case's inputs.
"""

import ast
import contextlib
import itertools
import re
import sys
from collections.abc import Iterator

from judge.spec.model import Spec
from judge.submission import syntax

MAX_REFERENCES = 2000
_MAX_NAME_LENGTH = 200
_IMPORT_FUNCTIONS = {"import_module", "__import__"}
# Subpackages that `import numpy` defers and that take measurable time to import.
_LAZY_NUMPY = re.compile(r"fft|polynomial|testing|matlib|ma\b")
# Modules that pandas imports only when the matching code runs.
_PANDAS_REQUIREMENTS = {
    "matplotlib.pyplot": re.compile(r"\.(plot|hist|boxplot)\b|%matplotlib"),
    "openpyxl": re.compile(r"\.(read|to)_excel\b"),
    "pyarrow": re.compile(r"\.(read|to)_(parquet|feather)\b"),
    "scipy.stats": re.compile(r"""["'](spearman|kendall|kde)["']|\.(kde|density)\("""),
    "jinja2": re.compile(r"\.style\b|\.to_latex\b"),
}


def find_pandas_requirements(sources: list[str]) -> list[str]:
    return [name for name, regex in _PANDAS_REQUIREMENTS.items() if any(map(regex.search, sources))]


def find_module_references(sources: list[str], spec: Spec) -> bytes:
    """Space-separated names: `a.b` for an import, `a:b.c` for attribute access on module `a`."""
    if not spec.has_packages and not any(map(_LAZY_NUMPY.search, sources)):
        return b""
    nodes: list[ast.AST] = []
    for source in sources:
        with contextlib.suppress(syntax.SourceTooComplexError):
            if tree := syntax.parse_loadable(source):
                nodes += ast.walk(tree)
    references = itertools.islice(_iterate_references(nodes), MAX_REFERENCES)
    names = {name for name in references if len(name) <= _MAX_NAME_LENGTH and name.isascii()}
    if "pandas" in names:
        names.update(find_pandas_requirements(sources))
    return " ".join(sorted(names)).encode()


def _iterate_references(nodes: list[ast.AST]) -> Iterator[str]:
    aliases: dict[str | None, dict[str, None]] = {}  # local name to an ordered set of modules
    for node in nodes:
        for module, local_name, bound_module in _iterate_imports(node):
            if module.partition(".")[0] not in sys.stdlib_module_names:
                aliases.setdefault(local_name, {})[bound_module] = None
                yield module
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    inner_nodes = {node.value for node in attributes}
    chains = (_split_attribute(node) for node in attributes if node not in inner_nodes)
    for root, path in dict.fromkeys(chains):
        yield from (f"{module}:{path}" for module in aliases.get(root, ()))


def _iterate_imports(node: ast.AST) -> Iterator[tuple[str, str, str]]:
    """Yield the imported name, the local name that is bound, and what it is bound to."""
    match node:
        case ast.Import(names=names):
            for alias in names:
                root = alias.name.partition(".")[0]
                yield alias.name, alias.asname or root, alias.name if alias.asname else root
        case ast.ImportFrom(module=str(module), names=names, level=0):
            for alias in names:
                name = f"{module}.{alias.name}"
                yield name, alias.asname or alias.name, name
        case ast.Call(
            func=ast.Name(id=function) | ast.Attribute(attr=function),
            args=[ast.Constant(value=str(name)), *_],
        ) if function in _IMPORT_FUNCTIONS:
            yield name, "", name


def _split_attribute(node: ast.expr) -> tuple[str | None, str]:
    """`a.b.c` gives ("a", "b.c"). The root is None unless it is a plain name."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return node.id if isinstance(node, ast.Name) else None, ".".join(reversed(parts))
