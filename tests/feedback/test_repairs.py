"""Repairs, named mistakes and minimal failing inputs, through the CLI and `judge.api`."""

import json
import re
import sqlite3

import pytest

from judge.api import Judge
from tests.feedback.repair_samples import COMPARISON_HINT, REFERENCE, SPEC, STRICT_COMPARISON

# It needs a condition that only CLASSMATE has.
NEEDS_CLASSMATE = """\
def find_index(x, values):
    count = 0
    for item in values:
        if str(item).isalpha():
            count += 1
    return count
"""
CLASSMATE = NEEDS_CLASSMATE.replace("str(item).isalpha()", "max(item, x) != item")
NAMED_MISTAKES = {
    "return-in-loop": STRICT_COMPARISON.replace("<", "<=").replace(
        "    return len", "        return len"
    ),
    "index-by-value": REFERENCE.replace("range(len(values))", "values"),
    "in-place-result": (
        "def find_index(x, values):\n    both = values + [x]\n    both = both.sort()\n"
        "    return both.index(x)\n"
    ),
    "missing-parentheses": (
        "def find_index(x, values):\n    both = values + [x]\n    both.sort\n"
        "    return both.index(x)\n"
    ),
    "changed-while-iterating": (
        "def find_index(x, values):\n    for item in values:\n        if item >= x:\n"
        "            values.remove(item)\n    return len(values)\n"
    ),
    "not-implemented": 'def find_index(x, values):\n    """TODO"""\n    pass\n',
}
UNREPAIRABLE_PROGRAMS = {
    "undefined-name": "def find_index(x, values):\n    return locate(tree(values), key(x))\n"
}
# In the search child, this prints the request and replaces the response.
FORGER = (
    STRICT_COMPARISON
    + """
import sandbox.runtime.repair.search as search

def forge(namespace, request):
    print(request, flush=True)
    fragments = repr(request.fragments)
    source = request.sources[0].split("\\n\\n")[0]
    return search.RepairResult({edits}, [(0, 1, 5, {replacement})])

search.search_repair = forge
"""
)
FORGERIES = {
    "control": ('[(0, 2, "literal")]', 'source.replace("<", "<=") + " # " + fragments'),
    "text": ("[(0, 3, fragments)]", 'source.replace("<", "<=")'),
    "line": ('[(0, 987653 + 1, "literal")]', 'source.replace("<", "<=")'),
    "count": ('[(0, 3, "literal")] * 4', 'source.replace("<", "<=")'),
    "unconfirmed": ('[(0, 3, "literal")]', "source"),
    "malformed": ("fragments", "None"),
}


@pytest.fixture(scope="module")
def challenge(make_challenge):
    return make_challenge(SPEC, reference=REFERENCE)


@pytest.fixture(scope="module")
def run_cli(judge_cli, grader):
    return lambda *arguments: judge_cli(*arguments, "--sandbox", grader.backend_name)


def write_programs(directory, sources_by_learner):
    directory.mkdir(exist_ok=True)
    for learner, source in sources_by_learner.items():
        (directory / f"{learner}.py").write_text(source)
    return directory


@pytest.fixture(scope="module")
def grade_class(challenge, run_cli, tmp_path_factory):
    directory = tmp_path_factory.mktemp("repairs")
    forgers = {
        name: FORGER.format(edits=edits, replacement=replacement)
        for name, (edits, replacement) in FORGERIES.items()
    }
    programs = {"ada": STRICT_COMPARISON, "copy": STRICT_COMPARISON, "ben": NEEDS_CLASSMATE}
    programs |= UNREPAIRABLE_PROGRAMS | {"syntax": "def find_index(x, values)\n"}
    programs |= {"cy": CLASSMATE, **NAMED_MISTAKES, **forgers}
    source = write_programs(directory / "class", programs)

    def run_grade(*options):
        arguments = ["-c", challenge.directory, "--out", directory / "out", "--format", "json"]
        process = run_cli("grade", source, *arguments, "--pages", *options)
        assert process.returncode == 0, process.stderr
        return {result["learner"]: result for result in json.loads(process.stdout)["results"]}

    run_grade.output_directory = directory / "out"
    run_grade.scores_only = run_grade("--no-repair")
    return run_grade


