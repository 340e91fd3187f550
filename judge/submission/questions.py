"""Locate each question's cells in a program."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby, pairwise
from typing import NamedTuple

from msgspec.structs import replace

from judge.spec.model import Challenge
from judge.submission import limits
from judge.submission.alignment import align_blocks, find_assigned_names
from judge.submission.markers import Block, split_document
from judge.submission.program import Cell, Program, UnusableSubmissionError
from judge.submission.source import read_source_file
from judge.submission.syntax import SourceTooComplexError, parse_source
from sandbox.wire.session_messages import END, LAST_LINE, START, Position

_MAX_CACHED_TEMPLATES = 64
_templates: dict[str, list[Block]] = {}  # by challenge digest


class QuestionSpan(NamedTuple):
    """A question's code is after `start`, up to and including `end`."""

    start: Position = START
    end: Position = END
    read_position: Position = END  # where its cases are evaluated
    blocks: tuple[Block, ...] = ()  # empty if the question was not found
    alternate_position: Position | None = None  # a second candidate for `read_position`

    @property
    def figure_range(self) -> tuple[Position, Position]:
        return self.start, self.end


def locate_questions(program: Program, challenge: Challenge) -> dict[str, QuestionSpan]:
    """Return a span for each question, and one of the whole program for the empty id."""
    spans = dict.fromkeys(["", *challenge.spec.questions], QuestionSpan())
    if not challenge.spec.questions or not program.document:
        return spans
    templates = _get_templates(challenge)
    blocks = _read_blocks(program, challenge, templates)
    names = list_required_names(challenge)
    assigned_names = [
        find_assigned_names(block.text) if block.is_code else set() for block in blocks
    ]
    ranges = _select_ranges(blocks, names, assigned_names)
    positions = _PositionIndex(program)
    # marimo runs cells in dependency order, and no name is defined twice.
    is_marimo = program.is_notebook and any(cell.type == "script" for cell in program.document)
    for question, marked_range in ranges.items():
        own_range = _extend_range(blocks, marked_range, question, bool(templates))
        own_blocks = [blocks[index] for index in own_range]
        start, end = positions.find_start(own_blocks[0]), positions.find_end(own_blocks[-1])
        if is_marimo and (code_blocks := [block for block in own_blocks if block.is_code]):
            start = min(map(positions.find_start, code_blocks))
            end = max(map(positions.find_end, code_blocks))
        assignments = [
            [index for index, found in enumerate(assigned_names) if name in found]
            for name in names[question]
        ]
        alternate_index = _find_alternate_end(blocks, marked_range, own_range, assignments)
        spans[question] = QuestionSpan(
            start,
            end,
            END if is_marimo else end,
            tuple(own_blocks),
            None
            if is_marimo or alternate_index is None
            else positions.find_end(blocks[alternate_index]),
        )
    return spans


def _find_alternate_end(
    blocks: list[Block], marked_range: range, own_range: range, assignments: list[list[int]]
) -> int | None:
    """`assignments` has the indices of the blocks that assign each of a question's names."""
    question = blocks[marked_range[0]].question
    late_indices = [
        indices[0]
        for indices in assignments
        if indices and indices[0] >= own_range.stop and not blocks[indices[0]].is_unchanged
        if blocks[indices[0]].question in ("", question)
    ]
    if late_indices:  # the answer is in a cell further down
        late_range = range(max(late_indices), max(late_indices) + 1)
        return _extend_range(blocks, late_range, question, has_templates=True)[-1]
    # An inserted cell that reassigns an answer may be a correction or an experiment.
    is_reassigned = any(
        indices[0] < marked_range.stop <= index < own_range.stop
        for indices in assignments
        for index in indices
    )
    return marked_range[-1] if is_reassigned else None


def get_question_prompt(challenge: Challenge, question: str) -> str:
    """Return the Markdown that states `question` in the challenge's notebook, or else "".

    That is the question's own text, and the text directly before its answer.
    """
    return "\n\n".join(
        block.text
        for block, next_block in pairwise(_get_templates(challenge))
        if question in (block.question, next_block.is_answer and next_block.question)
        and not (block.is_code or block.is_answer)
    ).strip()


def _get_templates(challenge: Challenge) -> list[Block]:
    """Return the starter's blocks, with the reference's marks added; or else the reference's."""
    if (templates := _templates.get(challenge.digest)) is not None:
        return templates
    templates = []
    for file in filter(None, [challenge.reference_file, challenge.starter_file]):
        with suppress(UnusableSubmissionError):
            source_file = read_source_file(
                file, challenge.files[file], limits.ParseBudget(), requires_code=False
            )
            program = Program(file, (), document=source_file.document)
            templates = _read_blocks(program, challenge, templates)
    if len(_templates) >= _MAX_CACHED_TEMPLATES:
        _templates.clear()
    _templates[challenge.digest] = templates
    return templates


def _read_blocks(program: Program, challenge: Challenge, templates: list[Block]) -> list[Block]:
    blocks = split_document(program.document, challenge.spec.questions)
    align_blocks(blocks, templates)
    # A question that is marked only by its check has the code since the preceding text.
    seen_questions = {block.question for block in blocks if block.is_code and not block.is_check}
    for index, block in enumerate(blocks):
        if block.is_check and block.question not in seen_questions:
            seen_questions.add(block.question)
            first_index = index
            while first_index and blocks[first_index - 1].is_code:
                if blocks[first_index - 1].question:
                    break
                first_index -= 1
                blocks[first_index].question = block.question
    return blocks


