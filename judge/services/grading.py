"""Give every attempt a current result, executing only those with no reusable one."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol, TypeVar

from judge.course.model import Attempt
from judge.grading.grader import Grader
from judge.results import Result, Versions
from judge.spec.model import Challenge
from judge.storage.gradebook import Gradebook
from judge.storage.records import NewResult
from judge.submission.file_names import is_code
from judge.submission.program import Submission

COMMIT_INTERVAL_SECONDS = 0.3  # results are batched, because each commit calls fsync
READ_BATCH_SIZE = 32  # attempts whose files are in memory at once

T = TypeVar("T")


class GradingBackend(Protocol):
    """A Grader, or a cluster of them."""

    @property
    def backend_name(self) -> str: ...

    @property
    def jobs(self) -> int: ...

    def run_task(self, challenge: Challenge, task: Callable[[Grader, Challenge], T]) -> T: ...

    def warm_up(self, challenge: Challenge | None = None) -> None: ...

    def get_versions(self, challenge: Challenge) -> Versions: ...

    def compute_cache_key(self, challenge: Challenge, submission: Submission) -> str: ...

    def grade_all(
        self, tasks: Iterable[tuple[Challenge, Submission]]
    ) -> Iterator[tuple[Challenge, Submission, Result]]: ...


class PendingResult(NamedTuple):
    attempt: Attempt
    challenge: Challenge
    versions: Versions


def update_results(
    gradebook: Gradebook,
    grader: GradingBackend,
    challenges: Sequence[Challenge],
    attempts: Iterable[Attempt],
) -> int:
    """Return the number of results stored."""
    pending_results = find_outdated_results(gradebook, grader, challenges, attempts)
    grade_pending(gradebook, grader, pending_results)
    return len(pending_results)


def find_outdated_results(
    gradebook: Gradebook,
    grader: GradingBackend,
    challenges: Sequence[Challenge],
    attempts: Iterable[Attempt],
) -> list[PendingResult]:
    """An attempt's files are immutable, so its result is valid until the versions change."""
    stored_versions, attempts = gradebook.get_reusable_versions(), list(attempts)

    def list_outdated(get_versions: Callable[[Challenge], Versions]) -> list[PendingResult]:
        return [
            PendingResult(attempt, challenge, versions)
            for challenge, versions in zip(challenges, map(get_versions, challenges), strict=True)
            for attempt in attempts
            if challenge.name in attempt.challenges
            and stored_versions.get((attempt.id, challenge.name)) != versions
        ]

    if isinstance(grader, Grader) and not list_outdated(grader.predict_versions):
        return []
    return list_outdated(grader.get_versions)


def grade_pending(
    gradebook: Gradebook,
    grader: GradingBackend,
    pending_results: Iterable[PendingResult],
    advance_progress: Callable[[], None] = lambda: None,
) -> None:
    """Read attempts only as sandboxes need them, and execute identical submissions once."""
    writer = _ResultWriter(gradebook, advance_progress)
    keys_by_object_id: dict[int, str] = {}  # cache keys of the submissions being graded
    pending_by_key: dict[str, list[PendingResult]] = {}
    recent_results: dict[str, Result] = {}  # by cache key; stored since the last batch was read

    def iter_tasks() -> Iterator[tuple[Challenge, Submission]]:
        iterator = iter(pending_results)
        while batch := list(itertools.islice(iterator, READ_BATCH_SIZE)):
            lookups = look_up_results(gradebook, grader, batch)
            recent_results.clear()
            recent_results.update((key, result) for _, key, result in writer.batch)
            for pending, (submission, key, cached_result) in zip(batch, lookups, strict=True):
                if key in pending_by_key:
                    pending_by_key[key].append(pending)
                elif (result := cached_result or recent_results.get(key)) and result.reusable:
                    writer.add_result(pending, key, result)
                else:
                    pending_by_key[key], keys_by_object_id[id(submission)] = [pending], key
                    yield pending.challenge, submission

    try:
        for _, submission, result in grader.grade_all(iter_tasks()):
            key = keys_by_object_id.pop(id(submission))
            recent_results[key] = result
            for pending in pending_by_key.pop(key):
                writer.add_result(pending, key, result)
    finally:
        writer.commit_batch()


def look_up_results(
    gradebook: Gradebook, grader: GradingBackend, pending_results: Sequence[PendingResult]
) -> list[tuple[Submission, str, Result | None]]:
    """Return each submission, its cache key, and a reusable result with that key if one exists."""
    files = gradebook.read_many_files({pending.attempt.id for pending in pending_results})
    submissions = [
        _build_submission(attempt, files[attempt.id]) for attempt, _, _ in pending_results
    ]
    keys = [
        grader.compute_cache_key(pending.challenge, submission)
        for pending, submission in zip(pending_results, submissions, strict=True)
    ]
    cached_results = gradebook.find_cached_results(keys)
    return list(zip(submissions, keys, map(cached_results.get, keys), strict=True))


def look_up_result(
    gradebook: Gradebook, grader: GradingBackend, pending: PendingResult
) -> tuple[Submission, str, Result | None]:
    return look_up_results(gradebook, grader, [pending])[0]


def load_submission(gradebook: Gradebook, attempt: Attempt) -> Submission:
    return _build_submission(attempt, gradebook.read_files(attempt.id))


def _build_submission(attempt: Attempt, files: dict[str, bytes]) -> Submission:
    # `<learner>.py` is named after its author, so with one challenge it is the main file.
    unprefixed_names = [
        name for name, prefix in attempt.prefixes.items() if not prefix and is_code(name)
    ]
    is_single_file = len(unprefixed_names) == len(attempt.prefixes) == len(attempt.challenges) == 1
    main_file = unprefixed_names[0] if is_single_file and files else ""
    return Submission(attempt.learner, files, attempt.notes, main_file)


class _ResultWriter:
    def __init__(self, gradebook: Gradebook, advance_progress: Callable[[], None]) -> None:
        self.gradebook = gradebook
        self.advance_progress = advance_progress
        self.batch: list[tuple[PendingResult, str, Result]] = []
        self.last_commit_time = time.monotonic()

    def add_result(self, pending: PendingResult, key: str, result: Result) -> None:
        self.batch.append((pending, key, result))
        self.advance_progress()
        if time.monotonic() - self.last_commit_time > COMMIT_INTERVAL_SECONDS:
            self.commit_batch()

    def commit_batch(self) -> None:
        if self.batch:
            self.gradebook.add_results(
                NewResult(pending.attempt.id, result, key, pending.versions)
                for pending, key, result in self.batch
            )
        self.batch, self.last_commit_time = [], time.monotonic()
