"""A submission is stopped in bounded time and space, and the sandbox serves the next one."""

import subprocess

import msgspec
import pytest

from tests.containment.judges import ALLOWED, BLOCKED, build_probe, build_spec

SHORT_TIMEOUT = {"limits": {"time": "100ms"}}
BLOCK_SIGNALS = "signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())\n"
FILL_DISK = """
retained = [open(f'file{n}', 'wb', buffering=0) for n in range(5)]
for file in retained:
    if UNNAMED:
        os.remove(file.name)
    for _ in range(20):
        file.write(bytes(1 << 20))
time.sleep(0.2)
"""
MAP_UNLINKED_FILES = """
for n in range(5):
    with open('file', 'w+b') as file:
        os.remove('file')
        file.write(bytes(20 << 20))
        ctypes.CDLL(None).mmap(None, 4096, mmap.PROT_READ, mmap.MAP_PRIVATE, file.fileno(), 0)
time.sleep(0.2)
"""
START_THREADS = """
threading.stack_size(1 << 16)
threads = [threading.Thread(target=time.sleep, args=[0.3]) for _ in range(100)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
"""
DISK_FULL_OUTCOMES = (BLOCKED, "error: It filled")  # a container's tmpfs fills; the host polls
# Each ends by itself, so that it is harmless without its guard.
LIMIT_VIOLATIONS = {
    "cpu": ("time", BLOCK_SIGNALS + "while time.process_time() < 0.5: pass", "timeout"),
    "sleep": ("time", "time.sleep(1.6)", "timeout"),
    "memory": ("space", "import numpy; numpy.empty(400 << 20, 'u1')", BLOCKED),
    "disk": ("space", "UNNAMED = False" + FILL_DISK, DISK_FULL_OUTCOMES),
    "unnamed files": ("space", "UNNAMED = True" + FILL_DISK, DISK_FULL_OUTCOMES),
    "mapped files": ("space", MAP_UNLINKED_FILES, DISK_FULL_OUTCOMES),
    "many files": (
        "space",
        "for n in range(2100): open(str(n), 'w')\ntime.sleep(0.2)",
        DISK_FULL_OUTCOMES,
    ),
    "threads": ("space", START_THREADS, "error: It started too many threads"),
}
INFINITE_LOOPS = {
    "loop": BLOCK_SIGNALS + "while True: pass",
    "loop in C": "sum(range(10**15))",
    "loop with its pipes closed": "os.closerange(0, 64)\nwhile True: pass",
    "fork": "while True:\n try: os.fork() or os._exit(0)\n except OSError: pass",
    "print": "while True: print('x' * 9999)",
}
OVERSIZE_VALUES = {
    "huge": "'x' * 50_000_000",
    "cyclic": "(lambda a: a.append(a) or a)([])",
    "deep": "functools.reduce(lambda a, _: [a], range(100_000), [])",
    "doubling": "functools.reduce(lambda a, _: [a, a], range(25), [])",
    "broadcast": "numpy.broadcast_to(1.0, (10**6, 10**6))",
    "endless": "itertools.count()",
}


def get_limits(guard):
    return SHORT_TIMEOUT if guard == "time" else {}


def is_responsive(judge):
    return judge.run_probe("raise OSError") == BLOCKED


@pytest.mark.parametrize("name", LIMIT_VIOLATIONS)
def test_resource_limit_is_enforced(judge, name):
    guard, body, expected_prefix = LIMIT_VIOLATIONS[name]
    assert judge.run_probe(body, **get_limits(guard)).startswith(expected_prefix)
    assert is_responsive(judge)


@pytest.mark.parametrize("name", LIMIT_VIOLATIONS)
def test_resource_limit_is_exceeded_without_guard(current_user_judge, name):
    guard, body, _ = LIMIT_VIOLATIONS[name]
    assert current_user_judge.run_probe(body, ("time", "space"), **get_limits(guard)) == ALLOWED


def test_disk_quota_accumulates_across_calls(judge):
    body = "with open(f'file{len(os.listdir())}', 'wb') as file: file.write(bytes(2 << 20))"
    result = judge.grade_source(build_probe(body), build_spec(*[{"expect": ALLOWED}] * 150))
    assert result.status == "failed"


def test_disk_quota_applies_after_main_thread_exits(native_judge):
    fill_source = f"UNNAMED = True\ntime.sleep(0.05){FILL_DISK}"
    body = f"threading.Thread(target=exec, args=[{fill_source!r}, globals()]).start()\n"
    body += "ctypes.CDLL(None).syscall({'x86_64': 60}.get(os.uname().machine, 93), 0)"
    assert native_judge.run_probe(body).startswith("error: It filled")


