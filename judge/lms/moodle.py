"""Moodle: `<name>_<participant id>_assignsubmission_file`, as a directory or file prefix."""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache

from msgspec.structs import replace

from judge.course.model import RosterEntry, Submitter
from judge.course.roster import Roster
from judge.course.roster_columns import (
    convert_full_width,
    normalize_text,
)
from judge.course.times import parse_local_time
from judge.errors import InputError
from judge.lms.interface import (
    FEEDBACK_PAGE,
    FeedbackFormat,
    FeedbackTarget,
    GradeColumn,
    GradeSheetFormat,
    Lms,
    parse_number,
)
from judge.lms.layout import DownloadedAttempt, PathTree
from judge.spreadsheets import encode_csv

_PREFIX = re.compile(r"(?P<name>[^/]*?)(?:_(?P<id>\d+))?_assignsubmission_[a-z0-9]+(?:_?/|_|$)")
_ONLINE_TEXT = re.compile(r"_assignsubmission_onlinetext(?:_?/|_)(?:onlinetext)?\.html$")

_MONTH_NAMES = (  # English, German, French and Spanish
    "january januar janner janvier enero",
    "february februar fevrier febrero",
    "march marz mars marzo",
    "april avril abril",
    "may mai mayo",
    "june juni juin junio",
    "july juli juillet julio",
    "august aout agosto",
    "september septembre septiembre setiembre",
    "october oktober octobre octubre",
    "november novembre noviembre",
    "december dezember decembre diciembre",
)
_IGNORED_WORDS = """montag dienstag mittwoch donnerstag freitag samstag sonntag uhr
    lundi mardi mercredi jeudi vendredi samedi dimanche
    lunes martes miercoles jueves viernes sabado domingo de"""
_ENGLISH_TRANSLATIONS = dict.fromkeys(_IGNORED_WORDS.split(), "") | {
    name: names.split()[0] for names in _MONTH_NAMES for name in names.split()
}
_STATUS_SEPARATOR = re.compile(r"\s-(?=\s|$)|\n")
_SUBMISSION_TIME = "the submission time"

# The worksheet's headings are in the instructor's language.
_GRADE_HEADING = re.compile(r"grade|bewertung|note|calificacion")
_COMMENT_HEADING = re.compile(r"feedback|retroalimentacion")
_MAXIMUM_HEADING = re.compile(r"maximumgrade|bestwertung|notemaximale|calificacionmaxima")
_SUBMITTED_HEADING = re.compile(
    r"lastmodifiedsubmission|zuletztgeandertabgabe|dernieremodificationtravailremis"
    r"|ultimamodificacion(entrega|envio)"
)
_STATUS_HEADING = re.compile(r"status|statut|estado|estatus")
_EXTENSION_HEADING = re.compile(
    r"extensionduedate|verlangerungdes(falligkeitsdatums|abgabeendes)|datedeprolongation"
    r"|fechadeentregaextendida"
)

_GRADEBOOK_HEADING = re.compile(
    r"\(real\)|^assignment: .*\((percentage|letter)\)\s*$", re.IGNORECASE
)
_CALCULATED_TOTAL = re.compile(r"(course|category) total", re.IGNORECASE)
# Moodle titles a category's total "<category> total", and prefixes an activity with its type.
_POSSIBLE_TOTAL = re.compile(r"(.+ )?(total|TOTAL)|Total|(?i:subtotal) .*")
_ACTIVITY_TYPES = {"assignment", "quiz", "externaltool", "workshop", "lesson", "forum"}


