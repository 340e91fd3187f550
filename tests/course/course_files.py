"""Write a course of invented learners to a directory, and run the CLI on it in this process."""

import json
import textwrap
from pathlib import Path

from click.testing import CliRunner

from judge.cli.main import main

ROSTER = """\
id,name,email,section,group
ada,Ada Okafor,ada@example.edu,A,Team 1
ben,Ben Ito,ben@example.edu,B,Team 1
cy,Cy Marsh,cy@example.edu,A,
"""


def write_file(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(textwrap.dedent(text), encoding="utf-8")


def write_challenge(name, extra_spec=""):
    """The function returns its argument. Each of 10 cases is worth 1 point."""
    cases = "".join(f"  - {{name: case {number}, args: [{number}]}}\n" for number in range(10))
    write_file(
        f"{name}/challenge.yaml",
        f"format: 1\nfile: {name}.py\nfunction: {name}\n{extra_spec}cases:\n{cases}",
    )
    write_file(f"{name}/reference.py", build_answer(name, 10))


def build_answer(challenge, score):
    return f"def {challenge}(x):\n    return x if x < {score} else -1\n"


def write_timed_answer(directory, learner, challenge, score, time):
    """Write an attempt as Blackboard names it. `time` is like 2020-03-02-21-00."""
    name = f"HW_{learner}_attempt_{time}-00_{challenge}.py"
    write_file(f"{directory}/{name}", build_answer(challenge, score))


def run_judge(*arguments, exit_code=0):
    options = ("--sandbox", "none", "--jobs", "1", "--no-repair") if arguments[0] == "grade" else ()
    result = CliRunner().invoke(
        main, [*arguments, *options], env={"JUDGE_ALLOW_UNCONFINED": "1"}, catch_exceptions=False
    )
    assert result.exit_code == exit_code, result.output
    return result


def grade_totals(*arguments):
    marks = json.loads(run_judge("grade", *arguments, "--format", "json").stdout)["marks"]
    return {mark["learner"]: mark["total"] for mark in marks}


def export_learners(*arguments):
    result = run_judge("export", "--course", "course.yaml", "--format", "json", *arguments)
    return {learner["learner"]: learner for learner in json.loads(result.stdout)["learners"]}
