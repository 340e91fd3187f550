"""The class report in a real browser."""

import json
import re
from base64 import b64encode
from hashlib import sha256

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from judge.course.model import Submitter
from judge.reports.class_report import render_report, write_report
from judge.services.grades import compute_class_grades
from tests.browser import browser, page  # noqa: F401
from tests.reports import sample_class
from tests.reports.sample_class import (
    SIGN_ERROR_SOURCE,
    add_graded_attempt,
    build_class_grades,
    build_sign_error_result,
    build_ungraded_result,
)

MARKUP = "</script><!--panels--><img src=x onerror=\"document.title='run'\">"


@pytest.fixture
def open_report(page, tmp_path):  # noqa: F811
    def open_report(class_grades):
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        write_report(class_grades, tmp_path / "report.html")
        page.goto((tmp_path / "report.html").as_uri())
        assert requests == [page.url]
        return page

    return open_report


def test_small_class_report_supports_filters_panels_and_search(
    gradebook, tmp_path, make_roster, open_report
):
    for learner in ("ada", "bo", "cy"):
        add_graded_attempt(gradebook, learner, build_sign_error_result, SIGN_ERROR_SOURCE)
    add_graded_attempt(gradebook, "dee", source=sample_class.ORIGINAL_SOURCE)
    add_graded_attempt(gradebook, "eli", source=sample_class.RENAMED_SOURCE)
    add_graded_attempt(gradebook, "fay", build_ungraded_result)
    add_graded_attempt(gradebook, "stranger")
    add_graded_attempt(gradebook, "Wei Zhang")
    roster = make_roster(
        "id,name\nada,Ada Núñez\nbo,\ncy,\ndee,\neli,\nfay,\nw1,Wei Zhang\nw2,Wei Zhang\n"
    )
    report = open_report(build_class_grades(gradebook, tmp_path, roster, ["notes.txt"]))

    expect(report.locator("section").first.locator(".review-items")).to_contain_text(
        ["The sandbox broke.", "matches 2 roster entries", "stranger", "notes.txt", "2 missing"]
    )
    expect(report.locator(".statistics tbody tr").first).to_contain_text(re.compile(r"57%\s+1.00"))
    report.locator(".pair summary").click()
    expect(report.locator(".pair figcaption")).to_have_text(["dee", "eli"])
    expect(report.locator(".pair mark").first).to_be_visible()

    report.get_by_text("The sign is flipped.").click()
    expect(report.locator(".group .code")).to_contain_text("return -2 * x")
    report.get_by_text("list 3 learners").click()
    expect(report.locator("#rows a")).to_have_text(["Ada Núñez", "bo", "cy"])

    report.locator("#rows a").first.click()
    panel = report.get_by_role("dialog")
    panel.get_by_text("Details").last.click()
    expect(panel.get_by_text("7351")).to_be_visible()
    code_box, cases_box = (
        panel.locator(".code").bounding_box(),
        panel.locator(".cases").bounding_box(),
    )
    assert code_box["x"] + code_box["width"] <= cases_box["x"]
    panel.get_by_text("Next").click()
    expect(panel.locator("h2")).to_contain_text("bo")
    report.keyboard.press("Escape")

    report.get_by_label("Find a learner").fill("nunez")
    expect(report.locator("#rows a")).to_have_text(["Ada Núñez"])
    report.set_viewport_size({"width": 375, "height": 700})
    assert report.evaluate("document.documentElement.scrollWidth") == 375


def test_large_class_report_is_paginated_and_sortable(gradebook, tmp_path, open_report):
    with gradebook.transaction():
        for index in range(2000):
            build_result = (
                build_sign_error_result if index % 4 == 3 else sample_class.build_passed_result
            )
            add_graded_attempt(
                gradebook,
                f"s{index:04}",
                build_result,
                f"{sample_class.CORRECT_SOURCE}# file {index}\n",
            )
    report = open_report(build_class_grades(gradebook, tmp_path))
    expect(report.locator(".group .count")).to_have_text("500")
    expect(report.locator("#rows tr")).to_have_count(50)
    report.get_by_text("Show more").click()
    expect(report.locator("#row-count")).to_have_text("200 of 2,000")
    report.get_by_label("Order").select_option("Lowest grade first")
    expect(report.locator("#rows a").first).to_have_text("s0003")
    report.get_by_label("Find a learner").fill("s1999")
    report.get_by_role("link", name="s1999").click()
    expect(report.get_by_role("dialog")).to_contain_text("# file 1999")
    assert (tmp_path / "report.html").stat().st_size < 2_000_000


