"""Import invented pytest, unittest, doctest and Gradescope suites."""

import shutil

import pytest

from judge.authoring.publish import publish_handout
from judge.errors import SpecError
from judge.spec.loader import load_challenge
from judge.submission.program import Submission
from tests.conftest import build_submission
from tests.importers.source_trees import join_notes, run_import, write_files

FILES = {
    "gradescope/solution/stock.py": """
        def count(items): return len(items)
        def load(path): return open(path).read().split()
        def get_id(item): return id(item)
    """,
    "gradescope/stock.py": "def count(items): pass",
    "gradescope/items.txt": "a b",
    "gradescope/tests/test_stock.py": """
        import unittest
        from gradescope_utils.autograder_utils.decorators import weight, visibility
        from stock import count, get_id, load

        class TestStock(unittest.TestCase):
            @weight(2)
            def test_count(self):
                self.assertEqual(count([1]), 1)

            @weight(3)
            @visibility("after_due_date")
            def test_secret(self):
                self.assertEqual(count([1, 2]), 2, "It must be 2")

            @weight(4)
            @visibility("hidden")
            def test_both(self):
                self.assertEqual(count([]), 0)
                self.assertEqual(count("abc"), 3)

            def test_load(self):
                self.assertEqual(load("items.txt"), ["a", "b"])

            def test_identity(self):
                item = [1]
                self.assertEqual(get_id(item), id(item))
    """,
    "gradescope/tests/test_files.py": """
        from gradescope_utils.autograder_utils.files import check_submitted_files
        def test_submitted():
            assert not check_submitted_files(["stock.py"])
    """,
    "doctests/shapes.py": '''
        SCALE = 2
        def area(side):
            """
            >>> area(2)
            4
            >>> area(3)
            9
            """
            return side * side
        def describe(side):
            """
            >>> side = 2
            >>> describe(side)
            a square
            """
            print("a square")
    ''',
    "layout/src/means.py": """
        import pandas as pd
        def mean(values): return sum(values) / len(values)
        def summarize():
            table = pd.read_csv("data/" + "table.csv")
            table.to_csv("result.csv")
            return len(table)
        def read_outside(): return open("../../outside.csv").read()
    """,
    "layout/data/table.csv": "x\n1\n",
    "layout/result.csv": "the saved answer",
    "layout/tests/test_means.py": """
        import pytest
        from src.means import mean, summarize

        @pytest.mark.parametrize("values, expected", [([1, 2], 1.5), ([3], 3)])
        def test_mean(values, expected):
            assert mean(values) == pytest.approx(expected)

        def test_summary():
            assert summarize() == 1
    """,
}


@pytest.fixture(scope="module")
def course(tmp_path_factory, judge_cli, grader):
    root = write_files(tmp_path_factory.mktemp("suites"), {"outside.csv": "private"})
    source = write_files(root / "course", FILES)
    return root / "out", run_import(judge_cli, grader, source, root / "out")


def test_solutions_pass_and_starters_fail(course):
    grades = {
        name: (entry["status"], entry["solution"]["score"], entry["starter"]["status"])
        for name, entry in course[1].items()
    }
    assert grades == {
        "doctests": ("imported", 2, "failed"),
        "gradescope": ("imported", 9, "failed"),
        "layout": ("imported", 3, "failed"),
    }


def test_weights_and_visibility(course, grader):
    challenge = load_challenge(course[0] / "gradescope")
    source = "def count(items): return len(items) or 9\nload = get_id = None"
    result = grader.grade_submission(challenge, build_submission(challenge, source))
    assert sorted((case.max_points, case.points, case.hidden) for case in result.cases) == [
        *((0, 0, False), (0, 0, False), (0, 0, True), (2, 2, False), (3, 3, True), (4, 0, True))
    ]
    assert not any("must be 2" in case.hint for case in challenge.spec.cases)
    assert "runs in the submission's process" in join_notes(course[1]["gradescope"])


def test_split_docstring_is_all_or_nothing(course, grader):
    challenge = load_challenge(course[0] / "doctests")
    result = grader.grade_submission(challenge, build_submission(challenge, "area = lambda x: 4"))
    assert [(case.type, case.verdict) for case in result.cases[:2]] == [
        ("call", "passed"),
        ("call", "wrong"),
    ]
    assert result.score == 0
    assert b"side * side" not in challenge.files["starter.py"]


def test_packages_and_data(course):
    challenge = load_challenge(course[0] / "layout")
    assert (challenge.spec.packages, challenge.spec.data) == (["pandas"], ["data/"])
    assert not {"result.csv", "outside.csv"} & challenge.files.keys()
    assert "outside.csv resolves to" in join_notes(course[1]["layout"])


