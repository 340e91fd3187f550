"""Select the attempt that counts for one challenge, and compute the final grade from it."""

from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from judge.course.model import Adjustment, Attempt, ChallengeGrade
from judge.course.policy import Policy, ResolvedPolicy
from judge.course.rubrics import PROGRAM_QUESTION, AnswerScore
from judge.course.rules import ON_TIME, Lateness
from judge.results import Result, Status
from judge.submission.file_names import is_code, is_zip

_EARLIEST_TIME = datetime.min.replace(tzinfo=UTC)
_ScoreAnswers = Callable[[Attempt, Result], tuple[AnswerScore, ...]]


class ScoredAttempt(NamedTuple):
    attempt: Attempt
    result: Result
    lateness: Lateness


def get_unusable_reason(result: Result) -> str:
    """Return why no file could be read as code, or "" if that is not why `result` failed."""
    has_failed = result.status == "failed" and not result.file
    return result.cases[0].message if has_failed and result.cases else ""


def sort_attempts(
    attempts: Sequence[Attempt], challenge: str, policy: ResolvedPolicy
) -> list[Attempt]:
    """Return the attempts at `challenge`, oldest first, without superseded copies."""
    attempts = [attempt for attempt in attempts if challenge in attempt.challenges]
    if len(attempts) < 2:
        return attempts
    latest_by_key: dict[object, tuple[datetime, int, Attempt]] = {}
    newest_time = _EARLIEST_TIME
    for attempt in sorted(attempts, key=lambda attempt: attempt.id):
        # An attempt without a timestamp sorts after all that were stored before it.
        time = policy.get_submission_time(attempt) if attempt.submitted else newest_time
        newest_time = max(newest_time, time)
        latest_by_key.pop((attempt.learner, "damaged"), None)
        identity_key = attempt.submitted or ("damaged" if attempt.damaged else attempt.id)
        latest_by_key[attempt.learner, identity_key] = time, attempt.id, attempt
    return [attempt for _, _, attempt in sorted(latest_by_key.values())]


def compute_challenge_grade(
    scored_attempts: Sequence[ScoredAttempt],
    missing_result: Result,
    max_manual_points: float,
    policy: Policy,
    override: Adjustment | None,
    comment: Adjustment | None,
    score_answers: _ScoreAnswers = lambda *_: (),
) -> ChallengeGrade:
    """`scored_attempts` are oldest first. `missing_result` is used if there are none."""
    candidates = [scored for scored in scored_attempts if scored.result.status != "missing"]
    if len(candidates) > 1:
        candidates = [scored for scored in candidates if not _is_attachment(scored)] or candidates
    selected, selection_reason = _select_attempt(
        scored_attempts, candidates, policy.attempt, max_manual_points, score_answers
    )
    result = selected.result if selected else missing_result
    lateness = selected.lateness if selected and result.status != "missing" else ON_TIME
    answer_scores = score_answers(selected.attempt, result) if selected else ()
    points_by_question = {score.question: score.points for score in answer_scores}
    partial_credit = points_by_question.pop(PROGRAM_QUESTION, None) or 0
    manual_points = None
    if result.score is not None and None not in points_by_question.values():
        manual_points = round(sum(filter(None, points_by_question.values())), 9)
    earned_points = (result.score or 0) + partial_credit + (manual_points or 0)
    points = None
    if result.score is not None and (manual_points is not None or lateness.penalty_fraction >= 1):
        points = round(earned_points * (1 - lateness.penalty_fraction), 6)
    max_points = result.max_score + max_manual_points
    return ChallengeGrade(
        result=result,
        attempt=selected.attempt if selected else None,
        attempt_count=len(candidates),
        selection_reason=selection_reason,
        late=lateness.late,
        lateness=lateness.text,
        penalty=round(earned_points * lateness.penalty_fraction, 6),
        override=override,
        comment=comment,
        points=override.points if override else points,
        weight=policy.weights.get(result.challenge, max_points),
        max_points=max_points,
        manual_points=manual_points if max_manual_points else 0,
        slip_days=lateness.slip_days,
        partial_credit=partial_credit,
        answer_scores=answer_scores,
    )


def combine_statuses(grades: Collection[ChallengeGrade]) -> Status:
    statuses = {grade.result.status for grade in grades}
    if "ungraded" in statuses:
        return "ungraded"
    return statuses.pop() if len(statuses) == 1 else "failed"


def compute_total(grades: Collection[ChallengeGrade]) -> float | None:
    """A missing challenge adds nothing, but one that is not fully graded makes the total None."""
    total = None
    for grade in grades:
        if grade.points is not None:
            scale = grade.weight / grade.max_points if grade.max_points else 1
            total = (total or 0) + grade.points * scale
        elif grade.result.status != "missing":
            return None
    return None if total is None else round(total, 6)


def _is_attachment(scored: ScoredAttempt) -> bool:
    """A report or an image submitted alone must not supersede code that was submitted earlier."""
    names = scored.attempt.prefixes
    return bool(
        names
        and get_unusable_reason(scored.result)
        and not any(is_code(name) or is_zip(name) for name in names)
    )


def _select_attempt(
    scored_attempts: Sequence[ScoredAttempt],
    candidates: Sequence[ScoredAttempt],
    rule: str,
    max_manual_points: float,
    score_answers: _ScoreAnswers,
) -> tuple[ScoredAttempt | None, str]:
    if not candidates:
        last_attempt = scored_attempts[-1] if scored_attempts else None
        return last_attempt, "nothing was submitted for this challenge"
    # An attempt without a timestamp is a directory snapshot, so deleted files no longer count.
    if (
        rule == "latest"
        and scored_attempts[-1].attempt.submitted is None
        and scored_attempts[-1] is not candidates[-1]
    ):
        return scored_attempts[-1], "the latest files contain nothing for this challenge"
    if len(candidates) == 1:
        return candidates[0], "the only attempt"
    count_text = f"of {len(candidates)} attempts"
    # An attempt that can earn nothing does not replace one that can.
    eligible = [scored for scored in candidates if scored.lateness.penalty_fraction < 1]
    if rule == "best":
        if ungraded := [scored for scored in eligible if scored.result.score is None]:
            return ungraded[-1], f"the best {count_text} is not known until this one is graded"

        def compute_rank(scored: ScoredAttempt) -> tuple[float, int]:
            # Manual questions count in full and deductions not at all, so that grading the
            # selected attempt never selects another.
            partial_credit = sum(
                max(score.points or 0, 0)
                for score in score_answers(scored.attempt, scored.result)
                if score.question == PROGRAM_QUESTION
            )
            points = (scored.result.score or 0) + partial_credit + max_manual_points
            kept_points = round(points * (1 - scored.lateness.penalty_fraction), 6)
            return kept_points, -scored.lateness.slip_days

        return max(reversed(eligible or candidates), key=compute_rank), f"the best {count_text}"
    if rule == "latest-on-time":
        if on_time := [scored for scored in candidates if not scored.lateness.late]:
            return on_time[-1], f"the latest on time {count_text}"
        return (eligible or candidates)[-1], f"the latest {count_text}, none of them on time"
    if eligible and eligible[-1] is not candidates[-1]:
        return eligible[-1], f"the latest {count_text} that can earn points"
    return candidates[-1], f"the latest {count_text}"
