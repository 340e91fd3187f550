import numpy as np
import pytest

from judge.feedback.input_rounding import round_inputs
from judge.grading import shrink
from judge.grading.diagnosis_service import DiagnosisService
from judge.grading.evaluation import execute_suite, score_execution

SPEC = """
format: 1
file: f.py
function: f
seed: "1"
arguments: {x: array}
cases:
  - {name: small, args: [[1, 2, 3]]}
  - {name: drawn, hidden: true, generate: {using: draw, size: 50}}
"""
REFERENCE = "import numpy as np\ndef f(x): return np.median(x)"
FIXTURES = "def draw(rng, size): return {'x': rng.uniform(1, 50, size)}"
UPPER_MEDIAN_SOURCE = "def f(x): return sorted(x)[len(x) // 2]"


@pytest.fixture(scope="module")
def challenge(make_challenge):
    return make_challenge(SPEC, reference=REFERENCE, fixtures=FIXTURES)


def parse_example_input(example):
    return [float(number) for number in example.inputs["x"].strip("[]").split(",")]


def test_smallest_input_has_integers_with_expected_and_actual(challenge, grade):
    example = grade(challenge, UPPER_MEDIAN_SOURCE).example
    values = parse_example_input(example)
    assert len(values) == 2
    assert all(number.is_integer() for number in values)
    assert (float(example.expected), float(example.actual)) == (sum(values) / 2, max(values))


def test_equal_signatures_share_input_but_not_output(challenge, grade):
    first_result, second_result = (
        grade(challenge, UPPER_MEDIAN_SOURCE.replace("return", f"print('{name}'); return"))
        for name in ("ada", "ben")
    )
    assert first_result.behaviour == second_result.behaviour
    assert first_result.example.inputs == second_result.example.inputs
    assert (first_result.example.output, second_result.example.output) == ("ada\n", "ben\n")


def test_shrinking_is_skipped_when_small_visible_case_fails(challenge, grade):
    assert grade(challenge, "def f(x): return x[0]").example is None


def test_no_example_when_only_large_inputs_fail(challenge, grade):
    result = grade(challenge, "import numpy as np\ndef f(x): return np.median(x[:40])")
    assert (result.status, result.example) == ("failed", None)


def test_large_visible_case_is_shrunk(make_challenge, grade):
    spec = SPEC.replace("hidden: true, ", "").replace("using: draw", "args: {x: {normal: [9, 5]}}")
    assert (
        len(
            parse_example_input(
                grade(make_challenge(spec, reference=REFERENCE), UPPER_MEDIAN_SOURCE).example
            )
        )
        == 2
    )


def test_warm_up_precomputes_candidates(challenge, grader, monkeypatch):
    runner, suite, service = (
        grader.get_runner(challenge),
        grader.get_suite(challenge),
        DiagnosisService(),
    )
    service.warm_up(runner, suite)
    monkeypatch.delattr(shrink, "get_candidates")
    execution = execute_suite(
        runner, suite, runner.build_author_program("f.py", UPPER_MEDIAN_SOURCE)
    )
    cases = [scored_case.result for scored_case in score_execution(runner, suite, execution)]
    assert (
        len(
            parse_example_input(
                service.diagnose_failure(runner, suite, execution, cases, "signature")[1]
            )
        )
        == 2
    )


def test_shrink_false_disables_shrinking(make_challenge, grade):
    challenge = make_challenge(SPEC + "shrink: false", reference=REFERENCE, fixtures=FIXTURES)
    assert grade(challenge, UPPER_MEDIAN_SOURCE).example is None


@pytest.mark.parametrize("rejection", ["raise ValueError", "return np.nan"])
def test_input_rejected_by_reference_is_not_reported(make_challenge, grade, rejection):
    reference = (
        f"import numpy as np\ndef f(x):\n  if len(x) < 3: {rejection}\n  return np.median(x)"
    )
    challenge = make_challenge(SPEC, reference=reference, fixtures=FIXTURES)
    assert len(parse_example_input(grade(challenge, UPPER_MEDIAN_SOURCE).example)) == 4


@pytest.mark.parametrize("constant_input", ["[4.25, 9.5]", "[4.25, 9.5] * 4"])
def test_constant_generator_does_not_leak_hidden_input(make_challenge, grade, constant_input):
    fixtures = f"def draw(rng, size): return {{'x': {constant_input}}}"
    result = grade(
        make_challenge(SPEC, reference=REFERENCE, fixtures=fixtures), UPPER_MEDIAN_SOURCE
    )
    assert (result.status, result.example) == ("failed", None)


@pytest.mark.parametrize(
    ("generated", "expected"),
    [
        ([3.21, -7.89], [3, -8]),
        ([3.21, 3.38], [3.2, 3.4]),  # still distinct
        ([0.04, 5.0], [0.04, 5]),  # still positive
        ([0.71, 0.62], [0.7, 0.6]),  # still below one
        ([0.14, 0.24, 0.62], [0.14, 0.24, 0.62]),  # still summing to one
    ],
)
def test_rounding_preserves_input_invariants(generated, expected):
    assert round_inputs([np.array(generated), "text"], 0)[0].tolist() == expected
