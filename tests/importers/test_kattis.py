"""Import invented Kattis problems."""

import pytest

from judge.spec.loader import load_challenge
from tests.conftest import build_submission
from tests.importers.source_trees import join_notes, run_import, write_files

HALF = "print(int(input()) / 2)\n"
VALIDATOR = """
import sys
def main():
    first, second = map(int, sys.stdin.read().split())
    if first * second != int(open(sys.argv[1]).read()) or first < int(sys.argv[4]):
        open(sys.argv[3] + "judgemessage.txt", "w").write("secret")
        open(sys.argv[3] + "teammessage.txt", "w").write('''Not a factorization.\\n''')
        exit(43)
    exit(42)
if __name__ == "__main__":
    main()
"""
DATA = {"data/sample/1.in": "6\n", "data/sample/1.ans": "3.0\n"}
PROBLEMS = {
    "half": DATA
    | {
        "problem.yaml": "type: scoring\nvalidator_flags: float_tolerance 1e-3",
        "problem_statement/problem.en.tex": (
            "\\problemname{Half}\n% note\n\\section*{Input}\nAn \\emph{integer} \\(n \\le 9\\%\\)."
        ),
        "data/secret/even/testdata.yaml": "accept_score: 40\ngrader_flags: min",
        "data/secret/even/1.in": "4" + " " * 300,
        "data/secret/even/1.ans": "2",
        "data/secret/odd/testdata.yaml": "accept_score: 60\ngrader_flags: min",
        "data/secret/odd/1.in": "5",
        "data/secret/odd/1.ans": "2.5",
        "submissions/accepted/a.py": HALF,
        "submissions/accepted/old.py": "#!/usr/bin/env python2\nprint(input() / 2.0)",
        "submissions/wrong_answer/floor.py": HALF.replace("/", "//"),
    },
    "factors": {
        "problem.yaml": "validation: custom\nvalidator_flags: '2'",
        "output_validators/check/check.py": VALIDATOR,
        "data/sample/1.in": "6",
        "data/sample/1.ans": "2 3",
        "submissions/accepted/a.py": "print(3, 2)",
    },
    "compiled": DATA
    | {
        "problem.yaml": "problem_format_version: 2023-07\nlimits: {time_limit: 3}",
        "output_validator/validate.cc": "",
        "submissions/accepted/a.py": HALF,
    },
    "unconfirmed": DATA
    | {
        "problem.yaml": "validation: custom",
        "output_validators/validate.cc": "",
        "submissions/accepted/a.py": "print('6/2')",
    },
    "interactive": DATA | {"problem.yaml": "validation: custom interactive"},
}


@pytest.fixture(scope="module")
def contest(tmp_path_factory, judge_cli, grader):
    root = tmp_path_factory.mktemp("kattis")
    for name, files in PROBLEMS.items():
        write_files(root / "contest" / name, files)
    write_files(root, {"outside.txt": "private"})
    secret = root / "contest/half/data/secret"
    for suffix in (".in", ".ans"):
        (secret / f"odd/shared{suffix}").symlink_to(f"../even/1{suffix}")
        (secret / f"odd/outside{suffix}").symlink_to(root / "outside.txt")
    return root / "out", run_import(judge_cli, grader, root / "contest", root / "out", 1)


def grade_source(grader, directory, source):
    challenge = load_challenge(directory)
    return grader.grade_submission(challenge, build_submission(challenge, source))


def test_groups_tolerance_and_submissions(contest, grader):
    directory = contest[0] / "half"
    assert grade_source(grader, directory, "print(int(input()) / 2 + 1e-4)").score == 100
    result = grade_source(grader, directory, "print(int(int(input()) / 2))")
    assert result.score == 40
    assert [diagnosis.id for diagnosis in result.diagnoses] == ["wrong-answer-floor"]
    assert [case.hidden for case in result.cases] == [False, True, True, True]
    statement = (directory / "lesson.md").read_text()
    assert statement.startswith("# Half\n\n## Input\n\nAn *integer* $n \\le 9\\%$.")
    assert "accepted/old.py" in join_notes(contest[1]["half"])


def test_link_outside_the_source_is_reported(contest):
    assert "odd/outside.in resolves to" in join_notes(contest[1]["half"])
    paths = [path for path in contest[0].rglob("*") if path.is_file()]
    assert not any(b"private" in path.read_bytes() for path in paths)


def test_python_validator(contest, grader):
    directory = contest[0] / "factors"
    assert grade_source(grader, directory, "print(2, 3)").status == "passed"
    for source in ("print(1, 6)", "print(2, 2)", "print('text')"):
        result = grade_source(grader, directory, source)
        assert result.status == "failed"
        assert "secret" not in result.cases[0].message


def test_compiled_validator_needs_confirmation(contest):
    directory, report = contest
    assert "replaced by token comparison" in join_notes(report["compiled"])
    assert load_challenge(directory / "compiled").settings[0].cpu_seconds == 3
    assert "accepted/a.py fails" in report["unconfirmed"]["error"]
    assert "interactive" in report["interactive"]["error"]
