"""One --out used twice: nothing passes between assignments, people, or the site and the CLI."""

import csv
import io
from datetime import UTC, datetime
from pathlib import Path

import pytest
from msgspec.structs import replace

from judge.course.model import Attempt
from judge.course.policy import read_policy
from judge.errors import InputError
from judge.lms.rosters import read_roster
from judge.services.course_edits import adopt_single_assignment
from judge.services.courses import load_course
from judge.services.exports import build_export
from judge.services.gradebooks import open_database
from judge.services.policies import update_policy
from judge.services.term_grades import compute_assignment_grades
from judge.spec.catalog import find_challenge
from judge.storage.accounts import AccountStore
from tests.course.classes import set_extension
from tests.course.course_files import (
    ROSTER,
    build_answer,
    grade_totals,
    run_judge,
    write_challenge,
    write_file,
    write_timed_answer,
)

POLICY = "{deadline: 2020-01-01, timezone: UTC, penalty: {once: 50%}}"


@pytest.fixture(autouse=True)
def class_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("double", "triple"):
        write_challenge(name)
    write_file("roster.csv", ROSTER)
    write_file("p.yaml", POLICY)


@pytest.fixture
def database():
    with open_database(Path("grades")) as database:
        yield database


def start_site(database, challenge, policy_text=None):
    """Make the calls with which `judge serve --roster` starts."""
    policy = read_policy(policy_text.encode(), "p.yaml") if policy_text else None
    roster = read_roster(Path("roster.csv"))
    adopt_single_assignment(database, [find_challenge(challenge)], policy, roster)
    AccountStore(database)
    return load_course(database).assignments[""]


def submit_answer(assignment, learner, challenge, score):
    attempt = Attempt(learner, (challenge,), datetime.now(UTC))
    files = {f"{challenge}.py": build_answer(challenge, score).encode()}
    assignment.gradebook.add_attempt(assignment.get_submitter(learner), attempt, files)


def test_second_site_does_not_inherit_a_deadline(database):
    start_site(database, "double", POLICY)
    with pytest.raises(InputError, match="policy of another assignment"):
        start_site(database, "triple")
    write_file("class/ada.py", build_answer("triple", 10))
    assert "another assignment" in run_judge("grade", "class", "-c", "triple", exit_code=2).stderr


def test_override_and_extension_stay_with_their_assignment(database):
    gradebook = start_site(database, "double", POLICY).gradebook
    set_extension(gradebook, "ben", "2099-01-01")
    gradebook.add_override("ada", "", 22, "oral")
    with pytest.raises(InputError, match="another assignment"):
        start_site(database, "triple", POLICY.replace("01-01", "02-01"))


def test_extension_alone_does_not_pass_to_the_next_assignment(database):
    set_extension(start_site(database, "double", POLICY).gradebook, "ben", "2099-01-01")
    submit_answer(start_site(database, "triple", POLICY), "ben", "triple", 10)
    assert grade_totals("-c", "triple") == {"ben": 5}


def test_policy_file_and_site_settings_are_merged(database):
    assignment = start_site(database, "double", POLICY)
    gradebook = assignment.gradebook
    update_policy(gradebook, lambda policy: replace(policy, max_attempts=3, release="never"))
    set_extension(gradebook, "ada", "2099-01-01")
    for learner in ("ada", "cy"):
        submit_answer(assignment, learner, "double", 10)
    arguments = ("-c", "double", "--policy", "p.yaml")
    assert grade_totals(*arguments) == {"ada": 10, "cy": 5}

    write_file("p.yaml", POLICY.replace("50%}", "20%}, max_attempts: 5"))
    notes = run_judge("grade", *arguments).stderr
    assert "max_attempts was changed both" in notes and "(5) replaces the site's (3)" in notes
    assert grade_totals(*arguments) == {"ada": 10, "cy": 8}
    assert (gradebook.get_policy().max_attempts, gradebook.get_policy().release) == (5, "never")


