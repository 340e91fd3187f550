"""Map roster entries to the submissions that count for them, including their groups'."""

from collections.abc import Collection
from typing import NamedTuple

from judge.course.model import RosterEntry, RosterMatch, Submitter
from judge.course.roster import split_groups, split_sections


class Enrollment(NamedTuple):
    learner: str
    roster_entry: RosterEntry | None
    submitters: tuple[Submitter, ...]  # whose attempts count
    # The ids under which an override or comment applies to this learner. They include the group's
    # id, and the roster id that was used before the learner submitted.
    adjustment_ids: tuple[str, ...]
    # Replaces `ids` in a course, whose rules must not depend on which submitters were loaded.
    fixed_ids: frozenset[str] | None = None

    @property
    def name(self) -> str:
        return next((identity.name for identity in self._identities if identity.name), "")

    @property
    def ids(self) -> set[str]:
        """Every id, email address, name and group that can refer to this learner."""
        if self.fixed_ids is not None:
            return set(self.fixed_ids)
        ids = {self.learner}
        for identity in self._identities:
            ids.update(
                (identity.id, identity.email, *identity.aliases, *get_name_variants(identity.name))
            )
            if isinstance(identity, Submitter):
                ids.update(identity.other_names)
        if self.roster_entry and self.roster_entry.group:
            ids.update(split_groups(self.roster_entry.group))
        return ids - {""}

    @property
    def storage_ids(self) -> set[str]:
        """The ids of every stored row that this learner's grade depends on."""
        return {*(submitter.id for submitter in self.submitters), *self.adjustment_ids}

    @property
    def sections(self) -> frozenset[str]:
        return split_sections(self.roster_entry.section if self.roster_entry else "")

    @property
    def _identities(self) -> list[RosterEntry | Submitter]:
        # A group's submission can have one member's id, whose extension must not apply to others.
        own_submitters = [
            submitter for submitter in self.submitters if submitter.id in self.adjustment_ids
        ]
        return [self.roster_entry, *own_submitters] if self.roster_entry else [*own_submitters]


def get_name_variants(name: str) -> tuple[str, ...]:
    """Return `name` and, for the form "Okafor, Ada", also "Ada Okafor"."""
    family_name, comma, given_name = name.partition(", ")
    return (name, f"{given_name} {family_name}") if comma else (name,)


def build_enrollments(
    submitters: Collection[Submitter], roster_match: RosterMatch | None
) -> list[Enrollment]:
    roster_match = roster_match or RosterMatch({}, {}, ())
    enrollments = [
        Enrollment(submitter.id, None, (submitter,), (submitter.id,))
        for submitter in submitters
        if submitter.id not in roster_match.entries
    ]
    submitters_by_entry: dict[RosterEntry, list[Submitter]] = {
        entry: [] for entry in roster_match.missing
    }
    for submitter in submitters:
        for entry in roster_match.entries.get(submitter.id, ()):
            submitters_by_entry.setdefault(entry, []).append(submitter)

    download_ids = {submitter.id for submitter in submitters}
    roster_ids = {entry.id for entry in submitters_by_entry}
    for entry, matched_submitters in submitters_by_entry.items():
        own_ids = [
            submitter.id
            for submitter in matched_submitters
            if len(roster_match.entries[submitter.id]) == 1 or submitter.id in _get_entry_ids(entry)
        ]
        is_id_available = entry.id not in download_ids or entry.id in own_ids
        # The primary id of a row depends on the download, so all of its ids are kept.
        unused_ids = [
            id for id in _get_entry_ids(entry) if id not in download_ids and id not in roster_ids
        ]
        group_ids = [
            submitter.id
            for submitter in matched_submitters
            if submitter.id not in roster_ids and not _has_member_id(submitter, roster_match)
        ]
        ids = dict.fromkeys(
            [
                *own_ids,
                entry.id if is_id_available else f"{entry.id} (roster)",
                *unused_ids,
                *group_ids,
            ]
        )
        enrollments.append(
            Enrollment(next(iter(ids)), entry, tuple(matched_submitters), tuple(ids))
        )
    return sorted(enrollments, key=lambda enrollment: enrollment.learner)


def _get_entry_ids(entry: RosterEntry) -> list[str]:
    return [id for id in (entry.id, *entry.aliases, entry.email) if id]


def _has_member_id(submitter: Submitter, roster_match: RosterMatch) -> bool:
    return any(
        submitter.id in _get_entry_ids(entry) for entry in roster_match.entries[submitter.id]
    )
