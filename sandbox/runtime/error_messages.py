"""Explain exceptions and syntax errors with locations in the submission's source."""

import ast
import builtins
import errno
import re
import sys
from types import FrameType, ModuleType
from typing import Any, NamedTuple

from sandbox.runtime.statements import DEFINITIONS, is_main_guard, iter_bindings

_MAX_TEXT_LENGTH = 200
_MAX_FRAMES = 8
_IDENTIFIER = re.compile(r"(?<![\w.])[^\W\d]\w*")
_TYPOGRAPHIC_CHARACTERS = {
    "“”‘’„‚": "a typographic quote, as pasted from slides or a document. Retype it as \" or '",
    "−–—": "a typographic dash, as pasted from slides or a document. Retype it as -",
    "\xa0\u200b\u202f\ufeff": "an invisible character that is not a plain space. Retype the line",
}
_MARKUP_PREFIXES = {
    ">>>": "`>>>` is the interpreter's prompt. Remove it, and any `...`, from each line",
    "```": "``` marks code in a document and is not Python. Remove each such line",
}
_CONVENTIONAL_IMPORTS = {
    "np": "numpy as np",
    "pd": "pandas as pd",
    "plt": "matplotlib.pyplot as plt",
    "numpy": "numpy",
}
_PYTHON_VERSION = "Python {}.{}".format(*sys.version_info)
_NO_PROCESSES = "does not allow new processes"
_PROCESS_MODULES = ("multiprocessing.", "concurrent.futures.process.")
_PROCESS_CALL = re.compile(r"subprocess|fork(?:pty)?|posix_spawnp?|(?:spawn|exec)[lv]p?e?")
_TYPO_SIMILARITY = 0.8  # the minimum difflib ratio between a name and its suggested correction


class InputRequested(BaseException):
    """Raised by `input()`. It is not an `Exception`, so most retry loops do not catch it."""


class SkippedStatement(NamedTuple):
    location: str
    reason: str  # completes "was skipped because ..."
    names: frozenset[str]  # that it would have set
    module: str


