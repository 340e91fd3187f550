"""Compare DataFrames: columns by name, in any order; rows by label."""

from typing import Any

from judge.comparison.criteria import Comparator, Criteria, Difference
from judge.comparison.display import format_brief, format_count
from judge.comparison.keys import find_key_difference, pair_keys
from judge.comparison.unordered import compare_unordered
from judge.comparison.value_types import get_items, is_array, normalize_key
from sandbox.wire.values import Table


def compare_tables(
    actual: Table, expected: Table, criteria: Criteria, compare: Comparator
) -> Difference | None:
    column_pairing = pair_keys(actual.names, expected.names)
    if difference := find_key_difference(column_pairing, "column"):
        return difference
    row_count = len(expected.index)
    if len(actual.index) != row_count:
        return Difference(
            "shape", f"expected {format_count(row_count, 'row')}, got {len(actual.index):,}"
        )
    actual_columns = [
        replace_none_with_nan(actual.columns[actual_index])
        for actual_index, _ in column_pairing.pairs
    ]
    expected_columns = [replace_none_with_nan(column) for column in expected.columns]

    labels = list(map(normalize_key, expected.index))
    has_default_index = labels == list(range(row_count))  # pandas' RangeIndex
    if criteria.any_order and (has_default_index or len(set(labels)) < row_count):
        return compare_unordered(
            _build_rows(expected.names, actual_columns, actual.index, has_default_index),
            _build_rows(expected.names, expected_columns, expected.index, has_default_index),
            criteria,
            compare,
            "row",
        )

    row_pairing = pair_keys(actual.index, expected.index)
    if difference := find_key_difference(row_pairing, "row label"):
        return difference
    row_order = [actual_index for actual_index, _ in row_pairing.pairs]
    if row_order != list(range(row_count)):
        if not criteria.any_order:
            row_index = next(
                row_index
                for row_index, actual_index in enumerate(row_order)
                if row_index != actual_index
            )
            expected_label = format_brief(expected.index[row_index])
            actual_label = format_brief(actual.index[row_index])
            problem = f"expected the label {expected_label}, got {actual_label}"
            return Difference("value", f"the rows are out of order: {problem}")
        actual_columns = [
            column[row_order]
            if is_array(column)
            else [column[row_index] for row_index in row_order]
            for column in actual_columns
        ]

    for name, column, expected_column in zip(
        expected.names, actual_columns, expected_columns, strict=True
    ):
        column_criteria = criteria.select_key(name).require_order()
        if compare(column, expected_column, column_criteria) is None:
            continue
        for label, actual_cell, expected_cell in zip(
            expected.index, get_items(column), get_items(expected_column), strict=True
        ):
            if difference := compare(actual_cell, expected_cell, column_criteria):
                return difference.prepend_path(f".loc[{format_brief(label)}, {format_brief(name)}]")
    return None


def replace_none_with_nan(column: Any) -> Any:
    """Normalize missing values: pandas uses None or NaN, depending on the column's dtype."""
    return (
        column if is_array(column) else [float("nan") if item is None else item for item in column]
    )


def _build_rows(
    names: list[Any], columns: list[Any], index: list[Any], has_default_index: bool
) -> list[Any]:
    cells = zip(index, *map(get_items, columns), strict=True)
    rows = [(row[0], dict(zip(names, row[1:], strict=True))) for row in cells]
    return [row for _, row in rows] if has_default_index else rows
