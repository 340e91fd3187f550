"""One assignment's results. None is deleted: a later one supersedes it."""

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from msgspec import json
from msgspec.structs import replace
from sqlalchemy import bindparam, exists, func, select

from judge.course.model import ResultRecord
from judge.results import Result, Versions
from judge.storage.records import Learners, NewResult, ResultKey
from judge.storage.scope import IS_IN_ASSIGNMENT, LEARNER_ATTEMPTS, AssignmentScope
from judge.storage.tables import attempt_challenges, jobs, outcomes, results, users, version_sets
from judge.storage.users import LearnerQuery

_SELECT_RESULTS = (
    select(
        users.c.identifier,
        *results.c["attempt_id", "challenge", "is_reusable", "time"],
        *results.c["versions_digest", "outcome_digest"],
        *outcomes.c["status", "score", "max_score", "file", "is_body_required"],
    )
    .select_from(LEARNER_ATTEMPTS.join(results).join(outcomes))
    .where(IS_IN_ASSIGNMENT)
    .order_by(results.c.id)
)
_ALL_RESULTS = LearnerQuery(_SELECT_RESULTS)
_CURRENT_RESULTS = LearnerQuery(_SELECT_RESULTS.where(results.c.is_current))
_REUSABLE_VERSIONS = LearnerQuery(
    select(*results.c["attempt_id", "challenge", "versions_digest"])
    .select_from(LEARNER_ATTEMPTS.join(results))
    .where(IS_IN_ASSIGNMENT, results.c.is_current, results.c.is_reusable)
)
_SELECT_ATTEMPT_VERSIONS = _REUSABLE_VERSIONS.for_all.where(
    results.c.attempt_id == bindparam("attempt_id")
)
_VERSION_COUNTS = LearnerQuery(
    select(attempt_challenges.c.challenge, results.c.versions_digest, func.count())
    .select_from(
        LEARNER_ATTEMPTS.join(attempt_challenges).outerjoin(
            results,
            (results.c.attempt_id == attempt_challenges.c.attempt_id)
            & (results.c.challenge == attempt_challenges.c.challenge)
            & results.c.is_current
            & results.c.is_reusable,
        )
    )
    .where(
        IS_IN_ASSIGNMENT,
        ~exists().where(
            jobs.c.attempt_id == attempt_challenges.c.attempt_id,
            jobs.c.challenge == attempt_challenges.c.challenge,
            jobs.c.lease_owner.is_not(None),
        ),
    )
    .group_by(attempt_challenges.c.challenge, results.c.versions_digest)
)
_SELECT_CACHED_DIGESTS = (
    select(*results.c["cache_key", "outcome_digest"])
    .where(results.c.cache_key.in_(bindparam("keys")), results.c.is_reusable)
    .distinct()
)
_SELECT_OUTCOMES, _SELECT_VERSIONS = (
    select(*table.c["digest", "body"]).where(table.c.digest.in_(bindparam("keys")))
    for table in (outcomes, version_sets)
)
_SUPERSEDE_RESULTS = (
    results.update()
    .where(results.c.attempt_id == bindparam("row_id"), results.c.challenge == bindparam("name"))
    .where(results.c.is_current)
    .values(is_current=False)
)
_SELECT_CURRENT_OUTCOME = (
    select(*results.c["cache_key", "outcome_digest"], outcomes.c.body)
    .select_from(results.join(outcomes))
    .where(results.c.attempt_id == bindparam("row_id"), results.c.challenge == bindparam("name"))
    .where(results.c.is_current)
)
_IS_COPY = (results.c.cache_key == bindparam("key")) & (
    results.c.outcome_digest == bindparam("old_digest")
)
_SELECT_COPIES = select(results.c.attempt_id).where(_IS_COPY)
_REPLACE_OUTCOME = results.update().where(_IS_COPY)
_SELECT_PASSING_ATTEMPTS = (
    select(func.min(results.c.attempt_id))
    .select_from(LEARNER_ATTEMPTS.join(results).join(outcomes))
    .where(IS_IN_ASSIGNMENT, results.c.is_current, results.c.challenge == bindparam("name"))
    .where(outcomes.c.status == "passed")
    .group_by(results.c.cache_key)
    .order_by(func.min(results.c.attempt_id))
    .limit(bindparam("limit"))
)
_DELETE_JOB = jobs.delete().where(
    jobs.c.attempt_id == bindparam("row_id"), jobs.c.challenge == bindparam("name")
)


