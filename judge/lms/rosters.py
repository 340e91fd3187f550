"""Read a roster, and match submitters to it: by id, or by name where ids cannot be compared."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from judge.course.model import RosterEntry, RosterMatch, Submitter
from judge.course.roster import (
    Roster,
    get_name_rotations,
    normalize_id,
    replace_main_id,
    split_groups,
)
from judge.course.roster_columns import normalize_text, score_header, split_words
from judge.errors import InputError
from judge.lms.registry import detect_dialect, get_lms
from judge.spreadsheets import read_table


class _EntryMatch(NamedTuple):
    entries: list[RosterEntry]
    matched_by: Literal["id", "name", "group"]


def read_roster(path: Path) -> Roster:
    table = read_table(path, score_header)
    if not table.header and any(any(row[1:]) for row in table.rows):
        raise InputError(
            f"{path} has no header that identifies the learners. Name a column ID, Username, "
            f"Email or Name; its first row is {', '.join(table.rows[0])[:80]!r}."
        )
    roster = Roster(path.name, table, detect_dialect(table.header))
    if not roster.entries:
        raise InputError(f"{path} lists no learners.")
    return roster


def match_roster(roster: Roster, submitters: Iterable[Submitter]) -> RosterMatch:
    submitters = list(submitters)
    finder = _EntryFinder(roster, submitters)
    matches = {submitter.id: finder.find_match(submitter) for submitter in submitters}
    learners_by_row = defaultdict(list)
    for learner, (entries, matched_by) in matches.items():
        if len(entries) == 1 and matched_by != "group":
            learners_by_row[entries[0].row].append(learner)

    matched_entries, ambiguous = {}, {}
    for learner, (entries, _) in matches.items():
        if reason := _explain_ambiguity(learner, matches, learners_by_row):
            ambiguous[learner] = reason
        elif entries:
            matched_entries[learner] = tuple(map(finder.apply_download_id, entries))

    matched_rows = {entry.row for entries in matched_entries.values() for entry in entries}
    missing = (
        finder.apply_download_id(entry) for entry in roster.entries if entry.row not in matched_rows
    )
    # An entry's id can equal the id of a submission that was not matched to that entry.
    distinct_entries = (
        replace_main_id(entry, f"{entry.id} (roster)") if entry.id in matches else entry
        for entry in missing
    )
    return RosterMatch(matched_entries, ambiguous, tuple(distinct_entries))


class _EntryFinder:
    def __init__(self, roster: Roster, submitters: list[Submitter]) -> None:
        self.roster = roster
        self.column = self._detect_id_column(submitters)

    def find_match(self, submitter: Submitter) -> _EntryMatch:
        # Groups first: where groups and users are numbered separately, their ids can be equal.
        if entries := self._find_by_group(submitter):
            return _EntryMatch(entries, "group")
        if entries := self._find_by_id(submitter):
            return _EntryMatch(entries, "id")
        if entries := self._find_by_alternative_id(submitter):
            return _EntryMatch(entries, "id")
        entries = self.roster.find_by_name(
            submitter.name or submitter.id
        ) or self._find_by_prefixed_name(submitter.name)
        for name in submitter.other_names:
            matches = self.roster.find_by_name(name) or self._find_by_prefixed_name(name)
            entries = list(dict.fromkeys([*entries, *matches]))
        if submitter.id == submitter.email:  # an address can be compared only with an address
            entries = [entry for entry in entries if not entry.email]
        elif submitter.name and submitter.id != submitter.name and self.column is not None:
            # The ids can be compared, and differ: accept the name only if the entry has no id.
            entries = [entry for entry in entries if not self.roster.get_id(entry, self.column)]
        return _EntryMatch(entries, "name")

    def apply_download_id(self, entry: RosterEntry) -> RosterEntry:
        """Use the download's type of id, so that the id does not change after a submission."""
        text = "" if self.column is None else self.roster.get_id(entry, self.column)
        is_usable = text and text != entry.id and len(self.roster.find_by_id(text)) == 1
        return replace_main_id(entry, text) if is_usable else entry

    def _find_by_group(self, submitter: Submitter) -> list[RosterEntry]:
        for name in (submitter.name,) if submitter.name else (submitter.id, *submitter.aliases):
            if (entries := self.roster.find_by_group(name)) and not self.roster.find_entries(name):
                return entries
        return []

    def _find_by_id(self, submitter: Submitter) -> list[RosterEntry]:
        entries = self.roster.find_by_id(submitter.id)
        column_matches = [
            entry for entry in entries if self._has_id(entry, self.column, submitter.id)
        ]
        entries = (
            column_matches
            if get_lms(submitter.layout).has_internal_ids
            else column_matches or entries
        )
        if get_lms(submitter.layout).has_group_ids:
            entries = [entry for entry in entries if _has_compatible_name(entry, submitter.name)]
        for other_id in filter(None, (*submitter.aliases, submitter.email)):
            entries = entries or self.roster.find_by_id(other_id)
        return entries

    def _find_by_alternative_id(self, submitter: Submitter) -> list[RosterEntry]:
        return [
            entry
            for name, id in get_lms(submitter.layout).iter_alternative_ids(submitter)
            for entry in self.roster.find_by_id(id)
            if normalize_text(name) in get_name_rotations(entry.name)
        ]

    def _find_by_prefixed_name(self, name: str) -> list[RosterEntry]:
        """Some sites write "aokafor Ada Okafor" or "Team 3-Ada Okafor"."""
        username, _, remainder = name.partition(" ")
        if entries := [
            entry
            for entry in self.roster.find_by_id(username)
            if remainder and _has_compatible_name(entry, remainder)
        ]:
            return entries
        group, _, remainder = name.partition("-")
        entries = self.roster.find_by_name(remainder)
        return [
            entry
            for entry in entries
            if normalize_text(group) in map(normalize_text, split_groups(entry.group))
        ]

    def _detect_id_column(self, submitters: list[Submitter]) -> int | None:
        """Return the index of the roster column that has the download's type of id, if any."""
        roster = self.roster
        if roster.id_columns and any(
            get_lms(submitter.layout).internal_id_export == roster.system
            for submitter in submitters
        ):
            return roster.id_columns[0]
        votes: Counter[int] = Counter()
        for submitter in submitters:
            for entry in roster.find_by_id(submitter.id)[:5]:
                # Names show whether equal numbers are the same id or a coincidence.
                is_same_learner = not get_lms(
                    submitter.layout
                ).has_internal_ids or _has_compatible_name(entry, submitter.name)
                for column in roster.id_columns:
                    if self._has_id(entry, column, submitter.id):
                        votes[column] += 1 if is_same_learner else -1
        return next((column for column, count in votes.most_common(1) if count > 0), None)

    def _has_id(self, entry: RosterEntry, column: int | None, text: str) -> bool:
        return column is not None and normalize_id(
            self.roster.get_id(entry, column)
        ) == normalize_id(text)


