"""Convert between objects and nodes, which are plain values of the wire format.

A scalar is its own node. Any other node is a tuple that starts with its type:

    ("tuple", items)
    ("value", builder name, parts)                    see `value_types`
    ("shared", key, type name, has changed, parts)    see `shared_values`
    ("view", key, base, offset, shape, strides)       a new view of the shared array `base`
    ("seen", key)                                     a shared value earlier in this message
    ("class", name)                                   one of `NAMED_CLASSES`
    ("stand-in", handle)                              a class that the sender has described
    ("object", handle, class, base value)             an object of the sender
    ("yours", handle)                                 an object of the receiver

The test process also sends "global" and "pickle" nodes, which only the server decodes.
"""

import sys
from typing import TYPE_CHECKING, Any

from sandbox.runtime.proxies import stand_ins, value_types
from sandbox.runtime.proxies.shared_values import (
    SHARED_TYPES,
    SharedType,
    build_view,
    describe_view,
    find_shared_type,
)
from sandbox.runtime.proxies.stand_ins import NAMED_CLASSES, StandIn
from sandbox.wire.tags import WireError

if TYPE_CHECKING:
    from sandbox.runtime.proxies.endpoint import Endpoint

_SCALAR_TYPES = frozenset([type(None), bool, int, float, complex, str, bytes])
_CLASS_NAMES = {id(named_class): name for name, named_class in NAMED_CLASSES.items()}
_PANDAS_CLASSES = ("DataFrame", "Series", "Index", "Timestamp")
_MAX_DEPTH = 40  # each level takes two of the wire format's


