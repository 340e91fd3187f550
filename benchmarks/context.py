"""State shared by one benchmark run: a directory, the synthetic class and baseline timings."""

import csv
import itertools
import shutil
import sys
from functools import cached_property
from pathlib import Path

from benchmarks import peers, synthetic
from benchmarks.measure import (
    JOB_COUNT,
    JUDGE_EXECUTABLE,
    CommandMeasurement,
    measure_command,
    measure_median,
)


class BenchmarkContext:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.counter = itertools.count()
        self.peer_directory = self.create_directory()  # separate: pytest scans its whole directory
        self.package_cache = self.create_directory()
        self.case_count = peers.write_cases(self.peer_directory)
        self.sources, self.expected_passes = map(
            list, zip(*synthetic.generate_sources(1000), strict=True)
        )
        self.class_directory = synthetic.write_class_directory(directory / "class", self.sources)
        self.learner_directories = sorted(self.class_directory.iterdir())
        self.pytest_grader = peers.create_pytest_grader(sys.executable, self.peer_directory)

    def create_directory(self) -> Path:
        (directory := self.directory / f"run{next(self.counter)}").mkdir()
        return directory

    @cached_property
    def pytest_seconds(self) -> float:
        return measure_median(
            lambda: self.pytest_grader(self.learner_directories[self.expected_passes.index(True)]),
            15,
        )

    @cached_property
    def pytest_throughput(self) -> float:
        return peers.measure_throughput(
            self.pytest_grader, self.learner_directories[:60], self.expected_passes
        )

    def measure_grading(
        self,
        class_directory: Path,
        *options: object,
        challenge: object = synthetic.CHALLENGE,
        output_directory: Path | None = None,
        code_directory: Path | None = None,
    ) -> CommandMeasurement:
        """Time `judge grade`, scores only. `code_directory` holds an earlier version to run.

        Without `output_directory`, no result or expected value is cached.
        """
        output_directory = self.output_directory = output_directory or self.create_directory()
        # Like the image, the package scan is created once per installation.
        shutil.copytree(self.package_cache, output_directory / "cache", dirs_exist_ok=True)
        common_options = [
            "--sandbox",
            "docker",
            "--jobs",
            JOB_COUNT,
            "--out",
            output_directory / "grades",
        ]
        command = [
            *([sys.executable, "-P", "-m", "judge"] if code_directory else [JUDGE_EXECUTABLE]),
            "grade",
            class_directory,
            "-c",
            challenge,
            *common_options,
            *options,
        ]
        environment = {"JUDGE_CACHE": str(output_directory / "cache")}
        if code_directory:
            environment["PYTHONPATH"] = str(code_directory)
        else:
            command.append("--no-repair")
        measurement = measure_command(*command, **environment)
        for package_cache_file in (output_directory / "cache").glob("packages-*"):
            shutil.copy(package_cache_file, self.package_cache)
        return measurement

    def measure_median_grading(self, class_directory: Path, *options: object) -> CommandMeasurement:
        """Return the median of three runs."""
        return sorted(self.measure_grading(class_directory, *options) for _ in range(3))[1]

    @cached_property
    def class_measurement(self) -> CommandMeasurement:
        self.measure_grading(
            synthetic.write_class_directory(self.create_directory(), self.sources[:10])
        )  # writes the bytecode
        measurement = self.measure_median_grading(self.class_directory)
        with open(
            self.output_directory / "grades" / "grades.csv", encoding="utf-8-sig"
        ) as grades_file:
            actual_passes = ["passed" in row for row in list(csv.reader(grades_file))[1:]]
        if actual_passes != self.expected_passes:
            raise SystemExit("The judge returned incorrect verdicts.")
        return measurement
