"""Compute a course's grades. Slip days make an assignment's grade depend on the earlier ones."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from functools import cache

from judge.course import term
from judge.course.enrollments import Enrollment
from judge.course.model import AssignmentGrade, Attempt, ClassGrades
from judge.course.rules import LearnerRules
from judge.services.courses import Assignment, Course
from judge.services.grades import GradeCalculator, build_class_grades, group_by_submitter

_NO_DEADLINE = datetime.max.replace(tzinfo=UTC)


def compute_term_grades(
    course: Course,
    learners: Collection[str] | None = None,
    now: datetime | None = None,
    released_only: bool = False,
) -> list[term.TermGrade]:
    """Grade `learners`, by default everyone. `released_only` gives the view that learners have."""
    now = now or datetime.now(UTC)
    selection = None if learners is None else dict.fromkeys(course.assignments, learners)
    calculator = _TermCalculator(course, selection)
    term_grades = []
    for learner in course.enrollments if learners is None else learners:
        enrollment, scores = course.enrollments[learner], {}
        held_at = now if released_only else None
        for assignment, rules, grade in calculator.iter_grades(enrollment, held_at):
            is_overdue = rules.is_overdue(assignment.challenges, now)
            if released_only and not _is_released(rules, grade, now):
                scores[assignment.name] = term.build_held_score(grade, is_overdue)
            else:
                scores[assignment.name] = term.build_assignment_score(grade, is_overdue)
        term_grades.append(term.compute_term_grade(course.spec, enrollment, scores))
    return term_grades


def compute_assignment_grades(
    assignment: Assignment, learners: Collection[str] | None = None, summary: bool = False
) -> ClassGrades:
    """Grade `learners`, or everyone including the unmatched. `summary` omits the results' cases."""
    enrollments = assignment.get_enrollments(learners)
    calculator = create_calculator(assignment, None if learners is None else enrollments, summary)
    grades = compute_enrollment_grades(assignment, calculator, enrollments)
    unmatched_ids = {
        enrollment.learner: enrollment.submitters[0].id
        for enrollment in enrollments
        if enrollment.roster_entry is None and assignment.course.roster
    }
    reasons = assignment.links.ambiguous
    return build_class_grades(
        assignment.gradebook,
        list(assignment.challenges.values()),
        grades,
        unmatched=[learner for learner, id in unmatched_ids.items() if id not in reasons],
        ambiguous={learner: reasons[id] for learner, id in unmatched_ids.items() if id in reasons},
    )


def compute_assignment_grade(
    assignment: Assignment, learner: str | Enrollment, held_at: datetime | None = None
) -> AssignmentGrade:
    """For a learner's view, pass the current time: other held results then do not affect it."""
    enrollment = assignment.get_enrollment(learner) if isinstance(learner, str) else learner
    calculator = create_calculator(assignment, [enrollment])
    return compute_enrollment_grades(assignment, calculator, [enrollment], held_at)[0]


def create_calculator(
    assignment: Assignment, enrollments: list[Enrollment] | None, summary: bool = False
) -> GradeCalculator:
    """Read the rows of `enrollments`. None reads everyone's."""
    ids = None if enrollments is None else {id for entry in enrollments for id in entry.storage_ids}
    return GradeCalculator(assignment.gradebook, assignment.challenges.values(), ids, summary)


def compute_enrollment_grades(
    assignment: Assignment,
    calculator: GradeCalculator,
    enrollments: list[Enrollment],
    held_at: datetime | None = None,
) -> list[AssignmentGrade]:
    course, policy = assignment.course, calculator.policy
    rules = {entry.learner: policy.get_rules(entry.ids, entry.sections) for entry in enrollments}
    # Only late work depends on the other assignments.
    late_learners = [
        entry.learner
        for entry in enrollments
        if course.spec.slip_days
        and entry.learner in course.enrollments
        and _has_late_attempt(
            rules[entry.learner],
            calculator.get_attempts(submitter.id for submitter in entry.submitters),
        )
    ]
    slip_days = _count_slip_days_before(assignment, late_learners, held_at) if late_learners else {}
    return [
        calculator.compute_grade(entry, slip_days.get(entry.learner, 0), rules[entry.learner])
        for entry in enrollments
    ]


def _has_late_attempt(rules: LearnerRules, attempts: Iterable[Attempt]) -> bool:
    return any(
        rules.compute_lateness(attempt, name).late
        for attempt in attempts
        for name in attempt.challenges
    )


