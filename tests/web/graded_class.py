"""A course of invented learners that was graded from downloads, and a site that serves it."""

import html
import re
import shutil
from contextlib import contextmanager

import pytest

from benchmarks.manual_grading import build_distinct_answer, build_notebook, write_challenge
from judge.services.term_grades import compute_assignment_grade
from judge.storage.accounts import Account
from judge.storage.database import Database
from judge.web.site import Site
from tests.web.conftest import CourseHarness

COURSE_YAML = """
format: 1
title: Invented course
timezone: UTC
roster: roster.csv
staff:
  noor: {name: Noor Haddad, sections: [North]}
  sam: {name: Sam Ito, sections: [South]}
  tam: {name: Tam Vo}
assignments:
  hw1: {challenges: [lab]}
  hw2: {challenges: [double, tidy]}
"""
FUNCTION_YAML = """
format: 1
file: {0}.py
function: {0}
cases:
  - {{name: two, args: [2], points: 5}}
  - {{name: three, args: [3], points: 5, hidden: true}}
"""
STYLE_YAML = "questions:\n  style: {title: Code quality, manual: true, points: 5}\n"
ROSTER_LINES = [
    "ID,Name,Email,Section,Group",
    "ada,Ada Okafor,ada@example.edu,North,",
    "ben,Ben Müller,ben@example.edu,South,",
    "cy,Cy Rao,cy@example.edu,North,",
    "dee,Dee Silva,dee@example.edu,North,",
    "eli,Eli Novak,eli@example.edu,North,owls",
    "fay,Fay Lund,fay@example.edu,South,owls",
]
ADA_MARKDOWN = "By Ada Okafor (ada@example.edu): it *drifted*, by $x^2$. <script>alert(1)</script>"
ADA_NOTEBOOK = build_notebook(ADA_MARKDOWN, "limit = 20\nlate = max(readings)")
NOTEBOOKS = {
    "ada": ADA_NOTEBOOK,
    "ben": build_notebook("A typo."),
    "cy": build_notebook("A typo.  \n"),
    "dee": build_notebook(""),
    "owls": build_distinct_answer(7),
}
DOUBLE_EXPRESSIONS = {"ada": "-2 * x", "ben": "-x - x", "cy": "2 * x", "dee": "x * x"}


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")


def write_course(directory, roster_lines, notebooks):
    write_challenge(directory / "lab")
    for name, extra_yaml in (("double", ""), ("tidy", STYLE_YAML)):
        write_file(directory / name / "challenge.yaml", FUNCTION_YAML.format(name) + extra_yaml)
        write_file(directory / name / "reference.py", f"def {name}(x):\n    return 2 * x\n")
    write_file(directory / "course.yaml", COURSE_YAML)
    write_file(directory / "roster.csv", "\n".join(roster_lines))
    for learner, notebook in notebooks.items():
        write_file(directory / "hw1" / learner / "lab.ipynb", notebook)
    for learner, expression in DOUBLE_EXPRESSIONS.items():
        write_file(
            directory / "hw2" / learner / "double.py", f"def double(x):\n    return {expression}\n"
        )
        write_file(
            directory / "hw2" / learner / "tidy.py",
            "def tidy(x):\n    tmp = x\n    return tmp + x\n",
        )


def grade_download(judge_cli, grader, directory, assignment, *options):
    course_options = ("--course", "course.yaml", "--assignment", assignment)
    process = judge_cli(
        "grade",
        assignment,
        *course_options,
        "--sandbox",
        grader.backend_name,
        "--no-repair",
        *options,
        cwd=directory,
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


class GradedClass(CourseHarness):
    def sign_in_grader(self, name):
        return self.sign_in(self.issue_link(Account("staff", name)))

    def get_grade(self, learner, assignment="hw1", challenge="lab"):
        definition = self.site.get_course().assignments[assignment].definition
        return compute_assignment_grade(definition, learner).challenge_grades[challenge]

    def get_answer_url(self, learner, assignment="hw1", challenge="lab", question="q2", suffix=""):
        attempt_id = self.get_grade(learner, assignment, challenge).attempt.id
        path = f"/a/{assignment}/staff/grading/{challenge}/answers/{attempt_id}"
        return f"{path}{suffix}?question={question}"


def read_form(client, url):
    """Return the grading page's base version, and its rubric's entry ids in order."""
    text = client.get_text(url)
    return re.search(r'name="base" value="(\d+)"', text)[1], re.findall(
        r'"entry" value="(\d+)"', text
    )


def save_grade(client, url, *item_numbers, **fields):
    base, entry_ids = read_form(client, url)
    entries = [entry_ids[number - 1] for number in item_numbers]
    response = client.post(url, base=base, entry=entries, **fields)
    assert response.status_code == 303, html.unescape(response.text)


@contextmanager
def serve_class(directory, grader, database_url=None):
    with Database(directory / "grades", database_url) as database:
        graded_class = GradedClass(Site(database, grader, "http://127.0.0.1"))
        graded_class.directory = directory
        try:
            yield graded_class
        finally:
            graded_class.site.jobs.close()


@pytest.fixture(scope="session")
def graded_directory(tmp_path_factory, judge_cli, grader):
    directory = tmp_path_factory.getbasetemp() / "graded-class"
    if not directory.exists():  # each module that imports this fixture runs it
        directory.mkdir()
        write_course(directory, ROSTER_LINES, NOTEBOOKS)
        for assignment in ("hw1", "hw2"):
            grade_download(judge_cli, grader, directory, assignment)
    return directory


@pytest.fixture
def graded_class(graded_directory, tmp_path, grader):
    with serve_class(shutil.copytree(graded_directory, tmp_path / "course"), grader) as served:
        yield served
