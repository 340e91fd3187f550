"""Export an assignment's or a term's grades, as one file in memory or to the output directory.

The report modules are imported on use, so that they do not delay the start of grading.
"""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from judge.course.model import ClassGrades, RosterEntry, Submitter
from judge.course.roster import Roster
from judge.course.score_changes import collect_scores
from judge.course.term import TermGrade
from judge.errors import InputError
from judge.files import create_private_directory
from judge.lms import grade_sheets
from judge.lms.interface import GradeColumn
from judge.lms.rosters import match_roster
from judge.services import runs
from judge.services.courses import Assignment, Course
from judge.services.lookup import LearnerLookup
from judge.services.stored_rosters import format_ids
from judge.services.term_grades import compute_assignment_grades
from judge.storage.gradebook import Gradebook


class ExportFile(NamedTuple):
    name: str
    content: bytes
    notes: Sequence[str] = ()  # for the instructor


def build_export(
    class_grades: ClassGrades, export_type: str, roster: Roster, column: str | None = None
) -> ExportFile:
    """`export_type` is "grades", "report", "sheet" or "feedback"."""
    from judge.reports.class_report import render_report
    from judge.reports.feedback_zip import write_feedback_zip
    from judge.reports.grades_csv import render_grades_csv

    match export_type:
        case "grades":
            return ExportFile("grades.csv", render_grades_csv(class_grades))
        case "report":
            return ExportFile("report.html", render_report(class_grades).encode())
        case "sheet":
            sheet = grade_sheets.build_grade_sheet(class_grades, roster, column)
            return ExportFile(sheet.name, sheet.data, sheet.notes)
        case "feedback":
            with tempfile.TemporaryDirectory() as directory:
                path = Path(directory, "feedback.zip")
                write_feedback_zip(class_grades, path, roster)
                return ExportFile(path.name, path.read_bytes())
    raise ValueError(f"Unknown export_type {export_type!r}.")


def build_term_export(
    course: Course, term_grades: Sequence[TermGrade], export_type: str, sheet: Roster | None = None
) -> ExportFile:
    """`export_type` is "csv", "json" or "sheet", which fills `sheet` or else the roster."""
    from judge.reports.term_report import render_term_csv, render_term_json

    match export_type:
        case "csv":
            return ExportFile("term.csv", render_term_csv(course.spec, term_grades))
        case "json":
            return ExportFile("term.json", render_term_json(term_grades))
        case "sheet":
            return _build_term_sheet(course, term_grades, sheet)
    raise ValueError(f"Unknown export_type {export_type!r}.")


def find_assignment_column(assignment: Assignment, sheet: Roster) -> str | None:
    """Return the assignment's `column`, or else its title or name if `sheet` has that column."""
    return assignment.spec.column or grade_sheets.find_column_name(
        sheet, (assignment.spec.title, assignment.name)
    )


def match_sheet_rows(sheet: Roster, entries: Iterable[RosterEntry]) -> dict[str, int]:
    """Return the row of `sheet` for each of another roster's `entries` that has one, by id."""
    submitters = [
        Submitter(entry.id, "web", entry.name, entry.email, entry.aliases) for entry in entries
    ]
    rows = {}
    for submitter in submitters:
        # An address is compared first: the two files' numeric ids can be of different types.
        if submitter.email and len(matches := sheet.find_by_id(submitter.email)) == 1:
            rows[submitter.id] = matches[0].row
    used_rows = set(rows.values())
    for id, matched_entries in match_roster(sheet, submitters).entries.items():
        if len(matched_entries) == 1 and matched_entries[0].row not in used_rows:
            rows.setdefault(id, matched_entries[0].row)
    return rows


def write_run_outputs(
    gradebook: Gradebook,
    run: runs.GradingRun,
    class_grades: ClassGrades,
    roster: Roster | None,
    sheet_rows: dict[str, int] | None = None,
) -> list[str]:
    """Write the files that `run` requests. Return notes for the instructor."""
    from judge.reports.outputs import write_outputs

    directory = runs.get_output_directory(gradebook)
    create_private_directory(directory)
    outputs = write_outputs(
        class_grades, directory, roster, run.column, run.pages, run.feedback_zip, sheet_rows
    )
    return [*outputs.notes, f"Wrote {', '.join(map(str, outputs.paths))}."]


