"""A course.yaml takes over the work in a format 1 gradebook, or is refused."""

import json

import pytest

from judge.course.model import Attempt, Submitter
from judge.services.course_edits import adopt_course
from judge.storage.accounts import Account, AccountStore
from judge.storage.database import Database
from judge.storage.progress import ProgressStore
from tests.formats.test_released_formats import read_totals

HEADER = "format: 1\nroster: roster.csv\n"
ONE_ASSIGNMENT = f"""{HEADER}timezone: UTC
assignments:
  hw1:
    challenges: [challenges/double, challenges/triple]
    deadline: 2020-01-01
    penalty: {{once: 50%}}
    weights: {{triple: 20}}
"""
TWO_ASSIGNMENTS = f"""{HEADER}timezone: Europe/Oslo
assignments:
  hw1: {{challenges: [challenges/double], deadline: 2026-03-02, penalty: {{once: 50%}}}}
  hw2: {{challenges: [challenges/triple], deadline: 2026-03-02, penalty: {{once: 50%}}}}
"""


@pytest.fixture
def export_course(judge_cli):
    def run_export(directory, course_text):
        (directory / "course.yaml").write_text(course_text)
        return judge_cli("export", "--course", "course.yaml", "--format", "json", cwd=directory)

    return run_export


@pytest.mark.parametrize(
    ("name", "course_text"),
    [("gradebook-1", ONE_ASSIGNMENT), ("two-assignments-1", TWO_ASSIGNMENTS)],
    ids=["one", "two"],
)
def test_course_has_the_released_totals(copy_released_course, export_course, name, course_text):
    directory = copy_released_course(name)
    expected = read_totals(directory / "expected-grades.csv")
    for _ in range(2):  # the second run merges the unchanged file
        process = export_course(directory, course_text)
        assert process.returncode == 0, process.stderr
        totals = {
            row["learner"]: sum(grade["total"] or 0 for grade in row["assignments"].values())
            for row in json.loads(process.stdout)["learners"]
        }
        assert totals == {key: float(expected[key][0] or 0) for key in expected if key != "zed"}


def test_course_that_would_hide_work_is_refused(released_course, export_course, judge_cli):
    process = export_course(released_course, TWO_ASSIGNMENTS)
    assert process.returncode == 2
    assert "holds work for double and triple" in " ".join(process.stderr.split())
    assert "7/30" in judge_cli("history", "cy", cwd=released_course).stdout


def test_download_ids_become_roster_ids(released_course, database_url):
    (released_course / "course.yaml").write_text(ONE_ASSIGNMENT)
    account = Account("learner", "ben@example.edu")
    with Database(released_course / "grades", database_url) as database:
        source, accounts = database.get_gradebook(), AccountStore(database)
        source.add_attempt(Submitter(account.id), Attempt(account.id, ("double",)), {})
        source.add_override("Team 1", "triple", 3, "group")
        source.add_override(account.id, "double", 7, "oral")
        ProgressStore(source).save_draft(account, "double", "pass")
        link = accounts.issue_links([account])[account]
        adopt_course(database, released_course / "course.yaml")
        target = database.get_gradebook("hw1")
        assert [entry.points for entry in target.get_adjustments("ada")] == [3]
        assert [entry.points for entry in target.get_adjustments("ben")] == [3, 7]
        assert accounts.find_by_link(link) == ("learner", "ben")
        assert ProgressStore(target).get_draft(Account("learner", "ben"), "double") == "pass"


def test_download_named_by_email_keeps_its_overrides(released_course):
    (released_course / "course.yaml").write_text(ONE_ASSIGNMENT)
    learner = "cy@example.edu"
    with Database(released_course / "other") as database:
        database.get_gradebook().add_attempt(Submitter(learner), Attempt(learner, ("double",)), {})
        database.get_gradebook().add_override(learner, "double", 7, "oral")
        adopt_course(database, released_course / "course.yaml")
        [override] = database.get_gradebook("hw1").get_adjustments()
        assert (override.learner, override.points) == ("cy", 7)
