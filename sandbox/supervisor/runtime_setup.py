"""Load the code that children run, before confinement makes `sandbox/` unreadable."""

import importlib
import os
import sys
from typing import Any

from sandbox.runtime import copy_on_write, preload  # noqa: F401
from sandbox.wire import protocol

_TEST_HANDLERS = "sandbox.runtime.testing.handlers"


def preload_runtime(setup: dict[str, Any]) -> None:
    sys.path.remove(setup["code"])
    preload.preload_packages(setup["packages"], setup["importable"])
    if "pytest" in setup["packages"]:
        importlib.import_module(_TEST_HANDLERS).preload_test_runner()


def register_handlers(worker: Any, setup: dict[str, Any]) -> None:
    if "pytest" in setup["packages"]:
        data_directory = os.path.join(setup["data"], "active", "files") if "data" in setup else ""
        sys.modules[_TEST_HANDLERS].register_handlers(worker, *protocol.CHANNEL_FDS, data_directory)
