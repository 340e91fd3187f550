"""`judge grade` and the commands that follow it, as an instructor runs them."""

import csv
import json
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from judge.cli.main import main
from judge.execution.backend import Backend
from tests.course.classes import HALF, POOR, RIGHT, SPEC, write_folder, write_zip

CANVAS_ROSTER = """\
Student,ID,SIS User ID,SIS Login ID,Section,Homework 1 (77120)
    Points Possible,,,,,20.00
"Okafor, Ada",11,S1,aokafor,CS,
"Li, Ben",12,S2,bli,CS,
"Roy, Cy",13,S3,croy,CS,7.00
"""


@pytest.fixture
def run_judge(tmp_path, monkeypatch, grader):
    monkeypatch.chdir(write_folder(tmp_path, {"challenges/double/challenge.yaml": SPEC}))

    def invoke_cli(*args, exit_code=0):
        sandbox = ("--sandbox", grader.backend_name, "--jobs", "1") if args[0] == "grade" else ()
        result = CliRunner().invoke(main, [*args, *sandbox])
        assert result.exit_code == exit_code, result.output
        return result

    return invoke_cli


def read_rows(name="grades.csv"):
    with open(f"grades/{name}", encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def read_totals():
    return {row["learner"]: row["total"] for row in read_rows()}


def count_rows(table):
    with closing(sqlite3.connect("grades/gradebook.sqlite")) as connection:
        return connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def write_class(**sources):
    write_folder(Path("class"), {f"{learner}/double.py": text for learner, text in sources.items()})


def test_plain_directory_is_graded(run_judge):
    write_class(ada=RIGHT, ben=HALF, cy="def double(")
    write_folder(Path("class"), {"dee.py": "def twice(x): return 2 * x"})
    Path("class/eve").mkdir()
    document = json.loads(run_judge("grade", "class", "--format", "json").stdout)
    assert [
        (result["learner"], result["status"], result["score"]) for result in document["results"]
    ] == [
        ("ada", "passed", 10),
        ("ben", "failed", 5),
        ("cy", "failed", 0),
        ("dee", "failed", 0),
        ("eve", "missing", None),
    ]
    assert read_totals() == {"ada": "10", "ben": "5", "cy": "0", "dee": "0", "eve": ""}
    assert Path("grades/report.html").exists()
    assert not Path("grades/feedback").exists()
    assert "ben      50%      5/10" in run_judge("grade", "class", "--pages").stdout
    assert Path("grades/feedback").is_dir()


def test_unchanged_class_and_new_policy_start_no_sandbox(run_judge, monkeypatch):
    write_zip("class.zip", {"a_11_91_double.py": RIGHT, "b_LATE_12_92_double-1.py": RIGHT})
    run_judge("grade", "class.zip")
    start_calls = []
    monkeypatch.setattr(Backend, "start_sandbox", lambda *args: start_calls.append(args))
    assert "nothing was run" in run_judge("grade", "class.zip").stderr
    Path("policy.yaml").write_text("penalty: {per_day: 20%}\nextensions: {nobody: 1d}")
    result = run_judge("grade", "--policy", "policy.yaml")
    assert "extensions for nobody match no learner" in result.stderr
    assert "not by how much" in result.stderr
    assert (read_totals(), start_calls, count_rows("results")) == ({"11": "10", "12": "8"}, [], 2)


def test_regrade_lists_score_changes_and_keeps_overrides(run_judge):
    spec = Path("challenges/double/challenge.yaml")
    spec.write_text(SPEC.replace("expect: 10", "expect: 25"))
    write_class(ada=RIGHT, ben=HALF, cy=POOR, dee=RIGHT)
    run_judge("grade", "class")
    assert (
        "was 5/10 and is now 6/10" in run_judge("override", "dee", "6", "--reason", "viva").stdout
    )
    run_judge("comment", "dee", "See me.")
    assert read_totals() == {"ada": "5", "ben": "10", "cy": "2", "dee": "6"}

    spec.write_text(SPEC)
    assert "ada double 5 10 +5" in " ".join(run_judge("grade", "class").stdout.split())
    assert [(row["learner"], row["change"]) for row in read_rows("moved.csv")] == [
        ("ben", "-5"),
        ("ada", "5"),
    ]
    assert read_totals() == {"ada": "10", "ben": "5", "cy": "2", "dee": "6"}
    history = run_judge("history", "dee", "--save", "saved").stdout
    expected_events = [
        "first seen",
        "failed 5/10",
        "because: viva",
        '"See me."',
        "regraded (now challenge",
    ]
    assert sorted(expected_events, key=history.index) == expected_events
    assert Path("saved/attempt-4/double.py").read_text() == RIGHT
    run_judge("override", "dee", "--clear", "--reason", "the challenge was wrong")
    assert read_totals()["dee"] == "10"


def test_canvas_download_produces_upload_sheet(run_judge):
    Path("roster.csv").write_text(CANVAS_ROSTER)
    write_zip("first.zip", {"okaforada_11_91_double.py": HALF, "who_99_92_double.py": RIGHT})
    text = run_judge("grade", "first.zip", "--roster", "roster.csv", "--feedback-zip").stdout
    assert "Not on the roster (1): 99" in text
    assert "Missing (2): 12 (" in text

    def read_uploaded_scores():
        return {row["ID"]: row["Homework 1 (77120)"] for row in read_rows("canvas-upload.csv")}

    assert read_uploaded_scores() == {"11": "10"}
    assert any("_11_91_" in name for name in zipfile.ZipFile("grades/feedback.zip").namelist())
    write_zip("late.zip", {"liben_LATE_12_93_double.py": RIGHT})
    run_judge("grade", "late.zip", "--roster", "roster.csv")
    run_judge("override", "croy", "1", "--reason", "submitted on paper")
    assert read_uploaded_scores() == {"11": "10", "12": "20", "13": "2"}


def test_run_reports_only_its_source_unless_source_is_omitted(run_judge):
    write_class(ada=RIGHT)
    run_judge("grade", "class")
    write_folder(Path("late"), {"ben.py": HALF})
    assert "also holds 1" in run_judge("grade", "late").stderr
    assert read_totals() == {"ben": "5"}
    run_judge("grade")
    assert read_totals() == {"ada": "10", "ben": "5"}


def test_challenge_detection_ignores_a_single_outlier_file(run_judge):
    for name in ("twice", "again"):
        spec = SPEC.replace("double", name)
        write_folder(Path("challenges"), {f"{name}/challenge.yaml": spec})
    write_class(**dict.fromkeys("abcde", RIGHT))
    twice_files = {f"{learner}/twice (1).py": HALF.replace("double", "twice") for learner in "abc"}
    write_folder(Path("class"), twice_files | {"a/again.py": ""})
    assert "too few submissions: again" in run_judge("grade", "class").stderr
    assert read_totals() == {"a": "15", "b": "15", "c": "15", "d": "10", "e": "10"}
    run_judge("override", "d", "19", "--reason", "the total")
    run_judge("override", "e", "1", "-c", "twice", "--reason", "one part")
    assert (read_totals()["d"], read_totals()["e"]) == ("19", "11")
    assert "another assignment" in run_judge("grade", "class", "-c", "again", exit_code=2).stderr


def test_nbgrader_assignments_are_never_mixed(run_judge):
    files = {"ada/ps1/p.py": HALF, "ada/ps2/p.py": "def other(): pass", "ben/ps2/p.py": ""}
    write_folder(Path("submitted"), files)
    run_judge("grade", "submitted", "-c", "double")
    assert read_totals() == {"ada": "5", "ben": ""}
    write_folder(Path("submitted"), {"ada/ps3/p.py": RIGHT})
    assert "'ps1', 'ps3'" in run_judge("grade", "submitted", "-c", "double", exit_code=2).stderr
    run_judge("grade", "submitted", "--assignment", "ps3")
    assert read_totals() == {"ada": "10", "ben": ""}


def test_damaged_file_is_ungraded_until_intact_download_is_imported(run_judge):
    files = {"ada/double.py": RIGHT, "ben/double.py": "from h import double", "ben/h.py": HALF}
    path = write_zip(Path("class.zip"), files, zipfile.ZIP_STORED)
    path.write_bytes(path.read_bytes().replace(b"x * x", b"x ? x"))
    assert "h.py is damaged" in run_judge("grade", "class.zip", exit_code=3).stdout
    assert read_totals() == {"ada": "10", "ben": ""}
    run_judge("grade", str(write_zip(path, files)))
    assert read_totals() == {"ada": "10", "ben": "5"}


def test_grading_the_working_directory_skips_outputs_and_challenges(run_judge):
    write_folder(Path(), {"ada/double.py": RIGHT})
    run_judge("grade", ".")
    run_judge("grade", ".")
    assert read_totals() == {"ada": "10"}


def test_large_class_summary_is_short_and_escapes_names(run_judge):
    files = {f"{index}/double.py": (RIGHT, HALF, POOR)[index % 3] for index in range(300)}
    write_zip(
        "class.zip",
        files | {f"\x1b[2J\n{index}/x.pdf": "" for index in range(30)} | {"\x1b[2J": ""},
    )
    text = run_judge("grade", "class.zip", "-c", "double").stdout
    assert len(text.splitlines()) < 25
    assert "100 passed" in text
    assert "\\x1b[2J" in text


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["grade", "nowhere"], "no directory or zip"),
        (["grade", "--out", "new"], "no gradebook"),
        (["grade", "class", "--column", "x"], "--roster"),
        (["grade", "class", "--assignment", "x"], "omit --assignment"),
        (["grade", "class", "--certificates", "."], "needs --cluster"),
        (["grade", "unknown"], "Name one with -c"),
        (["override", "adda", "1", "--reason", "r"], "Did you mean 'ada'"),
        (["override", "ada", "85", "--reason", "r"], "--extra-credit"),
        (["override", "ada", "--clear", "--reason", "r"], "no override"),
        (["override", "ada", "1"], "--reason"),
        (["comment", "ada", "x", "-c", "dubble"], "did you mean 'double'"),
    ],
)
def test_usage_errors_are_explained(run_judge, args, message):
    write_class(ada=RIGHT)
    write_folder(Path("unknown"), {"ada/x.py": "def nothing_like_it(): pass"})
    run_judge("grade", "class")
    assert message in run_judge(*args, exit_code=2).stderr
    assert count_rows("overrides") == count_rows("comments") == 0


