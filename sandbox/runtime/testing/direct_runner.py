"""Run the tests of a file that has only simple fixtures, without collecting it again.

pytest's collection and hooks cost more than most tests do. The one collection, with the reference,
finds whether each test is just a call of a function or of a `TestCase`, and where that is.
A simple fixture has function scope, is requested as a parameter, and does not use `request`.
"""

import inspect
import itertools
import unittest
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, contextmanager
from types import ModuleType
from typing import Any

import pytest
from _pytest.compat import getfuncargnames
from _pytest.fixtures import FixtureFunctionDefinition
from _pytest.mark.structures import ParameterSet

from sandbox.wire.testing import TestLocation

_PYTEST_NAMES = ("pytest_", "setUpModule", "tearDownModule")
_UNSUPPORTED_MARKS = ("skip", "skipif", "xfail", "usefixtures")

Fixtures = dict[str, Callable[..., Any]]  # the undecorated functions, by fixture name


def find_fixtures(modules: Iterable[ModuleType]) -> Fixtures:
    return {
        value.name: value._get_wrapped_function()
        for module in modules
        for value in vars(module).values()
        if type(value) is FixtureFunctionDefinition  # `isinstance` would query a proxy
    }


def locate_tests(modules: Sequence[ModuleType], items: dict[str, Any]) -> dict[str, TestLocation]:
    """Return the location of every one of `items`, or nothing if any of them needs pytest."""
    if any(name.startswith(_PYTEST_NAMES) for module in modules for name in vars(module)):
        return {}
    locations, fixtures = {}, find_fixtures(modules)
    indices_by_function: dict[Any, dict[Any, int]] = {}
    for test_id, item in items.items():
        if not isinstance(item, pytest.Function) or inspect.iscoroutinefunction(item.function):
            return {}
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        names = {name for name in item.fixturenames if not name.startswith("_unittest_setUp")}
        class_name = item.parent.name if item.cls and item.parent else ""
        if (
            not names.issuperset(parameters)
            or not all(
                _is_simple_fixture(item, name, fixtures)
                for name in names - {"request", *parameters}
            )
            or "request" in inspect.signature(item.function).parameters
            or test_id.partition("[")[0].count("::") > 1
            or any(_needs_pytest(mark) for mark in item.iter_markers())
        ):
            return {}
        if item.function not in indices_by_function:
            indices_by_function[item.function] = {
                _get_identity(combination): index
                for index, combination in enumerate(_list_parameters(item.function))
            }
        index = indices_by_function[item.function].get(_get_identity(parameters))
        if index is None:
            return {}
        locations[test_id] = TestLocation(class_name, item.originalname, index)
    return locations


def _is_simple_fixture(item: Any, name: str, fixtures: Fixtures) -> bool:
    match item._fixtureinfo.name2fixturedefs.get(name):
        case [definition]:
            return (
                definition.func is fixtures.get(name)
                and definition.scope == "function"
                and definition.params is None
                and not definition._autouse
                and "request" not in definition.argnames
                and not inspect.iscoroutinefunction(definition.func)
                and not inspect.isasyncgenfunction(definition.func)
            )
    return False


def _needs_pytest(mark: pytest.Mark) -> bool:
    is_indirect = mark.name == "parametrize" and (mark.kwargs.get("indirect") or mark.args[2:])
    return bool(is_indirect) or mark.name in _UNSUPPORTED_MARKS


def _get_identity(parameters: dict[str, Any]) -> frozenset[tuple[str, int]]:
    return frozenset((name, id(value)) for name, value in parameters.items())


def _list_parameters(function: Any) -> list[dict[str, Any]]:
    """Return every combination of the `parametrize` marks that are on `function` itself."""
    factors = []
    for mark in getattr(function, "pytestmark", ()):
        if mark.name == "parametrize" and len(mark.args) == 2:
            names, rows = mark.args
            is_single = isinstance(names, str) and "," not in names
            names = names.replace(",", " ").split() if isinstance(names, str) else names
            values = (ParameterSet.extract_from(row, is_single).values for row in rows)
            factors.append([list(zip(names, row, strict=True)) for row in values])
    return [dict(itertools.chain(*pairs)) for pairs in itertools.product(*factors)]


class DirectRunner(unittest.TestResult):
    """Reports each failure to `record_error`, which describes it before any teardown."""

    def __init__(
        self, record_error: Callable[[BaseException], None], finish_setup: Callable[[], None]
    ) -> None:
        super().__init__()
        self.record_error = record_error
        self.finish_setup = finish_setup
        self.current_class: Any = None  # whose `setUpClass` has run
        self.parameters: dict[tuple[Any, str], list[dict[str, Any]]] = {}
        self.argument_names: dict[Any, tuple[str, ...]] = {}

    def run_test(self, module: Any, location: TestLocation, fixtures: Fixtures) -> None:
        class_name, name, index = location
        test_class = getattr(module, class_name) if class_name else None
        if test_class is not self.current_class:
            self._switch_class(test_class)
        self.finish_setup()
        if test_class and issubclass(test_class, unittest.TestCase):
            test_class(name)(result=self)
            return
        function = getattr(test_class() if test_class else module, name)
        key = test_class or module, name
        if key not in self.parameters:
            self.parameters[key] = _list_parameters(function)
        if not fixtures:
            function(**self.parameters[key][index])
            return
        values = dict(self.parameters[key][index])

        def get_arguments(function: Any) -> dict[str, Any]:
            names = self._get_argument_names(function)
            for name in names:
                if name not in values:
                    fixture, arguments = fixtures[name], get_arguments(fixtures[name])
                    values[name] = (
                        teardowns.enter_context(contextmanager(fixture)(**arguments))
                        if inspect.isgeneratorfunction(fixture)
                        else fixture(**arguments)
                    )
            return {name: values[name] for name in names}

        with ExitStack() as teardowns:
            try:
                function(**get_arguments(function))
            except BaseException as error:  # pytest does not throw it into a fixture
                self.record_error(error)

    def _get_argument_names(self, function: Any) -> tuple[str, ...]:
        key = getattr(function, "__func__", function)
        if key not in self.argument_names:
            self.argument_names[key] = getfuncargnames(function)
        return self.argument_names[key]

    def _switch_class(self, test_class: Any) -> None:
        previous_class, self.current_class = self.current_class, None
        if previous_class and issubclass(previous_class, unittest.TestCase):
            previous_class.tearDownClass()
            previous_class.doClassCleanups()
        if test_class and issubclass(test_class, unittest.TestCase):
            if getattr(test_class, "__unittest_skip__", False):
                raise unittest.SkipTest("the class is skipped")
            test_class.setUpClass()
        self.current_class = test_class

    def addError(self, test: Any, err: Any) -> None:
        self.record_error(err[1])

    addFailure = addError

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        if err:
            self.record_error(err[1])

    def addSkip(self, test: Any, reason: str) -> None:
        self.record_error(unittest.SkipTest(reason))

    def addExpectedFailure(self, test: Any, err: Any = None) -> None:
        self.addSkip(test, "expected to fail")

    addUnexpectedSuccess = addExpectedFailure
