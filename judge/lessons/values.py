"""The values of steps and plots: computed by steps.py in a sandbox, or frozen in a handout."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from judge import cache
from judge.comparison.display import format_brief, format_value
from judge.comparison.value_types import is_array, unbox_scalar
from judge.errors import InputError, Problem, SpecError
from judge.execution.calls import CallRequest, CallResponse
from judge.grading.grader import Grader
from judge.grading.runner import Runner
from judge.grading.suite import ResolvedCase
from judge.lessons.input_fields import build_input_fields
from judge.lessons.lesson import build_teaching_problem, find_image_files, load_teaching
from judge.lessons.model import (
    FROZEN_FILE,
    LESSON_FILE,
    STEPS_FILE,
    TEACHING_FILE,
    CellValue,
    NamedValues,
    Plot,
    Teaching,
)
from judge.spec.loader import format_display_path
from judge.spec.model import REFERENCE, Challenge
from judge.spec.strict_yaml import format_unknown_name
from judge.text import escape_control_characters
from sandbox.wire.values import Raised, Series


class Example(Struct, frozen=True):
    values: NamedValues  # the arguments and the values that steps.py returns
    result: str  # the function's return value, at full precision


class LessonValues(Struct, frozen=True):
    examples: dict[str, Example]  # by the name of a visible case
    data: dict[str, NamedValues]  # by the function that a plot names


def get_lesson_values(challenge: Challenge, grader: Grader) -> LessonValues:
    """Return all values that do not depend on a learner's input. Raises SpecError."""
    if FROZEN_FILE in challenge.files and STEPS_FILE not in challenge.files:
        try:
            return _validate_values(
                challenge, msgspec.json.decode(challenge.files[FROZEN_FILE], type=LessonValues)
            )
        except msgspec.DecodeError:
            file = format_display_path(challenge.directory, FROZEN_FILE)
            raise SpecError([Problem(file, 1, "the file is corrupt; download it again")]) from None
    key = (challenge.name, grader.get_versions(challenge))
    return _validate_values(
        challenge,
        cache.get_or_compute(
            "steps", key, LessonValues, lambda: _compute_lesson_values(challenge, grader)
        ),
    )


def get_example_cases(challenge: Challenge, grader: Grader) -> dict[str, ResolvedCase]:
    """Return the visible cases in which the challenge's main function returns a value."""
    return {
        case.name: case
        for case in grader.get_suite(challenge).visible.cases
        if case.type == "call"
        and case.settings.function == challenge.spec.function
        and not isinstance(case.expected, Raised)
    }


def compute_custom_example(runner: Runner, case: ResolvedCase, inputs: list[Any]) -> Example:
    """Compute the example of `case` for `inputs`. Raises InputError if they are rejected."""
    step_values = _unwrap_response(
        *runner.run_author_file(STEPS_FILE, [_build_steps_call(case, inputs)])
    )
    result = ""
    if REFERENCE in runner.challenge.files:
        responses = runner.run_author_file(REFERENCE, [case.call.replace_inputs(inputs)])
        result = format_value(_unwrap_response(*responses))
    return Example(
        _build_named_values(runner, build_input_fields(case.input_names, inputs), step_values),
        result,
    )


def _unwrap_response(response: CallResponse) -> Any:
    if response.has_value:
        return response.value
    # Authors reject input with ValueError. Any other exception might quote their code.
    is_rejection = isinstance(response.value, Raised) and response.value.names[0] == "ValueError"
    reason = " ".join(response.value.message.split())[:200] if is_rejection else ""
    reason = escape_control_characters(reason).rstrip(".") or "they are invalid for this challenge"
    raise InputError(f"Cannot compute the steps for these values: {reason}.")


def _build_steps_call(case: ResolvedCase, inputs: list[Any]) -> CallRequest:
    return CallRequest.from_values("steps", inputs, keywords=case.extras.get("keywords", []))


def _compute_lesson_values(challenge: Challenge, grader: Grader) -> LessonValues:
    runner, cases = grader.get_runner(challenge), get_example_cases(challenge, grader)
    results: list[Any] = [{} for _ in cases]
    data = {}
    if STEPS_FILE in challenge.files:
        teaching = load_teaching(challenge)
        if teaching.steps or any(not plot.data for plot in teaching.plots):
            calls = [_build_steps_call(case, case.inputs) for case in cases.values()]
            results = runner.call_author_functions(STEPS_FILE, calls)
        if data_functions := sorted({plot.data for plot in teaching.plots if plot.data}):
            data_results = runner.call_author_functions(
                STEPS_FILE, [CallRequest.from_values(name, []) for name in data_functions]
            )
            data = {
                name: _build_named_values(runner, {}, returned_value)
                for name, returned_value in zip(data_functions, data_results, strict=True)
            }
    examples = {
        name: Example(
            _build_named_values(
                runner, build_input_fields(case.input_names, case.inputs), returned_value
            ),
            case.display_values[1],
        )
        for (name, case), returned_value in zip(cases.items(), results, strict=True)
    }
    return LessonValues(examples, data)


