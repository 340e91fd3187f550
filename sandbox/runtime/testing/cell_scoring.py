"""nbgrader's rules for a test cell, and comparison with the values of the reference's run."""

import hashlib
import io
import numbers
import warnings
from collections.abc import Callable, Collection
from contextlib import redirect_stderr
from typing import Any

from sandbox.wire.testing import TestRequest, TestResult

_MAX_RECORDED_LENGTH = 500
_HASH_PREFIX = "sha256:"
_FLOAT_DECIMALS = 2


class ReferenceRecord:
    """Events of one test. A submission is compared with those of the reference's run."""

    def __init__(self, request: TestRequest) -> None:
        self._reference_events = request.allowed_members  # None in the reference's run
        self.events: set[str] = set()
        self._value_count = 0

    def allow_event(self, event: str) -> bool:
        self.events.add(event)
        return self._reference_events is None or event in self._reference_events

    def assert_matches_reference(self, value: Any, hashed: bool = False) -> None:
        """Compare the type and text of `value` with those of the same call for the reference."""
        self._value_count += 1
        prefix = f"value {self._value_count}: "
        shown_value = round(value, _FLOAT_DECIMALS) + 0.0 if type(value) is float else value
        text = f"{{{', '.join(sorted(map(repr, value)))}}}" if type(value) is set else shown_value
        actual = recorded = f"{text} ({type(value).__name__})"
        if hashed or len(actual) > _MAX_RECORDED_LENGTH:
            recorded = _HASH_PREFIX + hashlib.sha256(actual.encode(errors="replace")).hexdigest()
        if self.allow_event(prefix + recorded):
            return
        events = [event for event in self._reference_events or () if event.startswith(prefix)]
        expected = events[0].removeprefix(prefix) if events else _HASH_PREFIX
        expected = "another value" if expected.startswith(_HASH_PREFIX) else expected
        raise AssertionError(f"Expected {expected}, not {actual[:_MAX_RECORDED_LENGTH]}.")


def run_test_cell(
    run_test: Callable[[Callable[[Any], None]], TestResult],
    max_points: float,
    record: ReferenceRecord,
    ignored_warnings: Collection[str],
) -> TestResult:
    """`run_test` passes the value of a final expression to its argument.

    A rule that would cost the reference points, as a library's new warning does, is not applied.
    """
    values: list[Any] = []
    with warnings.catch_warnings(record=True) as caught, redirect_stderr(io.StringIO()) as stderr:
        warnings.simplefilter("always")
        result = run_test(values.append)
    if result.outcome != "passed":
        return result
    lines = [
        f"{item.category.__name__}: {item.message}"
        for item in caught
        if str(item.message) not in ignored_warnings
    ]
    if (text := "\n".join(lines) or stderr.getvalue()) and not record.allow_event("stderr"):
        return TestResult("wrong", f"It wrote to standard error: {text.strip()[:300]}")
    if not values or not isinstance(values[0], numbers.Real) or isinstance(values[0], bool):
        return result
    score = float(values[0])
    if not score >= 0 or score == max_points or record.allow_event("final value"):
        return result
    if score > max_points:
        return TestResult("error", f"The test's score {score:g} exceeds its {max_points:g} points.")
    message = f"The test awarded {score:g} of {max_points:g} points."
    return TestResult("wrong", message, credit_fraction=score / max_points)
