"""Program cases: standard input, arguments, exit status, written files and output comparison."""

import textwrap

import pytest

from judge.errors import SpecError
from judge.feedback.redact import for_learner
from judge.grading.grader import Grader
from judge.spec.loader import load_challenge
from tests.conftest import build_submission, require_backend

# Runs its first argument as the program, so that one submission covers many behaviours.
INTERPRETER = "import sys\nexec(sys.argv.pop(1))\n"
ECHO = "import sys\nsys.stdout.write(sys.stdin.read())\n"


@pytest.fixture
def create_challenge(tmp_path):
    def write_challenge(cases, files={}, **keys):  # noqa: B006
        import json

        named_cases = [{"name": f"case {index}", **case} for index, case in enumerate(cases)]
        text = json.dumps({"format": 1, "file": "main.py", "cases": named_cases, **keys})
        text = text.replace('"!file ', '!file "')
        for name, content in {"challenge.yaml": text, **files}.items():
            (tmp_path / name).write_bytes(textwrap.dedent(content).encode())
        return load_challenge(tmp_path)

    return write_challenge


def run_cases(grader, challenge, source):
    result = grader.grade_submission(challenge, build_submission(challenge, source))
    assert result.status != "ungraded", result.notes
    return result.cases


def list_failures(cases):
    return [(case.name, case.message) for case in cases if case.verdict != "passed"]


SUM_PROGRAMS = [
    "print(sum(map(int, input('Two numbers: ').split())))",
    "print(sum(map(int, sys.stdin.buffer.read().split())))",
    "print(sum(map(int, open(0).read().split())))",
    "import fileinput\nprint(sum(int(x) for line in fileinput.input() for x in line.split()))",
    "import os\nos.write(1, b'%d' % sum(map(int, os.read(0, os.fstat(0).st_size).split())))",
    "if __name__ == '__main__' and sys.modules['__main__'].sys: print(7)",
    "import threading, time\nthreading.stack_size(1 << 27)\n"
    "threading.Thread(target=lambda: time.sleep(0.01) or print(7)).start()",
    "import atexit\natexit.register(print, 7)",
    "import os\nprint(7, flush=True)\nos._exit(0)",
    "print(7)\nprint('debugging', file=sys.stderr)\nexit()",
    "output = open(1, 'w')\noutput.write('7')",
    "import io\nsys.stdout = io.TextIOWrapper(sys.stdout.buffer)\nprint(7)",
    "print(7)\nsys.stdout.close()",
    "import builtins\nprint(getattr(builtins, 'seen', 7))\nbuiltins.seen = 8",
    "import builtins, os\nprint(getattr(builtins, 'seen', 7), *os.listdir())\nopen('a', 'w')",
    "import os\nprint(7, *os.listdir())",
]


@pytest.mark.parametrize("backend", ["native", "docker", "none"])
def test_a_program_runs_as_python_would_run_it(create_challenge, backend):
    require_backend(backend)
    cases = [{"stdin": "3 4\n", "argv": [source], "prints": "7"} for source in SUM_PROGRAMS]
    cases += [
        {
            "argv": ["print(sum(map(int, open('/dev/stdin').read().split())))"],
            "stdin": "3 4",
            "prints": "7",
        },
        {"argv": ["sys.exit(3)"], "exit_status": 3},
        {"argv": ["sys.exit('usage')"], "exit_status": 1, "prints": ""},
        {
            "argv": ["import argparse; argparse.ArgumentParser().parse_args()", "-x"],
            "exit_status": 2,
        },
        {"argv": ["a = [open('out', 'w')]; a += [a]; a[0].write('1')"], "writes": {"out": "1"}},
        {"argv": ["input('Name? ')"], "stdin": "x", "prints": "Name?", "prompts": True},
        {"argv": [ECHO], "stdin": "!file large.in", "prints": "!file large.in", "output": "exact"},
        {"argv": ["print(open('/content/a.csv').read())"], "prints": "data"},
    ]
    cases[14]["prints"] = cases[15]["prints"] = "7 a.csv"
    files = {"large.in": "1234567 é\r\n" * 200_000, "a.csv": "data"}
    challenge = create_challenge(cases, files, data=["a.csv"])
    with Grader(backend, jobs=1) as grader:
        assert list_failures(run_cases(grader, challenge, INTERPRETER)) == []


