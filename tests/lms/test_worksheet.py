"""The times in Moodle's worksheet, as it is exported and as spreadsheets save it."""

from datetime import datetime

import openpyxl
import pytest

from judge.errors import InputError
from judge.lms.moodle import Worksheet
from judge.lms.rosters import read_roster
from judge.spreadsheets import encode_csv

ENGLISH_HEADING = "Last modified (submission)"


def read_submission_time(path):
    roster = read_roster(path)
    return Worksheet(roster).get_submission_time(roster.entries)


@pytest.fixture
def parse_time_cells(tmp_path):
    def parse_time_cells(*cells, heading=ENGLISH_HEADING):
        rows = [[index, f"Ada {index}", "Team 3", cell] for index, cell in enumerate(cells, 1)]
        path = tmp_path / "sheet.csv"
        path.write_bytes(encode_csv([["Identifier", "Full name", "Group", heading], *rows]))
        return read_submission_time(path)

    return parse_time_cells


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        (ENGLISH_HEADING, "Tuesday, 3 February 2026, 11:59 PM"),
        (ENGLISH_HEADING, "Tuesday, February 3, 2026, 11:59\u202fpm"),
        (ENGLISH_HEADING, "2026-02-03 23:59:00"),
        (ENGLISH_HEADING, "03-Feb-2026 23:59"),
        ("Zuletzt geändert (Abgabe)", "Dienstag, 3. Februar 2026, 23:59"),
        ("Dernière modification (travail remis)", "mardi 3 février 2026, 23:59"),
        ("Última modificación (entrega)", "martes, 3 de febrero de 2026, 23:59"),
        ("Última modificación (entrega)", "martes, 3 de febrero de 2026, 11:59 p.\xa0m."),
    ],
)
def test_localized_time_formats_are_equivalent(parse_time_cells, heading, cell):
    assert parse_time_cells(cell, heading=heading) == datetime(2026, 2, 3, 23, 59)


def test_midnight_and_unambiguous_numeric_dates_are_parsed(parse_time_cells):
    assert parse_time_cells("Friday, 13 March 2026, 12:05 AM") == datetime(2026, 3, 13, 0, 5)
    assert (
        parse_time_cells("3/13/2026 9:00")
        == parse_time_cells("13.03.2026 09:00")
        == datetime(2026, 3, 13, 9)
    )


def test_workbook_datetime_cell_is_parsed(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Identifier", ENGLISH_HEADING])
    workbook.active.append(["Participant 1", datetime(2026, 2, 3, 21, 7)])
    workbook.save(tmp_path / "sheet.xlsx")
    assert read_submission_time(tmp_path / "sheet.xlsx") == datetime(2026, 2, 3, 21, 7)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("2/3/2026 21:00", "either number could be the month"),
        ("13/3/26 21:00", "four-digit year"),
        ("2026-02-03", "no time of day"),
        ("46056.875", "no time of day"),
        ("########", "no time of day"),
        ("2026-02-03 21:00 +01:00", "has a zone"),
        ("dinsdag, 3 februari 2026, 21:00", "is not a time"),
        ("1:00 " * 10_000, "is not a time"),
    ],
    ids=lambda text: text[:20],
)
def test_ambiguous_or_invalid_time_is_rejected(parse_time_cells, cell, cause):
    with pytest.raises(InputError, match=f"sheet.csv, the submission time for Ada 1: .*{cause}"):
        parse_time_cells(cell)


def test_empty_cells_are_ignored_and_group_times_must_be_equal(parse_time_cells):
    assert parse_time_cells("-", "", "'-") is None
    assert parse_time_cells("-", "2026-02-03 21:00", "2026-02-03 21:00") == datetime(2026, 2, 3, 21)
    with pytest.raises(InputError, match="Team 3: its members' rows give different times"):
        parse_time_cells("2026-02-03 21:00", "2026-02-04 21:00")
