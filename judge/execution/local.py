"""Sandboxes that run as local processes: `native`, `none` and `inside`.

`inside` is for a judge running as root in a disposable container, as on Gradescope. It confines
child processes in the same way as the Docker sandbox.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
from typing import Any

from judge import cache
from judge.errors import SandboxError
from judge.execution import base, interpreter
from judge.execution.packages import Packages, get_site_directories
from sandbox.isolation import scratch
from sandbox.wire import protocol

_MODES = {"native": "landlock", "inside": "uid", "none": "none"}


def check_native_support() -> None:
    """Raise SandboxError, with a suggested fix, if the native sandbox is unsupported."""
    if sys.platform != "linux":
        raise SandboxError("The native sandbox needs Linux. Use Docker on this system.")
    import ctypes

    from sandbox.isolation import landlock

    if (abi_version := landlock.get_abi_version()) < landlock.REQUIRED_ABI:
        support_status = (
            f"has only version {abi_version}" if abi_version else "has it disabled or lacks it"
        )
        raise SandboxError(
            f"The native sandbox needs Landlock {landlock.REQUIRED_ABI}, and this kernel "
            f"({os.uname().release}) {support_status}. Use Linux 6.2 or later, "
            "with 'landlock' in its lsm= boot option, or use Docker."
        )
    try:
        ctypes.CDLL("libseccomp.so.2")
    except OSError:
        raise SandboxError(
            "The native sandbox needs libseccomp: install libseccomp2 (apt) or libseccomp (dnf)."
        ) from None


class LocalSandbox(base.Sandbox):
    def __init__(
        self, backend_name: str, packages: Packages, code_directory: str = str(cache.ROOT)
    ) -> None:
        # `inside` denies its children access to the shared temporary directories, so use /run.
        self.home_directory = os.path.realpath(
            tempfile.mkdtemp(prefix="judge-", dir="/run" if backend_name == "inside" else None)
        )
        try:
            self.process: Any = self._spawn_supervisor(backend_name, packages, code_directory)
        except OSError as error:
            self._remove_home_directory()
            raise SandboxError(f"The sandbox could not start: {error}") from error
        self._read_exactly = protocol.make_exact_reader(self.process.stdout.read)
        super().__init__()

    def _spawn_supervisor(self, backend_name: str, packages: Packages, code_directory: str) -> Any:
        scratch_directory = os.path.join(self.home_directory, "scratch")
        os.mkdir(scratch_directory, 0o700)
        config: dict[str, Any] = {
            "mode": _MODES[backend_name],
            "home": self.home_directory,
            "scratch": scratch_directory,
            "data": os.path.join(self.home_directory, "data"),
        }
        config.update(
            self._configure_file_access(packages)
            if backend_name == "native"
            else {"path": packages.directories}
        )
        if backend_name == "inside":
            os.chmod(self.home_directory, 0o711)
        start_process = (
            interpreter.run_prestarted
            if backend_name == "native"
            else interpreter.start_interpreter
        )
        return start_process(
            base.build_supervisor_arguments(code_directory, packages, **config),
            base.build_environment(scratch_directory),
        )

    def _configure_file_access(self, packages: Packages) -> dict[str, list[str]]:
        """Symlink the packages into a listable directory; site-packages is not listable."""
        link_directory = os.path.join(self.home_directory, "packages")
        os.mkdir(link_directory)
        for name, path in {os.path.basename(path): path for path in packages.paths}.items():
            os.symlink(path, os.path.join(link_directory, name))
        denied_paths = [
            *get_site_directories(),
            *map(os.path.realpath, [cache.ROOT, cache.get_cache_directory()]),
        ]
        return {
            "path": [link_directory],
            "readable": [link_directory, *packages.paths],
            "secrets": denied_paths,
        }

    def send(self, data: bytes) -> None:
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def read(self, byte_count: int) -> bytes:
        return self._read_exactly(byte_count)

    def read_error_output(self) -> str:
        with self.process.stdout, self.process.stderr as stderr:
            return str(stderr.read().decode(errors="replace"))

    def disconnect(self) -> None:
        with contextlib.suppress(OSError):
            self.process.stdin.close()

    def kill(self) -> None:
        self.disconnect()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(1)
        self.process.kill()
        self.process.wait()
        self._remove_home_directory()

    def _remove_home_directory(self) -> None:
        with contextlib.suppress(OSError):  # the supervisor has usually removed it already
            scratch.empty_directory(self.home_directory)
            os.rmdir(self.home_directory)
