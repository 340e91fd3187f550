"""`--format json`."""

from collections.abc import Iterable
from typing import Any

import msgspec

from judge.results import Result
from judge.text import escape_json_controls


def render_json(backend_name: str, results: Iterable[Result], **extra_fields: Any) -> bytes:
    """`extra_fields` adds top-level keys. Redact the results first if a learner will read them."""
    document = {"format": 1, "sandbox": backend_name, "results": list(results), **extra_fields}
    return escape_json_controls(msgspec.json.encode(document))