def _count_slip_days_before(
    target: Assignment, learners: Collection[str], held_at: datetime | None
) -> dict[str, int]:
    """Return the days that each learner has left. Only their earlier late work is graded."""
    course = target.course
    learners_by_assignment: defaultdict[str, list[str]] = defaultdict(list)
    calculator = _TermCalculator(course, learners_by_assignment)  # filled before the first grade

    @cache
    def get_attempts(assignment: Assignment) -> dict[str, list[Attempt]]:
        ids = {id for learner in learners for id in assignment.get_submitter_ids(learner)}
        return group_by_submitter(assignment.gradebook.get_attempts(ids))

    late_work: dict[str, list[tuple[Assignment, LearnerRules]]] = {}
    for learner in learners:
        late_work[learner] = []
        for assignment, rules in calculator.sort_assignments(course.enrollments[learner]):
            if assignment.name == target.name:
                break
            attempts, ids = get_attempts(assignment), assignment.get_submitter_ids(learner)
            if any(_has_late_attempt(rules, attempts.get(id, ())) for id in ids):
                late_work[learner].append((assignment, rules))
                learners_by_assignment[assignment.name].append(learner)
    slip_days = dict.fromkeys(learners, course.spec.slip_days)
    for learner, pairs in late_work.items():
        for assignment, rules in pairs:
            enrollment = course.enrollments[learner]
            grade = calculator.compute_grade(assignment, enrollment, rules, slip_days[learner])
            slip_days[learner] -= _count_spent_days(rules, grade, held_at)
    return slip_days


class _TermCalculator:
    def __init__(self, course: Course, learners: Mapping[str, Collection[str]] | None) -> None:
        """`learners` has those to be graded in each assignment, by its name. None is everyone."""
        self._course = course
        self._learners = learners
        self._policies = {
            name: assignment.load_policy() for name, assignment in course.assignments.items()
        }
        self._calculators: dict[str, GradeCalculator] = {}

    def iter_grades(
        self, enrollment: Enrollment, held_at: datetime | None = None
    ) -> Iterator[tuple[Assignment, LearnerRules, AssignmentGrade]]:
        """Grade in deadline order. Work that is held at `held_at` spends the days it claims."""
        slip_days = self._course.spec.slip_days
        for assignment, rules in self.sort_assignments(enrollment):
            grade = self.compute_grade(assignment, enrollment, rules, slip_days)
            slip_days -= _count_spent_days(rules, grade, held_at)
            yield assignment, rules, grade

    def sort_assignments(self, enrollment: Enrollment) -> list[tuple[Assignment, LearnerRules]]:
        enrollment = enrollment._replace(fixed_ids=frozenset(enrollment.ids))
        sections = enrollment.sections
        pairs = (
            (
                assignment,
                self._policies[name].get_rules(
                    assignment.add_download_ids(enrollment).ids, sections
                ),
            )
            for name, assignment in self._course.assignments.items()
        )
        return sorted(pairs, key=lambda pair: _get_sort_time(pair[1], pair[0].challenges))

    def compute_grade(
        self, assignment: Assignment, enrollment: Enrollment, rules: LearnerRules, slip_days: int
    ) -> AssignmentGrade:
        if assignment.name not in self._calculators:
            self._calculators[assignment.name] = GradeCalculator(
                assignment.gradebook,
                assignment.challenges.values(),
                self._list_storage_ids(assignment),
                summary=True,
                policy=self._policies[assignment.name],
            )
        submitter_ids = assignment.get_submitter_ids(enrollment.learner)
        return self._calculators[assignment.name].compute_grade(
            assignment.add_download_ids(enrollment), slip_days, rules, submitter_ids
        )

    def _list_storage_ids(self, assignment: Assignment) -> set[str] | None:
        if self._learners is None:
            return None
        return {
            id
            for learner in self._learners[assignment.name]
            for id in (
                *assignment.get_submitter_ids(learner),
                *self._course.enrollments[learner].adjustment_ids,
            )
        }


def _get_sort_time(rules: LearnerRules, challenges: Iterable[str]) -> datetime:
    return max(filter(None, map(rules.get_deadline, challenges)), default=_NO_DEADLINE)


def _count_spent_days(rules: LearnerRules, grade: AssignmentGrade, held_at: datetime | None) -> int:
    is_held = held_at is not None and not _is_released(rules, grade, held_at)
    return grade.slip_days_claimed if is_held else grade.slip_days_used


def _is_released(rules: LearnerRules, grade: AssignmentGrade, now: datetime) -> bool:
    return all(
        rules.is_released(name, now, grade.slip_days_claimed) for name in grade.challenge_grades
    )