SUITES = {
    "oracle/fib.py": "def fib(n): pass",
    "oracle/fib_solution.py": "def fib(n): return n + 0 * 7001 if n < 2 else fib(n-1) + fib(n-2)",
    "oracle/test_fib.py": """
        import fib, fib_solution
        def test_one(): assert fib.fib(1) == 1
        def test_all(): assert all(fib.fib(n) == fib_solution.fib(n) for n in range(8))
    """,
    "house/solution/geometry.py": "def area(w, h): return w * h + 0 * 7001",
    "house/solution/room.py": "from geometry import area\ndef cost(w, h): return 2 * area(w, h)",
    "house/tests/test_geometry.py": "from geometry import *\ndef test_a(): assert area(2, 3) == 6",
    "house/tests/test_room.py": "import room\ndef test_c(): assert 0 < room.cost(2, 3) == 12",
    "exam/solution/calc.py": "def add(a, b): return a + b",
    "exam/run_tests.py": "JSONTestRunner(visibility='after_published').run(suite)",
    "exam/tests/test_calc.py": """
        import ast, unittest
        from gradescope_utils.autograder_utils.decorators import hide_errors, visibility
        from calc import add
        class TestCalc(unittest.TestCase):
            def setUp(self):
                self.pairs = [(7001, 7002)]
            @visibility("visible")
            def test_style(self):
                tree = ast.parse(open("calc.py").read())
                self.assertFalse([node for node in ast.walk(tree) if type(node) is ast.While])
                self.assertEqual(add(1, 2), 3)
            @visibility("visible")
            @hide_errors("Wrong")
            def test_masked(self):
                self.assertEqual(add(7001, 0), 7001)
            def test_default(self):
                self.assertEqual([add(a, 1) for a, _ in self.pairs], [7002])
    """,
    "nested/solution/double.py": "def double(x): return 2 * x",
    "nested/tests/unit/test_dynamic.py": """
        import importlib
        def test_one(): assert importlib.import_module("double").double(1) == 2
    """,
    "nested/tests/hidden/test_large.py": """
        from double import double
        def test_large(): assert double(7001) == 14002
    """,
    "types/solution/views.py": """
        import numpy as np
        def count(n): return list(range(n))
        def get_keys(mapping): return set(mapping)
        def get_head(values): return values[:2].copy()
        def predict(): return np.array([1.0, 2.0])
        def get_slope(): return 2.0
    """,
    "types/test_views.py": """
        import numpy as np
        from views import count, get_head, get_keys, get_slope, predict
        def test_count(): assert count(2) == [0, 1]
        def test_keys(): assert get_keys({"a": 1}) == {"a"}
        def test_predict(): assert np.allclose(predict(), [1, 2])
        def test_slope(): assert np.isclose(get_slope(), 2)
        def test_copy():
            values = np.arange(4)
            get_head(values)[0] = 99
            assert values[0] == 0
    """,
}


@pytest.fixture(scope="module")
def suites(tmp_path_factory, judge_cli, grader):
    root = write_files(tmp_path_factory.mktemp("layouts"), SUITES)
    output_directory = tmp_path_factory.mktemp("imported")
    return output_directory, run_import(judge_cli, grader, root, output_directory)


@pytest.mark.parametrize(
    ("name", "score", "visible_count"),
    [("oracle", 2, 1), ("room", 1, 1), ("exam", 3, 1), ("nested", 2, 1)],
)
def test_handout_has_no_solution_or_hidden_value(
    suites, grader, tmp_path, name, score, visible_count
):
    entry = suites[1][name]
    assert (entry["status"], entry["solution"]["score"]) == ("imported", score)
    handout = publish_handout(grader, load_challenge(suites[0] / name), tmp_path)
    assert handout.case_count == visible_count
    assert not [path for path in tmp_path.rglob("*.*") if "7001" in path.read_text()]


def test_handout_with_a_copy_of_the_solution_is_refused(suites, grader, tmp_path):
    directory = shutil.copytree(suites[0] / "oracle", tmp_path / "oracle")
    spec_path = directory / "challenge.yaml"
    spec_path.write_text(spec_path.read_text().replace("hidden: true", "hidden: false"))
    with pytest.raises(SpecError, match=r"fib_solution\.py.* fib is the same as in the reference"):
        publish_handout(grader, load_challenge(directory), tmp_path / "handout")


@pytest.mark.parametrize(("expression", "score"), [("h * w", 1), ("h + w", 0)])
def test_second_module_is_the_learners_own(suites, grader, expression, score):
    files = {
        "room.py": SUITES["house/solution/room.py"].encode(),
        "geometry.py": f"def area(w, h): return {expression}".encode(),
    }
    challenge = load_challenge(suites[0] / "room")
    assert grader.grade_submission(challenge, Submission("ada", files)).score == score


def test_test_reads_the_submitted_text(suites, grade):
    source = "def add(a, b):\n    while True:\n        return a + b"
    result = grade(load_challenge(suites[0] / "exam"), source)
    assert [case.name for case in result.cases if not case.points] == [
        "test_calc: TestCalc::test_style"
    ]


def test_verdicts_on_other_types_equal_those_of_pytest(suites, grade):
    source = """
        import numpy as np
        def count(n): return range(n)
        def get_keys(mapping): return mapping.keys()
        def get_head(values): return values[:2]
        def predict(): return np.array([[1, 2]])
        def get_slope(): return np.array([2.0])
    """
    result = grade(load_challenge(suites[0] / "types"), source)
    assert {case.name: case.points for case in result.cases} == {
        "count": 0,
        "keys": 1,
        "predict": 1,
        "slope": 1,
        "test_views: test_copy": 0,
    }
