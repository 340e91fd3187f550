"""Apply a search's replacements to the submitted file."""

import difflib
import re
from collections.abc import Sequence
from typing import Any

import msgspec

from judge.submission.program import Program
from judge.text import decode_text

Replacement = tuple[int, int, int, str]  # cell index, first line, last line, new text
_CELL_NUMBER = re.compile(r", cell (\d+)$")


def patch_file(program: Program, data: bytes, replacements: Sequence[Replacement]) -> str:
    """Return the whole file. A notebook loses its outputs. Raises ValueError or LookupError."""
    text = decode_text(data)
    labels = {index: program.cells[index].label for index, *_ in replacements}
    if set(labels.values()) == {program.file}:
        return _replace_lines(text, replacements)
    notebook: Any = msgspec.json.decode(text)
    for cell in notebook["cells"]:
        if "outputs" in cell:
            cell["outputs"] = []
    for index, label in labels.items():
        if not (match := _CELL_NUMBER.fullmatch(label.removeprefix(program.file))):
            raise LookupError(f"{label} is not a cell of {program.file}")
        cell = notebook["cells"][int(match[1]) - 1]
        own_replacements = [item for item in replacements if item[0] == index]
        cell["source"] = _replace_lines("".join(cell["source"]), own_replacements)
    return msgspec.json.format(msgspec.json.encode(notebook), indent=1).decode()


def format_diff(program: Program, replacements: Sequence[Replacement]) -> str:
    lines: list[str] = []
    for index in sorted({item[0] for item in replacements}):
        cell = program.cells[index]
        patched = _replace_lines(cell.source, [item for item in replacements if item[0] == index])
        old_lines, new_lines = cell.source.splitlines(), patched.splitlines()
        lines += difflib.unified_diff(
            old_lines, new_lines, cell.label, "repaired", n=2, lineterm=""
        )
    return "\n".join(lines)


def format_location(program: Program, cell_index: int, line: int) -> str:
    match = _CELL_NUMBER.search(program.cells[cell_index].label)
    return f"Cell {match[1]}, line {line}" if match else f"Line {line}"


def _replace_lines(source: str, replacements: Sequence[Replacement]) -> str:
    lines = source.split("\n")
    for _, first, last, text in sorted(replacements, key=lambda item: -item[1]):
        lines[first - 1 : last] = text.removesuffix("\n").split("\n")
    return "\n".join(lines)
