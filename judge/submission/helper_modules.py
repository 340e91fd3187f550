"""Find the learner's modules that a file imports, directly or transitively."""

import re
from collections.abc import Callable, Iterator
from itertools import islice

from judge.submission import limits
from judge.submission.includes import IncludeResolver, is_library
from judge.submission.program import Cell, SourceFile, UnusableSubmissionError
from judge.submission.source import read_source_file

# A text scan for imports may over-match, but it works on a file with syntax errors.
_IMPORT_STATEMENT = re.compile(
    r"\b(?:from[ \t]++([\w.]++)[ \t]++)?import\b[ \t]*+(\([^()]*+\)|(?:[\w., \t]|\\\n)*+)"
)
_IMPORTED_NAME = re.compile(r"(?:^|[,(])[\s\\]*+([\w.]++)")
_MAX_MODULE_NAMES = 1_000
_MAX_SEARCH_DIRECTORIES = 5


def find_helpers(
    source_file: SourceFile,
    read_sibling: Callable[[str], bytes | None],
    budget: limits.ParseBudget,
    directory: str = "",
) -> tuple[SourceFile, dict[str, str], list[str]]:
    """Return `source_file` with `%run` expanded, each module's source by name, and notes.

    `read_sibling` reads a path relative to `directory`, which contains the importing file.
    """
    resolver = IncludeResolver(read_sibling, directory, budget)
    source_file = resolver.expand_includes(source_file)
    helpers: dict[str, str] = {}
    notes = resolver.notes
    visited_modules: set[str] = set()
    remaining_characters = limits.MAX_CODE_CHARACTERS
    pending = [("", source_file.text)]
    while pending:
        for module in islice(_iter_imported_modules(*pending.pop()), 10 * _MAX_MODULE_NAMES):
            if module in visited_modules or len(visited_modules) >= _MAX_MODULE_NAMES:
                continue
            visited_modules.add(module)
            for path in _list_module_paths(module, resolver.script_paths):
                if (data := read_sibling(path)) is None:
                    continue
                if is_library(module):
                    notes.append(f"{path} was ignored: `import {module}` gives the library.")
                    break
                source = _read_module_source(path, data, resolver, budget)
                remaining_characters -= len(source)
                if remaining_characters < 0 or len(helpers) == limits.MAX_HELPERS:
                    raise UnusableSubmissionError(
                        f"The imported modules exceed {limits.MAX_HELPERS} files or "
                        f"{limits.MAX_CODE_CHARACTERS:,} characters."
                    )
                helpers[module] = source
                is_package = path.endswith("/__init__.py")
                pending.append((module if is_package else module.rpartition(".")[0], source))
                break
    return source_file, helpers, notes


def resolve_module_name(module: str, package: str) -> str:
    """Return the absolute name of `module`, a possibly relative import within `package`."""
    name = module.lstrip(".")
    if not (dot_count := len(module) - len(name)):
        return name
    parents = package.split(".")
    return ".".join(filter(None, [*parents[: max(0, len(parents) + 1 - dot_count)], name]))


def _list_module_paths(module: str, script_paths: dict[str, str]) -> list[str]:
    """`%run` adds a script's directory to the module search path."""
    if module in script_paths:
        return [script_paths[module]]
    stem = module.replace(".", "/")
    prefixes = ["", *(path[: path.rfind("/") + 1] for path in script_paths.values())]
    return [
        prefix + name
        for prefix in list(dict.fromkeys(prefixes))[:_MAX_SEARCH_DIRECTORIES]
        for name in (f"{stem}/__init__.py", f"{stem}.py")
    ]


def _iter_imported_modules(package: str, source: str) -> Iterator[str]:
    for origin, names in _IMPORT_STATEMENT.findall(source):
        parent = resolve_module_name(origin, package)
        for name in _IMPORTED_NAME.findall(re.sub(r"#.*", "", names)) or [""]:
            parts = [part for part in f"{parent}.{name}"[:200].split(".") if part]
            for part_count in range(1, len(parts) + 1):
                yield ".".join(parts[:part_count])


def _read_module_source(
    path: str, data: bytes, resolver: IncludeResolver, budget: limits.ParseBudget
) -> str:
    if not data.strip():
        return ""
    try:
        source_file = read_source_file(path, data, budget)
    except UnusableSubmissionError as error:
        budget.consume()  # raises if the budget is exhausted
        resolver.notes.append(str(error))
        return ""
    resolver.notes.extend(source_file.notes)
    source_file = resolver.expand_includes(source_file)
    first_source, *other_sources = (cell.source for cell in source_file.cells or [Cell(path, "")])
    return "\n".join([first_source, *(source.lstrip("\n") for source in other_sources)])
