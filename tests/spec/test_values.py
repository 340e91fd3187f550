import io
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from judge.spec.arguments import build_arguments, resolve_tags
from judge.spec.distributions import draw_arguments
from judge.spec.loader import build_challenge
from judge.spec.strict_yaml import read_yaml
from judge.spec.tags import VALUE_TYPES
from judge.spec.yaml_writer import dump_yaml
from sandbox.wire.values import Figure, Opaque, Raised, Record, Series, Table

SPEC = b"""
format: 1
file: f.py
function: f
arguments: {x: array, table: dataframe, n: int}
cases: [{name: a, args: [[], {}, 1], expect: 0}]
"""


def build_test_challenge(**files):
    return build_challenge(Path("f"), {"challenge.yaml": SPEC, **files})


def parse_value(text, **files):
    return resolve_tags(build_test_challenge(**files), read_yaml(text.encode(), "", Any))


def to_comparable(item):
    """Return a form of `item` whose equality includes types and NaN."""
    if isinstance(item, np.ndarray):
        return item.dtype.kind == "U" or item.dtype, item.shape, repr(item.tolist())
    if isinstance(item, Record):
        return type(item), to_comparable(vars(item))
    if isinstance(item, dict):
        return [(to_comparable(key), to_comparable(child)) for key, child in item.items()]
    if isinstance(item, set | frozenset):
        return type(item), sorted(map(repr, item))
    return (
        (type(item), [*map(to_comparable, item)]) if isinstance(item, list | tuple) else repr(item)
    )


KEYS = st.integers() | st.text() | st.dates() | st.tuples(st.integers(), st.text())
AMBIGUOUS_STRINGS = st.sampled_from(
    ["1e-9", "no", "null", "010", "<<", "2027-01-02", ".nan", " a", "=", "a\n"]
)
DTYPES = st.sampled_from(["float64", "float32", "int8", "uint64", "bool", "complex128", "U3"])
SCALARS = st.none() | st.booleans() | st.floats() | st.complex_numbers() | st.binary()
LEAVES = (
    SCALARS
    | KEYS
    | AMBIGUOUS_STRINGS
    | st.datetimes().map(lambda timestamp: timestamp.replace(fold=0))
    | st.timedeltas()
    | st.sets(KEYS, max_size=3)
)
VALUES = st.recursive(
    LEAVES | arrays(DTYPES, array_shapes(min_dims=0, min_side=0, max_side=2)),
    lambda child: (
        st.lists(child) | st.tuples(child) | st.dictionaries(KEYS | AMBIGUOUS_STRINGS, child)
    ),
    max_leaves=6,
)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(VALUES)
def test_value_round_trips_through_yaml(item):
    assert to_comparable(parse_value(dump_yaml(item))) == to_comparable(item)


@pytest.mark.parametrize(
    "item",
    [
        Series([("a", 1), ("b", 2)], np.array([1.5, np.nan], dtype="float32")),
        Series(["index", "values"], ["a", None]),
        Table([5], ["index", "columns"], [np.array([1]), ["x"]]),
        Table([0], ["a", "a"], [np.array([1]), np.array([True])]),
        Table([], [], []),
        Figure([{"lines": [np.array([1.0])], "title": "θ"}]),
        Raised(["KeyError", "Exception"], "a"),
        Opaque("a generator"),
    ],
)
def test_record_round_trips_through_yaml(item):
    assert to_comparable(parse_value(dump_yaml(item))) == to_comparable(item)


def test_large_integer_round_trips_through_yaml():
    assert parse_value(dump_yaml([-(7**9000)])) == [-(7**9000)]


@pytest.mark.parametrize("type_name", VALUE_TYPES)
def test_invalid_value_raises_only_value_error(type_name):
    for text in (
        "x",
        "1.5",
        "~",
        "[[1], 2]",
        "[{a: 1}, 2]",
        "{a: {b: 1}}",
        "{index: 1, values: 2}",
    ):
        try:
            parse_value(f"!{type_name} {text}")
        except ValueError as error:
            assert f"cannot be read as {type_name}" in str(error)


@pytest.mark.parametrize("text", ["!int64 [1.5]", "!uint8 [300]", "!bool [no]", "!array [[1], 2]"])
def test_lossy_array_conversion_is_rejected(text):
    with pytest.raises(ValueError):
        parse_value(text)