def find_attempts(tree: PathTree) -> list[DownloadedAttempt]:
    attempts: dict[str, DownloadedAttempt] = {}
    for match in filter(None, map(_PREFIX.match, tree.paths)):
        # The default group has no id.
        submitter = Submitter(match["id"] or match["name"], "moodle", match["name"])
        attempt = attempts.setdefault(submitter.id, DownloadedAttempt(submitter))
        attempt.add_file(match.string, match[0])
        if _ONLINE_TEXT.search(match.string):
            attempt.set_text_entry(tree.read_optional(match.string))
    # With anonymous grading every name is "Participant", in the site's language.
    names = {attempt.submitter.name for attempt in attempts.values()}
    if len(names) == 1 and " " not in names.pop():
        for attempt in attempts.values():
            attempt.submitter = replace(attempt.submitter, name="")
    return list(attempts.values())


class Worksheet:
    """The submission times and extensions in an offline grading worksheet."""

    def __init__(self, roster: Roster) -> None:
        self.roster = roster
        self.column = self._find_column(_SUBMITTED_HEADING)
        self._status_column = self._find_column(_STATUS_HEADING)
        self._extension_column = self._find_column(_EXTENSION_HEADING)

    @property
    def has_extension_data(self) -> bool:
        is_worksheet = self.column is not None or isinstance(
            self.roster.dialect, _MoodleWorksheetFormat
        )
        return is_worksheet and (self._status_column, self._extension_column) != (None, None)

    def get_extension(self, entry: RosterEntry) -> datetime | None:
        """Return the extended deadline of `entry`, without a time zone, or None."""
        values = [self._get_cell(entry, self._extension_column)]
        # "Submitted for grading - Extension granted until: <date>". The label is translated, but
        # no other part of a status has a date: "overdue by: 2 days 3 hours".
        for part in _STATUS_SEPARATOR.split(self._get_cell(entry, self._status_column)):
            label, _, value = part.partition(":")
            if re.search(r"\d{4}|\d:\d\d", value) or "extension" in label.lower():
                values.append(value.strip())
        deadlines = (self._parse_time(entry, value, "the extension") for value in values)
        return max(filter(None, deadlines), default=None)

    def get_submission_time(self, entries: Sequence[RosterEntry]) -> datetime | None:
        """Return the time, without a zone, for one learner or for the members of a group."""
        times = set(filter(None, map(self._parse_submission_time, entries)))
        if len(times) > 1:
            raise self._build_time_error(
                entries[0].group, "its members' rows give different times."
            )
        return next(iter(times), None)

    def _parse_submission_time(self, entry: RosterEntry) -> datetime | None:
        return self._parse_time(entry, self._get_cell(entry, self.column), _SUBMISSION_TIME)

    def _find_column(self, pattern: re.Pattern[str]) -> int | None:
        headings = map(normalize_text, self.roster.table.header)
        return next((index for index, name in enumerate(headings) if pattern.fullmatch(name)), None)

    def _get_cell(self, entry: RosterEntry, column: int | None) -> str:
        row = self.roster.table.rows[entry.row]
        return "" if column is None else convert_full_width(row[column]).strip().lstrip("'")

    def _parse_time(self, entry: RosterEntry, text: str, field: str) -> datetime | None:
        try:
            return None if text in ("", "-") else _parse_localized_time(text)
        except ValueError as error:
            raise self._build_time_error(entry.name or entry.id, str(error), field) from None

    def _build_time_error(
        self, learner_name: str, reason: str, field: str = _SUBMISSION_TIME
    ) -> InputError:
        return InputError(
            f"{self.roster.file}, {field} for {learner_name}: {reason}\n"
            "Or export the worksheet again, in English, and use it without saving it from a "
            "spreadsheet."
        )


@lru_cache(maxsize=4096)
def _parse_localized_time(text: str) -> datetime:
    english_text = re.sub(
        r"[^\W\d]+", lambda word: _ENGLISH_TRANSLATIONS.get(normalize_text(word[0]), word[0]), text
    )
    english_text = re.sub(r"(?i)\b([ap])\.\s?m\.", r"\1m", english_text)
    return parse_local_time(" ".join(english_text.split()).lstrip(", "), text)


