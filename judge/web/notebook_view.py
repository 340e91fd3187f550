"""Render a notebook's cells with their saved outputs, all of which are untrusted."""

import re
from collections.abc import Container, Mapping
from typing import Any, NamedTuple

import msgspec
from markupsafe import Markup

from judge.submission.notebooks import decode_notebook_json, read_notebook_cells
from judge.text import decode_text, escape_control_characters
from judge.web.sanitized_markup import (
    build_svg_url,
    render_code,
    render_learner_markdown,
    sanitize_html,
)

MAX_OUTPUT_CHARACTERS = 20_000  # of one text output
MAX_OUTPUTS_PER_CELL = 50
MAX_RENDERED_CHARACTERS = 500_000  # of a notebook's sources and outputs, other than images
_RASTER_TYPES = ("image/png", "image/jpeg", "image/gif")
_ANSI_SEQUENCE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_EMBEDDED_IMAGE = re.compile(r"\]\((data:image/\w+;base64,[A-Za-z0-9+/=]+)\)")
_BASE64_TEXT = re.compile(r"[A-Za-z0-9+/=]+")


class _CellOutputs(msgspec.Struct):
    outputs: Any = None
    attachments: Any = None


class _NotebookOutputs(msgspec.Struct):
    cells: list[_CellOutputs]


class RenderedCell(NamedTuple):
    number: int  # counts cells of every type from 1, as notes and tracebacks do
    html: Markup


def render_notebook_cells(
    name: str, data: bytes, marked_lines: Mapping[int, Container[int]] | None = None
) -> list[RenderedCell]:
    """Raises UnusableSubmissionError unless `data` is a notebook.

    `marked_lines` maps cell numbers to line numbers. Line N of cell C has the id `cell-C-LN`.
    """
    text = decode_text(data)
    cells = read_notebook_cells(name, text)
    saved_cells = decode_notebook_json(name, text, _NotebookOutputs).cells
    renderer, rendered_cells = _CellRenderer(), list[RenderedCell]()
    for number, (cell, saved) in enumerate(zip(cells, saved_cells, strict=True), 1):
        if renderer.remaining_characters <= 0:
            notice = _render_notice(f"Cells {number} to {len(cells)} are too long to show.")
            return [*rendered_cells, RenderedCell(number, notice)]
        attachments = _build_attachment_urls(saved.attachments)
        if cell.type == "code":
            source = renderer.consume_text(cell.source)
            html = render_code(source, f"cell-{number}", (marked_lines or {}).get(number, ()))
            html += renderer.render_outputs(saved.outputs, number)
        else:
            source = renderer.consume_text(_detach_images(cell.source, attachments))
            html = render_learner_markdown(source, attachments)
        wrapper = Markup(
            '<div class="notebook-cell" id="cell-{0}"><span class="cell-number">'
            '<span class="visually-hidden">Cell </span>{0}</span>{1}</div>'
        )
        rendered_cells.append(RenderedCell(number, wrapper.format(number, html)))
    return rendered_cells


def render_notebook(name: str, data: bytes) -> Markup:
    cells = Markup().join(cell.html for cell in render_notebook_cells(name, data))
    return Markup('<div class="notebook">{}</div>').format(cells)


class _CellRenderer:
    """Shares MAX_RENDERED_CHARACTERS among the cells of one notebook."""

    def __init__(self) -> None:
        self.remaining_characters = MAX_RENDERED_CHARACTERS

    def consume_text(self, text: str, limit: int = MAX_RENDERED_CHARACTERS) -> str:
        limit = max(0, min(limit, self.remaining_characters))
        self.remaining_characters -= min(len(text), limit) + 50  # an empty text has a cost too
        return text if len(text) <= limit else f"{text[:limit]}\n… truncated"

    def render_outputs(self, outputs: Any, cell_number: int) -> Markup:
        outputs = [
            output
            for output in (outputs if isinstance(outputs, list) else ())
            if isinstance(output, dict)
        ]
        wrapper = Markup('<div class="cell-output{}" tabindex="0">{}</div>')
        html = Markup().join(
            wrapper.format(
                " error" if output.get("output_type") == "error" else "",
                self._render_output(output, cell_number),
            )
            for output in outputs[:MAX_OUTPUTS_PER_CELL]
        )
        if len(outputs) > MAX_OUTPUTS_PER_CELL:
            html += _render_notice(f"{len(outputs) - MAX_OUTPUTS_PER_CELL:,} more not shown.")
        return html

    def _render_output(self, output: dict[str, Any], cell_number: int) -> Markup:
        if output.get("output_type") == "error":
            summary = f"{_join_text(output.get('ename'))}: {_join_text(output.get('evalue'))}"
            return self._render_text(_join_text(output.get("traceback"), "\n") or summary)
        bundle = output.get("data")
        if not isinstance(bundle, dict):
            return self._render_text(_join_text(output.get("text")))
        svg = _join_text(bundle.get("image/svg+xml"))
        if url := _build_raster_url(bundle) or (svg and build_svg_url(svg)):
            return Markup('<img src="{}" alt="Figure from cell {}">').format(url, cell_number)
        html = _join_text(bundle.get("text/html"))
        # An interactive plot is only a script, so its plain text says more.
        if html and (sanitized := sanitize_html(self.consume_text(html))).striptags():
            return Markup('<div class="document">{}</div>').format(sanitized)
        if markdown := _join_text(bundle.get("text/markdown") or bundle.get("text/latex")):
            return render_learner_markdown(self.consume_text(markdown))
        if text := _join_text(bundle.get("text/plain")):
            return self._render_text(text)
        return _render_notice("This output is interactive, and cannot be shown.")

    def _render_text(self, text: str) -> Markup:
        lines = _ANSI_SEQUENCE.sub("", text).split("\n")
        # A progress bar overwrites its line after each carriage return.
        text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines).rstrip("\n")
        text = self.consume_text(text, MAX_OUTPUT_CHARACTERS)
        return Markup("<pre>{}</pre>").format(escape_control_characters(text))


def _render_notice(text: str) -> Markup:
    return Markup('<p class="muted small">{}</p>').format(text)


def _join_text(value: Any, separator: str = "") -> str:
    """nbformat stores a text as a string or as a list of strings."""
    parts = value if isinstance(value, list) else [value]
    return separator.join(part for part in parts if isinstance(part, str))


def _build_raster_url(bundle: dict[str, Any]) -> str | None:
    for mime_type in _RASTER_TYPES:
        encoded = "".join(_join_text(bundle.get(mime_type)).split())
        if _BASE64_TEXT.fullmatch(encoded):
            return f"data:{mime_type};base64,{encoded}"
    return None


def _detach_images(source: str, attachments: dict[str, str]) -> str:
    """Move the images that Colab embeds in `source` to `attachments`, outside the text limits."""

    def detach_image(match: re.Match[str]) -> str:
        name = f"embedded-{len(attachments)}"
        attachments[name] = match[1]
        return f"](attachment:{name})"

    return _EMBEDDED_IMAGE.sub(detach_image, source)


def _build_attachment_urls(attachments: Any) -> dict[str, str]:
    return {
        name: url
        for name, bundle in (attachments.items() if isinstance(attachments, dict) else ())
        if isinstance(bundle, dict) and (url := _build_raster_url(bundle))
    }
