import csv
import io

import pytest

from judge.course.model import Submitter
from judge.errors import InputError
from judge.lms.grade_sheets import build_grade_sheet
from judge.reports.grades_csv import render_grades_csv
from judge.reports.outputs import write_outputs
from tests.reports.sample_class import (
    add_graded_attempt,
    build_class_grades,
    build_sign_error_result,
    build_ungraded_result,
)

CANVAS_EXPORT = """\
Student,ID,SIS User ID,SIS Login ID,Section,Quiz (77119),Homework 1 (77120),Current Score
,,,,,,Manual Posting,
    Points Possible,,,,,5.00,10.00,(read only)
"Okafor, Ada",40211,S0001,aokafor,CS 101,4.00,8.50,85.00
"Núñez, José",40212,S0002,jnunez,CS 101,3.00,,60.00
"Lin, Mei",40213,S0003,mlin,CS 101,5.00,9.00,90.00
"Berg, Ola",40214,S0004,oberg,CS 101,5.00,7.00,90.00
"Diaz, Eva",40215,S0005,ediaz,CS 101,5.00,EX,90.00
"Student, Test",40299,,a1b2,CS 101,,,
"""


def parse_rows(data, encoding="utf-8-sig", separator=","):
    return list(csv.reader(io.StringIO(data.decode(encoding), newline=""), delimiter=separator))


@pytest.fixture
def canvas_class(gradebook, tmp_path, make_roster):
    add_graded_attempt(gradebook, Submitter("40211", "canvas", "okaforada"))
    add_graded_attempt(
        gradebook, Submitter("40212", "canvas", "núñezjosé"), build_sign_error_result
    )
    add_graded_attempt(gradebook, Submitter("40214", "canvas", "bergola"), build_ungraded_result)
    add_graded_attempt(gradebook, Submitter("40215", "canvas", "diazeva"))
    add_graded_attempt(gradebook, Submitter("50000", "canvas", "linmei"))
    roster = make_roster(CANVAS_EXPORT)
    return build_class_grades(gradebook, tmp_path, roster), roster


@pytest.mark.parametrize("column", ["Homework 1", "homework 1", "77120", "Homework 1 (77120)"])
def test_canvas_upload_has_one_scaled_column_and_only_graded_rows(canvas_class, column):
    sheet = build_grade_sheet(*canvas_class, column)
    assert parse_rows(sheet.data, "utf-8") == [
        ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", "Homework 1 (77120)"],
        ["Okafor, Ada", "40211", "S0001", "aokafor", "CS 101", "10"],
        ["Núñez, José", "40212", "S0002", "jnunez", "CS 101", "2.5"],
    ]
    assert "already there for 1" in sheet.notes[1]
    assert "Diaz, Eva (excused)" in sheet.notes[2]


def test_ambiguous_column_is_reported_and_other_outputs_are_written(canvas_class, tmp_path):
    class_grades, roster = canvas_class
    outputs = write_outputs(class_grades, tmp_path, roster)
    assert [path.name for path in outputs.paths] == ["grades.csv", "report.html"]
    assert "--column: 'Quiz', 'Homework 1'" in outputs.notes[0]
    with pytest.raises(InputError, match="no column called 'Homework'"):
        build_grade_sheet(class_grades, roster, "Homework")


def test_override_without_submission_is_exported(canvas_class, gradebook, tmp_path):
    roster = canvas_class[1]
    gradebook.add_override("40213", "", 5, "a viva, with extra credit")
    sheet = build_grade_sheet(build_class_grades(gradebook, tmp_path, roster), roster, "Homework 1")
    assert parse_rows(sheet.data)[-1][1::4] == ["40213", "12.5"]
    assert "1 above the maximum" in sheet.notes[2]


def test_stale_upload_file_is_reported(canvas_class, tmp_path):
    class_grades, roster = canvas_class
    write_outputs(class_grades, tmp_path, roster, "Quiz")
    assert (
        "canvas-upload.csv is from an earlier run" in write_outputs(class_grades, tmp_path).notes[0]
    )


@pytest.mark.parametrize(
    ("points", "expected_grade"), [("1.000,00", "1000"), ("12,50", "12.5"), ("1.250E+01", "12.5")]
)
def test_column_matching_challenge_title_is_scaled_in_any_locale(
    gradebook, tmp_path, make_roster, points, expected_grade
):
    add_graded_attempt(gradebook, Submitter("1", "canvas", "okaforada"))
    roster = make_roster(
        "Student;ID;Section;Quiz (7);Lab 2: Double it (8)\n"
        f"    Points Possible;;;5,00;{points}\nOkafor, Ada;1;A;;\n"
    )
    assert (
        parse_rows(build_grade_sheet(build_class_grades(gradebook, tmp_path, roster), roster).data)[
            1
        ][-1]
        == expected_grade
    )


