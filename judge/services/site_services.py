"""The services of one running site: its course, accounts and grading jobs."""

import threading
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from judge.course.enrollments import Enrollment
from judge.course.model import RosterEntry
from judge.errors import InputError
from judge.grading.grader import Grader
from judge.services.courses import Course, find_challenge_directory, load_course
from judge.services.grading_jobs import GradingJobs
from judge.services.site_assignments import SiteAssignment
from judge.services.site_users import SiteUser, StaffRole, load_staff, set_staff_role
from judge.spec.loader import load_challenge
from judge.spec.model import Challenge
from judge.storage.accounts import OWNER_ACCOUNT, PRACTICE_ACCOUNT, Account, AccountStore
from judge.storage.audit import AuditLog
from judge.storage.database import Database

MAX_STAFF_NAME_LENGTH = 80


class SiteCourse:
    """A snapshot of the course and its users, shared by requests until either changes."""

    def __init__(self, course: Course, jobs: GradingJobs, is_class: bool) -> None:
        if not is_class:  # the gradebook may also hold a class, which a practice site ignores
            learner = PRACTICE_ACCOUNT.id
            course.roster = None
            course.enrollments = {learner: Enrollment(learner, None, (), (learner,))}
        self.definition = course
        self.spec = course.spec
        self.title = course.spec.title or "Course"
        self.roster = course.roster
        self.enrollments = course.enrollments
        self.assignments = {
            name: SiteAssignment(assignment, jobs, is_class)
            for name, assignment in course.assignments.items()
        }
        self._is_class = is_class

    @cached_property
    def learners(self) -> dict[str, RosterEntry]:
        """The learners who may sign in, by account id."""
        return {
            learner: enrollment.roster_entry
            for learner, enrollment in self.enrollments.items()
            if enrollment.roster_entry
        }

    @cached_property
    def staff(self) -> dict[str, SiteUser]:
        return load_staff(self.definition)

    @cached_property
    def sections(self) -> list[str]:
        return sorted({name for entry in self.enrollments.values() for name in entry.sections})

    def find_user(self, account: Account) -> SiteUser | None:
        """None for a user who was removed, or an account of the other type of site."""
        if not self._is_class:
            return SiteUser(account, "learner", "Practice") if account == PRACTICE_ACCOUNT else None
        if account == OWNER_ACCOUNT:
            return SiteUser(account, "instructor", "Instructor")
        if account.role == "learner" and (entry := self.learners.get(account.id)):
            return SiteUser(account, "learner", entry.name or account.id)
        return self.staff.get(account.id) if account.role == "staff" else None

    def list_enrollments(self, user: SiteUser) -> list[Enrollment]:
        return list(filter(user.has_access_to, self.enrollments.values()))


class SiteServices:
    """A class's site or, if `is_class` is False, a single-user practice site."""

    def __init__(self, database: Database, grader: Grader, url: str, is_class: bool = True) -> None:
        self.database = database
        self.grader = grader
        self.is_class = is_class
        self.address = urlsplit(url)
        self.origin = f"{self.address.scheme}://{self.address.netloc}"
        self.accounts = AccountStore(database)
        self.audit_log = AuditLog(database)
        self.jobs = GradingJobs(database, grader, self._find_challenge)
        self._challenges_by_directory: dict[Path, Challenge] = {}
        # Acquire it after a pooled connection: the threads that wait for it hold theirs.
        self._course_lock = threading.Lock()
        self._course = self._load_course()
        self.is_course = not self._course.definition.is_single_assignment
        self._regrade_times = {
            name: assignment.regrade.start_time
            for name, assignment in self._course.assignments.items()
            if assignment.challenges  # loading them raises any authoring error at start-up
        }

    @property
    def host_account(self) -> Account:
        """The account of the user who started the site."""
        return OWNER_ACCOUNT if self.is_class else PRACTICE_ACCOUNT

    def get_course(self) -> SiteCourse:
        """Return the current course, including the changes that other processes have made."""
        if self._course.definition.revision != self.database.get_revision():
            with self.database.connector.connect(), self._course_lock:
                if self._course.definition.revision != self.database.get_revision():
                    self._course = self._load_course()
        return self._course

    def find_assignment(self, course: SiteCourse, name: str) -> SiteAssignment | None:
        """Reload the assignment's challenges first, if another process has regraded it."""
        if assignment := course.assignments.get(name):
            regrade_time = assignment.regrade.start_time
            if self._regrade_times.setdefault(name, regrade_time) != regrade_time:
                self._regrade_times[name] = regrade_time
                return self._reload_challenges(assignment)
        return assignment

    def start_regrade(self, assignment: SiteAssignment, author: str) -> None:
        """Reload the challenges and regrade. If one is invalid, raise SpecError and change none."""
        if not assignment.regrade.remaining_count:
            assignment = self._reload_challenges(assignment)
            assignment.regrade.start(assignment.challenges.values())
            self._regrade_times[assignment.name] = assignment.regrade.start_time
            self.audit_log.add_entry("regrade", author, assignment.name)

    def check_challenges(self, references: list[str]) -> None:
        """Raise InputError unless each entry of an assignment's `challenges` can be served."""
        for reference in references:
            directory = find_challenge_directory(reference, self._course.definition.directory)
            self._get_challenge(directory)

    def validate_challenge(self, challenge: Challenge) -> None:
        """Raise an authoring error at load time rather than on a learner's first request."""
        if self.is_class:  # a practice site starts without running every reference
            self.grader.get_suite(challenge)

    def build_link(self, token: str) -> str:
        return f"{self.origin}/in/{token}"

    def replace_link(self, account: Account, requester: SiteUser) -> str:
        """Return a new sign-in link, and end the account's sessions unless it is `requester`'s."""
        if account != requester.account:
            self.accounts.revoke_access(account)
        self.audit_log.add_entry("link", requester.name, detail=f"new link for {account.id}")
        return self.build_link(self.accounts.renew_link(account))

    def add_staff(self, name: str, role: StaffRole, sections: list[str], author: str) -> Account:
        name, course = " ".join(name.split()), self.get_course()
        if not 0 < len(name) <= MAX_STAFF_NAME_LENGTH or not name.isprintable():
            raise InputError(
                f"The name must have 1 to {MAX_STAFF_NAME_LENGTH} printable characters."
            )
        if name.casefold() in map(str.casefold, [OWNER_ACCOUNT.id, *course.staff]):
            raise InputError(f"{name} is already a staff member.")
        set_staff_role(course.definition, name, role, sections, author)
        return Account("staff", name)

    def _load_course(self) -> SiteCourse:
        return SiteCourse(load_course(self.database, self._get_challenge), self.jobs, self.is_class)

    def _get_challenge(self, directory: Path) -> Challenge:
        if directory not in self._challenges_by_directory:
            self._challenges_by_directory[directory] = self._load_challenge(directory)
        return self._challenges_by_directory[directory]

    def _load_challenge(self, directory: Path) -> Challenge:
        challenge = load_challenge(directory)
        self.validate_challenge(challenge)
        return challenge

    def _reload_challenges(self, assignment: SiteAssignment) -> SiteAssignment:
        directories = [entry.directory.resolve() for entry in assignment.challenges.values()]
        self._challenges_by_directory |= {path: self._load_challenge(path) for path in directories}
        with self.database.connector.connect(), self._course_lock:
            self._course = self._load_course()
        return self._course.assignments.get(assignment.name, assignment)

    def _find_challenge(self, assignment_name: str, name: str) -> Challenge | None:
        assignment = self.find_assignment(self.get_course(), assignment_name)
        return assignment.challenges.get(name) if assignment else None
