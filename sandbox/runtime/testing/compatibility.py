"""What tests expect of their environment: nose, gradescope-utils, Otter and many threads."""

import functools
import re
import sys
import threading
import time
import unittest
from collections.abc import Callable
from types import ModuleType
from typing import Any

from sandbox.runtime.removed_apis import restore_removed_apis
from sandbox.runtime.stub_modules import StubImporter
from sandbox.wire.session_messages import DISPLAY_PACKAGES

# Removed from `unittest.TestCase` in Python 3.12.
_ASSERTION_ALIASES = {
    "assertEquals": "assertEqual",
    "assertNotEquals": "assertNotEqual",
    "assertAlmostEquals": "assertAlmostEqual",
    "assertNotAlmostEquals": "assertNotAlmostEqual",
    "assertRegexpMatches": "assertRegex",
    "assertRaisesRegexp": "assertRaisesRegex",
    "assertItemsEqual": "assertCountEqual",
    "assert_": "assertTrue",
}

_MAX_ACTIVE_THREADS = 16  # well below the supervisor's limit
_THREAD_WAIT_SECONDS = 0.2  # bounded, since the active threads may be waiting for the new one
_MIN_SWITCH_SECONDS = 1e-4  # with less, waiting threads use up the CPU time limit

Decorator = Callable[[Any], Any]


def install_modules(report_credit: Callable[[float], None]) -> None:
    """`report_credit` receives the fraction that a `@partial_credit` test awards."""
    for alias, name in _ASSERTION_ALIASES.items():
        setattr(unittest.TestCase, alias, getattr(unittest.TestCase, name))
    _add_module("nose.tools", build_nose_tools())
    _add_module("gradescope_utils.autograder_utils.decorators", _build_decorators(report_credit))
    _add_module("gradescope_utils.autograder_utils.json_test_runner", {"JSONTestRunner": None})
    # The judge has selected the submitted file before any test runs, so none is missing.
    _add_module(
        "gradescope_utils.autograder_utils.files", {"check_submitted_files": lambda *_, **__: []}
    )
    _add_module("otter.test_files", {"test_case": lambda **_: _set_attributes(__test__=True)})
    sys.meta_path.append(
        StubImporter(lambda *values, **_: print(*values, sep="\n"), DISPLAY_PACKAGES)
    )
    restore_removed_apis()
    _throttle_threads()


def _throttle_threads() -> None:
    """Let threads finish before more start, so that a test can start a thousand short ones."""
    start, set_switch_interval = threading.Thread.start, sys.setswitchinterval

    def start_thread(thread: threading.Thread) -> None:
        deadline = time.monotonic() + _THREAD_WAIT_SECONDS
        while threading.active_count() >= _MAX_ACTIVE_THREADS and time.monotonic() < deadline:
            time.sleep(_THREAD_WAIT_SECONDS / 200)
        start(thread)

    threading.Thread.start = start_thread  # type: ignore[assignment,method-assign]
    sys.setswitchinterval = lambda seconds: set_switch_interval(max(seconds, _MIN_SWITCH_SECONDS))


def _add_module(name: str, members: dict[str, Any]) -> None:
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(members, __path__=[])
    parent, _, child = name.rpartition(".")
    if parent in sys.modules:
        setattr(sys.modules[parent], child, module)
    elif parent:
        _add_module(parent, {child: module})


def _set_attributes(**attributes: Any) -> Decorator:
    def decorate(function: Any) -> Any:
        for name, value in attributes.items():
            setattr(function, name, value)
        return function

    return decorate


@functools.cache
def build_nose_tools() -> dict[str, Any]:
    test_case = unittest.TestCase()

    def expect_errors(*error_types: type[BaseException]) -> Decorator:
        def decorate(function: Any) -> Any:
            @functools.wraps(function)
            def run_function(*args: Any, **kwargs: Any) -> None:
                test_case.assertRaises(error_types, function, *args, **kwargs)

            return run_function

        return decorate

    assertions = {
        re.sub("[A-Z]", r"_\g<0>", name).lower(): getattr(
            test_case, _ASSERTION_ALIASES.get(name, name)
        )
        for name in [*dir(test_case), *_ASSERTION_ALIASES]
        if name.startswith("assert")
    }
    return assertions | {
        "ok_": test_case.assertTrue,
        "eq_": test_case.assertEqual,
        "raises": expect_errors,
        "nottest": _set_attributes(__test__=False),
        "istest": _set_attributes(__test__=True),
    }


def _build_decorators(report_credit: Callable[[float], None]) -> dict[str, Any]:
    def bind_keywords(attributes: dict[str, Any], **keywords: Any) -> Decorator:
        def decorate(function: Any) -> Any:
            @functools.wraps(function)
            def run_function(*args: Any, **kwargs: Any) -> Any:
                return function(*args, **kwargs, **keywords)

            return _set_attributes(**attributes)(run_function)

        return decorate

    def allow_partial_credit(weight: float) -> Decorator:
        return bind_keywords(
            {"__weight__": weight},
            set_score=lambda score: report_credit(score / weight if weight else 1),
        )

    return {
        "weight": lambda weight: _set_attributes(__weight__=weight),
        "visibility": lambda visibility: _set_attributes(__visibility__=visibility),
        "partial_credit": allow_partial_credit,
        "leaderboard": lambda *_, **__: bind_keywords({}, set_leaderboard_value=lambda value: None),
        "hide_errors": lambda *_, **__: _set_attributes(__hide_errors__=True),
        **dict.fromkeys(["number", "tags"], lambda *_, **__: _set_attributes()),
    }
