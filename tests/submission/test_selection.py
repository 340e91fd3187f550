import subprocess
import sys

import pytest

from judge.spec.catalog import find_challenge
from judge.submission.program import MissingSubmissionError, UnusableSubmissionError
from judge.submission.selection import build_program, find_answered_challenges
from tests.submission.files import (
    CORRECT_SOURCE,
    INCORRECT_SOURCE,
    SPEC,
    build_file_submission,
    build_jupyter_notebook,
    build_zip,
)

UNRELATED_SOURCE = "def spread(x):\n    return 0\nmean_error = 3\n"


def test_plain_script_needs_no_parse_or_heavy_import():
    script = """
import ast, sys
from judge.submission import rules, selection
from judge.submission.program import Submission
from judge.spec.catalog import find_challenge
challenge = find_challenge("residual-summary")
ast.parse = None
source = b'"Is it?\\\\n%s"\\nx = (7\\n  %len("a")) # why?\\n'
program = selection.build_program(Submission("a", {challenge.spec.file: source}), challenge)
assert program.cells[0].source == source.decode()
assert not rules.find_rule_violations(program, challenge)
assert not {"IPython", "numpy"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    "name",
    [
        "Copy of mean_error.ipynb",
        "mean_error - Copy (2).py",
        "mean-error.py",
        "MeanError.py",
        "mean_error.txt",
        "mean_error.py.py",
        "mean_error-3f2b8c1e-7a40-4c55-9d0e-51b6a2c4e8f7.py",
    ],
)
def test_name_variant_takes_precedence_over_function_definition(name, challenge):
    files = {
        name: CORRECT_SOURCE,
        "scratch.py": INCORRECT_SOURCE,
        "mean_error.md": "Write mean_error.",
    }
    program = build_program(build_file_submission(files), challenge)
    assert program.file == name
    assert program.notes[-1] == f"Only {name} was graded, not scratch.py."


def test_exact_name_takes_precedence_and_variant_is_noted(challenge):
    files = {"mean_error.py": CORRECT_SOURCE, "mean_error (1).py": INCORRECT_SOURCE}
    notes = build_program(build_file_submission(files), challenge).notes
    assert notes == ("Only mean_error.py was graded, not mean_error (1).py.",)


def test_empty_file_with_expected_name_is_not_selected(challenge):
    files = {"mean_error.py": "", "hw3.ipynb": build_jupyter_notebook(CORRECT_SOURCE)}
    assert build_program(build_file_submission(files), challenge).file == "hw3.ipynb"


def test_unmodified_starter_has_lowest_precedence():
    challenge = find_challenge("residual-summary")
    starter = challenge.files["starter.py"].decode().replace("\n", "\r\n")
    files = {"residual_summary.py": starter}
    solution = build_jupyter_notebook("def residual_summary(observed, predicted): return {}")
    assert (
        build_program(build_file_submission(files | {"hw3.ipynb": solution}), challenge).file
        == "hw3.ipynb"
    )
    for name in ("residual_summary.py", "hw3.py"):
        assert (
            build_program(build_file_submission({name: starter, "a.txt": "x"}), challenge).file
            == name
        )


def test_identical_copies_are_one_candidate(challenge):
    files = {
        "mean_error.py": CORRECT_SOURCE,
        "hw.zip": build_zip({"mean_error.py": CORRECT_SOURCE}),
    }
    assert build_program(build_file_submission(files), challenge).file == "mean_error.py"


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"spread.py": UNRELATED_SOURCE},
        {"hw3.ipynb": build_jupyter_notebook(UNRELATED_SOURCE)},
        {"residual_summary.py": ""},
        {"residual_summary.py": "def mean_errors(): pass"},
        {"notes.txt": "I could not write mean_error."},
    ],
)
def test_unrelated_files_raise_missing_submission(files, challenge):
    with pytest.raises(
        MissingSubmissionError, match=r"No file is named mean_error\.py or defines mean_error"
    ):
        build_program(build_file_submission(files), challenge)


@pytest.mark.parametrize("source", ["def mean_eror(a, b): pass", "print(1)"])
def test_only_file_is_selected_regardless_of_name(source, challenge):
    assert build_program(build_file_submission({"ada.py": source}), challenge).file == "ada.py"


def test_corrupt_zip_raises_with_cause(challenge):
    with pytest.raises(UnusableSubmissionError, match="or is damaged"):
        build_program(
            build_file_submission({"hw.zip": build_zip({"mean_error.py": CORRECT_SOURCE})[:-30]}),
            challenge,
        )


def test_helper_renamed_by_lms_is_resolved(challenge):
    files = {"mean_error-1.py": "import tools\n" + CORRECT_SOURCE, "tools-1.py": "x = 1"}
    assert build_program(build_file_submission(files), challenge).helpers == {"tools": "x = 1"}


def test_challenge_is_detected_by_function_names(challenge, build_mean_error_challenge):
    spec = SPEC.replace("file: mean_error", "file: spread").replace("n: mean_error", "n: spread")
    other_challenge = build_mean_error_challenge(
        spec=spec, name="spread", reference=UNRELATED_SOURCE
    )
    for cells, expected in [
        ([CORRECT_SOURCE], [challenge]),
        ([CORRECT_SOURCE, UNRELATED_SOURCE], [challenge, other_challenge]),
    ]:
        notebook_submission = build_file_submission({"hw3.ipynb": build_jupyter_notebook(*cells)})
        assert (
            find_answered_challenges(notebook_submission, [challenge, other_challenge]) == expected
        )
    assert (
        find_answered_challenges(
            build_file_submission({"a.py": "x = 1"}), [challenge, other_challenge]
        )
        == []
    )


def test_magic_limit_applies_across_files(challenge):
    with pytest.raises(UnusableSubmissionError, match="over 1,000 magics"):
        build_program(
            build_file_submission({f"{index}.py": "!ls\n" * 600 for index in range(50)}), challenge
        )
