"""Compare a program's text output with the expected text, and format their difference."""

import difflib
import math
import re
from itertools import islice, zip_longest
from typing import Literal, NamedTuple

from judge.comparison.criteria import DEFAULT_RTOL, MIN_ATOL
from judge.spec.model import Settings
from judge.text import escape_control_characters

_NUMBER = re.compile(r"([-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?)")
_INTEGER = re.compile(r"[-+]?[0-9]+")
_TOKEN = re.compile(r"\S+")
_CONTEXT_LINES = 3
_MAX_DIFF_LINES = 20
_MAX_LINE_LENGTH = 100


class OutputCriteria(NamedTuple):
    mode: Literal["tokens", "lines", "exact"] = "tokens"
    ignore_case: bool = False
    rtol: float | None = None
    atol: float | None = None

    @classmethod
    def from_settings(cls, settings: Settings) -> "OutputCriteria":
        tolerance = settings.tolerance
        return cls(settings.output, settings.ignore_case, tolerance.rtol, tolerance.atol)


class Mismatch(NamedTuple):
    """The first difference. `problem` completes a sentence whose subject is the output."""

    problem: str
    actual_line_index: int
    expected_line_index: int


def compare_output(actual: str, expected: str, criteria: OutputCriteria) -> Mismatch | None:
    if actual == expected:
        return None
    compare = _compare_tokens if criteria.mode == "tokens" else _compare_lines
    return compare(actual, expected, criteria)


def _compare_tokens(actual: str, expected: str, criteria: OutputCriteria) -> Mismatch | None:
    for index, (token, expected_token) in enumerate(zip_longest(actual.split(), expected.split())):
        if token == expected_token or (
            token and expected_token and _is_match(token, expected_token, criteria)
        ):
            continue
        line_index = _find_token_line(actual, index)
        if token is None:
            problem = _describe_end(actual, expected_token)
        elif expected_token is None:
            problem = f"has the extra text {_quote(token)} in line {line_index + 1}"
        else:
            problem = _describe_difference(token, expected_token, line_index)
        return Mismatch(problem, line_index, _find_token_line(expected, index))
    return None


def _compare_lines(actual: str, expected: str, criteria: OutputCriteria) -> Mismatch | None:
    line_pairs = zip_longest(_split_lines(actual, criteria), _split_lines(expected, criteria))
    for index, (line, expected_line) in enumerate(line_pairs):
        if line is None:
            problem = _describe_end(actual, expected_line)
        elif expected_line is None:
            problem = f"has the extra line {index + 1}, {_quote(line)}"
        elif line == expected_line or _is_match(line, expected_line, criteria):
            continue
        else:
            problem = _describe_difference(line, expected_line, index)
        return Mismatch(problem, index, index)
    return None


def _split_lines(text: str, criteria: OutputCriteria) -> list[str]:
    if criteria.mode == "exact":
        return re.findall(r"[^\n]*\n|[^\n]+", text)
    return [line.rstrip() for line in text.rstrip().split("\n")] if text.strip() else []


def _is_match(actual: str, expected: str, criteria: OutputCriteria) -> bool:
    """Compare two tokens or two lines."""
    if criteria.ignore_case:
        actual, expected = actual.casefold(), expected.casefold()
    if actual == expected:
        return True
    if criteria.mode == "exact" or criteria.rtol == criteria.atol == 0:
        return False
    if criteria.rtol is None and criteria.atol is None:
        # Two integers are compared as text, since "0101" and "101" may be different answers.
        return bool(
            criteria.mode == "tokens"
            and _NUMBER.fullmatch(actual)
            and _NUMBER.fullmatch(expected)
            and not (_INTEGER.fullmatch(actual) and _INTEGER.fullmatch(expected))
            and _is_close(actual, expected, criteria)
        )
    parts, expected_parts = _NUMBER.split(actual), _NUMBER.split(expected)
    return parts[::2] == expected_parts[::2] and all(
        number == expected_number or _is_close(number, expected_number, criteria)
        for number, expected_number in zip(parts[1::2], expected_parts[1::2], strict=True)
    )


def _is_close(actual: str, expected: str, criteria: OutputCriteria) -> bool:
    """Meeting either tolerance suffices, as in programming contests."""
    rtol = DEFAULT_RTOL if criteria.rtol is None else criteria.rtol
    atol = MIN_ATOL if criteria.atol is None else criteria.atol
    expected_value = float(expected)
    error = abs(float(actual) - expected_value)
    # The ulp accepts an error that equals the tolerance in decimal, such as 0.31 - 0.30.
    max_error = max(atol, rtol * abs(expected_value)) + 2 * math.ulp(expected_value)
    return math.isfinite(error) and error <= max_error


