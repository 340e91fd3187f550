"""A class of notebooks for an imported assignment, against Otter, nbgrader and a warm interpreter.

The peers are found on PATH: `pip install '.[differential]'`.
"""

import contextlib
import csv
import random
import shutil
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

from benchmarks import fork_baseline
from benchmarks.context import BenchmarkContext
from benchmarks.differential import sources
from benchmarks.differential.peers import Nbgrader, Otter
from benchmarks.measure import (
    JOB_COUNT,
    JUDGE_EXECUTABLE,
    ResultRow,
    build_ratio_row,
    build_speedup_row,
    measure_command,
)
from judge.spec.catalog import find_challenge

NOTEBOOK_COUNT, PEER_SAMPLE_SIZE, WARM_SAMPLE_SIZE = 200, 3, 20
NAME = "lab"
_IMPORTS = """import numpy as np
import pandas as pd
import matplotlib.pyplot as plt
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score"""
# Each question's solution, the replacement that makes it incorrect, and its test.
_QUESTIONS = [
    (
        'houses = pd.read_csv("houses.csv").dropna()\nprint(houses.describe())',
        (".dropna()", ".fillna(0)"),
        "assert houses.shape == (4900, 4)",
    ),
    (
        'prices = houses.groupby("district").price.mean().sort_values()\nrange_ = np.ptp(prices)',
        (".mean()", ".sum()"),
        "assert len(prices) == 8 and 0 < range_ < 50",
    ),
    (
        'features = houses[["area", "age"]]\n'
        "model = LinearRegression().fit(features, houses.price)\n"
        "score = cross_val_score(model, features, houses.price, cv=5).mean()",
        ('"area", "age"', '"age"'),
        "assert abs(model.coef_[0] - 3) < 0.1 and score > 0.9",
    ),
    (
        "residuals = houses.price - model.predict(features)\n"
        "figure, axes = plt.subplots()\n"
        "axes.scatter(houses.area, residuals, s=4)\n"
        'axes.set(xlabel="Area", ylabel="Residual")\n'
        "figure.tight_layout()",
        ('xlabel="Area", ', ""),
        'assert axes.get_xlabel() == "Area" and abs(residuals.mean()) < 1e-6',
    ),
]


def build_sections(is_otter: bool) -> list[sources.Section]:
    rng, rows = random.Random(1), ["district,area,age,price"]
    for index in range(5000):
        area, age = rng.uniform(30, 200), rng.randrange(80)
        price = 3 * area - age + rng.gauss(100, 20)
        rows.append(f"d{index % 8},{area:.1f},{age if index % 50 else ''},{price:.1f}")
    parts = ["--- config\nfiles: [houses.csv]\ngenerate: true"] if is_otter else []
    parts += ["--- file houses.csv", *rows, "--- code", _IMPORTS]
    for number, (solution, replacement, test) in enumerate(_QUESTIONS, 1):
        begin, end = (f"{'#' if is_otter else '###'} {word} SOLUTION" for word in ("BEGIN", "END"))
        parts += [f"--- question\nname: q{number}"] * is_otter
        parts += ["--- markdown", f"Question {number}", "--- solution", begin, solution, end]
        parts += ["--- wrong", solution.replace(*replacement), "--- test 1", test]
        parts += ["--- end"] * is_otter
    return sources.parse_sections("\n".join([*parts, ""]))


def write_class(directory: Path, notebook: dict, sections: list, count: int) -> list[list[dict]]:
    """Return each learner's cells. One in three has an incorrect answer, and no two are equal."""
    class_cells = []
    for learner in range(count):

        def select_answer(index: int, section: sources.Section, learner: int = learner) -> str:
            is_incorrect = learner % 3 == 1 and index == learner % len(_QUESTIONS)
            answer = section.wrong_answers[0] if is_incorrect else section.text
            return f"{answer}\nlearner_number = {learner}"

        class_cells.append(sources.fill_answers(notebook["cells"], sections, select_answer))
        path = directory / f"learner{learner:05}" / f"{NAME}.ipynb"
        sources.write_notebook(path, class_cells[-1], notebook["metadata"])
    return class_cells


