"""`pytest:` cases: unchanged pytest and unittest files, one case for each collected test."""

import pytest

from judge.errors import SpecError

REFERENCE = """
import logging

LIMIT = 10

class Account:
    def __init__(self, balance=0):
        self.balance = balance
    def withdraw(self, amount):
        if amount > self.balance:
            raise ValueError("insufficient funds")
        self.balance -= amount

def divide(a, b):
    return a / b

def report(path):
    logging.getLogger("bank").warning("reading")
    with open(path) as file:
        print(file.read().upper())

def ask():
    return int(input())
"""

FILES = {
    "tests/conftest.py": """
        import pytest
        from bank import Account

        @pytest.fixture
        def account():
            yield Account(5)
    """,
    "tests/helpers.py": "def get_quotient(a, b):\n    return a / b",
    "tests/quotients.txt": "0.25",
    "tests/test_bank.py": """
        import pathlib, unittest
        from unittest import mock
        import pytest
        from gradescope_utils.autograder_utils.decorators import partial_credit, visibility, weight
        from helpers import get_quotient
        import bank
        from bank import *

        @pytest.mark.parametrize("a, b", [(1, 3), (7, 2)])
        def test_divide(a, b):
            assert divide(a, b) == pytest.approx(get_quotient(a, b))

        @pytest.mark.parametrize("secret", [987654])
        def test_secret(secret):
            assert divide(secret, 1) == secret

        def test_file_beside_the_test():
            text = (pathlib.Path(__file__).parent / "quotients.txt").read_text()
            assert divide(1, 4) == float(text)

        def test_withdraw(account):
            with pytest.raises(ValueError, match="insufficient"):
                account.withdraw(LIMIT)

        def test_builtin_fixtures(tmp_path, capsys, caplog, monkeypatch):
            (tmp_path / "a.txt").write_text("text")
            monkeypatch.chdir(tmp_path)
            report("a.txt")
            assert capsys.readouterr().out == "TEXT\\n" and caplog.messages == ["reading"]
            monkeypatch.setattr("builtins.input", lambda: "4")
            monkeypatch.setattr(Account, "withdraw", lambda self, amount: self.balance)
            assert ask() == 4 and Account(2).withdraw(9) == 2

        def test_subtests(subtests):
            for b in (1, 2):
                with subtests.test(b=b):
                    assert divide(1, b) == 1 / b

        @pytest.mark.skip
        def test_skipped():
            raise AssertionError

        @pytest.mark.xfail
        def test_expected_failure():
            raise AssertionError

        class TestGradescope(unittest.TestCase):
            @classmethod
            def setUpClass(cls):
                cls.account = Account(3)

            @weight(3)
            @visibility("after_published")
            def test_weighted(self):
                for b in (1, 2):
                    with self.subTest(b=b):
                        self.assertAlmostEqual(divide(1, b), 1 / b)

            @partial_credit(4)
            def test_partial(self, set_score=None):
                set_score(4 if divide(1, 2) == 0.5 else 1)

            @pytest.mark.task(taskno=1)
            def test_patch(self):
                with mock.patch("bank.open", mock.mock_open(read_data="a")) as opener:
                    bank.report("absent.txt")
                opener.assert_called_once_with("absent.txt")
                self.account.withdraw(1)
                self.assertRaises(ValueError, self.account.withdraw, 3)
    """,
}
SPEC = """
    format: 1
    file: bank.py
    questions: {division: {}, rest: {}}
    cases:
      - name: bank
        pytest: tests/test_bank.py
        question: rest
        tests:
          test_divide: {points: 2, question: division}
          "*secret": {hidden: true}
"""


@pytest.fixture(scope="module")
def challenge(make_challenge):
    return make_challenge(SPEC, reference=REFERENCE, **FILES)


def test_each_collected_test_is_a_case(challenge, grade):
    result = grade(challenge, REFERENCE)
    assert [case.message for case in result.cases if case.verdict != "passed"] == []
    assert {case.name[6:]: (case.points, case.hidden, case.question) for case in result.cases} == {
        "test_divide[1-3]": (2, False, "division"),
        "test_divide[7-2]": (2, False, "division"),
        "test_secret #1": (1, True, "rest"),
        "test_file_beside_the_test": (1, False, "rest"),
        "test_withdraw": (1, False, "rest"),
        "test_builtin_fixtures": (1, False, "rest"),
        "test_subtests": (1, False, "rest"),
        "TestGradescope::test_weighted": (3, True, "rest"),
        "TestGradescope::test_partial": (4, False, "rest"),
        "TestGradescope::test_patch": (1, False, "rest"),
    }


def test_only_the_tests_of_a_wrong_function_fail(challenge, grade):
    result = grade(challenge, REFERENCE.replace("a / b", "a // b"))
    failed_cases = {case.name[6:]: case for case in result.cases if case.verdict != "passed"}
    assert {name: case.points for name, case in failed_cases.items()} == {
        "test_divide[1-3]": 0,
        "test_divide[7-2]": 0,
        "test_file_beside_the_test": 0,
        "test_subtests": 0,
        "TestGradescope::test_weighted": 0,
        "TestGradescope::test_partial": 1,
    }
    detail = failed_cases["test_divide[7-2]"].detail
    assert (detail.inputs, detail.actual) == ({"call": "divide(7, 2)"}, "3")
    assert detail.expected.startswith("3.5 ±")


