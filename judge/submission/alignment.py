"""Match a submission's blocks with the starter's, to recover marks that were lost."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable

from judge.submission.markers import Block

_ASSIGNMENT_TARGETS = re.compile(
    r"^[ \t]*+(?:(?:def|class)[ \t]++(\w++)|(\w[\w, \t]{0,200}+)(?::[^=\n]{1,80}+)?=(?!=)(.*+))",
    re.MULTILINE,
)
_PLACEHOLDER = re.compile(r"\s*+(?:\.\.\.|None)\s*+(?:#.*)?")
_FEATURE_WEIGHT = 1.5  # of a line or name that only one block has; adjacency counts as 1


def find_assigned_names(text: str, include_placeholders: bool = False) -> set[str]:
    """Scan `text`, which need not parse, for assignments and definitions."""
    return {
        name
        for definition, targets, value in _ASSIGNMENT_TARGETS.findall(text)
        if include_placeholders or not _PLACEHOLDER.fullmatch(value)
        for name in re.findall(r"\w+", definition or targets)
    }


def align_blocks(blocks: list[Block], templates: list[Block]) -> None:
    """Set each block's `template`, and adopt the template's question unless it names its own."""
    matches: dict[int, int] = {}  # block index to template index
    _match_unique(blocks, templates, matches, lambda block: block.key)
    _match_unique(blocks, templates, matches, lambda block: " ".join(block.text.split()))
    if len(blocks) > 1:
        _match_similar(blocks, templates, matches)
    for index, template_index in matches.items():
        block, template = blocks[index], templates[template_index]
        block.template = template
        if template.question and (block.is_inherited or not block.question):
            block.question, block.is_inherited = template.question, False
        if block.question == template.question:
            block.is_answer |= template.is_answer
            block.is_check |= template.is_check and block.is_unchanged


def _match_unique(
    blocks: list[Block],
    templates: list[Block],
    matches: dict[int, int],
    get_key: Callable[[Block], Hashable],
) -> None:
    """Match by a key that only one block and one template have."""
    template_keys, block_keys = list(map(get_key, templates)), list(map(get_key, blocks))
    template_counts, block_counts = Counter(template_keys), Counter(block_keys)
    used_indices = set(matches.values())
    indices = {key: index for index, key in enumerate(template_keys) if index not in used_indices}
    for index, key in enumerate(block_keys):
        if key and key in indices and template_counts[key] == block_counts[key] == 1:
            matches.setdefault(index, indices[key])


def _list_features(block: Block) -> set[tuple[bool, str]]:
    lines = {line.strip() for line in block.text.split("\n")} - {""}
    names = find_assigned_names(block.text, include_placeholders=True) if block.is_code else ()
    return {(block.is_code, feature) for feature in (*lines, *(f"{name}=" for name in names))}


def _match_similar(blocks: list[Block], templates: list[Block], matches: dict[int, int]) -> None:
    """Match edited blocks by their rare lines and names, and by the matched block they follow."""
    used_indices = set(matches.values())
    if len(used_indices) == len(templates):
        return
    indices_by_feature = defaultdict(list)
    for template_index, template in enumerate(templates):
        for feature in _list_features(template):
            indices_by_feature[feature].append(template_index)
    candidates = []
    block_anchor = template_anchor = -1
    for index, block in enumerate(blocks):
        if index in matches:
            block_anchor, template_anchor = index, matches[index]
            continue
        scores: defaultdict[int, float] = defaultdict(float)
        for feature in _list_features(block):
            for template_index in (indices := indices_by_feature.get(feature, [])):
                scores[template_index] += _FEATURE_WEIGHT / len(indices)
        gap_index = template_anchor + 1
        has_anchors = block.cell.type != "script" and (matches or len(blocks) == len(templates))
        while has_anchors and gap_index < len(templates) and gap_index not in used_indices:
            scores[gap_index] += templates[gap_index].is_code == block.is_code
            gap_index += 1
        expected_index = template_anchor + index - block_anchor
        candidates += [
            (-score, abs(template_index - expected_index), index, template_index)
            for template_index, score in scores.items()
            if score >= 0.5 and template_index not in used_indices
            if block.is_inherited or block.question in ("", templates[template_index].question)
        ]
    for _, _, index, template_index in sorted(candidates):
        if index not in matches and template_index not in used_indices:
            matches[index] = template_index
            used_indices.add(template_index)
