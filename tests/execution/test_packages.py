"""The package scan describes a Linux container, whatever the host's platform."""

import platform
import sys

import pytest

from judge.execution.packages import find_packages

REQUIREMENTS = {
    "declared": ["linux-only; sys_platform == 'linux'", "host_only; sys_platform != 'linux'"],
    "host_only": [],
}


@pytest.mark.parametrize("host_platform", ["darwin", "win32"])
def test_scan_resolves_linux_requirements(host_platform, tmp_path, monkeypatch):
    for name, requirements in REQUIREMENTS.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").touch()
        (metadata := tmp_path / f"{name}-1.dist-info").mkdir()
        requires = "".join(f"Requires-Dist: {requirement}\n" for requirement in requirements)
        (metadata / "METADATA").write_text(f"Name: {name}\nVersion: 1\n{requires}")
        (metadata / "RECORD").write_text(f"{name}/__init__.py,,\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("JUDGE_CACHE", str(tmp_path / "cache"))
    find_packages([])  # import the scan's dependencies on the real platform
    monkeypatch.setattr(sys, "platform", host_platform)
    monkeypatch.setattr(platform, "machine", lambda: "arm64")

    packages = find_packages(["declared"])

    assert {"pyseccomp", "numpy", "declared", "linux_only"} <= set(packages.importable)
    assert "declared" in packages.versions
    assert "host-only" not in packages.versions  # the Dockerfile would try to install it
