"""Data files in a challenge, and large values in its handout."""

import io

import numpy as np
import pytest
from click.testing import CliRunner

from judge.api import Judge
from judge.cli.main import main
from judge.errors import SpecError

SPEC_HEADER = "format: 1\nfile: f.py\nfunction: f\n"
SALES = "day,sales\nMon,2\nTue,5\n"
YEARS = "year,sales\n2024,2\n2025,5\n"
# The CSV text, the expected values of its column `sales`, and the line that verify names.
CSV_CASES = [
    *(
        (f"{SALES}{label},7\n", [2, 5], 4)
        for label in ("Total", "SUM", "grand total", "Total:", "")
    ),
    *((f"{SALES}{label},3.5\n", [2, 5], 4) for label in ("Mean", "average", "Average sales")),
    (f"{SALES}Total,=SUM(B2:B3)\n", [2, 5], 4),
    (f"{SALES}\nTotal,7\nMean,3.5\nMin,2\nMax,5\n\nSource: the till\n", [2, 5], 10),
    (f"{SALES}Exported on 2 March 2026,\n", [2, 5], 4),
    (f"{SALES}# checked by AB\n", [2, 5], 4),
    (f"{SALES}Source:,the till\n", [2, 5], 4),
    (f"{YEARS}Total,7\n", [2, 5], 4),
    (f"{YEARS}Average,4\n", [2, 5], 4),
    ("day;sales\r\nMon;2,5\r\nTue;5\r\nTotal;7,5\r\n", [2.5, 5], 4),
    ("sales\n2\n5\nSource: the till\n", [2, 5], 4),
    # Thousands separators.
    ('day,sales\nMon,"1,200.5"\nTue,"3,000"\nTotal,"4,200.5"\n', [1200.5, 3000], 4),
    ("day;sales\nMon;1.200,5\nTue;3.000\n", [1200.5, 3000], None),
    ("day;sales\nMon;1\xa0200\nTue;40\n", [1200, 40], None),
    ("day,sales\nMon,1.200\nTue,40\n", [1.2, 40], None),
    # Records that only resemble a summary row or a footer.
    (f"{SALES}Wed,7\n", [2, 5, 7], None),
    (f"{SALES}Wed,\n", [2, 5, ".nan"], None),
    ("name,sales\nAda,2\nBen,5\nMax,5\n", [2, 5, 5], None),
    ("film,sales\nUp,2\nJaws,5\nTotal Recall,9\n", [2, 5, 9], None),
    ("rating,sales\nGood,2\nPoor,5\nAverage,9\n", [2, 5, 9], 4),
    ("sex,sales\nF,2\nTotal,2\nF,5\nTotal,5\n", [2, 2, 5, 5], 3),
]


@pytest.fixture
def run_cli(grader):
    def run_command(*args):
        result = CliRunner().invoke(main, [*map(str, args), "--sandbox", grader.backend_name])
        assert result.exit_code == 0, result.output
        return result.output

    return run_command


@pytest.fixture(scope="module")
def grade_source(grader, tmp_path_factory):
    submission = tmp_path_factory.mktemp("submission") / "f.py"

    def grade_text(challenge, source):
        submission.write_text(source)
        return judge.grade_file(challenge, submission)

    with Judge(grader.backend_name, jobs=1, repair=False) as judge:
        yield grade_text


def test_summary_rows_and_footers_are_skipped_and_reported(make_challenge, run_cli, tmp_path):
    spec = f"{SPEC_HEADER}arguments: {{x: array}}\ncases:\n"
    for index, (_, values, _) in enumerate(CSV_CASES):
        expected = ", ".join(map(str, values))
        spec += (
            f"  - {{name: c{index}, args: [!file {index:02}.csv#sales], expect: [{expected}]}}\n"
        )
    files = {f"{index:02}.csv": text.encode() for index, (text, _, _) in enumerate(CSV_CASES)}
    challenge = make_challenge(spec, reference="def f(x): return x", **files)
    for command in (["verify"], ["publish", "--out", tmp_path]):
        output = run_cli(*command, challenge.directory)
        for index, (text, _, line) in enumerate(CSV_CASES):
            if line:
                assert f"{index:02}.csv: line {line} " in output, text
            else:
                assert f"{index:02}.csv" not in output, text


@pytest.mark.parametrize("text", ['a,b\n1,"1,200"\n2,7\n', "a;b\n1,5;1.200\n2;7\n"])
def test_ambiguous_separator_is_rejected(make_challenge, grade_source, text):
    spec = f"{SPEC_HEADER}cases: [{{name: a, args: [!file a.csv], expect: 0}}]"
    with pytest.raises(SpecError, match=r"line 2: '1.200' may be thousands or decimals"):
        grade_source(make_challenge(spec, **{"a.csv": text}), "def f(x): return 0")


