import base64
import re

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from judge.authoring.findings import VerificationFinding
from judge.authoring.publish import publish_handout
from judge.authoring.verify import verify_challenge
from judge.cli.main import main
from judge.errors import InputError
from judge.spec.catalog import find_challenge
from judge.spec.loader import load_challenge

SPEC = """\
# SECRET comment
format: 1
file: f.py
function: f
seed: SECRET
equivalent: {swapped-0: SECRET}
arguments: {x: array}
cases:
  - {name: shown, generate: {using: SECRET_maker, size: 3}}
  - {name: SECRET name, hidden: true, args: [[987654.25]], hint: SECRET, checker: SECRET_check}
  - {name: SECRET file, hidden: true, args: [!file SECRET.csv]}
"""
FILES = {
    "reference": "def f(x):  # SECRET\n    return x.sum()",
    "fixtures": """
        def SECRET_maker(rng, n): return [rng.random(n)]
        def SECRET_check(actual, expected, x): return bool(actual == expected)
    """,
    "starter": "def f(x): ...",
    "lesson.md": "# Add up\n\nReturn the sum.\n",
    "SECRET.csv": "x\n987654.25\n",
    "notes.txt": "SECRET",
    "accepted/a.py": "def f(SECRET): return sum(SECRET)",
    "mistakes/first.py": '"You took the first."\ndef f(SECRET): return SECRET[0]',
    "mistakes/SECRET.py": '"SECRET"\ndef f(x): return min(x.sum(), 99)',
}


@pytest.fixture(scope="module")
def source_challenge(make_challenge):
    return make_challenge(SPEC, **FILES)


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_handout_contains_no_secret(source_challenge, grader, tmp_path):
    publish_handout(grader, source_challenge, tmp_path)
    contents = b"".join(
        path.name.encode() + path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()
    )
    contents += b"".join(map(base64.b64decode, re.findall(rb'"((?:[\w+/=]{4})+)"', contents)))
    hidden_input = grader.get_suite(source_challenge).cases[1].inputs[0].tobytes()
    for secret in (b"SECRET", b"987654", hidden_input, b"x.sum"):
        assert secret not in contents
    assert [path.name for path in tmp_path.rglob("*.py")] == ["starter.py"]


def test_handout_preserves_name_and_diagnoses(source_challenge, grader, grade, tmp_path):
    publish_handout(grader, source_challenge, tmp_path)
    result = grade(load_challenge(tmp_path), "def f(x): return x[0]")
    assert (result.challenge, result.hidden_remaining) == (source_challenge.name, 2)
    assert [(diagnosis.id, diagnosis.message) for diagnosis in result.diagnoses] == [
        ("first", "You took the first.")
    ]


def test_republishing_removes_stale_files(source_challenge, grader, make_challenge, tmp_path):
    publish_handout(grader, source_challenge, tmp_path)
    publish_handout(
        grader, make_challenge(SPEC, **FILES | {"mistakes/first.py": FILES["reference"]}), tmp_path
    )
    assert "first" not in "".join(path.read_text() for path in tmp_path.iterdir())


def test_publishing_never_replaces_other_files(source_challenge, grader, tmp_path):
    publish_handout(grader, source_challenge, tmp_path)
    (tmp_path / "f.py").write_text("learner code")
    with pytest.raises(InputError, match=r"contains f\.py"):
        publish_handout(grader, source_challenge, tmp_path)
    with pytest.raises(InputError, match="inside the challenge"):
        publish_handout(grader, source_challenge, source_challenge.directory)
    assert (tmp_path / "f.py").read_text() == "learner code"


def test_passing_starter_is_not_published(make_challenge, grader, tmp_path):
    with pytest.raises(InputError, match="reveal the solution"):
        publish_handout(
            grader, make_challenge(SPEC, **FILES | {"starter": FILES["reference"]}), tmp_path
        )
    assert not any(tmp_path.iterdir())


def test_start_never_overwrites(source_challenge, working_directory):
    (working_directory / "f.py").write_text("learner code")
    result = CliRunner().invoke(main, ["start", str(source_challenge.directory)])
    assert "Kept your f.py" in result.stdout
    assert (working_directory / "f.py").read_text() == "learner code"
    assert "Return the sum." in (working_directory / "f.md").read_text()


def test_start_writes_a_stub_when_there_is_no_starter(make_challenge, working_directory):
    files = {name: text for name, text in FILES.items() if name != "starter"}
    CliRunner().invoke(main, ["start", str(make_challenge(SPEC, **files).directory)])
    assert (working_directory / "f.py").read_text() == "def f(x):\n    raise NotImplementedError\n"


def test_copy_differs_only_in_seed(working_directory):
    assert CliRunner().invoke(main, ["new", "custom", "--from", "residuals"]).exit_code == 0
    copy, source = find_challenge("custom"), find_challenge("residuals")
    assert copy.spec.seed != source.spec.seed
    assert replace(copy.spec, seed=source.spec.seed) == source.spec
    assert copy.files.keys() == source.files.keys()


def test_unedited_template_files_produce_warning(working_directory, grader):
    CliRunner().invoke(main, ["new", "custom"])
    assert publish_handout(grader, find_challenge("custom"), working_directory / "out").notes == []
    (working_directory / "challenges/custom/reference.py").write_text(
        "def custom(values): return 7"
    )
    (working_directory / "challenges/custom/starter.py").unlink()
    challenge = find_challenge("custom")
    [warning] = publish_handout(grader, challenge, working_directory / "out").notes
    assert warning.endswith("accepted/by_sorting.py, lesson.md, mistakes/first-to-last.py.")
    assert VerificationFinding("warning", warning) in verify_challenge(grader, challenge)


@pytest.mark.parametrize("name", ["sum", "2-means", "random", "class"])
def test_scaffold_avoids_reserved_names_and_is_never_overwritten(working_directory, name):
    assert CliRunner().invoke(main, ["new", name]).exit_code == 0
    challenge = find_challenge(name)
    assert challenge.spec.function.startswith("solve_")
    assert CliRunner().invoke(main, ["new", name]).exit_code == 2
    assert find_challenge(name).digest == challenge.digest


def test_path_is_rejected_as_challenge_name(working_directory):
    assert CliRunner().invoke(main, ["new", "../up"]).exit_code == 2
    assert not any(working_directory.iterdir())
