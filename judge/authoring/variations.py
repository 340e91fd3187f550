"""Generate variations of case inputs, to run on a reference and its mutants."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from sandbox.wire.values import Series, Table

_STRING_TRANSFORMS: list[Callable[[str], str]] = [
    str.lower,
    str.upper,
    lambda text: f" {text} ",
    lambda text: f"{text} {text}",
    lambda text: text[::-1],
    lambda text: text[:1],
    lambda text: "",
]


def map_numbers(value: Any, transform: Callable[[Any], Any]) -> Any:
    """Apply the array function `transform` to every number and numeric array in `value`."""
    match value:
        case np.ndarray() if value.dtype.kind in "iuf":
            with np.errstate(all="ignore"):
                return np.asarray(transform(value)).astype(value.dtype)
        case bool():
            return value
        case float() | int() if abs(value) < 1e15:
            return map_numbers(np.array(value), transform).item()
        case list() | tuple():
            return type(value)(map_numbers(item, transform) for item in value)
        case dict():
            return {key: map_numbers(item, transform) for key, item in value.items()}
        case Series(index, values):
            return Series(index, map_numbers(values, transform))
        case Table(index, names, columns):
            return Table(index, names, map_numbers(columns, transform))
    return value


def map_strings(value: Any, transform: Callable[[str], str]) -> Any:
    match value:
        case str():
            return transform(value)
        case list() | tuple():
            return type(value)(map_strings(item, transform) for item in value)
        case dict():
            return {
                map_strings(key, transform): map_strings(item, transform)
                for key, item in value.items()
            }
    return value


def perturb_last_bit(value: Any) -> Any:
    """Change each float by one ULP. Equal floats change equally, which preserves ties."""

    def perturb_array(numbers: Any) -> Any:
        if numbers.dtype != np.float64:
            return numbers
        is_increment = numbers.view(np.uint64) % 7 % 2 == 0
        perturbed = np.nextafter(numbers, np.where(is_increment, np.inf, -np.inf))
        return np.where(np.isfinite(numbers) & (numbers != 0), perturbed, numbers)

    return map_numbers(value, perturb_array)


def generate_variations(
    inputs: list[Any], boundary_values: list[float], seed: int
) -> Iterator[list[Any]]:
    """`boundary_values` are numbers at which the reference may branch."""
    original_repr = repr(inputs)
    for string_transform in _STRING_TRANSFORMS:
        if repr(edited := map_strings(inputs, string_transform)) != original_repr:
            yield edited
    rng = np.random.default_rng(seed)
    transforms: list[Callable[[Any], Any]] = [
        lambda numbers: numbers + rng.integers(0, 6, numbers.shape),
        lambda numbers: rng.integers(-9, 10, numbers.shape),
        lambda numbers: rng.integers(0, 3, numbers.shape),
        lambda numbers: rng.uniform(0, 4, numbers.shape).round(1),
        lambda numbers: rng.choice(boundary_values or [0], numbers.shape),
    ]
    for base_inputs in (
        inputs,
        _resize_inputs(inputs, 1),
        _resize_inputs(inputs, 3),
        _resize_inputs(inputs, 4),
    ):
        for transform in transforms:
            yield map_numbers(base_inputs, transform)
            if (
                len(base_inputs) > 1
            ):  # also vary a single argument, since the others may have constraints
                index = rng.integers(len(base_inputs))
                yield [
                    *base_inputs[:index],
                    map_numbers(base_inputs[index], transform),
                    *base_inputs[index + 1 :],
                ]
    for boundary_value in boundary_values:
        yield map_numbers(inputs, lambda numbers: np.full(numbers.shape, boundary_value))  # noqa: B023


def _resize_inputs(inputs: list[Any], length: int) -> list[Any]:
    def resize_value(value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.ndim and len(value):
            return value[np.arange(length) % len(value)]
        return (value * length)[:length] if isinstance(value, list) else value

    return [resize_value(value) for value in inputs]
