"""A class of programs that read standard input, against a new interpreter for each input."""

import json
import subprocess
import sys
from collections.abc import Iterator

from benchmarks import synthetic
from benchmarks.context import BenchmarkContext
from benchmarks.measure import JOB_COUNT, ResultRow, build_speedup_row, measure_median

PROGRAM_COUNT, CASE_COUNT = 200, 20
_SOURCE = """{imports}
def main():
    count = int(input("How many? "))
    values_{index} = [int(text) for text in input().split()]
    print(sum(values_{index}[:count]))

if __name__ == "__main__":
    main()
"""
# Each variant's label and first lines. A program that could change its process needs a
# fork for each input.
_VARIANTS = [
    ("", ""),
    (" that import os", "import io, os, sys\nSTDIN_SIZE = os.fstat(0).st_size"),
    (" that change their process", "import os\nos.environ['MODE'] = 'fast'"),
]


def measure_programs(context: BenchmarkContext) -> Iterator[ResultRow]:
    challenge_directory = context.create_directory()
    cases = [
        {"name": f"case {count}", "stdin": f"{count}\n{'1 ' * 20}\n", "prints": str(count)}
        for count in range(CASE_COUNT)
    ]
    spec = {"format": 1, "file": "main.py", "cases": cases}
    (challenge_directory / "challenge.yaml").write_text(json.dumps(spec))
    for label, imports in _VARIANTS:
        sources = [_SOURCE.format(imports=imports, index=index) for index in range(PROGRAM_COUNT)]
        directory = synthetic.write_class_directory(context.create_directory(), sources, "main.py")
        run_seconds = _measure_interpreter(
            str(next(directory.glob("*/main.py"))), cases[0]["stdin"]
        )
        yield build_speedup_row(
            f"{PROGRAM_COUNT} programs{label}, {CASE_COUNT} inputs each",
            context.measure_grading(directory, challenge=challenge_directory).seconds,
            run_seconds * PROGRAM_COUNT * CASE_COUNT / JOB_COUNT,
            "a new python for each input",
            5,
        )


def _measure_interpreter(path: str, stdin: str) -> float:
    command = [sys.executable, path]
    return measure_median(
        lambda: subprocess.run(command, input=stdin.encode(), capture_output=True, check=True), 40
    )
