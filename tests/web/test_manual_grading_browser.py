"""Manual grading in Chromium. Set SCREENSHOT_DIRECTORY to save a screenshot of each page."""

# ruff: noqa: F811

import os
import threading
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect
from werkzeug.serving import make_server

from benchmarks.manual_grading import build_distinct_answer
from judge.services.term_grades import compute_assignment_grades
from judge.storage.accounts import OWNER_ACCOUNT, Account
from tests.browser import browser, page  # noqa: F401
from tests.web.accessibility import PHONE_VIEWPORT, find_page_problems
from tests.web.graded_class import (  # noqa: F401
    ROSTER_LINES,
    grade_download,
    graded_class,
    graded_directory,
    save_grade,
    serve_class,
    write_course,
)

CLASS_SIZE = 100


@contextmanager
def listen(course):
    server = make_server("127.0.0.1", 0, course.app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.port}"
    finally:
        server.shutdown()
        server.server_close()


def sign_in(page, course, origin, account):
    page.context.clear_cookies()
    page.goto(origin + course.issue_link(account))
    if account != OWNER_ACCOUNT:
        page.get_by_role("button", name="Sign in").click()
    page.get_by_role("button", name="Sign out").wait_for()


def check_page(page, name):
    page.wait_for_load_state()
    if directory := os.environ.get("SCREENSHOT_DIRECTORY"):
        for viewport in (PHONE_VIEWPORT, page.viewport_size):
            page.set_viewport_size(viewport)
            page.screenshot(path=Path(directory, f"{name}-{viewport['width']}.png"), full_page=True)
    assert find_page_problems(page) == []


def test_hundred_answers_take_two_key_presses_each(tmp_path, judge_cli, grader, page):
    numbers = range(CLASS_SIZE)
    roster_lines = [f"s{number:02},Invented {number:02},,North," for number in numbers]
    notebooks = {f"s{number:02}": build_distinct_answer(number) for number in numbers}
    write_course(tmp_path, [ROSTER_LINES[0], *roster_lines], notebooks)
    grade_download(judge_cli, grader, tmp_path, "hw1")
    with serve_class(tmp_path, grader) as course, listen(course) as origin:
        sign_in(page, course, origin, Account("staff", "noor"))
        page.goto(f"{origin}/a/hw1/staff/grading/lab/next?question=q2")
        for number in numbers:
            page.locator("#answer").get_by_text(f"is {number} s late").wait_for()
            page.keyboard.press("120"[number % 3])
            page.keyboard.press("n")
        expect(page.locator("#grading-notice")).to_have_text("Every answer is graded.")
        grades = compute_assignment_grades(course.assignment.definition).grades
    assert [grade.total for grade in grades] == [(6, 5, 4)[number % 3] for number in numbers]


def test_every_page_in_each_role(graded_class, page):
    course = graded_class

    def click_control(name, role="button"):
        page.get_by_role(role, name=name).first.click()

    with listen(course) as origin:
        sign_in(page, course, origin, Account("staff", "tam"))
        page.goto(origin + course.get_answer_url("ada"))
        # Editing the rubric and saving a reusable comment keep the unsaved draft.
        page.keyboard.type("1cSay why.")
        click_control("Save this comment for reuse")
        expect(page.locator("[data-comment]")).to_have_text("Say why.")
        page.keyboard.type("eCites the data")
        page.keyboard.press("Tab")
        page.keyboard.type("0.5")
        check_page(page, "rubric-editor")
        page.keyboard.press("Enter")
        expect(page.locator(".rubric")).to_contain_text("Cites the data")
        page.keyboard.press("4")
        expect(page.locator("#draft-points")).to_have_text("2.5")
        page.locator("button.line-number").nth(1).click()
        page.locator("[data-comment]").click()
        page.get_by_label("Point adjustment").fill("many")
        page.keyboard.press("Control+Enter")
        expect(page.locator("#grading-notice")).to_contain_text("must be a number")
        page.get_by_label("Point adjustment").fill("")
        page.keyboard.press("Escape")
        save_grade(course.sign_in_grader("noor"), course.get_answer_url("ada"), 2, comment="Brief.")
        page.keyboard.press("n")
        expect(page.locator("#conflict")).to_contain_text("Brief.")
        page.keyboard.press("n")
        check_page(page, "conflict")
        assert course.get_grade("ada").points == 5
        click_control("Replace with mine")
        expect(page.locator("#grading-notice")).to_have_text("Saved.")
        [score] = course.get_grade("ada").answer_scores
        assert (score.points, score.comment, score.line_comments[0].text) == (
            2.5,
            "Say why.",
            "Say why.",
        )
        page.goto(origin + course.get_answer_url("eli"))
        check_page(page, "answer")
        page.goto(origin + course.get_answer_url("ada", "hw2", "double", ""))
        check_page(page, "partial-credit")
        click_control("Groups", "link")
        click_control("Diagnosis", "link")
        page.get_by_label("Partial credit, added").fill("7")
        click_control("Preview")
        page.get_by_label("Ben Müller").uncheck()
        check_page(page, "preview")
        click_control("Apply to the selected")
        expect(page.get_by_text("Applied to 1 answer.")).to_be_visible()
        check_page(page, "groups")

        sign_in(page, course, origin, OWNER_ACCOUNT)
        course.sign_in_staff().post("/a/hw1/staff/settings/release", release="immediately")
        page.goto(f"{origin}/a/hw1/staff/grading")
        check_page(page, "questions")
        click_control("q2: Explain the outlier", "link")
        check_page(page, "answers")

        sign_in(page, course, origin, Account("learner", "ada"))
        page.goto(f"{origin}/a/hw1/c/lab/code")
        check_page(page, "learner-challenge")
        click_control("Review your grade", "link")
        page.locator("summary").last.click()
        page.get_by_label("What was graded").last.fill("I did propose a check.")
        check_page(page, "review")
        click_control("Send request")
        expect(page.get_by_text("waiting for a response")).to_be_visible()

        sign_in(page, course, origin, Account("staff", "noor"))
        page.goto(f"{origin}/a/hw1/staff/requests")
        check_page(page, "requests")
        course.sign_in_staff().post("/a/hw1/staff/requests/1", text="It is not in the answer.")
        page.get_by_label("Response").fill("You are right.")
        click_control("Send response")
        expect(page.get_by_text("It is not in the answer.")).to_be_visible()
        check_page(page, "edit-conflict")
        click_control("Replace with mine")
        expect(page.locator("#request-1")).to_contain_text("You are right.")
        page.goto(f"{origin}/a/hw1/staff/learner?id=ada")
        check_page(page, "learner-history")
