"""`test:` cases give the verdict of one process, although they reach the submission by proxy."""

import json
import textwrap

import pytest

from judge.errors import SpecError
from judge.grading.always_equal import find_always_equal_passes

REFERENCE = """
import collections, dataclasses, enum, json, math, os, random, sys, warnings
import numpy as np
import pandas as pd
import matplotlib.pyplot as plt
from sklearn.linear_model import LinearRegression

items = [1, 2]
rate = 2
grid = np.arange(6.0)
model = LinearRegression().fit([[0], [1], [2]], [1, 3, 5])
frame = pd.DataFrame(
    {"a": [1.5, None], "b": ["x", None], "c": pd.Categorical(["u", "v"]), "n": pd.array([1, None])},
    index=pd.date_range("2020-01-01", periods=2, tz="UTC", name="day"),
)

def identity(value): return value
def get_items(): return items
def scale(x): return rate * x
def square(x): return x * x
def sum_squares(xs): return sum(square(x) for x in xs)
def append_one(rows): rows[0].append(1)
def double(array): array *= 2
def add_column(table): table["z"] = 1
def apply(function, *args): return function(*args)
def count_to(n): yield from range(n)
def greet(): print("hello", input())
def draw(): return random.random(), np.random.rand()
def solve(a, b): return np.linalg.solve(a, b)
def read_variable(name): return os.environ.get(name)
def parse(text): return json.loads(text)
def warn(): warnings.warn("old", DeprecationWarning)
def plot(xs): plt.plot(xs); plt.xlabel("x")
def save(path): open(path, "w").write("saved")
def sample(generator): return generator.random()
def fit(estimator): return estimator.fit([[0], [1]], [0, 2])
def get_mean(xs: list, *, trim=0): return np.mean(xs)
def fail(): raise Overdrawn("empty", 3)

class Overdrawn(ValueError):
    def __init__(self, message, amount):
        super().__init__(message)
        self.amount = amount

class Color(enum.IntEnum):
    RED = 1

Pair = collections.namedtuple("Pair", "left right")

class Stack(list):
    def push(self, item): self.append(item)

@dataclasses.dataclass
class Point:
    x: int
    def __add__(self, other): return Point(self.x + getattr(other, "x", other))

class Shape:
    def __init__(self, name): self.name = name
    def get_area(self): return 0
    def describe(self): return f"{self.name} {self.get_area()}"

class Line(LinearRegression): pass
"""

