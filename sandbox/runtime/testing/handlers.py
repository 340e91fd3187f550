"""The request handlers of the submission's child and of the test process."""

import builtins
import functools
import sys
import warnings
from types import ModuleType
from typing import TYPE_CHECKING, Any
from unittest import mock

from sandbox.runtime.loader import MODULE_NAME
from sandbox.runtime.proxies.endpoint import Channel, ChannelError
from sandbox.runtime.proxies.server import ObjectServer, register_sources
from sandbox.runtime.testing import cell_scoring, failures, statement_runner, warm_up
from sandbox.runtime.testing.environment import TestEnvironment
from sandbox.runtime.testing.namespace import SharedNamespace
from sandbox.runtime.testing.pytest_runner import PytestRunner
from sandbox.wire import codec, testing
from sandbox.wire.protocol import FINAL_RESPONSE, RESPONSE
from sandbox.wire.testing import TestRequest, TestResult, TestSetup

if TYPE_CHECKING:
    from sandbox.runtime.child import Child, Frame

_LOG_ASSERTIONS = (b"caplog", b"assertLogs", b"assertNoLogs")


@functools.cache
def preload_test_runner() -> PytestRunner:
    """Configure pytest and run it once, so that every forked child inherits that work."""
    runner = PytestRunner(TestEnvironment())
    warm_up.warm_up_runner(runner)
    warm_up.warm_up_proxies()
    return runner


def register_handlers(
    child: "Child", read_fd: int, write_fd: int, data_directory: str = ""
) -> None:
    """Let `child` act as either end of the channel that has these descriptors."""
    channel = Channel(read_fd, write_fd)
    preload_test_runner().environment.data_directory = data_directory
    child.handlers[testing.SERVE_TAG] = functools.partial(_serve_test, child, ObjectServer(channel))
    child.handlers[testing.TEST_TAG] = _TestProcess(child, channel).handle_request


def _serve_test(child: "Child", server: ObjectServer, request: bytes) -> "Frame":
    child.reseed_generators()
    try:
        server.serve_test(child.program)
    except ChannelError:
        return FINAL_RESPONSE, []
    return RESPONSE, []


class _TestProcess:
    def __init__(self, child: "Child", channel: Channel) -> None:
        self.child = child
        self.channel = channel
        self.runner = preload_test_runner()
        self.environment = self.runner.environment
        self.namespace: SharedNamespace | None = None
        self.is_forwarding_logs = False

    def handle_request(self, data: bytes) -> "Frame":
        request, setup = testing.decode_request(data)
        if setup:
            self._apply_setup(request, setup)
        environment, client = self.environment, self.environment.client
        if client:
            allowed_members = request.allowed_members
            client.allowed_members = None if allowed_members is None else frozenset(allowed_members)
            client.used_members.clear()
            client.mutated_values.clear()
        result = self._run_request(request)
        is_collection = request.action.startswith("collect")
        tests = list(map(tuple, self.runner.describe_tests(request.file))) if is_collection else []
        if client:
            if result.outcome == "passed" and client.mutated_values and not request.allows_mutation:
                result = self._run_without_mutations(request)
            result = failures.CHANNEL_FAILURE if client.failure else result
            result = result._replace(
                used_members=sorted({*client.used_members, *result.used_members}),
                has_mutated_argument=bool(client.mutated_values),
            )
            client.stop_server()
        response: tuple[Any, ...] = tuple(result)
        if is_collection:
            response = response, tests, environment.compiled_files
        must_restart = result.outcome == "memory" or (client and client.failure)
        return FINAL_RESPONSE if must_restart else RESPONSE, codec.encode_chunks(response)

    def _apply_setup(self, request: TestRequest, setup: TestSetup) -> None:
        environment, submission = self.environment, None
        if request.in_process:
            environment.program = self.child.program
            register_sources(self.child.program)
            submission = sys.modules[MODULE_NAME]
        elif not environment.client:
            self.child.limit_memory(setup.memory_bytes)
            environment.connect_submission(self.channel)
        if request.action == "collect without submission":
            submission = ModuleType(setup.module_name)
            vars(submission).update(
                __all__=[], __getattr__=lambda name: mock.MagicMock(name=name), __path__=[]
            )
        environment.apply_setup(setup, submission)

    def _run_request(self, request: TestRequest) -> TestResult:
        environment = self.environment
        environment.seed_generators(request.seed)
        environment.operands.clear()
        environment.credit_fraction = None
        try:
            with warnings.catch_warnings(action="ignore"):
                result = self._run_action(request)
        except BaseException as error:
            result = failures.describe_failure(environment, error)
        fraction: float | None = environment.credit_fraction
        if fraction is None or (fraction >= 1 and result.outcome == "passed"):
            return result
        if result.outcome == "passed":
            result = TestResult("wrong", "The test awarded partial credit.")
        return result._replace(credit_fraction=min(max(0.0, float(fraction)), 1))

    def _run_action(self, request: TestRequest) -> TestResult:
        environment, client = self.environment, self.environment.client
        if client:
            client.last_call = None
            self._forward_logs(request)
        if request.action == "pytest":
            return self.runner.run_test(request.file, request.test_id, request.location)
        if request.action != "statements":
            items = self.runner.collect_file(request.file)
            return items if isinstance(items, TestResult) else TestResult("passed")
        if client:
            if self.namespace is None:
                self.namespace = SharedNamespace(environment, client)
            self.namespace.start_test()
        globals_ = self.namespace if self.namespace is not None else self.child.program.namespace
        record = cell_scoring.ReferenceRecord(request)
        vars(builtins)["assert_matches_reference"] = record.assert_matches_reference
        run_test = functools.partial(
            statement_runner.run_source, environment, globals_, request.file, request.source
        )
        if request.cell_points is None:
            result = run_test()
        else:
            ignored_warnings = client.ignored_warnings if client else ()
            result = cell_scoring.run_test_cell(
                run_test, request.cell_points, record, ignored_warnings
            )
        return result._replace(used_members=sorted(record.events))

    def _forward_logs(self, request: TestRequest) -> None:
        source = self.environment.files.get(request.file) or request.source.encode(errors="replace")
        if not self.is_forwarding_logs and any(name in source for name in _LOG_ASSERTIONS):
            assert self.environment.client
            self.environment.client.send_request("log")
            self.is_forwarding_logs = True

    def _run_without_mutations(self, request: TestRequest) -> TestResult:
        """`assert f(data) == sorted(data)` must not pass because `f` empties `data`."""
        client = self.environment.client
        assert client
        client.revert_mutations()
        client.accepts_mutations = False
        result = self._run_request(request)
        client.accepts_mutations = True
        return result
