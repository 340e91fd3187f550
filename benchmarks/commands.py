"""Latency of interactive commands, from process start to exit."""

import subprocess
from collections.abc import Iterator

from benchmarks import peers, synthetic
from benchmarks.context import BenchmarkContext
from benchmarks.measure import (
    ENVIRONMENT,
    JUDGE_EXECUTABLE,
    ResultRow,
    build_ratio_row,
    format_duration,
    measure_command,
    measure_median,
)


def measure_commands(context: BenchmarkContext) -> Iterator[ResultRow]:
    pytest_seconds = context.pytest_seconds
    yield ResultRow("one pytest run", format_duration(pytest_seconds))
    for command in ("--help", "list"):
        seconds = measure_median(
            lambda command=command: measure_command(JUDGE_EXECUTABLE, command), 15
        )
        yield build_ratio_row(f"judge {command}", seconds, pytest_seconds, "pytest", 0.4)

    def measure_check(sandbox: str, is_correct: bool, pause_seconds: float = 0.05) -> float:
        pairs = zip(context.learner_directories, context.expected_passes, strict=True)
        files = (
            directory / synthetic.FILE_NAME
            for directory, expected_pass in pairs
            if expected_pass == is_correct
        )
        options = ["--sandbox", sandbox]
        return measure_median(
            lambda: measure_command(
                JUDGE_EXECUTABLE,
                "check",
                next(files),
                *options,
                allowed_exit_codes=(not is_correct,),
            ),
            15,
            pause_seconds,
        )

    yield build_ratio_row(
        "judge check, native", measure_check("native", True), pytest_seconds, "pytest", 0.5
    )
    yield build_ratio_row(
        "  a wrong file, diagnosed", measure_check("native", False), pytest_seconds, "pytest", 0.7
    )
    docker_run_command = peers.build_docker_run_command()
    docker_run_seconds = measure_median(
        lambda: measure_command(*docker_run_command, "-c", "import numpy"), 9, 0.2
    )
    yield ResultRow("docker run that imports numpy", format_duration(docker_run_seconds))
    yield build_ratio_row(
        "judge check, Docker",
        measure_check("docker", True, 0.2),
        docker_run_seconds,
        "docker run",
        2,
    )
    yield build_ratio_row(
        "  a wrong file, diagnosed",
        measure_check("docker", False, 0.2),
        docker_run_seconds,
        "docker run",
        2,
    )
    seconds = _measure_watch_latency(context)
    yield ResultRow(
        "judge check --watch, save to verdict",
        format_duration(seconds),
        "",
        "under 50 ms",
        seconds < 0.05,
    )


def _measure_watch_latency(context: BenchmarkContext) -> float:
    """Measure save-to-verdict latency in Docker, including the polling delay."""
    submission_path, sources = (
        context.create_directory() / synthetic.FILE_NAME,
        iter(context.sources),
    )
    submission_path.write_text(next(sources))
    command = [JUDGE_EXECUTABLE, "check", submission_path, "--sandbox", "docker", "--watch"]
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=ENVIRONMENT, **streams) as process:

        def wait_for_verdict() -> None:
            next(line for line in process.stderr if line.startswith(b"Watching"))

        try:
            wait_for_verdict()
            return measure_median(
                lambda: (submission_path.write_text(next(sources)), wait_for_verdict()), 40, 0.033
            )
        finally:
            process.kill()
