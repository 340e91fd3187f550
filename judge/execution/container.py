"""The Docker sandbox: one restricted container, controlled through its attached stream."""

import contextlib
import functools
import io
import re
import socket
import struct
import time
from typing import Any

from docker.errors import APIError

from judge.errors import SandboxError
from judge.execution import base
from judge.execution.engine import LABEL, translate_engine_errors
from judge.execution.image import SUPERVISOR_DIRECTORY, Image
from judge.execution.packages import Packages
from judge.execution.progress import print_status
from sandbox.isolation import scratch
from sandbox.wire import data_sets, protocol

_SCRATCH_DIRECTORY, _DATA_DIRECTORY = "/scratch", "/judge-data"
_SUPERVISOR_MEMORY_BYTES = 1 << 30  # for the preloaded packages, scratch and the jobs being relayed
# The supervisor needs these to assign each child its own uid, kill it and delete its files.
_CAPABILITIES = ["SETUID", "SETGID", "KILL", "CHOWN", "DAC_OVERRIDE", "FOWNER"]
_MOUNT_OPTIONS = "mode=0700,noexec,nosuid,nodev"
_NO_DETACH_KEYS = {"detachKeys": ""}  # Podman scans even binary input for them
_FRAME_HEADER = struct.Struct(">BxxxI")
_WARNING = re.compile(rb"^(Sandbox warning: .*)\n", re.MULTILINE)  # see isolation/confinement.py
_print_status_once = functools.cache(print_status)


class ContainerSandbox(base.Sandbox):
    def __init__(self, api: Any, image: Image, packages: Packages, memory_bytes: int) -> None:
        self.api = api
        if "pytest" in packages.declared:  # a peer child has a memory limit of its own
            memory_bytes *= 2
        # Only the supervisor can write data files, which count as the container's memory.
        memory_bytes += _SUPERVISOR_MEMORY_BYTES + data_sets.MAX_STORED_BYTES
        with translate_engine_errors("create a container"):
            try:
                create_response = self._create_container(
                    image, packages, memory_bytes, limit_inodes=True
                )
            except APIError as error:
                if "nr_inodes" not in str(error):
                    raise
                # Podman rejects the option. The supervisor detects its absence and warns.
                create_response = self._create_container(
                    image, packages, memory_bytes, limit_inodes=False
                )
        self.id = create_response["Id"]
        try:
            _reject_discarded_limits(create_response.get("Warnings") or [])
            with translate_engine_errors("start a container"):
                # Attach first: bytes that arrive with the response to `attach` would be lost.
                streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
                self.attached_socket = api.attach_socket(self.id, params=streams | _NO_DETACH_KEYS)
                api.start(self.id)
        except BaseException:
            self._remove_container()
            raise
        self.socket = getattr(self.attached_socket, "_sock", self.attached_socket)
        self.socket.settimeout(None)
        self.stream = _DemultiplexedStdout(self.socket)
        self._read_exactly = protocol.make_exact_reader(
            io.BufferedReader(self.stream, 1 << 16).read
        )
        super().__init__()

    def _create_container(
        self, image: Image, packages: Packages, memory_bytes: int, limit_inodes: bool
    ) -> Any:
        tmpfs_options = f"size={scratch.MAX_BYTES}"
        if limit_inodes:
            tmpfs_options += f",nr_inodes={scratch.MAX_ENTRIES}"
        host_config = self.api.create_host_config(
            network_mode="none",
            ipc_mode="none",
            read_only=True,
            tmpfs={
                _SCRATCH_DIRECTORY: f"{tmpfs_options},{_MOUNT_OPTIONS}",
                _DATA_DIRECTORY: f"size={data_sets.MAX_STORED_BYTES},{_MOUNT_OPTIONS}",
            },
            cap_drop=["ALL"],
            cap_add=_CAPABILITIES,
            security_opt=["no-new-privileges"],
            mem_limit=memory_bytes,
            memswap_limit=memory_bytes,
            pids_limit=256,
            log_config={"type": "none"},
            auto_remove=True,
        )
        arguments = base.build_supervisor_arguments(
            SUPERVISOR_DIRECTORY,
            packages,
            mode="uid",
            scratch=_SCRATCH_DIRECTORY,
            data=_DATA_DIRECTORY,
            path=image.path,
        )
        return self.api.create_container(
            image.name,
            entrypoint=[*image.python, *arguments],
            environment=base.build_environment(_SCRATCH_DIRECTORY),
            user="0:0",
            hostname="sandbox",
            network_disabled=True,
            stdin_open=True,  # with detach=False: the container reads EOF when the judge exits
            labels={LABEL: ""},
            healthcheck={"test": ["NONE"]},
            use_config_proxy=False,
            host_config=host_config,
        )

    def send(self, data: bytes) -> None:
        self.socket.sendall(data)

    def read(self, byte_count: int) -> bytes:
        return self._read_exactly(byte_count)

    def read_error_output(self) -> str:
        return _WARNING.sub(b"", self.stream.stderr_tail).decode(errors="replace")

    def disconnect(self) -> None:
        with contextlib.suppress(OSError, RuntimeError):  # RuntimeError: a closed named pipe
            self.socket.shutdown(socket.SHUT_RDWR)
        # The SDK's response references the socket; garbage collection closes them out of order.
        with contextlib.suppress(AttributeError, OSError, ValueError):
            self.attached_socket._response.close()
        self.socket.close()

    def kill(self) -> None:
        self.disconnect()
        self._remove_container()

    def _remove_container(self) -> None:
        with contextlib.suppress(SandboxError), translate_engine_errors("remove a container"):
            self.api.remove_container(self.id, force=True)


def _reject_discarded_limits(warnings: list[str]) -> None:
    """An engine that cannot apply a limit only warns. Only the swap limit is optional."""
    for warning in warnings:
        if "discarded" in warning.lower():
            raise SandboxError(f"Docker cannot limit a container here: {warning}")


def remove_stale_containers(api: Any) -> None:
    """Remove containers whose judge was killed before starting them; the rest remove themselves."""
    with contextlib.suppress(SandboxError), translate_engine_errors("remove a container"):
        for container in api.containers(all=True, filters={"label": LABEL, "status": "created"}):
            if container["Created"] < time.time() - base.START_TIMEOUT_SECONDS:
                api.remove_container(container["Id"])


class _DemultiplexedStdout(io.RawIOBase):
    """The container's stdout, extracted from Docker's frames. Stderr goes to `stderr_tail`."""

    def __init__(self, connection: Any) -> None:
        self.connection = connection
        self.remaining_frame_bytes = 0
        self.stderr_tail = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self.remaining_frame_bytes:
            stream, byte_count = _FRAME_HEADER.unpack(self._receive_exactly(_FRAME_HEADER.size))
            if stream == 1:
                self.remaining_frame_bytes = byte_count
            else:
                self.stderr_tail = (self.stderr_tail + self._receive_exactly(byte_count))[-4096:]
                for warning in _WARNING.findall(self.stderr_tail):
                    _print_status_once(warning.decode(errors="replace"))
        data = self.connection.recv(min(len(buffer), self.remaining_frame_bytes))
        buffer[: len(data)] = data
        self.remaining_frame_bytes -= len(data)
        return len(data)

    def _receive_exactly(self, byte_count: int) -> bytes:
        data = b""
        while len(data) < byte_count:
            if not (chunk := self.connection.recv(byte_count - len(data))):
                raise EOFError
            data += chunk
        return data
