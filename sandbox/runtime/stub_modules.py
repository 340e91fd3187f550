"""Importers for a session: modules among the data files, and stubs of notebook-only packages."""

import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from sandbox.wire.session_messages import STUBBED_PACKAGES

_DISPLAY_NAMES = ("display", "clear_output", "HTML", "Image", "Latex", "Markdown", "Math")
_MAX_UPLOAD_BYTES = 20 << 20


class Stub:
    """Accepts any call or attribute access, and does nothing."""

    def __call__(self, *args: Any, **kwargs: Any) -> Self:
        return self

    def __getattr__(self, name: str) -> Self:
        if name.startswith("_"):
            raise AttributeError(name)
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def __iter__(self) -> Iterator[Any]:
        return iter(())


class _ProgressBar(Stub):
    def __init__(self, iterable: Iterable[Any] = (), *args: Any, **kwargs: Any) -> None:
        self._iterable = iterable

    def __iter__(self) -> Iterator[Any]:
        return iter(self._iterable)


class _ColabFiles(Stub):
    def upload(self) -> dict[str, bytes]:
        """Return the data files, as if the learner had selected them."""
        return {
            path.name: path.read_bytes()
            for path in sorted(Path().iterdir())
            if path.is_file() and path.stat().st_size <= _MAX_UPLOAD_BYTES
        }


class _CapturedOutput:
    def __init__(self) -> None:
        self.stdout_buffer, self.stderr_buffer = io.StringIO(), io.StringIO()

    @property
    def stdout(self) -> str:
        return self.stdout_buffer.getvalue()

    @property
    def stderr(self) -> str:
        return self.stderr_buffer.getvalue()


@contextmanager
def _capture_output(*args: Any, **kwargs: Any) -> Iterator[_CapturedOutput]:
    output = _CapturedOutput()
    with redirect_stdout(output.stdout_buffer), redirect_stderr(output.stderr_buffer):
        yield output


class StubImporter:
    """The last finder, so a package that the challenge declares takes precedence."""

    def __init__(
        self, display: Callable[..., None], packages: Iterable[str] = STUBBED_PACKAGES
    ) -> None:
        self._prefixes = tuple(f"{name}." for name in packages)
        self._directory = os.getcwd() + os.sep
        self._attributes: dict[str, dict[str, Any]] = {
            # Libraries inspect IPython if it has been imported.
            "IPython": {
                "display": display,
                "get_ipython": lambda: None,
                "version_info": (9, 0, 0),
                "capture_output": _capture_output,
            },
            "google": {"files": _ColabFiles()},
            "tqdm": {
                "tqdm": _ProgressBar,
                "trange": lambda *args, **kwargs: _ProgressBar(range(*args)),
            },
        }

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        is_parent = any(prefix.startswith(f"{name}.") for prefix in self._prefixes)
        if not (is_parent or f"{name}.".startswith(self._prefixes)):
            return None
        frame = sys._getframe(1)
        while frame.f_back and "importlib" in frame.f_code.co_filename:
            frame = frame.f_back
        file = frame.f_code.co_filename
        if os.path.isabs(file) and not file.startswith(self._directory):
            return None  # a library's optional import
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(self._attributes.get(module.__name__.partition(".")[0], {}))
        if module.__name__ == "IPython":
            vars(module)["display"] = sys.modules["IPython.display"] = ModuleType("IPython.display")
            self.exec_module(module.display)
        elif module.__name__ == "IPython.display":
            vars(module)["__all__"] = _DISPLAY_NAMES
        elif module.__name__ == "nose.tools":
            from sandbox.runtime.testing.compatibility import build_nose_tools

            vars(module).update(build_nose_tools())
        vars(module)["__getattr__"] = Stub().__getattr__


class DataModuleFinder:
    """Finds modules in the working directory. It follows the finder of libraries, which win."""

    def __init__(self) -> None:
        self._directory = os.getcwd()

    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        directories = [
            directory
            for directory in map(os.path.abspath, path or [self._directory, *sys.path])
            if f"{directory}{os.sep}".startswith(self._directory + os.sep)
        ]
        return PathFinder.find_spec(name, directories)
