"""Backend selection, the `none` backend and `judge doctor`."""

import os
import socket
import subprocess
import sys

import pytest
from click.testing import CliRunner

from judge.cli.main import main
from judge.errors import InputError, SandboxError
from judge.execution.backend import Backend
from judge.grading.grader import Grader
from tests.conftest import build_submission
from tests.containment.guards import disable_guards

SPEC = """
format: 1
file: f.py
function: f
limits: {time: 500ms}
cases: [{name: first, args: [1], expect: 1}, {name: second, args: [2], expect: 2}]
"""


@pytest.fixture
def no_engine(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent")


@pytest.fixture
def old_kernel(monkeypatch):
    if sys.platform == "linux":
        monkeypatch.setattr("sandbox.isolation.landlock.get_abi_version", lambda: 2)


def run_doctor():
    return CliRunner().invoke(main, ["doctor"])


@pytest.mark.docker
def test_auto_prefers_docker():
    assert Backend("auto").name == "docker"


@pytest.mark.native
def test_auto_selects_native_without_an_engine(no_engine):
    assert Backend("auto").name == "native"


def test_auto_never_falls_back_to_none(no_engine, old_kernel):
    with pytest.raises(SandboxError, match=r"(?s)start docker.*Linux.*--sandbox none"):
        Backend("auto")


def test_explicit_backend_has_no_fallback(no_engine):
    with pytest.raises(SandboxError, match="No Docker engine"):
        Backend("docker")
    with pytest.raises(SandboxError, match="No Docker engine"):
        Backend("auto", image="custom")
    with pytest.raises(InputError, match="--image needs"):
        Backend("native", image="custom")


@pytest.fixture(scope="module")
def unconfined_grader():
    with Grader("none", jobs=1) as grader:
        yield grader


@pytest.mark.parametrize(
    ("first_case_statement", "verdict"),
    [
        ("print('noise')", "passed"),
        ("return 0", "wrong"),
        ("input()", "error"),
        ("import os; os._exit(0)", "error"),
        ("while True: pass", "timeout"),
        ("import msgspec", "error"),
    ],
)
def test_none_backend_reports_verdict_and_runs_remaining_cases(
    unconfined_grader, make_challenge, first_case_statement, verdict
):
    challenge = make_challenge(SPEC)
    source = f"def f(n):\n if n == 1:\n  {first_case_statement}\n return n"
    result = unconfined_grader.grade_submission(challenge, build_submission(challenge, source))
    assert [case.verdict for case in result.cases] == [verdict, "passed"]


@pytest.mark.docker
@pytest.mark.native
def test_doctor_checks_pass_for_each_backend():
    result = run_doctor()
    assert result.exit_code == 0
    assert "--sandbox docker or native" in result.output
    assert result.output.count("  ok ") == 9 + 9 + 1


@pytest.mark.native
def test_doctor_suggests_fixes_when_no_backend_is_available(no_engine, old_kernel):
    result = run_doctor()
    assert result.exit_code == 3
    assert "systemctl start docker" in result.output
    assert "Linux 6.2 or later" in result.output


@pytest.mark.native
def test_doctor_detects_disabled_guards(no_engine, monkeypatch):
    disable_guards(monkeypatch.setattr, ["files", "filter", "space", "time"], None, None)
    result = run_doctor()
    assert result.exit_code == 3
    assert "native: FAULTY" in result.output
    assert result.output.count("FAILED") == 8


@pytest.mark.skipif(sys.platform != "linux", reason="needs another user")
def test_doctor_suggests_fix_for_forbidden_socket():
    from tests.containment.judges import JudgeProcess, build_unprivileged_options

    judge = JudgeProcess("none", {} if os.getuid() else build_unprivileged_options("none"))
    try:
        with socket.socket(socket.AF_UNIX) as forbidden_socket:
            forbidden_socket.bind(path := str(judge.home / "engine"))
            os.chmod(path, 0)
            judge.options["env"]["DOCKER_HOST"] = f"unix://{path}"
            command = [judge.python, "-m", "judge", "doctor"]
            result = subprocess.run(command, capture_output=True, text=True, **judge.options)
    finally:
        judge.close()
    assert "usermod -aG docker" in result.stdout
