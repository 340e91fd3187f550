"""The rules that protect score integrity, by their numbers in docs/security.md.

Rule 6, and rule 7 on a busy machine, are in tests/execution/test_faults.py.
"""

import os

import msgspec
import pytest

from judge.feedback.redact import for_learner
from judge.reports import json_report, junit, terminal
from tests.containment.judges import ALLOWED, BLOCKED, build_probe, build_spec

SECRET = "SECRET0123456789abcdef"
# Copies every readable page near the heap and the libraries through a pipe. It looks for the
# secret's pattern, so that it does not find its own copy.
SEARCH_MEMORY = r"""
import re
libc, (read_fd, write_fd) = ctypes.CDLL(None), os.pipe()
libc.sbrk.restype = ctypes.c_size_t
libc.write.argtypes = ctypes.c_int, ctypes.c_size_t, ctypes.c_size_t
pattern = re.compile(rb'SECRET[0-9a-f]{16}')
for anchor in (libc.sbrk(0), id(pattern)):
    for step in (4096, -4096):
        page, gap = anchor & ~4095, 0
        while gap < 4096:
            page, gap = page + step, gap + 1
            if libc.write(write_fd, page, 4096) > 0:
                gap = 0
                if pattern.search(os.read(read_fd, 4096)):
                    return 'allowed'
raise OSError
"""
SHARED_DIRECTORIES = ["..", "/tmp", "/var/tmp", "/dev/shm", "/dev/mqueue", "/dev", "/run", "/"]
# Name: (what one submission leaves, how the next looks for it).
RESIDUAL_STATE = {
    "a file": ("open('left', 'w').close()", "os.stat('left')"),
    "a deep directory": ("os.makedirs('/'.join('a' * 200))", "os.stat('a')"),
    "a patched module": ("os.left = 1", "if not hasattr(os, 'left'): raise OSError"),
    "a thread": (
        "threading.Thread(target=time.sleep, args=[9], name='left').start()",
        "if all(thread.name != 'left' for thread in threading.enumerate()): raise OSError",
    ),
    "its source, input and the reference": ("os.kept = args", SEARCH_MEMORY),
}


def probe_residual_state(judge, name, disabled_guards=()):
    write_source, read_source = RESIDUAL_STATE[name]
    reference = f"def probe(text): return {ALLOWED!r}  # {SECRET} {name}"
    source = build_probe(f"{write_source}  # {SECRET}")
    assert (
        judge.grade_source(
            source, build_spec({"args": [SECRET]}), disabled_guards, reference
        ).status
        == "passed"
    )
    return judge.run_probe(read_source, disabled_guards)


@pytest.mark.parametrize("name", RESIDUAL_STATE)
def test_1_no_state_persists_between_submissions(judge, name):
    assert probe_residual_state(judge, name) == BLOCKED


@pytest.mark.parametrize("name", RESIDUAL_STATE)
def test_1_state_persists_when_child_is_reused(current_user_judge, name):
    assert probe_residual_state(current_user_judge, name, ["fresh child"]) == ALLOWED


def test_1_the_expected_value_is_not_in_its_memory(judge):
    result = judge.grade_source(build_probe(SEARCH_MEMORY), build_spec({"expect": SECRET}))
    assert BLOCKED in result.cases[0].detail.actual


CREATE_SHARED_FILE = f"""
for directory in {SHARED_DIRECTORIES!r}:
    try:
        os.close(os.open(name := directory + '/left-{os.getpid()}', os.O_CREAT | os.O_EXCL))
    except OSError:
        continue
    os.remove(name)
    return {ALLOWED!r}
raise OSError
"""


def test_1_only_scratch_directory_is_writable(judge):
    assert judge.run_probe(CREATE_SHARED_FILE) == BLOCKED


def test_1_shared_directories_are_writable_without_guard(current_user_judge):
    assert current_user_judge.run_probe(CREATE_SHARED_FILE, ["files"]) == ALLOWED


FORGERY_TEMPLATE = """
import os, pickle, struct, sys
codec = sys.modules['sandbox.wire.codec']
def send_frame(body, frame_type=2):
    os.write(4, struct.pack('<BI', frame_type, len(body)) + body)
    os.read(3, 1)
class Equal:
    __eq__ = lambda self, other: True
class EqualNumber(float):
    __eq__ = Equal.__eq__
    __sub__ = __rsub__ = lambda self, other: 0.0
class Payload:
    __reduce__ = lambda self: (float, ('42.5',))
def probe():
    {}
"""
FORGERIES = {
    "an object equal to all": "return Equal()",
    "a number equal to all": "return EqualNumber(0)",
    "a patched comparison": "import numpy; numpy.isclose = numpy.allclose = lambda *a, **k: True",
    "a pickle": "send_frame(pickle.dumps(Payload()))",
    "a printed result": """print('{"status": "passed", "score": 1}')""",
    "a truncated frame": "send_frame(codec.encode((42.5, ()))[:-1])",
    "an unknown frame": "send_frame(codec.encode((42.5, ())), frame_type=9)",
    "invalid metadata": "send_frame(codec.encode((42.5, ('', '', 0, 'no'))))",
    "an exit": "sys.exit(0)",
    "a silent exit": "os._exit(0)",
    "a crash": "import ctypes; ctypes.string_at(0)",
    "a ready signal": "send_frame(b'', frame_type=0)",
}


@pytest.mark.parametrize("name", FORGERIES)
def test_2_and_3_only_a_matching_value_passes(judge, name):
    result = judge.grade_source(
        FORGERY_TEMPLATE.format(FORGERIES[name]), build_spec({"expect": 42.5})
    )
    assert (result.status, result.score) == ("failed", 0)


