"""Compare a random result with the reference's results in independent runs.

A result that has the reference's distribution is rejected with probability at most
FALSE_FAILURE_RATE, which is divided equally among its numbers or columns.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from judge.comparison.compare import compare_values
from judge.comparison.criteria import Criteria, Difference
from judge.comparison.display import describe_type, format_brief
from judge.comparison.value_types import (
    SCALARS,
    classify_value,
    get_items,
    is_array,
    normalize_key,
    unbox_scalar,
)
from judge.spec.model import Statistical

FALSE_FAILURE_RATE = 1e-6
DEFAULT_RUNS = {"sample": 5, "estimate": 30, "proportion": 5}
MIN_SAMPLE_SIZE = 30
MAX_COMPONENTS = 1000
_MIN_DISTINCT_ESTIMATES = 5
# Widens the normal prediction interval, so that the rate also holds for a skewed estimate.
# The longer tail is widened further, by the observed skewness.
_SKEW_ALLOWANCE = 1.5


class _Component(NamedTuple):
    """One number or sample inside a result."""

    keys: tuple[Any, ...]  # the path to it
    value: Any


# Takes the actual component, the reference's in each run, the criteria and the rate.
# Returns the problem, or "" if there is none.
_Test = Callable[[Any, list[Any], Criteria, float], str]


class StatisticalComparison:
    """Built once from the reference's `observations`. Raises ValueError if they are unsuitable."""

    def __init__(self, options: Statistical, observations: Sequence[Any], criteria: Criteria):
        self._options, self._criteria = options, criteria
        runs = [self._split_value(observation) for observation in observations]
        if not runs or not runs[0]:
            raise ValueError("the reference's result is empty")
        if any(run.keys() != runs[0].keys() for run in runs):
            raise ValueError("the keys or the shape of the reference's result vary between runs")
        if len(runs[0]) > MAX_COMPONENTS:
            raise ValueError(
                f"the reference's result has over {MAX_COMPONENTS:,} parts; "
                "for a list of draws, use 'statistical: sample'"
            )
        self._observed = {keys: [run[keys] for run in runs] for keys in runs[0]}
        if options.method == "sample":
            for samples in self._observed.values():
                _validate_samples(samples)
        elif options.method == "proportion":
            for values in self._observed.values():
                _validate_proportions(values)
        else:
            _validate_estimates(list(self._observed.values()))

    def compare(self, actual: Any) -> tuple[Difference | None, float]:
        """Return the first difference, and the fraction of top-level keys that have none."""
        components = self._split_value(actual)
        rate = FALSE_FAILURE_RATE / len(self._observed)
        differences: dict[tuple[Any, ...], Difference] = {}  # by top-level key
        for keys, observed in self._observed.items():
            if keys not in components:
                difference = Difference("shape", self._describe_missing(actual, keys))
            else:
                criteria = self._criteria
                for key in keys:
                    criteria = criteria.select_key(key)
                problem = self._get_test()(components[keys], observed, criteria, rate)
                if not problem:
                    continue
                difference = Difference("value", problem, _format_path(keys))
            differences.setdefault(keys[:1], difference)
        for keys in components:
            if keys not in self._observed:
                problem = f"unexpected entry {_format_path(keys)}"
                differences.setdefault(keys[:1], Difference("keys", problem))
        key_count = len({keys[:1] for keys in self._observed})
        return next(iter(differences.values()), None), max(0, 1 - len(differences) / key_count)

    def _describe_missing(self, actual: Any, keys: tuple[Any, ...]) -> str:
        part = "a sample" if self._options.method == "sample" else "a number"
        if not keys:
            return f"expected {part}, got {describe_type(actual)}"
        return f"expected {part} at {_format_path(keys)}, which the result does not have"

    def _get_test(self) -> _Test:
        if self._options.method == "proportion":
            trials = self._options.trials or 1
            return lambda actual, observed, _, rate: _test_proportion(
                actual, observed, trials, rate
            )
        return _test_sample if self._options.method == "sample" else _test_estimate

    def _split_value(self, value: Any) -> dict[tuple[Any, ...], Any]:
        components: dict[tuple[Any, ...], Any] = {}
        for component in _iter_components(value, (), self._options.method == "sample"):
            components[component.keys] = component.value
            if len(components) > MAX_COMPONENTS:
                break
        return components


def _iter_components(value: Any, keys: tuple[Any, ...], is_sample: bool) -> Iterator[_Component]:
    """Split `value` into scalars or, if `is_sample`, into columns with one item for each draw."""
    value = unbox_scalar(value)
    category = classify_value(value)
    children: Any = None
    if category == "mapping":
        children = value.items()
    elif category == "table" and is_sample:
        children = zip(value.names, value.columns, strict=True)
    elif category == "table":
        children = (
            (name, dict(zip(map(normalize_key, value.index), get_items(column), strict=True)))
            for name, column in zip(value.names, value.columns, strict=True)
        )
    elif category == "series" and is_sample:
        value = value.values
    elif category == "series":
        children = zip(value.index, get_items(value.values), strict=True)
    elif category == "sequence" and not is_sample:
        children = enumerate(get_items(value))
    elif category == "sequence" and is_array(value) and value.ndim > 1:
        children = enumerate(np.moveaxis(value, 0, -1) if value.ndim == 2 else value.swapaxes(0, 1))
    elif category == "sequence" and _is_rectangular(value):
        children = enumerate(map(list, zip(*value, strict=True)))
    if children is None or len(keys) > 20:
        yield _Component(keys, value)
        return
    for key, child in children:
        yield from _iter_components(child, (*keys, normalize_key(key)), is_sample)


