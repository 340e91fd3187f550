"""The Jinja environment for the class report, the feedback pages and the site."""

import base64
from collections.abc import Container
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from judge.comparison.display import format_count
from judge.feedback import summary
from judge.reports.answer_scores import format_answer_points, format_signed_points
from judge.text import escape_control_characters

TEMPLATES = Path(__file__).with_name("templates")


@cache
def environment(*extra_template_dirs: Path) -> Environment:
    jinja_environment = Environment(
        loader=FileSystemLoader([*extra_template_dirs, TEMPLATES]),
        autoescape=True,
        finalize=_escape_controls,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        # Compiling the templates takes longer than rendering a class of hundreds.
        # The cache key omits the options above: change the pattern when they change.
        bytecode_cache=FileSystemBytecodeCache(pattern="judge-2-%s.cache"),
    )
    jinja_environment.filters.update(
        points=format_optional_points, numbered=render_numbered_lines, plural=format_count
    )
    jinja_environment.filters.update(
        signed_points=format_signed_points, answer_points=format_answer_points
    )
    jinja_environment.filters.update(png_url=_build_png_url)
    jinja_environment.globals.update(asset=read_asset, result_text=summary)
    return jinja_environment


def _build_png_url(image: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(image).decode()}"


def _escape_controls(value: object) -> object:
    """Applied to every template expression. Use `| e` for a form value that must round-trip."""
    return (
        escape_control_characters(value)
        if isinstance(value, str) and not isinstance(value, Markup)
        else value
    )


@cache
def read_asset(name: str) -> Markup:
    """Read a bundled stylesheet or script for inlining."""
    return Markup((TEMPLATES / name).read_text("utf-8"))


def format_optional_points(value: float | None) -> str:
    return "–" if value is None else summary.format_points(value)


def render_numbered_lines(source: str, highlighted_lines: Container[int] = ()) -> Markup:
    """Render one element per line, numbered by the stylesheet. `highlighted_lines` is 1-based."""
    lines = str(escape(escape_control_characters(source.rstrip("\n")))).split("\n")
    elements = (
        f"<mark>{line}\n</mark>" if line_number in highlighted_lines else f"<span>{line}\n</span>"
        for line_number, line in enumerate(lines, 1)
    )
    return Markup("".join(elements))
