"""Carry learners' ids and the site's edits from one version of a roster file to the next."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count

from msgspec import Struct
from msgspec.structs import replace

from judge.course.merge import Conflict, merge_documents
from judge.course.model import RosterEntry
from judge.course.roster import Roster, get_name_rotations, replace_main_id
from judge.course.roster_columns import normalize_text, split_words
from judge.errors import InputError


class LearnerDetails(Struct, frozen=True, omit_defaults=True):
    """The part of a roster entry that staff can edit on the site."""

    name: str = ""
    email: str = ""
    section: str = ""
    group: str = ""


DetailsById = dict[str, LearnerDetails]


def collect_details(entries: Iterable[RosterEntry]) -> DetailsById:
    return {
        entry.id: LearnerDetails(entry.name, entry.email, entry.section, entry.group)
        for entry in entries
    }


def reject_duplicate_entries(roster: Roster) -> None:
    """With ids derived from row numbers, editing the roster would swap learners' attempts."""
    for entry in roster.entries:
        if entry.id.endswith(f" ({entry.row + 1})"):
            raise InputError(
                f"{roster.file} has rows that cannot be told apart, such as {entry.id}. "
                "Give each learner an ID or an email address of their own."
            )


def restore_known_ids(
    entries: list[RosterEntry], known_learners: Mapping[str, LearnerDetails]
) -> list[RosterEntry]:
    """Keep each learner's id when a new export has another primary id column."""
    used_ids = {entry.id for entry in entries}
    ids_by_key = {
        key.casefold(): id
        for id, details in known_learners.items()
        for key in (details.email, id)
        if key and id not in used_ids
    }
    restored_entries = []
    for entry in entries:
        keys = () if entry.id in known_learners else (entry.id, *entry.aliases, entry.name)
        for id in filter(None, (ids_by_key.get(key.casefold()) for key in keys)):
            details = LearnerDetails(entry.name, entry.email)
            if id not in used_ids and is_same_person(known_learners[id], details):
                used_ids.add(id)
                entry = replace_main_id(entry, id)
                break
        restored_entries.append(entry)
    return restored_entries


def merge_entries(
    base: DetailsById, file_entries: list[RosterEntry], stored: DetailsById, row_count: int
) -> tuple[list[RosterEntry], list[Conflict]]:
    """Apply the site's edits, from `base` to `stored`, to a file that has `row_count` rows."""
    merged, conflicts = merge_documents(base, collect_details(file_entries), stored)
    return build_entries(file_entries, merged, row_count), conflicts


def build_entries(
    file_entries: list[RosterEntry], learners: DetailsById, row_count: int
) -> list[RosterEntry]:
    entries_by_id, unused_rows = {entry.id: entry for entry in file_entries}, count(row_count)
    entries = []
    for id, details in learners.items():
        entry = entries_by_id.get(id) or RosterEntry(id, row=next(unused_rows))
        aliases = entry.aliases
        if details.email != entry.email:
            aliases = tuple(
                filter(None, (*(a for a in aliases if a != entry.email), details.email))
            )
        entries.append(
            replace(
                entry,
                name=details.name,
                email=details.email,
                section=details.section,
                group=details.group,
                aliases=aliases,
            )
        )
    return entries


def iter_reassigned_ids(
    identities: Sequence[Mapping[str, LearnerDetails]], entries: Iterable[RosterEntry]
) -> Iterator[tuple[str, RosterEntry]]:
    """Yield each id, with its entry, that `identities` know only as another person's."""
    for entry in entries:
        details = LearnerDetails(entry.name, entry.email)
        for id in (entry.id, *entry.aliases):
            known_people = [known[id] for known in identities if id in known]
            if known_people and not any(is_same_person(known, details) for known in known_people):
                yield id, entry


def is_same_person(first: LearnerDetails, second: LearnerDetails) -> bool:
    """Compare two entries that have one id. A new surname or a new address alone is accepted."""
    if first.name == second.name != "" or first.email.casefold() == second.email.casefold() != "":
        return True
    has_other_email = bool(first.email and second.email)
    if not (first.name and second.name):
        return not has_other_email
    if normalize_text(first.name) in get_name_rotations(second.name):
        return True
    shared_words = set(split_words(first.name)) & set(split_words(second.name))
    return len(shared_words) > has_other_email
