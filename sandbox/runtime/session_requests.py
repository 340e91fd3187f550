"""A child's handlers for the requests in `sandbox.wire.session_messages`."""

import sys
from typing import Any

from sandbox.runtime.child import Child, Frame
from sandbox.runtime.conversion import encode_value, to_native_value
from sandbox.runtime.drawn_figures import render_png
from sandbox.runtime.error_messages import summarize_error
from sandbox.runtime.invocation import convert_exception
from sandbox.runtime.session import Session
from sandbox.runtime.stepwise import FatalLoadError
from sandbox.wire import codec, messages
from sandbox.wire.messages import TAG_SIZE, CallMetadata, LoadResult
from sandbox.wire.protocol import FINAL_RESPONSE, RESPONSE
from sandbox.wire.session_messages import (
    AdvanceRequest,
    AdvanceResult,
    EvaluateRequest,
    FiguresRequest,
    OpenRequest,
)


def _decode_fields(request: bytes) -> Any:
    return codec.decode(request[TAG_SIZE:], is_trusted=True)


def _get_session(child: Child) -> Session:
    assert isinstance(child.program, Session)
    return child.program


def _measure_peak_bytes() -> int:
    if sys.platform != "linux":
        return 0
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10


def handle_open(child: Child, encoded_request: bytes) -> Frame:
    request = OpenRequest(*_decode_fields(encoded_request))
    child.limit_memory(request.memory_bytes)

    def get_injected_value(name: str) -> Any:
        """Return a new copy, since the program may have mutated the previous one."""
        return to_native_value(codec.decode(request.injections[name], is_trusted=True))

    try:
        child.program = Session(request, child.report_progress, get_injected_value)
    except FatalLoadError as error:
        result = LoadResult(failure=str(error), line=error.line)
        return FINAL_RESPONSE, messages.encode_load_result(result)
    return RESPONSE, messages.encode_load_result(LoadResult())


def handle_advance(child: Child, encoded_request: bytes) -> Frame:
    request, session = AdvanceRequest(*_decode_fields(encoded_request)), _get_session(child)
    failure_count = len(session.failures)
    session.run_until(request.position)
    child.seed = request.seed
    problems, misnamed = {}, []
    for name in request.names:
        if not (problem := session.explain_missing_name(name)):
            continue
        is_unexplained = name not in session.namespace and not session.find_root_cause([name])
        if is_unexplained and (similar_name := session.find_similar_name(name, request.names)):
            problem = "error", f"{name} is not defined, but {similar_name} is. Rename it to {name}."
            misnamed.append(name)
        problems[name] = problem
    failures: list[Any] = [tuple(failure) for failure in session.failures[failure_count:]]
    result = AdvanceResult(failures, session.notes[:50], problems, misnamed, _measure_peak_bytes())
    session.notes.clear()
    return RESPONSE, codec.encode_chunks(tuple(result))


def handle_evaluate(child: Child, encoded_request: bytes) -> Frame:
    request, session = EvaluateRequest(*_decode_fields(encoded_request)), _get_session(child)
    child.reseed_generators()
    try:
        code = compile(request.expression.strip(), "<expression>", "eval")
        for name in code.co_names if session.is_strict else ():
            if session.find_root_cause([name]):
                raise NameError(name=name)
        # A copy of the globals, so that `:=` cannot bind a variable for later cells.
        value = eval(code, dict(session.namespace))
    except BaseException as error:
        return _build_error_response(session, error)
    chunks = encode_value(value, request.max_response_bytes, request.has_exact_types)
    return RESPONSE, messages.encode_call_response(chunks, None)


def handle_figures(child: Child, encoded_request: bytes) -> Frame:
    request, session = FiguresRequest(*_decode_fields(encoded_request)), _get_session(child)
    figures = session.figures.get_figures(request.figure_range)
    if request.as_png:
        try:
            figures = list(map(render_png, figures))
        except Exception as error:  # such as invalid mathtext in a label
            return _build_error_response(session, error)
    chunks = encode_value(figures, request.max_response_bytes)
    return RESPONSE, messages.encode_call_response(chunks, None)


def _build_error_response(session: Session, error: BaseException) -> Frame:
    if session.sources.get_frames(error):
        message, traceback = session.describe_error(error)
    elif isinstance(error, NameError) and (
        problem := session.explain_missing_name(error.name or "")
    ):
        message, traceback = problem[1], ""
    else:
        message, traceback = summarize_error(error), ""
    metadata = CallMetadata(message, traceback, session.get_error_line(error))
    chunks = messages.encode_call_response(codec.encode_chunks(convert_exception(error)), metadata)
    return FINAL_RESPONSE if isinstance(error, MemoryError) else RESPONSE, chunks
