"""Round generated inputs for calculation by hand, preserving their invariants."""

from collections.abc import Callable
from typing import Any

from judge.comparison.value_types import is_array
from sandbox.wire.values import Series, Table

MAX_DECIMALS = 6


def round_inputs(inputs: list[Any], decimals: int) -> list[Any] | None:
    """Round to at least `decimals` places, and more if an argument's invariants require it."""
    original_floats = [collect_floats(value) for value in inputs]
    for decimal_places in range(decimals, MAX_DECIMALS + 1):
        rounded_inputs = [
            _map_floats(
                value,
                lambda number, decimal_places=decimal_places: round(number, decimal_places) + 0.0,
            )
            for value in inputs
        ]
        if all(
            _compute_invariants(collect_floats(rounded)) == _compute_invariants(original)
            for rounded, original in zip(rounded_inputs, original_floats, strict=True)
        ):
            return rounded_inputs
    return None


def _compute_invariants(numbers: list[float]) -> tuple[Any, ...]:
    """Return properties that a task may guarantee: distinct, sign, below one, summing to one."""
    sign_flags = [
        (number > 0, number < 0, abs(number) == 1 and max(map(abs, numbers)) <= 1)
        for number in numbers
    ]
    return (
        len({number for number in numbers if number == number}),
        sign_flags,
        abs(sum(numbers) - 1) < 1e-9 < len(numbers) - 1,
    )


def collect_floats(value: Any) -> list[float]:
    floats: list[float] = []

    def record_float(number: float) -> float:
        floats.append(number)
        return number

    _map_floats(value, record_float)
    return floats


def _map_floats(value: Any, transform: Callable[..., float]) -> Any:
    if type(value) is float:
        return transform(value)
    if is_array(value) and value.dtype.kind == "f":
        transformed = value.copy()
        transformed.flat = [transform(number) for number in value.ravel().tolist()]
        return transformed
    match value:
        case list() | tuple():
            return type(value)(_map_floats(item, transform) for item in value)
        case dict():
            return {key: _map_floats(item, transform) for key, item in value.items()}
        case Series(index, values):
            return Series(index, _map_floats(values, transform))
        case Table(index, names, columns):
            return Table(index, names, _map_floats(columns, transform))
    return value
