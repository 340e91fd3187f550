"""The library types that cross by value, each split into parts and rebuilt from them.

A builder receives forged parts, so it may only call constructors that treat them as data.
"""

import datetime
import sys
import zoneinfo
from collections import OrderedDict
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from inspect import Parameter
from pathlib import Path, PurePath
from types import MappingProxyType
from typing import Any

import numpy
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from sandbox.wire.tags import WireError

Parts = tuple[Any, ...]

_SINGLETONS = [Ellipsis, NotImplemented, Parameter.empty]
# Each exact type, its splitter and its builder.
_STANDARD_TYPES: list[tuple[type, Callable[[Any], Parts], Callable[..., Any]]] = [
    (frozenset, tuple, lambda *items: frozenset(items)),
    (range, lambda value: (value.start, value.stop, value.step), range),
    (slice, lambda value: (value.start, value.stop, value.step), slice),
    (Fraction, Fraction.as_integer_ratio, lambda top, bottom: Fraction(int(top), int(bottom))),
    (Decimal, lambda value: (str(value),), Decimal),
    (datetime.date, lambda value: (value.toordinal(),), datetime.date.fromordinal),
    (
        datetime.time,
        lambda value: (value.hour, value.minute, value.second, value.microsecond, value.tzinfo),
        datetime.time,
    ),
    (datetime.datetime, lambda value: (value.date(), value.timetz()), datetime.datetime.combine),
    (
        datetime.timedelta,
        lambda value: (value.days, value.seconds, value.microseconds),
        datetime.timedelta,
    ),
    (datetime.timezone, lambda value: (value.utcoffset(None),), datetime.timezone),
    (zoneinfo.ZoneInfo, lambda value: (value.key,), zoneinfo.ZoneInfo),
    (MappingProxyType, lambda value: (dict(value),), MappingProxyType),
    (type({}.keys()), tuple, lambda *keys: dict.fromkeys(keys).keys()),
    (type({}.values()), tuple, lambda *values: dict(enumerate(values)).values()),
    (type({}.items()), tuple, lambda *items: dict(items).items()),
    (type(OrderedDict().keys()), tuple, lambda *keys: OrderedDict.fromkeys(keys).keys()),
    (type(OrderedDict().items()), tuple, lambda *items: OrderedDict(items).items()),
]
_SPLITTERS = {value_type: split for value_type, split, _ in _STANDARD_TYPES}
VALUE_CLASSES = (*_SPLITTERS, type(Path()), numpy.ndarray, numpy.ma.MaskedArray, numpy.matrix)


def split_value(value: Any) -> tuple[str, Parts] | None:
    """Return the builder name and parts of an immutable `value`, or None for any other type."""
    value_type = type(value)
    if split := _SPLITTERS.get(value_type):
        return value_type.__name__, split(value)
    if issubclass(value_type, numpy.generic):
        return "scalar", split_array(numpy.asarray(value))
    if issubclass(value_type, numpy.dtype):
        return "dtype", (dtype_to_descr(value),)
    if issubclass(value_type, numpy.ma.MaskedArray):
        return "masked", (numpy.asarray(value.data), numpy.ma.getmaskarray(value))
    if issubclass(value_type, PurePath):
        return "path", (str(value),)
    for index, singleton in enumerate(_SINGLETONS):
        if value is singleton:
            return "singleton", (index,)
    return _split_pandas_value(value) if "pandas" in sys.modules else None


def build_value(name: str, parts: list[Any]) -> Any:
    return _BUILDERS[name](*parts)


def split_array(array: Any) -> Parts:
    plain = numpy.asarray(array)
    if plain.dtype.hasobject or not plain.dtype.itemsize:
        return "O", plain.shape, tuple(plain.ravel().tolist())
    return dtype_to_descr(plain.dtype), plain.shape, plain.tobytes()


def build_array(descriptor: Any, shape: tuple[int, ...], data: Any) -> Any:
    if numpy.prod([length or 1 for length in shape], dtype=float) > len(data) + 100_000:
        raise WireError(f"an array of shape {shape} has too little data")
    if type(data) is tuple:
        return numpy.fromiter(data, object, len(data)).reshape(shape)
    # frombuffer rejects a dtype that contains object pointers.
    return numpy.frombuffer(data, descr_to_dtype(descriptor)).reshape(shape).copy()


def split_table(table: Any) -> Parts:
    """Split a DataFrame or a Series."""
    if table.ndim == 1:
        return table.index, table.name, _split_column(table)
    return table.index, table.columns, *(_split_column(column) for _, column in table.items())


