"""The interface common to all backends: send a job to a sandbox and read its reports."""

import math
import re
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from judge.errors import SandboxError
from judge.execution.data_sets import Uploader
from judge.execution.interpreter import ENVIRONMENT, FLAGS
from judge.execution.packages import Packages
from sandbox.wire import codec, protocol
from sandbox.wire.protocol import Report, Step

START_TIMEOUT_SECONDS = 120
_TRACEBACK_FRAMES = re.compile(r"^Traceback \(most recent call last\):\n(?: .*\n)*", re.MULTILINE)
_MAX_CAUSE_CHARACTERS = 2000


def build_environment(scratch_directory: str) -> dict[str, str]:
    """Return the complete set of environment variables for a sandbox."""
    return ENVIRONMENT | dict.fromkeys(["HOME", "TMPDIR", "MPLCONFIGDIR"], scratch_directory)


def build_supervisor_arguments(code_directory: str, packages: Packages, **config: Any) -> list[str]:
    """Return the supervisor's interpreter arguments. `code_directory` contains `sandbox/`."""
    config = {"code": code_directory, "home": "", "path": [], **config}
    config.update(packages=packages.preloaded, importable=packages.importable)
    bootstrap_source = (
        f"import sys; sys.path.append({code_directory!r}); "
        "from sandbox.supervisor.main import main; main()"
    )
    return [*FLAGS, bootstrap_source, codec.encode(config).hex()]


class Sandbox(ABC):
    """Subclasses start the supervisor in `__init__`, without waiting for it."""

    def __init__(self) -> None:
        self._previous_steps: Sequence[Step] = []
        self._uploader = Uploader()
        self._is_ready = False
        self._deadline = math.inf
        self._closed = threading.Event()
        threading.Thread(target=self._enforce_deadline, daemon=True).start()

    @abstractmethod
    def send(self, data: bytes) -> None: ...

    @abstractmethod
    def read(self, byte_count: int) -> bytes:
        """Read exactly `byte_count` bytes, or raise EOFError."""

    @abstractmethod
    def read_error_output(self) -> str:
        """Return the supervisor's stderr, after it has exited."""

    @abstractmethod
    def disconnect(self) -> None:
        """Close the stream. The supervisor then cleans up and exits."""

    @abstractmethod
    def kill(self) -> None: ...

    def wait_until_ready(self) -> None:
        """Read the supervisor's handshake, or raise SandboxError with the cause that it printed."""
        if self._is_ready:
            return
        self._deadline = time.monotonic() + START_TIMEOUT_SECONDS
        try:
            protocol.read_reports(self.read)
        except Exception as error:  # each transport has its own exception types
            timed_out = time.monotonic() > self._deadline
            cause = self._kill_and_read_stderr()[-_MAX_CAUSE_CHARACTERS:]
            if timed_out:
                cause = f"It was not ready after {START_TIMEOUT_SECONDS} s. {cause}".strip()
            cause = cause or "It exited without an error message."
            raise SandboxError(f"The sandbox could not start. {cause}") from error
        finally:
            self._deadline = math.inf
        self._is_ready = True

    def run_job(self, steps: Sequence[Step]) -> list[Report]:
        self.wait_until_ready()
        timeout = START_TIMEOUT_SECONDS + sum(map(protocol.compute_wall_timeout, steps))
        self._deadline = time.monotonic() + timeout
        try:
            self.send(protocol.pack_job(steps, self._previous_steps))
            self._previous_steps = steps
            for chunk in self._uploader.iter_upload(steps):
                self.send(chunk)
                self._deadline = time.monotonic() + timeout
            return protocol.read_reports(self.read)
        except SandboxError:
            self._kill_and_read_stderr()
            raise
        except Exception as error:  # each transport has its own exception types
            last_error_line = self._kill_and_read_stderr().rpartition("\n")[2]
            raise SandboxError(f"The sandbox stopped. {last_error_line}".strip()) from error
        finally:
            self._deadline = math.inf

    def _kill_and_read_stderr(self) -> str:
        """Kill the sandbox and return its stderr, without stack frames or blank lines."""
        from judge.text import escape_control_characters

        self._closed.set()
        self.kill()
        stderr = "\n".join(filter(str.strip, self.read_error_output().splitlines()))
        return escape_control_characters(_TRACEBACK_FRAMES.sub("", stderr))

    def close(self) -> None:
        if not self._closed.is_set():
            self._closed.set()
            self.disconnect()

    def _enforce_deadline(self) -> None:
        """Kill the sandbox at `_deadline`. This unblocks transports that have no read timeout."""
        while not self._closed.wait(5):
            if time.monotonic() > self._deadline:
                self.kill()
