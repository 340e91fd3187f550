"""Parse YAML into nodes with line numbers, using YAML 1.2's rules for plain scalars.

The tree is built from parser events, because PyYAML's composer has no recursion limit and its
constructor silently accepts duplicate keys.
"""

import re
from typing import Any

import yaml
from msgspec import Struct

from judge.errors import Problem, SpecError
from judge.text import decode_text

MAX_BYTES = 8 * 2**20
MAX_DEPTH = 40
MAX_VALUES = 500_000  # with aliases expanded; long text counts once for each 32 characters

_LITERALS: dict[str, Any] = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
}
_NUMBER = re.compile(
    r"(?P<decimal>[-+]?[0-9]+)"
    r"|(?P<prefixed>[-+]?0(?:x[0-9a-fA-F]+|o[0-7]+))"
    r"|(?P<float>[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)"
    r"|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)"
)


class Node(Struct):
    line: int
    text: str = ""  # a scalar's source text
    is_unquoted: bool = False  # without quotes, so it may be a number, a boolean or null
    items: "list[Node] | None" = None
    pairs: "list[tuple[Node, Node]] | None" = None
    tag: str = ""

    @property
    def is_scalar(self) -> bool:
        return self.items is None and self.pairs is None

    def find_line(self, *path: str | int) -> int:
        """Return the line number of the node at `path`, or at its longest existing prefix."""
        line, node = self.line, self
        for segment in path:
            matches = [pair for pair in node.pairs or () if pair[0].text == str(segment)]
            if matches:
                line, node = matches[0][0].line, matches[0][1]
            elif node.items and isinstance(segment, int) and segment < len(node.items):
                line, node = node.items[segment].line, node.items[segment]
            else:
                break
        return line


def resolve_scalar(text: str) -> Any:
    """Resolve the unquoted scalar `text` to None, a boolean, a number or a string."""
    match = _NUMBER.fullmatch(text)
    if match is None:
        return _LITERALS.get(text, text)
    if match.lastgroup in ("decimal", "prefixed"):
        return int(text, 10 if match.lastgroup == "decimal" else 0)
    return float(text if match.lastgroup else text.replace(".", ""))


def parse_yaml(data: bytes, file: str) -> Node:
    if len(data) > MAX_BYTES:
        raise SpecError([Problem(file, 1, f"the file is over {MAX_BYTES // 2**20} MB")])
    text = decode_text(data)
    try:
        return _TreeBuilder(text, file).build_document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        message = f"not valid YAML: {error.problem}"
        if error.context_mark and error.context_mark.line + 1 != line:
            message += f" ({error.context} that starts on line {error.context_mark.line + 1})"
        message += _suggest_fix(text.split("\n")[:line][-2:], str(error.problem))
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        message = f"not valid YAML: {error.reason}"
    raise SpecError([Problem(file, line, message)])


def _suggest_fix(lines: list[str], problem: str) -> str:
    """Suggest a fix. `lines` ends at the error, which the parser may report one line late."""
    if "\t" in lines[-1]:
        return "; indent with spaces, not tabs"
    if lines[-1].startswith("```"):
        return "; remove the ``` lines that were copied with it"
    if any(re.search(r"(^ *|[:-])\xa0", line) for line in lines):
        return "; retype the no-break spaces here, which come from copying a web page"
    if problem.startswith("mapping values are not allowed"):
        return "; check the indentation, and put quotes around text that contains ': '"
    return ""


class _TreeBuilder:
    def __init__(self, text: str, file: str) -> None:
        self.file = file
        self.read_event = getattr(yaml, "CBaseLoader", yaml.BaseLoader)(text).get_event
        self.anchors: dict[str, tuple[Node, int, int]] = {}  # with its size and height
        self.size = 0

    def build_error(self, event: Any, message: str) -> SpecError:
        return SpecError([Problem(self.file, event.start_mark.line + 1, message)])

    def build_document(self) -> Node:
        self.read_event()
        if isinstance(self.read_event(), yaml.StreamEndEvent):
            return Node(1, pairs=[])
        root, _ = self.build_node(self.read_event(), 0)
        self.read_event()
        if not isinstance(event := self.read_event(), yaml.StreamEndEvent):
            raise self.build_error(event, "a second document starts here: remove the '---'")
        return root

    def build_node(self, event: Any, depth: int) -> tuple[Node, int]:
        """Return the node that starts at `event`, and its height."""
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.build_error(event, f"*{event.anchor} must come after the value it names")
            node, size, height = self.anchors[event.anchor]
            self.enforce_limits(event, size, depth + height)
            return node, height
        initial_size, height = self.size, 0
        node = Node(event.start_mark.line + 1, tag=event.tag or "")
        if isinstance(event, yaml.ScalarEvent):
            node.text, node.is_unquoted = event.value, not event.style
            self.enforce_limits(event, 1 + len(node.text) // 32, depth)
        else:
            self.enforce_limits(event, 1, depth)
            children = []
            while not isinstance(child_event := self.read_event(), yaml.CollectionEndEvent):
                child, child_height = self.build_node(child_event, depth + 1)
                children.append(child)
                height = max(height, child_height + 1)
            if isinstance(event, yaml.SequenceStartEvent):
                node.items = children
            else:
                node.pairs = _apply_merge_keys(
                    list(zip(children[::2], children[1::2], strict=True))
                )
        if event.anchor:
            self.anchors[event.anchor] = node, self.size - initial_size, height
        return node, height

    def enforce_limits(self, event: Any, size: int, depth: int) -> None:
        self.size += size
        if depth > MAX_DEPTH:
            raise self.build_error(event, f"values are nested more than {MAX_DEPTH} deep")
        if self.size > MAX_VALUES:
            raise self.build_error(event, f"more than {MAX_VALUES:,} values, with aliases expanded")


def _apply_merge_keys(pairs: list[tuple[Node, Node]]) -> list[tuple[Node, Node]]:
    """Apply `<<: *other`, which supplies the keys that a mapping does not set itself."""
    merged, defined_keys = [], {key.text for key, _ in pairs}
    for key, value in pairs:
        sources = value.items or [value]
        if (
            key.text == "<<"
            and key.is_unquoted
            and all(source.pairs is not None for source in sources)
        ):
            for source in sources:
                merged += [pair for pair in source.pairs or () if pair[0].text not in defined_keys]
                defined_keys.update(name.text for name, _ in source.pairs or ())
        else:
            merged.append((key, value))
    return merged
