"""Questions: points, all-or-nothing credit, manual answers, parameters and their reports."""

import json
import re
from pathlib import Path
from xml.etree.ElementTree import fromstring

import msgspec
import pytest
from click import unstyle

from judge.feedback.redact import for_learner
from judge.grading.max_scores import compute_max_scores
from judge.reports.junit import render_junit
from judge.reports.pages import environment
from judge.reports.terminal import render_result
from judge.results import Result
from judge.spec.parameters import draw_parameters, substitute_parameters
from judge.submission.program import Submission

SPEC = """
    format: 1
    file: lab.py
    function: double
    questions:
      q1: {title: Double, points: 10}
      q2: {title: Negatives, credit: all-or-nothing}
      q3: {title: Explain, manual: true, rubric: [{text: a, points: 2}, {text: b, points: -1}]}
    cases:
      - {name: one, question: q1, args: [1]}
      - {name: minus one, question: q2, args: [-1], points: 2}
      - {name: large, question: q1, generate: {count: 2, args: [{integers: [50, 90], shape: []}]}}
      - {name: minus many, question: q2, args: [-77], hidden: true}
      - {name: zero, args: [0]}
"""
CORRECT_SOURCE = "def double(x): return 2 * x\n"
WRONG_SOURCE = """\
def double(x): return 2 * x * (abs(x) < 9)
# answer: q3
# It is <b>linear</b>.
"""


@pytest.fixture(scope="module")
def challenge(make_challenge):
    return make_challenge(SPEC, reference=CORRECT_SOURCE)


@pytest.fixture(scope="module")
def wrong_result(challenge, grade):
    return for_learner(grade(challenge, WRONG_SOURCE))


def get_scores(result):
    return {question.id: (question.score, question.max_score) for question in result.questions}


def build_notebook(*sources):
    cells = [{"cell_type": "code", "source": source} for source in sources]
    return json.dumps({"cells": cells})


def test_scores_exclude_manual_points(challenge, grade):
    result = grade(challenge, CORRECT_SOURCE)
    assert (result.status, result.score, result.max_score) == ("passed", 14, 14)
    assert get_scores(result) == {"q1": (10, 10), "q2": (3, 3), "q3": (None, 2)}
    assert compute_max_scores(challenge) == (14, 2, {"q1": 10, "q2": 3, "q3": 2})


def test_all_or_nothing_question_forfeits_its_passed_cases(wrong_result):
    assert get_scores(wrong_result)["q2"] == (0, 3)
    assert (wrong_result.cases[1].verdict, wrong_result.cases[1].points) == ("passed", 0)
    assert wrong_result.score == pytest.approx(10 / 3 + 1)


def test_visible_run_keeps_each_case_share(challenge, grade):
    assert get_scores(grade(challenge, WRONG_SOURCE, visible_only=True))["q2"] == (2, 2)


def test_missing_submission_lists_questions_without_scores(challenge, grader):
    result = grader.grade_submission(challenge, Submission("ada", {}))
    assert (result.status, result.max_score) == ("missing", 14)
    assert get_scores(result) == {"q1": (None, 10), "q2": (None, 3), "q3": (None, 2)}


def test_reports_are_structured_by_question(wrong_result):
    text = unstyle(render_result(wrong_result))
    labels = ("PASS", "PARTIAL", "FAIL", "MANUAL")
    assert [line for line in text.splitlines() if line.startswith(labels)] == [
        "PARTIAL  q1: Double (3.33/10)",
        "FAILED  q2: Negatives (0/3, all or nothing)",
        "MANUAL  q3: Explain (up to 2, graded manually)",
        "PASSED  Other cases",
    ]
    class_names = [
        element.get("classname")
        for element in fromstring(render_junit([wrong_result])).iter("testcase")
    ]
    assert class_names == [*["example.q1"] * 3, *["example.q2"] * 2, "example.q3", "example"]
    html = environment().get_template("result.html").module.result_view(wrong_result)
    assert html.index("large #2") < html.index("q2: Negatives") < html.index("minus one")
    assert "It is &lt;b&gt;linear" in html
    assert "-77" not in text + str(html)


