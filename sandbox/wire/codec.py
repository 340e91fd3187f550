"""Encode and decode plain values. numpy is imported only for arrays."""

from collections.abc import Callable
from struct import error as StructError
from typing import Any

from sandbox.wire.decoder import Decoder
from sandbox.wire.encoder import Encoder
from sandbox.wire.tags import SIZED, WireError

__all__ = ["WireError", "decode", "decode_first", "encode", "encode_chunks", "encode_tuple_header"]


def _reject_value(value: Any) -> Any:
    raise WireError(f"{type(value).__name__} is not a plain value")


def encode_chunks(
    value: Any, simplify: Callable[[Any], Any] = _reject_value, limit: int = 2**31
) -> list[Any]:
    """Return the encoding as chunks, in which a large array's data is a memoryview, not a copy.

    `simplify` converts a value of an unsupported type. `limit` is the maximum size in bytes.
    """
    encoder = Encoder(simplify, limit)
    encoder.write_values((value,), 0)
    return encoder.chunks


def encode(value: Any, simplify: Callable[[Any], Any] = _reject_value, limit: int = 2**31) -> bytes:
    return b"".join(encode_chunks(value, simplify, limit))


def encode_tuple_header(count: int) -> bytes:
    """Return the prefix that makes the next `count` encoded values a tuple."""
    return SIZED.pack(b"(", count)


def decode_first(data: bytes, offset: int) -> tuple[Any, bytes]:
    """Return the value at `offset` in trusted `data`, and the bytes after it."""
    decoder = Decoder(data, True, offset)
    return decoder.read_values(1, 0)[0], data[decoder.offset :]


def decode(data: bytes, *, is_trusted: bool = False) -> Any:
    """`data` may contain `Code` only if `is_trusted`, since a checker's child would execute it."""
    decoder = Decoder(data, is_trusted)
    try:
        (value,) = decoder.read_values(1, 0)
    except (StructError, TypeError, ValueError, OverflowError) as error:
        raise WireError(str(error)) from None
    if decoder.offset != len(data):
        raise WireError(f"{len(data) - decoder.offset} trailing bytes")
    return value
