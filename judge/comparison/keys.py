"""Pair actual keys and labels with expected ones.

A submission's keys are only looked up, never inserted, so crafted hash collisions cost nothing.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from judge.comparison.criteria import Difference
from judge.comparison.display import format_brief
from judge.comparison.value_types import classify_value, get_items, normalize_key

MAX_NAMED_KEYS = 4  # keys in one message
MAX_SIMILAR_CANDIDATES = 50  # keys checked for a similar spelling


class KeyPairing(NamedTuple):
    pairs: list[tuple[int, int]]  # (actual index, expected index), in expected order
    missing: list[Any]
    extra: list[Any]


def get_entries(value: Any) -> tuple[Sequence[Any], Sequence[Any]] | None:
    """Return the keys and values of a dict or Series, or None for any other value."""
    match classify_value(value):
        case "mapping":
            return list(value), list(value.values())
        case "series":
            return value.index, get_items(value.values)
    return None


def has_excessive_keys(actual: Sequence[Any], expected: Sequence[Any]) -> bool:
    """Whether `actual` has so many more keys than `expected` that pairing is skipped."""
    return len(actual) > 2 * len(expected) + 1000


def pair_keys(actual: Iterable[Any], expected: Sequence[Any]) -> KeyPairing:
    """Pair equal keys. Duplicate labels are paired in order of occurrence."""
    unpaired_indexes: dict[Any, list[int]] = {}
    for index in reversed(range(len(expected))):
        unpaired_indexes.setdefault(normalize_key(expected[index]), []).append(index)
    actual_indexes: list[int | None] = [None] * len(expected)
    extra_keys = []
    for index, key in enumerate(actual):
        if indexes := unpaired_indexes.get(normalize_key(key)):
            actual_indexes[indexes.pop()] = index
        else:
            extra_keys.append(key)
    pairs = [
        (actual_index, expected_index)
        for expected_index, actual_index in enumerate(actual_indexes)
        if actual_index is not None
    ]
    missing_keys = [
        key
        for key, actual_index in zip(expected, actual_indexes, strict=True)
        if actual_index is None
    ]
    return KeyPairing(pairs, missing_keys, extra_keys)


def find_similar_keys(pairing: KeyPairing) -> list[tuple[Any, Any]]:
    """Return (extra key, missing key) pairs whose spellings are similar."""
    from difflib import get_close_matches

    def normalize_spelling(key: Any) -> str:
        return (key[:60] if isinstance(key, str) else format_brief(key)).strip().casefold()

    unmatched_keys = {
        normalize_spelling(key): key for key in pairing.extra[:MAX_SIMILAR_CANDIDATES]
    }
    similar_pairs = []
    for expected_key in pairing.missing[:MAX_SIMILAR_CANDIDATES]:
        # Distinct IDs are similar, so a key with digits may differ only in case or type.
        cutoff = 1 if any(map(str.isdigit, normalize_spelling(expected_key)[2:])) else 0.75
        for match in get_close_matches(normalize_spelling(expected_key), unmatched_keys, 1, cutoff):
            similar_pairs.append((unmatched_keys.pop(match), expected_key))
    return similar_pairs


def find_key_difference(pairing: KeyPairing, noun: str = "key") -> Difference | None:
    if not (pairing.missing or pairing.extra):
        return None
    similar_pairs = (
        find_similar_keys(pairing)[:MAX_NAMED_KEYS] if pairing.missing and pairing.extra else []
    )
    parts = [
        f"the {noun} {format_brief(actual_key)} should be {format_brief(expected_key)}"
        for actual_key, expected_key in similar_pairs
    ]
    reported_ids = {id(key) for pair in similar_pairs for key in pair}
    for adjective, keys in (("missing", pairing.missing), ("unexpected", pairing.extra)):
        if unreported_keys := [key for key in keys if id(key) not in reported_ids]:
            suffix = (
                f" and {len(unreported_keys) - MAX_NAMED_KEYS:,} more"
                if len(unreported_keys) > MAX_NAMED_KEYS
                else ""
            )
            key_list = ", ".join(map(format_brief, unreported_keys[:MAX_NAMED_KEYS]))
            parts.append(
                f"{adjective} {noun}{'s' if len(unreported_keys) > 1 else ''} {key_list}{suffix}"
            )
    return Difference("keys", "; ".join(parts))