def _build_named_values(runner: Runner, fields: dict[str, Any], step_values: Any) -> NamedValues:
    if not isinstance(step_values, dict):
        actual = format_brief(step_values)
        message = f"each function must return a dict from names to values, not {actual}"
        raise SpecError([runner.build_problem(STEPS_FILE, 1, message)])
    values: NamedValues = {}
    for name, value in (fields | step_values).items():
        value = value.values if isinstance(value, Series) else unbox_scalar(value)
        value = value.tolist() if is_array(value) else value
        is_column = isinstance(value, list | tuple)
        values[str(name)] = (
            [_convert_to_cell(item) for item in value] if is_column else _convert_to_cell(value)
        )
    return values


def _convert_to_cell(value: Any) -> CellValue:
    value = unbox_scalar(value)
    is_in_range = not isinstance(value, int) or abs(value) < 2**63  # a limit of the cache format
    return value if is_in_range and isinstance(value, CellValue) else format_brief(value)


def _validate_values(challenge: Challenge, lesson_values: LessonValues) -> LessonValues:
    if problems := list(_find_problems(challenge, load_teaching(challenge), lesson_values)):
        raise SpecError(problems)
    return lesson_values


def _find_problems(
    challenge: Challenge, teaching: Teaching, lesson_values: LessonValues
) -> Iterator[Problem]:
    examples = [example.values for example in lesson_values.examples.values()]
    for values in examples:
        for index, step in enumerate(teaching.steps):
            if reason := _validate_columns(step.show, values):
                yield build_teaching_problem(challenge, reason, "steps", index, "show")
        for index, group in enumerate(teaching.same_length or []):
            if reason := _validate_columns(group, values):
                yield build_teaching_problem(challenge, reason, "same_length", index)
    for index, plot in enumerate(teaching.plots):
        datasets = [lesson_values.data.get(plot.data, {})] if plot.data else examples or [{}]
        for dataset in datasets:
            if reason := _validate_plot(plot, dataset):
                yield build_teaching_problem(challenge, reason, "plots", index)


def _validate_columns(names: list[str], values: NamedValues) -> str:
    """Return why `names` cannot be shown in one table, or "" if they can."""
    for name in names:
        if name not in values:
            return format_unknown_name("value", name, values)
    columns = {name: len(value) for name in names if isinstance(value := values[name], list)}
    return f"{', '.join(columns)} differ in length" if len(set(columns.values())) > 1 else ""


def _validate_plot(plot: Plot, values: NamedValues) -> str:
    if not values:
        return f"this plot needs {STEPS_FILE if plot.data else 'a visible case'} for its values"
    for panel in plot.panels:
        layers = [panel.points, panel.line, panel.histogram and (panel.histogram,)]
        for names in filter(None, layers):
            if reason := _validate_columns(list(names), values):
                return reason
            y_values = values[names[-1]]
            if not isinstance(y_values, list) or any(isinstance(item, str) for item in y_values):
                return f"{names[-1]} is not a list of numbers"
            if not isinstance(values[names[0]], list):
                return f"{names[0]} is not a list"
    return ""


def build_handout_files(challenge: Challenge, grader: Grader) -> dict[str, bytes]:
    """Return the lesson files of a handout. Raises SpecError if one is invalid."""
    teaching = load_teaching(challenge)
    names = [LESSON_FILE, TEACHING_FILE, *find_image_files(challenge)]
    files = {name: challenge.files[name] for name in names if name in challenge.files}
    if not teaching.steps and not teaching.plots:
        return files
    # steps.py may return more than its author chose to show.
    displayed_names = {name for step in teaching.steps for name in step.show}
    displayed_names.update(*teaching.same_length or ())
    for panel in (panel for plot in teaching.plots for panel in plot.panels):
        displayed_names.update(
            panel.points or (), panel.line or (), filter(None, [panel.histogram])
        )

    def filter_displayed(values: NamedValues) -> NamedValues:
        return {name: value for name, value in values.items() if name in displayed_names}

    lesson_values = get_lesson_values(challenge, grader)
    frozen_values = LessonValues(
        {
            name: Example(filter_displayed(example.values), example.result)
            for name, example in lesson_values.examples.items()
        },
        {name: filter_displayed(values) for name, values in lesson_values.data.items()},
    )
    return files | {FROZEN_FILE: msgspec.json.encode(frozen_values)}
