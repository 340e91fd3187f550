"""Function calls in a sandbox: the request, the response and the description of a failure."""

import re
from functools import cached_property
from typing import Any

import msgspec
from msgspec import Struct

from judge.results import Verdict
from judge.submission.program import Program
from sandbox.isolation import scratch
from sandbox.wire import codec, messages, protocol
from sandbox.wire.messages import CallMetadata, CallOptions
from sandbox.wire.values import Opaque, Raised

MAX_RESPONSE_BYTES = 256 << 20
_NO_EXTRAS = codec.encode({})
_MAX_METADATA_BYTES = 4 << 20
_TERMINATION_MESSAGES: dict[int, tuple[Verdict, str]] = {
    protocol.CPU_TIMEOUT: (
        "timeout",
        "It was stopped at the time limit of {timeout:g} s{location}.",
    ),
    protocol.WALL_TIMEOUT: (
        "timeout",
        "It had not finished at the time limit of {timeout:g} s{location}.",
    ),
    protocol.CRASHED: ("error", "Python crashed or exited{location} without returning a value."),
    protocol.TOO_MANY_FILES: ("error", "It filled the {scratch} MB allowed for temporary files."),
    protocol.TOO_MANY_THREADS: ("error", "It started too many threads."),
}
_INVALID_RESPONSE_MESSAGE = (
    "It wrote to the judge's response pipe, so its return value could not be read."
)
_TRACEBACK_FRAME = re.compile(r'File "(.*)", line (\d{1,9}) in ')
_ERROR_LOCATION = re.compile(r"\(([^()]{1,300}, line \d{1,9})\)")


class CallRequest(Struct, frozen=True, dict=True):
    """Encoded once, however many submissions it is sent to."""

    function: str
    inputs: bytes  # an encoded list
    extras: bytes = _NO_EXTRAS  # see sandbox.runtime.invocation.invoke_function
    cpu_seconds: float = 10
    max_response_bytes: int = MAX_RESPONSE_BYTES
    batch_group: int = 0  # see sandbox.supervisor.batching
    has_exact_types: bool = False

    @classmethod
    def from_values(cls, function: str, inputs: list[Any], **extras: Any) -> "CallRequest":
        return cls(function, codec.encode(inputs), codec.encode(extras))

    def replace_inputs(self, inputs: list[Any]) -> "CallRequest":
        return msgspec.structs.replace(self, inputs=codec.encode(inputs))

    @cached_property
    def step(self) -> protocol.Step:
        extras = codec.decode(self.extras, is_trusted=True)
        options = CallOptions(self.function, self.max_response_bytes, extras, self.has_exact_types)
        request = messages.encode_call_request(self.inputs, options)
        max_frame_bytes = self.max_response_bytes + _MAX_METADATA_BYTES
        return protocol.Step(
            request, self.cpu_seconds, max_frame_bytes, batch_group=self.batch_group
        )


class CallResponse:
    """A report from the supervisor, with the child's untrusted response decoded lazily."""

    def __init__(self, report: protocol.Report) -> None:
        self.report = report

    @cached_property
    def _decoded(self) -> tuple[Any, CallMetadata] | None:
        try:
            value, metadata = codec.decode(self.report.response)
            return value, msgspec.convert(metadata, CallMetadata)
        except (ValueError, TypeError):  # forged, or absent because the child did not respond
            return None

    @property
    def is_decodable(self) -> bool:
        return self._decoded is not None

    @property
    def has_value(self) -> bool:
        """Whether the call returned a value, as opposed to raising, dying or being stopped."""
        return self.is_decodable and not isinstance(self.value, Raised)

    @property
    def value(self) -> Any:
        """The return value, a `Raised`, or an `Opaque` if there is no valid response."""
        return self._decoded[0] if self._decoded else Opaque("no response")

    @property
    def metadata(self) -> CallMetadata:
        return self._decoded[1] if self._decoded else CallMetadata()

    @property
    def output(self) -> str:
        """The call's standard output and standard error."""
        output = self.report.output
        suffix = "\n[the rest of the output was cut]" if len(output) > protocol.MAX_OUTPUT else ""
        return output[: protocol.MAX_OUTPUT].decode(errors="replace") + suffix


def describe_failure(
    response: CallResponse, program: Program, timeout: float, memory_bytes: int
) -> tuple[Verdict, str]:
    """Return the verdict and message for a `response` whose `has_value` is false."""
    if response.report.termination in _TERMINATION_MESSAGES:
        verdict, template = _TERMINATION_MESSAGES[response.report.termination]
        label, line = find_failure_location(response, program)
        location = f" (at {label}, line {line})" if line else ""
        return verdict, template.format(
            timeout=timeout, location=location, scratch=scratch.MAX_BYTES >> 20
        )
    if not isinstance(response.value, Raised):
        return "error", _INVALID_RESPONSE_MESSAGE
    if "MemoryError" in response.value.names:
        match = _ERROR_LOCATION.search(response.metadata.message[:2000])
        location = f" (at {match[1]})" if match else ""
        return (
            "memory",
            f"It needed more than the memory limit of {memory_bytes >> 20} MB{location}.",
        )
    return "error", response.metadata.message[:2000] or "It raised an exception."


def find_failure_location(response: CallResponse, program: Program) -> tuple[str, int]:
    """Return the file label and line of the innermost frame in `program` at termination."""
    labels = [
        *(cell.label for cell in program.cells),
        *(name.replace(".", "/") + ".py" for name in program.helpers),
    ]
    # The fault handler writes file names in ASCII, with escapes.
    labels_by_escaped_name = {
        label.encode("ascii", "backslashreplace").decode(): label for label in labels
    }
    for name, line in _TRACEBACK_FRAME.findall(response.report.trace.decode(errors="replace")):
        if name in labels_by_escaped_name:
            return labels_by_escaped_name[name], int(line)
    return program.file, response.metadata.line
