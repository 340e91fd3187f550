import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge.lessons import parsing


@pytest.mark.parametrize(
    "text",
    [
        "12.5,-3,16",
        "12.5, -3, 16,",
        " 12.5 -3  16 ",
        "12.5 , -3 , 16",
        "12.5 ,-3 ,16",
        "[12.5, -3, 16]",
        "np.array([12.5, -3., 16.])",
        "(12.5; −3; +16)",
        "12,5; -3; 16",
        "12,5 -3 16,0",
        "\ufeff12.5\r\n-3\r\n\r\n16\r\n",
        "12,5\t-3\t16",
        "1.25e1\u00a0-3\u00a016",
        "12.5°C, -3 °c, 16 °C",
    ],
)
def test_number_formats_parse_to_equal_values(text):
    assert parsing.parse_numbers(text, "°C") == [12.5, -3, 16]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("12, warm", "'warm' is not a number"),
        ("12, nan", "'nan' is not a number"),
        ("1_000", "is not a number"),
        ("1e999", "too large"),
        ("12,,16", "missing between two commas"),
        ("", "at least one"),
        ("[]", "at least one"),
        ("12,5, 16,5", "ambiguous"),
        ("1,250 2,500", "ambiguous"),
        ("1,2,3 4", "ambiguous"),
        ("1,5 2.5", "ambiguous"),
        ("1,000", "thousands"),
        ("1 000", "thousands"),
        ("1 " * 201, "at most 200"),
        ("1" * 20_000, "at most 10,000"),
    ],
)
def test_invalid_numbers_raise_with_reason(text, reason):
    with pytest.raises(ValueError, match=reason):
        parsing.parse_numbers(text)


def test_parse_number_accepts_decimal_comma():
    assert parsing.parse_number("2,5") == parsing.parse_number("2.5") == 2.5
    with pytest.raises(ValueError, match="one number"):
        parsing.parse_number("2 5")


@pytest.mark.parametrize(
    "text", ["1,2; 3,4", "1 2\n3 4\n", "[[1, 2], [3, 4]]", "array([[1 2] [3 4]])"]
)
def test_parse_rows_accepts_matrix_formats(text):
    assert parsing.parse_rows(text) == [[1, 2], [3, 4]]


def test_ragged_rows_are_rejected():
    with pytest.raises(ValueError, match="differ in length"):
        parsing.parse_rows("1 2; 3")


def test_parse_words_splits_on_spaces_or_commas():
    assert (
        parsing.parse_words("mon tue") == parsing.parse_words("['mon', \"tue\"]") == ["mon", "tue"]
    )
    assert parsing.parse_words("very hot, 007") == ["very hot", "007"]


@given(
    st.lists(st.floats(-1e100, 1e100), min_size=1, max_size=20),
    st.sampled_from([",", ", ", " ", ";", "\n"]),
)
def test_numbers_round_trip(values, separator):
    assert parsing.parse_numbers(separator.join(map(repr, values))) == values
