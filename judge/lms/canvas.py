"""Canvas: `<name>_[LATE_]<user id>_<attachment id>_<file>`, the current attempt only.

A quiz has `<name><user id>_question_<question id>_<attachment id>_<file>`.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import PurePosixPath

from judge.course.model import Attempt, Submitter
from judge.course.roster import Roster, is_placeholder_name
from judge.course.roster_columns import convert_full_width, normalize_text
from judge.lms.interface import (
    FEEDBACK_SUFFIXES,
    FeedbackFormat,
    FeedbackTarget,
    GradeColumn,
    GradeSheetFormat,
    Lms,
    parse_number,
)
from judge.lms.layout import DownloadedAttempt, PathTree
from judge.spreadsheets import escape_cell

_FILE_PATTERN = r"_(?:\d+_(?P<file>[^/]+)|(?P<typed>(?:text|link)\.html))"
_ANONYMOUS_PATH = re.compile(
    rf"(?P<name>)(?P<late>(?i:late)_)?anon_(?P<id>[A-Za-z0-9]+){_FILE_PATTERN}"
)
# The second part of the name is for a group called "team_3".
_NAME_PATTERN = r"[^/]*?(?:_\d\d?(?=_\d{3,}_\d{3,}_))?"
_NAMED_PATH = re.compile(
    rf"(?P<name>{_NAME_PATTERN})_(?P<late>(?i:late)_)?(?P<id>\d+){_FILE_PATTERN}"
)
# The lookahead excludes an assignment's file whose own name contains "_question_".
_QUIZ_PREFIX = r"(?P<name>(?:(?!_\d+_\d+_)[^/])*?)(?<!\d)(?P<late>)(?P<id>\d++)_question_\d+"
_QUIZ_PATH = re.compile(_QUIZ_PREFIX + _FILE_PATTERN)

_NAME_HEADINGS = ("student", "lastname")
_IDENTITY_HEADINGS = (
    *("student", "lastname", "firstname", "id", "sisuserid", "sisloginid"),
    *("integrationid", "rootaccount", "section"),
)


def find_attempts(tree: PathTree) -> list[DownloadedAttempt]:
    matches = list(filter(None, map(_match_path, tree.paths)))
    # In a plain directory of "ada_2026_03_hw.py", different names have the same apparent id.
    has_shared_ids = len({(match["id"], match["name"]) for match in matches}) > 1.5 * len(
        {match["id"] for match in matches}
    )
    if has_shared_ids or not tree.is_majority([match.string for match in matches]):
        return []
    attempts: dict[str, DownloadedAttempt] = {}
    for match in matches:
        submitter = Submitter(match["id"], "canvas", match["name"])
        attempt = attempts.setdefault(submitter.id, DownloadedAttempt(submitter))
        attempt.flagged_late |= bool(match["late"])
        attempt.add_file(match.string, match.string.removesuffix(match["file"] or match["typed"]))
        if match["typed"] == "text.html":
            attempt.set_text_entry(tree.read_optional(match.string))
    return list(attempts.values())


def _match_path(path: str) -> re.Match[str] | None:
    return (
        _ANONYMOUS_PATH.fullmatch(path) or _QUIZ_PATH.fullmatch(path) or _NAMED_PATH.fullmatch(path)
    )


def _iter_quiz_ids(submitter: Submitter) -> Iterator[tuple[str, str]]:
    """A quiz concatenates name and id, so the id's leading digits may belong to the name."""
    for index in range(1, min(len(submitter.id), 20)):
        yield submitter.name + submitter.id[:index], submitter.id[index:]


def _get_feedback_names(target: FeedbackTarget) -> list[str]:
    """Canvas shows feedback under the submitted file's name, so the file type must be the same."""
    for name, prefix in target.prefixes.items():
        if name.lower().endswith(FEEDBACK_SUFFIXES):
            return [prefix + PurePosixPath(name).name]
    return []


def _is_feedback_supported(attempts: Iterable[Attempt]) -> bool:
    """Canvas has no feedback upload for a quiz."""
    paths = (prefix + name for attempt in attempts for name, prefix in attempt.prefixes.items())
    return not _QUIZ_PATH.fullmatch(next(paths, ""))


class _CanvasGradebook(GradeSheetFormat):
    name = "canvas"
    key_heading = "id"
    excused_cell = "EX"
    heading_pattern = r"(?P<title>.+) \(\d+\)"  # a calculated total has no id

    def is_export(self, header: list[str], normalized_header: list[str]) -> bool:
        headings = set(normalized_header)
        if not {"id", "section"} <= headings or headings.isdisjoint(_NAME_HEADINGS):
            return False
        return "sisloginid" in headings or any(re.search(r"\(\d+\)\s*$", text) for text in header)

    def is_excluded_row(self, name: str, ids: tuple[str, ...]) -> bool:
        return not ids[0] or is_placeholder_name(name)

    def parse_grade_column(self, roster: Roster, index: int, groups: dict[str, str]) -> GradeColumn:
        points_text = _find_points_possible(roster, index)
        return GradeColumn(index, groups["title"], parse_number(points_text), points_text)

    def select_upload_columns(self, roster: Roster, grade_indexes: list[int]) -> list[int]:
        """Canvas validates the columns up to Section by their position."""
        indexes = {normalize_text(text): index for index, text in enumerate(roster.table.header)}
        return [*(indexes[name] for name in _IDENTITY_HEADINGS if name in indexes), *grade_indexes]

    def format_grade_heading(self, heading: str) -> str:
        """Canvas identifies the column by the ASCII digits in its heading."""
        return escape_cell(convert_full_width(heading))


def _find_points_possible(roster: Roster, column_index: int) -> str:
    headings = map(normalize_text, roster.table.header)
    name_index = next(index for index, heading in enumerate(headings) if heading in _NAME_HEADINGS)
    labelled_rows = (
        row for row in roster.table.rows if normalize_text(row[name_index]) == "pointspossible"
    )
    # With any other label, it is the row above the learners that has a number and no ID.
    unlabelled_rows = (
        row
        for row in roster.table.rows[: roster.entries[0].row]
        if not row[roster.id_columns[0]].strip() and parse_number(row[column_index]) is not None
    )
    return next((row[column_index] for row in chain(labelled_rows, unlabelled_rows)), "")


LMS = Lms(
    "canvas",
    "Canvas",
    find_attempts,
    sheet_formats=(_CanvasGradebook(),),
    feedback_format=FeedbackFormat(
        'Upload it with "Re-upload submissions" on the assignment.',
        _get_feedback_names,
        _is_feedback_supported,
    ),
    has_internal_ids=True,
    internal_id_export=_CanvasGradebook.name,
    iter_alternative_ids=_iter_quiz_ids,
    late_flag_warning=(
        "Canvas says who was late but not by how much: each gets the smallest penalty, "
        "or none with an extension."
    ),
)
