"""Load a program so that errors in unrelated top-level code do not affect its functions.

This runs in a fresh fork for every submission. A file with only imports and definitions is
compiled and executed as a unit. Any other goes through `stepwise`.
"""

import builtins
import os
import re
import site
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType
from typing import Any

from sandbox.runtime.error_messages import InputRequested, SourceIndex, find_closest_name
from sandbox.runtime.statements import compile_source, find_final_guard_line, is_definitions_only
from sandbox.runtime.stepwise import FatalLoadError, LoadContext, StatementRunner

MODULE_NAME = "__submission__"
BUILTIN_INPUT = input  # read before this module replaces it
_MAX_NOTES = 50
_MAX_PROMPTS = 100  # per statement; more implies an infinite loop that catches every exception
_INDICES_PER_MODULE = 1_000_000  # so that a statement's index never depends on what was skipped

# The interpreter starts with -S, so it lacks the builtins exit, quit, help, copyright and so on.
site.setquit()
site.sethelper()
site.setcopyright()


class LoadedProgram:
    """A program after loading. `problems` says why a required function is not in `functions`."""

    def __init__(self, cells: list[tuple[str, str]]) -> None:
        self.sources = SourceIndex(cells)
        self.namespace: dict[str, Any] = {}  # the program's globals
        self.notes: list[str] = []
        self.failure = ""
        self.line = 0  # of the failure
        self.functions: dict[str, Callable[..., Any]] = {}
        self.problems: dict[str, str] = {}
        self.misnamed: dict[str, str] = {}

    def describe_error(self, error: BaseException) -> tuple[str, str]:
        """A one-line message with the cause, and a traceback of the learner's own lines."""
        return self.sources.describe_error(error)

    def get_error_line(self, error: BaseException) -> int:
        frames = self.sources.get_frames(error)
        return frames[-1][1] if frames else 0


def load_program(
    cells: list[tuple[str, str]],
    is_notebook: bool,
    helpers: dict[str, str],
    functions: list[str],
    skipped_statements: list[int],
    report_progress: Callable[[int], None],
    strict: bool = False,
) -> LoadedProgram:
    """Call `report_progress(index)` before each statement that may be slow.

    The statements whose indices are in `skipped_statements` are not executed.
    """
    program = LoadedProgram(cells)
    builtins.input = _reject_input
    namespace = None if is_notebook or helpers or len(cells) != 1 else _execute_module(*cells[0])
    if namespace is None:
        namespace = create_namespace(cells[0][0] if cells else "")
        _execute_statements(
            program,
            namespace,
            is_notebook,
            helpers,
            functions,
            skipped_statements,
            report_progress,
            strict,
        )
    program.namespace = namespace
    for name in () if program.failure else functions:
        if callable(function := namespace.get(name)):
            program.functions[name] = function
        else:
            _explain_missing_function(program, namespace, name, functions)
    return program


def create_namespace(file: str) -> dict[str, Any]:
    # dataclasses and pickle look a class's module up by its name.
    module = sys.modules[MODULE_NAME] = ModuleType(MODULE_NAME)
    module.__file__ = file
    namespace = vars(module)
    namespace["display"] = _display_values
    return namespace


def _execute_module(label: str, source: str) -> dict[str, Any] | None:
    """Return the namespace of a definitions-only module, or else None without side effects."""
    try:
        code = compile_source(source, label)
        guard_line = find_final_guard_line(source)
        if not is_definitions_only(code, guard_line):
            return None
        namespace = create_namespace(label)
        exec(code, namespace)
    except Exception:
        return None
    for constant in code.co_consts:
        # From Python 3.14, a function's annotations are a code object of their own.
        is_definition = type(constant) is CodeType and constant.co_name != "__annotate__"
        was_executed = is_definition and not (guard_line and constant.co_firstlineno >= guard_line)
        if (
            was_executed
            and getattr(namespace.get(constant.co_name), "__code__", None) is not constant
        ):
            return None  # defined twice, or its name was reused
    return namespace


