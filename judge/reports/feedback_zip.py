"""Write a class's feedback as one zip, with the file names that its LMS imports."""

import zipfile
from collections import defaultdict
from pathlib import Path

from judge.course.model import AssignmentGrade, Attempt, ClassGrades
from judge.course.roster import Roster
from judge.files import replace_atomically
from judge.lms.interface import FeedbackFormat, FeedbackTarget
from judge.lms.registry import get_lms
from judge.reports.feedback_files import build_shared_grade, render_feedback_file
from judge.reports.learner_page import assign_page_names

_DEFAULT_ADVICE = "Its pages are named by learner, for you to distribute."


def write_feedback_zip(
    class_grades: ClassGrades, path: Path, roster: Roster | None = None
) -> list[str]:
    """Return notes for the instructor."""
    feedback_format = _get_feedback_format(class_grades)
    recipients_by_file = _group_recipients(class_grades, feedback_format, roster)
    with (
        replace_atomically(path) as temporary_file,
        zipfile.ZipFile(temporary_file, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        for name, recipients in recipients_by_file.items():
            shared_grade = build_shared_grade(recipients)
            archive.writestr(name, render_feedback_file(name, class_grades, shared_grade))
    advice = feedback_format.upload_advice if feedback_format else _DEFAULT_ADVICE
    notes = [f"{path.name} is written. {advice}"]
    recipient_ids = {grade.learner for grades in recipients_by_file.values() for grade in grades}
    omitted_ids = [
        grade.learner
        for grade in class_grades.grades
        if _get_latest_attempt(grade) and grade.learner not in recipient_ids
    ]
    if omitted_ids:
        notes.append(
            f"It has nothing for {', '.join(omitted_ids)}, as no file could be addressed to them. "
            "Send their feedback pages manually."
        )
    return notes


def _get_feedback_format(class_grades: ClassGrades) -> FeedbackFormat | None:
    """Return None if the LMS cannot import feedback for this assignment."""
    feedback_format = get_lms(class_grades.layout).feedback_format
    attempts = filter(None, map(_get_latest_attempt, class_grades.grades))
    return feedback_format if feedback_format and feedback_format.is_supported(attempts) else None


def _group_recipients(
    class_grades: ClassGrades, feedback_format: FeedbackFormat | None, roster: Roster | None
) -> dict[str, list[AssignmentGrade]]:
    """Map each file name to the grades of the learners who can read that file."""
    recipients_by_file = defaultdict(list)
    unmatched_ids = set(class_grades.unmatched if roster else ())
    for page_name, grade in assign_page_names(class_grades):
        if not (attempt := _get_latest_attempt(grade)):
            continue
        if feedback_format is None:
            recipients_by_file[page_name].append(grade)
        elif attempt.prefixes and grade.submitter and grade.submitter.layout == class_grades.layout:
            graded_files = {part.result.file for part in grade.challenge_grades.values()}
            names = sorted(attempt.prefixes, key=lambda name: name not in graded_files)
            prefixes = {name: attempt.prefixes[name] for name in names}
            target = FeedbackTarget(
                prefixes, set(filter(None, graded_files)), grade.learner in unmatched_ids
            )
            for name in feedback_format.get_file_names(target):
                recipients_by_file[name].append(grade)
    return recipients_by_file


def _get_latest_attempt(grade: AssignmentGrade) -> Attempt | None:
    attempts = (challenge_grade.attempt for challenge_grade in grade.challenge_grades.values())
    return max(filter(None, attempts), key=lambda attempt: attempt.id, default=None)
