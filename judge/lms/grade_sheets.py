"""Select grade columns in a gradebook export, and build the file that uploads grades to them.

The file has only those columns and only the rows of graded learners, so that an import clears no
grade. Where a row has no new grade for one of several columns, it repeats the exported one.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from judge.course.model import ClassGrades
from judge.course.roster import Roster
from judge.course.roster_columns import convert_full_width, normalize_text, split_words
from judge.errors import InputError
from judge.lms.interface import GradeColumn, GradeSheetFormat, parse_number
from judge.lms.registry import SYSTEMS
from judge.spec.model import Challenge
from judge.spreadsheets import escape_cell
from judge.text import format_number

_EXEMPTION_REASONS = {"ex": "excused", "na": "not assigned", "exempt": "exempt"}
# Such as "85%" or "B+".
_NON_NUMERIC_GRADE = re.compile(r"\d|^([A-F][+-]?|(in)?complete|pass|fail)$", re.IGNORECASE)


class GradeSheet(Struct, frozen=True):
    name: str
    data: bytes
    notes: list[str]  # for the instructor, before uploading


class SheetScore(NamedTuple):
    name: str  # the learner's
    total: float | None  # None if excused
    max_total: float


ScoresByRow = Mapping[int, SheetScore]  # by index in the roster's table


def build_grade_sheet(
    class_grades: ClassGrades,
    roster: Roster,
    column_name: str | None = None,
    rows: Mapping[str, int] | None = None,
) -> GradeSheet:
    """`rows` are by learner, and required unless the grades' roster entries are from `roster`.

    Raises InputError if the grade column is ambiguous or its maximum is not a number.
    """
    if rows is None:
        rows = {
            grade.learner: grade.roster_entry.row
            for grade in class_grades.grades
            if grade.roster_entry and roster.has_row(grade.roster_entry)
        }
    scores = {
        rows[grade.learner]: SheetScore(
            grade.name or grade.learner, None if grade.is_excused else grade.total, grade.max_total
        )
        for grade in class_grades.grades
        if grade.learner in rows and (grade.is_excused or grade.total is not None)
    }
    column = choose_column(roster, class_grades.challenges, column_name)
    max_total = max((grade.max_total for grade in class_grades.grades), default=0)
    return fill_columns(roster, [(column, scores, max_total)])


def fill_columns(
    roster: Roster, columns: Sequence[tuple[GradeColumn, ScoresByRow, float]]
) -> GradeSheet:
    """Each of `columns` has its scores and the assignment's maximum."""
    sheet_format = _get_sheet_format(roster)
    cells_by_column: dict[int, dict[int, str]] = {}
    notes: list[str] = []
    for column, scores, max_total in columns:
        if column.points is None and normalize_text(column.points_text):
            raise InputError(
                f"In {roster.file}, the maximum of {column.title!r} is "
                f"{column.points_text[:40]!r}, which is not a number. "
                "Correct it, or export the gradebook again."
            )
        cells, column_notes = _build_grade_cells(scores, max_total, roster, column)
        cells_by_column[column.index] = cells
        notes += column_notes
    indexes = sheet_format.select_upload_columns(roster, sorted(cells_by_column))
    header = [escape_cell(roster.table.header[index]) for index in indexes]
    for position, index in enumerate(indexes):
        if index in cells_by_column:
            header[position] = sheet_format.format_grade_heading(header[position])
    verbatim_indexes = {
        index for index in indexes if sheet_format.is_verbatim_column(roster.get_heading(index))
    }
    row_indexes = sorted({row for cells in cells_by_column.values() for row in cells})
    for column, _, _ in columns:
        cells = cells_by_column[column.index]
        repeated_cells = {
            row: _repeat_grade(roster.table.rows[row][column.index], column)
            for row in row_indexes
            if row not in cells
        }
        if repeated_count := sum(text[:1].isdigit() for text in repeated_cells.values()):
            notes.append(
                f"{column.title!r} repeats the exported grade of {repeated_count} who have none "
                "here, so upload it before those change."
            )
        cells |= repeated_cells

    def format_cell(row_index: int, column_index: int) -> str:
        if column_index in cells_by_column:
            return cells_by_column[column_index][row_index]
        text = roster.table.rows[row_index][column_index]
        text = convert_full_width(text) if column_index in roster.id_columns else text
        return text if column_index in verbatim_indexes else escape_cell(text)

    rows = [[format_cell(row, index) for index in indexes] for row in row_indexes]
    suffix, content = sheet_format.encode_upload(roster, [header, *rows])
    return GradeSheet(f"{sheet_format.name}-upload{suffix}", content, notes)


def find_column_name(roster: Roster, titles: Iterable[str]) -> str | None:
    """Return the first of `titles` that names a grade column of `roster`."""
    columns = _get_sheet_format(roster).find_grade_columns(roster)
    return next(
        (title for title in titles if title and _find_columns_by_name(roster, columns, title)), None
    )


def _repeat_grade(cell: str, column: GradeColumn) -> str:
    """Omit a status such as "Needs Grading", which an import would reject."""
    score = parse_number(cell, prefer_thousands=(column.points or 0) >= 1000)
    if score is not None:
        return format_number(score)
    is_grade = normalize_text(cell) in _EXEMPTION_REASONS or _NON_NUMERIC_GRADE.search(cell.strip())
    return escape_cell(cell) if is_grade else ""


