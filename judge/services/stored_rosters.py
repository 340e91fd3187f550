"""The course's roster in its database: the file as last read, and the site's edits to it."""

from collections.abc import Collection, Mapping

from msgspec import Struct

from judge.course import roster_edits
from judge.course.model import RosterEntry
from judge.course.roster import Roster
from judge.course.roster_edits import DetailsById, LearnerDetails
from judge.errors import InputError
from judge.lms.registry import detect_dialect
from judge.services.submitter_links import get_submitter_links
from judge.spreadsheets import TextTable
from judge.storage.database import Database
from judge.storage.enrollments import EnrollmentStore
from judge.storage.gradebook import Gradebook
from judge.storage.records import DEFAULT_ASSIGNMENT, EnrollmentRecord

_FILE_SETTING = "roster file"
_IDENTITIES_SETTING = "roster identities"  # of every id that a roster has had


class _RosterFile(Struct, frozen=True):
    """The base of the next merge, and the source of the LMS sheet."""

    name: str = "the roster"
    table: TextTable = TextTable([], [], "")
    entries: list[RosterEntry] = []


def load_roster(database: Database) -> Roster | None:
    """Return the enrolled learners, or None if the course never had any."""
    file, learners = _get_roster_file(database), _get_learners(database)
    if not (file.entries or learners):
        return None
    entries = roster_edits.build_entries(file.entries, learners, len(file.table.rows))
    return Roster(file.name, file.table, detect_dialect(file.table.header), entries)


def adopt_roster(database: Database, roster: Roster, author: str = "") -> list[str]:
    """Merge the file `roster` into the enrollments. Return notes for the instructor."""
    roster_edits.reject_duplicate_entries(roster)
    with database.transaction():
        previous_file = _get_roster_file(database)
        if (previous_file.name, previous_file.table) == (roster.file, roster.table):
            return []
        learners, base = (
            _get_learners(database),
            roster_edits.collect_details(previous_file.entries),
        )
        file_entries = roster_edits.restore_known_ids(roster.entries, base | learners)
        entries, conflicts = roster_edits.merge_entries(
            base, file_entries, learners, len(roster.table.rows)
        )
        _assign_ids(database, roster.file, entries)
        database.set_setting(_FILE_SETTING, _RosterFile(roster.file, roster.table, file_entries))
        _store_learners(database, entries, author)
    notes = [conflict.format_note(roster.file) for conflict in conflicts]
    if removed_ids := sorted(learners.keys() - {entry.id for entry in entries}):
        notes.append(
            f"{roster.file} no longer lists {format_ids(removed_ids)}. Their work is kept."
        )
    return notes


def apply_site_edits(database: Database, roster: Roster) -> Roster:
    """Return `roster` with the site's edits, without changing who is enrolled on the site."""
    base = roster_edits.collect_details(_get_roster_file(database).entries)
    if (learners := _get_learners(database)) == base:
        return roster
    entries, _ = roster_edits.merge_entries(base, roster.entries, learners, len(roster.table.rows))
    return Roster(roster.file, roster.table, roster.dialect, entries)


def set_learner(database: Database, id: str, details: LearnerDetails | None, author: str) -> None:
    """Add or edit the learner with the roster id `id`, or remove them if `details` is None."""
    with database.transaction():
        file, learners = _get_roster_file(database), _get_learners(database)
        if details is None:
            if learners.pop(id, None) is None:
                raise InputError(f"There is no learner {id!r} on the roster.")
        else:
            entry = RosterEntry(id, details.name, details.email)
            _check_unique_ids(database, entry, learners)
            if id in learners:  # a correction, however different the new name is
                _record_identities(database, [entry])
            else:
                _assign_ids(database, "The form", [entry])
            learners[id] = details
        entries = roster_edits.build_entries(file.entries, learners, len(file.table.rows))
        _store_learners(database, entries, author)


def update_learners(
    database: Database, changes: Mapping[str, LearnerDetails | None], author: str
) -> None:
    """Like `set_learner` for many learners, whose ids the caller has already checked."""
    with database.transaction():
        file, learners = _get_roster_file(database), {**_get_learners(database), **changes}
        remaining_learners = {id: details for id, details in learners.items() if details}
        entries = roster_edits.build_entries(file.entries, remaining_learners, len(file.table.rows))
        _record_identities(database, [entry for entry in entries if entry.id in changes])
        _store_learners(database, entries, author)


