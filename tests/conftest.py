"""Shared fixtures. Docker tests skip without an engine, and fail instead when CI is set."""

import functools
import itertools
import os
import subprocess
import sys
import textwrap

import pytest
from hypothesis import settings

from judge.errors import SandboxError
from judge.execution.backend import Backend
from judge.grading.grader import Grader
from judge.spec.loader import load_challenge
from judge.submission.program import Submission

pytest_plugins = ["tests.postgresql"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@functools.cache
def get_unavailable_reason(backend_name):
    try:
        Backend(backend_name)
    except SandboxError as error:
        return str(error)
    return None


def require_backend(backend_name):
    if reason := get_unavailable_reason(backend_name):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def pytest_configure(config):
    config.addinivalue_line("markers", "docker: needs a Docker engine")
    config.addinivalue_line("markers", "native: needs the native sandbox")


def pytest_runtest_setup(item):
    for backend_name in ("docker", "native"):
        if item.get_closest_marker(backend_name):
            require_backend(backend_name)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["JUDGE_DEBUG"] = "1"  # otherwise exceptions in diagnosis are suppressed
    os.environ["JUDGE_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["JUDGE_CONFIG"] = str(tmp_path_factory.mktemp("config"))
    os.environ.pop("JUDGE_ALLOW_UNCONFINED", None)


@pytest.fixture(scope="session")
def grader(private_cache):
    """A Grader on the fastest available backend, named by `grader.backend_name`."""
    backend_name = next(
        backend_name
        for backend_name in ("native", "docker", "none")
        if not get_unavailable_reason(backend_name)
    )
    with Grader(backend_name, jobs=2) as grader:
        yield grader


@pytest.fixture(scope="session")
def judge_cli():
    def run_cli(*arguments, **options):
        command = [sys.executable, "-P", "-m", "judge", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)

    return run_cli


@pytest.fixture(scope="session")
def make_challenge(tmp_path_factory):
    """Keyword arguments add files: `reference="..."` or `**{"mistakes/sign.py": "..."}`."""
    counter = itertools.count()

    def create_challenge(spec, **files):
        directory = tmp_path_factory.mktemp(f"challenges{next(counter)}-") / "example"
        for name, content in {"challenge.yaml": spec, **files}.items():
            path = directory / (name if "." in name else f"{name}.py")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(
                content if isinstance(content, bytes) else textwrap.dedent(content).encode()
            )
        return load_challenge(directory)

    return create_challenge


def build_submission(challenge, source, learner="learner"):
    return Submission(learner, {challenge.spec.file: textwrap.dedent(source).encode()})


@pytest.fixture(scope="session")
def grade(grader):
    return lambda challenge, source, **options: grader.grade_submission(
        challenge, build_submission(challenge, source), **options
    )
