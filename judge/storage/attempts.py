"""One assignment's attempts and their files."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from msgspec.structs import replace
from sqlalchemy import Table, bindparam, exists, func, select

from judge.course.model import Attempt, Submitter
from judge.lms.registry import get_lms
from judge.storage import tables
from judge.storage.records import MAX_ROW_ID, Learners
from judge.storage.scope import IS_IN_ASSIGNMENT, LEARNER_ATTEMPTS, AssignmentScope
from judge.storage.submitters import read_submitters, write_submitters
from judge.storage.tables import attempt_challenges, attempt_sources, attempts, users
from judge.storage.users import LearnerQuery

Files = dict[str, bytes]
NewAttempt = tuple[Submitter, Attempt, Files]

_DETAIL_TABLES = (tables.attempt_prefixes, tables.attempt_notes)
_LIST_TABLES = (attempt_challenges, *_DETAIL_TABLES)
_ATTEMPTS = LearnerQuery(
    select(
        attempts.c.id,
        users.c.identifier,
        *attempts.c["digest", "submitted", "stored", "is_flagged_late", "is_damaged"],
        attempt_challenges.c.challenge,
        *(exists().where(table.c.attempt_id == attempts.c.id) for table in _DETAIL_TABLES),
    )
    .select_from(LEARNER_ATTEMPTS.outerjoin(attempt_challenges))
    .where(IS_IN_ASSIGNMENT)
    .order_by(attempts.c.id, attempt_challenges.c.position)
)
_SELECT_ATTEMPTS_BY_ID = _ATTEMPTS.for_all.where(attempts.c.id.in_(bindparam("keys")))
_ATTEMPT_IDS, _ATTEMPT_COUNTS = (
    LearnerQuery(statement.select_from(LEARNER_ATTEMPTS).where(IS_IN_ASSIGNMENT))
    for statement in (
        select(attempts.c.id).order_by(attempts.c.id.desc()).limit(bindparam("limit")),
        select(func.count()),
    )
)
_SELECT_LISTS = {
    table: select(table)
    .where(table.c.attempt_id.in_(bindparam("keys")))
    .order_by(*table.primary_key)
    for table in (*_DETAIL_TABLES, tables.files)
}
_SELECT_FILES = (
    select(*tables.files.c["path", "content"])
    .where(tables.files.c.attempt_id == bindparam("attempt_id"))
    .order_by(tables.files.c.position)
)
_SELECT_SOURCE_ATTEMPTS = select(attempt_sources.c.attempt_id).where(
    attempt_sources.c.source == bindparam("source"),
    attempt_sources.c.submitter_id.in_(bindparam("keys")),
)
_SELECT_MAX_ID = select(func.coalesce(func.max(attempts.c.id), 0))
_UPDATE_ATTEMPT = attempts.update().where(attempts.c.id == bindparam("row_id"))
_SELECT_RESULT_KEYS = select(*tables.results.c["attempt_id", "challenge"]).where(
    tables.results.c.attempt_id.in_(bindparam("keys"))
)


class _StoredAttempt(NamedTuple):
    attempt: Attempt
    digest: str


class AttemptQueries(AssignmentScope):
    def get_submitters(self, learner: Learners = None) -> dict[str, Submitter]:
        return {submitter.id: submitter for submitter in read_submitters(self, learner).values()}

    def get_download_submitters(self) -> list[Submitter]:
        """Omit the site's submitters, which have their learner's id and so need no link."""
        return list(read_submitters(self, None, downloads_only=True).values())

    def get_attempts(self, learner: Learners = None) -> list[Attempt]:
        """Return attempts in insertion order."""
        return [attempt for attempt, _ in self._build_attempts(self.fetch_rows(_ATTEMPTS, learner))]

    def get_attempt(self, attempt_id: int) -> Attempt | None:
        """Return None if this assignment has no such attempt."""
        if not 0 < attempt_id <= MAX_ROW_ID:
            return None
        return next(iter(self._read_attempts([attempt_id])), None)

    def get_recent_attempts(self, limit: int, learners: Learners = None) -> list[Attempt]:
        """Return the last `limit` attempts that were stored, newest first."""
        ids = [row_id for (row_id,) in self.fetch_rows(_ATTEMPT_IDS, learners, limit=limit)]
        return self._read_attempts(sorted(ids)[-limit:])[::-1]

    def count_attempts(self, learners: Learners = None) -> int:
        return sum(count for (count,) in self.fetch_rows(_ATTEMPT_COUNTS, learners))

    def read_files(self, attempt: int) -> Files:
        return dict(self.connector.fetch_rows(_SELECT_FILES, attempt_id=attempt))

    def read_many_files(self, attempt_ids: Collection[int]) -> dict[int, Files]:
        file_lists = self._read_lists(tables.files, attempt_ids)
        return {attempt_id: dict(file_lists[attempt_id]) for attempt_id in attempt_ids}

    def add_attempt(self, submitter: Submitter, attempt: Attempt, files: Files) -> Attempt:
        """Store a new attempt, and return it with its id."""
        return self.add_attempts([(submitter, attempt, files)])[0]

    def add_attempts(self, new_attempts: Iterable[NewAttempt]) -> list[Attempt]:
        new_attempts = list(new_attempts)
        with self.transaction():
            batch = _AttemptBatch(self, new_attempts)
            added_attempts = [
                batch.add_attempt(attempt, files, _hash_files(files))
                for _, attempt, files in new_attempts
            ]
            batch.insert_attempts()
        return added_attempts

    def merge_attempts(self, new_attempts: Iterable[NewAttempt], source: str = "") -> list[Attempt]:
        """Store the attempts from a download, except those that an earlier download held.

        `source` identifies the directory or archive. Files that it also held at its previous
        import are not a new attempt, even if another source has since supplied later ones.
        """
        new_attempts = list(new_attempts)
        with self.transaction():
            batch = _AttemptBatch(self, new_attempts)
            histories: defaultdict[str, dict[int, _StoredAttempt]] = defaultdict(dict)
            for stored in self._build_attempts(self.fetch_rows(_ATTEMPTS, batch.submitter_ids)):
                histories[stored.attempt.learner][stored.attempt.id] = stored
            source_rows = self.connector.fetch_matches(
                _SELECT_SOURCE_ATTEMPTS, batch.submitter_ids.values(), source=source
            )
            source_attempt_ids = {attempt_id for (attempt_id,) in source_rows}
            merged_attempts, changed_attempts = [], {}
            for submitter, attempt, files in new_attempts:
                history, digest = histories[attempt.learner], _hash_files(files)
                # Unchanged files keep the time that a worksheet gave them.
                if get_lms(submitter.layout).has_worksheet_times:
                    attempt = _inherit_time(attempt, digest, history, source_attempt_ids)
                if duplicate := _find_duplicate(attempt, digest, history, source_attempt_ids):
                    attempt = _merge_metadata(attempt, duplicate)
                    if attempt != duplicate:
                        changed_attempts[attempt.id] = attempt
                else:
                    attempt = batch.add_attempt(attempt, files, digest)
                history[attempt.id] = _StoredAttempt(attempt, digest)
                merged_attempts.append(attempt)
            batch.insert_attempts()
            self.update_attempts(list(changed_attempts.values()))
            if source:
                batch.record_source(source, merged_attempts)
        return merged_attempts

    def update_attempt(self, attempt: Attempt) -> None:
        """Replace an attempt's metadata. Its learner and files are immutable."""
        self.update_attempts([attempt])

    def update_attempts(self, changed_attempts: Sequence[Attempt]) -> None:
        if not changed_attempts:
            return
        connector = self.connector
        ids = [attempt.id for attempt in changed_attempts]
        with self.transaction():
            connector.execute_many(
                _UPDATE_ATTEMPT,
                [{"row_id": attempt.id, **_build_row(attempt)} for attempt in changed_attempts],
            )
            for table in _LIST_TABLES:
                delete = table.delete().where(table.c.attempt_id == bindparam("row_id"))
                connector.execute_many(delete, [{"row_id": attempt_id} for attempt_id in ids])
            graded_keys = set(map(tuple, connector.fetch_matches(_SELECT_RESULT_KEYS, ids)))
            _insert_lists(self, changed_attempts, graded_keys)

    def _read_attempts(self, ids: Collection[int]) -> list[Attempt]:
        rows = self.connector.fetch_matches(
            _SELECT_ATTEMPTS_BY_ID, ids, scope_id=self.assignment_id
        )
        return [attempt for attempt, _ in self._build_attempts(rows)]

    def _build_attempts(self, rows: Sequence[Any]) -> list[_StoredAttempt]:
        """`rows` has one row of `_ATTEMPTS` for each challenge of each attempt."""
        challenges: dict[int, tuple[str, ...]] = {}
        first_rows = []
        for row in rows:
            if row[0] in challenges:
                challenges[row[0]] += (row[7],)
            else:
                challenges[row[0]] = () if row[7] is None else (row[7],)
                first_rows.append(row)
        prefixes, notes = (
            self._read_lists(table, [row[0] for row in first_rows if row[index]])
            for index, table in enumerate(_DETAIL_TABLES, start=8)
        )
        return [
            _StoredAttempt(
                Attempt(
                    learner,
                    challenges[attempt_id],
                    submitted,
                    flagged_late=is_late,
                    prefixes=dict(prefixes.get(attempt_id, ())),
                    notes=tuple(note for (note,) in notes[attempt_id]) if has_notes else (),
                    damaged=is_damaged,
                    id=attempt_id,
                    stored=stored,
                ),
                digest,
            )
            for (
                attempt_id, learner, digest, submitted, stored, is_late, is_damaged,
                _, _, has_notes,
            ) in first_rows
        ]  # fmt: skip

    def _read_lists(self, table: Table, ids: Collection[int]) -> defaultdict[int, list[Any]]:
        """Return each attempt's rows in order, without the primary key columns."""
        lists = defaultdict(list)
        for row in self.connector.fetch_matches(_SELECT_LISTS[table], ids):
            lists[row[0]].append(row[2:])
        return lists


