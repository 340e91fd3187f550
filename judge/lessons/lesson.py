"""Load a challenge's lesson.md and teaching.yaml. No code is executed."""

import re
from collections.abc import Iterator

from msgspec import Struct

from judge.errors import Problem, SpecError
from judge.lessons.model import LESSON_FILE, TEACHING_FILE, Plot, QuizQuestion, Teaching
from judge.spec import strict_yaml, yaml_tree
from judge.spec.loader import format_display_path
from judge.spec.model import Challenge

IMAGE_PATTERN = re.compile(r"!\[(?P<alt>[^\[\]]*)\]\((?P<target>[^\s()]+)[^()]*\)")
PLOT_PREFIX = "plot:"  # prefix of an image target that names a plot in teaching.yaml


class Section(Struct, frozen=True):
    title: str  # empty for the text above the first heading
    markdown: str


class Lesson(Struct, frozen=True):
    title: str
    sections: list[Section]
    questions: list[QuizQuestion]
    plots: list[Plot]


def load_lesson(challenge: Challenge) -> Lesson:
    teaching = load_teaching(challenge)
    title, sections = _split_sections(_read_lesson_text(challenge))
    title = title or challenge.spec.title or challenge.name
    return Lesson(title, sections, teaching.questions, teaching.plots)


def get_statement(challenge: Challenge) -> str:
    """Return lesson.md with each image replaced by its alt text."""
    return strip_images(_read_lesson_text(challenge))


def strip_images(markdown: str) -> str:
    return IMAGE_PATTERN.sub(r"*(Image: \g<alt>.)*", markdown)


def find_image_files(challenge: Challenge) -> list[str]:
    """Return the challenge's image files that lesson.md references."""
    targets = (
        match["target"].removeprefix("./")
        for match in IMAGE_PATTERN.finditer(_read_lesson_text(challenge))
    )
    image_suffixes = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp")
    return [
        name
        for name in targets
        if name in challenge.files and name.lower().endswith(image_suffixes)
    ]


def load_teaching(challenge: Challenge) -> Teaching:
    teaching = Teaching()
    if data := challenge.files.get(TEACHING_FILE):
        teaching = strict_yaml.read_yaml(
            data, format_display_path(challenge.directory, TEACHING_FILE), Teaching
        )
    if problems := list(_find_problems(challenge, teaching)):
        raise SpecError(problems)
    return teaching


def build_teaching_problem(challenge: Challenge, message: str, *path: str | int) -> Problem:
    """Build a Problem located at the teaching.yaml entry `path`."""
    file = format_display_path(challenge.directory, TEACHING_FILE)
    root = yaml_tree.parse_yaml(challenge.files[TEACHING_FILE], file)
    return Problem(file, root.find_line(*path), message)


def _read_lesson_text(challenge: Challenge) -> str:
    return challenge.files.get(LESSON_FILE, b"").decode(errors="replace")


def _find_problems(challenge: Challenge, teaching: Teaching) -> Iterator[Problem]:
    for index, question in enumerate(teaching.questions):
        if not any(answer.right for answer in question.answers):
            yield build_teaching_problem(
                challenge, "no answer has 'right: true'", "questions", index
            )
    plot_names = [plot.name for plot in teaching.plots]
    for index, plot in enumerate(teaching.plots):
        if plot.name in plot_names[:index]:
            yield build_teaching_problem(
                challenge, f"two plots are named '{plot.name}'", "plots", index
            )
        if not all(panel.points or panel.line or panel.histogram for panel in plot.panels):
            yield build_teaching_problem(
                challenge, "a panel needs points, line or histogram", "plots", index
            )
    text = _read_lesson_text(challenge)
    for match in IMAGE_PATTERN.finditer(text):
        name = match["target"].removeprefix(PLOT_PREFIX)
        if match["target"].startswith(PLOT_PREFIX) and name not in plot_names:
            file, line = (
                format_display_path(challenge.directory, LESSON_FILE),
                text.count("\n", 0, match.end()),
            )
            yield Problem(file, line + 1, strict_yaml.format_unknown_name("plot", name, plot_names))


def _split_sections(text: str) -> tuple[str, list[Section]]:
    """Return the leading `#` heading, and one section per later `#` or `##` heading."""
    from markdown_it import MarkdownIt

    lines, tokens = text.split("\n"), MarkdownIt().parse(text)
    title, heading, start_line, sections = "", "", 0, []
    for index, token in enumerate(tokens):
        if token.type == "heading_open" and token.tag <= "h2" and not token.level and token.map:
            sections.append(
                Section(heading, "\n".join(lines[start_line : token.map[0]]).strip("\n"))
            )
            heading, start_line = tokens[index + 1].content, token.map[1]
            if index == 0 and token.tag == "h1":
                title, heading = heading, ""
    sections.append(Section(heading, "\n".join(lines[start_line:]).strip("\n")))
    return title, [section for section in sections if section.title or section.markdown.strip()]
