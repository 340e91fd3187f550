"""A sandbox's first process: it relays jobs from the host to one fresh child each.

    host <-- stdin, stdout --> supervisor <-- four pipes --> child
                                   '- socket -> fork server --fork--'

The fork server starts before the first job is read, so no child inherits another job's data. The
sandbox exits when the host disconnects, even during a job.
"""

import contextlib
import os
import sys
from typing import Any

from sandbox.isolation import scratch
from sandbox.supervisor import batching, data_store, module_resolution
from sandbox.wire import codec, protocol

IDLE_SECONDS = 3600


def main() -> None:
    setup = codec.decode(bytes.fromhex(sys.argv[1]))
    sys.path += setup["path"]
    os.chdir(setup["scratch"])
    if sys.argv[2:]:  # a role and channel handles, with `--sandbox none`
        from sandbox.supervisor.spawned import run_child

        return run_child(setup, sys.argv[2], list(map(int, sys.argv[3:])))
    children = None
    try:
        data_store.create_directories(setup["data"])
        children = _create_children(setup)
        with contextlib.suppress(EOFError, BrokenPipeError):
            _serve_jobs(children, setup["importable"], allow_batching=setup["mode"] != "none")
    finally:
        if children:
            children.stop_child()
        if setup["home"]:
            os.chdir(os.sep)
            scratch.empty_directory(setup["home"])
            os.rmdir(setup["home"])
    os._exit(0)


def _create_children(setup: dict[str, Any]) -> Any:
    if setup["mode"] == "none":
        from sandbox.supervisor import spawned

        return spawned.SpawnedChildren(setup, data_store.DataStore(setup))

    import socket

    from sandbox.supervisor import fork_server

    supervisor_socket, server_socket = socket.socketpair(type=socket.SOCK_SEQPACKET)
    if not os.fork():
        try:
            supervisor_socket.close()
            fork_server.run_fork_server(server_socket, setup)
        except BaseException as error:
            os.write(2, f"{type(error).__name__}: {error}\n".encode())
        os._exit(1)
    server_socket.close()

    from sandbox.runtime import optional_handlers  # noqa: F401 - loads while the server starts
    from sandbox.supervisor import jobs

    children = jobs.JobChildren(supervisor_socket, setup, data_store.DataStore(setup))
    children.wait_for_fork_server()
    return children


def _serve_jobs(children: Any, importable: list[str], allow_batching: bool) -> None:
    from sandbox.runtime.optional_handlers import find_handler_modules

    read_bytes, steps = protocol.make_exact_reader(sys.stdin.buffer.read), list[protocol.Step]()
    children.start_child()
    _send_reports([])  # ready
    while _wait_for_job():
        steps = protocol.read_job(read_bytes, steps)
        if any(step.data for step in steps):
            children.store.receive_upload(read_bytes)
        references = steps[0].references if steps else b""
        modules = module_resolution.resolve_modules(references, importable)
        children.prepare_job(steps, modules + find_handler_modules(steps))
        reports = batching.run_steps(children, steps, allow_batching)
        children.kill_child()
        _send_reports(reports)
        children.stop_child()
        children.start_child()


def _wait_for_job() -> bool:
    """Return False after `IDLE_SECONDS` without input, in case the host died without an EOF."""
    if sys.platform == "win32":
        return True
    import select

    return bool(select.select([0], [], [], IDLE_SECONDS)[0])


def _send_reports(reports: list[protocol.Report]) -> None:
    sys.stdout.buffer.writelines(protocol.pack_reports(reports))
    sys.stdout.buffer.flush()
