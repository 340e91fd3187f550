"""Extract Python source from the HTML that an LMS stores for a text box."""

import html
import keyword
import re
import textwrap
from html.parser import HTMLParser

from judge.spec.syntax_trees import parse_statements
from judge.submission import limits
from judge.submission.program import UnusableSubmissionError

CODE_FILE = "text_entry.py"
PROSE_FILE = "text_entry.txt"
_MAX_CHARACTERS = 1_000_000  # of HTML, without inlined images
_MAX_TAGS = 100_000

_BLOCK_TAGS = frozenset("p div pre li ul ol tr table blockquote body".split())  # noqa: SIM905
# Canvas puts the assignment's title and the learner's name in <title> and <h1>.
_IGNORED_TAGS = frozenset({"title", "h1", "style", "script"})
_MARKUP = re.compile(rf"</(?:{'|'.join(_BLOCK_TAGS)}|code|span)>|<(?:p|pre|br ?/?)>", re.IGNORECASE)
_INLINE_IMAGE = re.compile(r'(?<=src=")data:image/[^"]*+')
_ENTITY = re.compile(r"&#?\w{1,8};")
_LEFT_OFFSET = re.compile(r"(?:padding|margin)-left:\s*(\d{1,3})(?:\.\d+)?p[xt]")
_PIXELS_PER_SPACE = 10
_MAX_INDENT = 80

_SPACES = str.maketrans("\xa0\u2002\u2003\u2009\u202f\u3000", " " * 6, "\u200b\ufeff\xad")
_PUNCTUATION = str.maketrans("\u2018\u2019\u201c\u201d\u201e\u2013\u2212", '\'\'"""--')
_TRIPLE_QUOTE = re.compile("[\u2018\u2019']{3}|[\u201c\u201d\u201e\"]{3}")
_APOSTROPHE = re.compile(r"((?<=[^\W\d])(?<!\b[rbfRBF])\u2019(?=[^\W\d]))")
_DEFINITION = re.compile(
    r"^[ \t]*+(?:(?:async )?def[ \t]++(\w++)[ \t]*+\(|class[ \t]++(\w++)(?:\(|:$)"
    r"|(\w++)[ \t]*+=[ \t]*+lambda\b)",
    re.MULTILINE,
)
_STATEMENT = re.compile(r"[\s)\]}%!@]|(?:def|return)\b|[\w.]++[(\[]|[\w., ]++[-+*/]?=")
_SCRIPT_LINE = re.compile(
    r"^[ \t]*+((?:import |from \w|[\w.]++\(|\w[\w, ]*+=(?!=)).*+)", re.MULTILINE
)
_PARSE_BUDGET = 2_000_000  # characters, summed over all parses of one text entry


def render_text(markup: str) -> str:
    """Return the lines of a text entry with their indentation. `markup` may be plain text.

    Raises UnusableSubmissionError if it exceeds the size limits.
    """
    markup = _INLINE_IMAGE.sub("", markup)
    if len(markup) > _MAX_CHARACTERS or markup.count("<") > _MAX_TAGS:
        raise UnusableSubmissionError(
            f"The text entry was not read: it has over {_MAX_CHARACTERS:,} characters or "
            f"{_MAX_TAGS:,} HTML tags."
        )
    if _MARKUP.search(markup):
        parser = _TextExtractor()
        # The final tag flushes the buffer: close() takes quadratic time on unterminated tags.
        parser.feed(f"{markup}<br>")
        text = "\n".join(parser.lines)
    else:
        text = _ENTITY.sub(lambda match: html.unescape(match[0]), markup)
    return text.translate(_SPACES).strip("\n")


def find_definitions(text: str) -> set[str]:
    """Return the names of the functions and classes in `text`, which need not parse."""
    return {"".join(groups) for groups in _DEFINITION.findall(text)}


def is_script(text: str) -> bool:
    """Whether `text` has a line that is an import, an assignment or a call, and valid Python."""
    lines = _SCRIPT_LINE.findall(text[: limits.MAX_CODE_CHARACTERS])[:100]
    return any(_find_syntax_error(_restore_punctuation(line[:1000])) is None for line in lines)


