"""Find the configuration and the questions of a master notebook, in either of Otter's formats."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import yaml

from judge.errors import InputError
from judge.importers.notebooks import NotebookCell
from judge.importers.otter.starter import ANY_SOLUTION_MARKER

Role = Literal["text", "prompt", "solution", "tests"]

_BOUNDARY = re.compile(
    r"\s*#+[ \t]*(?:(?P<edge>begin|end)[ \t]+(?P<block>question|prompt|solution|tests)\b"
    r"|assignment[ \t]+config)",
    re.IGNORECASE,
)
_OTTER_FENCE = re.compile(r"^[ \t]*```otter[ \t]*\n(.*?)^[ \t]*```[ \t]*$", re.M | re.S)
OLDER_FENCE = re.compile(  # or the HTML comment that replaces it in a learner's copy
    r"^[ \t]*(?:```|<!--)[ \t]*\n\s*BEGIN (QUESTION|ASSIGNMENT)[ \t]*\n"
    r"(.*?)^[ \t]*(?:```|-->)[ \t]*$\n?",
    re.MULTILINE | re.DOTALL,
)
_IGNORED_CELL = re.compile(r"##\s*ignore\s*##|#\s*ignore", re.IGNORECASE)
# `# Test here` is an ordinary comment, although Otter 3 read it as a marker.
OLDER_TEST_MARKER = re.compile(
    r"\s*(?:##[ \t]*(?:hidden[ \t]*)?test[ \t]*##|#[ \t]*(?:hidden[ \t]*)?test[ \t#]*$"
    r"|(?-i:#[ \t]*(?:HIDDEN[ \t]*)?TEST\b)).*",
    re.IGNORECASE | re.MULTILINE,
)
TEST_CONFIG = re.compile(
    r"""\s*(?:.\s*=\s*)?["']{1,3}\s*#\s*BEGIN\s*TEST\s*CONFIG[^\n]*\n(.*?)"""
    r"""^[ \t]*["']{1,3};?\s*#\s*END\s*TEST\s*CONFIG[^\n]*""",
    re.IGNORECASE | re.DOTALL | re.MULTILINE,
)
_OLDER_TEXT_SOLUTION = re.compile(
    r"(?i:^(?:<strong>|\*\*)solution:?(?:</strong>|\*\*))|^SOLUTION\b|BEGIN SOLUTION", re.MULTILINE
)


class Section(NamedTuple):
    """A question, or the cells between two questions."""

    config_text: str | None  # YAML; None outside a question
    cells: list[tuple[Role, NotebookCell]]


class MasterNotebook(NamedTuple):
    config_texts: list[str]
    sections: list[Section]


def load_config(text: str) -> dict[str, Any]:
    """Raises InputError unless `text` is a YAML mapping or empty."""
    try:
        config = yaml.safe_load(text)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"invalid YAML: {' '.join(str(error).split())[:200]}") from None
    if not isinstance(config, dict | None):
        raise InputError(f"invalid YAML: {text.strip()[:60]!r} is not a mapping")
    return config or {}


def split_master(cells: list[NotebookCell]) -> MasterNotebook:
    cells = [
        part
        for cell in cells
        for part in _split_fences(cell)
        if not _IGNORED_CELL.match(part.source)
    ]
    has_boundaries = any(_match_boundary(cell) for cell in cells)
    has_fences = any(cell.type == "markdown" and OLDER_FENCE.search(cell.source) for cell in cells)
    return _split_older(cells) if has_fences and not has_boundaries else _split_current(cells)


def _split_fences(cell: NotebookCell) -> Iterator[NotebookCell]:
    parts = _OTTER_FENCE.split(cell.source) if cell.type == "markdown" else [cell.source]
    if len(parts) == 1:
        yield cell
        return
    for index, text in enumerate(parts):
        if text.strip():
            cell_type = "raw" if index % 2 else "markdown"
            yield cell._replace(type=cell_type, source=text.strip("\n"), id="")


def _match_boundary(cell: NotebookCell) -> re.Match[str] | None:
    return _BOUNDARY.match(cell.source) if cell.type == "raw" else None


def _split_current(cells: list[NotebookCell]) -> MasterNotebook:
    """A block whose end is missing lasts until the next boundary."""
    master = MasterNotebook([], [Section(None, [])])
    roles: dict[str, Role] = {"prompt": "prompt", "solution": "solution", "tests": "tests"}
    role: Role = "text"
    for cell in cells:
        if not (boundary := _match_boundary(cell)):
            master.sections[-1].cells.append((role, cell))
        elif not boundary["edge"]:
            master.config_texts.append(cell.source)
        else:
            is_begin, block = boundary["edge"].lower() == "begin", boundary["block"].lower()
            role = roles.get(block, "text") if is_begin else "text"
            if block == "question":
                master.sections.append(Section(cell.source if is_begin else None, []))
    return master


def _split_older(cells: list[NotebookCell]) -> MasterNotebook:
    """A question has no end marker: it has its answer cells, and the tests that follow."""
    master = MasterNotebook([], [Section(None, [])])
    for cell in cells:
        if cell.type == "markdown" and (fence := OLDER_FENCE.search(cell.source)):
            cell = cell._replace(source=OLDER_FENCE.sub("", cell.source).rstrip())
            if fence[1] == "QUESTION":
                master.sections.append(Section(fence[2], []))
            else:
                master.config_texts.append(fence[2])
            if cell.source:
                master.sections[-1].cells.append(("text", cell))
        else:
            master.sections[-1].cells.append((_get_older_role(cell), cell))
    sections = master.sections[:1]
    for config_text, section_cells in master.sections[1:]:
        # The first cell after the question's text is the answer, even without a marker.
        indices = [index for index, (role, _) in enumerate(section_cells) if role != "text"]
        test_indices = [index for index in indices if section_cells[index][0] == "tests"]
        stop = max(test_indices or indices[:1] or [1]) + 1
        sections += [
            Section(config_text, section_cells[:stop]),
            Section(None, section_cells[stop:]),
        ]
    return master._replace(sections=sections)


def _get_older_role(cell: NotebookCell) -> Role:
    if cell.type != "code":
        return "solution" if _OLDER_TEXT_SOLUTION.search(cell.source) else "text"
    if OLDER_TEST_MARKER.match(cell.source) or TEST_CONFIG.match(cell.source):
        return "tests"
    return "solution" if ANY_SOLUTION_MARKER.search(cell.source) else "text"
