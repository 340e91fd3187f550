"""Process state that a test sets and the submission must see, such as patches and seeds."""

import builtins
import os
import random
import sys
from contextlib import suppress
from os import chdir, getcwd
from typing import Any

import numpy

_ABSENT = object()
# Output is forwarded as text, and the test runner owns the import system.
_LOCAL_ATTRIBUTES = frozenset(["stdout", "stderr", "modules", "path", "meta_path"])


class StateRecorder:
    """In the test process: finds what has changed since the previous message."""

    def __init__(self) -> None:
        # (id of the owner, attribute name) to the owner and the last value sent
        self.watched_attributes: dict[tuple[int, str], tuple[Any, Any]] = {}
        self.originals: dict[tuple[int, str], Any] = {}
        self.environment = self._get_environment()
        self.directory = getcwd()
        self.has_new_seed = False
        for owner, name in [(builtins, "input"), (sys, "stdin"), (sys, "argv")]:
            self.watch_attribute(owner, name)

    def watch_attribute(self, owner: Any, name: str) -> None:
        """Call before a test assigns to the attribute `name` of a library's module or class."""
        key = id(owner), name
        if key not in self.originals and not (owner is sys and name in _LOCAL_ATTRIBUTES):
            self.originals[key] = value = vars(owner).get(name, _ABSENT)
            self.watched_attributes[key] = owner, value

    def collect_changes(self) -> tuple[Any, ...] | None:
        changes: list[tuple[Any, ...]] = []
        for key, (owner, sent_value) in self.watched_attributes.items():
            if (value := vars(owner).get(key[1], _ABSENT)) is not sent_value:
                self.watched_attributes[key] = owner, value
                if value is self.originals[key]:
                    changes.append(("restore", owner, key[1]))
                else:
                    changes.append(("patch", owner, key[1], *([] if value is _ABSENT else [value])))
        if self.has_new_seed:
            self.has_new_seed = False
            changes.append(("seed", random.getstate(), numpy.random.get_state()))
        if self._get_environment() != self.environment:
            self.environment = self._get_environment()
            changes.append(("environment", tuple(os.environ.items())))
        if (directory := getcwd()) != self.directory:
            self.directory = directory
            changes.append(("directory", directory))
        return tuple(changes) or None

    @staticmethod
    def _get_environment() -> dict[Any, Any]:
        return dict(
            getattr(os.environ, "_data", os.environ)
        )  # the public mapping decodes each item


class StateMirror:
    """In the submission's process: applies a `StateRecorder`'s changes."""

    def __init__(self) -> None:
        self.originals: dict[tuple[int, str], Any] = {}

    def apply_changes(self, changes: tuple[Any, ...]) -> None:
        for change in changes:
            match change:
                case "patch", owner, name, *value:
                    self.originals.setdefault((id(owner), name), vars(owner).get(name, _ABSENT))
                    _set_attribute(owner, name, value[0] if value else _ABSENT)
                case "restore", owner, name:
                    _set_attribute(owner, name, self.originals.pop((id(owner), name)))
                case "seed", python_state, numpy_state:
                    random.setstate(python_state)
                    numpy.random.set_state(numpy_state)
                case "environment", items:
                    os.environ.clear()
                    os.environ.update(items)
                case "directory", directory:
                    chdir(directory)


def _set_attribute(owner: Any, name: str, value: Any) -> None:
    if value is _ABSENT:
        with suppress(AttributeError):
            delattr(owner, name)
    else:
        setattr(owner, name, value)
