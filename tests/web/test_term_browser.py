"""The example course's three weeks in Chromium. The site runs in this process, on a shifted clock.

Each page is checked at phone and desktop width. Set SCREENSHOT_DIRECTORY to save its screenshots.
"""

# ruff: noqa: F811

import json
import os
import shutil
import threading
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
import time_machine
from playwright.sync_api import expect
from werkzeug.serving import make_server

from judge.grading.max_scores import compute_max_scores
from judge.services.course_edits import adopt_course
from judge.spec.catalog import find_challenge
from judge.storage.accounts import OWNER_ACCOUNT, Account
from judge.storage.database import Database
from judge.web.site import Site
from tests.browser import browser, fill_editor, page  # noqa: F401
from tests.web.conftest import CourseHarness
from tests.web.test_browser_flows import click_control, has_horizontal_overflow

EXAMPLE_DIRECTORY = Path(__file__).parents[2] / "examples" / "residual-course"


class TermDriver:
    def __init__(self, page, course, url, clock):
        self.page, self.course, self.url = page, course, url
        self.clock = clock

    def move_to(self, time):
        """`time` is in February 2027 in New York, such as "08 12:00"."""
        self.course.wait_for_queue()
        local_time = datetime.fromisoformat(f"2027-02-{time}")
        self.clock.move_to(local_time.replace(tzinfo=ZoneInfo("America/New_York")).timestamp())

    def sign_in(self, account):
        self.page.context.clear_cookies()
        self.page.goto(self.url + self.course.issue_link(account))
        if account != OWNER_ACCOUNT:
            click_control(self.page, "Sign in")
        expect(self.page.get_by_role("heading", level=1)).to_have_text("Reading residuals")

    def open_page(self, path):
        return self.page.goto(self.url + path)

    def submit_code(self, assignment, challenge, code=None):
        self.open_page(f"/a/{assignment}/c/{challenge}/code")
        reference = find_challenge(challenge).files["reference.py"].decode()
        fill_editor(self.page, code or reference)
        self.page.locator("#submit").click()
        expect(self.page.locator("#result-panel .result")).to_contain_text("visible case")

    def check_layout(self, name):
        self.page.wait_for_load_state()
        for width in (375, 1280):
            self.page.set_viewport_size({"width": width, "height": 700})
            if directory := os.environ.get("SCREENSHOT_DIRECTORY"):
                self.page.screenshot(path=Path(directory, f"{name}-{width}.png"), full_page=True)
            assert not has_horizontal_overflow(self.page), (name, width)


