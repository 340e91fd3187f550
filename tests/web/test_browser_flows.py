"""End-to-end learner and instructor flows, in Chromium, against a `judge serve` process."""

# ruff: noqa: F811

import os

import pytest
from playwright.sync_api import expect

from benchmarks.server import SiteClient, read_sign_in_links, run_server
from tests.browser import browser, fill_editor, page  # noqa: F401
from tests.web.samples import CHALLENGE_NAME, CORRECT_CODE, NEGATED_CODE, ROSTER_CSV, build_notebook


@pytest.fixture(scope="module")
def class_server(tmp_path_factory, grader):
    output_directory = tmp_path_factory.mktemp("class")
    (output_directory / "roster.csv").write_text(ROSTER_CSV, "utf-8")
    (output_directory / "policy.yaml").write_text("release: immediately")
    options = [
        "--policy",
        output_directory / "policy.yaml",
        "--roster",
        output_directory / "roster.csv",
        "--out",
        output_directory,
        "--sandbox",
        grader.backend_name,
    ]
    with run_server("-c", CHALLENGE_NAME, *options) as server:
        yield server, read_sign_in_links(output_directory)


def click_control(page, name):
    page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name)).first.click()


def has_horizontal_overflow(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


def test_learner_completes_challenge_on_mobile_viewport(class_server, page, tmp_path):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(class_server[1]["ada"])
    click_control(page, "Sign in")
    click_control(page, "Summarise the residuals")

    expect(page.locator("#page-number")).to_contain_text("1 / ")
    assert page.locator("math mfrac").count() == 3
    page.wait_for_load_state()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#page-number")).to_contain_text("2 / ")
    page.wait_for_load_state()
    assert page.locator(".prose img").evaluate("image => image.naturalWidth") > 0
    assert not has_horizontal_overflow(page)
    click_control(page, "Next")
    feedback_labels = set()
    for choice in page.locator(".quiz-choices button").all():
        with page.expect_response("**/lesson/3"):
            choice.click()
        expect(page.locator("#quiz-feedback")).to_have_attribute("aria-busy", "false")
        feedback_labels.add(page.locator("#quiz-feedback strong").first.inner_text())
    assert feedback_labels == {"Correct:", "Not quite:"}

    click_control(page, "Step by step")
    click_control(page, "one large miss")
    expect(page.locator("#worked-example")).to_contain_text("3.4641")
    observed, predicted = page.locator(".fields input").all()
    observed.fill("10, ten")
    click_control(page, "Show the steps")
    expect(page.locator("#worked-example .error")).to_contain_text("ten")
    observed.fill("17.25")
    predicted.fill("10")
    click_control(page, "Show the steps")
    expect(page.locator("#worked-example .return-value")).to_contain_text("7.25")
    assert not has_horizontal_overflow(page)

    click_control(page, "Your code")
    fill_editor(page, NEGATED_CODE)
    page.reload()  # before the draft is autosaved
    expect(page.locator("[name=code]")).to_have_value(NEGATED_CODE)
    page.locator("#code").press("Control+Enter")
    expect(page.locator("#result-panel .diagnosis").first).to_contain_text("sign")
    upload_path = tmp_path / "hw.ipynb"
    upload_path.write_bytes(build_notebook(NEGATED_CODE))
    os.utime(upload_path, (1e9, 1e9))
    page.locator("[type=file]").set_input_files(upload_path)
    click_control(page, "Run visible cases")
    expect(page.locator("#result-panel")).to_have_attribute("aria-busy", "false")
    upload_path.write_bytes(build_notebook(CORRECT_CODE))
    click_control(page, "Submit")
    expect(page.locator("#result-panel")).to_contain_text("Select it again")
    page.locator("[type=file]").set_input_files(upload_path)
    click_control(page, "Submit")
    expect(page.locator("#result-panel")).to_contain_text("12 of 12 points")
    assert not has_horizontal_overflow(page)
    page.locator("#attempt-history").get_by_role("link", name="Attempt 1").click()
    expect(page.locator(".notebook-cell")).to_contain_text("observed - predicted")
    click_control(page, "Sign out")
    expect(page.get_by_role("heading")).to_have_text("Sign in")


def test_instructor_manages_policy_grades_and_access(class_server, page):
    server, links = class_server
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(server.link)
    click_control(page, "Settings")
    page.get_by_label("Due", exact=True).fill("2020-01-01T12:00")
    page.get_by_label("Once (%)").fill("10")
    page.get_by_label("Release them").select_option("never")
    click_control(page, "Save settings")
    expect(page.get_by_role("status")).to_contain_text("saved")

    click_control(page, "Class")
    page.wait_for_load_state()
    ben = SiteClient(links["ben"])
    assert "visible cases" in ben.submit(CHALLENGE_NAME, NEGATED_CODE)
    expect(page.locator(".challenge-summary")).to_contain_text("1 × sign")  # without a reload
    click_control(page, "Ben Müller")
    expect(page.locator(".listing")).to_contain_text("predicted - observed")
    click_control(page, "Their grades")
    card = page.locator(f"#{CHALLENGE_NAME}")
    expect(card).to_contain_text("Penalty")
    page.get_by_label("Extension").fill("2999-01-01")
    click_control(page, "Save accommodations")
    expect(card).not_to_contain_text("Penalty")
    card.locator("summary").click()
    card.get_by_label("Points").fill("11")
    card.get_by_label("Reason").fill("the other convention")
    click_control(card, "Save override")
    expect(page.locator("#total")).to_contain_text("11 / 12")

    assert "11 / 12" not in ben.get("/")[1]
    click_control(page, "Settings")
    page.get_by_label("Release them").select_option("immediately")
    click_control(page, "Save settings")
    expect(page.get_by_role("status")).to_contain_text("saved")
    assert "11 / 12" in ben.get("/")[1]

    page.goto(f"{server.url}/staff/report")  # the fixture fails if the CSP blocks its script
    click_control(page, "Back to the class")
    click_control(page, "Exports")
    with page.expect_download() as download:
        click_control(page, "Download grades.csv")
    assert "ben@example.edu,failed,11," in download.value.path().read_text("utf-8")
    click_control(page, "Users")
    click_control(page, "Revoke Ben")
    expect(page.get_by_role("status")).to_contain_text("signed out")
    assert ben.get("/challenges")[0] == 401
    ben.disconnect()


def test_submission_works_without_javascript(class_server, browser):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(class_server[1]["cy"])
        click_control(page, "Sign in")
        page.goto(f"{class_server[0].url}/c/{CHALLENGE_NAME}/code")
        page.locator("#code").fill(CORRECT_CODE)
        click_control(page, "Submit")
        expect(page.locator(".verdict")).to_contain_text("12 of 12")


def test_editor_supports_keyboard_and_keeps_draft_offline(tmp_path, grader, page):
    with run_server(
        "-c", CHALLENGE_NAME, "--out", tmp_path, "--sandbox", grader.backend_name
    ) as server:
        page.goto(server.link)
        page.goto(f"{server.url}/c/{CHALLENGE_NAME}/code")
        editor, keyboard = page.locator("[name=code]"), page.keyboard
        page.locator("#reset").focus()
        for key in ("Tab", "Tab", "Enter"):  # the gutter, the editor, then its text
            keyboard.press(key)
        keyboard.press("Control+A")
        keyboard.type("def f(x):\nif x:\ny = 1\n")
        keyboard.press("Backspace")
        keyboard.type("return y")
        expect(page.locator("#draft-status")).to_have_text("Draft saved")
        keyboard.press("Shift+Tab")
        expect(editor).to_have_value("def f(x):\n    if x:\n        y = 1\nreturn y")
        keyboard.press("Control+Z")
        expected_source = "def f(x):\n    if x:\n        y = 1\n    return y"
        expect(editor).to_have_value(expected_source)
        expect(page.locator("#draft-status")).to_have_text("Draft saved")
        keyboard.press("Escape")
        keyboard.press("Tab")
        expect(page.locator("#run")).to_be_focused()

        other_tab = page.context.new_page()
        other_tab.goto(page.url)
        expect(other_tab.locator("[name=code]")).to_have_value(expected_source)

    fill_editor(page, "# written while the site was down")
    click_control(page, "Submit")
    expect(page.locator("#result-panel")).to_contain_text("did not respond")
    expect(page.locator("#draft-status")).to_contain_text("Not saved")
