"""Match the items of two collections one to one, in any order, within a tolerance.

Closeness is not transitive, so neither hashing nor sorting is sufficient. Items are grouped by
their exactly compared parts, the groups are split at gaps wider than the tolerance, and only the
remaining ambiguous clusters need bipartite matching.
"""

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from judge.comparison.criteria import Comparator, Criteria, Difference
from judge.comparison.display import format_brief, format_count
from judge.comparison.keys import get_entries
from judge.comparison.numbers import convert_to_arrays, find_mismatches
from judge.comparison.value_types import (
    SCALARS,
    classify_value,
    get_items,
    is_array,
    normalize_key,
    unbox_scalar,
)

STEPS_PER_ITEM, BASE_STEPS = 50, 100_000  # comparisons that one search may make
NUMBER_PLACEHOLDER = object()


class UnorderedItem(NamedTuple):
    numbers: list[float]
    value: Any


def compare_unordered(
    actual: Sequence[Any],
    expected: Sequence[Any],
    criteria: Criteria,
    compare: Comparator,
    noun: str,
) -> Difference | None:
    if len(actual) != len(expected):
        return Difference(
            "shape", f"expected {format_count(len(expected), noun)}, got {len(actual):,}"
        )
    criteria = criteria.require_order()
    if compare(actual, expected, criteria) is None:
        return None
    unmatched = _find_unmatched(actual, expected, criteria, compare)
    if not unmatched:
        return None
    return Difference(
        "value", f"in any order, no {noun} matches the expected {format_brief(unmatched[0])}"
    )


def _find_unmatched(
    actual: Any, expected: Any, criteria: Criteria, compare: Comparator
) -> list[Any]:
    """Return a list of one unmatched expected item, or an empty list if all are matched."""
    arrays = convert_to_arrays(actual, expected)
    if arrays and all(array.ndim == 1 and array.dtype.kind != "c" for array in arrays):
        actual_items, expected_items = (array[array.argsort()] for array in arrays)
        mismatches = find_mismatches(actual_items, expected_items, criteria)
        if not mismatches.size:
            return []
        # Where actual is larger, that expected value is missing; otherwise a later one is.
        omitted_indexes = mismatches[~(actual_items[mismatches] < expected_items[mismatches])]
        return [expected_items[omitted_indexes[0] if omitted_indexes.size else mismatches[-1]]]

    groups: dict[Any, tuple[list[UnorderedItem], list[UnorderedItem]]] = {}
    max_length = 0
    # Complex numbers have no order, but close ones have close magnitudes.
    get_coordinate = (
        abs if any(type(token) is complex for token in _iter_tokens(expected)) else _get_real_part
    )
    for value in get_items(expected):
        signature, item = _compute_signature(value, None, get_coordinate)
        groups.setdefault(signature, ([], []))[1].append(item)
        max_length = max(max_length, len(signature))
    for value in get_items(actual):
        signature, item = _compute_signature(value, max_length + 1, get_coordinate)
        if signature in groups:
            groups[signature][0].append(item)
    get_radius = _build_radius_function(criteria)
    deficient_groups = [group for group in groups.values() if len(group[0]) < len(group[1])]
    for group in deficient_groups[:1] or groups.values():
        for actual_items, expected_items in _split_clusters(*group, get_radius):
            if unmatched := _match_cluster(
                actual_items,
                expected_items,
                get_radius,
                lambda left, right: not compare(left, right, criteria),
            ):
                return [unmatched.value]
    return []


def _get_real_part(number: complex) -> float:
    return number.real


def _compute_signature(
    value: Any, limit: int | None, get_coordinate: Callable[[Any], float]
) -> tuple[tuple[Any, ...], UnorderedItem]:
    """Split `value` into a signature, compared exactly, and numbers, compared with tolerance."""
    tokens = list(islice(_iter_tokens(value), limit))
    signature = tuple(token if type(token) is tuple else NUMBER_PLACEHOLDER for token in tokens)
    return signature, UnorderedItem(
        [get_coordinate(token) for token in tokens if type(token) is not tuple], value
    )


def _iter_tokens(value: Any) -> Iterator[Any]:
    """Flatten `value`: yield finite numbers unchanged and all other parts as tuples."""
    category = classify_value(value := unbox_scalar(value))
    if category == "number":
        is_finite = abs(value.real) < 1e300 and abs(value.imag) < 1e300
        yield value if is_finite else ("huge", value != value)
    elif category in SCALARS:
        yield (category, normalize_key(value))
    elif category == "sequence":
        yield (category, len(value))
        for item in value if not is_array(value) or value.size else ():
            yield from _iter_tokens(item)
    elif category == "set":
        tokens = [token for member in value for token in _iter_tokens(member)]
        yield (category, frozenset(token for token in tokens if type(token) is tuple))
        yield from sorted(abs(token) for token in tokens if type(token) is not tuple)
    elif (entries := get_entries(value)) is not None:
        for key, item in sorted(
            zip(*entries, strict=True), key=lambda pair: format_brief(normalize_key(pair[0]))
        ):
            yield ("key", normalize_key(key))
            yield from _iter_tokens(item)
    else:
        yield (category,)


