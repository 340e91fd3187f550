"""Run top-level code as Jupyter does, pausing wherever the host wants to read its state."""

import ast
import builtins
import linecache
import random
import re
import sys
from collections.abc import Callable, Iterable
from inspect import CO_COROUTINE
from types import ModuleType
from typing import Any, NamedTuple

import numpy

from sandbox.runtime import loader
from sandbox.runtime.drawn_figures import FigureRecorder
from sandbox.runtime.error_messages import (
    find_closest_name,
    format_location,
    format_skip_reason,
    truncate_text,
)
from sandbox.runtime.event_loop import get_event_loop
from sandbox.runtime.injection import GETTER_NAME, InjectionRewriter
from sandbox.runtime.paths import PathResolver
from sandbox.runtime.removed_apis import restore_removed_apis
from sandbox.runtime.statements import (
    DEFINITIONS,
    compile_source,
    is_definitions_only,
    iter_bindings,
    split_import,
)
from sandbox.runtime.stepwise import (
    CompiledStatement,
    InvalidSource,
    LoadContext,
    StatementRunner,
)
from sandbox.runtime.stub_modules import DataModuleFinder, Stub, StubImporter
from sandbox.wire.session_messages import CellFailure, FailureVerdict, OpenRequest, Position

_MAX_FAILURES = 200
_MIN_NAME_SIMILARITY = 0.8
_IMPORTS = (ast.Import, ast.ImportFrom)
# The start of a statement that sets a library's option, which another release may not have.
_OPTION_SETTING = re.compile(
    r"\w+\.(?:(?:style\.)?use\(|rc\(|rcParams\b|options\.|set_(?:option|printoptions|style)\("
    r"|simplefilter\(|filterwarnings\()"
)


class _Statement(NamedTuple):
    position: Position
    content: CompiledStatement | InvalidSource


class _RootCause(NamedTuple):
    failure_index: int
    description: str
    verdict: FailureVerdict
    is_import: bool


