"""Run a program as `__main__`, as `python FILE ARGV < stdin > stdout` would.

Runs share a child only if `judge.submission.process_state` finds that the program changes no state
beyond what each run resets here.
"""

import atexit
import builtins
import contextlib
import functools
import gc
import io
import os
import sys
import threading
from types import CodeType, ModuleType
from typing import Any, NoReturn

from sandbox.runtime.error_messages import describe_syntax_error, format_location
from sandbox.runtime.invocation import convert_exception
from sandbox.runtime.loader import BUILTIN_INPUT, LoadedProgram, SourceImporter
from sandbox.runtime.paths import PathResolver
from sandbox.wire import codec, messages, program_messages, protocol
from sandbox.wire.messages import CallMetadata
from sandbox.wire.program_messages import STDIN_PATH, ProgramInput, ProgramOutput, ProgramSource

# The originals of what a run replaces.
_EXIT_PROCESS, _SET_STACK_SIZE = os._exit, threading.stack_size
_RECURSION_LIMIT = sys.getrecursionlimit()
_ENTRY_MODULE = sys.modules["__main__"]  # referenced so that replacing it does not finalize it
_STDOUT_PATH = ".judge-stdout"
_BINARY_FLAG = getattr(os, "O_BINARY", 0)
# Windows cannot unlink an open file, and instead deletes it when it is closed.
_WINDOWS_FLAGS = _BINARY_FLAG | getattr(os, "O_TEMPORARY", 0)
_END_OF_INPUT_HINT = "The program reads more lines than the input has."


def handle_program(child: Any, request: bytes) -> tuple[int, list[Any]]:
    source, program_input = program_messages.decode_program_request(request)
    child.limit_memory(program_input.memory_bytes)
    child.seed = source.seed
    child.reseed_generators()
    return protocol.RESPONSE, ProgramRun(child, source, program_input).run_program()


