"""Change a course: adopt its files, or edit it on the site. Neither erases the other's changes."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from judge.course.definition import AssignmentSpec, CourseSpec, read_course, validate_course
from judge.course.merge import merge_documents
from judge.course.policy import KeyPath, Policy, PolicyError
from judge.course.roster import Roster
from judge.course.roster_edits import LearnerDetails
from judge.errors import InputError
from judge.lms.policy_warnings import iter_learner_warnings
from judge.lms.rosters import read_roster
from judge.services import stored_rosters
from judge.services.assignment_transfer import transfer_single_assignment
from judge.services.courses import (
    COURSE_SETTING,
    StoredCourse,
    add_policies,
    find_challenge_directory,
    get_stored_course,
    has_course_file,
    load_course,
)
from judge.services.policies import adopt_policy
from judge.services.submitter_links import link_unmatched_submitters
from judge.spec import yaml_tree
from judge.spec.loader import load_challenge
from judge.spec.model import Challenge
from judge.spec.strict_yaml import format_unknown_name
from judge.storage.audit import AuditLog
from judge.storage.database import Database
from judge.storage.enrollments import EnrollmentStore
from judge.storage.records import DEFAULT_ASSIGNMENT, EnrollmentRecord


def read_course_file(path: Path) -> tuple[CourseSpec, Roster | None]:
    """Read course.yaml and its roster. Raise SpecError with the line of each problem."""
    with path.open("rb") as file:
        root = yaml_tree.parse_yaml(file.read(yaml_tree.MAX_BYTES + 1), str(path))
    spec = read_course(root, str(path))
    problems = dict(_iter_challenge_problems(spec, path.parent))
    roster = None
    try:
        roster = read_roster(path.parent / spec.roster.replace("\\", "/")) if spec.roster else None
    except InputError as error:
        problems["roster",] = str(error)
    if problems:
        raise PolicyError(problems).add_line_numbers(root, str(path))
    return spec, roster


def adopt_course(database: Database, path: Path, author: str = "") -> list[str]:
    """Merge course.yaml and its roster into `database`. Return notes for the instructor."""
    return merge_course_file(database, path, *read_course_file(path), author)


def merge_course_file(
    database: Database, path: Path, file_spec: CourseSpec, roster: Roster | None, author: str = ""
) -> list[str]:
    """`file_spec` and `roster` are from `read_course_file(path)`."""
    author, directory = author or path.name, path.resolve().parent
    with database.transaction():
        previous_revision = database.get_revision()
        previous = get_stored_course(database) if has_course_file(database) else None
        spec, notes = _merge_site_edits(database, previous, file_spec, roster, path)
        _store_spec(database, previous, spec, file_spec, directory, author)
        if roster:
            notes += stored_rosters.adopt_roster(database, roster, author)
        if database.get_revision() != previous_revision:
            _update_links(database)
        for note in notes:
            AuditLog(database).add_entry("merge", author, detail=note)
    course = load_course(database)
    if course.roster:
        policies = {
            name: assignment.load_policy() for name, assignment in course.assignments.items()
        }
        notes += iter_learner_warnings(policies, course.enrollments.values())
    return notes


def adopt_single_assignment(
    database: Database,
    challenges: Sequence[Challenge],
    file_policy: Policy | None,
    roster: Roster | None,
) -> list[str]:
    """Store a site without course.yaml as a course of the one assignment DEFAULT_ASSIGNMENT."""
    directory = database.directory.resolve()
    references = [database.encode_path(challenge.directory) for challenge in challenges]
    spec = CourseSpec(
        format=1, assignments={DEFAULT_ASSIGNMENT: AssignmentSpec(challenges=references)}
    )
    with database.transaction():
        if has_course_file(database):
            raise InputError(
                f"{database.location} holds a course. Give its --course, or another --out."
            )
        names = [challenge.name for challenge in challenges]
        notes = []
        if roster or file_policy is not None:  # a practice site does not change the assignment
            notes += adopt_policy(database.get_gradebook(), names, file_policy)
        if roster:
            notes += stored_rosters.adopt_roster(database, roster)
        database.set_setting(
            COURSE_SETTING, StoredCourse(database.encode_path(directory), spec, spec)
        )
    return notes


def update_course(
    database: Database, edit: Callable[[CourseSpec], CourseSpec], author: str = ""
) -> None:
    """Atomically replace the course with `edit(course)`. Raise InputError if that is invalid."""
    with database.transaction():
        previous = get_stored_course(database)
        assert previous is not None
        spec = edit(add_policies(database, previous.spec))
        directory = database.resolve_path(previous.directory)
        if DEFAULT_ASSIGNMENT not in previous.spec.assignments:
            spec = validate_course(spec)
        elif list(spec.assignments) != [DEFAULT_ASSIGNMENT]:
            raise InputError("Several assignments require `judge serve --course`.")
        if problems := dict(_iter_challenge_problems(spec, directory)):
            raise PolicyError(problems)
        for name, assignment in spec.assignments.items():
            previous_assignment = previous.spec.assignments.get(name)
            if not previous_assignment or previous_assignment.challenges != assignment.challenges:
                for reference in assignment.challenges:
                    load_challenge(find_challenge_directory(reference, directory))
        _store_spec(database, previous, spec, previous.file_spec, directory, author)


def update_assignment(
    database: Database,
    name: str,
    edit: Callable[[AssignmentSpec | None], AssignmentSpec],
    author: str = "",
) -> None:
    """`edit` receives None if the assignment is new. A PolicyError's keys are relative to it."""

    def edit_course(spec: CourseSpec) -> CourseSpec:
        return replace(
            spec, assignments=spec.assignments | {name: edit(spec.assignments.get(name))}
        )

    try:
        update_course(database, edit_course, author)
    except PolicyError as error:
        raise PolicyError(
            {
                (path[2:] or ("name",)) if path[:2] == ("assignments", name) else path: problem
                for path, problem in error.problems_by_path.items()
            }
        ) from None


