import gc
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from judge.submission.limits import ParseBudget
from judge.submission.program import UnusableSubmissionError
from judge.submission.source import read_source_file
from judge.submission.syntax import parse_source
from tests.submission.files import CORRECT_SOURCE, build_jupyter_notebook


def read_code(path, data):
    return read_source_file(path, data, ParseBudget())


def translate_cell(source):
    source_file = read_code("a.ipynb", build_jupyter_notebook(source).encode())
    return source_file.text, source_file.notes


@pytest.mark.parametrize(
    ("source", "expected_source"),
    [
        ("%matplotlib inline\nx = 1", "pass\nx = 1"),
        ("!pip install a \\\n  b\nx = 1", "pass\n\nx = 1"),
        ("!echo it's (\nx = 1", "pass\nx = 1"),
        ("pip install a\nx = 1", "pass\nx = 1"),
        ("if x:\n    !ls\n    y = 1", "if x:\n    pass\n    y = 1"),
        ("np.mean?\n?np.mean", "pass\npass"),
    ],
)
def test_ipython_syntax_is_replaced_with_pass(source, expected_source):
    text, notes = translate_cell(source)
    assert text == expected_source
    assert notes[0].startswith("a.ipynb, cell 2, line ")


@pytest.mark.parametrize(
    ("source", "expected_source"),
    [
        ("\n%%time\nx = 1", "\n\nx = 1"),
        ("%%capture out\n%%time\nx = 1", "\n\nx = 1"),
        ("%%writefile a.py\nx = 1", "\nx = 1"),
        ("%time x = f()\ny = %time g()", "x = f()\ny = g()"),
        ("  x = 1\n  y = 2", "x = 1\ny = 2"),
        (">>> x = 1", "x = 1"),
    ],
)
def test_python_inside_notebook_syntax_is_kept(source, expected_source):
    text, notes = translate_cell(source)
    assert (text.rstrip(), notes) == (expected_source, ())


@pytest.mark.parametrize(
    "source",
    ['x = """\n!ls\n%time\nwhy?\n"""', "x = (a\n  %b\n  != c)", "x = a \\\n  %b", "x %= 2  # eh?"],
)
def test_python_resembling_ipython_syntax_is_unchanged(source):
    assert translate_cell(source) == (source, ())


def test_cell_in_another_language_is_skipped():
    assert translate_cell("%%bash\nls") == (
        "",
        ("a.ipynb, cell 2 was skipped: it is a %%bash cell.",),
    )


def test_exported_cell_magic_preserves_line_numbers():
    source = f"a = 1\nget_ipython().run_cell_magic('time', '', {CORRECT_SOURCE!r})\nb = 2\n"
    assert [(cell.label, cell.source) for cell in read_code("a.py", source.encode()).cells] == [
        ("a.py", "a = 1\n"),
        ("a.py, the cell on line 2", CORRECT_SOURCE),
        ("a.py", "\n\nb = 2\n"),
    ]


def test_notebook_with_nan_output_is_parsed():
    text = build_jupyter_notebook("x = np.NaN\n", outputs=[{"data": [float("nan"), float("-inf")]}])
    assert read_code("a.ipynb", text.encode()).text == "x = np.NaN\n"


def test_notebook_with_lone_surrogate_output_is_parsed():
    text = build_jupyter_notebook("x = 1", outputs=[{"text": "HALF"}]).replace("HALF", r"\ud83d")
    assert read_code("a.ipynb", text.encode()).text == "x = 1"


def test_format_is_detected_from_content():
    assert read_code("a.py", build_jupyter_notebook(CORRECT_SOURCE).encode()).is_notebook
    assert not read_code("a.ipynb", CORRECT_SOURCE.encode()).is_notebook


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1\n" * 100_000, "over 500,000 characters"),
        ("!ls\n" * 1001, "over 1,000 magics"),
        (build_jupyter_notebook(*["x"] * 2000), "more than 2,000 cells"),
        ('{"metadata": ' + "[" * 200_000, "damaged notebook"),
        ('{"cells": [{"cell_type": "code", "source": 3}]}', "not a notebook in format 4"),
        (build_jupyter_notebook(), "no code"),
    ],
    ids=range(6),
)
def test_oversize_or_invalid_input_is_rejected(text, message):
    with pytest.raises(UnusableSubmissionError, match=message):
        read_code("a.py", text.encode())


def test_translation_preserves_line_count():
    rng = random.Random(0)
    fragments = [*"%!?\\'\"()#= \t\n\n\n\x0c\x85", "%%time", "%time ", "x", "'''", "get_ipython()."]
    for _ in range(3000):
        source = "x" + "".join(rng.choices(fragments, k=12))
        assert read_code("a.py", source.encode()).text.count("\n") == source.count("\n")


def test_threads_parse_concurrently_during_garbage_collection():
    def parse_at_depth(depth):
        return parse_at_depth(depth - 1) if depth else parse_source("x = [1, 2]\n" * 1000)

    def switch_thread(phase, info):
        time.sleep(0.0001)

    gc.callbacks.append(switch_thread)
    try:
        with ThreadPoolExecutor(4) as executor:
            trees = list(executor.map(parse_at_depth, range(8)))
    finally:
        gc.callbacks.remove(switch_thread)
    assert [len(tree.body) for tree in trees] == [1000] * 8
