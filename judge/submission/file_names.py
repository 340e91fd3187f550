"""Classify files by name: code, zip, variant of an expected name, or ignored."""

import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import PurePath

_CODE_SUFFIXES = (".py", ".ipynb", ".txt", ".pyw", ".json")
# Suffixes that browsers, file managers, Jupyter and LMSs add to a duplicate file name.
_COPY_SUFFIX = r"(?:[ _]?\(\d+\)|-[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[- ]\d+|[-_ ]+copy ?\d*)"
_IGNORED_NAMES = frozenset(
    {"__macosx", "__pycache__", "venv", "site-packages", "node_modules", "thumbs.db", "desktop.ini"}
)
_ENVIRONMENT_DIRECTORIES = frozenset({"bin", "scripts", "lib", "lib64", "include", "share", "etc"})
ENVIRONMENT_MARKER = "pyvenv.cfg"


def get_base_name(path: str) -> str:
    return path.rpartition("/")[2]


def is_code(path: str) -> bool:
    """Whether the extension of `path` indicates code. A plain .txt or .json is data."""
    name = get_base_name(path).lower()
    return name.endswith(_CODE_SUFFIXES) and (".py" in name or ".ipynb" in name)


def is_zip(path: str) -> bool:
    return path.lower().endswith(".zip")


def is_name_variant(path: str, expected_name: str) -> bool:
    """Whether `path` is `expected_name`, ignoring case, separators, copy suffixes, extensions."""
    name = get_base_name(path)
    return len(name) <= 255 and _compile_variant_pattern(expected_name).fullmatch(name) is not None


@lru_cache(maxsize=256)
def _compile_variant_pattern(expected_name: str) -> re.Pattern[str]:
    words = re.split(r"[-_ ]", expected_name.rsplit(".", 1)[0])
    stem = "[-_ ]?".join(map(re.escape, words))
    copy_suffixes = f"{_COPY_SUFFIX}{{0,3}}"
    return re.compile(
        rf"(?:copy[ _]of[ _])*{stem}{copy_suffixes}(?:\.\w+{copy_suffixes}){{0,3}}", re.IGNORECASE
    )


def is_ignored(path: str | PurePath) -> bool:
    """Whether any part of a relative path is hidden, a cache, a backup or an environment."""
    parts = path.split("/") if isinstance(path, str) else path.parts
    return any(
        part.lower() in _IGNORED_NAMES
        or (part.startswith((".", "~$")) and part not in (".", ".."))
        or part.endswith((".pyc", "~"))
        for part in parts
    )


def is_environment_entry(name: str) -> bool:
    """Whether `name`, a sibling of pyvenv.cfg, belongs to the environment and not the learner."""
    return name == ENVIRONMENT_MARKER or name.lower() in _ENVIRONMENT_DIRECTORIES


def find_ignored_paths(paths: Iterable[str]) -> set[str]:
    """Return the `paths` that match `is_ignored` or are in an environment with a pyvenv.cfg."""
    paths = list(paths)
    environment_roots = {
        path.removesuffix(ENVIRONMENT_MARKER)
        for path in paths
        if path.rpartition("/")[2] == ENVIRONMENT_MARKER
    }
    return {
        path
        for path in paths
        if is_ignored(path) or (environment_roots and _is_in_environment(path, environment_roots))
    }


def _is_in_environment(path: str, environment_roots: set[str]) -> bool:
    directory = ""
    for part in path.split("/"):
        if directory in environment_roots and is_environment_entry(part):
            return True
        directory += part + "/"
    return False
