"""An in-process course site, for `from tests.web.term_site import term`. Learners are invented."""

import re
from datetime import UTC, datetime

import pytest
import time_machine

from judge.services.course_edits import adopt_course
from judge.storage.database import Database
from judge.web.app import create_app
from judge.web.site import Site
from tests.web.conftest import CourseHarness

COURSE_YAML = """
format: 1
title: Arithmetic
timezone: UTC
roster: roster.csv
slip_days: 2
categories:
  homework: {weight: 60}
  exam: {weight: 40}
letter_grades: {A: 90, B: 50, F: 0}
assignments:
  hw1: {category: homework, challenges: [double], deadline: 2027-02-08 12:00,
        closes: 2027-02-12 12:00, penalty: {per_day: 50%}}
  hw2: {category: homework, challenges: [double], opens: 2027-02-10 09:00,
        deadline: 2027-02-15 12:00}
  exam: {category: exam, challenges: [negate], opens: 2027-02-16 09:00,
         deadline: 2027-02-17 12:00, duration: 60 minutes}
"""
ROSTER_CSV = """ID,Name,Email,Section
ada,Ada Okafor,ada@example.edu,North
ben,Ben Müller,ben@example.edu,South
cy,Cy Rao,cy@example.edu,North
"""
CORRECT_CODE = "def double(x):\n    return 2 * x\n"
VISIBLE_ONLY_CODE = "def double(x):\n    return x * x\n"  # passes the visible case alone
NEGATE_CODE = "def negate(x):\n    return -x\n"
CHALLENGE_YAML = """
format: 1
file: {0}.py
function: {0}
cases:
  - {{name: two, args: [2]}}
  - {{name: three, args: [3], hidden: true}}
"""


class TermHarness(CourseHarness):
    def __init__(self, site, directory, clock):
        self.site, self.app = site, create_app(site)
        self.directory, self.clock = directory, clock

    def move_to(self, time):
        """`time` is in February 2027, such as "08 12:00"."""
        self.clock.move_to(datetime.fromisoformat(f"2027-02-{time}+00:00"))

    def sign_in_grader(self, name, *sections):
        page = self.sign_in_staff().post(
            "/staff/people/staff", name=name, staff_role="grader", sections=list(sections)
        )
        return self.sign_in(re.search(r"/in/\w+", page.text)[0])

    def get_gradebook(self, assignment_name):
        return self.site.database.get_gradebook(assignment_name)


def submit_code(client, assignment_name, code, challenge="double"):
    path = f"/a/{assignment_name}/c/{challenge}/submit"
    return client.poll_until_done(client.post_fragment(path, code=code))


def write_course(directory):
    for name, reference in (("double", CORRECT_CODE), ("negate", NEGATE_CODE)):
        (directory / name).mkdir()
        (directory / name / "challenge.yaml").write_text(CHALLENGE_YAML.format(name))
        (directory / name / "reference.py").write_text(reference)
        (directory / name / "starter.py").write_text(f"def {name}(x):\n    ...\n")
        (directory / name / "lesson.md").write_text(f"## The task\n\nWrite `{name}`.\n")
    (directory / "roster.csv").write_text(ROSTER_CSV, "utf-8")
    (directory / "course.yaml").write_text(COURSE_YAML)


@pytest.fixture
def term(tmp_path, grader):
    """The clock starts on 1 February 2027, when only hw1 is open."""
    write_course(tmp_path)
    with (
        time_machine.travel(datetime(2027, 2, 1, 12, tzinfo=UTC)) as clock,
        Database(tmp_path / "grades") as database,
    ):
        adopt_course(database, tmp_path / "course.yaml")
        site = Site(database, grader, "http://127.0.0.1:8000")
        yield TermHarness(site, tmp_path, clock)
        site.jobs.close()
