"""The test process's end of the channel, with the guards that keep the verdict here.

An operator or a method of a proxy runs the submission's code, which would receive the expected
value and decide the comparison. So these are forwarded only where the same test used them on the
reference's objects. In the other direction, the submission reaches only the public interface of
the objects that a test passes to it.
"""

import functools
import inspect
import io
import logging
import operator
import pickle
import random
import sys
import types
import unittest
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any
from unittest import mock

import numpy

from sandbox.runtime.proxies import stand_ins
from sandbox.runtime.proxies.endpoint import MAX_FRAMES, STOP, Channel, ChannelError, Endpoint
from sandbox.runtime.proxies.marshalling import MessageEncoder, get_base_value
from sandbox.runtime.proxies.process_state import StateRecorder
from sandbox.runtime.proxies.shared_values import SharedValue
from sandbox.runtime.proxies.stand_ins import BINARY_OPERATORS, SPECIAL_METHODS, is_proxy

_MAX_MUTATED_VALUES = 1000
_NEVER_EXPORTED_TYPES = (types.FrameType, types.CodeType, types.TracebackType, types.CellType)
# Library objects that stay in the test process, because the test observes their state.
_STATEFUL_TYPES = (
    io.IOBase,
    types.SimpleNamespace,
    random.Random,
    numpy.random.Generator,
    numpy.random.RandomState,
    mock.NonCallableMock,
)
_UNCOPIED_TYPES = (
    *(BaseException, type, unittest.TestCase),
    *(types.FunctionType, types.MethodType, types.BuiltinMethodType, functools.partial),
)
_DESCRIPTIVE_ATTRIBUTES = frozenset(["__name__", "__qualname__", "__doc__", "__module__"])
_UNEQUAL_RESULTS = {"__eq__": False, "__ne__": True}
_GENERATOR_METHODS = frozenset(["send", "throw", "close"])
_MAPPING_METHODS = frozenset(["keys", "values", "items", "get"])
_NAMED_TUPLE_MEMBERS = frozenset(["_fields", "_asdict", "_replace"])
_MOCK_CONTROLS = frozenset([*dir(mock.NonCallableMock), "method_calls"])
_PLAIN_MEMBERS = frozenset(
    name for base in (*stand_ins.BASE_TYPES, numpy.ndarray) for name in dir(base) if name[0] != "_"
)


class RemoteModule(types.ModuleType):
    """A module of the submission's process. `remote_name` is empty for the submission itself."""

    __slots__ = ("_client", "_remote_name")

    def __init__(self, name: str, client: "ObjectClient", remote_name: str) -> None:
        super().__init__(name)
        object.__setattr__(self, "_client", client)
        object.__setattr__(self, "_remote_name", remote_name)
        del vars(self)["__doc__"]
        if not remote_name:
            client.module_name = name

    def __getattribute__(self, name: str) -> Any:
        return self.__getattr__(name) if name == "__doc__" else super().__getattribute__(name)

    def __getattr__(self, name: str) -> Any:
        if name not in ("__path__", "__wrapped__") and not name.startswith("_pytest"):
            for value in self._client.look_up_name(self._remote_name, name):
                return value
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}", name=name)

    def __setattr__(self, name: str, value: Any) -> None:
        self._client.send_request("assign", self._remote_name, name, value)

    def __delattr__(self, name: str) -> None:
        if not self._client.send_request("delete", self._remote_name, name):
            raise AttributeError(name)

    def __dir__(self) -> list[str]:
        return list(self._client.send_request("names", self._remote_name))


