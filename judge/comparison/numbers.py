"""Compare scalars and numeric arrays. Conditions test for a match, so NaN fails by default."""

import cmath
import contextlib
import math
import sys
from collections.abc import Iterable
from typing import Any

from judge.comparison.criteria import MIN_ATOL, Criteria, Difference
from judge.comparison.display import format_brief
from judge.comparison.value_types import classify_value, is_array, unbox_scalar

# Minimum lengths at which arrays are faster than lists, with and without numpy already imported.
MIN_VECTORIZED_LENGTH, MIN_LENGTH_TO_IMPORT_NUMPY = 64, 100_000
_BLOCK_SIZE = 1 << 16  # elements compared at once, which bounds the temporary arrays


def is_close(actual: Any, expected: Any, criteria: Criteria) -> bool:
    if actual == expected:
        return True
    if type(actual) is int and type(expected) is int:
        return False
    try:
        if cmath.isfinite(actual) and cmath.isfinite(expected):
            return bool(abs(actual - expected) <= criteria.atol + criteria.rtol * abs(expected))
    except OverflowError:  # outside the range of float
        return False
    parts = ((actual.real, expected.real), (actual.imag, expected.imag))
    return all(left == right or (left != left and right != right) for left, right in parts)


def compare_numbers(actual: Any, expected: Any, criteria: Criteria) -> Difference | None:
    if is_close(actual, expected, criteria):
        return None
    problem = f"expected {format_brief(expected)}, got {format_brief(actual)}"
    try:
        absolute_error = float(abs(actual - expected))
    except OverflowError:
        absolute_error = math.inf
    return Difference(
        "value",
        f"{problem} (off by {absolute_error:.3g})" if absolute_error < math.inf else problem,
    )


def convert_to_arrays(actual: Any, expected: Any) -> tuple[Any, Any] | None:
    """Return both sequences as numeric arrays if that is lossless and faster, otherwise None."""
    min_length = MIN_VECTORIZED_LENGTH if "numpy" in sys.modules else MIN_LENGTH_TO_IMPORT_NUMPY

    def is_convertible(values: Any) -> bool:
        if is_array(values):
            return values.dtype.kind in "iufc"
        return len(values) >= min_length and set(map(type, values)) == {float}

    if not (is_convertible(actual) and is_convertible(expected)):
        return None
    import numpy as np

    return np.asarray(actual), np.asarray(expected)


def broadcast_operands(actual: Any, expected: Any) -> tuple[Any, Any] | None:
    """Return both values as float arrays of one shape, or None unless numpy can broadcast them."""
    if classify_value(actual) == classify_value(expected) == "number":
        return None
    import numpy as np

    category = classify_value(actual)
    values = actual.values if category == "series" else actual
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if not is_array(values):  # without `object`, one long string would widen every item
            values = (
                np.array(actual.columns, object).T
                if category == "table"
                else np.array(values, object)
            )
        is_numeric = values.dtype.kind in "biuf" or all(
            classify_value(unbox_scalar(item)) in ("number", "boolean") for item in values.flat
        )
        if is_numeric and values.size and values.dtype.kind != "c":
            pair = np.broadcast_arrays(values.astype(float), np.asarray(expected, float))
            if pair[0].size <= max(values.size, np.size(expected), _BLOCK_SIZE):
                return unbox_scalar(pair[0]), unbox_scalar(pair[1])
    return None


def compare_arrays(actual: Any, expected: Any, criteria: Criteria) -> Difference | None:
    """Compare two numeric arrays of the same shape."""
    mismatches = find_mismatches(actual, expected, criteria)
    if not mismatches.size:
        return None
    import numpy as np

    first_index = np.unravel_index(mismatches[0], expected.shape)
    difference = compare_numbers(
        unbox_scalar(actual[first_index]), unbox_scalar(expected[first_index]), criteria
    )
    assert difference is not None
    count_suffix = (
        f"; {mismatches.size:,} of {expected.size:,} values differ" if mismatches.size > 1 else ""
    )
    return Difference(
        "value", difference.problem + count_suffix, f"[{', '.join(map(str, first_index))}]"
    )


def find_mismatches(actual: Any, expected: Any, criteria: Criteria) -> Any:
    """Return the flat indexes at which `is_close` is false."""
    import numpy as np

    if expected.size <= _BLOCK_SIZE:
        return _find_block_mismatches(actual, expected, criteria)
    actual, expected = actual.ravel(), expected.ravel()
    blocks = (slice(start, start + _BLOCK_SIZE) for start in range(0, expected.size, _BLOCK_SIZE))
    return np.concatenate(
        [
            block.start + _find_block_mismatches(actual[block], expected[block], criteria)
            for block in blocks
        ]
    )


def _find_block_mismatches(actual: Any, expected: Any, criteria: Criteria) -> Any:
    import numpy as np

    if actual.dtype.kind in "iu" and expected.dtype.kind in "iu":
        return np.flatnonzero(actual != expected)
    common_type = complex if "c" in (actual.dtype.kind, expected.dtype.kind) else float
    with np.errstate(all="ignore"):
        flat_actual, flat_expected = (
            actual.astype(common_type, copy=False).ravel(),
            expected.astype(common_type, copy=False).ravel(),
        )
        absolute_error = abs(flat_actual - flat_expected)
        within_tolerance = (
            absolute_error <= criteria.atol + criteria.rtol * abs(flat_expected)
        ) & (absolute_error < np.inf)
    if within_tolerance.all():
        return np.empty(0, int)
    same_real = (flat_actual.real == flat_expected.real) | (
        np.isnan(flat_actual.real) & np.isnan(flat_expected.real)
    )
    same_imag = (flat_actual.imag == flat_expected.imag) | (
        np.isnan(flat_actual.imag) & np.isnan(flat_expected.imag)
    )
    mismatches = np.flatnonzero(~(within_tolerance | (same_real & same_imag)))
    # numpy and Python may round a complex magnitude differently; `is_close` decides.
    while mismatches.size and is_close(
        unbox_scalar(flat_actual[mismatches[0]]),
        unbox_scalar(flat_expected[mismatches[0]]),
        criteria,
    ):
        mismatches = mismatches[1:]
    return mismatches


def compute_default_atol(values: Iterable[Any]) -> float:
    """Return an atol that absorbs summation-order rounding error in a result near zero."""
    return max(MIN_ATOL, 1e-14 * max(map(_compute_max_magnitude, values), default=0.0))


def _compute_max_magnitude(value: Any) -> float:
    """Return the largest finite magnitude in the float arrays, lists and columns of `value`."""
    if is_array(value) and value.dtype.kind in "fc":
        magnitudes = abs(value)
        return float(magnitudes[magnitudes < math.inf].max(initial=0))
    match classify_value(value):
        case "sequence" if not is_array(value):
            magnitudes = (
                abs(item) if isinstance(item, float) else _compute_max_magnitude(item)
                for item in value
            )
            return float(
                max((magnitude for magnitude in magnitudes if magnitude < math.inf), default=0.0)
            )
        case "mapping":
            return max(map(_compute_max_magnitude, value.values()), default=0.0)
        case "series":
            return _compute_max_magnitude(value.values)
        case "table":
            return _compute_max_magnitude(value.columns)
    return 0.0
