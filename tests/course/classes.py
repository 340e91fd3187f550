"""Invented classes for the tests."""

import zipfile
from datetime import UTC, datetime

from msgspec.structs import replace

from judge.course.model import Attempt, Submitter
from judge.services.policies import update_policy

SPEC = """\
format: 1
file: double.py
function: double
cases:
  - {name: zero, args: [0], expect: 0, points: 2}
  - {name: two, args: [2], expect: 4, points: 3}
  - {name: five, args: [5], expect: 10, points: 5, hidden: true}
"""
RIGHT = "def double(x):\n    return 2 * x\n"
HALF = "def double(x):\n    return x * x\n"  # 5 of 10
POOR = "def double(x):\n    return x\n"  # 2 of 10


def write_folder(directory, files):
    for name, content in files.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return directory


def write_zip(path, files, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def set_extension(gradebook, learner, deadline):
    update_policy(
        gradebook,
        lambda policy: replace(policy, extensions={**policy.extensions, learner: deadline}),
    )


def merge_attempt(gradebook, learner, source, day=None, challenges=("example",), file="double.py"):
    attempt = Attempt(learner, challenges, day and datetime(2026, 3, day, 11, tzinfo=UTC))
    return gradebook.merge_attempts([(Submitter(learner), attempt, {file: source.encode()})])[0]
