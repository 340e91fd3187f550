"""Import assignments with the irregularities of published courses, and drop none of their tests."""

import json

import pytest

from benchmarks.differential import sources
from judge.importers.test_repairs import update_saved_output
from tests.importers.source_trees import join_notes, run_import, write_files

# Its only third-party import is missing, so it has no other entry in `packages`.
MISSING_PACKAGE = """
--- code
import sys
sys.path.append("library")
import constants
import absent_plotting_package as plotting
plotting.set_theme()
import numpy as np
from IPython.display import *
offset = np.float(constants.OFFSET)
--- solution
values = np.arange(4) + offset
head = values[:2]
with open("results/total.txt", "w") as file:
    file.write(str(values.sum()))
--- test 1
from IPython.display import display
from IPython.utils.capture import capture_output
from nose.tools import *
with capture_output() as output:
    display(len(values))
assert_equal(output.stdout, "4\\n")
--- test 1
from pathlib import Path
def is_view(array):
    return array.base is not None and np.shares_memory(array, values)
assert Path("results/total.txt").read_text() == "10.0"
--- test 1
assert_true(is_view(head))
--- solution
len(head) * 21
--- test 1
assert _ == 42
--- file library/constants.py
OFFSET = 1
--- file results/total.txt
10.0
"""
OLDER_LIBRARIES = """
--- code
import warnings
import numpy as np
import pandas as pd
import matplotlib.pyplot as plt
plt.style.use("seaborn-muted")
pd.set_option("display.max_colwidth", -1)
warnings.simplefilter("ignore", np.VisibleDeprecationWarning)
table = pd.DataFrame({"color": ["red"]})
--- question
name: q1
--- solution
longer = table.append({"color": "red"}, ignore_index=True) # SOLUTION
--- test
longer["color"].value_counts()
--- output
red    2
Name: color, dtype: int64
--- test
np.isnan(len(longer) + np.NaN)
--- output
True
--- test
# HIDDEN
np.testing.assert_array_equal(longer.index, [0, 1])
--- end
"""
COUNTER = """
class Counter(dict):
    def __init__(self):
        super().__init__()
        self.count = 0

    def add(self):
        self.count += 1
"""
COUNTER_TESTS = """
import inspect, sys, threading
from unittest import mock
from counter import Counter

def test_many_threads():
    counter = Counter()
    sys.setswitchinterval(1e-12)
    threads = [threading.Thread(target=counter.add) for _ in range(300)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert counter.count == 300

def test_mock_that_reads_the_stack():
    callers = []

    class Parent:
        def __init__(self):
            callers.extend((frame.filename, frame.function) for frame in inspect.stack(0))

    parent = Parent()
    with mock.patch("counter.super", lambda: parent, create=True):
        Counter()
    files = [file for file, function in callers if function == "__init__"]
    assert any("counter" in file and "counter_test" not in file for file in files)
"""


@pytest.fixture(scope="module")
def report(tmp_path_factory, judge_cli, grader):
    root = tmp_path_factory.mktemp("material")
    for name, text, build_cells in [
        ("missing", MISSING_PACKAGE, sources.build_nbgrader_cells),
        ("older", OLDER_LIBRARIES, sources.build_otter_cells),
    ]:
        sections = sources.parse_sections(text)
        path = root / "course" / name / f"{name}.ipynb"
        sources.write_source(path, sections, build_cells(sections))
    files = {
        ".meta/config.json": json.dumps({"files": {"solution": ["counter.py"]}}),
        ".meta/example.py": COUNTER,
        "counter.py": "class Counter: pass",
        "counter_test.py": COUNTER_TESTS,
    }
    write_files(root / "course/counter", files)
    return run_import(judge_cli, grader, root / "course", root / "out")


@pytest.mark.parametrize(
    ("name", "max_score", "in_process_count"),
    [("missing", 4, 1), ("older", 1, 0), ("counter", 2, 0)],
)
def test_every_test_is_kept(report, name, max_score, in_process_count):
    entry = report[name]
    assert entry["status"] == "imported", join_notes(entry)
    assert (entry["solution"]["score"], entry["starter"]["score"]) == (max_score, 0)
    counts = [question["in_process"] for question in entry["questions"]]
    assert sum(counts) == in_process_count, join_notes(entry)


def test_missing_package_and_updated_output_are_reported(report):
    assert "absent_plotting_package, which is not installed" in join_notes(report["missing"])
    assert "'q1 - 1' expects the solution's output" in join_notes(report["older"])


@pytest.mark.parametrize(
    ("saved", "actual", "is_updated"),
    [
        ("0.3000000000000001", "0.30000000000000004", True),
        ("[1,\n 2]", "[1, 2]", True),
        ("float", "<class 'float'>", True),
        ("0.3", "0.3001", False),
        ("True", "False", False),
        ("-1.5", "1.5", False),
        ("'a b'", "'a  b'", False),
    ],
)
def test_saved_output_is_updated_only_if_equivalent(saved, actual, is_updated):
    message = (
        "reference.ipynb fails line 2 of the test. The output is not the expected output. "
        f"Expected: {saved}. Actual: {actual}."
    )
    prompts = ">>> import math\n>>> value\n"
    expected = prompts + actual if is_updated else None
    assert update_saved_output(prompts + saved, message) == expected
