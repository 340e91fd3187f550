"""Each invalid key or combination of keys is reported with its file, line and cause."""

from pathlib import Path

import pytest

from judge.errors import SpecError
from judge.spec.loader import build_challenge

HEADER = "format: 1\nfile: lab.py\n"
FILES = {"reference.py": b"x = 1\ndef f(): pass\nclass C: pass", "test_lab.py": b"", "a.csv": b"1"}
QUESTIONS = "questions: {q1: {}, q2: {manual: true}}\n"
VALID_CASE = "cases: [{name: a, variable: x, question: q1}]\n"


def build_spec(text, files=FILES):
    return build_challenge(Path("absent"), {"challenge.yaml": (HEADER + text).encode(), **files})


def get_problems(text, files=FILES):
    with pytest.raises(SpecError) as error:
        build_spec(text, files)
    return [(Path(file).name, line, message) for file, line, message, *_ in error.value.problems]


@pytest.mark.parametrize(
    ("first_key", "invalid_key", "expected_text"),
    [
        ("variable: x", "expression: x", "'variable' or 'expression', not both"),
        ("test: assert x", "stdin: a", "'test' or 'stdin', not both"),
        ("variable: x", "args: [1]", "'args' does not apply to a 'variable' case"),
        ("variable: x", "raises: KeyError", "only to a function call or an 'expression' case"),
        ("variable: x", "in_process: true", "only to a 'test' case or a 'pytest' case"),
        ("test: assert x", "expect: null", "'expect' does not apply to a 'test' case"),
        ("test: assert x", "tests: {a: {points: 2}}", "only to a 'pytest' case"),
        ("function: f", "output: exact", "only to a program"),
        ("function: f", "prints: !file a.csv", "only for a program"),
        ("stdin: a", "function: f", "'function' does not apply to a program"),
        ("drawn: true", "statistical: sample", "does not apply to a 'drawn' case"),
        ("hint: a", "variable: a.b", "not a valid name"),
        ("hint: a", "variable: lambda", "Python keyword"),
        ("hint: a", "expression: x +", "expression, line 1: SyntaxError"),
        ("hint: a", "expression: y = 1", "use 'test' for statements"),
        ("hint: a", 'test: "x\\nassert ("', "test, line 2: SyntaxError"),
        ("hint: a", "test: ''", "'test' is empty"),
        ("hint: a", "pytest: test_lb.py", "did you mean 'test_lab.py'"),
        ("hint: a", "pytest: reference.py", "not a test file's"),
        ("hint: a", "stdin: !file b.csv", "unknown data file 'b.csv'"),
        ("hint: a", "stdin: !tuple [1]", "text or a whole !file"),
        ("hint: a", "exit_status: 256", "<= 255"),
        ("hint: a", "writes: {../a: b}", "not a file in the working directory"),
        ("hint: a", "writes: {a: false}", "or true for the reference's"),
        ("variable: x", "question: q1", "must be declared under 'questions'"),
        ("variable: x", "inject: {x: 2}", "every submission would pass"),
        ("variable: x", "inject_data: {b.csv: a.csv}", "replaces a file listed in 'data'"),
        ("variable: x", "limits: {run_time: 5s}", "move it to the challenge's"),
        ("variable: x", "limits: {relative: 5}", "'relative' does not apply"),
        ("variable: x", "statistical: proportion", "needs its number of trials"),
        ("variable: x", "statistical: {method: sample, trials: 5}", "only to the method"),
        ("variable: x", "statistical: {method: estimate, runs: 3}", "at least 10 runs"),
        ("variable: x", "statistical: estimat", "did you mean 'estimate'"),
        ("function: C", "generate: {calls: true, args: [{range: 2}]}", "needs 'using'"),
        ("function: C", "generate: {calls: [{call: a, args: [1]}]}", "contains no draw"),
        ("function: C", "generate: {calls: [{call: a, args: [{copy: b}]}]}", "earlier value 'b'"),
    ],
)
def test_invalid_case_key_is_reported_at_its_line(first_key, invalid_key, expected_text):
    [(file, line, message)] = get_problems(
        f"cases:\n  - name: a\n    {first_key}\n    {invalid_key}\n"
    )
    assert (file, line) == ("challenge.yaml", 6)
    assert expected_text in message


