"""Run third-party servers on loopback."""

import socket
import subprocess
import time
from contextlib import contextmanager

STARTUP_TIMEOUT_SECONDS = 60


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def run_listener(command, port, directory, **options):
    """Run `command` in `directory`, and yield its log's path once it listens on `port`."""
    log_path, deadline = directory / "output.log", time.monotonic() + STARTUP_TIMEOUT_SECONDS
    with (
        log_path.open("wb") as log,
        subprocess.Popen(
            list(map(str, command)), cwd=directory, stdout=log, stderr=log, **options
        ) as process,
    ):
        try:
            while True:
                with socket.socket() as connection:
                    if connection.connect_ex(("127.0.0.1", port)) == 0:
                        break
                assert process.poll() is None and time.monotonic() < deadline, log_path.read_text()
                time.sleep(0.05)
            yield log_path
        finally:
            process.terminate()
