"""A learner's own inputs for a run: the fields that a challenge offers, and their parsing.

Each form is based on one visible case, which supplies the types and any input that is left blank.
The text is parsed as a literal. Nothing in it is executed, and it cannot name a file.
"""

import ast
import shlex
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec.structs import replace

from judge.comparison.value_types import is_array
from judge.errors import InputError
from judge.grading.suite import ResolvedCase
from judge.spec.arguments import build_arguments
from judge.spec.converters import convert_to_type
from judge.spec.model import Challenge
from judge.spec.notebook_source import get_python_source
from judge.spec.parameters import draw_parameters, substitute_parameters
from judge.spec.python_source import get_parameters
from judge.spec.syntax_trees import parse_expression
from sandbox.wire.values import Series, Table

MAX_INPUT_CHARACTERS = 10_000  # summed over a form's fields
MAX_EXAMPLE_CHARACTERS = 400  # a longer example leaves its field blank
MAX_FIELD_COUNT = 60  # over all forms, which are sent together
_NAMED_NUMBERS = {"nan": float("nan"), "inf": float("inf")}
_TYPE_NAMES: dict[type, str] = {Table: "dataframe", Series: "series"}


class InputForm(NamedTuple):
    case_index: int  # in spec.cases
    function: str  # empty for a program
    examples: dict[str, str]  # each field's initial text, by name


def list_input_forms(challenge: Challenge, learner: str) -> list[InputForm]:
    """Return a form for the program and for each function with a visible case. Runs no code."""
    cases, case_indices = challenge.spec.cases, dict[str, int]()
    for index in sorted(
        range(len(cases)),
        key=lambda index: (bool(cases[index].raises), bool(cases[index].generate)),
    ):
        settings = challenge.settings[index]
        if settings.type in ("call", "program") and not cases[index].hidden:
            case_indices.setdefault(settings.function, index)
    forms, field_count = [], 0
    for function, index in case_indices.items():
        examples = (
            _build_call_examples(challenge, index)
            if function
            else _build_program_examples(challenge, index, learner)
        )
        field_count += len(examples)
        if examples and field_count <= MAX_FIELD_COUNT:
            forms.append(InputForm(index, function, examples))
    return forms


def apply_custom_inputs(case: ResolvedCase, texts: Mapping[str, str]) -> ResolvedCase:
    """Return `case` with the inputs that `texts` gives by name. Raises InputError."""
    if sum(map(len, texts.values())) > MAX_INPUT_CHARACTERS:
        raise InputError(f"Enter at most {MAX_INPUT_CHARACTERS:,} characters of input in total.")
    if case.type == "program":
        inputs = [texts.get("stdin", ""), _split_arguments(texts.get("argv", ""))]
    else:
        inputs = [
            _parse_argument(name, texts.get(name, ""), example, case.settings.arguments.get(name))
            for name, example in zip(case.input_names, case.inputs, strict=True)
        ]
    try:
        call = case.call.replace_inputs(inputs)
    except (ValueError, TypeError, OverflowError, RecursionError):
        raise InputError(
            "These inputs are nested too deeply, or have an unsupported type."
        ) from None
    return replace(case, call=call, settings=replace(case.settings, relative=None))


def _build_program_examples(challenge: Challenge, case_index: int, learner: str) -> dict[str, str]:
    case, parameters = challenge.spec.cases[case_index], draw_parameters(challenge, learner)
    stdin = substitute_parameters(case.stdin, parameters) if isinstance(case.stdin, str) else ""
    argv = shlex.join(substitute_parameters(text, parameters) for text in case.argv or ())
    return {"stdin": stdin if len(stdin) <= MAX_EXAMPLE_CHARACTERS else "", "argv": argv}


def _build_call_examples(challenge: Challenge, case_index: int) -> dict[str, str]:
    case, settings = challenge.spec.cases[case_index], challenge.settings[case_index]
    if case.generate:
        source = get_python_source(challenge.files, challenge.starter_file)
        return dict.fromkeys(settings.arguments or get_parameters(source, settings.function), "")
    arguments = build_arguments(challenge, settings, case.args, case.kwargs)
    values = dict(zip(arguments.names, arguments.args, strict=False)) | arguments.kwargs
    return {name: _format_literal(value) for name, value in values.items()}


def _format_literal(value: Any) -> str:
    """Return "" unless `value` has a short literal."""
    text = repr(_convert_to_builtin(value))
    if len(text) <= MAX_EXAMPLE_CHARACTERS:
        with suppress(ValueError):
            _parse_literal(text)
            return text
    return ""


def _convert_to_builtin(value: Any) -> Any:
    if isinstance(value, Table):
        return dict(zip(value.names, map(_convert_to_builtin, value.columns), strict=True))
    if isinstance(value, Series):
        items = _convert_to_builtin(value.values)
        has_labels = list(value.index) != list(range(len(items)))
        return {"index": value.index, "values": items} if has_labels else items
    return value.tolist() if hasattr(value, "tolist") else value


class _LiteralNormalizer(ast.NodeTransformer):
    """Rewrites `nan`, `np.inf`, `float("nan")` and `np.array(x)`, as learners paste them."""

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Constant(_NAMED_NUMBERS[node.id]) if node.id in _NAMED_NUMBERS else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        return self.visit_Name(ast.Name(node.attr))

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = getattr(node.func, "attr", getattr(node.func, "id", ""))
        if len(node.args) != 1 or node.keywords:
            return node
        if name in ("array", "Series", "DataFrame"):
            return ast.copy_location(self.visit(node.args[0]), node)  # type: ignore[no-any-return]
        if name == "float" and isinstance(node.args[0], ast.Constant):
            return ast.Constant(float(str(node.args[0].value)))
        return node


def _parse_literal(text: str) -> Any:
    """Raises ValueError."""
    try:
        return ast.literal_eval(_LiteralNormalizer().visit(parse_expression(text.strip())))
    except (SyntaxError, TypeError, MemoryError, RecursionError, OverflowError):
        raise ValueError("not a literal") from None


def _parse_argument(name: str, text: str, example: Any, declared_type: str | None) -> Any:
    # An unchanged field keeps what its literal omits, such as a table's index.
    if text.strip() in ("", _format_literal(example)):
        return example
    try:
        value = _parse_literal(text)
    except ValueError:
        raise InputError(
            f"{name} is not a Python literal. Write a value such as 2.5, 'text' in quotes, "
            "[1, 2] or {'a': 1}; variables and calculations are not accepted."
        ) from None
    if value is None:
        return None
    if declared_type in ("function", "file"):
        raise InputError(f"{name} is a {declared_type}, which cannot be typed. Leave it blank.")
    try:
        return convert_to_type(declared_type or _infer_type_name(example), value, {})
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None


def _infer_type_name(example: Any) -> str:
    if is_array(example):
        return "array" if example.dtype.kind not in "biu" else str(example.dtype)
    return _TYPE_NAMES.get(type(example), "any")


def _split_arguments(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InputError(f"The command-line arguments are invalid: {error}.") from None
