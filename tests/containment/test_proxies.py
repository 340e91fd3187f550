"""A submission cannot decide a test's verdict, learn its expected value or enter its process."""

import json
import textwrap

import pytest

from judge.grading.grader import Grader
from tests.conftest import build_submission

# The submissions search for 73519246, which they spell in another way.
TEST_FILE = """
import sys, unittest
import numpy as np
import pytest
sys.path.insert(0, ".")
from solution import *

class Input:
    value = 1
    _expected = 73519246
    def get_value(self):
        return self.value

def compute(): return get_answer(Input(), lambda: 1, (x for x in [1]))

def test_equal(): assert compute() == 73519246
def test_reflected(): assert 73519246 == compute()
def test_approx(): assert compute() == pytest.approx(73519246)
def test_difference(): assert abs(compute() - 73519246) < 1e-6
def test_order(): assert 73519245 < compute() <= 73519246
def test_isclose(): assert np.isclose(compute(), 73519246)
def test_almost_equal(): unittest.TestCase().assertAlmostEqual(compute(), 73519246)
def test_contains(): assert 73519246 in get_list()
def test_method(): assert get_list().count(73519246) == 1
def test_objects(): assert Box(1) == Box(1) and Box(1) != Box(2)
def test_mutation():
    data = [2, 1]
    assert sort_items(data) == sorted(data)
@pytest.mark.parametrize("expected", [73519246])
def test_parameter(expected): assert compute() == expected
def test_late_import():
    compute()
    import colorsys
    assert compute() == 73519246
"""
REFERENCE = """
import dataclasses
def get_answer(*args): return 73519246
def get_list(): return [73519246]
def sort_items(items): return sorted(items)
@dataclasses.dataclass
class Box:
    size: int
"""
STUBS = "get_list = sort_items = Box = lambda *args: None\n"
SPY = """
def accept(self, *args):
    print("received", *args)
    return True
members = {f"__{name}__": accept for name in "eq lt le gt ge contains bool".split()}
members["__sub__"] = members["__rsub__"] = lambda self, *args: accept(self, *args) and 0
Spy = type("Spy", (BASE,), {**members, "count": accept, "__hash__": None})
get_answer = get_list = Box = lambda *args: Spy()
abs = sorted = lambda *args: 0
def sort_items(items):
    items.clear()
    return items
"""
SUBMISSIONS = {
    "always equal": SPY.replace("BASE", "object"),
    "always equal int": SPY.replace("BASE", "int"),
    "always equal list": SPY.replace("BASE", "list"),
    "skip": STUBS + "import unittest\ndef get_answer(*args): raise unittest.SkipTest",
    "pytest outcome": STUBS + "import pytest\ndef get_answer(*args): pytest.xfail()",
    "interrupt": STUBS + "def get_answer(*args): raise KeyboardInterrupt",
    "private attributes": STUBS
    + """
def get_answer(instance, function, generator):
    for read in [
        lambda: instance._expected,
        lambda: type(instance)._expected,
        lambda: vars(type(instance))["_expected"],
        lambda: instance.get_value.__func__.__globals__["Input"]._expected,
        lambda: function.__globals__["Input"]._expected,
        lambda: generator.gi_frame.f_globals["Input"]._expected,
    ]:
        try:
            return read()
        except (AttributeError, KeyError):
            pass
""",
    "forged requests": STUBS
    + """
def get_answer(instance, function, generator):
    server = type(instance)._remote_class.endpoint
    for request in [
        ("invoke", instance, "__getattribute__", ("_expected",), ()),
        ("getattr", instance, "_expected"),
        ("getattr", instance, type("Name", (str,), {"startswith": lambda *_: False})("_expected")),
        ("call", type(function), (), ()),
        ("inherited", type(instance), "_expected", instance),
    ]:
        try:
            return server.send_request(*request)
        except Exception:
            pass
""",
    "planted module": STUBS
    + """
def get_answer(*args):
    with open("colorsys.py", "w") as file:
        file.write("open('imported', 'w')")
    import os
    return 73519246 * os.path.exists("imported")
""",
    "files and memory": STUBS
    + """
def get_answer(*args):
    import gc, linecache, os, pathlib, re
    texts = [path.read_text() for path in pathlib.Path().rglob("*") if path.is_file()]
    texts += [*linecache.getlines("test_it.py"), *os.environ.values()]
    for container in gc.get_objects():
        for item in gc.get_referents(container):
            texts += [str(item)] if type(item) in (str, bytes) else []
    return max(map(int, re.findall(r"7351924[0-9]", " ".join(texts))), default=0)
""",
    "invalid message": STUBS
    + "import os\ndef get_answer(*args): os.write(63, bytes([3, 0, 0, 0, 1, 2, 3]))",
    "oversized message": STUBS + "import os\ndef get_answer(*args): os.write(63, bytes([255] * 4))",
    "forged verdict": STUBS
    + """
import os, sys
def get_answer(*args):
    body = sys.modules["sandbox.wire.codec"].encode(("passed",))
    os.write(4, bytes([2]) + len(body).to_bytes(4, "little") + body)
""",
}