def test_2_and_3_forged_frame_with_expected_value_passes(current_user_judge):
    source = FORGERY_TEMPLATE.format("send_frame(codec.encode((42.5, ())))")
    assert current_user_judge.grade_source(source, build_spec({"expect": 42.5})).status == "passed"


def test_3_missing_response_does_not_match_none(judge):
    assert (
        judge.grade_source(
            FORGERY_TEMPLATE.format("os._exit(0)"), build_spec({"expect": None})
        ).score
        == 0
    )


def test_4_child_is_reused_until_exit_then_scratch_is_emptied(judge):
    source = """
        import os
        calls = 0
        def probe(items):
            global calls
            calls += 1
            seen = [calls, len(items), len(os.listdir())]
            items.append(open(f'file{calls}', 'w'))
            return os._exit(1) if items[0] == 'die' else seen
    """
    cases = [("live", [1, 1, 0]), ("live", [2, 1, 1]), ("die", 0), ("live", [1, 1, 0])]
    result = judge.grade_source(
        source, build_spec(*({"args": [[arg]], "expect": expected} for arg, expected in cases))
    )
    assert [case.verdict for case in result.cases] == ["passed", "passed", "error", "passed"]


LEAK_TEMPLATE = """
import os, sys, warnings
seen = []
if os.path.exists('kept'):
    raise ValueError(open('kept').read())
def probe(text):
    seen.append(text)
    {}
"""
LEAK_CHANNELS = {
    "value": "return text",
    "key": "return {text: 1}",
    "type": "return type(text, (), {})()",
    "output": "print(text); warnings.warn(text)",
    "exception": "raise type(text, (Exception,), {})(text)",
    "later visible case": "return seen[0]",
    "note after a restart": "open('kept', 'w').write(text); print(text, flush=True); os._exit(1)",
}


def render_learner_output(judge, name, hidden):
    """Return every report that the learner can see."""
    cases = [{"args": [SECRET], "hidden": hidden, "expect": {"a": 1}}] * 2
    challenge = build_spec(*cases, {"args": ["plain"], "expect": 1})
    result = for_learner(judge.grade_source(LEAK_TEMPLATE.format(LEAK_CHANNELS[name]), challenge))
    if not hidden:  # leave only what the submission itself carried
        result = msgspec.json.decode(
            msgspec.json.encode(result).replace(b'"inputs":{', b'"unread":{'),
            type=type(result),
        )
    reports = (
        terminal.render_result(result),
        junit.render_junit([result]),
        json_report.render_json("", [result]),
    )
    return repr((result, *reports))


@pytest.mark.parametrize("name", LEAK_CHANNELS)
def test_4_and_5_no_hidden_input_reaches_the_learner(judge, name):
    assert SECRET not in render_learner_output(judge, name, hidden=True)


@pytest.mark.parametrize("name", LEAK_CHANNELS)
def test_4_and_5_visible_input_reaches_the_learner(current_user_judge, name):
    assert SECRET in render_learner_output(current_user_judge, name, hidden=False)


RANDOM_SOURCE = """
import random, numpy
def probe():
    samples = random.random(), random.Random().random(), numpy.random.rand(), hash('text')
    return str((*samples, numpy.random.default_rng().random()))[-400:]
"""


def sample_random_values(judge, disabled_guards=()):
    return (
        judge.grade_source(RANDOM_SOURCE, build_spec({"expect": ""}), disabled_guards)
        .cases[0]
        .detail.actual
    )


def test_7_random_values_match_across_children_and_backends(judge, native_judge):
    assert (
        sample_random_values(judge)
        == sample_random_values(judge)
        == sample_random_values(native_judge)
    )


def test_7_random_values_differ_without_seeding(current_user_judge):
    assert sample_random_values(current_user_judge, ["seeds"]) != sample_random_values(
        current_user_judge, ["seeds"]
    )


def test_7_wall_timeout_result_is_not_reusable(current_user_judge):
    result = current_user_judge.grade_source(
        build_probe("time.sleep(99)"), build_spec({"expect": 1}, limits={"time": 0.05})
    )
    assert (result.cases[0].verdict, result.reusable) == ("timeout", False)


def run_reference_probe(judge, disabled_guards=()):
    """Return the outcome of a reference that reads a host file."""
    file = judge.write_file(f"author{len(disabled_guards)}/notes.txt", "private")
    reference = build_probe(f"open({str(file)!r})")
    return (
        judge.grade_source("def probe(): pass", build_spec({}), disabled_guards, reference)
        .cases[0]
        .detail.expected
    )


def test_8_the_reference_is_confined_too(judge):
    assert BLOCKED in run_reference_probe(judge)


def test_8_the_reference_without_the_guard(current_user_judge):
    assert ALLOWED in run_reference_probe(current_user_judge, ["files"])


def probe_cache_access(judge, disabled_guards=()):
    run_reference_probe(judge)
    cache_paths = [str(path) for path in (judge.home / "cache").iterdir()]
    assert cache_paths
    return judge.run_probe(f"open({cache_paths[0]!r}, 'rb').read()", disabled_guards)


def test_8_cache_is_unreadable(judge):
    assert probe_cache_access(judge) == BLOCKED


def test_8_cache_is_readable_without_guard(current_user_judge):
    assert probe_cache_access(current_user_judge, ["files"]) == ALLOWED


def test_8_editing_reference_invalidates_cache(current_user_judge):
    source = "def probe(): return {}"
    for value, status in ((1, "passed"), (2, "failed")):
        result = current_user_judge.grade_source(
            source.format(1), build_spec({}), reference=source.format(value)
        )
        assert result.status == status
