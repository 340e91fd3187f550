"""Run a synthetic job before any fork.

Python specialises code as it runs and numpy fills caches on first use. Done here, that is shared
by every child; left to the children, each would copy the memory pages involved.
"""

import builtins

import numpy

from sandbox.runtime.child import Child
from sandbox.wire import codec, messages

_SOURCE = """
"A docstring."
import math
import numpy as np

def summarize(a, b):
    d = np.asarray(a, dtype=float) - np.array(b)
    pairs = [x - y for x, y in zip(a, b)]
    return {"mean": float(np.mean(d)), "size": np.abs(d).mean(), "root": np.sqrt(np.sum(d**2)),
            "all": d, "plain": math.sqrt(abs(sum(pairs)) / len(d)) + d @ d}

def generate(rng, size):
    return {"a": rng.normal(0, 1, size) + rng.uniform(0, 1, size), "b": rng.integers(0, 9, size)}
"""


def run_warm_up() -> None:
    original_input = builtins.input  # the loader replaces it
    child = Child(0, 1, lambda max_added_bytes: None)
    load_request = messages.encode_load_request(
        messages.LoadRequest(
            [("warm_up.py", _SOURCE)], False, {}, ["summarize", "generate"], [], False, 0, None
        )
    )
    inputs = codec.encode([numpy.ones(3), numpy.zeros(3)])
    call_request = messages.encode_call_request(inputs, messages.CallOptions("summarize", 1000, {}))
    generator_request = messages.encode_call_request(
        codec.encode([3]), messages.CallOptions("generate", 1000, {"stream": 0})
    )
    for _ in range(4):
        child.handle_load(load_request)
        child.handle_call(generator_request)
        for _ in range(4):
            child.handle_call(call_request)
    builtins.input = original_input
