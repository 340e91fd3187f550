"""marimo notebooks, `%run`, top-level await, newer syntax and unavailable runtime features."""

import sys

import pytest

from judge.api import Judge
from tests.conftest import require_backend
from tests.submission.files import (
    CORRECT_SOURCE,
    INCORRECT_SOURCE,
    SPEC,
    build_jupyter_notebook,
    write_files,
)

SIGNATURE = "def mean_error(observed, predicted):\n    "
CALLER_SOURCE = SIGNATURE + "return compute_bias(observed, predicted)\n"
HELPER_SOURCE = "import numpy as np\ndef compute_bias(a, b):\n    return np.mean(a - b)\n"
PYTHON_VERSION = "Python {}.{}".format(*sys.version_info)
MARIMO_SOURCE = """import marimo

__generated_with = "0.25.1"
app = marimo.App(width="medium")

with app.setup(hide_code=True):
    import numpy as np


@app.cell(hide_code=True)
def _(mo):
    mo.md(r'''# Homework''')
    return


@app.cell
def _(mo, scale):
    _offset = 0

    @mo.cache
    def mean_error(observed, predicted, factor=scale):
        text = '''a
    b'''
        return Mean().compute(subtract(observed, predicted)) * factor + _offset + len(text) - 3
    return (mean_error,)


@app.function(hide_code=True)
def subtract(a, b):
    return a - b


@app.class_definition
class Mean:
    def compute(self, values):
        return np.mean(values)


@app.cell
async def _(asyncio):
    scale = await asyncio.sleep(0.001, 1)
    return (scale,)


app._unparsable_cell(
    r'''
    x = (
    ''',
    name="_"
)


@app.cell
def _():
    import asyncio
    import marimo as mo
    return asyncio, mo


@app.cell
def _():
    _offset = 100
    return


if __name__ == "__main__":
    app.run()
"""


def get_line_number(source, text):
    return source[: source.index(text)].count("\n") + 1


@pytest.fixture(scope="module")
def judge(grader):
    with Judge(grader.backend_name, jobs=1, repair=False) as judge:
        yield judge


@pytest.fixture
def grade_files(judge, challenge, tmp_path_factory):
    def grade_directory(files, path="", challenge=challenge):
        directory = tmp_path_factory.mktemp("submission")
        write_files(directory, files)
        return judge.grade_file(challenge, directory / path)

    return grade_directory


@pytest.mark.parametrize("name", ["mean_error.py", "hw3.py"])
def test_marimo_cells_run_in_dependency_order(grade_files, name):
    result = grade_files({name: MARIMO_SOURCE, "other.py": "x = 1"})
    assert result.score == 2, result
    skip_notes = [note for note in result.notes if "skipped" in note]
    assert len(skip_notes) == 2
    assert (
        f"line {get_line_number(MARIMO_SOURCE, 'x = (')} is not valid Python"
        in skip_notes[0] + skip_notes[1]
    )
    assert (
        f"line {get_line_number(MARIMO_SOURCE, 'import marimo as')} ("
        in skip_notes[0] + skip_notes[1]
    )


@pytest.mark.parametrize("expression", ["a - b", "np.mean(values)", "len(text)"])
def test_marimo_errors_give_the_line_in_the_file(grade_files, expression):
    case = grade_files({"mean_error.py": MARIMO_SOURCE.replace(expression, "1 / 0")}).cases[0]
    assert f"(mean_error.py, line {get_line_number(MARIMO_SOURCE, expression)})" in case.message
    assert "1 / 0" in case.detail.traceback


@pytest.mark.parametrize(
    "files",
    [
        {"mean_error.py": MARIMO_SOURCE},
        {"mean_error.py": "type Row = int\n" + CORRECT_SOURCE},
        {
            "mean_error.ipynb": build_jupyter_notebook("%run lib.ipynb", CALLER_SOURCE),
            "lib.ipynb": build_jupyter_notebook(HELPER_SOURCE),
        },
        {
            "mean_error.ipynb": build_jupyter_notebook("%run my-lib.py", CALLER_SOURCE),
            "my-lib.py": HELPER_SOURCE,
        },
    ],
    ids=["marimo", "newer-syntax", "run-notebook", "run-script"],
)
def test_rules_apply_to_all_loaded_code(grade_files, build_mean_error_challenge, files):
    result = grade_files(files, challenge=build_mean_error_challenge("rules: {ban: [numpy.mean]}"))
    assert result.score == 0
    assert "does not allow numpy.mean" in result.cases[0].message


