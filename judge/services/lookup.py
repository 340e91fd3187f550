"""Resolve the learner and challenge names that an instructor types."""

from contextlib import suppress
from pathlib import PurePath
from typing import NamedTuple

from judge.course.enrollments import Enrollment, build_enrollments
from judge.course.model import AssignmentGrade
from judge.course.roster import get_name_rotations
from judge.course.roster_columns import normalize_text
from judge.errors import InputError
from judge.services.courses import Assignment
from judge.services.grades import compute_enrollment_grade
from judge.services.runs import (
    apply_roster,
    get_last_run,
    load_gradebook_challenges,
    read_run_roster,
)
from judge.services.term_grades import compute_assignment_grade
from judge.spec.model import Challenge
from judge.spec.strict_yaml import format_unknown_name
from judge.storage.gradebook import Gradebook


class LearnerLookup(NamedTuple):
    enrollment: Enrollment
    challenges: list[Challenge]
    has_roster: bool
    assignment: Assignment | None = None  # None outside a course

    def compute_grade(self, gradebook: Gradebook) -> AssignmentGrade:
        if self.assignment:
            return compute_assignment_grade(self.assignment, self.enrollment)
        return compute_enrollment_grade(gradebook, self.challenges, self.enrollment)

    def resolve_challenge_name(self, requested_name: str | None) -> str:
        """Without a name, return the only challenge's, or "" for the whole assignment."""
        names = [challenge.name for challenge in self.challenges]
        if requested_name is None:
            return names[0] if len(names) == 1 else ""
        for name in names:
            if normalize_text(name) == normalize_text(PurePath(requested_name).name):
                return name
        raise InputError(
            f"The gradebook has an {format_unknown_name('challenge', requested_name, names)}"
        )


def find_learner(
    gradebook: Gradebook, query: str, assignment: Assignment | None = None
) -> LearnerLookup:
    """Match the id that reports show, or else a unique alias, email address or name."""
    if assignment:
        enrollment = _select_enrollment(gradebook, assignment.get_enrollments(), query)
        challenges = list(assignment.challenges.values())
        return LearnerLookup(enrollment, challenges, bool(assignment.course.roster), assignment)
    run = get_last_run(gradebook)
    # Learners may have submitted on the site since the run. If the roster is unreadable, the
    # stored match is used.
    with suppress(InputError, OSError):
        if roster := read_run_roster(gradebook, run):
            run = apply_roster(run, gradebook, roster)
    enrollments = build_enrollments(gradebook.get_submitters().values(), run.roster_match)
    enrollment = _select_enrollment(gradebook, enrollments, query)
    return LearnerLookup(enrollment, load_gradebook_challenges(gradebook), bool(run.roster_match))


def _select_enrollment(
    gradebook: Gradebook, enrollments: list[Enrollment], query: str
) -> Enrollment:
    matches = (
        [enrollment for enrollment in enrollments if enrollment.learner == query]
        or [
            enrollment
            for enrollment in enrollments
            if query.casefold() in map(str.casefold, enrollment.ids)
        ]
        or [
            enrollment
            for enrollment in enrollments
            if normalize_text(query) in get_name_rotations(enrollment.name)
        ]
    )
    if len(matches) > 1:
        descriptions = ", ".join(
            repr(f"{enrollment.learner} {enrollment.name}".strip()) for enrollment in matches[:10]
        )
        raise InputError(f"{query!r} matches {len(matches)} learners: {descriptions}. Give the id.")
    if not matches:
        from difflib import get_close_matches

        close_ids = get_close_matches(
            query, {learner_id for enrollment in enrollments for learner_id in enrollment.ids}, 1
        )
        hint = f" Did you mean {close_ids[0]!r}?" if close_ids else ""
        raise InputError(f"There is no learner {query!r} in {gradebook.database.location}.{hint}")
    return matches[0]
