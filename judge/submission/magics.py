"""Translate IPython syntax to plain Python, preserving line numbers.

IPython's transformer parses each magic or shell line. It receives one line at a time, because it
rescans the whole cell for each such line, and it is imported only when there is one.
"""

import ast
import re
from collections.abc import Iterable
from typing import NamedTuple

from judge.submission import limits
from judge.submission.program import Cell, DocumentCell, Include, UnusableSubmissionError
from judge.submission.syntax import SourceTooComplexError, find_logical_line_end, parse_source

_MAX_LINE_LENGTH = 500  # passed to IPython; a longer magic is skipped
_IPYTHON_SYNTAX = re.compile(
    r"""^(?P<indent>[ \t]*+)(?:
        (?P<exported>get_ipython\(\)\.)
      | (?P<bare>(?:pip3?|conda)\ install\ )
      | %{1,2}\ ?[A-Za-z] | !(?!=) | \?
      | \w[\w,. \t]*+=[ \t]*+[%!]
      | [\w.*]++\?\??[ \t]*+$
    )""",
    re.VERBOSE | re.MULTILINE,
)
_CONTINUED_LINE = re.compile(r"(?:[^\n\\]++|\\\n?)*+\n?")
_CELL_MAGIC = re.compile(r"(?:[ \t]*+(?:#[^\n]*+)?\n)*+[ \t]*+%%(\w++)([^\n]*+)")
_PASTED_PREFIX = re.compile(r"\n*+(?:[ \t]|>>>|In \[)")
# Colab's export to .py turns a whole cell into a comment if it starts with a cell magic.
_COLAB_CELL = re.compile(
    r"^(# Commented out IPython magic[^\n]*+\n# %%(\w++)([^\n]*+)\n)((?:#[^\n]*+\n?)*+)", re.M
)


_WRITTEN_MODULE = re.compile(r"\s*+%%(?:write)?file[ \t]++(\w++)\.py[ \t]*+(?=\n)")
# The note about a skipped line that could not have changed a result.
_HARMLESS_SKIP = re.compile(
    r" was skipped: `(?:[%!] ?(?:matplotlib|config|load_ext|reload_ext|autoreload|precision|timeit"
    r"|pip|conda|mamba|apt|python3? -m pip|ls|pwd|head|cat|who)|(?:pip3?|conda) |\?|[\w.*]+\?)"
)


def is_harmless_skip(note: str) -> bool:
    return bool(_HARMLESS_SKIP.search(note))


def find_written_modules(document: Iterable[DocumentCell]) -> dict[str, str]:
    """Return the source of each module that a `%%writefile` cell creates, by name."""
    matches = (_WRITTEN_MODULE.match(cell.source) for cell in document if cell.type == "code")
    return {match[1]: match.string[match.end() :] for match in matches if match}


class _IPythonCall(NamedTuple):
    """`target = get_ipython().method(*args)`, the form that IPython gives all of its syntax."""

    is_assignment: bool
    method: str
    args: list[str]


class _Translation(NamedTuple):
    python_source: str  # one line that replaces the IPython syntax
    cell_body: str = ""  # of an exported cell magic
    run_arguments: str = ""  # of `%run`


