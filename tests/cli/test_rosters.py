"""Rosters, gradebook exports and deadlines through `judge grade`. All learners are invented."""

import csv
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from judge.cli.main import main
from tests.course.classes import HALF, RIGHT, SPEC, write_folder

SINGLE_SUBMISSION = {"ada/double.py": RIGHT}
TWO_SUBMISSIONS = {**SINGLE_SUBMISSION, "mei/double.py": RIGHT}


@pytest.fixture
def run_grade(tmp_path, monkeypatch, grader):
    """Return a function that grades `files`. The challenge is worth 10 points."""
    monkeypatch.chdir(write_folder(tmp_path, {"challenges/double/challenge.yaml": SPEC}))

    def run_grade(files, roster=None, policy=None, column=None, exit_code=0):
        write_folder(Path("class"), files)
        args = ["grade", "class", "-c", "double", "--format", "json"]
        args += [
            "--sandbox",
            grader.backend_name,
            "--no-repair",
            "--jobs",
            "1",
            *(["--column", column] if column else []),
        ]
        for option, name, text in (("--roster", "r.csv", roster), ("--policy", "p.yaml", policy)):
            if text is not None:
                Path(name).write_text(text, encoding="utf-8")
                args += [option, name]
        result = CliRunner().invoke(main, args)
        assert result.exit_code == exit_code, result.output
        return result

    return run_grade


def get_totals(result):
    return {entry["learner"]: entry["total"] for entry in json.loads(result.stdout)["marks"]}


def read_upload():
    """Return the last column of the upload sheet that is not Brightspace's end marker."""
    [path] = Path("grades").glob("*-upload.csv")
    rows = list(csv.reader(path.read_text(encoding="utf-8-sig").splitlines()))
    return [row[-2 if "brightspace" in path.name else -1] for row in rows]


def build_export(system, *headings):
    identity_headings, identity = {
        "blackboard": ("Last Name,First Name,Username,Last Access", "Okafor,Ada,ada,"),
        "brightspace": ("OrgDefinedId,Username", "#S1,#ada"),
        "canvas": ("Student,ID,SIS Login ID,Section", "Ada Okafor,1,ada,A"),
        "moodle": ("First name,Last name,Email address", "Ada,Okafor,ada@example.edu"),
    }[system]
    return f"{identity_headings},{','.join(headings)}\n{identity}\n"


@pytest.mark.parametrize(
    ("system", "template", "total_heading"),
    [
        ("blackboard", "{} [Total Pts: 10 Score] |5", "Total [Total Pts: up to 20 Score] |1"),
        ("brightspace", "{} Points Grade <Numeric MaxPoints:10>", "Total Subtotal Numerator"),
        ("canvas", "{} (5)", "Total Current Score"),
        ("moodle", "Assignment: {} (Real)", "Course total (Real)"),
    ],
)
def test_assignment_titled_like_a_total_is_selectable(run_grade, system, template, total_heading):
    titles = ["Running Total", "Subtotal of sales", "Grand total", "Lab 1"]
    roster = build_export(system, total_heading, *map(template.format, titles))
    assert (
        f"--column: {', '.join(map(repr, titles))}." in run_grade(SINGLE_SUBMISSION, roster).stderr
    )
    assert not list(Path("grades").glob("*-upload.*"))
    for title in titles:
        run_grade(SINGLE_SUBMISSION, roster, column=title)
        assert read_upload() == [template.format(title), "10"]
    assert (
        "no column called"
        in run_grade(SINGLE_SUBMISSION, roster, column=total_heading, exit_code=2).stderr
    )


def test_possible_moodle_category_total_is_filled_only_by_name(run_grade):
    roster = build_export("moodle", "Week 1: Labs total (Real)", "Assignment: HW 1 (Real)")
    run_grade(SINGLE_SUBMISSION, roster)
    assert read_upload()[0] == "Assignment: HW 1 (Real)"
    run_grade(SINGLE_SUBMISSION, roster, column="Labs total")
    assert read_upload()[0] == "Week 1: Labs total (Real)"


def test_assignment_not_exported_as_points_reports_its_grade_type(run_grade):
    for system, heading, grade_type, advice in [
        ("moodle", "Assignment: HW 1 (Percentage)", "Percentage", '"Real"'),
        ("moodle", "Assignment: HW 1 (Letter)", "Letter", '"Real"'),
        ("brightspace", "HW 1 Grade Symbol <Selectbox MaxPoints:1>", "Grade Symbol", "Points"),
        ("blackboard", "HW 1 [Total Pts: 0 Text] |5", "Text", '"Score"'),
    ]:
        for column, exit_code in ((None, 0), ("HW 1", 2)):
            roster = build_export(system, heading)
            message = run_grade(
                SINGLE_SUBMISSION, roster, column=column, exit_code=exit_code
            ).stderr
            assert f"'HW 1' as '{grade_type}', not as points" in message
            assert advice in message


