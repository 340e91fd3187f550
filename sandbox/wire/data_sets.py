"""Data files, and their transfer from the host to a supervisor.

A job whose steps name a data set is followed by an upload: a manifest, then the content of each
file that the supervisor does not have yet.
"""

from collections.abc import Callable
from struct import Struct
from typing import NamedTuple

from sandbox.wire import codec

MAX_STORED_BYTES = 1100 << 20  # in one sandbox: two challenges at the limit, and their inputs
MAX_STORED_ENTRIES = 500_000  # files, counted once for each data set that contains them
CHUNK_BYTES = 1 << 20
BLOCK_BYTES = 4096  # the most that a file occupies beyond its size

_MANIFEST_SIZE = Struct("<I")


class DataFile(NamedTuple):
    path: str  # relative to the working directory, with forward slashes
    digest: str  # SHA-256, in hexadecimal
    size: int
    source: str | bytes  # a path on the host, or the content


class DataSet(NamedTuple):
    """Every data file that a step can read. A step carries only `key` to the supervisor."""

    key: str
    files: tuple[DataFile, ...] = ()


class Manifest(NamedTuple):
    should_clear: bool  # whether to delete everything that earlier uploads stored
    sizes: dict[str, int]  # digest to size, for the content that follows, in order
    data_sets: dict[str, dict[str, str]]  # key to a mapping from path to digest


def pack_manifest(manifest: Manifest) -> bytes:
    body = codec.encode(tuple(manifest))
    return _MANIFEST_SIZE.pack(len(body)) + body


def read_manifest(read: Callable[[int], bytes]) -> Manifest:
    (size,) = _MANIFEST_SIZE.unpack(read(_MANIFEST_SIZE.size))
    return Manifest(*codec.decode(read(size), is_trusted=True))
