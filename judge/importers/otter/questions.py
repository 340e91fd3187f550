"""Otter's questions and tests, their points, and their conversion into cases."""

import ast
import doctest
import math
from dataclasses import dataclass, field
from typing import Any

from judge.importers import notebooks
from judge.importers.model import Fields, ImportedCase, ImportedChallenge


@dataclass
class OtterTest:
    source: str  # a doctest, or code that ends with a test function
    hidden: bool = False
    points: float | None = None
    name: str = ""
    success_message: str = ""
    failure_message: str = ""
    expression: str = ""  # replaces `source` if no output was saved: the solution supplies it

    @classmethod
    def from_config(cls, source: str, config: dict[str, Any], hidden: bool) -> "OtterTest":
        return cls(
            source,
            bool(config.get("hidden", hidden)),
            config["points"] if is_points(config.get("points")) else None,
            *(str(config.get(key) or "") for key in ("name", "success_message", "failure_message")),
        )


@dataclass
class OtterQuestion:
    id: str
    config: dict[str, Any]
    title: str = ""
    tests: list[OtterTest] = field(default_factory=list)


def is_points(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value <= 1e6


def build_function_test(preamble: list[str], function: ast.FunctionDef, source: str) -> str:
    """Return a `test` that defines `function`, without its decorators, as a test function."""
    text = ast.get_source_segment(source, function) or ""
    if not function.name.startswith("test"):
        text = text.replace(f" {function.name}", f" test_{function.name}", 1)
    return "\n\n".join([*preamble, text])


def resolve_points(challenge: ImportedChallenge, question: OtterQuestion) -> list[float]:
    """Return each test's points: what the others do not claim is split among those without."""
    total: Any = question.config.get("points")
    points = [test.points for test in question.tests]
    if isinstance(total, dict) and is_points(each := total.get("each", 1)):
        total = each * len(points)
    elif isinstance(total, list) and len(total) == len(points):
        points = [value if is_points(value) else None for value in total]
        total = None
    claimed = math.fsum(value for value in points if value is not None)
    if total is not None and not (is_points(total) and claimed <= total + 1e-9):
        message = f"`points: {total}` does not fit its tests, so their own points are used."
        challenge.add_note("changed", message, question.id)
        total = None
    if total is None:
        total = claimed or 1
    share = max(total - claimed, 0) / (points.count(None) or 1)
    return [share if value is None else value for value in points]


def add_tested_questions(
    challenge: ImportedChallenge, questions: list[OtterQuestion], function_names: set[str]
) -> dict[str, Fields]:
    """Add the cases of the questions that have tests, and return those questions by id."""
    entries: dict[str, Fields] = {}
    for question in (question for question in questions if question.tests):
        points = resolve_points(challenge, question)
        total = round(math.fsum(points), 9)
        entry: Fields = {"title": question.title} if question.title else {}
        entries[question.id] = entry | {"points": int(total) if total % 1 == 0 else total}
        if question.config.get("all_or_nothing"):
            entries[question.id]["credit"] = "all-or-nothing"
        names: set[str] = set()
        for number, (test, value) in enumerate(zip(question.tests, points, strict=True), 1):
            name = f"{question.id} - {test.name[:80] or number}"
            names.add(name := f"{name} ({number})" if name in names else name)
            fields: Fields = {"name": name, "question": question.id}
            fields |= {"points": value} if len(set(points)) > 1 else {}
            fields |= {"hidden": True} if test.hidden else {}
            fields |= {"hint": test.failure_message} if test.failure_message else {}
            if test.success_message:
                message = "success_message is omitted: a case that passes shows no message."
                challenge.add_note("dropped", message, question.id)
            if test.expression:
                challenge.cases.append(ImportedCase(fields | {"expression": test.expression}))
            else:
                declarative = _convert_test(test.source, function_names)
                challenge.cases.append(ImportedCase(fields | {"test": test.source}, declarative))
    return entries


def _convert_test(source: str, function_names: set[str]) -> Fields | None:
    match notebooks.parse_code(source):
        case None:
            return notebooks.convert_notebook_test(source, function_names, set())
        case ast.Module(body=[ast.FunctionDef(args=parameters, body=[ast.Assert() as assertion])]):
            if not parameters.defaults and all(item.arg != "env" for item in parameters.args):
                return notebooks.convert_notebook_test(ast.unparse(assertion), set(), set())
    return None


def format_doctest(source: str, tree: ast.Module, output: str) -> str:
    """Give each statement a prompt, with `output` expected of the last. Comments are kept."""
    lines, prompted_lines, next_index = source.split("\n"), [], 0
    for node in tree.body:
        start = min(item.lineno for item in [node, *getattr(node, "decorator_list", ())]) - 1
        if start < next_index:  # after a semicolon
            continue
        prompted_lines += [
            f">>> {line.strip()}" for line in lines[next_index:start] if line.strip()
        ]
        next_index = node.end_lineno or start + 1
        prompted_lines.append(f">>> {lines[start]}")
        prompted_lines += [f"... {line}".rstrip() for line in lines[start + 1 : next_index]]
    output_lines = output.rstrip().split("\n") if output.strip() else []
    expected_lines = [line.rstrip() or doctest.BLANKLINE_MARKER for line in output_lines]
    return "\n".join(prompted_lines + expected_lines)
