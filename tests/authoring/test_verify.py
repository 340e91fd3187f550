import re

import pytest

from judge.authoring.mutants import generate_mutants
from judge.authoring.verify import verify_challenge
from judge.errors import SpecError

SPEC = """\
format: 1
file: f.py
function: f
arguments: {x: array}
cases:
  - {name: even, args: [[1, 2, 3]]}
"""
SKEWED_CASE = "  - {name: skewed, args: [[1, 2, 9]]}\n"
MEAN_SOURCE = "def f(x):\n    return x.mean()\n"


@pytest.fixture
def get_findings(make_challenge, grader):
    def get_findings(spec, level="failed", reference=MEAN_SOURCE, **files):
        findings = verify_challenge(grader, make_challenge(spec, reference=reference, **files))
        return "\n".join(
            f"{finding.message}\n{finding.detail}" for finding in findings if finding.level == level
        )

    return get_findings


def test_valid_challenge_has_no_failures_or_warnings(get_findings):
    assert get_findings(SPEC + SKEWED_CASE) == get_findings(SPEC + SKEWED_CASE, "warning") == ""


def test_surviving_mutant_has_suggested_case(get_findings):
    reference = "import numpy as np\ndef f(x):\n    return np.mean(x)\n"
    report = get_findings(SPEC, reference=reference)
    assert "-    return np.mean(x)\n+    return np.median(x)" in report
    assert get_findings(SPEC + report.partition("catches it:\n")[2], reference=reference) == ""


def test_suggested_case_uses_boundary_value(get_findings):
    reference = "def f(x):\n    return (x > 2.5).sum()\n"
    report = get_findings(SPEC, reference=reference)
    assert "x >= 2.5" in report
    assert re.search(r"catches it:\n.*\n +args:\n.*2\.5", report)


def test_equivalent_key_suppresses_surviving_mutant(get_findings):
    reference = "def f(x):\n    gap = x[0] - x[1]\n    return gap * gap\n"
    spec = SPEC + "  - {name: b, args: [[1, 5, 30]]}\n"
    equivalent_entry = get_findings(spec, reference=reference).partition("challenge.yaml:\n")[2]
    assert equivalent_entry.startswith("equivalent:\n  swapped-")
    assert get_findings(spec + equivalent_entry, reference="# moved down\n" + reference) == ""
    assert "no such mutant" in get_findings(spec + equivalent_entry, "warning")


def test_nonterminating_mutant_is_caught(get_findings):
    reference = "def f(x):\n    n = x[0]\n    while n < 4:\n        n = n + n\n    return n\n"
    assert "n - n" not in get_findings(SPEC + "limits: {time: 300ms}", reference=reference)


@pytest.mark.parametrize(
    "slow_condition", ["True", "x[-1] > 5"], ids=["every case", "a later case"]
)
@pytest.mark.parametrize(("limit", "survives"), [("2s", True), ("150ms", False)])
def test_slow_correct_mutant_is_retried_with_full_time_limit(
    get_findings, slow_condition, limit, survives
):
    """The mutant takes 0.3 s, and the initial mutant timeout is 0.1 s."""
    busy_loop = f"import time\nwhile {slow_condition} and time.process_time() < start + 0.3: pass"
    reference = f"""
        from time import process_time
        def f(x, slow=False):
            start = process_time()
            if slow:
                exec({busy_loop!r})
            return x.mean()
    """
    report = get_findings(f"{SPEC}{SKEWED_CASE}limits: {{time: {limit}}}", reference=reference)
    assert ("+def f(x, slow=True):\nNo input was found" in report) == survives
    assert "catches it:" not in report


@pytest.mark.parametrize(
    "body", ["text.lower()", "text.upper()[0]", "text.strip()", "text[0].lower() in 'ab'"]
)
def test_string_variations_catch_surviving_mutant(get_findings, body):
    argument = "Ada" if "upper" in body else "ada"
    spec = f"format: 1\nfile: f.py\nfunction: f\ncases:\n  - {{name: a, args: [{argument}]}}\n"
    reference = f"def f(text):\n    return {body}\n"
    advice = get_findings(spec, reference=reference).partition("the mutant dropped-")[2]
    assert "This case catches it:\n  - name: catches dropped-" in advice


def test_starter_without_required_function_produces_warning(get_findings):
    assert "starter.py does not define f" in get_findings(SPEC, "warning", starter="def g(x): pass")


