"""The submission's end of the channel. It serves any object, since it has nothing to protect."""

import importlib
import io
import linecache
import logging
import numbers
import pickle
import re
import sys
import traceback
import types
import warnings
from collections import UserList, UserString
from collections.abc import Iterator, Mapping, Set
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import reduce
from itertools import islice
from typing import Any, TextIO

from sandbox.runtime.loader import MODULE_NAME
from sandbox.runtime.proxies.endpoint import MAX_FRAMES, Channel, Endpoint
from sandbox.runtime.proxies.marshalling import MessageDecoder
from sandbox.runtime.proxies.process_state import StateMirror
from sandbox.runtime.proxies.stand_ins import StandIn, get_local_members

_MAX_OUTPUT_LENGTH = 1_000_000  # characters forwarded for one request
_MAX_EVENTS = 1000  # warnings and log records forwarded for one request
_ABSENT = object()


class _OutputRecorder(io.StringIO):
    def __init__(self, stream: TextIO) -> None:
        super().__init__()
        self.stream = stream

    def write(self, text: str) -> int:
        super().write(text[: max(0, _MAX_OUTPUT_LENGTH - self.tell())])
        return self.stream.write(text)

    def take_text(self) -> str:
        text = self.getvalue()
        self.seek(0)
        self.truncate()
        return text


