"""Mutable values that cross by value, and whose two copies are kept equal.

Each has a key that both processes know. Every message carries the contents of those that changed,
so a mutated argument and a returned list behave as in one process. Only the values of unanswered
requests and a few recent ones are tracked, which bounds the cost of a message.
"""

import math
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from operator import index, is_
from typing import Any, NamedTuple

import numpy

from sandbox.runtime.proxies import value_types
from sandbox.wire.tags import WireError

MAX_RECENT_VALUES = 32
MAX_RECENT_ITEMS = 50_000
_TABLE_ITEMS = 10_000  # the fixed cost of comparing a pandas object, in list items


class SharedType(NamedTuple):
    name: str
    split: Callable[[Any], Sequence[Any]]
    fill: Callable[[Any, list[Any]], Any]  # updates a value in place from parts
    # A container is created empty and then filled, so that it can contain itself.
    container_class: type | None = None
    build: Callable[..., Any] | None = None


def _fill_list(value: list[Any], items: list[Any]) -> None:
    list.__setitem__(value, slice(None), items)


def _fill_set(value: set[Any], items: list[Any]) -> None:
    set.clear(value)
    set.update(value, items)


def _split_dict(value: dict[Any, Any]) -> list[Any]:
    return [*dict.keys(value), *dict.values(value)]


