"""Thread-safe memoization: the value for each key is computed once."""

import contextvars
import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class Memoizer:
    def __init__(self) -> None:
        self.values: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def __call__(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self.values:
            with self._locks.setdefault(key, threading.Lock()):
                if key not in self.values:
                    # The value is shared, so the caller's time budget does not apply to it.
                    self.values[key] = contextvars.Context().run(compute)
        value: T = self.values[key]
        return value
