"""Otter's markers inside a cell: ignored lines, solutions and prompts."""

import re
from itertools import takewhile

from judge.importers.notebooks import get_stub_indent

ANY_SOLUTION_MARKER = re.compile(r"#[# \t]*(?:BEGIN )?SOLUTION\b")
_SOLUTION_LINE = re.compile(r"#[ \t]*SOLUTION\b")
_REMOVED_LINE = re.compile(r"#[ \t]*(?:SOLUTION NO PROMPT|(?:BEGIN|END) PROMPT|SEED)[ \t]*$")
_BEGIN_SOLUTION = re.compile(r"[ \t]*#[# \t]*BEGIN SOLUTION( NO PROMPT)?", re.IGNORECASE)
_END_SOLUTION = re.compile(r"#[ \t]*END SOLUTION", re.IGNORECASE)
_ASSIGNMENT_TARGET = re.compile(r"[ \t]*+(?:[\w., ]|\[[^\]=]*+\]){1,200}+=(?!=)")
_IGNORED_LINES = re.compile(
    r"^[ \t]*#[ \t]*(?i:BEGIN[ \t]*IGNORE)(?s:.*?)(?:# END IGNORE[ \t]*$\n?|\Z)"
    r"|^.*# IGNORE[ \t]*$\n?",
    re.MULTILINE,
)


def remove_ignored_lines(source: str) -> str:
    return _IGNORED_LINES.sub("", source)


def remove_solutions(source: str) -> str:
    """A region without an end marker lasts to the end of the cell."""
    kept_lines = []
    lines = iter(source.split("\n"))
    for line in lines:
        if marker := _BEGIN_SOLUTION.match(line):
            region = list(takewhile(lambda text: not _END_SOLUTION.search(text), lines))
            if not marker[1]:
                kept_lines.append(f"{get_stub_indent(line, region)}...")
        elif _REMOVED_LINE.search(line) or _END_SOLUTION.search(line):
            continue
        elif not _SOLUTION_LINE.search(line):
            kept_lines.append(line)
        elif target := _ASSIGNMENT_TARGET.match(line):
            kept_lines.append(f"{target[0]} ...")
        else:
            kept_lines.append(f"{get_stub_indent(line, ())}...")
    return "\n".join(kept_lines)
