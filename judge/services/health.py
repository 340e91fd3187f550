"""Probe a site's database and sandbox, at a rate that does not depend on the request count."""

import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path

from judge.errors import SandboxError
from judge.grading.grader import Grader
from judge.spec.loader import build_challenge
from judge.spec.model import SPEC_FILE
from judge.storage.database import Database
from judge.submission.program import Submission

CACHE_SECONDS = 5
TIMEOUT_SECONDS = 5
_PROBE_SPEC = b"""
format: 1
file: probe.py
function: double
cases: [{name: two, args: [2], expect: 4}]
"""
_PROBE_FILES = {"probe.py": b"def double(x):\n    return 2 * x\n"}

logger = logging.getLogger(__name__)


class _Probe:
    """Runs `function` in at most one thread. It fails by raising or by exceeding the timeout."""

    def __init__(self, name: str, function: Callable[[], None]) -> None:
        self._name, self._function = name, function
        self._lock = threading.Lock()
        self._future: Future[bool] = Future()
        self._deadline = self._expiry_time = -math.inf

    def start_if_expired(self) -> None:
        with self._lock:
            if time.monotonic() >= self._expiry_time:
                self._future, self._expiry_time = Future(), math.inf
                self._deadline = time.monotonic() + TIMEOUT_SECONDS
                threading.Thread(target=self._run_function, name="health", daemon=True).start()

    def wait_for_result(self) -> bool:
        try:
            return self._future.result(max(0, self._deadline - time.monotonic()))
        except TimeoutError:
            return False

    def _run_function(self) -> None:
        has_passed = False
        try:
            self._function()
            has_passed = True
        except Exception as error:
            logger.error("The %s health check failed: %s", self._name, error)
        with self._lock:
            self._future.set_result(has_passed)
            self._expiry_time = time.monotonic() + CACHE_SECONDS


class HealthMonitor:
    def __init__(self, database: Database, grader: Grader) -> None:
        self._probes = {
            "database": _Probe("database", database.check_writable),
            "sandbox": _Probe("sandbox", partial(_check_sandbox, grader)),
        }

    def get_status(self) -> dict[str, bool]:
        """Return whether each component works, within TIMEOUT_SECONDS."""
        for probe in self._probes.values():
            probe.start_if_expired()
        return {name: probe.wait_for_result() for name, probe in self._probes.items()}


def _check_sandbox(grader: Grader) -> None:
    challenge = build_challenge(Path("health-check"), {SPEC_FILE: _PROBE_SPEC})
    result = grader.grade_submission(challenge, Submission("health-check", _PROBE_FILES))
    if result.status != "passed":
        raise SandboxError(" ".join([f"the probe's status is {result.status}.", *result.notes]))
