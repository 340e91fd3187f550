"""The course's learners and staff, with their roles, sections and groups."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import asdict, replace
from sqlalchemy import bindparam, func, select

from judge.errors import InputError
from judge.storage import tables
from judge.storage.accounts import Account, AccountStore
from judge.storage.audit import AuditLog
from judge.storage.database import Database
from judge.storage.records import EnrollmentRecord
from judge.storage.tables import enrollments, users
from judge.storage.users import SELECT_USER_ID, ensure_users, find_user_id

_LIST_TABLES = {"aliases": tables.enrollment_aliases, "sections": tables.enrollment_sections}
_SELECT_ALL = (
    select(users.c.id, users.c.identifier, *enrollments.c["role", "name", "email", "group_name"])
    .select_from(users.join(enrollments))
    .order_by(enrollments.c.position),
    *(select(table).order_by(*table.primary_key) for table in _LIST_TABLES.values()),
)
_SELECT_ONE = tuple(
    statement.where(
        statement.selected_columns[0] == SELECT_USER_ID.correlate(None).scalar_subquery()
    )
    for statement in _SELECT_ALL
)
_UPDATE_POSITION = enrollments.update().where(enrollments.c.user_id == bindparam("row_id"))


class EnrollmentStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._connector = database.connector
        self._audit_log = AuditLog(database)

    def get_enrollments(self) -> list[EnrollmentRecord]:
        """Return the enrollments in roster order."""
        return list(self._read_records(None).values())

    def find_enrollment(self, identifier: str, is_staff: bool = False) -> EnrollmentRecord | None:
        account = Account("staff" if is_staff else "learner", identifier)
        return next(iter(self._read_records(account).values()), None)

    def set_enrollments(self, records: Iterable[EnrollmentRecord], author: str = "") -> None:
        """Replace every enrollment. The work of a removed learner is kept."""
        records_by_account: dict[Account, EnrollmentRecord] = {}
        for record in records:
            if (account := _get_account(record)) in records_by_account:
                raise InputError(f"The {account.role} id {record.id!r} is enrolled twice.")
            records_by_account[account] = record
        with self._database.transaction():
            stored_records = self._read_records(None)
            if list(stored_records.values()) == list(records_by_account.values()):
                return
            user_ids = self._ensure_users(list(records_by_account))
            new_records = {user_ids[key]: record for key, record in records_by_account.items()}
            self._write_changes(stored_records, new_records, author)
            if list(stored_records) != list(new_records):
                self._connector.execute_many(
                    _UPDATE_POSITION,
                    [{"row_id": key, "position": index} for index, key in enumerate(new_records)],
                )
            self._database.increment_revision()

    def save_enrollment(self, record: EnrollmentRecord, author: str = "") -> None:
        """Replace the user's enrollment, or append one."""
        account = _get_account(record)
        with self._database.transaction():
            user_id = self._ensure_users([account])[account]
            self._write_changes(self._read_records(account), {user_id: record}, author)

    def remove_enrollment(self, identifier: str, is_staff: bool = False, author: str = "") -> None:
        """The user's work is kept, and is theirs again if they are enrolled again."""
        account = Account("staff" if is_staff else "learner", identifier)
        with self._database.transaction():
            self._write_changes(self._read_records(account), {}, author)

    def retire_learner(self, identifier: str, author: str = "") -> None:
        """Free `identifier` for another person, who inherits nothing from its former holder."""
        with self._database.transaction():
            if (user_id := find_user_id(self._connector, identifier)) is None:
                return
            self.remove_enrollment(identifier, author=author)
            AccountStore(self._database).revoke_access(Account("learner", identifier))
            for name in self._database.get_assignment_names():
                gradebook = self._database.get_gradebook(name)
                policy = gradebook.get_policy()
                deadlines = {
                    key: deadline
                    for key, deadline in policy.extensions.items()
                    if key.casefold() != identifier.casefold()
                }
                if deadlines != policy.extensions:
                    gradebook.set_policy(replace(policy, extensions=deadlines), author)
            self._audit_log.add_entry("id reassigned", author, learner=identifier)
            self._connector.execute(users.update().where(users.c.id == user_id), retired_id=user_id)
            for name in self._database.get_assignment_names():
                self._database.get_gradebook(name).log_change()
            self._database.increment_revision()

    def _read_records(self, account: Account | None) -> dict[int, EnrollmentRecord]:
        """Return enrollments by user id: `account`'s, or with None all."""
        parameters = {"user_type": account.role, "identifier": account.id} if account else {}
        while True:
            revision = self._database.get_revision()
            rows, *list_rows = (
                self._connector.fetch_rows(statement, **parameters)
                for statement in (_SELECT_ONE if account else _SELECT_ALL)
            )
            # A grader read without their sections would have access to every section.
            if self._database.get_revision() == revision:
                break
        aliases: defaultdict[int, tuple[str, ...]] = defaultdict(tuple)
        sections: defaultdict[int, tuple[str, ...]] = defaultdict(tuple)
        for lists, entries in zip((aliases, sections), list_rows, strict=True):
            for user_id, _, value in entries:
                lists[user_id] += (value,)
        return {
            key: EnrollmentRecord(identifier, role, name, email, aliases[key], sections[key], group)
            for key, identifier, role, name, email, group in rows
        }

    def _ensure_users(self, accounts: Sequence[Account]) -> dict[Account, int]:
        return {
            Account(role, identifier): user_id
            for role in {account.role for account in accounts}
            for identifier, user_id in ensure_users(
                self._connector, [account.id for account in accounts if account.role == role], role
            ).items()
        }

    def _write_changes(
        self, old: dict[int, EnrollmentRecord], new: dict[int, EnrollmentRecord], author: str
    ) -> None:
        connector = self._connector
        changed_ids = [key for key in old | new if old.get(key) != new.get(key)]
        if not changed_ids:
            return
        written = {key: new[key] for key in changed_ids if key in new}
        for table in (*_LIST_TABLES.values(), enrollments):
            connector.execute_many(
                table.delete().where(table.c.user_id == bindparam("row_id")),
                [
                    {"row_id": key}
                    for key in changed_ids
                    if key in old and (table is not enrollments or key not in new)
                ],
            )
        last_position = connector.fetch_value(select(func.max(enrollments.c.position))) or 0
        rows = [
            {
                "user_id": key,
                "position": position,
                "role": record.role,
                "name": record.name,
                "email": record.email,
                "group_name": record.group,
            }
            for position, (key, record) in enumerate(written.items(), start=last_position + 1)
        ]
        connector.upsert_rows(enrollments, rows, update=["role", "name", "email", "group_name"])
        for field, table in _LIST_TABLES.items():
            list_rows = [
                dict(zip(table.c.keys(), (key, position, value), strict=True))
                for key, record in written.items()
                for position, value in enumerate(getattr(record, field))
            ]
            connector.insert_rows(table, list_rows)
        changes = [_describe_change(old.get(key), new.get(key)) for key in changed_ids]
        self._audit_log.add_entries("enrollment", author, None, changes)
        self._database.increment_revision()


def _get_account(record: EnrollmentRecord) -> Account:
    return Account("learner" if record.role == "learner" else "staff", record.id)


def _describe_change(old: EnrollmentRecord | None, new: EnrollmentRecord | None) -> tuple[str, str]:
    """Return the learner and the detail of the audit entry."""
    record = new or old
    assert record is not None
    detail = f"added as {record.role}" if new else "removed"
    if old and new:
        detail = "; ".join(
            f"{field}: {value if isinstance(value, str) else ', '.join(value)}"
            for field, value in asdict(new).items()
            if value != getattr(old, field)
        )
    return (record.id, detail) if record.role == "learner" else ("", f"{record.id}: {detail}")
