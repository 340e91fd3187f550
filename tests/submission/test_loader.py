"""Unit tests of the loader. tests/submission/test_learner_files.py covers it end to end."""

import ast
import builtins
import sys

import pytest

from sandbox.runtime import loader

SIMPLE_SOURCE = '''"""A docstring."""
import os
from sys import path as p
LIMIT = 3
NAMES = ["a", "b", "c"]
def f(x: Absent, y=2, *, z=None) -> int:
    return x / y
'''


@pytest.fixture
def load_source(monkeypatch):
    monkeypatch.setattr(builtins, "input", input)
    finders = list(sys.meta_path)

    def load_with_progress(source, skip=(), helpers=None, strict=False):
        monkeypatch.setattr(sys, "meta_path", list(finders))
        reported_indexes = []
        cells = [("a.py", source)]
        loaded = loader.load_program(
            cells, False, helpers or {}, ["f"], skip, reported_indexes.append, strict=strict
        )
        sys.modules.pop("own_tools", None)
        return loaded, reported_indexes

    return load_with_progress


@pytest.mark.parametrize("suffix", ["", "if __name__ == '__main__':\n    def g(): 0\n    f(g())\n"])
def test_simple_file_builds_no_syntax_tree(load_source, monkeypatch, suffix):
    with monkeypatch.context() as patch:
        patch.delattr(ast, "parse")
        loaded, reported_indexes = load_source(SIMPLE_SOURCE + suffix)
    assert (loaded.functions["f"](4), loaded.notes, reported_indexes) == (2, [], [])


def test_progress_is_reported_only_for_potentially_slow_statements(load_source):
    main_guard = "if __name__ == '__main__':\n    pass\n"
    _, reported_indexes = load_source(
        f"import os\nimport absent\ndef f(): pass\n{main_guard}x = 1\nf()"
    )
    assert reported_indexes == [1, 5]


def test_statement_index_is_independent_of_skipped_statements(load_source):
    source, helpers = "import own_tools\nlen('')\ndef f(): pass", {"own_tools": "len('')"}
    assert load_source(source, helpers=helpers)[1] == [0, 1_000_000, 0, 1]
    loaded, reported_indexes = load_source(source, skip=[1_000_000], helpers=helpers)
    assert reported_indexes == [0, 1]
    assert loaded.notes[0].startswith("own_tools.py, line 1 ")


def test_unimported_helper_is_not_executed(load_source):
    assert load_source("def f(): pass", helpers={"own_tools": "1 / 0"})[0].notes == []


@pytest.mark.parametrize(
    ("source", "line", "expected_message"),
    [
        ("def f(): pass\nimport os, absent", 2, "absent is not available"),
        ("def f():\n    1 / 0\nf()", 2, "ZeroDivisionError"),
        ("def f(): pass\n\nx = (", 3, "never closed"),
    ],
)
def test_strict_mode_fails_on_any_error(load_source, source, line, expected_message):
    loaded, _ = load_source(source, strict=True)
    assert (loaded.line, loaded.functions) == (line, {})
    assert expected_message in loaded.failure


def test_traceback_contains_only_submission_frames(load_source):
    loaded, _ = load_source("import json\ndef g():\n    json.loads('')\ndef f():\n    g()")
    with pytest.raises(ValueError, match="Expecting") as exception_info:
        loaded.functions["f"]()
    message, traceback = loaded.describe_error(exception_info.value)
    assert loaded.get_error_line(exception_info.value) == 3
    assert message.endswith("(a.py, line 3)")
    assert traceback.splitlines()[:-1] == [
        "a.py, line 5, in f",
        "    g()",
        "a.py, line 3, in g",
        "    json.loads('')",
    ]


@pytest.mark.parametrize(
    ("source", "expected_message"),
    [
        ("f = 3", "f is not a function"),
        ("def summarise(): pass", "The file defines summarise."),
        ("if __name__ == '__main__':\n    def f(): pass", "f is defined only under"),
        ("from absent import f", "f comes from a.py, line 1"),
        ("class Solution:\n    def f(self): pass", "f is defined inside Solution (a.py, line 2)"),
        ("def main():\n    def f(): pass", "f is defined inside main (a.py, line 2)"),
    ],
)
def test_missing_function_message_gives_cause(load_source, source, expected_message):
    assert expected_message in load_source(source)[0].problems["f"]


@pytest.mark.parametrize(
    ("body", "suffix"),
    [
        ("raise NotImplementedError", "Replace that line with code that returns the answer."),
        ("np.mean(observed)", "Add `import numpy as np` at the top."),
        ("math.sqrt(observed)", "Add `import math` at the top."),
        ("sqrt(observed)", "Did you mean np.sqrt?"),
        ("observd + 1", "Did you mean observed?"),
        ("import numpy; numpy.sqroot(2)", "Did you mean sqrt?"),
        ("import absent", "absent is not available in this challenge."),
        ("open('absent.csv')", "work from the function's arguments."),
        ("observed ^ 2", "A power is written **, not ^."),
        ("import numpy; numpy.ones(2) ^ 2", "A power is written **, not ^."),
        ("time + 1", "(a.py, line 2)"),
        ("import math; math.mean", "(a.py, line 2)"),
    ],
)
def test_common_error_message_ends_with_applicable_hint(load_source, body, suffix):
    import numpy  # noqa: F401 - a sandbox always has it

    loaded, _ = load_source(f"def f(observed):\n    {body}")
    with pytest.raises(Exception) as exception_info:
        loaded.functions["f"](1.5)
    assert loaded.describe_error(exception_info.value)[0].endswith(suffix)


def test_signature_mismatch_refers_to_def_line(load_source):
    loaded, _ = load_source("def f(): pass")
    with pytest.raises(TypeError) as exception_info:
        loaded.functions["f"](1)
    assert loaded.describe_error(exception_info.value)[0].endswith(
        "Check the parameters in its def line."
    )


@pytest.mark.parametrize(
    ("source", "expected_message"),
    [
        (">>> def f(): pass", "line 1: `>>>` is the interpreter's prompt"),
        ("```python\ndef f(): pass\n```", "line 1: ``` marks code in a document"),
        ("def f():\n    x = 1\nreturn x", "line 3: this return is outside the function"),
    ],
)
def test_syntax_error_names_its_cause(load_source, source, expected_message):
    assert expected_message in load_source(source)[0].failure


def test_note_names_only_skipped_import_alias(load_source):
    assert load_source("import absent, os\ndef f(): pass")[0].notes == [
        "a.py, line 1 (`import absent`) was skipped because absent is not available in this "
        "challenge."
    ]