def build_series(index: Any, name: Any, column: Parts) -> Any:
    values = _build_column(*column)
    return _import_pandas().Series(values, index=index, name=name, dtype=values.dtype)


def build_frame(index: Any, labels: Any, *columns: Parts) -> Any:
    pandas = _import_pandas()
    row_index = pandas.RangeIndex(len(index))
    series = {number: build_series(row_index, None, parts) for number, parts in enumerate(columns)}
    frame = pandas.DataFrame(series, index=row_index)
    frame.index, frame.columns = index, labels
    return frame


def _import_pandas() -> Any:
    import pandas

    return pandas


def _split_column(column: Any) -> Parts:
    if isinstance(column.dtype, numpy.dtype):
        return None, split_array(column.to_numpy())
    if column.dtype == "category":
        return column.dtype, split_array(column.array.codes)
    return column.dtype, tuple(column.tolist())


def _build_column(dtype: Any, parts: Parts) -> Any:
    if dtype is None:
        return build_array(*parts)
    if dtype == "category":
        return _import_pandas().Categorical.from_codes(build_array(*parts), dtype=dtype)
    return _import_pandas().array(list(parts), dtype=dtype)


def _split_pandas_value(value: Any) -> tuple[str, Parts] | None:
    pandas, value_type = sys.modules["pandas"], type(value)
    if value is pandas.NA or value is pandas.NaT:
        return "missing", (value is pandas.NA,)
    if value_type is pandas.Timestamp or value_type is pandas.Timedelta:
        return value_type.__name__, (value.asm8, getattr(value, "tz", None))
    if value_type is pandas.Interval:
        return "Interval", (value.left, value.right, value.closed)
    if value_type is pandas.Period:
        return "Period", (value.ordinal, value.freqstr)
    if value_type is pandas.RangeIndex:
        return "RangeIndex", (value.start, value.stop, value.step, value.name)
    if value_type is pandas.MultiIndex:
        return "MultiIndex", (tuple(value.levels), tuple(value.codes), tuple(value.names))
    if issubclass(value_type, pandas.Index):
        frequency = None if value_type is pandas.PeriodIndex else getattr(value, "freqstr", None)
        return "Index", (_split_column(value), value.name, frequency)
    if value_type is pandas.CategoricalDtype:
        return "CategoricalDtype", (value.categories, value.ordered)
    if issubclass(value_type, pandas.api.extensions.ExtensionDtype):
        return "ExtensionDtype", (str(value),)
    if issubclass(value_type, pandas.api.extensions.ExtensionArray):
        return "ExtensionArray", _split_column(pandas.Series(value))
    return None


def _build_index(column: Parts, name: Any, frequency: str | None) -> Any:
    values = _build_column(*column)
    index = _import_pandas().Index(values, dtype=values.dtype, name=name, tupleize_cols=False)
    if frequency:
        index.freq = frequency
    return index


def _build_timestamp(instant: Any, zone: Any) -> Any:
    timestamp = _import_pandas().Timestamp(instant)
    return timestamp if zone is None else timestamp.tz_localize("UTC").tz_convert(zone)


_BUILDERS: dict[str, Callable[..., Any]] = {
    **{value_type.__name__: build for value_type, _, build in _STANDARD_TYPES},
    "scalar": lambda *parts: build_array(*parts)[()],
    "dtype": descr_to_dtype,
    "masked": lambda data, mask: numpy.ma.MaskedArray(data, mask),
    "path": Path,
    "singleton": _SINGLETONS.__getitem__,
    "missing": lambda is_na: _import_pandas().NA if is_na else _import_pandas().NaT,
    "Timestamp": _build_timestamp,
    "Timedelta": lambda duration, _: _import_pandas().Timedelta(duration),
    "Interval": lambda left, right, closed: _import_pandas().Interval(left, right, closed),
    "Period": lambda ordinal, frequency: _import_pandas().Period(ordinal=ordinal, freq=frequency),
    "RangeIndex": lambda start, stop, step, name: _import_pandas().RangeIndex(
        start, stop, step, name=name
    ),
    "MultiIndex": lambda levels, codes, names: _import_pandas().MultiIndex(
        levels, codes, names=names
    ),
    "Index": _build_index,
    "CategoricalDtype": lambda labels, ordered: _import_pandas().CategoricalDtype(labels, ordered),
    "ExtensionDtype": lambda name: _import_pandas().api.types.pandas_dtype(str(name)),
    "ExtensionArray": _build_column,
}
