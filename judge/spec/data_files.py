"""Read a challenge's CSV and npy data files."""

import csv
import io
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from functools import lru_cache, partial
from typing import Any

from judge.spec import arrays
from judge.spec.model import SPEC_FILE
from judge.spec.strict_yaml import format_unknown_name
from judge.spec.summary_rows import remove_summary_rows
from judge.spec.value_archive import is_archive_reference, read_member
from judge.text import decode_text
from sandbox.wire.values import Series, Table

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null"}
_NUMBER = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf)", re.IGNORECASE)
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?")
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+")
# Digits in groups of three. The decimal separator, if any, differs from the group separator.
_GROUPED = re.compile(
    r"[-+]?[1-9]\d{0,2}(?P<separator>[,. '’\xa0\u202f])\d{3}(?P<groups>((?P=separator)\d{3})*)"
    r"(?P<fraction>(?!(?P=separator))[.,]\d+)?"
)


def read_data_file(files: dict[str, bytes], reference: str) -> Any:
    """`a.npy` is an array, `a.csv` a table (an array if it has no header), `a.csv#x` a column."""
    name, _, fragment = reference.partition("#")
    if name not in files:
        raise ValueError(format_unknown_name("data file", name, files))
    if is_archive_reference(reference):
        return read_member(files[name], fragment)
    if not name.lower().endswith((".npy", ".csv", ".tsv")):
        raise ValueError("a data file must be .csv, .tsv or .npy")
    data = _parse_npy(files[name]) if name.lower().endswith(".npy") else _parse_csv(files[name])[0]
    if not fragment:
        return data
    names = [label.casefold() for label in data.names] if isinstance(data, Table) else []
    if names.count(fragment.casefold()) > 1:
        raise ValueError(f"more than one column is named '{fragment}'")
    if fragment.casefold() not in names:
        raise ValueError(format_unknown_name("column", fragment, names))
    return Series(data.index, data.columns[names.index(fragment.casefold())])


def find_data_warnings(files: dict[str, bytes]) -> Iterator[str]:
    """Report skipped and ambiguous rows in the CSV files that the spec mentions."""
    for name, data in files.items():
        if name.lower().endswith((".csv", ".tsv")) and name.encode() in files[SPEC_FILE]:
            try:
                _, warnings = _parse_csv(data)
            except ValueError:  # reported as a SpecError if a case reads the file
                continue
            yield from (f"{name}: {warning}." for warning in warnings)


def _parse_npy(data: bytes) -> Any:
    from numpy.lib.format import read_array

    try:
        array = read_array(io.BytesIO(data), allow_pickle=False)
    except (ValueError, EOFError, MemoryError) as error:
        raise ValueError(f"it is not a plain .npy array: {error}") from None
    if array.dtype.kind not in "biufcU":
        raise ValueError(f"its dtype is {array.dtype}, not booleans, numbers or strings")
    return array.astype(array.dtype.newbyteorder("="), order="C")


@lru_cache(maxsize=8)
def _parse_csv(data: bytes) -> tuple[Any, list[str]]:
    """Return the table or array, and warnings about its rows."""
    text = decode_text(data)
    try:
        delimiter = max(";\t,|", key=lambda candidate: _count_split_rows(text[:20_000], candidate))
        rows = _parse_rows(text, delimiter)
    except csv.Error as error:
        raise ValueError(f"it is not CSV: {error}") from None
    if not rows:
        raise ValueError("it is empty")
    cell_counts = [sum(map(bool, row)) for _, row in rows]
    if max(cell_counts) > 1:  # rows of one cell above the header are a title
        rows = rows[next(index for index, count in enumerate(cell_counts) if count > 1) :]
    decimal_comma = delimiter != ","
    rows, warnings = remove_summary_rows(rows, partial(_parse_number, decimal_comma=decimal_comma))
    width = len(rows[0][1])
    for line, row in rows:
        if len(row) < width or any(row[width:]):
            raise ValueError(f"line {line} has {len(row)} cells where {width} were expected")
    cells = [
        column for column in zip(*(row[:width] for _, row in rows), strict=True) if any(column)
    ]
    has_header = not all(
        _is_number(first, decimal_comma) or first.lower() in _MISSING for first, *_ in cells
    )
    lines = [line for line, _ in rows[has_header:]]
    has_decimal_comma = decimal_comma and any(
        any(map(_DECIMAL_COMMA.fullmatch, column)) for column in cells
    )
    columns = [
        _parse_column(
            _remove_grouping(column[has_header:], lines, decimal_comma, has_decimal_comma),
            lines,
            decimal_comma,
        )
        for column in cells
    ]
    table = Table(list(range(len(lines))), [column[0] for column in cells], columns)
    return table if has_header else arrays.build_array(table, "float64"), warnings


