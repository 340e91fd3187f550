import os

import pytest

from judge.errors import InputError
from judge.submission.collect import read_submission
from judge.submission.selection import build_program
from tests.submission.files import CORRECT_SOURCE, INCORRECT_SOURCE, build_zip, write_files


def test_explicit_file_collects_only_imported_modules(tmp_path, challenge):
    imported_files = {
        "tools.py": "from kit.a import b",
        "kit/a.py": "from . import c",
        "kit/c.py": "",
    }
    unrelated_files = {"mean_error.py": CORRECT_SOURCE, "diary.py": "", "kit/unused.py": ""}
    write_files(
        tmp_path,
        {
            "try.py": "import os, tools as t\n" + INCORRECT_SOURCE,
            **imported_files,
            **unrelated_files,
        },
    )
    submission = read_submission(tmp_path / "try.py", "ada")
    assert set(submission.files) == {"try.py", *imported_files}
    program = build_program(submission, challenge)
    assert (program.file, set(program.helpers)) == ("try.py", {"tools", "kit.a", "kit.c"})


def test_explicit_file_takes_precedence_over_helper_with_expected_name(tmp_path, challenge):
    write_files(tmp_path, {"try.py": "import mean_error", "mean_error.py": CORRECT_SOURCE})
    assert build_program(read_submission(tmp_path / "try.py", "ada"), challenge).file == "try.py"


def test_other_learners_files_are_not_collected_as_helpers(tmp_path):
    write_files(tmp_path, {"ada.py": "from bob import *", "bob.py": CORRECT_SOURCE})
    assert list(read_submission(tmp_path / "ada.py", "ada", ignore_siblings=True).files) == [
        "ada.py"
    ]


def test_explicit_zip_is_searched(tmp_path, challenge):
    (tmp_path / "hw.zip").write_bytes(build_zip({"w/mean_error.py": CORRECT_SOURCE}))
    program = build_program(read_submission(tmp_path / "hw.zip", "ada"), challenge)
    assert program.file == "hw.zip/w/mean_error.py"


def test_directory_is_read_without_ignored_files(tmp_path):
    ignored_paths = [
        "__pycache__/a.pyc",
        ".git/x",
        "py/pyvenv.cfg",
        "py/Lib/a.py",
        "a.py~",
        "venv/a.py",
    ]
    write_files(tmp_path, dict.fromkeys([*ignored_paths, "w/a.py"], ""))
    assert list(read_submission(tmp_path, "ada").files) == ["w/a.py"]


def test_symlinks_are_reported_and_not_followed(tmp_path):
    write_files(tmp_path, {"secret/a.py": CORRECT_SOURCE, "ada/main.py": "import a, kit.a"})
    (tmp_path / "ada/a.py").symlink_to(tmp_path / "secret/a.py")
    (tmp_path / "ada/kit").symlink_to(tmp_path / "secret")
    (tmp_path / "bob").symlink_to(tmp_path / "secret")
    for path in ("ada", "ada/main.py"):
        submission = read_submission(tmp_path / path, "ada")
        assert list(submission.files) == ["main.py"]
        assert [note.split()[0] for note in submission.notes if "link" in note] == ["a.py", "kit"]
    assert not read_submission(tmp_path / "bob", "bob", ignore_siblings=True).files
    with pytest.raises(InputError, match="symbolic link"):
        read_submission(tmp_path / "ada/a.py", "ada")


def test_fifo_is_not_opened(tmp_path):
    os.mkfifo(tmp_path / "a.py")
    assert not read_submission(tmp_path, "ada").files
    with pytest.raises(InputError, match="not a regular file"):
        read_submission(tmp_path / "a.py", "ada")


def test_oversize_file_is_not_read(tmp_path):
    with (tmp_path / "a.py").open("wb") as file:
        file.truncate(50_000_001)
    assert read_submission(tmp_path, "ada").notes == (
        "a.py is larger than 50 MB and was not read.",
    )
