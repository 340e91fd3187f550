"""A plain directory of `<learner>/<file>` or `<learner>.py`, or a directory of git clones."""

import os.path
import re

from msgspec.structs import replace

from judge.course.model import Submitter
from judge.lms.interface import (
    Lms,
)
from judge.lms.layout import DownloadedAttempt, PathTree

_TOP_LEVEL_FILE = re.compile(r"(?P<id>.+?)\.(?:py|ipynb|zip)(?:\.txt|\.py|\.ipynb)?", re.IGNORECASE)


def find_attempts(tree: PathTree) -> list[DownloadedAttempt]:
    attempts: dict[str, DownloadedAttempt] = {}
    for path in tree.paths:
        directory, slash, _ = path.partition("/")
        if slash:
            attempts.setdefault(directory, DownloadedAttempt(Submitter(directory))).add_file(
                path, f"{directory}/"
            )
        elif file_match := _TOP_LEVEL_FILE.fullmatch(path):
            attempts.setdefault(
                file_match["id"], DownloadedAttempt(Submitter(file_match["id"]))
            ).add_file(path, "")
    git_paths = [path for path in tree.paths if path.partition("/")[2] == ".git/"]
    if tree.is_majority(git_paths) or tree.name.endswith("-submissions"):
        repository_prefix = _find_repository_prefix(tree.name, list(attempts), bool(git_paths))
        for attempt in attempts.values():
            attempt.submitter = (
                _add_login_aliases(attempt.submitter, repository_prefix)
                if repository_prefix
                else attempt.submitter
            )
    return list(attempts.values())


def _find_repository_prefix(name: str, directories: list[str], has_clones: bool) -> str:
    """GitHub Classroom clones into `<slug>-submissions/<slug>-<login>/`."""
    repository_prefix = name.removesuffix("submissions")
    if any(directory.startswith(repository_prefix) for directory in directories):
        return repository_prefix
    common_prefix = os.path.commonprefix(directories) if has_clones else ""  # noqa: RUF071 (names, not paths)
    return common_prefix[: common_prefix.rfind("-") + 1]


def _add_login_aliases(submitter: Submitter, repository_prefix: str) -> Submitter:
    login = submitter.id.removeprefix(repository_prefix)
    # A repository whose name was taken gets "-1".
    aliases = dict.fromkeys([login, re.sub(r"-\d$", "", login)])
    return replace(submitter, layout="git", aliases=tuple(aliases))


def has_top_level_submissions(tree: PathTree) -> bool:
    return any("/" not in path and _TOP_LEVEL_FILE.fullmatch(path) for path in tree.paths)


LMS = Lms("folder", "Directory", find_attempts)
