"""The process that children are forked from. It never receives job data.

For each child the supervisor sends a uid with flags, four pipe ends and, in a job with a peer,
the channel's two. The server responds with the child's pid and, once the child has ended, with
its exit code. In place of a uid the supervisor may send LIST_MODULES with a pipe, FORK_SERVER or
FORK_PEER_SERVER with a socket, or WAIT_FOR_SERVER (see `preloaded_servers`).
"""

import gc
import os
import signal
import socket
import struct
import sys
import threading
from typing import Any, NoReturn

from sandbox.wire import protocol

CONTROL_MESSAGE = struct.Struct("<i")
LIST_MODULES, FORK_SERVER, WAIT_FOR_SERVER, FORK_PEER_SERVER = -1, -2, -3, -4
HAS_DATA, IS_PEER = 1 << 16, 1 << 17
_UID_MASK = HAS_DATA - 1
_REQUEST_FD, _RESPONSE_FD, _TRACE_FD = 3, 4, 5
_CHILD_FDS = (_REQUEST_FD, _RESPONSE_FD, _TRACE_FD, 1, *protocol.CHANNEL_FDS)
_MAX_NAMES_BYTES = 1 << 16


def run_fork_server(connection: socket.socket, setup: dict[str, Any]) -> NoReturn:
    from sandbox.isolation import syscalls

    syscalls.die_with_parent()
    connection = _reserve_descriptors(connection)
    gc.disable()

    from sandbox.isolation.confinement import Confinement
    from sandbox.runtime import child, deferred_imports, warm_up
    from sandbox.supervisor.runtime_setup import preload_runtime, register_handlers

    preload_runtime(setup)
    deferred_imports.retain_bytecode(setup["code"])
    sys.stdout.flush()
    os.dup2(0, 1)
    warm_up.run_warm_up()
    confinement = Confinement(setup)
    worker = child.Child(_REQUEST_FD, _RESPONSE_FD, confinement.limit_memory)
    register_handlers(worker, setup)
    worker.redirect_streams(_TRACE_FD)
    confinement.confine_fork_server()
    connection.send(CONTROL_MESSAGE.pack(0))
    _serve_requests(connection, confinement, worker)


def _serve_requests(connection: socket.socket, confinement: Any, worker: Any) -> NoReturn:
    from sandbox.isolation import syscalls
    from sandbox.runtime.copy_on_write import enable_copy_on_write

    fork = (
        syscalls.fork_process if threading.active_count() == 1 else os.fork
    )  # a package may start one
    gc.freeze()
    pid = 0
    server_pids: list[int] = []
    while True:
        message, pipes, _, _ = socket.recv_fds(connection, CONTROL_MESSAGE.size, len(_CHILD_FDS))
        if pid:  # reaped only now, so that the supervisor never signals a pid that was reused
            os.waitpid(pid, 0)
            pid = 0
        if not message:
            os._exit(0)
        (request,) = CONTROL_MESSAGE.unpack(message)
        if request == LIST_MODULES:
            with open(pipes[0], "w", encoding="utf-8") as names_pipe:
                names_pipe.write(" ".join(sys.modules))
            continue
        if request == WAIT_FOR_SERVER:
            connection.send(
                CONTROL_MESSAGE.pack(os.waitstatus_to_exitcode(os.waitpid(server_pids.pop(), 0)[1]))
            )
            continue
        if request in (FORK_SERVER, FORK_PEER_SERVER):
            server_pids = [
                server for server in server_pids if not os.waitpid(server, os.WNOHANG)[0]
            ]
            if not (server_pid := fork()):
                try:
                    os.dup2(
                        pipes[0], connection.fileno()
                    )  # replaces the parent server's connection
                    os.close(pipes[0])
                    syscalls.die_with_parent()
                    if request == FORK_SERVER:
                        _preload_requested_modules(connection, confinement)
                    _serve_requests(connection, confinement, worker)
                finally:
                    os._exit(1)
            server_pids.append(server_pid)
            os.close(pipes[0])
            connection.send(CONTROL_MESSAGE.pack(server_pid))
            continue
        if not (pid := fork()):
            try:
                for source, target in zip(pipes, _CHILD_FDS, strict=False):
                    os.dup2(source, target)
                confinement.confine_child(
                    request & _UID_MASK, [connection.fileno(), *pipes], bool(request & IS_PEER)
                )
                if request & HAS_DATA:
                    enable_copy_on_write(confinement.setup["data"])
                os.dup2(1, 2)
                gc.enable()
                worker.serve_requests()
            except OSError as error:
                os.write(2, f"{error}\n".encode())
            finally:
                os._exit(1)
        for pipe in pipes:
            os.close(pipe)
        connection.send(CONTROL_MESSAGE.pack(pid))
        exit_status: Any = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        connection.send(
            CONTROL_MESSAGE.pack(
                exit_status.si_status * (1 if exit_status.si_code == os.CLD_EXITED else -1)
            )
        )


def _preload_requested_modules(connection: socket.socket, confinement: Any) -> None:
    """Import the modules that the supervisor names on `connection`."""
    from sandbox.runtime import preload

    descriptor = connection.fileno()
    os.dup2(0, 2)  # discard the packages' warnings: the host does not drain standard error
    modules = os.read(descriptor, _MAX_NAMES_BYTES).decode().split()
    signal.setitimer(signal.ITIMER_PROF, protocol.PRELOAD_SECONDS)  # SIGPROF terminates
    gc.enable()
    preload.preload_modules(modules)
    gc.disable()
    signal.setitimer(signal.ITIMER_PROF, 0)
    sys.stdout.flush()
    connection.send(CONTROL_MESSAGE.pack(0))
    confinement.inherited_bytes = int(os.read(descriptor, _MAX_NAMES_BYTES))


def _reserve_descriptors(connection: socket.socket) -> socket.socket:
    """Close the streams to the host, and reserve the descriptor numbers of the children's pipes."""
    moved_connection = socket.socket(fileno=os.dup2(connection.fileno(), _TRACE_FD + 1))
    connection.close()
    null_fd = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, _REQUEST_FD, _RESPONSE_FD, _TRACE_FD):
        os.dup2(null_fd, descriptor)
    os.dup2(2, 1)  # some libraries, such as MKL, print fatal errors to standard output
    return moved_connection
