"""The attempts that staff grade manually, and the content of their answers."""

import hashlib
import threading
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakKeyDictionary, WeakSet

from msgspec.structs import replace

from judge.course.attempts import sort_attempts
from judge.course.enrollments import Enrollment
from judge.course.model import Attempt
from judge.errors import JudgeError
from judge.reports.listings import build_listing
from judge.results import ManualAnswer, Result
from judge.services.answer_scores import AnswerDigests, find_answer
from judge.services.courses import Assignment
from judge.services.grades import GradeCalculator
from judge.services.term_grades import compute_enrollment_grades, create_calculator
from judge.spec.model import Challenge
from judge.storage.gradebook import Gradebook


class IndexedAttempt(NamedTuple):
    """An attempt that counts at one challenge. A group's is listed once."""

    attempt_id: int
    enrollments: tuple[Enrollment, ...]
    related_ids: frozenset[int]  # every attempt that all of `enrollments` have, this one included
    result: Result  # without its questions


class _LearnerAttempts(NamedTuple):
    enrollment: Enrollment
    attempt_ids: frozenset[int]
    selected: dict[str, tuple[int, Result]]  # the attempt id and result to grade, by challenge


class AnswerIndex(NamedTuple):
    change_id: int  # of the last logged change that it includes
    attempts: dict[str, list[IndexedAttempt]]  # by challenge, in an order that reveals no name
    digests: AnswerDigests
    learners: dict[str, _LearnerAttempts]  # in the same order


class AnswerContent(NamedTuple):
    answer: ManualAnswer
    is_whole_file: bool  # no answer was extracted, so `answer.code` is the submitted code
    notebook: bytes = b""  # the graded file, if it is a notebook and `is_whole_file`


_indexes: WeakKeyDictionary[Assignment, AnswerIndex] = WeakKeyDictionary()
_prefetched_assignments: WeakSet[Assignment] = WeakSet()


def get_answer_index(assignment: Assignment) -> AnswerIndex:
    """Update the cached index. Manual grades do not change it: they select no attempt."""
    change_id = assignment.course.database.changes.get_last_id()  # first, so it is never too new
    index = _indexes.get(assignment)
    if index is None:
        index = _build_index(assignment, change_id)
    elif index.change_id != change_id:
        learners = _find_changed_learners(assignment, index.change_id)
        if learners is None:
            index = _build_index(assignment, change_id)
        elif learners:
            index = _update_index(assignment, change_id, index, learners)
        else:
            index = index._replace(change_id=change_id)
    _indexes[assignment] = index
    return index


def prefetch_answer_index(assignment: Assignment) -> None:
    """Build the first index in the background. The grading page that needs it reports any error."""

    def build_index() -> None:
        with suppress(JudgeError):
            get_answer_index(assignment)

    if assignment not in _prefetched_assignments:
        _prefetched_assignments.add(assignment)
        threading.Thread(target=build_index, daemon=True).start()


def load_answer_content(
    gradebook: Gradebook, challenge: Challenge, question_id: str, attempt: Attempt
) -> AnswerContent:
    record = gradebook.get_current_results(attempt.learner).get((attempt.id, challenge.name))
    if record and (answer := find_answer(record.result, question_id)):
        return AnswerContent(answer, False)
    files, file_name = gradebook.read_files(attempt.id), record.result.file if record else ""
    cells = build_listing(files, challenge, file_name)
    code = "\n\n".join(cell.source.rstrip("\r\n") for cell in cells)
    code = code.replace("\r\n", "\n").replace("\r", "\n")
    notebook = files.get(file_name, b"") if file_name.endswith(".ipynb") else b""
    return AnswerContent(ManualAnswer(code=code), True, notebook)


