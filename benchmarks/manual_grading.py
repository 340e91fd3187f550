"""The time from a grader's key press to the next answer on screen, in Chromium.

`python -m benchmarks.manual_grading [CLASS_SIZE]` needs no Docker. The learners are invented.
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import ResultRow, format_duration
from benchmarks.server import run_server

TARGET_SECONDS = 0.1
SAMPLE_COUNT = 99
CHALLENGE_YAML = """
format: 1
title: Reading an outlier
file: lab.ipynb
questions:
  q1: {title: Centre the readings, points: 4}
  q2:
    title: Explain the outlier
    manual: true
    rubric:
      - {text: Names a cause, points: 2}
      - {text: Proposes a check, points: 1}
      - {text: Deletes the reading without a reason, points: -1}
cases:
  - {name: mean, question: q1, variable: mean}
"""
REFERENCE_CODE = "readings = [12, 14, 31]\nmean = sum(readings) / 3\n"
# Resolves after the frame that shows another answer has been rendered.
_MEASURE_NEXT_ANSWER = """() => {
  window.nextAnswerMs = new Promise((resolve) => {
    let start;
    const recordStart = (event) => { start = event.timeStamp; };
    addEventListener("keydown", recordStart, { once: true, capture: true });
    new MutationObserver((_, observer) => {
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start)));
    }).observe(document.getElementById("workspace"), { childList: true });
  });
}"""


def build_notebook(markdown: str, code: str = "", program: str = REFERENCE_CODE) -> str:
    """`markdown` and `code` answer q2, and `program` answers q1."""
    cells = [
        {
            "cell_type": cell_type,
            "source": source,
            "metadata": {"judge": {"question": question, "answer": True}},
        }
        for cell_type, question, source in (
            ("code", "q1", program),
            ("markdown", "q2", markdown),
            ("code", "q2", code),
        )
    ]
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5})


def build_distinct_answer(number: int) -> str:
    markdown = (
        f"The **third reading** is {number} s late, so the sensor had probably warmed up:\n\n"
        rf"$$z = \frac{{x_3 - \bar x}}{{s}} \approx 1.{number}$$"
        "\n\n- Repeat the measurement\n- Compare it with the *median*"
    )
    return build_notebook(markdown, f"limit = {number}\nlate = [x for x in readings if x > limit]")


def write_challenge(directory: Path) -> None:
    directory.mkdir()
    (directory / "challenge.yaml").write_text(CHALLENGE_YAML)
    (directory / "reference.py").write_text(f"# question: q1\n{REFERENCE_CODE}")


def measure_next_answer(directory: Path, class_size: int) -> list[float]:
    """Return the seconds that each answer took to appear, including the previous one's save."""
    from playwright.sync_api import sync_playwright

    write_challenge(directory / "lab")
    roster_lines = ["ID,Name"]
    for number in range(class_size):
        (directory / "class" / f"s{number}").mkdir(parents=True)
        (directory / "class" / f"s{number}" / "lab.ipynb").write_text(build_distinct_answer(number))
        roster_lines.append(f"s{number},Invented Learner{number}")
    (directory / "roster.csv").write_text("\n".join(roster_lines))
    options = ["-c", directory / "lab", "--roster", directory / "roster.csv"]
    options += ["--out", directory / "grades", "--sandbox", "native"]
    command = [sys.executable, "-m", "judge", "grade", directory / "class", *options]
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    durations = []
    with run_server(*options) as server, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(server.link)
        page.goto(f"{server.url}/staff/grading/lab/next?question=q2")
        for _ in range(min(SAMPLE_COUNT, class_size - 1)):
            page.keyboard.press("1")
            page.evaluate(_MEASURE_NEXT_ANSWER)
            page.keyboard.press("n")
            durations.append(page.evaluate("window.nextAnswerMs") / 1000)
        if f"{len(durations)} of {class_size} graded" not in page.inner_text("#workspace"):
            raise SystemExit("Not every answer was saved.")
    return durations


def measure_manual_grading(_: object = None, class_size: int = 100) -> Iterator[ResultRow]:
    with tempfile.TemporaryDirectory() as directory:
        durations = measure_next_answer(Path(directory), class_size)
    percentile_95 = statistics.quantiles(durations, n=20)[-1]
    yield ResultRow(
        f"Next answer, class of {class_size}",
        f"median {format_duration(statistics.median(durations))}, "
        f"95th percentile {format_duration(percentile_95)}",
        "",
        format_duration(TARGET_SECONDS),
        percentile_95 <= TARGET_SECONDS,
    )


if __name__ == "__main__":
    for name, measured, *_, is_target_met in measure_manual_grading(None, *map(int, sys.argv[1:])):
        print(f"{name}: {measured}")
        sys.exit(not is_target_met)