COMPARISONS = [  # the actual output, the expected output, the case's keys, and whether they match
    ("1\n2  3 \n\n", "1 2 3", {}, True),
    ("0.30000000000000004 7.0", "0.3 7", {}, True),
    ("0.3001", "0.3", {}, False),
    ("0101", "101", {}, False),
    ("1000000000001", "1000000000000", {}, False),
    ("nan", "1.0", {}, False),
    ("1e999", "1.0", {"tolerance": {"rtol": 1}}, False),
    ("1_0", "10.0", {}, False),
    ("7.0", "7", {"tolerance": {"rtol": 0, "atol": 0}}, False),
    ("x=[0.31,", "x=[0.30,", {"tolerance": {"atol": 0.01}}, True),
    ("y=0.3", "x=0.3", {"tolerance": {"atol": 0.01}}, False),
    ("1.15", "1", {"tolerance": {"atol": 0.1, "rtol": 0.1}}, False),
    ("109", "100", {"tolerance": {"atol": 0.1, "rtol": 0.1}}, True),
    ("YES", "yes", {}, False),
    ("YES", "yes", {"ignore_case": True}, True),
    ("1 2", "1", {}, False),
    ("", "1", {}, False),
    ("a b  \nc\n\n", "a b\nc", {"output": "lines"}, True),
    ("a  b", "a b", {"output": "lines"}, False),
    ("7.50", "7.5", {"output": "lines"}, False),
    ("a 0.31", "a 0.3", {"output": "lines", "tolerance": {"atol": 0.1}}, True),
    ("a\n", "a", {"output": "exact"}, False),
    ("a\n", "a\n", {"output": "exact"}, True),
]


def test_output_comparison(create_challenge, grader):
    challenge = create_challenge(
        [{"stdin": actual, "prints": expected, **keys} for actual, expected, keys, _ in COMPARISONS]
    )
    cases = run_cases(grader, challenge, ECHO)
    assert [
        (*row[:3], case.verdict == "passed") for row, case in zip(COMPARISONS, cases, strict=True)
    ] == COMPARISONS


def test_the_diff_shows_the_first_difference_in_a_long_output(create_challenge, grader):
    expected = "".join(f"{number}\n" for number in range(1, 5001))
    challenge = create_challenge(
        [{"stdin": expected.replace("\n3000\n", "\n"), "prints": expected}]
    )
    (case,) = run_cases(grader, challenge, ECHO)
    assert case.message == "The output has '3001' in line 3000; expected '3000'."
    assert case.detail.diff.splitlines()[1:] == [
        "  2997", "  2998", "  2999", "- 3000", "  3001", "  3002", "  3003"
    ]  # fmt: skip


FAILURES = [
    ("input(); input()", "error", "reads more lines than the input has"),
    ("print(7); 1 / 0", "error", "ZeroDivisionError"),
    ("print(7); sys.exit(2)", "wrong", "It exited with status 2; expected 0."),
    ("while True: pass", "timeout", "time limit"),
    ("while True: print('7' * 9999)", "wrong", "It wrote more than 1 MB."),
    ("data = bytearray(1 << 30)", "memory", "memory limit"),
    ("import ctypes; print(7, flush=True); ctypes.string_at(0)", "error", "crashed"),
    ("import threading; threading.Thread(target=lambda: 1 / 0).start()", "error", "ZeroDivision"),
    ("print(7)", "passed", ""),
]


def test_each_failure_has_its_own_verdict(create_challenge, grader):
    cases = [{"stdin": "1\n", "argv": [source], "prints": "7"} for source, _, _ in FAILURES]
    challenge = create_challenge(cases, limits={"time": "500ms"})
    for case, (source, verdict, text) in zip(
        run_cases(grader, challenge, INTERPRETER), FAILURES, strict=True
    ):
        assert (source, case.verdict) == (source, verdict)
        assert text in case.message


