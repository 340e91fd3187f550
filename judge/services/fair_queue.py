"""The site's job queue: lanes keep short jobs fast, and fair queuing orders each lane.

A job first runs for one time slice. If it needs more, it is aborted and later rerun from its start
in the long lane. Jobs without a slice share a limited number of long slots, so they never occupy
every sandbox. A job that finds a long slot unused takes it at once, and so runs only once.
During a burst of short jobs, the other lanes are postponed, so that the short ones get every core.
"""

import heapq
import itertools
import math
import statistics
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from enum import Enum, auto
from typing import Any, NamedTuple, TypeVar

from judge.execution.time_budget import TimeBudgetExceeded, limit_sandbox_time

MIN_SLICE_SECONDS, MAX_SLICE_SECONDS = 0.1, 1.0
BURST_JOB_COUNT = 5  # SHORT jobs added in the last second, for each sandbox
MAX_POSTPONEMENT_SECONDS = 20.0
USAGE_SAMPLE_COUNT = 15
MIN_SANDBOX_COUNT = 2  # one long slot, and one sandbox that long jobs cannot take

T = TypeVar("T")


class Lane(Enum):
    SHORT = auto()  # a user is waiting for the result
    DEFERRED = auto()  # has a slice too, but starts only when no SHORT job can
    LONG = auto()  # needs a long slot
    BACKGROUND = auto()  # optional work: needs a long slot, and starts when no other job can


class JobFuture(Future[T]):
    def __init__(self) -> None:
        super().__init__()
        self.demotion: Future[None] = Future()  # done once the job has moved to the long lane


class _Job(NamedTuple):
    owner: Hashable
    function: Callable[[], Any]
    future: JobFuture[Any]
    category: Hashable
    queue_time: float


class _FairLane:
    """Start-time fair queuing: the owner who has used the least time runs next, one job at once."""

    def __init__(self) -> None:
        self.jobs_by_owner: dict[Hashable, deque[_Job]] = {}  # while queued or running
        self.ready_owners: list[tuple[float, int, Hashable]] = []  # heap; no running job
        self._virtual_times: dict[Hashable, float] = {}
        self._virtual_time = 0.0
        self._sequence_numbers = itertools.count()

    def push_job(self, job: _Job) -> None:
        if job.owner not in self.jobs_by_owner:
            self.jobs_by_owner[job.owner] = deque()
            self._schedule_owner(job.owner)
        self.jobs_by_owner[job.owner].append(job)

    def get_next_job(self) -> _Job:
        return self.jobs_by_owner[self.ready_owners[0][2]][0]

    def pop_job(self) -> _Job:
        self._virtual_time, _, owner = heapq.heappop(self.ready_owners)
        self._virtual_times[owner] = self._virtual_time
        return self.jobs_by_owner[owner].popleft()

    def finish_job(self, owner: Hashable, elapsed_seconds: float) -> None:
        self._virtual_times[owner] += elapsed_seconds
        if self.jobs_by_owner[owner]:
            self._schedule_owner(owner)
        else:
            del self.jobs_by_owner[owner]

    def _schedule_owner(self, owner: Hashable) -> None:
        # Idle time earns no credit.
        virtual_start = max(self._virtual_times.get(owner, 0.0), self._virtual_time)
        heapq.heappush(self.ready_owners, (virtual_start, next(self._sequence_numbers), owner))


