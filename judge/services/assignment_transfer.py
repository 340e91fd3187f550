"""Give the work that was stored without --course to the assignments of a first course.yaml."""

from collections.abc import Mapping, Sequence

from msgspec.structs import asdict, replace

from judge.course.definition import CourseSpec
from judge.course.enrollments import build_enrollments
from judge.course.model import Attempt
from judge.course.policy import Policy
from judge.course.roster import Roster
from judge.errors import InputError
from judge.lms.rosters import match_roster
from judge.storage.accounts import PRACTICE_ACCOUNT
from judge.storage.database import Database
from judge.storage.gradebook import Gradebook
from judge.storage.records import DEFAULT_ASSIGNMENT
from judge.storage.transfer import reassign_accounts, reassign_adjustments, transfer_work


def transfer_single_assignment(
    database: Database,
    spec: CourseSpec,
    challenges: Mapping[str, Sequence[str]],
    roster: Roster | None,
) -> tuple[CourseSpec, list[str]]:
    """Return `spec` with the stored extensions, and notes. Call this in a transaction.

    `challenges` has the challenge names of each assignment.
    """
    if DEFAULT_ASSIGNMENT not in database.get_assignment_names():
        return spec, []
    source = database.get_gradebook()
    attempts_by_assignment: dict[str, list[Attempt]] = {}
    for attempt in source.get_attempts():
        if attempt.learner != PRACTICE_ACCOUNT.id:
            name = _find_assignment(database, attempt.challenges, challenges)
            attempts_by_assignment.setdefault(name, []).append(attempt)
    adjustments = source.get_adjustments()
    for challenge in sorted({adjustment.challenge for adjustment in adjustments} - {""}):
        attempts_by_assignment.setdefault(_find_assignment(database, [challenge], challenges), [])
    if len(attempts_by_assignment) > 1 and not all(entry.challenge for entry in adjustments):
        raise InputError(
            f"{database.location} has overrides or comments on the total of "
            f"{' and '.join(attempts_by_assignment)} together. Make those one assignment, or use "
            "another --out."
        )
    policy, assignments, notes = source.get_policy(), dict(spec.assignments), []
    if roster and attempts_by_assignment:
        policy = _adopt_roster_ids(source, roster, policy)
    for name, attempts in attempts_by_assignment.items():
        transfer_work(source, database.get_gradebook(name), attempts, ["", *challenges[name]])
        assignment = assignments[name]
        assignments[name] = replace(
            assignment, extensions=policy.extensions | assignment.extensions
        )
        notes.append(
            f"{name} now holds the {len(attempts)} attempts that were stored without --course, "
            "with their overrides, comments and extensions."
        )
        if keys := _find_replaced_keys(policy, assignment.policy):
            notes.append(f"For {name}, the course file replaces the stored {', '.join(keys)}.")
    return replace(spec, assignments=assignments), notes


def _adopt_roster_ids(gradebook: Gradebook, roster: Roster, policy: Policy) -> Policy:
    """Replace the ids from downloads, by which a single assignment knows its learners."""
    submitters = gradebook.get_submitters().values()
    # A match takes its primary ids from whichever roster column the download uses.
    entries_by_row = {entry.row: entry for entry in roster.entries}
    account_ids: dict[str, str] = {}
    adjustment_ids: dict[str, list[str]] = {}
    extensions = dict(policy.extensions)
    for enrollment in build_enrollments(submitters, match_roster(roster, submitters)):
        if not enrollment.roster_entry:
            continue
        entry = entries_by_row[enrollment.roster_entry.row]
        account_ids[enrollment.learner] = entry.id
        for stored_id in enrollment.adjustment_ids:
            adjustment_ids.setdefault(stored_id, []).append(entry.id)
        if enrollment.learner in policy.extensions:
            extensions.setdefault(entry.id, policy.extensions[enrollment.learner])
    reassign_accounts(gradebook, account_ids)
    reassign_adjustments(gradebook, adjustment_ids)
    return replace(policy, extensions=extensions)


def _find_assignment(
    database: Database, names: Sequence[str], challenges: Mapping[str, Sequence[str]]
) -> str:
    matches = [key for key, members in challenges.items() if set(names) <= set(members)]
    if len(matches) != 1:
        raise InputError(
            f"{database.location} holds work for {' and '.join(names)} that was stored without "
            "--course, so exactly one assignment must include "
            f"{'it' if len(names) == 1 else 'them all'}, not {len(matches)}. Change the course "
            "file, or use another --out."
        )
    return matches[0]


def _find_replaced_keys(stored_policy: Policy, file_policy: Policy) -> list[str]:
    defaults, file_values = asdict(Policy()), asdict(file_policy)
    return [
        key
        for key, value in asdict(stored_policy).items()
        if key not in ("extensions", "timezone") and value not in (defaults[key], file_values[key])
    ]
