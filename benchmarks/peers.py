"""Other graders for the same files and cases. Each factory returns a `PeerGrader`."""

import json
import shutil
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import synthetic
from benchmarks.measure import JOB_COUNT, measure_command
from judge.execution import engine
from judge.execution.image import Image, ensure_image
from judge.execution.packages import find_packages
from judge.grading.grader import Grader
from judge.spec.catalog import find_challenge

PeerGrader = Callable[[Path], bool]  # maps a learner's directory to whether it passed

_CHECKER_SOURCE = """
import json, math
import numpy as np

def check(function, index):
    observed, predicted, expected = CASES[index]
    actual = function(np.array(observed), np.array(predicted))
    return all(math.isclose(actual[k], v, rel_tol=1e-9, abs_tol=1e-12) for k, v in expected.items())
"""
_PYTEST_SOURCE = """
import pytest
from checking import CASES, check
from residual_summary import residual_summary

@pytest.mark.parametrize("index", range(len(CASES)))
def test_case(index):
    assert check(residual_summary, index)
"""


def write_cases(directory: Path) -> int:
    """Write the judge's cases as a module for the peers, and return the case count."""
    with Grader() as grader:
        resolved_cases = grader.get_suite(find_challenge(synthetic.CHALLENGE)).cases
    cases = [[*(array.tolist() for array in case.inputs), case.expected] for case in resolved_cases]
    (directory / "checking.py").write_text(
        f"{_CHECKER_SOURCE}\nCASES = json.loads({json.dumps(cases)!r})\n"
    )
    (directory / "test_summary.py").write_text(_PYTEST_SOURCE)
    (directory / "pytest.ini").write_text("[pytest]\n")
    return len(cases)


def measure_throughput(
    peer: PeerGrader, learner_directories: list[Path], expected_passes: list[bool]
) -> float:
    """Return submissions per second. Exit if the verdicts differ from `expected_passes`."""
    peer(learner_directories[0])
    start_time = time.perf_counter()
    with ThreadPoolExecutor(JOB_COUNT) as pool:
        actual_passes = list(pool.map(peer, learner_directories))
    if actual_passes != expected_passes[: len(learner_directories)]:
        raise SystemExit("A peer returned different verdicts from the judge.")
    return len(learner_directories) / (time.perf_counter() - start_time)


def create_pytest_grader(python: str, directory: Path) -> PeerGrader:
    command = [python, "-m", "pytest", "-q", "--tb=line", "-p", "no:cacheprovider"]
    return lambda learner: (
        not measure_command(
            *command, allowed_exit_codes=(0, 1), cwd=directory, PYTHONPATH=str(learner)
        ).exit_code
    )


def build_docker_run_command() -> list[str]:
    """Return the `docker run` command for the judge's image, up to the interpreter's flags."""
    image: Image = ensure_image(engine.connect_engine(), find_packages([]), None)
    path = f"PYTHONPATH={':'.join(image.path)}"
    return ["docker", "run", "--rm", "-i", "--network=none", "-e", path, image.name, *image.python]


def create_container_grader(directory: Path) -> PeerGrader:
    command, checker_source = build_docker_run_command(), (directory / "checking.py").read_text()
    exit_statement = (
        "raise SystemExit(not all([check(residual_summary, n) for n in range(len(CASES))]))"
    )

    def grade_learner(learner: Path) -> bool:
        program = (
            f"{checker_source}\n{(learner / synthetic.FILE_NAME).read_text()}\n{exit_statement}"
        )
        process = subprocess.run([*command, "-"], input=program.encode(), capture_output=True)
        return not process.returncode

    return grade_learner


def create_otter_grader(
    directory: Path, cases_directory: Path, case_count: int
) -> PeerGrader | None:
    """`otter check`, which is its fastest mode: no container and no zip."""
    if not (otter := shutil.which("otter")):
        return None
    tests = [
        {"code": f">>> check(residual_summary, {index})\nTrue", "hidden": False}
        for index in range(case_count)
    ]
    suite = {"cases": tests, "scored": True, "setup": "", "teardown": "", "type": "doctest"}
    (directory / "otter").mkdir()
    test = {"name": "q1", "points": case_count, "suites": [suite]}
    (directory / "otter" / "q1.py").write_text(f"OK_FORMAT = True\ntest = {test!r}\n")

    def grade_learner(learner: Path) -> bool:
        working_directory = directory / f"otter-{learner.name}"
        working_directory.mkdir(exist_ok=True)
        shutil.copy(cases_directory / "checking.py", working_directory)
        source = (learner / synthetic.FILE_NAME).read_text()
        (working_directory / "submission.py").write_text(f"from checking import check\n{source}")
        command = [otter, "check", "submission.py", "-t", str(directory / "otter")]
        return (
            "All tests passed"
            in subprocess.run(command, cwd=working_directory, capture_output=True, text=True).stdout
        )

    return grade_learner


def create_nbgrader_grader(
    directory: Path, cases_directory: Path, case_count: int
) -> PeerGrader | None:
    """`nbgrader validate`, which runs the notebook as `autograde` does but stores nothing."""
    if not (nbgrader := shutil.which("nbgrader")):
        return None

    def grade_learner(learner: Path) -> bool:
        working_directory = directory / f"nbgrader-{learner.name}"
        working_directory.mkdir(exist_ok=True)
        shutil.copy(cases_directory / "checking.py", working_directory)
        tests = [f"assert check(residual_summary, {index})" for index in range(case_count)]
        source = f"from checking import check\n{(learner / synthetic.FILE_NAME).read_text()}"
        notebook = json.loads(synthetic.build_notebook(source, *tests))
        for index, cell in enumerate(notebook["cells"][1:]):
            grading_metadata = {
                "grade": True,
                "grade_id": f"c{index}",
                "points": 1,
                "schema_version": 3,
            }
            cell["metadata"] = {"nbgrader": {**grading_metadata, "locked": True, "solution": False}}
        (working_directory / "submission.ipynb").write_text(json.dumps(notebook))
        command = [nbgrader, "validate", "submission.ipynb"]
        return (
            "Success"
            in subprocess.run(command, cwd=working_directory, capture_output=True, text=True).stdout
        )

    return grade_learner
