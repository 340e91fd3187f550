"""nbgrader: `submitted/<student>/<assignment>/`, or an inbox's `<student>+<assignment>+<time>/`."""

import re
from pathlib import PurePosixPath

from judge.course.model import Submitter
from judge.course.times import parse_timestamp
from judge.errors import InputError
from judge.lms.interface import (
    FeedbackFormat,
    FeedbackTarget,
    Lms,
)
from judge.lms.layout import DownloadedAttempt, PathTree

_SUBMITTED_PATH = re.compile(r"(?P<id>[^/]+)/(?P<assignment>[^/]+)/(?P<time>)")
_INBOX_PATH = re.compile(r"(?P<id>[^/+]+)\+(?P<assignment>[^/+]+)\+(?P<time>\d{4}-[^/+]+)[^/]*/")
_METADATA_PATH = re.compile(r"timestamp\.txt|submission_secret\.txt|feedback/.*")


def find_attempts(tree: PathTree) -> list[DownloadedAttempt]:
    matches = list(filter(None, map(_INBOX_PATH.match, tree.paths)))
    if not tree.is_majority([match.string for match in matches]):
        matches = list(filter(None, map(_SUBMITTED_PATH.match, tree.paths)))
        if not _is_submitted_directory(tree, matches):
            return []
    attempts: dict[str, DownloadedAttempt] = {}
    for match in matches:
        prefix, path = match[0], match.string
        if prefix not in attempts:
            submitter = Submitter(match["id"], "nbgrader")
            attempts[prefix] = DownloadedAttempt(submitter, assignment=match["assignment"])
        attempt, name = attempts[prefix], path.removeprefix(prefix)
        attempt.add_file(path, prefix, "" if _METADATA_PATH.fullmatch(name) else name)
        if (
            not attempt.submitted
            and not attempt.notes
            and (match["time"] or name == "timestamp.txt")
        ):
            try:
                attempt.submitted = parse_timestamp(match["time"] or tree.read_text(path), path)
            except InputError as error:
                attempt.notes.append(str(error))
    return list(attempts.values())


def _is_submitted_directory(tree: PathTree, matches: list[re.Match[str]]) -> bool:
    if tree.name == "submitted":
        return tree.is_majority([match.string for match in matches])
    return tree.is_majority(
        [match.string for match in matches if match.string == f"{match[0]}timestamp.txt"]
    )


def _get_feedback_names(target: FeedbackTarget) -> list[str]:
    prefix = target.first_prefix
    student, assignment = re.split(r"[/+]" if prefix.count("/") == 1 else "/", prefix)[:2]
    stems = {PurePosixPath(file).stem for file in target.graded_files} or {"feedback"}
    return [f"feedback/{student}/{assignment}/{stem}.html" for stem in sorted(stems)]


LMS = Lms(
    "nbgrader",
    "nbgrader",
    find_attempts,
    feedback_format=FeedbackFormat("Extract it in the course directory.", _get_feedback_names),
)
