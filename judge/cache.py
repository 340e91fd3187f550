"""A private on-disk cache that no sandbox can access. Deleting it never changes a result."""

import contextlib
import functools
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import platformdirs

from judge import __version__
from judge.files import write_atomically

T = TypeVar("T")
ROOT = Path(__file__).parent.parent  # contains judge/, sandbox/ and challenges/
# Packages that only store or display results. Any other, including a new one, is in the digest.
_RESULT_CONSUMERS = {"cli", "course", "lms", "reports", "services", "storage", "web"}


def get_cache_directory() -> Path:
    return Path(os.environ.get("JUDGE_CACHE") or platformdirs.user_cache_dir("judge"))


def get_config_directory() -> Path:
    """Return the directory of the user's saved settings, which are not part of the cache."""
    return Path(os.environ.get("JUDGE_CONFIG") or platformdirs.user_config_dir("judge"))


def compute_digest(*parts: Any) -> str:
    return hashlib.blake2b(msgspec.msgpack.encode(parts), digest_size=16).hexdigest()


@functools.cache
def get_judge_version() -> str:
    """The version and a digest of every source file, at any depth, that can affect a result."""
    sources = []
    for package in ("sandbox", "judge"):
        # Every command runs this, and pathlib takes half as long again.
        for directory, subdirectories, names in os.walk(root := os.path.join(ROOT, package)):
            is_judge_root = package == "judge" and directory == root
            excluded_names = {"__pycache__", *(_RESULT_CONSUMERS if is_judge_root else ())}
            subdirectories[:] = sorted(set(subdirectories) - excluded_names)
            for name in sorted(name for name in names if name.endswith(".py")):
                with open(os.path.join(directory, name), "rb", buffering=0) as source_file:
                    sources.append(source_file.read())
    return f"{__version__}+{compute_digest(sources)[:12]}"


def get_or_compute(namespace: str, key: Any, value_type: type[T], compute: Callable[[], T]) -> T:
    """Return the value cached for `key` by this judge version, or compute and cache it."""
    path = get_cache_directory() / f"{namespace}-{compute_digest(get_judge_version(), key)}"
    with contextlib.suppress(OSError, msgspec.DecodeError):
        return msgspec.msgpack.decode(path.read_bytes(), type=value_type)
    value = compute()
    with contextlib.suppress(OSError):  # a read-only home or a full disk must not stop grading
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, msgspec.msgpack.encode(value))
    return value
