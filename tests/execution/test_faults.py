"""Infrastructure failures never produce a zero score or leak processes, containers or files."""

import contextlib
import functools
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from judge.execution.engine import connect_engine
from judge.grading.grader import Grader
from tests.conftest import build_submission, require_backend
from tests.containment.guards import disable_guards
from tests.engine import EngineProxy, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

SPEC = """
format: 1
file: work.py
function: work
limits: {time: %s}
cases: [{name: one, args: [], expect: 1}]
"""
# The thread count lets a test detect from outside that the submission is running.
SLEEP_SOURCE_TEMPLATE = """
import threading, time
def work():
    for _ in range(8):
        threading.Thread(target=time.sleep, args=[%s], daemon=True).start()
    time.sleep(%s)
    return 1
"""
LONG_SLEEP_SOURCE, SHORT_SLEEP_SOURCE = (
    SLEEP_SOURCE_TEMPLATE % (300, 300),
    SLEEP_SOURCE_TEMPLATE % (2, 2),
)
CORRECT_SOURCE = "def work(): return 1"


@pytest.fixture(scope="module")
def challenge(make_challenge):
    return make_challenge(SPEC % "300s")


@pytest.fixture
def api():
    require_backend("docker")
    return connect_engine()


@pytest.fixture
def proxy(api):
    with contextlib.closing(EngineProxy()) as proxy:
        yield proxy


