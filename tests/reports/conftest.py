import pytest

from judge.lms.rosters import read_roster
from judge.storage.gradebook import Gradebook


@pytest.fixture
def gradebook(tmp_path):
    with Gradebook(tmp_path / "out") as gradebook:
        yield gradebook


@pytest.fixture
def make_roster(tmp_path):
    def write_and_read_roster(text, encoding="utf-8"):
        path = tmp_path / "roster.csv"
        path.write_bytes(text.encode(encoding))
        return read_roster(path)

    return write_and_read_roster
