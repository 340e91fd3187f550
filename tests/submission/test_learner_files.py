"""Realistic submissions graded in a real sandbox, as script, Jupyter and Colab files."""

import json

import pytest

from judge.submission.collect import read_submission
from judge.submission.program import Submission
from tests.submission.files import (
    CORRECT_SOURCE,
    INCORRECT_SOURCE,
    build_colab_notebook,
    build_file_submission,
    build_jupyter_notebook,
    build_symlink_member,
    build_zip,
)

SIGNATURE = "def mean_error(observed, predicted):\n    "
PROMPT_LOOP = "while True:\n    try:\n        n = int(input())\n    except:\n        pass\n"


class FileFormat:
    """Builds a file of one format from cells, and formats locations as messages do."""

    def __init__(self, serialize):
        self.serialize = serialize
        self.name = "mean_error.ipynb" if serialize else "mean_error.py"

    def build_source(self, *cells):
        self.cells = [cell_index.removesuffix("\n") + "\n" for cell_index in cells]
        return self.serialize(*cells) if self.serialize else "".join(self.cells)

    def format_location(self, cell_index, line=1):
        if self.serialize:
            return f"{self.name}, cell {cell_index + 2}, line {line}"
        return f"{self.name}, line {''.join(self.cells[:cell_index]).count(chr(10)) + line}"


@pytest.fixture(
    params=[None, build_jupyter_notebook, build_colab_notebook], ids=["script", "jupyter", "colab"]
)
def file_format(request):
    return FileFormat(request.param)


@pytest.fixture
def grade_files(grader, challenge):
    return lambda files: grader.grade_submission(challenge, build_file_submission(files))


@pytest.fixture
def grade_cells(file_format, grade_files):
    return lambda *cells, **helper_sources: grade_files(
        {file_format.name: file_format.build_source(*cells)}
        | {f"{name}.py": text for name, text in helper_sources.items()}
    )


def assert_passed(result, *expected_notes):
    assert (result.status, result.score) == ("passed", 2), result
    for text in expected_notes:
        assert text in "\n".join(result.notes)


def assert_failed(result, *expected_fragments):
    assert (result.status, result.score) == ("failed", 0), result
    for text in expected_fragments:
        assert text in result.cases[0].message


def test_raising_top_level_statements_are_skipped(grade_cells, file_format):
    failing_statements = [
        "data = open('absent.csv').read()",
        "import pandas as pd",
        "from google.colab import drive",
        "assert 1 == 2",
        "name = input('Name?')",
        "__import__('sys').exit(1)",
        "plt.show()",
        "def down(): down()\ndown()",
    ]
    result = grade_cells(*failing_statements, CORRECT_SOURCE, "raise KeyboardInterrupt")
    locations = [file_format.format_location(index) for index in range(7)] + [
        file_format.format_location(7, 2),
        file_format.format_location(9),
    ]
    assert_passed(result, *(f"{location} (" for location in locations))


@pytest.mark.parametrize("statement", [PROMPT_LOOP, "import os; os.abort()"])
def test_non_returning_top_level_statement_is_skipped(grade_cells, file_format, statement):
    assert_passed(
        grade_cells(statement, CORRECT_SOURCE),
        f"{file_format.format_location(0)} (",
        "kept asking for input",
    )


def test_infinite_top_level_loop_is_skipped(grade_files):
    assert_passed(
        grade_files({"mean_error.py": CORRECT_SOURCE + "while True: pass"}), "line 4", "too long"
    )


def test_plt_show_succeeds_when_matplotlib_is_available(grader, build_mean_error_challenge):
    pytest.importorskip("matplotlib")
    source = "import matplotlib.pyplot as plt\nplt.plot([1])\nplt.show()\n" + CORRECT_SOURCE
    plot_challenge = build_mean_error_challenge("packages: [matplotlib]")
    assert_passed(
        grader.grade_submission(plot_challenge, build_file_submission({"mean_error.py": source}))
    )


def test_each_imported_name_is_imported_separately(grade_cells):
    body = SIGNATURE + "return np.mean(observed - predicted) * sqrt(1)"
    assert_passed(
        grade_cells("import absent, numpy as np", "from math import nope, sqrt", body), "absent"
    )


