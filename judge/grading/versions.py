"""The versions that a score depends on, and the cache key of a stored result."""

import sys

from msgspec.structs import replace

from judge import cache
from judge.errors import Problem, SpecError
from judge.execution.packages import Packages, find_packages
from judge.results import Versions
from judge.spec.loader import format_display_path
from judge.spec.model import SPEC_FILE, Challenge
from judge.submission.program import Submission

_DISTRIBUTION_NAMES = {"sklearn": "scikit-learn", "PIL": "pillow", "skimage": "scikit-image"}


def find_challenge_packages(challenge: Challenge) -> Packages:
    """Return the packages that `challenge` declares, and pytest if it has tests."""
    has_tests = any(settings.type in ("test", "pytest") for settings in challenge.settings)
    names = [*challenge.spec.packages, *(["pytest"] if has_tests else [])]
    if not (deferred := set(challenge.spec.allowed_packages).difference(names)):
        return find_packages(names)
    if not challenge.reference_file:  # a handout works without them
        deferred.difference_update(find_packages(deferred).missing)
    return replace(find_packages([*names, *deferred]), deferred=tuple(sorted(deferred)))


def require_packages(challenge: Challenge) -> Packages:
    """Return the packages that `challenge` declares. Raises SpecError if one is not installed."""
    packages = find_challenge_packages(challenge)
    if packages.missing:
        raise SpecError(
            _build_missing_package_problem(challenge, name) for name in packages.missing
        )
    return packages


def _build_missing_package_problem(challenge: Challenge, module: str) -> Problem:
    name = module.partition(".")[0]
    key = "packages" if module in challenge.spec.packages else "allowed_packages"
    lines = challenge.files[SPEC_FILE].decode().splitlines()
    line = next(
        (line_number for line_number, text in enumerate(lines, 1) if text.startswith(key)), 1
    )
    command = f"{sys.executable} -m pip install {_DISTRIBUTION_NAMES.get(name, name)}"
    message = f"the package {module} is not installed. Run: {command}"
    return Problem(format_display_path(challenge.directory, SPEC_FILE), line, message)


def build_versions(challenge: Challenge, packages: dict[str, str], sandbox: str) -> Versions:
    return Versions(cache.get_judge_version(), challenge.digest, packages, sandbox)


def compute_result_key(versions: Versions, challenge: Challenge, submission: Submission) -> str:
    """Return a cache key. Equal keys imply equal results, except for the `learner` field."""
    learner = submission.learner if challenge.spec.is_per_learner else ""
    # ascii(), because a file's name need not be valid Unicode.
    names = ascii((learner, submission.main_file, submission.notes, sorted(submission.files)))
    contents = [data for _, data in sorted(submission.files.items())]
    return cache.compute_digest(versions, challenge.name, names, contents)