def _execute_statements(
    program: LoadedProgram,
    namespace: dict[str, Any],
    is_notebook: bool,
    helpers: dict[str, str],
    functions: list[str],
    skipped_statements: list[int],
    report_progress: Callable[[int], None],
    strict: bool,
) -> None:
    tracker = ProgressTracker(report_progress)
    context = LoadContext(program.sources, [], skipped_statements, tracker.report_progress, strict)
    main_runner = StatementRunner(context, "", namespace, functions)
    builtins.input = tracker.reject_input
    if helpers:
        sys.meta_path.append(HelperImporter(helpers, context, tracker))
    try:
        main_runner.run_module(is_notebook, 0)
        # Load helpers imported inside functions now, while a slow statement can still be skipped.
        for name in _find_imported_helpers(program.sources.modules[""], helpers):
            with suppress(ImportError):
                import_module(name)
    except FatalLoadError as error:
        program.failure, program.line = str(error), error.line
    tracker.is_loading = False
    notes = main_runner.definition_notes + context.notes
    program.notes = notes[:_MAX_NOTES]
    if len(notes) > _MAX_NOTES:
        program.notes.append(f"{len(notes) - _MAX_NOTES} more statements were skipped.")


def _find_imported_helpers(cells: list[tuple[str, str]], helpers: dict[str, str]) -> list[str]:
    lines = [line for _, source in cells if helpers for line in source.split("\n")]
    identifiers = {
        identifier for line in lines if "import " in line for identifier in re.split(r"\W", line)
    }
    return [name for name in helpers if identifiers.issuperset(name.split("."))]


def _explain_missing_function(
    program: LoadedProgram, namespace: dict[str, Any], name: str, required_names: list[str]
) -> None:
    defined_names = [
        other_name
        for other_name, value in namespace.items()
        if callable(value) and getattr(value, "__module__", "") == MODULE_NAME
        if other_name not in required_names
    ]
    if cause := program.sources.explain_missing_name("", name):
        problem = cause
    elif name in namespace:
        problem = f"{name} is not a function: it is of type {type(namespace[name]).__name__}."
    elif nesting_problem := program.sources.explain_nested_definition(name):
        problem = nesting_problem
    elif closest_name := find_closest_name(name, defined_names):
        program.misnamed[name] = closest_name
        problem = (
            f"There is no function named {name}, but there is {closest_name}. Rename it to {name}."
        )
    else:
        defined_summary = (
            f" The file defines {', '.join(defined_names[:5])}." if defined_names else ""
        )
        problem = (
            f"There is no function named {name} at the top level of the file.{defined_summary}"
        )
    program.problems[name] = problem[:1000]


def _reject_input(prompt: object = "") -> str:
    raise InputRequested


def _display_values(*values: object, **_: object) -> None:
    """Notebooks have this without an import, so functions that were written there may call it."""
    print(*values, sep="\n")


class ProgressTracker:
    """Tracks the index of the running top-level statement while the program loads."""

    def __init__(self, report_progress: Callable[[int], None]) -> None:
        self._send_progress = report_progress
        self._prompt_count = 0
        self.statement_index: int | None = None
        self.is_loading = True

    def report_progress(self, statement_index: int) -> None:
        if self.is_loading:
            self.statement_index, self._prompt_count = statement_index, 0
            self._send_progress(statement_index)

    def reject_input(self, prompt: object = "") -> str:
        self._prompt_count += 1
        if self.is_loading and self._prompt_count > _MAX_PROMPTS:
            os._exit(1)  # the host starts a new child, which skips this statement
        raise InputRequested


class SourceImporter:
    """Finds the learner's modules in memory. It is the last finder, after libraries."""

    def __init__(self, sources: dict[str, str]) -> None:
        self._sources = sources

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        is_package = any(other_name.startswith(f"{name}.") for other_name in self._sources)
        if path or not (is_package or name in self._sources):  # a path: it is a library's package
            return None
        return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None


class HelperImporter(SourceImporter):
    """Executes a module statement by statement, as the main file is."""

    def __init__(
        self, sources: dict[str, str], context: LoadContext, tracker: ProgressTracker
    ) -> None:
        super().__init__(sources)
        self._context = context
        self._tracker = tracker

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        if name not in self._sources:  # a directory with no __init__.py
            return
        module.__file__ = label = name.replace(".", "/") + ".py"
        self._context.sources.modules[name] = [(label, self._sources[name])]
        first_index = (sorted(self._sources).index(name) + 1) * _INDICES_PER_MODULE
        importing_statement = self._tracker.statement_index
        helper_runner = StatementRunner(self._context, name, vars(module), [])
        try:
            helper_runner.run_module(False, first_index)
        except FatalLoadError as error:
            raise ImportError(str(error)) from None
        self._context.notes.extend(helper_runner.definition_notes)
        if importing_statement is not None and importing_statement != self._tracker.statement_index:
            self._tracker.report_progress(importing_statement)
