"""Grade a site's submissions on Dask workers, one task each.

The site's queue decides what runs when, so a task must start as soon as it is sent. It is pinned
to the least loaded worker, and it leaves Dask's thread pool, where it could block the next task.
"""

import contextlib
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from distributed import get_worker, secede

from judge.cluster.coordinator import WORKER_TIMEOUT_SECONDS, ClusterGrader
from judge.errors import InputError, SandboxError, SpecError
from judge.execution.time_budget import (
    TimeBudget,
    TimeBudgetExceeded,
    current_budget,
    limit_sandbox_time,
)
from judge.grading.grade import build_ungraded_result
from judge.grading.grader import Grader
from judge.results import Result, Versions
from judge.spec.model import Challenge
from judge.submission.program import Submission

REFRESH_SECONDS = 1  # between requests for the list of workers
MAX_LOST_WORKERS = 2  # for one submission, after which it is ungraded

T = TypeVar("T")


class _WorkerLostError(SandboxError):
    pass


class ClusterSiteGrader(Grader):
    """Only submissions go to the cluster. Lessons and challenge validation run locally."""

    def __init__(
        self,
        address: str,
        certificate_directory: Path | None,
        sandbox: str,
        print_message: Callable[[str], None],
    ) -> None:
        super().__init__(sandbox)
        self._connect = partial(
            ClusterGrader, address, certificate_directory, print_message=print_message
        )
        self._cluster = self._connect(sandbox)
        self._connection_lock, self._load_lock = threading.Lock(), threading.Lock()
        self._scheduler_info: dict[str, Any] = {}
        self._scheduler_id: str | None = None  # of the scheduler that has the plugins
        self._refresh_time = -math.inf
        self._task_counts: Counter[str] = Counter()  # by worker address
        self._long_task_counts: Counter[str] = Counter()
        try:
            self._cluster_backend_name = self._cluster.backend_name
            self._list_workers()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._cluster.__exit__()
        super().close()

    @property
    def backend_name(self) -> str:
        return self._cluster_backend_name

    def get_versions(self, challenge: Challenge) -> Versions:
        return self._cluster.get_versions(challenge)

    def warm_up(self, challenge: Challenge | None = None) -> None:
        """Send `challenge` to the workers in the background, so that no page waits for them."""

        def register_plugin(challenge: Challenge) -> None:
            with contextlib.suppress(Exception):  # grading reports it
                self._get_plugin_name(challenge)

        if challenge and not self._connection_lock.locked():
            threading.Thread(target=register_plugin, args=[challenge], daemon=True).start()

    def grade_submission(
        self, challenge: Challenge, submission: Submission, visible_only: bool = False
    ) -> Result:
        task = partial(Grader.grade_submission, submission=submission, visible_only=visible_only)
        try:
            return self.run_task(challenge, task)
        except SandboxError as error:
            return build_ungraded_result(challenge, submission, "ungraded", str(error))

    def run_task(self, challenge: Challenge, task: Callable[[Grader, Challenge], T]) -> T:
        """Call `task` on a worker, under the time budget. Raises SandboxError if that fails."""
        budget = current_budget.get() or TimeBudget(math.inf)
        for _ in range(MAX_LOST_WORKERS + 1):
            try:
                values, used_seconds = self._submit_task(challenge, task, budget.remaining_seconds)
            except (SpecError, InputError):
                raise
            except Exception as error:  # Dask's errors share no base class
                reason = f"The cluster failed: {error}"
                if isinstance(error, _WorkerLostError):
                    continue
                break
            if not values:
                raise TimeBudgetExceeded
            budget.used_seconds += used_seconds
            return values[0]
        raise SandboxError(reason)

    def _submit_task(
        self, challenge: Challenge, task: Callable[[Grader, Challenge], T], seconds: float
    ) -> tuple[list[T], float]:
        name = self._get_plugin_name(challenge)
        with self._reserve_worker(name, is_long=seconds == math.inf) as address:
            future = self._cluster.client.submit(
                _run_on_worker,
                *(name, task, seconds),
                workers=[address],
                pure=False,
            )
            while True:
                with contextlib.suppress(TimeoutError):
                    return future.result(REFRESH_SECONDS)  # type: ignore[no-any-return]
                if address not in self._list_workers():
                    future.cancel()
                    raise _WorkerLostError(f"the worker at {address} disconnected.")

    def _get_plugin_name(self, challenge: Challenge) -> str:
        with self._connection_lock:
            if not self._is_connected():
                cluster = self._connect(self._cluster_backend_name)
                cluster.backend_name = self._cluster_backend_name
                self._cluster, previous_cluster = cluster, self._cluster
                previous_cluster.client.close()
                self._scheduler_id = None
                self._list_workers(max_age_seconds=0)
            return self._cluster.get_plugin_name(challenge)

    def _is_connected(self) -> bool:
        """False too if Dask has reconnected to a restarted scheduler, which has no plugins."""
        if self._cluster.client.status != "running":
            return False
        self._list_workers()
        return bool(self._scheduler_info["id"] == self._scheduler_id)

    def _list_workers(self, max_age_seconds: float = REFRESH_SECONDS) -> dict[str, Any]:
        if time.monotonic() >= self._refresh_time + max_age_seconds:
            self._scheduler_info = info = self._cluster.client.scheduler_info(n_workers=-1)
            self._scheduler_id = self._scheduler_id or info["id"]
            self._refresh_time = time.monotonic()
            self.jobs = sum(worker["nthreads"] for worker in info["workers"].values()) or 1
        return dict(self._scheduler_info["workers"])

    def _wait_for_workers(self, name: str) -> dict[str, int]:
        """Return the sandbox count of each worker that accepted the plugin `name`."""
        deadline, workers = time.monotonic() + WORKER_TIMEOUT_SECONDS, self._list_workers()
        while True:
            if sandbox_counts := {
                address: worker["nthreads"]
                for address, worker in workers.items()
                if worker["resources"].get(name)
            }:
                return sandbox_counts
            if time.monotonic() > deadline:
                raise SandboxError("it has no eligible worker.")
            if not self._is_connected():
                raise _WorkerLostError("its scheduler disconnected.")
            time.sleep(0.1)
            workers = self._list_workers(max_age_seconds=0.1)

    @contextlib.contextmanager
    def _reserve_worker(self, name: str, is_long: bool) -> Iterator[str]:
        """Spread long tasks evenly, so that each worker keeps its spare sandbox for short ones."""
        sandbox_counts = self._wait_for_workers(name)

        def compute_load(address: str) -> tuple[float, float]:
            long_count = self._long_task_counts[address] if is_long else 0
            size = sandbox_counts[address]
            return long_count / size, self._task_counts[address] / size

        with self._load_lock:
            address = min(sandbox_counts, key=compute_load)
            self._task_counts[address] += 1
            self._long_task_counts[address] += is_long
        try:
            yield address
        finally:
            with self._load_lock:
                self._task_counts[address] -= 1
                self._long_task_counts[address] -= is_long


def _run_on_worker(
    name: str, task: Callable[[Grader, Challenge], T], budget_seconds: float
) -> tuple[list[T], float]:
    """Return the task's value in a list, empty if it exceeds `budget_seconds`, and its time."""
    plugin: Any = get_worker().plugins[name]
    secede()
    with limit_sandbox_time(budget_seconds) as budget:
        try:
            values = [task(plugin.grader, plugin.challenge)]
        except TimeBudgetExceeded:
            values = []
    return values, budget.used_seconds
