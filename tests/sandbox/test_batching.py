"""Fast cases are sent to a child in batches, which must not affect any score or message."""

import pytest

from sandbox.wire.protocol import BATCHED_REQUEST

pytestmark = pytest.mark.native
SOURCE = """
import os, sys, time
calls = 0
def count(n):
    global calls
    calls += 1
    if n == 25:
        {}
    return calls
"""


@pytest.fixture(scope="module")
def counter_challenge(make_challenge):
    cases = [
        f"  - {{name: c{number}, args: [{number}], expect: {number}, hidden: {number > 30}}}"
        for number in range(1, 41)
    ]
    header = "format: 1\nfile: count.py\nfunction: count\nlimits: {time: 0.2s}\ncases:\n"
    return make_challenge(header + "\n".join(cases))


def get_failed_cases(result):
    return {case.name: case for case in result.cases if case.verdict != "passed"}


def test_fast_cases_are_batched_by_visibility(counter_challenge, grade):
    source = "import sys\ndef count(n): return -sys._getframe(2).f_locals['frame_type']"
    result = grade(counter_challenge, source)
    is_batched = [case.detail.actual == str(-BATCHED_REQUEST) for case in result.cases]
    assert any(is_batched[:29]) and any(is_batched[30:])
    assert not is_batched[29]


def test_slow_case_within_timeout_passes_with_state_preserved(counter_challenge, grade):
    busy_loop = "while time.process_time() < 0.1: pass"
    assert grade(counter_challenge, SOURCE.format(busy_loop)).status == "passed"


def test_batched_case_keeps_its_own_timeout(counter_challenge, grade):
    result = grade(counter_challenge, SOURCE.format("while time.process_time() < 0.4: pass"))
    assert result.cases[24].verdict == "timeout"
    assert next(iter(get_failed_cases(result))) == "c25"


def test_output_is_attributed_to_its_case(counter_challenge, grade):
    source = SOURCE.format("os.write(1, b'here')").replace("return calls", "return 0")
    result = grade(counter_challenge, source)
    assert [case.name for case in result.cases if case.detail.output] == ["c25"]


def test_crash_does_not_fail_earlier_cases(counter_challenge, grade):
    result = grade(
        counter_challenge, SOURCE.format("os._exit(1)").replace("return calls", "return n")
    )
    assert list(get_failed_cases(result)) == ["c25"]
