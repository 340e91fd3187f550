"""Build an assignment's source notebook, and its learners' notebooks, from a text file.

A line `--- TYPE ARGUMENTS` starts a section:

    markdown, raw, code      a cell
    config                   Otter's assignment configuration
    question                 starts an Otter question, with its YAML; `end` ends it
    solution                 a code cell with solution markers
    answer [POINTS]          a Markdown solution
    wrong                    an incorrect answer to the preceding solution
    test [POINTS]            a test cell
    output                   the preceding test's saved output
    aged                     the same output, as an older library printed it
    locked, task POINTS      nbgrader's read-only and task cells
    file PATH                a file, relative to the notebook
"""

import copy
import json
import re
from dataclasses import dataclass, field
from pathlib import Path

ASSIGNMENTS_DIRECTORY = Path(__file__).with_name("assignments")
_CODE_TYPES = ("code", "solution", "test", "locked")


@dataclass
class Section:
    type: str
    argument: str
    text: str
    id: str
    wrong_answers: list[str] = field(default_factory=list)
    output: str = ""
    aged: str = ""


def parse_sections(text):
    sections = []
    parts = re.split(r"(?m)^--- (\w+) ?(.*)\n", text)[1:]
    for section_type, argument, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        body = body.strip("\n")
        if section_type == "wrong":
            sections[-1].wrong_answers.append(body)
        elif section_type in ("output", "aged"):
            setattr(sections[-1], section_type, body)
        else:
            sections.append(
                Section(section_type, argument, body, f"{section_type}_{len(sections)}")
            )
    return sections


def build_cell(cell_type, source, cell_id, **metadata):
    cell = {"cell_type": cell_type, "id": cell_id, "metadata": metadata, "source": source}
    return cell | ({"execution_count": None, "outputs": []} if cell_type == "code" else {})


def write_notebook(path, cells, metadata=None):
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    document = {"cells": cells, "metadata": metadata or {"kernelspec": kernel}}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document | {"nbformat": 4, "nbformat_minor": 5}, indent=1))


def write_source(path, sections, cells):
    write_notebook(path, cells)
    for section in sections:
        if section.type == "file":
            (file := path.parent / section.argument).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(section.text + "\n")


def _build_section_cell(section, **metadata):
    cell_type = "code" if section.type in _CODE_TYPES else "markdown"
    return build_cell(cell_type, section.text, section.id, **metadata)


def build_otter_cells(sections, is_older=False, is_aged=False):
    """`is_older` selects the format of Otter 3, and `is_aged` the outputs of older libraries."""
    cells, open_block = [], None

    def add_boundary(text):
        if not is_older:
            cells.append(build_cell("raw", text, f"boundary_{len(cells)}"))

    for section in (section for section in sections if section.type != "file"):
        block = {"solution": "SOLUTION", "answer": "SOLUTION", "test": "TESTS"}.get(section.type)
        if open_block and block != open_block:
            add_boundary(f"# END {open_block}")
        if block and block != open_block:
            add_boundary(f"# BEGIN {block}")
        open_block, cell = block, _build_section_cell(section)
        if section.type in ("config", "question") and is_older:
            name = "ASSIGNMENT" if section.type == "config" else "QUESTION"
            cell["source"] = f"<!--\n-->\n```\nBEGIN {name}\n{section.text}\n```"
        elif section.type in ("config", "question", "end"):
            marker = {"config": "ASSIGNMENT CONFIG", "question": "BEGIN QUESTION"}
            add_boundary(f"# {marker.get(section.type, 'END QUESTION')}\n{section.text}".strip())
            continue
        elif section.type == "answer" and is_older:
            cell["source"] = f"**SOLUTION:** {section.text}"
        elif section.type == "test":
            if is_older:
                code = section.text.removeprefix("# HIDDEN\n")
                cell["source"] = f"## {'Hidden ' * (code != section.text)}Test ##\n{code}"
            cell["execution_count"] = 1
            if output := (is_aged and section.aged) or section.output:
                result = {"output_type": "execute_result", "execution_count": 1, "metadata": {}}
                cell["outputs"] = [result | {"data": {"text/plain": output}}]
        cells.append(cell)
    return cells


def build_nbgrader_cells(sections, schema_version=3):
    cells = []
    for section in (section for section in sections if section.type != "file"):
        if section.type in ("markdown", "code"):
            cells.append(_build_section_cell(section))
            continue
        metadata = {
            "grade_id": section.id,
            "schema_version": schema_version,
            "solution": section.type in ("solution", "answer"),
            "grade": bool(section.argument) and section.type != "task",
            "locked": section.type in ("locked", "test", "task"),
        }
        metadata |= {"task": section.type == "task"} if schema_version > 1 else {}
        metadata |= {"points": float(section.argument)} if section.argument else {}
        cells.append(_build_section_cell(section, nbgrader=metadata))
    return cells


def fill_answers(released_cells, sections, select_answer):
    """`select_answer(index, section)` returns a solution cell's code, or None to leave it blank."""
    cells = copy.deepcopy(released_cells)
    cells_by_id = {cell.get("id"): cell for cell in cells}
    solutions = [section for section in sections if section.type == "solution"]
    for index, section in enumerate(solutions):
        if (answer := select_answer(index, section)) is not None:
            cells_by_id[section.id]["source"] = re.sub(r"(?m)^.*# SEED$", "", answer)
    return cells
