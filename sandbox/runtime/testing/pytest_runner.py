"""Collect and run pytest and unittest files, one test per request.

Configuring pytest takes most of its start-up time, so that is done once, before any fork. Tests
run through the setup, call and teardown hooks, without reports or a terminal.
"""

import os
import posixpath
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import _pytest.runner
import pytest
from _pytest.compat import legacy_path
from _pytest.config import _prepareconfig
from _pytest.logging import LogCaptureHandler, caplog_handler_key, caplog_records_key, catching_logs
from _pytest.skipping import evaluate_xfail_marks

from sandbox.runtime.proxies.stand_ins import is_proxy
from sandbox.runtime.testing import failures
from sandbox.runtime.testing.direct_runner import DirectRunner, find_fixtures, locate_tests
from sandbox.runtime.testing.environment import TestEnvironment
from sandbox.wire.testing import CollectedTest, TestLocation, TestResult

_RESULT_METHODS = [name for name in vars(DirectRunner) if name.startswith("add")]
_DISABLED_PLUGINS = (
    "terminal pastebin junitxml doctest cacheprovider setuponly setupplan stepwise faulthandler"
    " unraisableexception threadexception warnings tmpdir legacypath logging"
)


class _MemoryModule(pytest.Module):
    """A test file that is not on disk."""

    loaded_module: Any = None

    def _getobj(self) -> Any:
        return self.loaded_module


class _TemporaryPathFactory:
    """pytest's own factory needs `chmod`, links and locks, which the sandbox refuses."""

    def getbasetemp(self) -> Path:
        return Path(tempfile.gettempdir()).resolve()

    def mktemp(self, basename: str, numbered: bool = True) -> Path:
        return Path(tempfile.mkdtemp(prefix=basename)).resolve()


class _Plugin:
    def __init__(self, record_error: Callable[[BaseException], None]) -> None:
        self.record_error = record_error

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, obj: object) -> list[Any] | None:
        return [] if is_proxy(obj) else None  # the submission's objects are never tests

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        if call.excinfo:  # only the `subtests` fixture makes reports
            self.record_error(call.excinfo.value)

    @pytest.fixture(scope="session")
    def tmp_path_factory(self) -> _TemporaryPathFactory:
        return _TemporaryPathFactory()

    @pytest.fixture
    def tmp_path(self, tmp_path_factory: _TemporaryPathFactory) -> Path:
        return tmp_path_factory.mktemp("test")

    @pytest.fixture
    def caplog(self, request: pytest.FixtureRequest) -> Iterator[pytest.LogCaptureFixture]:
        """pytest's logging plugin would slow every test, and needs the terminal plugin."""
        with catching_logs(LogCaptureHandler()) as handler:
            request.node.stash[caplog_handler_key] = handler
            request.node.stash[caplog_records_key] = {"call": handler.records}
            fixture = pytest.LogCaptureFixture(request.node, _ispytest=True)
            yield fixture
            fixture._finalize()

    @pytest.fixture
    def tmpdir(self, tmp_path: Path) -> Any:
        return legacy_path(tmp_path)


