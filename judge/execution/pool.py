"""Warm sandboxes for one set of packages, each running one job at a time."""

import contextlib
import queue
import threading
import time
from collections.abc import Callable, Sequence

from judge.errors import JudgeError, SandboxError
from judge.execution.base import Sandbox
from judge.execution.time_budget import run_within_budget
from sandbox.wire.protocol import Report, Step

_MAX_CONSECUTIVE_FAILURES = 6  # after this many, jobs fail immediately for _COOLDOWN_SECONDS
_COOLDOWN_SECONDS = 5


class SandboxPool:
    def __init__(self, start_sandbox: Callable[[], Sandbox], slot_count: int) -> None:
        self._create_sandbox = start_sandbox
        # None is an empty slot. LIFO order prefers a running sandbox to an empty slot.
        self._slots: queue.LifoQueue[Sandbox | None] = queue.LifoQueue()
        for _ in range(slot_count):
            self._slots.put(None)
        self._running_sandboxes: set[Sandbox] = set()
        self._startup_threads: list[threading.Thread] = []
        self._lock = threading.Lock()
        self._is_closed = False
        self._failure_count, self._last_failure_time, self._last_error_message = 0, 0.0, ""

    def warm_up(self) -> None:
        """Start a sandbox in every free slot, in the background."""
        slots = []
        with contextlib.suppress(queue.Empty):
            while True:
                slots.append(self._slots.get_nowait())
        for slot in slots:
            if slot:
                self._slots.put(slot)
            else:
                self._startup_threads.append(thread := threading.Thread(target=self._fill_slot))
                thread.start()

    def _fill_slot(self) -> None:
        sandbox = None
        try:
            with contextlib.suppress(JudgeError, OSError):  # the first job retries and reports it
                sandbox = self._start_sandbox()
        finally:
            self._slots.put(sandbox)

    def _start_sandbox(self) -> Sandbox:
        if not self._is_closed:
            sandbox = self._create_sandbox()
            with self._lock:
                if not self._is_closed:
                    self._running_sandboxes.add(sandbox)
                    return sandbox
            sandbox.close()
        raise SandboxError("The judge is stopping.")

    def run_job(self, steps: Sequence[Step]) -> list[Report]:
        """Run `steps`. After a SandboxError, retry once in a new sandbox."""
        if (
            self._failure_count >= _MAX_CONSECUTIVE_FAILURES
            and time.monotonic() < self._last_failure_time + _COOLDOWN_SECONDS
        ):
            raise SandboxError(self._last_error_message)
        sandbox = self._slots.get()
        try:
            for _ in range(2):
                try:
                    sandbox = sandbox or self._start_sandbox()
                    reports = run_within_budget(sandbox.run_job, steps)
                except SandboxError as error:
                    self._running_sandboxes.discard(sandbox)
                    sandbox = None
                    self._failure_count += 1
                    self._last_failure_time, self._last_error_message = time.monotonic(), str(error)
                else:
                    self._failure_count = 0
                    return reports
            raise SandboxError(self._last_error_message)
        finally:
            self._slots.put(sandbox)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        for thread in self._startup_threads:
            thread.join()
        for sandbox in list(self._running_sandboxes):
            sandbox.close()
