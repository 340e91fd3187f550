"""Merge a case's options with the challenge's and the defaults."""

import re
from typing import TypeVar

from msgspec import UNSET
from msgspec.structs import replace

from judge.spec.model import (
    Case,
    CaseType,
    Limits,
    Options,
    Rules,
    Settings,
    Spec,
    Statistical,
    Tolerance,
)

T = TypeVar("T")
TIMED_TYPES = ("call", "expression", "program")  # those that `limits.relative` applies to
_TIME_UNITS = {"": 1, "ms": 0.001, "s": 1, "sec": 1, "second": 1, "seconds": 1, "min": 60}
_MEMORY_UNITS = {
    f"{prefix}{suffix}": 1024**power
    for power, prefix in enumerate("kmg", 1)
    for suffix in ("", "b", "ib")
}


def parse_seconds(time: float | str) -> float:
    amount = _parse_quantity(time, _TIME_UNITS)
    if not 0.001 <= amount <= 3600:
        raise ValueError(f"'{time}' is not a time from 1ms to 60min, such as 2s or 500ms")
    return amount


def parse_memory_bytes(memory: int | str) -> int:
    amount = _parse_quantity(memory, {"": 1, **_MEMORY_UNITS})
    if not 2**20 <= amount <= 2**36:
        raise ValueError(f"'{memory}' is not a size from 1MB to 64GB, such as 256MB")
    return int(amount)


def _parse_quantity(quantity: float | str, units: dict[str, float]) -> float:
    """Convert `quantity` to the base unit of `units`. Return 0 if it is invalid."""
    match = re.fullmatch(r"(\d+(?:\.\d*)?|\.\d+) *([a-z]*)", str(quantity).strip().lower())
    return float(match[1]) * units.get(match[2], 0) if match else 0


def _resolve_option(case_value: T | None, spec_value: T | None, default: T) -> T:
    if case_value is not None:
        return case_value
    return default if spec_value is None else spec_value


def get_argument_types(spec: Spec, case: Options) -> dict[str, str]:
    return _resolve_option(case.arguments, spec.arguments, {})


def get_case_type(spec: Spec, case: Case) -> CaseType:
    """Return the type that the keys select. `prints` with no function to call is a program."""
    for case_type in case.get_type_keys():
        return case_type
    has_call = case.function or spec.function or case.args is not None or case.generate
    return "call" if has_call or case.prints is UNSET else "program"


def resolve_rules(spec: Spec, question_id: str) -> Rules:
    """Combine the challenge's rules with those of the question, if it has any."""
    question = spec.questions.get(question_id)
    if question is None or question.rules is None:
        return spec.rules
    return Rules(
        no_loops=spec.rules.no_loops or question.rules.no_loops,
        ban=list(dict.fromkeys([*spec.rules.ban, *question.rules.ban])),
    )


def resolve_run_limits(spec: Spec) -> tuple[float | None, int | None]:
    """Return the top-level code's CPU seconds and bytes; None where the spec sets no limit."""
    limits = spec.limits or Limits()
    return (
        None if limits.run_time is None else parse_seconds(limits.run_time),
        None if limits.run_memory is None else parse_memory_bytes(limits.run_memory),
    )


def resolve_statistical(case: Case) -> Statistical | None:
    if isinstance(case.statistical, str):
        return Statistical(method=case.statistical)
    return case.statistical


def resolve_settings(spec: Spec, case: Case) -> Settings:
    case_type, statistical = get_case_type(spec, case), resolve_statistical(case)
    case_tolerance, spec_tolerance = case.tolerance or Tolerance(), spec.tolerance or Tolerance()
    case_limits, spec_limits = case.limits or Limits(), spec.limits or Limits()
    return Settings(
        type=case_type,
        question=case.question or "",
        function=(case.function or spec.function) if case_type == "call" else "",
        arguments=get_argument_types(spec, case) if case_type == "call" else {},
        tolerance=Tolerance(
            rtol=_resolve_option(case_tolerance.rtol, spec_tolerance.rtol, None),
            atol=_resolve_option(case_tolerance.atol, spec_tolerance.atol, None),
            keys=spec_tolerance.keys | case_tolerance.keys,
        ),
        cpu_seconds=parse_seconds(case_limits.time or spec_limits.time or "2s"),
        memory_bytes=parse_memory_bytes(case_limits.memory or spec_limits.memory or "256MB"),
        relative=(case_limits.relative or spec_limits.relative)
        if case_type in TIMED_TYPES
        else None,
        per_key=(case.credit or spec.credit) == "per-key",
        keep_inputs=_resolve_option(case.keep_inputs, spec.keep_inputs, False),
        any_order=(case.order or spec.order) == "any",
        checker=_resolve_option(case.checker, spec.checker, None) or None,
        figure=tuple(case.figure or spec.figure or (["data"] if case.drawn else [])),
        statistical=statistical and replace(statistical, observations=None),
        output=case.output or spec.output or "tokens",
        prompts=_resolve_option(case.prompts, spec.prompts, False),
        ignore_case=_resolve_option(case.ignore_case, spec.ignore_case, False),
        equality=case.equality or spec.equality or "default",
    )