class ProgramRun:
    def __init__(self, child: Any, source: ProgramSource, program_input: ProgramInput) -> None:
        self.child = child
        self.source = source
        self.input = program_input
        self.directory = os.getcwd()
        self.notes: list[str] = []
        self.exit_status = 0
        self.exception_name = ""
        self.metadata: CallMetadata | None = None

    def run_program(self) -> list[Any]:
        """Return the chunks of the response."""
        self.redirect_streams()
        namespace = self.prepare_interpreter()
        threading.excepthook = self.record_thread_exception
        try:
            # A syntax error in any cell stops the program before it starts.
            for code in [compile_cell(*cell) for cell in self.source.cells]:
                exec(code, namespace)
        except SystemExit as error:
            self.record_exit(error.code)
        except MemoryError as error:
            namespace.clear()
            self.record_exception(error)
            value_chunks = codec.encode_chunks(convert_exception(error))
            return messages.encode_call_response(value_chunks, self.metadata)
        except BaseException as error:
            self.record_exception(error)
            self.exit_status = 1
        self.finalize_interpreter(namespace)
        return self.build_response()

    def redirect_streams(self) -> None:
        """Use regular files, so that neither stream can block and `os.fstat(0)` gives a size."""
        stdin = self.input.stdin
        stdin_fd = _open_unlinked(
            STDIN_PATH, os.O_RDONLY if stdin is None else os.O_CREAT | os.O_RDWR
        )
        if stdin:
            os.write(stdin_fd, stdin)
            os.lseek(stdin_fd, 0, os.SEEK_SET)
        if stdin_fd:  # 0 if the previous run closed that descriptor
            os.dup2(stdin_fd, 0)
            os.close(stdin_fd)
        self.stdout_fd = _open_unlinked(_STDOUT_PATH, os.O_CREAT | os.O_RDWR | os.O_APPEND)
        os.dup2(self.stdout_fd, 1)
        stdin_stream = io.BufferedReader(io.FileIO(0, closefd=False))
        stdin_stream.raw.name = "<stdin>"
        stdout_stream = io.BufferedWriter(io.FileIO(1, "w", closefd=False))
        self.stdout = io.TextIOWrapper(stdout_stream, "utf-8", "surrogateescape", "\n")
        streams = {
            "stdin": io.TextIOWrapper(stdin_stream, "utf-8", "surrogateescape", "\n"),
            "stdout": self.stdout,
        }
        for name, stream in streams.items():
            setattr(sys, name, stream)
            setattr(sys, f"__{name}__", stream)

    def prepare_interpreter(self) -> dict[str, Any]:
        """Return the namespace of `__main__`."""
        module = ModuleType("__main__")
        module.__file__ = self.source.file
        sys.modules["__main__"] = module
        sys.setrecursionlimit(_RECURSION_LIMIT)
        sys.argv = [self.source.file, *self.input.argv]
        atexit._clear()
        builtins.input = BUILTIN_INPUT if self.input.prints_prompts else _read_line
        os._exit = self.exit_immediately
        threading.stack_size = self.limit_stack_size
        if self.source.helpers:
            sys.meta_path.append(_HelperImporter(self.source.helpers))
        if self.input.has_data:
            text = "\n".join(source for _, source in self.source.cells)
            PathResolver(self.notes).install_wrappers(text)
        return vars(module)

    def limit_stack_size(self, size: int = 0, /) -> int:
        """A stack counts as memory even while unused, and programs request up to 512 MB."""
        return _SET_STACK_SIZE(min(size, self.input.memory_bytes >> 20 << 18))

    def exit_immediately(self, status: int) -> NoReturn:
        """Replace `os._exit`, which would end the process without a response."""
        self.record_exit(status)
        self.child.send_frame(protocol.RESPONSE, self.build_response())
        self.child.read_bytes(1)  # blocks until the supervisor kills this process
        _EXIT_PROCESS(status)

    def record_exit(self, code: object) -> None:
        if code is None or isinstance(code, int):
            self.exit_status = (code or 0) & 0xFF
        else:
            self.exit_status = 1
            print(code, file=self.child.output)

    def record_thread_exception(self, arguments: Any) -> None:
        """Keep the cause for the message. Only the main thread determines the exit status."""
        if not isinstance(arguments.exc_value, SystemExit):
            self.metadata = self.metadata or self.describe_exception(arguments.exc_value)

    def record_exception(self, error: BaseException) -> None:
        self.exception_name = type(error).__name__
        self.metadata = self.describe_exception(error)

    def describe_exception(self, error: BaseException) -> CallMetadata:
        if isinstance(error, InvalidSourceError):
            return CallMetadata(str(error), line=error.line)
        program = LoadedProgram(self.source.cells)
        for name, source in self.source.helpers.items():
            program.sources.modules[name] = [(_get_helper_label(name), source)]
        message, traceback = program.describe_error(error)
        if isinstance(error, EOFError):
            message = f"{message.rstrip('.')}. {_END_OF_INPUT_HINT}"
        return CallMetadata(message, traceback, program.get_error_line(error))

    def finalize_interpreter(self, namespace: dict[str, Any]) -> None:
        """Do what Python does at exit: join threads, run exit handlers and flush open files."""
        if threading.active_count() > 1:
            threading._shutdown()  # type: ignore[attr-defined]
        atexit._run_exitfuncs()
        for stream in (sys.stdout, self.stdout):
            with contextlib.suppress(Exception):  # closed, replaced or over the file size limit
                stream.flush()
        sys.stdout = self.stdout
        if self.input.output_paths:  # the collector may close a file before its buffer is flushed
            for value in gc.get_objects():
                if isinstance(value, io.IOBase):
                    with contextlib.suppress(Exception):
                        value.flush()
        namespace.clear()
        gc.collect()
        with contextlib.suppress(Exception):
            self.stdout.flush()  # what finalizers printed

    def build_response(self) -> list[Any]:
        size = self.input.max_output_bytes + 1
        files = {}
        for path in self.input.output_paths:
            with contextlib.suppress(OSError):
                descriptor = os.open(os.path.join(self.directory, path), os.O_RDONLY | _BINARY_FLAG)
                files[path] = _read_file(descriptor, size)
        stdout = _read_file(self.stdout_fd, size)
        output = ProgramOutput(self.exit_status, self.exception_name, stdout, files, self.notes)
        return messages.encode_call_response(codec.encode_chunks(tuple(output)), self.metadata)


class InvalidSourceError(SyntaxError):
    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


@functools.cache
def compile_cell(label: str, source: str) -> CodeType:
    try:
        return compile(source, label, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError) as error:
        line, explanation = describe_syntax_error(error, source)
        raise InvalidSourceError(f"{format_location(label, line)}: {explanation}.", line) from None


class _HelperImporter(SourceImporter):
    """Unlike the loader's importer, this skips no statement."""

    def exec_module(self, module: ModuleType) -> None:
        module.__file__ = label = _get_helper_label(module.__name__)
        exec(compile_cell(label, self._sources.get(module.__name__, "")), vars(module))


def _get_helper_label(name: str) -> str:
    return name.replace(".", "/") + ".py"


def _open_unlinked(path: str, flags: int) -> int:
    descriptor = os.open(path, flags | _WINDOWS_FLAGS, 0o600)
    if not _WINDOWS_FLAGS:
        os.unlink(path)
    return descriptor


def _read_file(descriptor: int, max_bytes: int) -> bytes:
    size = os.lseek(descriptor, 0, os.SEEK_END)
    os.lseek(descriptor, 0, os.SEEK_SET)
    content = os.read(descriptor, min(size, max_bytes))
    os.close(descriptor)
    return content


def _read_line(prompt: object = "", /) -> str:
    """`input()` without the prompt."""
    if line := sys.stdin.readline():
        return line.removesuffix("\n")
    raise EOFError("EOF when reading a line")
