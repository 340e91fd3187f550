"""Install the wheel in argv[1] on Windows and check the command's scores. .ci/wine runs this."""

import _winapi
import csv
import json
import os
import shutil
import subprocess
import sys
import tempfile
import traceback
import venv
from pathlib import Path
from xml.etree import ElementTree

SUBMISSIONS = Path(__file__).absolute().parent.parent / "submissions"
CHALLENGE, FILE_NAME = "residual-summary", "residual_summary.py"
EXPECTED_SCORES = {"李 Zoë": 12, "elif": 8.3333, "kofi": 0}
CORRECT_SOURCE = (SUBMISSIONS / "ada" / FILE_NAME).read_text("utf-8")
UNCONFINED = ["--sandbox", "none"]


def run_judge(*arguments, expected_status=0, command=None, **environment):
    """Run with both streams redirected to files, and return their text."""
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        status = subprocess.call(
            [*(command or [Path("venv/Scripts/judge.exe").absolute()]), *arguments],
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            env=os.environ | environment,
            timeout=300,
        )
        stdout.seek(0)
        stderr.seek(0)
        output, errors = stdout.read().decode(), stderr.read().decode()
    assert status == expected_status, f"{arguments} exited with {status}:\n{output}\n{errors}"
    return output, errors


def check_score(file_name, *arguments, **options):
    output, _ = run_judge("check", file_name, "--format", "json", *arguments, **options)
    return json.loads(output)["results"][0]["score"]


def install_wheel():
    del _winapi.CopyFile2  # Wine 8 lacks it; shutil.copy2 then uses its portable implementation
    venv.create("venv", system_site_packages=True)
    pip = [Path("venv/Scripts/python.exe").absolute(), "-m", "pip"]
    subprocess.check_call([*pip, "install", "-q", "--no-index", "--no-compile", sys.argv[1]])


def test_grade():
    for learner in ("elif", "kofi"):
        shutil.copytree(SUBMISSIONS / learner, Path("课程", learner))
    shutil.copytree(SUBMISSIONS / "ada", "课程/李 Zoë")
    for _ in range(2):  # the second run reopens the gradebook and replaces the output files
        assert "李 Zoë" in run_judge("grade", "课程", "--out", "成绩", *UNCONFINED)[0]
        with open("成绩/grades.csv", encoding="utf-8-sig", newline="") as grades:
            scores = {row["learner"]: float(row["total"]) for row in csv.DictReader(grades)}
        assert scores == EXPECTED_SCORES, scores
        assert "李 Zoë" in Path("成绩/report.html").read_text("utf-8")


def test_consent_without_docker():
    assert "JUDGE_ALLOW_UNCONFINED" in run_judge("check", "李.py", expected_status=3)[1]
    assert check_score("李.py", JUDGE_ALLOW_UNCONFINED="1") == 12
    run_judge("grade", "课程", expected_status=3, JUDGE_ALLOW_UNCONFINED="1")


def test_output_to_nul():
    command = [Path("venv/Scripts/judge.exe").absolute(), "check", "李.py", *UNCONFINED]
    subprocess.check_call(command, stdout=subprocess.DEVNULL, timeout=300)


def test_timeout_fails_one_case():
    Path("loop.py").write_text(
        f"{CORRECT_SOURCE}\n"
        "correct = residual_summary\n"
        "def residual_summary(observed, predicted):\n"
        "    while list(observed) == [12, 16] and list(predicted) == [10, 18]: pass\n"
        "    return correct(observed, predicted)\n",
        "utf-8",
    )
    assert check_score("loop.py", *UNCONFINED, expected_status=1) == 11


def test_start_and_check():
    run_judge("start", CHALLENGE)
    assert check_score(FILE_NAME, *UNCONFINED, expected_status=1) == 0
    assert run_judge("check", "李.py", *UNCONFINED)[0].startswith("PASSED")
    output, _ = run_judge("check", "李.py", "--format", "junit", *UNCONFINED)
    assert len(ElementTree.fromstring(output.encode()).findall(".//testcase")) == 12
    assert "王.py" in run_judge("check", "王.py", *UNCONFINED, expected_status=2)[1]


def test_explain():
    assert "Step by step" in run_judge("explain", CHALLENGE, *UNCONFINED)[0]


def test_working_directory_is_not_imported():
    for name in ("sandbox", "numpy", "random", "click"):
        Path(f"{name}.py").write_text("raise SystemExit(99)")
    command = [Path("venv/Scripts/python.exe").absolute(), "-m", "judge"]
    assert check_score("李.py", *UNCONFINED, command=command) == 12


def run_test(test):
    try:
        test()
    except Exception:
        print(f"{test.__name__}: FAILED\n{traceback.format_exc()}")
        return False
    print(f"{test.__name__}: passed")
    return True


def main():
    assert sys.platform == "win32"
    with tempfile.TemporaryDirectory(prefix="Zoë 李 ", ignore_cleanup_errors=True) as directory:
        os.chdir(directory)
        for variable in ("JUDGE_CACHE", "JUDGE_CONFIG", "TEMP", "TMP"):
            os.environ[variable] = os.path.abspath(variable.lower())
            os.mkdir(os.environ[variable])
        os.environ.pop("JUDGE_ALLOW_UNCONFINED", None)
        os.environ.update(JUDGE_DEBUG="1", DOCKER_HOST="npipe:////./pipe/judge_absent_engine")
        install_wheel()
        Path("李.py").write_text(f"print('σ 李 😀')\n{CORRECT_SOURCE}", "utf-8")
        results = [run_test(test) for name, test in globals().items() if name.startswith("test_")]
        os.chdir(SUBMISSIONS)
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