def test_later_pdf_attempt_does_not_replace_code(run_judge):
    files = {
        "1-7 - Ada O - Mar 2, 2026 904 PM/double.py": RIGHT,
        "1-7 - Ada O - Mar 2, 2026 910 PM/report.pdf": "%PDF-1.7",
        "2-7 - Ben L - Mar 2, 2026 904 PM/report.pdf": "%PDF-1.7",
        "3-7 - Cy R - Mar 2, 2026 904 PM/double.py": RIGHT,
        "3-7 - Cy R - Mar 2, 2026 910 PM/double.py": POOR,
    }
    write_zip("class.zip", files)
    text = run_judge("grade", "class.zip").stdout
    assert read_totals() == {"1": "10", "2": "0", "3": "2"}
    assert "Zero, as no file could be read as code (1): 2 (Ben L)" in text
    assert "PDF" in run_judge("history", "2").stdout


def test_name_matches_in_either_order_and_json_shows_penalty(run_judge):
    Path("roster.csv").write_text(CANVAS_ROSTER + '"Roy, Cy",14,S4,croy2,CS,\n')
    Path("policy.yaml").write_text(
        "deadline: 2026-03-02 23:59Z\npenalty: {once: 10%}\n"
        "extensions: {Ada Okafor: 1d, Cy Roy: 1d}"
    )
    write_zip("c.zip", {"okaforada_LATE_11_91_double.py": RIGHT, "li_LATE_12_92_double.py": HALF})
    result = run_judge(
        "grade", "c.zip", "--roster=roster.csv", "--policy=policy.yaml", "--format=json"
    )
    ada, ben = (grade["challenges"]["double"] for grade in json.loads(result.stdout)["marks"][:2])
    keys = ("score_before_penalty", "penalty", "final_score", "max_score")
    assert [[grade[key] for key in keys] for grade in (ada, ben)] == [
        [10, 0, 10, 10],
        [5, 0.5, 4.5, 10],
    ]
    assert "extensions for Cy Roy apply to several learners" in result.stderr
    assert run_judge("history", "ben li").stdout.startswith("12 Li, Ben: 4.5/10")
    assert "no comment on double" in run_judge("comment", "bli", "--clear", exit_code=2).stderr


