"""Run candidate definitions on cases under a step budget, and measure partial progress.

The comparison here is approximate. The host confirms a repair with an ordinary grading run.
"""

import copy
import io
import math
import signal
import sys
from collections import Counter
from collections.abc import Sequence
from types import FrameType
from typing import Any, NamedTuple

import numpy

from sandbox.runtime.conversion import encode_value, to_native_value
from sandbox.runtime.invocation import invoke_function
from sandbox.wire import codec
from sandbox.wire.repair_messages import RepairCase
from sandbox.wire.values import Raised, Record

FILE_PREFIX = "<repair>"
COMPILE_STEPS = 400  # a compilation takes about as long as this many traced lines
MIN_STEP_LIMIT = 600
WATCHDOG_SECONDS = 0.1  # of CPU time in code that is not traced, such as `10 ** 10 ** 9`
TIMEOUT_SCORE = 0.02
_IMMUTABLE = frozenset([type(None), bool, int, float, str, bytes])
_CATEGORIES = {"tuple": "list", "ndarray": "list", "float": "int"}


class StepLimitExceeded(BaseException):
    """Not an Exception, so that most handlers in a candidate do not catch it."""


class Observation(NamedTuple):
    """What one traced run showed, by (definition name, line) and by variable name."""

    lines: set[tuple[str, int]]
    error_lines: set[tuple[str, int]]
    variable_types: dict[tuple[str, str], set[str]]