def extract_code(text: str) -> str:
    """Blank the prose lines and restore ASCII punctuation, only on lines that do not parse."""
    if len(text) > limits.MAX_CODE_CHARACTERS:
        return text
    text = _TRIPLE_QUOTE.sub(lambda match: match[0].translate(_PUNCTUATION), text)
    for _ in range(min(200, _PARSE_BUDGET // (len(text) + 1))):
        text = textwrap.dedent(text)
        lines = text.split("\n")
        index = _find_syntax_error(text)
        if index is None or index >= len(lines):
            break
        if (restored_line := _restore_punctuation(lines[index])) != lines[index]:
            lines[index] = restored_line
        elif restored_line and _is_prose(restored_line, next(filter(None, lines[index + 1 :]), "")):
            lines[index] = ""
        else:
            break
        text = "\n".join(lines)
    return f"{text}\n"


def _find_syntax_error(text: str) -> int | None:
    """Return the zero-based index of the line with the first syntax error."""
    try:
        parse_statements(text)
    except SyntaxError as error:
        return error.lineno - 1 if error.lineno else None
    except (ValueError, RecursionError, MemoryError):  # reported when the code is graded
        pass
    return None


def _is_prose(line: str, next_line: str) -> bool:
    has_keyword = keyword.iskeyword(re.split(r"\W", line)[0])
    has_block = line.rstrip().endswith(":") or next_line[:1].isspace()
    return not (has_keyword and has_block) and not _STATEMENT.match(line)


def _restore_punctuation(line: str) -> str:
    """Replace typographic quotes and dashes. An apostrophe inside a word is string content."""
    parts = _APOSTROPHE.split(line)
    parts[::2] = [part.translate(_PUNCTUATION) for part in parts[::2]]
    return "".join(parts)


class _TextExtractor(HTMLParser):
    """Unlike a browser, this keeps runs of spaces and newlines outside <pre>."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []
        self._fragments: list[str] = []  # of the current line
        self._indents = [0]  # of the open blocks, from the editor's indent button
        self._pre_depth = 0
        self._ignored_tag = ""
        self._previous_tag = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._previous_tag = tag
        if tag in _IGNORED_TAGS:
            self._ignored_tag = self._ignored_tag or tag
        elif tag == "br":
            self._end_line(keep_blank=True)
        elif tag in _BLOCK_TAGS:
            self._end_line()
            offset = _LEFT_OFFSET.search(dict(attrs).get("style") or "")
            width = int(offset[1]) // _PIXELS_PER_SPACE if offset else 4 * (tag == "blockquote")
            self._indents.append(min(self._indents[-1] + width, _MAX_INDENT))
            self._pre_depth += tag == "pre"

    def handle_endtag(self, tag: str) -> None:
        if tag == self._ignored_tag:
            self._ignored_tag = ""
        elif tag in _BLOCK_TAGS:
            self._previous_tag = tag
            self._end_line()
            if len(self._indents) > 1:
                self._indents.pop()
            self._pre_depth = max(0, self._pre_depth - (tag == "pre"))

    def handle_data(self, data: str) -> None:
        if self._ignored_tag:
            return
        if not self._pre_depth and not self._fragments and data.startswith("\n"):
            # A newline after a tag formats the HTML. Spaces after "<br>\n" are the learner's.
            data = data[1:] if self._previous_tag == "br" else data.lstrip("\n\t ")
        first_line, *remaining_lines = data.split("\n")
        if first_line:
            self._fragments.append(first_line)
        for fragment in remaining_lines:
            self._end_line(keep_blank=True)
            if fragment:
                self._fragments.append(fragment)

    def _end_line(self, keep_blank: bool = False) -> None:
        line, self._fragments = "".join(self._fragments), []
        if keep_blank or line.strip(" \t"):
            self.lines.append((" " * self._indents[-1] + line).rstrip())