@pytest.mark.parametrize(
    ("text", "expected_line", "expected_text"),
    [
        ("", 1, "add a case or a manual question"),
        ("cases:\n- name: a\n  args: [1]", 4, "the key 'function' is missing"),
        (VALID_CASE + "questions:\n  q1: {}\n  q3: {}", 6, "'q3': it has no cases"),
        (VALID_CASE + "questions:\n  q1: {manual: true}", 3, "'q1' is manual"),
        (VALID_CASE + "questions:\n  q1:\n    rubric: [{text: a, points: 1}]", 6, "needs 'manual"),
        (VALID_CASE + "questions:\n  q1:\n    seed: -1", 6, ">= 0"),
        ("questions:\n  q1:\n    manual: true\n    credit: all-or-nothing", 6, "has none"),
        (
            "questions:\n  q:\n    manual: true\n    points: 1\n    rubric: [{text: a, points: 2}]",
            7,
            "worth more than its 1 points",
        ),
        (
            "cases: [{name: a, variable: x, question: q, points: 0}]\nquestions: {q: {points: 2}}",
            4,
            "cannot be shared",
        ),
        (QUESTIONS + VALID_CASE + "limits: {run_memory: lots}", 5, "run_memory: 'lots' is not"),
        (QUESTIONS + VALID_CASE + "parameters:\n  n: {integers: [5, 1]}", 6, "[low, high]"),
        (QUESTIONS + VALID_CASE + "parameters:\n  n: {range: size}", 6, "only in 'generate'"),
        (QUESTIONS + VALID_CASE + "parameters: {x: {integers: [1, 5]}}", 4, "is a parameter"),
    ],
)
def test_invalid_challenge_key_is_reported_at_its_line(text, expected_line, expected_text):
    [(_, line, message)] = get_problems(text)
    assert line == expected_line
    assert expected_text in message


@pytest.mark.parametrize(
    ("keys", "expected_text"),
    [
        ("variable: x", "needs 'expect', since"),
        ("stdin: a", "needs 'prints' or 'writes'"),
        ("stdin: a, prints: true", "needs the expected text"),
        ("variable: x, statistical: sample", "needs reference.py"),
    ],
)
def test_case_without_reference_needs_an_expectation(keys, expected_text):
    [(_, _, message)] = get_problems(f"cases: [{{name: a, {keys}}}]", {})
    assert expected_text in message


def test_keys_select_the_case_type():
    keys = ["function: f", "variable: x", "expression: x", "drawn: true", "prints: 7"]
    keys += ["stdin: 007", "argv: []", "test: '>>> x'", "pytest: test_lab.py::a"]
    challenge = build_spec("cases:\n" + "\n".join(f'- {{name: "{key}", {key}}}' for key in keys))
    assert [settings.type for settings in challenge.settings] == [
        *("call", "variable", "expression", "drawn", "program", "program", "program"),
        *("test", "pytest"),
    ]
    assert (challenge.spec.function, challenge.spec.cases[5].stdin) == ("", "007")


def test_damaged_reference_notebook_is_reported_at_its_line():
    files = {"reference.ipynb": b'{\n"cells": [\n{"cell_type" "code"}]}'}
    [(file, line, message)] = get_problems("cases: [{name: a, function: f}]", files)
    assert (file, line) == ("reference.ipynb", 3)
    assert "not a valid notebook" in message


def test_function_is_looked_up_in_reference_notebook():
    notebook = rb'{"cells": [{"cell_type": "code", "source": ["%time 1\n", "def mean(): pass"]}]}'
    [(_, _, message)] = get_problems(
        "cases: [{name: a, function: maen}]", {"reference.ipynb": notebook}
    )
    assert message == "reference.ipynb: unknown function 'maen'; did you mean 'mean'?"


def test_two_references_are_ambiguous_only_for_a_notebook():
    cases = "cases: [{name: a, variable: x}]"
    files = FILES | {"reference.ipynb": b"a draft"}
    assert build_spec(cases, files).reference_file == "reference.py"
    spec = (HEADER.replace(".py", ".ipynb") + cases).encode()
    with pytest.raises(SpecError, match="keep one"):
        build_spec(cases, files | {"challenge.yaml": spec})
