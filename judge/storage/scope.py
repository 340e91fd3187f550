"""The base of the queries that are limited to one assignment."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from typing import Any

from sqlalchemy import Connection, bindparam

from judge.storage.changes import ChangeType
from judge.storage.database import Database
from judge.storage.records import Learners
from judge.storage.tables import assignments, attempts, submitters, users
from judge.storage.users import LearnerQuery

ASSIGNMENT_ID = bindparam("scope_id", type_=assignments.c.id.type)  # bound by `fetch_rows`
IS_IN_ASSIGNMENT = submitters.c.assignment_id == ASSIGNMENT_ID
LEARNER_ATTEMPTS = users.join(submitters).join(attempts)


class AssignmentScope:
    def __init__(self, database: Database, name: str) -> None:
        self.database = database
        self.name = name
        self.connector = database.connector
        self.assignment_id = database.ensure_assignment(name)

    def transaction(self) -> AbstractContextManager[Connection]:
        return self.database.transaction()

    def get_revision(self) -> int:
        """Return a counter that increases with every change that can affect a grade."""
        return self.database.changes.get_revision(self.assignment_id)

    def log_change(self, change_type: ChangeType = "assignment") -> None:
        self.database.changes.add_change(self.assignment_id, change_type)

    def log_attempt_changes(self, attempt_ids: Collection[int]) -> None:
        self.database.changes.add_attempt_changes(self.assignment_id, attempt_ids)

    def fetch_rows(
        self, query: LearnerQuery, learners: Learners, **parameters: object
    ) -> Sequence[Any]:
        """Return this assignment's rows for `learners`."""
        parameters["scope_id"] = self.assignment_id
        if learners is None:
            return self.connector.fetch_rows(query.for_all, **parameters)
        if isinstance(learners, str):
            return self.connector.fetch_rows(query.for_one, learner=learners, **parameters)
        if len(learners) == 1:  # an IN list is expanded at every execution
            return self.fetch_rows(query, next(iter(learners)), **parameters)
        return self.connector.fetch_matches(query.for_several, learners, **parameters)
