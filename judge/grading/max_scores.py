"""A challenge's maximum scores, without running anything where the spec determines them."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from judge import cache
from judge.grading.questions import CasePoints, scale_points, sum_by_question

if TYPE_CHECKING:
    from judge.grading.grader import Grader
    from judge.grading.suite import Suite
    from judge.spec.model import Challenge


class MaxScores(NamedTuple):
    automatic: float  # equal to `Result.max_score`
    manual: float
    by_question: dict[str, float]  # automatic and manual questions, in the spec's order

    @property
    def total(self) -> float:
        return round(self.automatic + self.manual, 9)


def compute_max_scores(challenge: Challenge, grader: Grader | None = None) -> MaxScores:
    """Return the automatic and manual maximum of `challenge`, for any case type.

    A pytest file whose tests have not been counted before is collected in a sandbox of `grader`, or
    of a temporary Grader. That may raise SpecError or SandboxError.
    """

    def collect_points() -> list[CasePoints]:
        from judge.grading.grader import Grader

        if grader:
            return _list_suite_points(grader.get_suite(challenge))
        with Grader(jobs=1) as temporary_grader:
            return _list_suite_points(temporary_grader.get_suite(challenge))

    if _is_collection_required(challenge):
        return _sum_points(challenge, _get_cached_points(challenge, collect_points))
    return estimate_max_scores(challenge)


def estimate_max_scores(challenge: Challenge) -> MaxScores:
    """Compute the maximum scores without a sandbox. An uncollected test file is one case."""

    def raise_cache_miss() -> list[CasePoints]:
        raise LookupError

    if _is_collection_required(challenge):
        with suppress(LookupError):
            return _sum_points(challenge, _get_cached_points(challenge, raise_cache_miss))
    spec = challenge.spec
    case_points = [
        (case.question or "", case.points * (case.generate.count if case.generate else 1))
        for case in spec.cases
    ]
    question_ids = [question_id for question_id, _ in case_points]
    scaled_points = scale_points(spec, case_points)
    return _sum_points(challenge, list(zip(question_ids, scaled_points, strict=True)))


def record_case_points(suite: Suite) -> None:
    """Cache the points of the collected tests, so that `compute_max_scores` needs no sandbox."""
    if _is_collection_required(suite.challenge):
        _get_cached_points(suite.challenge, lambda: _list_suite_points(suite))


def _is_collection_required(challenge: Challenge) -> bool:
    """Return whether the number of tests matters: it does not if their question has `points`."""
    questions = challenge.spec.questions
    return any(
        case.pytest and (case.tests or not case.question or questions[case.question].points is None)
        for case in challenge.spec.cases
    )


def _get_cached_points(
    challenge: Challenge, compute: Callable[[], list[CasePoints]]
) -> list[CasePoints]:
    return cache.get_or_compute("points", challenge.digest, list[CasePoints], compute)


def _list_suite_points(suite: Suite) -> list[CasePoints]:
    return [(case.question, case.points) for case in suite.cases]


def _sum_points(challenge: Challenge, case_points: list[CasePoints]) -> MaxScores:
    totals, questions = sum_by_question(case_points), challenge.spec.questions
    return MaxScores(
        automatic=round(sum(totals.values(), 0.0), 9),
        manual=round(sum((question.manual_points for question in questions.values()), 0.0), 9),
        by_question={
            question_id: question.manual_points or round(totals.get(question_id, 0.0), 9)
            for question_id, question in questions.items()
        },
    )
