"""The plain values that cross the boundary besides Python's and numpy's own.

The closed set is: None, bool, int, float, complex, str, bytes, list, tuple, set, frozenset, dict,
date, datetime, timedelta, numpy arrays of booleans, numbers or strings, and the classes here.
"""

from typing import Any


class Record:
    """A few named plain values. Not a dataclass, whose import would slow every start."""

    __match_args__: tuple[str, ...] = ()

    def __init__(self, *fields: Any) -> None:
        vars(self).update(zip(self.__match_args__, fields, strict=True))

    def __repr__(self) -> str:
        return f"{type(self).__name__}{tuple(vars(self).values())!r}"


class Opaque(Record):
    """A placeholder for a value that cannot be encoded. It compares unequal to every value."""

    __match_args__ = ("description",)
    description: str  # such as "a generator"


class Raised(Record):
    """An exception in place of a value."""

    __match_args__ = ("names", "message")
    names: list[str]  # its class first, then that class's ancestors
    message: str


class Series(Record):
    """A pandas Series. A submission receives the pandas object."""

    __match_args__ = ("index", "values")
    index: list[Any]  # hashable labels; tuples for a MultiIndex
    values: Any  # a one-dimensional array, or a list when not numeric; None is a missing item


class Table(Record):
    """A pandas DataFrame. A submission receives the pandas object."""

    __match_args__ = ("index", "names", "columns")
    index: list[Any]
    names: list[Any]
    columns: list[Any]  # one for each name, each like Series.values


class Figure(Record):
    """A matplotlib figure, as `sandbox.runtime.figures` describes it."""

    __match_args__ = ("panels",)
    panels: list[dict[str, Any]]


class Code(Record):
    """A function passed as an argument. It is only ever run inside a sandbox."""

    __match_args__ = ("name", "source")
    name: str
    source: str  # a module that defines it
