"""Generate arguments from distributions declared in YAML, such as `{normal: [18, 4]}`."""

import math
from collections import ChainMap
from collections.abc import Collection, Iterator
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from judge.spec.model import MethodCall, StrictStruct
from judge.spec.strict_yaml import format_unknown_name
from judge.spec.tags import Tagged

MAX_DRAW_SIZE = 2_000_000
CALLS_KEY = "generate.calls"  # in a template; no argument has this name
SOURCES = ("normal", "uniform", "integers", "choice", "shuffle", "range", "copy")
Length = Annotated[int, Meta(ge=0)] | Literal["size"]
Scope = ChainMap[Any, Any]  # the values that precede a draw, which it may reference by name


class Distribution(StrictStruct, frozen=True):
    normal: tuple[float, Annotated[float, Meta(ge=0)]] | None = None  # mean, standard deviation
    uniform: tuple[float, float] | None = None
    integers: tuple[int, int] | None = None  # both bounds inclusive
    choice: Annotated[list[Any], Meta(min_length=1)] | None = None
    shuffle: list[Any] | str | int | None = None  # a list, an earlier value, or a range's length
    range: Length | None = None
    copy: str | None = None
    shape: Length | list[Length] | None = None
    times: int | float | None = None
    plus: int | float | str | None = None
    round: Annotated[int, Meta(ge=-15, le=15)] | None = None
    sorted: bool = False


def _is_draw(raw_value: Any) -> bool:
    return isinstance(raw_value, dict) and any(source in raw_value for source in SOURCES)


def _get_children(raw_value: Any) -> list[tuple[Any, Any]]:
    if isinstance(raw_value, Tagged):
        return _get_children(raw_value.value)
    if isinstance(raw_value, dict):
        return list(raw_value.items())
    return list(enumerate(raw_value)) if isinstance(raw_value, list) else []


def build_call_template(args: Any, calls: list[MethodCall]) -> dict[str, Any]:
    """Combine `generate.args` and the arguments of `generate.calls`, to draw them together."""
    # Named arguments are not nested, so that a call's draw can refer to them.
    template = dict(args) if isinstance(args, dict) else {"args": args}
    return template | {CALLS_KEY: [{"args": call.args, "kwargs": call.kwargs} for call in calls]}


def find_problems(
    args: Any, size: int | None, key: str = "args"
) -> Iterator[tuple[tuple[Any, ...], str]]:
    """Yield the path and message of each invalid draw in `args`, without sampling."""
    has_draw = False
    for path, raw_value, scope in _iter_draws(args, (), ChainMap()):
        has_draw = True
        try:
            _parse_distribution(raw_value, scope, size)
        except ValueError as error:
            yield path, str(error)
    if not has_draw:
        yield (), f"'{key}' contains no draw: use {', '.join(SOURCES[:-1])} or {SOURCES[-1]}"


def _iter_draws(
    raw_value: Any, path: tuple[Any, ...], scope: Scope
) -> Iterator[tuple[tuple[Any, ...], Any, Scope]]:
    scope = scope.new_child()
    for key, item in _get_children(raw_value):
        if _is_draw(untagged := item.value if isinstance(item, Tagged) else item):
            yield (*path, key), untagged, scope
        elif _get_children(item):
            yield from _iter_draws(item, (*path, key), scope)
        if isinstance(key, str):
            scope[key] = item


def _parse_distribution(
    raw_value: dict[Any, Any], scope: Collection[Any], size: int | None
) -> Distribution:
    for key in raw_value.keys() - set(Distribution.__struct_fields__):
        raise ValueError(format_unknown_name("key", key, Distribution.__struct_fields__))
    if sum(raw_value.get(source) is not None for source in SOURCES) != 1:
        raise ValueError(f"a draw takes exactly one of {', '.join(SOURCES)}, with its values")
    try:
        distribution = msgspec.convert(raw_value, Distribution)
    except msgspec.ValidationError as error:
        raise ValueError(f"invalid draw: {error}") from None
    for name in (
        distribution.copy,
        distribution.plus,
        None if distribution.shuffle == "size" else distribution.shuffle,
    ):
        if isinstance(name, str) and name not in scope:
            raise ValueError(format_unknown_name("earlier value", name, sorted(map(str, scope))))
    if (bounds := distribution.uniform or distribution.integers) and not bounds[0] <= bounds[1]:
        raise ValueError(f"the bounds must be [low, high], not {list(bounds)}")
    if "size" in (distribution.range, distribution.shuffle):
        _require_size(size)
    lengths = (
        math.prod(_resolve_shape(distribution.shape, size)),
        distribution.range,
        distribution.shuffle,
    )
    if any(isinstance(length, int) and length > MAX_DRAW_SIZE for length in lengths):
        raise ValueError(f"a draw may generate at most {MAX_DRAW_SIZE:,} values")
    return distribution