def _pair_items(items: list[Any]) -> Iterable[tuple[Any, Any]]:
    return zip(items[: len(items) // 2], items[len(items) // 2 :], strict=True)


def _fill_dict(value: dict[Any, Any], items: list[Any]) -> None:
    base: Any = OrderedDict if type(value) is OrderedDict else dict
    base.clear(value)
    base.update(value, _pair_items(items))


def _fill_defaultdict(value: defaultdict[Any, Any], items: list[Any]) -> None:
    value.default_factory = items[0]
    _fill_dict(value, items[1:])


def _fill_array(value: Any, parts: list[Any]) -> None:
    if value.flags.writeable:
        source = value_types.build_array(*parts)
        if value.shape != source.shape:
            value.resize(source.shape, refcheck=value.size != source.size)
        value[...] = source


def _fill_table(value: Any, parts: list[Any]) -> None:
    build = value_types.build_series if value.ndim == 1 else value_types.build_frame
    value.__init__(build(*parts))


_CONTAINER_TYPES = {
    container_class: SharedType(container_class.__name__, split, fill, container_class)
    for container_class, split, fill in list[tuple[type, Any, Any]](
        [
            (list, list.copy, _fill_list),
            (dict, _split_dict, _fill_dict),
            (set, lambda value: list(set.__iter__(value)), _fill_set),
            (Counter, _split_dict, _fill_dict),
            (OrderedDict, lambda value: [*value, *value.values()], _fill_dict),
            (
                defaultdict,
                lambda item: [item.default_factory, *_split_dict(item)],
                _fill_defaultdict,
            ),
            (
                deque,
                lambda item: [item.maxlen, *item],
                lambda item, new: item.__init__(new[1:], new[0]),
            ),
            (bytearray, list, lambda value, items: value.__init__(items)),
        ]
    )
}
_ARRAY = SharedType("ndarray", value_types.split_array, _fill_array, None, value_types.build_array)
_MATRIX = _ARRAY._replace(
    name="matrix", build=lambda *parts: value_types.build_array(*parts).view(numpy.matrix)
)
_SERIES = SharedType("Series", value_types.split_table, _fill_table, None, value_types.build_series)
_FRAME = _SERIES._replace(name="DataFrame", build=value_types.build_frame)
CONTAINER_CLASSES = tuple(_CONTAINER_TYPES)
SHARED_TYPES = {
    shared_type.name: shared_type
    for shared_type in [*_CONTAINER_TYPES.values(), _ARRAY, _MATRIX, _SERIES, _FRAME]
}


def find_shared_type(value_type: type) -> SharedType | None:
    if shared_type := _CONTAINER_TYPES.get(value_type):
        return shared_type
    if issubclass(value_type, numpy.ndarray) and not issubclass(value_type, numpy.ma.MaskedArray):
        return _MATRIX if value_type is numpy.matrix else _ARRAY
    if pandas := sys.modules.get("pandas"):
        if issubclass(value_type, pandas.DataFrame):
            return _FRAME
        if issubclass(value_type, pandas.Series):
            return _SERIES
    return None


def describe_view(value: Any) -> tuple[int, tuple[int, ...], tuple[int, ...]] | None:
    """Return the offset, shape and strides of an array that `build_view` can rebuild."""
    base: Any = value.base if type(value) is numpy.ndarray else None
    if base is None or not _is_valid_base(base, value.size):
        return None
    if any(abs(stride) > base.nbytes for stride in value.strides):
        return None
    offset = value.__array_interface__["data"][0] - base.__array_interface__["data"][0]
    return (offset, value.shape, value.strides) if value.dtype == base.dtype else None


def build_view(base: Any, offset: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
    """The layout may be forged. numpy rejects one that leaves the buffer of `base`."""
    if not _is_valid_base(base, math.prod(map(index, shape))) or offset < 0:
        raise WireError("invalid array view")
    if any(abs(stride) > base.nbytes for stride in strides):  # numpy's check could overflow
        raise WireError("invalid strides of an array view")
    return numpy.ndarray(shape, base.dtype, base, offset, strides)


def _is_valid_base(base: Any, view_size: int) -> bool:
    return (
        type(base) is numpy.ndarray
        and base.flags.c_contiguous
        and base.dtype.kind in "biufc"
        and 0 < view_size <= base.size
    )


class SharedValue:
    """One tracked value, with a shallow snapshot of what the other process has."""

    __slots__ = ("is_pinned", "item_count", "key", "shared_type", "snapshot", "value")

    def __init__(self, key: int, value: Any, shared_type: SharedType, is_pinned: bool) -> None:
        self.key = key
        self.value = value
        self.shared_type = shared_type
        self.is_pinned = is_pinned
        self.snapshot: Any = None
        self.item_count = 0

    def take_snapshot(self, is_in_request: bool) -> None:
        value = self.value
        if self.shared_type.container_class:
            self.snapshot = self.shared_type.split(value)
            self.item_count = len(self.snapshot)
            return
        is_array = isinstance(value, numpy.ndarray)
        self.item_count = value.nbytes // 64 if is_array else _TABLE_ITEMS + value.size // 8
        if is_in_request or self.item_count <= MAX_RECENT_ITEMS:
            self.snapshot = (value.shape, value.tobytes()) if is_array else value.copy()
        else:
            self.snapshot = None

    def has_changed(self) -> bool:
        value, snapshot = self.value, self.snapshot
        if snapshot is None:
            return False
        if self.shared_type.container_class:
            items = self.shared_type.split(value)
            return len(items) != len(snapshot) or not all(map(is_, items, snapshot))
        if isinstance(value, numpy.ndarray):
            return bool((value.shape, value.tobytes()) != snapshot)
        return not (value.equals(snapshot) and value.index.names == snapshot.index.names)


class SharedValues:
    """The tracked values of one process, least recently transferred first."""

    def __init__(self, first_key: int) -> None:
        self.by_key: dict[int, SharedValue] = {}
        self.by_identity: dict[int, SharedValue] = {}
        self._first_key = first_key
        self.new_keys = count(first_key, 2)  # even in one process and odd in the other

    def track_value(
        self, key: int, value: Any, shared_type: SharedType, is_pinned: bool = False
    ) -> SharedValue:
        self._forget_key(key)
        entry = SharedValue(key, value, shared_type, is_pinned)
        self.by_key[key] = self.by_identity[id(value)] = entry
        return entry

    def is_received(self, value: Any) -> bool:
        """Whether `value` is a tracked copy of one that the other process created."""
        entry = self.by_identity.get(id(value))
        return entry is not None and entry.key % 2 != self._first_key % 2

    def mark_transferred(self, entry: SharedValue, is_in_request: bool) -> None:
        entry.take_snapshot(is_in_request)
        self.by_key.pop(entry.key, None)
        self.by_key[entry.key] = entry

    def evict_old_values(self) -> None:
        """Call only when no request is unanswered."""
        value_count = item_count = 0
        for entry in reversed(list(self.by_key.values())):
            if entry.is_pinned:
                continue
            if (
                value_count < MAX_RECENT_VALUES
                and item_count + entry.item_count <= MAX_RECENT_ITEMS
            ):
                value_count += 1
                item_count += entry.item_count
            else:
                self._forget_key(entry.key)

    def _forget_key(self, key: int) -> None:
        if entry := self.by_key.pop(key, None):
            self.by_identity.pop(id(entry.value), None)
