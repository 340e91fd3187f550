"""Run the CLI as if on another host: `python simulated_host.py PLATFORM BASE_IMAGE ARGS...`.

BASE_IMAGE replaces the official Python image, so that no registry is needed.
"""

import platform
import socket
import sys

# These read sys.platform at import time, and would load another system's extension modules.
import click  # noqa: F401
import docker
import numpy  # noqa: F401
import platformdirs  # noqa: F401

UNAME = {"darwin": ("Darwin", "arm64"), "win32": ("Windows", "AMD64")}
UNAVAILABLE_MODULES = {
    "darwin": ["pyseccomp"],
    "win32": ["pyseccomp", "fcntl", "grp", "pwd", "resource", "termios"],
}


class NamedPipeSocket:
    """The behaviour of the Docker SDK's NpipeSocket, on top of a Unix socket."""

    def __init__(self, attached_socket):
        self.attached_socket, self.is_closed = attached_socket, False

    def get_socket(self):
        if self.is_closed:
            raise RuntimeError("Can not reuse socket after connection was closed.")
        return self.attached_socket._sock

    def settimeout(self, timeout_seconds):
        self.attached_socket._sock.settimeout(timeout_seconds)

    def sendall(self, data):
        self.get_socket().sendall(data)

    def recv(self, byte_count):
        if data := self.get_socket().recv(byte_count):
            return data
        raise Exception(109, "ReadFile", "The pipe has been ended.")  # not an OSError in pywin32

    def shutdown(self, how):
        self.get_socket().shutdown(socket.SHUT_RDWR)
        self.close()

    def close(self):
        self.is_closed = True


def patch_sdk(host, base_image):
    build, attach_socket = docker.APIClient.build, docker.APIClient.attach_socket

    def build_from_base_image(api, *, buildargs, **options):
        print(f"build arguments: {buildargs['BASE']} {buildargs['REQUIREMENTS']}", file=sys.stderr)
        return build(api, buildargs=buildargs | {"BASE": base_image}, **options)

    docker.APIClient.build = build_from_base_image
    if host == "win32":
        docker.APIClient.attach_socket = lambda *args, **options: NamedPipeSocket(
            attach_socket(*args, **options)
        )


def patch_platform(host):
    sys.platform = host
    platform.system, platform.machine = (lambda: UNAME[host][0]), (lambda: UNAME[host][1])
    sys.modules.update(dict.fromkeys(UNAVAILABLE_MODULES[host]))


if __name__ == "__main__":
    host, base_image = sys.argv.pop(1), sys.argv.pop(1)
    patch_sdk(host, base_image)
    patch_platform(host)

    from judge.__main__ import run
    from judge.execution import image

    # A distinct label keeps the build from replacing this installation's real image.
    image.compute_purpose_label = lambda _: base_image
    run()
