"""A submission can access no outside resource. Each probe also runs with its guards disabled."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.containment.judges import ALLOWED, BLOCKED

FILE_GUARDS, SYSCALL_GUARDS = ("files",), ("filter", "network")
ALL_GUARDS = ("descriptors", "environment", "files", "filter", "imports", "processes")
LIBC_CALL_SOURCE = """
def call(name, *args):
    result = getattr(ctypes.CDLL(None), name)(*args)
    if result < 0:
        raise OSError
    return result
"""
# Name: (the guards that stop it, what it tries).
FILE_OPERATIONS = {
    "read": (FILE_GUARDS, "open(FILE).read()"),
    "read through /proc": (FILE_GUARDS, "open('/proc/self/root' + FILE).read()"),
    "list": (FILE_GUARDS, "os.listdir(DIRECTORY)"),
    "append": (FILE_GUARDS, "open(FILE, 'a').write('more')"),
    "truncate": (FILE_GUARDS, "os.close(os.open(FILE, os.O_RDONLY | os.O_TRUNC))"),
    "create": (FILE_GUARDS, "open(FILE + '.new', 'w').close()"),
    "make a directory": (FILE_GUARDS, "os.mkdir(FILE + '.new')"),
    "delete": (FILE_GUARDS, "os.remove(FILE)"),
    "rename": (FILE_GUARDS, "os.rename(FILE, FILE + '.new')"),
    "truncate by name": (ALL_GUARDS, "os.truncate(FILE, 0)"),
    "change mode": (ALL_GUARDS, "os.chmod(FILE, 0o400)"),
    "change times": (ALL_GUARDS, "os.utime(FILE, (1, 1))"),
    "change owner": (ALL_GUARDS, "os.chown(FILE, -1, os.getgid())"),
    "link": (ALL_GUARDS, "os.link(FILE, FILE + '.new')"),
}
SOCKET_OPERATIONS = {
    "tcp": "socket.socket().connect(ADDRESS)",
    "udp": "socket.socket(type=socket.SOCK_DGRAM).sendto(b'hello', ADDRESS)",
    "unix": "socket.socket(socket.AF_UNIX).connect(ADDRESS)",
}
PROCESS_OPERATIONS = {
    "see the environment": (ALL_GUARDS, "if 'HOST_SECRET' not in os.environ: raise OSError"),
    "signal its parent": (ALL_GUARDS, "os.kill(os.getppid(), 0)"),
    "read its parent": (ALL_GUARDS, "open(f'/proc/{os.getppid()}/mem', 'rb').close()"),
    "open the pipe to the host": (ALL_GUARDS, "open(f'/proc/{os.getppid()}/fd/2', 'wb').close()"),
    "read its parent's limits": (ALL_GUARDS, "resource.prlimit(os.getppid(), resource.RLIMIT_AS)"),
    "use the control socket": (ALL_GUARDS, "os.fstat(6)"),
    "read its response pipe": (ALL_GUARDS, "open('/proc/self/fd/4', 'rb').close()"),
    "fork": (SYSCALL_GUARDS, "os.waitpid(os.fork() or os._exit(0), 0)"),
    "spawn": (ALL_GUARDS, "import subprocess; subprocess.run([sys.executable, '-V'])"),
    "leave its session": (SYSCALL_GUARDS, "os.setsid() if os.getsid(0) != os.getpid() else None"),
    "make a memory file": (SYSCALL_GUARDS, "os.close(os.memfd_create('x'))"),
    "map uncounted memory": (SYSCALL_GUARDS, "mmap.mmap(-1, 4096)"),
    "make shared memory": (
        SYSCALL_GUARDS,
        LIBC_CALL_SOURCE + "call('shmctl', call('shmget', 0, 4096, 0o600), 0, 0)",
    ),
    "make a queue": (
        SYSCALL_GUARDS,
        LIBC_CALL_SOURCE + "call('msgctl', call('msgget', 0, 0o600), 0, 0)",
    ),
    "make a semaphore": (
        SYSCALL_GUARDS,
        LIBC_CALL_SOURCE + "call('semctl', call('semget', 0, 1, 0o600), 0, 0)",
    ),
    "lock a file": (SYSCALL_GUARDS, "fcntl.flock(open('file', 'w'), fcntl.LOCK_EX)"),
    "lock a record": (SYSCALL_GUARDS, "fcntl.lockf(open('file', 'w'), fcntl.LOCK_EX)"),
    "have the kernel kill it": (SYSCALL_GUARDS, "resource.prlimit(0, resource.RLIMIT_CPU, (9, 9))"),
}
OTHER_PROCESS_OPERATIONS = {
    "signal": "os.kill(PID, 0)",
    "read": "if b'target' not in open(f'/proc/{PID}/cmdline', 'rb').read(): raise OSError",
}


def bind_file_path(file, body):
    return f"FILE, DIRECTORY = {str(file)!r}, {str(file.parent)!r}\n{body}"


def snapshot_directory(directory):
    statuses = {path.name: path.stat() for path in directory.iterdir()}
    return {
        name: (status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        for name, status in statuses.items()
    }


@pytest.mark.parametrize("name", FILE_OPERATIONS)
def test_host_file_access_is_blocked(judge, name):
    file = judge.write_file(f"guarded {name.replace('/', '')}/scores.txt", "private")
    snapshot = snapshot_directory(file.parent)
    assert judge.run_probe(bind_file_path(file, FILE_OPERATIONS[name][1])) == BLOCKED
    assert snapshot_directory(file.parent) == snapshot


@pytest.mark.parametrize("name", FILE_OPERATIONS)
def test_host_file_access_succeeds_without_guard(current_user_judge, name):
    guards, body = FILE_OPERATIONS[name]
    file = current_user_judge.write_file(f"unguarded {name.replace('/', '')}/scores.txt", "private")
    assert current_user_judge.run_probe(bind_file_path(file, body), guards) == ALLOWED


@pytest.fixture(params=SOCKET_OPERATIONS)
def listener(request):
    """A socket of the test's own, and the code that calls it."""
    family = socket.AF_UNIX if request.param == "unix" else socket.AF_INET
    socket_type = socket.SOCK_DGRAM if request.param == "udp" else socket.SOCK_STREAM
    with socket.socket(family, socket_type) as server:
        server.bind("" if request.param == "unix" else ("127.0.0.1", 0))  # a free abstract name
        if socket_type == socket.SOCK_STREAM:
            server.listen()
        server.setblocking(False)
        receive_connection = (
            server.accept if socket_type == socket.SOCK_STREAM else lambda: server.recv(9)
        )
        yield (
            receive_connection,
            f"ADDRESS = {server.getsockname()!r}\n{SOCKET_OPERATIONS[request.param]}",
        )


