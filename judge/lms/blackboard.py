"""Blackboard: `<assignment>_<username>_attempt_<time>_<file>`, and a receipt for each attempt."""

import os.path
import re
from collections import defaultdict
from datetime import datetime

from judge.course.model import Submitter
from judge.course.roster import Roster
from judge.course.roster_columns import convert_full_width
from judge.errors import InputError
from judge.lms.interface import (
    NUMBER_PATTERN,
    GradeSheetFormat,
    Lms,
)
from judge.lms.layout import DownloadedAttempt, PathTree
from judge.spreadsheets import encode_csv, escape_cell, format_csv

_ATTEMPT_PATH = re.compile(
    r"(?P<prefix>(?P<stem>[^/]+?)_[^\W\d_]+_(?P<time>\d{4}(?:-\d\d){5}))(?:\.txt|_(?P<file>[^/]+))"
)
# The receipt's labels are in the site's language, so only its structure is matched.
_NAME_LINE = re.compile(r"[^:\n]*:\s*(?P<name>.*?) ?\((?P<username>[^()\n]+)\) *$", re.MULTILINE)
_FILE_LINES = re.compile(r"^\t[^:\n]*: (.+)\n\t[^:\n]*: (.+)$", re.MULTILINE)
_SECTION_LABEL = re.compile(
    r"(?<=\n\n)[^\W\da-z_][\w ]{0,40}[:\uff1a] *\n|^Comments: *\n", re.MULTILINE
)


def find_attempts(tree: PathTree) -> list[DownloadedAttempt]:
    matches = list(filter(None, map(_ATTEMPT_PATH.fullmatch, tree.paths)))
    receipts = {
        match["prefix"]: tree.read_optional(match.string) for match in matches if not match["file"]
    }
    if not tree.is_majority(
        [match.string for match in matches if receipts or "_attempt_" in match["prefix"]]
    ):
        return []
    submitters = _identify_submitters(matches, receipts)
    matches_by_prefix = defaultdict(list)
    for match in matches:
        matches_by_prefix[match["prefix"]].append(match)

    attempts = []
    for prefix, attempt_matches in matches_by_prefix.items():
        attempt = DownloadedAttempt(
            submitters[attempt_matches[0]["stem"]], _parse_attempt_time(attempt_matches[0])
        )
        original_names = {
            path: name for name, path in _FILE_LINES.findall(receipts.get(prefix, ""))
        }
        for match in attempt_matches:
            name = original_names.get(match.string) or match["file"] or ""
            attempt.add_file(match.string, f"{prefix}_", re.split(r"[/\\]", name)[-1])
        attempt.set_text_entry(_get_submission_field(receipts.get(prefix, "")))
        attempts.append(attempt)
    return attempts


def _get_submission_field(receipt: str) -> str:
    """Return the first of the receipt's three sections: submission field, comments and files."""
    labels = list(_SECTION_LABEL.finditer(receipt))
    if not labels:
        return ""
    # The learner's text can contain lines that resemble a label.
    end_labels = [label for label in labels[1:] if label[0].startswith("Comments:")] or labels[1:][
        -2:
    ]
    return receipt[labels[0].end() : end_labels[0].start() if end_labels else None]


def _identify_submitters(
    matches: list[re.Match[str]], receipts: dict[str, str]
) -> dict[str, Submitter]:
    """Return submitters by `<assignment>_<username>`. Both parts may contain underscores."""
    submitters = {}
    for match in matches:
        name_match = _NAME_LINE.match(receipts.get(match["prefix"], "")[:500])
        if name_match and match["stem"].endswith(f"_{name_match['username']}"):
            submitters[match["stem"]] = Submitter(
                name_match["username"], "blackboard", name_match["name"]
            )
    all_stems = {match["stem"] for match in matches}
    titles = {stem.removesuffix(submitter.id) for stem, submitter in submitters.items()}
    if len(titles) > 1:
        title_list = ", ".join(sorted(title.removesuffix("_") for title in titles)[:5])
        raise InputError(
            f"This download mixes several assignments ({title_list}). Grade them separately."
        )
    common_prefix = os.path.commonprefix([*titles, *all_stems])  # noqa: RUF071 (these are not paths)
    title = common_prefix[: common_prefix.rfind("_") + 1]
    return {
        stem: submitters.get(stem, Submitter(stem.removeprefix(title), "blackboard"))
        for stem in all_stems
    }


def _parse_attempt_time(match: re.Match[str]) -> datetime:
    year, month, day, hour, minute, second = map(int, match["time"].split("-"))
    try:
        return datetime(year, month, day, hour, minute, second)
    except ValueError:
        raise InputError(f"The time in the name {match.string!r} does not exist.") from None


class _BlackboardGradebook(GradeSheetFormat):
    name = "blackboard"
    key_heading = "username"
    detection_order = 3
    # A calculated total has "Total Pts: up to 30".
    heading_pattern = (
        rf"(?P<title>.+?) *\[Total Pts: (?P<points>{NUMBER_PATTERN})(?P<type>[^\]]*)\] *\| *\d+"
    )
    non_point_types = ("text", "completeincomplete")
    export_advice = 'Set its primary display to "Score", and export the gradebook again.'

    def is_export(self, header: list[str], normalized_header: list[str]) -> bool:
        return "username" in normalized_header and any(
            heading == "lastaccess" or "totalpts" in heading for heading in normalized_header
        )

    def format_grade_heading(self, heading: str) -> str:
        """Blackboard identifies the column by the ASCII digits in its heading."""
        return escape_cell(convert_full_width(heading))

    def encode_upload(self, roster: Roster, rows: list[list[str]]) -> tuple[str, bytes]:
        """Use the format of the export. Both formats start with a byte order mark."""
        if roster.table.separator == "\t":
            return ".xls", ("\ufeff" + format_csv(rows, "\t")).encode("utf-16-le")
        return ".csv", encode_csv(rows)


LMS = Lms("blackboard", "Blackboard", find_attempts, sheet_formats=(_BlackboardGradebook(),))
