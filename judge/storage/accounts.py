"""Links, sessions and API tokens. Only token hashes are stored, so a copy grants no access."""

import hashlib
import secrets
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from sqlalchemy import Executable, Table, bindparam, select

from judge.storage.database import Database
from judge.storage.gradebook import Gradebook
from judge.storage.tables import accounts, api_tokens, links, sessions, users
from judge.storage.users import IS_CURRENT_USER, ensure_user, ensure_users, find_user_id

SESSION_SECONDS = 30 * 24 * 3600
_SECRET_SETTING = "web secret"
_SELECT_BY_LINK, _SELECT_BY_ANY_SESSION, _SELECT_BY_API_TOKEN = (
    select(*users.c["type", "identifier"])
    .select_from(users.join(table))
    .where(table.c.digest == bindparam("digest"), IS_CURRENT_USER)
    for table in (links, sessions, api_tokens)
)
_SELECT_BY_SESSION = _SELECT_BY_ANY_SESSION.where(sessions.c.expires > bindparam("now"))
_SELECT_ACCESS_STATES = (
    select(users.c.identifier, *accounts.c["is_revoked", "signed_in"])
    .select_from(users.join(accounts))
    .where(users.c.type == bindparam("role"), IS_CURRENT_USER)
)
_DELETE_EXPIRED_SESSIONS = sessions.delete().where(sessions.c.expires < bindparam("now"))

# "owner" started a class's site and "solo" a practice site. Both use the printed link.
Role = Literal["learner", "staff", "owner", "solo"]


class Account(NamedTuple):
    role: Role
    id: str

    @property
    def is_staff(self) -> bool:
        return self.role in ("staff", "owner")


class AccessState(NamedTuple):
    revoked: bool
    signed_in: datetime | None


OWNER_ACCOUNT = Account("owner", "instructor")
PRACTICE_ACCOUNT = Account("solo", "practice")


def _hash_token(token: str) -> bytes:
    # A token is 192 random bits, so a fast hash without salt is enough.
    return hashlib.sha256(token.encode(errors="replace")).digest()


def _generate_token() -> str:
    # Hexadecimal, because email clients strip a trailing "-" or "_" from a link.
    return secrets.token_hex(24)


def has_site_data(gradebook: Gradebook) -> bool:
    """Return whether a site has ever been started on this gradebook's course."""
    return bool(gradebook.database.get_setting(_SECRET_SETTING, str, ""))


class AccountStore:
    """Accounts belong to the course, and are valid for all of its assignments."""

    def __init__(self, database: Database) -> None:
        self._connector = database.connector
        with database.transaction():
            # Signs cookies and CSRF tokens. It is not sufficient to create a session.
            self.secret = database.get_setting(_SECRET_SETTING, str, secrets.token_hex(32))
            database.set_setting(_SECRET_SETTING, self.secret)

    def issue_links(self, linked_accounts: Iterable[Account]) -> dict[Account, str]:
        """Create one more link token for each account. Earlier links stay valid."""
        tokens = {account: _generate_token() for account in linked_accounts}
        connector = self._connector
        with connector.transaction():
            for role in {account.role for account in tokens}:
                identifiers = [account.id for account in tokens if account.role == role]
                user_ids = ensure_users(connector, identifiers, role)
                rows = [{"user_id": key, "is_revoked": False} for key in user_ids.values()]
                connector.upsert_rows(accounts, rows, update=["is_revoked"])
                link_rows = [
                    {"digest": _hash_token(tokens[Account(role, identifier)]), "user_id": key}
                    for identifier, key in user_ids.items()
                ]
                connector.insert_rows(links, link_rows)
        return tokens

    def renew_link(self, account: Account) -> str:
        """Replace the account's links, and leave its browsers signed in."""
        with self._connector.transaction():
            self._delete_tokens(account, links)
            return self.issue_links([account])[account]

    def revoke_access(self, account: Account) -> None:
        """Invalidate the account's links, sessions and API token."""
        with self._connector.transaction():
            self._delete_tokens(account, links, sessions, api_tokens)
            self._update_account(account, is_revoked=True)

    def is_revoked(self, account: Account) -> bool:
        user_id = find_user_id(self._connector, account.id, account.role)
        statement = select(accounts.c.is_revoked).where(accounts.c.user_id == user_id)
        return bool(self._connector.fetch_value(statement))

    def get_access_states(self, role: Role) -> dict[str, AccessState]:
        """Return the state of every account with `role` that was linked, used or revoked."""
        rows = self._connector.fetch_rows(_SELECT_ACCESS_STATES, role=role)
        return {identifier: AccessState(*state) for identifier, *state in sorted(rows)}

    def find_by_link(self, token: str) -> Account | None:
        return self._find_account(_SELECT_BY_LINK, token)

    def find_by_session(self, token: str) -> Account | None:
        return self._find_account(_SELECT_BY_SESSION, token, now=time.time())

    def find_by_api_token(self, token: str) -> Account | None:
        return self._find_account(_SELECT_BY_API_TOKEN, token)

    def start_session(self, account: Account) -> str:
        now = time.time()
        with self._connector.transaction():
            self._connector.execute(_DELETE_EXPIRED_SESSIONS, now=now)
            user_id = self._update_account(account, signed_in=datetime.fromtimestamp(now, UTC))
            return self._insert_token(sessions, user_id, expires=now + SESSION_SECONDS)

    def end_session(self, token: str) -> None:
        self._connector.execute(sessions.delete().where(sessions.c.digest == _hash_token(token)))

    def issue_api_token(self, account: Account) -> str:
        """Create a token for `judge submit`, which replaces the account's earlier one."""
        with self._connector.transaction():
            self.revoke_api_token(account)
            user_id = ensure_user(self._connector, account.id, account.role)
            return self._insert_token(api_tokens, user_id, issued=datetime.now(UTC))

    def revoke_api_token(self, account: Account) -> None:
        self._delete_tokens(account, api_tokens)

    def get_api_token_time(self, account: Account) -> datetime | None:
        """Return when the account's API token was issued, or None if it has none."""
        user_id = find_user_id(self._connector, account.id, account.role)
        statement = select(api_tokens.c.issued).where(api_tokens.c.user_id == user_id)
        issue_time: datetime | None = self._connector.fetch_value(statement)
        return issue_time

    def _update_account(self, account: Account, **values: object) -> int:
        """Return the user's key. A user who was never issued a link has no account row yet."""
        user_id = ensure_user(self._connector, account.id, account.role)
        row = {"user_id": user_id, "is_revoked": False, **values}
        self._connector.upsert_rows(accounts, [row], update=list(values))
        return user_id

    def _find_account(
        self, statement: Executable, token: str, **parameters: object
    ) -> Account | None:
        rows = self._connector.fetch_rows(statement, digest=_hash_token(token), **parameters)
        return Account(*rows[0]) if rows else None

    def _insert_token(self, table: Table, user_id: int, **values: object) -> str:
        token = _generate_token()
        row = {"digest": _hash_token(token), "user_id": user_id, **values}
        self._connector.insert_rows(table, [row])
        return token

    def _delete_tokens(self, account: Account, *token_tables: Table) -> None:
        user_id = find_user_id(self._connector, account.id, account.role)
        for table in token_tables:
            self._connector.execute(table.delete().where(table.c.user_id == user_id))
