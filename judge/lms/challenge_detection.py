"""Detect the challenges that a download was submitted for, and map its assignments to them."""

from collections import Counter
from collections.abc import Sequence

from judge.errors import InputError
from judge.lms.download import Download
from judge.lms.layout import DownloadedAttempt
from judge.spec.catalog import find_challenges_for_files, load_all_challenges
from judge.spec.model import Challenge
from judge.submission.file_names import get_base_name, is_name_variant
from judge.submission.selection import find_answered_challenges

_SAMPLE_SIZE = 20  # submissions to parse when file names do not identify a challenge
_MINORITY_RATIO = 4  # a challenge is excluded if another has over this many times its submissions


def detect_challenges(download: Download) -> tuple[list[Challenge], list[Challenge]]:
    """Return the challenges to grade, and those excluded because few learners submitted them.

    Otherwise one unrelated file would add a challenge that is missing for all other learners.
    """
    attempts = download.attempts
    names = {get_base_name(name) for attempt in attempts for name in attempt.files}
    candidates = find_challenges_for_files(names)
    unmatched_names = [
        name
        for name in names
        if not any(is_name_variant(name, challenge.spec.file) for challenge in candidates)
    ]
    candidates += [
        challenge
        for challenge in (
            find_challenges_for_files(unmatched_names) if candidates and unmatched_names else ()
        )
        if challenge not in candidates
    ]
    match_counts = Counter(
        challenge.name
        for attempt in attempts
        for challenge in _find_named_challenges(attempt, candidates)
    )
    if _MINORITY_RATIO * max(match_counts.values(), default=0) < min(len(attempts), _SAMPLE_SIZE):
        candidates = load_all_challenges()
        match_counts = _count_challenge_matches(download, attempts, candidates)
    if not match_counts:
        raise InputError(
            "No challenge matches the submitted files or functions. "
            "Name one with -c; `judge list` shows them."
        )
    max_count = max(match_counts.values())
    return (
        [
            challenge
            for challenge in candidates
            if _MINORITY_RATIO * match_counts[challenge.name] >= max_count
        ],
        [
            challenge
            for challenge in candidates
            if 0 < _MINORITY_RATIO * match_counts[challenge.name] < max_count
        ],
    )


def filter_assignments(download: Download, selected_names: Sequence[str]) -> None:
    """Keep the attempts at `selected_names`. Learners with none keep an empty attempt."""
    known_names = {attempt.assignment for attempt in download.attempts} - {""}
    if unknown_names := set(selected_names) - known_names:
        contents = ", ".join(map(repr, sorted(known_names))) or "only one, so omit --assignment"
        raise InputError(
            f"There is no assignment {min(unknown_names)!r}: the download contains {contents}."
        )
    selected_attempts = [
        attempt for attempt in download.attempts if attempt.assignment in selected_names
    ]
    present_submitters = {attempt.submitter for attempt in selected_attempts}
    absent_submitters = dict.fromkeys(
        attempt.submitter
        for attempt in download.attempts
        if attempt.submitter not in present_submitters
    )
    download.attempts = selected_attempts + [
        DownloadedAttempt(submitter) for submitter in absent_submitters
    ]


def map_assignments_to_challenges(
    download: Download, challenges: Sequence[Challenge]
) -> dict[str, tuple[str, ...]]:
    """Remove assignments that match no challenge. Return the challenge names of the others."""
    download.set_challenges(challenges)
    names = tuple(challenge.name for challenge in challenges)
    assignments = sorted({attempt.assignment for attempt in download.attempts} - {""})
    if len(assignments) < 2:
        return dict.fromkeys(["", *assignments], names)
    match_counts = {
        assignment: _count_challenge_matches(
            download,
            [attempt for attempt in download.attempts if attempt.assignment == assignment],
            challenges,
        )
        for assignment in assignments
    }
    challenges_by_assignment: dict[str, tuple[str, ...]] = {}
    for name in names:
        max_count = max(counts[name] for counts in match_counts.values())
        matching_assignments = [
            assignment
            for assignment in assignments
            if _MINORITY_RATIO * match_counts[assignment][name] >= max_count
        ]
        if len(matching_assignments) > 1:
            raise InputError(
                f"Specify which assignment contains {name}, with --assignment: "
                f"{', '.join(map(repr, matching_assignments))}."
            )
        challenges_by_assignment[matching_assignments[0]] = (
            *challenges_by_assignment.get(matching_assignments[0], ()),
            name,
        )
    filter_assignments(download, list(challenges_by_assignment))
    return {"": names, **challenges_by_assignment}


def _find_named_challenges(
    attempt: DownloadedAttempt, challenges: Sequence[Challenge]
) -> list[Challenge]:
    return [
        challenge
        for challenge in challenges
        if any(is_name_variant(name, challenge.spec.file) for name in attempt.files)
    ]


def _count_challenge_matches(
    download: Download, attempts: Sequence[DownloadedAttempt], challenges: Sequence[Challenge]
) -> Counter[str]:
    attempts = [attempt for attempt in attempts if attempt.files or attempt.text_entry]
    sample = attempts[:: max(1, len(attempts) // _SAMPLE_SIZE)]
    return Counter(
        challenge.name
        for attempt in sample
        for challenge in find_answered_challenges(download.read_attempt(attempt)[0], challenges)
    )