def test_file_name_cannot_crash_quota_check(judge):
    """The supervisor's error output reaches the learner, so a crash there could carry an input."""
    body = """
        os.makedirs(directory := 'a\\r' + os.getcwd())
        with open(directory + '/b c d e f', 'w+b') as file:
            os.remove(file.name)
            ctypes.CDLL(None).mmap(None, 4096, mmap.PROT_READ, mmap.MAP_PRIVATE, file.fileno(), 0)
        time.sleep(0.1)
    """
    assert judge.run_probe(body) == ALLOWED


PERMISSION_CHANGES = {
    "mode": ("os.mkdir('directory', 0o300)", BLOCKED),
    "mode, by descriptor": ("os.mkdir('directory', 0o600, dir_fd=os.open('.', 0))", BLOCKED),
    "umask": ("os.umask(0o777); os.mkdir('directory'); os.listdir('directory')", ALLOWED),
}


@pytest.mark.parametrize("seconds", [0, 0.1])
@pytest.mark.parametrize("name", PERMISSION_CHANGES)
def test_directory_mode_outcome_is_independent_of_timing(judge, name, seconds):
    body, expected = PERMISSION_CHANGES[name]
    assert judge.run_probe(f"{body}; time.sleep({seconds})") == expected


@pytest.mark.parametrize("judge", ["native-user"], indirect=True)
def test_cleanup_removes_unreadable_directories(judge):
    """With `--sandbox none`, nothing keeps a submission from making them."""
    locked_directory = judge.write_file("locked/file", "").parent
    directory = judge.write_file("scratch/file", "").parent
    locked_directory.rename(directory / "locked").chmod(0)
    code = f"from sandbox.isolation import scratch; scratch.empty_directory({str(directory)!r})"
    subprocess.run([judge.python, "-c", code], check=True, **judge.options)
    assert not list(directory.iterdir())


def test_the_memory_limit_cannot_be_raised(judge):
    body = """
        try:
            resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
        except ValueError:
            pass
        import numpy; numpy.empty(400 << 20, 'u1')
    """
    assert judge.run_probe(body) == BLOCKED


def test_memory_exhaustion_has_memory_verdict(judge):
    source = "def probe():\n retained = []\n for _ in range(40): retained.append(bytes(10 << 20))"
    assert judge.grade_source(source, build_spec({"expect": None})).cases[0].verdict == "memory"


@pytest.mark.parametrize("name", INFINITE_LOOPS)
def test_infinite_loop_times_out(judge, name):
    assert judge.run_probe(INFINITE_LOOPS[name], **SHORT_TIMEOUT).startswith("timeout")
    assert is_responsive(judge)


@pytest.mark.parametrize("descriptor", [1, 2, 4, 5])
def test_unbounded_writes_are_truncated(judge, descriptor):
    body = f"os.set_blocking({descriptor}, False)\nwhile True:\n"
    body += f" try: os.write({descriptor}, bytes([2]) + b'~' * 65535)\n except OSError: pass"
    result = judge.grade_source(build_probe(body), build_spec({"expect": ALLOWED}, **SHORT_TIMEOUT))
    assert result.score == 0
    assert len(msgspec.json.encode(result)) < 30_000
    assert is_responsive(judge)


LARGE_OUTPUT_SOURCE = "def probe(): print('x' * 200_000)"
# The expected value, in a frame that is far too large.
LARGE_FRAME_SOURCE = """
import os, struct, sys
def probe():
    body = sys.modules['sandbox.wire.codec'].encode((1, ('x' * 8_000_000,)))
    with open(4, 'wb', closefd=False) as channel:
        channel.write(struct.pack('<BI', 2, len(body)) + body)
    os.read(3, 1)
"""


def detect_oversize_reports(judge, disabled_guards=()):
    output = (
        judge.grade_source(LARGE_OUTPUT_SOURCE, build_spec({"expect": 1}), disabled_guards)
        .cases[0]
        .detail.output
    )
    return len(output) > 10_000, judge.grade_source(
        LARGE_FRAME_SOURCE, build_spec({"expect": 1}), disabled_guards
    ).status == "passed"


def test_output_and_response_sizes_are_limited(judge):
    assert detect_oversize_reports(judge) == (False, False)


def test_output_and_response_sizes_without_guard(current_user_judge):
    assert detect_oversize_reports(current_user_judge, ["size"]) == (True, True)


@pytest.mark.parametrize("name", OVERSIZE_VALUES)
def test_oversize_value_fails_with_bounded_result(judge, name):
    source = f"import functools, itertools, numpy\ndef probe(): return {OVERSIZE_VALUES[name]}"
    result = judge.grade_source(source, build_spec({"expect": [1]}))
    assert result.cases[0].verdict in ("wrong", "memory")
    assert len(msgspec.json.encode(result)) < 30_000
