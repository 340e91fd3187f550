"""Render a feedback file as HTML, or in the file type that the learner submitted."""

import io
import json
import zipfile
from collections.abc import Iterator
from pathlib import PurePosixPath

from click import unstyle
from msgspec.structs import replace

from judge.course.model import AssignmentGrade, ClassGrades
from judge.feedback.redact import for_learner
from judge.lms.interface import FEEDBACK_PAGE
from judge.reports import terminal
from judge.reports.answer_scores import list_score_lines
from judge.reports.learner_page import render_page
from judge.reports.pages import format_optional_points
from judge.text import escape_control_characters


def build_shared_grade(member_grades: list[AssignmentGrade]) -> AssignmentGrade:
    """Build the grade for a group's feedback file, omitting values that differ between members."""
    first_grade = member_grades[0]
    if len(member_grades) == 1:
        return first_grade

    def is_uniform(values: list[object]) -> bool:
        return all(value == values[0] for value in values)

    challenge_grades = {}
    for name, challenge_grade in first_grade.challenge_grades.items():
        member_challenge_grades = [
            member_grade.challenge_grades[name] for member_grade in member_grades
        ]
        if not is_uniform(
            [
                (member.override, member.comment, member.points, member.lateness)
                for member in member_challenge_grades
            ]
        ):
            challenge_grade = replace(
                challenge_grade, override=None, comment=None, lateness="", penalty=0
            )
        if not is_uniform([member.answer_scores for member in member_challenge_grades]):
            challenge_grade = replace(challenge_grade, answer_scores=())
        challenge_grades[name] = challenge_grade
    group_grade = replace(first_grade, name="your group", challenge_grades=challenge_grades)
    if is_uniform(
        [
            (member_grade.override, member_grade.comment, member_grade.total)
            for member_grade in member_grades
        ]
    ):
        return group_grade
    return replace(group_grade, override=None, comment=None, total=None)


def render_feedback_file(
    name: str, class_grades: ClassGrades, grade: AssignmentGrade
) -> bytes | str:
    suffix = PurePosixPath(name).suffix.lower()
    if suffix == ".html":
        return render_page(class_grades, grade)
    if suffix == ".zip":
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.writestr(FEEDBACK_PAGE, render_page(class_grades, grade))
        return buffer.getvalue()
    lines = escape_control_characters("\n".join(_render_paragraphs(grade))).split("\n")
    if suffix == ".ipynb":
        # Indentation makes a code block, whose content is not parsed as Markdown or HTML.
        cell = {
            "cell_type": "markdown",
            "metadata": {},
            "source": [f"    {line}\n" for line in lines],
        }
        return json.dumps({"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 4})
    return "".join(f"# {line}".rstrip() + "\n" for line in lines)


def _render_paragraphs(grade: AssignmentGrade) -> Iterator[str]:
    yield "Feedback. Line and cell numbers refer to the file that you submitted.\n"
    if grade.total is not None:
        total, max_total = map(format_optional_points, (grade.total, grade.max_total))
        yield f"Your grade: {total} / {max_total}"
    if grade.comment:
        yield f"Comment: {grade.comment.text}"
    for challenge_grade in grade.challenge_grades.values():
        yield "\n" + unstyle(terminal.render_result(for_learner(challenge_grade.result), width=96))
        yield from list_score_lines(challenge_grade.answer_scores)
        if challenge_grade.penalty:
            penalty = format_optional_points(challenge_grade.penalty)
            yield f"Late penalty: {penalty} ({challenge_grade.lateness or 'late'})"
        if challenge_grade.override:
            points = format_optional_points(challenge_grade.override.points)
            yield f"Set to {points} by the instructor."
        if challenge_grade.comment:
            yield f"Comment: {challenge_grade.comment.text}"
