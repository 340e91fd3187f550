"""Source listings of graded submissions."""

from collections.abc import Iterator, Sequence

from judge.course.model import ChallengeGrade, ClassGrades
from judge.spec.model import Challenge
from judge.submission.program import (
    Cell,
    MissingSubmissionError,
    Submission,
    UnusableSubmissionError,
)
from judge.submission.selection import build_program
from judge.text import decode_text

Listing = tuple[Cell, ...]
MAX_CHARACTERS = 100_000
_READ_BATCH_SIZE = 32  # attempts whose files are in memory at once


def build_grade_listing(
    class_grades: ClassGrades,
    challenge: Challenge,
    challenge_grade: ChallengeGrade,
    limit: int = MAX_CHARACTERS,
) -> Listing:
    return next(iter_grade_listings(class_grades, challenge, [challenge_grade], limit))


def iter_grade_listings(
    class_grades: ClassGrades,
    challenge: Challenge,
    challenge_grades: Sequence[ChallengeGrade],
    limit: int,
) -> Iterator[Listing]:
    for start in range(0, len(challenge_grades), _READ_BATCH_SIZE):
        batch = challenge_grades[start : start + _READ_BATCH_SIZE]
        files = class_grades.read_files({grade.attempt.id for grade in batch if grade.attempt})
        for grade in batch:
            if grade.attempt is None or grade.result.status == "missing":
                yield ()
            else:
                yield build_listing(files[grade.attempt.id], challenge, grade.result.file, limit)


def build_listing(
    files: dict[str, bytes], challenge: Challenge, file_name: str, limit: int = MAX_CHARACTERS
) -> Listing:
    """Return the graded file or its notebook cells, truncated to `limit` characters in total."""
    # A notebook that was renamed to .py still starts with a brace.
    if file_name.endswith(".py") and file_name in files and not files[file_name].startswith(b"{"):
        return _truncate_listing((Cell(file_name, decode_text(files[file_name])),), limit)
    try:
        return _truncate_listing(build_program(Submission("", files), challenge).cells, limit)
    except (MissingSubmissionError, UnusableSubmissionError):
        return ()


def _truncate_listing(cells: Listing, limit: int) -> Listing:
    for index, cell in enumerate(cells):
        if len(cell.source) > limit:
            truncation_notice = "\n# ... truncated: the rest is too long to show"
            return (*cells[:index], Cell(cell.label, cell.source[:limit] + truncation_notice))
        limit -= len(cell.source)
    return cells