@pytest.mark.parametrize(
    ("line", "path"),
    [
        ("%run metrics.ipynb", "hw/metrics.ipynb"),
        ("%run metrics.ipynb", "hw/metrics-1.ipynb"),
        ('%run -t "./lib/my metrics.ipynb"  # helpers', "hw/lib/my metrics.ipynb"),
        ("%run ../lib/metrics.ipynb", "lib/metrics.ipynb"),
        ("if True:\n    %run metrics.ipynb", "hw/metrics.ipynb"),
        ("get_ipython().run_line_magic('run', 'metrics.ipynb')", "hw/metrics.ipynb"),
        ("%run metrics", "hw/metrics.py"),
        ("%run -i metrics.py", "hw/metrics.py"),
        ("%run -m lib.metrics", "hw/lib/metrics.py"),
        ("%run lib\\metrics.py --verbose", "hw/lib/metrics.py"),
        ("%run ../01\\ my-metrics.py", "01 my-metrics.py"),
        ("%run statistics.py", "hw/statistics.py"),
    ],
)
def test_run_loads_a_file_in_the_submission(grade_files, line, path):
    helper = build_jupyter_notebook(HELPER_SOURCE) if path.endswith(".ipynb") else HELPER_SOURCE
    result = grade_files(
        {"hw/mean_error.ipynb": build_jupyter_notebook(f"{line}\n{CALLER_SOURCE}"), path: helper}
    )
    assert result.score == 2, result
    assert not [note for note in result.notes if "skipped" in note]


def test_run_shares_a_namespace_with_a_notebook_but_not_a_script(grade_files):
    body = "return (compute_bias(observed, predicted) + offset) * _get_scale()"
    files = {
        "mean_error.ipynb": build_jupyter_notebook(
            "zero = 0\n%run a.ipynb\nscale = 9", SIGNATURE + body
        ),
        "a.ipynb": build_jupyter_notebook("offset = zero", "%run lib/b.py", "%run a.ipynb"),
        "lib/b.py": "from c import compute_bias\nscale = 1\ndef _get_scale(): return scale",
        "lib/c.py": HELPER_SOURCE,
    }
    result = grade_files(files, "mean_error.ipynb")
    assert result.score == 2, result
    assert "a.ipynb, cell 4, line 1 was skipped: `%run` of a.ipynb is circular" in result.notes[0]


def test_run_never_reads_outside_the_submission(grade_files, tmp_path):
    write_files(tmp_path, {"metrics.py": HELPER_SOURCE})
    notebook = build_jupyter_notebook(
        "%run ../metrics.py", f"%run {tmp_path}/metrics.py", CALLER_SOURCE
    )
    for path in ("ada", "ada/mean_error.ipynb"):
        result = grade_files({"ada/mean_error.ipynb": notebook, "metrics.py": HELPER_SOURCE}, path)
        assert result.score == 0
        assert sum("is not in the submission" in note for note in result.notes) == 2


def test_top_level_await_runs_and_a_note_names_only_the_failed_statement(grade_files):
    source = "import asyncio\nawait asyncio.sleep(0)\nawait absent()\nreturn 1\n"
    source += "scale = await asyncio.to_thread(int, '1')\n"
    source += CORRECT_SOURCE.replace("return", "return scale *")
    result = grade_files({"mean_error.ipynb": build_jupyter_notebook(source)}, "mean_error.ipynb")
    assert result.score == 2, result
    assert [note.split()[:5] for note in result.notes] == [
        ["mean_error.ipynb,", "cell", "2,", "line", number] for number in "34"
    ]