def list_required_names(
    challenge: Challenge, include_hidden_inputs: bool = True
) -> dict[str, set[str]]:
    """Return the names that each question's cases appear to read."""
    names = defaultdict(set)
    for case, settings in zip(challenge.spec.cases, challenge.settings, strict=True):
        code = (case.expression or case.test) if include_hidden_inputs or not case.hidden else ""
        source = case.variable or code or settings.function
        names[settings.question].update(re.findall(r"(?<![\w.'\"])[^\W\d]\w*", source))
    return names


def _select_ranges(
    blocks: list[Block], names: dict[str, set[str]], assigned_names: list[set[str]]
) -> dict[str, range]:
    """Return each question's block indices. Copies of its cells elsewhere lose their marks."""
    marked_indices = [index for index, block in enumerate(blocks) if block.question]
    runs = defaultdict(list)
    for question, group in groupby(marked_indices, lambda index: blocks[index].question):
        runs[question].append(list(group))

    def rank_run(run: list[int]) -> tuple[bool, bool, int]:
        found_names = set().union(*(assigned_names[index] for index in run))
        return (
            any(blocks[index].is_code and not blocks[index].is_unchanged for index in run)
            and not names[blocks[run[0]].question].isdisjoint(found_names),
            any(blocks[index].is_answer and not blocks[index].is_unchanged for index in run),
            sum(blocks[index].template is not None for index in run),
        )

    for question_runs in runs.values():
        best_run = max(question_runs, key=rank_run)
        for run in question_runs:
            for index in () if run is best_run else run:
                # The starter itself may interleave two questions.
                if not _is_original(blocks[index]) or rank_run(run)[:2] < rank_run(best_run)[:2]:
                    blocks[index].question, blocks[index].is_check = "", False
    indices = defaultdict(list)
    for index, block in enumerate(blocks):
        indices[block.question].append(index)
    return {key: range(value[0], value[-1] + 1) for key, value in indices.items() if key}


def _is_original(block: Block) -> bool:
    return bool(block.template and block.key and block.key == block.template.key)


def _extend_range(
    blocks: list[Block], own_range: range, question: str, has_templates: bool
) -> range:
    """Add the blocks that the learner inserted directly before and after `own_range`."""

    def is_inserted(block: Block) -> bool:
        if block.question or block.is_marker_scope:
            return False
        if not has_templates:  # nothing tells an inserted text from the next prompt
            return block.is_code
        return block.template is None or block.template.question == question

    start, stop = own_range.start, own_range.stop
    while stop < len(blocks) and not blocks[stop - 1].is_check and is_inserted(blocks[stop]):
        stop += 1
    first_inserted = start
    while first_inserted and is_inserted(blocks[first_inserted - 1]):
        first_inserted -= 1
    # Directly after another question's cells, they belong to that question.
    if first_inserted and not blocks[start].is_marker_scope:
        preceding_block = blocks[first_inserted - 1]
        if not (preceding_block.question or preceding_block.is_code):
            start = first_inserted
    return range(start, stop)


class _PositionIndex:
    """Converts a document's lines to positions in the program's cells."""

    def __init__(self, program: Program) -> None:
        self._cells = defaultdict(list)  # by label: the first line and the index of each cell
        for index, cell in enumerate(program.cells):
            first_line = len(cell.source) - len(cell.source.lstrip("\n")) + 1
            self._cells[cell.label].append((first_line, index))
        self._preceding_positions: dict[str, Position] = {}
        position = START
        for label in dict.fromkeys(cell.label for cell in program.document):
            self._preceding_positions[label] = position
            if cells := self._cells.get(label):
                position = cells[-1][1], LAST_LINE
                cells.sort()

    def _find_position(self, label: str, line: int) -> Position:
        cells = self._cells.get(label, [])
        cell_count = bisect_left(cells, (line + 1, 0))
        return (cells[cell_count - 1][1], line) if cell_count else self._preceding_positions[label]

    def find_start(self, block: Block) -> Position:
        cell_index, line = self._find_position(block.cell.label, block.line_offset + 1)
        return cell_index, line if line == LAST_LINE else line - 1

    def find_end(self, block: Block) -> Position:
        if block.is_check:
            return self.find_start(block)
        line_count = block.text.removesuffix("\n").count("\n") + 1
        return self._find_position(block.cell.label, block.line_offset + line_count)


def assign_cell_questions(program: Program, challenge: Challenge) -> Program:
    """Set `Cell.question`, splitting a script between the statements of different questions."""
    spans = [item for item in locate_questions(program, challenge).items() if item[1].blocks]

    def find_question(position: Position) -> str:
        return next((key for key, span in spans if span.start < position <= span.end), "")

    def split_cell(index: int, cell: Cell) -> Iterator[Cell]:
        tree = None
        with suppress(SourceTooComplexError):
            tree = parse_source(cell.source)
        if not tree or not tree.body:
            yield cell
        elif cell.label != program.file:  # a notebook's cell stays whole, since it fails as a unit
            yield replace(cell, question=find_question((index, tree.body[-1].lineno)))
        else:
            lines, start = cell.source.split("\n"), 0
            for question, nodes in groupby(
                tree.body, lambda node: find_question((index, node.lineno))
            ):
                end = max(node.end_lineno or 0 for node in nodes)
                yield Cell(cell.label, "\n" * start + "\n".join(lines[start:end]), question)
                start = end

    cells = [part for index, cell in enumerate(program.cells) for part in split_cell(index, cell)]
    return replace(program, cells=tuple(cells))