def test_large_table_is_stored_once_in_handout(make_challenge, run_cli, grade_source, tmp_path):
    values = np.random.default_rng(0).integers(100, size=(30_000, 20))
    header = ",".join(f"c{index}" for index in range(20))
    np.savetxt(csv_file := io.BytesIO(), values, "%d", ",", header=header, comments="")
    spec = f"""{SPEC_HEADER}packages: [pandas]\ncases:
      - {{name: positional, args: [!file a.csv]}}
      - {{name: keyword, kwargs: {{x: !file a.csv}}}}
    """
    source = "def f(x): return x"
    challenge = make_challenge(spec, reference=source, **{"a.csv": csv_file.getvalue()})
    run_cli("publish", challenge.directory, "--out", tmp_path)
    assert (tmp_path / "challenge.yaml").stat().st_size < 1000
    assert (tmp_path / "data" / "values.zip").stat().st_size < 2 * len(csv_file.getvalue())
    assert grade_source(tmp_path, source).score == 2
    assert grade_source(tmp_path, "def f(x): return x.iloc[:-1]").score == 0


LARGE_FIXTURES = """
import numpy as np, pandas as pd

def make_table(rng, size):
    table = pd.DataFrame({
        "small": np.arange(size).astype("int8"),
        "ratio": rng.random(size).astype("float32"),
        "flag": rng.random(size) < 0.5,
        "code": [None if n % 7 == 0 else ("007", "NA", "")[n % 3] for n in range(size)],
        "day": pd.date_range("2020-01-01", periods=size),
    }, index=pd.MultiIndex.from_tuples([(f"g{n % 5}", -n) for n in range(size)]))
    table.iloc[3, 1] = np.nan
    return [table]

def make_series(rng, size): return [make_table(rng, size)[0]["ratio"]]
def make_mapping(rng, size): return [{"rows": [(n, str(n), None) for n in range(size)]}]
def make_array(rng, size): return [rng.integers(9, size=(size, 3), dtype="uint16")]
"""
# Its result differs if a dtype, a label or a missing value of `x` does.
DESCRIBE_INPUT = """
def f(x):
    text = x.to_csv(na_rep="missing") if hasattr(x, "to_csv") else repr(x)
    return x, text, repr(getattr(x, "dtypes", None))

class Store:
    def __init__(self): self.values = []
    def add(self, first, second): return list(first) + list(second)
"""


def test_large_values_keep_dtypes_labels_and_missing_values(
    make_challenge, run_cli, grade_source, tmp_path
):
    spec = f"{SPEC_HEADER}packages: [pandas]\ncases:\n"
    for name in ("table", "series", "mapping", "array"):
        spec += f"  - {{name: {name}, generate: {{using: make_{name}, size: 3000}}}}\n"
    spec += """\
  - {name: overridden type, arguments: {x: list}, args: [!int32 %s]}
  - name: method
    function: Store
    calls: [{call: add, args: [!file a.csv#x], kwargs: {second: !file a.csv#x}}]
""" % list(range(5000))  # noqa: UP031
    files = {"a.csv": "x\n" + "1.5\n" * 3000}
    challenge = make_challenge(spec, reference=DESCRIBE_INPUT, fixtures=LARGE_FIXTURES, **files)
    run_cli("publish", challenge.directory, "--out", tmp_path)
    assert (tmp_path / "challenge.yaml").stat().st_size < 2000
    assert grade_source(tmp_path, DESCRIBE_INPUT).score == 6


def test_many_medium_values_are_published(make_challenge, run_cli, grade_source, tmp_path):
    generate = "{count: 300, size: 1000, args: [{normal: [0, 1]}]}"
    spec = f"{SPEC_HEADER}arguments: {{x: array}}\ncases: [{{name: a, generate: {generate}}}]"
    source = "def f(x): return 2 * x"
    run_cli("publish", make_challenge(spec, reference=source).directory, "--out", tmp_path)
    assert grade_source(tmp_path, source).score == 300


def test_released_handout_with_npy_files_loads(grade_source, tmp_path):
    (tmp_path / "data").mkdir()
    np.save(tmp_path / "data" / "1.npy", 2 * np.arange(3000.0))
    np.save(tmp_path / "data" / "2.npy", np.arange(3000.0))
    (tmp_path / "challenge.yaml").write_text(
        f"{SPEC_HEADER}name: old\narguments: {{x: array}}\nshrink: false\ncases:\n"
        "  - name: a\n    args:\n      x: !file 'data/2.npy'\n    expect: !file 'data/1.npy'\n"
    )
    assert grade_source(tmp_path, "def f(x): return 2 * x").score == 1
