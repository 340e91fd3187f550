"""A judge in a process of its own, so that it can be another user. One JSON line in, one out."""

import contextlib
import sys
from pathlib import Path
from unittest import mock

import msgspec

from judge.grading.grader import Grader
from judge.spec.loader import load_challenge
from judge.submission.program import Submission
from tests.containment.guards import disable_guards


def serve_requests(backend, home):
    graders = {}
    with contextlib.ExitStack() as exit_stack:
        for line in sys.stdin:
            directory, source, guards = msgspec.json.decode(line, type=tuple[str, str, tuple])
            if guards not in graders:
                graders[guards] = exit_stack.enter_context(Grader(backend, jobs=1))
            grader, challenge = graders[guards], load_challenge(Path(directory))
            with contextlib.ExitStack() as patches:

                def apply_patch(*patch_args, patches=patches):
                    patches.enter_context(mock.patch.object(*patch_args))

                if guards:
                    disable_guards(apply_patch, guards, grader._backend.api, home)
                submission = Submission("learner", {challenge.spec.file: source.encode()})
                result = grader.grade_submission(challenge, submission)
            print(msgspec.json.encode(result).decode(), flush=True)


if __name__ == "__main__":
    serve_requests(*sys.argv[1:])
