"""Convert between a submission's objects and the plain values of the wire format."""

import contextlib
import datetime
import numbers
import sys
from collections import deque
from collections.abc import ItemsView, KeysView, Mapping, MappingView
from typing import Any

import numpy

from sandbox.runtime import figures
from sandbox.wire import codec
from sandbox.wire.tags import MAX_ITEMS, WireError
from sandbox.wire.values import Code, Opaque, Series, Table

_NESTED_TYPES = frozenset([list, tuple, dict, Code, Series, Table])
_IMMUTABLE_TYPES = frozenset([type(None), bool, int, float, complex, str, bytes])
# A subclass is encoded as its base value, whatever methods it overrides.
_BASE_CONVERTERS: list[tuple[Any, Any]] = [
    (int, int.__int__),
    (str, str.__str__),
    (complex, complex.__complex__),
    (bytes | bytearray, bytes),
    (tuple, lambda value: tuple(tuple.__iter__(value))),
    (list, list.copy),
    (dict, lambda value: dict(dict.items(value))),
    (set | frozenset, set),
    (Mapping, dict),
    (deque | MappingView, list),
    (datetime.datetime, lambda value: datetime.datetime.combine(value.date(), value.timetz())),
    (datetime.date, lambda value: datetime.date(value.year, value.month, value.day)),
    (
        datetime.timedelta,
        lambda value: datetime.timedelta(value.days, value.seconds, value.microseconds),
    ),
    (numbers.Rational, float),
]


def encode_value(value: Any, max_bytes: int, has_exact_types: bool = False) -> list[Any]:
    """Return the encoded chunks of `value`, or of an `Opaque` that says why encoding failed.

    With `has_exact_types`, a sequence that `==` distinguishes from a list is not converted to one.
    """
    simplify = _simplify_exactly if has_exact_types else simplify_value
    try:
        return codec.encode_chunks(value, simplify, max_bytes)
    except WireError as error:
        return codec.encode_chunks(Opaque(f"a value that is {error}"))
    except BaseException as error:  # the program's own methods run while its value is read
        return codec.encode_chunks(Opaque(f"a value that raised {type(error).__name__} when read"))


def simplify_value(value: Any) -> Any:
    """Apply one conversion towards a plain value: the `simplify` callback of the encoder."""
    if isinstance(value, numpy.generic | numpy.ndarray):
        return _simplify_numpy(value)
    if "pandas" in sys.modules and (plain_value := _simplify_pandas(value)) is not NotImplemented:
        return plain_value
    if "matplotlib.figure" in sys.modules and (figure := _get_figure(value)) is not None:
        return figures.describe_figure(figure)
    for base, convert in _BASE_CONVERTERS:
        if isinstance(value, base):
            return convert(value)
    if "decimal" in sys.modules and isinstance(value, sys.modules["decimal"].Decimal):
        return float(value)
    if isinstance(value, range) and len(value) <= MAX_ITEMS:
        return list(value)
    return Opaque(f"an object of type {type(value).__name__[:60]}")


def _simplify_exactly(value: Any) -> Any:
    if isinstance(value, KeysView | ItemsView):  # each equals a set
        with contextlib.suppress(TypeError):
            return set(value)
    plain_value = simplify_value(value)
    if type(plain_value) is list and not isinstance(value, list):
        return Opaque(f"an object of type {type(value).__name__[:60]}")
    return plain_value


def _simplify_numpy(value: Any) -> Any:
    type_code = value.dtype.kind
    if isinstance(value, numpy.ma.MaskedArray):
        return value.tolist()
    if isinstance(value, numpy.ndarray) and type(value) is not numpy.ndarray:
        return numpy.asarray(value)
    if type_code in "Mm" and numpy.datetime_data(value.dtype)[0] == "ns":
        value = value.astype(f"{type_code}8[us]")  # or tolist() would give integers
    elif type_code in "fc" and value.dtype.char in "gG":
        value = value.astype(float if type_code == "f" else complex)
    return value.tolist()


def _simplify_pandas(value: Any) -> Any:
    pandas = sys.modules["pandas"]
    if value is pandas.NA or value is pandas.NaT:
        return None
    if isinstance(value, pandas.DataFrame):
        columns = [_simplify_column(column) for _, column in value.items()]
        return Table(value.index.tolist(), value.columns.tolist(), columns)
    if isinstance(value, pandas.Series):
        return Series(value.index.tolist(), _simplify_column(value))
    if isinstance(value, pandas.Index | pandas.api.extensions.ExtensionArray):
        return value.tolist()
    if isinstance(value, pandas.Interval | pandas.Period):
        return str(value)
    return NotImplemented


def _simplify_column(series: Any) -> Any:
    values = series.to_numpy()
    if values.dtype.kind in "biufc":
        return values
    pairs = zip(series.tolist(), series.isna().tolist(), strict=True)
    return [None if is_missing else item for item, is_missing in pairs]


def _get_figure(value: Any) -> Any:
    if isinstance(value, sys.modules["matplotlib.figure"].Figure):
        return value
    return value.figure if isinstance(value, sys.modules["matplotlib.axes"].Axes) else None


def to_native_value(value: Any) -> Any:
    """Convert a plain value to an argument, building pandas objects and functions."""
    value_type = type(value)
    if value_type is list or value_type is tuple:
        return (
            value
            if _NESTED_TYPES.isdisjoint(map(type, value))
            else value_type(map(to_native_value, value))
        )
    if value_type is dict:
        return {key: to_native_value(item) for key, item in value.items()}
    if value_type is Code:
        namespace: dict[str, Any] = {"__name__": "fixtures"}
        exec(compile(value.source, "fixtures.py", "exec"), namespace)
        return namespace[value.name]
    if value_type is Series or value_type is Table:
        return _convert_to_pandas(value)
    return value


def _convert_to_pandas(value: Series | Table) -> Any:
    import pandas

    has_default_index = value.index == list(range(len(value.index)))
    index = pandas.RangeIndex(len(value.index)) if has_default_index else pandas.Index(value.index)
    if isinstance(value, Series):
        return pandas.Series(value.values, index=index)
    return pandas.DataFrame(dict(zip(value.names, value.columns, strict=True)), index=index)


def snapshot_arguments(inputs: list[Any]) -> list[Any] | None:
    """Copy the small arrays in `inputs`. Return None if any other input is mutable."""
    snapshot = []
    for item in inputs:
        if type(item) is numpy.ndarray and item.nbytes < 1 << 16:
            snapshot.append((item.shape, item.dtype, item.tobytes()))
        elif type(item) not in _IMMUTABLE_TYPES:
            return None
    return snapshot


def has_encoding_at(data: bytes, value: Any, offset: int = 0) -> bool:
    """Whether `data` has the encoding of `value` at `offset`. Large arrays are not copied."""
    for chunk in encode_value(value, len(data)):
        if not data.startswith(chunk, offset):
            return False
        offset += len(chunk)
    return True


def find_changed_indices(inputs: list[Any], original_inputs: list[Any]) -> list[int]:
    encodings = (b"".join(encode_value(item, 2**31)) for item in original_inputs)
    pairs = enumerate(zip(encodings, inputs, strict=True))
    return [index for index, (encoding, item) in pairs if not has_encoding_at(encoding, item)]
