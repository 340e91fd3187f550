import collections
import datetime
import enum
import fractions
import random
import struct

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from sandbox.runtime.conversion import simplify_value, to_native_value
from sandbox.wire import codec, tags
from sandbox.wire.tags import WireError
from sandbox.wire.values import Code, Opaque, Raised, Record, Series, Table
from tests.sandbox.fuzz_decoder import fuzz_decoder

KEYS = st.none() | st.booleans() | st.integers() | st.text() | st.binary() | st.dates()
LEAVES = st.one_of(
    KEYS,
    st.floats(),
    st.complex_numbers(),
    st.datetimes(),
    st.timedeltas(),
    st.sets(KEYS),
    st.frozensets(KEYS),
    *(
        st.lists(strategy, min_size=17)
        for strategy in (st.floats(), st.integers(), st.text(max_size=3))
    ),
    arrays.arrays(
        st.sampled_from([*sorted(tags.DTYPES), "U3"]),
        arrays.array_shapes(min_dims=0, min_side=0, max_side=3),
    ),
    st.builds(Raised, st.lists(st.text()), st.text()),
)
VALUES = st.recursive(
    LEAVES,
    lambda children: (
        st.lists(children) | st.tuples(children, children) | st.dictionaries(KEYS, children)
    ),
    max_leaves=8,
)


def canonicalize_value(value):
    """Return a form in which equality means the same type, shape and bits."""
    if isinstance(value, np.ndarray):
        contents = value.tolist() if value.dtype.kind == "U" else value.tobytes()
        return "array", value.dtype.kind, value.shape, contents
    if isinstance(value, Record):
        return type(value), canonicalize_value(vars(value))
    if isinstance(value, dict):
        return dict, [
            (canonicalize_value(key), canonicalize_value(item)) for key, item in value.items()
        ]
    if isinstance(value, list | tuple):
        return type(value), list(map(canonicalize_value, value))
    if isinstance(value, datetime.datetime):
        return type(value), value.isoformat()
    return type(value), value if isinstance(value, set | frozenset) else repr(value)


def round_trip_value(value):
    return codec.decode(codec.encode(value, simplify_value))


@given(VALUES)
def test_plain_value_round_trips(value):
    assert canonicalize_value(codec.decode(codec.encode(value))) == canonicalize_value(value)


@given(VALUES, st.data())
def test_truncated_encoding_is_rejected(value, data):
    encoded = codec.encode(value)
    with pytest.raises(WireError):
        codec.decode(encoded[: data.draw(st.integers(0, len(encoded) - 1))])


def test_corrupt_bytes_decode_or_raise_wire_error():
    rng = random.Random(0)
    table = Table([0, 1], ["a"], [np.array([1.0, 2.0])])
    samples = [
        {"bias": np.ones((2, 1)), "name": np.array(["x", "yz"]), 3: {1, 2}},
        [table, Series([(1, 2)], ["x"]), Raised(["E"], "m"), Opaque("o"), 10**30, 1j, b"x"],
        (datetime.datetime(2027, 1, 2), datetime.timedelta(1), [0.5] * 17, ["a"] * 17),
    ]
    outcomes = collections.Counter()
    for sample in map(codec.encode, samples):
        for _ in range(4000):
            data = bytearray(sample)
            for _ in range(rng.randint(1, 3)):
                data[rng.randrange(len(data))] = rng.choice([*b"a{[(<uSGP!?DMLIwdq", 0, 1, 255])
            outcomes[fuzz_decoder(bytes(data))] += 1
    assert outcomes[True] > 1000 and outcomes[False] > 1000


COLLIDING_KEYS = [n * (2**61 - 1) for n in range(1, 200)]
INVALID_ENCODINGS = {
    "deep": b"[\1\0\0\0" * 200 + b"N",
    "a count without data": b"[\xff\xff\xff\x00",
    "an array without data": struct.pack("<c5pBI", b"a", b"<f8", 1, 10**7),
    "an empty array with too many rows": struct.pack("<c5pB2I", b"a", b"<f8", 2, 10**7, 0),
    "an array of objects": struct.pack("<c5pBI", b"a", b"|O", 1, 1) + bytes(8),
    "strings padded to one long one": b"u"
    + codec.encode_tuple_header(1)
    + b"i\x10\x27"
    + bytes(6)
    + codec.encode(["x" * 10**5] + [""] * 9999),
    "a list as a key": b"{\1\0\0\0[\0\0\0\0N",
    "colliding keys": codec.encode(dict.fromkeys(COLLIDING_KEYS)),
    "colliding members": codec.encode(set(COLLIDING_KEYS)),
    "code": codec.encode([Code("f", "def f(): pass")]),
    "a record of the wrong types": b"!NN",
    "trailing bytes": b"NN",
}


@pytest.mark.parametrize("name", INVALID_ENCODINGS)
def test_invalid_encoding_is_rejected(name):
    with pytest.raises(WireError):
        codec.decode(INVALID_ENCODINGS[name])


def test_encoder_rejects_cyclic_and_oversize_values():
    cycle = []
    cycle.append(cycle)
    shared_tree = [0]
    for _ in range(60):
        shared_tree = [shared_tree, shared_tree]
    for value in (cycle, shared_tree, np.broadcast_to(0.0, (10**6, 10**6))):
        with pytest.raises(WireError):
            codec.encode(value, limit=10_000)


class AlwaysEqualFloat(float):
    def __eq__(self, other):
        return True

    def __float__(self):
        return 99.0


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (AlwaysEqualFloat(1.5), 1.5),
        (enum.IntEnum("Level", "LOW").LOW, 1),
        (collections.namedtuple("Pair", "a b")(1, 2), (1, 2)),
        (collections.Counter("aab"), {"a": 2, "b": 1}),
        ({"a": 1}.keys(), ["a"]),
        (range(3), [0, 1, 2]),
        (fractions.Fraction(1, 4), 0.25),
        (np.bool_(True), True),
        (np.float32(0.5), 0.5),
        (np.longdouble(0.5), 0.5),
        (np.array([1, "a"], dtype=object), [1, "a"]),
        (np.array([1.0, 2.0], dtype=">f8"), [1.0, 2.0]),
        (np.ma.array([1, 2], mask=[0, 1]), [1, None]),
        (np.arange(6.0).reshape(2, 3).T[::2], np.array([[0.0, 3.0], [2.0, 5.0]])),
        (np.arange(6.0)[::-2], np.array([5.0, 3.0, 1.0])),
        (np.datetime64("2027-01-02T03:00", "ns"), datetime.datetime(2027, 1, 2, 3)),
        (pd.Timestamp("2027-01-02"), datetime.datetime(2027, 1, 2)),
        (pd.Series(["x", None], index=["a", "b"]), Series(["a", "b"], ["x", None])),
        (object(), Opaque("an object of type object")),
    ],
    ids=lambda value: type(value).__name__,
)
def test_other_objects_are_converted_to_plain_values(value, expected):
    assert canonicalize_value(round_trip_value(value)) == canonicalize_value(expected)


def test_table_is_converted_to_dataframe():
    frame = pd.DataFrame({"id": ["a", "b"], "value": [1.5, np.nan]}, index=[5, 7])
    pd.testing.assert_frame_equal(to_native_value([round_trip_value(frame)])[0], frame)
