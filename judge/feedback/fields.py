"""Split return values into fields, such as the bias and the RMSE, that fail independently.

A field is a path into a value. A key that every expected value has is its own segment; keys that
vary between cases, such as IDs, are matched by one wildcard segment.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from judge.comparison.compare import compare_values
from judge.comparison.criteria import Criteria
from judge.comparison.display import format_brief
from judge.comparison.keys import get_entries, pair_keys
from judge.comparison.value_types import classify_value, normalize_key
from sandbox.wire.values import Series

MAX_KEYS, MAX_DEPTH = 16, 3
ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")


class PathSegment(NamedTuple):
    type: str  # "key", "position" in a tuple, "wildcard" (every key) or "key_set" (keys only)
    key: Any = None


FieldPath = tuple[PathSegment, ...]


class MissingField(NamedTuple):
    """A field that the value lacks. `actual` holds the value's keys, or the value itself."""

    actual: Any


def find_common_fields(expected_values: Sequence[Any], depth: int = MAX_DEPTH) -> list[FieldPath]:
    """Return the fields common to `expected_values`. The empty path is the whole value."""
    if not expected_values or not depth:
        return [()]
    optional_parts = [get_named_parts(expected) for expected in expected_values]
    segments: dict[PathSegment, list[Any]] = {}
    if all(optional_parts):
        parts = [part for part in optional_parts if part]
        keys = parts[0][0]
        if len(keys) <= MAX_KEYS and all(
            _has_same_keys(other_keys, keys) for other_keys, _ in parts
        ):
            segments = {PathSegment("key", key): [] for key in keys}
        elif all(classify_value(value) == "mapping" for _, values in parts for value in values):
            nested_fields = find_common_fields(
                [value for _, values in parts for value in values], depth - 1
            )
            return [(PathSegment("wildcard"), *field) for field in nested_fields]
    elif all(
        type(expected) is tuple and len(expected) == len(expected_values[0])
        for expected in expected_values
    ):
        segments = {
            PathSegment("position", (index, len(expected_values[0]))): []
            for index in range(len(expected_values[0]))
        }
    if not segments or len(segments) > MAX_KEYS:
        return [()]
    fields: list[FieldPath] = [(PathSegment("key_set"),)]
    for segment in segments:
        nested_fields = find_common_fields(
            [project_field(expected, (segment,)) for expected in expected_values], depth - 1
        )
        fields += [(segment, *field) for field in nested_fields]
    return fields


def _has_same_keys(keys: Sequence[Any], other_keys: Sequence[Any]) -> bool:
    return len(keys) == len(other_keys) and not pair_keys(keys, other_keys).missing


def get_named_parts(value: Any) -> tuple[Sequence[Any], Sequence[Any]] | None:
    """The keys and values of a dict or a Series, or the names and columns of a table."""
    if classify_value(value) == "table":
        return value.names, [Series(value.index, column) for column in value.columns]
    return get_entries(value)


def project_field(value: Any, field: FieldPath) -> Any:
    """Return the part of `value` at the path `field`, or a MissingField."""
    if not field:
        return value
    (segment_type, segment_key), remaining_path = field[0], field[1:]
    if segment_type == "position":
        has_expected_length = classify_value(value) == "sequence" and len(value) == segment_key[1]
        return (
            project_field(value[segment_key[0]], remaining_path)
            if has_expected_length
            else MissingField(value)
        )
    if segment_type == "key_set" and classify_value(value) == "sequence":
        return len(value)
    parts = get_named_parts(value)
    if parts is None:
        return MissingField(value)
    keys, values = parts
    if segment_type == "key_set":
        return Series(list(keys), [None] * len(keys))
    if segment_type == "key":
        normalized_key = normalize_key(segment_key)
        for key, item in zip(keys[: 4 * MAX_KEYS], values, strict=False):
            if normalize_key(key) == normalized_key:
                return project_field(item, remaining_path)
        return MissingField(Series(list(keys), [None] * len(keys)))
    items = [project_field(item, remaining_path) for item in values]
    return next((item for item in items if type(item) is MissingField), Series(list(keys), items))


def is_same_projection(actual: Any, other: Any, criteria: Criteria) -> bool:
    """Return whether two projections are equal, or are missing with equal `actual` values."""
    if type(actual) is MissingField or type(other) is MissingField:
        return type(actual) is type(other) and not compare_values(
            actual.actual, other.actual, criteria
        )
    return compare_values(actual, other, criteria) is None


def select_criteria(field: FieldPath, criteria: Criteria) -> Criteria:
    for segment_type, segment_key in field:
        criteria = criteria.select_key(segment_key) if segment_type == "key" else criteria
    return criteria


def format_field_name(field: FieldPath) -> str:
    """Return the display name of `field`, such as "'bias'"; empty for the whole value."""
    for segment_type, segment_key in reversed(field):
        if segment_type == "key":
            return format_brief(segment_key)
        if segment_type == "position":
            return (
                f"{ORDINALS[segment_key[0]]} item"
                if segment_key[0] < len(ORDINALS)
                else f"item [{segment_key[0]}]"
            )
    return ""
