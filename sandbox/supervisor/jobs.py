"""Run a job's steps with the data files and the peer child that they name.

The peer runs a challenge's tests. It is confined like the submission's child and shares its
working directory, but has its own pipes to the supervisor and its own limits. The two children
communicate only through a pair of pipes, the channel, which the supervisor does not read.
"""

import math
import os
import select
import socket
import time
from typing import Any

from sandbox.supervisor import fork_server
from sandbox.supervisor.data_store import DataStore
from sandbox.supervisor.forked import POLL_SECONDS, Exchange, ForkedChildren
from sandbox.supervisor.preloaded_servers import PreloadingChildren
from sandbox.wire import protocol
from sandbox.wire.protocol import Report, Step


class JobChildren(PreloadingChildren):
    """The next job's children are started in advance, with the same features as the last job's."""

    def __init__(self, connection: socket.socket, setup: dict[str, Any], store: DataStore) -> None:
        super().__init__(connection, setup)
        self.store = store
        self.has_peer = False
        self.peer = ForkedChildren(connection, setup)
        self.peer.budget = self.budget

    def prepare_job(self, steps: list[Step], modules: list[str]) -> None:
        self.budget.remaining_seconds = steps[0].budget_seconds if steps else math.inf
        has_peer = any(step.peer for step in steps)
        flags = fork_server.HAS_DATA if any(step.data for step in steps) else 0
        if (has_peer, flags) != (self.has_peer, self.flags):
            self.stop_child()
            self.has_peer, self.flags = has_peer, flags
        self.use_modules(modules)

    def start_child(self) -> None:
        if not self.has_peer:
            super().start_child()
            return
        peer = self.peer
        peer.connection = self.get_peer_server()
        peer.flags = self.flags | fork_server.IS_PEER
        child_read_fd, peer_write_fd = os.pipe()
        peer_read_fd, child_write_fd = os.pipe()
        self.channel_fds = [child_read_fd, child_write_fd]
        peer.channel_fds = [peer_read_fd, peer_write_fd]
        super().start_child()
        peer.fork_child(self.uid)

    def kill_child(self) -> None:
        super().kill_child()
        if self.peer.pid:
            self.peer.kill_child()

    def stop_child(self) -> None:
        if self.peer.pid:
            self.kill_child()
            self.peer.reap_child()
        super().stop_child()
        self.store.deactivate_data_set()

    def run_step(self, step: Step) -> Report:
        if step.data:
            try:
                self.store.activate_data_set(step.data.key, self.uid)
            except OSError:
                return Report(protocol.TOO_MANY_FILES, 0, -1, b"", b"", b"")
        if not step.peer:
            return super().run_step(step)
        children = self, self.peer
        shared_poll, own_polls = select.poll(), (self.poll, self.peer.poll)
        for child in children:
            child.register_descriptors(shared_poll)
        exchange, peer_exchange = self.start_step(step), self.peer.start_step(step.peer)
        peer_exchange.step = step.peer._replace(peer=step)  # each waits for the other's CPU time
        self._wait_for_responses(exchange, peer_exchange)
        self.poll, self.peer.poll = own_polls
        return protocol.merge_reports(
            self.finish_step(exchange), self.peer.finish_step(peer_exchange)
        )

    def _wait_for_responses(self, exchange: Exchange, peer_exchange: Exchange) -> None:
        """Return when both children have responded, or either has failed."""
        pairs = (self, exchange), (self.peer, peer_exchange)
        peer = self.peer
        peer_fds = {peer.request_fd, peer.response_fd, peer.output_fd, peer.connection.fileno()}
        while not (exchange.has_failed or peer_exchange.has_failed) and (
            exchange.termination is None or peer_exchange.termination is None
        ):
            for descriptor, _ in self.poll.poll(POLL_SECONDS * 1000):
                child, child_exchange = pairs[descriptor in peer_fds]
                if descriptor == child.connection.fileno() and not child_exchange.has_failed:
                    child_exchange.termination = None  # an exit after the response is a crash too
                child.handle_event(descriptor, child_exchange)
            if time.monotonic() > self.last_check_time + POLL_SECONDS:
                is_running = self._is_either_running()
                for child, child_exchange in pairs:
                    if not child_exchange.has_failed:
                        termination = child.check_limits(child_exchange, is_running)
                        child_exchange.termination = termination or child_exchange.termination

    def _is_either_running(self) -> bool:
        """The CPU times detect a handover that occurs between the reads of the two states."""
        cpu_times = self.get_cpu_time(), self.peer.get_cpu_time()
        return (
            self.is_running()
            or self.peer.is_running()
            or cpu_times != (self.get_cpu_time(), self.peer.get_cpu_time())
        )
