"""Test helpers for the real Docker engine, which may be shared with other processes."""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
from pathlib import Path

from judge.execution import root_filesystem
from judge.execution.engine import connect_engine
from judge.execution.packages import (
    _find_installed_requirements,
    _list_top_level_paths,
    find_packages,
)

VENV = "/opt/judge/venv"
_PURPOSE_LABEL_SCRIPT = """
import sys
from judge.execution.image import compute_purpose_label
print(compute_purpose_label(tuple(sys.argv[1:])))
"""


def wait_until(condition, timeout_seconds=60):
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"condition is still false after {timeout_seconds} s"
        time.sleep(0.02)
    return result


def get_socket_path():
    return os.environ.get("DOCKER_HOST", "/var/run/docker.sock").removeprefix("unix://")


def remove_image(name):
    """Retry while the image's containers auto-remove. An image still in use is kept."""
    from docker.errors import APIError, NotFound

    for _ in range(50):
        with contextlib.suppress(APIError):
            with contextlib.suppress(NotFound):
                connect_engine().remove_image(name)
            return
        time.sleep(0.1)


def remove_images_by_purpose(purpose):
    for image in connect_engine().images(
        quiet=True, filters={"label": f"judge.sandbox.purpose={purpose}"}
    ):
        remove_image(image)


def remove_interpreter_image(python, environment=None, packages=()):
    """Remove the image that interpreter `python` assembles for `packages`."""
    command = [python, "-c", _PURPOSE_LABEL_SCRIPT, *sorted(packages)]
    remove_images_by_purpose(subprocess.check_output(command, env=environment, text=True).strip())


@contextlib.contextmanager
def build_base_image(distributions, files=None):
    """Yield the name of a registry-style image: a shell and a venv with `distributions`."""
    import msgspec

    resolved = _find_installed_requirements(list(distributions))
    paths = tuple(
        path
        for name, distribution in resolved.items()
        for path in _list_top_level_paths(name, distribution)
    )
    packages = msgspec.structs.replace(find_packages([]), paths=paths)
    python = os.path.realpath(sys.executable)
    executables = {f"/bin/{name}": shutil.which(name) for name in ("sh", "cp", "mkdir", "chmod")}
    libraries = {
        path: path for path in root_filesystem._find_shared_libraries(list(executables.values()))
    }
    links = {
        f"{VENV}/bin/python": python,
        f"{VENV}/bin/python3": python,
        VENV + "/lib/python{}.{}/site-packages".format(*sys.version_info): packages.directories[0],
    }
    text_files = {f"{VENV}/pyvenv.cfg": f"home = {os.path.dirname(python)}\n", **(files or {})}
    name = f"judge-test-base:{os.urandom(6).hex()}"
    with root_filesystem.build_root_filesystem(python, packages, "/unused") as archive:
        with tarfile.open(fileobj=archive, mode="a") as tar:
            existing_paths = set(tar.getnames())
            for image_path, source in (executables | libraries).items():
                if image_path.lstrip("/") not in existing_paths:
                    root_filesystem.add_file(tar, image_path, Path(source).read_bytes())
            for image_path, target in links.items():
                entry = tarfile.TarInfo(image_path.lstrip("/"))
                entry.type, entry.linkname = tarfile.SYMTYPE, target
                tar.addfile(entry)
            for image_path, text in text_files.items():
                root_filesystem.add_file(tar, image_path, text.encode())
        archive.seek(0)
        changes = [f"ENV PATH={VENV}/bin:/bin"]
        connect_engine().import_image_from_data(archive, name, changes=changes)
    try:
        yield name
    finally:
        remove_image(name)


class EngineResponseError(Exception):
    def encode_response(self):
        body = json.dumps({"message": str(self)}).encode()
        # Without this header, the client's next request races the connection's shutdown.
        head = b"HTTP/1.1 500 Error\r\nConnection: close\r\nContent-Length: %d" % len(body)
        return head + b"\r\n\r\n" + body


class EngineProxy:
    """A closable proxy for the engine's socket that records the ids of started containers.

    `intercept(data)` receives each chunk that a client sends. It returns the bytes to forward, or
    raises EngineResponseError to respond with HTTP 500.
    """

    def __init__(self, intercept=lambda data: data):
        self.intercept = intercept
        self.directory, self.engine_socket_path = tempfile.mkdtemp(), get_socket_path()
        self.address = f"unix://{self.directory}/engine"
        self.started_containers, self.connections = [], []
        self.start_listening()

    def start_listening(self):
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(f"{self.directory}/engine")
        self.listener.listen(64)
        threading.Thread(target=self._accept_connections, args=[self.listener], daemon=True).start()

    def disconnect(self):
        os.remove(f"{self.directory}/engine")
        for connection in [self.listener, *self.connections]:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            connection.close()

    def close(self):
        self.disconnect()
        os.rmdir(self.directory)

    def _accept_connections(self, listener):
        with contextlib.suppress(OSError):
            while True:
                client, engine = listener.accept()[0], socket.socket(socket.AF_UNIX)
                engine.connect(self.engine_socket_path)
                self.connections += client, engine
                for forward_arguments in (
                    (client, engine, self.intercept),
                    (engine, client, bytes),
                ):
                    threading.Thread(
                        target=self._forward_data, args=forward_arguments, daemon=True
                    ).start()

    def _forward_data(self, source, destination, intercept):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                if start_match := re.match(rb"POST \S*/containers/(\w+)/start", data):
                    self.started_containers.append(start_match[1].decode())
                try:
                    destination.sendall(intercept(data))
                except EngineResponseError as error:
                    source.sendall(error.encode_response())
                    source.shutdown(socket.SHUT_RDWR)
        with contextlib.suppress(OSError):
            destination.shutdown(socket.SHUT_RDWR)
