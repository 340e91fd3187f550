"""Format values of any size or shape as text of bounded length."""

from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from itertools import islice
from typing import Any

from judge.comparison.value_types import classify_value, get_shape, is_array, unbox_scalar
from sandbox.wire.values import Code, Opaque

MAX_WIDTH = 400  # characters for a whole value
MAX_ITEMS = 12  # of one collection
MAX_DEPTH = 6
MAX_ROWS, MAX_COLUMNS, MAX_CELL_WIDTH = 8, 8, 22


def format_value(value: Any, width: int = MAX_WIDTH) -> str:
    """Return at most about `width` characters, on one line unless `value` is a table."""
    if classify_value(value) == "table" and width >= MAX_WIDTH:
        return _format_table(value)
    return _format_inline(value, width, MAX_DEPTH)


def is_untruncated(text: str) -> bool:
    """Whether `text`, a result of `format_value`, is complete."""
    return "... " not in text


def format_brief(value: Any) -> str:
    return format_value(value, 60)


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def describe_type(value: Any) -> str:
    """Describe the type and shape of `value` without its contents, as in "a list of 3 values"."""
    category = classify_value(value := unbox_scalar(value))
    if category == "sequence":
        name = "an array" if is_array(value) else f"a {type(value).__name__}"
        shape = get_shape(value)
        dimensions = f"shape {shape}" if len(shape) > 1 else format_count(len(value), "value")
        return f"{name} of {dimensions}"
    descriptions = {
        "none": "None",
        "mapping": "a dict",
        "series": "a Series",
        "table": "a DataFrame",
    }
    descriptions |= {
        "bytes": "bytes",
        "raised": "an exception",
        "other": _format_inline(value, 60, 0),
    }
    return descriptions.get(category, f"a {category}")


def _format_inline(value: Any, max_width: int, depth: int) -> str:
    match classify_value(value := unbox_scalar(value)):
        case "string" | "bytes":
            suffix = f"... ({len(value):,} long)" if len(value) > max_width else ""
            return f"{value[:max_width]!r}{suffix}"
        case "number" if type(value) is int and value.bit_length() > 1000:
            return f"an integer of about {int(value.bit_length() * 0.30103) + 1:,} digits"
        case "sequence" | "set" | "mapping" | "series":
            return _format_collection(value, max_width, depth)
        case "table":
            return f"a DataFrame of {format_count(len(value.index), 'row')}"
        case "figure":
            return f"a figure with {format_count(len(value.panels), 'panel')}"
        case "raised":
            arguments = f"({_format_inline(value.message, max_width, 0)})" if value.message else ""
            return _format_printable(value.names[0], 60) + arguments
        case "other":
            match value:
                case Opaque(str(description)):
                    return _format_printable(description, 80)
                case Code(str(name), _):
                    return f"the function {_format_printable(name, 60)}"
            return "a value that cannot be read"
    return str(value) if isinstance(value, date | timedelta) else repr(value)


def _format_printable(text: str, max_width: int) -> str:
    text = text[:max_width]
    return text if text.isprintable() else repr(text)[1:-1]


def _format_collection(value: Any, max_width: int, depth: int) -> str:
    category = classify_value(value)
    length = len(value.index if category == "series" else value)
    if category == "series":
        opening, closing, entries = (
            "Series({",
            "})",
            _iter_labelled_items(zip(value.index, value.values, strict=True)),
        )
    elif category == "mapping":
        opening, closing, entries = "{", "}", _iter_labelled_items(value.items())
    elif category == "set":
        if not value:
            return "set()"
        # Sorted, so that the text does not depend on this process's hash seed.
        members = (
            sorted(value, key=lambda member: _format_inline(member, 20, 1))
            if length <= 100 and depth
            else value
        )
        opening, closing, entries = "{", "}", (("", member) for member in members)
    else:
        opening, closing = (
            ("(", ",)" if length == 1 else ")") if type(value) is tuple else ("[", "]")
        )
        entries = (("", item) for item in value)
    parts: list[str] = []
    for prefix, item in islice(entries, MAX_ITEMS if depth else 0):
        if max_width <= 0:
            break
        parts.append(prefix + _format_inline(item, max(max_width - len(prefix), 8), depth - 1))
        max_width -= len(parts[-1]) + 2
    if len(parts) < length:
        parts.append(f"... {length:,} in all")
    return opening + ", ".join(parts) + closing


def _iter_labelled_items(items: Iterable[tuple[Any, Any]]) -> Iterator[tuple[str, Any]]:
    return ((f"{_format_inline(key, 40, 2)}: ", item) for key, item in items)


def _format_table(table: Any) -> str:
    def format_column(heading: str, values: Any) -> list[str]:
        texts = [heading, *(_format_inline(item, MAX_CELL_WIDTH, 1) for item in values[:MAX_ROWS])]
        width = max(map(len, texts))
        return [text.rjust(width) for text in texts]

    named_columns = zip(table.names[:MAX_COLUMNS], table.columns, strict=False)
    columns = [
        format_column("", table.index),
        *(
            format_column(_format_inline(name, MAX_CELL_WIDTH, 1), column)
            for name, column in named_columns
        ),
    ]
    lines = ["  ".join(row) for row in zip(*columns, strict=True)]
    if len(table.index) > MAX_ROWS or len(table.names) > MAX_COLUMNS or not table.names:
        row_summary = format_count(len(table.index), "row")
        lines.append(f"... {row_summary}, {format_count(len(table.names), 'column')}")
    return "\n".join(lines)