@pytest.mark.parametrize(
    ("files", "expected_message"),
    [
        ({"accepted/a.py": "def f(x): return x[1]"}, "a.py fails 'skewed'"),
        ({"mistakes/a.py": '"Message."\n' + MEAN_SOURCE}, "a.py passes every case"),
        ({"mistakes/a.py": "def f(x): return x[1]"}, "needs a docstring"),
        ({"mistakes/a.py": '"Message."\ndef g(x): return 0'}, "does not define f"),
        (
            {
                "mistakes/a.py": '"Middle."\ndef f(x): return x[1]',
                "mistakes/b.py": '"Median."\ndef f(x): return sorted(x)[1]',
            },
            "b.py is indistinguishable from mistakes/a.py",
        ),
        ({"starter": MEAN_SOURCE}, "starter.py passes every case"),
        ({"reference": "import random\ndef f(x): return random.random()"}, "a second run"),
        ({"reference": "seen = []\ndef f(x): seen.append(1); return len(seen)"}, "a second run"),
    ],
)
def test_invalid_sample_or_reference_fails_verification(get_findings, files, expected_message):
    assert expected_message in get_findings(SPEC + SKEWED_CASE, **files)


def test_incorrect_expect_is_reported_with_line_number(get_findings):
    assert "challenge.yaml:7" in get_findings(SPEC + "  - {name: b, args: [[1]], expect: 2}")


def test_checker_must_accept_reference(get_findings):
    report = get_findings(SPEC + "checker: never", fixtures="def never(*values): return False")
    assert "fails its checker" in report


def test_generator_must_use_rng_argument(get_findings):
    fixtures = "import os\ndef g(rng, n): return [list(os.urandom(n))]"
    assert "different inputs" in get_findings(
        SPEC + "  - {name: b, generate: {using: g}}", fixtures=fixtures
    )


def test_reference_exception_raises_spec_error(get_findings):
    with pytest.raises(SpecError, match=r"reference.py:2: .*IndexError"):
        get_findings(SPEC, reference="def f(x):\n    return x[9]")


def test_tolerance_below_rounding_error_produces_warning(get_findings):
    assert "loosen" in get_findings(SPEC + "tolerance: {rtol: 0, atol: 0}", "warning")


@pytest.mark.parametrize(
    ("expression", "has_warning"), [("round(mean, 2)", False), ("round(mean, 2) / 3", True)]
)
def test_rounded_expression_needs_no_tolerance(get_findings, expression, has_warning):
    spec = "format: 1\nfile: f.py\ntolerance: {rtol: 0, atol: 0}\n"
    spec += f"cases:\n  - name: mean\n    expression: {expression}\n"
    assert ("loosen" in get_findings(spec, "warning", "mean = 10 / 7\n")) == has_warning


def test_time_limit_near_reference_time_produces_warning(get_findings):
    busy_loop = "from time import process_time as now\n"
    busy_loop += (
        "def f(x):\n    start = now()\n    assert any(now() - start > 0.04 for _ in iter(int, 1))"
    )
    assert "time limit" in get_findings(
        SPEC + "limits: {time: 150ms}", "warning", reference=busy_loop
    )


def test_mutation_operators_generate_expected_mutants():
    source = "import numpy as np\ndef f(é, b):  # °\n    return np.abs(é - b).std(axis=0) / 2\n"
    expressions = {
        mutant.source.split("return ")[1].strip() for mutant in generate_mutants(source.encode())
    }
    assert expressions == {
        *(f"np.abs(é - b).std(axis=0) {suffix}" for suffix in ("* 2", "// 2", "/ 3")),
        *(f"np.abs(é - b).std({keywords}) / 2" for keywords in ("", "axis=1", "axis=0, ddof=1")),
        "2 / np.abs(é - b).std(axis=0)",
        "np.abs(é - b).var(axis=0) / 2",
        "np.abs(é - b) / 2",
        "(é - b).std(axis=0) / 2",
        "np.abs(é + b).std(axis=0) / 2",
    }


def test_invalid_challenge_does_not_abort_verification(make_challenge, judge_cli, grader):
    directory = make_challenge(SPEC + SKEWED_CASE, reference=MEAN_SOURCE).directory
    process = judge_cli("verify", "no-such-thing", directory, "--sandbox", grader.backend_name)
    assert process.returncode == 2
    assert "1 of 2 challenges are sound" in process.stdout
