"""Tokenize and parse a learner's Python on the host, without executing it."""

import ast
import re

from judge.spec.syntax_trees import parse_statements
from sandbox.runtime.newer_syntax import mask_newer_syntax, split_statements

# Possessive throughout, and an unclosed string still matches, so a scan is linear.
_TOKEN = re.compile(
    r"""
      \#[^\n]*+
    | '''(?:[^'\\]++|\\.?|'(?!''))*+(?:''')?
    | \"\"\"(?:[^"\\]++|\\.?|"(?!""))*+(?:\"\"\")?
    | '(?:[^'\\\n]++|\\.?)*+'?
    | "(?:[^"\\\n]++|\\.?)*+"?
    | \\\n
    | (?P<open>[(\[{]) | (?P<close>[)\]}]) | (?P<end>\n)
    """,
    re.VERBOSE | re.DOTALL,
)
_MAX_FSTRING_COST = 100_000_000
# Python's parser copies a module's name again for each of its dots.
_OVERLONG_IMPORT = re.compile(r"(?:from[\s\\.]++|import\s|,)(?:[\s\\]*+\w++[\s\\]*+\.){500}")


class SourceTooComplexError(Exception):
    """The source exceeds the parser's limits, or would take too long to parse."""


def find_logical_line_end(source: str, start: int) -> int:
    """Return the end offset of the logical line at `start`; strings and brackets may span lines."""
    depth = 0
    for token in _TOKEN.finditer(source, start):
        if token.lastgroup == "open":
            depth += 1
        elif token.lastgroup == "close":
            depth -= 1
        elif token.lastgroup == "end" and depth <= 0:
            return token.end()
    return len(source)


def parse_source(source: str) -> ast.Module | None:
    """Return the syntax tree, or None if `source` is not valid Python."""
    if _estimate_fstring_cost(source) > _MAX_FSTRING_COST or _OVERLONG_IMPORT.search(source):
        raise SourceTooComplexError
    try:
        return parse_statements(source)
    except (SyntaxError, ValueError):
        return None
    except (RecursionError, MemoryError):
        raise SourceTooComplexError from None


def parse_loadable(source: str) -> ast.Module | None:
    """Return the statements that the loader runs: it skips only those in a newer syntax."""
    if tree := parse_source(source):
        return tree
    if not (masked_tree := parse_source(mask_newer_syntax(source))):
        return None
    statements = []
    for line_offset, text in split_statements(source, masked_tree):
        if tree := parse_source(text):
            statements += ast.increment_lineno(tree, line_offset).body
    return ast.Module(statements, [])


def rename_identifiers(source: str, replacements: dict[str, str]) -> str:
    """Rename variables, including those in f-strings, but no attribute or plain string."""

    def rename_in_text(text: str) -> str:
        return re.sub(r"(?<![\w.])\w++", lambda name: replacements.get(name[0], name[0]), text)

    fragments: list[str] = []
    start = 0
    for token in _TOKEN.finditer(source):
        prefix = source[max(0, token.start() - 2) : token.start()]
        if token[0][0] in "'\"" and "f" not in prefix.lower():
            fragments += rename_in_text(source[start : token.start()]), token[0]
            start = token.end()
    return "".join(fragments) + rename_in_text(source[start:])


def _estimate_fstring_cost(source: str) -> int:
    """Estimate parse cost: Python rescans an f-string for each field, which can take minutes."""
    if source.count("{") * len(source) <= _MAX_FSTRING_COST:
        return 0
    return sum(
        token[0].count("{") * len(token[0])
        for token in _TOKEN.finditer(source)
        if "f" in source[max(0, token.start() - 2) : token.start()].lower()
    )