def choose_column(
    roster: Roster, challenges: Sequence[Challenge], column_name: str | None = None
) -> GradeColumn:
    """Select by `column_name`, else by the challenge's title, else the only assignment column."""
    exported_columns = _get_sheet_format(roster).find_grade_columns(roster)
    point_columns = [column for column in exported_columns if not column.non_point_type]
    assignment_columns = [column for column in point_columns if not column.is_possible_total]
    if column_name:
        matches = _find_columns_by_name(roster, exported_columns, column_name)
    elif len(challenges) == 1:
        matches = [column for column in exported_columns if _has_title_of(column, challenges[0])]
    else:
        matches = []
    candidates = [column for column in matches if not column.non_point_type]
    if len(candidates) == 1:
        return candidates[0]
    if not candidates and (matches or not assignment_columns):
        raise _build_no_points_error(roster, matches or exported_columns)
    if not column_name and len(assignment_columns) == 1:
        return assignment_columns[0]
    titles = [column.title for column in point_columns]
    choices = ", ".join(
        repr(column.title if titles.count(column.title) == 1 else roster.table.header[column.index])
        for column in candidates or assignment_columns
    )
    if not column_name:
        raise InputError(
            f"Specify which column of {roster.file} to fill, with --column: {choices}."
        )
    problem = "several columns" if candidates else "no column"
    raise InputError(f"{roster.file} has {problem} called {column_name!r}. Choose from {choices}.")


def _get_sheet_format(roster: Roster) -> GradeSheetFormat:
    if isinstance(roster.dialect, GradeSheetFormat):
        return roster.dialect
    *titles, last_title = sorted(lms.title for lms in SYSTEMS if lms.sheet_formats)
    raise InputError(
        f"{roster.file} is not an export of {', '.join(titles)} or {last_title}, "
        "so it has no column to fill."
    )


def _build_no_points_error(roster: Roster, columns: list[GradeColumn]) -> InputError:
    for column in columns:
        if column.non_point_type and not column.is_possible_total:
            return InputError(
                f"{roster.file} has {column.title!r} as {column.non_point_type!r}, not as points. "
                + _get_sheet_format(roster).export_advice
            )
    return InputError(
        f"{roster.file} has no column for an assignment's points. "
        "Create the assignment, then export the gradebook again."
    )


def _find_columns_by_name(
    roster: Roster, columns: list[GradeColumn], name: str
) -> list[GradeColumn]:
    """Match a title or heading exactly, else by its words, else by the id that ends the heading."""
    labels = {
        column: (column.title, roster.table.header[column.index].strip()) for column in columns
    }
    return (
        [column for column in columns if name.strip() in labels[column]]
        or [column for column in columns if split_words(name) in map(split_words, labels[column])]
        or [
            column
            for column, (_, heading) in labels.items()
            if name.isdigit() and split_words(heading)[-1] == name
        ]
    )


def _has_title_of(column: GradeColumn, challenge: Challenge) -> bool:
    """Match "Residual summary" or "Lab 2: residual summary", but not "Quiz on residual summary"."""
    title = normalize_text(re.split(r":| - ", column.title)[-1])
    return bool(title) and title in map(normalize_text, (challenge.name, challenge.spec.title))


def _build_grade_cells(
    scores: ScoresByRow, max_total: float, roster: Roster, column: GradeColumn
) -> tuple[dict[int, str], list[str]]:
    """Return the scaled grades by roster row index, and notes for the instructor."""
    cells, excused_cells, exempt_learners, changed_count = {}, {}, [], 0
    excused_cell = _get_sheet_format(roster).excused_cell
    for row, (name, score, learner_max_total) in scores.items():
        existing_cell = roster.table.rows[row][column.index]
        if reason := _EXEMPTION_REASONS.get(normalize_text(existing_cell)):
            exempt_learners.append(f"{name} ({reason})")
        elif score is None and excused_cell:
            excused_cells[row] = excused_cell
        elif score is None:
            exempt_learners.append(f"{name} (excused: exempt them in the LMS)")
        else:
            if column.points and learner_max_total:
                score *= column.points / learner_max_total
            cells[row] = format_number(score, 2)
            changed_count += _has_different_grade(existing_cell, score, column)

    scale = f"out of {format_number(column.points or max_total)}"
    if not column.points:
        scale += "; the export does not have the column's maximum, so check that it is the same"
    notes = [f"Filled {column.title!r} for {len(cells)} of {len(roster.entries)}, {scale}."]
    if changed_count:
        notes.append(f"Uploading it will change a grade already there for {changed_count} of them.")
    if column.points and (
        excess_count := sum(float(cell) > column.points for cell in cells.values())
    ):
        notes.append(
            f"It has {excess_count} above the maximum, which Moodle skips and Brightspace may cap."
        )
    if exempt_learners:
        notes.append(f"Not changed: {', '.join(exempt_learners)}.")
    return cells | excused_cells, notes


def _has_different_grade(cell: str, score: float, column: GradeColumn) -> bool:
    existing_score = parse_number(cell, prefer_thousands=(column.points or score) >= 1000)
    if existing_score is None:  # "", "-" and "Needs Grading" are not grades
        return bool(_NON_NUMERIC_GRADE.search(convert_full_width(cell).strip()))
    return abs(existing_score - score) > 0.0051
