"""The Waitress HTTP server, configured for a burst of requests at a deadline."""

import os
import signal
import socket
import sys
import time
from collections.abc import Callable
from typing import Any

from flask import Flask
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import create_server

from judge.errors import InputError
from judge.web.background_runs import MAX_WAITING_REQUESTS
from judge.web.guards import ARRIVAL_TIME_HEADER, MAX_REQUEST_BYTES
from judge.web.request_log import configure_logging

MAX_CONNECTIONS = 4000


class _TimestampingRequestParser(HTTPRequestParser):
    """Records when the last byte arrived, so that time queued for a thread is not lateness."""

    def received(self, data: bytes) -> int:
        consumed_bytes = super().received(data)
        self.headers[ARRIVAL_TIME_HEADER] = str(time.time())  # type: ignore[index]
        return consumed_bytes


class _TimestampingChannel(HTTPChannel):
    parser_class = _TimestampingRequestParser
    _is_sending = False

    def write_soon(self, data: Any) -> int:
        # While this thread sends, the event loop would spin on the writable socket. With no
        # earlier output pending, this call never waits for that loop.
        self._is_sending = not self.total_outbufs_len
        try:
            return super().write_soon(data)
        finally:
            self._is_sending = False
            if self.total_outbufs_len:
                self.server.pull_trigger()

    def writable(self) -> bool:
        # Waitress would poll a channel that it has just closed as idle, and deliver the error to
        # the new connection that reuses the file descriptor.
        return bool(self.connected and not self._is_sending and super().writable())


def open_listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise InputError(f"Cannot listen on {host}:{port}: {reason}. See --port.") from None


def run_server(
    app: Flask,
    listener: socket.socket,
    scheme: str,
    on_stop: Callable[[], None],
    trusted_proxy: str | None = None,
) -> None:
    """Serve `app` on `listener` until SIGINT or SIGTERM."""

    def handle_signal(*_: object) -> None:
        on_stop()
        raise KeyboardInterrupt

    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, handle_signal)
    configure_logging()
    build_server(app, listener, scheme, trusted_proxy).run()


def build_server(
    app: Flask, listener: socket.socket, scheme: str, trusted_proxy: str | None = None
) -> Any:
    """On a connection from `trusted_proxy`, the client is the last X-Forwarded-For address."""
    server = create_server(
        app,
        sockets=[listener],
        url_scheme=scheme,
        trusted_proxy=trusted_proxy,
        trusted_proxy_headers={"x-forwarded-for"} if trusted_proxy else set(),
        ident="judge",
        threads=MAX_WAITING_REQUESTS + 8,
        backlog=2048,
        connection_limit=_configure_connection_limit(),
        asyncore_use_poll=True,
        channel_timeout=20,
        cleanup_interval=5,
        # Above the app's limit, so a slightly oversize upload gets a 413 page, not a TCP reset.
        max_request_body_size=3 * MAX_REQUEST_BYTES,
        max_request_header_size=32_000,
    )
    server.channel_class = _TimestampingChannel  # type: ignore[union-attr]
    return server


def _configure_connection_limit() -> int:
    if sys.platform == "win32":
        return 500  # select() is limited to 512 sockets on Windows
    import resource

    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    required_descriptors = 2 * MAX_CONNECTIONS  # a large upload also holds a file descriptor
    if 0 < soft_limit < required_descriptors:
        soft_limit = (
            min(required_descriptors, hard_limit) if hard_limit > 0 else required_descriptors
        )
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft_limit, hard_limit))
    return min(MAX_CONNECTIONS, soft_limit // 2) if soft_limit > 0 else MAX_CONNECTIONS