@pytest.mark.parametrize(
    ("header", "id_prefix"),
    [
        ("Identifier,Full name,Grade,Maximum Grade,Last modified (grade),Feedback", "Participant "),
        ("ID,Vollständiger Name,Bewertung,Bestwertung,Zuletzt geändert,Feedback", "Teilnehmer/in"),
    ],
)
def test_moodle_worksheet_preserves_other_cells(
    gradebook, tmp_path, make_roster, header, id_prefix
):
    add_graded_attempt(
        gradebook, Submitter("58213", "moodle", "Ada Okafor"), build_sign_error_result
    )
    roster = make_roster(
        f'{header}\n{id_prefix}58213,Ada Okafor,,20.00,-,"- tidy; -1 for style"\n'
        f"{id_prefix}58214,Mei Lin,9,20.00,-,\n"
    )
    assert parse_rows(
        build_grade_sheet(build_class_grades(gradebook, tmp_path, roster), roster).data
    ) == [
        header.split(","),
        [f"{id_prefix}58213", "Ada Okafor", "5", "20.00", "-", "- tidy; -1 for style"],
    ]


def test_moodle_gradebook_without_maximum_is_reported(gradebook, tmp_path, make_roster):
    add_graded_attempt(gradebook, Submitter("58213", "moodle", "Ada Okafor"))
    roster = make_roster(
        "First name,Last name,ID number,Email address,Assignment: HW 1 (Real),"
        "Course total (Real),Last downloaded from this course\n"
        "Ada,Okafor,S1,ada@example.edu,-,-,1772485200\nMei,Lin,S2,mei@example.edu,3,3,1772485200\n"
    )
    sheet = build_grade_sheet(build_class_grades(gradebook, tmp_path, roster), roster)
    assert parse_rows(sheet.data)[1:] == [["Ada", "Okafor", "S1", "ada@example.edu", "4"]]
    assert "does not have the column's maximum" in sheet.notes[0]


def test_blackboard_upload_preserves_utf16_and_tabs(gradebook, tmp_path, make_roster):
    add_graded_attempt(
        gradebook, Submitter("aokafor", "blackboard", "Ada Okafor"), build_sign_error_result
    )
    column = "Homework 1 [Total Pts: 10 Score] |551203"
    roster = make_roster(
        "Last Name\tFirst Name\tUsername\tLast Access\t"
        f"Total [Total Pts: up to 30 Score] |551200\t{column}\n"
        "Okafor\tAda\taokafor\t\t0\tNeeds Grading\nLin\tMei\tmlin\t\t9\t9\n",
        "utf-16",
    )
    sheet = build_grade_sheet(build_class_grades(gradebook, tmp_path, roster), roster)
    assert sheet.name == "blackboard-upload.xls"
    assert parse_rows(sheet.data, "utf-16", "\t") == [
        ["Last Name", "First Name", "Username", column],
        ["Okafor", "Ada", "aokafor", "2.5"],
    ]


def test_brightspace_upload_has_ids_and_end_of_line_indicator(gradebook, tmp_path, make_roster):
    add_graded_attempt(gradebook, Submitter("310442", "brightspace", "Ada Okafor"))
    column = "Homework 1 Points Grade <Numeric MaxPoints:10 Weight:5>"
    roster = make_roster(
        f"OrgDefinedId,Username,Last Name,First Name,{column},End-of-Line Indicator\n"
        "#S0001,#aokafor,Okafor,Ada,,#\n#S0002,#mlin,Lin,Mei,7,#\n"
    )
    assert parse_rows(
        build_grade_sheet(build_class_grades(gradebook, tmp_path, roster), roster).data
    ) == [
        ["OrgDefinedId", "Username", column, "End-of-Line Indicator"],
        ["#S0001", "#aokafor", "10", "#"],
    ]


def test_grades_csv_has_case_points_and_empty_ungraded_totals(canvas_class):
    header, *body = parse_rows(render_grades_csv(canvas_class[0]))
    rows_by_learner = {row[0]: dict(zip(header, row, strict=True)) for row in body}
    failed_row = rows_by_learner["40212"]
    assert (failed_row["name"], failed_row["total"], failed_row["double diagnoses"]) == (
        "Núñez, José",
        "1",
        "sign",
    )
    assert [failed_row[f"double: {case}"] for case in ("small", "zero", "secret")] == [
        "0",
        "1",
        "0",
    ]
    assert [
        (rows_by_learner[id]["status"], rows_by_learner[id]["total"]) for id in ("40213", "40214")
    ] == [
        ("missing", ""),
        ("ungraded", ""),
    ]
    assert rows_by_learner["50000"]["notes"] == "not on the roster"


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", "a;=1+1"])
def test_formula_prefixes_in_names_are_escaped(gradebook, tmp_path, name):
    add_graded_attempt(gradebook, Submitter(name, name=name))
    for separator in ",;":
        cells = [
            cell
            for row in parse_rows(
                render_grades_csv(build_class_grades(gradebook, tmp_path)), separator=separator
            )
            for cell in row
        ]
        assert not [cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@"))]
