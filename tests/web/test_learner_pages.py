"""The editor, and the accessibility of every page in each role, in Chromium."""

# ruff: noqa: F811

import re
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from benchmarks.server import SiteClient, read_sign_in_links, run_server
from tests.browser import browser, fill_editor, page  # noqa: F401
from tests.web.accessibility import find_page_problems
from tests.web.case_type_site import build_lab, write_course
from tests.web.samples import CHALLENGE_NAME, CORRECT_CODE, NEGATED_CODE


@pytest.fixture(scope="module")
def site(tmp_path_factory, grader):
    directory = tmp_path_factory.mktemp("case-types")
    options = ["--out", directory / "grades", "--sandbox", grader.backend_name]
    with run_server("--course", write_course(directory), *options) as server:
        links = read_sign_in_links(directory / "grades")
        client = SiteClient(links["ada"])
        client.submit(CHALLENGE_NAME, NEGATED_CODE, "/a/hw1")
        client.disconnect()
        yield server, links


def sign_in(page, link):
    page.goto(link)
    if "/in/" in page.url:
        page.get_by_role("button", name="Sign in").click()


def find_site_problems(page, url, visited_routes):
    """Check one page of each route that links lead to, and add its route to `visited_routes`."""
    pending_urls, problems = [url], []
    while pending_urls:
        url = pending_urls.pop()
        route = re.sub(r"/c/[\w-]+(?=$|/lesson)|/lesson/\d+", "/lesson", urlsplit(url).path)
        if route in visited_routes or re.search(r"/files?\b|/in/|/exports?/", route):
            continue
        visited_routes.add(route)
        if "text/html" not in page.request.head(url).headers["content-type"]:
            continue
        response = page.goto(url)
        assert response.status < 400, url
        page.evaluate("document.querySelectorAll('details').forEach((item) => (item.open = true))")
        problems += find_page_problems(page)
        print(url, len(problems))  # pytest shows the pages that were reached before a failure
        urls = page.evaluate("[...document.links].map((link) => link.href)")
        pending_urls += [
            link
            for link in urls
            if urlsplit(link).netloc == urlsplit(url).netloc and "/a/exam/" not in link
        ]
    return problems


def test_editor_marks_the_failing_line_and_runs_own_input(site, page):
    server, links = site
    sign_in(page, links["ben"])
    page.goto(f"{server.url}/a/hw1/c/{CHALLENGE_NAME}/code")
    editor_box, viewport = page.locator("#editor-form").bounding_box(), page.viewport_size
    assert viewport["height"] - 40 < editor_box["y"] + editor_box["height"] <= viewport["height"]

    fill_editor(page, CORRECT_CODE.replace("observed - ", "observd - "))
    page.keyboard.press("Control+Enter")
    expect(page.locator(".ace_gutter-cell.ace_error")).to_have_text("4")
    page.keyboard.press("Control+Home")
    page.keyboard.type("# a new line\n")
    expect(page.locator(".ace_gutter-cell.ace_error")).to_have_text("5")
    page.emulate_media(color_scheme="dark")
    assert find_page_problems(page) == []
    page.get_by_role("button", name="Go to line 4").click()
    page.keyboard.type(" ")
    expect(page.locator(".ace_gutter-cell.ace_error")).to_have_count(0)

    fill_editor(page, CORRECT_CODE.replace("np.abs(r).mean()", "np.abs(r[1:]).mean()"))
    page.keyboard.press("Control+Enter")
    expect(page.locator(".repair-hint")).to_contain_text("Line 5")
    expect(page.locator(".ace_gutter-cell.ace_warning")).to_have_text("5")
    page.locator("#submit").click()
    expect(page.locator("#result-panel")).to_contain_text("Attempt 1")
    expect(page.locator(".repair-hint")).to_contain_text("Line 5")

    page.get_by_text("Run with your own input").click()
    page.get_by_label("observed").fill("[20, 28]")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#result-panel")).to_contain_text("{'bias': 10.0")


def test_learner_pages_are_accessible_at_phone_width(site, page):
    server, links = site
    page.goto(server.url)
    problems = find_page_problems(page)
    sign_in(page, links["ada"])
    page.goto(f"{server.url}/a/hw1/c/lab/code")
    table = "<table><tr><th></th>" + "<td>1234567890</td>" * 30 + "</tr></table>"
    notebook = build_lab(
        scale_code="scaled = total",
        answer=f"[](https://example.org) ![](plot.png)\n\n$${'x+' * 80}1$$\n\n{table}",
        outputs=[{"data": {"text/html": table}}, {"output_type": "error", "traceback": ["Error"]}],
    )
    upload = {"name": "lab.ipynb", "mimeType": "text/plain", "buffer": notebook.encode()}
    page.locator("[type=file]").set_input_files(upload)
    page.locator("#submit").click()
    expect(page.locator("#result-panel .verdict")).to_contain_text("1 of 3 points")
    problems += find_page_problems(page)
    visited_routes = set()
    problems += find_site_problems(page, f"{server.url}/", visited_routes)
    page.goto(f"{server.url}/a/exam/challenges")
    problems += find_page_problems(page)
    assert any(route.startswith("/a/hw1/c/lab/attempts/") for route in visited_routes)
    assert problems == []


def test_staff_pages_are_accessible_at_phone_width(site, page):
    server, _ = site
    sign_in(page, server.link)
    visited_routes = {"/a/hw1/challenges"}  # it leads to the learners' pages
    problems = find_site_problems(page, f"{server.url}/", visited_routes)
    assert {"/a/hw1/staff/report", "/staff/grades", "/staff/people"} <= visited_routes
    assert problems == []