class SourceIndex:
    """The loaded sources and their skipped statements. Sources are parsed only after an error."""

    def __init__(self, cells: list[tuple[str, str]]) -> None:
        self.modules = {"": cells}  # the graded file has the empty name
        self.skipped: list[SkippedStatement] = []
        self._lines: dict[str, list[list[str]]] = {}
        self._trees: dict[str, list[tuple[str, ast.stmt]]] = {}

    def get_line(self, label: str, line_number: int) -> str:
        if label not in self._lines:
            cells = [cell for cells in self.modules.values() for cell in cells]
            self._lines[label] = [source.split("\n") for name, source in cells if name == label]
        # Several cells may share a label, each padded with blank lines to its line offset.
        texts = (
            lines[line_number - 1] for lines in self._lines[label] if 0 < line_number <= len(lines)
        )
        return next(filter(None, texts), "")

    def get_frames(self, error: BaseException) -> list[tuple[FrameType, int]]:
        labels = {label for cells in self.modules.values() for label, _ in cells}
        frames, entry = [], error.__traceback__
        while entry:
            if entry.tb_frame.f_code.co_filename in labels:
                frames.append((entry.tb_frame, entry.tb_lineno or 0))
            entry = entry.tb_next
        return frames

    def describe_error(self, error: BaseException) -> tuple[str, str]:
        message = summarize_error(error)
        if not (frames := self.get_frames(error)):
            is_arity_error = isinstance(error, TypeError) and "positional argument" in message
            return (
                f"{message}. Check the parameters in its def line." if is_arity_error else message,
                "",
            )
        frame, line_number = frames[-1]
        line = self.get_line(frame.f_code.co_filename, line_number)
        if _is_process_refusal(error):
            cause = "Do the work in this process, with a loop or ThreadPoolExecutor."
        else:
            cause = self.find_cause(error) or _suggest_fix(error, message, frame, line)
        text = f"{message} ({format_location(frame.f_code.co_filename, line_number)})"
        return f"{text}. {cause}" if cause else text, self._format_traceback(frames) + message

    def _format_traceback(self, frames: list[tuple[FrameType, int]]) -> str:
        def format_frame(frame: FrameType, line_number: int) -> str:
            code = frame.f_code
            source = truncate_text(self.get_line(code.co_filename, line_number).strip())
            location = format_location(code.co_filename, line_number)
            return f"{location}, in {truncate_text(code.co_name)}\n    {source}\n"

        if len(frames) <= _MAX_FRAMES:
            return "".join(format_frame(*frame) for frame in frames)
        omission = f"[{len(frames) - 4} more calls]\n"
        return self._format_traceback(frames[:2]) + omission + self._format_traceback(frames[-2:])

    def find_cause(self, error: BaseException) -> str:
        """Return a sentence that attributes `error` to another line, or an empty string."""
        if not (frames := self.get_frames(error)):
            return ""
        frame, line_number = frames[-1]
        label = frame.f_code.co_filename
        module = next(name for name, cells in self.modules.items() if label in dict(cells))
        if isinstance(error, NameError) and error.name:
            return self.explain_missing_name(module, error.name)
        if isinstance(error, AttributeError) and error.name:
            owner = getattr(error.obj, "__name__", None)
            if isinstance(owner, str) and owner and owner in self.modules:
                return self.explain_missing_name(owner, error.name)
        line = self.get_line(label, line_number)
        identifiers = _IDENTIFIER.findall(line[:1000])
        if isinstance(error, TypeError):
            for name in identifiers:
                if f"{name}(" in line and (
                    cause := self._explain_shadowed_builtin(module, frame, name)
                ):
                    return cause
        referenced_names = [name for name in identifiers if name in frame.f_code.co_names]
        return next(
            filter(
                None, (self._explain_skipped_binding(module, name) for name in referenced_names)
            ),
            "",
        )

    def explain_missing_name(self, module: str, name: str) -> str:
        if cause := self._explain_skipped_binding(module, name):
            return cause
        for label, statement in self._get_statements(module):
            if is_main_guard(statement) and (node := dict(iter_bindings(statement)).get(name)):
                location = format_location(label, getattr(node, "lineno", 0))
                verb = "imported" if isinstance(node, ast.alias) else "defined"
                return (
                    f'{name} is {verb} only under `if __name__ == "__main__":` '
                    f"({location}), which is not run. Move it out."
                )
        return self._explain_skipped_binding(module, "*", subject=f"{name} may come")

    def explain_nested_definition(self, name: str) -> str:
        """Explain that the required function `name` is nested in a class or another function."""
        for label, outer_node in self._get_statements(""):
            if not isinstance(outer_node, DEFINITIONS):
                continue
            for inner_node in outer_node.body:
                if isinstance(inner_node, DEFINITIONS) and inner_node.name == name:
                    location = format_location(label, inner_node.lineno)
                    return (
                        f"{name} is defined inside {outer_node.name} ({location}). "
                        "Move it out, so that its def line is not indented."
                    )
        return ""

    def _explain_skipped_binding(self, module: str, name: str, subject: str = "") -> str:
        for skipped in reversed(self.skipped):
            if skipped.module == module and name in skipped.names:
                subject = subject or f"{name} comes"
                origin = f"{subject} from {skipped.location}"
                return f"{origin}, which was skipped because {skipped.reason}."
        return ""

    def _explain_shadowed_builtin(self, module: str, frame: FrameType, name: str) -> str:
        is_local = name in frame.f_code.co_varnames
        value = (frame.f_locals if is_local else frame.f_globals).get(name, len)
        if not hasattr(builtins, name) or (
            callable(value) and not _is_defined_in_module(value, frame)
        ):
            return ""
        location = ""
        for label, statement in self._get_statements(module):
            parts: Any = [statement]
            if is_local:
                contains_line = statement.lineno <= frame.f_lineno <= (statement.end_lineno or 0)
                contains_frame = contains_line and label == frame.f_code.co_filename
                parts = getattr(statement, "body", []) if contains_frame else []
            for part in [] if is_main_guard(statement) else parts:
                if node := dict(iter_bindings(part)).get(name):
                    location = format_location(label, getattr(node, "lineno", 0))
        return (
            location and f"{location} overwrote Python's built-in {name}. Use another name there."
        )

    def _get_statements(self, module: str) -> list[tuple[str, ast.stmt]]:
        if module not in self._trees:
            self._trees[module] = []
            for label, source in self.modules[module]:
                try:
                    self._trees[module] += [(label, node) for node in ast.parse(source).body]
                except (SyntaxError, ValueError, RecursionError, MemoryError):
                    continue
        return self._trees[module]


