"""Detect the summary rows and footers that spreadsheets add to a table of data."""

import re
import statistics
from collections.abc import Callable
from decimal import Decimal

Row = tuple[int, list[str]]  # the line number and the cells
NumberParser = Callable[[str], Decimal | None]

MAX_FOOTER_ROWS = 20
_TOTAL = r"(grand |sub ?|column |overall )?totals?|gesamt|summe"
_AGGREGATES: dict[str, Callable[[list[float]], float]] = {
    f"{_TOTAL}|sum": sum,
    "mean|average|avg": statistics.fmean,
    "median": statistics.median,
    "std( ?dev)?|sd|standard deviation": lambda values: (
        statistics.stdev(values) if values[1:] else 0
    ),
    "count": len,
    "min(imum)?": min,
    "max(imum)?": max,
}
_LABEL = re.compile("|".join(_AGGREGATES))
# These are also names and units, so they count only next to another summary row.
_AMBIGUOUS_LABEL = re.compile(r"\b(min|max|count|sd|std)\b")
_NOTE = re.compile(r"[#*†©]+ ?[^\W\d]|[^\W\d][\w ]*:( |$)|[-=_`]{3}")


def remove_summary_rows(rows: list[Row], parse_number: NumberParser) -> tuple[list[Row], list[str]]:
    """Drop trailing summary and footer rows. `rows` starts with the header, if there is one.

    Also return warnings for the dropped rows and for the first summary label that remains.
    """
    end, has_summary, warnings = len(rows), False, []
    while end > max(2, len(rows) - MAX_FOOTER_ROWS):
        line, cells = rows[end - 1]
        is_in_block = has_summary or _LABEL.fullmatch(_normalize_label(rows[end - 2][1]))
        is_candidate = is_in_block or not _AMBIGUOUS_LABEL.search(_normalize_label(cells))
        if is_candidate and _is_summary(cells, rows[: end - 1], parse_number):
            warnings.append(f"line {line} ('{_get_label(cells)}') is skipped as a summary row")
            has_summary = True
        elif _is_footer(rows[end - 1], rows[: end - 1], parse_number):
            warnings.append(f"line {line} ('{_get_label(cells)}') is skipped as a footer")
        else:
            break
        end -= 1
    for line, cells in rows[1:end]:
        if _LABEL.fullmatch(label := _normalize_label(cells)) and not _AMBIGUOUS_LABEL.match(label):
            advice = "Delete it if it is a summary row"
            warnings.append(f"line {line} ('{_get_label(cells)}') is read as data. {advice}")
            break
    return rows[:end], warnings[::-1]


def _get_label(cells: list[str]) -> str:
    return next(filter(None, cells))[:40]


def _normalize_label(cells: list[str]) -> str:
    return re.sub(r"[\W_]+", " ", _get_label(cells)).strip().casefold()


def _get_column(rows: list[Row], index: int) -> list[str]:
    return [cells[index] for _, cells in rows if index < len(cells) and cells[index]]


def _is_numeric(column: list[str], parse_number: NumberParser) -> bool:
    return 2 * sum(parse_number(cell) is not None for cell in column) > len(column)


def _is_summary(cells: list[str], preceding_rows: list[Row], parse_number: NumberParser) -> bool:
    label = _normalize_label(cells)
    if not cells[0] and parse_number(_get_label(cells)) is not None:
        # A row of sums without a label, below rows that all have one.
        labels = _get_column(preceding_rows, 0)
        has_labels = len(labels) == len(preceding_rows) > 2 and not _is_numeric(
            labels, parse_number
        )
        return has_labels and _matches_aggregate(cells, preceding_rows, sum, parse_number)
    for pattern, aggregate in _AGGREGATES.items():
        if not re.search(rf"^({pattern})\b|\b({pattern})$", label):
            continue
        if any(_normalize_label(other_row) == label for _, other_row in preceding_rows[1:]):
            return False  # a category, such as the rating "Average"
        if re.fullmatch(pattern, label):
            column = _get_column(preceding_rows[1:], cells.index(next(filter(None, cells))))
            if re.fullmatch(_TOTAL, label) or _is_numeric(column, parse_number):
                return True
        data_rows = [
            row for row in preceding_rows if not _LABEL.fullmatch(_normalize_label(row[1]))
        ]
        if _matches_aggregate(cells, data_rows, aggregate, parse_number):
            return True
    return False


def _matches_aggregate(
    cells: list[str],
    rows: list[Row],
    aggregate: Callable[[list[float]], float],
    parse_number: NumberParser,
) -> bool:
    """Whether every number in `cells` is `aggregate` of its column, to the digits written."""
    matches = []
    for index, cell in enumerate(cells):
        if (number := parse_number(cell)) is not None:
            parsed = map(parse_number, _get_column(rows, index))
            column = [float(value) for value in parsed if value is not None]
            half_unit = float(f"0.5e{number.as_tuple().exponent}")
            tolerance = half_unit + 1e-9 * abs(float(number))
            matches.append(bool(column) and abs(aggregate(column) - float(number)) <= tolerance)
    return bool(matches) and all(matches)


def _is_footer(row: Row, preceding_rows: list[Row], parse_number: NumberParser) -> bool:
    """A note below the table, as opposed to a record whose values are missing."""
    line, cells = row
    if not cells[0] or parse_number(cells[0]) is not None:
        return False
    has_values = any(cells[1:])
    body = [
        other_row for other_row in preceding_rows[1:] if any(other_row[1][1:])
    ] or preceding_rows[1:]
    labels = _get_column(body, 0)
    is_note = _NOTE.match(cells[0]) and 2 * sum(bool(_NOTE.match(label)) for label in labels) < len(
        labels
    )
    has_one_column = len(preceding_rows[0][1]) == 1
    if has_values or has_one_column:
        # Only the numeric columns can show that a row with values is not a record.
        numeric = is_note and [
            parse_number(cell) is not None
            for index, cell in enumerate(cells)
            if _is_numeric(_get_column(body, index), parse_number)
        ]
        return bool(numeric and not numeric[0])
    is_sentence = len(cells[0].split()) > 2 + max(
        (len(label.split()) for label in labels), default=1
    )
    is_contiguous = body[-1][0] - body[0][0] == len(body) - 1 > 0
    is_detached = is_contiguous and line > preceding_rows[-1][0] + 1
    is_text_in_numbers = " " in cells[0] and _is_numeric(labels, parse_number)
    is_unpadded_text = (
        " " in cells[0] and len(cells) == 1 and not any(" " in label for label in labels)
    )
    return bool(is_note or is_sentence or is_detached or is_text_in_numbers or is_unpadded_text)
