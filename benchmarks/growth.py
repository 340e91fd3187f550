"""Each feature at its usual size and at ten times that. Its time may grow no faster."""

import statistics
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks import manual_grading, released, synthetic, term
from benchmarks.context import BenchmarkContext
from benchmarks.differential import sources
from benchmarks.measure import JUDGE_EXECUTABLE, ResultRow, format_duration, measure_command

FACTOR = 10
_QUESTION = """--- question
name: q{0}
--- markdown
Scale the readings by {0}.
--- solution
def scale_{0}(values):
    return [value * {0} for value in values] # SOLUTION
total_{0} = sum(scale_{0}([1, 2])) # SOLUTION
--- test
assert scale_{0}([3]) == [3 * {0}]
--- test
# HIDDEN
assert total_{0} == {1}
--- end
"""

Timings = dict[str, float]  # seconds, by operation


def measure_growth(context: BenchmarkContext) -> Iterator[ResultRow]:
    features: list[tuple[Callable[[BenchmarkContext, int], Timings], int, str]] = [
        (_measure_authoring, 20, "questions"),
        (_measure_repairs, 50, "learners"),
        (_measure_export, 200, "learners, 12 assignments"),
        (_measure_manual_grading, 100, "learners"),
        (_measure_migration, 100, "learners"),
    ]
    for measure_feature, size, unit in features:
        usual, large = map(partial(measure_feature, context), (size, FACTOR * size))
        for operation, seconds in usual.items():
            ratio = large[operation] / seconds
            yield ResultRow(
                f"{operation}: {size} and {FACTOR * size:,} {unit}",
                f"{format_duration(seconds)}, {format_duration(large[operation])}",
                f"{ratio:.1f} x",
                f"at most {FACTOR}",
                ratio <= FACTOR,
            )


def _measure_authoring(context: BenchmarkContext, question_count: int) -> Timings:
    directory = context.create_directory()
    text = "".join(_QUESTION.format(number, 3 * number) for number in range(1, question_count + 1))
    cells = sources.build_otter_cells(sources.parse_sections(text))
    sources.write_notebook(directory / "lab.ipynb", cells)
    commands = {
        "import": ["lab.ipynb", "--out", "lab"],
        "publish": ["lab", "--out", "handout"],
        "check": ["lab/reference.ipynb", "-c", "lab"],
    }
    return {
        name: measure_command(JUDGE_EXECUTABLE, name, *arguments, cwd=directory).seconds
        for name, arguments in commands.items()
    }


def _write_class(context: BenchmarkContext, learner_count: int) -> Path:
    return synthetic.write_class_directory(
        context.create_directory(), context.sources[:learner_count]
    )


def _measure_repairs(context: BenchmarkContext, learner_count: int) -> Timings:
    command = ["grade", _write_class(context, learner_count), "--out", context.create_directory()]
    return {"grade with repairs": measure_command(JUDGE_EXECUTABLE, *command).seconds}


def _measure_export(context: BenchmarkContext, learner_count: int) -> Timings:
    options = term.create_term(context.create_directory(), "native", learner_count, 12)
    return {"export": measure_command(JUDGE_EXECUTABLE, "export", *options).seconds}


def _measure_manual_grading(context: BenchmarkContext, learner_count: int) -> Timings:
    durations = manual_grading.measure_next_answer(context.create_directory(), learner_count)
    return {"next answer": statistics.median(durations)}


def _measure_migration(context: BenchmarkContext, learner_count: int) -> Timings:
    class_directory = _write_class(context, learner_count)
    context.measure_grading(
        class_directory, code_directory=released.extract_release(context.create_directory())
    )
    command = ["history", min(class_directory.iterdir()).name]
    command += ["--out", context.output_directory / "grades"]
    return {"migration": measure_command(JUDGE_EXECUTABLE, *command).seconds}