def _suggest_fix(error: BaseException, message: str, frame: FrameType, line: str) -> str:
    """Return advice for a common beginner's error, or an empty string."""
    if isinstance(error, NotImplementedError) and "NotImplementedError" in line:
        return "Replace that line with code that returns the answer."
    if isinstance(error, NameError) and error.name:
        return _suggest_name_fix(error.name, frame, line)
    if isinstance(error, AttributeError) and type(error.obj) is ModuleType:
        # Any other wording is the library's own advice.
        has_default_message = message.endswith(f"has no attribute '{error.name}'")
        return (
            _suggest_similar_name(error.name or "", list(vars(error.obj)))
            if has_default_message
            else ""
        )
    if isinstance(error, ModuleNotFoundError) and error.name:
        return f"{format_skip_reason(error)}."
    if isinstance(error, FileNotFoundError):
        return "Your data files are not here: work from the function's arguments."
    if isinstance(error, TypeError) and "^" in line and re.search(r"_xor'|for \^", message):
        return "A power is written **, not ^."
    return ""


def _suggest_name_fix(name: str, frame: FrameType, line: str) -> str:
    if f"{name}." in line and (name in _CONVENTIONAL_IMPORTS or name in sys.stdlib_module_names):
        return f"Add `import {_CONVENTIONAL_IMPORTS.get(name, name)}` at the top."
    if f"{name}(" in line and name in getattr(sys.modules.get("numpy"), "__dict__", ()):
        return f"Did you mean np.{name}?"
    return _suggest_similar_name(
        name, [*frame.f_code.co_varnames, *frame.f_globals, *vars(builtins)]
    )


def _suggest_similar_name(name: str, known_names: list[str]) -> str:
    candidates = [
        candidate
        for candidate in known_names
        if type(candidate) is str and candidate != name and candidate[:1] != "_"
    ]
    closest_name = find_closest_name(name[:100], candidates, _TYPO_SIMILARITY)
    return closest_name and f"Did you mean {truncate_text(closest_name)}?"


def _is_process_refusal(error: BaseException) -> bool:
    """Whether the sandbox refused a process, or the semaphore or socket that precedes one."""
    if not isinstance(error, OSError) or not (entry := error.__traceback__):
        return False
    while entry.tb_next:
        entry = entry.tb_next
    code, module = entry.tb_frame.f_code, str(entry.tb_frame.f_globals.get("__name__"))
    is_denied = error.errno == errno.EPERM and error.filename is None
    if is_denied and any(map(_PROCESS_CALL.fullmatch, (module, *code.co_names))):
        return True
    if module == "socket" and entry.tb_frame.f_back:  # multiprocessing.Pipe
        module = str(entry.tb_frame.f_back.f_globals.get("__name__"))
    # AsyncResult.get re-raises a worker's own exception.
    return f"{module}.".startswith(_PROCESS_MODULES) and code.co_name != "get"


