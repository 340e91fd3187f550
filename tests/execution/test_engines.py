"""Engines that reject a limit or cannot start a sandbox, simulated on top of the real one."""

import contextlib
import json
import os
import re
import sys

import pytest
from click.testing import CliRunner

from judge.cli.main import main
from tests.conftest import require_backend
from tests.containment.guards import SUPERVISOR_PATCHES, disable_guards
from tests.engine import EngineProxy, EngineResponseError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the proxy uses a Unix socket")

SPEC = r"""
format: 1
file: f.py
function: f
cases:
  - {name: detach keys, args: ["\x10\x11\x10"], expect: "\x10\x11\x10"}
  - {name: queued signals, function: queue_signals, args: [], expect: [-1, -1, -1]}
  - {name: too many files, function: create_files, args: [2100], expect: 2100}
"""
SOURCE = """
import ctypes, os, signal, time
def f(text):
    return text
def queue_signals():
    libc, timer = ctypes.CDLL(None), ctypes.c_void_p()
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGRTMIN])
    return [
        libc.sigqueue(os.getpid(), signal.SIGRTMIN, 0),
        libc.kill(os.getpid(), signal.SIGRTMIN),
        libc.timer_create(0, None, ctypes.byref(timer)),
    ]
def create_files(file_count):
    for index in range(file_count):
        open(str(index), "w").close()
    time.sleep(0.5)
    return file_count
"""
EXPECTED_VERDICTS = ["passed", "passed", "error"]
REJECT_SIGPENDING = """
import resource
def setrlimit(limit, values, original=resource.setrlimit):
    if limit == resource.RLIMIT_SIGPENDING:
        raise ValueError("not allowed to raise maximum limit")  # Python's translation of EPERM
    original(limit, values)
resource.setrlimit = setrlimit
"""


@pytest.fixture
def check_arguments(make_challenge, tmp_path):
    (tmp_path / "f.py").write_text(SOURCE)
    challenge_directory = make_challenge(SPEC).directory
    return ["check", str(tmp_path / "f.py"), "-c", str(challenge_directory), "--format", "json"]


@pytest.fixture
def run_through_proxy(judge_cli):
    require_backend("docker")

    def run_cli(intercept, *arguments):
        with contextlib.closing(EngineProxy(intercept)) as proxy:
            process = judge_cli(*arguments, env={**os.environ, "DOCKER_HOST": proxy.address})
        return process, proxy.started_containers

    return run_cli


def parse_report(stdout):
    report = json.loads(stdout)
    return report["sandbox"], [case["verdict"] for case in report["results"][0]["cases"]]


def patch_supervisor(monkeypatch, source):
    monkeypatch.setitem(SUPERVISOR_PATCHES, "simulation", source)
    disable_guards(monkeypatch.setattr, ["simulation"], None, None)


def simulate_podman(data):
    if re.search(rb'"/scratch": "[^"]*nr_inodes', data):  # an image's files have the word too
        raise EngineResponseError('unknown mount option "nr_inodes=2000": invalid mount option')
    if re.match(rb"POST \S*/attach", data) and not re.search(rb"detachKeys=[& ]", data):
        raise EngineResponseError("the default detach keys would end the stream at bytes 0x10 0x11")
    return data


def reject_container_start(data):
    if re.match(rb"POST \S*/containers/\w+/start", data):
        raise EngineResponseError("OCI runtime create failed: no cgroup mount found")
    return data


def test_auto_grades_in_the_container_that_it_probed(run_through_proxy, check_arguments):
    process, containers = run_through_proxy(bytes, *check_arguments)
    assert parse_report(process.stdout) == ("docker", EXPECTED_VERDICTS)
    assert len(containers) == 1
    assert "warning" not in process.stderr


def test_file_count_is_limited_without_nr_inodes(run_through_proxy, check_arguments):
    process, _ = run_through_proxy(simulate_podman, *check_arguments)
    assert parse_report(process.stdout) == ("docker", EXPECTED_VERDICTS), process.stderr
    assert process.stderr.count("does not support nr_inodes") == 1


@pytest.mark.docker
def test_signals_cannot_be_queued_without_rlimit_sigpending(monkeypatch, check_arguments):
    patch_supervisor(monkeypatch, REJECT_SIGPENDING)
    result = CliRunner().invoke(main, check_arguments)
    assert parse_report(result.stdout) == ("docker", EXPECTED_VERDICTS)
    assert result.stderr.count("rejects RLIMIT_SIGPENDING") == 1


@pytest.mark.native
def test_auto_falls_back_to_native_and_reports_cause(run_through_proxy, check_arguments):
    process, _ = run_through_proxy(reject_container_start, *check_arguments)
    assert parse_report(process.stdout) == ("native", EXPECTED_VERDICTS)
    assert re.search("Using the native sandbox.*no cgroup mount found", process.stderr)


def test_explicit_docker_does_not_fall_back(run_through_proxy, check_arguments):
    process, _ = run_through_proxy(reject_container_start, *check_arguments, "--sandbox=docker")
    assert (process.returncode, parse_report(process.stdout)[0]) == (3, "docker")
    assert "no cgroup mount found" in process.stdout


@pytest.mark.docker
def test_auto_reports_both_causes_when_native_is_unavailable(monkeypatch, check_arguments):
    patch_supervisor(monkeypatch, "sys.exit('exec format error')")
    monkeypatch.setattr("sandbox.isolation.landlock.get_abi_version", lambda: 2)
    result = CliRunner().invoke(main, check_arguments)
    assert (result.exit_code, result.stdout) == (3, "")
    assert re.search("(?s)No sandbox works.*exec format error.*Landlock", result.stderr)


@pytest.mark.parametrize("backend", ["docker", "native", "none"])
@pytest.mark.parametrize(
    ("source", "expected_cause"),
    [
        (
            r"raise ImportError('libblas.so: not found\n\nReinstall \x1b[2J it.')",
            "ImportError: libblas.so: not found\nReinstall \\x1b[2J it.",
        ),
        ("os._exit(1)", "It exited without an error message."),
    ],
    ids=["traceback", "no output"],
)
def test_startup_failure_shows_its_cause(
    backend, source, expected_cause, monkeypatch, check_arguments
):
    require_backend(backend)
    patch_supervisor(monkeypatch, source)
    result = CliRunner().invoke(main, [*check_arguments, "--sandbox", backend])
    assert result.exit_code == 3
    notes = json.loads(result.stdout)["results"][0]["notes"]
    assert f"The sandbox could not start. {expected_cause}" in notes[-1]