class ObjectClient(Endpoint):
    def __init__(self, channel: Channel, is_test_module: Callable[[str], bool]) -> None:
        super().__init__(channel, first_shared_key=0)
        self.is_test_module = is_test_module
        self.module_name = ""  # that tests import the submission by
        self.state_recorder = StateRecorder()
        # The guarded operators and members that may be forwarded: None for the reference.
        self.allowed_members: frozenset[str] | None = frozenset()
        self.used_members: set[str] = set()
        self.names: dict[int, str] = {}  # id() of a callable proxy to the name that it was read by
        self.last_call: tuple[str, tuple[Any, ...], dict[str, Any]] | None = None
        self.last_result: Any = None
        self.remote_frames: list[tuple[str, str]] = []  # of the caller of the current request
        self.accepts_mutations = True
        # The test's values that the submission has mutated, with their original parts, by key.
        self.mutated_values: dict[int, tuple[SharedValue, list[Any]]] = {}
        self.pending_warnings: list[tuple[Any, str]] = []
        self.ignored_warnings: set[str] = set()  # messages that the submission's filters hide
        self.pickled_objects: dict[int, Any] = {}  # by id(), which they keep unique

    def stop_server(self) -> None:
        """End the submission's `serve_test`."""
        with suppress(ChannelError):
            self.send_message(STOP, None)

    def look_up_name(self, module: str, name: str) -> tuple[Any, ...]:
        values = tuple(self.send_request("lookup", module, name))
        for value in filter(is_proxy, values):
            self.names[id(value)] = name
        return values

    # Requests to the submission.

    def call_object(self, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        call = self.names.get(id(target), type(target).__name__), args, kwargs
        try:
            self.last_result = super().call_object(target, args, kwargs)
        finally:
            self.last_call = call
        return self.last_result

    def get_attribute(self, target: Any, name: str) -> Any:
        is_guarded = _is_plain_member(name) and not self.allow_member(name)
        if is_guarded and (plain_value := self._simplify_proxy(target)) is not target:
            with suppress(AttributeError):
                return getattr(plain_value, name)
        value = super().get_attribute(target, name)
        if is_proxy(value) and callable(value):
            owner = target if type(target) is stand_ins.StandIn else type(target)
            self.names[id(value)] = f"{owner.__name__}.{name}"
            if is_guarded:
                return functools.partial(_call_without_values, value, owner.__name__, name)
        return value

    def invoke_special_method(self, target: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
        if name not in BINARY_OPERATORS:
            return super().invoke_special_method(target, name, *args, **kwargs)
        operand = args[0]
        if id(operand) in self.remote_handles:
            return self._compare_proxies(target, name, operand)
        is_matcher = operand is mock.ANY or type(operand).__module__.startswith("_pytest.")
        if not is_matcher and (self.allowed_members is None or name in self.allowed_members):
            result = super().invoke_special_method(target, name, *args)
            # Without forwarding, a proxy is unequal to every value anyway.
            if result is not NotImplemented and result is not _UNEQUAL_RESULTS.get(name, name):
                self.used_members.add(name)
            return result
        if (plain_value := self._simplify_proxy(target)) is not target:
            return _apply_operator(plain_value, name, operand)
        return operand in iter(target) if name == "__contains__" else NotImplemented

    def _compare_proxies(self, target: Any, name: str, operand: Any) -> Any:
        result = super().invoke_special_method(target, name, operand)
        if name in _UNEQUAL_RESULTS and result is (not _UNEQUAL_RESULTS[name]):
            # Equality with a new `object()` shows that the method ignores its operand.
            with suppress(Exception):
                is_constant = super().invoke_special_method(target, name, object()) is result
                if is_constant and not self.allow_member("constant equality"):
                    return NotImplemented
        return result

    def allow_member(self, name: str) -> bool:
        """Record a use of the guarded `name`, and return whether it is allowed."""
        self.used_members.add(name)
        return self.allowed_members is None or name in self.allowed_members

    def _simplify_proxy(self, proxy: Any) -> Any:
        if type(proxy) is stand_ins.StandIn:
            return proxy
        if base := stand_ins.find_base_type(type(proxy)):
            return get_base_value(proxy, base)
        plain_value = self.send_request("simplify", proxy)
        return proxy if is_proxy(plain_value) else plain_value

    # What the submission receives.

    def is_test_object(self, value: Any) -> bool:
        """Whether the test files define the class or function `value`."""
        module = getattr(value, "__module__", None)
        return isinstance(module, str) and self.is_test_module(module)

    def find_global_name(self, value: Any) -> tuple[str, str] | None:
        """Return the module and qualified name of a library's module, class or function."""
        if issubclass(type(value), RemoteModule):
            return value._remote_name, ""
        if is_proxy(value) or isinstance(value, mock.NonCallableMock):
            return None
        if isinstance(value, types.ModuleType):
            return None if self.is_test_module(value.__name__) else (value.__name__, "")
        module, name = getattr(value, "__module__", None), getattr(value, "__qualname__", None)
        if not (isinstance(module, str) and isinstance(name, str)) or self.is_test_module(module):
            return None
        with suppress(AttributeError, KeyError):
            if operator.attrgetter(name)(sys.modules[module]) is value:
                return module, name
        return None

    def encode_object(self, value: Any, encoder: MessageEncoder) -> Any:
        if global_name := self.find_global_name(value):
            is_function = callable(value) and not isinstance(value, type)
            handle = self.export_object(value) if is_function else None  # only for its identity
            return "global", *global_name, handle
        if isinstance(value, (*_NEVER_EXPORTED_TYPES, types.ModuleType)):
            return None
        if not self._stays_here(value):
            with suppress(Exception):
                return self._encode_pickle(value, encoder)
        return encoder.encode_handle(value)

    def _stays_here(self, value: Any) -> bool:
        return (
            type(value) is object
            or isinstance(value, (*_STATEFUL_TYPES, *_UNCOPIED_TYPES))
            or hasattr(type(value), "__next__")
            or self.is_test_object(type(value))
            or type(value).__module__.startswith(("_pytest", "pluggy", "sandbox"))
        )

    def _encode_pickle(self, value: Any, encoder: MessageEncoder) -> Any:
        """Copy a library object. Only the submission's process ever unpickles."""
        references = []

        def get_reference(item: Any) -> int | None:
            if is_proxy(item) or self.is_test_object(item) or self.is_test_object(type(item)):
                references.append(item)
                return len(references) - 1
            return None

        stream = io.BytesIO()
        pickler = pickle.Pickler(stream)
        pickler.persistent_id = get_reference  # type: ignore[method-assign]
        pickler.dump(value)
        self.pickled_objects[id(value)] = value
        return "pickle", id(value), stream.getvalue(), encoder.encode_items(references)

    # Requests from the submission.

    def run_operation(self, operation: str, *args: Any) -> Any:
        target = args[0]
        # The submission can forge any target that it can encode, such as a named class.
        is_exported = id(target) in self.exported_handles
        is_library_class = isinstance(target, type) and not self.is_test_object(target)
        if not is_exported or is_library_class or self.find_global_name(target):
            raise AttributeError(f"{operation} is not allowed on this object of the test")
        if operation == "getattr" and args[1] == "__signature__":
            return inspect.signature(target)
        if operation in ("getattr", "setattr", "delattr"):
            name = args[1]
            if not (
                type(name) is str and self._is_accessible(target, name, operation == "getattr")
            ):
                raise AttributeError(f"the attribute {name!r} of a test's object is not accessible")
        elif operation == "invoke" and not (type(args[1]) is str and args[1] in SPECIAL_METHODS):
            raise AttributeError("only the special methods of operators can be invoked")
        function = functools.partial(super().run_operation, operation, *args)
        for file, name in self.remote_frames:
            function = _wrap_in_frame(function, f"{self.module_name} in {file}", name)
        self.remote_frames = []
        return function()

    def _is_accessible(self, target: Any, name: str, is_read: bool) -> bool:
        if is_read and name in _DESCRIPTIVE_ATTRIBUTES:
            return True
        if isinstance(target, mock.NonCallableMock):
            return not name.startswith(("_", "assert")) and name not in _MOCK_CONTROLS
        if isinstance(target, types.GeneratorType):
            return is_read and name in _GENERATOR_METHODS
        if isinstance(target, tuple) and name in _NAMED_TUPLE_MEMBERS:
            return is_read
        if isinstance(target, Mapping) and name in _MAPPING_METHODS:
            return is_read
        if isinstance(target, unittest.TestCase):
            return False
        if name == "__init__":  # for a test that replaces `super`
            return is_read and self.is_test_object(type(target).__init__)
        if name.startswith("_"):
            return False
        if isinstance(target, type):
            return is_read
        return isinstance(target, _STATEFUL_TYPES) or self.is_test_object(type(target))

    # Mutations and process state.

    def accept_mutation(self, entry: SharedValue) -> bool:
        if entry.key % 2:  # the submission created it
            return True
        if self.accepts_mutations and len(self.mutated_values) < _MAX_MUTATED_VALUES:
            self.mutated_values.setdefault(
                entry.key, (entry, list(entry.shared_type.split(entry.value)))
            )
        return self.accepts_mutations

    def revert_mutations(self) -> None:
        for entry, parts in self.mutated_values.values():
            entry.shared_type.fill(entry.value, parts)

    def collect_state(self) -> Any:
        return self.state_recorder.collect_changes()

    def apply_state(self, state: Any) -> None:
        for event in state:
            match event:
                case "stdout", str(text):
                    sys.stdout.write(text)
                case "stderr", str(text):
                    sys.stderr.write(text)
                case "ignored warning", str(text):
                    self.ignored_warnings.add(text)
                case "warning", type() as category, str(text) if issubclass(category, Warning):
                    self.pending_warnings.append((category, text))
                case "frame", str(file), str(name) if len(self.remote_frames) < MAX_FRAMES:
                    self.remote_frames.append((file, name))
                case "log", str(name), int(level), str(text):
                    logging.getLogger(name).log(level, "%s", text)

    def send_request(self, operation: str, *args: Any) -> Any:
        try:
            return super().send_request(operation, *args)
        finally:
            # Issued only now, since a filter may turn one into an exception.
            pending_warnings, self.pending_warnings = self.pending_warnings, []
            for category, text in pending_warnings:
                warnings.warn(text, _find_local_category(category), stacklevel=2)


def _find_local_category(category: Any) -> Any:
    """Return a library's own class, or else the stand-in, for a warning's `category`."""
    is_stand_in = type(category) is stand_ins.StandIn
    return (is_stand_in and category._remote_class.equivalent) or category


def _wrap_in_frame(function: Any, file: str, name: str) -> Any:
    """Call `function` from a frame named as the submission's, for a mock that reads the stack."""

    def call_function() -> Any:
        return function()

    code = call_function.__code__
    call_function.__code__ = code.replace(co_filename=f"<submission {file}>", co_name=name)
    return call_function


def _is_plain_member(name: str) -> bool:
    pandas = sys.modules.get("pandas")
    return name in _PLAIN_MEMBERS or (
        pandas is not None
        and not name.startswith("_")
        and (hasattr(pandas.DataFrame, name) or hasattr(pandas.Series, name))
    )


def _call_without_values(method: Any, owner: str, name: str, /, *args: Any, **kwargs: Any) -> Any:
    if not all(map(is_proxy, [*args, *kwargs.values()])):
        raise TypeError(f"the test calls .{name}() of a standard type, but received a {owner}")
    return method(*args, **kwargs)


def _apply_operator(value: Any, name: str, operand: Any) -> Any:
    if name in ("__divmod__", "__rdivmod__"):
        return divmod(value, operand) if name == "__divmod__" else divmod(operand, value)
    if hasattr(operator, name):
        return getattr(operator, name)(value, operand)
    return getattr(operator, name.replace("__r", "__", 1))(operand, value)