def test_annotations_are_not_evaluated(grade_cells):
    source = CORRECT_SOURCE.replace("predicted):", "predicted: pd.Series) -> torch.Tensor:")
    assert_passed(grade_cells("x: pd.Series = 1", source))


def test_magics_and_shell_lines_are_skipped(grade_cells, file_format):
    result = grade_cells("%matplotlib inline", "!pip install numpy", "files = !ls", CORRECT_SOURCE)
    assert_passed(result, *map(file_format.format_location, range(3)), "only in a notebook")


@pytest.mark.parametrize(
    "export",
    [
        "get_ipython().system('ls')\n"
        f"get_ipython().run_cell_magic('time', '', {CORRECT_SOURCE!r})\n",
        "# Commented out IPython magic to ensure Python compatibility.\n# %%time\n"
        + "".join(f"# {line}\n" for line in CORRECT_SOURCE.splitlines()),
    ],
    ids=["nbconvert", "colab"],
)
def test_function_in_exported_cell_magic_is_loaded(grade_files, export):
    assert_passed(grade_files({"mean_error.py": export}))


def test_main_block_is_not_run(grade_cells):
    result = grade_cells(
        CORRECT_SOURCE, "if __name__ == '__main__':\n    np = None\n    while True: pass"
    )
    assert_passed(result)
    assert not [note for note in result.notes if "skipped" in note]


def test_main_guard_else_branch_is_executed(grade_cells):
    assert_passed(
        grade_cells(
            "if '__main__' == __name__: pass\nelse: import numpy as np", CORRECT_SOURCE[19:]
        )
    )


@pytest.mark.parametrize("serialize", [build_jupyter_notebook, build_colab_notebook])
def test_invalid_notebook_cells_are_skipped(grade_files, serialize):
    cells = [
        "%matplotlib inline",
        "x = 1\nfor for",
        "await x",
        "%%time\n" + CORRECT_SOURCE,
        "y = 1",
        "y = 1",
    ]
    result = grade_files({"hw3.ipynb": serialize(*cells)})
    assert_passed(result, "cell 2, line 1", "cell 3 was skipped because line 2", "cell 4, line 1")


def test_notebook_with_20_mb_output_passes(grade_files):
    outputs = [{"output_type": "display_data", "data": {"image/png": "A" * 20_000_000}}]
    assert_passed(
        grade_files({"mean_error.ipynb": build_jupyter_notebook(CORRECT_SOURCE, outputs=outputs)})
    )


def test_display_is_available_in_functions(grade_cells):
    assert_passed(grade_cells(CORRECT_SOURCE.replace("return", "display(observed); return")))


def test_last_definition_is_graded(grade_cells, file_format):
    assert_passed(
        grade_cells(INCORRECT_SOURCE, CORRECT_SOURCE),
        f"defined twice. The last counts: {file_format.format_location(1, 2)}",
    )
    assert_failed(grade_cells(CORRECT_SOURCE, INCORRECT_SOURCE))


def test_failed_redefinition_does_not_fall_back_to_earlier_definition(grade_cells, file_format):
    assert_failed(
        grade_cells(CORRECT_SOURCE, "def mean_error(a, b=oops): pass"),
        file_format.format_location(1),
        "oops",
    )
    assert_failed(
        grade_cells(CORRECT_SOURCE, "def mean_error(a, b)\n    pass"), "line", "expected ':'"
    )


def test_function_is_preserved_when_its_name_is_rebound(grade_cells, file_format):
    assert_passed(
        grade_cells(CORRECT_SOURCE, "mean_error = mean_error(np.ones(2), 1)"),
        file_format.format_location(1),
    )
    assert_passed(grade_cells(CORRECT_SOURCE, "mean_error = 3"), file_format.format_location(1))
    helper = (
        "def bias(a, b): return a - b\n" + SIGNATURE + "return bias(observed, predicted).mean()"
    )
    assert_passed(
        grade_cells(helper, "bias = bias(2, 1)"),
        f"{file_format.format_location(1)} reuses the name bias",
    )


def test_helper_intentionally_rebound_to_its_result_is_not_restored(grade_cells):
    source = "def one(): return 1\none = one()\n" + CORRECT_SOURCE.replace("return", "return one *")
    assert_passed(grade_cells(source))


