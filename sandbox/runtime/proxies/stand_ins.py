"""Local classes that stand in for remote ones. A proxy is an instance of such a class.

A stand-in has the remote class's name, bases and special methods. One for a subclass of a plain
type or an exception also derives from that type, and its instances hold the base value.
"""

import builtins
import sys
from functools import partial
from types import FunctionType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy

from sandbox.runtime.proxies.shared_values import CONTAINER_CLASSES, find_shared_type
from sandbox.runtime.proxies.value_types import VALUE_CLASSES

if TYPE_CHECKING:
    from sandbox.runtime.proxies.endpoint import Endpoint

_ARITHMETIC = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor"
_OTHER_METHODS = (
    "call len iter next reversed getitem setitem delitem enter exit bool hash repr str format bytes"
    " int float complex index round trunc floor ceil neg pos abs invert fspath array await aiter"
    " anext aenter aexit"
)
COMPARISONS = frozenset(["__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__"])
BINARY_OPERATORS = COMPARISONS.union(
    ["__contains__"],
    (f"__{prefix}{name}__" for name in _ARITHMETIC.split() for prefix in ("", "r", "i")),
)
SPECIAL_METHODS = BINARY_OPERATORS.union(f"__{name}__" for name in _OTHER_METHODS.split())
BASE_TYPES = (int, float, complex, str, bytes, tuple, frozenset, list, dict, set)

# numpy and ctypes would read a memory address from these attributes.
_POINTER_PREFIXES = ("__array_", "__dlpack", "__cuda", "__arrow", "__dataframe", "_as_parameter_")
_EXCEPTION_ATTRIBUTES = frozenset(dir(BaseException)) - {"__dict__", "__doc__"} | {"__notes__"}
_CLASS_ATTRIBUTES = frozenset(dir(type)) - {"__doc__", "__init__", "__annotations__", "__dict__"}
_CLASS_ATTRIBUTES -= SPECIAL_METHODS | {"__abstractmethods__"}
_CLASS_ATTRIBUTES |= {"__slots__", "__origin__", "_abc_impl", "__module__", "_remote_class"}
# Raising one of their exceptions would skip a test or stop the runner.
_RUNNER_PACKAGES = frozenset(["unittest", "_pytest", "pytest", "pluggy", "doctest", "bdb"])

# The only classes that cross by name towards the test process, which may call them.
NAMED_CLASSES: dict[str, Any] = {
    f"{named_class.__module__}.{named_class.__name__}": named_class
    for named_class in list[Any](
        [
            *(object, bool, type(None), *BASE_TYPES, *CONTAINER_CLASSES, *VALUE_CLASSES),
            *numpy.sctypeDict.values(),
            *(BaseException, SystemExit, GeneratorExit),
            *(
                value
                for value in vars(builtins).values()
                if isinstance(value, type) and issubclass(value, Exception)
            ),
        ]
    )
}


class RemoteClass(NamedTuple):
    endpoint: "Endpoint"
    equivalent: type | None  # the same library class in this process


class StandIn(type):
    """The metaclass of stand-ins. Deriving a class from one creates a remote class."""

    _remote_class: RemoteClass

    def __new__(cls, name: str, bases: tuple[type, ...], members: dict[str, Any]) -> Any:
        endpoint = next(_get_endpoint(base) for base in bases if type(base) is StandIn)
        class_cell = members.pop("__classcell__", None)
        subclass = endpoint.send_request("subclass", name, bases, tuple(members.items()))
        if class_cell is not None:
            class_cell.cell_contents = subclass
        return subclass

    def __call__(cls, /, *args: Any, **kwargs: Any) -> Any:
        return _get_endpoint(cls).call_object(cls, args, kwargs)

    def __getattribute__(cls, name: str) -> Any:
        if name in _CLASS_ATTRIBUTES:
            return type.__getattribute__(cls, name)
        if name.startswith(_POINTER_PREFIXES):
            raise AttributeError(name)
        if name == "__copy__":
            return _copy_object
        return _get_endpoint(cls).get_attribute(cls, name)

    def __setattr__(cls, name: str, value: Any) -> None:
        _get_endpoint(cls).send_request("setattr", cls, name, value)

    def __delattr__(cls, name: str) -> None:
        _get_endpoint(cls).send_request("delattr", cls, name)

    def __dir__(cls) -> Any:
        return _get_endpoint(cls).send_request("dir", cls)

    def __instancecheck__(cls, instance: Any) -> bool:
        return StandIn.__subclasscheck__(cls, type(instance))

    def __subclasscheck__(cls, subclass: type) -> bool:
        if type(subclass) is not StandIn:
            equivalent = cls._remote_class.equivalent
            return equivalent is not None and issubclass(subclass, equivalent)
        return type.__subclasscheck__(cls, subclass)

    def __eq__(cls, other: object) -> bool:
        return cls is other or (other is not None and cls._remote_class.equivalent is other)

    __hash__ = type.__hash__

    def __bool__(cls) -> bool:
        return True

    # An enumeration is a container.
    def __iter__(cls) -> Any:
        return iter(_get_endpoint(cls).send_request("members", cls))

    def __len__(cls) -> int:
        return len(_get_endpoint(cls).send_request("members", cls))

    def __getitem__(cls, key: Any) -> Any:
        return _get_endpoint(cls).send_request("getitem", cls, key)


def _get_endpoint(stand_in: Any) -> "Endpoint":
    remote_class: RemoteClass = type.__getattribute__(stand_in, "_remote_class")
    return remote_class.endpoint


def get_local_members(stand_in: type) -> Any:
    """Return the class dictionary in this process; `vars` returns the remote one."""
    return type.__getattribute__(stand_in, "__dict__")


