"""What both ends of the channel share: framing, handle tables and nested requests.

A message is (type, new classes, payload, process state, updated shared values).
"""

import copy
import operator
import threading
from collections.abc import Callable
from contextlib import suppress
from os import close, read, write  # bound now, since a test may patch the module
from struct import Struct
from typing import Any

from sandbox.runtime.proxies.marshalling import MessageDecoder, MessageEncoder
from sandbox.runtime.proxies.shared_values import SharedValue, SharedValues
from sandbox.wire import codec
from sandbox.wire.tags import WireError

MAX_MESSAGE_BYTES = 256 << 20
MAX_FRAMES = 5  # of the submission's call stack, sent with a request
REQUEST, RETURN, RAISE, STOP = range(4)

_HEADER = Struct("<I")
_READ_BYTES = 1 << 16


class ChannelError(BaseException):
    """The other process ended or sent an invalid message. `except Exception` does not catch it."""


class Channel:
    """Length-prefixed messages over a pair of blocking file descriptors."""

    def __init__(self, read_fd: int, write_fd: int) -> None:
        self.read_fd = read_fd
        self.write_fd = write_fd
        self.buffer = bytearray()

    def send_bytes(self, data: bytes) -> None:
        remaining = memoryview(_HEADER.pack(len(data)) + data)
        while remaining:
            remaining = remaining[write(self.write_fd, remaining) :]

    def close_output(self) -> None:
        """The other process then reads the end of the stream instead of waiting."""
        with suppress(OSError):
            close(self.write_fd)

    def receive_bytes(self) -> bytes:
        (size,) = _HEADER.unpack(self._read_exactly(_HEADER.size))
        if size > MAX_MESSAGE_BYTES:
            raise WireError(f"a message of {size} bytes is too large")
        return self._read_exactly(size)

    def _read_exactly(self, size: int) -> bytes:
        while len(self.buffer) < size:
            if not (chunk := read(self.read_fd, _READ_BYTES)):
                raise EOFError("the channel is closed")
            self.buffer += chunk
        data = bytes(memoryview(self.buffer)[:size])
        del self.buffer[:size]
        return data


