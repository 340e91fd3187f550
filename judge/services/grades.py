"""Compute grades from the gradebook and its policy. Grades are never stored.

`GradeCalculator.compute_grade` is the only source of a learner's final grade for an assignment.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from judge.course.attempts import (
    ScoredAttempt,
    combine_statuses,
    compute_challenge_grade,
    compute_total,
    sort_attempts,
)
from judge.course.enrollments import Enrollment, build_enrollments
from judge.course.model import Adjustment, AssignmentGrade, Attempt, ClassGrades, RosterMatch
from judge.course.policy import ResolvedPolicy
from judge.course.rules import Lateness, LearnerRules
from judge.grading.max_scores import compute_max_scores
from judge.results import Result
from judge.services.answer_scores import AnswerScorer, get_manual_questions
from judge.spec.model import Challenge, Question
from judge.storage.gradebook import Gradebook


class AttemptUsage(NamedTuple):
    attempt_count: int
    last_submitted: datetime | None


class _ChallengePoints(NamedTuple):
    missing_result: Result
    manual_questions: dict[str, Question]
    max_manual_points: float


def compute_class_grades(
    gradebook: Gradebook,
    challenges: Sequence[Challenge],
    roster_match: RosterMatch | None = None,
    learners: Collection[str] | None = None,
    unassigned_files: Sequence[str] = (),
) -> ClassGrades:
    """Grade `learners`, by default every submitter, and the roster entries with no submission."""
    submitters_by_id = gradebook.get_submitters()
    learners = submitters_by_id if learners is None else learners
    submitters = [submitters_by_id[learner] for learner in learners]
    calculator = GradeCalculator(gradebook, challenges)
    grades = list(map(calculator.compute_grade, build_enrollments(submitters, roster_match)))
    unmatched_learners = [
        learner
        for learner in learners
        if roster_match
        and learner not in roster_match.entries
        and learner not in roster_match.ambiguous
    ]
    ambiguous = roster_match.ambiguous if roster_match else {}
    return replace(
        build_class_grades(gradebook, challenges, grades, unmatched_learners, ambiguous),
        layout=submitters[-1].layout if submitters else "folder",
        unassigned_files=tuple(unassigned_files),
    )


def build_class_grades(
    gradebook: Gradebook,
    challenges: Sequence[Challenge],
    grades: Sequence[AssignmentGrade],
    unmatched: Iterable[str],
    ambiguous: dict[str, str],
) -> ClassGrades:
    layouts = (grade.submitter.layout for grade in grades if grade.submitter)
    return ClassGrades(
        challenges=tuple(challenges),
        grades=tuple(grades),
        read_files=gradebook.read_many_files,
        layout=next((layout for layout in layouts if layout != "web"), "web"),
        unmatched=tuple(sorted(unmatched)),
        ambiguous=ambiguous,
        missing=tuple(grade.learner for grade in grades if grade.status == "missing"),
    )


def compute_enrollment_grade(
    gradebook: Gradebook, challenges: Sequence[Challenge], enrollment: Enrollment
) -> AssignmentGrade:
    """Return the grade that `compute_class_grades` gives, reading only this learner's rows."""
    if all(submitter.id != enrollment.learner for submitter in enrollment.submitters):
        # The first attempt may postdate the enrollment.
        own_submitters = gradebook.get_submitters(enrollment.learner).values()
        enrollment = enrollment._replace(submitters=(*enrollment.submitters, *own_submitters))
    return GradeCalculator(gradebook, challenges, enrollment.storage_ids).compute_grade(enrollment)


def get_attempt_usage(
    gradebook: Gradebook, challenge: Challenge, submitter_id: str
) -> AttemptUsage:
    """Describe the attempts under `submitter_id`. A group's do not count towards a limit."""
    calculator = GradeCalculator(gradebook, [challenge], [submitter_id], summary=True)
    return calculator.get_attempt_usage(submitter_id, challenge.name)


def check_submission(
    gradebook: Gradebook,
    challenge: Challenge,
    enrollment: Enrollment,
    submitter_id: str,
    now: datetime,
) -> None:
    """Raise SubmissionRefusedError if the policy forbids an attempt at `now`."""
    rules = ResolvedPolicy(gradebook.get_policy()).get_rules(enrollment.ids, enrollment.sections)
    usage, exam_start = AttemptUsage(0, None), None
    if rules.max_attempts or rules.cooldown:
        usage = get_attempt_usage(gradebook, challenge, submitter_id)
    if rules.duration:
        exam_start = gradebook.get_exam_starts(enrollment.learner).get(enrollment.learner)
    rules.check_submission(now, *usage, exam_start)


def group_by_submitter(attempts: Iterable[Attempt]) -> dict[str, list[Attempt]]:
    attempts_by_submitter = defaultdict(list)
    for attempt in attempts:
        attempts_by_submitter[attempt.learner].append(attempt)
    return dict(attempts_by_submitter)


