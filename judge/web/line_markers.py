"""Find the lines of a submission that its feedback refers to."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from judge.results import Result

_REPAIR_CELL = re.compile(r"Cell (\d+),")


class LineMarker(NamedTuple):
    cell: int  # 0 in a script
    line: int
    type: Literal["error", "hint"]
    message: str


def find_error_markers(file: str, messages: Iterable[str]) -> list[LineMarker]:
    """Mark the first location in `file` that each message names, once for each line."""
    pattern = re.compile(
        rf"(?<![\w./-]){re.escape(file)}(?:, cell (\d{{1,6}}))?, line (\d{{1,6}})\b"
    )
    markers: dict[tuple[int, int], LineMarker] = {}
    for message in messages:
        if file and (match := pattern.search(message)):
            location = int(match[1] or 0), int(match[2])
            markers.setdefault(location, LineMarker(*location, "error", message))
    return list(markers.values())


def find_result_markers(result: Result | None) -> list[LineMarker]:
    """Redact `result` first for a learner: a hidden case's line could encode its input."""
    if result is None or result.status != "failed":
        return []
    messages = [case.message for case in result.cases if case.verdict != "passed"]
    markers = find_error_markers(result.file, [*messages, *result.notes])
    for edit in result.repair.edits if result.repair else ():
        match = _REPAIR_CELL.match(edit.message)
        markers.append(LineMarker(int(match[1]) if match else 0, edit.line, "hint", edit.message))
    return markers