class PreparedCase:
    def __init__(self, case: RepairCase) -> None:
        self.function, self.extras = case.function, codec.decode(case.extras, is_trusted=True)
        self.inputs = to_native_value(codec.decode(case.inputs, is_trusted=True))
        self.expected = codec.decode(case.expected, is_trusted=True)
        self.options = case
        self.size = len(case.inputs)
        self.step_limit = MIN_STEP_LIMIT + min(self.size**2 // 40, 50_000)


class Evaluator:
    """`used_steps` counts all work deterministically, so that the budget is repeatable."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self.namespace = namespace
        self.used_steps = 0
        self._run_count = 0
        self._watched_run = -1
        self._is_running = False
        self._loaded_sources: dict[str, str] = {}

    def __enter__(self) -> "Evaluator":
        self._saved_state = sys.stdout, sys.stderr
        if sys.platform != "win32":
            signal.signal(signal.SIGVTALRM, self._interrupt_stuck_run)
            signal.setitimer(signal.ITIMER_VIRTUAL, WATCHDOG_SECONDS, WATCHDOG_SECONDS)
        return self

    def __exit__(self, *_: object) -> None:
        sys.stdout, sys.stderr = self._saved_state
        if sys.platform != "win32":
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    def _interrupt_stuck_run(self, *_: object) -> None:
        is_stuck = self._is_running and self._watched_run == self._run_count
        self._watched_run = self._run_count
        if is_stuck:
            raise StepLimitExceeded

    def load_source(self, name: str, source: str) -> bool:
        """Define `name` from `source`. Returns False if that fails."""
        if self._loaded_sources.get(name) is source:
            return True
        self.used_steps += COMPILE_STEPS
        try:
            exec(compile(source, FILE_PREFIX + name, "exec", dont_inherit=True), self.namespace)
        except Exception:
            return False
        self._loaded_sources[name] = source
        return True

    def run_case(
        self, case: PreparedCase, limit_factor: int = 1, observation: Observation | None = None
    ) -> float:
        """Return 1 for a pass, else a lower score that grows as the outcome nears the expected."""
        step_limit = remaining = case.step_limit * limit_factor

        def trace_line(frame: FrameType, event: str, argument: Any) -> Any:
            nonlocal remaining
            remaining -= 1
            if remaining < 0:
                raise StepLimitExceeded
            if observation:
                _record_event(observation, frame, event)
            return trace_line

        def trace_call(frame: FrameType, event: str, argument: Any) -> Any:
            self.used_steps += 10
            return trace_line if frame.f_code.co_filename.startswith(FILE_PREFIX) else None

        inputs = [_copy_value(value) for value in case.inputs]
        sys.stdout = sys.stderr = output = io.StringIO()
        self._run_count += 1
        try:
            function = self.namespace[case.function]
            self._is_running = True
            sys.settrace(trace_call)
            try:
                if case.extras:
                    actual = invoke_function(function, inputs, copy.deepcopy(case.extras), None)
                else:
                    actual = function(*inputs)
            finally:
                sys.settrace(None)
                self.used_steps += 20 + step_limit - remaining
            return _score_outcome(case, actual, inputs, output.getvalue())
        except (StepLimitExceeded, RecursionError, MemoryError):
            self.used_steps += 0 if remaining < 0 else 20_000
            return TIMEOUT_SCORE
        except BaseException as error:
            if isinstance(case.expected, Raised):
                names = [cls.__name__ for cls in type(error).__mro__]
                return 1 if case.expected.names[0] in names else 0.3
            is_misspelled = isinstance(error, NameError | AttributeError)
            progress = min(step_limit - remaining, 40) / 1000  # a later error is a better one
            return progress + (0 if is_misspelled else 0.06 if type(error) is TypeError else 0.1)
        finally:
            self._is_running = False


def _record_event(observation: Observation, frame: FrameType, event: str) -> None:
    name = frame.f_code.co_filename.removeprefix(FILE_PREFIX)
    observation.lines.add((name, frame.f_lineno))
    if event == "exception":
        observation.error_lines.add((name, frame.f_lineno))
    for variable, value in frame.f_locals.items():
        observation.variable_types.setdefault((name, variable), set()).add(type(value).__name__)


def _copy_value(value: Any) -> Any:
    value_type = type(value)
    if value_type in _IMMUTABLE:
        return value
    if value_type is list or value_type is tuple:
        is_flat = _IMMUTABLE.issuperset(map(type, value))
        return value_type(value if is_flat else map(_copy_value, value))
    return copy.deepcopy(value)


def _score_outcome(case: PreparedCase, actual: Any, inputs: list[Any], output: str) -> float:
    options = case.options
    if "calls" in case.extras and isinstance(case.expected, dict):
        actual = {key: value for key, value in actual.items() if key in case.expected}
    if options.is_value_scored and not _is_equal(actual, case.expected, options):
        return _measure_similarity(actual, case.expected)
    if options.output is not None and output.split() != options.output.split():
        return 0.7
    if options.keeps_inputs and b"".join(encode_value(inputs, 2**28)) != options.inputs:
        return 0.8
    return 1


def _is_equal(actual: Any, expected: Any, options: RepairCase) -> bool:
    if isinstance(actual, numpy.ndarray | numpy.generic):
        actual = actual.tolist()
    if isinstance(expected, numpy.ndarray):
        expected = expected.tolist()
    if type(expected) in (int, float) and type(actual) in (int, float):
        if actual == expected or type(actual) is type(expected) is int:
            return bool(actual == expected)
        both_nan = actual != actual and expected != expected
        return both_nan or math.isclose(
            actual, expected, rel_tol=options.rtol, abs_tol=options.atol
        )
    if type(expected) in _IMMUTABLE:
        return type(actual) is type(expected) and bool(actual == expected)
    if isinstance(expected, list | tuple):
        if not isinstance(actual, list | tuple | range) or len(actual) != len(expected):
            return False
        if options.is_unordered:
            actual, expected = sorted(actual, key=repr), sorted(expected, key=repr)
        return all(_is_equal(*pair, options) for pair in zip(actual, expected, strict=True))
    if isinstance(expected, dict):
        return (
            isinstance(actual, dict)
            and actual.keys() == expected.keys()
            and all(_is_equal(actual[key], value, options) for key, value in expected.items())
        )
    if isinstance(expected, Record):
        actual = codec.decode(b"".join(encode_value(actual, 2**24)))
        return type(actual) is type(expected) and _is_equal(vars(actual), vars(expected), options)
    return bool(actual == expected)


def _measure_similarity(actual: Any, expected: Any) -> float:
    if actual is None:
        return 0.16
    actual_type, expected_type = (type(value).__name__ for value in (actual, expected))
    if _CATEGORIES.get(actual_type, actual_type) != _CATEGORIES.get(expected_type, expected_type):
        return 0.2
    if isinstance(expected, dict):
        actual, expected = list(actual.items()), list(expected.items())
    if not isinstance(expected, list | tuple | str) or len(actual) > 1000:
        return 0.3
    return 0.3 + 0.3 * _measure_overlap(actual, expected)


def _measure_overlap(actual: Sequence[Any], expected: Sequence[Any]) -> float:
    actual_items, expected_items = list(map(repr, actual)), list(map(repr, expected))
    shared_count = (Counter(actual_items) & Counter(expected_items)).total()
    aligned_count = sum(map(str.__eq__, actual_items, expected_items))
    return (2 * shared_count + aligned_count) / (3 * max(len(actual), len(expected), 1))
