"""A converted assertion accepts the same values as the assertion does when Python runs it."""

import contextlib
import doctest
import math
import unittest

import numpy as np
import pytest

from judge.comparison.compare import compare_values
from judge.comparison.criteria import Criteria
from judge.importers.assertions import convert_test
from judge.spec.model import Tolerance
from judge.spec.tags import Tagged

VALUES = [
    *(0, 1, 1.0, True, False, None, 5, 5.0, 6, 5 + 1e-12, 5 + 4e-8, 5 + 6e-8, 5 + 4e-6, 5.004),
    *(5.006, "5", [1, 2], (1, 2), [1.0, 2.0], [True, 2], [1, 2 + 1e-9], [2, 1], {1, 2}, [(1, 2)]),
    *([[1, 2]], {"a": [1]}, {"a": (1,)}, np.array([1.0, 2.0]), math.nan),
]


def is_accepted_by_python(source, value):
    names = {"x": value, "np": np, "math": math, "pytest": pytest, "self": unittest.TestCase()}
    if source.startswith(">>>"):
        test = doctest.DocTestParser().get_doctest(source, names, "", "", 0)
        runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.DONT_ACCEPT_TRUE_FOR_1)
        return not runner.run(test, out=lambda text: None).failed
    with contextlib.suppress(AssertionError, TypeError, ValueError):
        exec(source, names)
        return True
    return False


@pytest.mark.parametrize(
    "source",
    [
        *(f"assert x == {text}" for text in ("5", "5.0", "True", "0", "'5'", "[1, 2]", "(1, 2)")),
        *(f"assert x == {text}" for text in ("{1, 2}", "[(1, 2)]", "{'a': [1]}", "None")),
        *(f">>> x\n{text}" for text in ("5", "5.0", "True", "'5'", "[1, 2]", "(1, 2)")),
        "assert x is True",
        "assert abs(x - 5) < 0.005",
        "assert x == pytest.approx(5)",
        "assert x == pytest.approx(5, abs=1)",
        "assert math.isclose(x, 5, abs_tol=0.005)",
        "self.assertEqual(5, x)",
        "self.assertAlmostEqual(x, 5)",
        "self.assertAlmostEqual(x, 5, places=2)",
        ">>> x == 5\nTrue",
        "assert np.isclose(x, 5)",
    ],
)
def test_conversion_is_equivalent(source):
    fields = convert_test(source)
    assert fields["variable"] == "x"
    criteria = Criteria(Tolerance(**fields.get("tolerance", {})), 0, equality=fields["equality"])
    for value in VALUES:
        is_accepted = compare_values(value, fields["expect"], criteria) is None
        assert is_accepted == is_accepted_by_python(source, value), value


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("assert f([1], n=2) == 'a'", {"function": "f", "args": [[1]], "kwargs": {"n": 2}}),
        ("assert_equal(len(rows), 3, 'Count')", {"expression": "len(rows)", "hint": "Count"}),
        (">>> x > 1 # comment\nnp.True_", None),
        (">>> f(1)\nnp.float64(2.5)", {"expect": 2.5, "prints": ""}),
        ("with pytest.raises(ValueError):\n    f(0)", {"raises": "ValueError"}),
        ("assert np.allclose(f(), [1, 2])", {"expect": Tagged("array", [1, 2])}),
        ("assert f(1)", None),
        ("assert f(1) == g(1)", None),
        ("assert x == 1\nassert y == 2", None),
        (">>> x\n{'a': 1}", None),
        (">>> x\n[1,2]", None),
        ("assert 'x' in locals()", None),
        ("assert (", None),
    ],
)
def test_conversion(source, expected):
    fields = convert_test(source)
    assert (fields and {key: fields.get(key) for key in expected}) == expected


@pytest.mark.parametrize(
    "value",
    [
        5,
        [5, 5],
        [[5, 5]],
        np.full((2, 1), 5),
        np.full((3, 2), 5.0),
        [5, 6],
        [5, 5, 5],
        "5",
        [None, 5],
    ],
    ids=repr,
)
def test_allclose_broadcasts(value):
    source = "assert np.allclose(x, [5, 5])"
    fields = convert_test(source)
    criteria = Criteria(Tolerance(**fields["tolerance"]), 0, equality=fields["equality"])
    is_accepted = compare_values(value, np.array([5.0, 5.0]), criteria) is None
    assert is_accepted == is_accepted_by_python(source, value)
