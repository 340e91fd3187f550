"""Link a platform's members to the site's users, and keep the enrollments in step with it.

A name, an email address and Moodle's ID number are all editable by their owner. A member who
resembles an enrolled user by one of them therefore waits for an instructor's confirmation.
"""

import hashlib
import itertools
import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from judge.course.enrollments import get_name_variants
from judge.course.roster_columns import normalize_text
from judge.course.roster_edits import LearnerDetails
from judge.lms.lti.model import LtiError, Member, Platform
from judge.services import stored_rosters
from judge.services.courses import load_course
from judge.services.site_users import set_staff_role
from judge.services.submitter_links import link_unmatched_submitters
from judge.storage.accounts import Account
from judge.storage.audit import AuditLog
from judge.storage.database import Database
from judge.storage.enrollments import EnrollmentStore
from judge.storage.lti_members import Identity, IdentityKey, Membership, MemberStore
from judge.storage.lti_registrations import RegistrationStore
from judge.storage.records import EnrollmentRecord

AUTHOR = "LMS"
# Moodle's administrators can launch as instructors of a course that does not list them.
UNLISTED_STAFF_SECONDS = 12 * 3600
_ROLE_ORDER = ("learner", "grader", "instructor")


class PendingMatch(NamedTuple):
    member: Membership
    candidates: list[EnrollmentRecord]
    is_exact: bool  # by id or email address, and nobody else resembles the only candidate


def get_user_type(role: str) -> str:
    return "learner" if role == "learner" else "staff"


def select_exact_matches(matches: Iterable[PendingMatch]) -> dict[str, str]:
    """Return the user's id by subject."""
    return {match.member.subject: match.candidates[0].id for match in matches if match.is_exact}


def compute_choices_digest(choices: dict[str, str]) -> str:
    return hashlib.sha256(ascii(sorted(choices.items())).encode()).hexdigest()


def record_launch(database: Database, platform: Platform, context_id: int, member: Member) -> None:
    """Call this in a transaction."""
    store = MemberStore(database)
    if member.role is None:
        store.delete_memberships(context_id, [member.subject])
    else:
        previous = store.get_memberships([context_id], member.subject)
        is_listed = any(entry.is_listed for entry in previous)
        store.save_memberships([_build_membership(context_id, member, is_listed, time.time())])
    editor = EnrollmentEditor(database, platform, member.subject)
    editor.apply_memberships(verified_email=member.email if member.is_email_verified else "")


def record_members(
    database: Database, platform: Platform, context_id: int, members: list[Member], start: float
) -> None:
    """`members` is the context's complete list, as requested at the Unix time `start`."""
    store = MemberStore(database)
    with database.transaction():
        if context_id not in RegistrationStore(database).get_contexts():
            return
        previous = {entry.subject: entry for entry in store.get_memberships([context_id])}
        current: dict[str, Membership] = {}
        # A user with several enrollments can be listed several times. The highest role wins.
        for member in sorted(filter(lambda entry: entry.role, members), key=_get_role_rank):
            launched = entry.launched if (entry := previous.get(member.subject)) else 0
            current[member.subject] = _build_membership(context_id, member, True, launched)
        for subject, entry in previous.items():
            is_unlisted_staff = subject not in current and not (
                entry.is_listed or entry.role == "learner"
            )
            if entry.launched > start - (UNLISTED_STAFF_SECONDS if is_unlisted_staff else 0):
                current[subject] = entry
        store.delete_memberships(context_id, previous.keys() - current.keys())
        store.save_memberships(
            entry for key, entry in current.items() if entry != previous.get(key)
        )
        dropped_subjects = previous.keys() - current.keys()
        EnrollmentEditor(database, platform).apply_memberships(
            subjects=current.keys() | dropped_subjects
        )


