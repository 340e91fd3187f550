"""Write the output files for a class's grades."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from judge.course.model import ClassGrades
from judge.course.roster import Roster
from judge.errors import InputError
from judge.files import write_atomically
from judge.lms.grade_sheets import build_grade_sheet
from judge.reports.class_report import write_report
from judge.reports.grades_csv import render_grades_csv


class WrittenOutputs(NamedTuple):
    paths: list[Path]
    notes: list[str]  # for the instructor


def write_outputs(
    class_grades: ClassGrades,
    output_directory: Path,
    roster: Roster | None = None,
    column: str | None = None,
    pages: bool = False,
    feedback_zip: bool = False,
    sheet_rows: Mapping[str, int] | None = None,
) -> WrittenOutputs:
    """`sheet_rows` are the `rows` of `build_grade_sheet`."""
    paths, notes = [output_directory / "grades.csv", output_directory / "report.html"], []
    write_atomically(paths[0], render_grades_csv(class_grades))
    write_report(class_grades, paths[1])
    if roster and (column or roster.system != "list"):
        try:
            sheet = build_grade_sheet(class_grades, roster, column, sheet_rows)
        except InputError as error:
            if column:
                raise
            notes.append(f"No sheet to upload was written. {error}")
        else:
            paths.append(output_directory / sheet.name)
            write_atomically(paths[-1], sheet.data)
            notes += sheet.notes
    if pages:
        from judge.reports.learner_page import write_pages

        paths.append(output_directory / "feedback")
        write_pages(class_grades, paths[-1])
    if feedback_zip:
        from judge.reports.feedback_zip import write_feedback_zip

        paths.append(output_directory / "feedback.zip")
        notes += write_feedback_zip(class_grades, paths[-1], roster)
    existing_paths = {
        *output_directory.glob("*-upload.*"),
        *output_directory.glob("feedback"),
        *output_directory.glob("feedback.zip"),
    }
    for path in sorted(existing_paths - set(paths)):
        notes.append(f"{path} is from an earlier run, and may hold old grades.")
    return WrittenOutputs(paths, notes)
