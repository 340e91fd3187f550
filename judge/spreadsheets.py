"""Read text tables from CSV files and workbooks, locating the header row, and write CSV."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from zipfile import ZipFile

from msgspec import Struct

from judge.errors import InputError
from judge.text import decode_text, escape_control_characters

MAX_BYTES = 50_000_000  # applies both compressed and uncompressed
MAX_CELLS = 5_000_000
HEADER_SEARCH_ROWS = 50
_SEPARATORS = ",;\t|:"
_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # Blackboard's ".xls" is neither: it is text
_FORMULA = re.compile(r"(^(?!-$)|[;\t\r\n])(?=\s*[=+@-])")
_XLSX_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^>]*(?<!/)>')
_ODS_TAG = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)(?=[\s/>])([^<>]*)>")
_ODS_REPEAT = re.compile(rb"""-repeated\s*=\s*["'](\d{1,20})""")

HeaderScorer = Callable[[list[str]], int]


class TextTable(Struct, frozen=True):
    header: list[str]  # empty if no header row is detected
    rows: list[list[str]]  # none is empty, and none is shorter than the header
    separator: str  # empty for a workbook


def read_table(path: Path, score_header: HeaderScorer) -> TextTable:
    """`score_header` rates a row as a header. The highest score also selects the separator."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise _build_size_error(path)
    if data.startswith(_WORKBOOK_MAGIC):
        return _parse_workbook(path, data, score_header)
    return parse_table(path, decode_text(data), score_header)


def format_csv(rows: Iterable[Sequence[object]], separator: str = ",") -> str:
    """Escapes control characters and surrogates. Pass user text through `escape_cell` first."""
    text = io.StringIO()
    escaped_rows = (
        [escape_control_characters(cell) if isinstance(cell, str) else cell for cell in row]
        for row in rows
    )
    csv.writer(text, delimiter=separator).writerows(escaped_rows)
    return text.getvalue()


def encode_csv(rows: Iterable[Sequence[object]]) -> bytes:
    """Encode as UTF-8 with a byte order mark, which Excel needs to detect the encoding."""
    return format_csv(rows).encode("utf-8-sig")


def escape_cell(text: str) -> str:
    """Escape `text` so that a spreadsheet does not evaluate it as a formula."""
    # Where the list separator is a semicolon, a spreadsheet starts a new cell at each.
    return _FORMULA.sub(r"\1'", text)


def parse_table(path: Path, text: str, score_header: HeaderScorer) -> TextTable:
    def iter_rows(separator: str, strict: bool = False) -> Iterator[list[str]]:
        lines = io.StringIO(text)
        return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)

    def score_separator(separator: str) -> tuple[int, int]:
        try:
            sample = list(islice(iter_rows(separator), HEADER_SEARCH_ROWS))
        except csv.Error:
            return 0, 0
        header_score = max(map(score_header, sample), default=0)
        return header_score, _count_split_rows(sample, separator, has_header=header_score > 0)

    separator = max(_SEPARATORS, key=score_separator)
    try:
        table = _split_header(list(iter_rows(separator)), separator, score_header)
    except csv.Error as error:
        raise InputError(f"{path} cannot be read as a table: {error}.") from None
    _check_quotes(path, table, iter_rows(separator, strict=True))
    return table


def _count_split_rows(rows: list[list[str]], separator: str, has_header: bool) -> int:
    """Count the rows that `separator` splits. This selects it when the header does not."""
    rows = [row for row in rows if any(row)]
    # A leading tab is indentation.
    count = sum(len(row) > 1 and (separator != "\t" or bool(row[0])) for row in rows)
    if separator in "|:" and has_header:  # they also occur in ids, such as "campus:ada"
        return 0
    return 0 if separator == ":" and 2 * count <= len(rows) else count  # "Exported: 2 March"


def _check_quotes(path: Path, table: TextTable, strict_rows: Iterator[list[str]]) -> None:
    """Reject an unterminated quote, which would merge all later rows into one cell."""
    if any("\n" in cell for row in table.rows for cell in row):
        try:
            list(strict_rows)
        except csv.Error:
            raise InputError(f"{path} has a quotation mark that is never closed.") from None


def _parse_workbook(path: Path, data: bytes, score_header: HeaderScorer) -> TextTable:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        if data.startswith(b"PK"):
            _check_unpacked_size(path, data)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {
            sheet.name: workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
            for sheet in workbook.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} cannot be read as a workbook: {error}.") from None
    if any(sheet.height * sheet.width > MAX_CELLS for sheet in sheets.values()):  # an xls
        raise _build_size_error(path)
    tables = {
        name: _split_header(
            [list(map(_format_cell, row)) for row in sheet.to_python()], "", score_header
        )
        for name, sheet in sheets.items()
    }
    return _choose_sheets(
        path, {name: table for name, table in tables.items() if table.rows}, score_header
    )


def _choose_sheets(
    path: Path, tables: dict[str, TextTable], score_header: HeaderScorer
) -> TextTable:
    """Concatenate the sheets with the highest header score, such as one sheet per section."""
    best_score = max((score_header(table.header) for table in tables.values()), default=0)
    selected_tables = {
        name: table for name, table in tables.items() if score_header(table.header) == best_score
    }
    headers = {tuple(table.header) for table in selected_tables.values()}
    if len(headers) > 1:
        raise InputError(
            f"{path} has different lists on the sheets {', '.join(selected_tables)}. "
            "Save the required sheet as a separate file."
        )
    rows = [row for table in selected_tables.values() for row in table.rows]
    return TextTable(list(headers.pop()) if headers else [], rows, "")


def _check_unpacked_size(path: Path, data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        unpacked_bytes = sum(entry.file_size for entry in archive.infolist())
        if unpacked_bytes > MAX_BYTES or count_spanned_cells(archive) > MAX_CELLS:
            raise _build_size_error(path)


def _build_size_error(path: Path) -> InputError:
    return InputError(
        f"{path} is too large for a class list: the limits are {MAX_BYTES // 10**6} MB "
        f"and {MAX_CELLS:,} cells on a sheet."
    )


def _format_cell(value: object) -> str:
    """A workbook stores the id 40211 as 40211.0."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _split_header(rows: list[list[str]], separator: str, score_header: HeaderScorer) -> TextTable:
    rows = [row for row in rows if any(map(str.strip, row))]
    header_scores = [score_header(row) for row in rows[:HEADER_SEARCH_ROWS]]
    if not any(header_scores):
        return TextTable([], rows, separator)
    header_index = header_scores.index(max(header_scores))
    header = rows[header_index]
    body = [
        row + [""] * (len(header) - len(row)) for row in rows[header_index + 1 :] if row != header
    ]
    return TextTable(header, body, separator)


