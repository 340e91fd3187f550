"""Grade a challenge's sample solutions in the same way as submissions."""

import ast
from collections.abc import Iterator
from pathlib import PurePosixPath

from judge.authoring.findings import VerificationFinding
from judge.comparison.display import format_count
from judge.errors import SandboxError
from judge.grading.grader import Grader
from judge.results import Result
from judge.spec.loader import format_display_path
from judge.spec.model import Challenge
from judge.spec.notebook_source import get_python_source
from judge.spec.python_source import find_defined_names, parse_module
from judge.submission.notebooks import read_notebook_cells
from judge.submission.program import Submission


def build_sample_submission(challenge: Challenge, file: str) -> Submission:
    """The reference is submitted with the private modules that it can import."""
    name = challenge.spec.file
    excluded_paths = {
        name,
        file,
        challenge.starter_file,
        *(entry.path for entry in challenge.data_files),
    }
    modules = {
        path: content
        for path, content in challenge.files.items()
        if file == challenge.reference_file and path not in excluded_paths
        if path.endswith(".py") and "/" not in path
    }
    return Submission("", modules | {name: challenge.files[file]}, main_file=name)


def grade_sample_files(grader: Grader, challenge: Challenge, files: list[str]) -> dict[str, Result]:
    submissions = {file: build_sample_submission(challenge, file) for file in files}
    graded = grader.grade_all((challenge, submission) for submission in submissions.values())
    results = {id(submission): result for _, submission, result in graded}
    for result in results.values():
        if result.status == "ungraded":
            raise SandboxError(result.notes[-1])
    return {file: results[id(submission)] for file, submission in submissions.items()}


def check_samples(grader: Grader, challenge: Challenge) -> Iterator[VerificationFinding]:
    accepted, mistakes = (
        [
            file
            for file in challenge.files
            if file.startswith(prefix) and file.endswith((".py", ".ipynb"))
        ]
        for prefix in ("accepted/", "mistakes/")
    )
    starter_files = [challenge.starter_file] if challenge.starter_file else []
    results = grade_sample_files(grader, challenge, [*accepted, *mistakes, *starter_files])
    mistake_results = {file: results[file] for file in mistakes}
    groups = [
        (
            f"{format_count(len(accepted), 'accepted solution')} passed.",
            {file: _describe_first_failure(results[file]) for file in accepted},
        ),
        (
            f"{format_count(len(mistakes), 'mistake')} failed and can be diagnosed.",
            {
                file: _describe_mistake_problem(challenge, file, mistake_results)
                for file in mistakes
            },
        ),
        (
            "The starter fails.",
            {file: _describe_unexpected_pass(results[file]) for file in starter_files},
        ),
    ]
    for summary, problems in groups:
        for file, problem in problems.items():
            if problem:
                yield VerificationFinding(
                    "failed", f"{format_display_path(challenge.directory, file)} {problem}"
                )
        if problems and not any(problems.values()):
            yield VerificationFinding("ok", summary)
    for file in starter_files:
        result = results[file]
        if missing_functions := sorted(_find_missing_functions(challenge, file)):
            yield VerificationFinding(
                "warning", f"{file} does not define {', '.join(missing_functions)}."
            )
        if result.score and result.status == "failed":
            points = f"{result.score:g} of {result.max_score:g} points"
            yield VerificationFinding("warning", f"The starter earns {points} unmodified.")


def _get_functions(challenge: Challenge) -> set[str]:
    return {settings.function for settings in challenge.settings} - {""}


def _find_missing_functions(challenge: Challenge, file: str) -> set[str]:
    try:
        names = find_defined_names(get_python_source(challenge.files, file))
    except SyntaxError:  # a derived starter may be incomplete
        return set()
    return set() if "*" in names else _get_functions(challenge) - names


def _describe_first_failure(result: Result) -> str:
    failed_cases = (case for case in result.cases if case.verdict != "passed")
    ungraded_message = f"cannot be graded. {' '.join(result.notes)}" if not result.cases else ""
    return next((f"fails {case.name!r}. {case.message}" for case in failed_cases), ungraded_message)


def _describe_unexpected_pass(result: Result) -> str:
    return "passes every case." if result.status == "passed" else ""


def _describe_mistake_problem(challenge: Challenge, file: str, results: dict[str, Result]) -> str:
    result, source = results[file], challenge.files[file]
    if message := _describe_unexpected_pass(result):
        return f"{message} Add a case that it fails."
    if file.endswith(".ipynb"):
        cells = read_notebook_cells(file, source.decode()) if result.file else []
        if not cells or cells[0].type == "code":
            return "needs Markdown as its first cell: the diagnosis message shown to the learner."
    elif not ast.get_docstring(parse_module(source)):
        return "needs a docstring: it is the diagnosis message shown to the learner."
    functions = _get_functions(challenge)
    if functions and functions == _find_missing_functions(challenge, file):
        return f"does not define {min(functions)}."
    diagnosis_ids = [diagnosis.id for diagnosis in result.diagnoses]
    if PurePosixPath(file).stem in diagnosis_ids:
        return ""
    duplicates = [
        other_file
        for other_file, other_result in results.items()
        if other_file != file
        and (
            PurePosixPath(other_file).stem in diagnosis_ids
            or other_result.behaviour == result.behaviour
        )
    ]
    if duplicates:
        return f"is indistinguishable from {duplicates[0]}. Add a case on which they differ."
    return "is not recognised from its own results. They must be deterministic."
