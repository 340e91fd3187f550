"""Grade with each spec feature, in the original challenge and in its handout."""

import io

import numpy as np
import pytest

from judge.authoring.publish import publish_handout
from judge.errors import SpecError
from judge.spec.loader import load_challenge

SPEC_HEADER = "format: 1\nfile: f.py\nfunction: f\n"
np.save(NPY_BUFFER := io.BytesIO(), np.arange(6, dtype="int16").reshape(2, 3))
FILES = {
    "grid.npy": NPY_BUFFER.getvalue(),
    "log.csv": "id;t\r\na;1,5\r\nb;2\r\n",
    "fixtures": """
        def cube(x): return x**3
        def is_root(actual, expected, x): return actual * actual == x or "Not a root."
    """,
}
# The spec keys, the body of a correct f(x), and the body of an incorrect one.
FEATURES = {
    "dtype and shape": (
        "arguments: {x: float32}\n"
        "cases: [{name: a, args: [[[[1, 2]]]], expect: [float32, [1, 1, 2]]}]",
        "return x.dtype.name, x.shape",
        "return 'float64', x.shape",
    ),
    "empty array": (
        "cases: [{name: a, args: [!int64 {shape: [0, 3], values: []}]}]",
        "return x.T",
        "return x",
    ),
    "not finite": (
        "cases: [{name: a, args: [!array [.nan, .inf]], expect: [.nan, -.inf]}]",
        "return -x",
        "return x",
    ),
    "tuples, sets and keys": (
        "cases: [{name: a, args: [!tuple [1, 2]], expect: {[1, 2]: !set [1, 2], 3: null}}]",
        "return {x: set(x), 3: None}",
        "return {x: set(x), '3': None}",
    ),
    "big integers": (
        f"cases: [{{name: a, args: [{10**30}], expect: {10**30 + 1}}}]",
        "return x + 1",
        "return x",
    ),
    "complex": (
        "arguments: {x: complex}\ncases: [{name: a, args: [1+2j], expect: !complex [1, -2]}]",
        "return x.conjugate()",
        "return x",
    ),
    "dates": (
        "cases: [{name: a, args: [!datetime 2027-01-02T06:30], expect: !date 2027-01-02}]",
        "return x.date()",
        "return x.date().replace(day=1)",
    ),
    "keywords": (
        "cases: [{name: a, args: [2], kwargs: {scale: !tuple [3]}, expect: [3, 3]}]",
        "return x * k['scale']",
        "return [x]",
    ),
    "tag overrides declared type": (
        "arguments: {x: array}\ncases: [{name: a, args: [!list [1]], expect: [1, 1]}]",
        "return x * 2",
        "return x",
    ),
    "series": (
        "packages: [pandas]\n"
        "cases: [{name: a, args: [!series {p: 1, q: 2}], expect: {q: 4, p: 2}}]",
        "return x[::-1] * 2",
        "return x.set_axis(['q', 'p']) * 2",
    ),
    "dataframe": (
        "packages: [pandas]\norder: any\ncases: [{name: a, args: [!file log.csv],"
        " expect: !dataframe [{t: 2, id: b}, {t: 1.5, id: a}]}]",
        "return x",
        "return x.assign(id=['b', 'a'])",
    ),
    "dataframe of dates": (
        "packages: [pandas]\ncases: [{name: a, args: [!dataframe {d: !datetime [2027-01-02]}]}]",
        "return x.assign(day=x.d.dt.day)",
        "return x.assign(day=x.d.dt.month)",
    ),
    "npy": (
        "cases: [{name: a, args: [!file grid.npy], expect: [3, 12]}]",
        "return x.sum(1)",
        "return x.sum(0)",
    ),
    "csv column": (
        "arguments: {x: array}\ncases: [{name: a, args: [!file log.csv#t], expect: 3.5}]",
        "return x.sum()",
        "return x.max()",
    ),
    "exception": (
        "cases: [{name: a, args: [1], raises: LookupError, message: no such}]",
        "raise KeyError('no such day')",
        "raise KeyError('oops')",
    ),
    "printing": ("cases: [{name: a, args: [1], prints: true}]", "print(x, '°C')", "print(x)"),
    "any order": (
        "cases: [{name: a, args: [[1, 2, 2]], order: any, expect: [2, 1, 2]}]",
        "return x",
        "return [1, 1, 2]",
    ),
    "tolerance per key": (
        "tolerance: {keys: {a: {atol: 0.2}}}\n"
        "cases: [{name: a, args: [1.0], expect: {a: 1, b: 1}}]",
        "return {'a': x + 0.1, 'b': x}",
        "return {'a': x, 'b': x + 0.1}",
    ),
    "figure": (
        "packages: [matplotlib]\ncases: [{name: a, args: [[1, 2]]}]",
        "import matplotlib.pyplot as p; p.semilogy(x); p.xlabel('t'); return p.gcf()",
        "import matplotlib.pyplot as p; p.plot(x); p.xlabel('t'); return p.gcf()",
    ),
    "calls": (
        "cases: [{name: a, args: [[1]], calls: [{call: append, args: [!tuple [2]]}, {call: pop},"
        " {call: index, args: [9], raises: ValueError}, {call: count, args: [1], expect: 1}]}]",
        "return list(x)",
        "return list(x) * 2",
    ),
    "draws": (
        "arguments: {x: array}\nper_learner: true\n"
        "cases: [{name: a, generate: {args: [{normal: [0, 1]}], count: 2, size: 3000}}]",
        "return x.cumsum()",
        "return x",
    ),
    "no loops": (
        "rules: {no_loops: true}\ncases: [{name: a, args: [[1, 2]]}]",
        "return sum(x)",
        "return sum(v for v in x)",
    ),
    "bans": (
        "rules: {ban: [numpy.mean, .mean]}\ncases: [{name: a, args: [!array [1, 2]]}]",
        "return x.sum() / 2",
        "from numpy import mean as m; return m(x)",
    ),
    "kept inputs": (
        "keep_inputs: true\ncases: [{name: a, args: [[2, 1]]}]",
        "return sorted(x)",
        "x.sort(); return x",
    ),
}
FIXTURE_FEATURES = {
    "function": (
        "arguments: {x: function}\ncases: [{name: a, args: [cube], expect: 8}]",
        "return x(2)",
        "return x(3)",
    ),
    "checker": ("cases: [{name: a, args: [4], checker: is_root}]", "return -2", "return 4"),
}


