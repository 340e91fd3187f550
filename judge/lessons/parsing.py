"""Parse typed or pasted numbers and words. Each parser raises ValueError with the reason."""

import re

from judge.comparison.display import format_brief

MAX_VALUES = 200  # per field
MAX_CHARACTERS = 10_000
MAX_MAGNITUDE = 1e100  # so that squares and their sums stay finite

_NUMBER_PATTERN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_THOUSANDS_PATTERN = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_ARRAY_CALL_PATTERN = re.compile(r"^(np\.|numpy\.)?array(?=\()")
_BRACKETS_TO_SPACES = str.maketrans("[](){}", "      ")
_DASHES_TO_MINUS = str.maketrans("−–", "--")


def parse_numbers(text: str, unit: str = "") -> list[float]:
    text = _strip_brackets(text).translate(_DASHES_TO_MINUS)
    if unit:
        text = re.sub(rf"(?<=\d) ?{re.escape(unit)}", "", text, flags=re.IGNORECASE)
    items = [item for part in re.split(r"[;\s]+", text) if (item := part.strip(","))]
    if len(items) > 1 and any("," in item for item in items):
        items = _convert_decimal_commas(items, text)
    elif items:
        items = items[0].split(",") if len(items) == 1 else items
    if re.search(r",\s*,", text):
        raise ValueError("a number is missing between two commas")
    if thousands_match := re.search(r"\b[1-9]\d{0,2}[, ]0\d\d\b", text):
        raise ValueError(
            f"write {format_brief(thousands_match[0])} without a separator for the thousands"
        )
    return [_parse_float(item) for item in _check_item_count(items)]


def parse_number(text: str, unit: str = "") -> float:
    # With a second number appended, a comma in the first can only be a decimal separator.
    numbers = parse_numbers(f"{text};0", unit)[:-1]
    if len(numbers) != 1:
        raise ValueError("give one number")
    return numbers[0]


def parse_rows(text: str, unit: str = "") -> list[list[float]]:
    """Parse a matrix whose rows end at a semicolon, a newline or a closing bracket."""
    parts = [
        part
        for part in re.split(r"[;\n\])]", _trim_input(text))
        if _strip_brackets(part).strip(", \t")
    ]
    rows = [parse_numbers(part, unit) for part in parts]
    _check_item_count([str(item) for row in rows for item in row])
    if len({len(row) for row in rows}) > 1:
        raise ValueError("the rows differ in length; write them as in 1 2; 3 4")
    return rows


def parse_words(text: str) -> list[str]:
    """Split `text` into words. Spaces are separators only if there is no other separator."""
    text = _trim_input(text).removeprefix("[").removesuffix("]")
    parts = re.split(r"[,;\t\r\n]" if re.search(r"[,;\t\r\n]", text) else r"\s", text)
    return _check_item_count([word for part in parts if (word := part.strip().strip("'\"‘’“”"))])


def _trim_input(text: str) -> str:
    """Strip whitespace and a byte order mark. Raises ValueError above MAX_CHARACTERS."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"give at most {MAX_CHARACTERS:,} characters")
    return text.strip().lstrip("\ufeff")


def _strip_brackets(text: str) -> str:
    return _ARRAY_CALL_PATTERN.sub("", _trim_input(text)).translate(_BRACKETS_TO_SPACES)


def _convert_decimal_commas(items: list[str], text: str) -> list[str]:
    """Treat commas inside `items` as decimal separators. Raises ValueError if ambiguous."""
    has_comma_separators = re.search(r",\s+\S", text)
    for item in items:
        if "," not in item or not _NUMBER_PATTERN.fullmatch(item.replace(",", "").replace(".", "")):
            continue
        if (
            has_comma_separators
            or "." in text
            or item.count(",") > 1
            or _THOUSANDS_PATTERN.fullmatch(item)
        ):
            raise ValueError(
                f"the comma in {format_brief(item)} is ambiguous; write decimals with a point, "
                "and separate all the numbers in the same way"
            )
    return [item.replace(",", ".") if _NUMBER_PATTERN.match(item) else item for item in items]


def _check_item_count(items: list[str]) -> list[str]:
    if not items:
        raise ValueError("give at least one value")
    if len(items) > MAX_VALUES:
        raise ValueError(f"give at most {MAX_VALUES} values")
    return items


def _parse_float(item: str) -> float:
    if not _NUMBER_PATTERN.fullmatch(item):
        raise ValueError(f"{format_brief(item)} is not a number")
    if abs(value := float(item)) > MAX_MAGNITUDE:
        raise ValueError(f"{format_brief(item)} is too large")
    return value
