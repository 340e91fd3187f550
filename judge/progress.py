"""Show on a terminal that a long operation of unknown length is still running."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

DELAY_SECONDS, UPDATE_SECONDS = 2.0, 1.0


@contextmanager
def show_elapsed_time(label: str) -> Iterator[Callable[[], None]]:
    """After DELAY_SECONDS, keep `label` and the elapsed time on stderr's last line.

    Yields a function that erases the line, to be called before other output.
    """
    start_time, stop_event, line_length = time.monotonic(), threading.Event(), 0

    def write_line(text: str = "") -> None:
        nonlocal line_length
        if text or line_length:
            print(text.ljust(line_length), end="\r", file=sys.stderr, flush=True)
            line_length = len(text)

    def update_line() -> None:
        stop_event.wait(DELAY_SECONDS - UPDATE_SECONDS)
        while sys.stderr.isatty() and not stop_event.wait(UPDATE_SECONDS):
            write_line(f"{label}: {time.monotonic() - start_time:.0f} s")

    thread = threading.Thread(target=update_line, daemon=True)
    thread.start()
    try:
        yield write_line
    finally:
        stop_event.set()
        thread.join()
        write_line()
