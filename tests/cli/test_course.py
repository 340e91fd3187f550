"""A term through the CLI. Every expected grade is worked out in a comment."""

import csv
import io
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest
from msgspec.structs import replace

from judge.course.definition import AssignmentSpec
from judge.course.model import Attempt
from judge.errors import InputError
from judge.services import course_edits
from judge.services.courses import load_course
from judge.services.gradebooks import open_database
from judge.services.term_grades import compute_assignment_grade, compute_term_grades
from tests.course.classes import set_extension
from tests.course.course_files import (
    ROSTER,
    build_answer,
    export_learners,
    grade_totals,
    run_judge,
    write_challenge,
    write_file,
    write_timed_answer,
)
from tests.manual_points import set_manual_points

REPOSITORY = Path(__file__).parents[2]
COURSE = """\
format: 1
timezone: America/New_York
roster: roster.csv
slip_days: 3
categories:
  homework: {weight: 60, drop_lowest: 1}
  exam: {weight: 30}
  project: {weight: 10}
letter_grades: {A: 90, B: 80, C: 70, F: 0}
defaults:
  penalty: {per_day: 10%}
assignments:
  hw2:
    title: Homework 2
    category: homework
    challenges: [triple]
    deadline: 2020-03-09 23:59
    sections: {B: {deadline: 2020-03-11 23:59}}
  hw1:
    category: homework
    challenges: [./double]
    deadline: 2020-03-02 23:59
    closes: 2020-03-08 23:59
    column: Week one
  hw3: {category: homework, challenges: [double], deadline: 2020-03-16, excused: [ben]}
  exam: {category: exam, challenges: [triple], deadline: 2020-04-01}
  project: {category: project, challenges: [double], deadline: 2099-01-01}
"""


@pytest.fixture(autouse=True)
def course_directory(tmp_path, monkeypatch):
    (tmp_path / "course").mkdir()
    monkeypatch.chdir(tmp_path / "course")
    for name in ("double", "triple"):
        write_challenge(name)
    write_file("roster.csv", ROSTER)
    write_file("course.yaml", COURSE)


def grade_assignment(name, *arguments):
    return grade_totals(name, "--course", "course.yaml", "--assignment", name, *arguments)


def edit_course(old_text, new_text):
    text = Path("course.yaml").read_text()
    assert old_text in text
    write_file("course.yaml", text.replace(old_text, new_text))


def get_totals(learner):
    return {name: score["total"] for name, score in learner["assignments"].items()}


def write_term():
    for directory, learner, challenge, score, time in [
        ("hw1", "ada", "double", 10, "2020-03-04-12-00"),  # 2 days late
        ("hw2", "ada", "triple", 10, "2020-03-12-12-00"),  # 3 days late
        ("hw3", "ada", "double", 5, "2020-03-16-23-59"),
        ("exam", "ada", "triple", 9, "2020-04-01-10-00"),
        ("hw1", "ben", "double", 6, "2020-03-01-12-00"),
        ("hw1", "ben", "double", 10, "2020-03-09-12-00"),  # after it closed
        ("hw2", "ben", "triple", 8, "2020-03-11-12-00"),  # on time for section B
        ("exam", "ben", "triple", 7, "2020-04-01-10-00"),
    ]:
        write_timed_answer(directory, learner, challenge, score, time)


