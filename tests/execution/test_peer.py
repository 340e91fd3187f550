"""The peer child: its channel, its files and its own limits."""

import pytest

from judge.execution.calls import CallResponse
from sandbox.wire import protocol
from tests.execution.jobs import (
    LOAD_STEP,
    build_step,
    evaluate,
    get_values,
    run_paired_steps,
    serve_sandbox,
)


@pytest.fixture(scope="module", params=["native", "docker", "none"])
def sandbox(request):
    yield from serve_sandbox(request.param)


@pytest.fixture(scope="module", params=["native", "docker"])
def confined_sandbox(request):
    yield from serve_sandbox(request.param)


def test_the_children_converse_and_the_peer_keeps_its_state(sandbox):
    first, second = run_paired_steps(
        sandbox,
        ("send(receive().upper())", "send('ping') and globals().setdefault('reply', receive())"),
        ("'reply' in globals()", "reply"),
    )
    assert get_values(first) == (4, "PING")
    assert get_values(second) == (False, "PING")
    (next_job,) = run_paired_steps(sandbox, ("0", "'reply' in globals()"))
    assert get_values(next_job) == (0, False)
    assert evaluate(sandbox, (None, "attempt(send, 'x')")) == ["blocked"]


def test_each_child_can_write_in_the_others_directories(sandbox):
    create, write = "send(tempfile.mkdtemp())", "write(receive() + '/file', 'w')"
    first, second = run_paired_steps(sandbox, (create, write), (write, create))
    assert get_values(first)[1] == get_values(second)[0] == "new"


def test_a_step_may_run_in_the_peer_alone(sandbox):
    peer_steps = (protocol.Step(b"", 1, 0, peer=step) for step in (LOAD_STEP, build_step("6 * 7")))
    assert CallResponse(sandbox.run_job(list(peer_steps))[1].peer).value == 42


@pytest.mark.parametrize(
    "steps", [("os._exit(0)", "receive(), time.sleep(60)"), ("receive()", "os._exit(0)")]
)
def test_a_crash_of_either_child_ends_the_job(sandbox, steps):
    (report,) = run_paired_steps(sandbox, steps, ("0", "0"))
    assert report.termination == protocol.CRASHED


def test_waiting_for_the_other_child_uses_no_time(confined_sandbox):
    steps = ("receive()", "use_cpu(1.3), send('x')")
    (report,) = run_paired_steps(confined_sandbox, steps, cpu_seconds=0.1)
    assert report.termination == protocol.RESPONDED
    assert report.cpu_seconds < 0.1 < 1.3 <= report.peer.cpu_seconds


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (("use_cpu(9)", "receive()"), protocol.CPU_TIMEOUT),
        (("receive()", "use_cpu(9)"), protocol.CPU_TIMEOUT),
        (("receive()", "receive()"), protocol.WALL_TIMEOUT),
    ],
)
def test_either_child_can_time_out(confined_sandbox, steps, expected):
    (report,) = run_paired_steps(confined_sandbox, steps, cpu_seconds=0.1, peer_seconds=0.1)
    assert report.termination == expected