def test_non_point_match_does_not_fall_back_to_another_column(run_grade):
    headings = ["Double [Total Pts: 0 Text] |5", "Lab 1 [Total Pts: 10 Score] |6"]
    assert (
        "'Double' as 'Text'"
        in run_grade(SINGLE_SUBMISSION, build_export("blackboard", *headings)).stderr
    )
    assert not list(Path("grades").glob("*-upload.*"))


def test_points_column_is_selected_among_several_display_types(run_grade):
    headings = [f"Assignment: HW 1 ({name})" for name in ("Percentage", "Real", "Letter")]
    for column in (None, "HW 1"):
        run_grade(SINGLE_SUBMISSION, build_export("moodle", *headings), column=column)
        assert read_upload() == ["Assignment: HW 1 (Real)", "10"]


def test_existing_grades_are_parsed_like_points_possible(run_grade):
    for maximum, existing_grade, expected_score, expected_warning in [
        ("1,000.00", "1,000.00", "500", True),
        ("2.000,00", "1.000,00", "1000", False),
        ("2\u202f000,00", "1\u202f000,00", "1000", False),
        ("20,000.00", "10,000", "10000", False),
        ("2'000.00", "1'500.00", "1000", True),
        ("10", "5.001", "5", False),
        ("10", "B+", "5", True),
        ("10", "-1", "5", True),
        ("10", "-", "5", False),
    ]:
        roster = (
            f'Student,ID,SIS Login ID,Section,HW 1 (311)\nPoints Possible,,,,"{maximum}"\n'
            f'"Okafor, Ada",40211,ada,A,"{existing_grade}"\n'
        )
        result = run_grade({"ada/double.py": HALF}, roster)
        actual = read_upload()[1], "will change a grade" in result.stderr
        assert actual == (expected_score, expected_warning), existing_grade


def test_canvas_maximum_is_read_under_any_label_and_must_be_a_number(run_grade):
    roster = "Student,ID,SIS Login ID,Section,HW (5)\nMögliche Punkte,,,,20\nAda O,1,ada,A,\n"
    run_grade(SINGLE_SUBMISSION, roster)
    assert read_upload() == ["HW (5)", "20"]
    roster = roster.replace("Mögliche Punkte,,,,20", "Points Possible,,,,#REF!")
    assert "is '#REF!', which is not a number" in run_grade(SINGLE_SUBMISSION, roster).stderr


def test_roster_without_header_is_rejected_for_every_separator(run_grade):
    for separator in ",;\t|:":
        roster = f"ada{separator}Ada Okafor\nmei{separator}Mei Lin\n"
        assert "has no header" in run_grade(TWO_SUBMISSIONS, roster, exit_code=2).stderr


def test_rows_that_are_not_learners_are_skipped(run_grade):
    for roster in [
        "Last Name,First Name,Email Address,HW 1\nDate,,,02-Mar-26\nPoints,,,10\n"
        "Date,Ada,ada@example.edu,\nLin,Mei,mei@example.edu,\nClass average,,,8\n",
        "Username,HW 1\nDue date,2026-03-02\nMax points,10\nada,\nmei,\n",
        "ada;\nmei;\n",
        "ada\nmei\nExported: 2 March\n",
    ]:
        assert get_totals(run_grade(TWO_SUBMISSIONS, roster)) == {"ada": 10, "mei": 10}, roster


def test_username_that_equals_a_metadata_label_is_a_learner(run_grade):
    assert get_totals(run_grade(SINGLE_SUBMISSION, "Username\ndate\nada\n")) == {
        "ada": 10,
        "date": None,
    }


def test_exports_escape_control_characters(run_grade):
    run_grade(
        SINGLE_SUBMISSION, "Student,ID,SIS Login ID,Section,HW (5)\nAda \x1b[31mOkafor,1,ada,A,\n"
    )
    for name in ("grades.csv", "canvas-upload.csv"):
        assert rb"Ada \x1b[31mOkafor" in Path("grades", name).read_bytes()


def test_groups_column_may_list_several_groups(run_grade):
    files = {
        "Team 3_412_assignsubmission_file/double.py": RIGHT,
        "Red, White_413_assignsubmission_file/double.py": HALF,
        "Team 12_414_assignsubmission_file/double.py": HALF,
    }
    roster = (
        'Username,Groups\nada,Team 3\nmei,"Lab A, Team 3"\nola,"Lab A, Red, White"\n'
        'eva,"1, 2"\nben,Team 30\nkim,Lab B\nkim,Team 3\nzoe,"Red, White"\n'
    )
    expected = {"ada": 10, "mei": 10, "kim": 10, "ola": 5, "zoe": 5}
    expected |= {"eva": None, "ben": None, "414": 5}  # nobody is in Team 12
    assert get_totals(run_grade(files, roster)) == expected


