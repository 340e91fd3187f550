"""Value comparison. `expected` is trusted; `actual` may be any wire value."""

from typing import Any

from msgspec.structs import replace

from judge.comparison.criteria import Criteria, Difference
from judge.comparison.display import describe_type, format_brief, format_count
from judge.comparison.figures import compare_figures
from judge.comparison.keys import find_key_difference, get_entries, has_excessive_keys, pair_keys
from judge.comparison.numbers import (
    broadcast_operands,
    compare_arrays,
    compare_numbers,
    convert_to_arrays,
    is_close,
)
from judge.comparison.tables import compare_tables, replace_none_with_nan
from judge.comparison.unordered import compare_unordered
from judge.comparison.value_types import (
    SCALARS,
    classify_value,
    get_items,
    get_shape,
    is_array,
    normalize_key,
    unbox_scalar,
)
from sandbox.wire.values import Raised, Table

_BOOLEAN_AND_NUMBER = ({bool, int}, {bool, float})


def compare_values(actual: Any, expected: Any, criteria: Criteria) -> Difference | None:
    """Return the first difference between `actual` and `expected`, or None if they are equal."""
    if type(actual) is float and type(expected) is float:
        return compare_numbers(actual, expected, criteria)
    actual, expected = unbox_scalar(actual), unbox_scalar(expected)
    if criteria.equality == "numpy":
        criteria = replace(criteria, equality="default")
        actual, expected = broadcast_operands(actual, expected) or (actual, expected)
    elif (
        criteria.equality == "python" and is_array(actual) and classify_value(expected) == "number"
    ):
        actual = actual.item() if actual.size == 1 else actual  # its comparison is true or false
    if criteria.equality == "python" and {type(actual), type(expected)} in _BOOLEAN_AND_NUMBER:
        actual, expected = +actual, +expected
    if criteria.equality != "default" and _has_type_mismatch(actual, expected, criteria):
        names = [type(value).__name__ for value in (expected, actual)]
        return Difference("type", f"expected the type {names[0]}, got {names[1]}")
    actual_category, expected_category = classify_value(actual), classify_value(expected)
    if actual_category == "series" and expected_category == "sequence":
        actual, actual_category = actual.values, "sequence"
    match actual_category, expected_category:
        case "number", "number":
            return compare_numbers(actual, expected, criteria)
        case "mapping" | "series", "mapping" | "series":
            return _compare_mappings(actual, expected, criteria)
        case "sequence", "sequence" if not criteria.any_order:
            return _compare_sequences(actual, expected, criteria)
        case "sequence" | "set", "sequence" | "set" if (
            criteria.any_order or actual_category == expected_category
        ):
            operands = (
                list(operand) if classify_value(operand) == "set" else operand
                for operand in (actual, expected)
            )
            return compare_unordered(
                next(operands), next(operands), criteria, compare_values, "item"
            )
        case "table", "table":
            return compare_tables(actual, expected, criteria, compare_values)
        case "figure", "figure":
            return compare_figures(actual, expected, criteria, compare_values)
        case _, "raised":
            return _compare_exceptions(actual, expected)
        case _ if actual_category == expected_category and actual_category in SCALARS:
            return (
                None
                if normalize_key(actual) == normalize_key(expected)
                else _build_scalar_difference(actual, expected)
            )
    is_shape_mismatch = "sequence" in (actual_category, expected_category) and {
        actual_category,
        expected_category,
    } <= {"sequence", "number"}
    problem = f"expected {_describe_value(expected)}, got {_describe_value(actual)}"
    return Difference("shape" if is_shape_mismatch else "type", problem)


def _has_type_mismatch(actual: Any, expected: Any, criteria: Criteria) -> bool:
    """Whether `equality` distinguishes two types that are interchangeable by default."""
    if type(actual) is type(expected):
        return False
    if type(expected) in (list, tuple, dict):
        return classify_value(actual) in ("sequence", "mapping", "series")
    is_number_pair = classify_value(actual) == classify_value(expected) == "number"
    return is_number_pair and criteria.equality == "typed"


def _describe_value(value: Any) -> str:
    category = classify_value(value)
    if category in ("number", "string", "boolean"):
        return f"the {category} {format_brief(value)}"
    return (
        format_brief(value) if category in SCALARS or category == "raised" else describe_type(value)
    )


def _build_scalar_difference(actual: Any, expected: Any) -> Difference:
    path = ""
    if isinstance(expected, str | bytes):
        mismatch_indexes = (
            index
            for index, (left, right) in enumerate(zip(actual, expected, strict=False))
            if left != right
        )
        start = next(mismatch_indexes, min(len(actual), len(expected))) - 10
        if start > 30:  # truncation would otherwise hide the difference
            actual, expected, path = actual[start:], expected[start:], f"[{start}:]"
    return Difference(
        "value", f"expected {format_brief(expected)}, got {format_brief(actual)}", path
    )


