"""The entry point of `run_autograder`: runs as root in the container. Stdout is for staff."""

import sys
import time
from pathlib import Path

import msgspec
from click import unstyle

from judge.errors import JudgeError
from judge.files import write_atomically
from judge.grading.grader import Grader
from judge.repair.eligibility import explain_result
from judge.reports import terminal
from judge.reports.gradescope import results
from judge.spec.loader import load_challenge
from judge.submission.collect import read_submission

AUTOGRADER_DIRECTORY = Path("/autograder")


class _GradescopeUser(msgspec.Struct):
    sid: str | None = None
    email: str | None = None


class _SubmissionMetadata(msgspec.Struct):
    users: list[_GradescopeUser] = []


def _read_learner_id() -> str:
    """Return the id that seeds per-learner cases; it is the same for every member of a group."""
    data = (AUTOGRADER_DIRECTORY / "submission_metadata.json").read_bytes()
    users = msgspec.json.decode(data, type=_SubmissionMetadata).users
    return min((user.sid or user.email or "" for user in users), default="")


def main() -> int:
    start_time = time.monotonic()
    source_directory = AUTOGRADER_DIRECTORY / "source"
    challenge_results = []
    with Grader("inside", jobs=1) as grader:
        for name in (source_directory / "challenges.txt").read_text("utf-8").splitlines():
            challenge = load_challenge(source_directory / "challenge" / name)
            learner = _read_learner_id() if challenge.spec.is_per_learner else ""
            submission = read_submission(AUTOGRADER_DIRECTORY / "submission", learner)
            result = grader.grade_submission(challenge, submission)
            challenge_results.append(explain_result(grader, challenge, submission, result))
    document = results.render_results(challenge_results, time.monotonic() - start_time)
    # Not private, because Gradescope reads it.
    write_atomically(AUTOGRADER_DIRECTORY / "results" / "results.json", document, private=False)
    for result in challenge_results:
        print(unstyle(terminal.render_result(result)))
        for case in result.cases:
            if case.hidden and case.message:
                print(f"{case.name}: {case.message!a}")
    is_ungraded = any(result.status == "ungraded" for result in challenge_results)
    return JudgeError.exit_code if is_ungraded else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except JudgeError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_code)
