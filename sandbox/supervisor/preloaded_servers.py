"""Extra fork servers, each with the package modules that one program references preloaded.

Each is forked from the confined base server and receives only module names. The imports run before
the program's child exists, so they count against none of its limits and it cannot extend them. A
server is reused only for programs that would have loaded the same set of modules.
"""

import os
import select
import signal
import socket
from typing import Any, NamedTuple

from sandbox.isolation import scratch
from sandbox.supervisor import forked
from sandbox.supervisor.fork_server import (
    CONTROL_MESSAGE,
    FORK_PEER_SERVER,
    FORK_SERVER,
    LIST_MODULES,
    WAIT_FOR_SERVER,
)
from sandbox.supervisor.module_resolution import get_dotted_name

MAX_SERVERS = 8
MAX_IDLE_BYTES = 400 << 20  # resident memory that idle servers may add to the base server's


class ForkServer(NamedTuple):
    connection: socket.socket | None  # None if the imports terminated it
    requested: frozenset[str]
    loaded: frozenset[str]
    added_bytes: int

    def is_equivalent(self, modules: frozenset[str]) -> bool:
        """Whether importing `modules` loads exactly what this server has loaded."""
        extra_modules = map(get_dotted_name, modules - self.requested)
        return self.requested <= modules and self.loaded.issuperset(extra_modules)


class PreloadingChildren(forked.ForkedChildren):
    """Forks children from the server that `use_modules` last selected."""

    def __init__(self, connection: socket.socket, setup: dict[str, Any]) -> None:
        super().__init__(connection, setup)
        self.base_connection = connection
        self.peer_servers: dict[socket.socket, socket.socket] = {}  # by their parent's connection
        self.base_modules: frozenset[str] = frozenset()
        self.servers: list[ForkServer] = []  # least recently used first

    def use_modules(self, modules: list[str]) -> None:
        """Replace the waiting child, unless it already has exactly `modules` preloaded."""
        if modules and not self.base_modules:
            self.stop_child()
            self.base_modules = _list_modules(self.base_connection)
        missing_modules = frozenset(
            name for name in modules if get_dotted_name(name) not in self.base_modules
        )
        connection = (
            missing_modules and self._get_server(missing_modules).connection
        ) or self.base_connection
        if connection is not self.connection or not self.pid:
            self.stop_child()
            self.connection = connection
            self.start_child()

    def _get_server(self, modules: frozenset[str]) -> ForkServer:
        server = next((server for server in self.servers if server.is_equivalent(modules)), None)
        if server:
            self.servers.remove(server)
        else:
            self.stop_child()
            self._evict_servers()
            server = self._start_server(modules)
            scratch.empty_directory(self.scratch_directory)
        self.servers.append(server)
        return server

    def _evict_servers(self) -> None:
        while (
            len(self.servers) >= MAX_SERVERS
            or sum(server.added_bytes for server in self.servers) > MAX_IDLE_BYTES
        ):
            if connection := self.servers.pop(0).connection:
                connection.close()  # the server exits at EOF
                if peer_connection := self.peer_servers.pop(connection, None):
                    peer_connection.close()

    def get_peer_server(self) -> socket.socket:
        """Return a copy of the selected server, since a server has one child at a time."""
        if self.connection not in self.peer_servers:
            self.peer_servers[self.connection] = self._fork_server(FORK_PEER_SERVER)[0]
        return self.peer_servers[self.connection]

    def _fork_server(self, request: int) -> tuple[socket.socket, int]:
        """Fork the selected server. Return the new server's connection and pid."""
        connection, server_socket = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with server_socket:
            socket.send_fds(
                self.connection, [CONTROL_MESSAGE.pack(request)], [server_socket.fileno()]
            )
        return connection, self.receive_control_message()

    def _start_server(self, modules: frozenset[str]) -> ForkServer:
        self.connection = self.base_connection
        connection, pid = self._fork_server(FORK_SERVER)
        _, resident_before = _measure_memory(pid)
        connection.send(" ".join(sorted(modules)).encode())
        poll = select.poll()
        poll.register(connection, select.POLLIN)
        poll.register(0, select.POLLRDHUP)
        if 0 in dict(poll.poll()):
            raise EOFError
        if not connection.recv(CONTROL_MESSAGE.size):
            connection.close()
            self.base_connection.send(CONTROL_MESSAGE.pack(WAIT_FOR_SERVER))
            if self.receive_control_message() == -signal.SIGKILL:
                raise SystemExit("A fork server was killed; the machine may lack memory.")
            # An import crashed or timed out. The child repeats it, which gives the verdict.
            return ForkServer(None, modules, frozenset(), 0)
        virtual_bytes, resident_bytes = _measure_memory(pid)
        connection.send(str(virtual_bytes).encode())  # a confined process cannot read /proc
        added_bytes = resident_bytes - resident_before
        return ForkServer(connection, modules, _list_modules(connection), added_bytes)


def _list_modules(connection: socket.socket) -> frozenset[str]:
    read_fd, write_fd = os.pipe()
    socket.send_fds(connection, [CONTROL_MESSAGE.pack(LIST_MODULES)], [write_fd])
    os.close(write_fd)
    with open(read_fd, encoding="utf-8") as names_pipe:
        return frozenset(names_pipe.read().split())


def _measure_memory(pid: int) -> tuple[int, int]:
    """Virtual size and anonymous resident size, in bytes."""
    with open(f"/proc/{pid}/statm") as statm:
        virtual_pages, resident_pages, shared_pages = map(int, statm.read().split()[:3])
    page_size = os.sysconf("SC_PAGE_SIZE")
    return virtual_pages * page_size, (resident_pages - shared_pages) * page_size
