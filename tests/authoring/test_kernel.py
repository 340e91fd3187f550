"""`judge.check` in a real kernel."""

import json
import subprocess
import sys

import nbformat
from nbclient import NotebookClient

from judge.authoring.publish import publish_handout
from judge.authoring.start import write_starter_files
from tests.authoring.all_case_types import NOTEBOOK_FILES, NOTEBOOK_SPEC
from tests.grading.notebooks import build_cell, build_notebook

TIMING = """
import time
def measure_seconds(question):
    start = time.perf_counter()
    judge.check(question)._repr_html_()
    return time.perf_counter() - start
[min(measure_seconds(question) for _ in range(5)) for question in ("q1", "q3", "q5")]
"""


def test_check_reports_on_the_code_that_has_run(make_challenge, grader, tmp_path):
    challenge = make_challenge(NOTEBOOK_SPEC, **NOTEBOOK_FILES)
    write_starter_files(publish_handout(grader, challenge, tmp_path / "a/b").challenge, tmp_path)
    steps = [
        (nbformat.read(tmp_path / "lab.ipynb", 4).cells[0].source, ""),
        ("judge.check('q1')", "total is not defined"),
        ("total = '<script>'\njudge.check('q1')", "&lt;script&gt;"),
        ("total = factor * values.sum()", ""),
        ("judge.check('q1')", "<strong>4</strong> / 4"),
        ("def double(x):\n    return x / 0", ""),
        ("judge.check('q2')", "ZeroDivisionError"),
        ("def double(x):\n    return x + x", ""),
        ("judge.check('q2')", "<strong>6</strong> / 6"),
        ("# plot\nplt.plot(values)\nplt.show()", ""),
        ("judge.check('q3')", "<strong>1</strong> / 1"),
        ("# plot\nplt.plot(-values)", ""),
        ("judge.check('q3')", "<strong>0</strong> / 1"),
        ("judge.check('q4')", "graded manually"),
        ("draws = np.random.rand(200)\njudge.check('q5')", "<strong>1</strong> / 1"),
        ("judge.check('q9')", "Unknown question"),
        (TIMING, ""),
    ]
    *_, timing_cell = run_steps(steps, tmp_path)
    assert max(json.loads(timing_cell.outputs[-1].data["text/plain"])) < 0.2


def test_check_uses_the_latest_execution_of_each_cell(make_challenge, grader, tmp_path):
    spec = """
        format: 1
        file: lab.ipynb
        questions: {q1: {seed: 7}, q2: {rules: {no_loops: true}}}
        cases:
          - {name: draw, question: q1, variable: draw}
          - {name: total, question: q2, test: assert total == 6}
    """
    notebook = build_notebook(
        "import judge\nimport random",
        build_cell("draw = random.random()  # SOLUTION", "q1", id="first"),
        build_cell("total = sum([1, 2, 3])  # SOLUTION", "q2", id="second"),
    )
    challenge = make_challenge(spec, **{"reference.ipynb": notebook})
    publish_handout(grader, challenge, tmp_path / "handout")

    def run_cell(cell_id, source):
        """Run `source` as JupyterLab does, with its cell's id."""
        return f"_ = get_ipython().run_cell({source!r}, True, cell_id={cell_id!r})", ""

    steps = [
        ("import judge\nimport random", ""),
        run_cell("first", "draw = random.random() + 1"),
        run_cell("second", "total = sum(x for x in [1, 2, 3])"),
        ("judge.check()", "<strong>0</strong> / 2"),
        run_cell("first", "draw = random.random()"),
        run_cell("second", "total = 5"),
        ("judge.check('q1')", "<strong>1</strong> / 1"),
        ("judge.check('q2')", "<dd>5</dd>"),
        run_cell("second", "total = sum([1, 2, 3])"),
        ("judge.check()", "<strong>2</strong> / 2"),
    ]
    run_steps(steps, tmp_path)


def run_steps(steps, directory):
    """Run each source in one kernel, and assert that its HTML output has the expected text."""
    cells = [nbformat.v4.new_code_cell(source) for source, _ in steps]
    notebook = nbformat.v4.new_notebook(cells=cells)
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": directory}}).execute()
    for cell, (source, expected) in zip(notebook.cells, steps, strict=True):
        if expected:
            data = cell.outputs[-1].data
            assert expected in data["text/html"], (source, data["text/plain"])
    return notebook.cells


def test_import_is_light():
    source = "import sys, judge; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", source], text=True).split()
    assert {"numpy", "IPython", "msgspec", "click"}.isdisjoint(modules)
