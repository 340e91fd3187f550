"""Convert YAML to any msgspec type, reporting every problem with its line number.

msgspec stops at the first error and has no line numbers, so this module traverses containers and
calls msgspec on one value at a time.
"""

from collections.abc import Iterable
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, cast, get_args, get_origin

import msgspec
from msgspec import Struct

from judge.errors import Problem, SpecError
from judge.spec.tags import VALUE_TYPES, Tagged
from judge.spec.yaml_tree import Node, parse_yaml, resolve_scalar
from judge.text import escape_control_characters

T = TypeVar("T")
_INVALID = object()  # sentinel for a value whose problem has been reported
_TYPE_DESCRIPTIONS = {
    "`object`": "keys and values",
    "`array`": "a list",
    "`str`": "text",
    "`int`": "a whole number",
    "`float`": "a number",
    "`bool`": "true or false",
    "`null`": "nothing",
}


def read_yaml(data: bytes, file: str, type: type[T]) -> T:
    return convert_node(parse_yaml(data, file), file, type)


def convert_node(root: Node, file: str, type: type[T]) -> T:
    converter = NodeConverter(file)
    value = converter.convert_typed(root, type, "the file")
    if converter.problems:
        raise SpecError(converter.problems)
    return cast(T, value)


def format_unknown_name(category: str, name: object, choices: Iterable[str]) -> str:
    """Format the error for a `name` that is not in `choices`, suggesting the closest match."""
    from difflib import get_close_matches

    choices_by_lowercase = {choice.lower(): choice for choice in choices}
    prefix = f"unknown {category} '{escape_control_characters(str(name)[:60])}'"
    if matches := get_close_matches(str(name)[:60].lower(), choices_by_lowercase, 1):
        return f"{prefix}; did you mean '{choices_by_lowercase[matches[0]]}'?"
    return (
        f"{prefix}; choose from {', '.join(choices_by_lowercase.values())}"
        if choices_by_lowercase
        else prefix
    )


class NodeConverter:
    def __init__(self, file: str) -> None:
        self.file = file
        self.problems: list[Problem] = []

    def report_problem(self, node: Node, message: str) -> object:
        self.problems.append(Problem(self.file, node.line, escape_control_characters(message)))
        return _INVALID

    def convert_typed(self, node: Node, annotation: Any, label: str) -> Any:
        if annotation is Any:
            return self.convert_untyped(node)
        problem_count = len(self.problems)
        value = self.convert_children(node, _get_union_members(annotation), label)
        if len(self.problems) > problem_count:
            return _INVALID
        try:
            return msgspec.convert(value, annotation)
        except msgspec.ValidationError as error:
            # `name: 1.10` and `seed: 0123` are text, exactly as typed.
            if (
                node.is_scalar
                and str in _get_union_members(annotation)
                and isinstance(value, int | float)
            ):
                return self.convert_typed(Node(node.line, node.text), annotation, label)
            return self.report_problem(
                node, f"{label}: {_format_validation_error(error, value, annotation)}"
            )

    def convert_children(self, node: Node, members: list[Any], label: str) -> Any:
        """Convert the children of `node` according to the matching type in `members`."""
        for member in [] if node.tag else members:
            origin, type_args = get_origin(member), get_args(member)
            if node.pairs is not None and isinstance(member, type) and issubclass(member, Struct):
                if not member.__struct_config__.tag:
                    return self.convert_fields(node, member)
            elif node.pairs is not None and origin is dict:
                return self.convert_mapping(node, *type_args)
            elif node.items is not None and (origin in (list, set, frozenset) or ... in type_args):
                return [self.convert_typed(item, type_args[0], label) for item in node.items]
        return self.convert_untyped(node)

    def convert_fields(self, node: Node, struct: type[Struct]) -> dict[str, Any]:
        fields, values = _get_struct_fields(struct), dict[str, Any]()
        for key, value in node.pairs or ():
            if key.text in values:
                self.report_problem(key, f"the key '{key.text}' is repeated")
            elif key.text in fields:
                values[key.text] = self.convert_typed(value, fields[key.text].type, key.text)
            else:
                self.report_problem(key, format_unknown_name("key", key.text, fields))
        for name, field in fields.items():
            if field.required and name not in values:
                self.report_problem(node, f"the key '{name}' is missing")
        return values

    def convert_mapping(self, node: Node, key_type: Any, value_type: Any) -> dict[Any, Any]:
        values = {}
        for key, value in node.pairs or ():
            name = self.convert_typed(key, key_type, "a key")
            name = tuple(name) if isinstance(name, list) else name
            try:
                if name in values and name is not _INVALID:
                    self.report_problem(key, f"the key '{key.text}' is repeated")
                values[name] = self.convert_typed(value, value_type, key.text)
            except TypeError:
                self.report_problem(key, "this cannot be a key; quote it if it is text")
        return values

    def convert_untyped(self, node: Node) -> Any:
        value: Any = node.text
        type_name = node.tag.removeprefix("tag:yaml.org,2002:").lstrip("!")
        if node.items is not None:
            value = [self.convert_untyped(item) for item in node.items]
        elif node.pairs is not None:
            value = self.convert_mapping(node, Any, Any)
        elif node.is_unquoted and type_name not in ("str", "bytes"):
            try:
                value = resolve_scalar(node.text)
            except ValueError:
                return self.report_problem(
                    node, "this integer is too long: write it in hexadecimal"
                )
        if not type_name or (type_name == "str" and node.is_scalar):
            return value
        if type_name not in VALUE_TYPES:
            return self.report_problem(
                node,
                format_unknown_name("tag", f"!{type_name}", (f"!{name}" for name in VALUE_TYPES)),
            )
        return Tagged(type_name, value)


@cache
def _get_struct_fields(struct: type[Struct]) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.encode_name: field for field in msgspec.structs.fields(struct)}


def _get_union_members(annotation: Any) -> list[Any]:
    """Return the members of the union `annotation`, without None or constraints."""
    if get_origin(annotation) is Annotated:
        return _get_union_members(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [member for part in get_args(annotation) for member in _get_union_members(part)]
    return [] if annotation is NoneType else [annotation]


def _format_validation_error(error: msgspec.ValidationError, value: Any, annotation: Any) -> str:
    choices = [
        str(choice)
        for member in _get_union_members(annotation)
        if get_origin(member) is Literal
        for choice in get_args(member)
    ]
    if choices:
        return format_unknown_name("value", value, choices)
    reason = str(error).replace(" | null", "").replace(" | ", "` or `")
    if "matching regex" in reason:
        return f"'{str(value)[:60]}' is not a valid name here"
    for type_name, description in _TYPE_DESCRIPTIONS.items():
        reason = reason.replace(type_name, description)
    return reason[0].lower() + reason[1:]
