"""The value types that YAML lacks. Each is valid both as a tag and in `arguments:`."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

DTYPES = (
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "float32", "float64", "complex64", "complex128", "strings"),
)
VALUE_TYPES = (
    *("any", "array", "series", "dataframe", "function", "file"),
    *("int", "float", "complex", "str", "bytes", "list", "tuple", "set", "frozenset", "dict"),
    *("date", "datetime", "timedelta", "figure", "raised", "opaque"),
    *DTYPES,
)


class Tagged(Struct, frozen=True):
    """`!tag value`, kept unconverted so that loading a spec needs no numpy."""

    tag: str
    value: Any

    def __hash__(self) -> int:  # it may be a mapping key while `value` is a list
        return hash(repr(self))


def iter_tags(raw_value: Any) -> Iterator[Tagged]:
    if isinstance(raw_value, Tagged):
        yield raw_value
        yield from iter_tags(raw_value.value)
    elif isinstance(raw_value, list | dict):
        for item in raw_value.values() if isinstance(raw_value, dict) else raw_value:
            if isinstance(item, (Tagged, list, dict)):  # a generator per number would be slow
                yield from iter_tags(item)