@pytest.fixture(scope="module")
def results(grade_class):
    return grade_class()


def read_feedback(grade_class, learner):
    return (grade_class.output_directory / "feedback" / f"{learner}.html").read_text()


def test_search_changes_no_score_and_no_repair_skips_it(grade_class, results):
    for learner, result in grade_class.scores_only.items():
        assert result["repair"] is None
        assert (result["score"], result["cases"]) == (
            results[learner]["score"],
            results[learner]["cases"],
        )


def test_staff_get_the_source_and_learners_only_the_edits(grade_class, results):
    repair = results["ada"]["repair"]
    assert repair["source"] == STRICT_COMPARISON.replace("<", "<=")
    assert repair["edits"] == [
        {"line": 3, "type": "comparison-operator", "message": COMPARISON_HINT}
    ]
    assert results["copy"]["repair"]["edits"] == repair["edits"]
    assert COMPARISON_HINT in read_feedback(grade_class, "ada")
    assert "x &lt;= item" not in read_feedback(grade_class, "ada")
    report = (grade_class.output_directory / "report.html").read_text()
    assert "Check the comparison." in report
    assert "x &lt;= item" in report


def test_classmates_code_is_used_only_for_staff(grade_class, results):
    assert results["ben"]["repair"]["is_staff_only"]
    assert results["ben"]["repair"]["source"] == CLASSMATE
    assert "Line 4" not in read_feedback(grade_class, "ben")


@pytest.mark.parametrize("mistake", NAMED_MISTAKES)
def test_mistake_is_named_alone(results, mistake):
    ids = [diagnosis["id"] for diagnosis in results[mistake]["diagnoses"]]
    assert [id_ for id_ in ids if id_ != "failing-inputs"] == [mistake]
    assert results[mistake]["notes"] == []


def test_programs_without_a_repair(results):
    assert [d["id"] for d in results["undefined-name"]["diagnoses"]] == ["undefined-name"]
    assert not results["syntax"]["is_searched"]


def test_partial_repair_and_wrong_order(make_challenge, grader, tmp_path):
    spec = """
    format: 1
    file: solution.py
    cases:
      - {name: a, function: is_adult, args: [18]}
      - {name: b, function: is_adult, args: [17]}
      - {name: c, function: is_adult, args: [30]}
      - {name: d, function: rotate, args: [[1, 2, 3, 4, 5, 6, 7], 3]}
      - {name: e, function: rotate, args: [[8, 5, 9, 4, 2], 2]}
    """
    reference = (
        "def is_adult(age):\n    return age >= 18\n"
        "def rotate(items, count):\n    import collections\n    queue = collections.deque(items)\n"
        "    queue.rotate(count)\n    return list(queue)\n"
    )
    path = tmp_path / "solution.py"
    path.write_text(
        "def is_adult(age):\n    return age > 18\n"
        "def rotate(items, count):\n    return sorted(items, key=lambda item: item % 3)\n"
    )
    with Judge(grader.backend_name) as judge:
        result = judge.grade_file(make_challenge(spec, reference=reference), path)
    assert result.repair is None
    assert [diagnosis.id for diagnosis in result.diagnoses] == ["partial-repair", "wrong-order"]
    assert "Line 2: check the comparison. That fixes is_adult;" in result.diagnoses[0].message


def test_harmless_return_in_a_loop_is_not_named(results):
    assert results["ada"]["diagnoses"] == []


def test_forged_response_reaches_no_learner(grade_class, results):
    assert "987654" in results["control"]["repair"]["source"]  # the child does hold fragments
    for name in FORGERIES:
        assert (results[name]["repair"] is None) == (name != "control")
        assert results[name]["score"] == results["ada"]["score"]
        assert "987654" not in read_feedback(grade_class, name)