def _parse_rows(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    return [(line, row) for line, row in rows if any(row) and not row[0].lower().startswith("sep=")]


def _count_split_rows(text: str, delimiter: str) -> int:
    """Count the rows that `delimiter` splits into several cells."""
    return sum(len(row) > 1 for _, row in _parse_rows(text, delimiter))


def _normalize_number(cell: str, decimal_comma: bool) -> str:
    return (cell.replace(",", ".") if decimal_comma else cell).replace("−", "-")


def _is_number(cell: str, decimal_comma: bool) -> bool:
    return _NUMBER.fullmatch(_normalize_number(cell, decimal_comma)) is not None


def _parse_number(cell: str, decimal_comma: bool) -> Decimal | None:
    """Return a finite number with its written precision, or None."""
    if (match := _GROUPED.fullmatch(cell)) and not _is_number(cell, decimal_comma):
        cell = _join_groups(match)
    if _is_number(cell, decimal_comma) and math.isfinite(
        float(_normalize_number(cell, decimal_comma))
    ):
        with suppress(InvalidOperation):  # the exponent is out of range
            return Decimal(_normalize_number(cell, decimal_comma))
    return None


def _join_groups(match: re.Match[str]) -> str:
    return match[0].replace(match["separator"], "").replace(",", ".")


def _remove_grouping(
    cells: tuple[str, ...], lines: list[int], decimal_comma: bool, has_decimal_comma: bool
) -> tuple[str, ...]:
    """Remove thousands separators from a numeric column. Raises ValueError if ambiguous."""
    matches = {cell: match for cell in cells if (match := _GROUPED.fullmatch(cell))}
    if not matches:
        return cells
    ungrouped_cells = [
        cell for cell in cells if cell not in matches and cell.lower() not in _MISSING
    ]
    separators = {match["separator"] for match in matches.values()}
    if len(separators) > 1 or not all(_is_number(cell, decimal_comma) for cell in ungrouped_cells):
        return cells
    (separator,) = separators
    if separator == " " and not ungrouped_cells:  # IDs and phone numbers are written this way too
        return cells
    is_certain = any(match["groups"] or match["fraction"] for match in matches.values())
    if separator in ".," and not is_certain:
        if any(separator in cell for cell in ungrouped_cells) or (
            separator == "." and not has_decimal_comma
        ):
            return cells  # it is the decimal separator
        cell = next(iter(matches))
        raise ValueError(
            f"line {lines[cells.index(cell)]}: '{cell}' may be thousands or decimals; "
            "save the file without thousands separators and with decimal points"
        )
    if any(separator in cell for cell in ungrouped_cells):
        return cells
    return tuple(_join_groups(matches[cell]) if cell in matches else cell for cell in cells)


def _parse_column(cells: tuple[str, ...], lines: list[int], decimal_comma: bool) -> Any:
    if cells and all(map(_PLAIN_NUMBER.fullmatch, cells)):  # the fast path for large files
        return arrays.build_column([float(cell) if "." in cell else int(cell) for cell in cells])
    non_missing = [cell for cell in cells if cell.lower() not in _MISSING]
    non_numeric = [cell for cell in non_missing if not _is_number(cell, decimal_comma)]
    if non_missing and all(cell.lower() in ("true", "false") for cell in non_missing):
        return arrays.build_column(
            [{"true": True, "false": False}.get(cell.lower()) for cell in cells]
        )
    if non_numeric and 2 * len(non_numeric) < len(non_missing):
        line = lines[cells.index(non_numeric[0])]
        raise ValueError(f"line {line} has '{non_numeric[0][:40]}' in a column of numbers")
    if non_numeric or any(re.fullmatch(r"0\d+", cell) for cell in non_missing):  # 007 is an ID
        return [cell or None for cell in cells]
    normalized = [
        None if cell.lower() in _MISSING else _normalize_number(cell, decimal_comma)
        for cell in cells
    ]
    return arrays.build_column(
        [
            text and (int(text) if text.lstrip("+-").isdigit() else float(text))
            for text in normalized
        ]
    )