class _AttemptBatch:
    """Allocates ids under the write lock, so that each table takes one executemany."""

    def __init__(self, scope: AssignmentScope, new_attempts: Sequence[NewAttempt]) -> None:
        self._scope = scope
        self.submitter_ids = write_submitters(
            scope, {submitter.id: submitter for submitter, _, _ in new_attempts}
        )
        self._last_id: int = scope.connector.fetch_value(_SELECT_MAX_ID)
        self._entries: list[tuple[Attempt, Files, str]] = []

    def add_attempt(self, attempt: Attempt, files: Files, digest: str) -> Attempt:
        self._last_id += 1
        attempt = replace(attempt, id=self._last_id, stored=datetime.now(UTC))
        self._entries.append((attempt, files, digest))
        return attempt

    def insert_attempts(self) -> None:
        if not self._entries:
            return
        rows = [
            {
                "id": attempt.id,
                "submitter_id": self.submitter_ids[attempt.learner],
                "digest": digest,
                "stored": attempt.stored,
                **_build_row(attempt),
            }
            for attempt, _, digest in self._entries
        ]
        self._scope.connector.insert_rows(attempts, rows)
        file_lists = [(attempt.id, sorted(files.items())) for attempt, files, _ in self._entries]
        _insert_list_rows(self._scope, tables.files, file_lists)
        _insert_lists(self._scope, [attempt for attempt, _, _ in self._entries], set())

    def record_source(self, source: str, source_attempts: Sequence[Attempt]) -> None:
        attempt_ids = {attempt.learner: attempt.id for attempt in source_attempts}
        rows = [
            {"submitter_id": self.submitter_ids[learner], "source": source, "attempt_id": row_id}
            for learner, row_id in attempt_ids.items()
        ]
        self._scope.connector.upsert_rows(attempt_sources, rows, update=["attempt_id"])


