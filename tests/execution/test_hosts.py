"""The Docker sandbox from macOS and Windows: a real build and container, on a simulated host."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy
import pytest

from judge import cache

pytestmark = [
    pytest.mark.docker,
    pytest.mark.skipif(sys.platform != "linux", reason="the base image needs a Linux interpreter"),
]

SPEC = "{format: 1, file: f.py, function: f, cases: [{name: a, args: [[1, 2]], expect: 3}]}"
SOURCE = b"import numpy\r\ndef f(values):\r\n    return numpy.sum(values)\r\n"


def copy_installation(directory, newline):
    """Copy the judge as git would check it out, with `newline` as the line ending."""
    for package in ("judge", "sandbox"):
        ignore_bytecode = shutil.ignore_patterns("__pycache__")
        shutil.copytree(cache.ROOT / package, directory / package, ignore=ignore_bytecode)
    for path in (directory / "sandbox").rglob("*"):
        if path.is_file():
            path.write_bytes(path.read_bytes().replace(b"\n", newline))
    # The image tag is a digest of these files, and must differ from every real installation's.
    (directory / "sandbox" / "nonce.py").write_text(f"# {os.urandom(8).hex()}")


def test_image_built_on_windows_is_reused_on_macos(base_image, make_challenge, tmp_path):
    copy_installation(installation := tmp_path / "Zoë's programs", b"\r\n")
    (tmp_path / "f.py").write_bytes(SOURCE)
    launcher = Path(__file__).with_name("simulated_host.py")
    arguments = ["check", "f.py", "-c", make_challenge(SPEC).directory, "--format", "json"]
    windows_run, macos_run = (
        subprocess.run(
            [sys.executable, "-P", launcher, host, base_image, *arguments],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": str(installation)},
            capture_output=True,
            text=True,
            timeout=300,
        )
        for host in ("win32", "darwin")
    )
    for process in (windows_run, macos_run):
        assert process.returncode == 0, process.stdout + process.stderr
        assert json.loads(process.stdout)["sandbox"] == "docker"
    official_image = "python:{}.{}-slim".format(*sys.version_info)
    assert f"build arguments: {official_image} numpy=={numpy.__version__} " in windows_run.stderr
    assert f"Building the sandbox image from {official_image}" in windows_run.stderr
    assert "step 1/" in windows_run.stderr.lower()
    # The tag is a digest of the build arguments, so reuse shows that macOS computes the same ones.
    assert "sandbox image" not in macos_run.stderr
