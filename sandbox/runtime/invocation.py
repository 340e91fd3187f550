"""Calls that need more than positional arguments and a return value."""

import contextlib
import io
import sys
from typing import Any, TextIO

import numpy

from sandbox.runtime.conversion import encode_value, to_native_value
from sandbox.wire import codec
from sandbox.wire.values import Raised

MAX_PRINTED = 1_000_000  # characters, for a case that is scored on its printed text
_MAX_MESSAGE_LENGTH = 1000


class OutputCapture(io.StringIO):
    """Keeps the first `MAX_PRINTED` characters, and forwards all text to `stream`."""

    def __init__(self, stream: TextIO) -> None:
        super().__init__()
        self.stream = stream

    def write(self, text: str) -> int:
        super().write(text[: max(0, MAX_PRINTED - self.tell())])
        return self.stream.write(text)


def invoke_function(
    function: Any, inputs: list[Any], extras: dict[str, Any], capture: OutputCapture | None
) -> Any:
    """Call `function` as `extras` specifies, with standard output redirected to `capture`.

    `keywords` names the last inputs, `stream` seeds a generator passed as the first argument,
    `calls` lists members to evaluate on the return value, `figure` selects the drawn figure, and
    `stderr` makes writing to standard error a failure.
    """
    keywords = extras.get("keywords", [])
    positional_count = len(inputs) - len(keywords)
    args = inputs[:positional_count]
    kwargs = dict(zip(keywords, inputs[positional_count:], strict=True))
    if "stream" in extras:
        args.insert(0, numpy.random.default_rng(extras["stream"]))
    if "figure" in extras:
        sys.modules["matplotlib.pyplot"].close("all")
    errors = OutputCapture(sys.stderr) if "stderr" in extras else None
    with (
        contextlib.redirect_stdout(capture or sys.stdout),
        contextlib.redirect_stderr(errors or sys.stderr),
    ):
        value = function(*args, **kwargs)
        if "calls" in extras:
            members = to_native_value(extras["calls"])
            value = {label: _evaluate_member(value, *member) for label, *member in members}
    if errors and (text := errors.getvalue()):
        raise AssertionError(f"the function wrote to standard error: {text.strip()[:300]}")
    return _select_figure(value) if "figure" in extras else value


def convert_exception(error: BaseException) -> Raised:
    names = [error_type.__name__ for error_type in type(error).__mro__[:-1]]
    try:
        return Raised(names, str(error)[:_MAX_MESSAGE_LENGTH])
    except Exception:
        return Raised(names, "")


def _evaluate_member(
    instance: Any, name: str, args: list[Any] | None, kwargs: dict[str, Any]
) -> Any:
    """Call a method, or read an attribute if `args` is None, and return a copy of the result."""
    try:
        member = getattr(instance, name)
        result = member if args is None else member(*args, **kwargs)
        return codec.decode(b"".join(encode_value(result, 2**28)))
    except MemoryError:
        raise
    except Exception as error:
        return convert_exception(error)


def _select_figure(value: Any) -> Any:
    """Return the figure in `value`, or else pyplot's current figure, or else `value`."""
    pyplot = sys.modules["matplotlib.pyplot"]
    for item in value if isinstance(value, tuple) else [value]:
        if isinstance(item, pyplot.Figure):
            return item
    return pyplot.gcf() if pyplot.get_fignums() else value
