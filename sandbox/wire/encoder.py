"""Encoding values. This runs for every case, so the common types are handled inline."""

import sys
from collections.abc import Callable, Iterable
from datetime import date, datetime, timedelta
from struct import error as StructError
from struct import pack
from typing import Any

from sandbox.wire import tags
from sandbox.wire.tags import FLOAT, INT, MAX_DEPTH, SIZED, WireError

_CONSTANT_TAGS = {value: tag for tag, value in tags.CONSTANTS.items()}
_COLLECTION_TAGS = {value_type: tag for tag, value_type in tags.COLLECTIONS.items()}
_RECORD_TAGS = {value_type: tag for tag, (value_type, _) in tags.RECORDS.items()}
_PACKED_FORMATS = {float: "d", int: "q"}


class Encoder:
    __slots__ = ("chunks", "remaining_bytes", "simplify")

    def __init__(self, simplify: Callable[[Any], Any], limit: int) -> None:
        self.chunks: list[Any] = []
        self.remaining_bytes = limit
        self.simplify = simplify

    def write_values(self, values: Iterable[Any], depth: int) -> None:
        for value in values:
            if depth > MAX_DEPTH:
                raise WireError("nested too deeply, or holding itself")
            value_type = type(value)
            if value_type is str:
                data = value.encode("utf-8", "surrogatepass")
                chunk = SIZED.pack(b"s", len(data)) + data
            elif issubclass(value_type, float):  # packed by its base value, whatever it overrides
                chunk = FLOAT.pack(b"f", value)
            elif value_type is int and value.bit_length() < 64:
                chunk = INT.pack(b"i", value)
            elif value is None or value_type is bool:
                chunk = _CONSTANT_TAGS[value]
            else:
                self.write_compound(value, value_type, depth + 1)
                continue
            self.remaining_bytes -= len(chunk)
            self.chunks.append(chunk)
            if self.remaining_bytes < 0:
                raise WireError("too large")

    def append_chunk(self, header: bytes, body: Any = b"") -> None:
        self.remaining_bytes -= len(header) + len(body)
        if self.remaining_bytes < 0:
            raise WireError("too large")
        self.chunks += (header, body) if body else (header,)

    def write_blob(self, tag: bytes, data: bytes) -> None:
        self.append_chunk(SIZED.pack(tag, len(data)), data)

    def write_compound(self, value: Any, value_type: type, depth: int) -> None:
        if value_type is dict:
            self.append_chunk(SIZED.pack(b"{", len(value)))
            self.write_values(value, depth)
            self.write_values(value.values(), depth)
        elif value_type in _COLLECTION_TAGS:
            if not (value_type is list and len(value) > 16 and self.write_packed(value)):
                self.append_chunk(SIZED.pack(_COLLECTION_TAGS[value_type], len(value)))
                self.write_values(value, depth)
        elif value_type is getattr(sys.modules.get("numpy"), "ndarray", None):
            self.write_array(value, depth)
        else:
            self.write_uncommon(value, value_type, depth)

    def write_packed(self, items: list[Any]) -> bool:
        """Write `items` as one blob if all are floats, ints or strings. Return whether it did."""
        item_types = set(map(type, items))
        item_type = item_types.pop() if len(item_types) == 1 else None
        if item_type is str and sum(map(len, items)) < self.remaining_bytes:
            joined = "\0".join(items)
            if joined.count("\0") != len(items) - 1:
                return False
            self.write_blob(b"w", joined.encode("utf-8", "surrogatepass"))
            return True
        if item_type not in _PACKED_FORMATS:
            return False
        try:
            self.write_blob(
                _PACKED_FORMATS[item_type].encode(),
                pack(f"<{len(items)}{_PACKED_FORMATS[item_type]}", *items),
            )
        except StructError:  # an integer needs more than 64 bits
            return False
        return True

    def write_array(self, value: Any, depth: int) -> None:
        dtype, shape = value.dtype.str, value.shape
        if value.nbytes > self.remaining_bytes:
            raise WireError(f"too large: an array of shape {shape}")
        if dtype in tags.DTYPES:
            encoded_shape = pack(f"<{len(shape)}I", *shape)
            data = value.tobytes() if value.nbytes < 1 << 16 else value.ravel().view("u1").data
            self.append_chunk(
                tags.ARRAY.pack(b"a", dtype.encode(), len(shape)) + encoded_shape, data
            )
        elif value.dtype.kind == "U":
            self.write_record(b"u", (shape, value.ravel().tolist()), depth)
        else:
            self.write_values([self.simplify(value)], depth)

    def write_record(self, tag: bytes, fields: Iterable[Any], depth: int) -> None:
        self.append_chunk(tag)
        self.write_values(fields, depth)

    def write_uncommon(self, value: Any, value_type: type, depth: int) -> None:
        if value_type is int:
            self.write_blob(
                b"I", value.to_bytes(value.bit_length() // 8 + 1, "little", signed=True)
            )
        elif value_type is bytes:
            self.write_blob(b"b", value)
        elif value_type is complex:
            self.append_chunk(tags.COMPLEX.pack(b"c", value.real, value.imag))
        elif value_type is date or value_type is datetime:
            self.write_record(b"D" if value_type is date else b"M", [value.isoformat()], depth)
        elif value_type is timedelta:
            self.write_record(b"L", [value // timedelta.resolution], depth)
        elif value_type in _RECORD_TAGS:
            self.write_record(_RECORD_TAGS[value_type], vars(value).values(), depth)
        else:
            self.write_values([self.simplify(value)], depth)
