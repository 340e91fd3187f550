"""The supported systems. To add one, write a module that defines `LMS` and list it here."""

from judge.course.roster import RosterDialect
from judge.course.roster_columns import convert_full_width, normalize_text
from judge.lms import blackboard, brightspace, canvas, gradescope, moodle, nbgrader, plain_directory
from judge.lms.interface import Lms

# In order of download detection, most specific first: a Blackboard or Moodle file name can also
# match Canvas's pattern.
SYSTEMS = (
    gradescope.LMS,
    moodle.LMS,
    brightspace.LMS,
    blackboard.LMS,
    nbgrader.LMS,
    canvas.LMS,
)
_SYSTEMS_BY_NAME = {lms.name: lms for lms in SYSTEMS}


def get_lms(layout: str) -> Lms:
    """Return the system for `Submitter.layout`. Git clones and web uploads have the defaults."""
    return _SYSTEMS_BY_NAME.get(layout, plain_directory.LMS)


def detect_dialect(header: list[str]) -> RosterDialect:
    """Return the format of the export that has `header`, or the dialect of a plain list."""
    header = list(map(convert_full_width, header))
    normalized_header = list(map(normalize_text, header))
    matching_formats = (
        sheet_format
        for lms in SYSTEMS
        for sheet_format in lms.sheet_formats
        if sheet_format.is_export(header, normalized_header)
    )
    best_format = min(matching_formats, key=lambda match: match.detection_order, default=None)
    return best_format or RosterDialect()
