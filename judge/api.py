"""The Python API, as docs/api.md describes it. Every other module may change between releases."""

import os
import tempfile
from pathlib import Path

from judge.errors import InputError, JudgeError, SandboxError, SpecError
from judge.feedback.redact import for_learner
from judge.grading.grader import Grader
from judge.repair.eligibility import explain_result
from judge.results import Result
from judge.spec.catalog import find_challenge
from judge.spec.model import Challenge
from judge.submission.collect import read_submission
from judge.text import escape_surrogates

__all__ = [
    "Challenge",
    "InputError",
    "Judge",
    "JudgeError",
    "Result",
    "SandboxError",
    "SpecError",
    "for_learner",
    "load_challenge",
]

PathLike = str | os.PathLike[str]


def load_challenge(name_or_folder: PathLike) -> Challenge:
    return find_challenge(Path(name_or_folder))


class Judge:
    """Keeps its sandboxes warm until its `with` block ends. Results are the instructor's view."""

    def __init__(
        self,
        sandbox: str = "auto",
        jobs: int | None = None,
        image: str | None = None,
        repair: bool = True,
    ):
        if jobs is not None and jobs < 1:
            raise InputError(f"jobs must be at least 1, not {jobs}.")
        self._grader = Grader(sandbox, jobs, image)
        self._is_repair_enabled = repair
        self._is_closed = False

    def __enter__(self) -> "Judge":
        return self

    def __exit__(self, *_: object) -> None:
        self._is_closed = True
        self._grader.close()

    def grade_file(
        self, challenge: Challenge | PathLike, file: PathLike, learner: str = ""
    ) -> Result:
        challenge, path = self._resolve_challenge(challenge), Path(file)
        learner = escape_surrogates(learner or path.stem)
        submission = read_submission(path, learner)
        result = self._grader.grade_submission(challenge, submission)
        if self._is_repair_enabled:
            return explain_result(self._grader, challenge, submission, result)
        return result

    def grade_folder(self, challenge: Challenge | PathLike, source: PathLike) -> list[Result]:
        """Return one result per learner in a directory or an LMS download. Nothing is stored."""
        from judge.services.downloads import grade_source
        from judge.services.gradebooks import open_gradebook

        challenge = self._resolve_challenge(challenge)
        self._grader.warm_up(challenge)
        with (
            tempfile.TemporaryDirectory() as directory,
            open_gradebook(Path(directory)) as gradebook,
        ):
            return grade_source(
                Path(source), [challenge], self._grader, gradebook, self._is_repair_enabled
            ).results

    def _resolve_challenge(self, challenge: Challenge | PathLike) -> Challenge:
        if self._is_closed:
            raise SandboxError("This Judge's `with` block has ended. Create a new Judge.")
        return challenge if isinstance(challenge, Challenge) else load_challenge(challenge)
