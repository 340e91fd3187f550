"""The worker side: one Grader per client, reused between batches."""

import asyncio
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from distributed import WorkerPlugin, get_worker
from msgspec.structs import replace

from judge.errors import InputError, JudgeError
from judge.grading.grader import Grader
from judge.results import Result, Versions
from judge.spec.model import Challenge
from judge.submission.program import Submission

_graders: dict[str, Grader] = {}  # by client id, so that a course's challenges share sandboxes


class GraderPlugin(WorkerPlugin):
    """Dask sets this up on every worker, including those that join later.

    Only a worker whose versions match gets the resource `name`, which every batch requires.
    """

    def __init__(self, name: str, client_id: str, challenge: Challenge, versions: Versions) -> None:
        self.client_id = client_id
        self.name = name
        self.challenge = challenge
        self.versions = versions
        self.rejection_reason = ""
        self.temporary_directory: tempfile.TemporaryDirectory[str] | None = None
        try:  # the scheduler keeps these for the workers that join later
            self.data_contents = {
                file.path: (challenge.directory / file.path).read_bytes()
                for file in challenge.data_files
            }
        except OSError as error:
            raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error

    def store_data_files(self) -> None:
        """Move the data files from memory to a private directory, which no sandbox can read."""
        if not self.data_contents:
            return
        self.temporary_directory = tempfile.TemporaryDirectory(prefix="judge-data-")
        directory = Path(self.temporary_directory.name, self.challenge.name)
        while self.data_contents:
            path, content = self.data_contents.popitem()
            (directory / path).parent.mkdir(parents=True, exist_ok=True)
            (directory / path).write_bytes(content)
        self.challenge = replace(self.challenge, directory=directory)

    async def setup(self, worker: Any) -> None:
        # The extra sandbox runs a site's short jobs while the others are busy.
        self.grader = _graders.setdefault(
            self.client_id, Grader(self.versions.sandbox, worker.state.nthreads + 1)
        )
        try:
            await asyncio.to_thread(self.store_data_files)
            self.rejection_reason = _describe_version_mismatch(
                await asyncio.to_thread(self.grader.get_versions, self.challenge), self.versions
            )
        except (JudgeError, OSError) as error:
            self.rejection_reason = str(error)
        if not self.rejection_reason:
            self.grader.warm_up(self.challenge)
            await worker.set_resources(**{self.name: worker.state.nthreads})

    def teardown(self, worker: Any) -> None:
        # A client removes all of its plugins together.
        if grader := _graders.pop(self.client_id, None):
            grader.close()
        if self.temporary_directory:
            self.temporary_directory.cleanup()


def _describe_version_mismatch(actual: Versions, expected: Versions) -> str:
    actual_versions, expected_versions = (
        {"judge": versions.judge, **versions.packages} for versions in (actual, expected)
    )
    return "; ".join(
        f"it has {name} {actual_versions.get(name, 'missing')}, "
        f"not {expected_versions.get(name, 'none')}"
        for name in sorted({*actual_versions, *expected_versions})
        if actual_versions.get(name) != expected_versions.get(name)
    )


def detect_backend(requested_backend: str) -> str | None:
    try:
        with Grader(requested_backend) as grader:
            return grader.backend_name
    except JudgeError:
        return None


def get_rejection_reason(name: str, dask_worker: Any) -> str:
    return str(dask_worker.plugins[name].rejection_reason) if name in dask_worker.plugins else ""


def run_task(name: str, task: Callable[[Grader, Challenge], object]) -> object:
    plugin: Any = get_worker().plugins[name]
    return task(plugin.grader, plugin.challenge)


def grade_batch(name: str, submissions: list[Submission]) -> list[Result]:
    plugin: Any = get_worker().plugins[name]
    return [
        plugin.grader.grade_submission(plugin.challenge, submission) for submission in submissions
    ]
