"""Render lesson Markdown as HTML, and formulas as MathML, which needs no JavaScript."""

import html
from functools import lru_cache
from typing import Any
from xml.etree.ElementTree import tostring

import nh3
from latex2mathml.converter import convert_to_element
from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markupsafe import Markup, escape
from mdit_py_plugins.dollarmath import dollarmath_plugin

_TAG_NAMES = """
    math menclose mfrac mi mn mo mover mpadded mphantom mroot mrow mspace msqrt mstyle msub msubsup
    msup mtable mtd mtext mtr munder munderover
"""
_ATTRIBUTE_NAMES = """
    accent columnalign columnlines columnspacing depth display displaystyle fence form height
    largeop linebreak linethickness lspace mathbackground mathcolor mathsize mathvariant maxsize
    minsize movablelimits notation rowlines rowspacing rspace scriptlevel separator stretchy voffset
    width
"""
MATHML_TAGS, MATHML_ATTRIBUTES = set(_TAG_NAMES.split()), set(_ATTRIBUTE_NAMES.split())
_mathml_cleaner = nh3.Cleaner(tags=MATHML_TAGS, attributes={"*": MATHML_ATTRIBUTES})


def render_formula(latex: str, options: dict[str, Any]) -> str:
    try:
        math_element = convert_to_element(
            latex, display="block" if options["display_mode"] else "inline"
        )
    except Exception:  # the converter's errors share no base class
        return f"<code>{escape(latex)}</code>"
    # The tree holds symbols as character references. The converter's own serializer unescapes the
    # whole document to restore them, which also turns a formula's text into markup.
    for element in math_element.iter():
        element.text = html.unescape(element.text or "")
    return _mathml_cleaner.clean(tostring(math_element, encoding="unicode"))


def replace_alignment_styles(state: StateCore) -> None:
    """Replace the style attribute of table cells, which the content security policy blocks."""
    for token in state.tokens:
        if style := token.attrs.pop("style", None):
            token.attrs["class"] = str(style).replace("text-align:", "align-")


def _prefix_image_urls(state: StateCore) -> None:
    for token in state.tokens:
        for child in token.children or ():
            if child.type == "image":
                image_path = str(child.attrs["src"]).removeprefix("./")
                child.attrs["src"] = state.env.get("image_url_prefix", "") + image_path


_markdown_parser = MarkdownIt("js-default").use(
    dollarmath_plugin, renderer=render_formula, allow_digits=False
)
_markdown_parser.core.ruler.push("replace_alignment_styles", replace_alignment_styles)
_markdown_parser.core.ruler.push("prefix_image_urls", _prefix_image_urls)


@lru_cache(maxsize=1024)
def render_markdown(text: str, image_url_prefix: str = "") -> Markup:
    """Render `text`, prepending `image_url_prefix` to the URL of every image."""
    return Markup(_markdown_parser.render(text, {"image_url_prefix": image_url_prefix}))


@lru_cache(maxsize=1024)
def render_inline_markdown(text: str) -> Markup:
    return Markup(_markdown_parser.renderInline(text))
