"""Leases on grading jobs, and the state of trial runs, shared by a course's site processes."""

from sqlalchemy import bindparam, or_, select

from judge.storage.database import Database
from judge.storage.records import GradingJob
from judge.storage.tables import assignments, attempts, jobs, runs, submitters, users
from judge.storage.users import IS_CURRENT_USER

_IS_JOB = (jobs.c.attempt_id == bindparam("row_id")) & (jobs.c.challenge == bindparam("name"))
_IS_OWNER = jobs.c.lease_owner == bindparam("owner")
_IS_UNLEASED = or_(jobs.c.lease_expires.is_(None), jobs.c.lease_expires <= bindparam("now"))
_SELECT_JOBS = (
    select(
        assignments.c.name,
        *jobs.c["attempt_id", "challenge"],
        users.c.identifier,
    )
    .select_from(jobs.join(attempts).join(submitters).join(assignments).join(users))
    .where(IS_CURRENT_USER)
    .order_by(jobs.c.attempt_id, jobs.c.challenge)
)
_SELECT_UNLEASED = _SELECT_JOBS.where(_IS_UNLEASED)
_SELECT_EXPIRED = _SELECT_JOBS.where(jobs.c.lease_expires <= bindparam("now"))
_SELECT_LEASED = select(jobs.c.attempt_id).where(_IS_JOB, jobs.c.lease_owner.is_not(None))
_ACQUIRE_LEASE = (
    jobs.update().where(_IS_JOB, _IS_UNLEASED | _IS_OWNER).values(lease_owner=bindparam("owner"))
)
_RENEW_LEASES = jobs.update().where(_IS_OWNER)
_RELEASE_LEASE = _RENEW_LEASES.where(_IS_JOB).values(lease_owner=None, lease_expires=None)
_SELECT_RUN = select(runs.c.body).where(
    runs.c.token == bindparam("token"), runs.c.expires > bindparam("now")
)
_DELETE_EXPIRED_RUNS = runs.delete().where(runs.c.expires <= bindparam("now"))


class JobStore:
    """A job exists until its attempt has a reusable result. `owner` identifies a process."""

    def __init__(self, database: Database) -> None:
        self._connector = database.connector

    def find_unleased_jobs(self, limit: int | None = None) -> list[GradingJob]:
        """Return the jobs of every assignment that have no live lease, oldest first."""
        statement = _SELECT_UNLEASED if limit is None else _SELECT_UNLEASED.limit(limit)
        rows = self._connector.fetch_rows(statement, now=self._connector.get_time())
        return [GradingJob(*row) for row in rows]

    def find_expired_leases(self) -> list[GradingJob]:
        """Return the jobs whose owner has stopped, oldest first."""
        rows = self._connector.fetch_rows(_SELECT_EXPIRED, now=self._connector.get_time())
        return [GradingJob(*row) for row in rows]

    def acquire_lease(self, attempt_id: int, challenge: str, owner: str, seconds: float) -> bool:
        """Return False if another owner's lease is live, or the job is finished."""
        with self._connector.transaction():
            now = self._connector.get_time()
            parameters = {"row_id": attempt_id, "name": challenge, "owner": owner, "now": now}
            return bool(
                self._connector.execute(_ACQUIRE_LEASE, lease_expires=now + seconds, **parameters)
            )

    def is_leased(self, attempt_id: int, challenge: str) -> bool:
        """An expired lease counts, since another process will acquire it."""
        return bool(self._connector.fetch_rows(_SELECT_LEASED, row_id=attempt_id, name=challenge))

    def renew_leases(self, owner: str, seconds: float) -> None:
        with self._connector.transaction():
            expiry_time = self._connector.get_time() + seconds
            self._connector.execute(_RENEW_LEASES, owner=owner, lease_expires=expiry_time)

    def release_lease(self, attempt_id: int, challenge: str, owner: str) -> bool:
        """Return whether `owner` still held it. If so, store the result in the same transaction."""
        return bool(
            self._connector.execute(_RELEASE_LEASE, row_id=attempt_id, name=challenge, owner=owner)
        )

    def release_leases(self, owner: str) -> None:
        """Expire the leases of `owner`, so that another process acquires them at once."""
        self._connector.execute(_RENEW_LEASES, owner=owner, lease_expires=0)

    def save_run(self, token: str, body: bytes, seconds: float) -> None:
        """Store or replace a trial run's state, which expires after `seconds`."""
        with self._connector.transaction():
            now = self._connector.get_time()
            self._connector.execute(_DELETE_EXPIRED_RUNS, now=now)
            row = {"token": token, "expires": now + seconds, "body": body}
            self._connector.upsert_rows(runs, [row], update=["expires", "body"])

    def find_run(self, token: str) -> bytes | None:
        body: bytes | None = self._connector.fetch_value(
            _SELECT_RUN, token=token, now=self._connector.get_time()
        )
        return body
