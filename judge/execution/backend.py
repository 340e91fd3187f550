"""Select a sandbox backend and start its sandboxes."""

import threading
from typing import Any

from judge.errors import InputError, SandboxError
from judge.execution.base import Sandbox
from judge.execution.packages import Packages, find_packages
from judge.execution.progress import print_status

DEFAULT_MEMORY = 256 << 20  # bytes; challenges with a memory limit up to this share sandboxes


class Backend:
    """Raises SandboxError, with a suggested fix, if `requested_backend` is unavailable."""

    def __init__(self, requested_backend: str, image: str | None = None) -> None:
        if image and requested_backend not in ("auto", "docker"):
            raise InputError("--image needs --sandbox docker.")
        self.image = image
        self.api: Any = None
        is_automatic = requested_backend == "auto" and not image
        self._name = (
            self._select_available_backend()
            if is_automatic
            else self._initialize_backend(requested_backend)
        )
        self._needs_probe = is_automatic and self._name == "docker"
        self._probe_error: SandboxError | None = None
        self._probe_containers: dict[tuple[tuple[str, ...], int], Sandbox] = {}
        self._lock = threading.Lock()

    @property
    def name(self) -> str:
        """The backend that runs every job. `auto` selects `docker` once a container has started."""
        with self._lock:
            if self._needs_probe:
                try:
                    self._probe_engine()
                except SandboxError as error:
                    self._probe_error = error
                self._needs_probe = False
        if self._probe_error:
            raise self._probe_error
        return self._name

    @property
    def preferred_name(self) -> str:
        """`name`, unless the engine fails to start a container. This starts none."""
        return self._name

    def _probe_engine(self) -> None:
        """Start a container, which `start_sandbox` reuses, or fall back to `native`."""
        packages = find_packages([])
        try:
            container = self._start_container(packages, DEFAULT_MEMORY)
            container.wait_until_ready()
        except SandboxError as error:
            self._name = self._select_available_backend(docker_error=error)
            print_status(f"Using the native sandbox, because the Docker sandbox failed: {error}")
        else:
            self._probe_containers[packages.declared, DEFAULT_MEMORY] = container

    def _initialize_backend(self, backend_name: str) -> str:
        if backend_name in ("docker", "auto"):
            from judge.execution import container, engine

            self.api = engine.connect_engine()
            threading.Thread(
                target=container.remove_stale_containers, args=(self.api,), daemon=True
            ).start()
            return "docker"
        if backend_name == "native":
            from judge.execution.local import check_native_support

            check_native_support()
        elif backend_name not in ("none", "inside"):
            raise InputError(
                f"There is no sandbox {backend_name!r}. Use auto, docker, native or none."
            )
        return backend_name

    def _select_available_backend(self, docker_error: SandboxError | None = None) -> str:
        reasons = [f"- {docker_error}"] if docker_error else []
        for backend_name in ("native",) if docker_error else ("docker", "native"):
            try:
                return self._initialize_backend(backend_name)
            except SandboxError as error:
                reasons.append(f"- {error}")
        suggestion = "For code that you trust, --sandbox none runs it unconfined."
        raise SandboxError("\n".join(["No sandbox works here.", *reasons, suggestion]))

    def get_versions(self, packages: Packages) -> dict[str, str]:
        if not self.image:
            return packages.versions
        from judge.execution.engine import translate_engine_errors
        from judge.execution.image import get_custom_image_id

        with translate_engine_errors("inspect the image"):
            return {"image": get_custom_image_id(self.api, self.image)}

    def start_sandbox(self, packages: Packages, memory_bytes: int) -> Sandbox:
        if self.name != "docker":
            from judge.execution.local import LocalSandbox

            return LocalSandbox(self.name, packages)
        container = self._probe_containers.pop((packages.declared, memory_bytes), None)
        return container or self._start_container(packages, memory_bytes)

    def close(self) -> None:
        """Stop the probe's container if no pool has taken it."""
        while self._probe_containers:
            self._probe_containers.popitem()[1].close()

    def _start_container(self, packages: Packages, memory_bytes: int) -> Sandbox:
        from judge.execution.container import ContainerSandbox
        from judge.execution.image import ensure_image

        return ContainerSandbox(
            self.api, ensure_image(self.api, packages, self.image), packages, memory_bytes
        )
