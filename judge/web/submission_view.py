"""Lay out a stored submission: a notebook by question, or highlighted source."""

from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from markupsafe import Markup

from judge.reports.listings import build_listing
from judge.results import Result
from judge.spec.model import Challenge
from judge.submission.collect import unpack_submission
from judge.submission.program import (
    MissingSubmissionError,
    Program,
    Submission,
    UnusableSubmissionError,
)
from judge.submission.questions import locate_questions
from judge.submission.selection import build_program
from judge.text import escape_control_characters
from judge.web.line_markers import find_result_markers
from judge.web.notebook_view import RenderedCell, render_notebook_cells
from judge.web.sanitized_markup import render_code


class SubmissionSection(NamedTuple):
    html: list[Markup]
    question_ids: list[str]  # whose results are shown beside it


class SubmissionView(NamedTuple):
    file: str
    is_notebook: bool
    sections: list[SubmissionSection]

    @property
    def question_ids(self) -> set[str]:
        return {question for section in self.sections for question in section.question_ids}


def build_submission_view(
    files: dict[str, bytes], challenge: Challenge, result: Result | None
) -> SubmissionView:
    """The lines that `result` refers to are marked."""
    marked_lines = defaultdict(set)
    for marker in find_result_markers(result):
        marked_lines[marker.cell].add(marker.line)
    file = result.file if result and result.file else challenge.spec.file
    with suppress(MissingSubmissionError, UnusableSubmissionError):
        submission = unpack_submission(Submission("", files))
        program = build_program(submission, challenge)
        file = program.file
        if program.is_notebook and file in submission.files:
            cells = render_notebook_cells(file, submission.files[file], marked_lines)
            return SubmissionView(file, True, _split_by_question(cells, program, challenge))
    listing = build_listing(files, challenge, file)
    figure = Markup('<figure class="listing"><figcaption>{}</figcaption>{}</figure>')
    script_lines = marked_lines[0] if [cell.label for cell in listing] == [file] else set()
    html = [
        figure.format(
            escape_control_characters(cell.label), render_code(cell.source, "", script_lines)
        )
        for cell in listing
    ]
    return SubmissionView(file, False, [SubmissionSection(html, [])])


def _split_by_question(
    cells: list[RenderedCell], program: Program, challenge: Challenge
) -> list[SubmissionSection]:
    """A section starts at a question's first cell, or at the text that introduces it."""
    indices = {cell.label: index for index, cell in enumerate(program.document)}
    owned_indices = {
        question: sorted(indices[block.cell.label] for block in span.blocks)
        for question, span in locate_questions(program, challenge).items()
        if span.blocks
    }
    all_owned_indices = {index for owned in owned_indices.values() for index in owned}
    questions_by_start = defaultdict(list)
    for question, (start, *_) in owned_indices.items():
        previous = start - 1
        is_text = previous >= 0 and program.document[previous].type == "markdown"
        is_prompt = is_text and previous not in all_owned_indices
        questions_by_start[previous if is_prompt else start].append(question)
    sections: list[SubmissionSection] = []
    for index, cell in enumerate(cells):
        if not sections or index in questions_by_start:
            sections.append(SubmissionSection([], questions_by_start.get(index, [])))
        sections[-1].html.append(cell.html)
    return sections
