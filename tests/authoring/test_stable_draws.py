"""Edits that preserve a challenge's results also preserve generated inputs and scores."""

import pytest
from click.testing import CliRunner

from judge.api import Judge
from judge.cli.main import main

SPEC_HEADER = "format: 1\nfile: double_it.py\nfunction: double\n"
DISTRIBUTION_CASE = (
    "  - {name: drawn, generate: {count: 20, args: [{integers: [-9, 9], shape: []}]}}\n"
)
FIXTURE_CASE = "  - {name: fixture, hidden: true, generate: {count: 20, using: draw}}\n"
SPEC = f"{SPEC_HEADER}cases:\n{DISTRIBUTION_CASE}{FIXTURE_CASE}"
FILES = {
    "reference.py": "def double(x):\n    return 2 * x\n",
    "fixtures.py": "def draw(rng, size):\n    return [int(rng.integers(-9, 9))]\n",
}
EDITED_SPEC = (
    f"# A comment\ntitle: Double\n{SPEC_HEADER}cases:\n"
    "  - {name: added, args: [1], points: 0}\n"
    f"{FIXTURE_CASE.replace('draw', 'draw_integer')}"
    f"{DISTRIBUTION_CASE.replace('drawn,', 'drawn, hint: Sign,')}"
)
EDITED_FILES = {
    "reference.py": 'def double(n):\r\n    """Add."""\r\n    y = n + n  # 2n\r\n    return y',
    "fixtures.py": "def draw_integer(r, n):\n    return [int(r.integers(-9, 9))]  # one\n",
}


@pytest.fixture(scope="module")
def judge(grader):
    with Judge(grader.backend_name, jobs=1, repair=False) as judge:
        yield judge


def write_challenge(directory, spec, files):
    directory.mkdir(parents=True)
    for name, text in {"challenge.yaml": spec, **files}.items():
        (directory / name).write_bytes(text.encode())
    return directory


def get_passed_cases(judge, directory):
    submission = directory.parent / "submission.py"
    submission.write_text("def double(x): return 2 * abs(x)")
    cases = judge.grade_file(directory, submission).cases
    return {case.name for case in cases if case.verdict == "passed"} - {"added"}


@pytest.mark.parametrize("extra_keys", ["", "seed: abc\n", "per_learner: true\n"])
def test_edits_and_a_moved_directory_keep_every_verdict(judge, tmp_path, extra_keys):
    original = write_challenge(tmp_path / "double-it", SPEC + extra_keys, FILES)
    edited = write_challenge(
        tmp_path / "week2" / "double-it", EDITED_SPEC + extra_keys, EDITED_FILES
    )
    passed_cases = get_passed_cases(judge, original)
    assert 0 < len(passed_cases) < 40
    assert get_passed_cases(judge, edited) == passed_cases


@pytest.mark.parametrize(
    ("extra_keys", "expected_numbers"),
    [("", [4, 9, 11, 12, 14, 17, 18, 19, 20]), ("name: hw3\n", [1, 3, 4, 5, 6, 9, 13, 15, 16, 19])],
)
def test_seeded_challenge_preserves_released_draws(judge, tmp_path, extra_keys, expected_numbers):
    """`expected_numbers` were recorded with the first release, in a directory `double-it`."""
    spec = SPEC_HEADER.replace("double_it", "answer")
    spec += f"seed: abc\n{extra_keys}cases:\n{DISTRIBUTION_CASE}"
    passed_cases = get_passed_cases(judge, write_challenge(tmp_path / "double-it", spec, FILES))
    assert passed_cases == {f"drawn #{number}" for number in expected_numbers}


def test_publish_offers_a_seed_for_hidden_generated_cases(grader, tmp_path):
    def run_publish(name, spec):
        directory = write_challenge(tmp_path / name, spec, FILES)
        options = ["--out", f"{directory}-handout", "--sandbox", grader.backend_name]
        result = CliRunner().invoke(main, ["publish", str(directory), *options])
        assert result.exit_code == 0, result.output
        return result.output

    seed_line = run_publish("unseeded", SPEC).partition("add to challenge.yaml: ")[2].split("\n")[0]
    assert seed_line.startswith("seed: ")
    assert "Without a seed" not in run_publish("seeded", SPEC + seed_line)
