"""LTI platforms, their contexts, pending registrations, used nonces and the site's keys."""

import json
import time
from datetime import datetime
from typing import Literal

from msgspec import Struct, convert, to_builtins
from msgspec.structs import asdict, replace
from sqlalchemy import select

from judge.lms.lti.model import Platform
from judge.storage import tables
from judge.storage.database import Database
from judge.storage.tables import lti_contexts, lti_keys, lti_platforms, lti_registrations

MAX_PENDING_COUNT = 20  # of registrations, which anyone can request
RegistrationStatus = Literal["invited", "pending", "approved", "registered"]


class Registration(Struct, frozen=True):
    digest: str
    status: RegistrationStatus
    expires: float
    configuration_url: str = ""
    token: str = ""
    parent_origin: str = ""  # of the page that embedded the request

    @property
    def code(self) -> str:
        """Displayed in the LMS and on the site, so that an instructor approves the right one."""
        return self.digest[:8].upper()


class Context(Struct, frozen=True):
    id: int
    platform_id: int
    deployment_id: str
    external_id: str
    title: str
    requester: str
    is_approved: bool
    memberships_url: str
    line_items_url: str
    line_items_scope: str
    next_sync: float
    synced: datetime | None
    error: str


class RegistrationStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._connector = database.connector

    def get_private_keys(self) -> list[str]:
        """Return them oldest first."""
        statement = select(lti_keys.c.private_key).order_by(lti_keys.c.id)
        return [pem for (pem,) in self._connector.fetch_rows(statement)]

    def set_private_keys(self, private_keys: list[str]) -> None:
        with self._database.transaction():
            self._connector.execute(lti_keys.delete())
            rows = [{"id": index, "private_key": pem} for index, pem in enumerate(private_keys, 1)]
            self._connector.insert_rows(lti_keys, rows)

    def consume_nonce(self, nonce: str, expires: float) -> bool:
        """Return False if it was used before."""
        nonces = tables.lti_nonces
        with self._database.transaction():
            # The margin covers processes whose clocks differ.
            self._connector.execute(nonces.delete().where(nonces.c.expires < time.time() - 3600))
            if self._connector.fetch_rows(select(nonces).where(nonces.c.nonce == nonce)):
                return False
            self._connector.insert_rows(nonces, [{"nonce": nonce, "expires": expires}])
        return True

    def get_registrations(self) -> dict[str, Registration]:
        """Return those that have not expired, by digest, newest first."""
        expires = lti_registrations.c.expires
        statement = select(lti_registrations).where(expires > time.time()).order_by(expires.desc())
        return {row.digest: Registration(*row) for row in self._connector.fetch_rows(statement)}

    def save_registration(self, registration: Registration) -> None:
        """Also delete the expired ones, and the oldest past MAX_PENDING_COUNT."""
        row, columns = asdict(registration), lti_registrations.c
        with self._database.transaction():
            self._connector.upsert_rows(lti_registrations, [row], update=list(row)[1:])
            pending = [
                key for key, entry in self.get_registrations().items() if entry.status == "pending"
            ]
            is_obsolete = columns.digest.in_(pending[MAX_PENDING_COUNT:]) | (
                columns.expires <= time.time()
            )
            self._connector.execute(lti_registrations.delete().where(is_obsolete))

    def delete_registration(self, digest: str) -> None:
        table = lti_registrations
        self._connector.execute(table.delete().where(table.c.digest == digest))

    def get_platforms(self) -> dict[int, Platform]:
        statement = select(*lti_platforms.c["id", "body"]).order_by(lti_platforms.c.id)
        return {
            id: replace(convert(json.loads(body), Platform), id=id)
            for id, body in self._connector.fetch_rows(statement)
        }

    def save_platform(self, platform: Platform) -> None:
        """Replace the platform that has the same issuer and client id, or add one."""
        body = json.dumps(to_builtins(platform))
        with self._database.transaction():
            ids = {
                (entry.issuer, entry.client_id): id for id, entry in self.get_platforms().items()
            }
            if id := ids.get((platform.issuer, platform.client_id)):
                update = lti_platforms.update().where(lti_platforms.c.id == id)
                self._connector.execute(update, body=body)
            else:
                self._connector.insert_rows(lti_platforms, [{"body": body, "paused_until": 0}])
            self._database.increment_revision()

    def delete_platform(self, platform_id: int) -> None:
        """Delete its contexts first."""
        with self._database.transaction():
            self._connector.execute(lti_platforms.delete().filter_by(id=platform_id))
            self._database.increment_revision()

    def pause_platform(self, platform_id: int, until: float) -> None:
        update = lti_platforms.update().filter_by(id=platform_id)
        self._connector.execute(update, paused_until=until)

    def get_paused_platform_ids(self) -> set[int]:
        statement = select(lti_platforms.c.id).where(lti_platforms.c.paused_until > time.time())
        return {id for (id,) in self._connector.fetch_rows(statement)}

    def get_contexts(self) -> dict[int, Context]:
        statement = select(lti_contexts).order_by(lti_contexts.c.id)
        return {row.id: Context(*row) for row in self._connector.fetch_rows(statement)}

    def find_context(
        self, platform_id: int, deployment_id: str, external_id: str
    ) -> Context | None:
        statement = select(lti_contexts).filter_by(
            platform_id=platform_id, deployment_id=deployment_id, external_id=external_id
        )
        rows = self._connector.fetch_rows(statement)
        return Context(*rows[0]) if rows else None

    def add_context(
        self, platform_id: int, deployment_id: str, external_id: str, requester: str
    ) -> Context:
        """Add a context that awaits approval."""
        key = {"platform_id": platform_id, "deployment_id": deployment_id}
        text_columns = ("title", "memberships_url", "line_items_url", "line_items_scope", "error")
        row = {"external_id": external_id, "requester": requester, "is_approved": False}
        self._connector.insert_rows(
            lti_contexts, [key | row | dict.fromkeys(text_columns, "") | {"next_sync": 0}]
        )
        context = self.find_context(platform_id, deployment_id, external_id)
        assert context is not None
        return context

    def update_context(self, context_id: int, **values: object) -> None:
        self._connector.execute(lti_contexts.update().filter_by(id=context_id).values(values))

    def claim_sync(self, context: Context, next_sync: float) -> bool:
        """Return False if another process has claimed it since `context` was read."""
        update = lti_contexts.update().filter_by(id=context.id, next_sync=context.next_sync)
        return bool(self._connector.execute(update.values(next_sync=next_sync)))

    def delete_context(self, context_id: int) -> None:
        line_item_ids = select(tables.lti_line_items.c.id).filter_by(context_id=context_id)
        with self._database.transaction():
            for statement in (
                tables.lti_scores.delete().where(
                    tables.lti_scores.c.line_item_id.in_(line_item_ids)
                ),
                tables.lti_line_items.delete().filter_by(context_id=context_id),
                tables.lti_members.delete().filter_by(context_id=context_id),
                lti_contexts.delete().filter_by(id=context_id),
            ):
                self._connector.execute(statement)
