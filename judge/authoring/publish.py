"""Publish a handout: a copy of a challenge with only the learner-visible data."""

from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from judge.authoring.handout_code import (
    build_fixtures,
    build_test_files,
    find_copied_solutions,
    list_shared_files,
    select_published_cases,
)
from judge.authoring.handout_spec import build_spec_files
from judge.authoring.samples import build_sample_submission, grade_sample_files
from judge.authoring.scaffold import describe_unedited_files, get_seed_warning
from judge.authoring.starters import build_starter, get_starter_name
from judge.comparison.display import format_count
from judge.errors import InputError, SpecError
from judge.files import write_directory
from judge.grading.grader import Grader
from judge.grading.mistakes import freeze_mistakes
from judge.grading.suite import Suite
from judge.lessons.values import build_handout_files
from judge.spec.data_files import find_data_warnings
from judge.spec.loader import MAX_DIRECTORY_BYTES, build_challenge
from judge.spec.model import Challenge
from judge.spec.parameters import substitute_parameters

MANIFEST = ".handout"  # the files that were published, which a later handout may replace


class Handout(NamedTuple):
    challenge: Challenge
    notes: list[str]  # warnings for the author
    case_count: int


def publish_handout(
    grader: Grader, challenge: Challenge, output_directory: Path, learner: str = ""
) -> Handout:
    """`learner` selects the values of `parameters` and the `per_learner` cases."""
    if output_directory.resolve().is_relative_to(challenge.directory):
        raise InputError(
            f"{output_directory} is inside the challenge. Choose another directory for the handout."
        )
    _check_replaceable(output_directory)
    full_suite = grader.get_suite(challenge, learner)
    suite = select_published_cases(full_suite)
    files = _build_files(grader, suite)
    if (total_bytes := sum(map(len, files.values()))) > MAX_DIRECTORY_BYTES:
        raise InputError(
            f"The handout of {challenge.name} would be {total_bytes / 2**20:.0f} MB, "
            f"over the limit of {MAX_DIRECTORY_BYTES // 2**20} MB. "
            "Make its largest visible cases smaller or hidden."
        )
    try:
        # The data files are read from the challenge until the handout is written.
        handout = build_challenge(challenge.directory, files | _get_data_modules(challenge))
        reason = _find_reference_failure(grader, suite, handout)
    except SpecError as error:
        reason = error.problems[0].message
    if reason:
        raise InputError(f"{challenge.name} cannot be frozen into a handout: {reason.rstrip('.')}.")
    for file in handout.data_files:
        files[file.path] = (challenge.directory / file.path).read_bytes()
    write_directory(output_directory, files | {MANIFEST: "\n".join(files).encode()})
    warnings = _collect_warnings(challenge, learner)
    if shared_files := list_shared_files(full_suite, files):
        warnings.append(
            f"The handout has all of {', '.join(shared_files)}, which a file with hidden tests "
            "reads. Move any hidden values to a file that only hidden tests name."
        )
    if omitted_count := len(full_suite.visible.cases) - len(suite.cases):
        warnings.append(
            f"The handout omits {format_count(omitted_count, 'visible test')} of a function that "
            "also has hidden parameters. Move those to a function of their own."
        )
    return Handout(
        replace(handout, directory=output_directory.resolve()), warnings, len(suite.cases)
    )


def _get_data_modules(challenge: Challenge) -> dict[str, bytes]:
    paths = (file.path for file in challenge.data_files if not file.hidden)
    return {path: challenge.files[path] for path in paths if path in challenge.files}


def _build_files(grader: Grader, suite: Suite) -> dict[str, bytes]:
    challenge = suite.challenge
    runner = grader.get_runner(challenge)
    files = build_spec_files(runner, suite) | freeze_mistakes(runner, suite)
    test_files = build_test_files(runner, suite)
    if problems := list(find_copied_solutions(runner, test_files | _get_data_modules(challenge))):
        raise SpecError(problems)
    files |= build_fixtures(challenge, suite.cases) | test_files
    files |= build_handout_files(challenge, grader)
    if statement := files.get("lesson.md"):
        files["lesson.md"] = substitute_parameters(statement.decode(), suite.parameters).encode()
    file = challenge.starter_file
    if file and (message := _describe_revealed_solution(grader, challenge, file)):
        raise SpecError([runner.build_problem(file, 1, message)])
    if (suffix := Path(get_starter_name(challenge)).suffix) == ".ipynb" or file:
        files[f"starter{suffix}"] = build_starter(challenge, suite.parameters)
    return files


def _describe_revealed_solution(grader: Grader, challenge: Challenge, starter_file: str) -> str:
    result = grade_sample_files(grader, challenge, [starter_file])[starter_file]
    if result.cases and result.status == "passed":
        return "the starter passes every case, so the handout would reveal the solution"
    is_derived = not (challenge.directory / starter_file).exists()
    for question in result.questions if is_derived else ():
        if question.max_score and question.score == question.max_score:
            return f"the starter passes {question.id}; mark its solution in the reference"
    return ""


def _find_reference_failure(grader: Grader, suite: Suite, handout: Challenge) -> str:
    """Grade the reference against `handout`, if that has code which may need an omitted file."""
    file = suite.challenge.reference_file
    has_tests = any(case.type in ("test", "pytest") for case in suite.cases)
    if not file or not (has_tests or "fixtures.py" in handout.files):
        return ""
    submission = build_sample_submission(suite.challenge, file)
    failures = (
        f"the reference fails {case.name!r} there, perhaps because its code needs a private file. "
        f"{case.message}"
        for case in grader.grade_submission(handout, submission).cases
        if case.verdict != "passed"
    )
    return next(failures, "")


def _check_replaceable(output_directory: Path) -> None:
    if output_directory.is_file():
        raise InputError(
            f"{output_directory} is a file. Choose a new or empty directory for the handout."
        )
    manifest = output_directory / MANIFEST
    published_names = {
        MANIFEST,
        *(manifest.read_text("utf-8").split("\n") if manifest.is_file() else ()),
    }
    for path in output_directory.rglob("*"):
        if (
            not path.is_dir()
            and (name := path.relative_to(output_directory).as_posix()) not in published_names
        ):
            raise InputError(
                f"{output_directory} contains {name}, which is not part of an earlier handout. "
                "Choose a new or empty directory."
            )


def _collect_warnings(challenge: Challenge, learner: str) -> list[str]:
    pairs = zip(challenge.spec.cases, challenge.settings, strict=True)
    visible = [(case, settings) for case, settings in pairs if not case.hidden]
    warnings = [
        warning
        for warning in (describe_unedited_files(challenge), get_seed_warning(challenge))
        if warning
    ]
    warnings += find_data_warnings(challenge.files)
    if any(settings.relative for _, settings in visible):
        warnings.append("The relative time limit needs the reference, so the handout has none.")
    if challenge.spec.parameters and not learner:
        warnings.append("The handout has sample parameters. Use --learner ID for a learner's own.")
    if challenge.spec.per_learner and not learner and any(case.generate for case, _ in visible):
        warnings.append("The handout has one draw of the generated cases, not each learner's own.")
    return warnings