@pytest.fixture
def proxied_grader(proxy, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", proxy.address)
    with ThreadPoolExecutor(1) as executor, Grader("docker", jobs=1) as grader:
        yield grader, lambda *task: executor.submit(grader.grade_submission, *task)


def wait_for_running_submission(api, proxy, index=0):
    """Return the id of the proxy's container at `index`, once a submission is running in it."""
    container = wait_until(lambda: proxy.started_containers[index:])[0]
    get_stats = functools.partial(api.stats, container, stream=False, one_shot=True)
    wait_until(lambda: get_stats()["pids_stats"].get("current", 0) > 8)
    return container


def wait_for_container_removal(api, proxy):
    return wait_until(
        lambda: not api.containers(all=True, filters={"id": proxy.started_containers})
    )


def test_container_killed_during_job_is_replaced(api, proxy, proxied_grader, challenge):
    future = proxied_grader[1](challenge, build_submission(challenge, SHORT_SLEEP_SOURCE))
    api.kill(wait_for_running_submission(api, proxy))
    assert future.result().status == "passed"
    assert len(proxy.started_containers) == 2


def test_second_container_failure_gives_ungraded_result(api, proxy, proxied_grader, challenge):
    grader, start_grading = proxied_grader
    future = start_grading(challenge, build_submission(challenge, LONG_SLEEP_SOURCE))
    for index in range(2):
        api.kill(wait_for_running_submission(api, proxy, index))
    result = future.result()
    assert (result.status, result.score, result.reusable) == ("ungraded", None, False)
    assert wait_for_container_removal(api, proxy)
    assert (
        grader.grade_submission(challenge, build_submission(challenge, CORRECT_SOURCE)).status
        == "passed"
    )


def test_grading_resumes_after_engine_reconnects(api, proxy, proxied_grader, challenge):
    grader, start_grading = proxied_grader
    future = start_grading(challenge, build_submission(challenge, LONG_SLEEP_SOURCE))
    wait_for_running_submission(api, proxy)
    proxy.disconnect()
    try:
        result = future.result()
        assert (result.status, result.score) == ("ungraded", None)
        assert "Docker" in result.notes[0]
        assert wait_for_container_removal(api, proxy)
    finally:
        proxy.start_listening()
    assert (
        grader.grade_submission(challenge, build_submission(challenge, CORRECT_SOURCE)).status
        == "passed"
    )


def get_thread_counts(directory):
    """Map the pid of each process whose working directory is in `directory` to its thread count."""
    thread_counts = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cwd").readlink().is_relative_to(directory):
                thread_counts[int(process.name)] = len(os.listdir(process / "task"))
    return thread_counts


def wait_for_child_pid(directory):
    return wait_until(
        lambda: [
            pid for pid, thread_count in get_thread_counts(directory).items() if thread_count > 8
        ]
    )[0]


@pytest.mark.native
def test_externally_killed_child_is_retried(challenge, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with ThreadPoolExecutor(1) as executor, Grader("native", jobs=1) as grader:
        future = executor.submit(
            grader.grade_submission, challenge, build_submission(challenge, SHORT_SLEEP_SOURCE)
        )
        os.kill(wait_for_child_pid(tmp_path), signal.SIGKILL)
        assert future.result().status == "passed"


@pytest.mark.native
def test_full_disk_gives_ungraded_result(challenge, monkeypatch):
    disable_guards(monkeypatch.setattr, ["free space"], None, None)
    with Grader("native", jobs=1) as grader:
        result = grader.grade_submission(challenge, build_submission(challenge, CORRECT_SOURCE))
    assert (result.status, result.score) == ("ungraded", None)
    assert "TMPDIR" in result.notes[0]


@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGKILL"])
@pytest.mark.parametrize("backend_name", ["docker", "native", "none"])
def test_terminated_judge_leaks_no_resources(
    backend_name, signal_name, challenge, tmp_path, request
):
    require_backend(backend_name)
    (temporary_directory := tmp_path / "tmp").mkdir()
    (tmp_path / "class").mkdir()
    (tmp_path / "class" / "ada.py").write_text(LONG_SLEEP_SOURCE)
    environment = {**os.environ, "TMPDIR": str(temporary_directory)}
    if backend_name == "docker":
        api, proxy = map(request.getfixturevalue, ["api", "proxy"])
        environment["DOCKER_HOST"] = proxy.address
    options = ["-c", challenge.directory, "--sandbox", backend_name, "--jobs", "1"]
    with subprocess.Popen(
        [sys.executable, "-m", "judge", "grade", "class", *options],
        cwd=tmp_path,
        env=environment,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # even under nohup
    ) as judge_process:
        try:
            wait_for_running_submission(
                api, proxy
            ) if backend_name == "docker" else wait_for_child_pid(temporary_directory)
            os.killpg(judge_process.pid, getattr(signal, signal_name))  # as a terminal does
            assert b"Traceback" not in judge_process.communicate(timeout=60)[1]
        finally:
            judge_process.kill()
    assert judge_process.returncode == (130 if signal_name == "SIGINT" else -signal.SIGKILL)
    assert backend_name != "docker" or wait_for_container_removal(api, proxy)
    assert wait_until(
        lambda: (
            not get_thread_counts(temporary_directory) and not list(temporary_directory.iterdir())
        )
    )


@pytest.mark.parametrize("backend_name", ["docker", "native"])
def test_verdicts_are_independent_of_cpu_load(backend_name, make_challenge):
    """With seven busy processes per core, 0.2 s of CPU time exceeds the limit in wall time."""
    require_backend(backend_name)
    challenge = make_challenge(SPEC % "300ms")
    source_template = "import time\ndef work():\n while time.process_time() < {}: pass\n return 1"
    busy_loop_command = ["timeout", "60", "sh", "-c", "while :; do :; done"]
    with Grader(backend_name, jobs=2) as grader, contextlib.ExitStack() as exit_stack:

        def get_verdicts():
            tasks = [
                (
                    challenge,
                    build_submission(
                        challenge, source_template.format(cpu_seconds), str(cpu_seconds)
                    ),
                )
                for cpu_seconds in (0.2, 0.5)
            ]
            return {
                result.learner: result.cases[0].verdict for _, _, result in grader.grade_all(tasks)
            }

        assert get_verdicts() == {"0.2": "passed", "0.5": "timeout"}
        for _ in range(7 * len(os.sched_getaffinity(0))):
            # Separate sessions, because the scheduler's autogroup shares CPU per session.
            process = exit_stack.enter_context(
                subprocess.Popen(busy_loop_command, start_new_session=True)
            )
            exit_stack.callback(process.terminate)
        assert get_verdicts() == {"0.2": "passed", "0.5": "timeout"}
