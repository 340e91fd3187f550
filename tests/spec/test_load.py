import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import jsonschema
import pytest
from click.testing import CliRunner

from judge.cli.main import main
from judge.errors import InputError, SpecError
from judge.spec.catalog import (
    SHIPPED_DIRECTORY,
    find_challenge,
    find_challenges_for_files,
    load_all_challenges,
)
from judge.spec.loader import load_challenge
from judge.spec.strict_yaml import read_yaml

SCHEMA = Path(__file__).parents[2] / "docs" / "challenge.schema.json"
SPEC_HEADER = "format: 1\nfile: gap.py\nfunction: gap\narguments: {a: array, b: array}\n"
CASES = "cases:\n  - {name: °C, args: [[1], [2]]}\n"
REFERENCE = "def gap(a, b):\n    return a - b\n"


@pytest.fixture
def write_challenge(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write_challenge(
        spec, name="gap", encoding="utf-8", newline="\n", reference=REFERENCE, **other_files
    ):
        directory = tmp_path / "challenges" / name
        directory.mkdir(parents=True)
        (directory / "challenge.yaml").write_text(spec, encoding, newline=newline)
        for stem, source in {"reference": reference, **other_files}.items():
            if source:
                (directory / f"{stem}.py").write_text(source, encoding, newline=newline)
        return directory

    return write_challenge


def get_load_error(directory):
    with pytest.raises(SpecError) as error_info:
        load_challenge(directory)
    return str(error_info.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encoding_and_line_endings_do_not_change_the_digest(write_challenge, encoding):
    utf8_challenge = load_challenge(write_challenge(SPEC_HEADER + CASES))
    windows_challenge = load_challenge(
        write_challenge(SPEC_HEADER + CASES, "saved", encoding, "\r\n")
    )
    assert (windows_challenge.spec, windows_challenge.digest) == (
        utf8_challenge.spec,
        utf8_challenge.digest,
    )


@pytest.mark.parametrize("seed", ["00123", "12e345678", "9" * 32, "0x10", "c0ffee"])
def test_seed_preserves_source_text(write_challenge, seed):
    assert load_challenge(write_challenge(f"{SPEC_HEADER}seed: {seed}\n{CASES}")).spec.seed == seed


def test_undeclared_package_error_suggests_packages_key(write_challenge):
    reference = "import math, numpy.linalg\nfrom scipy.stats import norm\n" + REFERENCE
    assert "add 'packages: [scipy]'" in get_load_error(
        write_challenge(SPEC_HEADER + CASES, reference=reference)
    )


def test_case_options_merge_with_challenge_options(write_challenge):
    challenge_options = (
        "tolerance: {rtol: 1e-3, atol: 1}\nlimits: {memory: 1 GB}\nkeep_inputs: true\n"
    )
    case_entry = (
        "  - {name: b, args: [1, 2], tolerance: {atol: 0}, limits: {time: 5ms}, keep_inputs: false}"
    )
    challenge = load_challenge(
        write_challenge(SPEC_HEADER + challenge_options + CASES + case_entry)
    )
    assert [
        (
            settings.tolerance.rtol,
            settings.tolerance.atol,
            settings.cpu_seconds,
            settings.memory_bytes,
            settings.keep_inputs,
        )
        for settings in challenge.settings
    ] == [(1e-3, 1, 2, 2**30, True), (1e-3, 0, 0.005, 2**30, False)]
    assert challenge.case_lines == (9, 10)


@pytest.mark.parametrize(
    ("keys", "expected_message"),
    [
        ("name: °C, args: [1, 2]", "already named"),
        ("name: x, args: [1, 2, 3]", "3 values"),
        ("name: x, args: {a: 1}", "'b' is missing"),
        ("name: x, args: {a: 1, bb: 2}", "did you mean 'b'"),
        ("name: x, args: [1, 2], expect: null, raises: E", "not both"),
        ("name: x, args: [1, 2], message: m", "needs 'raises'"),
        ("name: x, args: [1, 2], function: gapp", "did you mean 'gap'"),
        ("name: x, args: [1, 2], checker: seasons", "did you mean 'season'"),
        ("name: x, args: [1, !function sea]", "did you mean 'season'"),
        ("name: x, args: [1, !file x.csv]", "unknown data file"),
        ("name: x, args: [1, 2], limits: {time: 2 weeks}", "not a time"),
        ("name: x, args: [1, 2], limits: {memory: 256}", "not a size"),
        ("name: x, args: [1, 2], calls: [{args: [1]}]", "either 'call' or 'get'"),
        ("name: x, generate: {using: saeson}", "did you mean 'season'"),
        ("name: x, generate: {count: 2}", "either 'using' or 'args'"),
        ("name: x, generate: {args: [1, {nromal: [0, 1]}]}", "contains no draw"),
        ("name: x, generate: {args: [1, {normal: [0, 1], rond: 1}]}", "did you mean 'round'"),
        ("name: x, generate: {args: {a: {copy: b}, b: 1}}", "unknown earlier value 'b'"),
        ("name: x, generate: {args: [1, {uniform: [0, 1], shape: [9999, 9999]}]}", "at most"),
    ],
)
def test_invalid_case_is_reported_with_line_number(write_challenge, keys, expected_message):
    report = get_load_error(
        write_challenge(f"{SPEC_HEADER}{CASES}  - {{{keys}}}\n", fixtures="def season(rng, n): ...")
    )
    assert report.startswith(f"{Path('challenges/gap/challenge.yaml')}:7: ")
    assert expected_message in report
    assert "\n" not in report


def test_problems_in_all_files_are_reported(write_challenge):
    report = get_load_error(
        write_challenge(
            SPEC_HEADER + CASES, reference=None, fixtures="\ndef (", starter="return = 1"
        )
    )
    assert "challenge.yaml:6: this case needs 'expect'" in report
    assert "fixtures.py:2: SyntaxError" in report
    assert "starter.py:1: SyntaxError" in report


def test_optional_argument_can_be_omitted(write_challenge):
    directory = write_challenge(
        SPEC_HEADER + "cases: [{name: x, args: [1]}]", reference="def gap(a, b=0): ..."
    )
    assert load_challenge(directory).spec.cases[0].args == [1]


@pytest.mark.parametrize(
    "name",
    ["aligned_residuals.py", "Aligned-Residuals.ipynb", "ada_12_aligned_residuals (1).py"],
)
def test_challenge_is_found_by_file_name(name):
    assert [challenge.name for challenge in find_challenges_for_files([name, "notes.txt"])] == [
        "aligned-residuals"
    ]


def test_invalid_challenge_does_not_affect_other_challenges(write_challenge):
    write_challenge(SPEC_HEADER + "cases: [", "broken")
    assert [challenge.name for challenge in find_challenges_for_files(["residuals.py"])] == [
        "residuals"
    ]
    assert load_all_challenges()[0].name == "residuals"
    with pytest.raises(SpecError):
        find_challenges_for_files(["gap.py"])
    listing = CliRunner().invoke(main, ["list"])
    assert listing.exit_code == 2
    assert listing.stdout.splitlines()[1].split()[:2] == ["residuals", "residuals.py"]
    assert "challenge.yaml:6" in listing.stderr


def test_local_challenge_overrides_shipped_challenge(write_challenge):
    directory = write_challenge(
        SPEC_HEADER.replace("gap.py", "residual_summary.py") + CASES, "residuals"
    )
    assert find_challenge("residuals").directory == directory
    assert [
        challenge.directory for challenge in find_challenges_for_files(["residual_summary.py"])
    ] == [directory]


def test_unknown_challenge_error_suggests_closest_name():
    with pytest.raises(InputError, match="did you mean 'residual-summary'"):
        find_challenge("residual-sumary")


def test_loading_imports_no_numpy():
    code = (
        "import sys; from judge.spec.catalog import load_all_challenges; "
        "load_all_challenges(); print('numpy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_published_schema_is_current():
    output = CliRunner().invoke(main, ["schema"]).stdout
    assert json.loads(output) == json.loads(SCHEMA.read_text()), f"run: judge schema > {SCHEMA}"


def test_schema_accepts_valid_spec_and_rejects_invalid_keys():
    validator = jsonschema.Draft202012Validator(json.loads(SCHEMA.read_text()))
    spec = read_yaml((SHIPPED_DIRECTORY / "residual-summary/challenge.yaml").read_bytes(), "", Any)
    assert validator.is_valid(spec)
    assert not validator.is_valid(spec | {"credit": "some"})
    assert not validator.is_valid(spec | {"tolerence": {}})