def test_full_width_digits_in_roster_are_normalized(run_judge):
    full_width_table = {ord(character): ord(character) + 0xFEE0 for character in "0123456789.()"}
    Path("roster.csv").write_text(CANVAS_ROSTER.translate(full_width_table), "utf-8")
    write_zip("class.zip", {"x_11_91_double.py": HALF})
    run_judge("grade", "class.zip", "--roster", "roster.csv")
    [row] = read_rows("canvas-upload.csv")
    assert (row["ID"], row["Homework 1 (77120)"]) == ("11", "10")


def test_columns_align_with_wide_characters(run_judge):
    write_folder(Path("class"), {"ada/double.py": RIGHT, "王伟/double.py": RIGHT})
    lines = run_judge("grade", "class").stdout.splitlines()
    assert [line.index("passed") for line in lines[1:3]] == [9, 7]


def test_run_without_source_rewrites_feedback(run_judge):
    write_class(ada=HALF)
    run_judge("grade", "class", "--pages", "--feedback-zip")
    Path("policy.yaml").write_text("weights: {double: 50}")
    run_judge("grade", "--policy", "policy.yaml")
    page = Path("grades/feedback/ada.html").read_bytes()
    assert b"<strong>25</strong> / 50" in page
    assert zipfile.ZipFile("grades/feedback.zip").read("ada.html") == page