def test_term_grades(database_url):
    write_term()
    options = ("--database", database_url) if database_url else ()
    assert grade_assignment("hw2", *options) == {"ada": 10, "ben": 8, "cy": None}
    for name in ("hw1", "hw3", "exam"):
        grade_assignment(name, *options)
    ada, ben, cy = export_learners(*options).values()

    # hw1 is due first and takes 2 slip days. hw2 takes the last, and loses 10% for each of 2 days.
    assert get_totals(ada) == {"hw2": 8, "hw1": 10, "hw3": 5, "exam": 9, "project": None}
    assert [score["slip_days"] for score in ada["assignments"].values()] == [1, 2, 0, 0, 0]
    # hw3 is dropped: homework is 90 and the exam 90. The project is not due, so it has no weight.
    assert (ada["percent"], ada["letter"], ada["slip_days_left"]) == (90, "A", 0)
    assert ada["categories"] == {"homework": 90, "exam": 90, "project": None}
    # hw3 is excused, so hw1 is dropped: (60 * 80 + 30 * 70) / 90.
    assert get_totals(ben) == {"hw2": 8, "hw1": 6, "hw3": None, "exam": 7, "project": None}
    assert (ben["percent"], ben["letter"], ben["slip_days_left"]) == (76.666667, "C", 3)
    assert get_totals(cy) == {"hw2": 0, "hw1": 0, "hw3": 0, "exam": 0, "project": None}
    assert (cy["percent"], cy["letter"]) == (0, "F")

    # hw2's files were written when ada still had 3 slip days.
    with Path("grades/hw2/grades.csv").open(encoding="utf-8-sig") as file:
        assert [row["total"] for row in csv.DictReader(file)] == ["8", "8", ""]
    table = run_judge("export", "--course", "course.yaml", *options).stdout
    rows = list(csv.DictReader(io.StringIO(table)))
    assert [row["learner"] for row in rows] == ["ada", "ben", "cy"]
    assert [(row["percent"], row["hw3 status"]) for row in rows] == [
        ("90", "graded, dropped"),
        ("76.666667", "excused"),
        ("0", "missing"),
    ]