def _compare_sequences(actual: Any, expected: Any, criteria: Criteria) -> Difference | None:
    arrays = convert_to_arrays(actual, expected) if len(actual) == len(expected) else None
    array_pair = arrays or ((actual, expected) if is_array(actual) and is_array(expected) else None)
    if len(actual) != len(expected) or (array_pair and array_pair[0].shape != array_pair[1].shape):
        shapes = get_shape(expected), get_shape(actual)
        if len(shapes[0]) == len(shapes[1]) == 1:
            return Difference("shape", f"expected length {len(expected):,}, got {len(actual):,}")
        return Difference("shape", f"expected shape {shapes[0]}, got {shapes[1]}")
    if arrays:
        return compare_arrays(*arrays, criteria)
    if array_pair and actual.dtype.kind == expected.dtype.kind and (actual == expected).all():
        return None
    for index, (actual_item, expected_item) in enumerate(
        zip(get_items(actual), get_items(expected), strict=True)
    ):
        if type(actual_item) is type(expected_item) is float and is_close(
            actual_item, expected_item, criteria
        ):
            continue
        if difference := compare_values(actual_item, expected_item, criteria):
            return difference.prepend_path(f"[{index}]")
    return None


def _compare_mappings(actual: Any, expected: Any, criteria: Criteria) -> Difference | None:
    actual_entries, expected_entries = get_entries(actual), get_entries(expected)
    assert actual_entries is not None and expected_entries is not None
    (actual_keys, actual_values), (expected_keys, expected_values) = (
        actual_entries,
        expected_entries,
    )
    if has_excessive_keys(actual_keys, expected_keys):
        return Difference(
            "keys", f"expected {format_count(len(expected_keys), 'key')}, got {len(actual_keys):,}"
        )
    if classify_value(actual) == classify_value(expected) == "series":
        actual_values, expected_values = (
            replace_none_with_nan(actual_values),
            replace_none_with_nan(expected_values),
        )
    pairing = pair_keys(actual_keys, expected_keys)
    if difference := find_key_difference(pairing):
        return difference
    for actual_index, expected_index in pairing.pairs:
        if difference := compare_values(
            actual_values[actual_index],
            expected_values[expected_index],
            criteria.select_key(expected_keys[expected_index]),
        ):
            return difference.prepend_path(f"[{format_brief(expected_keys[expected_index])}]")
    return None


def _compare_exceptions(actual: Any, expected: Raised) -> Difference | None:
    name = expected.names[0]
    if classify_value(actual) != "raised":
        return Difference(
            "type", f"expected {name} to be raised, but {format_brief(actual)} was returned"
        )
    if name not in actual.names:
        return Difference("type", f"expected {name} to be raised, got {format_brief(actual)}")
    if expected.message not in actual.message:
        problem = f"expected the message of {name} to contain {format_brief(expected.message)}"
        return Difference("value", f"{problem}, got {format_brief(actual.message)}")
    return None


def compute_credit_fraction(actual: Any, expected: Any, criteria: Criteria) -> float:
    """Return the fraction of points earned: a missing key earns 0, an extra key costs one share.

    A table's keys are its columns. Any other value earns 0 or 1.
    """
    if compare_values(actual, expected, criteria) is None:
        return 1.0
    are_tables = classify_value(actual) == classify_value(expected) == "table"
    actual_entries, expected_entries = (
        _get_column_entries(operand) if are_tables else get_entries(operand)
        for operand in (actual, expected)
    )
    if (
        actual_entries is None
        or expected_entries is None
        or not expected_entries[0]
        or has_excessive_keys(actual_entries[0], expected_entries[0])
    ):
        return 0.0
    (actual_keys, actual_values), (expected_keys, expected_values) = (
        actual_entries,
        expected_entries,
    )
    pairing = pair_keys(actual_keys, expected_keys)
    correct_count = sum(
        compare_values(
            actual_values[actual_index],
            expected_values[expected_index],
            criteria.select_key(expected_keys[expected_index]),
        )
        is None
        for actual_index, expected_index in pairing.pairs
    )
    # With any_order, every column may match while the rows do not, so cap below full credit.
    return max(0, min(correct_count - len(pairing.extra), len(expected_keys) - 1)) / len(
        expected_keys
    )


def _get_column_entries(table: Table) -> tuple[list[Any], list[Table]]:
    named_columns = zip(table.names, table.columns, strict=True)
    return table.names, [Table(table.index, [name], [column]) for name, column in named_columns]