def check_run_roster(
    gradebook: Gradebook, roster: Roster, previous_entries: Collection[RosterEntry]
) -> None:
    """Like `_assign_ids`, for a roster of `judge grade`, which does not enroll anyone."""
    with gradebook.transaction():
        if not _get_identities(gradebook):  # a gradebook of format 1 has only its last match
            _record_identities(gradebook, previous_entries)
        _reject_reassigned_work(gradebook.database, roster.file, roster.entries)
        _record_identities(gradebook, roster.entries)


def _assign_ids(database: Database, source: str, entries: Collection[RosterEntry]) -> None:
    """Raise InputError if an id that holds work is given to another person."""
    _reject_reassigned_work(database, source, entries)
    for id, _ in roster_edits.iter_reassigned_ids([_get_identities(database)], entries):
        if not _has_work(database, id):
            EnrollmentStore(database).retire_learner(id)  # with their links and drafts
    _record_identities(database, entries)


def _reject_reassigned_work(
    database: Database, source: str, entries: Collection[RosterEntry]
) -> None:
    identities = [_get_identities(database)]
    if DEFAULT_ASSIGNMENT in database.get_assignment_names():
        identities.append(_get_identities(database.get_gradebook()))
    for id, entry in roster_edits.iter_reassigned_ids(identities, entries):
        if _has_work(database, id):
            previous = next(known[id] for known in identities if id in known)
            raise InputError(
                f"{source} gives the id {id} to {entry.name or entry.email}, but "
                f"{database.location} holds work of {previous.name or previous.email} under that "
                "id. Use another id, or a separate --out for another class. If they are one "
                "person, use the roster once with both names in their row."
            )


def _get_identities(store: Database | Gradebook) -> DetailsById:
    return store.get_setting(_IDENTITIES_SETTING, DetailsById, {})


def _record_identities(store: Database | Gradebook, entries: Collection[RosterEntry]) -> None:
    previous_identities = _get_identities(store)
    identities = previous_identities | {
        id: LearnerDetails(entry.name, entry.email)
        for entry in entries
        for id in (entry.id, *entry.aliases)
        if (entry.name or entry.email) and id != entry.email
    }
    if identities != previous_identities:
        store.set_setting(_IDENTITIES_SETTING, identities)


def format_ids(ids: list[str]) -> str:
    return ", ".join(ids[:10]) + (f" and {len(ids) - 10} more" if len(ids) > 10 else "")


def _has_work(database: Database, id: str) -> bool:
    return any(
        gradebook.get_attempts(id)
        or gradebook.get_adjustments(id)
        or any(id in ids for ids in get_submitter_links(database, gradebook.name).learners.values())
        for gradebook in map(database.get_gradebook, database.get_assignment_names())
    )


def _check_unique_ids(database: Database, entry: RosterEntry, learners: DetailsById) -> None:
    if not entry.id or not entry.id.isprintable() or len(entry.id) > 200:
        raise InputError("A learner's id must have 1 to 200 printable characters.")
    previous_email = learners.get(entry.id, LearnerDetails()).email
    new_ids = {
        text.casefold()
        for text, is_new in (
            (entry.id, entry.id not in learners),
            (entry.email, entry.email != previous_email),
        )
        if text and is_new
    }
    for record in EnrollmentStore(database).get_enrollments():
        if record.role == "learner" and record.id != entry.id:
            for text in (record.id, record.email, *record.aliases):
                if text.casefold() in new_ids:
                    raise InputError(f"{text} already belongs to {record.name or record.id}.")


def _get_roster_file(database: Database) -> _RosterFile:
    return database.get_setting(_FILE_SETTING, _RosterFile, _RosterFile())


def _get_learners(database: Database) -> DetailsById:
    return {
        record.id: LearnerDetails(
            record.name, record.email, ", ".join(record.sections), record.group
        )
        for record in EnrollmentStore(database).get_enrollments()
        if record.role == "learner"
    }


def _store_learners(database: Database, entries: list[RosterEntry], author: str) -> None:
    store = EnrollmentStore(database)
    staff_records = [record for record in store.get_enrollments() if record.role != "learner"]
    learner_records = [
        EnrollmentRecord(
            entry.id,
            "learner",
            entry.name,
            entry.email,
            entry.aliases,
            tuple(entry.section.split(", ")) if entry.section else (),
            entry.group,
        )
        for entry in entries
    ]
    store.set_enrollments([*staff_records, *learner_records], author)