def test_adjustments_stay_in_their_assignment_after_the_course_moves(tmp_path, monkeypatch):
    for name in ("hw1", "hw3"):
        write_file(f"{name}/ada.py", build_answer("double", 4))
        grade_assignment(name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.chdir(shutil.move("course", "moved"))
    assert "Give --assignment" in run_judge("history", "ada", exit_code=2).stderr
    assert "'hw1'" in run_judge("history", "ada", "--assignment", "hw11", exit_code=2).stderr
    run_judge("override", "Ada Okafor", "9", "--reason", "oral", "--assignment", "hw1")
    run_judge("override", "cy", "2", "--reason", "on paper", "--assignment", "exam")
    run_judge("comment", "ada", "Well done", "--assignment", "hw3", "--course", "course.yaml")
    history = run_judge("history", "ada", "--assignment", "hw1").stdout
    assert "9/10" in history and "Well done" not in history
    assert "overridden: oral" in Path("grades/hw1/grades.csv").read_text()
    learners = export_learners()
    assert [get_totals(learners["ada"])[name] for name in ("hw1", "hw3")] == [9, 4]
    assert get_totals(learners["cy"])["exam"] == 2
    assert "--course" in run_judge("grade", "hw1", "-c", "double", exit_code=2).stderr


def test_ungraded_work_leaves_the_percent_null():
    write_challenge("essay", "questions:\n  why: {title: Why, manual: true, points: 10}\n")
    edit_course("exam, challenges: [triple]", "exam, max_slip_days: 0, challenges: [essay]")
    write_timed_answer("exam", "ada", "essay", 10, "2020-04-02-10-00")
    assert grade_assignment("exam")["ada"] is None
    with open_database(Path("grades")) as database:
        assignments = load_course(database).assignments
        attempt = Attempt("ben", ("double",), datetime.now(UTC))
        files = {"double.py": build_answer("double", 10).encode()}
        project = assignments["project"]
        project.gradebook.add_attempt(project.get_submitter("ben"), attempt, files)
        assert [learner["percent"] for learner in export_learners().values()] == [None, None, 0]
        set_manual_points(assignments["exam"].gradebook, 1, "essay", "why", 5)
    run_judge("grade", "--course", "course.yaml")
    ada, ben, _ = export_learners().values()
    # (10 + 5) less 10% for a day is 13.5 of 20, and 30 * 67.5 / 90 is 22.5.
    exam = ada["assignments"]["exam"]
    assert (exam["total"], exam["max_total"], ada["percent"]) == (13.5, 20, 22.5)
    assert ben["percent"] == 10  # only the project, which counts once it is submitted


def test_file_and_site_edits_are_merged():
    with open_database(Path("grades")) as database:
        course_edits.adopt_course(database, Path("course.yaml"))
        set_extension(database.get_gradebook("hw1"), "cy", "2 days")
        course_edits.update_assignment(
            database,
            "hw3",
            lambda spec: replace(spec, deadline="2020-03-20", excused=["ben", "cy"]),
        )
        new_assignment = AssignmentSpec(challenges=["double"], category="homework")
        course_edits.update_assignment(database, "hw4", lambda _: new_assignment)
        course_edits.save_learner(database, "dee", "Dee Park", section="B")
        course_edits.save_learner(database, "ada", "Ada Okafor", "ada@example.edu", "B", "Team 1")
        course_edits.remove_learner(database, "ben")
        with pytest.raises(InputError, match="already belongs to Cy Marsh"):
            course_edits.save_learner(database, "eve", email="cy@example.edu")
        assert list(export_learners()) == ["ada", "cy", "dee"]

        edit_course("2020-03-16, excused: [ben]", "2020-03-17, excused: [ada]")
        edit_course("    column:", "    extensions: {ada: 1 day}\n    column:")
        write_file("roster.csv", ROSTER.replace("Ada Okafor", "Ada N. Okafor") + "eve,Eve Li,,A,\n")
        notes = run_judge("export", "--course", "course.yaml").stderr
        assert "hw3: deadline was changed both in course.yaml and on the site" in notes
        assert "(2020-03-17) replaces the site's (2020-03-20)" in notes
        course = load_course(database)
        assert list(course.enrollments) == ["ada", "cy", "dee", "eve"]
        ada = course.enrollments["ada"]
        assert (ada.name, ada.sections) == ("Ada N. Okafor", {"B"})
        assignments = course.spec.assignments
        assert assignments["hw1"].extensions == {"ada": "1 day", "cy": "2 days"}
        assert assignments["hw3"].excused == ["ada", "cy"] and "hw4" in assignments
        assert "changed both" not in run_judge("export", "--course", "course.yaml").stderr
        assert database.get_revision() == course.revision


def test_work_follows_the_person_when_the_roster_changes():
    write_file("hw1/ada.py", build_answer("double", 7))
    write_file("hw1/dee.py", build_answer("double", 6))
    write_file("hw3/Team 1/double.py", build_answer("double", 8))
    for name in ("hw1", "hw3"):
        grade_assignment(name)
    assert "match no learner: dee" in run_judge("export", "--course", "course.yaml").stderr

    write_file("roster.csv", ROSTER.replace("Ada Okafor,ada@", "Zoe Quinn,zoe@"))
    refusal = run_judge("export", "--course", "course.yaml", exit_code=2).stderr
    assert "gives the id ada to Zoe Quinn" in refusal

    # Another export: other ids, other groups and a learner who enrolled late.
    write_file(
        "roster.csv",
        """\
        Student ID,Name,Email,Team
        101,Ada Okafor,ada@example.edu,Team 2
        103,Cy Marsh,cy@example.edu,Team 1
        104,Dee Park,dee@example.edu,
        """,
    )
    run_judge("grade", "--course", "course.yaml")
    totals = {id: get_totals(learner) for id, learner in export_learners().items()}
    assert {id: (total["hw1"], total["hw3"]) for id, total in totals.items()} == {
        "104": (6, 0),
        "ada": (7, 8),
        "cy": (0, 0),
    }


def test_assignment_with_work_cannot_become_another():
    write_file("hw3/ada.py", build_answer("double", 8))
    grade_assignment("hw3")
    edit_course("[double], deadline: 2020", "[triple], deadline: 2020")
    assert "another name" in run_judge("export", "--course", "course.yaml", exit_code=2).stderr


def test_nbgrader_assignment_is_selected_by_name():
    for name, score in (("hw3", 3), ("ps1", 9)):
        write_file(f"submitted/ada/{name}/double.py", build_answer("double", score))
    arguments = ("submitted", "--course", "course.yaml", "--assignment")
    assert grade_totals(*arguments, "hw3")["ada"] == 3
    assert grade_totals(*arguments, "hw1", "--assignment", "ps1")["ada"] == 9


def test_moodle_worksheet_gives_times_and_ordinary_extensions():
    edit_course("slip_days: 3", "slip_days: 0")
    worksheet = """\
        Identifier,Full name,Email address,Status,Extension due date,Grade,Maximum Grade,Last modified (submission),Last modified (grade)
        Participant 7,Ada Okafor,ada@example.edu,Submitted,2020-03-05 12:00,,20.00,2020-03-04 12:00,-
        Participant 8,C. Marsh,cy@example.edu,Submitted,-,,20.00,2020-03-04 12:00,-
        Participant 9,Ben Ito,ben@example.edu,No submission,2020-03-20 12:00,,20.00,-,-
        """  # noqa: E501
    edit_course("    column: Week one\n", "")
    write_file("worksheet.csv", worksheet)
    for name in ("Ada Okafor_7", "C. Marsh_8"):
        write_file(f"hw1/{name}_assignsubmission_file/double.py", build_answer("double", 10))
    assert grade_assignment("hw1", "--roster", "worksheet.csv") == {"ada": 10, "ben": None, "cy": 8}
    [upload] = Path("grades/hw1").glob("*-upload.csv")
    with upload.open(encoding="utf-8-sig") as file:
        assert [row["Grade"] for row in csv.DictReader(file)] == ["20", "16"]
    with open_database(Path("grades")) as database:
        rules = load_course(database).assignments["hw1"].get_rules("ben")
    assert f"{rules.deadline:%m-%d %H}" == f"{rules.closes:%m-%d %H}" == "03-20 12"

    write_file("worksheet.csv", worksheet.replace("2020-03-05 12:00", "-"))
    assert grade_assignment("hw1", "--roster", "worksheet.csv")["ada"] == 8


@pytest.mark.parametrize(
    ("sheet", "expected_upload"),
    [
        (
            "Student,ID,SIS Login ID,Section,Week one (1),Homework 2 (2),hw3 (3),project (4),"
            "Quiz (5)\n"
            "    Points Possible,,,,20,10,10,10,5\n"
            '"Okafor, Ada",41,ada,A,,,,,4\n"Ito, Ben",42,ben,B,,,,7.50,3\n',
            "Student,ID,SIS Login ID,Section,Week one (1),Homework 2 (2),hw3 (3),project (4)\n"
            '"Okafor, Ada",41,ada,A,20,8,0,\n"Ito, Ben",42,ben,B,12,8,EX,7.5\n',
        ),
        (
            "Username,Week one Points Grade <Numeric MaxPoints:5>,hw3 Points Grade,"
            "End-of-Line Indicator\n"
            "#ben,,,#\n#ada,,,#\n",
            "Username,Week one Points Grade <Numeric MaxPoints:5>,hw3 Points Grade,"
            "End-of-Line Indicator\n"
            "#ben,3,,#\n#ada,5,0,#\n",
        ),
    ],
    ids=["canvas", "brightspace"],
)  # fmt: skip
def test_export_fills_several_columns(sheet, expected_upload):
    write_term()
    for name in ("hw1", "hw2"):
        grade_assignment(name)
    write_file("sheet.csv", sheet)
    notes = run_judge("export", "--course", "course.yaml", "--sheet", "sheet.csv").stderr
    [upload] = Path("grades").glob("*-upload.csv")
    assert upload.read_text() == expected_upload
    assert "no row for cy" in notes and "no column for" in notes


def test_held_results_do_not_reach_a_learners_term_grade():
    edit_course("    column: Week one", "    release: never\n    attempt: best")
    for learner, late_score in (("ada", 2), ("ben", 9)):
        write_timed_answer("hw1", learner, "double", 5, "2020-03-01-12-00")
        write_timed_answer("hw1", learner, "double", late_score, "2020-03-04-12-00")
        write_timed_answer("exam", learner, "triple", 9, "2020-04-03-12-00")
    for name in ("hw1", "exam"):
        grade_assignment(name)
    with open_database(Path("grades")) as database:
        course = load_course(database)
        staff_view = compute_term_grades(course, ["ada", "ben"])
        ada, ben = compute_term_grades(course, ["ada", "ben"], released_only=True)
        exam, now = course.assignments["exam"], datetime.now(UTC)
        exam_totals = [compute_assignment_grade(exam, id, now).total for id in ("ada", "ben")]
    assert exam_totals == [8.1, 8.1]  # both claimed 2 of 3 days, and the exam is 2 days late
    assert [grade.assignments["hw1"].slip_days for grade in staff_view] == [0, 2]
    assert ada.assignments["hw1"].status == "held"
    assert (ada.percent, ada.slip_days_left) == (ben.percent, ben.slip_days_left)


def test_one_learners_term_grade_reads_only_their_rows(monkeypatch):
    write_term()
    grade_assignment("hw1")
    with open_database(Path("grades")) as database:
        course = load_course(database)
        gradebook = course.assignments["hw1"].gradebook
        read_learners = set()
        get_attempts = gradebook.get_attempts

        def record_attempts(learners=None):
            attempts = get_attempts(learners)
            read_learners.update(attempt.learner for attempt in attempts)
            return attempts

        monkeypatch.setattr(gradebook, "get_attempts", record_attempts)
        [grade] = compute_term_grades(course, ["ben"])
        assert read_learners == {"ben"}
        assert grade == compute_term_grades(course)[1]


def test_minimal_course_has_no_roster_and_no_deadline():
    write_file(
        "course.yaml",
        "format: 1\nassignments:\n  a: {challenges: [double]}\n"
        "  b: {challenges: [double, triple]}\n",
    )
    write_file("a/ada.py", build_answer("double", 5))
    write_file("b/ada/double.py", build_answer("double", 4))
    write_file("b/ben/triple.py", build_answer("triple", 10))
    for name in "ab":
        grade_assignment(name)
    # ada: the mean of 50% and 20%. ben: `a` is never overdue, so only `b` counts.
    assert [(grade["percent"], grade["letter"]) for grade in export_learners().values()] == [
        (35, None),
        (50, None),
    ]


def test_example_course_is_valid():
    course_path = str(REPOSITORY / "examples/residual-course/course.yaml")
    result = run_judge("export", "--course", course_path)
    assert len(result.stdout.splitlines()) == 13 and not Path("grades").exists()
    assert result.stderr.splitlines() == [
        "There is no gradebook in grades, so nobody has submitted. If they have, give its --out."
    ]


@pytest.mark.parametrize(
    ("old_text", "new_text", "line", "cause"),
    [
        ("slip_days: 3", "slipdays: 3", 4, "did you mean 'slip_days'"),
        ("slip_days: 3", "slip_days: -1", 4, "from 0 to 365"),
        ("format: 1\n", "", 1, "'format' is missing"),
        ("America/New_York", "EST", 2, "not a region"),
        ("timezone: America/New_York", "", 17, "has no time zone"),
        ("roster.csv", "class.csv", 3, "class.csv"),
        ("weight: 30", "weight: lots", 7, "a number"),
        ("B: 80", "B: 90", 9, "A has the same minimum"),
        ("per_day: 10%", "per_day: 10", 11, "not a percentage"),
        ("category: exam", "category: exams", 26, "did you mean 'exam'"),
        ("category: exam, ", "", 26, "'category' is missing"),
        ("[./double]", "[duble]", 21, "did you mean 'double'"),
        ("[./double]", "[double, ./double]", 21, "same name"),
        ("[./double]", "[]", 21, "at least one challenge"),
        ("closes: 2020-03-08", "closes: 2020-03-01", 23, "must not be before"),
        ("closes: 2020-03-08", "opens: 2020-03-08", 23, "must be before"),
        ("2020-03-11 23:59", "03/11/2020", 18, "either number could be the month"),
        ("column: Week one", "weights: {triple: 2}", 24, "unknown challenge 'triple'"),
        ("column: Week one", "extra_time: {ada: 50%}", 24, "requires `duration`"),
        ("  hw3:", "  ../hw3:", 25, "only letters"),
        ("  hw3:", "  HW1:", 25, "only in case"),
        ("  hw3:", "  hw1:", 25, "is repeated"),
    ],
)
def test_invalid_course_gives_file_line_and_cause(old_text, new_text, line, cause):
    edit_course(old_text, new_text)
    message = run_judge("export", "--course", "course.yaml", exit_code=2).stderr
    assert any(
        text.startswith(f"course.yaml:{line}: ") and cause in text for text in message.splitlines()
    ), message


def test_names_that_match_no_learner_are_reported():
    edit_course("excused: [ben]", "excused: [benn], extra_attempts: {Cy Marsh: 1}")
    edit_course("{B: {", "{C: {")
    write_file("roster.csv", ROSTER + "cy2,Cy Marsh,cy2@example.edu,A,\n")
    notes = run_judge("export", "--course", "course.yaml").stderr
    assert "hw3's `excused` entries for benn match no learner" in notes
    assert "for Cy Marsh apply to several learners" in notes
    assert "hw2 has dates for the section C" in notes


def test_downloads_are_matched_to_a_roster_that_is_added_later():
    edit_course("roster: roster.csv\n", "")
    write_file("hw1/okaforada_40211_9930412_double.py", build_answer("double", 7))
    assert grade_assignment("hw1") == {"40211": 7}
    write_file("course.yaml", COURSE)
    assert get_totals(export_learners()["ada"])["hw1"] == 7
    write_file("resubmitted/ada.py", build_answer("double", 9))
    assert grade_totals("resubmitted", "--course", "course.yaml", "--assignment", "hw1")["ada"] == 9


def test_lms_id_that_equals_another_learners_roster_id():
    write_file("roster.csv", "id,name\n7,Ada Okafor\n8,Ben Ito\n")
    write_file("hw1/Ben Ito_7_assignsubmission_file/double.py", build_answer("double", 6))
    assert grade_assignment("hw1") == {"7": None, "8": 6}
    with open_database(Path("grades")) as database:
        assignment = load_course(database).assignments["hw1"]
        submitter = assignment.get_submitter("7")
        attempt = Attempt(submitter.id, ("double",), datetime(2020, 3, 1, tzinfo=UTC))
        files = {"double.py": build_answer("double", 3).encode()}
        assignment.gradebook.add_attempt(submitter, attempt, files)
    assert grade_assignment("hw1") == {"7": 3, "8": 6}


def test_adjustments_under_a_downloads_id_apply_once_it_is_linked():
    write_file("roster.csv", "id,name\nben,Ben Ito\n")
    edit_course("slip_days: 3", "slip_days: 0")
    edit_course("    column: Week one", "    extensions: {40211: 2 days}")
    for name in ("hw1", "hw3"):
        write_file(f"{name}/okaforada_LATE_40211_9930412_double.py", build_answer("double", 7))
        grade_assignment(name)
    run_judge("override", "40211", "9", "--reason", "oral", "--assignment", "hw3")
    write_file("roster.csv", ROSTER)
    totals = get_totals(export_learners()["ada"])
    assert (totals["hw1"], totals["hw3"]) == (7, 9)
    assert (grade_assignment("hw1")["ada"], grade_assignment("hw3")["ada"]) == (7, 9)
