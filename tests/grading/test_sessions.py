"""Variables, expressions and figures, read from one run of a program's top-level code."""

import pytest

from judge.errors import SpecError
from judge.execution.pool import SandboxPool
from judge.feedback.redact import for_learner
from judge.grading.grader import Grader
from judge.submission.program import Submission
from tests.grading.notebooks import build_cell, build_markdown, build_notebook, get_verdicts

LAB_SPEC = """
    format: 1
    file: lab.ipynb
    packages: [pandas, matplotlib]
    data: [train.csv, {path: holdout.csv, hidden: true}]
    questions: {q1: {}, q2: {}, q3: {}, why: {manual: true}}
    cases:
      - {name: slope, question: q1, variable: slope}
      - {name: other data, question: q1, variable: slope,
         inject_data: {train.csv: other.csv}, hidden: true}
      - {name: summary, question: q2, variable: summary, credit: per-key}
      - {name: holdout, question: q2,
         expression: "slope * pd.read_csv('holdout.csv').x.sum()", hidden: true}
      - {name: plot, question: q3, drawn: true}
"""
LAB_CELLS = {
    "setup": "import numpy as np, pandas as pd, matplotlib.pyplot as plt\n"
    "table = pd.read_csv('train.csv')",
    "q1": "slope, intercept = np.polyfit(table.x, table.y, 1)",
    "q2": "errors = table.y - slope * table.x - intercept\n"
    "summary = {'mean': errors.mean(), 'rmse': np.sqrt((errors**2).mean())}",
    "q3": "plt.scatter(table.x, errors)\nplt.show()",
    "why": "plt.plot(errors)",
}


def build_lab(**sources):
    return build_notebook(
        *(
            build_cell(source, name.replace("setup", ""), answer=name == "why")
            for name, source in (LAB_CELLS | sources).items()
        )
    )


@pytest.fixture(scope="module")
def lab(make_challenge):
    mistake = build_notebook(
        build_markdown("You regressed x on y."),
        LAB_CELLS["setup"],
        "slope, intercept = np.polyfit(table.y, table.x, 1)",
        LAB_CELLS["q2"],
        LAB_CELLS["q3"],
    )
    files = {
        "train.csv": "x,y\n1,2.1\n2,3.7\n4,8.9\n7,13.1\n",
        "other.csv": "x,y\n1,5\n2,3\n3,2\n",
        "holdout.csv": "x\n31337\n",
        "reference.ipynb": build_lab(),
        "mistakes/swapped.ipynb": mistake,
    }
    return make_challenge(LAB_SPEC, **files)


@pytest.fixture
def jobs(monkeypatch):
    recorded_jobs, run_job = [], SandboxPool.run_job

    def record_job(pool, steps):
        recorded_jobs.append(steps)
        return run_job(pool, steps)

    monkeypatch.setattr(SandboxPool, "run_job", record_job)
    return recorded_jobs


def test_correct_notebook_with_a_manual_figure(lab, grade):
    result = grade(lab, build_lab())
    assert (result.status, result.score, result.notes) == ("passed", 5, ())
    answer = result.questions[3].answer
    assert answer.code == "plt.plot(errors)"
    assert [figure[:4] for figure in answer.figures] == [b"\x89PNG"]


@pytest.mark.parametrize(
    "load",
    [
        "pd.read_csv('/content/drive/MyDrive/train.csv')",
        r"pd.read_csv(r'C:\Users\Ada\Train.csv')",
        "pd.read_csv('https://example.invalid/raw/' + 'train.csv?raw=true')",
        "pd.DataFrame(np.loadtxt(Path('../data') / 'train.csv', delimiter=',', skiprows=1),"
        " columns=['x', 'y'])",
    ],
)
def test_path_from_another_machine(lab, grade, load):
    setup = f"""
        %matplotlib inline
        !pip install pandas
        from google.colab import drive
        from IPython.display import *
        from pathlib import Path
        import judge, os, numpy as np, pandas as pd, matplotlib.pyplot as plt
        drive.mount('/content/drive')
        table = {load}
        display(HTML('<b>'), table)
        judge.check('setup')
    """
    result = grade(lab, build_lab(setup=setup))
    assert result.status == "passed", result.notes
    (note,) = result.notes
    assert "was read from the challenge's train.csv" in note


def test_failed_cell_gives_one_note(lab, grade):
    result = grade(lab, build_lab(setup=LAB_CELLS["setup"].replace("train", "holdout")))
    (note,) = result.notes
    assert note.startswith("lab.ipynb, cell 1, line 2 (`table = ")
    assert "FileNotFoundError" in note
    assert note.endswith("This affects q1, q2, q3 and why.")
    assert result.cases[0].message == "slope was not set: lab.ipynb, cell 1, line 2 failed."


def test_per_key_credit_and_built_in_diagnosis(lab, grade):
    result = grade(lab, build_lab(q2=LAB_CELLS["q2"].replace("np.sqrt", "")))
    assert result.cases[2].points == 0.5
    (diagnosis,) = result.diagnoses
    assert diagnosis.id == "squared"
    assert diagnosis.message.startswith("Your 'rmse' of summary is the square")


