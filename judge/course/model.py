"""Submitters, attempts, roster entries and the grades that are computed from them."""

from collections.abc import Callable, Collection
from datetime import datetime
from typing import Literal

from msgspec import Struct

from judge.course.rubrics import AnswerScore
from judge.results import Result, Status, Versions
from judge.spec.model import Challenge


class Submitter(Struct, frozen=True):
    """A learner, or a group, as identified in a download."""

    # The `learner` of every result. Canvas and Brightspace: user id; Moodle: participant or group
    # id; Blackboard: username; Gradescope: sid, else email; otherwise the directory or file stem.
    id: str
    layout: str = "folder"  # an LMS's name in `judge.lms.registry`, "folder", "git" or "web"
    name: str = ""  # may be a group's, or have no spaces: "okaforada"
    email: str = ""
    aliases: tuple[str, ...] = ()  # other ids, such as the login in a clone's directory name
    group: str = ""  # equal for the members of a group submission, if the download has groups
    other_names: tuple[str, ...] = ()  # earlier names of the same id


class Attempt(Struct, frozen=True):
    """One submission by a learner. The gradebook stores its files under `id`."""

    learner: str
    challenges: tuple[str, ...]  # the names of the challenges that it was submitted for
    submitted: datetime | None = None  # without a zone, it is local time in the policy's zone
    flagged_late: bool = False  # the LMS flags it as late, without a timestamp
    # The download's prefix for each file name, which feedback files must repeat:
    # {"hw1.py": "okaforada_40211_9930412_"} or {"hw1.py": "Ada_58213_assignsubmission_file/"}.
    prefixes: dict[str, str] = {}
    notes: tuple[str, ...] = ()  # from collecting the files
    damaged: bool = False  # a file could not be read, through no fault of the learner's
    id: int = 0  # this and `stored` are set by the gradebook
    stored: datetime | None = None


class ResultRecord(Struct, frozen=True):
    """One result for one attempt, and the versions that produced it."""

    attempt: int
    result: Result
    versions: Versions
    time: datetime


class Adjustment(Struct, frozen=True, rename={"type": "kind"}):
    """An override or a comment. The latest of each type for a learner and challenge applies."""

    type: Literal["override", "comment"]
    learner: str
    challenge: str  # empty: the whole assignment
    points: float | None  # an override's; None withdraws the override
    text: str  # a comment's, which the learner reads; empty withdraws the comment
    reason: str  # for staff only
    author: str
    time: datetime


class RosterEntry(Struct, frozen=True):
    """One row of a roster."""

    id: str  # the row's primary id; the `learner` of someone with no submission
    name: str = ""
    email: str = ""
    aliases: tuple[str, ...] = ()  # every other id in the row
    group: str = ""
    row: int = 0  # the index in `Roster.table.rows`; past their end if added on the site
    section: str = ""  # may list several; see `roster.split_sections`


class RosterMatch(Struct, frozen=True, rename={"entries": "members"}):
    """A roster joined to a download. Keys are submitter ids; ids in neither dict are unmatched."""

    entries: dict[str, tuple[RosterEntry, ...]]  # several for a group
    ambiguous: dict[str, str]  # the reason that no entry was selected
    missing: tuple[RosterEntry, ...]  # entries with no submission


class ChallengeGrade(Struct, frozen=True):
    """A learner's grade for one challenge."""

    result: Result  # of the attempt that counts; status "missing" when there is none
    attempt: Attempt | None
    attempt_count: int  # the number of attempts at this challenge
    selection_reason: str  # why this attempt counts: "the latest of 3 attempts"
    late: bool
    lateness: str  # "2 days 3 hours late"; empty when on time
    penalty: float  # points deducted from result.score, partial_credit and manual_points
    override: Adjustment | None
    comment: Adjustment | None
    points: float | None  # final, out of `max_points`; None when missing or not fully graded
    weight: float  # what full points add to the total
    max_points: float  # result.max_score and the manual questions' points
    manual_points: float | None = 0  # before the penalty; None until every question is graded
    slip_days: int = 0
    partial_credit: float = 0  # that staff added to result.score, before the penalty
    answer_scores: tuple[AnswerScore, ...] = ()  # the manual questions, then any partial credit


class AssignmentGrade(Struct, frozen=True):
    """A learner's grade for the assignment."""

    learner: str
    name: str  # the roster's, else the download's, else empty
    submitter: Submitter | None  # may be another group member; None with no submission
    roster_entry: RosterEntry | None  # None without a roster, or when unmatched or ambiguous
    status: Status
    challenge_grades: dict[str, ChallengeGrade]  # one for every challenge, in order
    override: Adjustment | None  # of the total
    comment: Adjustment | None
    total: float | None  # weighted; None means "not graded", and is never to be written as 0
    max_total: float
    is_excused: bool = False  # the assignment does not count towards the term's grade
    slip_days_available: int = 0  # before this assignment; 0 unless an attempt is late
    slip_days_used: int = 0  # by the attempts that count
    slip_days_claimed: int = 0  # by the latest attempt; unlike the former, it reveals no result


class ClassGrades(Struct, frozen=True):
    """The input of every report. Results are the instructor's view, not yet redacted."""

    challenges: tuple[Challenge, ...]
    # Every learner, sorted by id, including the unmatched, ambiguous and missing.
    grades: tuple[AssignmentGrade, ...]
    read_files: Callable[[Collection[int]], dict[int, dict[str, bytes]]]  # by attempt id; uncached
    layout: str = "folder"
    unmatched: tuple[str, ...] = ()  # learners who are not on the roster
    ambiguous: dict[str, str] = {}  # by learner, why no roster entry was selected
    missing: tuple[str, ...] = ()  # learners with no submission for any challenge
    unassigned_files: tuple[str, ...] = ()  # files in the download that belong to no learner

    @property
    def results(self) -> list[Result]:
        return [
            challenge_grade.result
            for grade in self.grades
            for challenge_grade in grade.challenge_grades.values()
        ]
