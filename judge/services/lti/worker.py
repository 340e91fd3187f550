"""The background thread that synchronizes rosters and sends grades. Any process may run one."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from judge.errors import JudgeError
from judge.lms.lti.transport import ServiceError
from judge.services.lti.grades import GradeService
from judge.services.lti.members import record_members
from judge.services.lti.platforms import PlatformService
from judge.services.site_services import SiteServices
from judge.storage.lti_registrations import Context

POLL_SECONDS = 1
SYNC_SECONDS = 300
SYNC_RETRY_SECONDS = 60
RECONCILE_SECONDS = 15  # without a write, because a deadline or a release time may have passed
MAX_RECONCILE_LOAD = 0.05  # the fraction of the time that is spent on computing grades
BATCH_SECONDS = 10  # then synchronization and reconciliation get their turn

_logger = logging.getLogger(__name__)


class LtiServices:
    def __init__(self, site: SiteServices) -> None:
        self.platforms = PlatformService(site)
        self.grades = GradeService(self.platforms)
        self._database = site.database
        self._stopped = threading.Event()
        self._reconciled_version: object = None
        self._earliest_reconcile = self._latest_reconcile = 0.0  # on the monotonic clock

    @contextmanager
    def run_in_background(self) -> Iterator[None]:
        """A request that is in progress at the exit is repeated after its lease expires."""
        thread = threading.Thread(target=self._run_worker, name="lti", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stopped.set()
            thread.join(timeout=2)

    def run_cycle(self, is_reconcile_forced: bool = False) -> None:
        if not self.platforms.get_snapshot().platforms:
            return
        store = self.platforms.store
        for context in store.get_contexts().values():
            if (
                context.is_approved
                and context.next_sync <= time.time()
                and context.platform_id not in store.get_paused_platform_ids()
                and store.claim_sync(context, time.time() + SYNC_SECONDS)
            ):
                self.sync_context(context)
        self._reconcile_if_due(is_reconcile_forced)
        deadline = time.monotonic() + BATCH_SECONDS
        self.grades.deliver_scores(lambda: self._stopped.is_set() or time.monotonic() > deadline)

    def sync_context(self, context: Context) -> str:
        """Read its members and line items. Return the error, which is also stored, or ""."""
        store, errors = self.platforms.store, []
        for synchronize in (self._sync_members, self._sync_line_items):
            try:
                synchronize(context)
            except JudgeError as error:
                errors.append(str(error))
                # Any other failure may concern this service alone, and must not delay grades.
                if isinstance(error, ServiceError) and (error.status == 429 or error.retry_seconds):
                    self.grades.record_outage(context.platform_id, error)
                    break
        message = "\n".join(errors)
        if errors:
            next_sync = time.time() + SYNC_RETRY_SECONDS
            store.update_context(context.id, error=message, next_sync=next_sync)
        else:
            store.update_context(context.id, error="", synced=datetime.now(UTC))
        self._reconciled_version = None
        return message

    def _sync_members(self, context: Context) -> None:
        if context.memberships_url:
            client, start = self.platforms.get_client(context.platform_id), time.time()
            if not (members := client.fetch_members(context.memberships_url)):
                raise ServiceError("The LMS lists no members at all, so nobody was dropped.")
            record_members(self._database, client.platform, context.id, members, start)

    def _sync_line_items(self, context: Context) -> None:
        if context.line_items_url:
            client = self.platforms.get_client(context.platform_id)
            listing = client.fetch_line_items(context.line_items_url, context.line_items_scope)
            with self._database.transaction():
                if context.id in self.platforms.store.get_contexts():
                    self.grades.outbox.save_listed_line_items(context.id, listing)

    def _reconcile_if_due(self, is_forced: bool) -> None:
        start = time.monotonic()
        version = self._database.get_revision(), self._database.changes.get_last_id()
        is_outdated = version != self._reconciled_version or start > self._latest_reconcile
        if is_forced or (is_outdated and start >= self._earliest_reconcile):
            start_cpu_time = time.thread_time()
            self.grades.reconcile_grades()
            self._reconciled_version = version
            cpu_seconds = time.thread_time() - start_cpu_time
            self._earliest_reconcile = start + cpu_seconds / MAX_RECONCILE_LOAD
            self._latest_reconcile = start + RECONCILE_SECONDS

    def _run_worker(self) -> None:
        delay = 0
        while not self._stopped.wait(delay):
            try:
                self.run_cycle()
                delay = POLL_SECONDS
            except Exception as error:  # the state is in the database, so the next cycle resumes
                is_expected = isinstance(error, JudgeError)
                _logger.error("LMS synchronization failed: %s", error, exc_info=not is_expected)
                delay = RECONCILE_SECONDS
