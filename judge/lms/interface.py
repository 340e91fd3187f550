"""What an LMS module provides: its download layout, grade sheet formats and feedback file names."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec import Struct

from judge.course.model import Attempt, Submitter
from judge.course.roster import Roster, RosterDialect
from judge.course.roster_columns import convert_full_width, get_column_role, normalize_text
from judge.lms.layout import DownloadedAttempt, PathTree
from judge.spreadsheets import format_csv

FEEDBACK_PAGE = "feedback.html"
FEEDBACK_SUFFIXES = (".py", ".ipynb", ".zip", ".txt")  # feedback formats other than HTML
NUMBER_PATTERN = r"\d[\d.,]*"

_GROUPED_NUMBER = re.compile(
    r"[1-9]\d{0,2}(?P<separator>[.,])\d{3}((?P=separator)\d{3})*((?!(?P=separator))[.,]\d+)?"
)
_THOUSANDS = re.compile(r"\d+,\d{3}|\d\.\d{3}")  # "12.000" is more likely 12 points than 12000


class GradeColumn(Struct, frozen=True):
    index: int
    title: str
    points: float | None  # the column's maximum, if the export has it
    points_text: str  # `points` as exported
    non_point_type: str = ""  # such as "Percentage", if the column does not contain points
    is_possible_total: bool = False  # "Labs total" may be a category's total or a manual item


class GradeSheetFormat(RosterDialect):
    """One type of gradebook export, and the file that the LMS imports grades from."""

    detection_order = 0  # when several formats match a header, the lowest value is used
    # Matches the heading of a grade column, with the groups `title` and, optionally, `points` and
    # `type`. It should not match calculated totals.
    heading_pattern = ""
    non_point_types: tuple[str, ...] = ()  # normalized values of the `type` group
    export_advice = ""  # how to export a column as points
    excused_cell = ""  # the grade that excuses a learner, if an import accepts one

    def is_export(self, header: list[str], normalized_header: list[str]) -> bool:
        raise NotImplementedError

    def find_grade_columns(self, roster: Roster) -> list[GradeColumn]:
        columns = []
        for index, heading in enumerate(roster.table.header):
            text = convert_full_width(heading).strip()
            match = re.fullmatch(self.heading_pattern, text, re.IGNORECASE)
            if match and (column := self.parse_grade_column(roster, index, match.groupdict(""))):
                columns.append(column)
        return columns

    def parse_grade_column(
        self, roster: Roster, index: int, groups: dict[str, str]
    ) -> GradeColumn | None:
        """`groups` are those of `heading_pattern`. Return None to exclude the column."""
        grade_type, points_text = groups.get("type", "").strip(), groups.get("points", "")
        non_point_type = grade_type if normalize_text(grade_type) in self.non_point_types else ""
        points = parse_number(points_text)
        return GradeColumn(index, groups["title"], points, points_text, non_point_type)

    def select_upload_columns(self, roster: Roster, grade_indexes: list[int]) -> list[int]:
        """Return the indexes of the columns to upload: by default, identities and grades."""
        roles = map(get_column_role, roster.table.header)
        identity_indexes = [index for index, role in enumerate(roles) if role not in ("", "group")]
        return [*identity_indexes, *grade_indexes]

    def format_grade_heading(self, heading: str) -> str:
        return heading

    def is_verbatim_column(self, normalized_heading: str) -> bool:
        """Whether the column's cells must be uploaded without formula escaping."""
        return False

    def encode_upload(self, roster: Roster, rows: list[list[str]]) -> tuple[str, bytes]:
        """Return the file's suffix and content. `rows` starts with the header."""
        return ".csv", format_csv(rows).encode()


class FeedbackTarget(NamedTuple):
    """The attempt that a feedback file is addressed to."""

    prefixes: dict[str, str]  # `Attempt.prefixes`, graded files first; never empty
    graded_files: set[str]
    is_unmatched: bool  # there is a roster, and the learner is not on it

    @property
    def first_prefix(self) -> str:
        return next(iter(self.prefixes.values()))


class FeedbackFormat(Struct, frozen=True):
    upload_advice: str
    get_file_names: Callable[[FeedbackTarget], list[str]]  # empty if none can be addressed
    # Given each learner's latest attempt: whether this assignment accepts a feedback zip.
    is_supported: Callable[[Iterable[Attempt]], bool] = lambda attempts: True


class Lms(Struct, frozen=True):
    """One system. The defaults describe a plain directory."""

    name: str  # the `layout` of its submitters, which gradebooks store
    title: str
    find_attempts: Callable[[PathTree], list[DownloadedAttempt]]  # empty for any other layout
    sheet_formats: tuple[GradeSheetFormat, ...] = ()
    feedback_format: FeedbackFormat | None = None

    # Roster matching
    has_internal_ids: bool = False  # database keys, which can equal a student number by chance
    internal_id_export: str | None = None  # the name of the sheet format that lists those ids
    has_group_ids: bool = False  # groups are numbered separately, so their ids can equal a user's
    # Other (name, id) pairs that the submitter's file names can be parsed as.
    iter_alternative_ids: Callable[[Submitter], Iterable[tuple[str, str]]] = lambda submitter: ()
    # Combines a downloaded submitter with the stored one that has the same id.
    merge_submitters: Callable[[Submitter, Submitter], Submitter] | None = None

    # Submission times
    has_worksheet_times: bool = False  # they are in the roster, not in the download
    time_zone_warning: str = ""  # if times affect grades; `{zone}` is the policy's time zone
    missing_time_advice: str = ""
    late_flag_warning: str = ""  # set if the download has a late flag instead of times


def parse_number(text: str, prefer_thousands: bool = True) -> float | None:
    """Parse a non-negative number in any locale. `prefer_thousands` reads "1,250" as 1250."""
    text = re.sub(r"[\s'\u2019]", "", convert_full_width(text))
    grouped_match = _GROUPED_NUMBER.fullmatch(text)
    is_ambiguous = text.count(",") + text.count(".") == 1
    if grouped_match and (not is_ambiguous or (prefer_thousands and _THOUSANDS.fullmatch(text))):
        text = text.replace(grouped_match["separator"], "")
    text = text.replace(",", ".")
    return float(text) if re.fullmatch(r"\d+(\.\d+)?([eE][-+]?\d\d?)?", text) else None
