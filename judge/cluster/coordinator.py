"""Grading through a Dask scheduler, behind the same interface as a Grader.

Dask queues the batches and reschedules those of a lost worker. Each batch has one future, which
is read once, so no result is duplicated.
"""

import contextlib
import itertools
import logging
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

from distributed import Client, wait

from judge.cluster import worker_plugin
from judge.cluster.tls import resolve_address_security
from judge.errors import SandboxError, SpecError
from judge.grading.grade import build_ungraded_result
from judge.grading.grader import Grader, GradingTask
from judge.grading.versions import build_versions, compute_result_key, require_packages
from judge.results import Result, Versions
from judge.spec.model import Challenge
from judge.submission.program import Submission

BATCH_SIZE = 8  # submissions per Dask task, to amortize about 1 ms of overhead per task
QUEUED_BATCHES_PER_SANDBOX = 4
WORKER_TIMEOUT_SECONDS = 30  # maximum wait while no eligible worker is connected

T = TypeVar("T")


class ClusterGrader:
    def __init__(
        self,
        address: str,
        certificate_directory: Path | None,
        sandbox: str,
        print_message: Callable[[str], None],
    ) -> None:
        address, security = resolve_address_security(address, certificate_directory)
        for name in ("distributed", "distributed.client"):  # Dask sets each logger's level
            logging.getLogger(name).setLevel(logging.CRITICAL)
        try:
            self.client: Any = Client(address, security=security, timeout=10, set_as_default=False)
        except (OSError, RuntimeError) as error:
            raise SandboxError(
                f"Cannot connect to a scheduler at {address}. Is 'judge cluster scheduler' running "
                f"there, with the same certificates? ({error})"
            ) from error
        self._requested_backend = sandbox
        self._plugin_lock = threading.Lock()
        self._print_message = print_message
        # By the challenge's name and digest, since a site reloads a challenge that was edited.
        self._plugin_names: dict[tuple[str, str], str] = {}  # also the names of the resources
        self._versions: dict[tuple[str, str], Versions] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for name in self._plugin_names.values() if self.client.status == "running" else ():
            with contextlib.suppress(Exception):  # a worker may have disconnected
                self.client.unregister_worker_plugin(name)
        self.client.close()

    @cached_property
    def backend_name(self) -> str:
        """The backend for every submission: `docker` if any worker supports it."""
        with contextlib.suppress(TimeoutError):
            self.client.wait_for_workers(1, timeout=WORKER_TIMEOUT_SECONDS)
        backend_names = self.client.run(
            worker_plugin.detect_backend, self._requested_backend, on_error="ignore"
        ).values()
        if not any(backend_names):
            raise SandboxError("No worker has a sandbox. Start one, or run 'judge doctor' on it.")
        return str(min(filter(None, backend_names)))

    def get_versions(self, challenge: Challenge) -> Versions:
        """Return the local versions, which every worker must match."""
        if (key := (challenge.name, challenge.digest)) not in self._versions:
            packages = require_packages(challenge).versions
            self._versions[key] = build_versions(challenge, packages, self.backend_name)
        return self._versions[key]

    def compute_cache_key(self, challenge: Challenge, submission: Submission) -> str:
        return compute_result_key(self.get_versions(challenge), challenge, submission)

    def get_plugin_name(self, challenge: Challenge) -> str:
        with self._plugin_lock:
            self.warm_up(challenge)
        return self._plugin_names[challenge.name, challenge.digest]

    def warm_up(self, challenge: Challenge | None = None) -> None:
        if challenge is None or (challenge.name, challenge.digest) in self._plugin_names:
            return
        name = f"judge-{os.urandom(8).hex()}"
        plugin = worker_plugin.GraderPlugin(
            name, self.client.id, challenge, self.get_versions(challenge)
        )
        self._plugin_names[challenge.name, challenge.digest] = name
        self.client.register_plugin(plugin, name)
        for worker, reason in self.client.run(
            worker_plugin.get_rejection_reason, name, on_error="ignore"
        ).items():
            if reason:
                self._print_message(f"Rejected the worker at {worker}: {reason}.")
        if not self._count_sandboxes(name):
            raise SandboxError("No worker has the same versions as this machine.")

    def _count_sandboxes(self, name: str) -> int:
        try:
            workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        except Exception:  # the scheduler has disconnected
            return 0
        return int(sum(worker["resources"].get(name, 0) for worker in workers))

    @cached_property
    def jobs(self) -> int:
        return max(1, sum(self.client.nthreads().values()))

    def run_task(self, challenge: Challenge, task: Callable[[Grader, Challenge], T]) -> T:
        """Call `task` on a worker. Raises SandboxError if the cluster fails."""
        name = self.get_plugin_name(challenge)
        try:
            future = self.client.submit(
                worker_plugin.run_task, name, task, resources={name: 1}, pure=False
            )
            while self._count_sandboxes(name):
                with contextlib.suppress(TimeoutError):
                    return future.result(1)  # type: ignore[no-any-return]
        except Exception as error:  # Dask's errors share no base class
            raise SandboxError(f"The cluster failed: {error}") from error
        raise SandboxError("The cluster has no eligible worker.")

    def grade_all(
        self, tasks: Iterable[GradingTask]
    ) -> Iterator[tuple[Challenge, Submission, Result]]:
        batches = _split_into_batches(tasks)
        pending: dict[Any, list[GradingTask]] = {}
        queue_capacity, no_workers_since = QUEUED_BATCHES_PER_SANDBOX, None
        while True:
            for batch in itertools.islice(batches, max(0, queue_capacity - len(pending))):
                pending[self._submit_batch(batch)] = batch
            if not pending:
                return
            with contextlib.suppress(Exception):  # a timeout or a cancelled future
                wait(list(pending), timeout=1, return_when="FIRST_COMPLETED")
            for future in [future for future in pending if future.done()]:
                yield from _collect_results(future, pending.pop(future))
            sandbox_count = min(map(self._count_sandboxes, self._plugin_names.values()))
            queue_capacity = QUEUED_BATCHES_PER_SANDBOX * max(sandbox_count, 1)
            no_workers_since = None if sandbox_count else no_workers_since or time.monotonic()
            is_disconnected = self.client.status != "running"
            if is_disconnected or (
                no_workers_since and time.monotonic() > no_workers_since + WORKER_TIMEOUT_SECONDS
            ):
                for batch in itertools.chain(pending.values(), batches):
                    yield from _build_ungraded_results(batch, "The cluster has no eligible worker.")
                return

    def _submit_batch(self, batch: list[GradingTask]) -> Any:
        challenge = batch[0][0]
        name = self.get_plugin_name(challenge)
        submissions = [submission for _, submission in batch]
        return self.client.submit(
            worker_plugin.grade_batch, name, submissions, resources={name: 1}, pure=False
        )


def _split_into_batches(tasks: Iterable[GradingTask]) -> Iterator[list[GradingTask]]:
    """Yield batches of at most BATCH_SIZE tasks, each for a single challenge."""
    partial_batches: dict[str, list[GradingTask]] = {}
    for task in tasks:
        batch = partial_batches.setdefault(task[0].name, [])
        batch.append(task)
        if len(batch) == BATCH_SIZE:
            yield partial_batches.pop(task[0].name)
    yield from partial_batches.values()


def _collect_results(
    future: Any, batch: list[GradingTask]
) -> list[tuple[Challenge, Submission, Result]]:
    try:
        return [(*task, result) for task, result in zip(batch, future.result(), strict=True)]
    except SpecError:
        raise
    except Exception as error:
        return _build_ungraded_results(batch, f"The cluster failed: {error}")


def _build_ungraded_results(
    batch: list[GradingTask], reason: str
) -> list[tuple[Challenge, Submission, Result]]:
    return [(*task, build_ungraded_result(*task, "ungraded", reason)) for task in batch]
