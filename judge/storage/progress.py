"""Each account's drafts, and the lesson sections that it has read, in one assignment."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Executable, bindparam, select

from judge.storage.accounts import Account
from judge.storage.gradebook import Gradebook
from judge.storage.scope import ASSIGNMENT_ID
from judge.storage.tables import drafts, sections_read
from judge.storage.users import SELECT_USER_ID, ensure_user

_SELECT_DRAFTED_CHALLENGES, _SELECT_READ_CHALLENGES = (
    select(table.c.challenge).where(
        table.c.assignment_id == ASSIGNMENT_ID, table.c.user_id == SELECT_USER_ID.scalar_subquery()
    )
    for table in (drafts, sections_read)
)
_SELECT_DRAFT = _SELECT_DRAFTED_CHALLENGES.with_only_columns(drafts.c.code).where(
    drafts.c.challenge == bindparam("challenge")
)
_SELECT_READ_SECTIONS = _SELECT_READ_CHALLENGES.add_columns(sections_read.c.section)


class ProgressStore:
    def __init__(self, gradebook: Gradebook) -> None:
        self._connector = gradebook.connector
        self._assignment_id = gradebook.assignment_id

    def get_draft(self, account: Account, challenge: str) -> str | None:
        rows = self._fetch_rows(_SELECT_DRAFT, account, challenge=challenge)
        return rows[0][0] if rows else None

    def save_draft(self, account: Account, challenge: str, code: str) -> None:
        with self._connector.transaction():
            row = self._build_row(account, challenge=challenge, code=code)
            self._connector.upsert_rows(drafts, [row], update=["code"])

    def get_drafted_challenges(self, account: Account) -> set[str]:
        return {name for (name,) in self._fetch_rows(_SELECT_DRAFTED_CHALLENGES, account)}

    def mark_read(self, account: Account, challenge: str, section: int) -> None:
        with self._connector.transaction():
            row = self._build_row(account, challenge=challenge, section=section)
            self._connector.upsert_rows(sections_read, [row])

    def get_read_sections(self, account: Account) -> defaultdict[str, set[int]]:
        sections_by_challenge = defaultdict(set)
        for challenge, section in self._fetch_rows(_SELECT_READ_SECTIONS, account):
            sections_by_challenge[challenge].add(section)
        return sections_by_challenge

    def _fetch_rows(
        self, statement: Executable, account: Account, **parameters: object
    ) -> Sequence[Any]:
        return self._connector.fetch_rows(
            statement,
            scope_id=self._assignment_id,
            user_type=account.role,
            identifier=account.id,
            **parameters,
        )

    def _build_row(self, account: Account, **values: object) -> dict[str, object]:
        user_id = ensure_user(self._connector, account.id, account.role)
        return {"assignment_id": self._assignment_id, "user_id": user_id, **values}