@pytest.fixture
def driver(tmp_path, grader, page):
    shutil.copytree(EXAMPLE_DIRECTORY, tmp_path / "course")
    page.on("dialog", lambda dialog: dialog.accept())
    with (
        time_machine.travel("2027-02-01T00:00Z") as clock,
        Database(tmp_path / "grades") as database,
    ):
        adopt_course(database, tmp_path / "course" / "course.yaml")
        course = CourseHarness(Site(database, grader, "http://127.0.0.1"))
        server = make_server("127.0.0.1", 0, course.app, threaded=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield TermDriver(page, course, f"http://127.0.0.1:{server.port}", clock)
        server.shutdown()
        server.server_close()
        course.site.jobs.close()


def sum_points(*names):
    return sum(compute_max_scores(find_challenge(name)).total for name in names)


def test_three_week_term(driver, page):
    ada, tomas = Account("learner", "ada"), Account("staff", "tomas")

    # Week 1: Ada completes hw1 on time, and her results are held.
    driver.move_to("02 10:00")
    driver.sign_in(ada)
    expect(page.locator("#assignment-hw2")).to_contain_text("not open")
    assert driver.open_page("/a/hw2/c/spread-and-tail/code").status == 403
    driver.check_layout("not-open")
    for challenge in ("residuals", "residual-summary", "aligned-residuals"):
        driver.submit_code("hw1", challenge)
    driver.check_layout("editor")
    page.locator(".result-footer a").click()
    expect(page.locator("main")).to_contain_text("This site issued the receipt")
    driver.check_layout("receipt")
    click_control(page, "Token")
    click_control(page, "Create a token")
    driver.check_layout("token")
    driver.open_page("/")
    expect(page.locator("#assignment-hw1")).to_contain_text("submitted")
    expect(page.locator("#term-grade")).to_have_text("–")
    driver.sign_in(Account("learner", "gus"))
    driver.submit_code("hw1", "residuals", "def residuals(y, p):\n    return p - y")

    # Week 2: hw1 is released. Ada's grader comments, and the instructor enrolls a learner.
    driver.move_to("09 10:00")
    driver.sign_in(tomas)
    click_control(page, "Computing residuals")
    expect(page.locator("#submitted-count")).to_have_text("1 of 6")
    expect(page.locator("main")).not_to_contain_text("Gus")
    driver.check_layout("grader-overview")
    page.locator(".grade-table").get_by_role("link", name="Ada Okafor").click()
    page.locator("#total summary").click()
    page.locator("#total textarea").fill("Clear and short.")
    click_control(page.locator("#total"), "Save comment")
    expect(page.get_by_role("status")).to_contain_text("saved")
    driver.sign_in(OWNER_ACCOUNT)
    driver.check_layout("assignments")
    click_control(page, "Users")
    driver.check_layout("users")
    click_control(page, "Add a learner")
    for label, text in (("Id", "mina"), ("Name", "Mina Park"), ("Section", "Thursday")):
        page.get_by_label(label, exact=True).fill(text)
    driver.check_layout("add-learner")
    click_control(page, "Add and create a link")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Mina Park")
    driver.open_page("/a/hw1/staff/learner?id=mina")
    page.get_by_label("Excused").check()
    click_control(page, "Save accommodations")
    expect(page.get_by_label("Excused")).to_be_checked()
    driver.open_page("/a/hw3/staff/settings")
    page.get_by_label("Release them").select_option("never")
    driver.check_layout("settings")
    click_control(page, "Save settings")
    expect(page.get_by_role("status")).to_contain_text("saved")

    # Week 3: Ada spends a slip day on part of hw2, skips hw3 and takes the exam.
    driver.move_to("15 10:00")
    driver.sign_in(ada)
    expect(page.locator("#term-grade")).to_contain_text("100%")
    click_control(page, "Computing residuals")
    expect(page.locator("main")).to_contain_text("Clear and short.")
    driver.check_layout("challenges")
    driver.open_page("/a/hw2/c/spread-and-tail/code")
    fill_editor(page, find_challenge("spread-and-tail").files["reference.py"].decode())
    page.locator("#submit").click()
    expect(page.locator("#result-panel")).to_contain_text("using 1 slip day")
    driver.move_to("19 10:00")
    driver.open_page("/")
    expect(page.locator("#slip-days")).to_have_text("1 of 2")
    driver.check_layout("home")
    click_control(page, "Final exam")
    driver.check_layout("exam-start")
    click_control(page, "Start the exam")
    expect(page.get_by_role("timer")).to_contain_text("1:29:")
    driver.submit_code("exam", "fit-through-origin")
    driver.check_layout("exam")
    driver.move_to("19 11:45")
    driver.open_page("/a/exam/c/diagnostic-figure/code")
    expect(page.get_by_role("timer")).to_have_text("Time is up")
    expect(page.locator("#submit")).to_have_count(0)

    # The term ends: the instructor releases hw3 and exports the grades that Ada sees.
    driver.move_to("26 10:00")
    driver.sign_in(OWNER_ACCOUNT)
    click_control(page, "Judging a model")
    click_control(page, "Release now")
    expect(page.locator("#release")).to_contain_text("are released")
    for name, path in (
        ("overview", "/a/hw1/staff"),
        ("learner", "/a/exam/staff/learner?id=ada"),
        ("new-assignment", "/staff/assignments/new"),
        ("scheme", "/staff/scheme"),
        ("log", "/staff/log"),
        ("grades", "/staff/grades"),
    ):
        driver.open_page(path)
        driver.check_layout(name)
    with page.expect_download() as download:
        click_control(page, "JSON")
    grades = {
        row["learner"]: row for row in json.loads(download.value.path().read_text())["learners"]
    }
    hw2_fraction = sum_points("spread-and-tail") / sum_points(
        "residuals-by-condition", "residuals-in-time", "spread-and-tail", "several-outputs"
    )
    exam_fraction = sum_points("fit-through-origin") / sum_points(
        "fit-through-origin", "diagnostic-figure"
    )
    expected_percent = 60 * (1 + hw2_fraction) / 2 + 40 * exam_fraction
    assert grades["ada"]["percent"] == pytest.approx(expected_percent)
    assert (grades["ben"]["percent"], grades["mina"]["assignments"]["hw1"]["total"]) == (0, None)
    driver.sign_in(ada)
    expect(page.locator("#term-grade")).to_contain_text(f"{int(expected_percent)}")
    expect(page.locator("#assignment-hw3")).to_contain_text("dropped")
