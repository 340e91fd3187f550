"""A coding-challenge judge. docs/architecture.md describes its design and packages."""

import os
import sys
from importlib import import_module

__version__ = "0.1.0"
DISTRIBUTION_NAME = "judge-grader"
INSTALL_DIRECTORY = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def _import_sandbox_package() -> None:
    """Import the bundled `sandbox` package, even if a sandbox.py is earlier on sys.path."""
    sys.path.insert(0, INSTALL_DIRECTORY)
    try:
        import sandbox
    finally:
        sys.path.remove(INSTALL_DIRECTORY)
    if not hasattr(sandbox, "__path__"):
        raise ImportError(f"judge needs the module name 'sandbox'. Rename {sandbox.__file__}.")


def _get_shell() -> object:
    """Return the running IPython shell, or None."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def check(question: str | None = None, challenge: str | os.PathLike[str] | None = None) -> object:
    """In a notebook, check the visible cases of `question`, or of all, on the code that has run.

    `challenge` is a handout's directory. By default it is the one that `judge start` was given.
    """
    if not (shell := _get_shell()):
        print("judge.check needs Jupyter or Colab. In a terminal, run: judge check FILE")
        return None
    return import_module("judge.kernel.check").check_question(shell, question, challenge)


_import_sandbox_package()
if _shell := _get_shell():  # figures are closed after each cell, so they are recorded from now on
    import_module("judge.kernel.history").get_history(_shell)
