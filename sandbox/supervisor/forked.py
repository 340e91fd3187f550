"""Run steps in forked children, and enforce their time, thread and file limits."""

import contextlib
import itertools
import math
import os
import select
import signal
import socket
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from sandbox.isolation import scratch
from sandbox.supervisor.fork_server import CONTROL_MESSAGE, IS_PEER
from sandbox.wire import protocol
from sandbox.wire.protocol import FRAME, MAX_OUTPUT, Report, Step

MAX_THREADS = 64
POLL_SECONDS = 0.02
_READ_BYTES = 1 << 16
_TERMINATIONS = {
    protocol.READY: protocol.RESPONDED,
    protocol.RESPONSE: protocol.RESPONDED,
    protocol.FINAL_RESPONSE: protocol.RESPONDED_AND_EXITED,
}


_START_STEP = Step(b"", 30, 0)


class Budget:
    """The CPU and sleep time that a job may still use, over all its children."""

    remaining_seconds = math.inf


class Exchange:
    """The timers and received frames of one step or batch."""

    def __init__(self, step: Step, expected_count: int, cpu_time: float) -> None:
        self.step = step
        self.expected_count = expected_count
        self.start_cpu_time = cpu_time
        self.deadline = cpu_time + step.cpu_seconds
        self.elapsed_seconds = self.sleep_seconds = 0.0
        self.last_statement = -1
        self.buffer = bytearray()
        self.responses: list[bytes] = []
        self.output = b""
        self.termination: int | None = None

    @property
    def has_failed(self) -> bool:
        return (self.termination or 0) > protocol.RESPONDED_AND_EXITED

    def receive_data(self, data: bytes, get_cpu_time: Callable[[], float]) -> None:
        """Parse the frames in `data`, and set `termination` once the exchange is complete."""
        buffer = self.buffer
        buffer += data
        while self.termination is None and len(buffer) >= FRAME.size:
            frame_type, size = FRAME.unpack_from(buffer)
            is_progress = (
                frame_type == protocol.PROGRESS and size == 4 and self.step.total_cpu_seconds
            )
            if not is_progress and (
                frame_type not in _TERMINATIONS or size > self.step.max_response_bytes
            ):
                break
            if len(buffer) < (end := FRAME.size + size):
                return
            body = bytes(memoryview(buffer)[FRAME.size : end])
            del buffer[:end]
            if is_progress:
                self.last_statement = int.from_bytes(body, "little", signed=True)
                self.deadline = min(
                    get_cpu_time() + self.step.cpu_seconds,
                    self.start_cpu_time + self.step.total_cpu_seconds,
                )
            else:
                self.responses.append(body)
                if (
                    len(self.responses) == self.expected_count
                    or frame_type == protocol.FINAL_RESPONSE
                ):
                    self.termination = _TERMINATIONS[frame_type]
        if len(buffer) >= (FRAME.size if self.termination is None else 1):
            self.termination = protocol.PROTOCOL_VIOLATION


