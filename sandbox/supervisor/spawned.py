"""Children for `--sandbox none`: plain subprocesses with a wall-clock limit, on any system."""

import contextlib
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from typing import Any

from sandbox.isolation import scratch
from sandbox.supervisor.data_store import DataStore
from sandbox.wire import protocol
from sandbox.wire.protocol import FRAME, MAX_OUTPUT, Report, Step, make_exact_reader

_MAX_PEER_SECONDS = 5  # the most that a peer's limit adds to a step's timeout
_TERMINATIONS = {
    protocol.RESPONSE: protocol.RESPONDED,
    protocol.FINAL_RESPONSE: protocol.RESPONDED_AND_EXITED,
}


class SpawnedChildren:
    """A child and, in a job that has peer steps, its peer."""

    def __init__(self, setup: dict[str, Any], store: DataStore) -> None:
        self.scratch_directory = setup["scratch"]
        self.store = store
        self.child, self.peer = SpawnedChild(setup, "child"), SpawnedChild(setup, "peer")
        self.children = [self.child]
        self.modules: list[str] = []

    def start_child(self) -> None:
        channels: list[list[int]] = [[]]
        if self.peer in self.children:
            child_read_fd, peer_write_fd = os.pipe()
            peer_read_fd, child_write_fd = os.pipe()
            channels = [[child_read_fd, child_write_fd], [peer_read_fd, peer_write_fd]]
        for child, channel_fds in zip(self.children, channels, strict=True):
            child.start_process(channel_fds)
        for child in self.children:
            if child.frames.get()[0] != protocol.READY:
                raise SystemExit("A child could not start.")
        self.needs_modules = True

    def prepare_job(self, steps: list[Step], modules: list[str]) -> None:
        has_peer = any(step.peer for step in steps)
        self.modules = modules
        if has_peer != (self.peer in self.children):
            self.stop_child()
            self.children = [self.child, self.peer] if has_peer else [self.child]
            self.start_child()

    def kill_child(self) -> None:
        for child in self.children:
            child.process.kill()

    def stop_child(self) -> None:
        for child in self.children:
            child.stop_process()
        scratch.empty_directory(self.scratch_directory)
        self.store.deactivate_data_set()

    def run_step(self, step: Step) -> Report:
        for child in self.children if self.needs_modules else ():
            child.preload_modules(self.modules)
        self.needs_modules = False
        if step.data:
            try:
                self.store.activate_data_set(step.data.key)
            except OSError:
                return Report(protocol.TOO_MANY_FILES, 0, -1, b"", b"", b"")
        self.child.send_request(step.request)
        if not step.peer:
            return self.child.wait_for_report(step.cpu_seconds)
        self.peer.send_request(step.peer.request)
        # Only wall-clock time is measured here, and each child also waits for the other.
        timeout = step.cpu_seconds + min(step.peer.cpu_seconds, _MAX_PEER_SECONDS)
        if not step.request:
            report = Report(protocol.RESPONDED, 0, -1, b"", b"", b"")
        elif (report := self.child.wait_for_report(timeout)).termination != protocol.RESPONDED:
            self.kill_child()
        return protocol.merge_reports(report, self.peer.wait_for_report(timeout))