ON_TIME, LATE = "Monday, 2 March 2026, 11:59 PM", "Wednesday, 4 March 2026, 12:05 AM"
DEADLINE_POLICY = "deadline: 2026-03-02\ntimezone: America/New_York\npenalty: {per_day: 10%}\n"
MOODLE_ARGUMENTS = ("grade", "moodle.zip", "--roster", "sheet.csv", "--policy", "policy.yaml")


def write_worksheet(*times, groups=("", "", "")):
    lines = ["Identifier,Full name,Group,Grade,Maximum Grade,Last modified (submission)"]
    for index, (name, group, time) in enumerate(
        zip(("Ada O", "Ben L", "Cy R"), groups, times, strict=False), 1
    ):
        lines.append(f'Participant {index},{name},{group},,10.00,"{time}"')
    Path("sheet.csv").write_text("\n".join(lines))


def write_moodle_download(*sources, directories=("Ada O_1", "Ben L_2")):
    names = (f"{directory}_assignsubmission_file/double.py" for directory in directories)
    write_zip("moodle.zip", dict(zip(names, sources, strict=False)))
    Path("policy.yaml").write_text(DEADLINE_POLICY)


def test_moodle_worksheet_times_persist(run_judge, monkeypatch):
    write_moodle_download(RIGHT, RIGHT)
    write_worksheet(ON_TIME, LATE, "-")
    assert "taken to be in America/New_York" in run_judge(*MOODLE_ARGUMENTS).stderr
    assert [row["Grade"] for row in read_rows("moodle-worksheet-upload.csv")] == ["10", "8"]
    monkeypatch.setattr(Backend, "start_sandbox", None)
    write_worksheet(LATE, "2/3/2026 9:00", "-")
    Path("policy.yaml").write_text(DEADLINE_POLICY.replace("10%", "25%"))
    run_judge("grade", "--policy", "policy.yaml")
    assert read_totals() == {"1": "10", "2": "5", "3": ""}
    run_judge("grade", "moodle.zip")
    assert (read_totals(), count_rows("attempts"), count_rows("results")) == (
        {"1": "10", "2": "5"},
        2,
        2,
    )
    assert "2026-03-04 00:05:00 EST  attempt 2 submitted" in run_judge("history", "2").stdout


