"""Render what a learner wrote: Markdown with formulas, HTML, SVG and highlighted code.

Markup passes through nh3 last, so no parser's output is trusted. Code is escaped token by token.
"""

import base64
import re
from collections.abc import Container, Mapping
from functools import cache
from typing import Any
from urllib.parse import unquote

import nh3
from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markupsafe import Markup, escape
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments.lexers.python import PythonLexer
from pygments.token import Comment, Keyword, Name, Number, Operator, String

from judge.text import escape_control_characters
from judge.web import markup

MAX_MARKDOWN_CHARACTERS = 100_100  # a stored answer is cut at 100,000
MAX_BRACKET_COUNT = 3_000  # each "[" makes the Markdown parser search for a link
MAX_FORMULA_CHARACTERS = 3_000
MAX_HIGHLIGHTED_CHARACTERS = 60_000  # longer code is shown without colours
MAX_TAG_COUNT = 10_000  # an HTML parser's time is quadratic in the depth of nesting
MAX_SVG_SHAPE_COUNT = 100_000  # of self-closing elements, which add no depth

_HTML_TAGS = """
    a abbr b blockquote br caption code dd del details div dl dt em h1 h2 h3 h4 h5 h6 hr i img ins
    kbd li mark ol p pre s small span strong sub summary sup table tbody td tfoot th thead tr u ul
"""
_SVG_TAGS = """
    circle clipPath defs ellipse g image line linearGradient marker path pattern polygon polyline
    radialGradient rect stop svg symbol text tspan use
"""
_SVG_ATTRIBUTES = """
    clip-path cx cy d dominant-baseline dx dy fill fill-opacity fill-rule font-family font-size
    font-style font-weight gradientUnits height href id marker-end marker-start markerHeight
    markerWidth offset opacity orient patternUnits points preserveAspectRatio r refX refY rx ry
    stop-color stroke stroke-dasharray stroke-linecap stroke-linejoin stroke-opacity stroke-width
    style text-anchor transform viewBox width x x1 x2 y y1 y2
"""
_SVG_NAMESPACES = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
_RASTER_DATA_URL = re.compile(r"data:image/(png|jpeg|gif|webp);base64,")
_SVG_SHAPE = re.compile(r'<(?:use|path|circle|rect|line)(?:\s+[\w:-]+="[^"<]*")*\s*/>')
_TOKEN_CLASSES = (
    (Comment, "comment"),
    (String, "string"),
    (Number, "number"),
    (Keyword, "keyword"),
    (Operator.Word, "keyword"),
    (Name.Builtin, "builtin"),
    (Name.Function, "definition"),
    (Name.Class, "definition"),
    (Name.Decorator, "definition"),
)
_ALIGNMENT_CLASSES = {"align-left", "align-center", "align-right"}


def _filter_html_attribute(tag: str, attribute: str, value: str) -> str | None:
    """Keep only embedded images: another source would make the browser send a request."""
    if attribute == "src":
        return value if _RASTER_DATA_URL.match(value) else None
    if attribute == "href":
        return value if value.lower().startswith(("https://", "http://", "mailto:")) else None
    return value


def _filter_svg_attribute(tag: str, attribute: str, value: str) -> str | None:
    if attribute == "href":
        return value if value.startswith("#") or _RASTER_DATA_URL.match(value) else None
    return value


_html_cleaner = nh3.Cleaner(
    tags={*_HTML_TAGS.split(), *markup.MATHML_TAGS},
    attributes={
        **dict.fromkeys(markup.MATHML_TAGS, markup.MATHML_ATTRIBUTES),
        **{tag: {"colspan", "rowspan"} for tag in ("td", "th")},
        "a": {"href"},
        "img": {"src"},
        "ol": {"start"},
    },
    allowed_classes={
        "td": _ALIGNMENT_CLASSES,
        "th": _ALIGNMENT_CLASSES,
        "span": {f"token-{name}" for _, name in _TOKEN_CLASSES},
    },
    set_tag_attribute_values={
        "img": {"alt": "An image by the learner"},
        "a": {"title": "A link by the learner"},
    },
    attribute_filter=_filter_html_attribute,
    url_schemes={"http", "https", "mailto", "data"},
    link_rel="noopener noreferrer nofollow",
)
_svg_cleaner = nh3.Cleaner(
    tags=set(_SVG_TAGS.split()),
    clean_content_tags={"script", "style", "metadata", "title", "desc"},
    attributes={"*": set(_SVG_ATTRIBUTES.split())},
    attribute_filter=_filter_svg_attribute,
    url_schemes={"data"},
)


def _render_formula(latex: str, options: dict[str, bool]) -> str:
    if len(latex) > MAX_FORMULA_CHARACTERS:
        return f"<code>{escape(latex)}</code>"
    return markup.render_formula(latex, options)


