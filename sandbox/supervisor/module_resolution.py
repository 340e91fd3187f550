"""Resolve a program's module references against the installed packages, without importing them."""

import functools
import os
import sys
from collections.abc import Collection
from importlib.machinery import all_suffixes

MAX_MODULES = 200
_SCRIPTS = {"__main__", "__init__", "conftest", "setup", "tests"}  # never preloaded


def resolve_modules(references: bytes, importable: Collection[str]) -> list[str]:
    """Truncate each reference to the module that it names; drop those outside `importable`.

    `a.b` is an import, `a.*` a star import, and `a:b` attribute access, which a package may resolve
    with a lazy import.
    """
    modules = set()
    for reference in references.decode().split():
        import_path, _, attributes = reference.partition(":")
        import_parts = import_path.split(".")
        if import_parts[0] not in importable:
            continue
        parts = (*import_parts, *attributes.split("."))
        depth = _count_module_parts(parts)
        if depth > len(import_parts):
            modules.add(f"{import_path}:{'.'.join(parts[len(import_parts) : depth])}")
        elif depth:
            modules.add(".".join(parts[: depth + (parts[depth] == "*")]))
    explicit_modules = {name for name in modules if ":" not in name}
    return sorted(
        explicit_modules
        | {name for name in modules if get_dotted_name(name) not in explicit_modules}
    )[:MAX_MODULES]


def get_dotted_name(module: str) -> str:
    return module.replace(":", ".")


@functools.lru_cache(4096)
def _count_module_parts(parts: tuple[str, ...]) -> int:
    """The length of the longest prefix of `parts` that names a module file or package."""
    directories = sys.path
    for index, part in enumerate(parts):
        if not part.isidentifier() or part in _SCRIPTS:
            return index
        paths = [os.path.join(directory, part) for directory in directories]
        if not (directories := list(filter(os.path.isdir, paths))):
            files = (path + suffix for path in paths for suffix in all_suffixes())
            return index + any(map(os.path.isfile, files))
    return len(parts)
