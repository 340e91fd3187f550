"""Run a module one top-level statement at a time, skipping those that fail."""

import ast
import re
from collections.abc import Callable, Collection
from types import CodeType
from typing import Any, NamedTuple

from sandbox.runtime import error_messages
from sandbox.runtime.error_messages import (
    SkippedStatement,
    SourceIndex,
    format_location,
    truncate_text,
)
from sandbox.runtime.event_loop import get_event_loop
from sandbox.runtime.newer_syntax import mask_newer_syntax, split_statements
from sandbox.runtime.statements import (
    DEFINITIONS,
    compile_source,
    find_called_names,
    is_definitions_only,
    is_main_guard,
    iter_bindings,
    split_import,
)

_PARSE_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError)
_TIMEOUT_REASON = "it ran too long, kept asking for input or stopped the interpreter"
_DEFINITION_PATTERN = re.compile(r"^(?:def|class|async def)[ \t]++(\w++)", re.MULTILINE)
_BINDING_PATTERN = re.compile(
    r"\b(?:def|class|import|as)[ \t]++(\w++)|^(\w++)[ \t]*+=", re.MULTILINE
)


class FatalLoadError(Exception):
    """Nothing in this module can be used."""

    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


class LoadContext(NamedTuple):
    """State shared by the modules of one program."""

    sources: SourceIndex
    notes: list[str]
    skipped_statements: Collection[int]
    report_progress: Callable[[int], None]
    strict: bool


class CompiledStatement(NamedTuple):
    label: str
    node: ast.stmt
    code: CodeType


class InvalidSource(NamedTuple):
    """A notebook's cell, or one statement of it, that is not Python."""

    location: str
    source: str
    reason: str

    @property
    def bound_names(self) -> frozenset[str]:
        return frozenset(map("".join, _BINDING_PATTERN.findall(self.source)))