def count_spanned_cells(archive: ZipFile) -> int:
    names = archive.namelist()
    if "content.xml" in names:
        return _count_ods_cells(archive.read("content.xml"))
    sheets = (archive.read(name) for name in names if name.startswith("xl/worksheets/"))
    return max(map(_count_xlsx_cells, sheets), default=0)


def _count_xlsx_cells(sheet: bytes) -> int:
    cells = _XLSX_CELL.findall(sheet)
    width = max(map(_parse_column_letters, {column for column, _ in cells}), default=0)
    return width * max((int(row) for _, row in cells), default=0)


def _parse_column_letters(letters: bytes) -> int:
    return sum((letter - 64) * 26**exponent for exponent, letter in enumerate(reversed(letters)))


def _count_ods_cells(content: bytes) -> int:
    """Empty rows and cells are repeated to the sheet's edge, so only those with a value count."""
    max_cell_count = row = column = width = 0
    for match in _ODS_TAG.finditer(content):
        tag, attributes = match.groups()
        repeat_match = _ODS_REPEAT.search(attributes)
        count = int(repeat_match[1]) if repeat_match else 1
        if tag == b"table":
            row = width = 0
        elif tag == b"table-row":
            row, column = row + count, 0
        else:
            column += count
            if b"value" in attributes:
                width = max(width, column)
                max_cell_count = max(max_cell_count, row * width)
    return max_cell_count
