"""Import Otter and nbgrader assignments, and grade notebooks as those tools released them.

The expected points are those that the tools give; `benchmarks.differential` runs the tools.
"""

import json
import sqlite3
from contextlib import closing

import pytest
import yaml

from benchmarks.differential import learners, sources
from benchmarks.differential.sources import build_cell
from judge.authoring.publish import publish_handout
from judge.spec.loader import load_challenge
from judge.submission.program import Submission

SEEDED_MASTER = """
--- config
generate: {seed: 42}
files: [absent.csv]
--- code
import numpy as np
--- question
name: q1
points: 6
--- solution
draw = int(np.random.randint(10)) # SOLUTION
--- test
draw
--- output
6
--- test
\"\"\" # BEGIN TEST CONFIG
points: 4
hidden: true
failure_message: Draw one digit.
\"\"\" # END TEST CONFIG
0 <= draw < 10
--- output
True
--- end
--- question
name: q2
all_or_nothing: true
--- solution
for _ in range(1):
# BEGIN SOLUTION
    draw = int(np.random.randint(10)) + 100
# END SOLUTION
--- test
draw
--- output
106
--- test
draw > 100
--- output
True
--- end
--- question
name: q3
--- solution
value = 1 # SOLUTION
--- test
value ==
--- end
"""


def read_sections(name):
    return sources.parse_sections((sources.ASSIGNMENTS_DIRECTORY / f"{name}.txt").read_text())


def read_cells(path):
    cells = json.loads(path.read_text())["cells"]
    return [cell | {"source": "".join(cell["source"])} for cell in cells]


@pytest.fixture(scope="module")
def run_import(judge_cli, grader):
    def import_source(source, output_directory):
        process = judge_cli(
            "import", source, "--out", output_directory, "--sandbox", grader.backend_name
        )
        assert process.returncode in (0, 1), process.stdout + process.stderr
        return process.stdout

    return import_source


@pytest.fixture(scope="module")
def grade_cells(grader):
    def get_scores(directory, cells):
        challenge = load_challenge(directory)
        notebook = json.dumps({"cells": cells, "nbformat": 4}).encode()
        submission = Submission("ada", {challenge.spec.file: notebook})
        questions = grader.grade_submission(challenge, submission).questions
        return [round(question.score, 4) for question in questions if not question.manual]

    return get_scores


@pytest.fixture(scope="module")
def course(tmp_path_factory, run_import):
    root = tmp_path_factory.mktemp("nbgrader")
    for name in ("functions", "autotest"):
        sections = read_sections(f"nbgrader_{name}")
        for directory in ("source", "submitted/ada"):
            path = root / "course" / directory / name / f"{name}.ipynb"
            sources.write_source(path, sections, sources.build_nbgrader_cells(sections))
    (root / "course/nbgrader_config.py").write_text(
        "c.ClearSolutions.text_stub = 'Antwort'\nraise SystemExit('never executed')"
    )
    with closing(sqlite3.connect(root / "course/gradebook.db")) as connection, connection:
        connection.execute("CREATE TABLE assignment (name, duedate)")
        connection.execute("INSERT INTO assignment VALUES ('functions', '2027-02-08 23:59:00.000')")
    run_import(root / "course", root / "out")
    return root / "out"


def build_nbgrader_class(course, name):
    released_cells = read_cells(course / name / "starter.ipynb")
    return learners.build_class(released_cells, read_sections(f"nbgrader_{name}"), 4)


def test_course_has_source_assignments_and_due_date(course):
    assert sorted(path.parent.name for path in course.glob("*/challenge.yaml")) == [
        "autotest",
        "functions",
    ]
    assert "2027-02-08" in (course / "course.yaml").read_text()


def test_nbgrader_starter_has_no_solution_hidden_test_or_mark_scheme(course):
    starter = (course / "functions/starter.ipynb").read_text()
    for secret in ("i**2", "squares(6)", "two divisors", "each step"):
        assert secret not in starter
    assert "Antwort" in starter
    questions = load_challenge(course / "functions").spec.questions.values()
    manual_questions = [question for question in questions if question.manual]
    assert [question.points for question in manual_questions] == [2, 3]
    assert manual_questions[1].rubric[0].text == "One point for each step."


