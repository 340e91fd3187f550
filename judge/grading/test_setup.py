"""What a test process is given besides a test: the reference's names and the test's own files."""

import ast
import contextlib
import itertools
import posixpath
import re
import symtable
import textwrap
from collections.abc import Iterator, Sequence

import msgspec
from msgspec import Struct

from judge.grading.runner import Runner
from judge.spec.model import SPEC_FILE, Challenge
from judge.submission import syntax
from sandbox.runtime.statements import DEFINITIONS, iter_bindings
from sandbox.wire.session_messages import DISPLAY_PACKAGES
from sandbox.wire.testing import ReferenceNames, TestSetup

HANDOUT_FILE = "test-record.json"
_DOCTEST_LINE = re.compile(r"^[ \t]*(?:>>>|\.\.\.) (.*)", re.MULTILINE)
_EXECUTION_CALL = re.compile(rb"\b(?:exec|eval)\b|(?<!re\.)\bcompile\(")
_DISPLAY_SETTING = re.compile(r"\b\w+\.(?:set_printoptions\(|set_option\(|options\.display\.)")


class HandoutRecord(Struct, frozen=True):
    """What the reference's run determined, for a handout, which has no reference."""

    names: ReferenceNames
    permissions: dict[str, tuple[list[str], bool]]  # see `TestRequest`; by case name


def read_handout_record(challenge: Challenge) -> HandoutRecord | None:
    if challenge.reference_file or HANDOUT_FILE not in challenge.files:
        return None
    with contextlib.suppress(msgspec.DecodeError):
        return msgspec.json.decode(challenge.files[HANDOUT_FILE], type=HandoutRecord)
    return None


def build_setup(runner: Runner, test_file: str, sources: Sequence[str] = ()) -> TestSetup:
    challenge = runner.challenge
    return TestSetup(
        challenge.spec.file.rpartition(".")[0],
        find_reference_names(runner),
        # Tests hold copies of the submission's values, and their expected values.
        2 * runner.memory_bytes + (256 << 20),
        {path: challenge.files[path] for path in find_test_files(challenge, test_file, sources)},
    )


def is_source_readable(challenge: Challenge, setup: TestSetup, in_process: bool) -> bool:
    """Whether the tests name the submitted file, and cannot execute it in their own process."""
    sources = [data for path, data in setup.files.items() if path.endswith(".py")]
    sources += [(case.test or "").encode(errors="replace") for case in challenge.spec.cases]
    file, code = challenge.spec.file, b"\n".join(sources)
    is_named = file.endswith(".py") and file.encode(errors="replace") in code
    return is_named and (in_process or not _EXECUTION_CALL.search(code))


def find_reference_names(runner: Runner) -> ReferenceNames:
    challenge = runner.challenge
    if record := read_handout_record(challenge):
        return record.names
    file = challenge.reference_file or challenge.starter_file
    cells = runner.build_author_program(file).cells if file else ()
    statements = [node for cell in cells for node in _parse_statements(cell.source)]
    imports: dict[str, str] = {}
    star_imports, defined_names, forwarded_names = [], set(), set()
    for statement in statements:
        for name, node in iter_bindings(statement):
            if not isinstance(node, ast.alias):
                defined_names.add(name)
            if isinstance(node, DEFINITIONS):
                forwarded_names.add(name)
    # An earlier test's imports are listed too, so that they outlast a restart of the process.
    test_statements = [
        node
        for case in challenge.spec.cases
        for node in _parse_statements(extract_code(case.test or ""))
    ]
    for statement in [*test_statements, *statements]:
        for name, single_import in _iterate_imports(statement):
            if name == "*":
                module = single_import.split()[1]
                if module.partition(".")[0] not in DISPLAY_PACKAGES:  # a stub has every name
                    star_imports.append(module)
            elif name not in defined_names:
                imports[name] = single_import
    function_globals, top_level_reads = _find_read_names(statements)
    forwarded_names |= function_globals | (top_level_reads - defined_names)
    return ReferenceNames(
        sorted(defined_names),
        sorted(forwarded_names - imports.keys()),
        imports,
        star_imports,
        bool(challenge.reference_file),
        [setting for cell in cells for setting in _find_display_settings(cell.source)],
    )