def _find_token_line(text: str, token_index: int) -> int:
    """Return the index of the token's line, or that of the line after the last token."""
    token = next(islice(_TOKEN.finditer(text), token_index, None), None)
    if token:
        return text.count("\n", 0, token.start())
    return text.rstrip().count("\n") + bool(text.strip())


def _describe_end(actual: str, expected_text: str) -> str:
    if not actual.strip():
        return f"is empty; expected {_quote(expected_text)}"
    return f"ends too early; expected {_quote(expected_text)} next"


def _describe_difference(actual: str, expected: str, line_index: int) -> str:
    start = _find_excerpt_start(actual, expected)
    return (
        f"has {_quote(actual, start)} in line {line_index + 1}; expected {_quote(expected, start)}"
    )


def _find_excerpt_start(actual: str, expected: str) -> int:
    """Return an offset from which `_MAX_LINE_LENGTH` characters include the first difference."""
    pairs = enumerate(zip_longest(actual, expected))
    offset = next((index for index, pair in pairs if pair[0] != pair[1]), 0)
    return offset - 20 if offset >= _MAX_LINE_LENGTH - 10 else 0


def _cut_line(line: str, start: int = 0) -> str:
    end = start + _MAX_LINE_LENGTH
    return f"{'…' * bool(start)}{line[start:end]}{'…' * (len(line) > end)}"


def _quote(text: str, start: int = 0) -> str:
    return repr(_cut_line(text, start))


def format_excerpt(text: str, first_line_index: int = 0) -> str:
    """Return a bounded number of lines, from shortly before `first_line_index`."""
    start = max(0, first_line_index - _CONTEXT_LINES)
    lines = text.removesuffix("\n").split("\n", start + _MAX_DIFF_LINES)[start:]
    shown_lines = [escape_control_characters(_cut_line(line)) for line in lines[:_MAX_DIFF_LINES]]
    return "\n".join(["…"] * bool(start) + shown_lines + ["…"] * (len(lines) > _MAX_DIFF_LINES))


def format_diff(actual: str, expected: str, mismatch: Mismatch, criteria: OutputCriteria) -> str:
    """Return a unified diff from the expected lines (-) to the actual ones (+), at `mismatch`."""
    all_lines = _split_lines(actual, criteria)
    first_index = mismatch.actual_line_index
    context_index = max(0, first_index - _CONTEXT_LINES)
    lines = all_lines[first_index:][: 5 * _MAX_DIFF_LINES]
    expected_lines = _split_lines(expected, criteria)[mismatch.expected_line_index :]
    expected_lines = expected_lines[: 5 * _MAX_DIFF_LINES]
    for index, (line, expected_line) in enumerate(zip(lines, expected_lines, strict=False)):
        if not compare_output(line, expected_line, criteria):  # an accepted line is no change
            expected_lines[index] = line
    rows = [(" ", line, 0) for line in all_lines[context_index:first_index]]
    opcodes = difflib.SequenceMatcher(None, expected_lines, lines, autojunk=False).get_opcodes()
    for operation, expected_start, expected_end, start, end in opcodes:
        removed, added = expected_lines[expected_start:expected_end], lines[start:end]
        if operation == "equal":
            rows += [(" ", line, 0) for line in added]
            if (start or expected_start) and len(
                added
            ) > 2 * _CONTEXT_LINES:  # only the first hunk is shown
                break
            continue
        offset = _find_excerpt_start(added[0], removed[0]) if added and removed else 0
        for sign, block in (("-", removed), ("+", added)):
            shown_block = block[: _MAX_DIFF_LINES // 3]
            rows += [(sign, line, 0 if index else offset) for index, line in enumerate(shown_block)]
            if len(block) > len(shown_block):
                rows.append((sign, "…\n", 0))
    last_change = max((index for index, row in enumerate(rows) if row[0] != " "), default=0)
    shown_rows = rows[: min(last_change + 1 + _CONTEXT_LINES, _MAX_DIFF_LINES)]
    header = f"@@ from line {context_index + 1}: - expected, + actual @@"
    return "\n".join([header, *(_format_row(*row, criteria) for row in shown_rows)])


def _format_row(sign: str, line: str, offset: int, criteria: OutputCriteria) -> str:
    text = line.removesuffix("\n")
    suffix = ""
    if criteria.mode == "exact" and sign != " ":  # show the differences that are invisible
        stripped_text = text.rstrip(" ")
        text = stripped_text + "·" * (len(text) - len(stripped_text))
        suffix = "" if line.endswith("\n") else " (no newline at the end)"
    return f"{sign} {escape_control_characters(_cut_line(text, offset))}{suffix}"
