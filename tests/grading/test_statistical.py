"""Statistical comparison accepts other correct methods and rejects other distributions."""

import math

import numpy as np
import pytest

from judge.comparison.criteria import Criteria
from judge.comparison.statistical import StatisticalComparison, compute_t_quantile
from judge.errors import SpecError
from judge.spec.model import Statistical, Tolerance
from sandbox.wire.values import Opaque, Series, Table

SPEC = """
    format: 1
    file: dice.py
    questions: {q1: {seed: 1}}
    cases:
      - {name: totals, question: q1, variable: totals, statistical: sample}
      - {name: mean, question: q1, variable: mean, statistical: estimate}
      - name: sevens
        function: get_rate
        args: [7]
        statistical: {method: proportion, trials: 4000}
"""
REFERENCE = """
    import numpy as np
    totals = np.random.randint(1, 7, (4000, 2)).sum(axis=1)
    mean = totals.mean()
    def get_rate(total): return (totals == total).mean()
"""
STANDARD_LIBRARY_SOURCE = """
    import random
    totals = [{draw} for _ in range(4000)]
    mean = sum(totals) / len(totals)
    def get_rate(total): return totals.count(total) / len(totals)
"""


def build_comparison(method, observations, **options):
    criteria = Criteria(Tolerance(), 1e-12)
    return StatisticalComparison(Statistical(method=method, **options), observations, criteria)


@pytest.mark.parametrize(
    ("draw", "expected_verdicts"),
    [
        ("random.randint(1, 6) + random.randint(1, 6)", ["passed", "passed", "passed"]),
        ("random.randint(2, 12)", ["wrong", "passed", "wrong"]),
        ("random.randrange(1, 6) + random.randrange(1, 6)", ["wrong", "wrong", "passed"]),
    ],
)
def test_simulation_is_graded_by_its_distribution(dice_challenge, grade, draw, expected_verdicts):
    result = grade(dice_challenge, STANDARD_LIBRARY_SOURCE.format(draw=draw))
    for case, expected_verdict in zip(result.cases, expected_verdicts, strict=True):
        assert case.verdict == expected_verdict, case.message


@pytest.fixture(scope="module")
def dice_challenge(make_challenge):
    return make_challenge(SPEC, reference=REFERENCE)


def test_reference_that_sets_its_own_seed_is_refused_for_an_estimate(make_challenge, grader):
    spec = "format: 1\nfile: a.py\nfunction: f\ncases:\n- {name: a, statistical: estimate}"
    reference = "import random\ndef f(): return random.Random(1).random()"
    with pytest.raises(SpecError, match=r"yaml:5: .* the same in every run"):
        grader.get_suite(make_challenge(spec, reference=reference))


def test_frozen_observations_need_no_reference(make_challenge, grade):
    options = "{method: proportion, trials: 1000, observations: [0.49, 0.51]}"
    challenge = make_challenge(
        f"{{format: 1, file: a.py, cases: [{{name: a, function: f, statistical: {options}}}]}}"
    )
    assert [grade(challenge, f"def f(): return {rate}").score for rate in (0.55, 0.7)] == [1, 0]


def test_t_quantile_matches_the_closed_form_for_two_degrees():
    rate = 1e-6
    expected = (1 - rate) * math.sqrt(2 / (rate * (2 - rate)))
    assert compute_t_quantile(rate, 2) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("probability", [0.001, 0.02, 0.5])
def test_exact_false_failure_rate_of_a_proportion(probability):
    trials, run_count = 100, 2

    def iter_outcomes(size):
        for count in range(size + 1):
            mass = math.comb(size, count) * probability**count * (1 - probability) ** (size - count)
            if mass > 1e-11:
                yield count, mass

    failure_rate = 0
    for total, reference_mass in iter_outcomes(trials * run_count):
        observations = [total // 2 / trials, (total + 1) // 2 / trials]
        comparison = build_comparison("proportion", observations, trials=trials)
        failure_rate += reference_mass * sum(
            mass for count, mass in iter_outcomes(trials) if comparison.compare(count / trials)[0]
        )
    assert failure_rate < 1e-6


@pytest.mark.parametrize(
    ("draw_reference", "draw_correct", "draw_wrong"),
    [
        (  # equal values, up to rounding error
            lambda rng: rng.integers(0, 4, 2000) * 0.1,
            lambda rng: list(rng.integers(0, 4, 2000) / 10),
            lambda rng: rng.integers(0, 5, 2000) / 10,
        ),
        (
            lambda rng: rng.choice(["heads", "tails"], 2000),
            lambda rng: Series(list(range(2000)), rng.choice(["tails", "heads"], 2000).tolist()),
            lambda rng: rng.choice(["heads", "tails"], 2000, p=[0.7, 0.3]),
        ),
        (
            lambda rng: rng.normal([0, 5], 1, (2000, 2)),
            lambda rng: rng.normal([0, 5], 1, (2000, 2)).tolist(),
            lambda rng: rng.normal([0, 5], [1, 2], (2000, 2)),
        ),
        (
            lambda rng: Table(list(range(2000)), ["a"], [rng.random(2000)]),
            lambda rng: {"a": rng.random(2000)},
            lambda rng: {"a": rng.random(3)},
        ),
    ],
)
def test_sample_forms(draw_reference, draw_correct, draw_wrong):
    rng = np.random.default_rng(0)
    comparison = build_comparison("sample", [draw_reference(rng) for _ in range(5)])
    assert not any(comparison.compare(draw_correct(rng))[0] for _ in range(20))
    assert comparison.compare(draw_wrong(rng))[0]


def test_estimate_gives_credit_for_each_key():
    rng = np.random.default_rng(0)
    comparison = build_comparison("estimate", [{"n": 9, "mean": rng.normal()} for _ in range(30)])
    assert comparison.compare({"n": 9, "mean": 3}) == (None, 1)
    difference, credit_fraction = comparison.compare({"n": 9, "mean": 40})
    assert difference.message.startswith("At ['mean']: got 40, but a correct simulation gives")
    assert credit_fraction == 0.5


@pytest.mark.parametrize("method", ["sample", "estimate", "proportion"])
def test_malformed_results_fail_without_an_exception(method):
    rng = np.random.default_rng(0)
    observations = [rng.random(100 if method == "sample" else None) for _ in range(30)]
    comparison = build_comparison(method, observations, trials=100)
    items = [None, math.nan, math.inf, 10**400, 1j, "a", [], {}, {1}, Opaque("a"), Series(1, 2)]
    values = [*items, *([item] * 100 for item in items), np.zeros((0, 10**6)), np.zeros((2, 2, 2))]
    assert all(comparison.compare(value)[0] for value in values)
