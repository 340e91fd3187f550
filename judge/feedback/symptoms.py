"""Describe what visible cases show of a failure for which no repair was found."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from judge.results import Diagnosis, Result

_UNDEFINED_NAME = re.compile(r"NameError\b.*?name '(\w{1,80})' is not defined")
_UNBOUND_NAME = re.compile(r"UnboundLocalError\b.*?variable '(\w{1,80})'")
_MESSAGES = {
    "missing-return": "{} returns None where a value is expected. Check that every path returns.",
    "wrong-order": "{} returns the right items, but in the wrong order.",
    "missing-items": "{} leaves out some of the expected items.",
    "extra-items": "{} returns the expected items, but also some that do not belong.",
}


class WrongValue(NamedTuple):
    function: str
    actual: Any
    expected: Any


def diagnose_errors(result: Result) -> list[Diagnosis]:
    messages = [
        case.message for case in result.cases if case.verdict == "error" and not case.hidden
    ]
    for pattern, template in (
        (_UNDEFINED_NAME, "{} is used, but it is not defined anywhere that this code can see."),
        (_UNBOUND_NAME, "{} is read before it has been given a value."),
    ):
        if match := next(filter(None, map(pattern.search, messages)), None):
            return [Diagnosis("undefined-name", template.format(match[1]))]
    return []


def diagnose_wrong_values(wrong_values: Iterable[WrongValue]) -> list[Diagnosis]:
    """Give a function a diagnosis if all of its `wrong_values` are wrong in the same way."""
    ids_by_function: defaultdict[str, set[str]] = defaultdict(set)
    for function, actual, expected in wrong_values:
        ids_by_function[function].add(_classify_difference(actual, expected))
    return [
        Diagnosis(id_, " ".join(map(template.format, functions)))
        for id_, template in _MESSAGES.items()
        if (functions := [name for name, ids in ids_by_function.items() if ids == {id_}])
    ]


def _classify_difference(actual: Any, expected: Any) -> str:
    if actual is None and expected is not None:
        return "missing-return"
    if not (isinstance(actual, list | tuple) and isinstance(expected, list | tuple)):
        return ""
    actual_items, expected_items = list(map(repr, actual)), list(map(repr, expected))
    actual_counts, expected_counts = Counter(actual_items), Counter(expected_items)
    if actual_counts == expected_counts:
        return "wrong-order" if actual_items != expected_items else ""
    if actual_counts < expected_counts:
        return "missing-items"
    return "extra-items" if actual_counts > expected_counts else ""
