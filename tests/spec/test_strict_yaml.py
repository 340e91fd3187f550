import math
from datetime import date
from typing import Any

import pytest
from msgspec import Struct

from judge.errors import SpecError
from judge.spec.strict_yaml import read_yaml
from judge.spec.yaml_tree import MAX_BYTES


class SamplePolicy(Struct):
    due: date
    late: dict[str, float] = {}
    label: str = ""


def get_problems(text, type=Any):
    with pytest.raises(SpecError) as error_info:
        read_yaml(text.encode(), "a.yaml", type)
    return [(problem.line, problem.message) for problem in error_info.value.problems]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-9", 1e-9),
        ("-.5", -0.5),
        ("-.inf", -math.inf),
        ("no", "no"),
        ("on", "on"),
        ("010", 10),
        ("0x1f", 31),
        ("1:30", "1:30"),
        ("2027-13-45", "2027-13-45"),
        ("'1'", "1"),
        ("!!str 1", "1"),
        (str(10**40), 10**40),
        ("{[1, 2]: a, 3: ~}", {(1, 2): "a", 3: None}),
        ("[&a {x: 1, y: 2}, {<<: *a, y: 3}]", [{"x": 1, "y": 2}, {"x": 1, "y": 3}]),
    ],
)
def test_plain_scalars_follow_yaml_1_2(text, value):
    actual = read_yaml(text.encode(), "a.yaml", Any)
    assert (actual, type(actual)) == (value, type(value))


def test_string_field_preserves_source_text():
    policy = read_yaml(b"due: 2027-01-02\nlate: {00123: 1}\nlabel: 1.10", "a.yaml", SamplePolicy)
    assert policy == SamplePolicy(date(2027, 1, 2), {"00123": 1}, "1.10")


def test_every_problem_is_reported_with_line_number():
    assert get_problems("lable: x\nlate:\n  a: soon\n  a: 1\n", SamplePolicy) == [
        (1, "the key 'due' is missing"),
        (1, "unknown key 'lable'; did you mean 'label'?"),
        (3, "a: expected a number, got text"),
        (4, "the key 'a' is repeated"),
    ]


@pytest.mark.parametrize(
    ("text", "line", "expected_message"),
    [
        ("a: 1\nb: [1, 2\nc: 3", 3, "starts on line 2"),
        ("title: Lists: a first look", 1, "put quotes around"),
        ("```yaml\na: 1\n```", 1, "remove the ``` lines"),
        ("a:\xa01\nb: 2", 2, "no-break spaces"),
        ("a:\n\tb: 1", 2, "not tabs"),
        ("a: 1\nb: \x01", 2, "not valid YAML"),
        ("a: 1\n---\nb: 2", 2, "second document"),
        ("1: a\n1.0: b", 2, "repeated"),
        ("a: &a [*a]", 1, "must come after"),
        ("a: {{b: 1}: 2}", 1, "cannot be a key"),
        ("a: !!python/object/apply:os.getcwd []", 1, "unknown tag"),
        ("a: " + "9" * 5000, 1, "too long"),
        ("[" * 100_000, 1, "nest"),
        (
            "- &0 []\n" + "".join(f"- &{index + 1} [*{index}]\n" for index in range(60)),
            41,
            "40 deep",
        ),
        (
            "- &0 1\n" + "".join(f"- &{index + 1} [{f'*{index},' * 9}]\n" for index in range(20)),
            7,
            "500,000",
        ),
        ("#" * (MAX_BYTES + 1), 1, "over 8 MB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_invalid_yaml_is_rejected(text, line, expected_message):
    [(actual_line, message)] = get_problems(text)
    assert actual_line == line
    assert expected_message in message
