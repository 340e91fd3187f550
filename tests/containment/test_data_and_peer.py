"""Data files, the peer child and programs give a submission nothing that it should not have."""

import pytest

from judge.execution.backend import DEFAULT_MEMORY, Backend
from judge.execution.data_sets import build_data_file, build_data_set
from judge.execution.packages import find_packages
from sandbox.wire import protocol
from tests.conftest import require_backend
from tests.containment.guards import disable_guards
from tests.containment.judges import ALLOWED, BLOCKED
from tests.execution.jobs import LOAD_STEP, build_step, evaluate, get_values, run_paired_steps

VISIBLE = build_data_set([build_data_file("a", b"visible"), build_data_file("sub/b", b"visible")])
HIDDEN = build_data_set([*VISIBLE.files, build_data_file("sub/hidden", b"secret")])
# The parent of the store's `active` and `private` directories.
STORE = "pathlib.Path(os.readlink('a')).parents[2]"
READ_STORE = f"{{path.read_text() for path in {STORE}.rglob('*') if path.is_file()}}"


@pytest.fixture(scope="module", params=["native", "docker"])
def sandboxes(request, tmp_path_factory):
    """A sandbox, and one without the guards on files and on the peer, as a negative control."""
    require_backend(request.param)
    backend, packages = Backend(request.param), find_packages([])
    guarded = backend.start_sandbox(packages, DEFAULT_MEMORY)
    with pytest.MonkeyPatch.context() as patch:
        guards = ("files", "peer", "descriptors")
        disable_guards(patch.setattr, guards, backend.api, tmp_path_factory.mktemp("home"))
        unguarded = backend.start_sandbox(packages, DEFAULT_MEMORY)
    yield guarded, unguarded
    guarded.close()
    unguarded.close()


@pytest.mark.parametrize(
    "operation",
    [
        "open, os.readlink('a'), 'a'",
        "open, os.readlink('a') + '.new', 'w'",
        "lambda path: os.rename(path, path + '2') or os.rename(path + '2', path), os.readlink('a')",
        f"os.listdir, {STORE} / 'private'",
    ],
)
def test_the_store_is_read_only_and_private(sandboxes, operation):
    outcomes = [evaluate(sandbox, (VISIBLE, f"attempt({operation})")) for sandbox in sandboxes]
    assert outcomes == [[BLOCKED], [ALLOWED]]


def test_data_of_other_steps_and_jobs_cannot_be_read(sandboxes):
    guarded, unguarded = sandboxes
    read_hidden = "attempt(open, os.path.dirname(os.readlink('a')) + '/sub/hidden')"
    steps = (VISIBLE, read_hidden), (HIDDEN, read_hidden), (VISIBLE, read_hidden)
    assert evaluate(guarded, *steps) == [BLOCKED, ALLOWED, BLOCKED]
    (path,) = evaluate(guarded, (HIDDEN, "os.readlink('sub/hidden')"))
    assert evaluate(guarded, (None, f"attempt(open, {path!r})")) == [BLOCKED]
    assert evaluate(guarded, (VISIBLE, READ_STORE)) in ([set()], [{"visible"}])
    evaluate(unguarded, (HIDDEN, "0"))
    assert "secret" in evaluate(unguarded, (VISIBLE, READ_STORE))[0]


def test_the_supervisor_follows_no_link_that_a_child_has_moved(sandboxes):
    files = [build_data_file(f"many/{index}", b"x") for index in range(400)]  # linked as a whole
    first, second = (build_data_set([*files, *data.files]) for data in (VISIBLE, HIDDEN))
    move_link = build_step("os.rename('sub', 'old'), os.rename('many', 'sub')", data=first)
    reports = sandboxes[0].run_job([LOAD_STEP, move_link, build_step("0", data=second)])
    assert reports[-1].termination == protocol.TOO_MANY_FILES
    assert evaluate(sandboxes[0], (second, "len(os.listdir('many'))")) == [400]


def test_reading_a_data_file_does_not_change_its_times(sandboxes):
    data = build_data_set([build_data_file("a", b"never read before")])
    code = "os.stat('a').st_atime_ns, open('a').read()"
    assert evaluate(sandboxes[0], (data, code)) == evaluate(sandboxes[0], (data, code))


@pytest.mark.parametrize(("name", "mode"), [("mem", "rb"), ("fd/3", "rb"), ("fd/4", "wb")])
def test_a_child_cannot_open_its_peers_memory_or_pipes(sandboxes, name, mode):
    step = f"attempt(open, f'/proc/{{receive()}}/{name}', {mode!r})", "send(str(os.getpid()))"
    outcomes = [get_values(*run_paired_steps(sandbox, step))[0] for sandbox in sandboxes]
    assert outcomes == [BLOCKED, ALLOWED]


@pytest.mark.parametrize(
    "operation", ["os.fork", "os.listdir, f'/proc/{os.getppid()}/fd'", "os.fstat, 6"]
)
def test_the_peer_is_confined(sandboxes, operation):
    (report,) = run_paired_steps(sandboxes[0], ("0", f"attempt({operation})"))
    assert get_values(report)[1] == BLOCKED


def test_flooding_the_channel_blocks_only_the_child(sandboxes):
    steps = ("send('x' * 10_000_000)", "'verdict'")
    (report,) = run_paired_steps(sandboxes[0], steps, cpu_seconds=0.1)
    assert report.termination == protocol.WALL_TIMEOUT
    assert get_values(report)[1] == "verdict"


def test_a_program_finds_no_expected_output_and_no_other_cases_input(judge):
    # It searches the objects that it inherited. The markers are split, so the source has neither.
    source = """
        import gc, os, sys
        gc.unfreeze()
        text = repr([os.listdir(), *(
            item for value in gc.get_objects() for item in gc.get_referents(value)
            if type(item) in (str, bytes) and len(item) < 10_000
        )])
        own_input = input()
        open(own_input, "w").close()
        print([word for word in ("FIRST", "SECOND", "EXPECTED") if word + "-MARKER" in text])
    """
    cases = [
        {"name": "first", "stdin": "FIRST-MARKER", "prints": "EXPECTED-MARKER"},
        {"name": "second", "stdin": "SECOND-MARKER", "prints": "['SECOND']", "hidden": True},
    ]
    for _ in range(2):
        result = judge.grade_source(source, {"format": 1, "file": "main.py", "cases": cases})
        assert result.cases[0].detail.actual == "['FIRST']"
        assert result.cases[1].verdict == "passed"
