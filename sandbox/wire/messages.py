"""The typed requests that the host sends to a child, and the child's responses.

A request is a one-byte type tag, which selects the child's handler, followed by encoded values.
Each message is encoded as a tuple of its fields. A response may be forged, so the host validates
it against the annotations here.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sandbox.wire import codec

LOAD_TAG, CALL_TAG = b"L", b"C"
MONITORED_CALL_TAG = b"M"  # a call that is examined for an endless loop
TAG_SIZE = 1
# Starts the response to such a call if it can only time out. The rest is the loop's location.
ENDLESS_LOOP_PREFIX = b"\xffendless loop: "

_PAIR_HEADER = codec.encode_tuple_header(2)
_DEFAULT_FIELDS = codec.encode(())


class LoadRequest(NamedTuple):
    """Load a program. This is the first request of every job."""

    cells: list[tuple[str, str]]  # (label, source)
    is_notebook: bool
    helpers: dict[str, str]  # module name to source
    functions: list[str]  # the names that later requests call
    skipped_statements: list[int]
    is_strict: bool  # whether a failing top-level statement fails the load
    memory_bytes: int
    seed: int | None  # set before each call; None disables reseeding


class LoadResult(NamedTuple):
    """The response to a `LoadRequest`, sent before the child has received any input."""

    notes: Sequence[str] = ()
    failure: str = ""  # why no function can run
    line: int = 0  # of `failure`
    problems: dict[str, str] = {}  # function name to the reason that it is missing
    misnamed: dict[str, str] = {}  # missing function name to the closest defined name


class CallOptions(NamedTuple):
    """The part of a call request after its inputs, which consecutive calls usually share."""

    function: str
    max_response_bytes: int
    extras: dict[str, Any]  # see `sandbox.runtime.invocation.invoke_function`
    has_exact_types: bool = False  # see `sandbox.runtime.conversion.encode_value`


class CallMetadata(NamedTuple):
    """The part of a call response after its value."""

    message: str = ""  # of an exception, with its cause
    traceback: str = ""
    line: int = 0
    changed_indices: Sequence[int] = ()  # of the inputs that the call mutated
    printed: str = ""  # only if the request has the `prints` extra


def encode_load_request(request: LoadRequest) -> bytes:
    return LOAD_TAG + codec.encode(tuple(request))


def decode_load_request(request: bytes) -> LoadRequest:
    return LoadRequest(*codec.decode(request[TAG_SIZE:]))


def encode_load_result(result: LoadResult) -> list[Any]:
    return codec.encode_chunks(tuple(result))


def encode_call_request(inputs: bytes, options: CallOptions) -> bytes:
    """`inputs` is an encoded list."""
    return b"".join([CALL_TAG, inputs, codec.encode(tuple(options))])


def decode_call_inputs(request: bytes) -> tuple[list[Any], bytes]:
    """Return a new copy of the inputs, and the encoded `CallOptions`."""
    return codec.decode_first(request, TAG_SIZE)


def decode_call_options(data: bytes) -> CallOptions:
    return CallOptions(*codec.decode(data, is_trusted=True))


def encode_call_response(value_chunks: list[Any], metadata: CallMetadata | None) -> list[Any]:
    """Return the chunks of the pair (value, metadata). None stands for the default metadata."""
    encoded_metadata = codec.encode(tuple(metadata)) if metadata else _DEFAULT_FIELDS
    return [_PAIR_HEADER, *value_chunks, encoded_metadata]