class Endpoint:
    def __init__(self, channel: Channel, first_shared_key: int) -> None:
        self.channel = channel
        self.shared_values = SharedValues(first_shared_key)
        self.exported_objects: dict[int, Any] = {}
        self.exported_handles: dict[int, int] = {}  # by id()
        self.imported_objects: dict[int, Any] = {}
        self.remote_handles: dict[int, int] = {}  # by id()
        self.described_classes: set[int] = set()
        self.failure = ""  # once set, the channel is never used again
        self.request_count = 0
        self.depth = 0  # of unanswered requests
        self.lock = threading.RLock()
        self.operations: dict[str, Callable[..., Any]] = {
            "call": lambda target, args, kwargs: target(*args, **dict(kwargs)),
            "invoke": lambda target, name, args, kwargs: getattr(target, name)(
                *args, **dict(kwargs)
            ),
            "getattr": getattr,
            "setattr": setattr,
            "delattr": delattr,
            "dir": dir,
            "members": tuple,
            "getitem": operator.getitem,
            "copy": lambda target, is_deep: (copy.deepcopy if is_deep else copy.copy)(target),
        }

    # Hooks for the two ends.

    def encode_object(self, value: Any, encoder: MessageEncoder) -> Any:
        """Return the node of a `value` that does not cross by value."""
        return encoder.encode_handle(value)

    def decode_extension(self, node: tuple[Any, ...], decoder: MessageDecoder) -> Any:
        raise WireError("unknown node type")

    def accept_mutation(self, entry: SharedValue) -> bool:
        """Return whether the other process's change to `entry` is applied here."""
        return True

    def collect_state(self) -> Any:
        """Return the changes of process state that accompany the next message."""
        raise NotImplementedError

    def apply_state(self, state: Any) -> None:
        raise NotImplementedError

    def run_operation(self, operation: str, *args: Any) -> Any:
        return self.operations[operation](*args)

    # Called by proxies.

    def call_object(self, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self.send_request("call", target, args, tuple(kwargs.items()))

    def get_attribute(self, target: Any, name: str) -> Any:
        return self.send_request("getattr", target, name)

    def invoke_special_method(self, target: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
        if name == "__call__":
            return self.call_object(target, args, kwargs)
        return self.send_request("invoke", target, name, args, tuple(kwargs.items()))

    def get_apparent_class(self, stand_in: Any) -> Any:
        """Return a proxy's `__class__`, which `isinstance` also accepts."""
        equivalent = stand_in._remote_class.equivalent
        return stand_in if equivalent is None else equivalent

    # Handles.

    def export_object(self, value: Any) -> int:
        handle = self.exported_handles.setdefault(id(value), len(self.exported_objects))
        self.exported_objects[handle] = value
        return handle

    def import_object(self, handle: int, proxy: Any) -> None:
        if self.imported_objects.setdefault(handle, proxy) is not proxy:
            raise WireError(f"handle {handle} is defined twice")
        self.remote_handles[id(proxy)] = handle

    # Messages.

    def send_request(self, operation: str, *args: Any) -> Any:
        """Return or raise the outcome of `operation` in the other process."""
        with self.lock:
            self.request_count += 1
            self.send_message(REQUEST, (operation, *args))
            self.depth += 1
            try:
                message_type, value = self.serve_requests()
            except Exception as error:  # such as RecursionError; the response is still unread
                raise self.fail_channel(error) from None
            finally:
                self.depth -= 1
            if not self.depth:
                self.shared_values.evict_old_values()
        if message_type == RETURN:
            return value
        if message_type == RAISE and issubclass(type(value), BaseException):
            raise value
        raise self.fail_channel(WireError("not a response"))

    def serve_requests(self) -> tuple[int, Any]:
        """Answer requests until another message arrives, and return its type and payload."""
        while True:
            message_type, payload = self.receive_message()
            if message_type != REQUEST:
                return message_type, payload
            self.depth += 1
            try:
                self.send_message(RETURN, self.run_operation(*payload))
            except ChannelError:
                raise
            except BaseException as error:
                self.send_message(RAISE, error)
            finally:
                self.depth -= 1
            del payload
            if not self.depth:
                self.shared_values.evict_old_values()

    def send_message(self, message_type: int, payload: Any) -> None:
        if self.failure:
            raise ChannelError(self.failure)
        encoder = MessageEncoder(self, message_type == REQUEST)
        nodes = encoder.encode_value(payload), encoder.encode_value(self.collect_state())
        updates = encoder.encode_updates()
        message = (message_type, encoder.new_classes, *nodes, updates)
        data = codec.encode(message, limit=MAX_MESSAGE_BYTES)
        self.described_classes.update(encoder.new_classes)
        try:
            self.channel.send_bytes(data)
        except OSError as error:
            raise self.fail_channel(error) from None

    def receive_message(self) -> tuple[int, Any]:
        try:
            message = codec.decode(self.channel.receive_bytes())
            message_type, classes, payload_node, state_node, updates = message
            if type(message_type) is not int:
                raise WireError("invalid message type")
            decoder = MessageDecoder(self, message_type == REQUEST)
            decoder.define_classes(classes)
            payload, state = decoder.decode_value(payload_node), decoder.decode_value(state_node)
            decoder.decode_items(updates)
            if state is not None:
                self.apply_state(state)
        except Exception as error:
            raise self.fail_channel(error) from None
        return message_type, payload

    def fail_channel(self, error: Exception) -> ChannelError:
        if not self.failure:
            self.failure = type(error).__name__
            self.channel.close_output()
        return ChannelError(self.failure).with_traceback(error.__traceback__)
