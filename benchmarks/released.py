"""The slow kinds of class, each against the release whose speed they must double."""

import csv
import io
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import fork_baseline, synthetic
from benchmarks.context import BenchmarkContext
from benchmarks.measure import ResultRow, build_speedup_row, format_duration
from judge.cache import ROOT
from judge.spec.catalog import find_challenge
from judge.spec.model import Challenge

RELEASE_COMMIT = "cfa035b"
CLASS_SIZE = 200


def compare_with_release(context: BenchmarkContext) -> Iterator[ResultRow]:
    release_directory = extract_release(context.create_directory())

    def compare_class(
        label: str, sources: list[str], challenge: Challenge, has_baseline: bool = False
    ) -> Iterator[ResultRow]:
        warm_up_class, class_directory = (
            synthetic.write_class_directory(context.create_directory(), part, challenge.spec.file)
            for part in (sources[-1:], sources)
        )
        seconds, scores = [], []
        for code_directory in (None, release_directory):
            options = {"challenge": challenge.directory, "code_directory": code_directory}
            context.measure_grading(warm_up_class, **options)  # builds the image and the bytecode
            seconds.append(context.measure_grading(class_directory, **options).seconds)
            scores.append(_read_scores(context.output_directory))
        if scores[0] != scores[1]:
            raise SystemExit(f"{label}: the scores differ from those of {RELEASE_COMMIT}.")
        peer_name = f"{RELEASE_COMMIT} ({format_duration(seconds[1])})"
        yield build_speedup_row(f"{len(sources)} {label}", *seconds, peer_name, 2)
        if has_baseline:
            fork_seconds = fork_baseline.measure_seconds(
                challenge, class_directory, context.create_directory()
            )
            peer_ratio = f"{seconds[1] / fork_seconds:.1f} x the rate of {RELEASE_COMMIT}"
            yield fork_baseline.build_row(fork_seconds, seconds[0], peer_ratio)

    # Both versions grade the release's challenges.
    challenges_directory = release_directory / "challenges"
    for label, name in (
        ("DataFrame answers", "residuals-by-condition"),
        ("figures", "diagnostic-figure"),
    ):
        challenge = find_challenge(challenges_directory / name)
        yield from compare_class(label, _generate_challenge_sources(challenge), challenge, True)
    challenge = find_challenge(challenges_directory / synthetic.CHALLENGE)
    yield from compare_class(
        "with per-learner inputs",
        context.sources[:CLASS_SIZE],
        _copy_with_per_learner_seeds(challenge, context.create_directory()),
    )
    sources = context.sources[:100]
    sources[::20] = synthetic.ENDLESS_LOOP_SOURCES
    yield from compare_class("with 5 endless loops", sources, challenge)


def extract_release(directory: Path) -> Path:
    archive = subprocess.check_output(["git", "archive", RELEASE_COMMIT], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar_file:
        tar_file.extractall(directory, filter="data")
    subprocess.run([sys.executable, "-m", "compileall", "-q", "judge", "sandbox"], cwd=directory)
    return directory


def _read_scores(output_directory: Path) -> dict[str, str]:
    with open(output_directory / "grades" / "grades.csv", encoding="utf-8-sig") as grades_file:
        return {row["learner"]: row["total"] for row in csv.DictReader(grades_file)}


def _copy_with_per_learner_seeds(challenge: Challenge, parent_directory: Path) -> Challenge:
    directory = shutil.copytree(challenge.directory, parent_directory / challenge.name)
    with open(directory / "challenge.yaml", "a") as spec:
        spec.write("\nper_learner: true\n")
    return find_challenge(directory)


def _generate_challenge_sources(challenge: Challenge) -> list[str]:
    """Return the challenge's accepted solutions and mistakes in a 7:3 ratio."""
    accepted_sources, mistake_sources = (
        [data.decode() for name, data in challenge.files.items() if name.startswith(prefix)]
        for prefix in ("accepted/", "mistakes/")
    )
    pools = [mistake_sources if index % 10 < 3 else accepted_sources for index in range(CLASS_SIZE)]
    return [f"{pool[index % len(pool)]}\n# {index}\n" for index, pool in enumerate(pools)]
