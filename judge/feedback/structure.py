"""Diagnose structural mistakes in return values: wrong shape, wrong keys or constant output."""

from collections.abc import Sequence
from typing import Any

from judge.comparison.keys import find_key_difference, pair_keys
from judge.comparison.value_types import classify_value, get_shape, is_array, unbox_scalar
from judge.feedback.evidence import FieldObservation
from judge.feedback.fields import MissingField, get_named_parts, is_same_projection
from judge.feedback.messages import Finding
from sandbox.wire import codec
from sandbox.wire.values import Opaque


def diagnose_shape(observations: Sequence[FieldObservation]) -> Finding | None:
    # An n by n array may exceed the response limit; the smaller cases then decide.
    mismatches = [
        observation
        for observation in observations
        if not (observation.is_correct or _is_oversize(observation.actual))
    ]
    if not mismatches or not all(
        {_classify_unboxed(observation.actual), _classify_unboxed(observation.expected)}
        <= {"number", "sequence"}
        for observation in mismatches
    ):
        return None
    shape_pairs = [
        (get_shape(observation.actual), get_shape(observation.expected))
        for observation in mismatches
    ]
    if all(len(expected) == 1 and actual == expected * 2 for actual, expected in shape_pairs):
        return Finding("shape", "broadcast")
    if all(actual == (*expected, 1) and expected for actual, expected in shape_pairs):
        return Finding("shape", "column")
    if all(expected and not actual for actual, expected in shape_pairs):
        return Finding("shape", "scalar")
    if all(actual and not expected for actual, expected in shape_pairs):
        return Finding(
            "shape", "wrapped" if all(actual == (1,) for actual, _ in shape_pairs) else "array"
        )
    if all(len(actual) != len(expected) for actual, expected in shape_pairs):
        return Finding("shape")
    if all(actual == expected[::-1] for actual, expected in shape_pairs) and any(
        actual != expected for actual, expected in shape_pairs
    ):
        return Finding("shape", "transposed")
    if len(set(shape_pairs)) > 2 and all(
        get_shape(observation.actual) == (1,) for observation in observations
    ):
        return Finding("shape", "one")
    # A length that is off by one in every case indicates a wrong range or slice.
    length_differences = {
        actual[0] - expected[0] if actual and expected else 0 for actual, expected in shape_pairs
    }
    if length_differences in ({1}, {-1}) and len(mismatches) == len(observations) > 2:
        return Finding("shape", "long" if length_differences == {1} else "short")
    return None


def _is_oversize(value: Any) -> bool:
    return isinstance(value, Opaque) and value.description.startswith("a value that is too")


def _classify_unboxed(value: Any) -> str:
    return classify_value(unbox_scalar(value))


def diagnose_keys(observations: Sequence[FieldObservation], has_fixed_keys: bool) -> Finding | None:
    """Diagnose wrong keys.

    `has_fixed_keys` is true if every case has the same keys, such as 'bias', and false if the keys
    are data, such as IDs.
    """
    problems: dict[str, bool] = {}  # message to whether a visible case has it
    for observation in observations:
        actual_parts, expected_parts = (
            get_named_parts(observation.actual),
            get_named_parts(observation.expected),
        )
        if expected_parts is None:
            return None
        if not expected_parts[0]:
            continue
        if actual_parts is None:
            if _classify_unboxed(observation.actual) != "sequence" or len(
                observation.actual
            ) != len(expected_parts[0]):
                return None
            problem = ""
        else:
            pairing = pair_keys(actual_parts[0], expected_parts[0])
            difference = find_key_difference(
                pairing, "column" if _classify_unboxed(observation.expected) == "table" else "key"
            )
            if difference is None or not actual_parts[0] or (pairing.pairs and not has_fixed_keys):
                return None
            problem = difference.problem if has_fixed_keys else "data"
        problems[problem] = problems.get(problem, False) or not observation.expectation.hidden
    if len(problems) != 1:
        return None
    ((problem, is_visible),) = problems.items()
    if not problem:
        return Finding("keys", "sequence")
    if has_fixed_keys and is_visible:
        return Finding("keys", "listed", problem)
    return Finding(
        "keys", "labels" if _classify_unboxed(observations[0].expected) == "series" else ""
    )


def diagnose_constant(observations: Sequence[FieldObservation]) -> Finding | None:
    """Detect an actual value that is constant while the expected value varies."""
    first = observations[0]
    if len(observations) < 2 or type(first.actual) is MissingField:
        return None
    differing_count = sum(
        not is_same_projection(observation.expected, first.expected, first.criteria)
        for observation in observations
    )
    if differing_count and all(observation.actual is None for observation in observations):
        return Finding("constant", "none")
    if not differing_count or len(observations) < 3:
        return None
    # Compare bytes: `compare_values` trusts its second argument, and both values are untrusted.
    if (
        _classify_unboxed(first.actual) != "other"
        and len({codec.encode(observation.actual, unbox_scalar) for observation in observations})
        == 1
    ):
        return Finding("constant")
    fill_values = {_get_fill_value(observation.actual) for observation in observations}
    return (
        Finding("constant", "filled") if len(fill_values) == 1 and None not in fill_values else None
    )


def _get_fill_value(value: Any) -> bytes | None:
    """Return the value that fills a constant array, as bytes so that NaN equals NaN."""
    if not is_array(value) or not value.size:
        return None
    first_item: bytes = value.flat[:1].tobytes()
    return first_item if value.tobytes() == first_item * value.size else None
