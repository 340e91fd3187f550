"""Read the attempts, results and adjustments behind a grade. Results are not redacted."""

import errno
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from judge.course.enrollments import Enrollment
from judge.course.model import Adjustment, AssignmentGrade, Attempt, ResultRecord
from judge.files import create_private_directory, write_atomically
from judge.results import Result
from judge.storage.gradebook import Gradebook

# A zip member's name may be too long or invalid here, or name both a file and a directory.
_INVALID_NAME_ERRORS = {
    *(errno.ENAMETOOLONG, errno.EINVAL, errno.EILSEQ),
    *(errno.EEXIST, errno.EISDIR, errno.ENOTDIR),
}


class LearnerHistory(NamedTuple):
    attempts: list[Attempt]
    results: list[ResultRecord]
    adjustments: list[Adjustment]


class StoredAttempt(NamedTuple):
    attempt: Attempt
    files: dict[str, bytes]
    results: dict[str, Result]  # the current ones, by challenge name


def load_learner_history(gradebook: Gradebook, grade: AssignmentGrade) -> LearnerHistory:
    """Include the group's attempts where they count for this learner."""
    counted_attempts = (part.attempt for part in grade.challenge_grades.values() if part.attempt)
    submitter_ids = dict.fromkeys(
        [
            grade.learner,
            *([grade.submitter.id] if grade.submitter else []),
            *(attempt.learner for attempt in counted_attempts),
        ]
    )
    return LearnerHistory(
        [attempt for learner in submitter_ids for attempt in gradebook.get_attempts(learner)],
        [record for learner in submitter_ids for record in gradebook.get_result_history(learner)],
        gradebook.get_adjustments(grade.learner),
    )


def load_attempt(gradebook: Gradebook, attempt_id: int) -> StoredAttempt | None:
    attempt = gradebook.get_attempt(attempt_id)
    if attempt is None:
        return None
    results = {
        record.result.challenge: record.result
        for record in gradebook.get_current_results(attempt.learner).values()
        if record.attempt == attempt_id
    }
    return StoredAttempt(attempt, gradebook.read_files(attempt_id), results)


def save_attempts(gradebook: Gradebook, enrollment: Enrollment, directory: Path) -> list[str]:
    """Copy each attempt's files to `directory`/attempt-ID. Return notes for the instructor."""
    notes: list[str] = []
    for submitter in enrollment.submitters:
        for attempt in gradebook.get_attempts(submitter.id):
            create_private_directory(directory)
            attempt_directory = directory / f"attempt-{attempt.id}"
            notes += _write_files(gradebook.read_files(attempt.id), attempt_directory)
    return notes


def _write_files(files: dict[str, bytes], directory: Path) -> Iterator[str]:
    create_private_directory(directory)
    for name, content in files.items():
        path = directory / name
        try:
            if directory.resolve() in path.resolve().parents:
                create_private_directory(path.parent)
                write_atomically(path, content)
            else:
                yield f"{name} was not saved: its name points outside {directory}."
        except OSError as error:
            if error.errno not in _INVALID_NAME_ERRORS:
                raise
            yield f"{name} was not saved: {error.strerror}."
    yield f"Wrote {directory}."