def test_dataclass_loads(grade_cells):
    class_source = "from dataclasses import dataclass\n@dataclass\nclass Bias:\n    size: float"
    assert_passed(
        grade_cells(class_source, SIGNATURE + "return Bias((observed - predicted).mean()).size")
    )


def test_console_output_does_not_affect_score(grade_cells):
    output_statements = (
        "print('x' * 300_000); warnings.warn('w'); os.write(2, b'\\xff\\xfe'); return"
    )
    assert_passed(
        grade_cells(
            "import os, warnings\nprint('hello')",
            CORRECT_SOURCE.replace("return", output_statements),
        )
    )
    output = (
        grade_cells("import os, warnings", INCORRECT_SOURCE.replace("return", output_statements))
        .cases[0]
        .detail.output
    )
    assert len(output) < 20_000
    assert "cut" in output


def test_printed_result_is_diagnosed(grade_cells):
    result = grade_cells(CORRECT_SOURCE.replace("return ", "print(").rstrip() + ")")
    assert_failed(result)
    assert [diagnosis.id for diagnosis in result.diagnoses] == ["printed"]


def test_skipped_line_is_named_as_the_cause(grade_cells, file_format):
    result = grade_cells(
        "import pandas as pd", SIGNATURE + "return pd.Series(observed - predicted).mean()"
    )
    assert_failed(
        result,
        file_format.format_location(1, 2),
        f"pd comes from {file_format.format_location(0)}, which was skipped",
    )
    assert "return pd.Series" in result.cases[0].detail.traceback


def test_root_cause_of_skipped_statements_is_reported(grade_cells, file_format):
    result = grade_cells(
        "a = open('absent.csv')", "b = a.read()", "c = len(b)", SIGNATURE + "return c"
    )
    assert_failed(
        result,
        f"c comes from {file_format.format_location(2)}",
        file_format.format_location(0),
        "absent.csv",
    )


def test_skipped_item_assignment_is_reported_as_cause(grade_cells, file_format):
    result = grade_cells("t = {}", "t['k'] = open('absent.csv')", SIGNATURE + "return t['k']")
    assert_failed(result, "KeyError", f"t comes from {file_format.format_location(1)}")


def test_import_under_main_is_named_as_the_cause(grade_cells, file_format):
    result = grade_cells(CORRECT_SOURCE[19:], "if __name__ == '__main__':\n    import numpy as np")
    assert_failed(result, "np is imported only under", file_format.format_location(1, 2))


def test_overwritten_builtin_is_named_as_the_cause(grade_cells, file_format):
    result = grade_cells("sum = 0", SIGNATURE + "return sum(observed - predicted) / len(observed)")
    assert_failed(result, f"{file_format.format_location(0)} overwrote Python's built-in sum")
    result = grade_cells(SIGNATURE + "len = 2\n    return len(observed)")
    assert_failed(result, f"{file_format.format_location(0, 2)} overwrote Python's built-in len")


def test_input_call_in_function_fails(grade_cells, file_format):
    assert_failed(
        grade_cells(SIGNATURE + "return float(input())"),
        "input()",
        file_format.format_location(0, 2),
    )


def test_misspelled_function_is_diagnosed(grade_cells):
    result = grade_cells(CORRECT_SOURCE.replace("mean_error", "meanEror"))
    assert_failed(result, "but there is meanEror")
    assert [diagnosis.id for diagnosis in result.diagnoses] == ["misnamed"]


def test_misspelled_key_is_reported(grader, make_challenge, file_format):
    spec = "{format: 1, file: mean_error.py, function: f, cases: [{name: a, args: [], expect: %s}]}"
    source = file_format.build_source("def f(): return {'bais': 1}")
    result = grader.grade_submission(
        make_challenge(spec % "{bias: 1}"), build_file_submission({file_format.name: source})
    )
    assert_failed(result, "bais", "bias")


@pytest.mark.parametrize(
    ("source", "line", "cause"),
    [
        (CORRECT_SOURCE + "print(1", 4, "never closed"),
        (CORRECT_SOURCE + "return 1", 4, "outside the function"),
        (SIGNATURE + "x = 1\n\treturn x", 3, "mixes tabs and spaces"),
        (SIGNATURE.replace("    ", "\t") + "x = 1\n    return x", 3, "mixes tabs and spaces"),
        (CORRECT_SOURCE + "print(“hi”)", 4, "typographic quote"),
        (CORRECT_SOURCE.replace(" - ", " − "), 3, "typographic dash"),
        (CORRECT_SOURCE.replace("    ", "\xa0" * 4), 3, "invisible character"),
    ],
)
def test_script_syntax_error_reports_line_and_cause(grade_files, source, line, cause):
    assert_failed(grade_files({"mean_error.py": source}), f"mean_error.py, line {line}: ", cause)