def _build_radius_function(criteria: Criteria) -> Callable[[float], float]:
    """Return a function that bounds the distance from a number to its match, for all keys."""
    rtol, atol, pending = criteria.rtol, criteria.atol, [criteria.tolerance]
    for tolerance in pending:
        rtol, atol = max(rtol, tolerance.rtol or 0), max(atol, tolerance.atol or 0)
        pending.extend(tolerance.keys.values())
    return lambda number: 2 * (atol + rtol * abs(number))  # doubled to allow for rounding


def _split_clusters(
    actual: list[UnorderedItem], expected: list[UnorderedItem], get_radius: Callable[[float], float]
) -> list[tuple[list[UnorderedItem], list[UnorderedItem]]]:
    """Split both lists along each coordinate, at gaps that no matching pair can span."""
    clusters = [(actual, expected)]
    for axis in range(len(expected[0].numbers)):
        refined_clusters = []
        for actual_items, expected_items in clusters:
            if len(expected_items) == 1:
                refined_clusters.append((actual_items, expected_items))
                continue
            actual_items = sorted(actual_items, key=lambda item: item.numbers[axis])
            expected_items = sorted(expected_items, key=lambda item: item.numbers[axis])
            coordinates = [item.numbers[axis] for item in actual_items]
            start = actual_start = 0
            for end in range(1, len(expected_items)):
                low, high = expected_items[end - 1].numbers[axis], expected_items[end].numbers[axis]
                if (upper_bound := low + get_radius(low)) < high - get_radius(high):
                    split_index = bisect_right(coordinates, upper_bound, actual_start)
                    refined_clusters.append(
                        (actual_items[actual_start:split_index], expected_items[start:end])
                    )
                    start, actual_start = end, split_index
            refined_clusters.append((actual_items[actual_start:], expected_items[start:]))
        clusters = refined_clusters
    return clusters


def _match_cluster(
    actual: list[UnorderedItem],
    expected: list[UnorderedItem],
    get_radius: Callable[[float], float],
    is_match: Callable[[Any, Any], bool],
) -> UnorderedItem | None:
    """Pair in sorted order, then search for augmenting paths. Return an unmatched item, if any."""
    actual, expected = (
        sorted(items, key=lambda item: item.numbers) for items in (actual, expected)
    )
    pairs = enumerate(zip(actual, expected, strict=False))
    expected_by_actual = {
        index: index for index, (left, right) in pairs if is_match(left.value, right.value)
    }
    if len(expected_by_actual) == len(expected):
        return None
    actual_by_expected = dict(expected_by_actual)
    remaining_steps = BASE_STEPS + STEPS_PER_ITEM * len(expected)
    coordinates = [item.numbers[0] if item.numbers else 0 for item in actual]

    def list_candidates(item: UnorderedItem) -> list[int]:
        centre, radius = (item.numbers[0], get_radius(item.numbers[0])) if item.numbers else (0, 0)
        middle = bisect_left(coordinates, centre)
        nearby_indexes = range(
            bisect_left(coordinates, centre - radius), bisect_right(coordinates, centre + radius)
        )
        return sorted(
            nearby_indexes, key=lambda index: (index in expected_by_actual, abs(index - middle))
        )

    for start in [index for index in range(len(expected)) if index not in actual_by_expected]:
        predecessors: dict[int, int] = {}
        queue, free_index = deque([start]), None
        while queue and free_index is None and remaining_steps > 0:
            expected_index = queue.popleft()
            for actual_index in list_candidates(expected[expected_index]):
                remaining_steps -= 1
                if actual_index not in predecessors and is_match(
                    actual[actual_index].value, expected[expected_index].value
                ):
                    predecessors[actual_index] = expected_index
                    if actual_index not in expected_by_actual:
                        free_index = actual_index
                        break
                    queue.append(expected_by_actual[actual_index])
        if free_index is None:
            return expected[start]
        while free_index is not None:
            expected_index = expected_by_actual[free_index] = predecessors[free_index]
            actual_by_expected[expected_index], free_index = (
                free_index,
                actual_by_expected.get(expected_index),
            )
    return None
