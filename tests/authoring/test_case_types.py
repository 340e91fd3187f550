"""`publish`, `start`, `verify`, `--watch` and the Gradescope bundle, for every case type."""

import json
import subprocess
import sys
import zipfile

import nbformat
import pytest

from judge.authoring.publish import publish_handout
from judge.authoring.verify import verify_challenge
from judge.errors import InputError, SpecError
from judge.reports.gradescope import run
from judge.spec.catalog import find_challenge
from judge.spec.loader import load_challenge
from judge.spec.parameters import draw_parameters
from tests.authoring.all_case_types import (
    NOTEBOOK_FILES,
    NOTEBOOK_SPEC,
    PROGRAM_FILES,
    PROGRAM_SOURCE,
    PROGRAM_SPEC,
)
from tests.grading.notebooks import build_cell, build_notebook

REFERENCE = NOTEBOOK_FILES["reference.ipynb"]
VARIABLE_SPEC = "format: 1\nfile: lab.ipynb\nquestions: {q1: {}, q2: {}}\ncases:\n" + "".join(
    f"  - {{name: {name}, question: {key}, variable: {name}}}\n"
    for key, name in (("q1", "a"), ("q2", "b"))
)


@pytest.fixture(scope="module")
def lab(make_challenge):
    return make_challenge(NOTEBOOK_SPEC, **NOTEBOOK_FILES)


@pytest.fixture(scope="module")
def program(make_challenge):
    return make_challenge(PROGRAM_SPEC + "name: add\n", **PROGRAM_FILES)


@pytest.fixture(scope="module")
def handout(lab, grader, tmp_path_factory):
    directory = tmp_path_factory.mktemp("handout")
    assert "omits 1 visible test" in publish_handout(grader, lab, directory, "ada").notes[-1]
    return load_challenge(directory)


def assert_no_secret(directory):
    for path in filter(lambda path: path.is_file(), directory.rglob("*")):
        for secret in (b"SECRET", b"987654 ", b"987654]", b"values.sum", b"other.txt", b"holdout"):
            assert secret not in path.read_bytes(), path


def test_handout_has_no_secret_and_grades_every_visible_case(handout, grade):
    assert_no_secret(handout.directory)
    result = grade(handout, REFERENCE)
    assert (result.status, len(result.cases), result.hidden_remaining) == ("passed", 10, 5)
    assert [question.max_score for question in result.questions] == [4, 6, 1, 3, 1]
    assert grade(handout, handout.files["starter.ipynb"].decode()).score == 0


def test_start_writes_the_learners_notebook_data_and_tests(lab, handout, judge_cli, tmp_path):
    assert judge_cli("start", handout.directory, cwd=tmp_path).returncode == 0
    assert_no_secret(tmp_path)
    factor = draw_parameters(lab, "ada")["factor"]
    notebook = nbformat.read(tmp_path / "lab.ipynb", 4)
    nbformat.validate(notebook)
    assert f"factor = {factor}\n" in notebook.cells[0].source
    assert notebook.cells[1].source == "total = ..."
    assert f"by {factor}." in (tmp_path / "lab.md").read_text()
    assert (tmp_path / "tables/values.txt").is_file()
    assert "test_five" in (tmp_path / "test_lab.py").read_text()


def test_start_from_full_challenge_writes_no_secret(lab, judge_cli, tmp_path):
    assert judge_cli("start", lab.directory, "--learner", "ben", cwd=tmp_path).returncode == 0
    assert_no_secret(tmp_path)
    assert str(draw_parameters(lab, "ben")["factor"]) in (tmp_path / "lab.md").read_text()


def test_program_handout(program, grader, grade, tmp_path):
    publish_handout(grader, program, tmp_path)
    assert_no_secret(tmp_path)
    handout = load_challenge(tmp_path)
    assert grade(handout, PROGRAM_SOURCE).score == 2
    assert grade(handout, "print(7)").score == 1


def test_unmarked_solution_and_unbalanced_marker_are_refused(make_challenge, grader, tmp_path):
    cells = [build_cell("a = 1  # SOLUTION", "q1"), build_cell("b = 2", "q2")]
    challenge = make_challenge(VARIABLE_SPEC, **{"reference.ipynb": build_notebook(*cells)})
    with pytest.raises(SpecError, match="the starter passes q2"):
        publish_handout(grader, challenge, tmp_path)
    notebook = build_notebook("a = 1", "c = 0\n# BEGIN SOLUTION\nb = 2")
    with pytest.raises(SpecError, match="cell 2, line 2: BEGIN SOLUTION has no matching END"):
        make_challenge(VARIABLE_SPEC, **{"reference.ipynb": notebook})


