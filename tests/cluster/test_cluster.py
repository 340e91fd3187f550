"""A real scheduler and real worker processes, on loopback."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from importlib import metadata

import psutil
import pytest

from benchmarks import synthetic
from judge.cache import ROOT
from judge.cluster import nodes
from judge.cluster.coordinator import ClusterGrader
from judge.cluster.tls import make_certificates, resolve_address_security
from judge.errors import InputError, SandboxError
from judge.spec.catalog import find_challenge
from tests.authoring.all_case_types import (
    NOTEBOOK_FILES,
    NOTEBOOK_SPEC,
    PROGRAM_FILES,
    PROGRAM_SPEC,
)
from tests.conftest import build_submission
from tests.feedback import repair_samples

pytestmark = pytest.mark.native


@pytest.fixture(scope="module")
def certificates(tmp_path_factory, judge_cli):
    directory = tmp_path_factory.mktemp("cluster") / "certificates"
    assert judge_cli("cluster", "certificates", directory).returncode == 0
    return directory


@pytest.fixture(scope="module")
def start_node(certificates):
    with contextlib.ExitStack() as stack:

        def spawn_node(*arguments, stderr=None, **env):
            command = [
                sys.executable,
                "-m",
                "judge",
                "cluster",
                *arguments,
                "--certificates",
                certificates,
            ]
            process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=stderr, text=True, env=os.environ | env
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            process.address = process.stdout.readline().split()[-1]
            return process

        yield spawn_node


@pytest.fixture(scope="module")
def scheduler(start_node):
    return start_node("scheduler", "127.0.0.1:0")


@pytest.fixture(scope="module")
def worker(start_node, scheduler):
    return start_node("worker", scheduler.address, "--jobs", "1")


def test_results_equal_local_run_after_worker_is_killed(
    start_node, scheduler, worker, certificates, grader
):
    worker_to_kill = start_node("worker", scheduler.address, "--jobs", "1")
    challenge = find_challenge(synthetic.CHALLENGE)
    generate_sources = enumerate(synthetic.generate_sources(200))
    tasks = [
        (challenge, build_submission(challenge, source, str(index)))
        for index, (source, _) in generate_sources
    ]
    results = []
    with ClusterGrader(scheduler.address, certificates, "native", print) as cluster:
        for _, _, result in cluster.grade_all(tasks):
            results.append(result)
            if len(results) == 40:
                assert cluster.client.processing()[worker_to_kill.address]
                worker_to_kill.kill()
        assert cluster.compute_cache_key(*tasks[0]) == grader.compute_cache_key(*tasks[0])

    def summarize_results(results):
        return sorted(
            (result.learner, result.status, result.score, result.cases) for result in results
        )

    assert summarize_results(results) == summarize_results(
        result for _, _, result in grader.grade_all(tasks)
    )


def test_worker_grades_every_case_type(scheduler, worker, certificates, make_challenge):
    lab = make_challenge(NOTEBOOK_SPEC, **NOTEBOOK_FILES)
    program = make_challenge(PROGRAM_SPEC + "name: add\n", **PROGRAM_FILES)
    tasks = [
        (lab, build_submission(lab, NOTEBOOK_FILES["reference.ipynb"])),
        (program, build_submission(program, "print(7)")),
    ]
    with ClusterGrader(scheduler.address, certificates, "native", print) as cluster:
        scores = {result.challenge: result.score for _, _, result in cluster.grade_all(tasks)}
    assert scores == {"example": 18, "add": 1}


def test_worker_searches_for_repairs(
    scheduler, worker, certificates, make_challenge, judge_cli, tmp_path
):
    challenge = make_challenge(repair_samples.SPEC, reference=repair_samples.REFERENCE)
    (tmp_path / "class").mkdir()
    (tmp_path / "class/ada.py").write_text(repair_samples.STRICT_COMPARISON)
    process = judge_cli(
        *("grade", tmp_path / "class", "-c", challenge.directory, "--out", tmp_path / "out"),
        *("--sandbox", "native", "--cluster", scheduler.address, "--certificates", certificates),
    )
    assert "Found a repair for 1 of 1 failed result" in process.stderr
    assert repair_samples.COMPARISON_HINT in (tmp_path / "out/report.html").read_text()


def test_cli_grades_on_cluster_and_rejects_mismatched_worker(
    start_node, scheduler, worker, certificates, judge_cli, tmp_path
):
    numpy_distribution = metadata.distribution("numpy")
    fake_metadata = shutil.copytree(
        numpy_distribution._path, tmp_path / "other" / numpy_distribution._path.name
    )
    (fake_metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: numpy\nVersion: 1.0\n")
    mismatched_worker = start_node(
        "worker", scheduler.address, PYTHONPATH=str(fake_metadata.parent)
    )
    grade_arguments = ["grade", ROOT / "submissions", "--sandbox", "native", "--out"]
    local_run = judge_cli(*grade_arguments, tmp_path / "local")
    cluster_run = judge_cli(
        *grade_arguments,
        tmp_path / "cluster",
        "--cluster",
        scheduler.address,
        "--certificates",
        certificates,
    )
    assert (local_run.returncode, cluster_run.returncode) == (0, 0), cluster_run.stderr
    assert (
        f"Rejected the worker at {mismatched_worker.address}: it has numpy 1.0"
        in cluster_run.stderr
    )
    assert (tmp_path / "cluster/grades.csv").read_text() == (
        tmp_path / "local/grades.csv"
    ).read_text()


def test_nodes_listen_only_on_loopback(scheduler, worker):
    for node in (scheduler, worker):
        connections = psutil.Process(node.pid).net_connections()
        assert {
            connection.laddr.ip for connection in connections if connection.status == "LISTEN"
        } == {"127.0.0.1"}


def test_untrusted_client_certificate_is_rejected(scheduler, tmp_path):
    make_certificates(tmp_path)
    with pytest.raises(SandboxError, match="same certificates"):
        ClusterGrader(scheduler.address, tmp_path, "native", print)


@pytest.mark.parametrize("address", ["lab1", "tcp://lab1:8786", "0.0.0.0:8786", "tls://localhost"])
def test_non_loopback_address_requires_certificates(address):
    assert resolve_address_security("localhost:9", None) == ("tcp://localhost:9", None)
    with pytest.raises(InputError, match="mutual TLS"):
        resolve_address_security(address, None)


def test_member_key_is_private_and_never_overwritten(certificates):
    assert (certificates / "member.pem").stat().st_mode & 0o077 == 0
    with pytest.raises(InputError, match="already"):
        make_certificates(certificates)


def test_port_conflict_is_reported(scheduler, certificates, judge_cli):
    second_scheduler = judge_cli(
        "cluster", "scheduler", scheduler.address, "--certificates", certificates
    )
    assert second_scheduler.returncode == 3
    assert "Address already in use" in second_scheduler.stderr


def test_worker_with_untrusted_certificate_times_out_with_error(scheduler, tmp_path, monkeypatch):
    make_certificates(tmp_path)
    monkeypatch.setattr(nodes, "_CONNECT_TIMEOUT_SECONDS", 0.5)
    with pytest.raises(SandboxError, match="same certificates"):
        nodes.run_worker(scheduler.address, tmp_path, 1, 0, print)


def test_worker_prints_one_line_and_exits_when_scheduler_dies(start_node):
    scheduler = start_node("scheduler", "127.0.0.1:0")
    worker = start_node("worker", scheduler.address, stderr=subprocess.STDOUT, JUDGE_DEBUG="")
    scheduler.send_signal(signal.SIGSTOP)
    time.sleep(1)  # so that a heartbeat is waiting for its response
    scheduler.kill()
    output = worker.communicate(timeout=30)[0]
    assert f"the scheduler at {scheduler.address} closed the connection" in output
    assert output.count("\n") == 1, output
    assert worker.returncode == 0


def test_closing_client_after_scheduler_dies_logs_nothing(start_node, certificates):
    scheduler = start_node("scheduler", "127.0.0.1:0")
    script = f"""if True:
        import os, pathlib, time
        from judge.cluster.coordinator import ClusterGrader
        certificates = pathlib.Path({str(certificates)!r})
        with ClusterGrader({scheduler.address!r}, certificates, "native", print) as cluster:
            os.kill({scheduler.pid}, 9)
            while cluster.client.status == "running":
                time.sleep(0.05)
    """
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert (process.returncode, process.stderr) == (0, b"")


def test_workers_receive_data_files(scheduler, worker, certificates, make_challenge):
    spec = """
        format: 1
        file: main.py
        data: [tables/]
        cases: [{name: reads, argv: [tables/a.csv], prints: "1,2"}]
    """
    challenge = make_challenge(spec, **{"tables/a.csv": "1,2"})
    submission = build_submission(challenge, "import sys; print(open(sys.argv[1]).read())")
    with ClusterGrader(scheduler.address, certificates, "native", print) as cluster:
        cluster.warm_up(challenge)
        shutil.rmtree(challenge.directory)  # a worker on another machine has no such directory
        ((_, _, result),) = cluster.grade_all([(challenge, submission)])
    assert result.status == "passed", result
