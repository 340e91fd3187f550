"""Measure the repair search on the model-written beginner programs in `beginner_programs/`."""

import ast
import re
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

from judge.execution.time_budget import limit_sandbox_time
from judge.grading.grader import Grader
from judge.repair.eligibility import is_repair_useful
from judge.repair.explanation import ExplanationRequest, add_staff_repair, explain_failure
from judge.results import Result
from judge.spec.loader import load_challenge
from judge.spec.model import Challenge
from judge.spec.yaml_writer import dump_yaml
from judge.submission.program import Submission

CORPUS_DIRECTORY = Path(__file__).with_name("beginner_programs")


class Task(NamedTuple):
    name: str
    sections: dict[str, list[str]]  # "calls", "reference", "correct" and "wrong"


class Measurement(NamedTuple):
    result: Result
    cpu_seconds: float  # of the host and its sandbox, after the score


def read_tasks(path: Path) -> Iterator[Task]:
    for name, body in re.findall(r"^== (\w+)\n(.*?)(?=^== |\Z)", path.read_text(), re.M | re.S):
        sections: dict[str, list[str]] = {"correct": []}
        for title, text in re.findall(r"^-- (\w+)\n(.*?)(?=^-- |\Z)", body, re.M | re.S):
            sections.setdefault(title, []).append(text.rstrip() + "\n")
        yield Task(name, sections)


def build_challenge(task: Task, directory: Path) -> Challenge:
    cases = []
    for number, line in enumerate(task.sections["calls"][0].splitlines(), 1):
        call = ast.parse(line, mode="eval").body
        assert isinstance(call, ast.Call)
        args = [eval(ast.unparse(argument), {"np": np}) for argument in call.args]
        cases.append({"name": f"case {number}", "function": ast.unparse(call.func), "args": args})
    spec = {"format": 1, "file": "solution.py", "limits": {"time": "300ms"}, "cases": cases}
    directory.mkdir()
    (directory / "challenge.yaml").write_text(dump_yaml(spec))
    (directory / "reference.py").write_text(task.sections["reference"][0])
    return load_challenge(directory)


def measure_task(grader: Grader, task: Task, directory: Path) -> Iterator[tuple[str, Measurement]]:
    """Yield each program that fails a case. The correct ones are its classmates."""
    challenge = build_challenge(task, directory / task.name)
    for source in task.sections["wrong"]:
        submission = Submission("invented", {"solution.py": source.encode()})
        result = grader.grade_submission(challenge, submission)
        if result.status == "failed":
            request = ExplanationRequest(submission, result)
            start_seconds = time.process_time()
            with limit_sandbox_time(3600) as budget:
                result = explain_failure(request, grader, challenge)
                if not result.repair and is_repair_useful(challenge, request.result):
                    request = request._replace(result=result)
                    result = add_staff_repair(request, task.sections["correct"], grader, challenge)
            host_seconds = time.process_time() - start_seconds
            yield source, Measurement(result, budget.used_seconds + host_seconds)


def format_measurement(source: str, measurement: Measurement) -> str:
    result, cpu_seconds = measurement
    lines = [f"{result.challenge} {cpu_seconds:.2f} s"]
    lines += (f"  {diagnosis.id}: {diagnosis.message}" for diagnosis in result.diagnoses)
    if not result.repair:
        return "\n".join([*lines, "  no repair", source])
    lines[0] += " with classmates" * result.repair.is_staff_only
    lines += (f"  {edit.message}" for edit in result.repair.edits)
    changed_lines = [line for line in result.repair.diff.split("\n")[2:] if line[:1] in "+-"]
    return "\n".join([*lines, *(f"  {line[0]} {line[1:].strip()}" for line in changed_lines)])


def format_summary(measurements: list[Measurement]) -> str:
    results = [measurement.result for measurement in measurements]
    repairs = [result.repair for result in results if result.repair]
    counts = {
        "repaired without classmates": sum(not repair.is_staff_only for repair in repairs),
        "repaired with classmates": len(repairs),
        "repaired or diagnosed": sum(bool(result.repair or result.diagnoses) for result in results),
    }
    seconds = [measurement.cpu_seconds for measurement in measurements]
    return "\n".join(
        [
            f"{len(results)} failing programs",
            *(f"{count} ({count / len(results):.0%}) {label}" for label, count in counts.items()),
            f"CPU time: median {statistics.median(seconds):.3f} s, "
            f"mean {statistics.fmean(seconds):.2f} s, maximum {max(seconds):.2f} s",
        ]
    )


@click.command(help=__doc__)
@click.argument("corpus", type=click.Choice(["development", "held_out"]), default="development")
@click.option("--task", "task_names", multiple=True, help="Measure only this task.")
@click.option("--verbose", is_flag=True, help="Print each diff, and each program left unrepaired.")
def run_benchmark(corpus: str, task_names: tuple[str, ...], verbose: bool) -> None:
    measurements = []
    with tempfile.TemporaryDirectory() as directory, Grader("native", jobs=1) as grader:
        for task in read_tasks(CORPUS_DIRECTORY / f"{corpus}.txt"):
            if not task_names or task.name in task_names:
                for source, measurement in measure_task(grader, task, Path(directory)):
                    measurements.append(measurement)
                    if verbose:
                        click.echo(format_measurement(source, measurement))
    click.echo(format_summary(measurements))


if __name__ == "__main__":
    run_benchmark()
