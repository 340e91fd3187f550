"""What `judge verify` reports about a reference's determinism and its demo code."""

import pytest
from click.testing import CliRunner

from judge.cli.main import main

SPEC_HEADER = "format: 1\nfile: double.py\nfunction: double\n"
CASES = "cases: [{name: three, args: [3]}]\n"
IMPORTS = "import datetime, os, random\nimport numpy as np\n"
DOUBLE_SOURCE = "def double(x):\n    return 2 * x\n"


@pytest.fixture
def run_verify(make_challenge, grader):
    def run_command(reference, spec=CASES):
        challenge = make_challenge(SPEC_HEADER + spec, reference=reference)
        return CliRunner().invoke(
            main, ["verify", str(challenge.directory), "--sandbox", grader.backend_name]
        )

    return run_command


@pytest.mark.parametrize(
    "source",
    [
        "def double(x): return x + random.random() / 10",
        "def double(x): return x * (random.random() < 0.95)",
        "def double(x): return x * bool(np.random.rand())",
        "def double(x): return x * bool(np.random.default_rng().random())",
        "RNG = np.random.default_rng()\ndef double(x): return x * bool(RNG.random())",
        "SCALE = bool(random.random())\ndef double(x): return x * SCALE",
        "def double(x): return x * any(os.urandom(x))",
        "def double(x): return x * bool(datetime.datetime.now())",
        "calls = []\ndef double(x): return calls.append(x) or x * (len(calls) < 50)",
    ],
)
def test_nondeterministic_reference_produces_warning(run_verify, source):
    output = run_verify(IMPORTS + source, CASES + "tolerance: {atol: 0.5}").output
    assert "warning The reference is nondeterministic" in output
    assert "same results twice" not in output


def test_unseeded_draw_in_method_produces_warning(run_verify):
    source = "import random\nclass double:\n    def get(self, x): return x * bool(random.random())"
    spec = "cases: [{name: method, calls: [{call: get, args: [3]}]}]"
    assert "unseeded random numbers on 'method'" in run_verify(source, spec).output


@pytest.mark.parametrize(
    "source",
    [
        "def double(x): return np.random.default_rng(x).random()",
        "def double(x): return random.Random(x).random()",
        "def double(x):\n    np.random.seed(x)\n    return np.random.rand()",
        "np.random.seed(1)\nSCALE = np.random.rand()\ndef double(x): return x * SCALE",
        "def double(x): return x\nprint(double(random.random()), datetime.datetime.now())",
    ],
)
def test_deterministic_reference_produces_no_warning(run_verify, source):
    assert "same results twice" in run_verify(IMPORTS + source).output


def test_demo_code_is_not_mutated(run_verify):
    demo = (
        "print(double(5))\n"
        "x = double(7) + 1\n"
        "for n in range(3):\n    print(n * 2, double(n))\n"
        "def main():\n    return double(4) - 1\n"
        "main()\n"
        "if __name__ == '__main__':\n    main()\n"
    )
    result = run_verify(DOUBLE_SOURCE + demo)
    assert result.exit_code == 0, result.output
    assert result.output == run_verify(DOUBLE_SOURCE).output


@pytest.mark.parametrize(
    "setup",
    [
        "LIMITS = [100]",
        "LIMITS = []\nLIMITS.append(100)",
        "LIMITS = []\ndef register(limit): LIMITS.append(limit)\nregister(100)",
    ],
)
def test_reachable_code_is_mutated(run_verify, setup):
    source = "def clip(x): return min(x, *LIMITS)\ndef double(x): return 2 * clip(x)"
    result = run_verify(f"{setup}\n{source}\nassert double(500) == 200")
    assert result.exit_code == 1
    assert "+" + setup.splitlines()[-1].replace("100", "101") in result.output