def measure_warm_interpreter(class_cells: list[list[dict]], data_directory: Path) -> float:
    """Return the CPU seconds of one notebook's cells in this process, after a warm-up run."""
    import matplotlib.pyplot as pyplot

    pyplot.switch_backend("agg")
    start_times = []
    with (
        contextlib.chdir(data_directory),
        contextlib.redirect_stdout(None),
        warnings.catch_warnings(action="ignore"),
    ):
        for cells in class_cells:
            start_times.append(time.thread_time())
            namespace: dict = {}
            for cell in (cell for cell in cells if cell["cell_type"] == "code"):
                with contextlib.suppress(AssertionError):
                    exec("".join(cell["source"]), namespace)
            pyplot.close("all")
    return (time.thread_time() - start_times[1]) / (len(class_cells) - 1)


def measure_notebooks(context: BenchmarkContext) -> Iterator[ResultRow]:
    """The judge grades the nbgrader assignment. Otter has the same questions in its own format."""
    label = f"{NOTEBOOK_COUNT} notebooks with pandas, a model and a figure"
    if not (shutil.which("otter") and shutil.which("nbgrader")):
        yield ResultRow(label, "otter and nbgrader are not on PATH")
        return
    peer_seconds, peer_totals = {}, {}
    for name, peer_class in (("otter", Otter), ("nbgrader", Nbgrader)):
        directory, sections = context.create_directory(), build_sections(name == "otter")
        peer = peer_class(shutil.which(name), directory / "peer", NAME, sections)
        notebook = peer.release_notebook()
        write_class(directory / "sample", notebook, sections, PEER_SAMPLE_SIZE)
        scores, seconds = peer.grade_class(directory / "sample")
        peer_totals[name] = [sum(scores[learner].values()) for learner in sorted(scores)]
        peer_seconds[name] = seconds / PEER_SAMPLE_SIZE * NOTEBOOK_COUNT / JOB_COUNT
    class_cells = write_class(directory / "class", notebook, sections, NOTEBOOK_COUNT)
    peer.write_source(directory / "source", is_for_judge=True)
    measure_command(JUDGE_EXECUTABLE, "import", directory / "source", "--out", directory / "out")
    challenge_directory = next(directory.glob("out/**/challenge.yaml")).parent
    context.measure_grading(directory / "sample", challenge=challenge_directory)  # builds the image
    seconds = context.measure_grading(directory / "class", challenge=challenge_directory).seconds
    with open(context.output_directory / "grades/grades.csv", encoding="utf-8-sig") as file:
        totals = [float(row["total"]) for row in csv.DictReader(file)][:PEER_SAMPLE_SIZE]
    if any(expected != totals for expected in peer_totals.values()):
        raise SystemExit(f"The judge's totals {totals} differ from the peers' {peer_totals}.")
    fastest_name = min(peer_seconds, key=peer_seconds.__getitem__)
    yield build_speedup_row(label, seconds, peer_seconds[fastest_name], fastest_name, 20)
    warm_seconds = measure_warm_interpreter(
        class_cells[: WARM_SAMPLE_SIZE + 1], peer.directory / "source" / NAME
    )
    yield build_ratio_row(
        "  the same run",
        seconds,
        warm_seconds * NOTEBOOK_COUNT / JOB_COUNT,
        "their CPU time in a warm interpreter",
        1.5,
    )
    fork_seconds = fork_baseline.measure_seconds(
        find_challenge(challenge_directory), directory / "class", peer.directory / "source" / NAME
    )
    ratio = fork_seconds / (warm_seconds * NOTEBOOK_COUNT / JOB_COUNT)
    yield fork_baseline.build_row(fork_seconds, seconds, f"{ratio:.2f} x a warm interpreter")
