"""Find the assignment and the challenge that a file from `judge submit` answers."""

from typing import NamedTuple

from judge.errors import InputError
from judge.services.site_assignments import SiteAssignment
from judge.services.site_services import SiteCourse
from judge.spec.model import Challenge
from judge.submission.program import Submission
from judge.submission.selection import find_answered_challenges


class SubmissionTarget(NamedTuple):
    assignment: SiteAssignment
    challenge: Challenge
    accepts_submissions: bool

    def format_options(self) -> str:
        assignment_option = f"--assignment {self.assignment.name} " if self.assignment.name else ""
        return f"{assignment_option}-c {self.challenge.name}"


def find_target(
    course: SiteCourse,
    learner: str,
    submission: Submission,
    assignment_name: str,
    challenge_name: str,
) -> SubmissionTarget:
    """Empty names are detected. No outcome depends on a challenge that `learner` may not see."""
    if assignment_name and assignment_name not in course.assignments:
        names = ", ".join(course.assignments) or "none, so omit --assignment"
        raise InputError(f"There is no assignment {assignment_name!r}. The site has: {names}.")
    targets = []
    for name in [assignment_name] if assignment_name else course.assignments:
        assignment = course.assignments[name]
        access = assignment.get_access(learner)
        if access.is_visible:
            targets += [
                SubmissionTarget(assignment, challenge, access.accepts_submissions)
                for challenge in assignment.challenges.values()
            ]
        elif assignment_name or len(course.assignments) == 1:
            access.rules.check_submission(access.now, 0, None, access.exam_start)
    if challenge_name:
        matches = [target for target in targets if target.challenge.name == challenge_name]
        problem = f"No assignment that is open to you has the challenge {challenge_name!r}."
    else:
        answered = find_answered_challenges(submission, (target.challenge for target in targets))
        matches = [target for target in targets if target.challenge in answered]
        if assignment_name and len(targets) == 1:
            matches = targets
        problem = f"Cannot tell which open challenge {submission.main_file} answers."
    if not matches:
        raise InputError(_format_choices(problem, _prefer_accepting(targets)))
    if len(matches := _prefer_accepting(matches)) > 1:
        problem = f"{submission.main_file} matches {len(matches)} challenges."
        raise InputError(_format_choices(problem, matches))
    return matches[0]


def _prefer_accepting(targets: list[SubmissionTarget]) -> list[SubmissionTarget]:
    """If every target is closed, they are kept, so that the refusal gives the closing time."""
    return [target for target in targets if target.accepts_submissions] or targets


def _format_choices(problem: str, targets: list[SubmissionTarget]) -> str:
    options = "".join(f"\n  {target.format_options()}" for target in targets)
    return f"{problem} Nothing was submitted." + (options and f" Add one of:{options}")
