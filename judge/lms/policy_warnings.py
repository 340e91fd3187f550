"""Warnings for the instructor when a policy cannot be fully applied to a download."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from judge.course.enrollments import Enrollment, get_name_variants
from judge.course.model import ClassGrades
from judge.course.policy import LEARNER_KEYS, ResolvedPolicy, normalize_key
from judge.lms.registry import get_lms

_KEY_LABELS = {
    "extensions": "extensions",
    "excused": "`excused` entries",
    "extra_attempts": "extra attempts",
    "extra_time": "`extra_time` entries",
}


def iter_policy_warnings(
    class_grades: ClassGrades, policy: ResolvedPolicy, enrollments: Sequence[Enrollment]
) -> Iterator[str]:
    yield from iter_learner_warnings({"The policy": policy}, enrollments)
    yield from iter_time_warnings(class_grades, policy)


def iter_time_warnings(class_grades: ClassGrades, policy: ResolvedPolicy) -> Iterator[str]:
    """Report the submission times that the download lacks, or gives without a zone."""
    lms = get_lms(class_grades.layout)
    if lms.time_zone_warning and _has_timed_attempt_with_deadline(class_grades, policy):
        yield lms.time_zone_warning.format(zone=policy.zone or "UTC")
    untimed_grades = [
        challenge_grade
        for grade in class_grades.grades
        for name, challenge_grade in grade.challenge_grades.items()
        if challenge_grade.attempt
        and challenge_grade.attempt.submitted is None
        and challenge_grade.result.status != "missing"
        and (policy.get_deadline(name) or challenge_grade.penalty)
    ]
    if not untimed_grades:
        return
    if not lms.late_flag_warning:
        grade_count = len(untimed_grades)
        yield f"{grade_count} of the grades have no submission time, so they count as on time."
        if lms.missing_time_advice:
            yield lms.missing_time_advice
    elif any(challenge_grade.lateness for challenge_grade in untimed_grades):
        yield lms.late_flag_warning


def iter_learner_warnings(
    policies: Mapping[str, ResolvedPolicy], enrollments: Collection[Enrollment]
) -> Iterator[str]:
    """Report the learners and sections that a policy names but that are unknown or ambiguous.

    `policies` are keyed by their label in the warnings.
    """
    known_keys = {normalize_key(id) for enrollment in enrollments for id in enrollment.ids}
    name_counts = Counter(
        normalize_key(name)
        for enrollment in enrollments
        for name in get_name_variants(enrollment.name)
    )
    sections = {normalize_key(name) for enrollment in enrollments for name in enrollment.sections}
    for label, policy in policies.items():
        for key in LEARNER_KEYS:
            subject, learners = f"{label}'s {_KEY_LABELS[key]}", getattr(policy.policy, key)
            if unknown := [name for name in learners if normalize_key(name) not in known_keys]:
                yield f"{subject} for {', '.join(unknown)} match no learner."
            if shared := [name for name in learners if name_counts[normalize_key(name)] > 1]:
                yield (
                    f"{subject} for {', '.join(shared)} apply to several learners of that name. "
                    "Use an id to select one."
                )
        for section in policy.policy.sections:
            if normalize_key(section) not in sections:
                yield f"{label} has dates for the section {section}, which has no learner."


def _has_timed_attempt_with_deadline(class_grades: ClassGrades, policy: ResolvedPolicy) -> bool:
    return any(
        challenge_grade.attempt and challenge_grade.attempt.submitted and policy.get_deadline(name)
        for grade in class_grades.grades
        for name, challenge_grade in grade.challenge_grades.items()
    )
