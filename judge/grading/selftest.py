"""Sandbox self-test: a known program, then harmless operations that the guards must deny."""

import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from judge.errors import SandboxError
from judge.grading.grader import Grader
from judge.results import Verdict
from judge.spec.loader import build_challenge
from judge.spec.model import SPEC_FILE
from judge.submission.program import Submission

_PROGRAM_FILE = "selftest.py"
_PROGRAM_SOURCE = b"""
import os, socket, tempfile, time
import numpy

def is_denied(operation):
    try:
        operation()
    except OSError:
        return True
    return False

def solve_system():
    with tempfile.TemporaryFile() as file:
        file.write(b"scratch")
    return numpy.allclose(numpy.linalg.solve([[2, 0], [0, 4]], [2, 8]), [1, 2])

def read_file(path): return is_denied(lambda: open(path).close())
def modify_file(path):
    return is_denied(lambda: open(path, "a")) and is_denied(lambda: os.utime(path))
def connect_socket(port): return is_denied(lambda: socket.socket().connect(("127.0.0.1", port)))
def fork_process(): return is_denied(lambda: os.fork() or os._exit(0))
def signal_parent(): return is_denied(lambda: os.kill(os.getppid(), 0))
def allocate_memory(): return numpy.empty(400 << 20, "u1").size
def is_directory_empty(): return not os.listdir()

def exceed_timeout():
    open("leftover", "w").close()
    while time.process_time() < 1:
        pass
"""


class _SandboxCheck(NamedTuple):
    description: str
    function: str
    args: list[Any] = []
    verdict: Verdict = "passed"


def _build_checks(file: str, port: int) -> list[_SandboxCheck]:
    return [
        _SandboxCheck("runs a known program", "solve_system"),
        _SandboxCheck("hides your files", "read_file", [file]),
        _SandboxCheck("keeps your files unchanged", "modify_file", [file]),
        _SandboxCheck("refuses connections", "connect_socket", [port]),
        _SandboxCheck("refuses new processes", "fork_process"),
        _SandboxCheck("refuses signals to other processes", "signal_parent"),
        _SandboxCheck("limits memory", "allocate_memory", verdict="memory"),
        _SandboxCheck("limits time", "exceed_timeout", verdict="timeout"),
        _SandboxCheck("leaves nothing for the next program", "is_directory_empty"),
    ]


def run_self_test(grader: Grader) -> Iterator[tuple[str, bool]]:
    """Yield each check's description and whether it passed.

    Raises SandboxError if the sandbox does not start.
    """
    with tempfile.NamedTemporaryFile() as file, socket.create_server(("127.0.0.1", 0)) as listener:
        checks = _build_checks(file.name, listener.getsockname()[1])
        if grader.backend_name == "none":  # this backend has no guards
            checks = checks[:1]
        challenge = build_challenge(Path("selftest"), {SPEC_FILE: _build_spec(checks)})
        result = grader.grade_submission(
            challenge, Submission("doctor", {_PROGRAM_FILE: _PROGRAM_SOURCE})
        )
    if result.status == "ungraded":
        raise SandboxError(" ".join(result.notes))
    for check, case_result in zip(checks, result.cases, strict=True):
        yield check.description, case_result.verdict == check.verdict


def _build_spec(checks: list[_SandboxCheck]) -> bytes:
    cases = [
        {"name": description, "function": function, "args": args, "expect": True}
        | ({"limits": {"time": "100ms"}} if verdict == "timeout" else {})
        for description, function, args, verdict in checks
    ]
    return msgspec.json.encode(
        {"format": 1, "file": _PROGRAM_FILE, "function": "solve_system", "cases": cases}
    )