@pytest.mark.parametrize("serialize", [str, build_jupyter_notebook], ids=["script", "notebook"])
def test_newer_syntax_outside_the_function_does_not_affect_the_score(grade_files, serialize):
    statements = [
        'summary = {"bias": 0}',
        'print(f"bias: {summary["bias"]:>{4}} {{ {"\\n".join(["#"])}" "!")',
        'print(f"{\n    1  # it\'s one\n}")',
        "type Pair[T] = tuple[T, T]",
        "def get_first[T: (int, list[str]) = int](items: list[T]) -> T:\n    return items[0]",
        "class Box[\n    T,\n]: pass",
        'template = t"{summary}"',
        "try:\n    pass\nexcept KeyError, ValueError:\n    pass",
        "lazy import json",
        "flat = [*row for row in [[1]]]",
    ]
    result = grade_files(
        {"mean_error.py": serialize("\n".join([*statements, CORRECT_SOURCE, *statements]))}
    )
    assert result.score == 2, result
    assert all(PYTHON_VERSION in note for note in result.notes)


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="template strings are valid")
def test_newer_syntax_in_the_function_names_the_python_version(grade_files):
    source = CORRECT_SOURCE + CORRECT_SOURCE.replace("return", 'print(t"{observed}")\n    return')
    result = grade_files({"mean_error.py": source})
    assert result.score == 0
    assert f"line 6, which was skipped because {PYTHON_VERSION}" in result.cases[0].message


def test_nul_byte_is_named_with_its_line(grade_files):
    result = grade_files({"mean_error.py": CORRECT_SOURCE + "# \0"})
    assert "line 4 has a NUL byte" in result.cases[0].message


def test_site_builtins_exist_and_quit_fails_like_sys_exit(grade_files):
    def grade_statement(statement):
        source = CORRECT_SOURCE.replace("return", f"if len(observed) == 2: {statement}\n    return")
        cases = grade_files({"mean_error.py": "import sys\n" + source}).cases
        return [(case.verdict, case.message) for case in cases]

    expected = grade_statement("sys.exit()")
    assert [verdict for verdict, _ in expected] == ["error", "passed"]
    assert grade_statement("quit()") == grade_statement("exit(1)") == expected
    assert grade_statement("help, copyright, credits, license")[0][0] == "passed"


@pytest.mark.parametrize("sandbox", ["native", "docker"])
def test_refused_process_is_named_as_the_cause(sandbox, build_mean_error_challenge, tmp_path):
    require_backend(sandbox)
    statements = [
        "multiprocessing.Pool(2)",
        "multiprocessing.Process(target=print).start()",
        "multiprocessing.get_context('spawn').Process(target=print).start()",
        "multiprocessing.Manager()",
        "futures.ProcessPoolExecutor(2).submit(print).result()",
        "subprocess.run(['true'], stdout=subprocess.DEVNULL)",
        "os.popen('true')",
        "os.fork()",
        "open('absent.csv')",
    ]
    imports = "import multiprocessing, os, subprocess\nfrom concurrent import futures\n"
    challenge = build_mean_error_challenge(spec=SPEC.replace("0.25s", "5s"))
    with Judge(sandbox, jobs=1, repair=False) as judge:
        for statement in statements:
            write_files(tmp_path, {"mean_error.py": imports + SIGNATURE + statement})
            message = judge.grade_file(challenge, tmp_path).cases[0].message
            is_file_error = "absent.csv" in statement
            assert ("does not allow new processes" in message) != is_file_error, message
            assert ("data files" in message) == is_file_error


def test_class_summary_gives_the_cause_of_each_zero(judge_cli, grader, tmp_path):
    files = {
        "ada/a.py": CORRECT_SOURCE,
        "ada/b.py": INCORRECT_SOURCE,
        "mei/mean_error.py": "%PDF-1.7",
    }
    write_files(tmp_path / "class", files)
    write_files(tmp_path / "mean-error", {"challenge.yaml": SPEC, "reference.py": CORRECT_SOURCE})
    arguments = ["grade", "class", "-c", "./mean-error", "--sandbox", grader.backend_name]
    output = judge_cli(*arguments, cwd=tmp_path).stdout
    assert "several files define the function (1): ada\n  ada: Several files" in output
    assert "a.py, b.py" in output
    assert "read as code (1): mei\n  mei: mean_error.py is a PDF document" in output