def _build_row(attempt: Attempt) -> dict[str, object]:
    return {
        "submitted": attempt.submitted,
        "is_flagged_late": attempt.flagged_late,
        "is_damaged": attempt.damaged,
    }


def _insert_lists(
    scope: AssignmentScope, new_attempts: Sequence[Attempt], graded_keys: Collection[object]
) -> None:
    """Insert the list fields, and a job for each challenge that is not in `graded_keys`."""
    for table, lists in {
        attempt_challenges: [(entry.id, zip(entry.challenges)) for entry in new_attempts],
        tables.attempt_prefixes: [(entry.id, entry.prefixes.items()) for entry in new_attempts],
        tables.attempt_notes: [(entry.id, zip(entry.notes)) for entry in new_attempts],
    }.items():
        _insert_list_rows(scope, table, lists)
    job_rows = [
        {"attempt_id": attempt.id, "challenge": challenge}
        for attempt in new_attempts
        for challenge in attempt.challenges
        if (attempt.id, challenge) not in graded_keys
    ]
    scope.connector.upsert_rows(tables.jobs, job_rows)
    scope.log_attempt_changes([attempt.id for attempt in new_attempts])


def _insert_list_rows(scope: AssignmentScope, table: Table, lists: Any) -> None:
    """`lists` pairs each attempt id with tuples of the columns that follow `position`."""
    names = table.c.keys()
    rows = [
        dict(zip(names, (attempt_id, position, *values), strict=True))
        for attempt_id, entries in lists
        for position, values in enumerate(entries)
    ]
    scope.connector.insert_rows(table, rows)


def _inherit_time(
    attempt: Attempt, digest: str, history: dict[int, _StoredAttempt], source_ids: Collection[int]
) -> Attempt:
    for index, (stored, stored_digest) in enumerate(reversed(history.values())):
        if stored_digest == digest and (index == 0 or stored.id in source_ids):
            return replace(attempt, submitted=stored.submitted)
    return attempt


def _find_duplicate(
    attempt: Attempt, digest: str, history: dict[int, _StoredAttempt], source_ids: Collection[int]
) -> Attempt | None:
    is_superseded = False
    for stored, stored_digest in reversed(history.values()):
        is_same_time = stored.submitted == attempt.submitted
        is_equal = (
            stored_digest == digest and is_same_time and stored.flagged_late == attempt.flagged_late
        )
        if is_equal and (not is_superseded or stored.id in source_ids):
            return stored
        # Without distinct times, reverting to older files creates a new attempt.
        if is_same_time or attempt.submitted is None:
            is_superseded |= not set(stored.challenges).isdisjoint(attempt.challenges)
    return None


def _merge_metadata(attempt: Attempt, stored: Attempt) -> Attempt:
    return replace(
        attempt,
        challenges=tuple(dict.fromkeys(stored.challenges + attempt.challenges)),
        id=stored.id,
        stored=stored.stored,
    )


def _hash_files(files: Files) -> str:
    digest = hashlib.sha256()
    for path, content in sorted(files.items()):
        digest.update(f"{path}\0{len(content)}\0".encode(errors="surrogatepass"))
        digest.update(content)
    return digest.hexdigest()