def test_policy_extension_applies_to_one_of_several_groups(run_grade):
    files = {f"HW_{id}_attempt_2026-03-03-09-00-00_double.py": RIGHT for id in ("ada", "mei")}
    roster = 'Username,Groups\nada,"Lab A, Team 3"\nmei,"Lab B, Team 3"\n'
    policy = POLICY + "extensions: {Lab A: 1 day}"
    assert get_totals(run_grade(files, roster, policy)) == {"ada": 10, "mei": 9}


@pytest.mark.parametrize(
    ("settings", "expected_totals"),
    [
        ("deadline: 2026-10-31 23:59", {"2026-11-01-23-30": 9, "2026-11-02-00-01": 8}),
        ("deadline: 2026-03-07 23:59", {"2026-03-08-23-59": 9, "2026-03-09-00-30": 8}),
        ("deadline: 2026-10-31 12:00-04:00", {"2026-11-01-12-00": 9, "2026-11-01-12-01": 8}),
        ("deadline: 2026-10-31\ngrace: 1 day", {"2026-11-01-23-30": 10, "2026-11-02-00-01": 8}),
        ("deadline: 2026-10-31 12:00-04:00\nextensions: {u0: 1d}", {"2026-11-01-11-30": 10}),
    ],
)
def test_late_day_ends_at_the_deadlines_wall_clock_time(run_grade, settings, expected_totals):
    files = {
        f"HW_u{index}_attempt_{time}-00_double.py": RIGHT
        for index, time in enumerate(expected_totals)
    }
    policy = f"timezone: America/New_York\npenalty: {{per_day: 10%}}\n{settings}"
    totals = get_totals(run_grade(files, policy=policy))
    assert list(totals.values()) == list(expected_totals.values())


POLICY = "deadline: 2026-03-02 23:59\ntimezone: UTC\npenalty: {per_day: 10%}\n"
MOODLE_FILES = {"Ada Okafor_58213_assignsubmission_file/double.py": RIGHT}
EXTENSION_STATUS = (
    "Submitted for grading - Extension granted until: Thursday, 5 March 2026, 11:59 PM"
)


def build_worksheet(*cells, heading="Status", group=""):
    lines = [
        f"Identifier,Full name,Email address,Group,{heading},Grade,Maximum Grade,"
        "Last modified (submission)"
    ]
    for index, (name, cell) in enumerate(zip(("Ada Okafor", "Mei Lin"), cells, strict=False)):
        lines.append(
            f'Participant {58213 + index},{name},{name[:3].lower()}@example.edu,{group},"{cell}",,'
            '10.000,"Wednesday, 4 March 2026, 9:00 PM"'
        )
    return "\n".join(lines)


def test_moodle_extension_is_applied_changed_and_withdrawn(run_grade):
    for heading, cell, expected_total in [
        ("Status", EXTENSION_STATUS, 10),
        ("Status", "Submitted for grading - 1 day 21 hours late", 8),
        ("Extension due date", "Thursday, 5 March 2026, 11:59 PM", 10),
        ("Extension due date", "Tuesday, 3 March 2026, 11:59 PM", 9),
        ("Extension due date", "Sunday, 1 March 2026, 11:59 PM", 8),
        (
            "Status",
            "Entwurf - Verlängertes Abgabeende bis: Freitag, 6. März 2026, 23:59 -  - ",
            10,
        ),
        ("Status", "Draft - Assignment is overdue by: 2 days 3 hours", 8),
        ("Statut", "Remis\nProlongation accordée jusqu'au : jeudi 5 mars 2026, 23:59\n", 10),
    ]:
        result = run_grade(MOODLE_FILES, build_worksheet(cell, heading=heading), POLICY)
        assert get_totals(result) == {"58213": expected_total}, cell
    assert "extensions in r.csv for Ada Okafor" in result.stderr
    assert "due 2026-03-05 23:59" in CliRunner().invoke(main, ["history", "58213"]).stdout
    assert ",10,10.000," in Path("grades/moodle-worksheet-upload.csv").read_text("utf-8")


def test_moodle_extension_is_per_member_and_persists(run_grade):
    files = {"Team 3_412_assignsubmission_file/double.py": RIGHT}
    worksheet = build_worksheet(EXTENSION_STATUS, "Submitted for grading", group="Team 3")
    assert get_totals(run_grade(files, worksheet, POLICY)) == {"58213": 10, "58214": 8}
    roster = "Email,Groups\nada@example.edu,Team 3\nmei@example.edu,Team 3\n"
    assert get_totals(run_grade(files, roster)) == {"ada@example.edu": 10, "mei@example.edu": 8}


def test_ambiguous_moodle_extension_is_rejected_if_deadline_is_set(run_grade):
    worksheet = build_worksheet("Submitted - Extension granted until: 5/3/2026 23:59")
    assert get_totals(run_grade(MOODLE_FILES, worksheet)) == {"58213": 10}
    message = run_grade(MOODLE_FILES, worksheet, POLICY, exit_code=2).stderr
    assert "the extension for Ada Okafor" in message
    assert "either number could be the month" in message
