"""Features whose packages are not in the base install."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from judge import DISTRIBUTION_NAME
from judge.errors import JudgeError


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Convert a ModuleNotFoundError into an error that gives the install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        from importlib import metadata

        from packaging.requirements import Requirement

        # The packages are listed individually, because judge may be installed from source.
        requirements = map(Requirement, metadata.requires(DISTRIBUTION_NAME) or [])
        names = [
            requirement.name
            for requirement in requirements
            if requirement.marker and "extra" in str(requirement.marker)
            if requirement.marker.evaluate({"extra": extra})
        ]
        raise JudgeError(
            f"This needs the extra '{extra}' ({error.name} is missing). "
            f"Run: {sys.executable} -m pip install {' '.join(names)}"
        ) from None
