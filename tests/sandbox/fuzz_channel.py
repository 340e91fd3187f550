"""A fuzz target for the test process's end of the proxy channel.

Any bytes give a value, an exception that cannot stop the test runner, or a `ChannelError`.

    pip install atheris && python -m tests.sandbox.fuzz_channel -max_total_time=60

The test suite runs the same target on seeded inputs.
"""

import collections
import contextlib
import datetime
import decimal
import enum
import fractions
import io
import sys
import tempfile
import unittest
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from sandbox.runtime.proxies import marshalling, shared_values, stand_ins, value_types
from sandbox.runtime.proxies.client import ObjectClient
from sandbox.runtime.proxies.endpoint import RAISE, REQUEST, RETURN, ChannelError
from sandbox.runtime.proxies.server import ObjectServer


class ReplayChannel:
    """Delivers `messages`, then the end of the stream."""

    def __init__(self, *messages):
        self.messages = list(messages)
        self.sent_messages = []
        self.send_bytes = self.sent_messages.append

    def receive_bytes(self):
        if not self.messages:
            raise EOFError
        return self.messages.pop()

    def close_output(self):
        pass


def build_valid_messages():
    values = [
        [1, (2.5, {"a": {3}}), collections.Counter("ab"), collections.deque([1], 2), bytearray(2)],
        (fractions.Fraction(1, 3), decimal.Decimal(1), datetime.datetime(2020, 1, 1), range(3)),
        (np.eye(2), np.float32(1), np.array(["a", None]), np.ma.masked_equal([1, 2], 1)),
        pd.DataFrame({"a": [1.5], "b": pd.Categorical(["x"])}, index=[pd.Timestamp(0, tz="UTC")]),
        (enum.IntEnum("Color", "RED").RED, type("Stack", (list,), {})([1]), len, object(), float),
    ]
    messages = [
        *((RETURN, value) for value in values),
        *((RAISE, error) for error in [OSError(2, "a"), unittest.SkipTest(), KeyboardInterrupt()]),
        (REQUEST, ("getattr", [1], "append")),
    ]
    channel = ReplayChannel()
    for message in messages:
        server = ObjectServer(channel)
        server.collect_state = lambda: (("stdout", "text"), ("warning", UserWarning, "text"))
        server.send_message(*message)
    return channel.sent_messages


def fuzz_channel(data):
    """Return whether `data` is a valid response."""
    client = ObjectClient(ReplayChannel(data), is_test_module=lambda name: False)
    try:
        with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
            client.send_request("call", [1], lambda: None)
    except ChannelError:
        assert client.failure
        return False
    except BaseException as error:
        assert id(error) in client.remote_handles, "the decoder raised it"
        assert not issubclass(type(error), unittest.SkipTest | KeyboardInterrupt)
    return True


if __name__ == "__main__":
    import atheris

    for owner in (marshalling.MessageDecoder, shared_values, stand_ins, value_types):
        for function in vars(owner).values():
            if type(function) is type(fuzz_channel):
                atheris.instrument_func(function)
    with tempfile.TemporaryDirectory() as corpus_directory:
        for index, message in enumerate(build_valid_messages()):
            Path(corpus_directory, str(index)).write_bytes(message)
        atheris.Setup([*sys.argv, corpus_directory], fuzz_channel)
        atheris.Fuzz()
