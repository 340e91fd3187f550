"""Function-scoped fixtures run without a collection for each submission, with pytest's verdicts."""

import pytest

REFERENCE = "def create_list():\n    return []\n\ndef close_list(values):\n    values.clear()\n"
CONFTEST = """
import pytest, bank

@pytest.fixture(name="values")
def create_values():
    values = bank.create_list()
    yield values
    bank.close_list(values)
"""
TESTS = """
import pytest
from unittest import mock
EVENTS = []

@pytest.fixture
def size():
    return 1

@pytest.fixture
def filled(values, size):
    EVENTS.append("setup")
    values.extend(range(size))
    yield values
    EVENTS.append("teardown")

def test_shared_instance(filled, values, default=3):
    assert filled is values and values == [0] and default == 3

@pytest.mark.parametrize("size", [2, 3])
def test_overridden_fixture(filled, size):
    assert len(filled) == size

class TestMethods:
    @mock.patch("os.getcwd")
    def test_patch(self, getcwd, size):
        assert size == 1 and isinstance(getcwd, mock.Mock)

def test_teardown_follows_each_setup():
    assert EVENTS == ["setup", "teardown"] * (len(EVENTS) // 2)
"""
IS_DIRECT = "import traceback\nassert {} == ('pluggy' not in str(traceback.extract_stack()))"


@pytest.mark.parametrize("is_direct", [True, False])
def test_both_runners_give_the_same_verdicts(make_challenge, grade, is_direct):
    # The builtin fixture makes the whole file run through pytest's hooks.
    tests = TESTS + f"\ndef test_runner({'' if is_direct else 'tmp_path'}):\n    "
    tests += IS_DIRECT.format(is_direct).replace("\n", "\n    ")
    challenge = make_challenge(
        "format: 1\nfile: bank.py\ncases: [{name: bank, pytest: test_bank.py}]",
        reference=REFERENCE,
        conftest=CONFTEST,
        test_bank=tests,
    )
    for source, expected_verdicts in [
        (REFERENCE, ["passed"] * 3),
        (REFERENCE.replace("[]", "[7]"), ["wrong"] * 3),
        (REFERENCE.replace("[]", "1 / 0"), ["error"] * 3),
        (REFERENCE.replace("values.clear()", "1 / 0"), ["error"] * 3),
    ]:
        verdicts = [case.verdict for case in grade(challenge, source).cases]
        assert verdicts == [*expected_verdicts, "passed", "passed", "passed"], source
