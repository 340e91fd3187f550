"""The constants and row types of the storage interface. Importing them loads no SQLAlchemy."""

from collections.abc import Collection
from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import Struct

from judge.results import Result, Versions

DATABASE_FILE = "gradebook.sqlite"
LOCATION_FILE = "gradebook-location.txt"  # names the PostgreSQL database, if one is in use
DEFAULT_ASSIGNMENT = ""  # the assignment of commands that are run without --course
MAX_ROW_ID = 2**31 - 1

Learners = str | Collection[str] | None  # one learner id, several, or None for all
ResultKey = tuple[int, str]  # an attempt's id and a challenge's name
CourseRole = Literal["instructor", "grader", "learner"]


class NewResult(NamedTuple):
    attempt_id: int
    result: Result
    cache_key: str
    versions: Versions


class EnrollmentRecord(Struct, frozen=True):
    """A user's role in the course. A learner and a staff member may have the same `id`."""

    id: str  # the `Account.id`: of a "learner" account, or of a "staff" account for other roles
    role: CourseRole = "learner"
    name: str = ""
    email: str = ""
    aliases: tuple[str, ...] = ()
    sections: tuple[str, ...] = ()  # a learner's own, or those that a grader is limited to
    group: str = ""


class AuditEntry(NamedTuple):
    time: datetime
    author: str
    action: str  # such as "override", "comment", "extension" or "release"
    assignment: str | None  # None: the whole course
    learner: str  # empty: no single learner
    detail: str


class GradingJob(NamedTuple):
    """One attempt at one challenge that has no reusable result."""

    assignment: str
    attempt_id: int
    challenge: str
    learner: str
