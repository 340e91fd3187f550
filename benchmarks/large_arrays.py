"""One case with a million numbers in each array, on a warm sandbox."""

import io
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from benchmarks import synthetic
from benchmarks.context import BenchmarkContext
from benchmarks.measure import ResultRow, format_duration, measure_median
from judge.execution import engine
from judge.execution.container import _DemultiplexedStdout
from judge.execution.image import ensure_image
from judge.execution.packages import find_packages
from judge.grading.grader import Grader
from judge.spec.loader import load_challenge
from judge.submission.program import Submission

ELEMENT_COUNT = 1_000_000
_SPEC = f"""
format: 1
file: big.py
function: big
arguments: {{a: array, b: array}}
cases:
  - name: large
    generate: {{size: {ELEMENT_COUNT}, args: {{a: {{normal: [0, 1]}}, b: {{normal: [0, 1]}}}}}}
"""
_SOURCE = "def big(a, b):\n    return a - b + {shift}\n"
_ECHO_SOURCE = f"""
import sys
while data := sys.stdin.buffer.read({16 * ELEMENT_COUNT}):
    sys.stdout.buffer.write(memoryview(data)[: {8 * ELEMENT_COUNT}])
    sys.stdout.buffer.flush()
"""


def measure_large_arrays(context: BenchmarkContext) -> Iterator[ResultRow]:
    directory = context.create_directory()
    (directory / "challenge.yaml").write_text(_SPEC)
    (directory / "reference.py").write_text(_SOURCE.format(shift=0))
    challenge = load_challenge(directory)
    yield _measure_class_memory(context, directory)
    a, b = np.random.default_rng(0).normal(size=(2, ELEMENT_COUNT))
    compute_seconds = measure_median(lambda: np.allclose(a - b + 0, a), 9)
    for backend_name, measure_transport in (
        ("native", _measure_pipe_transfer),
        ("docker", _measure_docker_transfer),
    ):
        transfer_seconds = measure_transport(
            lambda send, read: measure_median(
                lambda: (send(bytes(16 * ELEMENT_COUNT)), read(8 * ELEMENT_COUNT)), 9
            )
        )
        with Grader(backend_name, jobs=1) as grader:
            # No two results have the same bytes, so each is compared in full.
            sources = (_SOURCE.format(shift=f"{index}e-15") for index in range(1, 100))
            submissions = (
                Submission("invented", {"big.py": source.encode()}) for source in sources
            )
            seconds = measure_median(
                lambda grader=grader, submissions=submissions: _require_pass(
                    grader.grade_submission(challenge, next(submissions))
                ),
                9,
                0.02,
            )
        ratio = seconds / (compute_seconds + transfer_seconds)
        ratio_text = (
            f"{ratio:.2f} x ({format_duration(compute_seconds)} compute "
            f"+ {format_duration(transfer_seconds)} transfer)"
        )
        yield ResultRow(
            f"a million numbers, {backend_name}",
            format_duration(seconds),
            ratio_text,
            "at most 3",
            ratio <= 3,
        )


def _measure_class_memory(context: BenchmarkContext, challenge_directory: Path) -> ResultRow:
    sources = [_SOURCE.format(shift=index) for index in range(12)]
    class_directory = synthetic.write_class_directory(context.create_directory(), sources, "big.py")
    measurement = context.measure_grading(class_directory, challenge=challenge_directory)
    return ResultRow(
        "a million numbers, 11 of 12 wrong: the judge's memory",
        f"{measurement.peak_megabytes:.0f} MB",
        "",
        "under 400 MB",
        measurement.peak_megabytes < 400,
    )


def _require_pass(result) -> None:
    if result.status != "passed":
        raise SystemExit(f"A correct submission did not pass: {result}")


def _measure_pipe_transfer(measure_round_trip: Callable) -> float:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", _ECHO_SOURCE], **pipes) as echo_server:
        return measure_round_trip(
            lambda data: (echo_server.stdin.write(data), echo_server.stdin.flush()),
            echo_server.stdout.read,
        )


def _measure_docker_transfer(measure_round_trip: Callable) -> float:
    api = engine.connect_engine()
    image = ensure_image(api, find_packages([]), None)
    host_config = api.create_host_config(network_mode="none", log_config={"type": "none"})
    echo_server = api.create_container(
        image.name, [*image.python, "-c", _ECHO_SOURCE], stdin_open=True, host_config=host_config
    )
    try:
        attached_socket = api.attach_socket(
            echo_server, params={"stdin": 1, "stdout": 1, "stream": 1}
        )
        api.start(echo_server)
        return measure_round_trip(
            attached_socket._sock.sendall,
            io.BufferedReader(_DemultiplexedStdout(attached_socket._sock), 1 << 16).read,
        )
    finally:
        api.remove_container(echo_server, force=True)
