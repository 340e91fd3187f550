"""A child's request loop, with one handler per request type.

The program shares this process and may tamper with anything here. That can change only its own
responses, which the host does not trust.
"""

import faulthandler
import io
import random
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy

from sandbox.runtime import conversion, loader, preload
from sandbox.runtime.conversion import encode_value, to_native_value
from sandbox.runtime.invocation import OutputCapture, convert_exception, invoke_function
from sandbox.wire import codec, messages
from sandbox.wire.messages import TAG_SIZE, CallMetadata, CallOptions, LoadResult
from sandbox.wire.protocol import (
    BATCHED_REQUEST,
    FINAL_RESPONSE,
    FRAME,
    PRELOAD,
    PROGRESS,
    READY,
    RESPONSE,
    make_exact_reader,
)
from sandbox.wire.values import Opaque

Frame = tuple[int, list[Any]]  # the frame type and the chunks of its body


def _open_output() -> io.TextIOWrapper:
    stream = io.BufferedWriter(io.FileIO(2, "w", closefd=False))
    return io.TextIOWrapper(stream, "utf-8", "backslashreplace", newline="\n", line_buffering=True)


class Child:
    def __init__(
        self, request_fd: int, response_fd: int, limit_memory: Callable[[int], None]
    ) -> None:
        self.read_bytes = make_exact_reader(
            io.BufferedReader(io.FileIO(request_fd, closefd=False), 32768).read
        )
        self.responses = io.BufferedWriter(io.FileIO(response_fd, "w", closefd=False), 32768)
        self.output = _open_output()
        self.limit_memory = limit_memory
        self.seed: int | None = None
        self.program = loader.LoadedProgram([])
        # The last call's options. The next call's are usually identical, and are not decoded again.
        self.encoded_options = b""
        self.options = CallOptions("", 0, {})
        self.handlers: dict[bytes, Callable[[bytes], Frame]] = {
            messages.LOAD_TAG: self.handle_load,
            messages.CALL_TAG: self.handle_call,
        }

    def add_handler(self, tag: bytes) -> Callable[[bytes], Frame]:
        from sandbox.runtime.optional_handlers import import_handler

        return self.handlers.setdefault(tag, partial(import_handler(tag), self))

    def redirect_streams(self, trace_fd: int) -> None:
        """Streams are bound by descriptor number, so all children share one call to this."""
        faulthandler.enable(trace_fd, all_threads=False)
        sys.stdout = sys.stderr = self.output

    def serve_requests(self) -> None:
        self.send_frame(READY, [])
        while True:
            frame_type, size = FRAME.unpack(self.read_bytes(FRAME.size))
            request = self.read_bytes(size)
            if frame_type == PRELOAD:  # only with `--sandbox none`, which has no fork server
                preload.preload_modules(request.decode().split())
                self.send_frame(READY, [])
            else:
                handler = self.handlers.get(tag := request[:TAG_SIZE]) or self.add_handler(tag)
                self.send_frame(*handler(request), should_flush=frame_type != BATCHED_REQUEST)
            del request  # it would count against the memory limit while the next one is read

    def send_frame(self, frame_type: int, body: list[Any], should_flush: bool = True) -> None:
        try:
            self.output.flush()
        except (OSError, ValueError):  # the program closed it
            sys.stdout = sys.stderr = self.output = _open_output()
        self.responses.write(FRAME.pack(frame_type, sum(map(len, body))))
        self.responses.writelines(body)
        if should_flush:
            self.responses.flush()

    def report_progress(self, statement_index: int) -> None:
        self.send_frame(PROGRESS, [statement_index.to_bytes(4, "little")])

    def reseed_generators(self) -> None:
        """Called before each case, so that its result does not depend on the preceding cases."""
        if self.seed is not None:
            random.seed(self.seed)
            numpy.random.seed(self.seed)

    def handle_load(self, encoded_request: bytes) -> Frame:
        request = messages.decode_load_request(encoded_request)
        self.seed = request.seed
        self.limit_memory(request.memory_bytes)
        self.reseed_generators()
        self.program = program = loader.load_program(
            request.cells,
            request.is_notebook,
            request.helpers,
            request.functions,
            request.skipped_statements,
            self.report_progress,
            strict=request.is_strict,
        )
        result = LoadResult(
            program.notes, program.failure, program.line or 0, program.problems, program.misnamed
        )
        return FINAL_RESPONSE if program.failure else RESPONSE, messages.encode_load_result(result)

    def handle_call(self, request: bytes) -> Frame:
        inputs, encoded_options = messages.decode_call_inputs(request)
        # Extras contain arguments, which the previous call may have mutated.
        if encoded_options != self.encoded_options or self.options.extras:
            self.encoded_options = encoded_options
            self.options = messages.decode_call_options(encoded_options)
        name, max_response_bytes, extras, has_exact_types = self.options
        function = self.program.functions.get(name)
        if function is None:
            value_chunks = codec.encode_chunks(Opaque("nothing"))
            return RESPONSE, messages.encode_call_response(value_chunks, None)
        self.reseed_generators()
        if (snapshot := conversion.snapshot_arguments(inputs)) is None:
            inputs = to_native_value(inputs)
        metadata = None
        capture = OutputCapture(self.output) if "prints" in extras else None
        try:
            if extras:
                value = invoke_function(function, inputs, extras, capture)
            else:
                value = function(*inputs)
        except BaseException as error:
            value = convert_exception(error)
            metadata = CallMetadata(
                *self.program.describe_error(error), self.program.get_error_line(error) or 0
            )
            if isinstance(error, MemoryError):  # the memory may still be referenced: restart
                value_chunks = codec.encode_chunks(value)
                return FINAL_RESPONSE, messages.encode_call_response(value_chunks, metadata)
        if capture:
            metadata = (metadata or CallMetadata())._replace(printed=capture.getvalue())
        value_chunks = encode_value(value, max_response_bytes, has_exact_types)
        if not (
            conversion.has_encoding_at(request, inputs, TAG_SIZE)
            if snapshot is None
            else conversion.snapshot_arguments(inputs) == snapshot
        ):
            originals = to_native_value(messages.decode_call_inputs(request)[0])
            changed_indices = conversion.find_changed_indices(inputs, originals)
            metadata = (metadata or CallMetadata())._replace(changed_indices=changed_indices)
        return RESPONSE, messages.encode_call_response(value_chunks, metadata)
