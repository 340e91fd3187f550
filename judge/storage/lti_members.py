"""The members of LTI contexts, and the site's user that each identity is linked to."""

import json
from collections.abc import Collection, Iterable

from msgspec import Struct, convert, to_builtins
from msgspec.structs import asdict
from sqlalchemy import bindparam, select

from judge.lms.lti.model import Role
from judge.storage.accounts import Account
from judge.storage.database import Database
from judge.storage.records import EnrollmentRecord
from judge.storage.tables import accounts, api_tokens, lti_identities, lti_members, sessions, users
from judge.storage.users import IS_CURRENT_USER, ensure_users, find_user_id

_IDENTITY_COLUMNS = ("role", "name", "email", "dropped_enrollment")


class Membership(Struct, frozen=True):
    context_id: int
    subject: str
    role: Role
    name: str
    email: str
    sis_id: str
    is_listed: bool
    launched: float


class Identity(Struct, frozen=True):
    """One subject has two if they have been both a learner and staff."""

    subject: str
    account: Account
    role: Role
    name: str
    email: str
    dropped_enrollment: EnrollmentRecord | None = None


IdentityKey = tuple[str, str]  # the subject, and `Account.role`


class MemberStore:
    def __init__(self, database: Database) -> None:
        self._connector = database.connector

    def get_memberships(
        self, context_ids: Collection[int], subject: str | None = None
    ) -> list[Membership]:
        statement = select(lti_members).where(lti_members.c.context_id.in_(context_ids))
        if subject is not None:
            statement = statement.filter_by(subject=subject)
        rows = self._connector.fetch_rows(statement.order_by(*lti_members.primary_key))
        return [Membership(*row) for row in rows]

    def save_memberships(self, memberships: Iterable[Membership]) -> None:
        rows = list(map(asdict, memberships))
        self._connector.upsert_rows(lti_members, rows, update=Membership.__struct_fields__[2:])

    def delete_memberships(self, context_id: int, subjects: Iterable[str]) -> None:
        statement = lti_members.delete().filter_by(context_id=context_id, subject=bindparam("key"))
        self._connector.execute_many(statement, [{"key": subject} for subject in subjects])

    def get_identities(
        self, issuer: str, subject: str | None = None
    ) -> dict[IdentityKey, Identity]:
        statement = (
            select(lti_identities, users.c.identifier)
            .select_from(lti_identities.join(users))
            .where(lti_identities.c.issuer == issuer, IS_CURRENT_USER)
        )
        if subject is not None:
            statement = statement.where(lti_identities.c.subject == subject)
        return {
            (row.subject, row.user_type): Identity(
                row.subject,
                Account(row.user_type, row.identifier),
                row.role,
                row.name,
                row.email,
                convert(json.loads(row.dropped_enrollment), EnrollmentRecord)
                if row.dropped_enrollment
                else None,
            )
            for row in self._connector.fetch_rows(statement)
        }

    def save_identities(self, issuer: str, identities: Collection[Identity]) -> None:
        """Also create their `accounts` rows, so that they are revocable and get no mailed link."""
        for user_type in {identity.account.role for identity in identities}:
            entries = [entry for entry in identities if entry.account.role == user_type]
            user_ids = ensure_users(
                self._connector, [entry.account.id for entry in entries], user_type
            )
            rows = [
                {
                    "issuer": issuer,
                    "subject": entry.subject,
                    "user_type": user_type,
                    "user_id": user_ids[entry.account.id],
                    "role": entry.role,
                    "name": entry.name,
                    "email": entry.email,
                    "dropped_enrollment": entry.dropped_enrollment
                    and json.dumps(to_builtins(entry.dropped_enrollment)),
                }
                for entry in entries
            ]
            self._connector.upsert_rows(lti_identities, rows, ["user_id", *_IDENTITY_COLUMNS])
            account_rows = [{"user_id": id, "is_revoked": False} for id in user_ids.values()]
            self._connector.upsert_rows(accounts, account_rows)

    def get_used_identifiers(self) -> set[str]:
        """Return every id that a user has or had, in lower case."""
        rows = self._connector.fetch_rows(select(users.c.identifier))
        return {identifier.casefold() for (identifier,) in rows}

    def end_sessions(self, signed_in_accounts: Iterable[Account]) -> None:
        """Delete their API tokens too. Their links stay valid."""
        rows = [
            {"key": find_user_id(self._connector, account.id, account.role)}
            for account in signed_in_accounts
        ]
        for table in (sessions, api_tokens):
            self._connector.execute_many(table.delete().filter_by(user_id=bindparam("key")), rows)
