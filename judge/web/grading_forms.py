"""Parse the query strings and forms of the manual grading pages."""

import math
from collections.abc import Iterator
from typing import Any

from flask import abort, g, render_template, request, url_for

from judge.course.rubrics import Assessment, LineComment, RubricEntry
from judge.errors import InputError
from judge.services.adjustments import EditConflictError
from judge.services.manual_grading import EntryEdit, QuestionGrading, list_question_ids
from judge.web.site import get_challenge

MAX_TEXT_LENGTH = 10_000
MAX_LINE_COMMENTS = 200
MAX_POINTS = 1e6


def load_grading(name: str) -> QuestionGrading:
    """The query parameter `question` is absent for partial credit on the automatic score."""
    challenge, question_id = get_challenge(name), request.args.get("question", "")
    if question_id not in list_question_ids(challenge):
        abort(404)
    return QuestionGrading(g.assignment, g.user, challenge, question_id)


def build_question_url(endpoint: str, grading: QuestionGrading, **values: Any) -> str:
    question_id = grading.question_id or None
    return url_for(endpoint, name=grading.challenge.name, question=question_id, **values)


def get_text(field: str) -> str:
    text = request.form.get(field, "").replace("\r\n", "\n").strip()
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(f"The limit is {MAX_TEXT_LENGTH:,} characters, not {len(text):,}.")
    return text


def parse_id(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise InputError(f"Expected a whole number, not {text[:40]!r}.")
    return int(text)


def parse_points(field: str) -> float | None:
    if not (text := get_text(field)):
        return None
    try:
        points = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        points = math.nan
    if not abs(points) <= MAX_POINTS:
        raise InputError(f"Points must be a number such as 2 or -0.5, not {text[:40]!r}.")
    return points


def parse_assessment() -> Assessment:
    form = request.form
    texts = {parse_id(key[5:]): get_text(key) for key in form if key.startswith("line:")}
    if text := get_text("new_line_text"):
        if not (line_text := get_text("new_line")):
            raise InputError("Enter the number of the line that the comment is about.")
        line = parse_id(line_text)
        texts[line] = f"{texts.get(line, '')}\n{text}".strip()
    comments = tuple(LineComment(line, text) for line, text in texts.items() if text)
    if len(comments) > MAX_LINE_COMMENTS:
        raise InputError(f"An answer can have at most {MAX_LINE_COMMENTS} line comments.")
    return Assessment(
        frozenset(map(parse_id, form.getlist("entry"))),
        parse_points("adjustment"),
        "is_confirmed" in form,
        get_text("comment"),
        comments,
    )


def parse_entry_edits() -> Iterator[EntryEdit]:
    """Yield only the entries that differ from the values that the form started with."""
    for id in request.form.getlist("rubric_entry"):
        original_points = parse_points(f"original_points:{id}") or 0
        original_text = request.form.get(f"original_text:{id}", "").replace("\r\n", "\n")
        text = "" if f"delete:{id}" in request.form else _get_entry_text(f"text:{id}")
        points = parse_points(f"points:{id}") or 0
        if text.split() != original_text.split() or points != original_points:
            yield EntryEdit(RubricEntry(original_text, original_points, parse_id(id)), text, points)
    if get_text("text:new") or get_text("points:new"):
        yield EntryEdit(None, _get_entry_text("text:new"), parse_points("points:new") or 0)


def parse_rubric_start() -> bool | None:
    """Return whether scores now start at the maximum, or None if that was not changed."""
    start = request.form.get("start")
    return None if start == request.form.get("original_start") else start == "maximum"


def render_edit_conflict(error: EditConflictError, field: str, cancel_url: str) -> tuple[str, int]:
    """Show the stored value beside the submitted `field`, in a form that submits it again."""
    page = render_template("edit_conflict.html", error=error, field=field, cancel_url=cancel_url)
    return page, 409


def _get_entry_text(field: str) -> str:
    if not (text := " ".join(get_text(field).split())):
        raise InputError("A rubric item needs a description.")
    return text
