"""The globals of statements and doctests: the tests' own variables over the submission's."""

import builtins
from collections.abc import Iterator
from typing import Any

from sandbox.runtime.proxies.client import ObjectClient
from sandbox.runtime.testing.environment import STATEMENTS_MODULE, TestEnvironment


class _BuiltinsFallback(dict[str, Any]):
    """A class body skips the `__missing__` of its globals, but not that of its builtins."""

    def __init__(self, namespace: "SharedNamespace") -> None:
        super().__init__(__import__=__import__, __build_class__=builtins.__build_class__)
        self.namespace = namespace

    def __missing__(self, name: str) -> Any:
        return self.namespace[name]


class SharedNamespace(dict[str, Any]):
    """Builtins and the reference's imports resolve here, so the submission cannot replace them."""

    def __init__(self, environment: TestEnvironment, client: ObjectClient) -> None:
        super().__init__(__name__=STATEMENTS_MODULE, __builtins__=_BuiltinsFallback(self))
        self.environment = environment
        self.client = client
        self.shadowing_names: set[str] = set()  # variables of tests that the reference also defines
        # The submission's values cannot change between two requests, and some are large.
        self.cached_values: dict[str, tuple[Any, ...]] = {}
        self.cached_request_count = -1

    def start_test(self) -> None:
        """Drop the variables of earlier tests that the submission has assigned to since."""
        self.cached_values.clear()
        for name in sorted(self.shadowing_names):
            if self.client.send_request("is_rebound", name):
                self.shadowing_names.remove(name)
                super().pop(name, None)

    def _look_up_remotely(self, name: str) -> tuple[Any, ...]:
        if self.cached_request_count != self.client.request_count:
            self.cached_values.clear()
        if name not in self.cached_values:
            self.cached_values[name] = self.client.look_up_name("", name)
            self.cached_request_count = self.client.request_count
        return self.cached_values[name]

    def _look_up_builtin(self, name: str) -> tuple[Any, ...]:
        if name in self.environment.overridden_builtins:
            return (self.environment.overridden_builtins[name],)
        return (vars(builtins)[name],) if name in vars(builtins) else ()

    def __missing__(self, name: str) -> Any:
        if name in self.environment.names.defined:
            values = self._look_up_remotely(name) or self._look_up_builtin(name)
        else:
            values = (
                self.environment.resolve_import(name)
                or self._look_up_builtin(name)
                or self._look_up_remotely(name)
            )
        if not values:
            raise KeyError(name)
        return values[0]

    def __setitem__(self, name: str, value: Any) -> None:
        names = self.environment.names
        if name in names.forwarded:
            self.client.send_request("assign", "", name, value)
            if name in names.defined:
                return
        elif name in names.defined:
            self.client.send_request("mark", name)
            self.shadowing_names.add(name)
        super().__setitem__(name, value)

    def __delitem__(self, name: str) -> None:
        is_local = super().__contains__(name)
        super().pop(name, None)
        if not is_local and not self.client.send_request("delete", "", name):
            raise KeyError(name)

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or name in self.client.send_request("names", "")

    def __iter__(self) -> Iterator[str]:
        return iter(list[str](self.keys()))

    def keys(self) -> Any:
        return dict.fromkeys([*super().keys(), *self.client.send_request("names", "")]).keys()

    def items(self) -> Any:
        return self.copy().items()

    def values(self) -> Any:
        return self.copy().values()

    def copy(self) -> dict[str, Any]:
        return {name: self[name] for name in self}

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401