class Session(loader.LoadedProgram):
    """Raises FatalLoadError if the program is a script with a syntax error."""

    def __init__(
        self,
        request: OpenRequest,
        report_progress: Callable[[int], None],
        get_injected_value: Callable[[str], Any],
    ) -> None:
        super().__init__(request.cells)
        self.failures: list[CellFailure] = []
        self.figures = FigureRecorder(request.figure_ranges)
        self.is_strict = request.is_strict
        self._request = request
        self._tracker = loader.ProgressTracker(report_progress)
        self._context = LoadContext(
            self.sources,
            self.notes,
            request.skipped_statements,
            self._tracker.report_progress,
            strict=False,
        )
        self._next_index = 0
        self._stopped_cell = -1
        self._last_output: Any = None
        self._pending_seeds = sorted(request.question_seeds, key=lambda item: item[0])
        self._unset_names: dict[str, _RootCause] = {}  # that failed code would have set
        self._create_environment()
        self.namespace[GETTER_NAME] = get_injected_value
        self.namespace.update((name, get_injected_value(name)) for name in request.injections)
        self._statements = self._compile_cells()
        _seed_generators(request.seed)
        self._random_state = random.getstate(), numpy.random.get_state()

    def _create_environment(self) -> None:
        request = self._request
        self.namespace = loader.create_namespace(request.cells[0][0] if request.cells else "")
        self.namespace.update(display=self._display_values, get_ipython=Stub())
        if request.is_main:
            self._original_main = sys.modules["__main__"]
            sys.modules["__main__"] = sys.modules[loader.MODULE_NAME]
            self.namespace["__name__"] = "__main__"
        sys.argv = [self.namespace["__file__"]]
        builtins.input = self._tracker.reject_input
        importers: list[Any] = [
            DataModuleFinder(),
            loader.HelperImporter(request.helpers, self._context, self._tracker),
            StubImporter(self._display_values),
        ]
        sys.meta_path += importers
        sources = [*(source for _, source in request.cells), *request.helpers.values()]
        PathResolver(self.notes).install_wrappers("\n".join(sources))
        for label, source in request.cells:  # for inspect.getsource
            linecache.cache[label] = (len(source), None, source.splitlines(True), label)
        if request.is_notebook:
            restore_removed_apis()
        self.figures.attach_to_pyplot()

    def _display_values(self, *values: object, **_: object) -> None:
        """Top-level output is never shown, so formatting it would only cost time."""
        if not self._tracker.is_loading:
            print(*values, sep="\n")
        for value in values:
            self.figures.record_figure(value)

    def _compile_cells(self) -> list[_Statement]:
        compiler = StatementRunner(self._context, "", self.namespace, [])
        statements = []
        for cell_index, (label, source) in enumerate(self._request.cells):
            line = 1
            for content in compiler.compile_cell(label, source, self._request.is_notebook):
                line = content.node.lineno if isinstance(content, CompiledStatement) else line
                statements.append(_Statement((cell_index, line), content))
        return self._inject_values(statements) if self._request.injections else statements

    def _inject_values(self, statements: list[_Statement]) -> list[_Statement]:
        compiled = {
            index: content
            for index, (_, content) in enumerate(statements)
            if isinstance(content, CompiledStatement)
        }
        nodes = [content.node for content in compiled.values()]
        rewriter = InjectionRewriter(self._request.injections, nodes, self._request.starter_cells)
        for index, content in compiled.items():
            code = compile_source(rewriter.rewrite_statement(content.node), content.label, True)
            statements[index] = statements[index]._replace(content=content._replace(code=code))
        return statements

    def run_until(self, position: Position) -> None:
        """Run the statements up to `position`. Cases since the last call consume no randomness."""
        random.setstate(self._random_state[0])
        numpy.random.set_state(self._random_state[1])
        self._tracker.is_loading = True
        statements = self._statements
        while (index := self._next_index) < len(statements):
            if statements[index].position > position:
                break
            self._next_index += 1
            self._run_statement(index)
            cell_index = statements[index].position[0]
            if self._request.cell_modes[cell_index] != "script" and self._is_last_in_cell(index):
                self.figures.close_figures()
        self._tracker.is_loading = False
        self._random_state = random.getstate(), numpy.random.get_state()

    def _is_last_in_cell(self, index: int) -> bool:
        return len({item.position[0] for item in self._statements[index : index + 2]}) > 1 or (
            index + 1 == len(self._statements)
        )

    def _run_statement(self, index: int) -> None:
        position, content = self._statements[index]
        while self._pending_seeds and self._pending_seeds[0][0] < position:
            _seed_generators(self._pending_seeds.pop(0)[1])
        if index == 0 or self._is_last_in_cell(index - 1):
            self._apply_cell_seed()
        if position[0] == self._stopped_cell and not self._is_needed_by_calls(content):
            return
        self.figures.position = position
        if isinstance(content, InvalidSource):
            self._record_failure(index, "error", content.reason)
        elif index in self._request.skipped_statements:
            self._record_failure(index, *self._request.skipped_statements[index])
        else:
            if not is_definitions_only(content.code):
                self._tracker.report_progress(index)
            self._execute_code(index, content)
            self.figures.record_open_figures()

    def _apply_cell_seed(self) -> None:
        if (seed := self._request.cell_seed) is None:
            return
        if variable := self._request.seed_variable:
            self.namespace[variable] = seed
        else:
            _seed_generators(seed)

    def _is_needed_by_calls(self, content: CompiledStatement | InvalidSource) -> bool:
        """A called function keeps its score although earlier code in its cell failed."""
        return (
            bool(self._request.functions)
            and isinstance(content, CompiledStatement)
            and isinstance(content.node, (*DEFINITIONS, *_IMPORTS))
        )

    def _execute_code(self, index: int, statement: CompiledStatement) -> None:
        label, node, code = statement
        try:
            if code.co_flags & CO_COROUTINE:  # it has a top-level await
                get_event_loop().run_until_complete(eval(code, self.namespace))
            elif isinstance(node, ast.Expr) and self._has_cell_output(index):
                expression = compile(ast.Expression(node.value), label, "eval", dont_inherit=True)
                self._store_output(eval(expression, self.namespace))
            else:
                exec(code, self.namespace)
        except BaseException as error:
            if len(parts := split_import(node)) > 1:
                for part in parts:
                    self._execute_code(
                        index, CompiledStatement(label, part, compile_source(part, label))
                    )
            elif not (isinstance(error, SystemExit) and not error.code):
                verdict: FailureVerdict = "memory" if isinstance(error, MemoryError) else "error"
                self._record_failure(index, verdict, self._explain_error(error), node, error)
            return
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Name):
            self.figures.record_figure(self.namespace.get(node.value.id))
        if self._unset_names:
            self._mark_names_as_set(node)
        for name in self._request.functions:
            if callable(function := self.namespace.get(name)):  # it outlives `mse = mse(y, p)`
                self.functions[name] = function

    def _has_cell_output(self, index: int) -> bool:
        cell_index = self._statements[index].position[0]
        return self._request.cell_modes[cell_index] == "notebook" and self._is_last_in_cell(index)

    def _store_output(self, value: Any) -> None:
        """As in IPython, `_` is the last cell's value unless the program has assigned to it."""
        if value is not None and self.namespace.get("_", self._last_output) is self._last_output:
            self.namespace["_"] = self._last_output = value

    def _mark_names_as_set(self, node: ast.stmt) -> None:
        for name, binding in iter_bindings(node):
            if not isinstance(binding, ast.Subscript):
                self._unset_names.pop(name, None)

    def _explain_error(self, error: BaseException) -> str:
        if isinstance(error, MemoryError):
            return f"it needed more than the memory limit of {self._request.memory_bytes >> 20} MB"
        reason = format_skip_reason(error)
        if isinstance(error, NameError) and (name := self.find_similar_name(error.name or "")):
            return f"{reason} (did you mean {name}?)"
        return reason

    def _record_failure(
        self,
        index: int,
        verdict: FailureVerdict,
        reason: str,
        node: ast.stmt | None = None,
        error: BaseException | None = None,
    ) -> None:
        (cell_index, line), content = self._statements[index]
        label, mode = self._request.cells[cell_index][0], self._request.cell_modes[cell_index]
        if mode in ("test", "graded test"):
            if mode == "graded test" and not isinstance(node, _IMPORTS):
                self._stopped_cell = cell_index
            return
        if isinstance(content, InvalidSource):
            names, used_names = set(content.bound_names), []
            location, message = content.location, f"{content.location} did not run because"
        else:
            node = node or content.node
            names = {name for name, _ in iter_bindings(node)}
            used_names = [child.id for child in ast.walk(node) if isinstance(child, ast.Name)]
            frames = self.sources.get_frames(error) if error else []
            location = format_location(label, frames[0][1] if frames else line)
            excerpt = self.sources.get_line(label, frames[0][1] if frames else line)
            message = f"{location} (`{truncate_text(excerpt.strip(), 60)}`) failed because"
        if isinstance(error, NameError):
            used_names = [error.name or ""]
        cause = self.find_root_cause(used_names) if error and verdict == "error" else None
        # A package or an option that is missing here was present for the learner.
        is_import = isinstance(node, _IMPORTS)
        uses_missing_package = cause and cause.is_import and isinstance(error, NameError)
        sets_option = _OPTION_SETTING.match(self.sources.get_line(label, line))
        if mode == "notebook" and node and not (is_import or uses_missing_package or sets_option):
            self._stopped_cell = cell_index
            names.update(self._find_later_bindings(index))
        message = "" if cause else f"{message} {reason}."
        description = message if self._request.quotes_causes else f"{location} failed."
        cause = cause or _RootCause(len(self.failures), description, verdict, is_import)
        self._unset_names.update(dict.fromkeys(names, cause))
        for name in names.intersection(self.functions):
            if isinstance(content, InvalidSource) or isinstance(node, DEFINITIONS):
                del self.functions[name]  # an earlier definition is no substitute
        if len(self.failures) < _MAX_FAILURES:
            self.failures.append(
                CellFailure(cell_index, line, message, cause.failure_index, sorted(names)[:100])
            )

    def _find_later_bindings(self, index: int) -> Iterable[str]:
        while not self._is_last_in_cell(index):
            index += 1
            if isinstance(content := self._statements[index].content, CompiledStatement):
                yield from (name for name, _ in iter_bindings(content.node))

    def find_root_cause(self, names: Iterable[str]) -> _RootCause | None:
        """Return the failure that kept one of `names` from being set."""
        return next((self._unset_names[name] for name in names if name in self._unset_names), None)

    def find_similar_name(self, name: str, excluded_names: Iterable[str] = ()) -> str:
        excluded = {name, "display", "get_ipython", *excluded_names}
        candidates = [
            candidate
            for candidate, value in self.namespace.items()
            if type(candidate) is str and candidate not in excluded and candidate[:1] != "_"
            if not isinstance(value, ModuleType)
        ]
        return truncate_text(find_closest_name(name[:100], candidates, _MIN_NAME_SIMILARITY))

    def explain_missing_name(self, name: str) -> tuple[FailureVerdict, str] | None:
        """Return why the variable or function `name` has no value, or None if it has one."""
        is_function = name in self._request.functions
        has_value = name in self.functions or (
            not is_function and self.namespace.get(name, Ellipsis) is not Ellipsis
        )
        if (cause := self.find_root_cause([name])) and (self.is_strict or not has_value):
            return cause.verdict, f"{name} was not set: {cause.description}"
        if has_value:
            return None
        if self.namespace.get(name) is Ellipsis:
            return "error", f"{name} is still `...`. Replace the placeholder with your answer."
        if name in self.namespace:
            type_name = truncate_text(type(self.namespace[name]).__name__)
            return "error", f"{name} is not a function: it is of type {type_name}."
        return "error", f"{name} is not defined."


def _seed_generators(seed: int) -> None:
    random.seed(seed)
    numpy.random.seed(seed)
