"""Take submission times and extensions from a Moodle worksheet.

A row has only the last modification time, so it applies only to the learner's latest attempt. The
worksheet may be older or newer than the download, so a stored time is replaced only if it is stale.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime, timedelta, timezone

from msgspec.structs import replace

from judge.course.model import Attempt, RosterEntry, RosterMatch, Submitter
from judge.course.policy import ResolvedPolicy
from judge.course.times import parse_time
from judge.errors import InputError
from judge.lms.moodle import Worksheet
from judge.lms.registry import get_lms
from judge.services.policies import WORKSHEET_EXTENSIONS_SETTING
from judge.services.stored_rosters import format_ids
from judge.storage.gradebook import Gradebook

_EARLIEST_ZONE = timezone(timedelta(hours=14))  # the largest UTC offset

_CONFLICTING_TIME_WARNING = "gives another time for files that already have one, which is kept"
_FUTURE_TIME_WARNING = "gives a time after the files were first graded, so it is not used for them"
_STALE_TIME_WARNING = (
    "gives changed files no later time than the last ones; unless you edited them, "
    "export it again and repeat this command"
)


def assign_worksheet_times(
    gradebook: Gradebook,
    worksheet: Worksheet,
    roster_match: RosterMatch,
    challenges: Collection[str],
    downloaded_ids: Collection[str],
) -> list[str]:
    """`downloaded_ids` are the learners in this run's source. Return notes for the instructor."""
    if worksheet.column is None:
        return []
    policy, submitters = ResolvedPolicy(gradebook.get_policy()), gradebook.get_submitters()
    has_deadline = any(map(policy.get_deadline, challenges))
    submitters_by_warning: defaultdict[str, list[Submitter]] = defaultdict(list)
    with gradebook.transaction():
        for learner, attempts in _group_attempts_by_learner(gradebook, challenges).items():
            is_time_final = attempts[-1].submitted and learner not in downloaded_ids
            if is_time_final or not get_lms(submitters[learner].layout).has_worksheet_times:
                continue
            try:
                time = worksheet.get_submission_time(roster_match.entries.get(learner, ()))
            except InputError:
                if has_deadline:
                    raise
                continue  # no score depends on it yet, and the next run reads it again
            if time and (warning := _update_submission_time(gradebook, attempts, time, policy)):
                submitters_by_warning[warning].append(submitters[learner])
    notes = [
        f"For {_format_names(affected)}, {worksheet.roster.file} {warning}."
        for warning, affected in submitters_by_warning.items()
    ]
    return notes if has_deadline else []


def merge_worksheet_extensions(
    gradebook: Gradebook,
    worksheet: Worksheet,
    keys_by_row: Mapping[int, str],
    challenges: Collection[str],
) -> list[str]:
    """Copy the worksheet's new, changed and withdrawn extensions to the policy. Return notes.

    `keys_by_row` has the preferred id of a row's learner.
    """
    if not worksheet.has_extension_data:
        return []
    with gradebook.transaction():
        policy = ResolvedPolicy(gradebook.get_policy())
        if not any(map(policy.get_deadline, challenges)):
            return []  # no score depends on them yet, and the next run reads them again
        base = gradebook.get_setting(WORKSHEET_EXTENSIONS_SETTING, dict[str, str], {})
        extensions, new_base, extended_entries = dict(policy.policy.extensions), dict(base), []
        entries = [entry for entry in worksheet.roster.entries if worksheet.roster.has_row(entry)]
        email_counts = Counter(entry.email for entry in entries)
        for entry in entries:
            unique_email = entry.email if email_counts[entry.email] == 1 else ""
            keys = list(filter(None, (keys_by_row.get(entry.row), unique_email, entry.id)))
            key = next((key for key in keys if key in base), keys[0])
            time = worksheet.get_extension(entry)
            text = f"{time:%Y-%m-%d %H:%M}" if time else None
            extended_entries += [entry] if time else []
            if text == base.get(key):
                continue
            is_from_worksheet = extensions.get(key) == base.get(key)
            if text is None:
                del new_base[key]
                if is_from_worksheet:
                    del extensions[key]
                continue
            # Where the policy has its own extension, the later deadline counts.
            deadline = policy.get_rules([key]).get_last_deadline(challenges)
            if is_from_worksheet or not deadline or parse_time(text, policy.zone or UTC) > deadline:
                extensions[key] = text
            new_base[key] = text
        if new_base != base:
            gradebook.set_policy(
                replace(policy.policy, extensions=extensions), worksheet.roster.file
            )
            gradebook.set_setting(WORKSHEET_EXTENSIONS_SETTING, new_base)
    if not extended_entries:
        return []
    return [
        f"Using the extensions in {worksheet.roster.file} for {_format_names(extended_entries)}."
    ]


def list_single_submitters(roster_match: RosterMatch) -> dict[int, str]:
    """Return the id of each submitter that is not a group, by roster row."""
    return {entries[0].row: id for id, entries in roster_match.entries.items() if len(entries) == 1}


def _group_attempts_by_learner(
    gradebook: Gradebook, challenges: Collection[str]
) -> dict[str, list[Attempt]]:
    attempts_by_learner = defaultdict(list)
    for attempt in gradebook.get_attempts():
        if any(name in challenges for name in attempt.challenges):
            attempts_by_learner[attempt.learner].append(attempt)
    return attempts_by_learner


def _update_submission_time(
    gradebook: Gradebook, attempts: Sequence[Attempt], time: datetime, policy: ResolvedPolicy
) -> str:
    """Store `time` on the latest attempt if it is consistent. Return any warning."""
    *earlier_attempts, latest = attempts
    previous_time = max(
        (
            attempt.submitted
            for attempt in earlier_attempts
            if attempt.submitted and not attempt.damaged
        ),
        default=None,
    )
    if latest.submitted != time:
        # A stored time is replaced only if it came from a stale worksheet.
        if latest.submitted and not (previous_time and latest.submitted <= previous_time < time):
            return _CONFLICTING_TIME_WARNING
        if latest.stored and time.replace(tzinfo=policy.zone or _EARLIEST_ZONE) > latest.stored:
            return _FUTURE_TIME_WARNING
        gradebook.update_attempt(replace(latest, submitted=time))
    return _STALE_TIME_WARNING if previous_time and time <= previous_time else ""


def _format_names(learners: Sequence[Submitter | RosterEntry]) -> str:
    return format_ids([learner.name or learner.id for learner in learners])
