"""Answer requests from the namespace of a running kernel, for a learner's `judge.check`.

Nothing is confined: the learner runs their own code, and no score is recorded.
"""

import io
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from types import SimpleNamespace
from typing import Any, cast

import numpy

from sandbox.runtime import session_requests
from sandbox.runtime.child import Child, Frame
from sandbox.runtime.conversion import encode_value
from sandbox.runtime.loader import LoadedProgram
from sandbox.runtime.session import Session
from sandbox.wire import codec, messages, protocol, session_messages, testing
from sandbox.wire.messages import TAG_SIZE, CallOptions
from sandbox.wire.session_messages import OpenRequest


class _LiveSession(Session):
    def __init__(self, namespace: dict[str, Any], functions: list[str]) -> None:
        LoadedProgram.__init__(self, [])
        self.namespace = dict(namespace)  # a test's assignments do not reach the kernel
        self.functions = {
            name: namespace[name] for name in functions if callable(namespace.get(name))
        }
        self.is_strict = False
        self._request = cast(OpenRequest, SimpleNamespace(functions=functions))
        self._unset_names = {}


class LiveChild(Child):
    """A child without descriptors, whose program has already run."""

    program: _LiveSession

    def __init__(self, namespace: dict[str, Any], functions: list[str], figures: list[Any]) -> None:
        self.program = _LiveSession(namespace, functions)
        self.seed = None
        self.encoded_options, self.options = b"", CallOptions("", 0, {})
        self._figures = figures
        self.handlers = {
            messages.CALL_TAG: self.handle_call,
            session_messages.EVALUATE_TAG: self._evaluate_expression,
            session_messages.FIGURES_TAG: self._encode_figures,
            testing.TEST_TAG: self._run_test,
        }

    def run_request(self, request: bytes) -> protocol.Report:
        self.output = io.TextIOWrapper(buffer := io.BytesIO(), "utf-8", "backslashreplace")
        start_seconds = time.thread_time()
        with redirect_stdout(self.output), _restore_generators():
            _, chunks = self.handlers[request[:TAG_SIZE]](request)
        self.output.flush()
        seconds = time.thread_time() - start_seconds
        output = buffer.getvalue()[: protocol.MAX_OUTPUT + 1]
        return protocol.Report(protocol.RESPONDED, seconds, -1, b"".join(chunks), output, b"")

    def _evaluate_expression(self, request: bytes) -> Frame:
        return session_requests.handle_evaluate(self, request)

    def _encode_figures(self, request: bytes) -> Frame:
        chunks = encode_value([figure for figure in self._figures if figure.axes], 256 << 20)
        return protocol.RESPONSE, messages.encode_call_response(chunks, None)

    def _run_test(self, data: bytes) -> Frame:
        from sandbox.runtime.testing.environment import TestEnvironment
        from sandbox.runtime.testing.statement_runner import run_source

        request, _ = testing.decode_request(data)
        environment = TestEnvironment()
        environment.program = self.program
        result = run_source(environment, self.program.namespace, request.file, request.source)
        return protocol.RESPONSE, codec.encode_chunks(tuple(result))


@contextmanager
def _restore_generators() -> Iterator[None]:
    """A check must not change the random numbers that later cells draw."""
    state, numpy_state = random.getstate(), numpy.random.get_state()
    try:
        yield
    finally:
        random.setstate(state)
        numpy.random.set_state(numpy_state)