def test_a_broken_program_does_not_pass_as_exit_status_1(create_challenge, grader):
    challenge = create_challenge([{"exit_status": 1}], {"reference.py": "raise ValueError"})
    assert run_cases(grader, challenge, "int('x')")[0].verdict == "passed"
    assert run_cases(grader, challenge, "undefined")[0].verdict == "error"
    assert "main.py, line 2" in run_cases(grader, challenge, "x = 1\nif x print(x)")[0].message


def test_the_reference_supplies_the_output_and_the_files(create_challenge, grader):
    source = "text = input()\nprint(text)\nopen('copy', 'w').write(text)"
    cases = [{"stdin": "a"}, {"stdin": "secret", "writes": {"copy": True}, "hidden": True}]
    challenge = create_challenge(cases, {"reference.py": source})
    assert list_failures(run_cases(grader, challenge, source)) == []
    result = grader.grade_submission(challenge, build_submission(challenge, "print(input() * 2)"))
    assert [case.message for case in result.cases] == [
        "The output has 'aa' in line 1; expected 'a'.",
        "It did not write copy.",
    ]
    assert "secret" not in repr(for_learner(result))


def test_a_reference_that_disagrees_with_the_spec_is_refused(create_challenge, grader):
    challenge = create_challenge([{"stdin": "1", "prints": "2"}], {"reference.py": ECHO})
    with pytest.raises(SpecError, match="has '1' in line 1; expected '2'"):
        grader.get_suite(challenge)


def test_a_checker_accepts_any_valid_output(create_challenge, grader):
    checker = """
        def check(actual, expected, stdin):
            first, second = map(int, actual.split())
            return first * second == int(stdin) or "The product is wrong."
    """
    cases = [{"stdin": "12", "prints": "3 4", "checker": "check"}]
    challenge = create_challenge(cases, {"fixtures.py": checker})
    assert [
        run_cases(grader, challenge, f"print({output!r})")[0].message
        for output in ("2 6", "2 5", "twelve")
    ] == ["", "The product is wrong.", "The output does not have the required form."]


STATEFUL_PROGRAMS = [  # each prints 1 only in a fresh process
    "import math\nprint(int(not hasattr(math, 'seen')))\nmath.seen = 1",
    "import math\nalias = math\nprint(int(not hasattr(alias, 'seen')))\nalias.seen = 1",
    "from collections import Counter\nprint(int(not hasattr(Counter, 'seen')))\nCounter.seen = 1",
    "import sys\nprint(int('x' not in sys.path))\nsys.path.append('x')",
    "import decimal\nprint(decimal.getcontext().prec - 27)\ndecimal.getcontext().prec = 5",
    "import random\nprint(int(random.random() == random.Random(0).random()))",
    "print(int('seen' not in __builtins__))\n__builtins__['seen'] = 1",
    "open('file', 'x')\nprint(1)",
    "print(int('seen' not in dir()))\nseen = 1",
    "cycle = [open(0)]\ncycle.append(cycle)\nprint(cycle[0].read())",
    "import sys\ndef f(n): return n and f(n - 1)\nprint(f(500) + 1)\nsys.setrecursionlimit(99)",
    "print(input())\nexit()",
    "import os\nprint(int('SEEN' not in os.environ))\nos.environ['SEEN'] = '1'",
    "from os import environ\nprint(int('SEEN' not in environ))\nenviron['SEEN'] = '1'",
    "import io, os\nos.write(1, io.BytesIO(os.read(0, os.fstat(0).st_size)).readline())",
    "import csv\nprint(int(csv.field_size_limit(5) > 5))",
]


def test_no_state_survives_a_case(create_challenge, grader):
    challenge = create_challenge([{"stdin": "1", "prints": "1"}] * 5)
    for source in STATEFUL_PROGRAMS:
        assert list_failures(run_cases(grader, challenge, source)) == [], source


def test_a_slow_case_among_fast_ones_gets_its_own_verdict(create_challenge, grader):
    cases = [{"stdin": str(count), "prints": "done"} for count in (1, 1, 10**12, 1, 1)]
    challenge = create_challenge(cases, limits={"time": "200ms"})
    source = "for _ in range(int(input())): pass\nprint('done')"
    verdicts = [case.verdict for case in run_cases(grader, challenge, source)]
    assert verdicts == ["passed", "passed", "timeout", "passed", "passed"]
