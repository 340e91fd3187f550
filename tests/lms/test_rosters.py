from pathlib import Path

import openpyxl
import pytest

from judge import spreadsheets
from judge.course.model import Submitter
from judge.errors import InputError
from judge.lms.rosters import match_roster, read_roster
from tests.course.classes import write_zip

ROSTER_CSV = "Student ID,Name,Email\n0012,José Núñez,jn@example.edu\n0013,Mei Lin,ml@example.edu\n"
EXPECTED_ENTRIES = [("0012", "José Núñez", "jn@example.edu"), ("0013", "Mei Lin", "ml@example.edu")]


@pytest.fixture
def parse_roster(tmp_path):
    def parse_roster(text, encoding="utf-8"):
        (tmp_path / "roster.csv").write_bytes(text.encode(encoding))
        return read_roster(tmp_path / "roster.csv")

    return parse_roster


def list_entries(roster):
    return [(entry.id, entry.name, entry.email) for entry in roster.entries]


def match_names(roster, *submitters):
    result = match_roster(roster, submitters)
    return {id: [entry.name for entry in entries] for id, entries in result.entries.items()}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("separator", ",;\t|")
def test_encoding_and_separator_are_detected(parse_roster, encoding, separator):
    assert (
        list_entries(
            parse_roster(ROSTER_CSV.replace(",", separator).replace("\n", "\r\n"), encoding)
        )
        == EXPECTED_ENTRIES
    )


@pytest.mark.parametrize(
    "text",
    [
        "Students\nStatistics 101, spring,,\n,,\n" + ROSTER_CSV,
        "sep=,\n" + ROSTER_CSV,
        ROSTER_CSV.replace("\n", "\n,,\n\n"),
        ROSTER_CSV.replace("Student ID,Name,Email", " STUDENT_NO. ,full name,E-Mail"),
        ROSTER_CSV.replace(",", ", "),
        ROSTER_CSV + ROSTER_CSV,
        ROSTER_CSV + "Total,2,\n",
        ROSTER_CSV + "Exported on 2 March 2026\n",
        "".join(f",{line},\n" for line in ROSTER_CSV.splitlines()),
        "Matrikelnummer;Name;Vorname;E-Mail\n0012;Núñez;José;jn@example.edu\n"
        "0013;Lin;Mei;ml@example.edu",
    ],
)
def test_formatting_variants_have_equal_entries(parse_roster, text):
    assert list_entries(parse_roster(text)) == EXPECTED_ENTRIES


def test_single_column_needs_no_header(parse_roster):
    assert [entry.id for entry in parse_roster("aokafor\nmlin\n").entries] == ["aokafor", "mlin"]


def test_sheets_with_equal_headers_are_concatenated(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me first"])
    for section, row in (("A", [40211, "Ada Okafor"]), ("B", ["0013", "Mei Lin"])):
        sheet = workbook.create_sheet(section)
        for cells in ([f"Section {section}"], [], ["ID", "Name"], row):
            sheet.append(cells)
    workbook.save(tmp_path / "list.xlsx")
    assert [entry.id for entry in read_roster(tmp_path / "list.xlsx").entries] == ["40211", "0013"]
    sheet["XFD1048576"] = "stray"
    workbook.save(tmp_path / "list.xlsx")
    with pytest.raises(InputError, match="too large"):
        read_roster(tmp_path / "list.xlsx")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "lists no learners"),
        ("id,name\n", "lists no learners"),
        ("1,Ada,x\n2,Mei,y\n", "no header"),
        ("id,name\n1.23457E+11,Ada\n", "rounded an id"),
        ('id,name\n1,"Ada\n2,Mei\n', "never closed"),
        ("PK\x03\x04 and no more", "cannot be read as a workbook"),
        (ROSTER_CSV * 100, "too large"),
    ],
)
def test_invalid_roster_is_rejected_with_reason(parse_roster, monkeypatch, text, message):
    monkeypatch.setattr(spreadsheets, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match=message):
        parse_roster(text)


@pytest.mark.parametrize("directory", ["0012", "12", "JN@example.edu", "jn", "nunez_jose"])
def test_directory_name_matches_any_id_or_name(parse_roster, directory):
    assert match_names(parse_roster(ROSTER_CSV), Submitter(directory)) == {
        directory: ["José Núñez"]
    }


def test_missing_entries_use_download_id_column(parse_roster):
    result = match_roster(parse_roster("id,username\n1,ada\n2,mei\n"), [Submitter("ada")])
    assert [entry.id for entry in result.missing] == ["mei"]


def test_equal_name_with_different_id_is_not_matched(parse_roster):
    roster = parse_roster('Student,ID,Section,HW (1)\n"Lin, Mei",7,A,\n')
    assert match_names(roster, Submitter("8", "canvas", "linmei")) == {}


