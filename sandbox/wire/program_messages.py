"""The request that runs a program as `__main__`, and its response.

The request is the tag, a `ProgramSource` and a `ProgramInput`. The response has the form of a call
response, whose value is a `ProgramOutput`.
"""

from typing import NamedTuple

from sandbox.wire import codec
from sandbox.wire.messages import TAG_SIZE

PROGRAM_TAG = b"P"
STDIN_PATH = ".judge-stdin"  # the data file that holds a large standard input


class ProgramSource(NamedTuple):
    file: str
    cells: list[tuple[str, str]]  # (label, source)
    helpers: dict[str, str]  # module name to source
    seed: int


class ProgramInput(NamedTuple):
    stdin: bytes | None  # None if it is in STDIN_PATH
    argv: list[str]
    output_paths: list[str]  # the files to return
    prints_prompts: bool
    has_data: bool
    memory_bytes: int
    max_output_bytes: int  # of standard output, and of each file


class ProgramOutput(NamedTuple):
    """Each text is truncated to one byte more than `max_output_bytes`."""

    exit_status: int
    exception_name: str  # of an uncaught exception
    stdout: bytes
    files: dict[str, bytes]  # those of `output_paths` that exist
    notes: list[str]


def decode_program_request(request: bytes) -> tuple[ProgramSource, ProgramInput]:
    source, remainder = codec.decode_first(request, TAG_SIZE)
    return ProgramSource(*source), ProgramInput(*codec.decode(remainder))
