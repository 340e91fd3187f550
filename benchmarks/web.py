"""Submit-to-verdict latency of `judge serve`, idle and under load: python -m benchmarks.web

Everything is on loopback. Each submission is distinct, so none is served from a cache, and 30%
are incorrect, so diagnosis runs. The server and this client share the machine. In the burst, some
submissions are infinite loops, and the latency is that of the others.
"""

import math
import random
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import click
import psutil

from benchmarks import measure
from benchmarks.server import SiteClient, read_sign_in_links, run_server
from benchmarks.synthetic import CHALLENGE, INFINITE_LOOP_SOURCE, generate_sources
from judge.storage.gradebook import Gradebook

IDLE_SUBMISSION_COUNT = 100
IDLE_TARGET_SECONDS = 0.050  # median
BURST_TARGET_SECONDS = 1.0  # 95th percentile
LEARNER_PAGES = [
    "/challenges",
    *(f"/c/{CHALLENGE}/{suffix}" for suffix in ("lesson/1", "steps", "code")),
]
STAFF_PAGES = ["/staff", "/staff/report", "/staff/exports/grades"]


def measure_submission(
    client: SiteClient, labelled_source: tuple[str, bool], scheduled_time: float
) -> float:
    """Return seconds from `scheduled_time` to the verdict, including any client-side delay."""
    time.sleep(max(0, scheduled_time - time.perf_counter()))
    source, is_correct = labelled_source
    verdict = client.submit(CHALLENGE, source)
    seconds = time.perf_counter() - scheduled_time
    # While results are held, the verdict covers the visible cases, which a wrong program may pass.
    allowed_statuses = ["passed" if is_correct else "failed"]
    allowed_statuses += ["passed"] if "visible cases only" in verdict else []
    if not any(f'class="verdict {status}"' in verdict for status in allowed_statuses):
        raise RuntimeError(f"an unexpected verdict: {verdict[:500]}")
    return seconds


def measure_idle_latencies(
    clients: list[SiteClient], labelled_sources: list[tuple[str, bool]]
) -> list[float]:
    latencies = []
    for index, labelled_source in enumerate(labelled_sources):
        client = clients[index % len(clients)]
        latencies.append(measure_submission(client, labelled_source, time.perf_counter() + 0.02))
        client.disconnect()
    return latencies


def submit_infinite_loop(client: SiteClient, scheduled_time: float, stop_event: Event) -> None:
    time.sleep(max(0, scheduled_time - time.perf_counter()))
    source = f"{INFINITE_LOOP_SOURCE}start_time = {scheduled_time}\n"  # distinct, so not cached
    client.poll_until_done(*client.post(f"/c/{CHALLENGE}/submit", code=source), stop_event)


def measure_burst_latencies(
    clients: list[SiteClient],
    labelled_sources: list[tuple[str, bool]],
    seconds: float,
    loop_count: int,
) -> list[float]:
    """Every client submits once, at a random time, and stays connected like a browser.

    The first `loop_count` submit an infinite loop, and poll until the others have their verdicts.
    """
    rng, start_time, stop_event = random.Random(1), time.perf_counter() + 1, Event()
    tasks = [
        (client, labelled_source, start_time + rng.uniform(0, seconds))
        for client, labelled_source in zip(clients, labelled_sources, strict=True)
    ]
    with ThreadPoolExecutor(len(clients)) as pool:
        loop_jobs = [
            pool.submit(submit_infinite_loop, client, scheduled_time, stop_event)
            for client, _, scheduled_time in tasks[:loop_count]
        ]
        try:
            latencies = list(pool.map(lambda task: measure_submission(*task), tasks[loop_count:]))
        finally:
            stop_event.set()
    for job in loop_jobs:
        job.result()
    return latencies


def wait_for_results(gradebook: Gradebook, allowed_pending_count: int) -> None:
    """Return once the number of attempts without a result is allowed or has stopped falling."""
    previous_count, pending_count = math.inf, len(gradebook.get_pending_attempts())
    while allowed_pending_count < pending_count < previous_count:
        time.sleep(2)
        previous_count, pending_count = pending_count, len(gradebook.get_pending_attempts())


