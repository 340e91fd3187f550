"""Distinguish a learner's directory (`ada/metrics.py`) from a class's (`hw/ada.py`) in a zip."""

import re
from collections import Counter
from collections.abc import Sequence

from judge.lms import plain_directory
from judge.lms.layout import DownloadedAttempt, PathTree
from judge.spec.catalog import find_challenges_for_files, load_all_challenges
from judge.spec.model import Challenge
from judge.submission.file_names import is_code, is_name_variant
from judge.submission.program import Submission
from judge.submission.selection import find_answered_challenges

_MAX_ENTRIES = 20  # a directory with more modules and subdirectories is a class
_MAX_FILES = 5  # read from each entry
_IMPORTED_NAME = re.compile(r"(?:\b(?:import|from)|%run)[ \t]++[./]*+(\w++)")


def is_lone_submission(tree: PathTree, challenges: Sequence[Challenge]) -> bool:
    """Whether the top-level files of `tree` are modules of one submission.

    They are if one is named after a challenge or imports another, unless two entries with other
    names implement the same challenge. With no `challenges`, the catalog is searched.
    """
    entries = plain_directory.find_attempts(tree)
    modules = [path for path in tree.paths if "/" not in path and is_code(path)]
    if not modules or len(entries) > _MAX_ENTRIES:
        return False
    challenges = challenges or find_challenges_for_files(modules)
    challenge_modules = {
        path
        for path in modules
        if any(is_name_variant(path, challenge.spec.file) for challenge in challenges)
    }
    if not challenge_modules and not _has_sibling_import(tree, modules, entries):
        return False
    challenges = challenges or load_all_challenges()
    match_counts = Counter(
        challenge.name
        for entry in entries
        if challenge_modules.isdisjoint(entry.files.values())
        for challenge in find_answered_challenges(_read_entry(tree, entry), challenges)
    )
    return max(match_counts.values(), default=0) < 2


def _has_sibling_import(
    tree: PathTree, modules: list[str], entries: list[DownloadedAttempt]
) -> bool:
    names = {entry.submitter.id for entry in entries}
    return any(
        name in names and name != path.partition(".")[0]
        for path in modules
        for name in _IMPORTED_NAME.findall(tree.read_optional(path))
    )


def _read_entry(tree: PathTree, entry: DownloadedAttempt) -> Submission:
    names = list(filter(is_code, entry.files))[:_MAX_FILES]
    files = {name: tree.read_optional(entry.files[name]).encode() for name in names}
    return Submission("", files)
