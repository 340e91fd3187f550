"""The Python of a challenge's notebook, as one module, for static checks of the spec."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

import msgspec

from judge.errors import Problem
from judge.spec.python_source import parse_module

_MAGIC_LINE = re.compile(r"^([ \t]*)[%!].*", re.MULTILINE)
# Stands for a cell that only the notebook loader can translate, which may bind any name.
_UNKNOWN_BINDINGS = "from builtins import *"


class _Cell(msgspec.Struct):
    cell_type: str
    source: str | list[str] = ""


class _Notebook(msgspec.Struct):
    cells: list[_Cell]


def get_python_source(files: Mapping[str, bytes], name: str | None) -> bytes:
    """Return the Python in `files[name]`, a module or a notebook; empty if there is none."""
    if name is None or name not in files:
        return b""
    return _join_code_cells(files[name]) if name.endswith(".ipynb") else files[name]


def find_notebook_problems(name: str, data: bytes) -> Iterator[Problem]:
    import json

    try:
        msgspec.convert(json.loads(data), _Notebook)
    except json.JSONDecodeError as error:
        yield Problem(name, error.lineno, f"not a valid notebook: {error.msg}")
    except (ValueError, RecursionError) as error:
        yield Problem(name, 1, f"not a notebook in format 4: {error}")


@lru_cache(maxsize=8)
def _join_code_cells(data: bytes) -> bytes:
    import json  # unlike msgspec, it accepts the NaN that a cell's output may contain

    try:
        cells = msgspec.convert(json.loads(data), _Notebook).cells
    except (ValueError, RecursionError):  # reported by find_notebook_problems
        return _UNKNOWN_BINDINGS.encode()
    sources = ("".join(cell.source) for cell in cells if cell.cell_type == "code")
    return "\n".join(map(_convert_cell, sources)).encode()


def _convert_cell(source: str) -> str:
    if "__future__" in source or source.lstrip().startswith("%%") or "%run" in source:
        return _UNKNOWN_BINDINGS
    for candidate in (source, _MAGIC_LINE.sub(r"\1pass", source)):
        try:
            parse_module(candidate.encode())
        except (SyntaxError, UnicodeError):
            continue
        return candidate
    return _UNKNOWN_BINDINGS