def save_learner(
    database: Database,
    id: str,
    name: str = "",
    email: str = "",
    section: str = "",
    group: str = "",
    author: str = "",
) -> None:
    """Add a learner, or edit the one whose id in `Course.enrollments` is `id`."""
    details = LearnerDetails(*(" ".join(text.split()) for text in (name, email, section, group)))
    with database.transaction():
        stored_rosters.set_learner(database, _get_roster_id(database, id.strip()), details, author)
        _update_links(database)


def remove_learner(database: Database, id: str, author: str = "") -> None:
    """Their work is kept, and counts again if they are added back."""
    with database.transaction():
        stored_rosters.set_learner(database, _get_roster_id(database, id), None, author)


def _get_roster_id(database: Database, learner: str) -> str:
    """In a single assignment, a learner's id can be the download's and not the roster's."""
    course = load_course(database)
    if not (course.is_single_assignment and course.roster and learner in course.enrollments):
        return learner
    matched_entry = course.enrollments[learner].roster_entry
    assert matched_entry is not None
    return next(entry.id for entry in course.roster.entries if entry.row == matched_entry.row)


def _merge_site_edits(
    database: Database,
    previous: StoredCourse | None,
    file_spec: CourseSpec,
    roster: Roster | None,
    path: Path,
) -> tuple[CourseSpec, list[str]]:
    if previous is None:
        challenges = {
            name: _list_challenge_names(assignment, path.resolve().parent)
            for name, assignment in file_spec.assignments.items()
        }
        return transfer_single_assignment(database, file_spec, challenges, roster)
    stored_spec = add_policies(database, previous.spec)
    spec, conflicts = merge_documents(previous.file_spec, file_spec, stored_spec)
    notes = [conflict.format_note(path.name) for conflict in conflicts]
    try:
        spec = validate_course(spec)
        if problems := dict(_iter_challenge_problems(spec, path.parent)):
            raise PolicyError(problems)
    except PolicyError as error:
        raise InputError(
            f"{path} is valid alone, but not with the changes made on the site:\n{error}\n"
            "Set that key in the file, or undo the change to the file."
        ) from None
    for name in stored_spec.assignments:
        if name not in spec.assignments and database.get_gradebook(name).get_attempts():
            notes.append(
                f"{path.name} no longer has {name}. Its submissions are kept under that name, "
                "and do not count."
            )
    return spec, notes


