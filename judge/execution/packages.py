"""Resolve a challenge's declared packages to installed distributions and files."""

import os
import site
import sys
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from judge.cache import get_or_compute

# Undeclared requirements: pandas relies on the system's time zone database.
_IMPLICIT_REQUIREMENTS = {"pandas": ["tzdata"]}
_SANDBOX_REQUIREMENTS = ("numpy", "pyseccomp")
_LINUX_MARKERS = {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix"}
_LINUX_MACHINES = {"AMD64": "x86_64", "ARM64": "aarch64", "arm64": "aarch64"}


class Packages(Struct, frozen=True):
    declared: tuple[str, ...]
    missing: tuple[str, ...]
    versions: dict[str, str]  # of "python" and each installed distribution that Linux requires
    paths: tuple[str, ...]  # top-level files and directories, including host-only requirements
    container_only: tuple[str, ...] = ()  # required on Linux but not installed on the host
    deferred: tuple[str, ...] = ()  # those of `declared` that only some programs load

    @property
    def preloaded(self) -> list[str]:
        return [name for name in self.declared if name not in self.deferred]

    @property
    def importable(self) -> list[str]:
        installed = (os.path.basename(path).partition(".")[0] for path in self.paths)
        return sorted({*installed, *self.container_only, *_SANDBOX_REQUIREMENTS})

    @property
    def directories(self) -> list[str]:
        """In the order of the host's `sys.path`, so that the same copy of a package is imported."""
        directories = {os.path.dirname(path) for path in self.paths}
        search_order = dict.fromkeys([*map(os.path.realpath, sys.path), *sorted(directories)])
        return [directory for directory in search_order if directory in directories]


def get_site_directories() -> list[str]:
    directories = [*site.getsitepackages(), site.getusersitepackages()]
    return [os.path.realpath(directory) for directory in directories if os.path.isdir(directory)]


def find_packages(declared: Iterable[str]) -> Packages:
    names = tuple(sorted(declared))
    # Installing or removing a distribution changes its site directory's mtime.
    modification_times = [
        (directory, os.stat(directory).st_mtime_ns) for directory in get_site_directories()
    ]
    key = (
        names,
        sys.executable,
        sys.version,
        sys.platform,
        modification_times,
        os.environ.get("PYTHONPATH"),
    )
    return get_or_compute("packages", key, Packages, lambda: _scan_packages(names))


def _scan_packages(declared: tuple[str, ...]) -> Packages:
    import platform

    providers = {name: _find_providers(name.partition(".")[0]) for name in declared}
    root_names = [*_SANDBOX_REQUIREMENTS, *(name for names in providers.values() for name in names)]
    # A container runs Linux on every host, so it needs Linux's requirements and not the host's.
    machine = _LINUX_MACHINES.get(platform.machine(), platform.machine())
    linux_requirements = _resolve_requirements(
        root_names, _LINUX_MARKERS | {"platform_machine": machine}
    )
    installed = {
        name: distribution for name, distribution in linux_requirements.items() if distribution
    }
    versions = {name: distribution.version for name, distribution in sorted(installed.items())}
    container_only = sorted(
        name.replace("-", "_") for name in linux_requirements.keys() - installed.keys()
    )
    if sys.platform != "linux":
        installed |= _find_installed_requirements(root_names)
    missing = [
        name
        for name, names in providers.items()
        if not names and name.partition(".")[0] not in sys.stdlib_module_names
    ]
    paths = sorted(
        {
            path
            for name, distribution in installed.items()
            for path in _list_top_level_paths(name, distribution)
        }
    )
    versions["python"] = platform.python_version()
    return Packages(declared, tuple(missing), versions, tuple(paths), tuple(container_only))


def _find_providers(module: str) -> list[str]:
    from importlib import metadata

    matching_distribution = next(iter(metadata.distributions(name=module)), None)
    if matching_distribution and any(
        path.parts[0] == module for path in matching_distribution.files or []
    ):
        return [module]  # the usual case; the full table below reads every package's file list
    return list(metadata.packages_distributions().get(module, []))


def _find_installed_requirements(names: list[str]) -> dict[str, Any]:
    return {
        name: distribution
        for name, distribution in _resolve_requirements(names, {}).items()
        if distribution
    }


def _resolve_requirements(names: list[str], markers: dict[str, str]) -> dict[str, Any]:
    """Map `names` and their transitive requirements to distributions, or None if not installed.

    `markers` overrides the host's environment markers.
    """
    from importlib import metadata

    from packaging.requirements import Requirement
    from packaging.utils import canonicalize_name

    distributions: dict[str, Any] = {}
    pending = list(names)
    while pending:
        name = canonicalize_name(pending.pop())
        if name in distributions:
            continue
        distribution = next(iter(metadata.distributions(name=name)), None)
        if distribution and distribution.entry_points.select(group="console_scripts", name="judge"):
            continue  # the judge's distribution contains reference solutions
        distributions[name] = distribution
        if distribution:
            for requirement in map(Requirement, distribution.requires or []):
                if not requirement.marker or requirement.marker.evaluate(markers):
                    pending.append(requirement.name)
            pending += _IMPLICIT_REQUIREMENTS.get(name, [])
    return distributions


def _list_top_level_paths(name: str, distribution: Any) -> list[str]:
    # A Linux distribution's own packages may come without a list of files.
    top_level_names = {path.parts[0] for path in distribution.files or []} | {name}
    paths = (
        os.path.join(os.path.realpath(distribution.locate_file("")), top_level_name)
        for top_level_name in top_level_names - {"..", "__pycache__"}
    )
    return [path for path in paths if os.path.exists(path) and not path.endswith(".pth")]