def test_result_round_trips_and_a_released_one_decodes(wrong_result):
    assert msgspec.json.decode(msgspec.json.encode(wrong_result), type=Result) == wrong_result
    released_json = """{"learner": "ada", "challenge": "a", "status": "passed", "score": 1,
        "max_score": 1, "cases": [{"name": "a", "hidden": false, "verdict": "passed",
        "points": 1, "max_points": 1}]}"""
    assert msgspec.json.decode(released_json, type=Result).questions == ()


def test_challenge_may_have_only_manual_questions(make_challenge, grade):
    challenge = make_challenge("{format: 1, file: essay.ipynb, questions: {q: {manual: true}}}")
    notebook = '{"cells": [{"cell_type": "markdown", "source": "<!-- answer: q -->\\nBecause."}]}'
    result = grade(challenge, notebook)
    assert (result.status, result.score, result.max_score) == ("passed", 0, 0)
    assert result.questions[0].answer.markdown == "Because."
    damaged_result = grade(challenge, notebook[:30])
    assert damaged_result.status == "failed"
    assert "damaged" in render_result(damaged_result)


def test_reference_notebook_serves_a_function_challenge(make_challenge, grade):
    challenge = make_challenge(
        "{format: 1, file: lab.py, function: double, cases: [{name: a, args: [4]}]}",
        **{"reference.ipynb": build_notebook("%matplotlib inline", CORRECT_SOURCE)},
    )
    assert grade(challenge, CORRECT_SOURCE).status == "passed"
    assert grade(challenge, "def double(x): return x").cases[0].detail.inputs == {"x": "4"}


def test_parameters_differ_by_learner_and_defeat_a_copied_answer(make_challenge, grader):
    challenge = make_challenge(
        """
        format: 1
        file: lab.py
        parameters: {n: {integers: [100, 999999]}, unit: {choice: [cm, km]}}
        cases: [{name: area, variable: area}]
        """,
        reference="n = 3\narea = n * n",
    )
    values = draw_parameters(challenge, "ada")
    statement = substitute_parameters("{{ n }} {{unit}} {{ other }}", values)
    assert statement == f"{values['n']} {values['unit']} {{{{ other }}}}"

    def get_status(learner, source):
        submission = Submission(learner, {"lab.py": source.encode()})
        return grader.grade_submission(challenge, submission).status

    literal_answer = f"area = {values['n'] ** 2}"
    assert [get_status(name, literal_answer) for name in ("ada", "bob")] == ["passed", "failed"]
    assert get_status("bob", f"n = {values['n']}\narea = n ** 2") == "passed"


def test_mixed_case_types_keep_their_order_and_maximum(make_challenge, grader, grade):
    source = CORRECT_SOURCE + "x = 3\nif __name__ == '__main__':\n    print(double(int(input())))"
    challenge = make_challenge(
        """
        format: 1
        file: lab.py
        questions: {q1: {}, q2: {points: 5}}
        cases:
          - {name: program, stdin: "4", prints: "8", question: q2}
          - {name: suite, pytest: test_lab.py, points: 2, question: q1}
          - {name: variable, variable: x, question: q2}
          - {name: call, function: double, args: [1]}
          - {name: test, test: assert double(x) == 6}
        """,
        reference=source,
        test_lab="""
            import pytest
            from lab import double

            @pytest.mark.parametrize("x", [1, 2, 3])
            def test_double(x):
                assert double(x) == x + x
        """,
    )
    assert compute_max_scores(challenge, grader) == (13, 0, {"q1": 6, "q2": 5})
    result = grade(challenge, source)
    assert [case.points for case in result.cases] == [2.5, 2, 2, 2, 2.5, 1, 1]
    assert grade(challenge, source.replace("x = 3", "x = 4")).score == 9.5


@pytest.mark.parametrize("page", ["questions.md", "random.md"])
def test_documented_examples_accept_their_reference(page, make_challenge, grade):
    text = (Path(__file__).parents[2] / "docs" / page).read_text("utf-8")
    examples = re.findall(r"```yaml\n(.*?)```\n```python\n(.*?)```", text, re.DOTALL)
    assert examples
    for spec, reference in examples:
        challenge = make_challenge(spec, reference=reference)
        assert grade(challenge, reference).status == "passed"
        assert grade(challenge, "unrelated = 1").score == 0
