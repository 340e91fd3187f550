"""Remove learners' names from text that they wrote, for anonymous grading."""

import json
import re
from collections.abc import Callable, Iterable

from judge.course.enrollments import Enrollment
from judge.text import decode_text

PLACEHOLDER = "[name]"


def mask_notebook(data: bytes, mask_text: Callable[[str], str]) -> bytes:
    """Apply `mask_text` to the cells' sources and text outputs. Raise ValueError unless JSON."""

    def mask_object(fields: dict[str, object]) -> dict[str, object]:
        for key, value in fields.items():
            if key in ("source", "evalue", "traceback", "image/svg+xml") or key.startswith("text"):
                if isinstance(value, list) and key != "traceback":
                    value = "".join(map(str, value))
                if isinstance(value, list):
                    fields[key] = [mask_text(str(line)) for line in value]
                elif isinstance(value, str):
                    fields[key] = mask_text(value)
        return fields

    return json.dumps(json.loads(decode_text(data), object_hook=mask_object)).encode()


def mask_names(text: str, enrollments: Iterable[Enrollment]) -> str:
    """Replace names, addresses and ids, and keep the number of lines.

    A single word matches only as the roster capitalizes it, so that `max` survives a Max.
    """
    patterns = set()
    for enrollment in enrollments:
        for identifier in enrollment.ids:
            words = re.findall(r"[^\W_]+", identifier)
            if len(identifier) >= 5 and (len(words) > 1 or not identifier.isalpha()) and words:
                patterns.add(f"(?i:{'[ _.,@+-]{0,2}'.join(words)})")
        name_words = re.findall(r"[^\W\d_]{2,}", enrollment.name)
        patterns.update(word for word in name_words if not word.islower())
    if not patterns:
        return text
    alternatives = "|".join(sorted(patterns, key=len, reverse=True))
    return re.sub(rf"(?<![^\W_])(?:{alternatives})(?![^\W_])", PLACEHOLDER, text)
