"""Run a Dask scheduler or worker, with its HTTP server bound to loopback."""

import asyncio
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dask
from distributed import Scheduler, Worker
from distributed.utils import get_ip

from judge.cluster.tls import resolve_address_security
from judge.errors import SandboxError

# Dask serves HTTP without TLS, on every interface by default, even with no dashboard.
_DASHBOARD_ADDRESS = "127.0.0.1:0"
_WORKER_TTL_SECONDS = 60  # without a heartbeat for this long, a worker's batches are rescheduled
_CONNECT_TIMEOUT_SECONDS = 30  # for a new worker's connection to the scheduler


def run_scheduler(
    address: str, certificate_directory: Path | None, print_message: Callable[[str], None]
) -> None:
    address, security = resolve_address_security(address, certificate_directory)
    logging.getLogger("distributed").setLevel(logging.WARNING)
    url_parts = urlsplit(address)
    listen_options: dict[str, Any] = {
        "protocol": url_parts.scheme,
        "host": url_parts.hostname,
        "port": url_parts.port,
    }
    _run_node(
        lambda: Scheduler(
            **listen_options,
            security=security,
            dashboard_address=_DASHBOARD_ADDRESS,
            worker_ttl=_WORKER_TTL_SECONDS,
        ),
        f"The scheduler cannot listen at {address}. Is that this machine, and the port free?",
        print_message,
    )


def run_worker(
    address: str,
    certificate_directory: Path | None,
    job_count: int,
    port: int,
    print_message: Callable[[str], None],
) -> None:
    address, security = resolve_address_security(address, certificate_directory)
    options = {
        "nthreads": job_count,
        "port": port,
        "security": security,
        "dashboard_address": _DASHBOARD_ADDRESS,
    }
    host = urlsplit(address).hostname
    # Dask logs a lost scheduler with a traceback. A batch's errors reach `judge grade` anyway.
    log_level = logging.WARNING if os.environ.get("JUDGE_DEBUG") else logging.CRITICAL
    logging.getLogger("distributed").setLevel(log_level)
    _run_node(
        # It listens only on the interface that reaches the scheduler.
        lambda: Worker(
            address, host=get_ip(host), death_timeout=_CONNECT_TIMEOUT_SECONDS, **options
        ),
        f"The worker could not join {address}. Is 'judge cluster scheduler' running there, "
        "with the same certificates, and is the worker's own port free?",
        print_message,
    )
    print_message(f"The worker has stopped: the scheduler at {address} closed the connection.")


def _run_node(
    create_node: Callable[[], Any], error_message: str, print_message: Callable[[str], None]
) -> None:
    async def serve_node() -> None:
        try:
            node = await create_node()
        except (OSError, RuntimeError) as error:
            cause = error.__cause__ or error
            raise SandboxError(f"{error_message} ({str(cause) or 'no response'})") from error
        async with node:
            print_message(f"{type(node).__name__} listening at {node.address}")
            await node.finished()

    with dask.config.set({"distributed.worker.profile.enabled": False}):
        asyncio.run(serve_node())
