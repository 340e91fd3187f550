"""Connect to the Docker engine and translate its errors into actionable messages."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from judge.errors import JudgeError, SandboxError

LABEL = "judge.sandbox"


def connect_engine() -> Any:
    """Return the SDK's low-level client for the engine that the `docker` command would use."""
    import docker

    try:
        return docker.from_env(max_pool_size=256).api
    except docker.errors.DockerException as error:
        address = os.environ.get("DOCKER_HOST") or "the current Docker context"
        suggestion = _suggest_fix(str(error))
        raise SandboxError(f"No Docker engine responds at {address}. {suggestion}") from error


def _suggest_fix(reason: str) -> str:
    if "Permission denied" in reason:
        return "Socket access denied: run 'sudo usermod -aG docker $USER', then log in again."
    if "No such file" in reason or "refused" in reason or "cannot find the file" in reason:
        return "Install Docker and start it: open Docker Desktop, or 'sudo systemctl start docker'."
    return reason


@contextmanager
def translate_engine_errors(operation: str) -> Iterator[None]:
    try:
        yield
    except JudgeError:
        raise
    except Exception as error:  # pywin32, urllib3 and credential helpers have their own types
        reason = getattr(error, "explanation", None) or error
        raise SandboxError(f"Docker could not {operation}: {reason}") from error
