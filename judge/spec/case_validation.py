"""Checks that need only the spec: the keys of each case type, questions and parameters."""

import ast
import keyword
import posixpath
from collections.abc import Iterator

from msgspec import UNSET

from judge.spec import distributions
from judge.spec.model import Case, CaseType, Question, Spec, Statistical
from judge.spec.python_source import parse_module
from judge.spec.settings import TIMED_TYPES, get_case_type, resolve_statistical
from judge.spec.strict_yaml import format_unknown_name
from judge.spec.tags import Tagged

# Each item is the path to a key in challenge.yaml and an error message.
SpecProblems = Iterator[tuple[tuple[str | int, ...], str]]

MIN_ESTIMATE_RUNS = 10
_COMMON_KEYS = {"name", "hidden", "points", "hint", "question", "limits"}
_VARIANT_KEYS = {"inject", "inject_data"}
_FIGURE_KEYS = {"expect", "tolerance", "checker", "figure", *_VARIANT_KEYS}
_VALUE_KEYS = {"credit", "order", "equality", "statistical", *_FIGURE_KEYS}
_KEYS_BY_TYPE: dict[CaseType, set[str]] = {
    "call": {
        *("function", "arguments", "args", "kwargs", "generate", "calls", "keep_inputs"),
        *("prints", "raises", "message", *_VALUE_KEYS),
    },
    "variable": {"variable", *_VALUE_KEYS},
    "expression": {"expression", "raises", "message", *_VALUE_KEYS},
    "drawn": {"drawn", *_FIGURE_KEYS},
    "program": {
        *("stdin", "argv", "exit_status", "writes", "prints", "output", "prompts", "ignore_case"),
        *("tolerance", "checker", "inject_data"),
    },
    "test": {"test", "in_process", *_VARIANT_KEYS},
    "pytest": {"pytest", "tests", "in_process", *_VARIANT_KEYS},
}
_TYPE_DESCRIPTIONS: dict[CaseType, str] = {
    "call": "a function call",
    "variable": "a 'variable' case",
    "expression": "an 'expression' case",
    "drawn": "a 'drawn' case",
    "program": "a program",
    "test": "a 'test' case",
    "pytest": "a 'pytest' case",
}
_CASE_DEFAULTS = {
    name: getattr(Case(name=""), name)
    for name in Case.__struct_fields__
    if name not in _COMMON_KEYS
}


def check_case_keys(spec: Spec, case: Case) -> SpecProblems:
    """Check that the keys of `case` select one type, and that each is valid for that type."""
    if len(type_keys := list(case.get_type_keys().values())) > 1:
        first_key, second_key = type_keys[:2]
        yield (second_key,), f"a case takes '{first_key}' or '{second_key}', not both"
        return
    case_type = get_case_type(spec, case)
    description = _TYPE_DESCRIPTIONS[case_type]
    for key, default in _CASE_DEFAULTS.items():
        if key not in _KEYS_BY_TYPE[case_type] and getattr(case, key) != default:
            uses = [text for name, text in _TYPE_DESCRIPTIONS.items() if key in _KEYS_BY_TYPE[name]]
            yield (key,), f"'{key}' does not apply to {description}, only to {' or '.join(uses)}"
    if case_type == "call" and not (case.function or spec.function):
        alternatives = "'variable', 'expression', 'drawn', 'stdin', 'test' or 'pytest'"
        yield (), f"the key 'function' is missing; a case that calls none needs {alternatives}"
    if case.limits and case.limits.relative and case_type not in TIMED_TYPES:
        yield ("limits", "relative"), f"'relative' does not apply to {description}"
    if case_type == "call" and isinstance(case.prints, Tagged):
        yield ("prints",), "'prints' takes a !file only for a program; write the text here"
    yield from _check_code(case)
    yield from _check_program(case)
    if statistical := resolve_statistical(case):
        yield from _check_statistical(spec, case, statistical)


def check_run_limits(case: Case) -> SpecProblems:
    for key in ("run_time", "run_memory"):
        if case.limits and getattr(case.limits, key) is not None:
            yield ("limits", key), f"'{key}' is for all cases; move it to the challenge's 'limits'"


def _check_code(case: Case) -> SpecProblems:

    for key, name in (("variable", case.variable), *(("inject", name) for name in case.inject)):
        if name and keyword.iskeyword(name):
            yield (key,), f"'{name}' is a Python keyword, not a variable"
    if case.variable in case.inject:
        yield ("inject",), f"'{case.variable}' is injected, so every submission would pass"
    for key, source in (("expression", case.expression), ("test", case.test)):
        if source is None or (key == "test" and ">>>" in source):  # a doctest
            continue
        try:
            statements = parse_module(source.strip().encode(errors="replace")).body
        except SyntaxError as error:
            yield (key,), f"{key}, line {error.lineno or 1}: SyntaxError: {error.msg}"
            continue
        if not statements:
            yield (key,), f"'{key}' is empty"
        elif key == "expression" and [type(node) for node in statements] != [ast.Expr]:
            yield (key,), "'expression' takes one expression; use 'test' for statements"


