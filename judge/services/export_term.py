"""`judge export`: merge course.yaml, compute the term's grades and fill an LMS sheet."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from judge.course.term import TermGrade
from judge.errors import InputError
from judge.files import write_atomically
from judge.lms.rosters import read_roster
from judge.services.course_edits import merge_course_file, read_course_file
from judge.services.courses import Course, load_course
from judge.services.exports import ExportFile, build_term_export, choose_term_columns
from judge.services.gradebooks import has_gradebook, open_database
from judge.services.stored_rosters import format_ids
from judge.services.term_grades import compute_term_grades


def export_term(
    course_path: Path,
    output_directory: Path,
    database_url: str | None,
    export_type: str,
    sheet_path: Path | None,
) -> ExportFile:
    """The filled copy of `sheet_path` is written to `output_directory`."""
    spec, roster = read_course_file(course_path)
    sheet = read_roster(sheet_path) if sheet_path else None
    notes = []
    with ExitStack() as stack:
        if not has_gradebook(output_directory, database_url):
            problem = f"There is no gradebook in {output_directory}"
            if sheet:
                raise InputError(f"{problem}. Give the course's --out.")
            notes.append(f"{problem}, so nobody has submitted. If they have, give its --out.")
            output_directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        database = stack.enter_context(open_database(output_directory, database_url))
        notes += merge_course_file(database, course_path, spec, roster)
        course = load_course(database)
        if sheet:
            choose_term_columns(course, sheet)  # raises before the term is graded
        term_grades = compute_term_grades(course)
        notes += _iter_warnings(course, term_grades)
        if sheet:
            upload = build_term_export(course, term_grades, "sheet", sheet)
            write_atomically(output_directory / upload.name, upload.content)
            notes += [*upload.notes, f"Wrote {output_directory / upload.name}."]
        return build_term_export(course, term_grades, export_type)._replace(notes=notes)


def _iter_warnings(course: Course, term_grades: Sequence[TermGrade]) -> Iterator[str]:
    for name, assignment in course.assignments.items():
        if ungraded_learners := [
            grade.learner for grade in term_grades if grade.assignments[name].status == "ungraded"
        ]:
            yield f"{name} is not fully graded for {format_ids(ungraded_learners)}: no percent yet."
        if unmatched_ids := [
            id for id, learners in assignment.links.learners.items() if not learners
        ]:
            yield f"{name} has submissions that match no learner: {format_ids(unmatched_ids)}."
