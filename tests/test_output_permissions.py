"""Stored learner data is private to its owner. The learners are invented."""

import stat
import sys

import pytest

from judge.storage.gradebook import Gradebook
from tests.arbitrary_text import CORRECT, SPEC

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes")


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def list_shared_paths(directory):
    paths = [directory, *directory.rglob("*")]
    return sorted(str(path.relative_to(directory)) for path in paths if get_mode(path) & 0o077)


def apply_default_modes(directory):
    """The modes that umask 022 gives, as in an output directory from an earlier release."""
    for path in (directory, *directory.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)


@pytest.fixture
def run_judge(tmp_path, judge_cli, monkeypatch):
    monkeypatch.setenv("JUDGE_CACHE", str(tmp_path / "cache"))

    def run_command(*args):
        process = judge_cli(*args, cwd=tmp_path, umask=0o022)
        assert process.returncode == 0, process.stderr

    return run_command


@pytest.fixture
def grade_class(tmp_path, run_judge, make_challenge, grader):
    (tmp_path / "class").mkdir()
    (tmp_path / "class" / "ada.py").write_text(CORRECT)
    (tmp_path / "roster.csv").write_text(
        "Student,ID,SIS Login ID,Section,example (7)\nAda,1,ada,A,"
    )
    options = [
        "-c",
        make_challenge(SPEC, reference=CORRECT).directory,
        "--sandbox",
        grader.backend_name,
    ]
    options += ["--roster", "roster.csv", "--pages", "--feedback-zip"]
    return lambda *args: run_judge("grade", "class", *options, *args)


def test_new_and_existing_outputs_are_private(tmp_path, grade_class, run_judge):
    output_directory = tmp_path / "grades"
    grade_class()
    run_judge("history", "ada", "--save", "saved")
    with Gradebook(output_directory):
        assert {path.name for path in output_directory.iterdir()} == {
            *("gradebook.sqlite", "gradebook.sqlite-wal", "gradebook.sqlite-shm"),
            *("grades.csv", "canvas-upload.csv", "report.html", "feedback", "feedback.zip"),
        }
        for name in ("grades", "saved", "cache"):
            assert list_shared_paths(tmp_path / name) == []
        apply_default_modes(output_directory)
        run_judge("history", "ada")
        assert list_shared_paths(output_directory) == []


def test_directory_with_unrelated_files_keeps_its_mode(tmp_path, grade_class, run_judge):
    output_directory = tmp_path / "course"
    output_directory.mkdir()
    (output_directory / "syllabus.html").touch()
    apply_default_modes(output_directory)
    grade_class("--out", "course")
    assert list_shared_paths(output_directory) == [".", "syllabus.html"]
    apply_default_modes(output_directory)
    run_judge("history", "ada", "--out", "course")
    assert list_shared_paths(output_directory) == [".", "syllabus.html"]


def test_handouts_and_starter_files_follow_the_umask(tmp_path, run_judge, make_challenge, grader):
    challenge = make_challenge(SPEC, reference=CORRECT, starter="def double(x): ...\n")
    run_judge("publish", challenge.directory, "--out", "handout", "--sandbox", grader.backend_name)
    run_judge("start", challenge.directory)
    paths = [tmp_path / "double.py", *(tmp_path / "handout").rglob("*")]
    assert len(paths) > 1
    assert {get_mode(path) for path in paths} <= {0o644, 0o755}