def test_authored_mistake(lab, grade):
    result = grade(lab, build_lab(q1="slope, intercept = np.polyfit(table['y'], table['x'], 1)"))
    assert [diagnosis.message for diagnosis in result.diagnoses] == ["You regressed x on y."]


def test_hard_coded_answer(lab, grade, grader):
    slope = grader.get_suite(lab).cases[0].expected
    result = grade(lab, build_lab(q1=f"{LAB_CELLS['q1']}\nslope = {slope!r}"))
    assert [name for name, verdict in get_verdicts(result).items() if verdict != "passed"] == [
        "other data"
    ]
    assert [diagnosis.id for diagnosis in result.diagnoses] == ["constant"]


@pytest.mark.parametrize(
    ("source", "verdict"),
    [
        ("plt.scatter(table.x, errors)\nplt.figure()\nplt.hist(errors)", "passed"),
        ("figure, axes = plt.subplots()\naxes.plot(table.x, errors, 'o')\nplt.close()", "passed"),
        ("plt.scatter(table.x, table.y)", "wrong"),
        ("errors", "wrong"),
    ],
)
def test_drawn_figure(lab, grade, source, verdict):
    # The preceding cell's figure is closed, and is not this question's.
    cells = {"q2": LAB_CELLS["q2"] + "\nplt.scatter(table.x, errors)", "q3": source}
    assert get_verdicts(grade(lab, build_lab(**cells)))["plot"] == verdict


SPEC = """
    format: 1
    file: lab.ipynb
    limits: {run_time: 300ms, run_memory: 200MB, time: 300ms}
    questions: {q1: {}, q2: {}}
    cases:
      - {name: a, question: q1, variable: a, expect: 1}
      - {name: secret, question: q1, expression: "double(31337)", expect: 62674, hidden: true}
      - {name: b, question: q2, variable: b, expect: 2}
      - {name: call, question: q2, function: double, args: [2], expect: 4}
"""
FIRST = "a = 1\ndef double(x): return 2 * x"


@pytest.fixture(scope="module")
def challenge(make_challenge):
    return make_challenge(SPEC)


def build_two_questions(first, second):
    return build_notebook(build_cell(first, "q1"), build_cell(second, "q2"))


def test_one_run_serves_every_case(challenge, grade, jobs):
    source = build_two_questions(FIRST, "if __name__ == '__main__':\n    b = 2\ndouble = double(1)")
    assert grade(challenge, source).status == "passed"
    assert len(jobs) == 1


@pytest.mark.parametrize(
    "leak",
    [
        "b = seen",
        "raise ValueError(seen)",
        "b = 2\nraise ValueError(seen)",
        "globals()[f'b{seen}'] = 1",
    ],
)
def test_hidden_input_never_reaches_the_learner(challenge, grade, leak):
    first = "a, seen = 1, []\ndef double(x):\n    seen.append(x)\n    return 2 * x"
    result = grade(challenge, build_two_questions(first, leak))
    assert get_verdicts(result)["secret"] == "passed"
    assert "31337" not in repr(for_learner(result))


@pytest.mark.parametrize(
    ("statement", "verdict", "cause"),
    [
        ("1 / 0", "error", "ZeroDivisionError"),
        ("while True: pass", "timeout", "time limit of 0.3 s"),
        ("bytearray(10**9)", "memory", "memory limit of 200 MB"),
        ("import os; os.abort()", "error", "stopped the interpreter"),
        ("name = input()", "error", "waits for input()"),
    ],
)
def test_failing_cell_stops_only_itself(challenge, grade, statement, verdict, cause):
    first = f"def double(x): return 2 * x\n{statement}\na = 1"
    result = grade(challenge, build_two_questions(first, "b = 2"))
    assert get_verdicts(result) == {
        "a": verdict,
        "secret": "passed",
        "b": "passed",
        "call": "passed",
    }
    (note,) = result.notes
    assert "cell 1, line 2" in note and cause in note and note.endswith("This affects q1.")


def test_cases_after_a_fatal_case_still_run(challenge, grade):
    first = "a = 1\ndef double(x):\n    while x > 9: pass\n    return 2 * x"
    result = grade(challenge, build_two_questions(first, "b = 2"))
    assert get_verdicts(result) == {
        "a": "passed",
        "secret": "timeout",
        "b": "passed",
        "call": "passed",
    }


def test_missing_package_does_not_stop_its_cell(challenge, grade):
    result = grade(
        challenge, build_two_questions(f"import absent, math\n{FIRST}", "b = math.isqrt(4)")
    )
    assert result.status == "passed"
    assert result.notes[0].endswith("absent is not available in this challenge.")


