import random
from datetime import date
from itertools import permutations

import numpy as np

from judge.comparison.compare import compare_values, compute_credit_fraction
from judge.comparison.criteria import Criteria
from judge.comparison.display import format_value
from judge.spec.model import Tolerance
from sandbox.wire.values import Code, Figure, Opaque, Raised, Series, Table

NUMBERS = [0, 1, -1, 2.5, 1 + 1e-10, 1e308, -1e308, 1j, float("nan"), float("inf")]
LEAF_VALUES = [*NUMBERS, None, True, "", "a", "\x1b[2J", b"a", 10**400, date(2027, 1, 2)]
ARRAYS = [np.ones(2), np.ones((2, 2)), np.array(1), np.array(["a"]), np.array([True]), np.ones(0)]
PANEL_KEYS = ["points", "markers", "curves", "title", "legend", "xscale", "xnames"]


def generate_valid_value(rng, depth=3):
    """Return a random value that a reference could return."""
    if not depth or rng.random() < 0.3:
        return rng.choice(LEAF_VALUES + ARRAYS)
    items = [generate_valid_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    keys = rng.sample(LEAF_VALUES, len(items))
    panel = {"points": np.ones((2, 2)), "title": "t", "legend": ["a"], "xnames": ["a"]}
    return rng.choice(
        [
            items,
            tuple(items),
            set(keys),
            dict(zip(keys, items, strict=True)),
            Series(keys, items),
            Table(keys, ["a"], [items]),
            Raised(["ValueError"], ""),
            Figure([panel]),
        ]
    )


def generate_malformed_value(rng, depth=3):
    """Return a random Record whose fields have arbitrary types."""
    if not depth or rng.random() < 0.2:
        return generate_valid_value(rng, 1)
    first, second, third = (generate_malformed_value(rng, depth - 1) for _ in range(3))
    records = [
        Series(first, second),
        Series([first], [second]),
        Table(first, second, third),
        Table([first], [second], [[third]]),
        Code(first, second),
    ]
    records += [
        Raised(first, second),
        Raised([first], second),
        Opaque(first),
        Figure(first),
        Table([first], ["a"], [second]),
    ]
    return rng.choice(
        [*records, Figure([dict.fromkeys(PANEL_KEYS, first)]), [first, second], {"a": first}]
    )


def test_valid_value_equals_itself():
    rng = random.Random(1)
    for _ in range(1500):
        value = generate_valid_value(rng)
        assert compare_values(value, value, Criteria(Tolerance(), 0, rng.random() < 0.5)) is None


def test_malformed_values_never_raise():
    rng = random.Random(2)
    for _ in range(2000):
        actual, expected = generate_malformed_value(rng), generate_valid_value(rng, 2)
        criteria = Criteria(Tolerance(keys={"a": Tolerance(atol=1)}), 0, rng.random() < 0.5)
        difference = compare_values(actual, expected, criteria)
        assert (compute_credit_fraction(actual, expected, criteria) == 1) == (difference is None)
        text = format_value(actual) + (difference.message if difference else "")
        assert len(text) < 3000
        assert "\x1b" not in text


def test_array_comparison_agrees_with_scalar_comparison():
    criteria = Criteria(Tolerance(), 1e-12)
    for actual in NUMBERS:
        for expected in NUMBERS:
            is_scalar_match = compare_values(actual, expected, criteria) is None
            assert (
                compare_values(np.array([actual]), np.array([expected]), criteria) is None
            ) == is_scalar_match


def test_unordered_matching_agrees_with_brute_force():
    rng = random.Random(3)
    loose_criteria = Criteria(Tolerance(atol=1), 0)
    outcomes = set()
    for _ in range(400):
        row_count, column_count = rng.randint(1, 4), rng.randint(1, 2)
        expected = [[rng.uniform(-3, 3) for _ in range(column_count)] for _ in range(row_count)]
        actual = [
            [value + rng.uniform(-1.3, 1.3) for value in row]
            for row in rng.sample(expected, row_count)
        ]
        if column_count == 1:
            actual, expected = np.ravel(actual), np.ravel(expected)
        has_matching_permutation = any(
            compare_values(permutation, expected, loose_criteria) is None
            for permutation in permutations(actual)
        )
        assert (
            compare_values(actual, expected, Criteria(loose_criteria.tolerance, 0, True)) is None
        ) == has_matching_permutation
        outcomes.add(has_matching_permutation)
    assert outcomes == {True, False}
