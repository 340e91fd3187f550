"""Page and export times of a course site with a full term stored: python -m benchmarks.term

The learners are invented. Their attempts repeat a few dozen graded programs, and a tenth are late.
Pages are found by following links, as a learner and as the instructor. Each is timed on its first
request, and then after each of three new submissions, which invalidate the site's caches.
"""

import html
import random
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import click
import psutil
from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks import measure
from benchmarks.server import SiteClient, read_sign_in_links, run_server
from benchmarks.synthetic import CHALLENGE, FILE_NAME, generate_sources
from judge.course.model import Attempt, Submitter
from judge.grading.grader import Grader
from judge.spec.catalog import find_challenge
from judge.storage.database import Database
from judge.storage.records import NewResult
from judge.submission.program import Submission

PAGE_TARGET_SECONDS, EXPORT_TARGET_SECONDS = 0.3, 5.0
ATTEMPT_COUNT = 3  # for each learner and assignment
PROGRAM_COUNT = 60
REPEAT_COUNT = 3
DOWNLOAD_PATH = re.compile(r"/exports?/")


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float

    def __str__(self) -> str:
        return f"{self.seconds * 1000:.0f} ({self.cpu_seconds * 1000:.0f})"


def write_course(directory: Path, learners: list[str], deadlines: dict[str, datetime]) -> Path:
    roster_rows = [
        f"{learner},Invented Learner {index},S{index % 20}\n"
        for index, learner in enumerate(learners)
    ]
    (directory / "roster.csv").write_text("id,name,section\n" + "".join(roster_rows))
    assignments = [
        f"  {name}: {{category: homework, challenges: [{CHALLENGE}], "
        f"deadline: '{deadline:%Y-%m-%d %H:%M}', penalty: {{per_day: 10%}}}}\n"
        for name, deadline in deadlines.items()
    ]
    (directory / "course.yaml").write_text(
        "format: 1\ntimezone: UTC\nroster: roster.csv\nslip_days: 3\n"
        "categories: {homework: {weight: 100, drop_lowest: 1}}\n"
        "letter_grades: {A: 90, B: 80, C: 70, F: 0}\nassignments:\n" + "".join(assignments)
    )
    return directory / "course.yaml"


def store_term(
    output_directory: Path, sandbox: str, learners: list[str], deadlines: dict[str, datetime]
) -> None:
    challenge, rng = find_challenge(CHALLENGE), random.Random(1)
    submissions = [
        Submission("", {FILE_NAME: source.encode()})
        for source, _ in generate_sources(PROGRAM_COUNT)
    ]
    with Grader(sandbox) as grader:
        versions = grader.get_versions(challenge)
        programs = [
            (
                submission.files,
                grader.grade_submission(challenge, submission),
                grader.compute_cache_key(challenge, submission),
            )
            for submission in submissions
        ]
    with Database(output_directory) as database:
        for name, deadline in deadlines.items():
            entries, results = [], []
            for learner in learners:
                last_time = deadline + timedelta(hours=rng.uniform(-270, 30))
                for index in range(1 - ATTEMPT_COUNT, 1):
                    files, result, cache_key = rng.choice(programs)
                    submitted = min(last_time, datetime.now(UTC)) + timedelta(hours=index)
                    attempt = Attempt(learner, (CHALLENGE,), submitted)
                    entries.append((Submitter(learner, "web"), attempt, files))
                    results.append((result, cache_key, versions))
            gradebook = database.get_gradebook(name)
            gradebook.add_results(
                NewResult(attempt.id, *result)
                for attempt, result in zip(gradebook.add_attempts(entries), results, strict=True)
            )


def create_term(
    directory: Path, sandbox: str, learner_count: int, assignment_count: int
) -> list[object]:
    """Return the command-line options that select the course and its gradebook."""
    learners = [f"learner{index}" for index in range(learner_count)]
    last_deadline = datetime.now(UTC) - timedelta(days=2)
    deadlines = {
        f"hw{number}": last_deadline - timedelta(weeks=assignment_count - number)
        for number in range(1, assignment_count + 1)
    }
    course_path = write_course(directory, learners, deadlines)
    store_term(directory / "grades", sandbox, learners, deadlines)
    return ["--course", course_path, "--out", directory / "grades"]


