"""What test code sees: its own files, served from memory, and the submission as a module.

The submission can write to the working directory, so nothing is imported from there, and a test's
files are never written there.
"""

import ast
import builtins
import functools
import linecache
import marshal
import os
import posixpath
import random
import sys
import unittest.case
from collections import ChainMap
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from importlib.machinery import FileFinder, ModuleSpec
from importlib.util import decode_source
from types import ModuleType
from typing import Any
from unittest import mock

import numpy

from sandbox.runtime.proxies import stand_ins
from sandbox.runtime.proxies.client import ObjectClient, RemoteModule
from sandbox.runtime.proxies.endpoint import Channel
from sandbox.runtime.testing import compatibility, compilation
from sandbox.runtime.testing.file_overlay import install_overlay
from sandbox.wire.testing import ReferenceNames, TestSetup

STATEMENTS_MODULE = "__test__"
_PACKAGE = "__tests__"  # the parent of top-level test modules, for their relative imports
# Functions that read an object's private state, and so run where the object is.
_INTROSPECTION_FUNCTIONS = {
    "inspect": "signature getfullargspec getsource getsourcelines getdoc isgeneratorfunction"
    " iscoroutinefunction isabstract",
    "dataclasses": "is_dataclass fields asdict astuple replace",
    "typing": "get_type_hints",
    "sklearn.utils.validation": "check_is_fitted",
    "sklearn.base": "clone is_classifier is_regressor",
}