class MessageEncoder:
    def __init__(self, endpoint: "Endpoint", is_request: bool) -> None:
        self.endpoint = endpoint
        self.is_request = is_request
        self.new_classes: dict[int, tuple[Any, ...]] = {}  # handle to description, bases first
        self.seen_keys: set[int] = set()
        self.deferred_values: list[Any] = []
        self.depth = 0

    def encode_items(self, items: Any) -> list[Any]:
        if _SCALAR_TYPES.issuperset(map(type, items)):
            return list(items)
        self.depth += 1
        nodes = [self.encode_value(item) for item in items]
        self.depth -= 1
        return nodes

    def encode_value(self, value: Any) -> Any:
        value_type = type(value)
        if value_type in _SCALAR_TYPES:
            return value
        if value_type is tuple:
            return "tuple", self.encode_items(value)
        if (handle := self.endpoint.remote_handles.get(id(value))) is not None:
            return "yours", handle
        if shared_type := find_shared_type(value_type):
            return self._encode_shared(value, shared_type)
        if split := value_types.split_value(value):
            return "value", split[0], self.encode_items(split[1])
        return self.endpoint.encode_object(value, self)

    def encode_updates(self) -> list[Any]:
        """Return a node for each deferred value, and each changed one that is not yet encoded."""
        nodes = [
            self._encode_shared(entry.value, entry.shared_type)
            for entry in list(self.endpoint.shared_values.by_key.values())
            if entry.key not in self.seen_keys and entry.has_changed()
        ]
        while self.deferred_values:
            entry = self.deferred_values.pop()
            self.seen_keys.discard(entry.key)
            nodes.append(self._encode_shared(entry.value, entry.shared_type, is_deferred=True))
        return nodes

    def _encode_shared(
        self,
        value: Any,
        shared_type: SharedType,
        is_pinned: bool = False,
        is_deferred: bool = False,
    ) -> Any:
        table = self.endpoint.shared_values
        if (entry := table.by_identity.get(id(value))) is None:
            entry = table.track_value(next(table.new_keys), value, shared_type, is_pinned)
            if (layout := describe_view(value)) and table.is_received(value.base):
                base_node = self.encode_value(value.base)
                self.seen_keys.add(entry.key)
                table.mark_transferred(entry, self.is_request)
                return "view", entry.key, base_node, *layout
        if entry.key in self.seen_keys:
            return "seen", entry.key
        self.seen_keys.add(entry.key)
        if self.depth > _MAX_DEPTH and shared_type.container_class in (list, dict):
            self.deferred_values.append(entry)  # an update fills it, at depth zero
            return "shared", entry.key, shared_type.name, False, []
        has_changed = is_deferred or entry.has_changed()
        parts = self.encode_items(shared_type.split(value))
        table.mark_transferred(entry, self.is_request)
        return "shared", entry.key, shared_type.name, has_changed, parts

    def encode_handle(self, value: Any) -> Any:
        value_type = type(value)
        if issubclass(value_type, type):
            return self._encode_class(value)
        base_value = None
        if issubclass(value_type, BaseException):
            is_builtin = id(value_type) in _CLASS_NAMES
            base_value = self.encode_value(value.__reduce__()[1] if is_builtin else value.args)
        elif base := stand_ins.find_base_type(value_type):
            if shared_type := find_shared_type(base):
                base_value = self._encode_shared(value, shared_type, is_pinned=True)
            else:
                base_value = self.encode_value(get_base_value(value, base))
        handle = self.endpoint.export_object(value)
        return "object", handle, self._encode_class(value_type), base_value

    def _encode_class(self, value: type) -> Any:
        endpoint = self.endpoint
        if name := _CLASS_NAMES.get(id(value)):
            return "class", name
        if (handle := endpoint.remote_handles.get(id(value))) is not None:
            return "yours", handle
        if value.__name__ in _PANDAS_CLASSES and value is getattr(
            sys.modules.get("pandas"), value.__name__, None
        ):
            return "class", value.__name__
        handle = endpoint.export_object(value)
        if handle not in endpoint.described_classes and handle not in self.new_classes:
            bases = [self._encode_class(base) for base in value.__bases__]
            # A stand-in does not inherit the methods of a named base such as `deque`.
            owners = [value, *(base for base in value.__bases__ if _is_replaced_base(base))]
            names = [
                name
                for owner in owners
                for name, member in vars(owner).items()
                if type(name) is str and member is not None
            ]
            self.new_classes[handle] = (
                str(value.__module__),
                value.__qualname__,
                bases,
                names,
                [name for name, member in vars(value).items() if member is None],
            )
        return "stand-in", handle


def _is_replaced_base(base: type) -> bool:
    return (
        id(base) in _CLASS_NAMES
        and base not in (object, *stand_ins.BASE_TYPES)
        and not issubclass(base, BaseException)
    )


def get_base_value(value: Any, base: Any) -> Any:
    """Return a copy of `value` as an exact `base`, whatever methods its class overrides."""
    if base is dict:
        return dict(dict.items(value))
    if base in (tuple, list, set, frozenset):
        return base(base.__iter__(value))
    return base.__getnewargs__(value)[0] if base is not complex else complex.__complex__(value)