class MagicTranslator:
    """Collects one file's cells, and a note for each skipped line or cell."""

    def __init__(self, path: str, budget: limits.ParseBudget) -> None:
        self.path = path
        self._budget = budget
        self.cells: list[Cell] = []
        self.includes: list[Include] = []
        self.notes: list[str] = []
        self._character_count = 0

    def add_script(self, source: str) -> None:
        self._consume_characters(len(source))
        if "# Commented out IPython" in source:
            source = _COLAB_CELL.sub(_uncomment_cell, source)
        self._add_source(self.path, source)

    def add_marimo(self, source: str) -> list[DocumentCell]:
        """Return its document: empty, with no cell added, if `source` is not a marimo notebook."""
        if (
            "marimo" not in source
            or ".App(" not in source
            or len(source) > limits.MAX_CODE_CHARACTERS
        ):
            return []
        from judge.submission.marimo import read_marimo_cells

        if (notebook := read_marimo_cells(self.path, source, self._budget)) is None:
            return []
        cells, document = notebook
        self._consume_characters(len(source))
        for cell in cells:
            self._add_source(cell.label, cell.source)
        return document

    def add_cell(self, label: str, source: str) -> None:
        self._consume_characters(len(source))
        start = 0
        while magic := _CELL_MAGIC.match(source, start):
            self._budget.consume(magics=1)
            start = magic.end()
            if not _has_python_body(magic[1], magic[2], source):
                self.notes.append(f"{label} was skipped: it is a %%{magic[1][:40]} cell.")
                return
        source = "\n" * source.count("\n", 0, start) + source[start:]
        self._add_source(label, _strip_prompts(source) if _PASTED_PREFIX.match(source) else source)

    def _add_source(self, label: str, source: str) -> None:
        if not _has_ipython_syntax(source):
            self.cells.append(Cell(label, source))
            return
        output_lines: list[str] = []
        start, line_number = 0, 1
        while start < len(source):
            syntax_match = _IPYTHON_SYNTAX.match(source, start)
            if syntax_match and not syntax_match["exported"]:
                end = _CONTINUED_LINE.match(source, start).end()  # type: ignore[union-attr]
            else:
                end = find_logical_line_end(source, start)
            line = source[start:end]
            newline_count = line.count("\n")
            if syntax_match:
                self._budget.consume(magics=1)
                python_source, body, run_arguments = self._translate_line(
                    syntax_match, line.strip(), f"{label}, line {line_number}"
                )
                line = syntax_match["indent"] + python_source + "\n" * newline_count
                # A block cannot be split, so an indented `%run` takes effect before its cell.
                if body or (run_arguments and not syntax_match["indent"]):
                    self.cells.append(Cell(label, "".join(output_lines)))
                    self._consume_characters(line_number)
                    output_lines = ["\n" * (line_number - 1)]
                if body:  # an exported cell is one line, so its lines are numbered separately
                    self.add_cell(f"{label}, the cell on line {line_number}", body)
                if run_arguments:
                    self.includes.append(
                        Include(len(self.cells), label, line_number, run_arguments)
                    )
            output_lines.append(line)
            start, line_number = end, line_number + newline_count
        self.cells.append(Cell(label, "".join(output_lines)))

    def _translate_line(
        self, syntax_match: re.Match[str], line: str, location: str
    ) -> _Translation:
        python_source = (
            line
            if syntax_match["exported"]
            else _transform_with_ipython("%" * bool(syntax_match["bare"]) + line)
        )
        match _parse_ipython_call(python_source):
            case _IPythonCall(_, "run_cell_magic", [name, options, body]) if syntax_match[
                "exported"
            ]:
                if not syntax_match["indent"] and _has_python_body(name, options, body):
                    return _Translation("", cell_body=body)
            case _IPythonCall(False, "run_line_magic", ["time", statement]) if (
                _is_single_line_statement(statement)
            ):
                return _Translation(statement.strip())
            case _IPythonCall(True, "run_line_magic", ["time", value]) if _is_single_line_statement(
                value
            ):
                return _Translation(f"{line.partition('=')[0]}= {value}")
            case _IPythonCall(False, "run_line_magic", ["run", arguments]) if arguments:
                return _Translation("pass", run_arguments=arguments)
            case _IPythonCall(False, "run_line_magic", ["pylab", _]) if not syntax_match["indent"]:
                return _Translation("import numpy, numpy as np; from numpy import *")
            case _IPythonCall(is_assignment=True):
                return _Translation(python_source)  # the load error names this line
        excerpt = line.partition("\n")[0]
        excerpt = excerpt if len(excerpt) <= 60 else excerpt[:57] + "..."
        self.notes.append(f"{location} was skipped: `{excerpt}` works only in a notebook.")
        return _Translation("pass")

    def _consume_characters(self, characters: int) -> None:
        self._character_count += characters
        if self._character_count > limits.MAX_CODE_CHARACTERS:
            raise UnusableSubmissionError(
                f"{self.path} has over {limits.MAX_CODE_CHARACTERS:,} characters of code."
            )
        self._budget.consume(characters)


def _has_ipython_syntax(source: str) -> bool:
    has_magic_character = "%" in source or "!" in source or "?" in source
    return (has_magic_character or "get_ipython" in source or " install " in source) and bool(
        _IPYTHON_SYNTAX.search(source)
    )


def _has_python_body(magic: str, options: str, body: str) -> bool:
    """Whether a cell magic's body belongs to the program."""
    if magic in ("writefile", "file"):
        return options.strip().endswith(".py")
    if magic == "timeit":
        return "\ndef " in f"\n{body}"
    return magic in ("time", "capture", "prun")


def _uncomment_cell(cell: re.Match[str]) -> str:
    body = re.sub(r"(?m)^# ?", "", cell[4])
    return cell[1] + body if _has_python_body(cell[2], cell[3], body) else cell[0]


def _strip_prompts(source: str) -> str:
    from IPython.core import inputtransformer2 as ipython

    lines = [line + "\n" for line in source.split("\n")]
    for transform in (ipython.leading_indent, ipython.classic_prompt, ipython.ipython_prompt):
        lines = transform(lines)  # type: ignore[no-untyped-call]
    return "".join(lines)


def _transform_with_ipython(line: str) -> str:
    if len(line) > _MAX_LINE_LENGTH or line.splitlines() != line.split("\n"):  # e.g. a form feed
        return ""
    from IPython.core.inputtransformer2 import TransformerManager

    try:
        return TransformerManager().transform_cell(line).strip()  # type: ignore[no-untyped-call]
    except Exception:  # IPython's shell also catches every transformer exception
        return ""


def _parse_statements(python_source: str) -> list[ast.stmt]:
    try:
        tree = parse_source(python_source)
    except SourceTooComplexError:
        return []
    return tree.body if tree else []


def _is_single_line_statement(python_source: str) -> bool:
    return "\n" not in python_source and bool(_parse_statements(python_source.strip()))


def _parse_ipython_call(python_source: str) -> _IPythonCall | None:
    match _parse_statements(python_source):
        case [
            ast.Expr(value=ast.Call(func=ast.Attribute(attr=method), args=args))
            | ast.Assign(value=ast.Call(func=ast.Attribute(attr=method), args=args)) as statement
        ]:
            string_arguments = [str(arg.value) for arg in args if isinstance(arg, ast.Constant)]
            return _IPythonCall(isinstance(statement, ast.Assign), method, string_arguments)
    return None