@pytest.mark.parametrize(
    ("name", "learner", "expected"),
    [
        ("functions", "correct", [2, 1, 1.5, 1, 1, 4, 1, 1, 1]),
        ("functions", "wrong", [0, 0, 1.5, 1, 0, 2, 1, 1, 1]),  # with edited test cells
        ("functions", "partly", [0, 0, 0, 0, 0, 2, 1, 1, 1]),  # it writes to standard error
        ("autotest", "wrong", [0, 0, 0, 0]),  # numpy warns
        ("autotest", "partly", [1, 2, 0, 1]),  # the notebook filters that warning
    ],
)
def test_nbgrader_points(course, grade_cells, name, learner, expected):
    assert grade_cells(course / name, build_nbgrader_class(course, name)[learner]) == expected


@pytest.mark.parametrize(
    "alter", [learners.strip_metadata, learners.copy_answers, learners.move_text]
)
def test_rearranged_nbgrader_notebook_keeps_points(course, grade_cells, alter):
    cells = alter(build_nbgrader_class(course, "functions")["correct"])
    assert sum(grade_cells(course / "functions", cells)) == 13.5


def test_answer_in_test_cell_earns_nothing(course, grade_cells):
    cells = read_cells(course / "functions/starter.ipynb")
    test_cell = next(cell for cell in cells if cell["id"].startswith("test"))
    test_cell["source"] = "def is_prime(n): return n in (2, 7)\ntotal = 14"
    assert grade_cells(course / "functions", cells)[3] == 0


def test_otter_master_points_seeds_and_report(tmp_path, run_import, grade_cells):
    cells = sources.build_otter_cells(sources.parse_sections(SEEDED_MASTER))
    sources.write_notebook(tmp_path / "source/lab.ipynb", cells)
    report = run_import(tmp_path / "source/lab.ipynb", tmp_path / "lab")
    assert "absent.csv" in report
    assert "not valid Python" in report
    cases = yaml.safe_load((tmp_path / "lab/challenge.yaml").read_text())["cases"]
    assert cases[0]["variable"] == "draw"
    assert (cases[1]["hidden"], cases[1]["hint"]) == (True, "Draw one digit.")
    starter = [cell["source"] for cell in read_cells(tmp_path / "lab/starter.ipynb")]
    assert "draw = ..." in starter
    assert "for _ in range(1):\n    ..." in starter

    def build_notebook(first_answer, second_answer):
        codes = ["import otter\ngrader = otter.Notebook()\nimport numpy as np", first_answer]
        codes += ['grader.check("q1")', second_answer, 'grader.check("q2")', "grader.export()"]
        return [build_cell("code", code, f"id{index}") for index, code in enumerate(codes)]

    answer = "draw = int(np.random.randint(10))"
    assert grade_cells(tmp_path / "lab", build_notebook(answer, f"{answer} + 100")) == [6, 1]
    assert grade_cells(tmp_path / "lab", build_notebook("draw = 1", "draw = 101")) == [4, 0]


def test_older_otter_format(tmp_path, run_import, grade_cells):
    sections = read_sections("otter_older")
    cells = sources.build_otter_cells(sections, is_older=True, is_aged=True)
    sources.write_notebook(tmp_path / "source/lab.ipynb", cells)
    assert "difficulty" in run_import(tmp_path / "source", tmp_path / "lab")
    starter_cells = read_cells(tmp_path / "lab/starter.ipynb")
    assert not any("returns one" in cell["source"] for cell in starter_cells)
    assert any("# Test here" in cell["source"] for cell in starter_cells)
    notebooks = learners.build_class(starter_cells, sections, 3)
    assert grade_cells(tmp_path / "lab", notebooks["correct"]) == [1, 4, 1]
    assert grade_cells(tmp_path / "lab", notebooks["partly"]) == [0.6667, 2, 1]