def test_override_does_not_pass_to_another_rosters_learner():
    for name, learner, score in (("a", "Ada Okafor", 1), ("b", "Cy Marsh", 2)):
        write_file(f"{name}.csv", f"id,name\n1,{learner}\n")
        write_file(f"{name}/1.py", build_answer("double", score))
    run_judge("grade", "a", "-c", "double", "--roster", "a.csv")
    run_judge("override", "1", "9", "--reason", "oral")
    refusal = run_judge("grade", "b", "-c", "double", "--roster", "b.csv", exit_code=2).stderr
    assert "Cy Marsh" in refusal and "Ada Okafor" in refusal
    assert "attempt 2" not in run_judge("history", "1").stdout

    write_file("a.csv", "id,name\n1,Ada Lindqvist\n")  # a new surname is not a new person
    assert grade_totals("a", "-c", "double", "--roster", "a.csv") == {"1": 9}


def test_older_download_adds_no_attempt():
    write_file("v1/ada.py", build_answer("double", 0))
    write_file("v2/ada.py", build_answer("double", 10))
    totals = [grade_totals(source, "-c", "double")["ada"] for source in ("v1", "v2", "v1")]
    assert totals == [0, 10, 10]
    assert "add no attempt" in run_judge("grade", "v1", "-c", "double").stderr
    assert "attempt 3" not in run_judge("history", "ada").stdout


def test_second_assignment_does_not_overwrite_the_first():
    write_file("w1/ada.py", build_answer("double", 10))
    write_file("w2/ada.py", build_answer("triple", 10))
    assert grade_totals("w1", "-c", "triple")["ada"] in (0, None)  # a mistake can be corrected
    assert grade_totals("w1", "-c", "double") == {"ada": 10}
    first_grades = Path("grades/grades.csv").read_bytes()
    assert "separate --out" in run_judge("grade", "w2", "-c", "triple", exit_code=2).stderr
    assert Path("grades/grades.csv").read_bytes() == first_grades


def test_attempt_that_can_earn_nothing_does_not_replace_an_earlier_one():
    write_file("p.yaml", "{deadline: 2026-03-02, timezone: UTC, penalty: {once: 100%}}")
    write_timed_answer("bb", "ada", "double", 7, "2026-03-01-09-00")
    for learner in ("ada", "ben"):
        write_timed_answer("bb", learner, "double", 10, "2026-03-05-09-00")
    assert grade_totals("bb", "-c", "double", "--policy", "p.yaml") == {"ada": 7, "ben": 0}


def test_override_refuses_a_signed_value():
    write_file("class/ada.py", build_answer("double", 10))
    run_judge("grade", "class", "-c", "double")
    run_judge("override", "ada", "6", "--reason", "oral")
    refusal = run_judge("override", "ada", "+1", "--reason", "bonus", exit_code=2).stderr
    assert "give the new score" in refusal
    assert grade_totals() == {"ada": 6}


def test_site_and_cli_agree_on_a_group_member(database):
    write_file("c/Team 1/double.py", build_answer("double", 10))
    arguments = ("c", "-c", "double", "--roster", "roster.csv")
    run_judge("grade", *arguments)
    submit_answer(start_site(database, "double"), "ada", "double", 3)
    assert grade_totals(*arguments) == grade_totals() == {"ada": 3, "ben": 10, "cy": None}
    run_judge("override", "ben", "9", "--reason", "oral")
    course = load_course(database)
    export = build_export(
        compute_assignment_grades(course.assignments[""]), "grades", course.roster
    )
    assert export.content == Path("grades/grades.csv").read_bytes()
    rows = csv.DictReader(io.StringIO(export.content.decode("utf-8-sig")))
    assert [row["total"] for row in rows] == ["3", "9", ""]


def test_cli_applies_the_sections_of_the_sites_roster(database):
    policy = POLICY.replace("UTC,", "UTC, sections: {B: {deadline: 2099-01-01}},")
    assignment = start_site(database, "double", policy)
    for learner in ("ada", "ben"):
        submit_answer(assignment, learner, "double", 10)
    assert grade_totals("-c", "double") == {"ada": 5, "ben": 10, "cy": None}
    assert "ben Ben Ito: 10/10" in run_judge("history", "ben").stdout