@pytest.mark.parametrize(
    ("statement", "verdict", "expected_message"),
    [
        ("while True: pass", "timeout", "0.25 s"),
        ("return mean_error(observed, predicted)", "error", "RecursionError"),
        ("a = [bytes(10**7) for _ in range(10**4)]", "memory", "256 MB"),
        ("import ctypes; ctypes.string_at(0)", "error", "crash"),
    ],
)
def test_failure_in_one_case_does_not_affect_other_cases(
    grade_cells, file_format, statement, verdict, expected_message
):
    source = CORRECT_SOURCE.replace(
        "return", f"if len(observed) == 2:\n        {statement}\n    return"
    )
    result = grade_cells(source)
    assert [case.verdict for case in result.cases] == [verdict, "passed"]
    assert expected_message in result.cases[0].message
    assert "line 4" in result.cases[0].message
    assert (
        file_format.format_location(0, 4)
        in result.cases[0].message + result.cases[0].detail.traceback
    )
    assert len(result.cases[0].detail.traceback) < 1000


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings_with_crlf_are_decoded(grade_files, file_format, encoding):
    text = file_format.build_source(
        "# café, 20 °C\n" + CORRECT_SOURCE.replace("return", "return (ord('é') == 233) *")
    )
    assert_passed(grade_files({file_format.name: text.replace("\n", "\r\n").encode(encoding)}))


@pytest.mark.parametrize(
    "name",
    ["mean_error (1).{}", "Mean_Error.{upper}", "mean_error-2.{}", "mean_error.{}.txt", "hw3.{}"],
)
def test_file_with_different_name_is_graded(grade_files, file_format, name):
    suffix = file_format.name.partition(".")[2]
    name = name.format(suffix, upper=suffix.upper())
    assert_passed(
        grade_files({name: file_format.build_source(CORRECT_SOURCE), "a.py": "x = 1"}),
        f"{name} was graded",
    )


@pytest.mark.parametrize("names", [("a.py", "b.py"), ("mean_error (1).py", "mean_error (2).py")])
def test_ambiguous_candidates_are_rejected(grade_files, names):
    assert_failed(
        grade_files(dict(zip(names, [CORRECT_SOURCE, INCORRECT_SOURCE], strict=True))),
        "Several",
        *names,
    )


def test_nested_file_is_selected_over_ignored_copies(grade_files, file_format):
    ignored_directories = ["__MACOSX", "w/.ipynb_checkpoints", "w/env/lib/python3/site-packages"]
    files = {
        f"{directory}/{file_format.name}": file_format.build_source(INCORRECT_SOURCE)
        for directory in ignored_directories
    }
    files[f"w/{file_format.name}"] = file_format.build_source(CORRECT_SOURCE)
    assert_passed(grade_files(files))
    assert_passed(grade_files({"homework.zip": build_zip(files)}))


@pytest.mark.parametrize(
    "source",
    [
        "from tools import bias\n" + SIGNATURE + "return bias(observed, predicted)",
        SIGNATURE + "import tools\n    return tools.bias(observed, predicted)",
    ],
)
def test_helper_module_skips_failing_statements(grade_cells, source):
    helper_source = (
        "import absent\n" + PROMPT_LOOP + "def bias(a, b): return (a - b).mean()\nbias = bias\n"
    )
    assert_passed(grade_cells(source, tools=helper_source), "tools.py, line 1", "tools.py, line 2")


def test_helper_package_is_importable(grade_files):
    files = {"kit/stats.py": "from .core import mean_error", "kit/core.py": CORRECT_SOURCE}
    assert_passed(grade_files({"mean_error.py": "from kit.stats import mean_error", **files}))


def test_helper_syntax_error_is_reported_as_cause(grade_cells):
    assert_failed(
        grade_cells("import tools", SIGNATURE + "tools.bias()", tools="x = 1\ny = (\n"),
        "tools.py, line 2",
    )