class FairQueue:
    def __init__(self, sandbox_count: int) -> None:
        self.waiting_count = 0
        self.closed = False
        self._lanes = {lane: _FairLane() for lane in Lane}
        self._long_slot_count = self._long_job_count = self._started_worker_count = 0
        self._arrival_times: deque[float] = deque()  # of the latest SHORT jobs
        self._usage_samples: defaultdict[Hashable, deque[float]] = defaultdict(
            lambda: deque(maxlen=USAGE_SAMPLE_COUNT)
        )
        self._condition = threading.Condition()
        self.set_sandbox_count(sandbox_count)

    @property
    def owner_count(self) -> int:
        """Owners with a SHORT job. A new owner waits for at most one job of each."""
        return len(self._lanes[Lane.SHORT].jobs_by_owner)

    def set_sandbox_count(self, sandbox_count: int) -> None:
        """Reserve a quarter of the sandboxes, and at least one, for jobs with a slice."""
        sandbox_count = max(sandbox_count, MIN_SANDBOX_COUNT)
        reserved_count = max(1, sandbox_count // 4)
        with self._condition:
            self._long_slot_count = sandbox_count - reserved_count
            self._arrival_times = deque(self._arrival_times, BURST_JOB_COUNT * sandbox_count)
            # A second thread per reserved sandbox scores and stores while the first executes.
            while self._started_worker_count < sandbox_count + reserved_count:
                self._started_worker_count += 1
                threading.Thread(target=self._run_worker, name="grading", daemon=True).start()
            self._condition.notify_all()

    def add_job(
        self,
        owner: Hashable,
        function: Callable[[], T],
        category: Hashable = None,
        lane: Lane = Lane.SHORT,
    ) -> JobFuture[T]:
        """Queue `function`, which must have no side effect before its last sandbox job ends.

        Jobs of one `category` have similar run times, from which their slice is computed. A job
        without a category must run only trusted code, because it is never aborted.
        """
        future: JobFuture[T] = JobFuture()
        with self._condition:
            now = time.monotonic()
            if lane is Lane.SHORT:
                self._arrival_times.append(now)
            self._push_job(lane, _Job(owner, function, future, category, now))
        return future

    def close(self) -> None:
        """Start no more jobs. Queued submissions are already stored in the gradebook."""
        with self._condition:
            self.closed = True
            self._condition.notify_all()

    def _push_job(self, lane: Lane, job: _Job) -> None:
        self._lanes[lane].push_job(job)
        self.waiting_count += 1
        self._condition.notify()

    def _has_free_long_slot(self) -> bool:
        return self._long_job_count < self._long_slot_count

    def _get_burst_end_time(self) -> float:
        is_full = len(self._arrival_times) == self._arrival_times.maxlen
        return self._arrival_times[0] + 1 if is_full else -math.inf

    def _get_start_time(self, lane: Lane) -> float:
        """Return the earliest time at which the lane's next job may start."""
        if lane is Lane.SHORT:
            return -math.inf
        queue_time = self._lanes[lane].get_next_job().queue_time
        return min(self._get_burst_end_time(), queue_time + MAX_POSTPONEMENT_SECONDS)

    def _wait_for_lane(self) -> Lane | None:
        """Return the first lane whose next job may start, or None once the queue is closed."""
        while not self.closed:
            lanes = [Lane.SHORT, Lane.DEFERRED]
            if self._has_free_long_slot():
                lanes = [Lane.LONG, *lanes, Lane.BACKGROUND]
            now, delays = time.monotonic(), []
            for lane in lanes:
                if self._lanes[lane].ready_owners:
                    if (delay := self._get_start_time(lane) - now) <= 0:
                        self._condition.notify()  # another worker takes over this one's timer
                        return lane
                    delays.append(delay)
            self._condition.wait(min(delays, default=None))
        return None

    def _compute_slice(self, category: Hashable) -> float:
        """Allow twice a typical job's time, unless most jobs would exceed any slice."""
        typical_seconds = statistics.median(self._usage_samples[category] or [0])
        if typical_seconds > MAX_SLICE_SECONDS:
            return MIN_SLICE_SECONDS
        return min(max(2 * typical_seconds, MIN_SLICE_SECONDS), MAX_SLICE_SECONDS)

    def _run_worker(self) -> None:
        while True:
            with self._condition:
                if not (lane := self._wait_for_lane()):
                    return
                job = self._lanes[lane].pop_job()
                self.waiting_count -= 1
                has_long_slot = lane in (Lane.LONG, Lane.BACKGROUND) or (
                    job.category is not None
                    and self._has_free_long_slot()
                    and self._get_burst_end_time() < time.monotonic()
                )
                self._long_job_count += has_long_slot
                has_slice = job.category is not None and not has_long_slot
                seconds = self._compute_slice(job.category) if has_slice else math.inf
            self._run_job(lane, job, seconds, has_long_slot)

    def _run_job(self, lane: Lane, job: _Job, slice_seconds: float, has_long_slot: bool) -> None:
        start_time, is_aborted = time.monotonic(), False
        with limit_sandbox_time(slice_seconds) as budget:
            try:
                job.future.set_result(job.function())
            except TimeBudgetExceeded:
                is_aborted = True
                job.future.demotion.set_result(None)
            except Exception as error:
                job.future.set_exception(error)
        with self._condition:
            self._long_job_count -= has_long_slot
            self._lanes[lane].finish_job(job.owner, time.monotonic() - start_time)
            if is_aborted:
                self._push_job(Lane.LONG, job)
            elif budget.used_seconds and job.category is not None:
                self._usage_samples[job.category].append(budget.used_seconds)
            self._condition.notify()  # both the owner and a long slot may have become free
