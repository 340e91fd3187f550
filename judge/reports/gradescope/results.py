"""Gradescope's results.json, redacted for the learner."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from click import unstyle

from judge.feedback.redact import for_learner
from judge.feedback.summary import group_by_question
from judge.reports import terminal
from judge.results import CaseResult, Result
from judge.text import escape_control_characters

# Gradescope would otherwise read a learner's output as HTML. Stdout is for staff only.
_COMMON_FIELDS = {
    "output_format": "text",
    "test_output_format": "text",
    "test_name_format": "text",
    "visibility": "visible",
    "stdout_visibility": "hidden",
}
# Gradescope's format requires a score, so the message must say that this 0 is not a grade.
UNGRADED_JSON = msgspec.json.encode(
    {
        **_COMMON_FIELDS,
        "score": 0,
        "output": "This submission is not graded: the autograder failed. That is not your fault, "
        "and the score of 0 is a placeholder. Submit it again, or tell the course staff.",
        "extra_data": {"status": "ungraded"},
    }
)


def render_results(results: Sequence[Result], elapsed_seconds: float) -> bytes:
    """Combine one result for each challenge. With several, a test's name starts with its own."""
    statuses = {result.status for result in results}
    if "ungraded" in statuses:
        return UNGRADED_JSON
    results = list(map(for_learner, results))
    tests = []
    for number, result in enumerate(results, 1):
        for entry in _iter_test_entries(result):
            if len(results) > 1:
                entry["number"] = f"{number}.{entry['number']}"
                entry["name"] = f"{result.challenge}: {entry['name']}"
            tests.append(entry)
    return msgspec.json.encode(
        {
            **_COMMON_FIELDS,
            # A score is None if no file matches the challenge.
            "score": round(sum(result.score or 0 for result in results), 9),
            "execution_time": round(elapsed_seconds),
            "output": "\n\n".join(unstyle(terminal.render_result(result)) for result in results),
            "tests": tests,
            "extra_data": {"status": statuses.pop() if len(statuses) == 1 else "failed"},
        }
    )


def _iter_test_entries(result: Result) -> Iterator[dict[str, Any]]:
    """With questions, a test's number is that of its question, a dot and its own."""
    for group_number, (_, cases) in enumerate(group_by_question(result), 1):
        prefix = f"{group_number}." if result.questions else ""
        for number, case in enumerate(cases, 1):
            yield _build_test_entry(f"{prefix}{number}", case)


def _build_test_entry(number: str, case: CaseResult) -> dict[str, Any]:
    name = f"{case.question}: {case.name}" if case.question else case.name
    lines = [case.message, case.hint and f"Hint: {case.hint}"]
    return {
        "number": number,
        "name": escape_control_characters(name),
        "status": "passed" if case.verdict == "passed" else "failed",
        "score": case.points,
        "max_score": case.max_points,
        "output": escape_control_characters("\n".join(filter(None, lines))),
    }
