"""The term's grades as JSON and as CSV."""

from collections.abc import Iterator, Sequence

from msgspec import json

from judge.course.definition import CourseSpec
from judge.course.term import PERCENT_DECIMALS, TermGrade
from judge.spreadsheets import encode_csv, escape_cell
from judge.text import format_number


def render_term_json(term_grades: Sequence[TermGrade]) -> bytes:
    learners = [
        {
            "learner": grade.learner,
            "name": grade.name,
            "percent": grade.percent,
            "letter": grade.letter,
            "slip_days_left": grade.slip_days_left,
            "categories": grade.categories,
            "assignments": {
                name: {
                    "total": score.total,
                    "max_total": score.max_total,
                    "status": score.status,
                    "late": score.late,
                    "slip_days": score.slip_days,
                    "dropped": score.dropped,
                }
                for name, score in grade.assignments.items()
            },
        }
        for grade in term_grades
    ]
    return json.format(json.encode({"format": 1, "learners": learners})) + b"\n"


def render_term_csv(spec: CourseSpec, term_grades: Sequence[TermGrade]) -> bytes:
    header = ["learner", "name", "email", "section", "percent", "letter", "slip_days_left"]
    header += [f"{category} percent" for category in spec.categories]
    for name in spec.assignments:
        label = name or "assignment"
        header += [label, f"{label} max", f"{label} status"]
    return encode_csv([list(map(escape_cell, header)), *map(list, map(_iter_cells, term_grades))])


def _iter_cells(grade: TermGrade) -> Iterator[str]:
    entry = grade.roster_entry
    identity = (grade.learner, grade.name, *((entry.email, entry.section) if entry else ("", "")))
    yield from map(escape_cell, identity)
    yield from (format_number(grade.percent, PERCENT_DECIMALS), escape_cell(grade.letter or ""))
    yield str(grade.slip_days_left)
    yield from (format_number(percent, PERCENT_DECIMALS) for percent in grade.categories.values())
    for score in grade.assignments.values():
        yield from (format_number(score.total), format_number(score.max_total))
        yield score.status + ", late" * score.late + ", dropped" * score.dropped