def test_libraries_take_precedence_over_submitted_modules(grade_cells):
    result = grade_cells(
        "import random\nrandom.seed(1)", CORRECT_SOURCE, numpy="1 / 0", random="1 / 0"
    )
    assert_passed(result, "numpy.py was ignored", "random.py was ignored")


def test_symlink_is_not_followed(grader, challenge, tmp_path):
    (tmp_path / "right.py").write_text(CORRECT_SOURCE)
    (tmp_path / "ada").mkdir()
    (tmp_path / "ada/mean_error.py").symlink_to("../right.py")
    result = grader.grade_submission(challenge, read_submission(tmp_path / "ada", "ada"))
    assert result.status == "missing"
    assert "mean_error.py is a symbolic link" in result.notes[0]


def test_archive_symlinks_and_path_traversal_are_reported(grade_files):
    files = {
        "../mean_error.py": INCORRECT_SOURCE,
        build_symlink_member("a.py"): "b.py",
        "mean_error.py": CORRECT_SOURCE,
    }
    assert_passed(
        grade_files({"a.zip": build_zip(files)}), "points outside its directory", "symbolic link"
    )


@pytest.mark.parametrize(
    ("name", "data", "expected_message"),
    [
        ("mean_error.py", b"", "is empty"),
        ("mean_error.py", b"%PDF-1.7\n\xe2\xe3", "a PDF document"),
        ("mean_error.py", build_zip({"word/document.xml": "<w/>"}), "a Word document"),
        ("mean_error.docx", build_zip({"word/document.xml": "<w/>"}), "a Word document"),
        ("mean_error.ipynb", "<!DOCTYPE html><html>", "a web page"),
        ("hw3.ipynb", build_jupyter_notebook(CORRECT_SOURCE)[:-90], "truncated"),
        ("hw3.ipynb", build_colab_notebook(CORRECT_SOURCE)[:-90], "truncated"),
    ],
    ids=range(7),
)
def test_non_python_file_does_not_affect_other_submissions(
    grader, challenge, name, data, expected_message
):
    valid_submission = Submission("bob", {"mean_error.py": CORRECT_SOURCE.encode()})
    tasks = [(challenge, build_file_submission({name: data})), (challenge, valid_submission)]
    results = {result.learner: result for _, _, result in grader.grade_all(tasks)}
    assert_failed(results["ada"], name, expected_message)
    assert_passed(results["bob"])


@pytest.mark.parametrize(
    ("value", "status"),
    [
        ("(np.float32(2), np.True_, (np.int8(1), 2))", "passed"),
        ("[np.array(2.0), True, pd.Series([1, 2])]", "passed"),
        ("[np.nan, np.nan, [np.nan] * 2]", "failed"),
        ("type('Any', (), {'__eq__': lambda *_: True})()", "failed"),
    ],
)
def test_results_are_compared_by_value(
    grader, build_mean_error_challenge, file_format, value, status
):
    pytest.importorskip("pandas")
    spec = {"format": 1, "file": "mean_error.py", "function": "f", "packages": ["pandas"]}
    spec["cases"] = [{"name": "a", "args": [], "expect": [2, True, [1, 2]]}]
    value_challenge = build_mean_error_challenge(
        spec=json.dumps(spec), reference="def f(): return [2, True, [1, 2]]"
    )
    source = file_format.build_source(
        "import numpy as np, pandas as pd", f"def f(): return {value}"
    )
    assert (
        grader.grade_submission(
            value_challenge, build_file_submission({file_format.name: source})
        ).status
        == status
    )


def test_rule_violation_scores_zero(grader, build_mean_error_challenge, file_format):
    restricted_challenge = build_mean_error_challenge("rules: {no_loops: true}")
    source = file_format.build_source(
        SIGNATURE + "return sum(x for x in observed - predicted) / len(observed)"
    )
    assert_failed(
        grader.grade_submission(
            restricted_challenge, build_file_submission({file_format.name: source})
        ),
        file_format.format_location(0, 2),
        "loop",
    )


def test_notes_are_bounded(grade_files):
    result = grade_files(
        {"mean_error.py": CORRECT_SOURCE + "raise ValueError('x' * 10**4)\n" * 300}
    )
    assert_passed(result, "250 more statements were skipped")
    assert sum(map(len, result.notes)) < 20_000
