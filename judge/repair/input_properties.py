"""Find a property, in fixed wording, that separates a function's failing inputs from the rest."""

from collections.abc import Callable, Iterator, Sequence
from itertools import permutations
from typing import Any, NamedTuple

from judge.comparison.value_types import is_array

MIN_SAMPLE_COUNT = 3  # on each side, except for a property that only one value has
MAX_ITEMS = 1000


class Sample(NamedTuple):
    inputs: list[Any]
    has_failed: bool


class _Property(NamedTuple):
    text: str
    holds_for: Callable[[list[Any]], bool]
    min_failure_count: int = MIN_SAMPLE_COUNT


def describe_failing_inputs(
    names: Sequence[str], samples: Sequence[Sample], visible_failure: list[Any]
) -> str:
    """Return a clause such as "only when values is empty" that is true of all `samples`, or "".

    Some passing samples lack the property, and it holds for the inputs `visible_failure`.
    """
    failures = [sample.inputs for sample in samples if sample.has_failed]
    passes = [sample.inputs for sample in samples if not sample.has_failed]
    for text, holds_for, min_failure_count in _iter_properties(names):
        if not (holds_for(visible_failure) and all(map(holds_for, failures))):
            continue
        counterexample_count = sum(not holds_for(inputs) for inputs in passes)
        is_exact = counterexample_count == len(passes)
        if (
            len(failures) >= min_failure_count
            and counterexample_count >= MIN_SAMPLE_COUNT
            and (is_exact or min_failure_count == 1 or counterexample_count >= 0.8 * len(passes))
        ):
            return f"only when {text}"
    return ""


def _iter_properties(names: Sequence[str]) -> Iterator[_Property]:
    for text, test, min_failure_count in _ARGUMENT_PROPERTIES:
        for index, name in enumerate(names):
            yield _Property(f"{name} {text}", _bind_arguments(test, index), min_failure_count)
    for template, relation in _RELATIONS:
        for first, second in permutations(range(len(names)), 2):
            text = template.format(names[first], names[second])
            yield _Property(text, _bind_arguments(relation, first, second))


def _bind_arguments(test: Callable[..., bool], *indices: int) -> Callable[[list[Any]], bool]:
    return lambda inputs: test(*(inputs[index] for index in indices))


def _get_length(value: Any) -> int | None:
    is_sized = isinstance(value, list | tuple | str | dict | set)
    return len(value) if is_sized or (is_array(value) and value.ndim) else None


def _list_scalars(value: Any) -> list[Any]:
    """The items of a short sequence of numbers or strings. Empty for any other value."""
    if not isinstance(value, dict) and 0 < (_get_length(value) or 0) <= MAX_ITEMS:
        items = value.tolist() if is_array(value) else list(value)
        if all(isinstance(item, int | float | str) for item in items):
            return list(items)
    return []


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _list_numbers(value: Any) -> list[Any]:
    items = _list_scalars(value)
    return items if all(map(_is_number, items)) else []


def _has_repeated_item(value: Any) -> bool:
    return len(set(items := _list_scalars(value))) < len(items)


def _exceeds_items(number: Any, value: Any, sign: int) -> bool:
    items = _list_numbers(value)
    return _is_number(number) and bool(items) and all(sign * (number - x) > 0 for x in items)


_ARGUMENT_PROPERTIES: list[tuple[str, Callable[[Any], bool], int]] = [
    ("is empty", lambda value: _get_length(value) == 0, 1),
    ("is 0", lambda value: _is_number(value) and value == 0, 1),
    ("has one item", lambda value: _get_length(value) == 1, 2),
    ("is negative", lambda value: _is_number(value) and value < 0, 2),
    ("has a repeated item", _has_repeated_item, MIN_SAMPLE_COUNT),
    ("has a negative item", lambda value: min(_list_numbers(value) or [0]) < 0, MIN_SAMPLE_COUNT),
]
_RELATIONS: list[tuple[str, Callable[[Any, Any], bool]]] = [
    (
        "{} equals an item of {}",
        lambda item, value: isinstance(item, int | float | str) and item in _list_scalars(value),
    ),
    ("{} is greater than every item of {}", lambda number, value: _exceeds_items(number, value, 1)),
    ("{} is less than every item of {}", lambda number, value: _exceeds_items(number, value, -1)),
    (
        "{} equals {}",
        lambda first, second: _is_number(first) and _is_number(second) and first == second,
    ),
]
