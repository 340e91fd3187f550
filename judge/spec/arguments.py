"""Convert literal or generated arguments into the values that are sent to a sandbox."""

from typing import Any, NamedTuple

from judge.spec.converters import convert_to_type
from judge.spec.model import Challenge, Settings
from judge.spec.notebook_source import get_python_source
from judge.spec.python_source import get_parameters
from judge.spec.strict_yaml import format_unknown_name
from judge.spec.tags import Tagged
from judge.spec.value_archive import is_archive_reference


class Arguments(NamedTuple):
    names: list[str]  # parallel to args
    args: list[Any]
    kwargs: dict[str, Any]


def resolve_tags(challenge: Challenge, raw_value: Any) -> Any:
    """Convert every Tagged value in `raw_value` to its type. Raises ValueError."""
    if isinstance(raw_value, Tagged):
        return convert_to_type(
            raw_value.tag, resolve_tags(challenge, raw_value.value), challenge.files
        )
    if isinstance(raw_value, list):
        if {int, float}.issuperset(map(type, raw_value)):  # a draw may have a million numbers
            return raw_value.copy()
        return [resolve_tags(challenge, item) for item in raw_value]
    if isinstance(raw_value, tuple):
        return tuple(resolve_tags(challenge, item) for item in raw_value)
    if isinstance(raw_value, dict):
        try:
            return {
                resolve_tags(challenge, key): resolve_tags(challenge, item)
                for key, item in raw_value.items()
            }
        except TypeError as error:
            raise ValueError(f"invalid mapping key: {error}") from None
    return raw_value


def build_arguments(
    challenge: Challenge, settings: Settings, args: Any, kwargs: dict[str, Any]
) -> Arguments:
    """Convert `args` and `kwargs` to their declared types. Raises ValueError.

    `args` is a dict by name, a list or tuple, or a generator's single return value.
    """
    argument_types = settings.arguments
    source = get_python_source(challenge.files, challenge.starter_file) or get_python_source(
        challenge.files, challenge.reference_file
    )
    parameter_names = [
        name for name in get_parameters(source, settings.function) if name not in kwargs
    ]
    args_by_name = _map_args_to_names(
        [] if args is None else args, list(argument_types), parameter_names
    )

    def convert_argument(name: str, raw_value: Any) -> Any:
        try:
            value = resolve_tags(challenge, raw_value)
            # An explicit tag overrides `arguments:`, and None is never converted.
            # A value in a handout's archive was converted before it was stored.
            is_final = isinstance(raw_value, Tagged) and (
                raw_value.tag != "file" or is_archive_reference(raw_value.value)
            )
            if value is None or is_final:
                return value
            return convert_to_type(argument_types.get(name, "any"), value, challenge.files)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None

    names = []
    for name in argument_types or args_by_name:
        if name not in args_by_name:  # arguments after an omitted one must be passed by keyword
            break
        names.append(name)
    keyword_args = {
        name: value for name, value in args_by_name.items() if name not in names
    } | kwargs
    return Arguments(
        names,
        [convert_argument(name, args_by_name[name]) for name in names],
        {name: convert_argument(name, value) for name, value in keyword_args.items()},
    )


def _map_args_to_names(args: Any, names: list[str], parameter_names: list[str]) -> dict[str, Any]:
    """Map argument names to values. `parameter_names` is the fallback for `names`."""
    if isinstance(args, dict):
        for name in args:
            if not isinstance(name, str) or (names and name not in names):
                raise ValueError(format_unknown_name("argument", name, names))
        return args
    values = args if isinstance(args, list | tuple) else [args]
    if names and len(values) > len(names):
        raise ValueError(f"{len(values)} values, but 'arguments' names {', '.join(names)}")
    if not names:
        numbered_names = [f"argument {index + 1}" for index in range(len(values))]
        names = parameter_names if len(parameter_names) >= len(values) else numbered_names
    return dict(zip(names, values, strict=False))
