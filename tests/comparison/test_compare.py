import subprocess
import sys
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest

from judge.comparison.compare import compare_values, compute_credit_fraction
from judge.comparison.criteria import Criteria
from judge.comparison.display import format_value
from judge.comparison.numbers import compute_default_atol
from judge.spec.model import Tolerance
from sandbox.wire.values import Opaque, Raised, Series, Table

NAN, INF = float("nan"), float("inf")
DEFAULT_CRITERIA = Criteria(Tolerance(), 1e-12)
ANY_ORDER = Criteria(Tolerance(), 1e-12, any_order=True)
VALUE_ERROR = Raised(["ValueError"], "")


def build_table(index, **columns):
    return Table(list(index), list(columns), list(columns.values()))


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (1 + 1e-10, 1.0),
        (2, 2.0),
        (1e-13, 0),
        (10**400, 10**400),
        (NAN, NAN),
        (-INF, -INF),
        (2 + 0j, 2.0),
        (np.float32(0.5), 0.5),
        (np.array(3), 3),
        (np.True_, True),
        ((1, 2), np.array([1.0, 2.0])),
        ([[1, 2], (3, 4)], np.array([[1, 2], [3, 4]])),
        (np.array([NAN, INF]), np.array([NAN, INF])),
        (np.array(["a", "b"]), ["a", "b"]),
        (Series(["x", "y"], np.array([1.0, 2.0])), [1, 2]),
        (Series(["y", "x"], np.array([2.0, 1.0])), {"x": 1, "y": 2}),
        (Series([0, 1], [1, None]), Series([0, 1], np.array([1, NAN]))),
        ({"b": [1], "a": {2.0: None}}, {"a": {2: None}, "b": (1,)}),
        ({float("nan"): 1}, {NAN: 1}),
        (frozenset({0.1 + 0.2, "a"}), {"a", 0.3}),
        (datetime(2027, 1, 2), date(2027, 1, 2)),
        (timedelta(hours=24), timedelta(days=1)),
        (
            {"a": Raised(["CustomError", "ValueError"], "it is empty")},
            {"a": Raised(["ValueError"], "empty")},
        ),
        (
            build_table("ab", y=[3, 4], x=["p", None]),
            build_table("ab", x=["p", None], y=np.array([3.0, 4.0])),
        ),
    ],
)
def test_equivalent_values_have_no_difference(actual, expected):
    assert compare_values(actual, expected, DEFAULT_CRITERIA) is None


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (1 + 1e-8, 1.0),
        (10**18 + 1, 10**18),
        (np.array([10**18 + 1]), np.array([10**18])),
        (np.array([2**64 - 1], dtype="u8"), np.array([-1])),
        (10**400, 1.0),
        (NAN, 1.0),
        (1.0, NAN),
        (1e308, INF),
        (np.array([1e308]), np.array([INF])),
        (-INF, INF),
        (2 + 1j, 2.0),
        (True, 1),
        (0, False),
        (np.array([True]), np.array([1])),
        ([True] * 100, [1.0] * 100),
        ({True: 1}, {1: 1}),
        ({True}, {1}),
        ("1", 1),
        (b"a", "a"),
        ("ab", ["a", "b"]),
        (None, NAN),
        ([1.0], 1.0),
        (np.ones((2, 1)), np.ones(2)),
        (np.ones((0, 2)), np.ones((0, 3))),
        ([2, 1], [1, 2]),
        ([1], {1}),
        ([1.0], Series([0], [1.0])),
        (Series(["a", "a"], [1, 1]), {"a": 1}),
        (datetime(2027, 1, 2, tzinfo=UTC), datetime(2027, 1, 2)),
        (Opaque("a generator"), Opaque("a generator")),
        (Raised(["KeyError", "Exception"], ""), VALUE_ERROR),
        (VALUE_ERROR, Raised(["ValueError"], "empty")),
        (Raised("ValueError", ""), VALUE_ERROR),
        (None, VALUE_ERROR),
        (build_table("ba", x=[2, 1]), build_table("ab", x=[1, 2])),
    ],
)
def test_unequal_values_have_a_difference(actual, expected):
    assert compare_values(actual, expected, DEFAULT_CRITERIA).message


@pytest.mark.parametrize(
    ("actual", "expected", "message"),
    [
        (
            {"a": [1, 2.00000001]},
            {"a": [1, 2.0]},
            "At ['a'][1]: expected 2.0, got 2.00000001 (off by 1e-08).",
        ),
        (
            -np.eye(2),
            np.eye(2),
            "At [0, 0]: expected 1.0, got -1.0 (off by 2); 2 of 4 values differ.",
        ),
        (np.ones((3, 3)), np.ones(3), "Expected shape (3,), got (3, 3)."),
        ({"RMSE": 1, "n": 2}, {"rmse": 1}, "The key 'RMSE' should be 'rmse'; unexpected key 'n'."),
        ({"id-002": 1}, {"id-001": 1}, "Missing key 'id-001'; unexpected key 'id-002'."),
        ("2", 2, "Expected the number 2, got the string '2'."),
        (
            build_table("a", x=[1]),
            build_table("a", x=[3]),
            "At .loc['a', 'x']: expected 3, got 1 (off by 2).",
        ),
    ],
)
def test_difference_message_gives_path_and_values(actual, expected, message):
    assert compare_values(actual, expected, DEFAULT_CRITERIA).message == message


