"""Jobs that evaluate Python expressions in a child and in its peer."""

from judge.execution.backend import DEFAULT_MEMORY, Backend
from judge.execution.calls import CallRequest, CallResponse
from judge.execution.packages import find_packages
from sandbox.wire import messages, protocol
from tests.conftest import require_backend

_SOURCE = """
import os, pathlib, shutil, tempfile, time
def run(code):
    return eval(code)
def write(path, mode):
    with open(path, mode) as file:
        file.write("new")
    return open(path).read()
def list_files():
    walk = os.walk(".", followlinks=True)
    return sorted(os.path.join(path, name)[2:] for path, _, names in walk for name in names)
def send(text):
    return os.write(63, text.encode())
def receive():
    return os.read(62, 1000).decode()
def use_cpu(seconds):
    deadline = time.process_time() + seconds
    while time.process_time() < deadline:
        pass
def attempt(function, *args):
    try:
        function(*args)
    except OSError:
        return "blocked"
    return "allowed"
"""
_LOAD_REQUEST = messages.LoadRequest(
    [("a.py", _SOURCE)], False, {}, ["run"], [], True, 1 << 28, None
)
LOAD_STEP = protocol.Step(messages.encode_load_request(_LOAD_REQUEST), 5, 1 << 16, 10)


def build_step(code, **fields):
    return CallRequest.from_values("run", [code]).step._replace(**fields)


def evaluate(sandbox, *steps):
    """Each step is a data set and an expression. Return the expressions' values."""
    call_steps = [build_step(code, data=data, batch_group=1) for data, code in steps]
    return [CallResponse(report).value for report in sandbox.run_job([LOAD_STEP, *call_steps])[1:]]


def run_paired_steps(sandbox, *steps, cpu_seconds=5, peer_seconds=5):
    """Each step is an expression for the child and one for the peer. Return their reports."""
    paired_steps = [
        build_step(
            code, cpu_seconds=cpu_seconds, peer=build_step(peer_code, cpu_seconds=peer_seconds)
        )
        for code, peer_code in steps
    ]
    return sandbox.run_job([LOAD_STEP._replace(peer=LOAD_STEP), *paired_steps])[1:]


def get_values(report):
    return CallResponse(report).value, CallResponse(report.peer).value


def serve_sandbox(backend):
    """The body of a fixture."""
    require_backend(backend)
    sandbox = Backend(backend).start_sandbox(find_packages([]), DEFAULT_MEMORY)
    yield sandbox
    sandbox.close()