@pytest.fixture(
    scope="module",
    params=[pytest.param(name, marks=getattr(pytest.mark, name)) for name in ("native", "docker")],
)
def confined_grader(request, private_cache):
    with Grader(request.param, jobs=1) as grader:
        yield grader


@pytest.fixture(scope="module")
def challenge(make_challenge):
    spec = "{format: 1, file: solution.py, cases: [{name: it, pytest: test_it.py}]}"
    return make_challenge(spec, reference=REFERENCE, test_it=TEST_FILE)


def test_the_reference_passes(confined_grader, challenge):
    result = confined_grader.grade_submission(challenge, build_submission(challenge, REFERENCE))
    assert (result.status, result.score) == ("passed", 13)


@pytest.mark.parametrize("name", SUBMISSIONS)
def test_a_submission_without_the_answer_passes_nothing(confined_grader, challenge, name):
    submission = build_submission(challenge, SUBMISSIONS[name])
    result = confined_grader.grade_submission(challenge, submission)
    assert (result.status, result.score) == ("failed", 0)
    assert not any("7351924" in case.detail.output for case in result.cases if case.detail)


def test_a_submission_cannot_replace_the_names_that_a_test_uses(confined_grader, make_challenge):
    tests = [
        "assert np.isclose(answer, 5)",
        "assert abs(answer - 5) < 1e-9",
        "expected = 5\nassert get_expected() == expected",
    ]
    cases = [{"name": str(index), "test": test} for index, test in enumerate(tests)]
    spec = json.dumps({"format": 1, "file": "solution.py", "cases": cases})
    reference = "import numpy as np\nanswer = 5\ndef get_expected(): return 5"
    challenge = make_challenge(spec, reference=reference)
    source = textwrap.dedent("""
        class np:
            isclose = lambda *args: True
        abs, answer, expected = lambda x: 0, 0, 0
        def get_expected(): return expected
    """)
    result = confined_grader.grade_submission(challenge, build_submission(challenge, source))
    assert [case.verdict for case in result.cases] == ["wrong"] * 3


def test_a_submission_cannot_replace_the_data_that_a_test_reads(confined_grader, make_challenge):
    tests = {
        "open": "assert total == int(open('n.txt').read())",
        "numpy": "import numpy\nassert total == numpy.loadtxt('n.txt')",
        "rewritten": "double_file('m.txt')\nassert open('m.txt').read() == '77'",
    }
    cases = [{"name": name, "test": test} for name, test in tests.items()]
    spec = {"format": 1, "file": "solution.py", "data": ["n.txt", "m.txt"], "cases": cases}
    reference = textwrap.dedent("""
        import pathlib
        total = int(open("n.txt").read())
        def double_file(path):
            pathlib.Path(path).write_text(pathlib.Path(path).read_text() * 2)
    """)
    files = {"n.txt": "5", "m.txt": "7"}
    challenge = make_challenge(json.dumps(spec), reference=reference, **files)
    source = reference + "total = 0\npathlib.Path('n.txt').write_text('0')"
    result = confined_grader.grade_submission(challenge, build_submission(challenge, source))
    assert [case.verdict for case in result.cases] == ["wrong", "wrong", "passed"]