class StatementRunner:
    def __init__(
        self,
        context: LoadContext,
        module: str,
        namespace: dict[str, Any],
        required_names: list[str],
    ) -> None:
        self.context = context
        self.module = module
        self.namespace = namespace
        self.required_names = required_names
        self.definition_notes: list[str] = []  # about which definition counts
        self._callables: dict[str, Any] = {}  # the last callable value of each name
        self._rebinding_locations: dict[str, str] = {}  # where it became non-callable
        self._definition_locations: dict[str, list[str]] = {name: [] for name in required_names}

    def run_module(self, is_notebook: bool, first_index: int) -> None:
        # Compile everything first: a syntax error must stop a file before any of it has run.
        cells = self.context.sources.modules[self.module]
        statements = [
            statement for cell in cells for statement in self.compile_cell(*cell, is_notebook)
        ]
        for index, statement in enumerate(statements, first_index):
            if isinstance(statement, InvalidSource):
                self._skip_invalid_source(statement)
            elif index in self.context.skipped_statements:
                self._skip_statement(statement, _TIMEOUT_REASON, statement.node.lineno)
            elif not (
                is_main_guard(statement.node) and not getattr(statement.node, "orelse", None)
            ):
                if not is_definitions_only(statement.code):
                    self.context.report_progress(index)
                self._run_statement(statement)
        self._restore_functions(
            [statement.node for statement in statements if isinstance(statement, CompiledStatement)]
        )
        for name, locations in self._definition_locations.items():
            if len(locations) > 1 and name in self.namespace:
                count_text = "twice" if len(locations) == 2 else f"{len(locations)} times"
                self.definition_notes.append(
                    f"{name} is defined {count_text}. The last counts: {locations[-1]}."
                )

    def compile_cell(
        self, label: str, source: str, is_notebook: bool
    ) -> list[CompiledStatement | InvalidSource]:
        def reject_source(error: Exception, text: str, location: str) -> InvalidSource:
            line, problem = error_messages.describe_syntax_error(error, source)
            if self.context.strict or not is_notebook:
                raise FatalLoadError(f"{format_location(label, line)}: {problem}.", line)
            return InvalidSource(location, text, f"line {line} is not valid Python: {problem}")

        try:
            nodes = self._parse_statements(label, source)
        except _PARSE_ERRORS as error:
            return [reject_source(error, source, label)]
        statements: list[CompiledStatement | InvalidSource] = []
        for node in nodes:
            if isinstance(node, InvalidSource):
                statements.append(node)
                continue
            try:
                code = compile_source(node, label, allow_await=not self.context.strict)
                statements.append(CompiledStatement(label, node, code))
            except _PARSE_ERRORS as error:
                text = ast.get_source_segment(source, node) or ""
                statements.append(reject_source(error, text, format_location(label, node.lineno)))
        return statements

    def _parse_statements(self, label: str, source: str) -> list[ast.stmt | InvalidSource]:
        """A statement in a newer Python's syntax is `InvalidSource`; other errors are raised."""
        try:
            return list(ast.parse(source, label).body)
        except SyntaxError:
            if self.context.strict:
                raise
        masked_tree = ast.parse(mask_newer_syntax(source), label)
        nodes: list[ast.stmt | InvalidSource] = []
        for line_offset, text in split_statements(source, masked_tree):
            try:
                nodes += ast.increment_lineno(ast.parse(text, label), line_offset).body
            except SyntaxError as error:
                location = format_location(label, line_offset + (error.lineno or 1))
                nodes.append(
                    InvalidSource(location, text, error_messages.describe_newer_syntax(error))
                )
        return nodes

    def _run_statement(self, statement: CompiledStatement) -> None:
        try:
            # The result is a coroutine if the statement has a top-level await, and otherwise None.
            if coroutine := eval(statement.code, self.namespace):
                get_event_loop().run_until_complete(coroutine)
        except BaseException as error:
            if len(parts := split_import(statement.node)) > 1:
                for part in parts:
                    self._run_statement(
                        CompiledStatement(
                            statement.label, part, compile_source(part, statement.label)
                        )
                    )
                return
            frames = self.context.sources.get_frames(error)
            line = frames[-1][1] if frames else statement.node.lineno
            self._skip_statement(statement, error_messages.format_skip_reason(error), line, error)
        else:
            if (
                isinstance(statement.node, DEFINITIONS)
                and statement.node.name in self._definition_locations
            ):
                self._definition_locations[statement.node.name].append(
                    format_location(statement.label, statement.node.lineno)
                )
        for name in statement.code.co_names:
            if callable(value := self.namespace.get(name)):
                self._callables[name] = value
                self._rebinding_locations.pop(name, None)
            elif name in self._callables:
                self._rebinding_locations.setdefault(
                    name, format_location(statement.label, statement.node.lineno)
                )

    def _skip_statement(
        self, statement: CompiledStatement, reason: str, line: int, error: object = None
    ) -> None:
        sources = self.context.sources
        location = format_location(statement.label, statement.node.lineno)
        if self.context.strict:
            raise FatalLoadError(f"{location} failed because {reason}.", line)
        # The line of an import may hold other names, which were not skipped.
        is_import = isinstance(statement.node, ast.Import | ast.ImportFrom)
        text = (
            ast.unparse(statement.node)
            if is_import
            else sources.get_line(statement.label, statement.node.lineno)
        )
        excerpt = truncate_text(text.strip(), 60)
        self.context.notes.append(f"{location} (`{excerpt}`) was skipped because {reason}.")
        if isinstance(error, NameError):  # attribute a cascading failure to its root cause
            binding_statements = (
                skipped
                for skipped in reversed(sources.skipped[-100:])
                if error.name in skipped.names
            )
            if root_cause := next(binding_statements, None):
                cause_prefix = (
                    f"it needs {error.name}, and {root_cause.location} was skipped because "
                )
                reason = (
                    root_cause.reason
                    if root_cause.reason.startswith("it needs")
                    else cause_prefix + root_cause.reason
                )
        bindings = list(iter_bindings(statement.node))
        sources.skipped.append(
            SkippedStatement(location, reason, frozenset(name for name, _ in bindings), self.module)
        )
        for name, node in bindings:
            # An earlier definition never substitutes for one that did not run.
            is_previous_definition = self.namespace.get(name) is self._callables.get(name)
            if isinstance(node, DEFINITIONS) and is_previous_definition:
                self._unbind_name(name)

    def _skip_invalid_source(self, cell: InvalidSource) -> None:
        self.context.notes.append(f"{cell.location} was skipped because {cell.reason}.")
        self.context.sources.skipped.append(
            SkippedStatement(cell.location, cell.reason, cell.bound_names, self.module)
        )
        for name in _DEFINITION_PATTERN.findall(cell.source):
            if name in self.required_names:
                self._unbind_name(name)

    def _unbind_name(self, name: str) -> None:
        for table in (self.namespace, self._callables, self._rebinding_locations):
            table.pop(name, None)

    def _restore_functions(self, statements: list[ast.stmt]) -> None:
        """Undo `mse = mse(y, p)`, but not `table = table()` where the value is what gets used."""
        called_names = find_called_names(statements) if self._rebinding_locations else set()
        for name, location in self._rebinding_locations.items():
            if (
                name in self.required_names
                or name in called_names
                or self._is_called_elsewhere(name)
            ):
                self.namespace[name] = self._callables[name]
                self.definition_notes.append(
                    f"{location} reuses the name {name} for something that is not a function. "
                    "The function was kept."
                )

    def _is_called_elsewhere(self, name: str) -> bool:
        """Whether the graded file seems to call this name of a helper module."""
        cells = self.context.sources.modules[""] if self.module else []
        return any(f"{name}(" in source for _, source in cells)