class ResultQueries(AssignmentScope):
    def add_result(self, attempt: int, result: Result, key: str, versions: Versions) -> None:
        """Store `result` as the current one for its challenge. `key` is its cache key."""
        self.add_results([NewResult(attempt, result, key, versions)])

    def add_results(self, new_results: Iterable[NewResult]) -> None:
        outcome_rows, versions_rows = {}, {}
        result_rows: list[dict[str, Any]] = []
        for attempt_id, result, cache_key, versions in new_results:
            body, versions_body = json.encode(replace(result, learner="")), json.encode(versions)
            digest = hashlib.sha256(body).hexdigest()
            if digest not in outcome_rows:
                outcome_rows[digest] = _build_outcome_row(digest, result, body)
            versions_digest = hashlib.sha256(versions_body).hexdigest()[:32]
            versions_rows[versions_digest] = versions_body.decode()
            result_rows.append(
                {
                    "attempt_id": attempt_id,
                    "challenge": result.challenge,
                    "cache_key": cache_key,
                    "is_reusable": result.reusable and result.status != "ungraded",
                    "is_current": False,
                    "time": datetime.now(UTC),
                    "outcome_digest": digest,
                    "versions_digest": versions_digest,
                }
            )
        current_rows = {(row["attempt_id"], row["challenge"]): row for row in result_rows}
        if not current_rows:
            return
        finished_keys, pending_rows, keys = [], [], []
        for (attempt_id, challenge), row in current_rows.items():
            row["is_current"] = True
            keys.append({"row_id": attempt_id, "name": challenge})
            if row["is_reusable"]:
                finished_keys.append(keys[-1])
            else:
                pending_rows.append({"attempt_id": attempt_id, "challenge": challenge})
        connector = self.connector
        with self.transaction():
            connector.upsert_rows(outcomes, list(outcome_rows.values()))
            connector.upsert_rows(
                version_sets, [{"digest": key, "body": text} for key, text in versions_rows.items()]
            )
            connector.execute_many(_SUPERSEDE_RESULTS, keys)
            connector.insert_rows(results, result_rows)
            connector.execute_many(_DELETE_JOB, finished_keys)
            connector.upsert_rows(jobs, pending_rows)
            self.log_attempt_changes({attempt_id for attempt_id, _ in current_rows})

    def update_feedback(self, attempt_id: int, result: Result) -> None:
        """Replace the attempt's current result, and its copies, if `result` has the same cases.

        This adds no entry to the history, since no score changes.
        """
        body, connector = json.encode(replace(result, learner="")), self.connector
        digest = hashlib.sha256(body).hexdigest()
        with self.transaction():
            for key, old_digest, old_body in connector.fetch_rows(
                _SELECT_CURRENT_OUTCOME, row_id=attempt_id, name=result.challenge
            ):
                if digest != old_digest and _has_same_scores(old_body, result):
                    connector.upsert_rows(outcomes, [_build_outcome_row(digest, result, body)])
                    copies = {"key": key, "old_digest": old_digest}
                    rows = connector.fetch_rows(_SELECT_COPIES, **copies)
                    connector.execute(_REPLACE_OUTCOME, outcome_digest=digest, **copies)
                    self.log_attempt_changes({row_id for (row_id,) in rows})

    def find_current_result(self, attempt_id: int, challenge: str) -> Result | None:
        """Its `learner` is empty."""
        rows = self.connector.fetch_rows(_SELECT_CURRENT_OUTCOME, row_id=attempt_id, name=challenge)
        return json.decode(rows[0][2], type=Result) if rows else None

    def find_passing_attempts(self, challenge: str, limit: int) -> list[int]:
        """Return the ids of the first attempts that pass `challenge` with distinct files."""
        rows = self.connector.fetch_rows(
            _SELECT_PASSING_ATTEMPTS, scope_id=self.assignment_id, name=challenge, limit=limit
        )
        return [attempt_id for (attempt_id,) in rows]

    def find_cached_results(self, keys: Collection[str]) -> dict[str, Result]:
        digests = dict(self.connector.fetch_matches(_SELECT_CACHED_DIGESTS, keys))
        outcomes_by_digest = self._load_outcomes(digests.values())
        return {key: outcomes_by_digest[digest] for key, digest in digests.items()}

    def get_current_results(
        self, learner: Learners = None, summary: bool = False, is_shared: bool = False
    ) -> dict[ResultKey, ResultRecord]:
        """Return the current result of each attempt at each challenge.

        With `summary`, a result has only the fields that its grade depends on. With either
        option it has no `learner`, and equal results are one object.
        """
        rows = self.fetch_rows(_CURRENT_RESULTS, learner)
        records = self._build_records(rows, summary, summary or is_shared)
        return {(record.attempt, record.result.challenge): record for record in records}

    def get_result_history(self, learner: str) -> list[ResultRecord]:
        """Return every result that the learner's attempts have had, oldest first."""
        return self._build_records(self.fetch_rows(_ALL_RESULTS, learner), False, False)

    def get_reusable_versions(self, attempt_id: int | None = None) -> dict[ResultKey, Versions]:
        """Return the versions of each current result that is reusable."""
        if attempt_id is None:
            rows = self.fetch_rows(_REUSABLE_VERSIONS, None)
        else:
            rows = self.connector.fetch_rows(
                _SELECT_ATTEMPT_VERSIONS, scope_id=self.assignment_id, attempt_id=attempt_id
            )
        versions = self._load_versions({digest for _, _, digest in rows})
        return {(row_id, challenge): versions[digest] for row_id, challenge, digest in rows}

    def count_outdated_results(self, versions_by_challenge: Mapping[str, Versions]) -> int:
        """Count unleased attempt and challenge pairs with no reusable result of those versions."""
        rows = self.fetch_rows(_VERSION_COUNTS, None)
        versions = self._load_versions({digest for _, digest, _ in rows if digest})
        return sum(
            count
            for challenge, digest, count in rows
            if challenge in versions_by_challenge
            and versions.get(digest) != versions_by_challenge[challenge]
        )

    def _build_records(
        self, rows: Sequence[Any], summary: bool, is_shared: bool
    ) -> list[ResultRecord]:
        versions = self._load_versions({row[5] for row in rows})
        # In memory too, equal results share their cases.
        shared = self._load_outcomes({row[6] for row in rows if row[-1] or not summary})
        records = []
        for (
            learner, attempt_id, challenge, is_reusable, time, versions_digest, digest,
            status, score, max_score, file, _,
        ) in rows:  # fmt: skip
            if digest not in shared:
                shared[digest] = Result(
                    "", challenge, status, score, max_score, file=file, reusable=is_reusable
                )
            result = shared[digest] if is_shared else replace(shared[digest], learner=learner)
            records.append(ResultRecord(attempt_id, result, versions[versions_digest], time))
        return records

    def _load_outcomes(self, digests: Collection[str]) -> dict[str, Result]:
        rows = self.connector.fetch_matches(_SELECT_OUTCOMES, digests)
        return {digest: json.decode(body, type=Result) for digest, body in rows}

    def _load_versions(self, digests: Collection[str]) -> dict[str, Versions]:
        rows = self.connector.fetch_matches(_SELECT_VERSIONS, digests)
        return {digest: _decode_versions(body) for digest, body in rows}


def _has_same_scores(body: str, result: Result) -> bool:
    stored = json.decode(body, type=Result)
    return (stored.score, stored.max_score, stored.cases, stored.questions, stored.reusable) == (
        result.score, result.max_score, result.cases, result.questions, result.reusable,
    )  # fmt: skip


def _build_outcome_row(digest: str, result: Result, body: bytes) -> dict[str, object]:
    # Attempt selection reads the first case of a failure that graded no file.
    has_no_program = result.status == "failed" and not result.file
    return {
        "digest": digest,
        "status": result.status,
        "score": result.score,
        "max_score": result.max_score,
        "file": result.file,
        "is_body_required": has_no_program or any(entry.manual for entry in result.questions),
        "body": body.decode(),
    }


@lru_cache
def _decode_versions(body: str) -> Versions:
    return json.decode(body, type=Versions)