def is_proxy(value: Any) -> bool:
    """Whether `value` is a stand-in class or an instance of one."""
    return type(type(value)) is StandIn or type(value) is StandIn


def find_base_type(value_type: type) -> Any:
    return next((base for base in BASE_TYPES if issubclass(value_type, base)), None)


def _get_attribute(self: Any, name: str) -> Any:
    stand_in = type(self)
    if name == "__class__":
        return _get_endpoint(stand_in).get_apparent_class(stand_in)
    if name in SPECIAL_METHODS or (
        name in _EXCEPTION_ATTRIBUTES and issubclass(stand_in, BaseException)
    ):
        return object.__getattribute__(self, name)
    if name.startswith(_POINTER_PREFIXES):
        raise AttributeError(name)
    if name == "__deepcopy__":
        return lambda memo: _copy_object(self, is_deep=True)
    return _get_endpoint(stand_in).get_attribute(self, name)


def _set_attribute(self: Any, name: str, value: Any) -> None:
    if name in _EXCEPTION_ATTRIBUTES and issubclass(type(self), BaseException):
        BaseException.__setattr__(self, name, value)
    else:
        _get_endpoint(type(self)).send_request("setattr", self, name, value)


def _copy_object(self: Any, is_deep: bool = False) -> Any:
    return _get_endpoint(type(self)).send_request("copy", self, is_deep)


_COMMON_MEMBERS = {
    "__getattribute__": _get_attribute,
    "__setattr__": _set_attribute,
    "__delattr__": lambda self, name: _get_endpoint(type(self)).send_request("delattr", self, name),
    "__dir__": lambda self: _get_endpoint(type(self)).send_request("dir", self),
}


class _RemoteMember:
    """A member in a stand-in's dictionary, where operators and `super()` look it up."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.owner, self.name = owner, name

    def __get__(self, instance: Any, instance_type: type) -> Any:
        endpoint = _get_endpoint(self.owner)
        target = instance_type if instance is None else instance
        members = (get_local_members(base).get(self.name) for base in instance_type.__mro__)
        is_overridden = self is not next(filter(None, members))
        if self.name in SPECIAL_METHODS and not is_overridden:
            return partial(endpoint.invoke_special_method, target, self.name)
        return endpoint.send_request("inherited", self.owner, self.name, target)


def build_stand_in(
    endpoint: "Endpoint",
    module: str,
    qualified_name: str,
    bases: list[type],
    member_names: list[str],
    disabled_names: list[str],
) -> type:
    equivalent = _find_equivalent(module, qualified_name)
    if equivalent and issubclass(equivalent, Exception):
        bases = [*(base for base in bases if type(base) is StandIn), equivalent]
    bases = [_replace_base(base) for base in bases]
    has_base_value = any(map(find_base_type, bases))
    local_names = COMPARISONS | {"__hash__"} if has_base_value else frozenset[str]()
    members: dict[str, Any] = {
        name: _RemoteMember()
        for name in {"__init__", "__repr__", "__str__", *member_names} - local_names
        if name in SPECIAL_METHODS or name == "__init__" or not name.startswith(("__", "_abc_"))
    }
    members |= dict.fromkeys(SPECIAL_METHODS.intersection(disabled_names))
    if equivalent is FunctionType:  # as a class attribute, it is a method
        members["__get__"] = lambda self, item, _=None: (
            self if item is None else partial(self, item)
        )
    members |= _COMMON_MEMBERS
    members |= {"__module__": module, "__qualname__": qualified_name}
    members["_remote_class"] = RemoteClass(endpoint, equivalent)
    name = qualified_name.rpartition(".")[2]
    return type.__new__(StandIn, name, tuple(dict.fromkeys(bases)), members)


def register_abstract_base(stand_in: Any) -> None:
    """Make the subclasses of a remote `Mapping`, `Number` and so on subclasses of the local one."""
    for base in get_local_classes(stand_in):
        if (
            base.__module__ in ("collections.abc", "numbers")
            and base is not stand_in._remote_class.equivalent
        ):
            base.register(stand_in)  # type: ignore[attr-defined]


def _replace_base(base: type) -> type:
    """Return the nearest ancestor of `base` whose instances can be created without arguments."""
    if type(base) is StandIn:
        return base
    if issubclass(base, BaseException):
        return Exception if issubclass(base, BaseExceptionGroup) else base
    return find_base_type(base) or object


def _find_equivalent(module: str, qualified_name: str) -> type | None:
    """Look a class up without importing anything, since both names may be forged."""
    if module.partition(".")[0] in _RUNNER_PACKAGES or module not in sys.modules:
        return None
    if module == "builtins":  # the types of functions, generators and so on
        candidates = [*vars(sys.modules["types"]).values(), *vars(builtins).values()]
    else:
        candidates = [vars(sys.modules[module]).get(qualified_name)]
    for candidate in candidates:
        if (
            issubclass(type(candidate), type)
            and type(candidate) is not StandIn
            and (candidate.__module__, candidate.__qualname__) == (module, qualified_name)
        ):
            # Code that compares values trusts the methods of these classes.
            is_value_class = find_shared_type(candidate) or issubclass(
                candidate, (*BASE_TYPES, *VALUE_CLASSES, numpy.generic, type)
            )
            is_runner_class = any(
                base.__module__.partition(".")[0] in _RUNNER_PACKAGES for base in candidate.__mro__
            )
            return None if is_value_class or is_runner_class else candidate
    return None


def get_local_classes(stand_in: type) -> list[type]:
    """Return the library classes in this process that `stand_in`'s remote class derives from."""
    ancestors = (base for base in stand_in.__mro__ if type(base) is StandIn)
    return [equivalent for base in ancestors if (equivalent := base._remote_class.equivalent)]