class PytestRunner:
    def __init__(self, environment: TestEnvironment) -> None:
        self.environment = environment
        self.items: dict[str, dict[str, Any] | TestResult] = {}  # by file, then by test id
        self.modules: dict[str, ModuleType | TestResult] = {}
        self.conftests: dict[str, ModuleType] = {}  # by path
        self.direct_runner = DirectRunner(self._record_error, self._finish_setup)
        self.setup_members: set[str] = set()  # see `ObjectClient.used_members`
        self.failure: TestResult | None = None  # the running test's first
        arguments = [
            *("-c", os.devnull, "--rootdir", os.getcwd(), "--noconftest"),
            *("--disable-plugin-autoload", "--assert=plain", "--capture=no"),
            *(f"-pno:{name}" for name in _DISABLED_PLUGINS.split()),
        ]
        # It puts the test id, which may contain expected values, in the forwarded environment.
        vars(_pytest.runner)["_update_current_test_var"] = lambda item, phase: None
        self.config = _prepareconfig(arguments, [_Plugin(self._record_error)])
        self.config._do_configure()
        self.session = pytest.Session.from_config(self.config)
        self.config.hook.pytest_sessionstart(session=self.session)

    def collect_file(self, file: str) -> dict[str, Any] | TestResult:
        """Return the items of `file` by test id, or the failure of its import."""
        if file not in self.items:
            module = self._import_file(file)
            try:
                self.items[file] = (
                    module if isinstance(module, TestResult) else self._collect_items(file, module)
                )
            except BaseException as error:
                self.items[file] = failures.describe_failure(self.environment, error)
        return self.items[file]

    def describe_tests(self, file: str) -> list[CollectedTest]:
        if isinstance(items := self.collect_file(file), TestResult):
            return []
        locations = locate_tests(self._list_modules(file), items)
        return [
            CollectedTest(
                test_id,
                *_read_gradescope_options(item),
                (*locations[test_id],) if locations else None,
            )
            for test_id, item in items.items()
        ]

    def _list_modules(self, file: str) -> list[Any]:
        """Return the conftest.py modules that apply to the imported `file`, then its own."""
        conftests = (
            module
            for path, module in sorted(self.conftests.items(), key=lambda item: len(item[0]))
            if file.startswith(path.removesuffix("conftest.py"))
        )
        return [*conftests, self.modules[file]]

    def _import_file(self, file: str) -> ModuleType | TestResult:
        if file in self.modules:
            return self.modules[file]
        environment, parts = self.environment, file.split("/")
        directories = ["/".join(parts[:depth]) for depth in range(len(parts))]
        environment.import_roots = directories[::-1]
        try:
            for directory in directories:
                path = posixpath.join(directory, "conftest.py")
                if path in environment.files and path not in self.conftests:
                    self.conftests[path] = environment.load_file(path, "conftest")
            self.modules[file] = environment.load_file(file, parts[-1].removesuffix(".py"))
        except BaseException as error:
            self.modules[file] = failures.describe_failure(environment, error)
        return self.modules[file]

    def _collect_items(self, file: str, module: ModuleType) -> dict[str, Any]:
        for path, conftest in self.conftests.items():
            name = f"{path} in memory"  # pytest looks for a name that ends in .py on disk
            if not self.config.pluginmanager.has_plugin(name):
                self.config.pluginmanager.register(conftest, name)
        collector: Any = _MemoryModule.from_parent(self.session, path=self.config.rootpath / file)
        collector.loaded_module = module
        items = list(_iterate_items(collector))
        self.config.hook.pytest_collection_modifyitems(
            session=self.session, config=self.config, items=items
        )
        return {item.nodeid.partition("::")[2]: item for item in items}

    def run_test(
        self, file: str, test_id: str, location: tuple[str, str, int] | None
    ) -> TestResult:
        tests = self._import_file(file) if location else self.collect_file(file)
        if isinstance(tests, TestResult):
            return tests
        self.failure = None
        try:
            if location:
                fixtures = find_fixtures(self._list_modules(file))
                self.direct_runner.run_test(tests, TestLocation(*location), fixtures)
            elif isinstance(tests, dict) and test_id in tests:
                self._run_item(tests[test_id])
            else:
                return TestResult("error", "The test was not collected with this submission.")
        except BaseException as error:
            self._record_error(error)
        return self.failure or TestResult("passed")

    def _run_item(self, item: Any) -> None:
        item._initrequest()
        for name in _RESULT_METHODS:  # unittest reports to the item
            setattr(item, name, getattr(self.direct_runner, name))
        hooks, setup_state = self.config.hook, self.session._setupstate
        try:
            setup_state.teardown_exact(item)
            if evaluate_xfail_marks(item):
                pytest.skip("expected to fail")
            hooks.pytest_runtest_setup(item=item)
            self._finish_setup()
            hooks.pytest_runtest_call(item=item)
        except BaseException as error:
            self._record_error(error)
        setup_state.teardown_exact(item.parent)  # wider fixtures stay for the next test

    def _finish_setup(self) -> None:
        """Another test may be the first to need the same setup, as after a restart."""
        if client := self.environment.client:
            self.setup_members |= client.used_members
            client.used_members |= self.setup_members

    def _record_error(self, error: BaseException) -> None:
        if self.failure is None or self.failure.outcome == "skipped":
            self.failure = failures.describe_failure(self.environment, error)


def _iterate_items(collector: Any) -> Iterator[Any]:
    for node in collector.collect():
        yield from _iterate_items(node) if isinstance(node, pytest.Collector) else [node]


def _read_gradescope_options(item: Any) -> tuple[float | None, bool | None]:
    """Return the points, and whether the test is hidden, if its decorators say so."""
    function = getattr(item, "function", None)
    weight = getattr(function, "__weight__", None)
    visibility = getattr(function, "__visibility__", None)
    if getattr(function, "__hide_errors__", False):
        visibility = "hidden"
    return (
        None if weight is None else float(weight),
        None if visibility is None else visibility != "visible",
    )