def test_per_key_tolerance_applies_at_any_depth():
    criteria = Criteria(Tolerance(keys={"rough": Tolerance(atol=0.1)}), 1e-12)
    assert compare_values([{"rough": [1.05]}], [{"rough": [1.0]}], criteria) is None
    assert (
        compare_values(build_table("a", rough=[1.05]), build_table("a", rough=[1.0]), criteria)
        is None
    )
    assert compare_values({"fine": 1.05}, {"fine": 1.0}, criteria)


def test_any_order_applies_only_to_outermost_collection():
    assert compare_values({"k": [(3, 4), (1, 2)]}, {"k": [(1, 2), (3, 4)]}, ANY_ORDER) is None
    assert compare_values([(4, 3), (1, 2)], [(1, 2), (3, 4)], ANY_ORDER)
    assert compare_values([1, 1, 2], [1, 2, 2], ANY_ORDER)


def test_unordered_rows_match_by_label_or_content():
    assert (
        compare_values(build_table("ba", x=[2, 1]), build_table("ab", x=[1, 2]), ANY_ORDER) is None
    )
    assert compare_values(build_table("ab", x=[2, 1]), build_table("ab", x=[1, 2]), ANY_ORDER)
    expected = build_table([0, 1], x=[1, 2], y=["p", "q"])
    assert compare_values(build_table([0, 1], x=[2, 1], y=["q", "p"]), expected, ANY_ORDER) is None
    mismatched_rows = build_table([0, 1], x=[2, 1], y=["p", "q"])
    assert compare_values(mismatched_rows, expected, ANY_ORDER)
    assert compute_credit_fraction(mismatched_rows, expected, ANY_ORDER) == 0.5


def test_large_unordered_collections_are_matched():
    rng = np.random.default_rng(0)
    grid = np.array([(x, y) for x in range(-50, 50) for y in range(50)], dtype=float)
    actual = rng.permutation(grid * (1 + rng.normal(0, 1e-12, grid.shape)))
    assert compare_values(actual, grid, ANY_ORDER) is None
    actual[7, 1] += 0.5
    assert compare_values(actual, grid, ANY_ORDER)
    signs = rng.choice([-1.0, 1.0], (5000, 3))
    assert compare_values(rng.permutation(signs), signs, ANY_ORDER) is None


@pytest.mark.parametrize(
    ("actual", "expected_fraction"),
    [
        ({"a": 1, "b": 2, "c": 3}, 1),
        ({"a": 1, "b": 2}, 2 / 3),
        ({"a": 1, "b": 2, "c": 3, "d": 4}, 2 / 3),
        ({"a": 1, "b": 2, "C": 3}, 1 / 3),
        ({"a": 0, "x": 2, "y": 3}, 0),
        (Series(["a", "b", "c"], [1, 2, 0]), 2 / 3),
        ([1, 2, 3], 0),
    ],
)
def test_credit_fraction_counts_matching_keys(actual, expected_fraction):
    assert (
        compute_credit_fraction(actual, {"a": 1, "b": 2, "c": 3}, DEFAULT_CRITERIA)
        == expected_fraction
    )


def test_default_atol_scales_with_largest_finite_float():
    assert compute_default_atol([np.array([1.0, INF, NAN]), np.array([10**15]), 1e20]) == 1e-12
    assert compute_default_atol([{"k": np.array([-1e6])}]) == pytest.approx(1e-8)


def test_huge_values_and_hash_collisions_give_bounded_output():
    colliding_series = Series([index * (2**61 - 1) for index in range(100_000)], np.zeros(100_000))
    empty_array = np.empty((10**12, 0))
    for actual in (
        colliding_series,
        empty_array,
        [empty_array, empty_array],
        10**100_000,
        "x" * 10**7,
    ):
        for expected in ({0: 0.0}, [[1.0], [2.0]], 1.5, "x"):
            assert len(compare_values(actual, expected, ANY_ORDER).message) < 500
        assert len(format_value(actual)) < 1000


def test_plain_values_need_no_numpy():
    script = """
import sys
from judge.comparison.compare import compute_credit_fraction
from judge.comparison.criteria import Criteria
from judge.spec.model import Tolerance
actual, expected = {"a": [1.0] * 999, "b": 0}, {"a": [1.0] * 999, "b": 1}
assert compute_credit_fraction(actual, expected, Criteria(Tolerance(), 0)) == 0.5
assert "numpy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
