"""A question reads its variables at the end of its own cells, however those are marked."""

import base64

import pytest

from judge.lms.text_entry import is_script
from tests.grading.notebooks import build_cell, build_markdown, build_notebook

SPEC = """
    format: 1
    file: lab.ipynb
    questions: {q1: {}, q2: {}, why: {manual: true}}
    cases:
      - {name: first, question: q1, variable: x, expect: 1}
      - {name: second, question: q2, variable: x, expect: 2}
"""
PROMPT_1, PROMPT_2 = build_markdown("## Set x to one"), build_markdown("## Set x to two")
PROMPT_3, ANSWER = build_markdown("## Explain"), "It is *curved*."
CLEANUP = "x = 99  # given"
STARTER = build_notebook(
    *(PROMPT_1, build_cell("x = ...", "q1", id="a"), PROMPT_2, build_cell("x = ...", "q2", id="b")),
    *(CLEANUP, PROMPT_3, build_markdown("Type here.", "why", answer=True, id="c")),
)
Q1, Q2 = build_cell("x = 1", "q1", id="a"), build_cell("x = 2", "q2", id="b")
WHY = build_markdown(ANSWER, "why", answer=True, id="c")
ENDING = (CLEANUP, PROMPT_3, WHY)


def build_nbgrader_cell(source, grade_id, **flags):
    return build_cell(source, metadata={"nbgrader": {"grade_id": grade_id, **flags}})


MARKED_SUBMISSIONS = {
    "metadata": build_notebook(Q1, Q2, WHY),
    "markers": build_notebook(
        "# question: q1\nx = 0",
        "x += 1\n# question: q2\nx = 2\n# end question\nx = 99",
        build_markdown(f"Explain.\n<!-- answer: why -->\n{ANSWER}"),
    ),
    "otter": build_notebook(
        "import otter\ngrader = otter.Notebook('lab.ipynb')",
        *(
            "x = 1",
            'grader.check("q1")',
            build_cell("x = 2", metadata={"otter": {"tests": ["q2"]}}),
        ),
        "x = 99",
        build_markdown(f"<!-- BEGIN QUESTION -->\n{ANSWER}"),
        build_markdown("<!-- END QUESTION -->\nSubmit."),
    ),
    "nbgrader": build_notebook(
        build_nbgrader_cell("x = 1", "answer-1", solution=True),
        build_nbgrader_cell("import nose.tools\nassert x == 7\nstep = 1", "q1", grade=True),
        build_nbgrader_cell("x = x + step", "answer-2", solution=True),
        build_nbgrader_cell("x = 99", "q2", grade=True),
        build_markdown(
            ANSWER, metadata={"nbgrader": {"grade_id": "why", "grade": True, "solution": True}}
        ),
    ),
    "script": f"# question: q1\nx = 1\n# question: q2\nx = 2\n# answer: why\n# {ANSWER}\n"
    "# end answer\nx = 99\n",
}
EDITED_SUBMISSIONS = {
    "stripped": (PROMPT_1, "x = 1", PROMPT_2, "x = 2", CLEANUP, PROMPT_3, build_markdown(ANSWER)),
    "only ids": (build_cell("x = 1", id="a"), build_cell("x = 2", id="b"), *ENDING),
    "reordered": (PROMPT_3, WHY, PROMPT_2, Q2, PROMPT_1, Q1, CLEANUP),
    "stripped and reordered": (PROMPT_2, "x = 2", PROMPT_1, "x = 1", *ENDING),
    "copied down": (
        PROMPT_1,
        Q1,
        PROMPT_2,
        Q2 | {"source": "x = ..."},
        build_cell("x = 2", "q1"),
        *ENDING,
    ),
    "copied up": (build_cell("x = 5", "q2"), PROMPT_1, Q1, PROMPT_2, Q2, *ENDING),
    "copied to the end": (PROMPT_1, Q1, PROMPT_2, Q2, *ENDING, build_cell("x = 5", "q1")),
    "redone at the end": (
        PROMPT_1,
        Q1 | {"source": "x = ..."},
        PROMPT_2,
        Q2,
        *ENDING,
        build_cell("x = 1", "q1"),
    ),
    "inserted correction": (PROMPT_1, Q1 | {"source": "x = 7"}, "x = 1", PROMPT_2, Q2, *ENDING),
    "inserted experiment": (PROMPT_1, Q1, "x = 7", PROMPT_2, Q2, *ENDING),
    "invalid metadata": (
        PROMPT_1,
        build_cell("x = 1", metadata={"judge": [3]}),
        PROMPT_2,
        Q2,
        *ENDING,
    ),
}


@pytest.fixture(scope="module")
def challenge(make_challenge):
    return make_challenge(SPEC, **{"starter.ipynb": STARTER})


def assert_complete(result):
    assert result.score == 2, result.cases
    assert result.notes == ()
    assert result.questions[2].answer.markdown == ANSWER


@pytest.mark.parametrize("name", MARKED_SUBMISSIONS)
def test_marks_need_no_starter(make_challenge, grade, name):
    assert_complete(grade(make_challenge(SPEC), MARKED_SUBMISSIONS[name]))


@pytest.mark.parametrize("name", EDITED_SUBMISSIONS)
def test_questions_survive_editing(challenge, grade, name):
    assert_complete(grade(challenge, build_notebook(*EDITED_SUBMISSIONS[name])))


def test_unlocated_question_is_read_at_the_end(challenge, grade):
    assert [case.verdict for case in grade(challenge, "x = 1\nx = 2\n").cases] == [
        "wrong",
        "passed",
    ]


def test_starter_has_placeholders_and_no_answer(challenge, grade):
    result = grade(challenge, STARTER)
    assert result.score == 0
    assert "x is still `...`" in result.cases[0].message
    assert result.questions[2].answer is None or result.questions[2].answer.is_empty


def test_marimo_notebook(challenge, grade):
    source = '''
        import marimo
        app = marimo.App()

        @app.cell
        def _(base):
            x = base + 1
            return (x,)

        @app.cell
        def _():
            import marimo as mo
            base = 1
            return (base, mo)

        @app.cell
        def _(mo):
            mo.md("""
            <!-- answer: why -->
            It is *curved*.
            """)
            return
    '''
    result = grade(challenge, source)
    assert (result.score, result.notes) == (1, ())
    assert result.questions[2].answer.markdown == ANSWER


def test_pasted_image_is_part_of_the_answer(challenge, grade):
    image = b"\x89PNG\r\n\x1a\ncontent"
    attachments = {"a.png": {"image/png": base64.b64encode(image).decode()}}
    answer = WHY | {"source": "![](attachment:a.png)", "attachments": attachments}
    result = grade(challenge, build_notebook(Q1, Q2, answer))
    assert result.questions[2].answer.figures == (image,)


@pytest.mark.parametrize(
    ("text", "is_expected"),
    [("a, b = map(int, input().split())", True), ("Sorry (I was ill), so x = my guess.", False)],
)
def test_text_entry_without_definitions(text, is_expected):
    assert is_script(text) == is_expected
