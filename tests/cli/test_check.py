import json
import os
import signal
import subprocess
import sys
from xml.etree import ElementTree

import pytest

CORRECT_SOURCE = "def residuals(observed, predicted):\n    return observed - predicted\n"
INCORRECT_SOURCE = CORRECT_SOURCE.replace("observed - predicted", "predicted - observed")
requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and terminals")


@pytest.fixture
def run_check(judge_cli, grader, tmp_path):
    def run_cli(source, *options, name="residuals.py"):
        (tmp_path / name).write_text(source)
        return judge_cli("check", name, "--sandbox", grader.backend_name, *options, cwd=tmp_path)

    return run_cli


def test_passing_file_exits_0_under_any_name(run_check):
    process = run_check(CORRECT_SOURCE, name="hw3.py")
    assert process.returncode == 0
    assert process.stdout.startswith("PASSED  residuals: ")


def test_failure_shows_input_expected_actual_and_output(run_check):
    process = run_check(INCORRECT_SOURCE.replace("return", "print('\\x1b[31mhello'); return"))
    assert process.returncode == 1
    assert process.stdout.splitlines()[1].startswith("Next: ")
    for text in ("[12.0, 16.0]", "[2.0, -2.0]", "[-2.0, 2.0]", "(off by 4)", "| \\x1b[31mhello"):
        assert text in process.stdout
    assert "\x1b" not in process.stdout


def test_json_is_redacted(run_check):
    (result,) = json.loads(run_check(INCORRECT_SOURCE, "--format", "json").stdout)["results"]
    assert [diagnosis["id"] for diagnosis in result["diagnoses"]] == ["sign"]
    hidden_cases = [case for case in result["cases"] if case["hidden"]]
    assert {(case["message"], case["detail"]) for case in hidden_cases} == {
        ("The result was incorrect.", None)
    }


def test_junit_reports_a_syntax_error(run_check):
    process = run_check("def residuals(:", "--format", "junit")
    root = ElementTree.fromstring(process.stdout)
    assert (process.returncode, root.get("errors")) == (1, root.get("tests"))


def test_bad_usage_exits_2(run_check, judge_cli, tmp_path):
    unknown_challenge, absent_file = (
        run_check("x = 1", name="notes.py"),
        judge_cli("check", tmp_path / "absent.py"),
    )
    assert (unknown_challenge.returncode, absent_file.returncode) == (2, 2)
    assert "Name it with -c" in unknown_challenge.stderr
    assert "Traceback" not in absent_file.stderr


@pytest.mark.parametrize("mistyped_name", ["residuals", "residual.py", "residuals.md"])
def test_mistyped_path_suggests_a_sibling_file(judge_cli, tmp_path, mistyped_name):
    (tmp_path / "residuals.py").write_text(CORRECT_SOURCE)
    (tmp_path / "residuals.md").write_text("# Measure each residual")
    process = judge_cli("check", mistyped_name, "--sandbox", "none", cwd=tmp_path)
    assert process.returncode == 2
    assert process.stderr.endswith("Did you mean residuals.py?\n")


def test_truncated_notebook_is_reported_under_any_name(run_check):
    process = run_check('{"cells": [{"cell_', name="hw3.ipynb")
    assert process.returncode == 2
    assert "hw3.ipynb is a truncated or damaged notebook" in process.stderr


def test_misnamed_file_suggests_the_other_challenge(run_check):
    assert "add: -c residual-summary" in run_check("def residual_summary(a, b): pass").stderr
    assert "-c" not in run_check(INCORRECT_SOURCE + "def residual_summary(a, b): pass").stderr


def test_handout_directory_is_checked_against_its_handout(judge_cli, grader, tmp_path):
    spec = "format: 1\nfile: f.py\nfunction: f\ncases: [{name: one, args: [1], expect: 2}]"
    (tmp_path / "challenge.yaml").write_text(spec)
    (tmp_path / "f.py").write_text("def f(x): return 2 * x")
    process = judge_cli("check", ".", "--sandbox", grader.backend_name, cwd=tmp_path)
    assert "1 of 1 case passed" in process.stdout


@requires_posix
def test_watch_checks_each_save_and_each_helper(grader, tmp_path):
    path, helper, draft = (tmp_path / name for name in ("residuals.py", "helper.py", "draft"))
    path.write_text(INCORRECT_SOURCE)
    command = [sys.executable, "-m", "judge", "check", path, "--watch", "--format", "json"]
    with subprocess.Popen(
        [*command, "--sandbox", grader.backend_name],
        stdout=subprocess.PIPE,
        # A shell that ran the tests in the background has set SIGINT to be ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:

        def read_status():
            return json.loads(process.stdout.readline())["results"][0]["status"]

        try:
            assert read_status() == "failed"
            helper.write_text(INCORRECT_SOURCE.replace("def residuals", "def subtract"))
            draft.write_text(
                "from helper import subtract\ndef residuals(a, b): return subtract(a, b)"
            )
            draft.replace(path)
            assert read_status() == "failed"
            helper.write_text(CORRECT_SOURCE.replace("def residuals", "def subtract"))
            assert read_status() == "passed"
            process.send_signal(signal.SIGINT)
            assert process.wait(30) in (0, 130)  # 130 if it had not yet gone back to waiting
        finally:
            process.kill()
