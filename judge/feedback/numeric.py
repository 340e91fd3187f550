"""Diagnose numeric relations between a field's actual and expected values over all cases."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from judge.comparison.keys import get_entries, pair_keys
from judge.comparison.value_types import classify_value, get_shape, is_array, unbox_scalar
from judge.feedback.evidence import FieldObservation
from judge.feedback.messages import Finding

MAX_LENGTHS = 4
MAX_DECIMALS = 8
MAX_SAMPLE_SIZE = 10_000  # elements of one array
ROUND_FACTORS = (2, 0.5, 10, 0.1, 100, 0.01, 1000, 0.001)
MAX_GRID_STEPS = 1e10  # beyond this many steps from zero, a value may lie on a grid by chance


class NumericSamples(NamedTuple):
    """The numbers of one field, over all cases, as parallel arrays. Large arrays are sampled."""

    actual: Any
    expected: Any
    rtol: Any
    atol: Any
    visible: Any
    lengths: list[Any]  # candidate values of n, from the input shapes

    def is_near(self, predicted: Any, factor: Any = 1) -> Any:
        tolerance = self.atol * np.maximum(abs(factor), 1) + 2 * self.rtol * abs(predicted)
        is_close = np.isfinite(predicted) & (abs(self.actual - predicted) <= tolerance)
        return is_close | (~np.isfinite(predicted) & ~np.isfinite(self.actual))

    def find_mismatches(self) -> Any:
        return ~self.is_near(self.expected)


def collect_samples(observations: Sequence[FieldObservation]) -> NumericSamples | None:
    columns: list[list[Any]] = [[], []]
    counts = []
    for observation in observations:
        pairs: list[tuple[Any, Any]] = []
        if not _collect_number_pairs(observation.actual, observation.expected, pairs):
            return None
        for column, chunks in zip(columns, zip(*pairs, strict=True), strict=False):
            is_flat = all(type(chunk) is float for chunk in chunks)
            column.append(chunks if is_flat else np.hstack(chunks))
        counts.append(len(columns[0][-1]) if pairs else 0)
    if not columns[0]:
        return None
    actual, expected = (np.concatenate(column) for column in columns)
    case_parameters = [
        (observation.criteria.rtol, observation.criteria.atol, not observation.expectation.hidden)
        for observation in observations
    ]
    rtol, atol, visible = np.repeat(case_parameters, counts, axis=0).T
    lengths = dict.fromkeys(
        zip(*(_iterate_input_lengths(observation) for observation in observations), strict=False)
    )
    repeated_lengths = [
        np.repeat(np.array(length, float), counts) for length in list(lengths)[:MAX_LENGTHS]
    ]
    return NumericSamples(actual, expected, rtol, atol, visible > 0, repeated_lengths)


def _collect_number_pairs(actual: Any, expected: Any, pairs: list[tuple[Any, Any]]) -> bool:
    """Append corresponding real numbers to `pairs`. Return False if the structures differ."""
    actual, expected = unbox_scalar(actual), unbox_scalar(expected)
    if type(actual) in (int, float) and type(expected) in (int, float):
        if any(type(number) is int and number.bit_length() > 1000 for number in (actual, expected)):
            return False
        pairs.append((float(actual), float(expected)))
        return True
    if classify_value(expected) == "sequence":
        actual = actual.values if classify_value(actual) == "series" else actual
        if classify_value(actual) != "sequence" or len(actual) != len(expected):
            return False
        if all(is_array(operand) and operand.dtype.kind in "iuf" for operand in (actual, expected)):
            if actual.shape == expected.shape:
                pairs.append(_sample_arrays(actual.ravel(), expected.ravel()))
            return bool(actual.shape == expected.shape)
        return all(
            _collect_number_pairs(actual_item, expected_item, pairs)
            for actual_item, expected_item in zip(actual, expected, strict=True)
        )
    actual_entries, expected_entries = get_entries(actual), get_entries(expected)
    if actual_entries is None or expected_entries is None:
        return (
            type(actual) is type(expected)
            and (actual is None or isinstance(actual, str | bool))
            and actual == expected
        )
    index_pairs, missing, extra = pair_keys(actual_entries[0], expected_entries[0])
    return not (missing or extra) and all(
        _collect_number_pairs(
            actual_entries[1][actual_index], expected_entries[1][expected_index], pairs
        )
        for actual_index, expected_index in index_pairs
    )


def _sample_arrays(actual: Any, expected: Any) -> tuple[Any, Any]:
    """Select evenly spaced elements, evenly spaced unequal ones, and the largest error."""
    actual, expected = actual.astype(float, copy=False), expected.astype(float, copy=False)
    if actual.size <= MAX_SAMPLE_SIZE:
        return actual, expected
    is_selected = np.zeros(actual.size, bool)
    is_selected[:: actual.size // MAX_SAMPLE_SIZE] = True
    unequal_indices = np.flatnonzero(actual != expected)
    is_selected[unequal_indices[:: unequal_indices.size // MAX_SAMPLE_SIZE + 1]] = True
    is_selected[abs(actual - expected).argmax()] = True
    return actual[is_selected], expected[is_selected]


def _iterate_input_lengths(observation: FieldObservation) -> Iterator[int]:
    for value in observation.expectation.inputs():
        if classify_value(value) in ("series", "table"):
            yield len(value.index)
        elif classify_value(value) == "sequence":
            shape = get_shape(value)
            yield from (shape[0], shape[-1])


POWERS: dict[str, Callable[[Any], Any]] = {"square": np.square, "root": np.sqrt}
# The factor caused by each misuse of the input length, keyed by message variant.
LENGTH_FACTORS: dict[str, Callable[[Any], Any]] = {
    "sum": lambda length: length,
    "mean": lambda length: 1 / length,
    "n-1": lambda length: length / (length - 1),
    "n": lambda length: (length - 1) / length,
    "root-sum": np.sqrt,
    "root-mean": lambda length: length**-0.5,
    "root-n-1": lambda length: np.sqrt(length / (length - 1)),
    "root-n": lambda length: np.sqrt((length - 1) / length),
    "divisor+1": lambda length: length / (length + 1),
    "divisor-2": lambda length: length / (length - 2),
    "divisor-root-2": lambda length: np.sqrt(length / (length - 2)),
    "divisor-extra": lambda length: 1 / (length - 1),
    "divisor-missing": lambda length: length - 1,
}


def find_numeric_relations(observations: Sequence[FieldObservation]) -> list[Finding]:
    """Return the simplest relation of actual to expected: one finding if possible, else two."""
    with np.errstate(all="ignore"):
        samples = collect_samples(observations)
        if samples is None:
            return []
        # A non-finite value is not evidence: any formula can produce NaN.
        evidence_mask = (
            samples.find_mismatches() & np.isfinite(samples.actual) & np.isfinite(samples.expected)
        )
        if not evidence_mask.any():
            return []
        if samples.is_near(-samples.expected).all():
            return [Finding("sign")]
        evidence_count = len(set(abs(samples.expected[evidence_mask])[:1000].tolist()))
        is_single_value = evidence_count == 1 and observations[0].expectation.is_top_level
        if is_single_value and (finding := _diagnose_single_value(samples, evidence_mask)):
            return [finding]
        hypotheses = [
            ([], samples),
            ([Finding("sign")], samples._replace(expected=-samples.expected)),
        ]
        for name, power in POWERS.items():
            powered_samples = samples._replace(expected=power(samples.expected))
            if evidence_count > 1 and powered_samples.is_near(powered_samples.expected).all():
                return [Finding("squared", name)]
            hypotheses.append(([Finding("squared", name)], powered_samples))
        for base_findings, base_samples in hypotheses:
            # Each additional finding requires more evidence.
            remaining_evidence = evidence_count - (
                3 if base_findings and base_findings[0].id == "squared" else len(base_findings)
            )
            if remaining_evidence > 0 and (
                finding := _diagnose_scale_factor(base_samples, remaining_evidence)
                or diagnose_precision_loss(base_samples, remaining_evidence)
            ):
                return [*base_findings, finding]
    return []


def _diagnose_single_value(samples: NumericSamples, evidence_mask: Any) -> Finding | None:
    """Top-level code gives one value, which is evidence only if it has many digits."""
    expected = samples.expected[evidence_mask][0]
    if float(f"{expected:.5g}") == expected or samples.rtol.max() > 1e-3:
        return None
    for name, power in POWERS.items():
        if samples.is_near(power(samples.expected)).all():
            return Finding("squared", name)
    for factor in ROUND_FACTORS:
        if samples.is_near(samples.expected * factor, factor).all():
            if samples.visible[evidence_mask].any():
                return Finding("scale", "single", f"{factor:g}")
            return Finding("scale", "single-hidden")
    return None


def _diagnose_scale_factor(samples: NumericSamples, evidence_count: int) -> Finding | None:
    if evidence_count < 2:
        return None
    finite_indices = np.flatnonzero(np.isfinite(samples.expected) & np.isfinite(samples.actual))
    if not finite_indices.size:
        return None
    largest_index = finite_indices[abs(samples.expected[finite_indices]).argmax()]
    factor = samples.actual[largest_index] / samples.expected[largest_index]
    if not 0 < factor < np.inf:
        return None
    # If all lengths are equal, n is indistinguishable from a constant: report a constant.
    for length in (length for length in samples.lengths if length.min() < length.max()):
        for name, compute_factor in LENGTH_FACTORS.items():
            if (
                abs(compute_factor(length[largest_index]) / factor - 1)
                <= 1e-6 + 2 * samples.rtol[largest_index]
            ):
                length_factors = compute_factor(length)
                if samples.is_near(samples.expected * length_factors, length_factors).all():
                    return Finding("scale", name)
    if not samples.is_near(samples.expected * factor, factor).all():
        return _diagnose_integer_multiples(samples, evidence_count)
    visible_indices = np.flatnonzero(
        samples.visible & samples.find_mismatches() & (samples.expected != 0)
    )
    if not visible_indices.size or abs(factor - 1) < 1e-4:
        return Finding("scale")
    return Finding(
        "scale",
        "factor",
        f"{samples.actual[visible_indices[0]] / samples.expected[visible_indices[0]]:.6g}",
    )


def _diagnose_integer_multiples(samples: NumericSamples, evidence_count: int) -> Finding | None:
    """Detect a sum used for a mean when the count is not an input length, as within groups."""
    multiples = np.nan_to_num(np.rint(samples.actual / samples.expected), nan=1)
    is_non_dyadic = (
        samples.expected[samples.find_mismatches()] * 1024 % 1 != 0
    )  # an integer multiple of these is unlikely to be coincidental
    is_plausible = (multiples >= 1) & (multiples < 1e5) & (samples.rtol * multiples < 1e-3)
    if evidence_count > 3 and is_non_dyadic.sum() > 3 and is_plausible.all():
        return (
            Finding("scale", "count")
            if samples.is_near(samples.expected * multiples, multiples).all()
            else None
        )
    return None


def diagnose_precision_loss(samples: NumericSamples, evidence_count: int) -> Finding | None:
    """Detect rounding or float32. `evidence_count` is the number of distinct wrong values."""
    mismatch_mask, finite_mask = (
        samples.find_mismatches(),
        np.isfinite(samples.actual) & np.isfinite(samples.expected),
    )
    if not mismatch_mask.any() or (mismatch_mask & ~finite_mask).any():
        return None
    actual, expected, mismatch_mask = (
        samples.actual[finite_mask],
        samples.expected[finite_mask],
        mismatch_mask[finite_mask],
    )
    if np.ptp(actual[mismatch_mask]) == 0 and mismatch_mask.sum() > 1:
        return None  # a constant value is not rounding
    errors, max_magnitude = abs(actual - expected), abs(expected).max()
    max_error = errors[mismatch_mask].max()
    transforms = [(actual, expected, 1), (actual**2, expected**2, 1)]
    for length in (length[finite_mask] for length in samples.lengths):
        transforms += [
            (actual * length, expected * length, 1),
            (actual**2 * length, expected**2 * length, 2),
        ]

    # Small examples give whole numbers and halves by chance, so coarse grids take more evidence.
    for decimals in range(max(3 - evidence_count, 0), MAX_DECIMALS + 1):
        step = 10.0**-decimals
        # The difference of two truncated numbers may be off by two steps.
        if max_error >= step * (2 if evidence_count > 20 and max_magnitude > 4 * step else 1):
            break
        grid_matches = (
            _is_rounded(transformed_actual, transformed_expected, mismatch_mask, step**power)
            for transformed_actual, transformed_expected, power in transforms
        )
        if (max_magnitude >= step or max_error <= step / 2) and any(grid_matches):
            return Finding("rounded")
    if max_error <= 1e-4 * max(max_magnitude, 1):
        for transformed_actual, transformed_expected, _ in transforms:
            if (
                _is_float32(transformed_actual).all()
                and not _is_float32(transformed_expected[mismatch_mask]).all()
            ):
                return Finding("float32")
    for significant_digits in range(2, MAX_DECIMALS + 1) if evidence_count > 2 else ():
        steps = 10 ** (np.floor(np.log10(abs(expected) + 1e-200)) + 1 - significant_digits)
        if not (errors <= 0.501 * steps)[mismatch_mask].all():
            break
        if _is_rounded(actual, expected, mismatch_mask, steps):
            return Finding("rounded")
    return None


def _is_rounded(actual: Any, expected: Any, mismatch_mask: Any, step: Any) -> bool:
    """Test for multiples of `step`. Correct values must be multiples too, unless it is too fine."""
    exempt_mask = ~mismatch_mask & (abs(actual / step) >= MAX_GRID_STEPS)
    return bool(
        (_is_on_grid(actual, step) | exempt_mask).all()
        and not _is_on_grid(expected, step)[mismatch_mask].any()
    )


def _is_on_grid(values: Any, step: Any) -> Any:
    steps = abs(values / step)
    return (abs(steps - np.rint(steps)) <= 1e-13 * steps + 1e-9) & (steps < MAX_GRID_STEPS)


def _is_float32(values: Any) -> Any:
    return abs(values.astype(np.float32) - values) <= 1e-15 * abs(values)