def _get_feedback_names(target: FeedbackTarget) -> list[str]:
    """Repeat the download's id, of a group or a participant: Moodle's import expects the same."""
    prefix = target.first_prefix
    has_id = re.search(r"_\d+_assignsubmission_", prefix)  # the default group has none
    return [prefix + FEEDBACK_PAGE] if has_id and not target.is_unmatched else []


class _MoodleWorksheetFormat(GradeSheetFormat):
    name = "moodle-worksheet"
    detection_order = 1

    def is_export(self, header: list[str], normalized_header: list[str]) -> bool:
        return any(map(_MAXIMUM_HEADING.fullmatch, normalized_header))

    def parse_key(self, text: str) -> str:
        return re.sub(r"^\D+", "", text)  # "Participant 58213", in any language

    def find_grade_columns(self, roster: Roster) -> list[GradeColumn]:
        header = roster.table.header
        titles = [normalize_text(heading.partition("(")[0]) for heading in header]
        maximum_index = titles.index(next(filter(_MAXIMUM_HEADING.fullmatch, titles)))
        points_text = roster.table.rows[roster.entries[0].row][maximum_index]
        # Moodle writes up to five decimals and no thousands separator.
        points = parse_number(points_text, prefer_thousands=False)
        indexes = [index for index, title in enumerate(titles) if _GRADE_HEADING.fullmatch(title)]
        return [GradeColumn(index, header[index], points, points_text) for index in indexes[:1]]

    def select_upload_columns(self, roster: Roster, grade_indexes: list[int]) -> list[int]:
        """Moodle requires the timestamps, and deletes a comment that is uploaded empty."""
        return list(range(len(roster.table.header)))

    def is_verbatim_column(self, normalized_heading: str) -> bool:
        """Moodle stores any change to a comment, and the instructor wrote these."""
        return bool(_COMMENT_HEADING.search(normalized_heading))

    def encode_upload(self, roster: Roster, rows: list[list[str]]) -> tuple[str, bytes]:
        return ".csv", encode_csv(rows)  # the export also starts with a byte order mark


class _MoodleGradebook(GradeSheetFormat):
    name = "moodle"
    detection_order = 4
    heading_pattern = r"(?:(?P<prefix>[^:]+): )?(?P<title>.+) \((?P<type>Real|Percentage|Letter)\)"
    export_advice = 'Export the gradebook again with the grade display type "Real".'

    def is_export(self, header: list[str], normalized_header: list[str]) -> bool:
        has_timestamp = "lastdownloadedfromthiscourse" in normalized_header
        return has_timestamp or any(map(_GRADEBOOK_HEADING.search, header))

    def parse_grade_column(
        self, roster: Roster, index: int, groups: dict[str, str]
    ) -> GradeColumn | None:
        title, is_activity = groups["title"], normalize_text(groups["prefix"]) in _ACTIVITY_TYPES
        if not is_activity and _CALCULATED_TOTAL.fullmatch(title):
            return None
        non_point_type = "" if normalize_text(groups["type"]) == "real" else groups["type"]
        is_possible_total = not is_activity and bool(_POSSIBLE_TOTAL.fullmatch(title))
        return GradeColumn(index, title, None, "", non_point_type, is_possible_total)


LMS = Lms(
    "moodle",
    "Moodle",
    find_attempts,
    sheet_formats=(_MoodleWorksheetFormat(), _MoodleGradebook()),
    feedback_format=FeedbackFormat(
        'Upload it with "Upload multiple feedback files in a zip" on the assignment.',
        _get_feedback_names,
    ),
    has_internal_ids=True,
    internal_id_export=_MoodleWorksheetFormat.name,
    has_group_ids=True,
    has_worksheet_times=True,
    time_zone_warning=(
        "The worksheet's submission times are taken to be in {zone}. Moodle writes them in the "
        "zone of the user who exported it: set the policy's timezone to that."
    ),
    missing_time_advice=(
        'Moodle\'s times are under "Last modified (submission)" in its offline grading '
        "worksheet. Export that with the download, and give it as --roster."
    ),
)
