"""The `judge` command's entry point."""

import gc
import os
import sys

from judge import INSTALL_DIRECTORY

_M_ARENA_MAX = -8  # see mallopt(3)


def remove_working_directory_from_path() -> None:
    """Keep a submission named numpy.py or random.py from being imported outside the sandbox."""
    if not sys.flags.safe_path:
        del sys.path[0]  # the working directory under -m, or else the script's directory
    # Editors add the project to PYTHONPATH, and an empty entry there means the same directory.
    if python_path := os.environ.get("PYTHONPATH"):
        for entry in map(os.path.abspath, python_path.split(os.pathsep)):
            if entry in sys.path and os.path.isdir(entry) and os.path.samefile(entry, os.curdir):
                sys.path.remove(entry)
    # After `pip install --target`, the removed entry may be the one that holds our dependencies.
    if INSTALL_DIRECTORY not in sys.path:
        sys.path.append(INSTALL_DIRECTORY)


def share_malloc_arena() -> None:
    """With glibc's arena for each thread, every grading thread would retain its peak memory."""
    import ctypes

    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # musl lacks it
        mallopt(_M_ARENA_MAX, 1)


def run() -> None:
    remove_working_directory_from_path()
    # We do no linear algebra, and BLAS's threads would spin on cores that the sandboxes need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(300_000)  # importing makes many objects and no garbage
    if sys.platform == "linux" and sys.argv[1:2] == ["check"] and "docker" not in sys.argv:
        from judge.execution.interpreter import prestart_interpreter

        prestart_interpreter()  # a native sandbox takes as long to start as we do
    elif sys.platform == "linux" and sys.argv[1:2] == ["grade"]:
        share_malloc_arena()

    from judge.cli.main import main as run_cli

    try:
        run_cli(prog_name="judge")
    finally:
        gc.freeze()  # skip the final garbage collection at exit


if __name__ == "__main__":
    run()