def build_source(body):
    return f"def f(x, **k):\n    {body}\n"


@pytest.mark.parametrize("feature", [*FEATURES, *FIXTURE_FEATURES])
def test_correct_solution_passes_and_incorrect_solution_fails(
    feature, make_challenge, grade, grader, tmp_path
):
    keys, correct_body, incorrect_body = (FEATURES | FIXTURE_FEATURES)[feature]
    challenges = [make_challenge(SPEC_HEADER + keys, reference=build_source(correct_body), **FILES)]
    publish_handout(grader, challenges[0], tmp_path)
    challenges.append(load_challenge(tmp_path))
    for challenge in challenges:
        assert {case.verdict for case in grade(challenge, build_source(correct_body)).cases} == {
            "passed"
        }
        assert grade(challenge, build_source(incorrect_body)).score == 0


def test_functions_are_scored_independently(make_challenge, grade):
    cases = "cases: [{name: a, args: [1], expect: 1}, {name: b, function: g, expect: 2, points: 3}]"
    result = grade(make_challenge(SPEC_HEADER + cases), "def g(): return 2")
    assert (result.score, result.max_score) == (3, 4)


def test_relative_time_limit_fails_slow_solution(make_challenge, grade, grader, tmp_path):
    spec = SPEC_HEADER + "limits: {relative: 5}\ncases: [{name: a, args: [20000000]}]"
    challenge = make_challenge(spec, reference=build_source("return x * (x - 1) // 2"))
    assert grade(challenge, build_source("return sum(range(x))")).cases[0].verdict == "timeout"
    assert "relative time limit" in publish_handout(grader, challenge, tmp_path).notes[0]


def test_per_learner_inputs_are_distinct_and_deterministic(make_challenge, grader):
    challenge = make_challenge(
        SPEC_HEADER + FEATURES["draws"][0], reference=build_source("return 0")
    )
    first_call, repeated_call, other_learner_call = (
        grader.get_suite(challenge, learner).cases[0].call for learner in ("ada", "ada", "bo")
    )
    assert first_call == repeated_call != other_learner_call


def test_missing_package_raises_spec_error(make_challenge, grader):
    challenge = make_challenge(SPEC_HEADER + "packages: [not_here]\ncases: [{name: a, expect: 1}]")
    with pytest.raises(SpecError, match=r"challenge.yaml:4: .*pip install not_here"):
        grader.get_suite(challenge)