class GradeCalculator:
    def __init__(
        self,
        gradebook: Gradebook,
        challenges: Iterable[Challenge],
        learner_ids: Collection[str] | None = None,
        summary: bool = False,
        policy: ResolvedPolicy | None = None,
    ) -> None:
        """Read the rows of `learner_ids`, by default everyone's. `summary` omits the cases."""
        self.policy = policy or ResolvedPolicy(gradebook.get_policy())
        self._is_summary = summary
        self._challenges = {
            challenge.name: _get_challenge_points(challenge) for challenge in challenges
        }
        self._attempts = group_by_submitter(gradebook.get_attempts(learner_ids))
        self._adjustments: defaultdict[str, list[Adjustment]] = defaultdict(list)
        for adjustment in gradebook.get_adjustments(learner_ids):
            self._adjustments[adjustment.learner].append(adjustment)
        self.records = (
            gradebook.get_current_results(learner_ids, summary, is_shared=True)
            if self._attempts
            else {}
        )
        self._answer_scorer = AnswerScorer(gradebook, self.records, learner_ids)

    def compute_grade(
        self,
        enrollment: Enrollment,
        slip_days: int = 0,
        rules: LearnerRules | None = None,
        submitter_ids: Iterable[str] | None = None,
    ) -> AssignmentGrade:
        """`slip_days` are those still available. The last two default to the enrollment's."""
        rules = rules or self.policy.get_rules(enrollment.ids, enrollment.sections)
        submitters = enrollment.submitters
        if submitter_ids is None:
            submitter_ids = [submitter.id for submitter in submitters]
        attempts = self.get_attempts(submitter_ids)
        overrides, comments = self._get_active_adjustments(enrollment)
        challenge_grades, slip_days_claimed, slip_days_used = {}, 0, 0
        for name, points in self._challenges.items():
            scored_attempts = []
            for attempt in sort_attempts(attempts, name, self.policy):
                lateness = rules.compute_lateness(attempt, name, slip_days)
                scored_attempts.append(self._score_attempt(attempt, name, lateness))
                if lateness.slip_days > slip_days_claimed:
                    slip_days_claimed = lateness.slip_days
            grade = compute_challenge_grade(
                scored_attempts,
                points.missing_result,
                points.max_manual_points,
                self.policy.policy,
                overrides.get(name),
                comments.get(name),
                partial(self._answer_scorer.score_answers, points.manual_questions, attempts),
            )
            if not self._is_summary and grade.result.learner != enrollment.learner:
                grade = replace(grade, result=replace(grade.result, learner=enrollment.learner))
            challenge_grades[name] = grade
            slip_days_used = max(slip_days_used, grade.slip_days)
        total_override, grades = overrides.get(""), challenge_grades.values()
        return AssignmentGrade(
            learner=enrollment.learner,
            name=enrollment.name,
            submitter=submitters[-1] if submitters else None,
            roster_entry=enrollment.roster_entry,
            status=combine_statuses(grades),
            challenge_grades=challenge_grades,
            override=total_override,
            comment=comments.get(""),
            total=total_override.points if total_override else compute_total(grades),
            max_total=sum(grade.weight for grade in grades),
            is_excused=rules.is_excused,
            slip_days_available=slip_days,
            slip_days_used=0 if rules.is_excused else slip_days_used,
            slip_days_claimed=0 if rules.is_excused else slip_days_claimed,
        )

    def get_attempts(self, submitter_ids: Iterable[str]) -> list[Attempt]:
        return [attempt for id in submitter_ids for attempt in self._attempts.get(id, ())]

    def get_attempt_usage(self, submitter_id: str, challenge_name: str) -> AttemptUsage:
        enrollment = Enrollment(submitter_id, None, (), ())
        grade = self.compute_grade(enrollment, submitter_ids=[submitter_id])
        submission_times = (
            self.policy.get_submission_time(attempt)
            for attempt in self._attempts.get(submitter_id, ())
            if attempt.submitted and challenge_name in attempt.challenges
        )
        return AttemptUsage(
            grade.challenge_grades[challenge_name].attempt_count,
            max(submission_times, default=None),
        )

    def _score_attempt(
        self, attempt: Attempt, challenge_name: str, lateness: Lateness
    ) -> ScoredAttempt:
        result_key, points = (attempt.id, challenge_name), self._challenges[challenge_name]
        record = self.records.get(result_key)
        if record and (not attempt.damaged or record.result.status == "passed"):
            result = record.result
        else:
            result = replace(
                points.missing_result,
                status="ungraded",
                notes=attempt.notes if record else ("This attempt is waiting to be graded.",),
                reusable=False,
            )
        return ScoredAttempt(attempt, result, lateness)

    def _get_active_adjustments(
        self, enrollment: Enrollment
    ) -> tuple[dict[str, Adjustment], dict[str, Adjustment]]:
        """Return the overrides and the comments that apply, each by challenge name."""
        adjustments = [
            adjustment
            for learner in enrollment.adjustment_ids
            for adjustment in self._adjustments.get(learner, ())
        ]
        if not adjustments:
            return {}, {}
        adjustments.sort(key=lambda adjustment: adjustment.time)
        latest_entries = {(entry.type, entry.challenge): entry for entry in adjustments}.values()
        return (
            {entry.challenge: entry for entry in latest_entries if entry.points is not None},
            {entry.challenge: entry for entry in latest_entries if entry.text},
        )


def _get_challenge_points(challenge: Challenge) -> _ChallengePoints:
    max_scores = compute_max_scores(challenge)
    return _ChallengePoints(
        Result("", challenge.name, "missing", None, max_scores.automatic),
        get_manual_questions(challenge),
        max_scores.manual,
    )