def test_checker_that_imports_the_reference_is_refused(make_challenge, grader, tmp_path):
    challenge = make_challenge(
        "format: 1\nfile: f.py\nfunction: f\ncases: [{name: a, args: [1], checker: check}]",
        reference="def f(x): return x",
        fixtures="from reference import f\ndef check(actual, expected, x): return actual == f(x)",
    )
    with pytest.raises(InputError, match="cannot be frozen"):
        publish_handout(grader, challenge, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_verify_lists_forgeable_cases(lab, grader):
    findings = list(verify_challenge(grader, lab))
    assert [finding for finding in findings if finding.level == "failed"] == []
    text = "\n".join(finding.message for finding in findings)
    assert "always-equal submission passes 'a weak test'" in text
    assert "forge the verdict of 'in process'" in text
    assert "A constant would pass 'total'" not in text


def test_verify_reports_surviving_mutant_and_constants(make_challenge, grader):
    notebook = build_notebook("unused = 1 + 2\na = 3", "b = abs(a)")
    findings = list(
        verify_challenge(grader, make_challenge(VARIABLE_SPEC, **{"reference.ipynb": notebook}))
    )
    [failure] = [finding for finding in findings if finding.level == "failed"]
    assert "reference.ipynb, cell 2, line 1: the mutant dropped-" in failure.message
    assert "A constant would pass 'a', 'b'." in findings[-1].message


def test_verify_mutates_a_program(program, grader):
    findings = list(verify_challenge(grader, program))
    assert {finding.level for finding in findings} == {"ok"}
    assert not findings[-1].message.startswith("0 mutants")


@pytest.mark.parametrize("case", ["stdin: '9'", "test: assert scale(9) == 18"])
def test_mistake_is_recognised_from_a_program_or_a_test(case, make_challenge, grade):
    def build_source(expression):
        guard = "if __name__ == '__main__': print(scale(int(input())))"
        return f"def scale(x): return {expression}\n{guard}\n"

    challenge = make_challenge(
        f"format: 1\nfile: f.py\ncases:\n- name: a\n  {case}",
        reference=build_source("x * 2"),
        **{"mistakes/power.py": '"""Do not square it."""\n' + build_source("x ** 2")},
    )
    assert [item.id for item in grade(challenge, build_source("x * x")).diagnoses] == ["power"]
    assert grade(challenge, build_source("x + 2")).diagnoses == ()


def test_shipped_lab_verifies(grader):
    findings = list(verify_challenge(grader, find_challenge("residual-lab")))
    assert [finding for finding in findings if finding.level != "ok"] == []
    assert "3 mistakes failed and can be diagnosed." in [finding.message for finding in findings]


def test_copy_of_the_lab_has_its_data_and_no_frozen_starter(judge_cli, tmp_path):
    assert judge_cli("new", "copy", "--from", "residual-lab", cwd=tmp_path).returncode == 0
    assert len(load_challenge(tmp_path / "challenges/copy").data_files) == 2
    assert not (tmp_path / "challenges/copy/starter.ipynb").exists()


def test_markers_are_found_in_cells_with_crlf_line_endings(make_challenge):
    notebook = build_notebook("### SOLUTION\r\na, b = 987, 654  # SOLUTION\r\nprint(a)")
    challenge = make_challenge(VARIABLE_SPEC, **{"reference.ipynb": notebook})
    [cell] = json.loads(challenge.files["starter.ipynb"])["cells"]
    assert cell["source"] == "### SOLUTION\na, b = ..., ...\nprint(a)"


def test_watch_regrades_a_saved_notebook(handout, grader, tmp_path):
    (path := tmp_path / "lab.ipynb").write_bytes(handout.files["starter.ipynb"])
    command = [sys.executable, "-m", "judge", "check", path, "-c", handout.directory, "--watch"]
    command += ["--sandbox", grader.backend_name, "--format", "junit"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:

        def read_report():
            lines = []
            for line in process.stdout:
                lines.append(line)
                if "</testsuites>" in line:
                    return "".join(lines)
            pytest.fail("judge check exited")

        try:
            assert "<failure" in read_report()
            path.write_text(REFERENCE)
            assert not any(map(read_report().__contains__, ("<failure", "<error")))
        finally:
            process.terminate()


def test_bundle_grades_several_challenges(lab, program, grader, judge_cli, tmp_path, monkeypatch):
    options = ["--gradescope", "--sandbox", grader.backend_name, "--out", tmp_path / "a.zip"]
    process = judge_cli("publish", lab.directory, program.directory, *options)
    assert "worth 21 points" in process.stdout, process.stderr
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        archive.extractall(tmp_path / "source")
    for name in ("submission", "results"):
        (tmp_path / name).mkdir()
    (tmp_path / "submission/lab.ipynb").write_text(REFERENCE)
    (tmp_path / "submission/add.py").write_text("print(7)")
    (tmp_path / "submission_metadata.json").write_text('{"users": [{"sid": "17"}]}')
    monkeypatch.setattr(run, "AUTOGRADER_DIRECTORY", tmp_path)
    monkeypatch.setattr(run, "Grader", lambda _, jobs: type(grader)(grader.backend_name, jobs))
    assert run.main() == 0
    results = json.loads((tmp_path / "results/results.json").read_text())
    assert results["score"] == 19
    assert results["tests"][-3]["name"] == "add: two numbers"