def _has_compatible_name(entry: RosterEntry, name: str) -> bool:
    if (
        not entry.name
        or not name
        or normalize_text(name)
        in {*map(normalize_text, split_groups(entry.group)), *get_name_rotations(entry.name)}
    ):
        return True
    return len(set(split_words(name)) & set(split_words(entry.name))) > 1


def _explain_ambiguity(
    learner: str, matches: dict[str, _EntryMatch], learners_by_row: dict[int, list[str]]
) -> str:
    entries, matched_by = matches[learner]
    if matched_by == "group" or not entries:
        return ""
    if len(entries) > 1:
        labels = _format_entries(entries)
        return f"The {matched_by} matches {len(entries)} roster entries: {labels}."
    # An id match takes precedence over a name match; two of the same type are ambiguous.
    conflicting_ids = (
        other_learner
        for other_learner in learners_by_row[entries[0].row]
        if other_learner != learner and matches[other_learner].matched_by in (matched_by, "id")
    )
    conflicting_id = next(conflicting_ids, None)
    return (
        f"Both this and {conflicting_id} match {_format_entries(entries)} on the roster."
        if conflicting_id
        else ""
    )


def _format_entries(entries: list[RosterEntry]) -> str:
    labels = [
        entry.id if entry.id.startswith(entry.name) else f"{entry.name} ({entry.id})"
        for entry in entries[:5]
    ]
    return ", ".join(labels) + (", ..." if len(entries) > 5 else "")
