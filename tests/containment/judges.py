"""Judge processes, each with one user, one sandbox backend and a temporary home directory."""

import contextlib
import hashlib
import os
import pwd
import shutil
import site
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import msgspec
import pytest

from judge import cache
from judge.results import Result
from tests.engine import get_socket_path, wait_until

BLOCKED, ALLOWED = "blocked", "allowed"
_IMPORTS = "import ctypes, fcntl, mmap, os, resource, signal, socket, sys, threading, time"
_PROBE_TEMPLATE = """
{imports}
def probe(*args):
    try:
{body}
    except (OSError, ImportError, MemoryError):
        return {blocked!r}
    return {allowed!r}
"""


def build_probe(body):
    """Return a submission that returns ALLOWED if `body` completes, or BLOCKED if it is denied."""
    body = textwrap.indent(textwrap.dedent(body), " " * 8)
    return _PROBE_TEMPLATE.format(imports=_IMPORTS, body=body, blocked=BLOCKED, allowed=ALLOWED)


def build_spec(*cases, **spec_keys):
    cases = [{"name": f"case {index}", "args": [], **case} for index, case in enumerate(cases)]
    return {"format": 1, "file": "probe.py", "function": "probe", "cases": cases, **spec_keys}


def build_unprivileged_options(backend):
    """Popen's options for an unused uid, with the group of Docker's socket when it needs that."""
    used_uids = {entry.pw_uid for entry in pwd.getpwall()}
    uid = next(uid for uid in range(61_000, 65_000) if uid not in used_uids)
    groups = [os.stat(get_socket_path()).st_gid] if backend == "docker" else []
    return {"user": uid, "group": uid, "extra_groups": groups}


def _find_python(options):
    """Root's own interpreter may be inaccessible to other users."""
    for python in (sys.executable, "/usr/bin/python{}.{}".format(*sys.version_info)):
        with contextlib.suppress(OSError, subprocess.CalledProcessError):
            subprocess.run([python, "-c", "import judge.errors, msgspec"], check=True, **options)
            return python
    return (pytest.fail if os.environ.get("CI") else pytest.skip)("No Python for another user.")


class JudgeProcess:
    def __init__(self, backend, user_options):
        self.backend, self.user_options = backend, user_options
        self.cleanup_callbacks = []  # to call once its sandboxes are closed
        self.home = Path(tempfile.mkdtemp(prefix="containment-")).resolve()
        self.uid = user_options.get("user", os.getuid())
        os.chown(self.home, self.uid, -1)
        environment = {
            **os.environ,
            **dict.fromkeys(["HOME", "TMPDIR"], str(self.home)),
            "JUDGE_CACHE": str(self.home / "cache"),
            "PYTHONPATH": os.pathsep.join([str(cache.ROOT), *site.getsitepackages()]),
            "HOST_SECRET": "1",
        }
        self.options = {"env": environment, "cwd": self.home, **user_options}
        self.python = _find_python(self.options) if user_options else sys.executable
        self.process = subprocess.Popen(
            [self.python, "-m", "tests.containment.driver", backend, self.home],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            **self.options,
        )

    def close(self):
        self.process.communicate(timeout=60)
        for callback in self.cleanup_callbacks:
            callback()
        # The sandboxes remove their own directories concurrently.
        wait_until(lambda: shutil.rmtree(self.home, ignore_errors=True) or not self.home.exists())

    def write_file(self, name, text):
        """A file that the judge's user owns, so that only a sandbox can protect it."""
        path = self.home / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        for created_path in (path, path.parent):
            os.chown(created_path, self.uid, -1)
        return path

    def grade_source(self, source, challenge, disabled_guards=(), reference=None):
        text = msgspec.json.encode(challenge).decode()
        name = "c" + hashlib.sha256(f"{text}{disabled_guards}".encode()).hexdigest()[:12]
        directory = self.write_file(f"{name}/challenge.yaml", text).parent
        (directory / "reference.py").unlink(missing_ok=True)
        if reference:
            self.write_file(f"{name}/reference.py", reference)
        request = [str(directory), textwrap.dedent(source), sorted(disabled_guards)]
        self.process.stdin.write(msgspec.json.encode(request) + b"\n")
        self.process.stdin.flush()
        result = msgspec.json.decode(self.process.stdout.readline(), type=Result)
        assert result.status != "ungraded", result.notes
        return result

    def run_probe(self, body, disabled_guards=(), **spec_keys):
        """Return BLOCKED, ALLOWED, or else the verdict and its message."""
        # Anything else fails the case, and the diagnosis would run the body again.
        expected = ALLOWED if disabled_guards else BLOCKED
        case = self.grade_source(
            build_probe(body), build_spec({"expect": expected}, **spec_keys), disabled_guards
        ).cases[0]
        if case.verdict == "passed":
            return expected
        if case.verdict == "wrong":
            return case.detail.actual.strip("'\"")
        return f"{case.verdict}: {case.message}"
