"""Questions: how their points are shared among cases, and their totals in a result."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from judge.results import CaseResult, ManualAnswer, QuestionResult
from judge.spec.model import Spec

# A case's question id ("" if it has none) and a number of points.
CasePoints = tuple[str, float]


def sum_by_question(case_points: Iterable[CasePoints]) -> dict[str, float]:
    values: dict[str, list[float]] = defaultdict(list)
    for question_id, points in case_points:
        values[question_id].append(points)
    return {question_id: math.fsum(points) for question_id, points in values.items()}


def scale_points(spec: Spec, case_points: Sequence[CasePoints]) -> list[float]:
    """Return each case's points, scaled so that a question with `points` has that total."""
    totals = sum_by_question(case_points)
    scaled_points = []
    for question_id, points in case_points:
        question = spec.questions.get(question_id)
        if question and question.points is not None and totals[question_id]:
            points = question.points * points / totals[question_id]
        scaled_points.append(points)
    return scaled_points


def apply_question_credit(spec: Spec, cases: Sequence[CaseResult]) -> tuple[CaseResult, ...]:
    """Give each case of an all-or-nothing or nbgrader question the credit of its worst case."""
    fractions: dict[str, float] = {}
    for case in cases:
        credit = spec.questions[case.question].credit if case.question else "per-case"
        if credit != "per-case" and case.verdict != "passed":
            is_partial = credit == "nbgrader" and case.max_points
            fraction = case.points / case.max_points if is_partial else 0.0
            fractions[case.question] = min(fraction, fractions.get(case.question, 1))
    return tuple(
        replace(case, points=case.max_points * fractions[case.question])
        if case.question in fractions
        else case
        for case in cases
    )


def build_question_results(
    spec: Spec,
    scores: Mapping[str, float] | None,
    max_scores: Mapping[str, float],
    answers: Mapping[str, ManualAnswer] = {},
) -> tuple[QuestionResult, ...]:
    """Build each question's result from totals by id. `scores` is None if nothing was graded."""
    return tuple(
        QuestionResult(
            question_id,
            question.title,
            None if question.manual or scores is None else round(scores.get(question_id, 0.0), 9),
            question.manual_points or round(max_scores.get(question_id, 0.0), 9),
            question.manual,
            answers.get(question_id) if question.manual else None,
            is_all_or_nothing=question.credit != "per-case",
        )
        for question_id, question in spec.questions.items()
    )
