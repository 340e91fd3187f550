"""Resolve `%run` against the files of the submission."""

import getopt
import posixpath
import re
import shlex
import sys
from collections.abc import Callable
from keyword import iskeyword

from judge.submission import limits
from judge.submission.program import Cell, Include, SourceFile, UnusableSubmissionError
from judge.submission.source import read_source_file

_IPYTHON_OPTIONS = "nidtN:b:pD:l:rs:T:em:G"
_SUFFIXES = (".py", ".ipynb", ".ipy")
_PRIVATE_NAME = re.compile(r"^(?:def |class |(?=\w++ *+=))(_[^\W_]\w*+)", re.MULTILINE)


class IncludeResolver:
    """As in IPython, a notebook shares the caller's namespace, and a script has its own.

    `read_file` takes a path relative to `directory`, which contains the graded file.
    """

    def __init__(
        self, read_file: Callable[[str], bytes | None], directory: str, budget: limits.ParseBudget
    ) -> None:
        self._read_file = read_file
        self._directory = directory
        self._budget = budget
        self._character_count = 0
        self.script_paths: dict[str, str] = {}  # by the module name that each is imported as
        self.notes: list[str] = []

    def expand_includes(
        self, source_file: SourceFile, active_paths: tuple[str, ...] = ()
    ) -> SourceFile:
        """Return `source_file` with the cells that each `%run` line loads."""
        cells: list[Cell] = []
        is_notebook, start = source_file.is_notebook, 0
        for include in source_file.includes:
            cells += source_file.cells[start : include.cell_index]
            start = include.cell_index
            try:
                included = self._load_include(include, active_paths)
            except UnusableSubmissionError as error:
                self._budget.consume()  # raises if the budget is exhausted
                self.notes.append(f"{include.label}, line {include.line} was skipped: {error}")
            else:
                cells += included.cells
                is_notebook |= included.is_notebook
        cells += source_file.cells[start:]
        return SourceFile(tuple(cells), is_notebook, source_file.notes, (), source_file.document)

    def _load_include(self, include: Include, active_paths: tuple[str, ...]) -> SourceFile:
        target, shares_namespace = _parse_arguments(include.arguments)
        path, data = self._find_file(target)
        if path in active_paths or len(active_paths) >= limits.MAX_HELPERS:
            raise UnusableSubmissionError(
                f"`%run` of {path} is circular or over {limits.MAX_HELPERS} files deep."
            )
        if not data.strip():
            return SourceFile(())
        source_file = read_source_file(path, data, self._budget)
        if not (shares_namespace or source_file.is_notebook or path.endswith(".ipy")):
            module = self._register_script(path)
            names = ["*", *dict.fromkeys(_PRIVATE_NAME.findall(source_file.text))]
            imports = "; ".join(f"from {module} import {name}" for name in names)
            self._budget.consume(include.line)
            return SourceFile((Cell(include.label, "\n" * (include.line - 1) + imports),))
        self._character_count += len(source_file.text)
        if self._character_count > limits.MAX_CODE_CHARACTERS:
            raise UnusableSubmissionError(
                f"`%run` loads over {limits.MAX_CODE_CHARACTERS:,} characters in total."
            )
        self.notes += source_file.notes
        return self.expand_includes(source_file, (*active_paths, path))

    def _find_file(self, target: str) -> tuple[str, bytes]:
        """Only code inside the submission is read: never an absolute path or a parent directory."""
        location = posixpath.normpath(posixpath.join(self._directory, target))
        if not (location.startswith(("/", "../")) or ":" in location or location == ".."):
            path = posixpath.relpath(f"/{location}", f"/{self._directory}")
            for suffix in [""] if path.lower().endswith(_SUFFIXES) else _SUFFIXES:
                if (data := self._read_file(path + suffix)) is not None:
                    return path + suffix, data
        raise UnusableSubmissionError(
            f"`%run` names {target[:100]}, which is not in the submission."
        )

    def _register_script(self, path: str) -> str:
        """Return a valid module name for `path` that no library or other script has."""
        parts = [re.sub(r"\W|^(?=\d)", "_", part) for part in path[:-3].split("/") if part != ".."]
        parts = [part + "_" * iskeyword(part) for part in parts]
        parts[0] += "_" * is_library(parts[0])
        module = ".".join(parts)
        while self.script_paths.setdefault(module, path) != path:
            module += "_"
        return module


def is_library(module: str) -> bool:
    root_name = module.partition(".")[0]
    return root_name == "numpy" or root_name in sys.stdlib_module_names


def _parse_arguments(arguments: str) -> tuple[str, bool]:
    """Return the path that `%run` names, and whether `-i` was given."""
    try:
        # A backslash is a Windows separator unless it escapes a space.
        tokens = shlex.split(re.sub(r"\\(?! )", "/", arguments[:500]), comments=True)
        option_pairs, operands = getopt.getopt(tokens, _IPYTHON_OPTIONS)
        options = dict(option_pairs)
        target = options["-m"].replace(".", "/") if "-m" in options else operands[0]
    except (ValueError, IndexError, getopt.GetoptError):
        raise UnusableSubmissionError(f"`%run {arguments[:60]}` has invalid arguments.") from None
    return target, "-i" in options
