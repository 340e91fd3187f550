"""The wire format: each value is a tag, then a fixed-size body or a length and that many items."""

from struct import Struct
from typing import Any

from sandbox.wire.values import Code, Figure, Opaque, Raised, Series, Table

MAX_DEPTH = 100
MAX_ITEMS = 20_000_000

SIZED, INT, FLOAT, COMPLEX = Struct("<cI"), Struct("<cq"), Struct("<cd"), Struct("<cdd")
ARRAY = Struct("<c5pB")  # its dtype and number of dimensions; then each one's length, and the data
CONSTANTS = {b"N": None, b"T": True, b"F": False}
COLLECTIONS: dict[bytes, Any] = {b"[": list, b"(": tuple, b"<": set, b">": frozenset}
# Each record's tag, and the types of its fields.
RECORDS: dict[bytes, tuple[Any, tuple[type, ...]]] = {
    b"?": (Opaque, (str,)),
    b"!": (Raised, (list, str)),
    b"S": (Series, (list, object)),
    b"G": (Table, (list, list, list)),
    b"P": (Figure, (list,)),
    b"C": (Code, (str, str)),
}
DTYPES = frozenset(
    [
        "|b1",
        "|i1",
        "|u1",
        "<c8",
        "<c16",
        *(f"<{type_code}{size}" for type_code in "iuf" for size in "248"),
    ]
)


class WireError(ValueError):
    """The value is too large or too deeply nested to encode, or the bytes are invalid."""
