"""End-to-end timings of `judge grade` on a class."""

from collections.abc import Iterator

from benchmarks import fork_baseline, peers, synthetic
from benchmarks.context import BenchmarkContext
from benchmarks.measure import ResultRow, build_ratio_row, build_speedup_row, format_duration
from judge.spec.catalog import find_challenge


def _compare_with_pytest(
    context: BenchmarkContext, class_size: int, seconds: float, target: float
) -> ResultRow:
    throughput = context.pytest_throughput
    return build_speedup_row(
        f"{class_size:,} submissions",
        seconds,
        class_size / throughput,
        f"pytest ({throughput:.2f} per second)",
        target,
    )


def measure_class(context: BenchmarkContext) -> Iterator[ResultRow]:
    seconds, peak_megabytes, *_ = context.class_measurement
    yield _compare_with_pytest(context, 1000, seconds, 60)
    fork_seconds = fork_baseline.measure_seconds(
        find_challenge(synthetic.CHALLENGE), context.class_directory, context.create_directory()
    )
    speedup = 1000 / context.pytest_throughput / fork_seconds
    yield fork_baseline.build_row(fork_seconds, seconds, f"{speedup:.1f} x the rate of pytest")
    yield ResultRow(
        "  the judge's memory", f"{peak_megabytes:.0f} MB", "", "under 200 MB", peak_megabytes < 200
    )


def compare_with_peers(context: BenchmarkContext) -> Iterator[ResultRow]:
    judge_throughput = 1000 / context.class_measurement.seconds
    yield ResultRow("1,000 submissions", f"{judge_throughput:.0f} per second")
    peer_graders = [
        (
            "a container per submission",
            peers.create_container_grader(context.peer_directory),
            40,
        ),
        (
            "otter check per submission",
            peers.create_otter_grader(
                context.create_directory(), context.peer_directory, context.case_count
            ),
            10,
        ),
        (
            "nbgrader validate per submission",
            peers.create_nbgrader_grader(
                context.create_directory(), context.peer_directory, context.case_count
            ),
            10,
        ),
    ]
    for name, peer, sample_size in peer_graders:
        if peer is None:
            yield ResultRow(f"  {name}", "not installed")
            continue
        peer_throughput = peers.measure_throughput(
            peer, context.learner_directories[:sample_size], context.expected_passes
        )
        speedup = judge_throughput / peer_throughput
        yield ResultRow(
            f"  {name}",
            f"{peer_throughput:.2f} per second",
            f"judge is {speedup:.0f} x",
            "at least 50",
            speedup >= 50,
        )


def measure_canvas_download(context: BenchmarkContext) -> Iterator[ResultRow]:
    baseline_seconds = context.class_measurement.seconds
    download, roster = synthetic.write_canvas_download(context.create_directory(), context.sources)
    options = ["--roster", roster, "--pages", "--feedback-zip"]
    seconds = context.measure_median_grading(download, *options).seconds
    yield build_ratio_row(
        "1,000 from Canvas, every output", seconds, baseline_seconds, "the directory", 1.5
    )
    rerun_seconds = context.measure_grading(
        download, *options, output_directory=context.output_directory
    ).seconds
    yield ResultRow(
        "  again, nothing changed",
        format_duration(rerun_seconds),
        "",
        "under 1.5 s",
        rerun_seconds < 1.5,
    )


def measure_scaling(context: BenchmarkContext) -> Iterator[ResultRow]:
    baseline_seconds = context.class_measurement.seconds
    sources = [source for source, _ in synthetic.generate_sources(10_000)]
    measurement = context.measure_grading(
        synthetic.write_class_directory(context.create_directory(), sources)
    )
    yield _compare_with_pytest(context, 10_000, measurement.seconds, 75)
    yield build_ratio_row("  against 1,000", measurement.seconds, baseline_seconds, "1,000", 11)
    yield ResultRow(
        "  the judge's memory",
        f"{measurement.peak_megabytes:.0f} MB",
        "",
        "under 400 MB",
        measurement.peak_megabytes < 400,
    )
