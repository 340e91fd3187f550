"""An interrupted `judge grade` leaves no partial output, and the next run completes it."""

import csv
import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import pytest

from tests.course.classes import RIGHT, SPEC, write_folder

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses signals and limits")
LEARNER_COUNT = 40


class ClassRunner:
    def __init__(self, directory, sandbox):
        slow_source = f"import time\ntime.sleep(0.03)\n{RIGHT}"
        files = {
            f"class/{index}/double.py": f"{slow_source}# {index}" for index in range(LEARNER_COUNT)
        }
        self.directory = write_folder(directory, files | {"challenges/double/challenge.yaml": SPEC})
        self.output_directory = directory / "grades"
        self.command = [sys.executable, "-P", "-m", "judge", "grade", "class", "--jobs", "2"]
        self.command += ["--sandbox", sandbox]

    def start_process(self, *wrapper, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([*wrapper, *self.command], cwd=self.directory, **pipes, **options)

    def query_scalar(self, sql):
        uri = f"file:{self.output_directory}/gradebook.sqlite?mode=ro"
        with closing(sqlite3.connect(uri, uri=True)) as connection:
            return connection.execute(sql).fetchone()[0]

    def wait_for_first_result(self, process):
        while process.poll() is None:
            with suppress(sqlite3.OperationalError):
                if self.query_scalar("SELECT count(*) FROM results"):
                    return
            time.sleep(0.01)

    def assert_run_completes(self, process=None):
        process = process or self.start_process()
        stderr = process.communicate(timeout=120)[1]
        assert process.returncode == 0, stderr
        with open(self.output_directory / "grades.csv", encoding="utf-8-sig") as file:
            assert [row["total"] for row in csv.DictReader(file)] == ["10"] * LEARNER_COUNT
        assert self.query_scalar("PRAGMA integrity_check") == "ok"
        assert self.query_scalar("SELECT count(*) FROM attempts") == LEARNER_COUNT


@pytest.fixture
def class_runner(tmp_path, grader):
    return ClassRunner(tmp_path, grader.backend_name)


@pytest.mark.parametrize(("signal_name", "exit_code"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_interrupted_run_resumes(class_runner, signal_name, exit_code):
    # A shell that ran the tests in the background has set SIGINT to be ignored.
    process = class_runner.start_process(
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), start_new_session=True
    )
    class_runner.wait_for_first_result(process)
    send_signal = (
        os.killpg if signal_name == "SIGINT" else os.kill
    )  # a terminal signals the whole group
    send_signal(process.pid, getattr(signal, signal_name))
    stderr = process.communicate(timeout=60)[1]
    assert (process.returncode, "Traceback" in stderr) == (exit_code, False)
    assert 0 < class_runner.query_scalar("SELECT count(*) FROM results") < LEARNER_COUNT
    assert {path.name.partition(".")[0] for path in class_runner.output_directory.iterdir()} == {
        "gradebook"
    }
    class_runner.assert_run_completes()
    assert class_runner.query_scalar("SELECT count(*) FROM results") == LEARNER_COUNT


def test_concurrent_runs_both_finish(class_runner):
    for process in [class_runner.start_process(), class_runner.start_process()]:
        class_runner.assert_run_completes(process)


def test_full_disk_leaves_no_partial_output(class_runner):
    """The disk is a small tmpfs that only this test's own processes can see."""
    script = """
        mkdir grades && mount -t tmpfs -o size=4m none grades || exit 77
        for free in 20 150; do
            head -c $((4096 - free - $(du -sk grades | cut -f1)))k /dev/zero > grades/filler
            "$@"; echo "status $?" $(ls -A grades); rm grades/filler
        done
        cp -r grades kept
    """
    try:
        process = class_runner.start_process(
            "unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"
        )
    except FileNotFoundError:
        pytest.skip("needs unshare")
    output, stderr = process.communicate(timeout=120)
    if not output:
        pytest.skip(f"cannot mount a small disk here: {stderr}")
    assert output.count("status 3") == stderr.count("Could not use grades/gradebook.sqlite") == 2
    assert not {"grades.csv", "report.html"} & set(output.split())
    class_runner.output_directory.rmdir()
    (class_runner.directory / "kept").rename(class_runner.output_directory)
    class_runner.assert_run_completes()