def measure_page_load(client: SiteClient, path: str) -> float:
    def load_page() -> None:
        if (status := client.get(path, fragment=False)[0]) != 200:
            raise RuntimeError(f"{path} returned status {status}")

    return measure.measure_median(load_page, 5)


@click.command()
@click.option("--sandbox", type=click.Choice(["docker", "native"]), default="docker")
@click.option("--learners", type=click.IntRange(10, 2000), default=500)
@click.option("--seconds", type=click.FloatRange(0, 60), default=10.0)
@click.option("--loops", "loop_percent", type=click.FloatRange(0, 50), default=5.0, help="Percent.")
@click.option(
    "--release",
    type=click.Choice(["never", "immediately"]),
    default="never",
    help="While results are held, each submission also has a run of its visible cases.",
)
def main(sandbox: str, learners: int, seconds: float, loop_percent: float, release: str) -> None:
    loop_count = round(learners * loop_percent / 100)
    labelled_sources = generate_sources(10 + IDLE_SUBMISSION_COUNT + learners)
    with tempfile.TemporaryDirectory() as directory:
        output_directory, roster = Path(directory, "grades"), Path(directory, "roster.csv")
        roster.write_text("ID\n" + "".join(f"learner{index}\n" for index in range(learners)))
        (policy := Path(directory, "policy.yaml")).write_text(f"release: {release}\n")
        options = ["--roster", roster, "--policy", policy, "--out", output_directory]
        with (
            run_server("-c", CHALLENGE, *options, "--sandbox", sandbox) as site,
            Gradebook(output_directory) as gradebook,
        ):
            clients = []
            for link in read_sign_in_links(output_directory).values():
                clients.append(SiteClient(link))
                clients[-1].disconnect()
            measure_idle_latencies(clients, labelled_sources[:10])  # the sandboxes start
            idle_latencies = measure_idle_latencies(clients, labelled_sources[10:-learners])
            server = psutil.Process(site.process.pid)
            start_cpu_seconds = sum(server.cpu_times()[:2])
            burst_latencies = measure_burst_latencies(
                clients, labelled_sources[-learners:], seconds, loop_count
            )
            wait_for_results(gradebook, loop_count)
            cpu_seconds = sum(server.cpu_times()[:2]) - start_cpu_seconds
            learner, staff = clients[0], SiteClient(site.link)
            page_latencies = {path: measure_page_load(learner, path) for path in LEARNER_PAGES}
            page_latencies |= {path: measure_page_load(staff, path) for path in STAFF_PAGES}
            lost_count = len(labelled_sources) - len(gradebook.get_attempts())
            ungraded_count = sum(
                INFINITE_LOOP_SOURCE.encode()
                not in b"".join(gradebook.read_files(attempt.id).values())
                for attempt in gradebook.get_pending_attempts()
            )

    median_latency, p95_latency = (
        statistics.median(idle_latencies),
        statistics.quantiles(burst_latencies, n=20)[-1],
    )
    targets_met = [
        median_latency < IDLE_TARGET_SECONDS,
        p95_latency < BURST_TARGET_SECONDS and not lost_count and not ungraded_count,
    ]
    status_labels = ["met" if target else "MISSED" for target in targets_met]
    print(f"Submit to verdict, {sandbox} sandbox, release: {release}")
    print(
        f"  idle: median {median_latency * 1000:.0f} ms, "
        f"slowest {max(idle_latencies) * 1000:.0f} ms "
        f"(target: median under {IDLE_TARGET_SECONDS * 1000:.0f} ms, {status_labels[0]})"
    )
    print(
        f"  {learners} learners in {seconds:g} s, {loop_count} with an infinite loop: "
        f"95% of the others within {p95_latency:.2f} s, "
        f"median {statistics.median(burst_latencies):.2f} s, "
        f"{lost_count} lost, {ungraded_count} not graded "
        f"(target: 95% within {BURST_TARGET_SECONDS:g} s and none lost, {status_labels[1]})"
    )
    print(f"  the server process used {cpu_seconds / learners * 1000:.0f} ms of CPU per submission")
    for path, latency in page_latencies.items():
        print(f"  {path}: {measure.format_duration(latency)}")
    sys.exit(0 if all(targets_met) else 1)


if __name__ == "__main__":
    main()