def _resolve_shape(shape: Length | list[Length] | None, size: int | None) -> list[int]:
    """Without a `size`, as in `parameters`, a draw is one value by default."""
    if size is None and shape is None:
        return []
    lengths = shape if isinstance(shape, list) else ["size" if shape is None else shape]
    return [length if isinstance(length, int) else _require_size(size) for length in lengths]


def _require_size(size: int | None) -> int:
    if size is None:
        raise ValueError("'size' is defined only in 'generate'; write a number here")
    return size


def draw_arguments(
    args: dict[str, Any] | list[Any], seed: int, size: int | None
) -> dict[str, Any] | list[Any]:
    """Return `args` with each draw replaced by its sampled values."""
    import numpy as np

    rng = np.random.default_rng(seed)

    def resolve_draws(raw_value: Any, scope: Scope, is_root: bool = False) -> Any:
        if isinstance(raw_value, Tagged):
            return Tagged(raw_value.tag, resolve_draws(raw_value.value, scope))
        if _is_draw(raw_value) and not is_root:  # at the root, "range" is an argument name
            distribution = _parse_distribution(raw_value, scope, size)
            try:
                return _sample_distribution(distribution, rng, size, scope)
            except (TypeError, ValueError, OverflowError) as error:
                raise ValueError(f"{raw_value} cannot be drawn: {error}") from None
        if isinstance(raw_value, dict):
            resolved: dict[Any, Any] = {}
            child_scope = scope.new_child(resolved)
            for key, item in raw_value.items():
                resolved[key] = resolve_draws(item, child_scope)
            return resolved
        return (
            [resolve_draws(item, scope) for item in raw_value]
            if isinstance(raw_value, list)
            else raw_value
        )

    arguments: dict[str, Any] | list[Any] = resolve_draws(args, ChainMap(), is_root=True)
    return arguments


def _sample_distribution(
    distribution: Distribution, rng: Any, size: int | None, scope: Scope
) -> Any:
    import numpy as np

    def get_variable(name: str) -> Any:
        value = scope[name]
        return value.value if isinstance(value, Tagged) else value

    shape = _resolve_shape(distribution.shape, size)
    if distribution.normal:
        values = rng.normal(*distribution.normal, shape)
    elif distribution.uniform:
        values = rng.uniform(*distribution.uniform, shape)
    elif distribution.integers:
        values = rng.integers(*distribution.integers, shape, endpoint=True)
    elif distribution.choice:
        values = np.fromiter(distribution.choice, object)[
            rng.integers(len(distribution.choice), size=shape)
        ]
    elif distribution.copy:
        values = get_variable(distribution.copy)
    elif distribution.range is not None:
        values = np.arange(*_resolve_shape(distribution.range, size))
    elif distribution.shuffle == "size" or isinstance(distribution.shuffle, int):
        values = rng.permutation(
            _require_size(size) if distribution.shuffle == "size" else distribution.shuffle
        )
    else:
        items = (
            get_variable(distribution.shuffle)
            if isinstance(distribution.shuffle, str)
            else distribution.shuffle
        )
        values = rng.permutation(np.fromiter(items or (), object))
    values = np.asarray(values)
    if distribution.times is not None:
        values = values * distribution.times
    if distribution.plus is not None:
        values = values + np.asarray(
            get_variable(distribution.plus)
            if isinstance(distribution.plus, str)
            else distribution.plus
        )
    if distribution.round is not None:
        values = np.round(np.asarray(values, float), distribution.round)
    return np.asarray(np.sort(values) if distribution.sorted else values).tolist()