class EnrollmentEditor:
    """One transaction's changes for a platform's issuer: of `subject`, or with None everyone."""

    def __init__(self, database: Database, platform: Platform, subject: str | None = None) -> None:
        self._database = database
        self._platform = platform
        self._subject = subject
        self._store = MemberStore(database)
        registrations = RegistrationStore(database)
        platforms = registrations.get_platforms()
        context_ids = [
            id
            for id, context in registrations.get_contexts().items()
            if platforms[context.platform_id].issuer == platform.issuer
        ]
        memberships = self._store.get_memberships(context_ids, subject)
        # By subject, with their highest role in any context.
        self.members = {entry.subject: entry for entry in sorted(memberships, key=_get_role_rank)}
        self.identities = self._store.get_identities(platform.issuer, subject)
        self._changed_identities: dict[IdentityKey, Identity] = {}
        self._changed_records: dict[Account, EnrollmentRecord | None] = {}

    def find_account(self, subject: str) -> Account | None:
        member = self.members.get(subject)
        identity = member and self.identities.get((subject, get_user_type(member.role)))
        return identity.account if identity else None

    def apply_memberships(
        self, subjects: Collection[str] | None = None, verified_email: str = ""
    ) -> None:
        for identity in list(self.identities.values()):
            if subjects is None or identity.subject in subjects:
                self._update_identity(identity)
        for member in self._list_unlinked_members():
            candidates = self._find_candidates(member)
            if not candidates:
                self._create_user(member)
                continue
            # Only an administrator can set Canvas's SIS id.
            sis_id = member.sis_id if self._platform.product == "canvas" else ""
            matches = [
                record
                for record in candidates
                if sis_id in (record.id, *record.aliases)
                or verified_email.casefold() == record.email.casefold() != ""
            ]
            if len(matches) == 1:
                self._link_member(member, _get_account(matches[0]))
        self._save_changes(AUTHOR)

    def list_pending_matches(self) -> list[PendingMatch]:
        candidates = [
            (entry, self._find_candidates(entry)) for entry in self._list_unlinked_members()
        ]
        claim_counts: defaultdict[Account, int] = defaultdict(int)
        for _, records in candidates:
            for record in records:
                claim_counts[_get_account(record)] += 1
        return [
            PendingMatch(
                member,
                records,
                len(records) == 1
                and claim_counts[_get_account(records[0])] == 1
                and not _get_ids(records[0]).isdisjoint(_get_member_ids(member)),
            )
            for member, records in candidates
        ]

    def confirm_matches(self, choices: dict[str, str], author: str) -> int:
        """`choices` has a user's id, or "" for a new user, by subject. Return the number used."""
        members = [entry for entry in self._list_unlinked_members() if entry.subject in choices]
        for member in members:
            if not (id := choices[member.subject]):
                self._create_user(member)
            elif records := [entry for entry in self._find_candidates(member) if entry.id == id]:
                self._link_member(member, _get_account(records[0]), author)
            else:
                raise LtiError(f"{id} is already linked to another member. Nothing was changed.")
        self._save_changes(author)
        return len(members)

    @cached_property
    def _records(self) -> dict[Account, EnrollmentRecord]:
        return {
            _get_account(entry): entry
            for entry in EnrollmentStore(self._database).get_enrollments()
        }

    @cached_property
    def _accounts_by_key(self) -> defaultdict[str, set[Account]]:
        index: defaultdict[str, set[Account]] = defaultdict(set)
        for account, record in self._records.items():
            for key in _get_ids(record) | _get_name_keys(record.name, record.id):
                index[key].add(account)
        return index

    @cached_property
    def _linked_accounts(self) -> set[Account]:
        identities = self._store.get_identities(self._platform.issuer)
        return {identity.account for identity in identities.values()}

    @cached_property
    def _used_ids(self) -> set[str]:
        return self._store.get_used_identifiers() | self._accounts_by_key.keys()

    def _list_unlinked_members(self) -> list[Membership]:
        return [entry for key, entry in self.members.items() if not self.find_account(key)]

    def _find_candidates(self, member: Membership) -> list[EnrollmentRecord]:
        """Return the unlinked users whom `member` resembles."""
        keys = _get_member_ids(member) | _get_name_keys(member.name)
        accounts = {account for key in keys for account in self._accounts_by_key.get(key, ())}
        return [
            self._records[account]
            for account in sorted(accounts - self._linked_accounts)
            if account.role == get_user_type(member.role)
        ]

    def _create_user(self, member: Membership) -> None:
        is_short = re.fullmatch(r"[a-z0-9]{1,12}", member.subject)
        suffix = (
            member.subject if is_short else hashlib.sha256(member.subject.encode()).hexdigest()[:8]
        )
        ids = itertools.chain([f"lms-{suffix}"], (f"lms-{suffix}-{n}" for n in itertools.count(2)))
        record = EnrollmentRecord(next(id for id in ids if id not in self._used_ids), member.role)
        self._used_ids.add(record.id)
        record = self._set_details(record, member.name, member.email)
        self._link_member(member, _get_account(record), author=None)

    def _link_member(
        self, member: Membership, account: Account, author: str | None = AUTHOR
    ) -> None:
        self._linked_accounts.add(account)
        self._set_identity(
            Identity(member.subject, account, member.role, member.name, member.email)
        )
        if author:
            detail = f"linked {account.id} to the user {member.subject} of {self._platform.issuer}"
            AuditLog(self._database).add_entry("lms", author, detail=detail)

    def _update_identity(self, identity: Identity) -> None:
        """Apply only what changed in the LMS, so that the site's own edits persist."""
        member, account = self.members.get(identity.subject), identity.account
        if member is None or get_user_type(member.role) != account.role:
            if not identity.dropped_enrollment and (dropped := self._records.get(account)):
                self._changed_records[account] = None
                self._set_identity(replace(identity, dropped_enrollment=dropped))
            return
        # A launch or a list may omit the name and the address.
        name, email = member.name or identity.name, member.email or identity.email
        current = Identity(identity.subject, account, member.role, name, email)
        if current == identity:
            return
        self._set_identity(current)
        if record := self._records.get(account) or identity.dropped_enrollment:
            self._set_details(
                replace(record, role=member.role) if member.role != identity.role else record,
                record.name if name == identity.name else name,
                record.email if email == identity.email else email,
            )

    def _set_details(self, record: EnrollmentRecord, name: str, email: str) -> EnrollmentRecord:
        """Ignore a value that refers to another user, whose extensions it would also select."""
        account = _get_account(record)

        def find_others(keys: Iterable[str]) -> list[EnrollmentRecord]:
            accounts = {entry for key in keys for entry in self._accounts_by_key.get(key, ())}
            return [
                self._records[entry] for entry in accounts - {account} if entry.role == account.role
            ]

        others = find_others({name.casefold(), *_get_name_keys(name)})
        if name != record.name and others:
            # Two people can have one name, so a new user keeps theirs with a suffix.
            name = record.name or f"{name} ({record.id})"
        if email != record.email and ("@" not in email or find_others([email.casefold()])):
            email = record.email
        record = self._records[account] = replace(record, name=name, email=email)
        self._changed_records[account] = record
        for key in _get_ids(record) | _get_name_keys(record.name):
            self._accounts_by_key[key].add(account)
        return record

    def _set_identity(self, identity: Identity) -> None:
        key = identity.subject, identity.account.role
        self.identities[key] = self._changed_identities[key] = identity

    def _save_changes(self, author: str) -> None:
        database = self._database
        learners: dict[str, LearnerDetails | None] = {}
        for account, record in self._changed_records.items():
            if account.role == "learner":
                learners[account.id] = (
                    LearnerDetails(
                        record.name, record.email, ", ".join(record.sections), record.group
                    )
                    if record
                    else None
                )
                continue
            course = load_course(database)
            role = record.role if record and record.role != "learner" else None
            if role is None or account.id in course.spec.staff:
                sections = list(record.sections) if record else []
                set_staff_role(course, account.id, role, sections, author)
            elif record:
                EnrollmentStore(database).save_enrollment(record, author)
        if learners:
            stored_rosters.update_learners(database, learners, author)
            if roster := (course := load_course(database)).roster:
                link_unmatched_submitters(database, course.assignments, roster)
        self._store.save_identities(self._platform.issuer, self._changed_identities.values())


def _build_membership(
    context_id: int, member: Member, is_listed: bool, launched: float
) -> Membership:
    assert member.role is not None
    details = member.name, member.email, member.sis_id
    return Membership(context_id, member.subject, member.role, *details, is_listed, launched)


def _get_role_rank(member: Member | Membership) -> int:
    return _ROLE_ORDER.index(member.role or "learner")


def _get_account(record: EnrollmentRecord) -> Account:
    return Account("learner" if record.role == "learner" else "staff", record.id)


def _get_ids(record: EnrollmentRecord) -> set[str]:
    return {text.casefold() for text in (record.id, record.email, *record.aliases) if text}


def _get_member_ids(member: Membership) -> set[str]:
    login = member.email.partition("@")[0]
    return {text.casefold() for text in (member.sis_id, member.email, login) if text}


def _get_name_keys(*names: str) -> set[str]:
    keys = (normalize_text(variant) for name in names for variant in get_name_variants(name))
    return set(filter(None, keys))
