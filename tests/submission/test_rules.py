import pytest

from judge.submission.rules import find_rule_violations
from judge.submission.selection import build_program
from tests.submission.files import CORRECT_SOURCE, build_file_submission, build_jupyter_notebook

SIGNATURE = "def mean_error(a, b):\n    "
LOOP_FUNCTION = "def slow(a, b):\n    for x in a: pass\n"
SKLEARN_IMPORT = "from sklearn.metrics import mean_squared_error as score\n"


@pytest.fixture(scope="module")
def get_violation(build_mean_error_challenge):
    restricted_challenge = build_mean_error_challenge(
        "rules: {no_loops: true, ban: [sklearn.metrics, numpy.polyfit, sum]}"
    )

    def find_violation(source, **helpers):
        files = {"mean_error.py": source} | {f"{name}.py": text for name, text in helpers.items()}
        return find_rule_violations(
            build_program(build_file_submission(files), restricted_challenge), restricted_challenge
        ).get("mean_error", "")

    return find_violation


@pytest.mark.parametrize(
    ("source", "line", "expected_text"),
    [
        (SIGNATURE + "while a: pass", 2, "a while loop"),
        (SIGNATURE + "return [x for x in a]", 2, "a comprehension"),
        ("mean_error = lambda a, b: max(x for x in a)", 1, "a comprehension"),
        (LOOP_FUNCTION + SIGNATURE + "return slow(a, b)", 2, "a for loop"),
        (LOOP_FUNCTION + "def mean_error(a, b, f=slow): return f(a, b)", 2, "a for loop"),
        (LOOP_FUNCTION + CORRECT_SOURCE + "mean_error = slow", 2, "a for loop"),
        (LOOP_FUNCTION + CORRECT_SOURCE + "mean_error = np.vectorize(slow)", 2, "a for loop"),
        (
            LOOP_FUNCTION + CORRECT_SOURCE + "def make(): return slow\nmean_error = make()",
            2,
            "a for loop",
        ),
        (LOOP_FUNCTION + CORRECT_SOURCE + "t = {1: slow}\nmean_error = t.get(1)", 2, "a for loop"),
        (
            LOOP_FUNCTION + "t = []\nt.append(slow)\n" + SIGNATURE + "return t[0](a, b)",
            2,
            "a for loop",
        ),
        (
            LOOP_FUNCTION + "old = slow\ndef slow(): pass\n" + SIGNATURE + "return old(a, b)",
            2,
            "a for loop",
        ),
        ("class K:\n  def f(s):\n    while s: pass\n" + SIGNATURE + "K().f()", 3, "a while loop"),
        (SIGNATURE + "return sum(a)", 2, "sum"),
        ("import builtins as z\n" + SIGNATURE + "return z.sum(a)", 3, "sum"),
        (SKLEARN_IMPORT + SIGNATURE + "return score(a, b)", 3, "sklearn.metrics"),
        (SKLEARN_IMPORT + "mean_error = score", 2, "sklearn.metrics"),
        (SIGNATURE + "from sklearn import metrics", 2, "sklearn.metrics"),
        ("import sklearn as s\nm = s.metrics\n" + SIGNATURE + "m.r2(a)", 4, "sklearn.metrics"),
        ("from sklearn.metrics import *\n" + SIGNATURE + "r2(a)", 3, "sklearn.metrics"),
        ("from numpy import *\n" + SIGNATURE + "polyfit(a)", 3, "numpy.polyfit"),
        (
            "try:\n  import numpy as n\nexcept: pass\n" + SIGNATURE + "n.polyfit(a)",
            5,
            "numpy.polyfit",
        ),
        (
            "import numpy\n" + SIGNATURE + "numpy.lib._polynomial_impl.polyfit(a)",
            3,
            "numpy.polyfit",
        ),
        ("import numpy\n" + SIGNATURE + "getattr(numpy, 'polyfit')", 3, "hides code"),
        ("import numpy\n" + SIGNATURE + "numpy.__dict__['polyfit']", 3, "hides code"),
        (SIGNATURE + "eval('1')", 2, "eval"),
        (SIGNATURE + "__import__('sklearn')", 2, "__import__"),
        (SIGNATURE + "globals()['slow']", 2, "globals"),
        ("from importlib import import_module as i\n" + SIGNATURE + "i('x')", 3, "importlib"),
        ("import sys\n" + SIGNATURE + "sys.modules['numpy']", 3, "sys.modules"),
        (CORRECT_SOURCE + "exec('def mean_error(): pass')", 4, "exec"),
        (CORRECT_SOURCE + "mean_error = eval('lambda a, b: 0')", 4, "eval"),
    ],
)
def test_violation_is_reported_with_line_number(get_violation, source, line, expected_text):
    message = get_violation(source)
    assert message.startswith(f"mean_error.py, line {line}: ")
    assert expected_text in message


