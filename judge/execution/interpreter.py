"""The native sandbox's interpreter, which imports numpy before reading its program from stdin.

A command can therefore start it before loading anything else. Keep this module's imports light.
"""

import contextlib
import marshal
import os
import subprocess
import sys
from importlib.util import find_spec
from typing import Any

# A single thread makes results deterministic and keeps BLAS from hanging at a memory limit.
_THREAD_VARIABLES = [
    "OPENBLAS_NUM_THREADS",
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "MALLOC_ARENA_MAX",
]
ENVIRONMENT = {
    **dict.fromkeys(_THREAD_VARIABLES, "1"),
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "MKL_THREADING_LAYER": "SEQUENTIAL",  # its OpenMP runtime needs shared memory
    "MPLBACKEND": "Agg",
    "TZ": "UTC0",
}
FLAGS = ["-s", "-P", "-c"]
_BOOTSTRAP_SOURCE = """
import gc, marshal, os, sys
gc.disable()
sys.path.append(sys.argv.pop())
stdout = os.dup(1)
os.dup2(2, 1)  # a library's error messages must not corrupt the protocol stream
import numpy
sys.stdout.flush()
os.dup2(stdout, 1)
os.close(stdout)
del sys.path_importer_cache[sys.path.pop()]
environment, program, *sys.argv[1:] = marshal.load(sys.stdin.buffer)
gc.enable()
os.environ.update(environment)
exec(program)
"""
_prestarted_processes: list[Any] = []


def prestart_interpreter() -> None:
    """Start an idle interpreter. If it is never used, it exits with this process."""
    _prestarted_processes.append(_start_idle_interpreter())


def run_prestarted(arguments: list[str], environment: dict[str, str]) -> Any:
    """Like `start_interpreter`, but reuse a prestarted interpreter if one exists."""
    try:
        process = _prestarted_processes.pop()
    except IndexError:
        process = _start_idle_interpreter()
    with contextlib.suppress(BrokenPipeError):  # it has exited; the first read reports the cause
        process.stdin.write(marshal.dumps([environment, *arguments[len(FLAGS) :]]))
        process.stdin.flush()
    return process


def _start_idle_interpreter() -> Any:
    numpy_spec: Any = find_spec("numpy")
    site_directory = os.path.realpath(os.path.dirname(os.path.dirname(numpy_spec.origin)))
    return start_interpreter([*FLAGS, _BOOTSTRAP_SOURCE, site_directory], ENVIRONMENT)


def start_interpreter(arguments: list[str], environment: dict[str, str]) -> Any:
    # Python needs SYSTEMROOT on Windows, and LD_LIBRARY_PATH in some installations.
    inherited_variables = {name: os.environ.get(name) for name in ("SYSTEMROOT", "LD_LIBRARY_PATH")}
    return subprocess.Popen(
        [sys.executable, "-S", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=environment | {name: value for name, value in inherited_variables.items() if value},
        start_new_session=True,  # so that Ctrl-C signals only the judge
    )
