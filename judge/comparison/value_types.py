"""Classify wire values, without trusting a Record's fields or importing numpy."""

from datetime import date, datetime, time, timedelta
from typing import Any

from sandbox.wire.values import Figure, Raised, Series, Table

TYPE_CATEGORIES: dict[type, str] = {
    type(None): "none",
    bool: "boolean",
    int: "number",
    float: "number",
    complex: "number",
    str: "string",
    bytes: "bytes",
    date: "date",
    datetime: "date",
    timedelta: "duration",
    list: "sequence",
    tuple: "sequence",
    set: "set",
    frozenset: "set",
    dict: "mapping",
}
SCALARS = frozenset({"none", "boolean", "number", "string", "bytes", "date", "duration"})


def is_array(value: Any) -> bool:
    return type(value).__name__ == "ndarray" and value.ndim > 0


def unbox_scalar(value: Any) -> Any:
    """Convert a numpy scalar or 0-d array to a Python scalar; return other values unchanged."""
    if type(value).__module__ != "numpy" or value.ndim:
        return value
    # item() does not convert a long double.
    return {"f": float, "c": complex}.get(value.dtype.kind, _return_unchanged)(value.item())


def _return_unchanged(value: Any) -> Any:
    return value


def classify_value(value: Any) -> str:
    """Return the category of an unboxed value. A malformed Record is "other": never equal."""
    if category := TYPE_CATEGORIES.get(type(value)):
        return category
    match value:
        case Series(list() | tuple() as index, values) if _is_column(values, len(index)):
            return "series"
        case Table(list() | tuple() as index, list(names), list(columns)):
            is_well_formed = len(names) == len(columns) and all(
                _is_column(column, len(index)) for column in columns
            )
            return "table" if is_well_formed else "other"
        case Raised([_, *_] as names, str()) if all(type(name) is str for name in names):
            return "raised"
        case Figure(list(panels)) if all(type(panel) is dict for panel in panels):
            return "figure"
    return "sequence" if is_array(value) else "other"


def _is_column(values: Any, length: int) -> bool:
    is_flat = type(values) in (list, tuple) or (is_array(values) and values.ndim == 1)
    return is_flat and len(values) == length


def get_items(sequence: Any) -> Any:
    """Return `sequence` for fast iteration: a 1-d array is converted to a list in one call."""
    return sequence.tolist() if is_array(sequence) and sequence.ndim == 1 else sequence


def get_shape(value: Any) -> tuple[int, ...]:
    """Return the shape of nested sequences, using the first item at each depth."""
    if is_array(value):
        return tuple(value.shape)
    if type(value) in (list, tuple):
        return (len(value), *(get_shape(value[0]) if value else ()))
    return ()


def normalize_key(key: Any) -> Any:
    """Return a hashable canonical form of `key`: True differs from 1, and NaN equals NaN."""
    if type(key) in (str, int):
        return key
    key = unbox_scalar(key)
    match key:
        case bool():
            return (bool, key)
        case float() | complex() if key != key:
            return (float, "nan")
        case float() if key.is_integer():
            return int(key)
        case datetime() if key.tzinfo is None and key.time() == time():
            return key.date()  # pandas represents a date as a midnight timestamp
        case tuple() | list():
            return tuple(map(normalize_key, key))
        case frozenset():
            return frozenset(map(normalize_key, key))
    return key if TYPE_CATEGORIES.get(type(key)) in SCALARS else object()
