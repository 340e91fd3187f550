"""An event loop for top-level `await`. The default one needs sockets, which are forbidden."""

import threading
from functools import cache
from typing import Any


class _EventSelector(threading.Event):
    """Waits for a timer or for another thread; there are no descriptors to watch."""

    def select(self, timeout: float | None) -> list[Any]:
        self.wait(timeout)
        self.clear()
        return []


@cache
def get_event_loop() -> Any:
    """One loop serves every statement, so a task can be created in one and awaited in another."""
    import asyncio

    class SocketlessLoop(asyncio.BaseEventLoop):
        _selector = _EventSelector()

        def _process_events(self, events: list[Any]) -> None:
            pass

        def _write_to_self(self) -> None:
            self._selector.set()

    loop = SocketlessLoop()
    asyncio.set_event_loop(loop)
    return loop
