"""Convert settings to form fields and back.

A form carries the values that it was rendered with, and only the fields that differ from those are
applied. So it cannot undo a change that a colleague or course.yaml made while it was open.
"""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
from flask import request

from judge.course.definition import AssignmentSpec, CourseSpec
from judge.course.policy import RELEASE_MODES, Penalty, SectionDates
from judge.errors import InputError
from judge.text import format_number

Fields = dict[str, str]
Document = TypeVar("Document")

DATETIME_LOCAL_PATTERN = re.compile(r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d)?")
_ASSIGNMENT_KEYS = (
    *("title", "category", "column", "timezone", "opens", "deadline", "closes", "grace"),
    *("max_slip_days", "attempt", "max_attempts", "cooldown", "duration"),
)
_CHALLENGE_KEYS = {"deadline": "deadlines", "weight": "weights"}  # by the prefix of a field's name


def get_original_fields(current_fields: Fields) -> Fields:
    """Return the values that the submitted form was rendered with."""
    try:
        return msgspec.json.decode(request.form.get("original", ""), type=Fields)
    except msgspec.DecodeError:
        return current_fields


def get_changed_fields(current_fields: Fields) -> Fields:
    original_fields = get_original_fields(current_fields)
    fields = {name: _normalize_value(text) for name, text in request.form.items()}
    return {
        name: text
        for name, text in fields.items()
        if text != _normalize_value(original_fields.get(name, ""))
    }


def build_assignment_fields(spec: AssignmentSpec) -> Fields:
    has_release_time = spec.release not in (None, *RELEASE_MODES)
    values = {
        **{key: getattr(spec, key) for key in _ASSIGNMENT_KEYS},
        "challenges": "\n".join(spec.challenges),
        "release": "time" if has_release_time else spec.release,
        "release_time": spec.release if has_release_time else None,
        **{key: getattr(spec.penalty, key).rstrip("% ") for key in Penalty.__struct_fields__},
        **{f"deadline:{name}": deadline for name, deadline in spec.deadlines.items()},
        **{f"weight:{name}": format_number(weight, 12) for name, weight in spec.weights.items()},
        **{
            f"section_{key}:{section}": getattr(dates, key)
            for section, dates in spec.sections.items()
            for key in SectionDates.__struct_fields__
        },
    }
    return {name: "" if value is None else str(value) for name, value in values.items()}


def apply_assignment_fields(spec: AssignmentSpec, changes: Fields) -> AssignmentSpec:
    """An empty field restores its key's default."""
    document = msgspec.to_builtins(spec)
    for name, text in changes.items():
        prefix, _, entry_name = name.partition(":")
        date_key = prefix.removeprefix("section_")
        if name in _ASSIGNMENT_KEYS:
            _set_or_delete(document, name, text)
        elif name == "challenges":
            document[name] = parse_lines(text)
        elif name in Penalty.__struct_fields__:
            _set_or_delete(
                document.setdefault("penalty", {}), name, text and f"{text.rstrip('% ')}%"
            )
        elif prefix in _CHALLENGE_KEYS:
            _set_or_delete(document.setdefault(_CHALLENGE_KEYS[prefix], {}), entry_name, text)
        elif entry_name and date_key in SectionDates.__struct_fields__:
            sections = document.setdefault("sections", {})
            dates = sections.get(entry_name, {}) | {date_key: text}
            _set_or_delete(sections, entry_name, {key: time for key, time in dates.items() if time})
    if changes.keys() & {"release", "release_time"}:
        fields = build_assignment_fields(spec) | changes
        if fields["release"] == "time" and not fields["release_time"]:
            raise InputError("release: enter the time at which results are released.")
        release = fields["release_time" if fields["release"] == "time" else "release"]
        _set_or_delete(document, "release", release)
    return _convert_document(document, AssignmentSpec)


def build_course_fields(spec: CourseSpec) -> Fields:
    letter_grades = (f"{key}: {format_number(value)}" for key, value in spec.letter_grades.items())
    return {
        "title": spec.title,
        "slip_days": str(spec.slip_days),
        "letter_grades": ", ".join(letter_grades),
        **{
            f"{key}:{name}": format_number(getattr(category, key), 12)
            for name, category in spec.categories.items()
            for key in ("weight", "drop_lowest")
        },
    }


def apply_course_fields(spec: CourseSpec, changes: Fields) -> CourseSpec:
    document = msgspec.to_builtins(spec)
    for name, text in changes.items():
        key, _, category = name.partition(":")
        if name in ("title", "slip_days"):
            _set_or_delete(document, name, text)
        elif name == "letter_grades":
            pairs = (entry.rpartition(":") for entry in text.split(",") if entry.strip())
            document[name] = {letter.strip(): minimum.strip() for letter, _, minimum in pairs}
            if "" in document[name]:
                raise InputError("letter_grades: write each as a letter and a percent, like A: 90.")
        elif category in spec.categories:
            _set_or_delete(document["categories"][category], key, text)
    return _convert_document(document, CourseSpec)


def parse_lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _normalize_value(text: str) -> str:
    """Undo the browser's changes to line endings and to the separator in a time."""
    text = text.strip().replace("\r\n", "\n")
    return text.replace("T", " ") if DATETIME_LOCAL_PATTERN.fullmatch(text) else text


def _set_or_delete(mapping: dict[str, Any], key: str, value: object) -> None:
    if value:
        mapping[key] = value
    else:
        mapping.pop(key, None)


def _convert_document(document: Mapping[str, Any], document_type: type[Document]) -> Document:
    try:
        return msgspec.convert(document, document_type, strict=False)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$.")
        if "got `str`" in problem:
            problem = "enter a whole number" if "`int" in problem else "enter a number"
        raise InputError(f"{path.rstrip('`').removesuffix('[...]')}: {problem}.") from None
