"""Serialize a resolved case as an entry of `cases:`, with literal inputs."""

from typing import Any

import msgspec

from judge.grading.call_cases import get_method_calls
from judge.grading.suite import ResolvedCase
from judge.spec.model import Challenge, Options
from judge.spec.tags import Tagged
from judge.spec.yaml_writer import to_yaml_value


def serialize_options(options: Options) -> dict[str, Any]:
    values = {key: getattr(options, key) for key in Options.__struct_fields__}
    return {key: msgspec.to_builtins(value) for key, value in values.items() if value is not None}


def build_case_entry(challenge: Challenge, resolved_case: ResolvedCase) -> dict[str, Any]:
    """Build an entry without `expect`, so that the reference supplies the expected value."""
    case = challenge.spec.cases[resolved_case.case_index]
    inputs = [
        (name, _serialize_argument(value, resolved_case.settings.arguments.get(name, "any")))
        for name, value in zip(resolved_case.input_names, resolved_case.inputs, strict=True)
    ]
    positional_count = len(inputs) - len(resolved_case.extras.get("keywords", ()))
    args = dict(inputs[:positional_count])
    calls = [
        _omit_empty(
            call=method_call.call,
            get=method_call.get,
            args=values,
            kwargs=call_kwargs,
            raises=method_call.raises,
        )
        for method_call, (_, _, values, call_kwargs) in zip(
            get_method_calls(challenge, resolved_case),
            resolved_case.extras.get("calls", ()),
            strict=True,
        )
    ]
    return {"name": resolved_case.name, **serialize_options(case)} | _omit_empty(
        args=list(args.values()) if "argument 1" in args else args,
        kwargs=dict(inputs[positional_count:]),
        calls=calls,
        raises=case.raises,
        message=case.message,
        prints=resolved_case.expected_output is not None,
    )


def _omit_empty(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}


def _serialize_argument(value: Any, declared_type: str) -> Any:
    """Serialize `value`, with a tag only if its type differs from `declared_type`."""
    serialized = to_yaml_value(value)
    if isinstance(serialized, Tagged):
        return serialized.value if serialized.tag == declared_type else serialized
    needs_tag = isinstance(value, list | dict) and declared_type not in (
        "any",
        type(value).__name__,
    )
    return Tagged("any", serialized) if needs_tag else serialized
