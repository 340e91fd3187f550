"""Follow docs/tutorial.md: its files and commands verbatim, and its site steps in Chromium."""

# ruff: noqa: F811

import csv
import re
import shlex
import sys
from pathlib import Path

from playwright.sync_api import expect

from benchmarks.differential import sources
from tests.browser import browser, fill_editor, page  # noqa: F401
from tests.web.processes import find_free_port, run_listener

TUTORIAL = (Path(__file__).parents[1] / "docs/tutorial.md").read_text("utf-8")
SANDBOXED_COMMANDS = {"verify", "import", "publish", "check", "serve"}
OTTER_MASTER = """
--- question
name: q1
--- solution
total = 1 + 2 # SOLUTION
--- test
total
--- output
3
--- end
"""


def submit_as_learner(page, directory):
    with (directory / "grades/links.csv").open(encoding="utf-8-sig") as file:
        page.goto(next(csv.DictReader(file))["link"])
    page.get_by_role("button", name="Sign in").click()
    for name in ("hw1", "Measure the spread", "Your code"):
        page.get_by_role("link", name=name).first.click()
    fill_editor(page, (directory / "spread.py").read_text("utf-8"))
    page.get_by_role("button", name="Submit", exact=True).click()
    page.get_by_text("below zero").first.wait_for(state="attached")


def grade_written_answer(page, staff_link):
    page.context.clear_cookies()
    page.goto(staff_link)
    for name in ("hw1", "Grading"):
        page.get_by_role("link", name=name, exact=True).first.click()
    page.get_by_role("link", name="Grade q2").click()
    page.get_by_text("A single outlier makes it large.").first.wait_for()
    page.wait_for_load_state()
    page.keyboard.press("1")
    page.keyboard.press("n")
    expect(page.locator("#grading-notice")).to_have_text("Every answer is graded.")


def run_site_steps(page, directory, arguments):
    port = find_free_port()
    command = [sys.executable, "-P", "-m", "judge", *arguments, "--port", port]
    with run_listener(command, port, directory) as log_path:
        page.goto(f"http://127.0.0.1:{port}")  # responds once the links are written
        submit_as_learner(page, directory)
        grade_written_answer(page, re.search(r"sign in at (\S+)", log_path.read_text("utf-8"))[1])


def test_tutorial_ends_with_the_documented_grades(tmp_path, judge_cli, grader, page):
    cells = sources.build_otter_cells(sources.parse_sections(OTTER_MASTER))
    sources.write_notebook(tmp_path / "lab01.ipynb", cells)
    commands = []
    for language, block in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", TUTORIAL):
        first_line, text = block.split("\n", 1)
        if language == "console":
            arguments = shlex.split(first_line.removeprefix("$ judge "))
            commands.append(arguments[0])
            if arguments[0] in SANDBOXED_COMMANDS:
                arguments += ["--sandbox", grader.backend_name]
            if arguments[0] == "serve":
                run_site_steps(page, tmp_path, arguments)
                continue
            process = judge_cli(*arguments, cwd=tmp_path)
            assert process.returncode == 0, process.stdout + process.stderr
            assert set(text.splitlines()) <= set(process.stdout.splitlines()), process.stdout
        elif language != "sh":  # .ci/installed covers the installation
            path = tmp_path / first_line.removeprefix("# ")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")
    assert commands == ["verify", "import", "publish", "start", "check", "serve", "export"]