def measure_request(client: SiteClient, server: psutil.Process, path: str) -> tuple[Timing, str]:
    start_cpu_seconds, start_time = sum(server.cpu_times()[:2]), time.perf_counter()
    status, text = client.get(path, fragment=False)
    seconds = time.perf_counter() - start_time
    if status >= 400:
        raise RuntimeError(f"{path} returned status {status}")
    return Timing(seconds, sum(server.cpu_times()[:2]) - start_cpu_seconds), text


def crawl_pages(
    client: SiteClient,
    server: psutil.Process,
    submit_attempt: Callable[[], None],
    start_path: str,
    prefix: str,
) -> Iterator[tuple[str, Timing, Timing]]:
    """Yield the first and the median later timing of one path for each pattern of links."""
    paths, seen_patterns = [start_path], set()
    for path in paths:
        path = re.sub(r"^/a/hw\d+", prefix, path)
        if (pattern := re.sub(r"\d+|(?<==)[^&]*", "*", path)) in seen_patterns:
            continue
        seen_patterns.add(pattern)
        first_timing, text = measure_request(client, server, path)
        paths += map(html.unescape, re.findall(r'<a [^>]*href="(/[^"#]*)', text))
        later_timings = []
        for _ in range(REPEAT_COUNT):
            submit_attempt()
            later_timings.append(measure_request(client, server, path)[0])
        yield path, first_timing, statistics.median_low(later_timings)


@click.command()
@click.option("--sandbox", type=click.Choice(["docker", "native"]), default="docker")
@click.option("--learners", "learner_count", type=click.IntRange(10, 5000), default=2000)
@click.option("--assignments", "assignment_count", type=click.IntRange(1, 50), default=12)
@click.option("--database", help="The URL of an empty PostgreSQL database.  [default: SQLite]")
def main(sandbox: str, learner_count: int, assignment_count: int, database: str | None) -> None:
    prefix = f"/a/hw{assignment_count}"  # the slowest: its slip days depend on all the others
    table = Table("User", "Request", "First", "Later", "Target", "Met", box=box.MARKDOWN)
    targets_met = []

    def add_row(user: str, label: str, first: Timing, later: Timing, target: float) -> None:
        targets_met.append(max(first.seconds, later.seconds) < target)
        cells = (str(first), str(later), f"{target * 1000:.0f}", "yes" if targets_met[-1] else "NO")
        click.echo(f"{user} {label}: {first}, then {later}", err=True)
        table.add_row(user, label, *cells)

    with tempfile.TemporaryDirectory() as directory:
        output_directory = Path(directory, "grades")
        options = create_term(Path(directory), sandbox, learner_count, assignment_count)
        options += ["--database", database] if database else []
        start_time = time.perf_counter()
        with run_server(*options, "--sandbox", sandbox) as site:
            print(f"The site started in {time.perf_counter() - start_time:.1f} s.")
            links = list(read_sign_in_links(output_directory).values())
            server, sources = psutil.Process(site.process.pid), generate_sources(1000)

            def submit_attempt() -> None:
                client = SiteClient(links[len(sources) % len(links)])
                client.submit(CHALLENGE, sources.pop()[0], prefix)
                client.disconnect()

            for user, link, start_path in [
                ("learner", links[0], "/"),
                ("staff", site.link, "/staff"),
            ]:
                client = SiteClient(link)
                for path, *timings in crawl_pages(
                    client, server, submit_attempt, start_path, prefix
                ):
                    is_download = DOWNLOAD_PATH.search(path)
                    target = EXPORT_TARGET_SECONDS if is_download else PAGE_TARGET_SECONDS
                    add_row(user, path, *timings, target)
            print(f"The site's resident memory is {server.memory_info().rss >> 20} MB.")
        exports = [
            measure.measure_command(measure.JUDGE_EXECUTABLE, "export", *options) for _ in range(2)
        ]
        timings = [Timing(export.seconds, export.cpu_seconds) for export in exports]
        add_row("", "judge export", *timings, EXPORT_TARGET_SECONDS)

    print(f"{learner_count} learners x {assignment_count} assignments x {ATTEMPT_COUNT} attempts")
    print("Milliseconds of wall-clock time (and of CPU time)")
    Console(width=140, markup=False).print(table)
    sys.exit(0 if all(targets_met) else 1)


if __name__ == "__main__":
    main()
