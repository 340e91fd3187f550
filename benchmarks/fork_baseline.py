"""The lower bound for one fork per submission: no sandbox, comparison or storage."""

import pickle
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.measure import JOB_COUNT, ResultRow, format_duration, measure_command
from judge.grading.grader import Grader
from judge.spec.model import Challenge
from sandbox.runtime.conversion import to_native_value

# The parent runs the last file first, which imports and warms up what the others need.
_FORK_LOOP_SOURCE = """
import contextlib, gc, json, os, pickle, sys

with open(sys.argv[1], "rb") as file:
    calls = pickle.load(file)

def run_file(path):
    with open(path) as file:
        cells = [file.read()]
    if path.endswith(".ipynb"):
        cells = json.loads(cells[0])["cells"]
        cells = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    names = {"__name__": "submission"}
    for cell in cells:
        with contextlib.suppress(Exception):
            exec(cell, names)
    for function, inputs in calls:
        with contextlib.suppress(Exception):
            names[function](*inputs)

run_file(sys.argv[-1])
gc.freeze()
for path in sys.argv[2:]:
    if not os.fork():
        run_file(path)
        os._exit(0)
    assert not os.wait()[1]
"""


def measure_seconds(challenge: Challenge, class_directory: Path, directory: Path) -> float:
    """Run each submission and its calls in the working `directory`. Start-up is included."""
    with Grader("native") as grader:
        cases = [case for case in grader.get_suite(challenge).cases if case.type == "call"]
    calls_path = directory / "calls.pickle"
    calls_path.write_bytes(
        pickle.dumps([(case.call.function, to_native_value(case.inputs)) for case in cases])
    )
    files = sorted(class_directory.glob(f"*/{challenge.spec.file}"))

    def run_partition(job_index: int) -> None:
        measure_command(
            sys.executable,
            "-c",
            _FORK_LOOP_SOURCE,
            calls_path,
            *files[job_index::JOB_COUNT],
            cwd=directory,
            OPENBLAS_NUM_THREADS="1",
            MPLBACKEND="Agg",
        )

    start_time = time.perf_counter()
    with ThreadPoolExecutor(JOB_COUNT) as pool:
        list(pool.map(run_partition, range(JOB_COUNT)))
    return time.perf_counter() - start_time


def build_row(fork_seconds: float, judge_seconds: float, peer_ratio: str) -> ResultRow:
    return ResultRow(
        "  a bare fork for each",
        format_duration(fork_seconds),
        f"{peer_ratio}; the judge takes {judge_seconds / fork_seconds:.2f} x",
    )
