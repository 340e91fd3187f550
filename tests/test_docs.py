import re
from pathlib import Path

import pytest

from tests.command_reference import render_reference

ROOT = Path(__file__).parents[1]
MANUAL_PAGES = sorted(ROOT.glob("docs/*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *MANUAL_PAGES]


def read_text_without_code(page):
    return re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text("utf-8"))


def get_anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", page.read_text("utf-8"))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_resolves(page):
    for file_name, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read_text_without_code(page)
    ):
        target = page.parent / file_name if file_name else page
        assert target.is_file(), file_name
        assert not anchor or anchor in get_anchors(target), anchor


def test_index_and_navigation_list_every_page_in_the_same_order():
    navigation = re.findall(r"(?m): ([\w-]+\.md)$", (ROOT / "mkdocs.yml").read_text("utf-8"))
    index = re.findall(r"(?m)^\| \[.+?\]\((.+?)\)", (ROOT / "docs/index.md").read_text("utf-8"))
    assert sorted(navigation) == sorted(page.name for page in MANUAL_PAGES)
    assert navigation == ["index.md", *index]


def test_command_reference_matches_the_commands():
    assert (ROOT / "docs/commands.md").read_text("utf-8") == render_reference(), (
        "Run: python -m tests.command_reference > docs/commands.md"
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_documented_command_has_its_options(page):
    reference = (ROOT / "docs/commands.md").read_text("utf-8")
    sections = {section.split("\n")[0]: section for section in reference.split("\n## ")[1:]}
    command_lines = re.findall(
        r"(?m)(?:^|`|\$ |bin/)(judge (?:cluster )?[a-z]+)\b([^`\n#]*)", page.read_text("utf-8")
    )
    for command, arguments in command_lines:
        if command != "judge explain":  # it also takes the challenge's arguments as options
            for option in set(re.findall(r" (--[a-z-]+)", arguments)) - {"--help"}:
                assert re.search(f"{option}[ `]", sections[command]), f"{command} {option}"
