"""Search, filter, sort and paginate the staff's tables of learners, by query parameters."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from flask import request, url_for

from judge.course.enrollments import Enrollment
from judge.course.roster import split_groups
from judge.services.overview import RowFacts

ROWS_PER_PAGE = 50
FILTER_NAMES = ("q", "section", "group", "status", "mistake")
ROSTER_SORT_KEYS = ("name", "section", "group")


FactsLoader = Callable[[Sequence[Enrollment]], Mapping[str, RowFacts]]


class EnrollmentPage(NamedTuple):
    rows: Sequence[Enrollment]
    number: int
    page_count: int
    match_count: int
    parameters: dict[str, str]  # the filters and `sort`, without blank ones
    sections: list[str]
    groups: list[str]

    @property
    def is_filtered(self) -> bool:
        return any(name in self.parameters for name in FILTER_NAMES)

    def build_url(self, **changes: str | int | None) -> str:
        return url_for(request.endpoint or "", **{**self.parameters, **changes})  # type: ignore[arg-type]


def paginate_enrollments(
    enrollments: Sequence[Enrollment],
    page_size: int = ROWS_PER_PAGE,
    load_facts: FactsLoader | None = None,
) -> EnrollmentPage:
    """Return the requested slice. `load_facts` is called only if the request depends on grades.

    `sort` is a key, with "-" before it for descending order.
    """
    parameters = {
        name: value
        for name in (*FILTER_NAMES, "sort")
        if (value := request.args.get(name, "").strip())
    }
    rows = [entry for entry in enrollments if _matches_roster_filters(entry, parameters)]
    sort = parameters.get("sort", "")
    sort_key, is_descending = sort.removeprefix("-"), sort.startswith("-")
    tags = {name: parameters[name] for name in ("status", "mistake") if name in parameters}
    if sort_key in ROSTER_SORT_KEYS:
        rows.sort(key=lambda entry: _build_roster_key(entry, sort_key), reverse=is_descending)
    is_sorted_by_grade = bool(sort_key) and sort_key not in ROSTER_SORT_KEYS
    if load_facts and (tags or is_sorted_by_grade):
        facts, no_facts = load_facts(rows), RowFacts({}, {})
        rows = [
            entry
            for entry in rows
            for row_tags in [facts.get(entry.learner, no_facts).tags]
            if all(tag in row_tags.get(name, ()) for name, tag in tags.items())
        ]

        def build_grade_key(entry: Enrollment) -> float:
            """Learners without a value come last in both orders."""
            value = facts.get(entry.learner, no_facts).sort_values.get(sort_key)
            return math.inf if value is None else -value if is_descending else value

        rows.sort(key=build_grade_key)
    page_count = max(1, math.ceil(len(rows) / page_size))
    page_number = min(max(request.args.get("page", 1, int), 1), page_count)
    offset = (page_number - 1) * page_size
    return EnrollmentPage(
        rows[offset : offset + page_size],
        page_number,
        page_count,
        len(rows),
        parameters,
        _list_choices(enrollments, "section"),
        _list_choices(enrollments, "group"),
    )


def _get_roster_cell(enrollment: Enrollment, field: str) -> str:
    return str(getattr(enrollment.roster_entry, field, ""))


def _list_choices(enrollments: Sequence[Enrollment], field: str) -> list[str]:
    cells = {_get_roster_cell(entry, field) for entry in enrollments}
    return sorted(cells - {""}, key=_build_natural_key)


def _matches_roster_filters(enrollment: Enrollment, parameters: Mapping[str, str]) -> bool:
    if "section" in parameters and parameters["section"] not in enrollment.sections:
        return False
    if "group" in parameters:
        cell = _get_roster_cell(enrollment, "group")
        if parameters["group"] not in {cell, *split_groups(cell)}:
            return False
    if "q" not in parameters:
        return True
    text = " ".join([*enrollment.ids, *enrollment.sections]).casefold()
    return all(term in text for term in parameters["q"].casefold().split())


def _build_natural_key(text: str) -> str:
    """Order "Lab 2" before "Lab 10"."""
    return re.sub(r"\d+", lambda match: match[0].zfill(12), text.casefold())


def _build_roster_key(enrollment: Enrollment, sort_key: str) -> tuple[str, str]:
    name = _build_natural_key(enrollment.name or enrollment.learner)
    cell = "" if sort_key == "name" else _get_roster_cell(enrollment, sort_key)
    return _build_natural_key(cell), name
