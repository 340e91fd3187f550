"""Convert a YAML value to the type that a tag or `arguments:` declares."""

import reprlib
from collections.abc import Callable
from datetime import date, datetime, timedelta
from functools import partial
from typing import Any

from judge.spec import arrays
from judge.spec.python_source import extract_definition, find_defined_names
from judge.spec.strict_yaml import format_unknown_name
from judge.spec.tags import DTYPES
from sandbox.wire.values import Code, Figure, Opaque, Raised, Series


def convert_to_type(type_name: str, value: Any, files: dict[str, bytes]) -> Any:
    """Convert `value` to `type_name`. A generated value may already have that type."""
    try:
        if type_name == "function":
            return _convert_function(value, files.get("fixtures.py", b""))
        if type_name == "file":
            from judge.spec.data_files import read_data_file

            return read_data_file(files, value) if isinstance(value, str) else value
        return CONVERTERS[type_name](value)
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"{reprlib.repr(value)} cannot be read as {type_name}: {error}") from None


def _convert_function(name: Any, fixtures: bytes) -> Code:
    if isinstance(name, Code):
        return name
    if name not in (defined_names := find_defined_names(fixtures)):
        raise ValueError(
            f"fixtures.py: {format_unknown_name('function', name, sorted(defined_names))}"
        )
    return Code(name, extract_definition(fixtures, name))


def _convert_list(value: Any) -> list[Any]:
    value = value.values if isinstance(value, Series) else value
    value = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(value, list | tuple | set | frozenset):
        raise ValueError("expected a list")
    return list(value)


def _convert_set_members(value: Any) -> list[Any]:
    if isinstance(value, dict) and all(item is None for item in value.values()):
        return list(value)  # {1, 2}, which YAML reads as keys without values
    return [tuple(item) if isinstance(item, list) else item for item in _convert_list(value)]


def _convert_int(value: Any) -> int:
    if int(value) != value:
        raise ValueError("expected an integer")
    return int(value)


def _convert_complex(value: Any) -> complex:
    if isinstance(value, list):
        return complex(*value)
    return complex(value.replace(" ", "") if isinstance(value, str) else value)


def _convert_dtype(dtype: str, value: Any) -> Any:
    array = arrays.build_array(value, dtype)
    return array.item() if isinstance(value, int | float | str) else array


def _convert_timedelta(value: Any) -> timedelta:
    if isinstance(value, timedelta):
        return value
    return timedelta(**value) if isinstance(value, dict) else timedelta(seconds=value)


def _make_elementwise(convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Extend the scalar converter `convert` to nested lists, preserving None."""

    def convert_elements(value: Any) -> Any:
        if isinstance(value, list):
            return [None if item is None else convert_elements(item) for item in value]
        return convert(value)

    return convert_elements


CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "any": lambda value: value,
    "array": partial(arrays.build_array, dtype="float64"),
    **{dtype: partial(_convert_dtype, dtype) for dtype in DTYPES},
    "series": arrays.build_series,
    "dataframe": arrays.build_table,
    "int": _make_elementwise(_convert_int),
    "float": _make_elementwise(float),
    "complex": _convert_complex,
    "str": _make_elementwise(str),
    "bytes": lambda value: value if isinstance(value, bytes) else bytes.fromhex(value),
    "list": _convert_list,
    "tuple": lambda value: tuple(_convert_list(value)),
    "set": lambda value: set(_convert_set_members(value)),
    "frozenset": lambda value: frozenset(_convert_set_members(value)),
    "dict": dict,
    "date": _make_elementwise(lambda value: date.fromisoformat(str(value))),
    "datetime": _make_elementwise(lambda value: datetime.fromisoformat(str(value))),
    "timedelta": _make_elementwise(_convert_timedelta),
    "figure": lambda value: value if isinstance(value, Figure) else Figure(_convert_list(value)),
    "raised": lambda value: Raised(*_convert_list(value)),
    "opaque": lambda value: Opaque(str(value)),
}
