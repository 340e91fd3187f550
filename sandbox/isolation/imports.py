"""Importing a library without one of the heavy standard modules that it imports."""

import importlib
import sys
from types import ModuleType
from typing import Any


def import_with_stub(name: str, stubbed_name: str, **attributes: Any) -> Any:
    """Import `name` with `stubbed_name` temporarily replaced by a stub of `attributes`."""
    stub = ModuleType(stubbed_name)
    vars(stub).update(attributes)
    parent, _, child = stubbed_name.rpartition(".")
    bindings = [
        (sys.modules, stubbed_name),
        *([(vars(sys.modules[parent]), child)] if parent else []),
    ]
    originals = [namespace.get(key) for namespace, key in bindings]
    for namespace, key in bindings:
        namespace[key] = stub
    try:
        return importlib.import_module(name)
    finally:
        for (namespace, key), original in zip(bindings, originals, strict=True):
            del namespace[key]
            if original:
                namespace[key] = original