def test_moodle_group_shares_lateness_but_not_extensions(run_judge):
    write_moodle_download(RIGHT, RIGHT, directories=("Team A_3", "Team B_1"))
    write_worksheet(LATE, LATE, ON_TIME, groups=("Team A", "Team A", "Team B"))
    Path("policy.yaml").write_text(DEADLINE_POLICY + "extensions: {Ben L: 1d}")
    run_judge(*MOODLE_ARGUMENTS)
    assert {row["name"]: row["total"] for row in read_rows()} == {
        "Ada O": "8",
        "Ben L": "9",
        "Cy R": "10",
    }


def test_newer_worksheet_dates_only_changed_files(run_judge):
    write_moodle_download(HALF, HALF)
    write_worksheet(ON_TIME, ON_TIME)
    run_judge(*MOODLE_ARGUMENTS)
    write_moodle_download(HALF, RIGHT)
    write_worksheet(LATE, LATE)
    assert "For Ada O, sheet.csv gives another time" in run_judge(*MOODLE_ARGUMENTS).stderr
    assert read_totals() == {"1": "5", "2": "8"}
    Path("policy.yaml").write_text(DEADLINE_POLICY + "attempt: latest-on-time")
    run_judge(*MOODLE_ARGUMENTS)
    assert (read_totals(), count_rows("attempts")) == ({"1": "5", "2": "5"}, 3)


def test_outdated_worksheet_warns_and_newer_one_corrects_times(run_judge):
    write_moodle_download(HALF)
    write_worksheet(ON_TIME, "-")
    run_judge(*MOODLE_ARGUMENTS)
    write_moodle_download(RIGHT, RIGHT)
    notes = run_judge(*MOODLE_ARGUMENTS).stderr
    assert "For Ada O, sheet.csv gives changed files no later time" in notes
    assert "1 of the grades have no submission time" in notes
    write_worksheet(LATE, LATE)
    assert "For " not in run_judge(*MOODLE_ARGUMENTS).stderr
    assert (read_totals(), count_rows("attempts")) == ({"1": "8", "2": "8"}, 3)
    assert "2026-03-02 23:59:00 EST  attempt 1 submitted" in run_judge("history", "1").stdout


def test_worksheet_time_after_first_grading_is_ignored(run_judge):
    write_moodle_download(RIGHT, RIGHT)
    assert (
        "give it as --roster" in run_judge("grade", "moodle.zip", "--policy", "policy.yaml").stderr
    )
    write_worksheet(LATE, "2999-01-01 10:00")
    notes = run_judge("grade", "--roster", "sheet.csv").stderr
    assert "For Ben L, sheet.csv gives a time after the files were first graded" in notes
    assert (read_totals(), count_rows("attempts")) == ({"1": "8", "2": "10"}, 2)


def test_ambiguous_time_is_rejected_once_a_deadline_exists(run_judge):
    write_moodle_download(RIGHT)
    write_worksheet("3/4/2026 0:05")
    run_judge(*MOODLE_ARGUMENTS[:4])
    error_message = run_judge("grade", "--policy", "policy.yaml", exit_code=2).stderr
    assert "for Ada O: In '3/4/2026 0:05' either number could be the month" in error_message


def test_intact_moodle_download_replaces_damaged_untimed_attempt(run_judge):
    write_moodle_download(RIGHT)
    Path("policy.yaml").write_text(DEADLINE_POLICY + "attempt: best")
    files = {"Ada O_1_assignsubmission_file/double.py": RIGHT}
    damaged = write_zip(Path("damaged.zip"), files, zipfile.ZIP_STORED)
    damaged.write_bytes(damaged.read_bytes().replace(b"2 * x", b"3 * x"))
    run_judge("grade", "damaged.zip", "-c", "double", exit_code=3)
    write_worksheet(LATE)
    run_judge(*MOODLE_ARGUMENTS)
    assert read_totals() == {"1": "8"}