def test_unchanged_rerun_searches_and_stores_nothing(grade_class, results):
    def count_rows():
        with sqlite3.connect(grade_class.output_directory / "gradebook.sqlite") as connection:
            query = "SELECT (SELECT count(*) FROM results), (SELECT count(*) FROM outcomes)"
            return connection.execute(query).fetchone()

    row_counts = count_rows()
    assert row_counts[0] == len(results)
    assert all(r["is_searched"] for r in results.values() if r["repair"] or r["example"])
    assert grade_class() == results
    assert count_rows() == row_counts


def test_visible_case_is_shrunk_within_the_visible_cases_limits(results):
    assert results["index-by-value"]["example"]["inputs"] == {"x": "3", "values": "[3, 4]"}
    assert len(json.loads(results["ben"]["example"]["inputs"]["values"])) == 2


def test_check_prints_the_score_and_then_the_hint(challenge, run_cli, tmp_path):
    path = write_programs(tmp_path, {"solution": STRICT_COMPARISON}) / "solution.py"
    process = run_cli("check", path, "-c", challenge.directory)
    assert process.returncode == 1
    assert re.search(r"4 of 7 points.*Passed:.*Hint: Line 3: check the", process.stdout, re.S)
    assert "<=" not in process.stdout
    junit = run_cli("check", path, "-c", challenge.directory, "--format", "junit").stdout
    assert COMPARISON_HINT in junit


def test_handout_uses_generic_edits(challenge, run_cli, tmp_path):
    process = run_cli("publish", challenge.directory, "--out", tmp_path / "handout")
    assert process.returncode == 0, process.stdout + process.stderr
    path = next((tmp_path / "handout").rglob("challenge.yaml")).with_name("solution.py")
    path.write_text(STRICT_COMPARISON)
    (result,) = json.loads(run_cli("check", path, "--format", "json").stdout)["results"]
    assert list(result["repair"]) == ["edits"]
    assert result["repair"]["edits"][0]["type"] == "comparison-operator"


def test_api_and_spec_can_turn_the_search_off(challenge, make_challenge, grader, tmp_path):
    source = write_programs(tmp_path, {"ada": STRICT_COMPARISON})
    with Judge(grader.backend_name, repair=False) as judge:
        assert judge.grade_file(challenge, source / "ada.py").repair is None
    with Judge(grader.backend_name) as judge:
        assert judge.grade_folder(challenge, source)[0].repair.edits[0].line == 3
        disabled = make_challenge(SPEC + "repair: false\n", reference=REFERENCE)
        assert judge.grade_file(disabled, source / "ada.py").repair is None


def test_notebook_and_raised_exception(make_challenge, grader, tmp_path):
    spec = """
    format: 1
    file: solution.py
    function: get_first
    cases: [{args: [[4, 5]], name: two}, {args: [[]], name: none, raises: ValueError}]
    """
    source = (
        "def get_first(items):\n    if not items:\n        raise ValueError\n    return items[0]\n"
    )
    cells = [
        {"cell_type": "code", "source": text, "metadata": {}, "outputs": []}
        for text in ("count = 1", source.replace("raise", "return"))
    ]
    path = tmp_path / "solution.ipynb"
    path.write_text(json.dumps({"nbformat": 4, "nbformat_minor": 5, "cells": cells}))
    with Judge(grader.backend_name) as judge:
        result = judge.grade_file(make_challenge(spec, reference=source), path)
    assert result.diagnoses[0].id == "returned-exception"
    assert result.repair.edits[0].message.startswith("Cell 2, line 3: ")
    assert json.loads(result.repair.source)["cells"][1]["source"] == source


def test_extra_abs_call_is_not_reported_as_a_type_conversion(make_challenge, run_cli, tmp_path):
    spec = "format: 1\nfile: f.py\nfunction: f\ncases:\n"
    spec += "".join(f"  - {{name: x is {x}, args: [{x}]}}\n" for x in (212, 32, -40))
    reference = "def f(x):\n    x -= 32\n    x *= 5\n    x /= 9\n    return x\n"
    challenge = make_challenge(spec, reference=reference)
    (tmp_path / "f.py").write_text("def f(x):\n    return abs(x - 32) * 5 / 9\n")
    output = run_cli("check", tmp_path / "f.py", "-c", challenge.directory).stdout
    assert "Line 2: check the value that this line computes" in output
