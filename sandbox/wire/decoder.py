"""Decoding bytes that may be forged, in time and memory proportional to their length."""

from datetime import date, datetime, timedelta
from functools import lru_cache
from math import prod
from struct import Struct, unpack_from
from typing import Any

from sandbox.wire import tags
from sandbox.wire.tags import COLLECTIONS, CONSTANTS, FLOAT, INT, MAX_DEPTH, SIZED, WireError

MAX_COLLISIONS = 64
_SIZED_TAGS = frozenset([b"s", b"{", b"w", b"d", b"q", b"I", b"b", *COLLECTIONS])


class Decoder:
    __slots__ = ("data", "is_trusted", "offset", "remaining_items")

    def __init__(self, data: bytes, is_trusted: bool, offset: int = 0) -> None:
        self.data = data
        self.is_trusted = is_trusted
        self.offset = offset
        self.remaining_items = tags.MAX_ITEMS

    def consume_bytes(self, size: int) -> int:
        """Advance by `size` bytes and return the previous offset."""
        start = self.offset
        self.offset += size
        if self.offset > len(self.data):
            raise WireError("truncated data")
        return start

    def count_items(self, count: int) -> None:
        self.remaining_items -= count
        if self.remaining_items < 0:
            raise WireError("too many items")

    def read_values(self, count: int, depth: int) -> list[Any]:
        """Decode the next `count` values."""
        if not count:
            return []
        if depth > MAX_DEPTH:
            raise WireError("nested too deeply")
        self.count_items(count)
        data, values = self.data, []
        for _ in range(count):
            offset = self.offset
            tag = data[offset : offset + 1]
            if tag in _SIZED_TAGS:
                self.offset = offset + 5
                values.append(self.read_sized(tag, SIZED.unpack_from(data, offset)[1], depth + 1))
            elif tag == b"f" or tag == b"i":
                self.offset = offset + 9
                values.append((FLOAT if tag == b"f" else INT).unpack_from(data, offset)[1])
            elif tag == b"a":
                values.append(self.read_array())
            else:
                self.offset = offset + 1
                values.append(
                    CONSTANTS[tag] if tag in CONSTANTS else self.read_uncommon(tag, depth + 1)
                )
        return values

    def read_sized(self, tag: bytes, size: int, depth: int) -> Any:
        if tag == b"{":
            if not size:
                return {}
            return dict(
                zip(
                    _check_hash_collisions(self.read_values(size, depth)),
                    self.read_values(size, depth),
                    strict=True,
                )
            )
        if tag in COLLECTIONS:
            items = self.read_values(size, depth)
            return (
                items
                if tag == b"["
                else COLLECTIONS[tag](items if tag == b"(" else _check_hash_collisions(items))
            )
        body = self.data[self.consume_bytes(size) : self.offset]
        if tag == b"s":
            return body.decode("utf-8", "surrogatepass")
        if tag == b"b":
            return body
        if tag == b"I":
            return int.from_bytes(body, "little", signed=True)
        if tag == b"w":
            self.count_items(body.count(0))
            return body.decode("utf-8", "surrogatepass").split("\0")
        self.count_items(size // 8)
        return list(unpack_from(f"<{size // 8}{tag.decode()}", body))

    def read_array(self) -> Any:
        import numpy

        data, offset = self.data, self.offset + tags.ARRAY.size
        dtype, shape_struct = _parse_array_header(data[self.offset : offset])
        shape, self.offset = shape_struct.unpack_from(data, offset), offset + shape_struct.size
        data_offset = self.consume_bytes(self.count_elements(shape) * dtype.itemsize)
        if dtype.kind == "b":  # any byte but 0 and 1 would be neither true nor false
            return numpy.ndarray(shape, "u1", data, data_offset).astype(bool)
        return numpy.ndarray(shape, dtype, data, data_offset).copy()

    def count_elements(self, shape: tuple[int, ...]) -> int:
        count = prod(shape)
        # An empty array of shape (10**9, 0) encodes in a few bytes but has a billion rows.
        if not count and prod(filter(None, shape)) > 100_000:
            raise WireError("too many items")
        self.count_items(count or prod(filter(None, shape)))
        return count

    def build_text_array(self, shape: Any, items: Any) -> Any:
        import numpy

        if type(shape) is not tuple or len(shape) > 64 or {*map(type, shape)} - {int}:
            raise WireError("invalid array shape")
        if type(items) is not list or {*map(type, items)} - {str} or min(shape, default=0) < 0:
            raise WireError("not an array of strings")
        # numpy pads every item to the length of the longest.
        self.count_items(self.count_elements(shape) * max(map(len, items), default=0))
        return numpy.array(items, dtype=str).reshape(shape)

    def read_uncommon(self, tag: bytes, depth: int) -> Any:
        if tag == b"c":
            return complex(*unpack_from("<dd", self.data, self.consume_bytes(16)))
        if tag in (b"D", b"M"):
            return (date if tag == b"D" else datetime).fromisoformat(*self.read_values(1, depth))
        if tag == b"L":
            return timedelta(microseconds=self.read_values(1, depth)[0])
        if tag == b"u":
            return self.build_text_array(*self.read_values(2, depth))
        if tag not in tags.RECORDS or (tag == b"C" and not self.is_trusted):
            raise WireError("unknown tag" if tag else "truncated data")
        record_type, field_types = tags.RECORDS[tag]
        fields = self.read_values(len(field_types), depth)
        if not all(map(isinstance, fields, field_types)):
            raise WireError(f"not a {record_type.__name__}")
        return record_type(*fields)


@lru_cache(64)
def _parse_array_header(header: bytes) -> tuple[Any, Struct]:
    import numpy

    _, name, dimension_count = tags.ARRAY.unpack(header)
    if name.decode() not in tags.DTYPES:
        raise WireError(f"unsupported dtype {name!r}")
    return numpy.dtype(name.decode()), Struct(f"<{dimension_count}I")


def _check_hash_collisions(keys: list[Any]) -> list[Any]:
    """Reject `keys` with many equal hashes, which would make a dict or set take quadratic time."""
    if len(keys) > MAX_COLLISIONS:
        hashes = sorted(map(hash, keys))
        if any(map(int.__eq__, hashes, hashes[MAX_COLLISIONS:])):
            raise WireError("too many keys share a hash")
    return keys
