"""Check one submission: read it, detect its challenges and grade it for the learner to see."""

import os
from pathlib import Path

from judge.errors import InputError
from judge.feedback.redact import for_learner
from judge.grading.grader import Grader
from judge.repair.eligibility import explain_result
from judge.results import Result
from judge.spec import catalog
from judge.spec.model import SPEC_FILE, Challenge
from judge.submission.collect import read_submission
from judge.submission.file_names import is_code
from judge.submission.limits import ParseBudget
from judge.submission.program import Submission, UnusableSubmissionError
from judge.submission.selection import find_answered_challenges, find_defined_challenges
from judge.submission.source import read_source_file
from judge.text import escape_control_characters

_MIN_NAME_SIMILARITY = 0.7


def prepare_check(path: Path, challenge_name: str | None) -> tuple[Submission, list[Challenge]]:
    """Read the submission at `path`. Without `challenge_name`, detect its challenges."""
    _reject_mistyped_path(path)
    learner = escape_control_characters(path.resolve().name if path.is_dir() else path.stem)
    submission = read_submission(path, learner)
    if challenge_name:
        return submission, [catalog.find_challenge(challenge_name)]
    return submission, _detect_challenges(path, submission)


def check_submission(
    grader: Grader, challenges: list[Challenge], submission: Submission
) -> list[Result]:
    """Return one redacted result for each challenge."""
    return [for_learner(grader.grade_submission(challenge, submission)) for challenge in challenges]


def explain_results(
    grader: Grader, challenges: list[Challenge], submission: Submission, results: list[Result]
) -> list[Result]:
    """Add a repair and a minimal failing input to the `results` of `check_submission`."""
    return [
        for_learner(explain_result(grader, challenge, submission, result))
        for challenge, result in zip(challenges, results, strict=True)
    ]


def warm_up_diagnosis(grader: Grader, challenges: list[Challenge], learner: str) -> None:
    """Prepare the diagnoses in advance, so that repeated checks respond sooner."""
    for challenge in challenges:
        grader.diagnosis_service.warm_up(
            grader.get_runner(challenge), grader.get_suite(challenge, learner)
        )


def suggest_challenge(
    submission: Submission, checked_challenges: list[Challenge]
) -> Challenge | None:
    """If a file has one challenge's name and only another's function, return the other."""
    if not submission.main_file or find_defined_challenges(submission, checked_challenges):
        return None
    return next(iter(find_defined_challenges(submission, catalog.load_all_challenges())), None)


def _reject_mistyped_path(path: Path) -> None:
    """Raise InputError if `path` is absent or a statement, and a code file has a similar name."""
    is_statement = path.suffix == ".md" and os.path.isfile(path)
    if os.path.lexists(path) and not is_statement:
        return
    from difflib import get_close_matches

    try:
        sibling_names = list(filter(is_code, os.listdir(path.parent)))
    except OSError:  # read_submission reports the cause
        return
    if matches := get_close_matches(path.name, sibling_names, 1, _MIN_NAME_SIMILARITY):
        problem = "is a document, not code" if is_statement else "does not exist"
        message = f"{path} {problem}. Did you mean {path.with_name(matches[0])}?"
        raise InputError(escape_control_characters(message))


def _detect_challenges(path: Path, submission: Submission) -> list[Challenge]:
    """Try the enclosing handout, then the file names, then the defined functions."""
    directory = path if path.is_dir() else path.parent
    if (directory / SPEC_FILE).is_file():
        handout = catalog.find_challenge(directory)
        if find_answered_challenges(submission, [handout]):
            return [handout]
    file_names = [submission.main_file] if submission.main_file else list(submission.files)
    challenges = catalog.find_challenges_for_files(file_names) or find_answered_challenges(
        submission, catalog.load_all_challenges()
    )
    if not challenges:
        raise InputError(escape_control_characters(_describe_detection_failure(path, submission)))
    return challenges


def _describe_detection_failure(path: Path, submission: Submission) -> str:
    if main_file := submission.main_file:
        try:
            read_source_file(main_file, submission.files[main_file], ParseBudget())
        except UnusableSubmissionError as error:
            return str(error)
    subject = "this directory" if path == Path() else path
    advice = "Name it with -c; `judge list` shows them all."
    return " ".join([f"Cannot tell which challenge {subject} answers.", *submission.notes, advice])