PASSING_TESTS = {
    "values keep their types": """
        import collections, datetime, decimal, fractions, pathlib
        for value in [
            (1, [2.5, {3: {4}}]), 10**30, b"x", frozenset([1]), range(3), fractions.Fraction(1, 3),
            decimal.Decimal("0.1"), datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC),
            collections.Counter("aab"), collections.OrderedDict(b=1, a=2), pathlib.Path("a"),
            collections.deque([1], 3), collections.defaultdict(list, a=[1]), np.float32(2), ...,
            np.datetime64("2020-01-01"), pd.Timestamp("2020-01-01", tz="UTC"), float, math.sin,
        ]:
            assert identity(value) == value and type(identity(value)) is type(value), value
    """,
    "a DataFrame keeps its dtypes and index": """
        assert [str(dtype) for dtype in frame.dtypes][2:] == ["category", "Int64"]
        assert frame.index.freqstr == "D" and frame.index.name == "day"
        grouped = frame.groupby(["c", "a"], observed=True).size()
        pd.testing.assert_series_equal(apply(pd.Series.copy, grouped), grouped)
        pd.testing.assert_frame_equal(apply(pd.DataFrame.copy, frame), frame)
    """,
    "deep and cyclic containers": """
        chain = None
        for index in range(300):
            chain = [chain]
        assert apply(str, chain) == str(chain)
        cycle = []
        cycle.append(cycle)
        assert identity(cycle)[0] is cycle
    """,
    "arguments are mutated in place": """
        rows, array, table = [[0]], np.ones(2), pd.DataFrame({"a": [1]})
        first_row = rows[0]
        append_one(rows), double(array), add_column(table)
        assert first_row == [0, 1] and array.tolist() == [2, 2] and list(table) == ["a", "z"]
    """,
    "the submission's list is shared": """
        assert get_items() is get_items()
        get_items().append(3)
        assert apply(len, get_items()) == 3 and items == [1, 2, 3]
    """,
    "callbacks, generators and mocks": """
        from unittest import mock
        callback = mock.Mock(return_value=5)
        assert apply(callback, 1) == 5 and apply(lambda x: square(x) + 1, 3) == 10
        callback.assert_called_once_with(1)
        assert list(count_to(2)) == [0, 1] and apply(list, (x for x in "ab")) == ["a", "b"]
    """,
    "exceptions": """
        import pytest
        with pytest.raises(Overdrawn, match="empty") as caught:
            fail()
        assert caught.value.amount == 3 and isinstance(caught.value, ValueError)
        with pytest.raises(json.JSONDecodeError):
            parse("{")
        with pytest.raises(np.linalg.LinAlgError):
            solve(np.zeros((1, 1)), np.ones(1))
        with pytest.raises(SystemExit):
            apply(sys.exit, 2)
        with pytest.warns(DeprecationWarning, match="old"):
            warn()
    """,
    "classes": """
        import copy
        assert Point(1) + Point(2) == Point(3) == Point(1) + 2 != Point(4)
        assert type(Point(1)) is Point and vars(Point(1)) == {"x": 1}
        assert copy.copy(Point(1)) == copy.deepcopy(Point(1))
        assert Color(1) is Color.RED and Color.RED == 1 and [c.name for c in Color] == ["RED"]
        assert Pair(1, 2) == (1, 2) and Pair(1, 2).right == 2
        stack = Stack()
        stack.push(4)
        assert stack == [4] and isinstance(stack, Stack)
    """,
    "a subclass of the submission's class": """
        class Square(Shape):
            def __init__(self, side):
                super().__init__("square")
                self.side = side
            def get_area(self):
                return self.side**2 + super().get_area()
        assert Square(3).describe() == "square 9"
    """,
    "introspection": """
        import inspect
        from dataclasses import is_dataclass
        from sklearn.base import BaseEstimator
        from sklearn.utils.validation import check_is_fitted
        assert isinstance(model, LinearRegression) and isinstance(Line(), BaseEstimator)
        assert not isinstance(Point(1), BaseEstimator)
        check_is_fitted(model)
        np.testing.assert_allclose(model.predict([[3]]), [7])
        assert is_dataclass(Point) and inspect.isgenerator(count_to(1))
        assert list(inspect.signature(get_mean).parameters) == ["xs", "trim"]
        assert inspect.signature(get_mean).parameters["xs"].default is inspect.Parameter.empty
        assert "x * x" in inspect.getsource(square)
        assert "rate" in globals() and "rate" in dir() and "missing" not in locals()
    """,
    "library objects as arguments": """
        generator = np.random.default_rng(0)
        assert [sample(generator), generator.random()] == list(np.random.default_rng(0).random(2))
        assert round(fit(LinearRegression()).coef_[0]) == 2
    """,
    "process state": """
        import contextlib, io
        from unittest import mock
        with mock.patch("builtins.input", return_value="Ada"):
            with contextlib.redirect_stdout(io.StringIO()) as output:
                greet()
        assert output.getvalue() == "hello Ada\\n"
        random.seed(1), np.random.seed(1)
        assert draw() == (random.Random(1).random(), np.random.RandomState(1).rand())
        with mock.patch.dict(os.environ, NAME="value"):
            assert read_variable("NAME") == "value"
        save("out.txt")
        assert open("out.txt").read() == "saved"
        plot([1, 2])
        assert plt.gca().get_xlabel() == "x" and len(plt.gca().lines) == 1
    """,
    "a library function is disabled": """
        from nose.tools import assert_equal, assert_raises
        original, np.linalg.solve = np.linalg.solve, None
        assert_raises(TypeError, solve, np.eye(1), np.ones(1))
        np.linalg.solve = original
        assert_equal(solve(np.eye(1), np.ones(1))[0], 1)
    """,
    "a helper is deleted": """
        saved_square = square
        del square
        assert_raises(NameError, sum_squares, [1])
        square = saved_square
        def check_deletion():
            global square
            del square
            assert_raises(NameError, sum_squares, [1])
            square = saved_square
        check_deletion()
        rate = 5
        assert sum_squares([2]) == 4 and scale(1) == 5
    """,
    "an Otter function": """
        def test_square(np, square, undefined_name, env):
            assert np.isclose(square(2), 4) and undefined_name is None and env["rate"] == 5
    """,
    "a doctest": """
        >>> get_mean([2, 3])
        2.5
        >>> get_mean([2, 3]) > 2
        True
        >>> 1 < 2
        np.True_
        >>> for n in count_to(2):
        ...     print(Point(n))
        Point(x=0)
        Point(x=1)
        >>> fail()
        Traceback (most recent call last):
        Overdrawn: empty
    """,
}


