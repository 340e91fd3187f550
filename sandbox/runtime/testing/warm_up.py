"""Synthetic tests and messages, run before any fork. See `sandbox.runtime.warm_up`."""

import os

from sandbox.runtime.proxies.client import ObjectClient
from sandbox.runtime.proxies.endpoint import REQUEST, RETURN, Channel
from sandbox.runtime.proxies.server import ObjectServer
from sandbox.runtime.testing.compatibility import build_nose_tools
from sandbox.runtime.testing.pytest_runner import PytestRunner

_FILE = "warm_up_test.py"
_SOURCE = b"""
import unittest
import pytest

@pytest.fixture
def number():
    return 1

@pytest.mark.parametrize("value", range(10))
def test_function(number, value):
    assert value * number == pytest.approx(1)

class Case(unittest.TestCase):
    def test_method(self):
        self.assertEqual([1], [2])
"""


def warm_up_runner(runner: PytestRunner) -> None:
    build_nose_tools()
    environment = runner.environment
    environment.files[_FILE] = _SOURCE
    for test in runner.describe_tests(_FILE):
        runner.run_test(_FILE, test.test_id, None)
        runner.run_test(_FILE, "", ("Case", "test_method", 0))
        runner.run_test(_FILE, "", ("", "test_function", 1))
    runner.session._setupstate.teardown_exact(None)
    environment.files.clear()
    environment.compiled_files.clear()


def warm_up_proxies() -> None:
    descriptors = os.pipe()  # each small message is read before the next is written
    channel = Channel(*descriptors)
    for _ in range(8):
        client, server = ObjectClient(channel, lambda name: False), ObjectServer(channel)
        server.send_message(RETURN, (warm_up_proxies, ValueError("text"), {"a": [1.5]}))
        client.send_message(REQUEST, ("call", client.receive_message()[1], [1], ()))
        server.receive_message()
        client.shared_values.evict_old_values()
    for descriptor in descriptors:
        os.close(descriptor)
