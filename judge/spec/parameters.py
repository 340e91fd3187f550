"""Seeds and per-learner values: the spec's `parameters`, and their `{{ name }}` placeholders."""

import re
from collections.abc import Mapping
from typing import Any

from judge import cache
from judge.spec.arguments import resolve_tags
from judge.spec.distributions import draw_arguments
from judge.spec.model import Challenge

_PLACEHOLDER = re.compile(r"\{\{ *([^\W\d]\w*) *\}\}")


def derive_seed(challenge: Challenge, *names: str | int) -> int:
    """Derive the seed of the random stream `names`. It reveals no other seed.

    It depends on no file content except the `seed` key, so edits do not change generated inputs.
    """
    secret = challenge.spec.seed or None
    return int(cache.compute_digest(secret, challenge.name if secret else "", names), 16)


def draw_parameters(challenge: Challenge, learner: str) -> dict[str, Any]:
    """Return the values of `parameters` for `learner`. Raises ValueError for an invalid draw."""
    if not challenge.spec.parameters:
        return {}
    seed = derive_seed(challenge, "parameters", learner)
    return dict(resolve_tags(challenge, draw_arguments(challenge.spec.parameters, seed, None)))


def substitute_parameters(text: str, values: Mapping[str, Any]) -> str:
    """Replace each `{{ name }}` in `text` whose name is in `values`."""
    return _PLACEHOLDER.sub(
        lambda match: str(values[match[1]]) if match[1] in values else match[0], text
    )
