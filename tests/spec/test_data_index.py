"""`data` is indexed and hashed, but stays on disk."""

import os

import pytest

from judge.errors import SpecError
from judge.spec.loader import load_challenge

SPEC = "format: 1\nfile: lab.py\ndata: {data}\ncases:\n- {{name: a, variable: x, {keys}}}\n"
FILES = {"reference": "x = 1", "a.csv": "1", "b.csv": "2", "set/c.csv": "3", "set/d.csv": "4"}


@pytest.fixture
def load_data(make_challenge):
    return lambda data, keys="": make_challenge(SPEC.format(data=data, keys=keys), **FILES)


def get_flags(challenge):
    return {file.path: (file.hidden, file.is_replacement) for file in challenge.data_files}


def test_hidden_entry_overrides_its_visible_directory(load_data):
    challenge = load_data("[./a.csv, set/, {path: set/d.csv, hidden: true}]")
    assert get_flags(challenge) == {
        "a.csv": (False, False),
        "set/c.csv": (False, False),
        "set/d.csv": (True, False),
    }
    assert sorted(challenge.files) == ["b.csv", "challenge.yaml", "reference.py"]


def test_replacement_of_a_hidden_case_is_hidden(load_data):
    keys = "hidden: true, inject_data: {a.csv: b.csv, set/c.csv: set/d.csv}"
    flags = get_flags(load_data("[a.csv, set]", keys))
    assert (flags["b.csv"], flags["set/d.csv"]) == ((True, True), (True, False))


def test_data_file_is_also_usable_as_a_value(load_data):
    assert load_data("[a.csv]", "inject: {y: !file a.csv}").files["a.csv"] == b"1"


@pytest.mark.parametrize(
    ("data", "keys", "expected_line", "expected_text"),
    [
        ("[.]", "", 3, "contains its solution"),
        ("[set/../reference.py]", "", 3, "a submission could read it"),
        ("[challenge.yaml]", "", 3, "a submission could read it"),
        ("[../a.csv]", "", 3, "outside the challenge's directory"),
        ("[/a.csv]", "", 3, "outside the challenge's directory"),
        ("[aa.csv]", "", 3, "did you mean 'a.csv'"),
        ("[a.csv]", "inject_data: {a.csv: reference.py}", 5, "a submission could read it"),
        ("[a.csv]", "inject_data: {a.csv: set}", 5, "unknown data file 'set'"),
        ("[a.csv]", "inject_data: {a.csv: a.csv}", 5, "replaced by itself"),
        ("[a.csv, {path: b.csv, hidden: true}]", "inject_data: {a.csv: b.csv}", 5, "hidden data"),
    ],
)
def test_invalid_data_is_reported(load_data, data, keys, expected_line, expected_text):
    with pytest.raises(SpecError) as error:
        load_data(data, keys)
    [problem] = error.value.problems
    assert problem.line == expected_line
    assert expected_text in problem.message


def test_large_data_changes_the_digest_and_has_its_own_limit(load_data):
    directory = load_data("[a.csv]").directory
    os.truncate(directory / "a.csv", 70 << 20)
    first_digest = load_challenge(directory).digest
    with (directory / "a.csv").open("r+b") as file:
        file.write(b"2")
    assert load_challenge(directory).digest != first_digest
    os.truncate(directory / "a.csv", 501 << 20)
    with pytest.raises(SpecError, match=r"yaml:3: the data files total 501 MB; the limit is 500"):
        load_challenge(directory)