def _store_spec(
    database: Database,
    previous: StoredCourse | None,
    spec: CourseSpec,
    file_spec: CourseSpec,
    directory: Path,
    author: str,
) -> None:
    assignments = {}
    for name, assignment in spec.assignments.items():
        gradebook = database.get_gradebook(name)
        assignments[name] = assignment.replace_policy(Policy())
        previous_assignment = previous.spec.assignments.get(name) if previous else None
        if assignments[name] != previous_assignment:
            _check_same_work(database, name, _list_challenge_names(assignment, directory))
            detail = f"challenges: {', '.join(assignment.challenges)}"
            AuditLog(database).add_entry("assignment", author, name, detail=detail)
        if gradebook.get_policy() != assignment.policy:
            gradebook.set_policy(assignment.policy, author)
    store = EnrollmentStore(database)
    previous_staff = previous.spec.staff if previous else {}
    for id in previous_staff.keys() - spec.staff.keys():
        store.remove_enrollment(id, is_staff=True, author=author)
    for id, member in spec.staff.items():
        if member != previous_staff.get(id):
            record = EnrollmentRecord(
                id, member.role, member.name, member.email, sections=tuple(member.sections)
            )
            store.save_enrollment(record, author)
    stored_course = StoredCourse(
        database.encode_path(directory), file_spec, replace(spec, assignments=assignments)
    )
    if stored_course != previous or list(assignments) != list(previous.spec.assignments):
        database.set_setting(COURSE_SETTING, stored_course)


def _check_same_work(database: Database, name: str, challenge_names: list[str]) -> None:
    """Refuse to give an assignment's attempts and overrides to entirely different challenges."""
    gradebook = database.get_gradebook(name)
    previous_names = gradebook.get_setting("course challenges", list[str], [])
    if (
        previous_names
        and set(previous_names).isdisjoint(challenge_names)
        and (gradebook.get_attempts() or gradebook.get_adjustments())
    ):
        raise InputError(
            f"{name} holds work for {', '.join(previous_names)}, so it cannot become an assignment "
            f"of {', '.join(challenge_names)}. Give the new assignment another name, or use a "
            "separate --out for another course."
        )
    gradebook.set_setting("course challenges", challenge_names)


def _update_links(database: Database) -> None:
    course = load_course(database)
    if course.roster and not course.is_single_assignment:
        link_unmatched_submitters(database, course.assignments, course.roster)


def _list_challenge_names(assignment: AssignmentSpec, directory: Path) -> list[str]:
    return [
        find_challenge_directory(reference, directory).name for reference in assignment.challenges
    ]


def _iter_challenge_problems(spec: CourseSpec, directory: Path) -> Iterator[tuple[KeyPath, str]]:
    for name, assignment in spec.assignments.items():
        try:
            names = _list_challenge_names(assignment, directory)
        except InputError as error:
            yield ("assignments", name, "challenges"), str(error)
            continue
        if len(set(names)) < len(names):
            yield ("assignments", name, "challenges"), "two challenges have the same name."
        for key in ("weights", "deadlines"):
            for challenge in getattr(assignment, key):
                if challenge not in names:
                    problem = format_unknown_name("challenge", challenge, names)
                    yield ("assignments", name, key, challenge), problem