class TestEnvironment:
    """The state of one test process. `client` is None if the submission runs in this process."""

    def __init__(self) -> None:
        self.client: ObjectClient | None = None
        self.program: Any = None  # set instead of `client`
        self.module_name = ""
        self.names = ReferenceNames()
        self.directory = ""
        self.data_directory = ""  # has the originals of the data files
        self.files: dict[str, bytes] = {}
        self.submitted_files: dict[str, bytes] = {}  # readable, and never imported
        self.compiled_files: dict[str, bytes] = {}
        self.import_roots = [""]  # directories of the challenge, in search order
        self.test_modules = {STATEMENTS_MODULE}
        self.labels: set[str] = set()  # the file names of test code
        self.operands: dict[int, tuple[Any, str, int]] = {}  # of the last assertion
        self.credit_fraction: float | None = None
        self.overridden_builtins: dict[str, Any] = {}
        self.seed_functions = (random.seed, numpy.random.seed)
        setattr(builtins, compilation.RECORD_FUNCTION, self._record_operand)
        setattr(builtins, compilation.WATCH_FUNCTION, self._watch_attribute)

    def _install_modules(self) -> None:
        self.directory = os.getcwd()
        compatibility.install_modules(functools.partial(setattr, self, "credit_fraction"))
        sys.meta_path.insert(0, self)
        package = sys.modules[_PACKAGE] = ModuleType(_PACKAGE)
        package.__path__ = []

    def connect_submission(self, channel: Channel) -> None:
        """Reach the submission through proxies, and forward the process state that tests set."""
        self.client = client = ObjectClient(channel, self.test_modules.__contains__)
        _restrict_import_paths(os.getcwd())
        self.overridden_builtins = {
            "isinstance": _is_instance,
            "issubclass": _is_subclass,
            "setattr": lambda owner, name, value: setattr(
                self._watch_attribute(owner, name), name, value
            ),
            "delattr": lambda owner, name: delattr(self._watch_attribute(owner, name), name),
        }
        vars(unittest.case)["isinstance"] = _is_instance
        for module in (mock, sys.modules["_pytest.monkeypatch"]):
            vars(module).update(
                {key: self.overridden_builtins[key] for key in ("setattr", "delattr")}
            )
        for module in (random, numpy.random):
            vars(module)["seed"] = _forward_seed(client, module.seed)
        for module_name, names in _INTROSPECTION_FUNCTIONS.items():
            for name in names.split() if module_name in sys.modules else ():
                _forward_function(client, module_name, name)
        if "matplotlib" in sys.modules:  # the submission's figures are in its own process
            pyplot = RemoteModule("matplotlib.pyplot", client, "matplotlib.pyplot")
            sys.modules["matplotlib.pyplot"] = vars(sys.modules["matplotlib"])["pyplot"] = pyplot

    def apply_setup(self, setup: TestSetup, submission: ModuleType | None = None) -> None:
        self.names = setup.names
        self.files |= setup.files
        self.submitted_files |= setup.submitted_files
        self.compiled_files |= setup.compiled_files
        if not self.module_name:
            self._install_modules()
            self.module_name = setup.module_name
            sys.modules[self.module_name] = submission or _SubmissionModule(self)
            install_overlay(
                ChainMap(self.files, self.submitted_files), self.data_directory, self._may_read_copy
            )
            if self.client:
                self._apply_display_settings()

    def _apply_display_settings(self) -> None:
        """A doctest prints copies of the submission's arrays and tables in this process."""
        for statement in self.names.display_settings:
            name = statement.partition(".")[0]
            with suppress(Exception):  # an option that the library has removed
                exec(statement, {name: self.resolve_import(name)[0]})

    def _may_read_copy(self, path: str) -> bool:
        """A test reads a data file that the submission replaced only if the reference did too."""
        return self.client is None or self.client.allow_member(f"data file {path}")

    def seed_generators(self, seed: int) -> None:
        for seed_function in self.seed_functions:
            seed_function(seed)

    def resolve_import(self, name: str) -> tuple[Any, ...]:
        """Return a tuple of what the reference imports as `name`, empty if that fails here."""
        if name in self.names.defined:
            return ()
        statements = [
            f"from {module} import {name}" for module in reversed(self.names.star_imports)
        ]
        for statement in [self.names.imports[name]] if name in self.names.imports else statements:
            namespace: dict[str, Any] = {}
            try:
                exec(statement, namespace)
            except ImportError:
                continue
            return (namespace[name],)
        return ()

    def _record_operand(self, value: Any, index: int, relation: str, line: int) -> Any:
        self.operands[index] = value, relation, line
        return value

    def _watch_attribute(self, owner: Any, name: str) -> Any:
        is_library_type = type(owner) is ModuleType or issubclass(type(owner), type)
        if self.client and is_library_type and self.client.find_global_name(owner):
            self.client.state_recorder.watch_attribute(owner, name)
        return owner

    # Test files as modules.

    def register_source(self, label: str, source: str) -> None:
        self.labels.add(label)
        linecache.cache[label] = (0, None, [f"{line}\n" for line in source.split("\n")], label)

    def load_file(self, path: str, name: str) -> ModuleType:
        module = sys.modules[name] = ModuleType(name)
        package = posixpath.dirname(path)
        is_in_package = f"{package}/__init__.py" in self.files
        module.__package__ = package.replace("/", ".") if is_in_package else _PACKAGE
        self._execute_file(path, module)
        return module

    def _execute_file(self, path: str, module: ModuleType) -> None:
        source = decode_source(self.files[path])
        self.register_source(path, source)
        if path not in self.compiled_files:
            code = compilation.compile_test(ast.parse(source, path), path)
            self.compiled_files[path] = marshal.dumps(code)
        self.test_modules.add(module.__name__)
        vars(module).update(self.overridden_builtins, __file__=os.path.join(self.directory, path))
        exec(marshal.loads(self.compiled_files[path]), vars(module))

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        parent, _, child = name.rpartition(".")
        if parent == _PACKAGE or (child == self.module_name and parent in self.test_modules):
            return ModuleSpec(name, self, loader_state=("alias", child))  # type: ignore[arg-type]
        if parent and parent not in self.test_modules:
            return None
        for root in self.import_roots:
            stem = posixpath.join(root, *name.split("."))
            if f"{stem}.py" in self.files:
                return ModuleSpec(name, self, loader_state=("file", f"{stem}.py"))  # type: ignore[arg-type]
            if any(file.startswith(f"{stem}/") and file.endswith(".py") for file in self.files):
                state = "file", f"{stem}/__init__.py"
                return ModuleSpec(name, self, loader_state=state, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        source_type, source = module.__spec__.loader_state
        if source_type == "alias":
            sys.modules[module.__name__] = import_module(source)
        elif source in self.files:
            self._execute_file(source, module)
        else:  # a directory without __init__.py
            self.test_modules.add(module.__name__)


class _SubmissionModule(RemoteModule):
    __slots__ = ("_environment",)

    def __init__(self, environment: TestEnvironment) -> None:
        assert environment.client
        super().__init__(environment.module_name, environment.client, "")
        object.__setattr__(self, "_environment", environment)

    def __getattr__(self, name: str) -> Any:
        environment = self._environment
        if name == "__all__":  # `import *` must not let the submission replace a test's own names
            known_names = {*environment.names.defined, *environment.names.imports}
            if not environment.names.is_complete:
                known_names |= {*dir(self)} - {*dir(builtins), *sys.modules, "np", "pd"}
            return [name for name in dir(self) if name in known_names and name[0] != "_"]
        if name in environment.names.imports:
            for value in environment.resolve_import(name):
                return value
        return super().__getattr__(name)


def _restrict_import_paths(working_directory: str) -> None:
    """Ignore later additions to `sys.path`, such as a test's `sys.path.insert(0, ".")`."""
    paths = [*sys.path, *numpy.__path__]  # numpy may have been imported from another directory
    roots = tuple(os.path.join(path, "") for path in paths if os.path.isabs(path))

    def find_empty_finder(path: str) -> FileFinder:
        directory = os.path.join(os.path.abspath(path), "")
        if directory.startswith(roots) and not directory.startswith(working_directory + os.sep):
            raise ImportError  # the next hook handles it
        return FileFinder(os.devnull)

    sys.path_hooks.insert(0, find_empty_finder)
    sys.path_importer_cache.pop(working_directory, None)


def _forward_seed(client: ObjectClient, seed_function: Callable[..., None]) -> Callable[..., None]:
    def seed_both_processes(*args: Any, **kwargs: Any) -> None:
        seed_function(*args, **kwargs)
        client.state_recorder.has_new_seed = True

    return seed_both_processes


def _forward_function(client: ObjectClient, module: str, name: str) -> None:
    function = getattr(sys.modules[module], name)

    @functools.wraps(function)
    def call_function(*args: Any, **kwargs: Any) -> Any:
        if args and (stand_ins.is_proxy(args[0]) or issubclass(type(args[0]), RemoteModule)):
            return client.send_request("introspect", module, name, args, tuple(kwargs.items()))
        return function(*args, **kwargs)

    setattr(sys.modules[module], name, call_function)


def _is_subclass(subclass: Any, classes: Any) -> bool:
    """Like `issubclass`, but a stand-in also derives from the library classes of this process."""
    return issubclass(subclass, classes) or any(
        issubclass(local_class, classes) for local_class in stand_ins.get_local_classes(subclass)
    )


def _is_instance(value: Any, classes: Any) -> bool:
    return isinstance(value, classes) or (
        type(type(value)) is stand_ins.StandIn and _is_subclass(type(value), classes)
    )
