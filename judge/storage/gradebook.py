"""One assignment's gradebook: attempts, results, adjustments, policy and exam starts."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Self, TypeVar

from msgspec import json
from msgspec.structs import asdict, replace
from sqlalchemy import Table, select

from judge.course.model import Adjustment, Attempt
from judge.course.policy import Policy, ResolvedPolicy
from judge.errors import InputError
from judge.storage import tables
from judge.storage.attempts import AttemptQueries
from judge.storage.audit import AuditLog
from judge.storage.database import Database
from judge.storage.records import DATABASE_FILE, DEFAULT_ASSIGNMENT, Learners
from judge.storage.results import ResultQueries
from judge.storage.scope import ASSIGNMENT_ID
from judge.storage.settings import SettingsTable
from judge.storage.tables import comments, exam_starts, extensions, overrides, users
from judge.storage.users import LearnerQuery, ensure_user, find_user_id
from judge.text import escape_surrogates

T = TypeVar("T")

_POLICY_SETTING = "policy"  # without its extensions
_SETTINGS = SettingsTable(tables.assignment_settings)
_OVERRIDES, _COMMENTS = (
    LearnerQuery(
        select(users.c.identifier, *table.c["challenge", value_name, "reason", "author", "time"])
        .select_from(users.join(table))
        .where(table.c.assignment_id == ASSIGNMENT_ID)
        .order_by(table.c.id)
    )
    for table, value_name in ((overrides, "points"), (comments, "text"))
)
_EXAM_STARTS = LearnerQuery(
    select(users.c.identifier, exam_starts.c.time)
    .select_from(users.join(exam_starts))
    .where(exam_starts.c.assignment_id == ASSIGNMENT_ID)
)
_SELECT_EXTENSIONS = (
    select(*extensions.c["learner_key", "deadline"])
    .where(extensions.c.assignment_id == ASSIGNMENT_ID)
    .order_by(extensions.c.position)
)


class Gradebook(AttemptQueries, ResultQueries):
    """Thread-safe. Wrap many writes in `transaction()` to commit them once."""

    def __init__(self, source: Database | Path, name: str = DEFAULT_ASSIGNMENT) -> None:
        """If `source` is a directory, the gradebook opens its database and `close` closes it."""
        self._is_database_owner = not isinstance(source, Database)
        database = source if isinstance(source, Database) else Database(source)
        super().__init__(database, name)
        self.path = database.directory / DATABASE_FILE
        self.encode_path = database.encode_path
        self.resolve_path = database.resolve_path
        self._audit_log = AuditLog(database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if self._is_database_owner:
            self.database.close()

    def get_pending_attempts(self) -> list[Attempt]:
        """Return the attempts that lack a result, or whose result is not reusable."""
        stored_versions = self.get_reusable_versions()
        return [
            attempt
            for attempt in self.get_attempts()
            if any((attempt.id, name) not in stored_versions for name in attempt.challenges)
        ]

    def add_override(
        self, learner: str, challenge: str, points: float | None, reason: str, author: str = ""
    ) -> None:
        """Set a challenge's points, or the total if `challenge` is empty. None withdraws it."""
        if not reason.strip():
            raise InputError("An override needs a reason.")
        _check_points(points)
        detail = f"{challenge or 'total'}: {_format_points(points)} ({reason})"
        with self.transaction():
            self._insert_adjustment(overrides, learner, challenge, reason, author, points=points)
            self._add_audit_entry("override", author, learner, detail)

    def add_comment(
        self, learner: str, challenge: str, text: str, reason: str = "", author: str = ""
    ) -> None:
        """An empty `text` withdraws the comment."""
        text = escape_surrogates(text)
        detail = f"{challenge or 'assignment'}: {text or 'withdrawn'}"
        with self.transaction():
            self._insert_adjustment(comments, learner, challenge, reason, author, text=text)
            self._add_audit_entry("comment", author, learner, detail)

    def get_adjustments(self, learner: Learners = None) -> list[Adjustment]:
        """Return overrides and comments, oldest first, the withdrawn and superseded included."""
        adjustments = [
            Adjustment("override", learner_id, challenge, points, "", *provenance)
            for learner_id, challenge, points, *provenance in self.fetch_rows(_OVERRIDES, learner)
        ] + [
            Adjustment("comment", learner_id, challenge, None, text, *provenance)
            for learner_id, challenge, text, *provenance in self.fetch_rows(_COMMENTS, learner)
        ]
        return sorted(adjustments, key=lambda adjustment: adjustment.time)

    def get_setting(self, name: str, value_type: type[T], default: T) -> T:
        return _SETTINGS.read_value(
            self.connector, value_type, default, assignment_id=self.assignment_id, name=name
        )

    def set_setting(self, name: str, value: object) -> None:
        key = {"assignment_id": self.assignment_id, "name": name}
        with self.transaction():
            if _SETTINGS.write_value(self.connector, value, **key):
                self.log_change()

    def get_policy(self) -> Policy:
        policy = self.get_setting(_POLICY_SETTING, Policy, Policy())
        rows = self.connector.fetch_rows(_SELECT_EXTENSIONS, scope_id=self.assignment_id)
        return replace(policy, extensions=dict(rows))

    def set_policy(self, policy: Policy, author: str = "") -> None:
        """Raise InputError, and keep the stored policy, if a value is invalid."""
        ResolvedPolicy(policy)
        with self.transaction():
            previous_policy = self.get_policy()
            self.set_setting(_POLICY_SETTING, replace(policy, extensions={}))
            if policy.extensions != previous_policy.extensions:
                self._replace_extensions(previous_policy.extensions, policy.extensions, author)
            previous_values = asdict(previous_policy)
            for key, value in asdict(policy).items():
                if key != "extensions" and value != previous_values[key]:
                    detail = f"{key}: {json.encode(value).decode()}"
                    self._add_audit_entry("policy", author, "", detail)

    def start_exam(self, learner: str, time: datetime) -> datetime:
        """Record `time` unless the learner has already started. Return the recorded time."""
        with self.transaction():
            if start_time := self.get_exam_starts(learner).get(learner):
                return start_time
            self._insert_learner_row(exam_starts, learner, time=time)
            self._add_audit_entry("exam start", learner, learner, "")
        return time

    def get_exam_starts(self, learner: Learners = None) -> dict[str, datetime]:
        return dict(self.fetch_rows(_EXAM_STARTS, learner))

    def reset_exam(self, learner: str, author: str = "") -> None:
        """Let the learner start again. Their attempts are kept."""
        with self.transaction():
            delete = exam_starts.delete().where(
                exam_starts.c.assignment_id == self.assignment_id,
                exam_starts.c.user_id == find_user_id(self.connector, learner),
            )
            if self.connector.execute(delete):
                self.log_change()
                self._add_audit_entry("exam reset", author, learner, "")

    def _replace_extensions(
        self, previous_deadlines: dict[str, str], deadlines: dict[str, str], author: str
    ) -> None:
        assignment_id = self.assignment_id
        self.connector.execute(
            extensions.delete().where(extensions.c.assignment_id == assignment_id)
        )
        rows = [
            {
                "assignment_id": assignment_id,
                "position": index,
                "learner_key": key,
                "deadline": text,
            }
            for index, (key, text) in enumerate(deadlines.items())
        ]
        self.connector.insert_rows(extensions, rows)
        self.log_change()
        for key in previous_deadlines | deadlines:
            if deadlines.get(key) != previous_deadlines.get(key):
                self._add_audit_entry("extension", author, key, deadlines.get(key, "withdrawn"))

    def _insert_adjustment(
        self, table: Table, learner: str, challenge: str, reason: str, author: str, **values: object
    ) -> None:
        # Command-line arguments and user names that are not UTF-8 hold lone surrogates.
        self._insert_learner_row(
            table,
            learner,
            challenge=challenge,
            reason=escape_surrogates(reason),
            author=escape_surrogates(author),
            time=datetime.now(UTC),
            **values,
        )

    def _insert_learner_row(self, table: Table, learner: str, **values: object) -> None:
        key = {"assignment_id": self.assignment_id, "user_id": ensure_user(self.connector, learner)}
        self.connector.insert_rows(table, [key | values])
        self.log_change()

    def _add_audit_entry(self, action: str, author: str, learner: str, detail: str) -> None:
        self._audit_log.add_entry(action, author, self.name, learner, detail)


def _check_points(points: float | None) -> None:
    if points is not None and not 0 <= points < float("inf"):
        raise InputError(f"A score must be finite and at least 0, not {points:g}.")


def _format_points(points: float | None) -> str:
    return "withdrawn" if points is None else f"{points:g}"
