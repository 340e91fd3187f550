"""New inputs made from a function's given inputs, within the preconditions that those suggest.

Removing an item keeps a sequence sorted and distinct. Three further properties are kept if every
given input has them: a minimum length, an integer that is at most a sequence's length, and a
scalar that occurs in a sequence.
"""

from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import Any

from judge.comparison.value_types import is_array

Inputs = list[Any]
MAX_ITEMS = 200  # longer sequences are only halved


class InputDomain:
    """`given_inputs` are those of one function, all with the same number of arguments."""

    def __init__(self, given_inputs: Sequence[Inputs]) -> None:
        columns = list(zip(*given_inputs, strict=True))
        self._columns = columns
        self._min_lengths = {
            index: min(map(len, column))
            for index, column in enumerate(columns)
            if all(map(_is_sequence, column))
        }
        self._relations = [
            (relation, first, second)
            for first, second in permutations(range(len(columns)), 2)
            for relation in (_has_same_length, _is_within_length, _is_member)
            if second in self._min_lengths
            and all(relation(inputs[first], inputs[second]) for inputs in given_inputs)
        ]

    def is_valid(self, inputs: Inputs) -> bool:
        return all(
            len(inputs[index]) >= length for index, length in self._min_lengths.items()
        ) and all(relation(inputs[a], inputs[b]) for relation, a, b in self._relations)

    def iter_reductions(self, inputs: Inputs) -> Iterator[Inputs]:
        """Yield valid inputs with part of a sequence removed, the largest removals first."""
        for index in self._min_lengths:
            linked = {
                index,
                *(a for r, a, b in self._relations if r is _has_same_length and b == index),
            }
            length = len(inputs[index])
            spans = [(0, length // 2), (length // 2, length)] if length > 2 else []
            spans += [(start, start + 1) for start in range(length if length <= MAX_ITEMS else 0)]
            for start, end in spans if index == min(linked) else ():
                reduced = [
                    _remove_span(value, start, end) if position in linked else value
                    for position, value in enumerate(inputs)
                ]
                if self.is_valid(reduced):
                    yield reduced

    def iter_recombinations(self, inputs: Inputs) -> Iterator[Inputs]:
        """Yield valid inputs with one scalar argument taken from another given input."""
        for index, column in enumerate(self._columns if len(inputs) > 1 else ()):
            for value in column[:20]:
                if isinstance(value, int | float | str) and type(value) is type(inputs[index]):
                    combined = [*inputs[:index], value, *inputs[index + 1 :]]
                    if self.is_valid(combined):
                        yield combined


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple | str) or is_array(value)


def _has_same_length(first: Any, second: Any) -> bool:
    return _is_sequence(first) and len(first) == len(second)


def _is_within_length(first: Any, second: Any) -> bool:
    return type(first) is int and 0 <= first <= len(second)


def _is_member(first: Any, second: Any) -> bool:
    if not isinstance(first, int | float | str) or is_array(second):
        return False
    if isinstance(second, str):
        return isinstance(first, str) and first in second
    return any(
        _is_member(first, item) if isinstance(item, list | tuple) else _is_same(first, item)
        for item in second
    )


def _is_same(scalar: Any, item: Any) -> bool:
    return type(item) is type(scalar) and bool(item == scalar)


def _remove_span(sequence: Any, start: int, end: int) -> Any:
    if is_array(sequence):
        return sequence[[*range(start), *range(end, len(sequence))]]
    return sequence[:start] + sequence[end:]
