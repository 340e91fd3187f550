"""Import an invented Exercism track."""

import json

import pytest

from judge.spec.loader import load_challenge
from tests.conftest import build_submission
from tests.importers.source_trees import join_notes, run_import, write_files


def build_exercise(slug, solution, stub, tests, **other_files):
    module = slug.replace("-", "_")
    names = {"solution": [f"{module}.py"], "test": [f"{module}_test.py"]}
    files = {
        ".meta/config.json": json.dumps({"files": names | {"example": [".meta/example.py"]}}),
        ".meta/example.py": solution,
        ".docs/instructions.md": "# Instructions\n\n## 1. Split a reading\n\n## 2. Check a unit\n",
        f"{module}.py": stub,
        f"{module}_test.py": tests,
    } | {f"{name}.py": text for name, text in other_files.items()}
    return {f"exercises/practice/{slug}/{name}": text for name, text in files.items()}


READINGS = """
from units import UNITS
def split(text):
    number, unit = text.split()
    if unit not in UNITS:
        raise ValueError("unit")
    return [int(number), unit]
"""
READINGS_TESTS = """
import unittest, pytest
from readings import split
from invalid_readings import TEXTS

class ReadingsTest(unittest.TestCase):
    @pytest.mark.task(taskno=1)
    def test_metres(self):
        expected = [3, "m"]
        self.assertEqual(split("3 m"), expected)

    @pytest.mark.task(taskno=2)
    def test_invalid(self):
        for text in TEXTS:
            with self.subTest(text=text), self.assertRaises(ValueError):
                split(text)

    @unittest.skip("extra credit")
    def test_miles(self):
        self.assertEqual(split("1 mi"), [1609, "m"])
"""
MIXED_TESTS = """
import functools
from mixed import Box, double, notify, trigger

def test_double():
    assert double(2) == 4

def test_callback():
    values = []
    notify(functools.partial(lambda target, value: target.append(value), values))
    trigger()
    assert values == [1]

def test_outdated():
    assert double(2) == 5

def test_identity():
    box = Box()
    assert id(box) == box.get_id()
"""
MIXED = """
def double(x): return 2 * x
callbacks = []
def notify(callback): callbacks.append(callback)
def trigger(): callbacks[0](1)
class Box:
    def get_id(self): return id(self)
"""


@pytest.fixture(scope="module")
def track(tmp_path_factory, judge_cli, grader):
    root = tmp_path_factory.mktemp("exercism")
    one_test = "from {} import f\ndef test_one():\n    assert f() == 1\n".format
    helpers = {"units": "UNITS = ['m']", "invalid_readings": "TEXTS = ['3 kg']"}
    files = build_exercise("readings", READINGS, "", READINGS_TESTS, **helpers)
    files |= build_exercise("mixed", MIXED, "def double(x): pass", MIXED_TESTS)
    files |= build_exercise("solved", "def f(): return 1", "def f(): return 1", one_test("solved"))
    files |= build_exercise("broken", "def f(): return 2", "", one_test("broken"))
    source = write_files(root / "track", files)
    return root / "out", run_import(judge_cli, grader, source, root / "out", expected_status=1)


def test_tasks_become_questions(track):
    directory, report = track
    entry = report["readings"]
    assert (entry["solution"]["status"], entry["starter"]["status"]) == ("passed", "failed")
    assert [(q["id"], q["title"], q["declarative"], q["tests"]) for q in entry["questions"]] == [
        ("task-1", "Split a reading", 1, 0),
        ("task-2", "Check a unit", 0, 1),
    ]
    assert "test_miles is skipped" in join_notes(entry)
    assert load_challenge(directory / "readings").spec.data == ["units.py"]


def test_converted_case_rejects_a_tuple(track, grader):
    challenge = load_challenge(track[0] / "readings")
    source = READINGS.replace("[int(number), unit]", "int(number), unit")
    result = grader.grade_submission(challenge, build_submission(challenge, source))
    assert [case.verdict for case in result.cases] == ["wrong", "passed"]


def test_one_failure_does_not_stop_the_rest(track):
    directory, report = track
    statuses = {name: entry["status"] for name, entry in report.items()}
    assert statuses == {
        "broken": "failed",
        "mixed": "partial",
        "readings": "imported",
        "solved": "imported",
    }
    (counts,) = report["mixed"]["questions"]
    assert (counts["tests"], counts["in_process"], counts["dropped"]) == (2, 1, 1)
    assert "dropped: The test 'tests: test_outdated'" in join_notes(report["mixed"])
    assert "warning: The starter already passes" in join_notes(report["solved"])
    assert not (directory / "broken").exists()


def test_course_and_handout_are_valid(track, judge_cli, grader, tmp_path):
    directory, sandbox = track[0], ("--sandbox", grader.backend_name)
    process = judge_cli("export", "--course", directory / "course.yaml", cwd=tmp_path)
    assert process.returncode == 0 and "readings" in process.stdout, process.stderr
    process = judge_cli("publish", directory / "mixed", "--out", tmp_path / "handout", *sandbox)
    assert process.returncode == 0, process.stderr