class SpawnedChild:
    def __init__(self, setup: dict[str, Any], role: str) -> None:
        self.setup = setup
        self.role = role
        self.process: Any = None
        self.host_pid = os.getppid()

    def start_process(self, channel_fds: list[int]) -> None:
        self.output, self.trace = (
            _open_log(self.setup, self.role, name, "w+b") for name in ("output", "trace")
        )
        handles, options = _share_descriptors(channel_fds)
        self.process = subprocess.Popen(
            [*sys.orig_argv, self.role, *map(str, handles)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            **options,
        )
        for descriptor in channel_fds:
            os.close(descriptor)
        self.frames: queue.SimpleQueue[tuple[int, bytes]] = queue.SimpleQueue()
        threading.Thread(target=_read_frames, args=(self.process, self.frames), daemon=True).start()

    def preload_modules(self, modules: list[str]) -> None:
        """Have the child import `modules` before the job's timeouts start."""
        if modules:
            request = " ".join(modules).encode()
            with contextlib.suppress(OSError, queue.Empty):  # its report shows a failed child
                self.process.stdin.write(FRAME.pack(protocol.PRELOAD, len(request)) + request)
                self.process.stdin.flush()
                self.wait_for_frame(protocol.PRELOAD_SECONDS)
            self.output.seek(0, os.SEEK_END)  # what the imports printed is not the submission's

    def stop_process(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
            self.output.close()
            self.trace.close()
            self.process = None

    def send_request(self, request: bytes) -> None:
        self.start_time = time.monotonic()
        if request:
            with contextlib.suppress(OSError):  # it has died, which `_read_frames` reports
                self.process.stdin.write(FRAME.pack(protocol.REQUEST, len(request)) + request)
                self.process.stdin.flush()

    def wait_for_report(self, timeout: float) -> Report:
        last_statement = -1
        try:
            while (frame := self.wait_for_frame(timeout))[0] == protocol.PROGRESS:
                last_statement = int.from_bytes(frame[1], "little")
            termination, response = _TERMINATIONS.get(frame[0], protocol.CRASHED), frame[1]
        except queue.Empty:
            termination, response = protocol.WALL_TIMEOUT, b""
            if sys.platform != "win32":
                self.process.send_signal(signal.SIGABRT)
                time.sleep(0.05)
        output = self.output.read(MAX_OUTPUT + 1)
        self.output.seek(0, os.SEEK_END)
        elapsed_seconds = time.monotonic() - self.start_time
        return Report(
            termination,
            elapsed_seconds,
            last_statement,
            response,
            output,
            self.trace.read(MAX_OUTPUT),
        )

    def wait_for_frame(self, timeout: float) -> tuple[int, bytes]:
        """Raises queue.Empty after `timeout` seconds, and EOFError if the host has exited."""
        deadline = time.monotonic() + timeout
        while (remaining_seconds := deadline - time.monotonic()) > 0:
            with contextlib.suppress(queue.Empty):
                return self.frames.get(timeout=min(remaining_seconds, 0.1))
            if os.getppid() != self.host_pid:
                raise EOFError
        raise queue.Empty


def _open_log(setup: dict[str, Any], role: str, name: str, mode: str) -> Any:
    return open(os.path.join(setup["home"], f"{role}-{name}"), mode, buffering=0)


def _share_descriptors(descriptors: list[int]) -> tuple[list[int], dict[str, Any]]:
    """Return the handles by which a subprocess inherits `descriptors`, and Popen's options."""
    if sys.platform == "win32":
        import msvcrt

        handles = list(map(msvcrt.get_osfhandle, descriptors))
        for handle in handles:
            os.set_handle_inheritable(handle, True)
        startup_info = subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles})
        return handles, {"startupinfo": startup_info}
    return descriptors, {"pass_fds": descriptors}


def _read_frames(process: Any, frames: "queue.SimpleQueue[tuple[int, bytes]]") -> None:
    read = make_exact_reader(process.stdout.read)
    with contextlib.suppress(EOFError):
        while True:
            frame_type, size = FRAME.unpack(read(FRAME.size))
            frames.put((frame_type, read(size)))
    frames.put((-1, b""))


def run_child(setup: dict[str, Any], role: str, channel_handles: list[int]) -> None:
    request_fd, response_fd = os.dup(0), os.dup(1)
    os.dup2(2, 1)  # a library's start-up errors must not corrupt the frames
    if sys.platform == "win32":
        import msvcrt

        msvcrt.setmode(response_fd, os.O_BINARY)
        channel_handles = [msvcrt.open_osfhandle(handle, os.O_BINARY) for handle in channel_handles]
    for source, target in zip(channel_handles, protocol.CHANNEL_FDS, strict=False):
        os.dup2(source, target)
        os.close(source)

    from sandbox.runtime import child
    from sandbox.supervisor.runtime_setup import preload_runtime, register_handlers

    preload_runtime(setup)
    output, trace = (_open_log(setup, role, name, "ab") for name in ("output", "trace"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for descriptor in (1, 2):
        os.dup2(output.fileno(), descriptor)
    worker = child.Child(request_fd, response_fd, lambda max_added_bytes: None)
    register_handlers(worker, setup)
    worker.redirect_streams(trace.fileno())
    worker.serve_requests()
