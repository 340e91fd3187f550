"""Data files in the working directory, in every backend."""

import contextlib
import os
import sqlite3

import pytest

from judge.errors import SandboxError
from judge.execution.backend import DEFAULT_MEMORY, Backend
from judge.execution.data_sets import build_data_file, build_data_set
from judge.execution.packages import find_packages
from sandbox.wire import data_sets
from tests.execution.jobs import evaluate, serve_sandbox


def build_files(**contents):
    return build_data_set(
        build_data_file(path.replace("__", "/"), text.encode()) for path, text in contents.items()
    )


@pytest.fixture(scope="module", params=["native", "docker", "none"])
def sandbox(request):
    yield from serve_sandbox(request.param)


def test_each_step_reads_its_own_data_set(sandbox):
    visible = build_files(a="1", sub__b="2")
    hidden = build_files(a="other", sub__b="2", sub__c="3", d="")
    code = "{path: open(path).read() for path in list_files()}"
    assert evaluate(sandbox, (visible, code), (None, code), (hidden, code), (visible, code)) == [
        {"a": "1", "sub/b": "2"},
        {"a": "1", "sub/b": "2"},
        {"a": "other", "sub/b": "2", "sub/c": "3", "d": ""},
        {"a": "1", "sub/b": "2"},
    ]
    assert evaluate(sandbox, (None, code)) == [{}]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("write('a', 'w')", "new"),
        ("write('a', 'a')", "oldnew"),
        ("write('sub/b', 'r+')", "newer"),
        ("write('sub/created', 'w')", "new"),
        ("pathlib.Path('a').write_text('four')", 4),
        ("os.remove('a'), shutil.rmtree('sub'), list_files()", (None, None, [])),
    ],
)
def test_changes_last_for_one_submission(sandbox, code, expected):
    data = build_files(a="old", sub__b="older")
    assert evaluate(sandbox, (data, code)) == [expected]
    assert evaluate(sandbox, (data, "list(map(open, list_files()))[0].read(), list_files()")) == [
        ("old", ["a", "sub/b"])
    ]


def test_a_database_can_be_queried_and_changed(sandbox):
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE numbers AS SELECT 1")
        data = build_data_set([build_data_file("a.db", database.serialize())])
    code = (
        "__import__('sqlite3').connect('a.db').executescript('INSERT INTO numbers VALUES (2)')"
        ".execute('SELECT * FROM numbers').fetchall()"
    )
    assert evaluate(sandbox, (data, code)) == evaluate(sandbox, (data, code)) == [[(1,), (2,)]]


def test_written_files_survive_a_change_of_data_set(sandbox):
    first, second = build_files(a="1"), build_files(a="1", b="2")
    steps = (
        (first, "write('a', 'w'), write('mine', 'w')"),
        (second, "open('a').read(), list_files()"),
    )
    assert evaluate(sandbox, *steps)[1] == ("new", ["a", "b", "mine"])


def test_a_directory_may_exceed_the_temporary_file_limit(sandbox):
    data = build_files(**{f"images__{index}": str(index % 7) for index in range(2500)})
    assert evaluate(sandbox, (data, "len(list_files()), open('images/8').read()")) == [(2500, "1")]


def test_content_is_sent_once_and_again_after_eviction(sandbox, monkeypatch):
    first, second = (build_files(a=character * 600_000) for character in "xy")
    sent_sizes, send = [], sandbox.send
    monkeypatch.setattr(sandbox, "send", lambda data: (sent_sizes.append(len(data)), send(data)))
    monkeypatch.setattr(data_sets, "MAX_STORED_BYTES", 1_000_000)
    for data, expected, upload_count in [
        (first, "x", 1),
        (first, "x", 1),
        (second, "y", 2),
        (first, "x", 3),
    ]:
        assert evaluate(sandbox, (data, "open('a').read()[-1]")) == [expected]
        assert sum(sent_sizes) // 600_000 == upload_count


def test_a_file_that_changed_after_loading_is_refused(tmp_path):
    path = tmp_path / "a"
    path.write_text("new")
    file = build_data_file("a", b"old")._replace(source=os.fspath(path))
    sandbox = Backend("none").start_sandbox(find_packages([]), DEFAULT_MEMORY)
    with pytest.raises(SandboxError, match="changed after the challenge was loaded"):
        evaluate(sandbox, (build_data_set([file]), "1"))
