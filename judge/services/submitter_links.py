"""Link the ids in an assignment's downloads to the course's learners, once, when they are graded.

So one learner's grades need no roster matching, and a later change of group moves no work.
"""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from judge.course.model import RosterEntry, RosterMatch, Submitter
from judge.course.roster import Roster
from judge.lms.rosters import match_roster
from judge.storage.database import Database


class SubmitterLinks(Struct, frozen=True):
    """How one assignment's downloads were matched to the course's roster, by submitter id."""

    learners: dict[str, tuple[str, ...]] = {}  # several for a group, none if unmatched
    ambiguous: dict[str, str] = {}  # the reason that no learner was selected


def get_submitter_links(database: Database, assignment_name: str) -> SubmitterLinks:
    return database.get_setting(f"links of {assignment_name}", SubmitterLinks, SubmitterLinks())


def link_submitters(
    database: Database, assignment_name: str, roster_match: RosterMatch, ids: Iterable[str]
) -> None:
    """Store the matches of `ids`. An earlier match stays if the roster no longer gives one."""
    with database.transaction():
        previous_links = get_submitter_links(database, assignment_name)
        learners, ambiguous = dict(previous_links.learners), dict(previous_links.ambiguous)
        for id in ids:
            matched_ids = tuple(entry.id for entry in roster_match.entries.get(id, ()))
            learners[id] = matched_ids or learners.get(id, ())
            ambiguous.pop(id, None)
            if id in roster_match.ambiguous and not learners[id]:
                ambiguous[id] = roster_match.ambiguous[id]
        if (links := SubmitterLinks(learners, ambiguous)) != previous_links:
            database.set_setting(f"links of {assignment_name}", links)


def match_course_roster(roster: Roster, submitters: Iterable[Submitter]) -> RosterMatch:
    """Match like `match_roster`, but keep the roster's own ids, which identify its learners."""
    submitters_by_layout = defaultdict(list)
    for submitter in submitters:
        submitters_by_layout[submitter.layout].append(submitter)
    entries_by_row = {entry.row: entry for entry in roster.entries}
    entries: dict[str, tuple[RosterEntry, ...]] = {}
    ambiguous: dict[str, str] = {}
    # One learner can be in two systems' downloads, under a different id in each.
    for layout_submitters in submitters_by_layout.values():
        roster_match = match_roster(roster, layout_submitters)
        ambiguous |= roster_match.ambiguous
        for id, matched_entries in roster_match.entries.items():
            entries[id] = tuple(entries_by_row[entry.row] for entry in matched_entries)
    return RosterMatch(entries, ambiguous, ())


def link_unmatched_submitters(
    database: Database, assignment_names: Iterable[str], roster: Roster
) -> None:
    """Match the downloads that were graded before their authors joined `roster`."""
    for name in assignment_names:
        links = get_submitter_links(database, name).learners
        submitters = database.get_gradebook(name).get_download_submitters()
        if unmatched_ids := [entry.id for entry in submitters if not links.get(entry.id)]:
            link_submitters(database, name, match_course_roster(roster, submitters), unmatched_ids)