def _is_rectangular(rows: Any) -> bool:
    return len(rows) > 0 and all(
        classify_value(row) == "sequence" and len(row) == len(rows[0]) for row in rows
    )


def _format_path(keys: tuple[Any, ...]) -> str:
    return "".join(f"[{format_brief(key)}]" for key in keys)


def _convert_number(value: Any) -> float | None:
    """Return `value` as a float, or None unless it is a finite real number."""
    value = unbox_scalar(value)
    is_finite = type(value) in (int, float) and -1e300 < value < 1e300
    return float(value) if is_finite else None


def _convert_numbers(values: Any) -> Any:
    """Return a float array, or None unless every item is a finite real number or a boolean."""
    if not (is_array(values) and values.dtype.kind in "biuf"):
        items = map(unbox_scalar, get_items(values))
        values = [float(item) if type(item) is bool else _convert_number(item) for item in items]
    numbers = np.array(values, float)  # None becomes NaN
    return numbers if np.isfinite(numbers).all() else None


def _is_constant(values: list[Any]) -> bool:
    numbers = [_convert_number(value) for value in values]
    if finite_numbers := [number for number in numbers if number is not None]:
        spread = max(finite_numbers) - min(finite_numbers)
        return None not in numbers and spread <= 1e-12 * abs(finite_numbers[0])
    return len(set(map(normalize_key, values))) == 1


def _validate_estimates(components: list[list[Any]]) -> None:
    varying_components = [values for values in components if not _is_constant(values)]
    if not varying_components:
        raise ValueError(
            "the reference's result is the same in every run. If it sets a seed, move that to the "
            "question's 'seed'; for the frequency of a rare event, use the method 'proportion'"
        )
    for values in varying_components:
        if any(_convert_number(value) is None for value in values):
            raise ValueError("an estimate must consist of finite numbers")
        if len(set(values)) < _MIN_DISTINCT_ESTIMATES:
            raise ValueError(
                f"the reference's estimate takes fewer than {_MIN_DISTINCT_ESTIMATES} values, so "
                "its error is not normal. Use the method 'proportion' or 'sample', or 'tolerance'"
            )


def _test_estimate(actual: Any, observed: list[Any], criteria: Criteria, rate: float) -> str:
    """Accept a number in the Student t prediction interval for one more run."""
    if _is_constant(observed):
        difference = compare_values(actual, observed[0], criteria)
        return difference.problem if difference else ""
    if (number := _convert_number(actual)) is None:
        return f"expected a finite number, got {format_brief(actual)}"
    values = np.array(observed, float)
    mean, count = float(values.mean()), len(values)
    standard_error = float(values.std(ddof=1)) * math.sqrt(1 + 1 / count)
    margin = compute_t_quantile(rate, count - 1) * standard_error
    skewness = float((((values - mean) / values.std()) ** 3).mean())
    low_margin, high_margin = (
        margin * (_SKEW_ALLOWANCE + max(tail_skewness, 0))
        + criteria.atol
        + criteria.rtol * abs(mean)
        for tail_skewness in (-skewness, skewness)
    )
    return _describe_interval(number, mean - low_margin, mean + high_margin)


def _describe_interval(number: float, low: float, high: float) -> str:
    if low <= number <= high:
        return ""
    digits = 3 + max(0, math.ceil(math.log10(max(abs(low), abs(high)) / (high - low))))
    return (
        f"got {number:.{digits}g}, but a correct simulation gives a result from "
        f"{low:.{digits}g} to {high:.{digits}g}"
    )


@lru_cache(maxsize=256)
def compute_t_quantile(rate: float, degrees: int) -> float:
    """Return the t with P(|T| > t) = `rate`, for Student's T with `degrees` >= 2."""

    # With t = sqrt(degrees) / tan(angle), the tail is an integral of sin ** (degrees - 1).
    def integrate_tail(angle: float) -> float:
        nodes, weights = np.polynomial.legendre.leggauss(100)
        integral = angle / 2 * weights @ np.sin(angle / 2 * (nodes + 1)) ** (degrees - 1)
        log_ratio = math.lgamma((degrees + 1) / 2) - math.lgamma(degrees / 2)
        return float(2 * math.exp(log_ratio) / math.sqrt(math.pi) * integral)

    angle = _bisect(lambda angle: integrate_tail(angle) <= rate, 0, math.pi / 2)
    return math.sqrt(degrees) / math.tan(angle)


def _bisect(is_inside: Callable[[float], bool], inside: float, outside: float) -> float:
    """Return the point nearest to `outside` at which the monotonic `is_inside` holds."""
    for _ in range(45):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if is_inside(middle) else (inside, middle)
    return inside