def test_tests_continue_after_a_crash(challenge, grade):
    source = REFERENCE.replace(
        "return a / b", "return a / b if a != 7 else __import__('os')._exit(0)"
    )
    verdicts = [case.verdict for case in grade(challenge, source).cases]
    assert verdicts == ["passed", "error", *["passed"] * 8]


def test_a_missing_name_is_explained(challenge, grade):
    result = grade(challenge, REFERENCE.replace("class Account", "class Acount"))
    assert {case.message for case in result.cases} == {"Account is not defined."}


FILE_WITHOUT_FIXTURES = """
    import unittest
    import pytest
    from bank import Account, divide

    @pytest.mark.parametrize("a", [0, pytest.param(1, id="one")])
    @pytest.mark.parametrize("b, quotient", [(1, 1), (2, 0.5)])
    def test_divide(a, b, quotient):
        assert divide(a, b) == a * quotient

    class TestPlain:
        def test_method(self):
            assert divide(4, 2) == 2

    class Case(unittest.TestCase):
        @classmethod
        def setUpClass(cls):
            cls.account = Account(3)

        def test_subtests(self):
            for b in (2, 1):
                with self.subTest(b=b):
                    self.assertEqual(divide(self.account.balance, b), 3 / b)

        @unittest.skip("unused")
        def test_skipped(self):
            self.fail()
"""


def test_a_file_without_fixtures_gives_the_verdicts_of_pytest(make_challenge, grade):
    spec = "{format: 1, file: bank.py, cases: [{name: bank, pytest: test_bank.py}]}"
    source = REFERENCE.replace("a / b", "a // b")
    direct_result, pytest_result = (
        grade(
            make_challenge(spec, reference=REFERENCE, test_bank=FILE_WITHOUT_FIXTURES, **files),
            source,
        )
        for files in ({}, {"conftest": "def pytest_runtest_setup(): pass"})
    )
    assert direct_result.cases == pytest_result.cases
    assert (direct_result.score, direct_result.max_score) == (4, 6)


def test_a_mock_may_replace_super_and_read_the_call_stack(make_challenge, grade):
    test = """
        import inspect
        from unittest import mock
        import bank

        class Parent:
            def __init__(self):
                self.callers = getattr(self, "callers", [])
            def __call__(self):
                self.callers += [frame.function for frame in inspect.stack(0)]
                return self

        def test_super():
            with mock.patch("bank.super", Parent(), create=True) as parent:
                bank.Savings().close()
            assert "close" in parent.callers
    """
    source = "class Savings:\n    def close(self):\n        super().__init__()"
    spec = "{format: 1, file: bank.py, cases: [{name: bank, pytest: test_bank.py}]}"
    assert grade(make_challenge(spec, reference=source, test_bank=test), source).score == 1


def test_tests_and_the_submission_import_a_module_among_the_data(make_challenge, grade):
    spec = """
        format: 1
        file: bank.py
        data: [money.py]
        cases:
          - {name: file, pytest: test_bank.py}
          - {name: doctest, test: ">>> import money\\n>>> get_coin().value == money.UNIT\\nTrue"}
    """
    source = "from money import Coin\ndef get_coin():\n    return Coin()"
    test = "import bank, money\ndef test_type(): assert isinstance(bank.get_coin(), money.Coin)"
    money = "UNIT = 1\nclass Coin:\n    value = UNIT"
    challenge = make_challenge(spec, reference=source, test_bank=test, money=money)
    assert grade(challenge, source).score == 2


def test_a_file_without_a_reference_is_collected(make_challenge, grade):
    test = "from bank import *\ndef test_divide():\n    assert divide(1, 2) == 0.5"
    spec = "{format: 1, file: bank.py, cases: [{name: bank, pytest: test_bank.py}]}"
    challenge = make_challenge(spec, test_bank=test)
    assert grade(challenge, REFERENCE).score == 1
    assert grade(challenge, "def divide(a, b): return 0").score == 0


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("x = 1\nimport absent", "", r"test_bank.py:2: cannot collect .*'absent'"),
        ("x = 1\ndef test_a(:", "", r"test_bank.py:2"),
        ("def test_a():\n    assert 1 == 2", "", r"test_bank.py:2: reference.py fails"),
        ("def test_a(): pass", "tests: {test_b: {points: 2}}", "no test id matches 'test_b'"),
        (
            "def test_a(): pass\ndef test_b(): pass",
            "tests: {test_a: {in_process: true}, test_b: {hidden: true}}",
            "could read and print the hidden tests",
        ),
    ],
)
def test_an_authors_error_has_a_location(make_challenge, grade, source, options, message):
    spec = f"{{format: 1, file: bank.py, cases: [{{name: a, pytest: test_bank.py, {options}}}]}}"
    with pytest.raises(SpecError, match=message):
        grade(make_challenge(spec, reference=REFERENCE, test_bank=source), REFERENCE)
