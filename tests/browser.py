"""Fixtures for tests in a real browser: `from tests.browser import browser, page`."""

import os
import shutil

import pytest

TIMEOUT_MILLISECONDS = 60_000  # for each `expect`, whose default is too short on a loaded machine


def fill_editor(page, code):
    """Replace the text in the site's code editor."""
    page.locator(".ace_editor #code").press("Control+A")
    page.keyboard.insert_text(code)


# Not session-scoped: Playwright keeps an event loop running, which other tests must not inherit.
@pytest.fixture(scope="module")
def browser():
    executable_path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable_path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=TIMEOUT_MILLISECONDS)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=executable_path)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    """A new page. A script error or a content security policy violation fails the test."""
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    page, page_errors = context.new_page(), []
    page.on("pageerror", page_errors.append)
    page.on(
        "console",
        lambda message: "Security Policy" in message.text and page_errors.append(message.text),
    )
    yield page
    context.close()
    assert page_errors == []
