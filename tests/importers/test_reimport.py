"""Importing again updates a challenge, and keeps its seed and the instructor's edits."""

from judge.importers.yaml_merge import merge_yaml
from judge.spec.loader import load_challenge
from tests.importers.source_trees import join_notes, run_import, write_files

TESTS = "from twice import double\ndef test_one():\n    assert double(1) == 2\n"
FILES = {"twice.py": "def double(x): return 2 * x", "test_twice.py": TESTS, "README.md": "Old"}


def test_reimport(tmp_path, judge_cli, grader):
    source, output = write_files(tmp_path / "source", FILES), tmp_path / "out"
    run_import(judge_cli, grader, source, output)
    seed = load_challenge(output).spec.seed
    spec = (output / "challenge.yaml").read_text()
    edited_spec = "title: Mine\n" + spec.replace("name: one\n", "name: one\n    points: 5\n")
    edits = {"challenge.yaml": edited_spec, "starter.py": "# mine", "lesson.md": "Mine"}
    write_files(output, edits | {"notes.txt": "Mine"})
    new_tests = TESTS + "def test_two():\n    assert double(2) == 4\n"
    write_files(source, {"test_twice.py": new_tests, "README.md": "New"})

    notes = join_notes(run_import(judge_cli, grader, source, output)["out"])

    challenge = load_challenge(output)
    assert seed and (challenge.spec.seed, challenge.spec.title) == (seed, "Mine")
    assert [(case.name, case.points) for case in challenge.spec.cases] == [("one", 5), ("two", 1)]
    names = ("starter.py", "notes.txt", "lesson.md", "lesson.md.~1~")
    assert [(output / name).read_text() for name in names] == ["# mine", "Mine", "New", "Mine"]
    assert all(name in notes for name in ("starter.py", "lesson.md.~1~", "challenge.yaml"))


def test_foreign_directory_and_unknown_source_are_refused(tmp_path, judge_cli):
    source = write_files(tmp_path / "source", FILES)
    output = write_files(tmp_path / "out", {"reference.py": "# mine"})
    process = judge_cli("import", source, "--out", output)
    assert process.returncode == 2 and "not written by judge import" in process.stderr
    assert [path.name for path in output.iterdir()] == ["reference.py"]
    process = judge_cli("import", output, "--out", tmp_path / "other")
    assert process.returncode == 2 and "nothing to import" in process.stderr


def test_merge_reports_conflicts():
    base = "title: A\nassignments:\n  hw1:\n    deadline: 1\n  hw2:\n    deadline: 2\n"
    edited = base.replace("deadline: 1", "deadline: 7\n    # Mine\n    category: lab")
    imported = base.replace("deadline: 1", "deadline: 8") + "  hw3:\n    deadline: 3\n"
    text, conflicts = merge_yaml(base, edited, imported)
    assert text == imported.replace("deadline: 8", "deadline: 8\n    # Mine\n    category: lab")
    assert conflicts == ["assignments > hw1 > deadline"]
