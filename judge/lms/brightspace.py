"""Brightspace: `<user id>-<assignment id> - <name> - Mar 2, 2026 904 PM`, for every attempt."""

import re
from collections import Counter, defaultdict
from datetime import datetime, time
from functools import lru_cache

from judge.course.model import Submitter
from judge.course.roster import Roster
from judge.course.roster_columns import normalize_text
from judge.course.times import parse_date
from judge.errors import InputError
from judge.lms.interface import (
    FEEDBACK_PAGE,
    NUMBER_PATTERN,
    FeedbackFormat,
    FeedbackTarget,
    GradeSheetFormat,
    Lms,
)
from judge.lms.layout import DownloadedAttempt, PathTree

_PREFIX = re.compile(
    r"(?P<id>\d+)-\d+ - (?P<name>[^/]+?) ?- (?P<day>(?:(?! - )[^/]){6,30}?),? "
    r"(?P<hour>\d\d?)[_:.]?(?P<minute>\d\d)(?:\s?(?P<half>[AaPp])\.?[Mm]\.?)?(?:/| - |(?=\.html$))"
)
# Matches a page exported from a notebook, but not the text editor's output.
_EXPORTED_PAGE = re.compile(r"<script|jp-Notebook", re.IGNORECASE)
_parse_cached_date = lru_cache(parse_date)


def find_attempts(tree: PathTree) -> list[DownloadedAttempt]:
    attempts: dict[tuple[str, ...], DownloadedAttempt] = {}
    names: defaultdict[str, list[str]] = defaultdict(list)
    matches = filter(None, map(_PREFIX.match, tree.paths))
    for match in sorted(matches, key=lambda match: _parse_attempt_time(match) or datetime.min):
        names[match["id"]].append(match["name"].strip())
        attempt_key = match.group("id", "day", "hour", "minute", "half")
        if attempt_key not in attempts:
            attempts[attempt_key] = DownloadedAttempt(
                Submitter(match["id"]), _parse_attempt_time(match)
            )
        attempts[attempt_key].add_file(match.string, match[0])

    submitters = {id: _build_submitter(id, names[id][::-1]) for id in names}
    for attempt in attempts.values():
        attempt.submitter = submitters[attempt.submitter.id]
        _read_text_submission(tree, attempt)

    attempt_counts = Counter(attempt.submitter.id for attempt in attempts.values())
    for (id, day, *_), attempt in attempts.items():
        if attempt.submitted is None and attempt_counts[id] > 1:
            raise InputError(
                f"The date {day!r} cannot be parsed, so it is unknown which attempt by "
                f"{attempt.submitter.name!r} is the latest. "
                "Download with Brightspace set to English."
            )
    return list(attempts.values())


def _build_submitter(id: str, names: list[str]) -> Submitter:
    """`names` are those that `id` has had, newest first, with repeats."""
    distinct_names: dict[str, str] = {}
    for name in names:
        distinct_names.setdefault(normalize_text(name), name)
    name, *other_names = distinct_names.values()
    return Submitter(id, "brightspace", name, other_names=tuple(other_names))


def _read_text_submission(tree: PathTree, attempt: DownloadedAttempt) -> None:
    """A text submission has no fixed file name: it is an attempt's only HTML file."""
    pages = [path for path in attempt.files.values() if path.lower().endswith((".html", ".htm"))]
    if len(pages) == 1 and not _EXPORTED_PAGE.search(markup := tree.read_optional(pages[0])):
        attempt.set_text_entry(markup)


def _parse_attempt_time(match: re.Match[str]) -> datetime | None:
    # strptime would read "115 PM" as 11:05, so the pattern takes the last two digits as minutes.
    hour = int(match["hour"])
    if match["half"]:
        hour = hour % 12 + (12 if match["half"] in "Pp" else 0)
    try:
        return datetime.combine(_parse_cached_date(match["day"]), time(hour, int(match["minute"])))
    except ValueError:
        return None


def _merge_submitters(downloaded: Submitter, stored: Submitter) -> Submitter:
    """Keep the names from earlier downloads, because the roster is matched by name."""
    names = [downloaded.name, *downloaded.other_names, stored.name, *stored.other_names]
    return _build_submitter(downloaded.id, names)


def _get_feedback_names(target: FeedbackTarget) -> list[str]:
    return [f"{target.first_prefix.removesuffix(' - ').rstrip('/')}/{FEEDBACK_PAGE}"]


class _BrightspaceGradebook(GradeSheetFormat):
    name = "brightspace"
    key_heading = "username"
    detection_order = 2
    # A calculated total ends in "Numerator" or "Denominator".
    heading_pattern = (
        r"(?P<title>.+) (?P<type>Points Grade|Grade Symbol|Scheme Symbol|Text Grade)"
        rf"(?: *<(?:.*?MaxPoints:(?P<points>{NUMBER_PATTERN}))?.*>)?"
    )
    non_point_types = ("gradesymbol", "schemesymbol", "textgrade")
    export_advice = 'Make it a numeric item, and export the gradebook again with "Points grade".'

    def is_export(self, header: list[str], normalized_header: list[str]) -> bool:
        return "endoflineindicator" in normalized_header or "orgdefinedid" in normalized_header

    def select_upload_columns(self, roster: Roster, grade_indexes: list[int]) -> list[int]:
        key_indexes = (
            index
            for index in roster.id_columns
            if roster.get_heading(index) in ("orgdefinedid", "username")
        )
        return [*sorted(key_indexes), *grade_indexes]

    def encode_upload(self, roster: Roster, rows: list[list[str]]) -> tuple[str, bytes]:
        header, *body = rows
        terminated_rows = [[*header, "End-of-Line Indicator"], *([*row, "#"] for row in body)]
        return super().encode_upload(roster, terminated_rows)


LMS = Lms(
    "brightspace",
    "Brightspace",
    find_attempts,
    sheet_formats=(_BrightspaceGradebook(),),
    feedback_format=FeedbackFormat(
        'Upload it with "Add Feedback Files" on the assignment.', _get_feedback_names
    ),
    has_internal_ids=True,
    merge_submitters=_merge_submitters,
)