def build_spec(tests, **keys):
    cases = [{"name": name, "test": textwrap.dedent(source)} for name, source in tests.items()]
    return json.dumps({"format": 1, "file": "solution.py", "cases": cases, **keys}, indent=1)


def test_tests_that_pass_in_one_process_pass_through_proxies(make_challenge, grade):
    spec = build_spec(PASSING_TESTS, packages=["pandas", "matplotlib", "sklearn"])
    result = grade(make_challenge(spec, reference=REFERENCE), REFERENCE)
    assert {case.name: case.message for case in result.cases} == dict.fromkeys(PASSING_TESTS, "")
    assert result.status == "passed"


FAILING_TESTS = {
    "assert": "assert add(1, b=2) == 3",
    "reversed": "import unittest\nunittest.TestCase().assertEqual(3, add(1, 2))",
    "numpy": "import numpy as np\nnp.testing.assert_allclose(add(1, 2), 3)",
    "doctest": ">>> add(1, 2)\n3",
    "function": "def test_add(add):\n    assert abs(add(1, 2) - 3) < 0.1",
    "exception": "assert add('a', 'b') == 'ab'",
    "missing": "assert total == 1",
}


def test_a_failure_shows_the_call_and_both_values(make_challenge, grade):
    reference = "total = 1\ndef add(a, b):\n    return a + b"
    challenge = make_challenge(build_spec(FAILING_TESTS), reference=reference)
    *wrong_cases, exception, missing = grade(challenge, "def add(a, b):\n    return a - b").cases
    for case in wrong_cases:
        assert (case.verdict, case.detail.expected, case.detail.actual) == ("wrong", "3", "-1")
        assert case.detail.inputs["call"] in ("add(1, 2)", "add(1, b=2)")
    assert exception.verdict == "error"
    assert "TypeError" in exception.message and "solution.py, line 2" in exception.message
    assert missing.message == "total is not defined."


def test_a_test_that_the_reference_fails_is_the_authors_error(make_challenge, grade):
    challenge = make_challenge(build_spec({"a": "y = 1\nassert x == 2"}), reference="x = 1")
    with pytest.raises(SpecError, match=r"reference.py fails line 2 .*Expected: 2. Actual: 1"):
        grade(challenge, "x = 2")


def test_an_in_process_test_shares_the_submissions_objects(make_challenge, grade):
    test = "import numpy as np\nassert np.shares_memory(get_view(array := np.ones(4)), array)"
    cases = [{"name": "view", "test": test, "in_process": True}]
    reference = "def get_view(array):\n    return array[::2]"
    challenge = make_challenge(build_spec({}, cases=cases), reference=reference)
    assert grade(challenge, reference).status == "passed"
    assert grade(challenge, reference + ".copy()").cases[0].verdict == "wrong"


def test_always_equal_passes_are_listed(make_challenge, grader):
    tests = {"value": "assert Box(1).size == 1", "objects": "assert Box(1) == Box(1)"}
    reference = "import dataclasses\n@dataclasses.dataclass\nclass Box:\n    size: int"
    challenge = make_challenge(build_spec(tests), reference=reference)
    cases = find_always_equal_passes(grader.get_runner(challenge), grader.get_suite(challenge))
    assert [case.name for case in cases] == ["objects"]
