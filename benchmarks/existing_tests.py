"""A class graded against an existing pytest file, against a pytest run for each submission."""

import csv
import json
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import peers, synthetic
from benchmarks.context import BenchmarkContext
from benchmarks.measure import ResultRow, build_speedup_row

SUBMISSION_COUNT, PEER_SAMPLE_SIZE = 500, 20
_SOURCE = """
class InsufficientFunds(Exception):
    pass

class Account:
    def __init__(self, balance=0):
        self.balance = balance

    def deposit(self, amount):
        if amount <= 0:
            raise ValueError("The amount must be positive.")
        self.balance += amount

    def withdraw(self, amount):
        if amount {comparison} self.balance:
            raise InsufficientFunds(amount)
        self.balance -= amount

def add_interest(balance, rate_{index}):
    return balance * (1 + rate_{index} / {divisor})
"""
_TESTS = """
import pytest
from bank import Account, InsufficientFunds, add_interest
{fixture}
@pytest.mark.parametrize("balance, rate, expected", [(100, 5, 105), (0, 5, 0), (80, 0, 80),
                                                     (200, 2.5, 205), (10, 100, 20)])
def test_interest(balance, rate, expected):
    assert add_interest(balance, rate) == pytest.approx(expected)

def test_default_balance():
    assert Account().balance == 0

@pytest.mark.parametrize("amount", [1, 30, 100])
def test_withdrawal({parameter}amount):
    {setup}
    account.withdraw(amount)
    assert account.balance == 100 - amount

def test_deposit({parameter}):
    {setup}
    account.deposit(50)
    assert account.balance == 150

def test_negative_deposit({parameter}):
    {setup}
    with pytest.raises(ValueError, match="positive"):
        account.deposit(-1)

def test_overdraft({parameter}):
    {setup}
    with pytest.raises(InsufficientFunds):
        account.withdraw(101)
    assert account.balance == 100
"""
_FIXTURE = "\n@pytest.fixture\ndef account():\n    return Account(100)\n"
TESTS_BY_LABEL = {
    "a pytest file": _TESTS.format(fixture="", parameter="", setup="account = Account(100)"),
    "a pytest file with a fixture": _TESTS.format(
        fixture=_FIXTURE, parameter="account, ", setup=""
    ),
}


def build_source(index: int) -> str:
    """Three of every ten submissions are incorrect."""
    comparison, divisor = ">=" if index % 10 in (3, 6) else ">", 10 if index % 10 == 9 else 100
    return _SOURCE.format(index=index, comparison=comparison, divisor=divisor)


def write_challenge(directory: Path, tests: str) -> Path:
    spec = {"format": 1, "file": "bank.py", "cases": [{"name": "bank", "pytest": "test_bank.py"}]}
    (directory / "challenge.yaml").write_text(json.dumps(spec))
    (directory / "reference.py").write_text(build_source(0))
    (directory / "test_bank.py").write_text(tests)
    (directory / "pytest.ini").write_text("[pytest]\n")
    return directory


def measure_existing_tests(context: BenchmarkContext) -> Iterator[ResultRow]:
    sources = list(map(build_source, range(SUBMISSION_COUNT)))
    directory = synthetic.write_class_directory(context.create_directory(), sources, "bank.py")
    warm_up_directory = synthetic.write_class_directory(
        context.create_directory(), sources[:2], "bank.py"
    )
    for label, tests in TESTS_BY_LABEL.items():
        challenge_directory = write_challenge(context.create_directory(), tests)
        context.measure_grading(
            warm_up_directory, challenge=challenge_directory
        )  # builds the image
        seconds = context.measure_grading(directory, challenge=challenge_directory).seconds
        with open(context.output_directory / "grades/grades.csv", encoding="utf-8-sig") as file:
            passes = ["passed" in row for row in list(csv.reader(file))[1:]]
        peer_throughput = peers.measure_throughput(
            peers.create_pytest_grader(sys.executable, challenge_directory),
            sorted(directory.iterdir())[:PEER_SAMPLE_SIZE],
            passes,
        )
        yield build_speedup_row(
            f"{SUBMISSION_COUNT} submissions, {label}",
            seconds,
            SUBMISSION_COUNT / peer_throughput,
            "pytest",
            10,
        )
