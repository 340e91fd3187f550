"""Load a course from its database: course.yaml and the roster, merged with the site's edits."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from judge.course.definition import AssignmentSpec, CourseSpec
from judge.course.enrollments import Enrollment, build_enrollments
from judge.course.model import RosterEntry, Submitter
from judge.course.policy import ResolvedPolicy
from judge.course.roster import Roster
from judge.course.rules import LearnerRules
from judge.errors import InputError
from judge.lms.rosters import match_roster
from judge.services.policies import load_policy
from judge.services.stored_rosters import load_roster
from judge.services.submitter_links import SubmitterLinks, get_submitter_links
from judge.spec import loader
from judge.spec.catalog import SHIPPED_DIRECTORY
from judge.spec.model import SPEC_FILE, Challenge
from judge.spec.strict_yaml import format_unknown_name
from judge.storage.database import Database
from judge.storage.records import DEFAULT_ASSIGNMENT

COURSE_SETTING = "course"
ChallengeLoader = Callable[[Path], Challenge]


class StoredCourse(Struct, frozen=True):
    directory: str  # of course.yaml, from `Database.encode_path`
    file_spec: CourseSpec  # as last read: the base of the next merge
    spec: CourseSpec  # with the site's edits, but without policies, which the gradebooks store


class Course:
    """A snapshot, valid while `database.get_revision()` equals `revision`."""

    def __init__(
        self,
        database: Database,
        load_challenge: ChallengeLoader = loader.load_challenge,
        directory: Path | None = None,
    ) -> None:
        self.database = database
        self.revision = database.get_revision()
        self.load_challenge = load_challenge
        stored_course = get_stored_course(database)
        if stored_course is None:
            raise InputError(f"{database.location} holds no course yet. Give --course.")
        self.directory = directory or database.resolve_path(stored_course.directory)
        self.spec = add_policies(database, stored_course.spec)
        self.is_single_assignment = DEFAULT_ASSIGNMENT in self.spec.assignments
        self.assignments = {
            name: Assignment(self, name, spec) for name, spec in self.spec.assignments.items()
        }

    @cached_property
    def roster(self) -> Roster | None:
        return load_roster(self.database)

    @cached_property
    def enrollments(self) -> dict[str, Enrollment]:
        """By learner id. Without a roster, everyone who has submitted is enrolled."""
        if self.is_single_assignment and self.roster:
            # These learner ids come from the download, if there is one, as they do in its reports.
            submitters = self.assignments[DEFAULT_ASSIGNMENT].gradebook.get_submitters().values()
            enrollments = build_enrollments(submitters, match_roster(self.roster, submitters))
            return {entry.learner: entry for entry in enrollments if entry.roster_entry}
        if self.roster:
            entries = sorted(self.roster.entries, key=lambda entry: entry.id)
            return {entry.id: Enrollment(entry.id, entry, (), (entry.id,)) for entry in entries}
        submitters_by_id = {
            id: submitter
            for assignment in self.assignments.values()
            for id, submitter in assignment.gradebook.get_submitters().items()
        }
        enrollments = build_enrollments(submitters_by_id.values(), None)
        return {enrollment.learner: enrollment for enrollment in enrollments}

    def get_assignment(self, name: str) -> "Assignment":
        if name not in self.assignments:
            raise InputError(
                f"The course has an {format_unknown_name('assignment', name, self.assignments)}"
            )
        return self.assignments[name]


class Assignment:
    def __init__(self, course: Course, name: str, spec: AssignmentSpec) -> None:
        self.course = course
        self.name = name
        self.spec = spec  # its policy keys can be outdated: use `load_policy`
        self.title = spec.title or name
        self.gradebook = course.database.get_gradebook(name)
        self.output_directory = course.database.directory / name

    @cached_property
    def challenges(self) -> dict[str, Challenge]:
        directories = (
            find_challenge_directory(reference, self.course.directory)
            for reference in self.spec.challenges
        )
        challenges = map(self.course.load_challenge, directories)
        return {challenge.name: challenge for challenge in challenges}

    @cached_property
    def links(self) -> SubmitterLinks:
        return get_submitter_links(self.course.database, self.name)

    @cached_property
    def learners_by_submitter(self) -> dict[str, list[str]]:
        """The enrolled learners for whom each submitter id's attempts count."""
        learners = defaultdict(list)
        for learner in self.course.enrollments:
            for submitter_id in self.get_submitter_ids(learner):
                learners[submitter_id].append(learner)
        return dict(learners)

    def load_policy(self) -> ResolvedPolicy:
        return load_policy(self.gradebook)

    def get_rules(self, learner: str) -> LearnerRules:
        enrollment = self.add_download_ids(self.course.enrollments[learner])
        return self.load_policy().get_rules(enrollment.ids, enrollment.sections)

    def get_submitter(self, learner: str) -> Submitter:
        """Return the submitter under which `learner`'s attempts on the site are stored."""
        submitter_id = self._get_site_submitter_id(learner)
        if stored_submitter := self.gradebook.get_submitters(submitter_id).get(submitter_id):
            return stored_submitter
        entry = self.course.enrollments[learner].roster_entry or RosterEntry(learner)
        return Submitter(submitter_id, "web", entry.name, entry.email, entry.aliases)

    def get_submitter_ids(self, learner: str) -> list[str]:
        """Return the ids whose attempts count for `learner`, including unused ones."""
        ids = (
            self._get_site_submitter_id(learner),
            *(submitter.id for submitter in self.course.enrollments[learner].submitters),
            *self._submitter_ids_by_learner.get(learner, ()),
        )
        # A download's submitter is last, because it determines the feedback's format.
        return list(dict.fromkeys(ids))

    def add_download_ids(self, enrollment: Enrollment) -> Enrollment:
        """Let overrides and rules that name a download's id apply to the learner linked to it."""
        download_ids = [
            id
            for id in self._submitter_ids_by_learner.get(enrollment.learner, ())
            if id not in self.course.enrollments and self._is_id_of(id, enrollment.learner)
        ]
        if not download_ids:
            return enrollment
        return enrollment._replace(
            adjustment_ids=(*enrollment.adjustment_ids, *download_ids),
            fixed_ids=frozenset(enrollment.ids).union(download_ids),
        )

    def get_enrollment(self, learner: str) -> Enrollment:
        return self.get_enrollments([learner])[0]

    def get_enrollments(self, learners: Collection[str] | None = None) -> list[Enrollment]:
        """Add the stored submitters. None selects everyone, including unmatched submitters."""
        ids_by_learner = {
            learner: self.get_submitter_ids(learner)
            for learner in (self.course.enrollments if learners is None else learners)
        }
        submitter_ids = {id for ids in ids_by_learner.values() for id in ids}
        submitters = self.gradebook.get_submitters(None if learners is None else submitter_ids)
        enrollments = []
        for learner, ids in ids_by_learner.items():
            enrollment = self.add_download_ids(self.course.enrollments[learner])
            enrollments.append(
                enrollment._replace(
                    submitters=tuple(submitters[id] for id in ids if id in submitters),
                    fixed_ids=frozenset(enrollment.ids),
                )
            )
        for id in submitters.keys() - submitter_ids:
            learner = f"{id} (unmatched)" if id in ids_by_learner else id
            enrollments.append(Enrollment(learner, None, (submitters[id],), (learner,)))
        if learners is None:
            enrollments.sort(key=lambda enrollment: enrollment.learner)
        return enrollments

    def _is_id_of(self, submitter_id: str, learner: str) -> bool:
        """A group's submission can have one member's id, which does not name the others."""
        return not any(
            submitter_id in entry.aliases
            for member in self.links.learners[submitter_id]
            if member != learner
            and (enrollment := self.course.enrollments.get(member))
            and (entry := enrollment.roster_entry)
        )

    def _get_site_submitter_id(self, learner: str) -> str:
        """An LMS's internal id for one person can equal the roster id of another."""
        is_available = learner in self.links.learners.get(learner, (learner,))
        return learner if is_available else f"{learner} (site)"

    @cached_property
    def _submitter_ids_by_learner(self) -> Mapping[str, list[str]]:
        submitter_ids = defaultdict(list)
        for submitter_id, learners in self.links.learners.items():
            for learner in learners:
                submitter_ids[learner].append(submitter_id)
        return submitter_ids


