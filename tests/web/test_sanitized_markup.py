"""What a learner wrote keeps its meaning on a page, and loses everything active."""

import base64
import json
import re
import time
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from judge.web.notebook_view import render_notebook
from judge.web.sanitized_markup import render_code, render_learner_markdown

ACTIVE_MARKUP = [
    "<script>alert(1)</script>",
    "<img src=x onerror=alert(1)>",
    '<img src="/staff/export">',
    '<a href="javascript:alert(1)">a</a> <a href="data:text/html,a">b</a> <a href="/in/x">c</a>',
    '<form action="/sign-out"><input name="csrf_token"><button>a</button></form>',
    '<p id="result-panel" class="verdict passed" style="color:red" data-poll="/x">a</p>',
    "<style>body{display:none}</style><iframe srcdoc=a></iframe><meta http-equiv=refresh>",
    "<math><mtext><table><mglyph><style><img src=x onerror=alert(1)>",
    "<svg onload=alert(1)><a href='javascript:alert(1)'>a</a></svg>",
    r"$\text{<img src=x onerror=alert(1)>} \href{javascript:alert(1)}{a} \style{color:red}{b}$",
    '$$x$$ (label" onclick="alert(1))',
    "![a](/staff/export) [b](javascript:alert(1))",
    "</div></div></main><h1>a",
]


class MarkupIndex(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.depth = set(), set(), 0
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(attributes)
        self.depth += tag == "div"

    def handle_endtag(self, tag):
        self.depth -= tag == "div"


def render_cell(**fields):
    cell = {"cell_type": "code", "source": "x", **fields}
    return render_notebook("a.ipynb", json.dumps({"cells": [cell]}).encode())


def render_output(mime_type, content):
    return render_cell(outputs=[{"output_type": "display_data", "data": {mime_type: content}}])


@pytest.mark.parametrize("text", ACTIVE_MARKUP)
def test_active_markup_is_removed_everywhere(text):
    fragments = [
        render_learner_markdown(text),
        render_code(text),
        render_cell(cell_type="markdown", source=text),
        render_cell(outputs=[{"text": text}, {"output_type": "error", "traceback": [text]}]),
        *(render_output(f"text/{name}", text) for name in ("html", "markdown", "latex", "plain")),
        render_output("image/png", f'">{text}'),
    ]
    for index in map(MarkupIndex, fragments):
        assert index.depth == 0
        assert not index.tags & {"script", "style", "iframe", "form", "input", "meta", "svg"}
        for name, value in index.attributes:
            assert name in {
                "class",
                "id",
                "tabindex",
                "data-line",
                "alt",
                "title",
                "rel",
                "display",
            }
            assert name != "id" or value.startswith("cell-")
            assert name != "class" or "verdict" not in value


def test_markdown_keeps_formulas_tables_links_and_attachments():
    source = (
        "**a** $\\frac{1}{n}$ costs $5 or $6\n\n|x|\n|-:|\n|1|\n\n[b](https://example.org)\n\n"
        "\\begin{align}a &= b\\end{align}\n\n![c](attachment:my%20plot.png)"
    )
    html = render_cell(
        cell_type="markdown", source=source, attachments={"my plot.png": {"image/png": "AAAA\n"}}
    )
    index = MarkupIndex(html)
    assert {"strong", "mfrac", "table", "mtable"} <= index.tags
    assert ("href", "https://example.org") in index.attributes
    assert ("src", "data:image/png;base64,AAAA") in index.attributes
    assert "costs $5 or $6" in html


def test_large_image_embedded_by_colab_is_shown():
    url = "data:image/png;base64," + "A" * 800_000
    html = render_cell(cell_type="markdown", source=f"![plot]({url}) **after**")
    assert ("src", url) in MarkupIndex(html).attributes
    assert "<strong>after" in html


def test_svg_becomes_a_well_formed_image_without_scripts_or_references():
    svg = (
        '<?xml version="1.0"?><svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1 1" '
        'onload="alert(1)"><script>alert(1)</script><use xlink:href="#a"/><text>a&#160;b</text>'
        '<image href="/alert"/><foreignObject><img src="alert"></foreignObject></svg>'
    )
    document = base64.b64decode(re.search('base64,(.+?)"', render_output("image/svg+xml", svg))[1])
    root = ElementTree.fromstring(document)
    assert root.get("viewBox") == "0 0 1 1"
    assert root[0].attrib == {"{http://www.w3.org/1999/xlink}href": "#a"}
    assert b"alert" not in document


def test_code_lines_keep_their_numbers_and_text():
    html = render_code("\n\ns = '''a\r\n<b>'''\x0c\nif s: pass\n", "q1", {5})
    assert re.findall(r'id="q1-L(\d)"', html) == list("12345")
    assert html.striptags() == "s = '''a <b>'''\\x0c if s: pass"
    assert '<mark id="q1-L5" data-line="5"><span class="token-keyword">if' in html


@pytest.mark.parametrize("outputs", [None, 3, [3, {"data": 1}, {"data": {"text/html": {}}}]])
def test_malformed_outputs_leave_the_source_visible(outputs):
    assert "visible_name" in render_cell(source="visible_name", outputs=outputs, attachments=1)


def test_large_inputs_take_bounded_time():
    start_time = time.process_time()
    for text in ("<div>" * 400_000, "<div>" * 4000, "$x$ " * 3000, "${" * 5000, "[" * 10**5):
        render_output("text/html", text)
        render_output("image/svg+xml", "<svg>" + text.replace("<div>", "<g>/>"))
        assert len(render_cell(cell_type="markdown", source=text)) < 3_000_000
    assert time.process_time() - start_time < 15