def test_literal_and_generated_arguments_are_equal():
    challenge = build_test_challenge()
    table = Table([0, 1], ["a"], [np.array([1, 2])])
    literal_args = {"n": 3.0, "table": [{"a": 1}, {"a": 2}], "x": [1, 2]}
    for args in (literal_args, (np.array([1, 2]), table, 3)):
        arguments = build_arguments(challenge, challenge.settings[0], args, {})
        assert arguments.names == ["x", "table", "n"]
        assert to_comparable(arguments.args) == to_comparable([np.array([1.0, 2.0]), table, 3])


def test_arguments_after_omitted_argument_are_passed_by_keyword():
    challenge = build_test_challenge()
    arguments = build_arguments(challenge, challenge.settings[0], {"x": [1], "n": 2}, {"z": 1})
    assert (arguments.names, arguments.kwargs) == (["x"], {"n": 2, "z": 1})


def test_function_source_includes_only_its_dependencies():
    fixtures = b"""
import math
import json
SCALE = {}
SCALE["k"] = 2
def secret(rng, size): return "hidden"
def helper(x): return math.sqrt(x) * SCALE["k"]
def curve(secret):
    return helper(secret)  # a comment
"""
    code = parse_value("!function curve", **{"fixtures.py": fixtures})
    exec(code.source, namespace := {})
    assert namespace["curve"](9) == 6
    assert not any(fragment in code.source for fragment in ("hidden", "json", "comment"))


@pytest.mark.parametrize(
    "data",
    [
        "id,°C\n007,1.5\n008,\n".encode(),
        "id;°C\r\n007;1,5\r\n;\r\n008;NA\r\n".encode("cp1252"),
        "Mornings\n\nid\t°C\n007\t1.5\n008\t\n".encode("utf-16"),
        'Mornings,\n"id", "°C"\n007, 1.5\n008, nan'.encode("utf-8-sig"),
    ],
)
def test_csv_parsing_is_independent_of_dialect_and_encoding(data):
    expected = Table([0, 1], ["id", "°C"], [["007", "008"], np.array([1.5, np.nan])])
    assert to_comparable(parse_value("!file a.csv", **{"a.csv": data})) == to_comparable(expected)
    assert parse_value("!file a.csv#°c", **{"a.csv": data}).values[0] == 1.5


@pytest.mark.parametrize(
    ("data", "expected_message"),
    [
        (b"a,b\n1,2\n3\n", "line 3 has 1 cells"),
        (b"a,b\n1,2\n1,2\n1,2 kg\n", "line 4 has '2 kg'"),
        (b"a;b\n1;1,234\n", "thousands or decimals"),
        (b"\n", "empty"),
    ],
)
def test_malformed_or_ambiguous_csv_is_rejected(data, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        parse_value("!file a.csv", **{"a.csv": data})


def test_csv_without_header_is_an_array():
    assert parse_value("!file a.csv", **{"a.csv": b"1,2\n3,4\n"}).tolist() == [[1, 2], [3, 4]]


def test_pickled_npy_file_is_rejected():
    np.save(buffer := io.BytesIO(), np.array([{}], dtype=object))
    with pytest.raises(ValueError, match="not a plain"):
        parse_value("!file a.npy", **{"a.npy": buffer.getvalue()})


def test_draws_are_seeded_and_follow_their_distributions():
    args = {
        "observed": {"normal": [20, 3], "round": 1},
        "predicted": {"uniform": [0, 1], "times": -1, "plus": "observed"},
        "grid": {"integers": [1, 2], "shape": ["size", 3]},
        "range": {"range": "size"},
        "mixed": {"shuffle": "range"},
        "label": {"choice": ["a", 1], "shape": []},
        "fixed": {"a": [1]},
    }
    samples = draw_arguments(args, 2**100, 500)
    assert samples == draw_arguments(args, 2**100, 500) != draw_arguments(args, 1, 500)
    assert np.mean(samples["observed"]) == pytest.approx(20, abs=0.5)
    assert np.std(samples["observed"]) == pytest.approx(3, abs=0.5)
    assert all(x == round(x, 1) for x in samples["observed"])
    assert all(
        0 <= observed - predicted <= 1
        for observed, predicted in zip(samples["observed"], samples["predicted"], strict=True)
    )
    assert (np.shape(samples["grid"]), set(np.ravel(samples["grid"]))) == ((500, 3), {1, 2})
    assert sorted(samples["mixed"]) == list(range(500)) != samples["mixed"]
    assert samples["label"] in ("a", 1)
    assert samples["fixed"] == {"a": [1]}
