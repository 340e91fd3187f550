"""The types of course.yaml, and their validation."""

import math
import re
from collections.abc import Iterator
from typing import Literal

from msgspec import field
from msgspec.structs import asdict, replace

from judge.course.policy import KeyPath, Policy, PolicyError, ResolvedPolicy, parse_region_zone
from judge.spec import strict_yaml, yaml_tree
from judge.spec.model import NAME_PATTERN, StrictStruct

MAX_SLIP_DAYS = 365


class Category(StrictStruct, frozen=True):
    weight: float  # relative to the other categories
    drop_lowest: int = 0


class StaffMember(StrictStruct, frozen=True):
    name: str = ""
    email: str = ""
    role: Literal["instructor", "grader"] = "grader"
    sections: list[str] = []  # a grader's; empty means every section


class AssignmentSpec(Policy, frozen=True, kw_only=True):
    """Every key of a policy file, and the assignment's content."""

    challenges: list[str]  # names, or directories relative to course.yaml
    title: str = ""
    category: str | None = None
    column: str | None = None  # the title of its column in the LMS sheet

    @property
    def policy(self) -> Policy:
        return Policy(**{name: getattr(self, name) for name in Policy.__struct_fields__})

    def replace_policy(self, policy: Policy) -> "AssignmentSpec":
        return replace(self, **asdict(policy))


class CourseSpec(StrictStruct, frozen=True, kw_only=True, omit_defaults=False):
    format: Literal[1]
    assignments: dict[str, AssignmentSpec]  # by name, which is also its output directory's
    title: str = ""
    timezone: str | None = None
    roster: str | None = None  # relative to course.yaml
    slip_days: int = 0
    categories: dict[str, Category] = {}
    letter_grades: dict[str, float] = {}  # the minimum percent of each
    staff: dict[str, StaffMember] = {}  # by id
    defaults: Policy = field(default_factory=Policy)  # already applied to the file's assignments


def read_course(root: yaml_tree.Node, file: str) -> CourseSpec:
    """Convert a parsed course.yaml. Raise SpecError with the line of each problem."""
    _apply_defaults(root)
    try:
        return validate_course(strict_yaml.convert_node(root, file, CourseSpec))
    except PolicyError as error:
        raise error.add_line_numbers(root, file) from None


def validate_course(spec: CourseSpec) -> CourseSpec:
    """Return `spec` with the course's time zone in each assignment, or raise PolicyError."""
    problems = dict(_iter_course_problems(spec))
    timezone = "UTC" if ("timezone",) in problems else spec.timezone
    assignments = {
        name: replace(assignment, timezone=assignment.timezone or timezone)
        for name, assignment in spec.assignments.items()
    }
    for name, assignment in assignments.items():
        for path, problem in _iter_assignment_problems(spec, name, assignment):
            problems["assignments", name, *path] = problem
    if problems:
        raise PolicyError(problems)
    return replace(spec, assignments=assignments)


def _apply_defaults(root: yaml_tree.Node) -> None:
    """Add each key under `defaults` to the assignments that do not set it."""
    nodes = {key.text: value for key, value in root.pairs or ()}
    if "defaults" not in nodes or "assignments" not in nodes:
        return
    default_pairs = [
        pair for pair in nodes["defaults"].pairs or () if pair[0].text in Policy.__struct_fields__
    ]
    for _, assignment in nodes["assignments"].pairs or ():
        if assignment.pairs is not None:
            own_keys = {key.text for key, _ in assignment.pairs}
            assignment.pairs += [pair for pair in default_pairs if pair[0].text not in own_keys]


def _iter_course_problems(spec: CourseSpec) -> Iterator[tuple[KeyPath, str]]:
    if spec.timezone is not None:
        try:
            parse_region_zone(spec.timezone)
        except ValueError as error:
            yield ("timezone",), str(error)
    if not spec.assignments:
        yield ("assignments",), "a course needs at least one assignment."
    if not 0 <= spec.slip_days <= MAX_SLIP_DAYS:
        yield ("slip_days",), f"the value must be from 0 to {MAX_SLIP_DAYS}."
    for name, category in spec.categories.items():
        if not 0 <= category.weight < math.inf:
            yield ("categories", name, "weight"), "a weight must be a finite, non-negative number."
        if category.drop_lowest < 0:
            yield ("categories", name, "drop_lowest"), "the value must be at least 0."
    if spec.categories and not any(category.weight for category in spec.categories.values()):
        yield ("categories",), "at least one category needs a weight above 0."
    letters_by_minimum: dict[float, str] = {}
    for letter, minimum in spec.letter_grades.items():
        if not 0 <= minimum < math.inf:
            yield ("letter_grades", letter), "the minimum must be a percent of at least 0."
        elif (other_letter := letters_by_minimum.setdefault(minimum, letter)) != letter:
            yield ("letter_grades", letter), f"{other_letter} has the same minimum."
    if len(spec.letter_grades) > 2 and max(spec.letter_grades.values()) <= 1:
        yield ("letter_grades",), "minimums are percents: write 90, not 0.9."
    for staff_id, member in spec.staff.items():
        if not staff_id.strip() or not staff_id.isprintable() or len(staff_id) > 80:
            yield ("staff", staff_id), "an id must have 1 to 80 printable characters."
        if member.role == "instructor" and member.sections:
            yield ("staff", staff_id, "sections"), "only a grader can be limited to sections."


def _iter_assignment_problems(
    spec: CourseSpec, name: str, assignment: AssignmentSpec
) -> Iterator[tuple[KeyPath, str]]:
    if not re.fullmatch(NAME_PATTERN, name) or "." in name:
        yield (), "a name has only letters, digits, '_' and '-'. Put other text in `title`."
    first_name = next(other for other in spec.assignments if other.casefold() == name.casefold())
    if first_name != name:
        yield (), f"the name differs from {first_name} only in case."
    if not assignment.challenges:
        yield ("challenges",), "an assignment needs at least one challenge."
    if assignment.category is None and spec.categories:
        yield (
            (),
            f"the key 'category' is missing; choose from {', '.join(spec.categories)}. "
            "For work that does not count, add a category with `weight: 0`.",
        )
    elif spec.categories and assignment.category not in spec.categories:
        yield (
            ("category",),
            strict_yaml.format_unknown_name("category", assignment.category, spec.categories),
        )
    try:
        ResolvedPolicy(assignment.policy)
    except PolicyError as error:
        yield from error.problems_by_path.items()
