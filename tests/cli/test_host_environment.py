"""Stream encodings and files in the working directory change no result."""

import json
import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from xml.etree import ElementTree

import pytest
from packaging.requirements import Requirement

CORRECT_SOURCE = "def residuals(observed, predicted):\n    return observed - predicted\n"
LEARNER = "李é😀"
API_SCRIPT = """
import sys
from judge.api import Judge
with Judge(sys.argv[1], jobs=1) as judge:
    print(judge.grade_file("residuals", "residuals.py").status)
"""


@pytest.fixture
def run_process(tmp_path):
    def run_command(*command, stdout=subprocess.PIPE, **environment):
        return subprocess.run(
            command,
            cwd=tmp_path,
            env=os.environ | environment,
            stdout=stdout,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            timeout=120,
        )

    return run_command


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_redirected_output_is_utf8(run_process, grader, tmp_path, encoding):
    (tmp_path / "class").mkdir()
    (tmp_path / f"class/{LEARNER}.py").write_text(CORRECT_SOURCE)

    def run_judge(*arguments):
        options = ["-c", "residuals", "--sandbox", grader.backend_name]
        command = [sys.executable, "-m", "judge", *arguments, *options]
        return run_process(*command, PYTHONIOENCODING=encoding)

    process = run_judge("grade", "class")
    assert (process.returncode, LEARNER in process.stdout) == (0, True)
    process = run_judge("check", f"class/{LEARNER}.py", "--format", "json")
    assert json.loads(process.stdout)["results"][0]["learner"] == LEARNER
    (tmp_path / "raises.py").write_text(
        f"def residuals(observed, predicted):\n    raise ValueError({LEARNER!a})\n"
    )
    process = run_judge("check", "raises.py", "--format", "junit")
    assert LEARNER in ElementTree.tostring(ElementTree.fromstring(process.stdout), "unicode")
    process = run_judge("check", "王.py")
    assert (process.returncode, "王.py" in process.stderr) == (2, True)


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_keeps_its_encoding_and_gets_escapes(run_process, tmp_path):
    command = [sys.executable, "-m", "judge"]
    assert run_process(*command, "new", "example").returncode == 0
    (tmp_path / "challenges/example").rename(tmp_path / "李é")
    primary, secondary = os.openpty()
    with open(primary, "rb", buffering=0) as terminal_reader, open(secondary, "wb") as terminal:
        process = run_process(
            *command, "start", "./李é", stdout=terminal, PYTHONIOENCODING="cp1252"
        )
        assert process.returncode == 0, process.stderr
        while b"judge check" not in (line := terminal_reader.readline()):
            pass
    assert b"./\\u674e\xe9" in line


def write_shadowing_modules(directory, *names):
    """Return the path of the file that any of these modules creates when imported."""
    marker_path = directory / "imported.txt"
    for name in names:
        (directory / f"{name}.py").write_text(f"open({str(marker_path)!r}, 'w').close()\n")
    (directory / "residuals.py").write_text(CORRECT_SOURCE)
    return marker_path


@pytest.mark.parametrize("launcher", ["module", "script", "PYTHONPATH"])
@pytest.mark.parametrize("backend", ["none", pytest.param("native", marks=pytest.mark.native)])
def test_the_working_directory_is_not_imported(run_process, tmp_path, launcher, backend):
    marker_path = write_shadowing_modules(
        tmp_path, "sandbox", "numpy", "random", "click", "subprocess", "pyseccomp", "json"
    )
    script = [Path(sys.executable).with_name("judge")]
    command = script if launcher == "script" else [sys.executable, "-m", "judge"]
    process = run_process(
        *command,
        *["check", "residuals.py", "--sandbox", backend],
        PYTHONPATH=f"{os.pathsep}{tmp_path}" if launcher == "PYTHONPATH" else "",
    )
    assert not marker_path.exists()
    assert (process.returncode, process.stdout[:6]) == (0, "PASSED"), process.stderr


def test_the_api_ignores_a_sandbox_module_beside_the_script(run_process, grader, tmp_path):
    marker_path = write_shadowing_modules(tmp_path, "sandbox")
    (tmp_path / "script.py").write_text(API_SCRIPT)
    process = run_process(sys.executable, "script.py", grader.backend_name)
    assert not marker_path.exists()
    assert process.stdout == "passed\n", process.stderr


def test_the_api_names_a_sandbox_module_that_the_script_imported(run_process, tmp_path):
    write_shadowing_modules(tmp_path, "sandbox")
    process = run_process(sys.executable, "-c", "import sandbox, judge.api")
    assert f"Rename {tmp_path / 'sandbox.py'}" in process.stderr


def test_no_extra_requires_the_unrelated_judge_distribution():
    names = {Requirement(line).name for line in metadata.requires("judge-grader")}
    assert "flask" in names
    assert "judge" not in names
