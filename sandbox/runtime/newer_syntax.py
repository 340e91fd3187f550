"""Isolate the top-level statements that use syntax from a later Python than the running one.

Such syntax is masked with older syntax on the same lines. If the masked source parses, its tree
gives the statement boundaries, and each original statement can be parsed alone. Masked source is
never executed.
"""

import ast
import re
from collections.abc import Iterator

_QUOTE = r"""(?P<prefix>(?<!\w)[A-Za-z]{1,2})?(?P<quote>'{3}|"{3}|'|")"""
_STRING_START = rf"#[^\n]*+|{_QUOTE}"
_FIELD_TOKEN = rf"{_STRING_START}|[(\[{{}}\]):]"
_LITERAL_TOKEN = r"""\\[^{}]|\{\{|[{}'"\n]"""
_TYPE_PARAMETERS = r"\[(?:[^\[\]]|\[(?:[^\[\]]|\[[^\[\]]*+\])*+\])*+\]"
# The first group of each pattern is kept, and the rest of the match becomes line continuations.
_MASKS = (
    rf"^([ \t]*+(?:(?:async )?def|class|type)[ \t]++\w++)[ \t]*+{_TYPE_PARAMETERS}",  # 3.12
    r"^([ \t]*+)type[ \t]++(?=\w++[\s\\]*+=)",  # 3.12
    r"^([ \t]*+except\*?[ \t]*+[\w.]++)(?:[ \t]*+,[ \t]*+[\w.]++)++(?=[ \t]*+:)",  # 3.14
    r"^([ \t]*+)lazy[ \t]++(?=import\b|from\b)",  # 3.15
    r"([(\[{])\*\*?(?=[^\n]{1,200}?\bfor\b)",  # 3.15
)


def mask_newer_syntax(source: str) -> str:
    """Return `source` with the same line numbers, and no syntax added after Python 3.11."""
    chunks: list[str] = []
    index = 0
    string_start = re.compile(_STRING_START)
    while token := string_start.search(source, index):
        end = _find_string_end(source, token) if token["quote"] else token.end()
        if end is None:
            break
        text = source[token.start() : end]
        if _is_interpolated(token):
            text = '""' + " \\\n" * text.count("\n") + ' ""'
        chunks += source[index : token.start()], text
        index = end
    masked_source = "".join(chunks) + source[index:]
    for pattern in _MASKS:
        masked_source = re.sub(pattern, _mask_match, masked_source, flags=re.MULTILINE)
    return masked_source


def split_statements(source: str, masked_tree: ast.Module) -> Iterator[tuple[int, str]]:
    """Yield the line offset and text of each top-level statement. A line is never split."""
    lines = source.split("\n")
    start = 0
    for node, next_node in zip(masked_tree.body, [*masked_tree.body[1:], None], strict=False):
        end = node.end_lineno or node.lineno
        if next_node is None or next_node.lineno > end:
            yield start, "\n".join(lines[start:end])
            start = end


def _mask_match(match: re.Match[str]) -> str:
    return match[1] + " \\\n" * match[0].count("\n")


def _is_interpolated(token: re.Match[str]) -> bool:
    return (token["prefix"] or "").lower() in ("f", "fr", "rf", "t", "tr", "rt")


def _find_string_end(source: str, opening_token: re.Match[str]) -> int | None:
    """Return the index after the literal, lexed as in PEP 701, or None if it is unterminated."""
    literal_token, field_token = re.compile(_LITERAL_TOKEN), re.compile(_FIELD_TOKEN)
    # Each entry is a string's opening token, an open bracket, or one of "field" and "format".
    stack: list[re.Match[str] | str] = [opening_token]
    index = opening_token.end()
    while stack:
        context = stack[-1]
        is_text = context == "format" or not isinstance(context, str)
        if not (token := (literal_token if is_text else field_token).search(source, index)):
            return None
        text, index = token[0], token.end()
        if not isinstance(context, str):
            if source.startswith(quote := context["quote"], token.start()):
                index = token.start() + len(quote)
                stack.pop()
            elif text == "\n" and len(quote) == 1:
                return None
            elif text == "{" and _is_interpolated(context):
                stack.append("field")
        elif context == "format":
            if text == "{":
                stack.append("field")
            elif text == "}":
                stack.pop()
        elif token["quote"]:
            stack.append(token)
        elif text in "([{":
            stack.append(text)
        elif text in ")]}":
            stack.pop()
        elif text == ":" and context == "field":
            stack[-1] = "format"
    return index
