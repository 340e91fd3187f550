"""A loop that provably never ends is stopped early, and any other loop keeps its time limit."""

import textwrap

import pytest

from judge.execution.calls import CallRequest, describe_failure
from judge.grading.grader import Grader
from judge.spec.catalog import find_challenge
from judge.submission.program import Cell, Program
from sandbox.wire import protocol

TIMEOUT_SECONDS = 0.4
# The first call times out, which makes the judge examine the loop of the second.
TEMPLATE = """import math, signal, threading
def run(values):
    while not values: pass
{body}
"""
ENDLESS_LOOPS = {
    "constant condition": "while True:\n    pass",
    "missing increment": """
        index = total = 0
        while index < len(values):
            error = values[index] - 0.5
            total += math.sqrt(abs(error))
    """,
    "explicit sum": "total = 0\nwhile values:\n    total = total + values[0]",
    "binary search": """
        low, high = 0, len(values)
        while low < high:
            middle = (low + high) // 2
            if values[middle] == 9:
                return middle
            low = middle
    """,
}
# Each would end if it had enough time, or might.
UNPROVEN_LOOPS = {
    "counter": "count = 0\nwhile count < 1e15:\n    count += 1",
    "sum in the condition": "total = 0\nwhile total < 1e15:\n    total = total + 1",
    "list element": "while values[0] < 1e15:\n    values[0] += 1",
    "iterator": "items = iter(range(10**15))\nwhile next(items) < 1e14:\n    pass",
    "shadowed builtin": """
        import itertools
        len = itertools.count().__next__
        while len() < 1e15:
            pass
    """,
    "operator method": """
        class Counter:
            count = 0
            def __bool__(self):
                self.count += 1
                return self.count < 1e15
        counter = Counter()
        while counter:
            pass
    """,
    "outer loop": """
        for _ in range(10**15):
            index = 0
            while index < 2:
                index += 1
    """,
    "thread": "threading.Timer(60, values.clear).start()\nwhile values:\n    pass",
    "alarm": "signal.setitimer(signal.ITIMER_REAL, 60)\nwhile values:\n    pass",
}


@pytest.fixture(scope="module")
def runner():
    with Grader("native", jobs=1) as grader:
        yield grader.get_runner(find_challenge("residual-summary"))


def run_after_timeout(runner, body):
    source = TEMPLATE.format(body=textwrap.indent(textwrap.dedent(body).strip(), "    "))
    program = Program("loop.py", (Cell("loop.py", source),))
    empty_call = CallRequest("run", b"", cpu_seconds=0.05).replace_inputs([[]])
    call = CallRequest("run", b"", cpu_seconds=TIMEOUT_SECONDS).replace_inputs([[1.0, 2.0]])
    return program, runner.run_program(program, [empty_call, call]).responses[1]


@pytest.mark.parametrize("name", ENDLESS_LOOPS)
def test_endless_loop_times_out_early(runner, name):
    program, response = run_after_timeout(runner, ENDLESS_LOOPS[name])
    verdict, message = describe_failure(response, program, TIMEOUT_SECONDS, 0)
    assert verdict == "timeout"
    assert "at loop.py, line" in message
    assert response.report.cpu_seconds < TIMEOUT_SECONDS / 2


@pytest.mark.parametrize("name", UNPROVEN_LOOPS)
def test_unproven_loop_gets_the_whole_time_limit(runner, name):
    _, response = run_after_timeout(runner, UNPROVEN_LOOPS[name])
    assert response.report.termination == protocol.CPU_TIMEOUT
    assert response.report.cpu_seconds >= TIMEOUT_SECONDS


def test_examined_loop_returns_its_value(runner):
    body = """
        import time
        while time.process_time() < 0.03: pass
        index = total = 0
        while index < 600_000:
            index += 1
            total += 2
        return total
    """
    assert run_after_timeout(runner, body)[1].value == 1_200_000