@pytest.mark.parametrize(
    "submitter",
    [
        Submitter("13", "canvas", "núñezjosé"),
        Submitter("13", "moodle", "José Núñez"),
        Submitter("13", "brightspace", "Jose Nunez"),
        Submitter("13", "brightspace", "jn José Núñez"),
    ],
)
def test_internal_lms_id_does_not_match_student_number(parse_roster, submitter):
    assert match_names(parse_roster(ROSTER_CSV), submitter) == {"13": ["José Núñez"]}


def test_duplicate_names_are_resolved_by_id_or_reported(parse_roster):
    roster = parse_roster("id,name\n1,Wei Zhang\n2,Wei Zhang\n3,Mei Lin\n")
    assert match_roster(roster, [Submitter("2", "canvas", "zhangwei")]).entries["2"][0].id == "2"
    names = {"70": "Wei Zhang", "71": "Mei Lin", "72": "Mei Lin"}
    result = match_roster(
        roster, [Submitter(id, "brightspace", name) for id, name in names.items()]
    )
    assert result.entries == {}
    assert "Wei Zhang (1), Wei Zhang (2)" in result.ambiguous["70"]
    assert "Both this and 72 match Mei Lin (3)" in result.ambiguous["71"]


def test_id_match_takes_precedence_over_name_match(parse_roster):
    result = match_roster(parse_roster(ROSTER_CSV), [Submitter("Mei Lin"), Submitter("0013")])
    assert (list(result.entries), list(result.ambiguous)) == (["0013"], ["Mei Lin"])


def test_unknown_id_falls_back_to_email(parse_roster):
    submitter = Submitter("999", "gradescope", "M. Lin", "ML@example.edu")
    assert match_names(parse_roster(ROSTER_CSV), submitter) == {"999": ["Mei Lin"]}


def test_only_group_named_submission_matches_all_members(parse_roster):
    roster = parse_roster("id,name,team\n1,Ada O,3\n2,Mei L,3\n4,Ola B,5\n6,Eva D,5\n")
    assert match_names(roster, Submitter("Team-3"), Submitter("4")) == {
        "Team-3": ["Ada O", "Mei L"],
        "4": ["Ola B"],
    }


def test_moodle_group_id_does_not_match_participant_id(parse_roster):
    roster = parse_roster("Identifier,Full name,Grade,Maximum Grade\nParticipant 412,Ola Berg,,4\n")
    assert match_names(roster, Submitter("412", "moodle", "Team 3")) == {}


def test_email_only_submitter_matches_by_name_unless_emails_differ(parse_roster):
    matching_submitter = Submitter("0013", "gradescope", "Mei Lin", "ml@example.edu")
    email_only_submitter = Submitter(
        "pepe@example.org", "gradescope", "José Núñez", "pepe@example.org"
    )
    roster_without_emails = parse_roster("SID,Name\n0012,José Núñez\n0013,Mei Lin\n")
    assert match_names(roster_without_emails, matching_submitter, email_only_submitter)[
        email_only_submitter.id
    ] == ["José Núñez"]
    assert email_only_submitter.id not in match_names(
        parse_roster(ROSTER_CSV), matching_submitter, email_only_submitter
    )


def write_ods(path, last_row=""):
    """As LibreOffice saves it, with empty cells repeated to the sheet's edges."""
    blank_cells = '<table:table-cell table:number-columns-repeated="1000"/>'
    text = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    number_cell = '<table:table-cell office:value-type="float" office:value="40211"/>'
    content = (
        '<office:document-content><office:body><office:spreadsheet><table:table table:name="a">'
        f"<table:table-row>{text.format('ID')}{text.format('Name')}{blank_cells}</table:table-row>"
        f"<table:table-row>{number_cell}{text.format('José Núñez')}{blank_cells}</table:table-row>"
        f'<table:table-row table:number-rows-repeated="1048000">{blank_cells}</table:table-row>'
        f"<table:table-row>{blank_cells}{last_row and text.format(last_row)}</table:table-row>"
        "</table:table></office:spreadsheet></office:body></office:document-content>"
    )
    mime_type = "application/vnd.oasis.opendocument.spreadsheet"
    return write_zip(
        path, {"mimetype": mime_type, "META-INF/manifest.xml": "", "content.xml": content}
    )


def test_ods_is_read_unless_cell_limit_is_exceeded(tmp_path):
    assert list_entries(read_roster(write_ods(tmp_path / "a.ods"))) == [("40211", "José Núñez", "")]
    with pytest.raises(InputError, match="too large"):
        read_roster(write_ods(tmp_path / "b.ods", last_row="stray"))


def test_xls_is_read_unless_cell_limit_is_exceeded(monkeypatch):
    path = Path(__file__).with_name("invented-roster.xls")
    assert list_entries(read_roster(path)) == [("40211", "José Núñez", "jn@example.edu")]
    monkeypatch.setattr(spreadsheets, "MAX_CELLS", 5)
    with pytest.raises(InputError, match="too large"):
        read_roster(path)
