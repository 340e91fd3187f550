"""`ast.parse` for code that runs on several threads."""

import ast
import threading
import warnings

# Before 3.11.8 and 3.12.2, threads share the AST constructor's depth counter, and a thread switch
# during garbage collection raises SystemError (CPython issue 106905).
_PARSE_LOCK = threading.RLock()


def parse_statements(source: str | bytes) -> ast.Module:
    """Raise what `ast.parse` raises, and emit no SyntaxWarning."""
    with _PARSE_LOCK, warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


def parse_expression(source: str) -> ast.Expression:
    with _PARSE_LOCK, warnings.catch_warnings(action="ignore"):
        return ast.parse(source, mode="eval")