def _is_defined_in_module(function: Any, frame: FrameType) -> bool:
    return getattr(function, "__globals__", None) is frame.f_globals


def format_location(label: str, line: int) -> str:
    return f"{label}, line {line}"


def truncate_text(text: str, max_length: int = _MAX_TEXT_LENGTH) -> str:
    return text if len(text) <= max_length else text[: max_length - 3] + "..."


def summarize_error(error: BaseException) -> str:
    """One line, such as "KeyError: 'a'"."""
    if isinstance(error, InputRequested):
        return "input() was called, but nobody is there to type: use the function's arguments"
    if isinstance(error, SystemExit):
        return "exit() was called: return the answer instead"
    if _is_process_refusal(error):
        return f"The sandbox {_NO_PROCESSES}"
    try:
        text = truncate_text(" ".join(str(error)[: 2 * _MAX_TEXT_LENGTH].split())).removesuffix(".")
    except BaseException:  # the learner's own __str__
        text = ""
    return truncate_text(type(error).__name__) + (text and f": {text}")


def format_skip_reason(error: BaseException) -> str:
    """Completes "... was skipped because"."""
    if isinstance(error, InputRequested):
        return "it waits for input()"
    if isinstance(error, SystemExit):
        return "it ends the program"
    if _is_process_refusal(error):
        return f"the sandbox {_NO_PROCESSES}"
    if isinstance(error, ModuleNotFoundError) and error.name:
        return f"{truncate_text(error.name)} is not available in this challenge"
    if isinstance(error, NameError) and error.name == "get_ipython":
        return "it works only in a notebook"
    return f"it raised {summarize_error(error)}"


def describe_syntax_error(error: Exception, source: str) -> tuple[int, str]:
    """Return the line number of the syntax error in `source`, and its explanation."""
    if not isinstance(error, SyntaxError):
        return 1, "Python cannot read code this large or this deeply nested"
    line_number = error.lineno or 1
    line = "".join(source.split("\n")[line_number - 1 : line_number])
    has_mixed_indentation = (
        isinstance(error, IndentationError) and "\n\t" in source and "\n " in source
    )
    if isinstance(error, TabError) or (has_mixed_indentation and "expected an" not in error.msg):
        return line_number, "the indentation mixes tabs and spaces. Indent every line with spaces"
    for characters, description in _TYPOGRAPHIC_CHARACTERS.items():
        for character in characters:
            is_reported = f"U+{ord(character):04X}" in error.msg
            if is_reported or (
                character in line and character in "“”‘’" and "unterminated" in error.msg
            ):
                return line_number, f"{character!r} is {description}"
    if explanation := _MARKUP_PREFIXES.get(line.lstrip()[:3]):
        return line_number, explanation
    if error.msg == "'return' outside function":
        return (
            line_number,
            "this return is outside the function. Indent it like the function's body",
        )
    excerpt = line.strip() and f" in `{truncate_text(line.strip(), 80)}`"
    problem = f"{type(error).__name__}: {truncate_text(error.msg).removesuffix('.')}{excerpt}"
    if error.msg == "invalid syntax" or error.msg.startswith("f-string"):
        problem += f". It is graded with {_PYTHON_VERSION}, which rejects any newer syntax"
    return line_number, problem


def describe_newer_syntax(error: SyntaxError) -> str:
    """Completes "... was skipped because"."""
    return (
        f"{_PYTHON_VERSION}, which grades it, cannot parse it "
        f"(SyntaxError: {truncate_text(error.msg)}). It may need a newer Python"
    )


def find_closest_name(target: str, names: list[str], min_similarity: float = 0.6) -> str:
    from difflib import get_close_matches

    normalized_names = {name.lower().replace("_", "")[:100]: name for name in names[:1000]}
    matches = get_close_matches(
        target.lower().replace("_", ""), list(normalized_names), 1, min_similarity
    )
    return normalized_names[matches[0]] if matches else ""
