"""Extract a manual question's answer from its cells."""

import base64
import re
import textwrap
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from judge.results import ManualAnswer
from judge.submission.markers import Block
from judge.submission.questions import QuestionSpan

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_MAX_CHARACTERS = 100_000  # of Markdown, and of code
_MAX_ATTACHMENTS = 5
_MAX_ATTACHMENT_BYTES = 2 << 20
_TRUNCATION_NOTICE = f"\n\n[Cut at {_MAX_CHARACTERS:,} characters. See the submitted file.]"
_LEADING_COMMENTS = re.compile(r"(?:[ \t]*+(?:#.*+)?(?:\n|\Z))*+")
_LEADING_STRING = re.compile(r"""r?(?P<quote>\"\"\"|''')(?P<text>.*?)(?P=quote)""", re.DOTALL)


def extract_answer(span: QuestionSpan, has_starter: bool) -> ManualAnswer:
    """Return what the learner wrote and attached. Drawn figures are not included."""
    blocks = [block for block in span.blocks if not block.is_check]
    if has_starter:
        is_answered = any(block.text.strip() and not block.is_unchanged for block in blocks)
        blocks = [
            block
            for block in blocks
            if not block.is_unchanged or (is_answered and block.is_code and block.is_answer)
        ]
    elif any(block.is_answer for block in blocks):
        blocks = [block for block in blocks if block.is_answer or block.template is None]
    markdown_parts, code_parts = [], []
    for block in blocks:
        if block.cell.type == "script":
            prose, code = _split_script_block(block.text)
            markdown_parts.append(prose)
            code_parts.append(code)
        elif block.is_code:
            code_parts.append(block.text)
        elif has_starter and block.template and not block.is_answer:  # typed below the prompt
            markdown_parts.append(block.text.strip().removeprefix(block.template.text.strip()))
        else:
            markdown_parts.append(block.text)
    attachments = [image for block in blocks for image in _iterate_attachments(block)]
    return ManualAnswer(
        _join_parts(markdown_parts), _join_parts(code_parts), tuple(attachments[:_MAX_ATTACHMENTS])
    )


def _split_script_block(text: str) -> tuple[str, str]:
    """Return the leading comments and string literal as prose, and the rest as code."""
    comments = _LEADING_COMMENTS.match(text)[0]  # type: ignore[index]
    prose, code = re.sub(r"(?m)^[ \t]*+# ?", "", comments), text[len(comments) :]
    if literal := _LEADING_STRING.match(code):
        return prose + textwrap.dedent(literal["text"]), code[literal.end() :]
    return prose, code


def _join_parts(parts: list[str]) -> str:
    text = "\n\n".join(part.strip("\n").rstrip() for part in parts if part.strip())
    return text if len(text) <= _MAX_CHARACTERS else text[:_MAX_CHARACTERS] + _TRUNCATION_NOTICE


def _iterate_attachments(block: Block) -> Iterator[bytes]:
    """Yield the PNG images that were pasted into a Markdown block."""
    with suppress(ValueError, RecursionError):
        attachments = msgspec.json.decode(
            block.cell.attachments, type=dict[str, dict[str, str | list[str]]]
        )
        for bundle in attachments.values() if "attachment:" in block.text else ():
            image = base64.b64decode("".join(bundle.get("image/png", "")))
            if image.startswith(PNG_SIGNATURE) and len(image) <= _MAX_ATTACHMENT_BYTES:
                yield image
