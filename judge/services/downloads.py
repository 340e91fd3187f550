"""Import a directory of submissions or an LMS download into the gradebook."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from judge.course.model import ClassGrades
from judge.lms.challenge_detection import detect_challenges, map_assignments_to_challenges
from judge.lms.download import Download
from judge.lms.sources import open_source
from judge.services.grades import compute_class_grades
from judge.services.grading import GradingBackend, update_results
from judge.services.repairs import find_pending_repairs, store_repairs
from judge.services.runs import get_learner_attempts
from judge.services.stored_rosters import format_ids
from judge.spec.model import Challenge
from judge.storage.gradebook import Gradebook


def store_attempts(
    gradebook: Gradebook,
    download: Download,
    challenges_by_assignment: dict[str, tuple[str, ...]],
    source_path: Path | None = None,
    report_note: Callable[[str], None] = lambda note: None,
) -> list[str]:
    """Store the attempts that are new, one batch per transaction. Return the learner ids."""
    latest_ids = {attempt.learner: attempt.id for attempt in gradebook.get_attempts()}
    source = gradebook.encode_path(source_path) if source_path else ""
    outdated_learners = []
    for batch in download.iter_attempt_batches(challenges_by_assignment, gradebook.get_submitters):
        outdated_learners += [
            attempt.learner
            for attempt in gradebook.merge_attempts(batch, source)
            if attempt.submitted is None and attempt.id < latest_ids.get(attempt.learner, 0)
        ]
    if outdated_learners:
        report_note(
            f"The files of {format_ids(sorted(set(outdated_learners)))} were imported before a "
            "later attempt, so they add no attempt."
        )
    return download.learner_ids


def grade_source(
    path: Path,
    challenges: Sequence[Challenge],
    grader: GradingBackend,
    gradebook: Gradebook,
    repair: bool = False,
) -> ClassGrades:
    """Import and grade `path` without writing reports. Empty `challenges` are detected."""
    with open_source(path, [gradebook.database.directory]) as source:
        download = Download(source, challenges)
        challenges = challenges or detect_challenges(download)[0]
        learners = store_attempts(
            gradebook, download, map_assignments_to_challenges(download, challenges)
        )
    update_results(gradebook, grader, challenges, get_learner_attempts(gradebook, learners))
    compute_grades = partial(
        compute_class_grades, gradebook, challenges, None, learners, download.unassigned_files
    )
    class_grades = compute_grades()
    if repair and (pending_repairs := find_pending_repairs(class_grades)):
        store_repairs(gradebook, grader, pending_repairs)
        return compute_grades()
    return class_grades
