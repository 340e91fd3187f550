"""Imports and initialization done once before forking, outside any submission's limits."""

import contextlib
import importlib
import operator
import random
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

from sandbox.isolation.imports import import_with_stub
from sandbox.runtime.library_warm_up import warm_up_libraries

# The submodules that are preloaded with each of these packages.
_DEFAULT_SUBMODULES = {"matplotlib": ["matplotlib.pyplot"], "scipy": ["scipy.stats"]}


def preload_packages(packages: Sequence[str], importable: Sequence[str]) -> None:
    importlib.import_module("numpy")
    # Unseeded generators then follow `random`, and OpenSSL, which slows every fork, stays out.
    import_with_stub("numpy.random", "secrets", randbits=random.getrandbits)
    for package in packages:
        for name in [package, *_DEFAULT_SUBMODULES.get(package, [])]:
            importlib.import_module(name)
    warm_up_libraries()
    _derive_seeds()
    _hide_packages({*importable, *(name.partition(".")[0] for name in sys.modules)})


def preload_modules(modules: Sequence[str]) -> None:
    """Import the result of `resolve_modules`. The program's own import reports any failure."""
    import numpy

    for name in modules:
        with contextlib.suppress(Exception, SystemExit):
            _import_reference(name)
    with contextlib.suppress(Exception):
        warm_up_libraries()
    random.seed(0)
    numpy.random.seed(0)


def _import_reference(reference: str) -> None:
    name, _, attributes = reference.partition(":")
    parent, _, child = name.rpartition(".")
    # As `from parent import child` does, keep an attribute that has the name of a submodule.
    __import__(parent or child, fromlist=[child] if parent else [])
    if attributes:
        operator.attrgetter(attributes)(sys.modules[name])


def _derive_seeds() -> None:
    """Seed the global generators, and make a new `random.Random` follow them."""
    import numpy

    original_seed = random.Random.seed

    def seed_from_global(self: random.Random, a: Any = None, version: int = 2) -> None:
        original_seed(self, random.getrandbits(128) if a is None else a, version)

    random.Random.seed = seed_from_global  # type: ignore[method-assign]
    random.seed(0)
    numpy.random.seed(0)


def _hide_packages(importable: set[str]) -> None:
    """Hide undeclared packages where their files are present: in your own image, or with `none`."""

    class DeclaredPackageFinder(PathFinder):
        @classmethod
        def find_spec(
            cls, fullname: str, path: Any = None, target: Any = None
        ) -> ModuleSpec | None:
            name = fullname.partition(".")[0]
            is_allowed = name in importable or name in sys.stdlib_module_names
            if is_allowed or name.startswith("_sysconfigdata"):
                return super().find_spec(fullname, path, target)
            return None

    sys.meta_path[sys.meta_path.index(PathFinder)] = DeclaredPackageFinder
