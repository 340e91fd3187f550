import os
import subprocess
import sys

import pytest

from judge import __version__
from judge.cli.main import COMMANDS


def test_version_is_printed(judge_cli):
    assert judge_cli("--version").stdout == f"judge, version {__version__}\n"


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(judge_cli, name):
    assert f"Usage: judge {name}" in judge_cli(name, "--help").stdout


@pytest.mark.parametrize(
    ("words", "expected_completion"),
    [
        ("judge ver", "verify"),
        ("judge check --sandbox na", "native"),
        *(
            (f"judge {command_prefix} residual-s", "residual-summary")
            for command_prefix in (
                "check -c",
                "grade -c",
                "serve -c",
                "start",
                "explain",
                "verify",
                "publish",
            )
        ),
    ],
)
def test_shell_completion_suggests_values(judge_cli, words, expected_completion):
    completion_variables = {"COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
    process = judge_cli(
        env=os.environ | completion_variables | {"_JUDGE_COMPLETE": "bash_complete"}
    )
    assert process.stdout.split() == [f"plain,{expected_completion}"]


@pytest.mark.native
@pytest.mark.parametrize("learner", ["ada", "elif"])
def test_check_loads_no_numpy_for_a_pass_or_an_authored_mistake(learner):
    command = [sys.executable, "-X", "importtime", "-m", "judge", "check", "--sandbox", "native"]
    for _ in range(2):  # the first run computes the expected values
        process = subprocess.run(
            [*command, f"submissions/{learner}"], capture_output=True, text=True
        )
    assert "residual-summary" in process.stdout
    assert "judge.grading" in process.stderr and "numpy" not in process.stderr
