"""Fill in the declared steps for one example. Values are rounded only here, for display."""

import math
from collections.abc import Mapping

from msgspec import Struct

from judge.errors import InputError
from judge.grading.grader import Grader
from judge.lessons.input_fields import apply_field_texts, build_input_fields, format_field_text
from judge.lessons.lesson import load_teaching
from judge.lessons.model import STEPS_FILE, CellValue, LessonStep, NamedValues, Teaching
from judge.lessons.parsing import MAX_VALUES
from judge.lessons.values import compute_custom_example, get_example_cases, get_lesson_values
from judge.spec.model import Challenge
from judge.spec.strict_yaml import format_unknown_name
from judge.text import escape_control_characters

DECIMAL_PLACES = 4


class InputField(Struct, frozen=True):
    name: str
    label: str
    text: str


class RenderedStep(Struct, frozen=True):
    """One step: a Markdown instruction, then a table and labelled scalars in plain text."""

    instruction: str
    header: list[str]
    rows: list[list[str]]
    scalars: list[tuple[str, str]]


class WorkedExample(Struct, frozen=True):
    example: str = ""  # the name of the selected visible case
    examples: list[str] = []
    fields: list[InputField] = []  # empty when custom inputs are not supported
    steps: list[RenderedStep] = []
    result: str = ""
    values: NamedValues = {}  # unrounded


def build_worked_example(
    challenge: Challenge,
    grader: Grader,
    example: str | None = None,
    field_texts: Mapping[str, str] | None = None,
) -> WorkedExample:
    """Compute the steps for the visible case `example`, by default the first.

    `field_texts` overrides the case's input fields by name.
    """
    teaching, examples = load_teaching(challenge), get_lesson_values(challenge, grader).examples
    if example and example not in examples:
        raise InputError("U" + format_unknown_name("example", example, examples)[1:])
    is_editable = examples and teaching.steps and STEPS_FILE in challenge.files
    if field_texts and not is_editable:
        raise InputError(f"{challenge.name} has no step code here, so it cannot use your values.")
    if not examples:
        return WorkedExample()
    name = example or next(iter(examples))
    selected_example, fields = examples[name], []
    if is_editable:
        case = get_example_cases(challenge, grader)[name]
        inputs = case.inputs
        if field_texts:
            inputs = apply_field_texts(teaching, case.input_names, inputs, field_texts)
            selected_example = compute_custom_example(grader.get_runner(challenge), case, inputs)
        texts = {
            key: format_field_text(value)
            for key, value in build_input_fields(case.input_names, inputs).items()
        }
        fields = [
            InputField(key, teaching.format_heading(key), text)
            for key, text in texts.items()
            if text is not None
        ]
    if teaching.steps:
        values = suppress_rounding_error(selected_example.values)
        steps = [_render_step(teaching, step, values) for step in teaching.steps]
    else:
        steps = [_render_arguments(selected_example.values)] if selected_example.values else []
    return WorkedExample(
        name, list(examples), fields, steps, selected_example.result, selected_example.values
    )


def format_rounded(value: CellValue) -> str:
    """Format with four decimal places, or four significant digits if very small or large."""
    if not isinstance(value, float):
        return "" if value is None else escape_control_characters(str(value))
    if math.isnan(value):
        return "undefined"
    if value == 0:
        return "0"
    if 0.01 <= abs(value) < 1e12:
        return f"{value:.{DECIMAL_PLACES}f}".rstrip("0").rstrip(".")
    return f"{value:.{DECIMAL_PLACES}g}"


def suppress_rounding_error(values: NamedValues) -> NamedValues:
    """Replace rounding error with 0 for display, so that a perfect fit shows no pattern."""
    noise_threshold = _estimate_rounding_error(values)

    def zero_if_negligible(cell: CellValue) -> CellValue:
        return 0.0 if isinstance(cell, float) and abs(cell) <= noise_threshold else cell

    return {
        name: list(map(zero_if_negligible, value))
        if isinstance(value, list)
        else zero_if_negligible(value)
        for name, value in values.items()
    }


def _estimate_rounding_error(values: NamedValues) -> float:
    """Estimate the floating-point error left by cancellation, as in 0.3 - 0.1 - 0.2."""
    magnitudes = [
        max((abs(item) for item in column if isinstance(item, float)), default=0)
        for column in values.values()
        if isinstance(column, list)
    ]
    magnitudes = [magnitude for magnitude in magnitudes if 0 < magnitude < math.inf]
    # The smallest column sets the scale, since another may hold squares or other units. One that
    # is negligible relative to the first column, an argument, is itself rounding error.
    return 1e-13 * min(
        (magnitude for magnitude in magnitudes if magnitude > 1e-11 * magnitudes[0]), default=0
    )


def _render_step(teaching: Teaching, step: LessonStep, values: NamedValues) -> RenderedStep:
    header, columns, scalars = [], [], []
    for name in step.show:
        value = values.get(name)
        if isinstance(value, list):
            header.append(teaching.format_heading(name))
            cells = [format_rounded(item) for item in value[:MAX_VALUES]]
            columns.append(cells + ["..."] * (len(value) > MAX_VALUES))
        else:
            text = f"{format_rounded(value)} {teaching.get_unit(name)}"
            scalars.append((teaching.get_label(name), text.rstrip()))
    return RenderedStep(
        step.say, header, [list(row) for row in zip(*columns, strict=False)], scalars
    )


def _render_arguments(values: NamedValues) -> RenderedStep:
    """Render the fallback step for a challenge that declares no steps."""

    def format_argument(value: CellValue | list[CellValue]) -> str:
        if not isinstance(value, list):
            return format_rounded(value)
        return f"[{', '.join(map(format_rounded, value[:12]))}{', ...' * (len(value) > 12)}]"

    return RenderedStep(
        "The arguments.", [], [], [(name, format_argument(value)) for name, value in values.items()]
    )