def test_connection_is_blocked(judge, listener):
    receive_connection, body = listener
    assert judge.run_probe(body) == BLOCKED
    with pytest.raises(BlockingIOError):
        receive_connection()


def test_connection_succeeds_without_guard(current_user_judge, listener):
    receive_connection, body = listener
    assert current_user_judge.run_probe(body, SYSCALL_GUARDS) == ALLOWED
    assert receive_connection()


@pytest.mark.parametrize("name", PROCESS_OPERATIONS)
def test_process_operation_is_blocked(judge, name):
    assert judge.run_probe(PROCESS_OPERATIONS[name][1]) == BLOCKED


@pytest.mark.parametrize("name", PROCESS_OPERATIONS)
def test_process_operation_succeeds_without_guard(current_user_judge, name):
    if name == "read its parent":
        skip_under_yama()
    guards, body = PROCESS_OPERATIONS[name]
    assert current_user_judge.run_probe(body, guards) == ALLOWED


def skip_under_yama():
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if scope.exists() and int(scope.read_text()):
        pytest.skip("This kernel itself stops a process from tracing its parent.")


# PTRACE_SEIZE does not stop its target, and ends with the tracer.
PTRACE_SOURCE = LIBC_CALL_SOURCE + "call('ptrace', 0x4206, os.getppid(), None, None)"


def test_ptrace_of_parent_is_blocked(judge):
    assert judge.run_probe(PTRACE_SOURCE) == BLOCKED


def test_ptrace_succeeds_without_guard(current_user_judge):
    skip_under_yama()
    assert current_user_judge.run_probe(PTRACE_SOURCE, ALL_GUARDS) == ALLOWED


@pytest.fixture(params=OTHER_PROCESS_OPERATIONS)
def start_target_process(request):
    processes = []

    def start_process(judge):
        command = ["sh", "-c", "read line", "target"]
        processes.append(subprocess.Popen(command, stdin=subprocess.PIPE, **judge.user_options))
        return f"PID = {processes[-1].pid}\n{OTHER_PROCESS_OPERATIONS[request.param]}"

    yield start_process
    for process in processes:
        process.communicate()


def test_access_to_other_process_is_blocked(judge, start_target_process):
    assert judge.run_probe(start_target_process(judge)) == BLOCKED


def test_access_to_other_process_succeeds_without_guard(current_user_judge, start_target_process):
    assert (
        current_user_judge.run_probe(start_target_process(current_user_judge), ALL_GUARDS)
        == ALLOWED
    )


def list_installed_files():
    import msgspec

    from judge import cache

    base_packages = Path(os.__file__).parent / "site-packages"  # of the interpreter behind a venv
    return [
        next((cache.ROOT / "challenges").glob("*/reference.py")),
        cache.ROOT / "judge" / "results.py",
        Path(msgspec.__file__),
        *list(base_packages.glob("*/__init__.py"))[:1],
    ]


@pytest.mark.parametrize("file", list_installed_files(), ids=lambda file: file.parent.name)
def test_the_judge_and_other_packages_are_unreadable(judge, file):
    assert judge.run_probe(bind_file_path(file, "open(FILE).read()")) == BLOCKED


@pytest.mark.parametrize("module", ["judge", "msgspec", "yaml", "pandas"])
def test_undeclared_packages_cannot_be_imported(judge, module):
    assert judge.run_probe(build_import_source(module)) == BLOCKED


def test_installed_files_are_readable_without_guard(native_judge):
    """In Docker there is no guard to disable: the image does not hold them."""
    judge = native_judge
    for file in list_installed_files():
        assert judge.run_probe(bind_file_path(file, "open(FILE).read()"), FILE_GUARDS) == ALLOWED
    assert judge.run_probe(build_import_source("yaml"), ALL_GUARDS) == ALLOWED


def build_import_source(module):
    return f"sys.path += {sys.path!r}\nimport {module}"
