"""The Grader, which caches warm sandboxes and resolved suites for the grading function.

The CLI, the web app and cluster workers all grade through it. Later stages are imported lazily, so
that a sandbox can start while they load.
"""

from __future__ import annotations

import itertools
import os
import queue
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Self, TypeVar

from msgspec.structs import replace

from judge.errors import JudgeError, SandboxError
from judge.execution.backend import DEFAULT_MEMORY, Backend
from judge.execution.packages import Packages, find_packages
from judge.execution.pool import SandboxPool
from judge.memoization import Memoizer
from judge.submission.program import MissingSubmissionError, Submission

if TYPE_CHECKING:
    from judge.grading.diagnosis_service import DiagnosisService
    from judge.grading.runner import Execution, Runner
    from judge.grading.suite import Suite
    from judge.results import Result, Versions
    from judge.spec.model import Challenge

GradingTask = tuple["Challenge", Submission]
T = TypeVar("T")


class Grader:
    """Owns the sandboxes, which start when they are first needed. Thread-safe."""

    def __init__(self, sandbox: str = "auto", jobs: int | None = None, image: str | None = None):
        self.jobs = jobs or get_cpu_count()
        self._backend_options = sandbox, image
        self._memoize = Memoizer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for resource in list(self._memoize.values.values()):
            if isinstance(resource, SandboxPool):
                resource.close()
        if backend := self._memoize.values.get("backend"):
            backend.close()

    @property
    def _backend(self) -> Backend:
        return self._memoize("backend", lambda: Backend(*self._backend_options))

    @property
    def backend_name(self) -> str:
        return self._backend.name

    def _get_pool(self, packages: Packages, memory: int = 0) -> SandboxPool:
        backend, memory = self._backend, max(memory, DEFAULT_MEMORY)
        key = ("pool", packages.declared, packages.deferred, memory)
        return self._memoize(
            key, lambda: SandboxPool(lambda: backend.start_sandbox(packages, memory), self.jobs)
        )

    def warm_up(self, challenge: Challenge | None = None) -> None:
        """Start sandboxes in the background. Without `challenge`, use the default packages."""
        pool = (
            self._get_challenge_pool(challenge) if challenge else self._get_pool(find_packages([]))
        )
        pool.warm_up()

    def get_runner(self, challenge: Challenge) -> Runner:
        key = ("runner", challenge.name, challenge.digest)
        return self._memoize(key, lambda: self._create_runner(challenge))

    def _create_runner(self, challenge: Challenge) -> Runner:
        from judge.grading.runner import Runner

        versions = replace(self.predict_versions(challenge), sandbox=self._backend.name)
        return Runner(challenge, self._get_challenge_pool(challenge), versions)

    def _get_challenge_pool(self, challenge: Challenge) -> SandboxPool:
        from judge.grading.runner import get_memory_limit

        return self._get_pool(self._find_packages(challenge), get_memory_limit(challenge))

    def _find_packages(self, challenge: Challenge) -> Packages:
        from judge.grading.versions import find_challenge_packages, require_packages

        if self._backend.image:  # it provides its own packages, which the host may lack
            return find_challenge_packages(challenge)
        return require_packages(challenge)

    def get_versions(self, challenge: Challenge) -> Versions:
        return self.get_runner(challenge).versions

    def predict_versions(self, challenge: Challenge) -> Versions:
        """Like `get_versions`, but assume that `auto` needs no fallback, and start no sandbox."""
        from judge.grading.versions import build_versions

        package_versions = self._backend.get_versions(self._find_packages(challenge))
        return build_versions(challenge, package_versions, self._backend.preferred_name)

    def compute_cache_key(self, challenge: Challenge, submission: Submission) -> str:
        from judge.grading.versions import compute_result_key

        return compute_result_key(self.get_versions(challenge), challenge, submission)

    def get_suite(self, challenge: Challenge, learner: str = "") -> Suite:
        from judge.grading.resolution import resolve_suite

        runner = self.get_runner(challenge)
        if learner and challenge.spec.is_per_learner:
            return resolve_suite(runner, learner)
        return self._memoize(
            ("suite", challenge.name, challenge.digest), lambda: resolve_suite(runner)
        )

    @property
    def diagnosis_service(self) -> DiagnosisService:
        from judge.grading.diagnosis_service import DiagnosisService

        return self._memoize("diagnosis_service", DiagnosisService)

    def grade_submission(
        self, challenge: Challenge, submission: Submission, visible_only: bool = False
    ) -> Result:
        """Return the unredacted result. Raises only for an invalid challenge or no sandbox."""
        return self.grade_with_execution(challenge, submission, visible_only)[0]

    def run_task(self, challenge: Challenge, task: Callable[[Grader, Challenge], T]) -> T:
        """Call `task` with the grader that runs learners' code. For a cluster, it is pickled."""
        return task(self, challenge)

    def grade_with_execution(
        self, challenge: Challenge, submission: Submission, visible_only: bool = False
    ) -> tuple[Result, Execution | None]:
        """Grade in this process's sandboxes. A result without a score has no execution."""
        from judge.grading.grade import build_ungraded_result, grade_submission

        runner, suite = self.get_runner(challenge), None
        try:
            suite = self.get_suite(challenge, submission.learner)
            graded_suite = suite.visible if visible_only else suite
            result, execution = grade_submission(runner, graded_suite, submission)
        except MissingSubmissionError as error:
            return build_ungraded_result(challenge, submission, "missing", str(error), suite), None
        except SandboxError as error:
            return build_ungraded_result(challenge, submission, "ungraded", str(error), suite), None
        except Exception as error:  # an error on one submission must not abort the class run
            if suite is None or isinstance(error, JudgeError) or os.environ.get("JUDGE_DEBUG"):
                raise
            # The exception's message could quote a hidden case, and the learner reads this note.
            reason = f"Internal error: {type(error).__name__}. JUDGE_DEBUG=1 shows the traceback."
            return build_ungraded_result(challenge, submission, "ungraded", reason, suite), None
        if result.status == "passed":
            return result, execution
        diagnoses, example = self.diagnosis_service.diagnose_failure(
            runner, graded_suite, execution, list(result.cases), result.behaviour
        )
        return replace(result, diagnoses=diagnoses, example=example), execution

    def grade_all(
        self, tasks: Iterable[GradingTask]
    ) -> Iterator[tuple[Challenge, Submission, Result]]:
        """Yield results in completion order. `tasks` is prefetched on the calling thread."""
        task_queue: queue.SimpleQueue[GradingTask | None] = queue.SimpleQueue()
        result_queue: queue.SimpleQueue[Any] = queue.SimpleQueue()

        def run_worker() -> None:
            while task := task_queue.get():
                try:
                    result_queue.put((*task, self.grade_submission(*task)))
                except BaseException as error:
                    result_queue.put(error)

        # Two threads per sandbox: one scores a response while the other executes a program.
        workers = [threading.Thread(target=run_worker, daemon=True) for _ in range(2 * self.jobs)]
        for worker in workers:
            worker.start()
        task_iterator, pending_count = iter(tasks), 0
        try:
            while True:
                for task in itertools.islice(task_iterator, 2 * len(workers) - pending_count):
                    task_queue.put(task)
                    pending_count += 1
                if not pending_count:
                    return
                pending_count -= 1
                if isinstance(item := result_queue.get(), BaseException):
                    raise item
                yield item
        finally:
            for _ in workers:
                task_queue.put(None)


def get_cpu_count() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