class ObjectServer(Endpoint):
    def __init__(self, channel: Channel) -> None:
        super().__init__(channel, first_shared_key=1)
        self.program: Any  # set by `serve_test`
        self.state_mirror = StateMirror()
        self.recorders: list[_OutputRecorder] = []
        self.events: list[tuple[Any, ...]] = []
        self.marked_values: dict[str, Any] = {}
        self.unpickled_objects: dict[int, tuple[bytes, Any]] = {}
        self.operations |= {
            "lookup": self.look_up_name,
            "assign": lambda module, name, value: self.get_namespace(module).update({name: value}),
            "delete": self.delete_name,
            "names": lambda module: tuple(self.get_namespace(module)),
            "explain": self.explain_missing_name,
            "describe": lambda error: self.program.describe_error(error),
            "mark": self.mark_name,
            "is_rebound": self.is_rebound,
            "subclass": _create_subclass,
            "inherited": _get_inherited_member,
            "simplify": _simplify_object,
            "introspect": self.call_introspection_function,
            "log": self.forward_log_records,
        }

    def serve_test(self, program: Any) -> None:
        """Answer requests about `program` until the test process sends STOP."""
        self.program = program
        self.recorders = [_OutputRecorder(sys.stdout), _OutputRecorder(sys.stderr)]
        with (
            redirect_stdout(self.recorders[0]),
            redirect_stderr(self.recorders[1]),
            self._record_warnings(),
        ):
            self.serve_requests()

    @contextmanager
    def _record_warnings(self) -> Iterator[None]:
        filters = list(warnings.filters)

        def record_warning(message: Any, category: type, file: str, *_: Any) -> None:
            if _is_warning_ignored(filters, str(message), category, file):
                self._record_event("ignored warning", str(message))
            self._record_event("warning", category, str(message))

        with warnings.catch_warnings(action="always"):
            warnings.showwarning = record_warning  # type: ignore[assignment]
            yield

    def _record_event(self, *event: Any) -> None:
        if len(self.events) < _MAX_EVENTS:
            self.events.append(event)

    def forward_log_records(self) -> None:
        handler = logging.Handler()
        handler.emit = lambda record: self._record_event(  # type: ignore[method-assign]
            "log", record.name, record.levelno, record.getMessage()
        )
        logging.root.addHandler(handler)
        logging.root.setLevel(logging.DEBUG)

    def collect_state(self) -> Any:
        events, self.events = self.events, []
        for name, recorder in zip(("stdout", "stderr"), self.recorders, strict=False):
            if recorder.tell():
                events.append((name, recorder.take_text()))
        return tuple(events) or None

    def get_attribute(self, target: Any, name: str) -> Any:
        if name == "__dict__" and type(target) is StandIn:  # abstract base classes read it
            return get_local_members(target)
        return super().get_attribute(target, name)

    def call_object(self, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        for frame, _ in islice(traceback.walk_stack(sys._getframe()), MAX_FRAMES):
            if frame.f_globals is self.program.namespace:
                self._record_event("frame", frame.f_code.co_filename, frame.f_code.co_name)
        return super().call_object(target, args, kwargs)

    def apply_state(self, state: Any) -> None:
        self.state_mirror.apply_changes(state)

    def get_apparent_class(self, stand_in: Any) -> Any:
        # `inspect` would read private attributes of an apparent function or method.
        is_callable = "__call__" in get_local_members(stand_in)
        return stand_in if is_callable else super().get_apparent_class(stand_in)

    def decode_extension(self, node: tuple[Any, ...], decoder: MessageDecoder) -> Any:
        if node[0] == "global":
            module = importlib.import_module(node[1] or MODULE_NAME)
            value = reduce(getattr, filter(None, node[2].split(".")), module)
            if node[3] is not None:
                self.remote_handles[id(value)] = node[3]
                self.imported_objects[node[3]] = value
            return value
        _, handle, data, nodes = node
        unpickler = pickle.Unpickler(io.BytesIO(data))
        unpickler.persistent_load = decoder.decode_items(nodes).__getitem__  # type: ignore[method-assign]
        if self.unpickled_objects.get(handle, (None,))[0] != data:
            self.unpickled_objects[handle] = data, unpickler.load()
        return self.unpickled_objects[handle][1]

    def get_namespace(self, module: str) -> dict[str, Any]:
        """The empty `module` name stands for the submission."""
        return vars(importlib.import_module(module)) if module else self.program.namespace

    def look_up_name(self, module: str, name: str) -> tuple[Any, ...]:
        """Return a tuple of the value, which is empty if `name` is undefined."""
        namespace = self.get_namespace(module)
        return (namespace[name],) if name in namespace else ()

    def explain_missing_name(self, name: str) -> str:
        explanation = self.program.explain_missing_name(name)
        return explanation[1] if explanation else ""

    def delete_name(self, module: str, name: str) -> bool:
        return self.get_namespace(module).pop(name, _ABSENT) is not _ABSENT

    def mark_name(self, name: str) -> None:
        self.marked_values[name] = self.program.namespace.get(name, _ABSENT)

    def is_rebound(self, name: str) -> bool:
        """Whether the program has assigned to `name` since `mark_name`."""
        return self.program.namespace.get(name, _ABSENT) is not self.marked_values[name]

    def call_introspection_function(
        self, module: str, name: str, args: tuple[Any, ...], kwargs: Any
    ) -> Any:
        register_sources(self.program)
        return getattr(importlib.import_module(module), name)(*args, **dict(kwargs))


def register_sources(program: Any) -> None:
    """Make `inspect.getsource` work for `program`, whose files are not on disk."""
    for cells in program.sources.modules.values():
        for label in dict(cells):
            line_count = max(source.count("\n") + 1 for name, source in cells if name == label)
            lines = [program.sources.get_line(label, n + 1) + "\n" for n in range(line_count)]
            linecache.cache[label] = (0, None, lines, label)


def _create_subclass(name: str, bases: tuple[type, ...], members: Any) -> type:
    return types.new_class(name, bases, exec_body=lambda body: body.update(members))


def _get_inherited_member(owner: type, name: str, target: Any) -> Any:
    """Return `owner`'s member `name`, bound to the instance or class `target` as `super()` does."""
    member = next(vars(base)[name] for base in owner.__mro__ if name in vars(base))
    if not hasattr(type(member), "__get__"):
        return member
    is_class = isinstance(target, type)
    return member.__get__(None if is_class else target, target if is_class else type(target))


def _simplify_object(value: Any) -> Any:
    """Return the plain value that `value` represents, or `value` if there is none."""
    for base, convert in list[tuple[Any, Any]](
        [
            (Mapping, dict),
            (Set, set),
            (UserList, list),
            (UserString, str),
            (numbers.Integral, int),
            (numbers.Number, float),
        ]
    ):
        if isinstance(value, base):
            return convert(value)
    return value


def _is_warning_ignored(filters: list[Any], message: str, category: type, file: str) -> bool:
    """Whether the submission's own `filters` would hide a warning that `file` issues."""
    module = file if file.startswith("/") else "__main__"
    for action, message_pattern, filter_category, module_pattern, _ in filters:
        if (
            issubclass(category, filter_category)
            and re.match(message_pattern or "", message)
            and re.match(module_pattern or "", module)
        ):
            return bool(action == "ignore")
    return False