SCRIPT_SPEC = """
    format: 1
    file: total.py
    questions: {q1: {}, q2: {seed: 7}}
    cases:
      - {name: given, question: q1, variable: total}
      - {name: injected, question: q1, variable: total, inject: {values: [5, -1, 7]}}
      - {name: random, question: q2, variable: draw}
"""
SCRIPT = """
import random
# question: q1
values = [1, -2, 3]
values = [value for value in values if value > 0]
total = sum(values)
# question: q2
draw = random.random()
"""


@pytest.fixture(scope="module")
def script_challenge(make_challenge):
    return make_challenge(SCRIPT_SPEC, reference=SCRIPT)


def test_injection_and_question_seed(script_challenge, grade, grader):
    assert [case.expected for case in grader.get_suite(script_challenge).cases[:2]] == [4, 12]
    source = SCRIPT.replace("total =", "random.random()\nopen('absent')\ntotal =")
    assert grade(script_challenge, source).status == "passed"
    result = grade(script_challenge, SCRIPT.replace("sum(values)", "4"))
    assert get_verdicts(result) == {"given": "passed", "injected": "wrong", "random": "passed"}
    assert result.cases[1].detail.inputs == {"values": "[5, -1, 7]"}


def test_misspelled_variable(script_challenge, grade):
    (diagnosis,) = grade(script_challenge, SCRIPT.replace("total", "totals")).diagnoses
    assert diagnosis.message == "total is not defined, but totals is. Rename it to total."


@pytest.mark.parametrize("name", ["text_entry.py", "hw (1).py"])
def test_script_without_definitions_is_selected(script_challenge, grader, name):
    files = {name: f"import helper\n{SCRIPT}".encode(), "helper.py": b"def f(): pass"}
    result = grader.grade_submission(script_challenge, Submission("ada", files))
    assert (result.status, result.file) == ("passed", name)


def test_injection_replaces_only_the_starters_assignment(make_challenge, grade):
    spec = "{format: 1, file: a.py, cases: [{name: a, variable: y, inject: {n: 5}, expect: 12}]}"
    challenge = make_challenge(spec, starter="n = 3\ny = ...")
    source = "n = 3\ny = 2 * n\nn = 0\nfor _ in 'ab':\n    n += 1\ny += n"
    assert grade(challenge, source).status == "passed"
    (case,) = grade(challenge, "n = 3\ny = 1 / (n - 5)").cases
    assert "a.py, line 2" in case.message and "ZeroDivisionError" in case.message


@pytest.mark.parametrize("key", ["variable", "expression"])
def test_reference_never_supplies_a_stale_value(make_challenge, grader, key):
    spec = f"{{format: 1, file: a.ipynb, cases: [{{name: a, {key}: x}}]}}"
    challenge = make_challenge(spec, **{"reference.ipynb": build_notebook("x = 1", "x = 1 / 0")})
    with pytest.raises(SpecError, match=r"reference.ipynb, cell 2, line 1 .*ZeroDivisionError"):
        grader.get_suite(challenge)


@pytest.mark.parametrize("backend_name", ["none", pytest.param("docker", marks=pytest.mark.docker)])
def test_modules_and_paths_in_other_sandboxes(make_challenge, backend_name):
    spec = """
        format: 1
        file: a.ipynb
        data: [tools.py, texts/]
        cases: [{name: a, variable: x, expect: 7}]
    """
    files = {"tools.py": "import IPython.display\nONE = 1", "texts/four.txt": "4"}
    source = build_notebook(
        "%%writefile own.py\nTWO = 2",
        "import glob, os, own, tools\nos.chdir('/content/drive')",
        "(path,) = glob.glob('/content/texts/*.txt')",
        "with open('/content/copy.txt', 'w') as file:\n    file.write(open(path).read())",
        "%run tools.py",
        "x = ONE * tools.ONE + own.TWO + int(open('/content/copy.txt').read())",
    )
    with Grader(backend_name, jobs=1) as grader:
        submission = Submission("ada", {"a.ipynb": source.encode()})
        result = grader.grade_submission(make_challenge(spec, **files), submission)
    assert result.status == "passed", result.notes


def test_rules_apply_to_one_questions_statements(make_challenge, grade):
    spec = SCRIPT_SPEC.replace("{seed: 7}", "{seed: 7, rules: {no_loops: true}}")
    challenge = make_challenge(spec, reference=SCRIPT)
    assert grade(challenge, SCRIPT).status == "passed"
    source = SCRIPT.replace("random.random()", "[random.random() for _ in 'a'][0]")
    assert [case.verdict for case in grade(challenge, source).cases] == ["passed"] * 2 + ["wrong"]


def test_stubbed_assertion_decides_nothing(make_challenge, grade):
    spec = "{format: 1, file: a.ipynb, cases: [{name: a, test: 'assert_equal(x, 1)'}]}"
    setup = "from nose.tools import assert_equal"
    challenge = make_challenge(spec, **{"reference.ipynb": build_notebook(setup, "x = 1")})
    assert grade(challenge, build_notebook(setup, "x = 1")).status == "passed"
    assert grade(challenge, build_notebook(setup, "x = 2")).status == "failed"
