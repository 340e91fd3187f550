"""A question's rules apply to its own code, and to the functions that this code uses."""

import json

import pytest

SPEC = """
    format: 1
    file: lab.py
    questions:
      q1: {}
      q2: {rules: {no_loops: true, ban: [numpy.mean]}}
    cases:
      - {name: total, question: q1, variable: total, expect: 6}
      - {name: mean, question: q2, expression: "np.round(mean)", expect: 2}
"""
SETUP = "import numpy as np\nvalues = [item for item in (1, 2, 3)]\n"
FIRST_ANSWER = """# question: q1
def average(items): return np.mean(items)
total = 0
for value in values:
    total += value
# question: q2
"""


@pytest.fixture(scope="module")
def challenge(make_challenge):
    return make_challenge(SPEC)


@pytest.mark.parametrize(
    ("answer", "expected_message"),
    [
        ("mean = total / 3\nprint(np.mean(values))", ""),
        ("mean = np.mean(values)", "line 9: this question does not allow numpy.mean."),
        ("mean = average(values)", "line 4: this question does not allow numpy.mean."),
        ("mean = 0\nfor value in values: mean += value / 3", "line 10: this question allows no"),
    ],
)
def test_rules_cover_only_the_question(challenge, grade, answer, expected_message):
    first_case, second_case = grade(challenge, SETUP + FIRST_ANSWER + answer).cases
    assert first_case.verdict == "passed"
    assert second_case.verdict == ("wrong" if expected_message else "passed")
    assert expected_message in second_case.message


def test_rules_follow_the_variable_in_unmarked_code(challenge, grade):
    source = (
        "import numpy as np\ntotal = sum(v for v in (1, 2, 3))\nsubtotal = 0\n{}\nmean = subtotal"
    )
    assert grade(challenge, source.format("subtotal = 2")).status == "passed"
    result = grade(challenge, source.format("while subtotal < 2:\n    subtotal += 1"))
    assert [case.verdict for case in result.cases] == ["passed", "wrong"]
    assert "line 4: this question allows no loops, and here is a while" in result.cases[1].message


def test_rules_cover_the_main_block_of_a_program(make_challenge, grade):
    challenge = make_challenge(
        "{format: 1, file: a.py, rules: {ban: [math.floor]}, cases: [{name: a, prints: '1'}]}"
    )
    source = "if __name__ == '__main__':\n    import math as m\n    print(m.{}(1.5))"
    assert grade(challenge, source.format("trunc")).status == "passed"
    assert "line 3" in grade(challenge, source.format("floor")).cases[0].message


def test_rules_follow_the_cells_of_a_notebook(make_challenge, grade):
    def build_notebook(**sources):
        cells = [
            {"cell_type": "code", "source": source, "metadata": {"judge": {"question": question}}}
            for question, source in sources.items()
        ]
        return json.dumps({"cells": cells})

    loop = "def total(values):\n    return sum([value for value in values])"
    builtin = "%load_ext autoreload\ndef total(values): return sum(values)"
    challenge = make_challenge(
        """
        format: 1
        file: lab.ipynb
        function: total
        questions: {q1: {rules: {no_loops: true}}, q2: {}}
        cases:
          - {name: first, question: q1, args: [[1, 2]]}
          - {name: second, question: q2, args: [[3, 4]]}
        """,
        **{"reference.ipynb": build_notebook(q1=builtin, q2=loop)},
    )
    assert grade(challenge, build_notebook(q1=builtin, q2=loop)).status == "passed"
    first_case, second_case = grade(challenge, build_notebook(q1=loop, q2=builtin)).cases
    assert first_case.message.startswith("lab.ipynb, cell 1, line 2: this question allows no loops")
    assert second_case.verdict == "passed"