def test_student_notebook_with_both_test_formats(tmp_path, run_import, grade_cells):
    ok_cases = [{"code": ">>> size > 0\nTrue", "hidden": False}, {"code": ">>> size\n3"}]
    tests = {"q1": {"name": "q1", "points": 2, "suites": [{"cases": ok_cases}]}}
    codes = ["import otter\ngrader = otter.Notebook()", "size = ...", 'grader.check("q1")']
    codes += ["def double(x):\n    ...", 'grader.check("q2")']
    cells = [build_cell("code", code, f"id{index}") for index, code in enumerate(codes)]
    sources.write_notebook(tmp_path / "source/lab.ipynb", cells, {"otter": {"tests": tests}})
    (tmp_path / "source/tests").mkdir()
    (tmp_path / "source/tests/q2.py").write_text(
        "from otter.test_files import test_case\nimport math\nOK_FORMAT = False\nname = 'q2'\n"
        "@test_case(points=3)\ndef doubles(double):\n    assert double(math.pi) == math.tau\n"
        "    return\n@test_case(points=1, hidden=True)\ndef test_zero(double):\n"
        "    assert double(0) == 0\n"
    )
    run_import(tmp_path / "source/lab.ipynb", tmp_path / "lab")
    assert "otter" not in (tmp_path / "lab/starter.ipynb").read_text()
    assert grade_cells(tmp_path / "lab", cells) == [0, 0]
    cells[1]["source"], cells[3]["source"] = "size = 4", "def double(x): return 3 * x"
    assert grade_cells(tmp_path / "lab", cells) == [1, 1]


PRIVATE_FILES_MASTER = """
--- config
files: [data/train.csv]
autograder_files: [labels.txt]
--- file data/train.csv
1
--- file data/answer_key.txt
7001
--- file labels.txt
7001
--- code
import pandas as pd
from pathlib import Path
--- question
name: q1
--- solution
rows = pd.read_csv(Path("data") / "train.csv", header=None) # SOLUTION
correlation = pd.Series([1, 2, 3]).corr(pd.Series([2, 4, 6])) # SOLUTION
--- test
assert len(rows) == 1 and abs(correlation - 1) < 1e-9
--- test
# HIDDEN
assert len(rows) == len(open("labels.txt").read().split())
--- end
--- question
name: q2
manual: true
--- markdown
Why?
--- answer
Because.
--- end
--- question
name: q3
manual: true
--- markdown
How?
--- answer
Thus.
--- end
"""


@pytest.fixture(scope="module")
def private_files_lab(tmp_path_factory, run_import):
    root, sections = tmp_path_factory.mktemp("otter"), sources.parse_sections(PRIVATE_FILES_MASTER)
    sources.write_source(root / "lab/lab.ipynb", sections, sources.build_otter_cells(sections))
    run_import(root / "lab/lab.ipynb", root / "out")
    return root / "out"


def test_handout_has_only_the_files_that_learners_need(private_files_lab, grader, tmp_path):
    handout = publish_handout(grader, load_challenge(private_files_lab), tmp_path)
    assert handout.challenge.spec.data == ["data/train.csv"]
    assert not [path for path in tmp_path.rglob("*.txt") if "7001" in path.read_text()]


def test_answer_may_use_a_package_that_the_solution_does_not(private_files_lab, grade_cells):
    cells = read_cells(private_files_lab / "reference.ipynb")
    for cell in cells:
        cell["source"] = cell["source"].replace("[2, 4, 6])", "[2, 4, 9]), 'spearman'")
    assert any("spearman" in cell["source"] for cell in cells)
    assert grade_cells(private_files_lab, cells) == [1]


def test_prompt_after_an_end_marker_is_no_answer(private_files_lab, grader):
    """Otter joins one question's end marker and the next one's prompt in one cell."""
    markers = {"Why?": "", "How?": "<!-- END QUESTION -->\n\n"}
    cells = read_cells(private_files_lab / "starter.ipynb")
    for cell in cells:
        if (text := cell["source"].strip()) in markers:
            cell["source"] = f"{markers.pop(text)}<!-- BEGIN QUESTION -->\n\n{text}"
        cell["metadata"] = {}
    notebook = json.dumps({"cells": cells, "nbformat": 4}).encode()
    result = grader.grade_submission(
        load_challenge(private_files_lab), Submission("ada", {"lab.ipynb": notebook})
    )
    assert not markers
    assert [entry.answer.is_empty for entry in result.questions if entry.manual] == [True, True]