def _validate_proportions(values: list[Any]) -> None:
    for value in values:
        if (number := _convert_number(value)) is None or not 0 <= number <= 1:
            raise ValueError(f"a proportion is from 0 to 1, not {format_brief(value)}")


def _test_proportion(actual: Any, observed: list[Any], trials: int, rate: float) -> str:
    """Apply the Chernoff bound to the hypergeometric tail, given the total of successes."""
    number = _convert_number(actual)
    if number is None or not 0 <= number <= 1:
        return f"expected a proportion from 0 to 1, got {format_brief(actual)}"
    mean = math.fsum(observed) / len(observed)
    # A reference that sets its own seed repeats one run.
    run_count = 1 if 0 < mean < 1 and _is_constant(observed) else len(observed)

    def is_accepted(proportion: float) -> bool:
        pooled = (proportion + run_count * mean) / (1 + run_count)
        divergence = sum(
            share * math.log(share / max(pooled_share, 1e-300))
            for share, pooled_share in ((proportion, pooled), (1 - proportion, 1 - pooled))
            if share > 0
        )
        return trials * divergence <= math.log(2 / rate)

    if is_accepted(number):
        return ""
    return _describe_interval(number, _bisect(is_accepted, mean, 0), _bisect(is_accepted, mean, 1))


def _validate_samples(samples: list[Any]) -> None:
    for sample in samples:
        if classify_value(sample) != "sequence":
            raise ValueError(
                f"a sample is a sequence, but the reference gives {describe_type(sample)}; "
                "for one number, use 'statistical: estimate'"
            )
        if len(sample) < MIN_SAMPLE_SIZE:
            raise ValueError(
                f"the reference's sample has {len(sample)} draws, and needs {MIN_SAMPLE_SIZE}; "
                "each row of a table or a nested list is one draw"
            )
        if _convert_numbers(sample) is None and any(
            classify_value(unbox_scalar(item)) not in SCALARS
            or (isinstance(item, float) and not math.isfinite(item))
            for item in get_items(sample)
        ):
            raise ValueError("each draw of a sample must be a finite number, a boolean or text")


def _test_sample(actual: Any, observed: list[Any], criteria: Criteria, rate: float) -> str:
    """Bound the Kolmogorov-Smirnov distance by the Dvoretzky-Kiefer-Wolfowitz inequality."""
    if classify_value(actual) != "sequence":
        return f"expected a sequence of draws, got {describe_type(actual)}"
    sizes = {len(sample) for sample in observed}
    if len(sizes) == 1 and len(actual) not in sizes:
        return f"expected {min(sizes):,} draws, got {len(actual):,}"
    if len(actual) < min(sizes) // 4:
        return f"expected about {min(sizes):,} draws, got {len(actual):,}"
    runs = [_convert_numbers(sample) for sample in observed]
    labels: list[Any] = []
    if any(run is None for run in runs):  # categories are compared by their index in `labels`
        key_runs = [list(map(normalize_key, get_items(sample))) for sample in observed]
        labels = sorted({key for keys in key_runs for key in keys}, key=repr)
        indices = {label: index for index, label in enumerate(labels)}
        runs = [np.array([indices[key] for key in keys], float) for keys in key_runs]
        draws = np.array(
            [indices.get(normalize_key(item), -1) for item in get_items(actual)], float
        )
    elif (draws := _convert_numbers(actual)) is None:
        return "every draw must be a finite number"
    # A reference that sets its own seed repeats one run.
    pooled = np.sort(np.concatenate(list({run.tobytes(): run for run in runs}.values())))
    draws = np.sort(draws)
    bound = sum(math.sqrt(math.log(4 / rate) / (2 * len(sample))) for sample in (draws, pooled))
    # The tolerance keeps rounding error from separating equal values of a discrete distribution.
    slack = 0 if labels else criteria.atol + criteria.rtol * float(np.abs(pooled).mean())
    for first, second in ((draws, pooled), (pooled, draws)):
        first_shares = np.searchsorted(first, first, "right") / len(first)
        second_shares = np.searchsorted(second, first + slack, "right") / len(second)
        index = int(np.argmax(first_shares - second_shares))
        if first_shares[index] - second_shares[index] > bound:
            if labels:
                return _describe_categories(draws, pooled, labels)
            shares = (first_shares[index], second_shares[index])
            actual_share, expected_share = shares if first is draws else shares[::-1]
            return (
                f"the draws have the wrong distribution: {actual_share:.0%} are at most "
                f"{first[index]:.4g}, but about {expected_share:.0%} should be"
            )
    return ""


def _describe_categories(draws: Any, pooled: Any, labels: list[Any]) -> str:
    actual_shares, expected_shares = (
        np.bincount(sample[sample >= 0].astype(int), minlength=len(labels)) / len(sample)
        for sample in (draws, pooled)
    )
    index = int(np.argmax(abs(actual_shares - expected_shares)))
    return (
        f"the draws have the wrong distribution: {actual_shares[index]:.0%} are "
        f"{format_brief(labels[index])}, but about {expected_shares[index]:.0%} should be"
    )
