"""Explain failed results after their scores are stored, and store the explanations with them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from judge.course.model import Attempt, ClassGrades
from judge.errors import SandboxError
from judge.memoization import Memoizer
from judge.repair.eligibility import is_explanation_pending, is_repair_useful
from judge.results import Result
from judge.services.grading import GradingBackend, load_submission
from judge.spec.model import Challenge
from judge.storage.gradebook import Gradebook
from judge.submission.program import MissingSubmissionError, UnusableSubmissionError
from judge.submission.selection import build_program

MAX_CLASSMATES = 60  # distinct correct programs
MAX_CLASSMATE_CHARACTERS = 20_000


class PendingRepair(NamedTuple):
    attempt: Attempt
    challenge: Challenge
    result: Result


def find_pending_repairs(class_grades: ClassGrades) -> list[PendingRepair]:
    """Return the attempts that count and have not been searched."""
    return [
        PendingRepair(challenge_grade.attempt, challenge, challenge_grade.result)
        for challenge in class_grades.challenges
        for grade in class_grades.grades
        if (challenge_grade := grade.challenge_grades[challenge.name]).attempt
        and is_explanation_pending(challenge, challenge_grade.result)
    ]


def store_repairs(
    gradebook: Gradebook,
    grader: GradingBackend,
    pending_repairs: Sequence[PendingRepair],
    advance_progress: Callable[[], None] = lambda: None,
) -> None:
    """Search identical submissions once. Each explanation is committed as soon as it is found."""
    from concurrent.futures import ThreadPoolExecutor

    from judge.repair.explanation import ExplanationRequest, add_staff_repair, explain_failure

    groups: defaultdict[str, list[PendingRepair]] = defaultdict(list)  # by cache key
    for pending in pending_repairs:
        submission = load_submission(gradebook, pending.attempt)
        groups[grader.compute_cache_key(pending.challenge, submission)].append(pending)
    memoize = Memoizer()

    def store_result(group: list[PendingRepair], result: Result) -> None:
        with gradebook.transaction():
            for pending in group:
                gradebook.update_feedback(pending.attempt.id, result)

    def explain_group(group: list[PendingRepair]) -> int:
        attempt, challenge, scored_result = group[0]
        request = ExplanationRequest(load_submission(gradebook, attempt), scored_result)
        with suppress(SandboxError):  # the next run searches again
            result = grader.run_task(challenge, partial(explain_failure, request))
            # Stored first, so that its latency tells the learner nothing of classmates' code.
            store_result(group, result)
            if result.repair or not is_repair_useful(challenge, scored_result):
                return len(group)
            if sources := memoize(challenge.name, lambda: _read_classmates(gradebook, challenge)):
                task = partial(add_staff_repair, request._replace(result=result), sources)
                store_result(group, grader.run_task(challenge, task))
        return len(group)

    executor = ThreadPoolExecutor(grader.jobs)
    try:
        for result_count in executor.map(explain_group, groups.values()):
            for _ in range(result_count):
                advance_progress()
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


def _read_classmates(gradebook: Gradebook, challenge: Challenge) -> list[str]:
    sources = []
    for attempt_id in gradebook.find_passing_attempts(challenge.name, MAX_CLASSMATES):
        if attempt := gradebook.get_attempt(attempt_id):
            with suppress(MissingSubmissionError, UnusableSubmissionError):
                program = build_program(load_submission(gradebook, attempt), challenge)
                sources.append("\n".join(cell.source for cell in program.cells))
    return [source for source in sources if len(source) <= MAX_CLASSMATE_CHARACTERS]
