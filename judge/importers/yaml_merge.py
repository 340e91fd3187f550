"""Three-way merge of block-style YAML by key, which keeps comments and layout."""

import re

# A mapping's key, or the name of an entry of `cases`.
_KEY = re.compile(r"""- \{?name: *("[^"]*"|'[^']*'|[^,\n]*)|- .*|("[^"]*"|'[^']*'|[^:]*)""")
_NESTED_HEADER = re.compile(r" *(- name: .*|[^#]*:)( +#.*)?")
Blocks = dict[str, list[str]]


def merge_yaml(base: str, edited: str, imported: str) -> tuple[str, list[str]]:
    """Apply the changes from `base` to `edited` to `imported`, which wins each conflict.

    Return the text and the paths of the keys in conflict.
    """
    conflicts: list[str] = []
    versions = (text.rstrip("\n").split("\n") for text in (base, edited, imported))
    return "\n".join(_merge_lines(list(versions), "", conflicts)) + "\n", conflicts


def _split_blocks(lines: list[str]) -> Blocks:
    """Split at the least indented lines. A comment at that level joins the block after it."""
    code_lines = [line for line in lines if line.strip() and not line.lstrip().startswith("#")]
    indent = min((len(line) - len(line.lstrip()) for line in code_lines), default=0)
    is_list = bool(code_lines) and code_lines[0].lstrip().startswith("- ")
    blocks: Blocks = {}
    block: list[str] = []
    pending_lines: list[str] = []
    for line in lines:
        text = line[indent:]
        if not line.strip() or "#" in line[:indent] or text.startswith("#"):
            pending_lines.append(line)
            continue
        if (
            not text.startswith(" ")
            and is_list == text.startswith("- ")
            and (key := _KEY.match(text))
        ):
            block = blocks.setdefault(key[1] or key[0], [])
        block += [*pending_lines, line]
        pending_lines = []
    return blocks | ({"(final comments)": pending_lines} if pending_lines else {})


def _split_header(block: list[str]) -> tuple[list[str], list[str]] | None:
    """Return the lines up to a block's key and its nested lines, if it has a block value."""
    for index, line in enumerate(block):
        if line.strip() and not line.lstrip().startswith("#"):
            is_nested = _NESTED_HEADER.fullmatch(line)
            return (block[: index + 1], block[index + 1 :]) if is_nested else None
    return None


def _merge_lines(versions: list[list[str]], path: str, conflicts: list[str]) -> list[str]:
    base, edited, imported = map(_split_blocks, versions)
    keys = list(imported)
    previous_key = None
    for key in edited:  # an added key stays after the key that it follows
        if key not in imported:
            keys.insert(keys.index(previous_key) + 1 if previous_key is not None else 0, key)
        previous_key = key
    lines = []
    for key in keys:
        blocks = [version.get(key, []) for version in (base, edited, imported)]
        base_block, edited_block, imported_block = blocks
        if edited_block in (base_block, imported_block):
            lines += imported_block
        elif imported_block == base_block:
            lines += edited_block
        elif len(parts := list(filter(None, map(_split_header, blocks)))) == len(blocks):
            lines += parts[1][0]
            lines += _merge_lines([body for _, body in parts], f"{path}{key} > ", conflicts)
        else:
            conflicts.append(path + key)
            lines += imported_block
    return lines