class MessageDecoder:
    """Decodes nodes that may be forged. Any exception means that the message is invalid."""

    def __init__(self, endpoint: "Endpoint", is_request: bool) -> None:
        self.endpoint = endpoint
        self.is_request = is_request
        self.seen_values: dict[int, Any] = {}

    def define_classes(self, descriptions: dict[int, tuple[Any, ...]]) -> None:
        for handle, (module, name, base_nodes, members, disabled_names) in descriptions.items():
            bases = self.decode_items(base_nodes)
            if not all(issubclass(type(base), type) for base in bases):
                raise WireError(f"a base of {name!r} is not a class")
            stand_in = stand_ins.build_stand_in(
                self.endpoint, module, name, bases, members, disabled_names
            )
            self.endpoint.import_object(handle, stand_in)
        for handle in descriptions:
            stand_ins.register_abstract_base(self.endpoint.imported_objects[handle])

    def decode_items(self, nodes: Any) -> list[Any]:
        if type(nodes) is not list:
            raise WireError("items are not a list")
        if _SCALAR_TYPES.issuperset(map(type, nodes)):
            return nodes
        return [self.decode_value(node) for node in nodes]

    def decode_value(self, node: Any) -> Any:
        if type(node) in _SCALAR_TYPES:
            return node
        if type(node) is not tuple:
            raise WireError(f"a {type(node).__name__} is not a node")
        match node:
            case "tuple", items:
                return tuple(self.decode_items(items))
            case "yours", handle:
                return self.endpoint.exported_objects[handle]
            case "shared", *fields:
                return self._decode_shared(*fields)
            case "view", key, base_node, *layout:
                view = self.seen_values[key] = build_view(self.decode_value(base_node), *layout)
                table = self.endpoint.shared_values
                entry = table.track_value(key, view, SHARED_TYPES["ndarray"])
                table.mark_transferred(entry, self.is_request)
                return view
            case "object", handle, class_node, base_node:
                return self._decode_object(handle, self.decode_value(class_node), base_node)
            case "stand-in", handle:
                return self.endpoint.imported_objects[handle]
            case "class", name:
                is_pandas = name in _PANDAS_CLASSES
                return getattr(__import__("pandas"), name) if is_pandas else NAMED_CLASSES[name]
            case "value", name, parts:
                return value_types.build_value(name, self.decode_items(parts))
            case "seen", key:
                return self.seen_values[key]
        return self.endpoint.decode_extension(node, self)

    def _decode_shared(
        self, key: int, name: str, has_changed: bool, nodes: Any, proxy: Any = None
    ) -> Any:
        table, shared_type = self.endpoint.shared_values, SHARED_TYPES[name]
        entry = table.by_key.get(key)
        if entry and entry.shared_type is not shared_type:
            raise WireError(f"shared value {key} is not a {name}")
        if entry and has_changed and not self.endpoint.accept_mutation(entry):
            entry = None
        if entry is None:
            has_changed = bool(shared_type.container_class)
            if shared_type.container_class:
                value = shared_type.container_class() if proxy is None else proxy
            else:
                assert shared_type.build
                value = shared_type.build(*self.decode_items(nodes))
            entry = table.track_value(key, value, shared_type, proxy is not None)
        self.seen_values[key] = entry.value
        # An unchanged container is refilled too if its items may have been evicted and recreated.
        if has_changed or (shared_type.container_class and tuple in map(type, nodes)):
            shared_type.fill(entry.value, self.decode_items(nodes))
        table.mark_transferred(entry, self.is_request)
        return entry.value

    def _decode_object(self, handle: int, value_type: Any, base_node: Any) -> Any:
        if (value := self.endpoint.imported_objects.get(handle)) is not None:
            self.decode_value(base_node)
            return value
        is_stand_in = type(value_type) is StandIn
        if issubclass(value_type, BaseException):
            if not is_stand_in and id(value_type) not in _CLASS_NAMES:
                raise WireError(f"{value_type.__name__} cannot be instantiated")
            args = tuple(self.decode_value(base_node))
            if is_stand_in:
                builtin = next(base for base in value_type.__mro__ if id(base) in _CLASS_NAMES)
                value = builtin.__new__(value_type)
                value.args = args
            else:
                value = value_type(*args)
        elif not is_stand_in:
            if value_type is not object:
                raise WireError(f"{value_type.__name__} crosses by value")
            value = object()
        elif (base := stand_ins.find_base_type(value_type)) is None:
            value = object.__new__(value_type)
        elif find_shared_type(base):
            value = base.__new__(value_type)
            self.endpoint.import_object(handle, value)
            _, key, _, has_changed, nodes = base_node
            self._decode_shared(key, base.__name__, has_changed, nodes, value)
        else:
            value = base.__new__(value_type, self.decode_value(base_node))
        self.endpoint.import_object(handle, value)
        return value
