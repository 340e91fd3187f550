import threading
import time

import pytest

from judge.services import fair_queue
from judge.services.fair_queue import FairQueue, Lane


def block_worker(queue, owner, lane=Lane.LONG):
    """Occupy a worker, by default with the only long slot, until the returned event is set."""
    started_event, release_event = threading.Event(), threading.Event()
    queue.add_job(owner, lambda: (started_event.set(), release_event.wait(60)), lane=lane)
    assert started_event.wait(10)
    return release_event


def test_backlog_of_slow_owner_runs_after_other_owners():
    queue, execution_order = FairQueue(1), []
    release_event = block_worker(queue, "slow")
    owners = ["slow"] * 3 + ["ada", "ben", "cy"]
    jobs = [
        queue.add_job(owner, lambda owner=owner: execution_order.append(owner), lane=Lane.LONG)
        for owner in owners
    ]
    assert queue.waiting_count == 6
    release_event.set()
    for job in jobs:
        job.result(10)
    assert execution_order == ["ada", "ben", "cy", "slow", "slow", "slow"]
    queue.close()


def test_scheduling_balances_elapsed_time_not_job_count():
    queue, execution_order = FairQueue(1), []
    release_event = block_worker(queue, "slow")
    jobs = [
        queue.add_job(owner, lambda owner=owner: execution_order.append(owner), lane=Lane.LONG)
        for owner in ["slow"] + ["ada"] * 3
    ]
    time.sleep(0.3)
    release_event.set()
    for job in jobs:
        job.result(10)
    assert execution_order == ["ada", "ada", "ada", "slow"]
    queue.close()


def test_owner_uses_at_most_one_worker():
    queue = FairQueue(2)
    release_event = block_worker(queue, "slow", Lane.SHORT)
    second_job = queue.add_job("slow", lambda: "second")
    assert queue.add_job("ada", lambda: "graded").result(10) == "graded"
    assert not second_job.done()
    release_event.set()
    assert second_job.result(10) == "second"
    queue.close()


def test_worker_survives_job_exception():
    queue = FairQueue(1)
    with pytest.raises(ZeroDivisionError):
        queue.add_job("ada", lambda: 1 / 0).result(10)
    assert queue.add_job("ada", lambda: 2).result(10) == 2
    queue.close()


def test_long_jobs_leave_workers_for_short_jobs_and_precede_background_jobs():
    queue, execution_order = FairQueue(2), []
    release_event = block_worker(queue, "slow")
    jobs = [
        queue.add_job(lane, lambda lane=lane: execution_order.append(lane), lane=lane)
        for lane in (Lane.BACKGROUND, Lane.LONG, Lane.DEFERRED)
    ]
    jobs[-1].result(10)
    release_event.set()
    for job in jobs:
        job.result(10)
    assert execution_order == [Lane.DEFERRED, Lane.LONG, Lane.BACKGROUND]
    queue.close()


def test_deferred_job_starts_after_short_jobs():
    queue, execution_order = FairQueue(2), []
    release_events = [block_worker(queue, owner, Lane.SHORT) for owner in range(3)]
    jobs = [
        queue.add_job(lane, lambda lane=lane: execution_order.append(lane), lane=lane)
        for lane in (Lane.DEFERRED, Lane.SHORT)
    ]
    release_events[0].set()
    jobs[0].result(10)
    assert execution_order == [Lane.SHORT, Lane.DEFERRED]
    for release_event in release_events:
        release_event.set()
    queue.close()


@pytest.mark.parametrize("lane", [Lane.DEFERRED, Lane.LONG, Lane.BACKGROUND])
def test_burst_postpones_other_lanes_until_it_ends(lane):
    queue, start_time = FairQueue(2), time.monotonic()
    for owner in range(10):
        queue.add_job(owner, time.monotonic)
    assert queue.add_job("slow", time.monotonic, lane=lane).result(10) >= start_time + 1
    queue.close()


def test_endless_burst_does_not_starve_the_long_lane(monkeypatch):
    monkeypatch.setattr(fair_queue, "MAX_POSTPONEMENT_SECONDS", 0.2)
    queue, deadline = FairQueue(2), time.monotonic() + 10
    for owner in range(10):
        queue.add_job(owner, time.monotonic)
    long_job = queue.add_job("slow", time.monotonic, lane=Lane.LONG)
    while not long_job.done():
        assert time.monotonic() < deadline
        queue.add_job("ada", time.monotonic)
        time.sleep(0.01)
    queue.close()
