"""Status lines on stderr while a sandbox starts. Whole lines suit both a terminal and a log."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator

_HEARTBEAT_SECONDS = 10


def print_status(message: str) -> None:
    from judge.text import escape_control_characters

    with contextlib.suppress(OSError):  # a closed stderr must not stop the sandbox
        print(escape_control_characters(message), file=sys.stderr, flush=True)


@contextlib.contextmanager
def report_progress(message: str) -> Iterator[None]:
    """Print `message`, then the elapsed time at intervals and when the block succeeds."""
    start_time, finished = time.monotonic(), threading.Event()

    def print_heartbeats() -> None:
        while not finished.wait(_HEARTBEAT_SECONDS):
            print_status(f"  {time.monotonic() - start_time:.0f} s elapsed")

    print_status(message)
    threading.Thread(target=print_heartbeats, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
    print_status(f"  Done in {time.monotonic() - start_time:.0f} s.")