def _find_changed_learners(assignment: Assignment, change_id: int) -> set[str] | None:
    """Return None if the changes after `change_id` are not limited to some enrolled learners."""
    course, ids_by_assignment = assignment.course, defaultdict(set)
    for name, submitter_id in course.database.changes.list_changes(change_id):
        # The slip days that other assignments leave can decide which attempt counts.
        if name == assignment.name or (course.spec.slip_days and name in course.assignments):
            if submitter_id is None:
                return None
            ids_by_assignment[name].add(submitter_id)
    learners: set[str] = set()
    for name, submitter_ids in ids_by_assignment.items():
        learners_by_submitter = course.assignments[name].learners_by_submitter
        if not submitter_ids <= learners_by_submitter.keys():
            return None
        learners.update(*(learners_by_submitter[id] for id in submitter_ids))
    return learners


def _build_index(assignment: Assignment, change_id: int) -> AnswerIndex:
    enrollments = sorted(assignment.get_enrollments(), key=_hash_learner)
    learners, digests = _read_learners(assignment, enrollments, is_everyone=True)
    return AnswerIndex(change_id, _index_attempts(assignment, learners), digests, learners)


def _update_index(
    assignment: Assignment, change_id: int, index: AnswerIndex, changed_learners: set[str]
) -> AnswerIndex:
    enrollments = assignment.get_enrollments(changed_learners)
    learners, digests = _read_learners(assignment, enrollments, is_everyone=False)
    digests.inherit_digests(index.digests)
    learners = index.learners | learners
    return AnswerIndex(change_id, _index_attempts(assignment, learners), digests, learners)


def _read_learners(
    assignment: Assignment, enrollments: list[Enrollment], is_everyone: bool
) -> tuple[dict[str, _LearnerAttempts], AnswerDigests]:
    calculator = create_calculator(assignment, None if is_everyone else enrollments)
    grades = compute_enrollment_grades(assignment, calculator, enrollments)
    learners = {}
    for enrollment, grade in zip(enrollments, grades, strict=True):
        attempts = calculator.get_attempts(submitter.id for submitter in enrollment.submitters)
        selected = {}
        for name, part in grade.challenge_grades.items():
            if part.attempt and part.result.score is not None:
                selected[name] = part.attempt.id, _remove_questions(part.result)
            elif part.attempt and (latest := _find_latest_result(calculator, attempts, name)):
                selected[name] = latest  # a grader may have it open while `part.attempt` is queued
        attempt_ids = frozenset(attempt.id for attempt in attempts)
        learners[enrollment.learner] = _LearnerAttempts(enrollment, attempt_ids, selected)
    return learners, AnswerDigests(assignment.gradebook, calculator.records)


def _find_latest_result(
    calculator: GradeCalculator, attempts: list[Attempt], challenge_name: str
) -> tuple[int, Result] | None:
    """Return the id and the result of the latest attempt that has a score."""
    for attempt in reversed(sort_attempts(attempts, challenge_name, calculator.policy)):
        record = calculator.records.get((attempt.id, challenge_name))
        if record and record.result.score is not None and not attempt.damaged:
            return attempt.id, _remove_questions(record.result)
    return None


def _remove_questions(result: Result) -> Result:
    return replace(result, questions=()) if result.questions else result


def _index_attempts(
    assignment: Assignment, learners: dict[str, _LearnerAttempts]
) -> dict[str, list[IndexedAttempt]]:
    indexed: dict[str, dict[int, IndexedAttempt]] = {name: {} for name in assignment.challenges}
    for enrollment, attempt_ids, selected in learners.values():
        for name, (id, result) in selected.items():
            entry = IndexedAttempt(id, (enrollment,), attempt_ids, result)
            if group_entry := indexed[name].get(id):
                entry = group_entry._replace(
                    enrollments=(*group_entry.enrollments, enrollment),
                    related_ids=group_entry.related_ids & attempt_ids,
                )
            indexed[name][id] = entry
    return {name: list(entries.values()) for name, entries in indexed.items()}


def _hash_learner(enrollment: Enrollment) -> bytes:
    return hashlib.sha256(ascii(enrollment.learner).encode()).digest()
