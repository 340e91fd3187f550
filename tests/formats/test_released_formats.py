"""Gradebooks and handouts that a release wrote keep their meaning."""

import csv
import json
from pathlib import Path

HANDOUT = Path(__file__).with_name("handout-1")
SIGN_ERROR = """
import numpy as np

def residual_summary(observed, predicted):
    r = predicted - observed
    return {"bias": r.mean(), "mae": np.abs(r).mean(), "rmse": np.sqrt((r ** 2).mean())}
"""


def read_totals(path):
    with path.open(encoding="utf-8-sig") as file:
        return {row["learner"]: (row["total"], row["max_total"]) for row in csv.DictReader(file)}


def test_gradebook_1_gives_the_same_totals(released_course, judge_cli, grader):
    options = ["--roster", "roster.csv", "--sandbox", grader.backend_name]
    process = judge_cli("grade", *options, cwd=released_course)
    assert process.returncode == 0, process.stderr
    expected = read_totals(released_course / "expected-grades.csv")
    assert read_totals(released_course / "grades" / "grades.csv") == expected


def test_gradebook_1_keeps_overrides_and_comments(released_course, judge_cli):
    history = judge_cli("history", "cy", cwd=released_course).stdout
    for expected in ("Cy Marsh", "7/30", "oral", "See me in office hours.", "instructor"):
        assert expected in history


def test_handout_1_scores_and_diagnoses(tmp_path, judge_cli):
    (tmp_path / "residual_summary.py").write_text(SIGN_ERROR)
    process = judge_cli(
        "check", "residual_summary.py", "-c", HANDOUT, "--format", "json", cwd=tmp_path
    )
    [result] = json.loads(process.stdout)["results"]
    assert (round(result["score"], 2), result["hidden_remaining"]) == (3.67, 7)
    [stored_mistake] = [
        mistake
        for mistake in json.loads((HANDOUT / "diagnoses.json").read_bytes())
        if mistake["id"] == "sign"
    ]
    assert result["diagnoses"] == [{"id": "sign", "message": stored_mistake["message"]}]


def test_handout_1_keeps_its_worked_example(judge_cli):
    process = judge_cli("explain", HANDOUT, "--example", "2")
    assert process.returncode == 0, process.stderr
    assert "3.4641" in process.stdout