def test_names_code_and_output_are_escaped(gradebook, tmp_path, open_report):
    add_graded_attempt(
        gradebook,
        Submitter(MARKUP, name=f"{MARKUP}!"),
        lambda identifier: build_sign_error_result(identifier, MARKUP),
        f"# {MARKUP}",
    )
    gradebook.add_comment(MARKUP, "", MARKUP)
    report = open_report(build_class_grades(gradebook, tmp_path, unassigned_files=[MARKUP]))
    report.locator("#rows a").click()
    for selector in ("h2", ".code", ".remark", ".detail"):
        expect(report.get_by_role("dialog").locator(selector).first).to_contain_text(MARKUP)
    assert report.locator("img").count() == 0


def test_report_works_under_a_hash_only_csp(gradebook, tmp_path, page):  # noqa: F811
    add_graded_attempt(gradebook, "ada", build_sign_error_result)
    html = render_report(
        build_class_grades(gradebook, tmp_path), lambda identifier: f"/attempts/{identifier}"
    )
    policy = "default-src 'none'"
    for tag in ("script", "style"):
        [text] = re.findall(f"<{tag}>(.*?)</{tag}>", html, re.DOTALL)
        policy += f"; {tag}-src 'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
    meta = f'<head><meta http-equiv="Content-Security-Policy" content="{policy}">'
    page.set_content(html.replace("<head>", meta))
    page.locator("#rows a").click()
    expect(page.get_by_text("Open this attempt")).to_have_attribute("href", "/attempts/1")


def test_ungrouped_notebook_failure_lists_its_code_cells(gradebook, tmp_path, open_report):
    cells = [
        {"cell_type": "markdown", "source": "Prose"},
        {"cell_type": "code", "source": SIGN_ERROR_SOURCE},
    ]

    def build_notebook_result(learner):
        return replace(build_sign_error_result(learner), file="double.ipynb", diagnoses=())

    add_graded_attempt(
        gradebook,
        "ada",
        build_notebook_result,
        json.dumps({"cells": cells}),
        file_name="double.ipynb",
    )
    add_graded_attempt(gradebook, "bo", build_sign_error_result)
    report = open_report(build_class_grades(gradebook, tmp_path))
    report.get_by_text("1 other learner").click()
    report.locator("#rows a").click()
    expect(report.get_by_role("dialog").locator(".listing")).to_have_text(
        f"double.ipynb, cell 2{SIGN_ERROR_SOURCE}"
    )


def test_missing_challenge_is_a_review_item(gradebook, tmp_path, open_report):
    add_graded_attempt(gradebook, "ada")
    challenge = sample_class.build_double_challenge(tmp_path)
    report = open_report(
        compute_class_grades(gradebook, [challenge, replace(challenge, name="triple")])
    )
    expect(report.locator("#review li")).to_have_text("ada Nothing for triple.")
    report.locator("#review a").click()
    expect(report.get_by_role("dialog").locator(".score .badge")).to_have_text(
        ["passed", "missing"]
    )


def test_empty_class_renders_without_a_distribution(gradebook, tmp_path, open_report):
    expect(open_report(build_class_grades(gradebook, tmp_path)).locator("#grades")).to_contain_text(
        "Nobody has"
    )


def test_review_items_list_submitted_files_and_omit_overridden_learners(
    gradebook, tmp_path, open_report
):
    def build_missing_result(learner):
        return replace(sample_class.build_ungraded_result(learner), status="missing")

    add_graded_attempt(
        gradebook, "ada", build_missing_result, prefix="ada_1_", file_name="text.html"
    )
    add_graded_attempt(gradebook, "ben", build_missing_result)
    add_graded_attempt(
        gradebook,
        "cy",
        lambda learner: replace(sample_class.build_sign_error_result(learner), file=""),
    )
    gradebook.add_override("ben", "double", 4, "on paper")
    report = open_report(
        compute_class_grades(gradebook, [sample_class.build_double_challenge(tmp_path)])
    )
    expect(report.locator("#review li")).to_have_text(
        ["cy Expected 2.", "ada Submitted text.html."]
    )