def load_course(
    database: Database,
    load_challenge: ChallengeLoader = loader.load_challenge,
    course_directory: Path | None = None,
) -> Course:
    """`course_directory` has course.yaml. By default, it is where that was last read from."""
    return Course(database, load_challenge, course_directory)


def get_stored_course(database: Database) -> StoredCourse | None:
    return database.get_setting(COURSE_SETTING, StoredCourse, None)


def has_course_file(database: Database) -> bool:
    """Whether `database` holds a course from a course.yaml, rather than a single assignment."""
    stored_course = get_stored_course(database)
    return stored_course is not None and DEFAULT_ASSIGNMENT not in stored_course.spec.assignments


def add_policies(database: Database, spec: CourseSpec) -> CourseSpec:
    assignments = {
        name: assignment.replace_policy(database.get_gradebook(name).get_policy())
        for name, assignment in spec.assignments.items()
    }
    return replace(spec, assignments=assignments)


def find_challenge_directory(reference: str, course_directory: Path) -> Path:
    """Search beside course.yaml, then in its `challenges`, then among the installed challenges."""
    roots = (course_directory, course_directory / "challenges", SHIPPED_DIRECTORY)
    path = Path(reference.replace("\\", "/"))
    path = path.parent if path.name == SPEC_FILE else path
    for root in roots:
        if (root / path / SPEC_FILE).is_file():
            return (root / path).resolve()
    if len(path.parts) != 1:
        raise InputError(f"{course_directory / path} has no {SPEC_FILE}.")
    names = (spec.parent.name for root in roots for spec in sorted(root.glob(f"*/{SPEC_FILE}")))
    raise InputError(format_unknown_name("challenge", reference, names))
