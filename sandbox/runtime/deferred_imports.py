"""Keep the optional handlers importable after confinement has made `sandbox/` unreadable."""

import os
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader
from typing import Any

_PACKAGES = ("sandbox.wire", "sandbox.runtime", "sandbox.runtime.repair")


class _MemoryLoader(SourceFileLoader):
    """Reads its module's bytecode when it is created, and no file afterwards."""

    def __init__(self, name: str, path: str) -> None:
        super().__init__(name, path)
        self.code = super().get_code(name)

    def get_code(self, fullname: str) -> Any:
        return self.code


class _MemoryFinder(dict[str, _MemoryLoader]):
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if (loader := self.get(name)) is None:
            return None
        return ModuleSpec(name, loader, origin=loader.path, is_package=name in _PACKAGES)


def retain_bytecode(code_directory: str) -> None:
    """Read the modules of `_PACKAGES` that are not yet imported, without executing them."""
    finder = _MemoryFinder()
    for package in _PACKAGES:
        for entry in os.scandir(os.path.join(code_directory, *package.split("."))):
            name = f"{package}.{entry.name}".removesuffix(".py").removesuffix(".__init__")
            if entry.name.endswith(".py") and name not in sys.modules:
                finder[name] = _MemoryLoader(name, entry.path)
    sys.meta_path.insert(0, finder)