@pytest.mark.parametrize(
    "source",
    [
        SKLEARN_IMPORT
        + LOOP_FUNCTION
        + CORRECT_SOURCE
        + "for n in range(3): print(score(1, 2), mean_error(n, n))",
        LOOP_FUNCTION + CORRECT_SOURCE + "np.testing.assert_allclose(mean_error(1, 2), slow(1, 2))",
        SKLEARN_IMPORT + "observed = score(1, 2)\n" + CORRECT_SOURCE,
        SKLEARN_IMPORT + CORRECT_SOURCE + "mean_error = score(1, 2)",
        SKLEARN_IMPORT + CORRECT_SOURCE + "y = score(1, 2)\nmean_error = mean_error(y, y) - y",
        LOOP_FUNCTION + CORRECT_SOURCE + "if __name__ == '__main__':\n    mean_error = slow",
        SIGNATURE + "for x in a: pass\n" + CORRECT_SOURCE,
        "SQUARES = [n * n for n in range(3)]\n" + SIGNATURE + "return SQUARES[0]",
        "import numpy as np\n" + SIGNATURE + "return np.sum(a) + a.sum()  # for while sum(a)",
        SIGNATURE + "sum = 0\n    return sum",
        "from numpy import *\nfrom sklearn.metrics import *\n" + SIGNATURE + "return sqrt(a)",
        "import re, sklearn.metrics\ndef mean_error(a: sklearn.metrics.X): re.compile(a)",
        CORRECT_SOURCE + "n = eval(input())",
        "def mean_error(:",
    ],
)
def test_unreachable_code_and_similar_names_violate_no_rule(get_violation, source):
    assert get_violation(source) == ""


@pytest.mark.parametrize(
    "caller_source",
    ["import t\n" + SIGNATURE + "t.slow(a)", "from t import *\n" + SIGNATURE + "slow(a)"],
)
def test_rules_follow_a_call_into_a_helper(get_violation, caller_source):
    helper_source = "from u import slow\ndef quick(a): pass"
    assert get_violation(caller_source, t=helper_source, u="import t\n" + LOOP_FUNCTION).startswith(
        "u.py, line 3: "
    )
    assert (
        get_violation(caller_source.replace("slow", "quick"), t=helper_source, u=LOOP_FUNCTION)
        == ""
    )


def test_notebook_violation_names_cell(get_violation):
    message = get_violation(
        build_jupyter_notebook("%%time\n" + LOOP_FUNCTION, SIGNATURE + "slow(a, b)")
    )
    assert message.startswith("mean_error.py, cell 2, line 3: ")


@pytest.mark.parametrize(
    "value", ["1+" * 100_000 + "1", "-" * 100_000 + "1", "f'" + "{a}" * 150_000 + "'"], ids=range(3)
)
def test_code_exceeding_parser_limits_is_rejected(get_violation, value):
    assert "to check against" in get_violation(f"{SIGNATURE}return {value}")


def test_method_is_banned_by_a_leading_dot(build_mean_error_challenge):
    restricted_challenge = build_mean_error_challenge("rules: {ban: [.mean]}")
    for body, is_violation in [("(a - b).mean()", True), ("a.mean()", True), ("mean(a)", False)]:
        program = build_program(
            build_file_submission({"mean_error.py": SIGNATURE + body}), restricted_challenge
        )
        assert bool(find_rule_violations(program, restricted_challenge)) == is_violation


def test_helper_shadowing_library_does_not_bypass_ban(get_violation):
    assert "sklearn.metrics" in get_violation(
        SKLEARN_IMPORT + SIGNATURE + "score(a, b)", sklearn="x = 1"
    )