class ForkedChildren:
    """Manages one child at a time. `stop_child` removes its process, pipes and files."""

    def __init__(self, connection: socket.socket, setup: dict[str, Any]) -> None:
        self.connection = connection
        self.scratch_directory = setup["scratch"]
        # Rootless engines map only 65,536 ids. A uid is reused long after its child has exited.
        # `inside` sandboxes share one file system, so each starts at a different uid.
        self.uids = (20_000 + count % 40_000 for count in itertools.count(os.getpid() * 997))
        self.has_own_uid = setup["mode"] == "uid"
        self.pid = self.uid = self.flags = 0
        self.budget = Budget()
        self.channel_fds: list[int] = []  # for the next child; closed once it has them

    def wait_for_fork_server(self) -> None:
        if self.has_own_uid:
            scratch.restrict_shared_directories()
        self.receive_control_message()
        scratch.empty_directory(self.scratch_directory)

    def receive_control_message(self) -> int:
        message = self.connection.recv(CONTROL_MESSAGE.size)
        if not message:
            raise SystemExit("The fork server has exited.")
        return int(CONTROL_MESSAGE.unpack(message)[0])

    def start_child(self) -> None:
        uid = next(self.uids) if self.has_own_uid else 0
        if uid:
            os.chown(self.scratch_directory, uid, uid)
        else:
            scratch.require_free_space(self.scratch_directory)
        self.fork_child(uid)

    def fork_child(self, uid: int) -> None:
        self.uid = uid
        request_fd, self.request_fd = os.pipe()
        self.response_fd, response_fd = os.pipe()
        self.trace_fd, trace_fd = os.pipe()
        self.output_fd, output_fd = os.pipe()
        if not uid:  # or a child with the supervisor's uid could reopen them for reading
            os.fchmod(request_fd, 0)
            os.fchmod(response_fd, 0)
            os.fchmod(output_fd, 0)
        child_fds = [request_fd, response_fd, trace_fd, output_fd, *self.channel_fds]
        self.channel_fds = []
        socket.send_fds(self.connection, [CONTROL_MESSAGE.pack(uid | self.flags)], child_fds)
        for pipe in child_fds:
            os.close(pipe)
        os.set_blocking(self.request_fd, False)
        self.register_descriptors(select.poll())
        self.pid = self.receive_control_message()
        clock_id = (~self.pid << 3) | 2  # see clock_getcpuclockid(3)
        self.get_cpu_time = partial(time.clock_gettime, clock_id)
        self.exit_code: int | None = None
        self.cpu_time = self.charged_cpu_time = self.quota_cpu_time = 0.0
        self.last_check_time = time.monotonic()
        if self.run_exchange([], _START_STEP).termination != protocol.RESPONDED:
            raise SystemExit("A child could not be confined.")
        self.charged_cpu_time = self.cpu_time

    def register_descriptors(self, poll: Any) -> None:
        self.poll = poll
        # In this order, output written before a response is always read along with it.
        for descriptor in (self.response_fd, self.output_fd, self.connection.fileno()):
            poll.register(descriptor, select.POLLIN)
        poll.register(0, select.POLLRDHUP)

    def kill_child(self) -> None:
        """Kill the child, which would be unmonitored while the reports wait for a slow host."""
        os.kill(self.pid, signal.SIGKILL)

    def stop_child(self) -> None:
        if not self.pid:
            return
        self.kill_child()
        self.reap_child()
        scratch.empty_directory(self.scratch_directory)

    def reap_child(self) -> None:
        """Wait for the killed child to exit, and close its pipes."""
        self.pid = 0
        if self.exit_code is None:
            self.receive_control_message()
        for pipe in (self.request_fd, self.response_fd, self.trace_fd, self.output_fd):
            os.close(pipe)

    def run_step(self, step: Step) -> Report:
        exchange = self.start_step(step)
        self.wait_for_exchange(exchange)
        return self.finish_step(exchange)

    def start_step(self, step: Step) -> Exchange:
        if step.total_cpu_seconds:  # a job's first step: the child was idle until now
            self.last_check_time = time.monotonic()
        if step.request:
            header = FRAME.pack(protocol.REQUEST, len(step.request))
            return self.start_exchange([header, step.request], step)
        exchange = self.start_exchange([], step)
        exchange.termination = protocol.RESPONDED
        return exchange

    def finish_step(self, exchange: Exchange) -> Report:
        self.finish_exchange(exchange)
        if self.charge_budget(self.cpu_time) and exchange.termination == protocol.RESPONDED:
            exchange.termination = protocol.PREEMPTED
        termination = exchange.termination or protocol.RESPONDED
        has_response = termination <= protocol.RESPONDED_AND_EXITED
        return Report(
            termination,
            self.cpu_time - exchange.start_cpu_time,
            exchange.last_statement,
            exchange.responses[0] if has_response and exchange.responses else b"",
            exchange.output,
            b"" if has_response else self.read_traceback(termination),
        )

    def run_batch(self, steps: list[Step], cpu_seconds: float) -> list[Report]:
        """Return no reports unless every step responds within `cpu_seconds` and has no output."""
        chunks: list[bytes] = []
        for remaining_count, step in enumerate(steps, 1 - len(steps)):
            frame_type = protocol.BATCHED_REQUEST if remaining_count else protocol.REQUEST
            chunks += FRAME.pack(frame_type, len(step.request)), step.request
            cpu_seconds = min(cpu_seconds, step.cpu_seconds)
        batch_step = Step(b"", cpu_seconds, min(step.max_response_bytes for step in steps))
        exchange = self.run_exchange([b"".join(chunks)], batch_step, len(steps))
        if exchange.termination != protocol.RESPONDED or exchange.output:
            return []
        seconds_per_step = (self.cpu_time - exchange.start_cpu_time) / len(steps)
        return [
            Report(protocol.RESPONDED, seconds_per_step, -1, response, b"", b"")
            for response in exchange.responses
        ]

    def run_exchange(self, chunks: list[Any], step: Step, response_count: int = 1) -> Exchange:
        exchange = self.start_exchange(chunks, step, response_count)
        self.wait_for_exchange(exchange)
        self.finish_exchange(exchange)
        return exchange

    def start_exchange(self, chunks: list[Any], step: Step, response_count: int = 1) -> Exchange:
        self.unsent_chunks = chunks
        self.is_write_blocked = False
        if chunks:
            self.write_requests()
        return Exchange(step, response_count, self.cpu_time)

    def wait_for_exchange(self, exchange: Exchange) -> None:
        while exchange.termination is None:
            for descriptor, _ in self.poll.poll(POLL_SECONDS * 1000):
                self.handle_event(descriptor, exchange)
            if time.monotonic() > self.last_check_time + POLL_SECONDS and not exchange.has_failed:
                termination = self.check_limits(exchange, self.is_running())
                exchange.termination = termination or exchange.termination

    def finish_exchange(self, exchange: Exchange) -> None:
        self.cpu_time = self.get_cpu_time()
        if not exchange.has_failed and self.cpu_time > exchange.deadline:
            exchange.termination = protocol.CPU_TIMEOUT

    def write_requests(self) -> None:
        try:
            sent_bytes = os.writev(self.request_fd, self.unsent_chunks)
        except BlockingIOError:
            sent_bytes = 0
        except BrokenPipeError:  # the child's exit or timeout is detected later
            sent_bytes = sum(map(len, self.unsent_chunks))
        while self.unsent_chunks and sent_bytes >= len(self.unsent_chunks[0]):
            sent_bytes -= len(self.unsent_chunks.pop(0))
        if sent_bytes:
            self.unsent_chunks[0] = memoryview(self.unsent_chunks[0])[sent_bytes:]
        if self.is_write_blocked != bool(self.unsent_chunks):
            self.is_write_blocked = not self.is_write_blocked
            if self.is_write_blocked:
                self.poll.register(self.request_fd, select.POLLOUT)
            else:
                self.poll.unregister(self.request_fd)

    def handle_event(self, descriptor: int, exchange: Exchange) -> None:
        if descriptor == self.response_fd or descriptor == self.output_fd:
            data = os.read(descriptor, _READ_BYTES)
            if not data:
                self.poll.unregister(descriptor)
            elif descriptor == self.output_fd:
                exchange.output += data[: MAX_OUTPUT + 1 - len(exchange.output)]
            else:
                exchange.receive_data(data, self.get_cpu_time)
                # A response to a request that the child has not read is forged.
                if exchange.termination is not None and self.unsent_chunks:
                    exchange.termination = protocol.PROTOCOL_VIOLATION
        elif descriptor == self.request_fd:
            self.write_requests()
        elif descriptor == 0:
            raise EOFError
        elif exchange.termination is None:
            self.exit_code = self.receive_control_message()
            if self.exit_code == -signal.SIGKILL:  # no child can send that, even to itself
                raise SystemExit("A child was killed from outside; the machine may lack memory.")
            exchange.termination = protocol.CRASHED

    def check_limits(self, exchange: Exchange, is_running: bool) -> int | None:
        """Return the termination reason if the child has exceeded a limit."""
        now, cpu_time = time.monotonic(), self.get_cpu_time()
        # A long gap is a suspended machine or a starved supervisor, and is not counted.
        interval, self.last_check_time = min(now - self.last_check_time, 5 * POLL_SECONDS), now
        if cpu_time > exchange.deadline:
            return protocol.CPU_TIMEOUT
        if len(os.listdir(f"/proc/{self.pid}/task")) > MAX_THREADS:
            return protocol.TOO_MANY_THREADS
        # Measuring is slow, and a child that is waiting for a core writes nothing.
        if cpu_time - self.quota_cpu_time > (POLL_SECONDS if is_running else 0):
            self.quota_cpu_time = cpu_time
            if scratch.is_over_quota(self.scratch_directory, self.pid):
                return protocol.TOO_MANY_FILES
        # Time spent waiting for a core is not sleep, so a busy machine changes no score.
        exchange.elapsed_seconds += interval
        if not is_running:
            exchange.sleep_seconds += interval
        if exchange.step is not _START_STEP and self.charge_budget(
            cpu_time, 0 if is_running or self.flags & IS_PEER else interval
        ):
            return protocol.PREEMPTED
        has_timed_out = (
            exchange.sleep_seconds > exchange.step.cpu_seconds + 1
            or exchange.elapsed_seconds > protocol.compute_wall_timeout(exchange.step)
        )
        return protocol.WALL_TIMEOUT if has_timed_out else None

    def charge_budget(self, cpu_time: float, sleep_seconds: float = 0) -> bool:
        """Subtract the time used since the last call. Return whether the budget is exhausted."""
        self.budget.remaining_seconds -= cpu_time - self.charged_cpu_time + sleep_seconds
        self.charged_cpu_time = cpu_time
        return self.budget.remaining_seconds <= 0

    def is_running(self) -> bool:
        return any(map(self.is_runnable, os.listdir(f"/proc/{self.pid}/task")))

    def is_runnable(self, thread: str) -> bool:
        try:
            with open(f"/proc/{self.pid}/task/{thread}/stat", "rb") as stat_file:
                return stat_file.read().rpartition(b")")[2][1:2] in b"RD"
        except OSError:  # it has just ended
            return True

    def read_traceback(self, termination: int) -> bytes:
        """Return the traceback that the child's fault handler writes."""
        if termination in (protocol.CPU_TIMEOUT, protocol.WALL_TIMEOUT):
            os.kill(self.pid, signal.SIGABRT)
            if select.select([self.trace_fd], [], [], 0.25)[0]:
                time.sleep(0.005)  # the handler writes in several small chunks
        os.set_blocking(self.trace_fd, False)
        traceback = b""
        with contextlib.suppress(BlockingIOError):
            traceback = os.read(self.trace_fd, MAX_OUTPUT)
        return traceback
