import pytest


@pytest.mark.parametrize(
    ("argument", "mutation"),
    [
        ("!array [1, 2]", "x[0] = 5"),
        ("!array [1, 2]", "x.resize((2, 1), refcheck=False)"),
        ("!array [0, 0]", "x *= -1"),
        ("[[]]", "x.clear()"),
        ("{a: [1]}", "x['a'].append(2)"),
    ],
)
def test_argument_mutation_is_detected(make_challenge, grade, argument, mutation):
    header = "format: 1\nfile: f.py\nfunction: f\nkeep_inputs: true\n"
    challenge = make_challenge(header + f"cases: [{{name: a, args: [{argument}], expect: 1}}]")
    assert grade(challenge, "def f(x): return 1").status == "passed"
    (case,) = grade(challenge, f"def f(x): {mutation}; return 1").cases
    assert "changed its argument" in case.message
