import random
import struct
import tracemalloc
import zipfile

import pytest

from judge.submission import limits
from judge.submission.archives import Archive, ArchiveError
from judge.submission.collect import unpack_submission
from tests.submission.files import (
    CORRECT_SOURCE,
    build_file_submission,
    build_symlink_member,
    build_zip,
)

CENTRAL_DIRECTORY_SIGNATURE = b"PK\x01\x02"


@pytest.mark.parametrize("path", ["../a.py", "b/../../a.py", "/etc/a.py", "C:\\a.py", "..\\a.py"])
def test_path_traversal_is_rejected(path):
    with Archive(build_zip({path: "x", "fine.py": "y"})) as archive:
        assert archive.sizes == {"fine.py": 1}
        assert list(archive.rejected.values()) == ["points outside its directory and was not read"]


def test_symlink_member_is_rejected():
    with Archive(build_zip({build_symlink_member("a.py"): "b.py"})) as archive:
        assert not archive.sizes
        assert "symbolic link" in archive.rejected["a.py"]


def test_ignored_files_and_virtual_environments_are_excluded():
    names = ["__MACOSX/._a.py", ".ipynb_checkpoints/a.py", "py3/pyvenv.cfg", "py3/bin/x.py"]
    with Archive(build_zip(dict.fromkeys([*names, "py3/a.py", ".\\w\\b.py"], "x"))) as archive:
        assert set(archive.sizes) == {"py3/a.py", "w/b.py"}


@pytest.mark.parametrize(("name", "encoding"), [("Zoë", "cp437"), ("Zoe\u0308", "utf-8")])
def test_name_without_utf8_flag_is_decoded(name, encoding):
    raw_name = name.encode(encoding)
    data = build_zip({"Q" * len(raw_name): "x"}).replace(b"Q" * len(raw_name), raw_name)
    with Archive(data) as archive:
        assert archive.read("Zoë") == b"x"


def test_member_with_false_size_is_not_inflated():
    data = bytearray(build_zip({"a.py": bytes(30_000_000)}))
    struct.pack_into("<I", data, data.rindex(CENTRAL_DIRECTORY_SIGNATURE) + 24, 10)
    tracemalloc.start()
    with Archive(bytes(data)) as archive, pytest.raises(ArchiveError, match="damaged"):
        archive.read("a.py")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 1_000_000


def test_oversize_member_does_not_affect_other_members():
    with Archive(build_zip({"big.py": "x" * 2_000_001, "a.py": "y"})) as archive:
        with pytest.raises(ArchiveError, match="larger than 2 MB"):
            archive.read("big.py", limit=2_000_000)
        assert archive.read("a.py") == b"y"


def test_overlapping_members_are_rejected():
    data = build_zip({"a": random.Random(0).randbytes(5000)})
    start, end = data.rindex(CENTRAL_DIRECTORY_SIGNATURE), data.rindex(b"PK\x05\x06")
    end_record = bytearray(data[end:])
    struct.pack_into("<HHI", end_record, 8, 3, 3, 3 * (end - start))
    with pytest.raises(ArchiveError, match="overlap"):
        Archive(data[:start] + 3 * data[start:end] + end_record)


def test_unbounded_compression_method_is_rejected():
    with Archive(build_zip({"a.py": "x"}, zipfile.ZIP_BZIP2)) as archive:
        assert "Deflate" in archive.rejected["a.py"]


def test_entry_count_over_limit_is_rejected(monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "MAX_ENTRIES", 2)
    (tmp_path / "a.zip").write_bytes(data := build_zip(dict.fromkeys("abc", "")))
    for source in (data, tmp_path / "a.zip"):
        with pytest.raises(ArchiveError, match="more than 2 entries"):
            Archive(source)


def test_corrupt_archive_returns_original_bytes_or_raises():
    intact_zip, rng, failure_count = (
        build_zip({"é.py": CORRECT_SOURCE, "b/c.py": CORRECT_SOURCE}),
        random.Random(0),
        0,
    )
    for _ in range(3000):
        data = bytearray(intact_zip)
        for _ in range(rng.randint(1, 3)):
            data[rng.randrange(len(data))] = rng.randrange(256)
        try:
            with Archive(bytes(data)) as archive:
                assert all(archive.read(path) == CORRECT_SOURCE.encode() for path in archive.sizes)
        except ArchiveError:
            failure_count += 1
    assert failure_count > 1000


def test_nested_zips_are_opened_to_max_depth():
    inner_zip = build_zip({"a.py": "1", "c.zip": build_zip({"b.py": "2"})})
    unpacked = unpack_submission(build_file_submission({"a.zip": build_zip({"b.zip": inner_zip})}))
    assert unpacked.files["a.zip/b.zip/a.py"] == b"1"
    assert unpacked.notes == ("a.zip/b.zip/c.zip was not opened: zips may be nested 2 deep.",)


def test_code_is_collected_before_data(monkeypatch):
    monkeypatch.setattr(limits, "MAX_SUBMISSION_BYTES", 10_000)
    files = {f"{index}.csv": "0" * 4000 for index in range(3)} | {"z.py": "#" * 4000}
    unpacked = unpack_submission(build_file_submission({"a.zip": build_zip(files)}))
    assert set(unpacked.files) == {"a.zip/z.py", "a.zip/0.csv"}
    assert len(unpacked.notes) == 2