def _highlight_fence(source: str, language: str, attributes: str) -> str:
    """An empty result makes markdown-it escape `source` itself."""
    is_python = language.lower() in ("python", "py", "python3")
    return "\n".join(_highlight_lines(source)) if is_python else ""


def _resolve_attachments(state: StateCore) -> None:
    for token in state.tokens:
        for child in token.children or ():
            if child.type == "image":
                source = str(child.attrs["src"])
                name = unquote(source.removeprefix("attachment:"))
                # Each is embedded once, so that the page is no larger than the notebook.
                child.attrs["src"] = state.env["attachments"].pop(name, source)


_markdown_parser = (
    MarkdownIt("js-default", {"html": True, "maxNesting": 20, "highlight": _highlight_fence})
    .use(dollarmath_plugin, renderer=_render_formula, allow_digits=False, double_inline=True)
    .use(amsmath_plugin, renderer=lambda latex: _render_formula(latex, {"display_mode": True}))
)
_markdown_parser.core.ruler.push("replace_alignment_styles", markup.replace_alignment_styles)
_markdown_parser.core.ruler.push("resolve_attachments", _resolve_attachments)


def sanitize_html(html: str) -> Markup:
    """Return `html` without scripts, styles, ids, forms or references to other resources."""
    if html.count("<") > MAX_TAG_COUNT:
        return Markup('<p class="muted">Not shown: more than {:,} HTML tags.</p>').format(
            MAX_TAG_COUNT
        )
    cleaned = _html_cleaner.clean(escape_control_characters(html))
    return Markup(cleaned)


def render_learner_markdown(text: str, attachments: Mapping[str, str] | None = None) -> Markup:
    """Render Markdown as Jupyter does, or as plain text if it is too large to parse quickly.

    `attachments` maps names to data URLs.
    """
    content = Markup("<pre>{}</pre>").format(escape_control_characters(text))
    if len(text) <= MAX_MARKDOWN_CHARACTERS and text.count("[") <= MAX_BRACKET_COUNT:
        html = _markdown_parser.render(text, {"attachments": dict(attachments or {})})
        if html.count("<") <= MAX_TAG_COUNT:
            content = sanitize_html(html)
    return Markup('<div class="document" tabindex="0">{}</div>').format(content)


def build_svg_url(svg: str) -> str | None:
    """Return a data URL for an `img` element, which isolates the image's ids and styles."""
    shape_count = len(_SVG_SHAPE.findall(svg))
    if shape_count > MAX_SVG_SHAPE_COUNT or svg.count("<") - shape_count > MAX_TAG_COUNT:
        return None
    cleaned = _svg_cleaner.clean(svg)
    start, end = cleaned.find("<svg"), cleaned.rfind("</svg>")
    if start < 0:
        return None
    document = f"<svg {_SVG_NAMESPACES}{cleaned[start + len('<svg') : end]}</svg>"
    encoded = base64.b64encode(document.replace("&nbsp;", "&#160;").encode())
    return f"data:image/svg+xml;base64,{encoded.decode()}"


@cache
def _find_token_class(token_type: Any) -> str | None:
    return next((name for parent, name in _TOKEN_CLASSES if token_type in parent), None)


def _highlight_lines(source: str) -> list[str]:
    """Return the HTML of each line. No element spans two lines."""
    source = escape_control_characters(source.replace("\r\n", "\n").replace("\r", "\n"))
    if len(source) > MAX_HIGHLIGHTED_CHARACTERS:
        return str(escape(source)).split("\n")
    lines: list[list[str]] = [[]]
    for _, token_type, text in PythonLexer().get_tokens_unprocessed(source):
        name = _find_token_class(token_type)
        for index, part in enumerate(str(escape(text)).split("\n")):
            if index:
                lines.append([])
            lines[-1].append(f'<span class="token-{name}">{part}</span>' if name and part else part)
    return ["".join(parts) for parts in lines]


def render_code_lines(source: str) -> list[Markup]:
    """Return each highlighted line of Python `source`, for a caller that lays them out itself."""
    return [Markup(line) for line in _highlight_lines(source.rstrip("\r\n"))]


def render_code(source: str, anchor_prefix: str = "", marked_lines: Container[int] = ()) -> Markup:
    """Render a numbered listing. Line N has `data-line="N"` and the id `{anchor_prefix}-LN`."""
    elements = []
    for line_number, line in enumerate(render_code_lines(source), 1):
        tag = "mark" if line_number in marked_lines else "span"
        anchor = f' id="{escape(anchor_prefix)}-L{line_number}"' if anchor_prefix else ""
        elements.append(f'<{tag}{anchor} data-line="{line_number}">{line}\n</{tag}>')
    return Markup(f'<pre class="code" tabindex="0">{"".join(elements)}</pre>')
