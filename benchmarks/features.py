"""Timings of other features on small and large classes. These have no targets."""

from collections.abc import Iterator

from benchmarks import synthetic
from benchmarks.context import BenchmarkContext
from benchmarks.measure import (
    JUDGE_EXECUTABLE,
    ResultRow,
    format_duration,
    measure_command,
    measure_median,
)
from judge.api import Judge
from judge.spec.catalog import find_challenge

SMALL_CLASS_SIZE, LARGE_CLASS_SIZE = 10, 200


def measure_features(context: BenchmarkContext) -> Iterator[ResultRow]:
    def measure_class_sizes(
        name: str, sources: list[str], challenge: object, file_name: str
    ) -> ResultRow:
        small_class, large_class = (
            synthetic.write_class_directory(
                context.create_directory(), sources[:class_size], file_name
            )
            for class_size in (SMALL_CLASS_SIZE, LARGE_CLASS_SIZE)
        )
        context.measure_grading(small_class, challenge=challenge)  # builds the image
        small_seconds, large_seconds = (
            context.measure_grading(class_directory, challenge=challenge).seconds
            for class_directory in (small_class, large_class)
        )
        marginal_duration = format_duration(
            (large_seconds - small_seconds) / (LARGE_CLASS_SIZE - SMALL_CLASS_SIZE)
        )
        return ResultRow(
            f"{SMALL_CLASS_SIZE} and {LARGE_CLASS_SIZE} {name}",
            f"{format_duration(small_seconds)}, {format_duration(large_seconds)}",
            f"{marginal_duration} per additional submission",
        )

    name, file_name, sources = (
        synthetic.CHALLENGE,
        synthetic.FILE_NAME,
        context.sources[:LARGE_CLASS_SIZE],
    )
    yield measure_class_sizes("plain files", sources, name, file_name)
    extra_cell = "%matplotlib inline\nimport pandas as pd\nmornings = pd.read_csv('mornings.csv')"
    yield measure_class_sizes(
        "notebooks with extra cells",
        [synthetic.build_notebook(extra_cell, source) for source in sources],
        name,
        "hw.ipynb",
    )
    for command in ("verify", "explain"):
        seconds = measure_median(
            lambda command=command: measure_command(JUDGE_EXECUTABLE, command, name), 3
        )
        yield ResultRow(f"judge {command} {name}", format_duration(seconds))
    with Judge("docker", jobs=1) as judge:
        challenge, files = (
            find_challenge(name),
            (learner / file_name for learner in context.learner_directories),
        )
        seconds = measure_median(lambda: judge.grade_file(challenge, next(files)), 100, 0.005)
    yield ResultRow("the API's grade_file, warm", format_duration(seconds))
