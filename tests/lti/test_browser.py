"""The site inside an LMS's frame, in Chromium with third-party cookies blocked.

Set SCREENSHOT_DIRECTORY to save screenshots.
"""

import json
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from judge.storage.accounts import OWNER_ACCOUNT
from tests.browser import TIMEOUT_MILLISECONDS
from tests.lti.fake_platform import ADA, TEACHER, FakePlatform, serve_in_thread
from tests.web.accessibility import find_page_problems
from tests.web.term_site import CORRECT_CODE

INSECURE_HOST = "judge.test"  # not a secure context, and resolved to loopback by the browser


@pytest.fixture
def context(tmp_path_factory):
    if not (executable_path := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    profile = tmp_path_factory.mktemp("profile")
    (profile / "Default").mkdir()
    preferences = {"profile": {"cookie_controls_mode": 1, "block_third_party_cookies": True}}
    (profile / "Default" / "Preferences").write_text(json.dumps(preferences))
    with sync_playwright() as playwright:
        context = playwright.chromium.launch_persistent_context(
            profile,
            executable_path=executable_path,
            args=[f"--host-resolver-rules=MAP {INSECURE_HOST} 127.0.0.1", "--no-proxy-server"],
        )
        errors = []
        context.on("weberror", lambda error: errors.append(error.error))
        context.on("dialog", lambda dialog: dialog.accept())
        expect.set_options(timeout=TIMEOUT_MILLISECONDS)
        yield context
        context.close()
    assert errors == []


def save_screenshot(page, name):
    if directory := os.environ.get("SCREENSHOT_DIRECTORY"):
        page.screenshot(path=f"{directory}/lti-{name}.png", full_page=True)


def activate_control(locator):
    """Use the keyboard: Chromium drops a click in a cross-origin frame that has not yet painted."""
    locator.press("Enter")


def inspect_page(page, name):
    save_screenshot(page, name)
    return find_page_problems(page)


def test_registration_and_deep_link_inside_a_frame(create_lti_site, context):
    site, page, staff_page = create_lti_site(True), context.new_page(), context.new_page()
    lms, frame = site.lms, page.frame_locator("iframe")
    staff_page.goto(site.site.origin + site.issue_link(OWNER_ACCOUNT))
    page.goto(f"{lms.url}/admin")
    expect(frame.get_by_role("heading")).to_have_text("Waiting for approval")
    staff_page.get_by_role("link", name="LMS").click()
    problems = inspect_page(staff_page, "request")
    staff_page.get_by_role("button", name="Approve", exact=True).click()
    expect(page).to_have_title("org.imsglobal.lti.close")

    page.goto(f"{lms.url}/course/{TEACHER}/select")
    expect(frame.locator("main")).to_contain_text("not connected")
    staff_page.reload()
    staff_page.get_by_role("button", name="Connect").click()
    expect(staff_page.get_by_role("status")).to_contain_text("is connected")
    problems += inspect_page(staff_page, "matches")
    staff_page.get_by_role("button", name="Confirm exact matches").click()
    page.goto(f"{lms.url}/course/{TEACHER}/select")
    frame.get_by_label("hw1").press("Space")
    expect(frame.get_by_label("hw1")).to_be_checked()
    save_screenshot(page, "picker")
    activate_control(frame.get_by_role("button", name="Add to the LMS"))
    expect(frame.locator("body")).to_have_text("Content saved")
    assert [item["title"] for item in lms.content_items] == ["hw1"]

    site.move_to("08 12:01")
    lms.faults["save_score"] = [("This assignment is still unpublished", 422)]
    site.run_worker()
    staff_page.get_by_role("link", name="Grade delivery").click()
    expect(staff_page.locator("main")).to_contain_text("still unpublished")
    assert problems + inspect_page(staff_page, "grades") == []


def test_submission_inside_a_frame(connected, context):
    site, page = connected, context.new_page()
    lms, frame = site.lms, page.frame_locator("iframe")
    page.goto(f"{lms.url}/course/{ADA}/hw1")
    activate_control(frame.locator("main").get_by_role("link", name="double"))
    activate_control(frame.get_by_role("link", name="Your code"))
    expect(frame.locator(".ace_editor")).to_be_visible()
    set_cookie = "() => (document.cookie = 'a=1; SameSite=None; Secure', document.cookie)"
    assert frame.locator("body").evaluate(set_cookie) == ""  # third-party cookies are blocked
    frame.locator(".ace_editor #code").press("Control+A")
    page.keyboard.insert_text(CORRECT_CODE)
    activate_control(frame.locator("#submit"))
    expect(frame.locator("#result-panel .result")).to_contain_text("visible case")
    save_screenshot(page, "frame")

    site.move_to("08 12:01")
    site.run_worker()
    assert lms.grades["hw1", ADA] == 1
    activate_control(frame.get_by_role("button", name="Sign out"))
    expect(frame.locator("main")).to_contain_text("from your course in the LMS")


def test_frame_without_any_cookie_opens_a_new_window(create_lti_site, context):
    site, page = create_lti_site(host=INSECURE_HOST), context.new_page()
    site.register_platform()
    page.goto(f"{site.lms.url}/course/{TEACHER}/select")
    link = page.frame_locator("iframe").get_by_role("link", name="Open in a new window")
    with context.expect_page() as window:
        activate_control(link)
    expect(window.value.locator("main")).to_contain_text("not connected")
    site.lms.faults["issue_token"] = [("", 503)]  # only the browser can resolve the site's host
    site.post_settings("courses/connect")
    page.goto(f"{site.lms.url}/course/{ADA}/hw1")
    with context.expect_page() as window:
        activate_control(link)
    expect(window.value.locator("header")).to_contain_text("Ada Okafor")


def test_unregistered_origin_cannot_frame_the_site(connected, context):
    page, other_lms = context.new_page(), FakePlatform()
    other_lms.url, other_lms.tool_url = connected.lms.url, connected.site.origin
    with (
        serve_in_thread(other_lms.app) as server,
        page.expect_console_message(lambda message: "frame-ancestors" in message.text),
    ):
        page.goto(f"http://localhost:{server.port}/course/{ADA}/hw1")
    assert page.frame_locator("iframe").get_by_text("Ada Okafor").count() == 0
