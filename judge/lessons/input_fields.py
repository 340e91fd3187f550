"""A case's arguments as editable text fields. Each column of a table is one field."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from judge.comparison.display import format_count
from judge.errors import InputError
from judge.lessons import parsing
from judge.lessons.model import Teaching
from judge.spec import arrays
from judge.spec.strict_yaml import format_unknown_name
from sandbox.wire.values import Series, Table


def build_input_fields(names: list[str], inputs: list[Any]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in zip(names, inputs, strict=False):
        if isinstance(value, Table):
            fields |= zip(map(str, value.names), value.columns, strict=True)
        else:
            fields[name] = value.values if isinstance(value, Series) else value
    return fields


def format_field_text(value: Any) -> str | None:
    """Format `value` as editable text, or return None if its type is not supported."""
    value = _convert_to_list(value)
    if not isinstance(value, list):
        return value if isinstance(value, str) else _format_number(value)
    if value and all(isinstance(item, str) for item in value):
        return ", ".join(value)
    is_nested = all(isinstance(item, list) for item in value)
    rows = [[_format_number(item) for item in row] for row in (value if is_nested else [value])]
    if not rows or not all(row and all(row) for row in rows):
        return None
    return "; ".join(", ".join(map(str, row)) for row in rows)


def apply_field_texts(
    teaching: Teaching, names: list[str], inputs: list[Any], field_texts: Mapping[str, str]
) -> list[Any]:
    """Return `inputs` with each field in `field_texts` replaced by its parsed text."""
    fields = build_input_fields(names, inputs)
    editable_names = [
        name for name, value in fields.items() if format_field_text(value) is not None
    ]
    for name, text in field_texts.items():
        if name not in editable_names:
            raise InputError("U" + format_unknown_name("argument", name, editable_names)[1:])
        try:
            fields[name] = _parse_field_text(fields[name], text, teaching.get_unit(name))
        except ValueError as error:
            raise InputError(f"{name}: {error}.") from None
    list_fields = {
        name: fields[name]
        for name in editable_names
        if isinstance(_convert_to_list(fields[name]), list)
    }
    for group in [list(list_fields)] if teaching.same_length is None else teaching.same_length:
        _check_lengths(
            {name: len(list_fields[name]) for name in group if name in list_fields}, field_texts
        )
    try:
        return [
            _rebuild_argument(name, value, fields)
            for name, value in zip(names, inputs, strict=False)
        ]
    except ValueError as error:
        raise InputError(f"These values do not form a valid table: {error}.") from None


def _convert_to_list(value: Any) -> Any:
    value = value.tolist() if isinstance(value, np.ndarray) else value
    return list(value) if isinstance(value, tuple) else value


def _format_number(value: Any) -> str | None:
    is_number = type(value) in (int, float) and abs(value) <= parsing.MAX_MAGNITUDE
    return repr(value).removesuffix(".0") if is_number else None


def _parse_field_text(example: Any, text: str, unit: str) -> Any:
    """Parse `text` into a value of the same type as `example`."""
    plain_example = _convert_to_list(example)
    if isinstance(plain_example, str):
        return text[: parsing.MAX_CHARACTERS]
    if not isinstance(plain_example, list):
        return _match_number_type(parsing.parse_number(text, unit), plain_example)
    parsed_items: list[Any]
    if isinstance(plain_example[0], str):
        parsed_items = parsing.parse_words(text)
    elif isinstance(plain_example[0], list):
        parsed_items = [
            [_match_number_type(item, plain_example[0][0]) for item in row]
            for row in parsing.parse_rows(text, unit)
        ]
    else:
        parsed_items = [
            _match_number_type(item, plain_example[0]) for item in parsing.parse_numbers(text, unit)
        ]
    return (
        np.array(parsed_items) if isinstance(example, np.ndarray) else type(example)(parsed_items)
    )


def _match_number_type(value: float, example: Any) -> float:
    return (
        int(value) if type(example) is int and value.is_integer() and abs(value) < 2**53 else value
    )


def _check_lengths(lengths: dict[str, int], field_texts: Mapping[str, str]) -> None:
    def describe_length(name: str) -> str:
        subject = name if name in field_texts else f"the example's {name}"
        return f"{subject} has {format_count(lengths[name], 'value')}"

    names = sorted(lengths, key=lambda name: name not in field_texts)
    for name in names[1:]:
        if lengths[name] != lengths[names[0]]:
            raise InputError(
                f"The lengths differ: {describe_length(names[0])}, but {describe_length(name)}."
            )


def _rebuild_argument(name: str, example: Any, fields: dict[str, Any]) -> Any:
    if isinstance(example, Table):
        return arrays.build_table({column: fields[str(column)] for column in example.names})
    if isinstance(example, Series) and fields[name] is not example.values:
        return arrays.build_series(fields[name])
    return example if isinstance(example, Series) else fields[name]