def write_assignment_outputs(
    assignment: Assignment, run: runs.GradingRun, class_grades: ClassGrades
) -> list[str]:
    """Like `write_run_outputs`. The sheet to fill is the run's roster, or else the course's."""
    gradebook = assignment.gradebook
    own_sheet = runs.read_run_roster(gradebook, run)
    sheet = own_sheet or assignment.course.roster
    if sheet is None or (sheet.system == "list" and not run.column):
        return write_run_outputs(gradebook, run, class_grades, sheet)
    column = run.column or find_assignment_column(assignment, sheet)
    if own_sheet:
        rows = match_sheet_rows(own_sheet, _list_entries(assignment.course))
        return write_run_outputs(gradebook, replace(run, column=column), class_grades, sheet, rows)
    # The roster's only grade column may be another assignment's, so there is no default.
    try:
        if column is None:
            raise InputError(f"{sheet.file} has no column {assignment.title!r}: set `column`.")
        grade_sheets.choose_column(sheet, class_grades.challenges, column)
    except InputError as error:
        if run.column:
            raise
        notes = write_run_outputs(gradebook, run, class_grades, None)
        return [f"No sheet to upload was written. {error}", *notes]
    return write_run_outputs(gradebook, replace(run, column=column), class_grades, sheet)


def rewrite_outputs(gradebook: Gradebook, lookup: LearnerLookup) -> list[str]:
    """Update the last run's files after an adjustment, so that no stale sheet is uploaded."""
    run = runs.get_last_run(gradebook)
    if not (run.challenges or run.scores):  # only the site has used this gradebook
        return []
    try:
        if lookup.assignment:
            class_grades = compute_assignment_grades(lookup.assignment)
            notes = write_assignment_outputs(lookup.assignment, run, class_grades)
        else:
            roster = runs.read_run_roster(gradebook, run)
            # The roster may have been exported again since the run, in another order.
            run = runs.apply_roster(run, gradebook, roster) if roster else run
            class_grades = run.compute_class_grades(gradebook, lookup.challenges)
            notes = write_run_outputs(gradebook, run, class_grades, roster)
    except InputError as error:
        raise InputError(
            f"The change is recorded, but the reports were not updated: {error} "
            "Run `judge grade` again."
        ) from None
    # The next run must not list this adjustment as a score change.
    learner, scores = lookup.enrollment.learner, collect_scores(class_grades)
    adjusted_scores = {learner: scores[learner]} if learner in scores else {}
    replace(run, scores=run.scores | adjusted_scores).save_to(gradebook)
    return notes


def choose_term_columns(
    course: Course, sheet: Roster | None
) -> tuple[Roster, dict[str, GradeColumn]]:
    """Return the sheet to fill, and its columns by assignment name. This needs no grades."""
    if not (sheet := sheet or course.roster):
        raise InputError("The course has no roster, so there is no sheet to fill.")
    columns, names_by_index = {}, dict[int, str]()
    for name, assignment in course.assignments.items():
        column_name = find_assignment_column(assignment, sheet)
        if column_name is None and len(course.assignments) > 1:
            continue
        column = columns[name] = grade_sheets.choose_column(
            sheet, list(assignment.challenges.values()), column_name
        )
        if (other_name := names_by_index.setdefault(column.index, name)) != name:
            raise InputError(
                f"Both {other_name} and {name} match {column.title!r} in {sheet.file}. "
                "Give each its own `column`."
            )
    if not columns:
        raise InputError(_describe_omitted_columns(sheet, course.assignments))
    return sheet, columns


def _describe_omitted_columns(sheet: Roster, names: Iterable[str]) -> str:
    return f"{sheet.file} has no column for {', '.join(names)}. Set each one's `column`."


def _build_term_sheet(
    course: Course, term_grades: Sequence[TermGrade], own_sheet: Roster | None
) -> ExportFile:
    sheet, columns_by_name = choose_term_columns(course, own_sheet)
    if own_sheet:
        rows = match_sheet_rows(sheet, _list_entries(course))
    else:
        rows = {
            grade.learner: grade.roster_entry.row
            for grade in term_grades
            if grade.roster_entry and sheet.has_row(grade.roster_entry)
        }
    columns = []
    for name, column in columns_by_name.items():
        scores = {
            rows[grade.learner]: grade_sheets.SheetScore(
                grade.name or grade.learner, score.total, score.max_total
            )
            for grade in term_grades
            if grade.learner in rows
            and ((score := grade.assignments[name]).total is not None or score.status == "excused")
        }
        max_total = max((grade.assignments[name].max_total for grade in term_grades), default=0)
        columns.append((column, scores, max_total))
    filled_sheet = grade_sheets.fill_columns(sheet, columns)
    notes = list(filled_sheet.notes)
    if omitted_names := [name for name in course.assignments if name not in columns_by_name]:
        notes.append(_describe_omitted_columns(sheet, omitted_names))
    if absent_learners := [grade.learner for grade in term_grades if grade.learner not in rows]:
        notes.append(f"{sheet.file} has no row for {format_ids(absent_learners)}.")
    return ExportFile(filled_sheet.name, filled_sheet.data, notes)


def _list_entries(course: Course) -> list[RosterEntry]:
    return [
        replace(enrollment.roster_entry or RosterEntry(learner, enrollment.name), id=learner)
        for learner, enrollment in course.enrollments.items()
    ]
