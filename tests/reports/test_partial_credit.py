"""Partial credit is shown as a score, and the report filters by the roster. Invented learners."""

# ruff: noqa: F811

import re

from playwright.sync_api import expect

from tests.browser import browser, page  # noqa: F401
from tests.web.case_type_site import ROSTER_CSV
from tests.web.samples import CHALLENGE_NAME, CORRECT_CODE, NEGATED_CODE


def test_summary_and_report_show_partial_credit(tmp_path, judge_cli, grader, page):
    sources = {"ada": CORRECT_CODE, "ben": NEGATED_CODE, "cy": CORRECT_CODE.replace("r =", "s =")}
    for learner, source in sources.items():
        (tmp_path / "class" / learner).mkdir(parents=True)
        (tmp_path / "class" / learner / "residual_summary.py").write_text(source)
    (tmp_path / "roster.csv").write_text(ROSTER_CSV, "utf-8")
    options = ["-c", CHALLENGE_NAME, "--roster", "roster.csv", "--sandbox", grader.backend_name]
    summary = judge_cli("grade", "class", *options, cwd=tmp_path).stdout
    assert re.search(r"Ben Müller +69% +8.33/12", summary)
    assert "1 passed, 1 partial, 1 failed, 1 missing." in summary

    page.goto((tmp_path / "grades" / "report.html").as_uri())
    statuses = page.locator("#rows .badge")
    expect(statuses).to_have_text(["passed", "69%", "failed", "missing"])
    page.locator("#order").select_option("section")
    expect(statuses).to_have_text(["69%", "failed", "passed", "missing"])
    page.locator("#section").select_option("Lab 2")
    expect(statuses).to_have_text(["69%", "failed"])
    page.locator("#group").select_option("Red")
    expect(statuses).to_have_text(["failed"])
    page.locator("#filter").select_option("partial")
    expect(statuses).to_have_count(0)
