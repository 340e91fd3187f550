"""Split a document into blocks, each with the question that its metadata or markers name."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import msgspec

from judge.spec.model import Question
from judge.submission import limits
from judge.submission.program import DocumentCell

_MAX_BLOCKS = 2 * limits.MAX_CELLS
_MARKER = re.compile(
    r"""
      (?:^[ \t]*+\#++|<!--)[ \t]*+(?:
          (?P<keyword>question|answer):[ \t]*+(?P<id>\w[\w.-]{0,99}?)[ \t]*+(?:-->|$)
        | (?P<end>end[ ](?:question|answer))[ \t]*+(?:-->|$)
        | (?P<otter_manual>BEGIN[ ]QUESTION)[ \t]*+-->
      )
    | ^\#?[ \t]*+BEGIN[ ]QUESTION[ \t]*+\n[ \t]*+name:[ \t]*+(?P<otter_id>\w[\w.-]{0,99}+)
    | ^(?:_[ ]=[ ])?\w++\.(?:check|grade)\([ \t]*+["'](?P<check>\w[\w.-]{0,99}+)["'][ \t]*+\)
    | ^(?P<separator>\#[ ]?%%|\#[ ]In\[[\d ]*+\]:).*+
    """,
    re.VERBOSE | re.MULTILINE | re.IGNORECASE,
)


@dataclass
class Block:
    """A cell, or the part of a cell between two markers."""

    cell: DocumentCell
    text: str  # without its marker
    line_offset: int
    key: str = ""  # the cell's nbgrader or Jupyter id, for its first block with text
    question: str = ""
    is_answer: bool = False
    is_check: bool = False  # the question is tested where this block starts
    is_inherited: bool = False  # `question` comes from a marker in an earlier block
    is_marker_scope: bool = False  # `question`, even if empty, applies to the following blocks
    template: "Block | None" = None  # the starter's block that it was created from

    @property
    def is_code(self) -> bool:
        return self.cell.type != "markdown"

    @property
    def is_unchanged(self) -> bool:
        return self.template is not None and self.text.split() == self.template.text.split()


class _JudgeMetadata(msgspec.Struct):
    question: str | int = ""
    answer: bool = False


class _NbgraderMetadata(msgspec.Struct):
    grade_id: str = ""
    grade: bool = False
    solution: bool = False
    locked: bool = False


class _OtterMetadata(msgspec.Struct):
    tests: list[str] = []


class _CellMetadata(msgspec.Struct):
    judge: _JudgeMetadata = msgspec.field(default_factory=_JudgeMetadata)
    nbgrader: _NbgraderMetadata = msgspec.field(default_factory=_NbgraderMetadata)
    otter: _OtterMetadata = msgspec.field(default_factory=_OtterMetadata)
    id: Any = ""  # Colab's


def _decode_metadata(cell: DocumentCell) -> _CellMetadata:
    with suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(cell.metadata, type=_CellMetadata)
    return _CellMetadata()


def is_test_cell(cell: DocumentCell) -> bool:
    """Whether `cell` is an nbgrader test, or only calls a grader's `check`."""
    nbgrader = _decode_metadata(cell).nbgrader
    return cell.type == "code" and (
        (nbgrader.grade and not nbgrader.solution) or not _MARKER.sub("", cell.source).strip(" ;\n")
    )


def get_read_only_id(cell: DocumentCell) -> str:
    """Return the `grade_id` of an nbgrader test or locked code cell, or else ""."""
    nbgrader = _decode_metadata(cell).nbgrader
    is_read_only = (nbgrader.grade or nbgrader.locked) and not nbgrader.solution
    return nbgrader.grade_id if is_read_only and cell.type == "code" else ""


def split_document(
    document: Sequence[DocumentCell], questions: Mapping[str, Question]
) -> list[Block]:
    """Marks that name none of `questions` are ignored."""
    manual_ids = [key for key, question in questions.items() if question.manual]
    # Otter's manual questions are unnamed in a learner's copy, so they are matched by order.
    region_count = sum(cell.source.count("<!-- BEGIN QUESTION -->") for cell in document)
    unnamed_ids = iter(manual_ids if region_count == len(manual_ids) else ())
    all_blocks = (block for cell in document for block in _split_cell(cell, questions, unnamed_ids))
    blocks = list(islice(all_blocks, _MAX_BLOCKS))
    scope: Block | None = None
    for block in blocks:
        if block.is_marker_scope or block.question:
            is_in_scope = scope and scope.question == block.question and not block.is_check
            scope = block if block.is_marker_scope else scope if is_in_scope else None
        elif scope and scope.question:
            block.question, block.is_inherited = scope.question, True
    return blocks


def _split_cell(
    cell: DocumentCell, questions: Mapping[str, Question], unnamed_ids: Iterator[str]
) -> Iterator[Block]:
    metadata = _decode_metadata(cell)
    nbgrader = metadata.nbgrader
    block = Block(cell, "", cell.line_offset, nbgrader.grade_id or cell.id or str(metadata.id))
    if (question := str(metadata.judge.question)) in questions:
        block.question, block.is_answer = question, metadata.judge.answer
    elif nbgrader.grade_id in questions:
        block.question, block.is_answer = nbgrader.grade_id, nbgrader.solution
    block.is_check = bool(block.question) and nbgrader.grade and not nbgrader.solution
    start, line_offset, marker_start = 0, cell.line_offset, 0
    for marker in islice(_MARKER.finditer(cell.source), _MAX_BLOCKS):
        question = marker["id"] or marker["otter_id"] or marker["check"] or ""
        if marker["otter_manual"]:
            question = next(unnamed_ids, "")
        is_boundary = marker["end"] or (marker["separator"] and cell.type == "script")
        if not (is_boundary or question in questions):
            continue
        block.text = cell.source[start : marker.start()]
        line_offset += cell.source.count("\n", marker_start, marker.start())
        start, marker_start = marker.end(), marker.start()
        key = block.key
        if block.text.strip() or block.is_marker_scope or block.is_check or block.is_answer:
            is_text_free = not (block.text.strip() or block.is_check or block.is_answer)
            key, block.key = (key, "") if is_text_free else ("", key)
            yield block
        block = Block(cell, "", line_offset, key, question, is_check=bool(marker["check"]))
        block.is_answer = (marker["keyword"] or "").lower() == "answer"
        block.is_marker_scope = not (marker["check"] or marker["separator"] or block.is_answer)
    block.text = cell.source[start:]
    yield block
    end_offset = cell.line_offset + cell.source.count("\n") + 1
    for question in dict.fromkeys(metadata.otter.tests):
        if question in questions:
            yield Block(cell, "", end_offset, question=question, is_check=True)
