"""Arbitrary text in submissions, file names, rosters and comments. The learners are invented."""

import csv
import json
import os
import sys
import zipfile
from xml.etree import ElementTree

import click
import pytest

from judge.api import Judge
from judge.comparison.compare import compare_values
from judge.grading import scoring
from judge.reports import junit, terminal
from judge.reports.gradescope import results as gradescope_results
from tests.arbitrary_text import CORRECT, SPEC, assert_escaped, generate_submissions, generate_texts

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs arbitrary file names")

SEED = 12
UNDECODABLE_BYTES = ["\udc80", "\udcff"]  # as file names and arguments represent them
RESERVED_IDS = ["CON", "nul.x", "aux .y", "COM¹", "dot.", "Case", "case", "x" * 250, "𐐀" * 62]


@pytest.fixture(scope="module")
def challenge(make_challenge):
    return make_challenge(SPEC, reference=CORRECT)


@pytest.fixture(scope="module")
def course_directory(tmp_path_factory):
    """Its own name is not UTF-8. The learners in RESERVED_IDS and ada pass; the others fail."""
    directory = tmp_path_factory.mktemp("text") / "cours\udce9"
    submissions = list(generate_submissions(SEED))
    names = generate_texts(len(submissions), SEED, UNDECODABLE_BYTES, exclude="\0/")
    for index, (name, (file_name, content)) in enumerate(zip(names, submissions, strict=True)):
        learner_directory = directory / "class" / f"{index}{name}"
        learner_directory.mkdir(parents=True)
        (learner_directory / f"a{name}{file_name}").write_bytes(content)
        (learner_directory / f"b{name}.zip").write_bytes(b"not a zip")
    for learner in ("ada", *RESERVED_IDS):
        (directory / "class" / f"{learner}.py").write_text(CORRECT)
    with (directory / "roster.csv").open("w", encoding="utf-8", newline="") as file:
        ids = ["ada", "CON", *(f"absent{index}" for index in range(10))]
        names = generate_texts(len(ids), SEED, surrogates=[])
        rows = [
            (f"Name {name}", index, login_id, "A", "")
            for index, (login_id, name) in enumerate(zip(ids, names, strict=True))
        ]
        header = ("Student", "ID", "SIS Login ID", "Section", "example (7)")
        csv.writer(file).writerows([header, *rows])
    return directory


def test_a_class_run_writes_every_output(course_directory, challenge, grader, judge_cli):
    def run_judge(*args):
        process = judge_cli(*args, cwd=course_directory)
        assert process.returncode == 0, process.stderr
        assert_escaped(process.stdout + process.stderr, args[0])
        return process.stdout

    sandbox = ("--sandbox", grader.backend_name)
    options = ("--roster", "roster.csv", "--pages", "--feedback-zip", *sandbox)
    run_judge("grade", "class", "-c", challenge.directory, *options)
    comment, reason = generate_texts(2, SEED, UNDECODABLE_BYTES, exclude="\0")
    run_judge("comment", "ada", f"Comment {comment}", f"--reason={reason}")
    run_judge("override", "ada", "7", f"--reason={reason}")
    assert "\\x1b" in run_judge("history", "ada")
    results = json.loads(run_judge("grade", "--format", "json", *sandbox))["results"]

    statuses = [result["status"] for result in results]
    assert statuses.count("passed") == 1 + len(RESERVED_IDS)
    assert statuses.count("failed") == len(list(generate_submissions(SEED)))
    output_directory = course_directory / "grades"
    with (output_directory / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["status"] for row in rows] == statuses
    assert "7" in [row["total"] for row in rows]

    pages = list((output_directory / "feedback").iterdir())
    assert len({page.name.casefold() for page in pages}) == len(results)
    assert {"_CON.html", "_nul.x.html", "_aux .y.html", "_COM¹.html"} <= {
        page.name for page in pages
    }
    names = ("grades.csv", "canvas-upload.csv", "report.html")
    for path in (*pages, *(output_directory / name for name in names)):
        assert_escaped(path.read_bytes(), path.name, is_html=path.suffix == ".html")
    with zipfile.ZipFile(output_directory / "feedback.zip") as archive:
        assert len(archive.namelist()) == len(results) - statuses.count("missing")
        for name in archive.namelist():
            assert_escaped(name.encode() + archive.read(name), name, is_html=True)


def test_every_result_renders_in_each_format(course_directory, challenge, grader):
    with Judge(grader.backend_name) as judge:
        paths = sorted((course_directory / "class").glob("*/a*"))
        results = [judge.grade_file(challenge, path) for path in paths]
    assert {result.status for result in results} == {"failed"}
    assert any("\\ud" in case.message for result in results for case in result.cases)
    document = junit.render_junit(results)
    assert_escaped(document, "JUnit")
    assert len(ElementTree.fromstring(document)) == len(paths)
    for result in results:
        assert_escaped(click.unstyle(terminal.render_result(result)).encode(), "terminal")
        document = json.loads(gradescope_results.render_results([result], 1))
        assert_escaped("".join(part["output"] for part in (document, *document["tests"])), "tests")


def test_history_saves_the_files_whose_names_are_valid(tmp_path, challenge, grader, judge_cli):
    longest_name = "n" * 252 + ".md"
    with zipfile.ZipFile(tmp_path / "class\udce9.zip", "w") as archive:
        for name in ("n" * 300, longest_name, "a", "a/b", "double.py"):
            archive.writestr(f"ada/{name}", CORRECT)
        archive.writestr("ben/double.py", CORRECT)
    options = ("-c", challenge.directory, "--sandbox", grader.backend_name)
    assert judge_cli("grade", "class\udce9.zip", *options, cwd=tmp_path).returncode == 0
    process = judge_cli("history", "ada", "--save", "saved", cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    assert process.stderr.count("was not saved") == 2
    assert set(os.listdir(tmp_path / "saved" / "attempt-1")) == {longest_name, "a", "double.py"}


def test_an_internal_error_leaves_only_that_submission_ungraded(
    tmp_path, challenge, grader, monkeypatch
):
    def compare_or_raise(actual, *args):
        if actual == "trigger":
            raise OverflowError("hidden value")
        return compare_values(actual, *args)

    monkeypatch.setattr(scoring, "compare_values", compare_or_raise)
    monkeypatch.delenv("JUDGE_DEBUG")
    (tmp_path / "ada.py").write_text(CORRECT)
    (tmp_path / "ben.py").write_text("def double(x): return 'trigger'")
    with Judge(grader.backend_name) as judge:
        ada_result, ben_result = judge.grade_folder(challenge, tmp_path)
    assert (ada_result.score, ben_result.score, ben_result.status) == (6 + 2 * 4, None, "ungraded")
    assert "OverflowError" in ben_result.notes[0]
    assert "hidden value" not in ben_result.notes[0]
