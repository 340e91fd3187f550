"""`judge check` on a machine where no sandbox works."""

import json
import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")

CORRECT_SOURCE = "def residuals(observed, predicted):\n    return observed - predicted\n"
WITHOUT_LANDLOCK = """
import sys
if sys.platform == "linux":
    from sandbox.isolation import landlock
    landlock.get_abi_version = lambda: 0
from judge.cli.main import main
main()
"""
CHECK_ARGUMENTS = ["check", "class/residuals.py", "--format", "json"]


@pytest.fixture
def consent_path(tmp_path):
    return tmp_path / "config" / "allow-unconfined"


@pytest.fixture
def run_judge(tmp_path, consent_path):
    """With `terminal_input`, stdin and stderr are a terminal; otherwise "y" is piped in."""
    (tmp_path / "class").mkdir()
    (tmp_path / "class/residuals.py").write_text(CORRECT_SOURCE)

    def run_cli(*arguments, terminal_input=None, **environment):
        environment["DOCKER_HOST"] = f"unix://{tmp_path}/absent.sock"
        environment["JUDGE_CONFIG"] = str(consent_path.parent)
        primary, secondary = os.openpty()
        with open(primary, "wb", buffering=0) as terminal_writer, open(secondary, "rb") as terminal:
            streams = {"input": "y\n", "stderr": subprocess.PIPE}
            if terminal_input:
                terminal_writer.write(terminal_input)
                streams = {"stdin": terminal, "stderr": terminal}
            return subprocess.run(
                [sys.executable, "-P", "-c", WITHOUT_LANDLOCK, *arguments],
                cwd=tmp_path,
                env=os.environ | environment,
                stdout=subprocess.PIPE,
                text=True,
                timeout=60,
                **streams,
            )

    return run_cli


def assert_passed_unconfined(process):
    assert process.returncode == 0, process.stderr
    report = json.loads(process.stdout)
    assert (report["sandbox"], report["results"][0]["status"]) == ("none", "passed")


def test_without_a_terminal_the_error_names_the_variable_and_the_file(run_judge, consent_path):
    process = run_judge(*CHECK_ARGUMENTS)
    assert (process.returncode, process.stdout) == (3, "")
    assert "JUDGE_ALLOW_UNCONFINED=1" in process.stderr
    assert str(consent_path) in process.stderr
    assert not consent_path.exists()


def test_yes_is_saved_and_the_variable_overrides_it(run_judge, consent_path):
    assert_passed_unconfined(run_judge(*CHECK_ARGUMENTS, terminal_input=b"y\n"))
    process = run_judge(*CHECK_ARGUMENTS)
    assert_passed_unconfined(process)
    assert f"unconfined, as allowed by {consent_path}" in process.stderr
    assert run_judge(*CHECK_ARGUMENTS, JUDGE_ALLOW_UNCONFINED="0").returncode == 3


def test_the_default_is_no_and_is_saved(run_judge):
    assert run_judge(*CHECK_ARGUMENTS, terminal_input=b"\n").returncode == 3
    assert run_judge(*CHECK_ARGUMENTS, terminal_input=b"y\n").returncode == 3
    assert_passed_unconfined(run_judge(*CHECK_ARGUMENTS, JUDGE_ALLOW_UNCONFINED="1"))


def test_end_of_input_is_not_saved_as_an_answer(run_judge, consent_path):
    assert run_judge(*CHECK_ARGUMENTS, terminal_input=b"\x04").returncode == 3
    assert not consent_path.exists()


def test_an_unwritable_config_directory_does_not_stop_the_check(run_judge, consent_path):
    consent_path.parent.write_text("a file, not a directory")
    assert_passed_unconfined(run_judge(*CHECK_ARGUMENTS, terminal_input=b"y\n"))


def test_an_invalid_setting_is_a_usage_error(run_judge):
    process = run_judge(*CHECK_ARGUMENTS, JUDGE_ALLOW_UNCONFINED="maybe")
    assert process.returncode == 2
    assert "JUDGE_ALLOW_UNCONFINED must be" in process.stderr


@pytest.mark.parametrize(
    "command",
    [
        "grade class -c residuals",
        "serve -c residuals --roster roster.csv --port 0",
        "check class/residuals.py --sandbox native",
        "check class/residuals.py --image custom",
    ],
)
def test_consent_applies_only_to_check_with_auto(run_judge, consent_path, tmp_path, command):
    consent_path.parent.mkdir()
    consent_path.write_text("yes\n")
    (tmp_path / "roster.csv").write_text("id,name\nada,Ada\n")
    process = run_judge(*command.split(), JUDGE_ALLOW_UNCONFINED="1")
    assert (process.returncode, process.stdout) == (3, "")
    assert "Docker" in process.stderr
