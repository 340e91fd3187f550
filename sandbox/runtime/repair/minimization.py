"""Undo part of a repair, so that a hint never points at a line that did not need its edit."""

from collections.abc import Iterator
from difflib import SequenceMatcher

from sandbox.runtime.repair.definitions import Definition


def iter_reversions(original: Definition, edited: Definition) -> Iterator[tuple[str, set[int]]]:
    """Yield `edited.source` with one changed block undone, and the restored cell lines."""
    old_lines, new_lines = original.source.split("\n"), edited.source.split("\n")
    blocks = []
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(
        None, old_lines, new_lines, autojunk=False
    ).get_opcodes():
        if tag == "replace" and old_end - old_start == new_end - new_start:
            offsets = range(old_end - old_start)
            blocks += [(old_start + i, old_start + i + 1, new_start + i, 1) for i in offsets]
        elif tag != "equal":
            blocks.append((old_start, old_end, new_start, new_end - new_start))
    for old_start, old_end, new_start, new_count in blocks:
        lines = list(new_lines)
        lines[new_start : new_start + new_count] = old_lines[old_start:old_end]
        if restored_lines := set(original.original_lines[old_start:old_end]):
            yield "\n".join(lines), restored_lines
