"""Describe a failed test: the call, the expected value and the actual value."""

import linecache
import re
import reprlib
import traceback
import unittest
from contextlib import suppress
from types import FrameType
from typing import Any

import numpy
import pytest

from sandbox.runtime.loader import MODULE_NAME
from sandbox.runtime.proxies.endpoint import ChannelError
from sandbox.runtime.testing.environment import TestEnvironment
from sandbox.wire.testing import TestResult

CHANNEL_FAILURE = TestResult(
    "error", "It exited or wrote to the judge's channel, so its result could not be read."
)

_MAX_TEXT_LENGTH = 1000
_MAX_FRAMES = 4
# The (actual, expected) parameters of the assertion functions of unittest, numpy and pandas.
_OPERAND_PARAMETERS = [
    ("first", "second"),
    ("actual", "desired"),
    ("left", "right"),
    *((f"{prefix}1", f"{prefix}2") for prefix in ("list", "tuple", "seq", "set", "d", "expr")),
]
_UNARY_ASSERTIONS = {
    "assertTrue": ("expr", "True"),
    "assertFalse": ("expr", "False"),
    "assertIsNone": ("obj", "None"),
}
_PROCESS_DETAILS = re.compile(rf" at 0x[0-9a-fA-F]+(?=>)|{MODULE_NAME}\.")
_REPRESENTER = reprlib.Repr()
vars(_REPRESENTER).update(
    dict.fromkeys(["maxlist", "maxtuple", "maxset", "maxfrozenset", "maxdict", "maxdeque"], 30),
    **dict.fromkeys(["maxstring", "maxother", "maxlong"], 600),
    maxlevel=4,
)


def clean_text(text: str) -> str:
    """Bound `text`, and remove what differs between runs."""
    text = _PROCESS_DETAILS.sub("", text[: 2 * _MAX_TEXT_LENGTH]).strip()
    return text if len(text) <= _MAX_TEXT_LENGTH else f"{text[:_MAX_TEXT_LENGTH]}..."


def _format_value(value: Any) -> str:
    if isinstance(value, numpy.ndarray | numpy.generic) and not value.shape:
        value = value.item()
    try:
        return clean_text(_REPRESENTER.repr(value))
    except Exception:
        return f"an object of type {type(value).__name__}"


def describe_failure(environment: TestEnvironment, error: BaseException) -> TestResult:
    """Call before the test's teardown, which may call the submission again."""
    try:
        return _build_result(environment, error)
    except ChannelError:
        return CHANNEL_FAILURE
    except Exception:  # the submission's methods run while its objects are described
        return TestResult("error", f"The test raised {type(error).__name__[:100]}.")


def _build_result(environment: TestEnvironment, error: BaseException) -> TestResult:
    if isinstance(error, ChannelError):
        return CHANNEL_FAILURE
    if isinstance(error, MemoryError):
        return TestResult("memory")
    if isinstance(error, unittest.SkipTest | pytest.skip.Exception | pytest.xfail.Exception):
        return TestResult("skipped", clean_text(str(error)))
    frames = list(traceback.walk_tb(error.__traceback__))
    test_indices = [
        index
        for index, (frame, _) in enumerate(frames)
        if frame.f_code.co_filename in environment.labels
    ]
    locations = [(frames[index][0].f_code.co_filename, frames[index][1]) for index in test_indices]
    if isinstance(error, SyntaxError) and error.filename in environment.labels:
        locations.append((str(error.filename), error.lineno or 0))
    file, line = locations[-1] if locations else ("", 0)
    result = TestResult(
        "error",
        traceback="".join(
            f"{file}, line {line}\n    {clean_text(linecache.getline(file, line))}\n"
            for file, line in locations[-_MAX_FRAMES:]
        ),
        file=file,
        line=line,
    )
    message, submission_traceback = _describe_submission_error(environment, error)
    if submission_traceback or message:
        result = result._replace(message=message, traceback=result.traceback + submission_traceback)
    elif isinstance(error, AssertionError | pytest.fail.Exception):
        inner_frames = (
            [frame for frame, _ in frames[test_indices[-1] + 1 :]] if test_indices else []
        )
        actual, expected = _find_operands(environment, inner_frames, line)
        statement = linecache.getline(file, line).strip()
        message = clean_text(str(error)) or clean_text(f"This check failed: {statement}")
        result = result._replace(outcome="wrong", message=message, actual=actual, expected=expected)
    else:
        result = result._replace(message=_describe_test_error(environment, error))
    return result._replace(call=format_last_call(environment))


def _describe_submission_error(
    environment: TestEnvironment, error: BaseException
) -> tuple[str, str]:
    """Return the message and traceback of `error`, empty unless the submission raised it."""
    client = environment.client
    if client and id(error) in client.remote_handles:
        message, text = client.send_request("describe", error)
    elif not client and environment.program and environment.program.sources.get_frames(error):
        message, text = environment.program.describe_error(error)
    else:
        return "", ""
    return clean_text(str(message)), str(text)[: 4 * _MAX_TEXT_LENGTH]


def _describe_test_error(environment: TestEnvironment, error: BaseException) -> str:
    missing_name = None
    if isinstance(error, NameError):
        missing_name = error.name
    elif isinstance(error, ImportError | AttributeError):
        module = re.escape(repr(environment.module_name))
        pattern = (
            rf"cannot import name '(\w+)' from {module}|module {module} has no attribute '(\w+)'"
        )
        match = re.match(pattern, str(error))
        missing_name = match and (match[1] or match[2])
    client = environment.client
    if missing_name and client and (explanation := client.send_request("explain", missing_name)):
        return clean_text(str(explanation))
    if isinstance(error, pytest.FixtureLookupError):
        return f"The fixture {error.argname!r} is not defined."
    return clean_text(f"The test raised {type(error).__name__}: {error}")


def _find_operands(
    environment: TestEnvironment, library_frames: list[FrameType], line: int
) -> tuple[str, str]:
    """Return the actual and the expected value of a failed assertion, for display."""
    client, operands, relation = environment.client, None, ""
    recorded = [environment.operands.get(index, (None, "", 0)) for index in (0, 1)]
    if not library_frames and recorded[0][2] == recorded[1][2] == line:
        operands, relation = [recorded[0][0], recorded[1][0]], recorded[0][1]
    for frame in library_frames[:3]:
        name, variables = frame.f_code.co_name, frame.f_locals
        if name in _UNARY_ASSERTIONS:
            parameter, expected = _UNARY_ASSERTIONS[name]
            return _format_value(variables[parameter]), expected
        for parameters in _OPERAND_PARAMETERS:
            if not operands and name.startswith("assert") and variables.keys() >= set(parameters):
                operands = [variables[parameter] for parameter in parameters]
                relation = "anything but " if "Not" in name else ""
    if not operands:
        return _format_value(client.last_result) if client and client.last_call else "", ""
    actual, expected = operands
    if client and client.last_call and not relation and expected is client.last_result:
        actual, expected = expected, actual
    return _format_value(actual), relation + _format_value(expected)


def format_last_call(environment: TestEnvironment) -> str:
    client = environment.client
    if not client or not client.last_call:
        return ""
    name, args, kwargs = client.last_call
    with suppress(Exception):
        client.revert_mutations()
    keywords = (f"{keyword}={_format_value(value)}" for keyword, value in kwargs.items())
    return clean_text(f"{name}({', '.join([*map(_format_value, args), *keywords])})")