def _find_display_settings(source: str) -> list[str]:
    """Return the print options that a setup cell, which is one with imports, sets."""
    if not _DISPLAY_SETTING.search(source):
        return []
    statements = _parse_statements(source)
    if not any(isinstance(node, ast.Import | ast.ImportFrom) for node in statements):
        return []
    return list(filter(_DISPLAY_SETTING.match, map(ast.unparse, statements)))


def _parse_statements(source: str) -> list[ast.stmt]:
    with contextlib.suppress(syntax.SourceTooComplexError):
        if tree := syntax.parse_source(source):
            return tree.body
    return []


def _iterate_imports(statement: ast.AST) -> Iterator[tuple[str, str]]:
    """Yield each name that `statement` imports at the top level, with its own import."""
    if isinstance(statement, ast.Import):
        for alias in statement.names:
            yield alias.asname or alias.name.partition(".")[0], ast.unparse(ast.Import([alias]))
    elif isinstance(statement, ast.ImportFrom) and not statement.level:
        for alias in statement.names:
            yield alias.asname or alias.name, f"from {statement.module} import {ast.unparse(alias)}"
    elif isinstance(statement, ast.Try | ast.If | ast.With):
        for child in statement.body:
            yield from _iterate_imports(child)


def _find_read_names(statements: list[ast.stmt]) -> tuple[set[str], set[str]]:
    """Return the globals that functions use, and the names that top-level code reads."""
    function_globals: set[str] = set()
    top_level_reads: set[str] = set()
    for statement in statements:
        with contextlib.suppress(SyntaxError, RecursionError):
            table = symtable.symtable(ast.unparse(statement), "", "exec")
            top_level_reads.update(
                symbol.get_name() for symbol in table.get_symbols() if symbol.is_referenced()
            )
            scopes = table.get_children() if isinstance(statement, DEFINITIONS) else []
            while scopes:
                scope = scopes.pop()
                scopes += scope.get_children()
                function_globals.update(
                    symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global()
                )
    return function_globals, top_level_reads


def find_test_files(challenge: Challenge, test_file: str, sources: Sequence[str] = ()) -> list[str]:
    """Return `test_file`, its conftest.py files, and what they or `sources` import or name."""
    files = _get_available_files(challenge)
    parts = test_file.split("/")
    directories = ["/".join(parts[:depth]) for depth in range(len(parts))]

    def list_dependencies(source: str, directory: str) -> Iterator[str]:
        modules, strings = _find_mentions(source)
        for root, name in itertools.product([*directories, directory], sorted(modules)):
            stem = posixpath.join(root, *name.split("."))
            yield from (f"{stem}.py", f"{stem}/__init__.py")
        for path in files:
            if not path.endswith(".py") and not strings.isdisjoint(path.split("/")):
                yield path

    pending_paths = [path for source in sources for path in list_dependencies(source, "")]
    if test_file:
        pending_paths += [*(posixpath.join(name, "conftest.py") for name in directories), test_file]
    paths: dict[str, None] = {}
    while pending_paths:
        if (path := pending_paths.pop()) in files and path not in paths:
            paths[path] = None
            if path.endswith(".py"):
                source = files[path].decode(errors="replace")
                pending_paths += list_dependencies(source, posixpath.dirname(path))
    return list(paths)


def _get_available_files(challenge: Challenge) -> dict[str, bytes]:
    solutions = {SPEC_FILE, challenge.reference_file, challenge.starter_file, challenge.spec.file}
    return {
        path: content
        for path, content in challenge.files.items()
        if path not in solutions and not path.startswith("mistakes/")
    }


def extract_code(test: str) -> str:
    """Return the Python code of a `test`, which may be a doctest."""
    test = textwrap.dedent(test)
    return test if _parse_statements(test) else "\n".join(_DOCTEST_LINE.findall(test))


def _find_mentions(source: str) -> tuple[set[str], set[str]]:
    """Return the modules that `source` imports, with their packages, and its path components."""
    modules: set[str] = set()
    strings: set[str] = set()
    for node in ast.walk(ast.Module(_parse_statements(source.removeprefix("\ufeff")), [])):
        if isinstance(node, ast.Import | ast.ImportFrom):
            package = getattr(node, "module", None) or ""
            for alias in node.names:
                parts = f"{package}.{alias.name}".strip(".").split(".")
                modules.update(".".join(parts[: depth + 1]) for depth in range(len(parts)))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            strings.update(node.value.split("/"))
    return modules, strings