def _check_program(case: Case) -> SpecProblems:
    texts = [(("stdin",), case.stdin), (("prints",), case.prints)]
    for key_path, text in (
        *texts,
        *((("writes", path), text) for path, text in case.writes.items()),
    ):
        if isinstance(text, Tagged) and (text.tag != "file" or "#" in str(text.value)):
            yield key_path, f"{key_path[-1]}: expected text or a whole !file"
    if any("\0" in argument for argument in case.argv or ()):
        yield ("argv",), "argv: an argument cannot contain a null character"
    for path, content in case.writes.items():
        if posixpath.normpath(path).partition("/")[0] in ("", ".", ".."):
            yield ("writes", path), f"'{path}' is not a file in the working directory"
        elif content is False:
            yield ("writes", path), f"{path}: expected the file's text, or true for the reference's"


def _check_statistical(spec: Spec, case: Case, statistical: Statistical) -> SpecProblems:
    conflicts = {
        "expect": case.expect is not UNSET,
        "raises": case.raises,
        "checker": spec.checker if case.checker is None else case.checker,
        "calls": case.calls or (case.generate and case.generate.calls),
        "figure": case.figure,
        "order": case.order,
        "prints": case.prints is True,
    }
    for key in filter(conflicts.get, conflicts):
        yield (key,), f"a case takes 'statistical' or '{key}', not both"
    if (statistical.method == "proportion") != (statistical.trials is not None):
        yield (
            ("statistical", "trials"),
            "'trials' applies only to the method 'proportion'"
            if statistical.trials
            else "a proportion needs its number of trials: {method: proportion, trials: 1000}",
        )
    if statistical.method == "estimate" and (statistical.runs or 99) < MIN_ESTIMATE_RUNS:
        yield ("statistical", "runs"), f"an estimate needs at least {MIN_ESTIMATE_RUNS} runs"


def check_questions(spec: Spec) -> SpecProblems:
    """Check `questions`, and each case's reference to one."""
    if not spec.cases and not any(question.manual for question in spec.questions.values()):
        yield ("cases",), "the key 'cases' is missing or empty; add a case or a manual question"
    if spec.seed_variable and spec.cell_seed is None:
        yield ("seed_variable",), "'seed_variable' needs 'cell_seed', which is its value"
    points_by_question: dict[str, float] = {}
    for index, case in enumerate(spec.cases):
        references: list[tuple[tuple[str, ...], str | None, float]] = [
            ((), case.question, case.points + sum(test.points or 0 for test in case.tests.values()))
        ]
        references += [
            (("tests", pattern), test.question, 1) for pattern, test in case.tests.items()
        ]
        for path, question_id, points in references:
            if question_id is None:
                continue
            points_by_question[question_id] = points_by_question.get(question_id, 0) + points
            if message := _describe_invalid_reference(spec, question_id):
                yield ("cases", index, *path, "question"), message
    for question_id, question in spec.questions.items():
        case_points = points_by_question.get(question_id)
        for key, message in _check_question(question, case_points, bool(spec.hidden_remaining)):
            yield ("questions", question_id, key), f"question '{question_id}': {message}"


def _describe_invalid_reference(spec: Spec, question_id: str) -> str:
    if not spec.questions:
        return f"the question '{question_id}' must be declared under 'questions'"
    if question_id not in spec.questions:
        return format_unknown_name("question", question_id, spec.questions)
    if spec.questions[question_id].manual:
        return f"the question '{question_id}' is manual; give this case a question of its own"
    return ""


def _check_question(
    question: Question, case_points: float | None, is_handout: bool
) -> Iterator[tuple[str, str]]:
    if question.manual:
        if question.credit != "per-case":
            yield "credit", "'credit' applies to cases, and a manual question has none"
        if question.rules:
            yield "rules", "'rules' apply to cases, and a manual question has none"
        for item in question.rubric:
            if item.points > question.manual_points:
                maximum = f"{question.manual_points:g}"
                yield "rubric", f"'{item.text[:60]}' is worth more than its {maximum} points"
    elif question.rubric:
        yield "rubric", "'rubric' needs 'manual: true'"
    elif case_points is None and not is_handout:
        yield "title", "it has no cases; name it in a case's 'question', or add 'manual: true'"
    elif question.credit == "nbgrader" and question.points is None:
        yield "credit", "'credit: nbgrader' needs the question's 'points'"
    elif case_points == 0 and question.points:
        yield "points", "its 'points' cannot be shared, since all its cases have 'points: 0'"


def check_parameters(spec: Spec) -> SpecProblems:
    if not spec.parameters:
        return
    for name in filter(keyword.iskeyword, spec.parameters):
        yield ("parameters", name), f"'{name}' is a Python keyword, not a variable"
    # A handout has literal values, and no seed to draw them from.
    for path, message in distributions.find_problems(spec.parameters, None):
        if path:
            yield ("parameters", *path), message
    for index, case in enumerate(spec.cases):
        if case.variable in spec.parameters:
            message = f"'{case.variable}' is a parameter, so every submission would pass"
            yield ("cases", index, "variable"), message
