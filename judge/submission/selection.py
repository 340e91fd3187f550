"""Select the submitted file to grade for a challenge, and build a program from it."""

import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from judge.errors import SpecError
from judge.spec.catalog import find_challenges_for_files
from judge.spec.model import Challenge
from judge.spec.solution_markers import OPTIONAL_JUDGE_IMPORT
from judge.submission import limits
from judge.submission.collect import has_oversize_code, unpack_submission
from judge.submission.file_names import get_base_name, is_code, is_name_variant, is_zip
from judge.submission.helper_modules import find_helpers
from judge.submission.program import (
    MissingSubmissionError,
    Program,
    SourceFile,
    Submission,
    UnusableSubmissionError,
)
from judge.submission.source import read_source_file

_DEFINITION = re.compile(
    r"^(?:(?:def|class|async def)[ \t]++(\w++)|(\w++)[ \t]*+=[ \t]*+lambda\b)", re.MULTILINE
)
_ASSIGNED_NAME = re.compile(r"\b(\w++)[ \t]*+[=,]")
_IMPORTED_MODULE = re.compile(r"^[ \t]*+(?:from|import)[ \t]++(\w++)", re.MULTILINE)
# High enough to distinguish mse from rmse, and low enough to match a typo.
_MIN_NAME_SIMILARITY = 0.88
SEVERAL_CANDIDATES = "Several files could be the solution"


class _SourceFileCache:
    """A submission's files, each read as code at most once."""

    def __init__(self, submission: Submission, requires_code: bool = True) -> None:
        self._requires_code = requires_code
        self.contents = submission.files
        self.budget = limits.ParseBudget()
        self._source_files: dict[str, SourceFile | UnusableSubmissionError] = {}

    def _read_cached(self, path: str) -> SourceFile | UnusableSubmissionError:
        if path not in self._source_files:
            try:
                self._source_files[path] = read_source_file(
                    path, self.contents[path], self.budget, self._requires_code
                )
            except UnusableSubmissionError as error:
                self.budget.consume()  # raises if the budget is exhausted
                self._source_files[path] = error
        return self._source_files[path]

    def get_source_file(self, path: str) -> SourceFile:
        if isinstance(source_file := self._read_cached(path), UnusableSubmissionError):
            raise source_file
        return source_file

    def get_text(self, path: str) -> str:
        """Return the Python source of `path`, or an empty string if it is unusable."""
        return (
            ""
            if isinstance(source_file := self._read_cached(path), UnusableSubmissionError)
            else source_file.text
        )

    def get_defined_names(self, path: str) -> set[str]:
        return {
            definition_name or lambda_name
            for definition_name, lambda_name in _DEFINITION.findall(self.get_text(path))
        }


def get_function_names(challenge: Challenge) -> list[str]:
    names = (settings.function for settings in challenge.settings)
    return list(dict.fromkeys(filter(None, names)))


def build_program(submission: Submission, challenge: Challenge) -> Program:
    """Build the program, or raise MissingSubmissionError or UnusableSubmissionError.

    `submission.notes` are included in the program's notes or in the error message.
    """
    expected_name = challenge.spec.file
    path = submission.main_file or (
        expected_name if submission.files.keys() == {expected_name} else ""
    )
    if not path:
        submission = unpack_submission(submission)
    files = _SourceFileCache(submission, requires_code=bool(challenge.spec.cases))
    notes = list(submission.notes)
    try:
        path = path or _select_main_file(files, challenge, notes)
        source_file = files.get_source_file(path)
        helpers: dict[str, str] = {}
        if len(files.contents) > 1 or source_file.includes:
            read_sibling, directory = (
                partial(_read_sibling, get_data_modules(challenge, path) | files.contents, path),
                posixpath.dirname(path),
            )
            source_file, helpers, helper_notes = find_helpers(
                source_file, read_sibling, files.budget, directory
            )
            notes += limits.truncate_notes(helper_notes)
    except (MissingSubmissionError, UnusableSubmissionError) as error:
        if isinstance(error, MissingSubmissionError) and has_oversize_code(submission):
            raise UnusableSubmissionError(" ".join(notes)) from None
        raise type(error)(" ".join([str(error), *notes])) from None
    program = Program(
        path,
        source_file.cells,
        source_file.is_notebook,
        helpers,
        (*notes, *source_file.notes),
        document=source_file.document,
    )
    if any(question.rules for question in challenge.spec.questions.values()):
        from judge.submission.questions import assign_cell_questions

        return assign_cell_questions(program, challenge)
    return program


def get_data_modules(challenge: Challenge, main_file: str = "") -> dict[str, bytes]:
    """Return the visible data files that are modules, by their path beside `main_file`."""
    directory = main_file.removesuffix(get_base_name(main_file))
    return {
        directory + file.path: challenge.files[file.path]
        for file in challenge.data_files
        if file.path.endswith(".py") and file.path in challenge.files
        if not (file.hidden or file.is_replacement)
    }


def find_answered_challenges(
    submission: Submission, challenges: Iterable[Challenge]
) -> list[Challenge]:
    """Return the challenges matched by file name or, if there are none, by function name."""
    challenges = list(challenges)
    submission = submission if submission.main_file else unpack_submission(submission)
    paths = [submission.main_file] if submission.main_file else list(submission.files)
    named_challenges = [
        challenge
        for challenge in challenges
        if any(is_name_variant(path, challenge.spec.file) for path in paths)
    ]
    return named_challenges or find_defined_challenges(submission, challenges)


def find_defined_challenges(submission: Submission, challenges: list[Challenge]) -> list[Challenge]:
    """Return the challenges with all functions defined or, if there are none, with any."""
    files = _SourceFileCache(submission)
    defined_names: set[str] = set()
    with suppress(UnusableSubmissionError):
        for path in (
            [submission.main_file] if submission.main_file else filter(is_code, files.contents)
        ):
            defined_names |= files.get_defined_names(path)
    fully_defined = [
        challenge
        for challenge in challenges
        if (function_names := get_function_names(challenge))
        and defined_names.issuperset(function_names)
    ]
    return fully_defined or [
        challenge
        for challenge in challenges
        if defined_names.intersection(get_function_names(challenge))
    ]


def _select_main_file(files: _SourceFileCache, challenge: Challenge, notes: list[str]) -> str:
    expected_name, function_names = challenge.spec.file, get_function_names(challenge)
    exact_paths = [path for path in files.contents if get_base_name(path) == expected_name]
    variant_paths = [path for path in files.contents if is_name_variant(path, expected_name)]
    # Notepad saves residuals.txt; residuals.md and residuals.csv are not code.
    variant_code_paths = [
        path for path in variant_paths if is_code(path) or path.lower().endswith(".txt")
    ]
    code_paths = [path for path in files.contents if is_code(path)]

    starter_tokens = _read_starter_tokens(challenge)
    has_only_calls = bool(function_names) and all(
        settings.type == "call" for settings in challenge.settings
    )

    def is_attempted(path: str) -> bool:
        """Exclude an unmodified starter, so that a sibling notebook is selected instead."""
        text = files.get_text(path)
        if _split_tokens(text) == starter_tokens:
            return False
        return any(name in text for name in function_names) if has_only_calls else bool(text)

    candidates = (
        list(filter(is_attempted, exact_paths))
        or list(filter(is_attempted, variant_code_paths))
        or _select_by_definition_count(
            files, list(filter(is_attempted, code_paths)), function_names
        )
        or (not has_only_calls and _select_by_content(files, code_paths, challenge))
        or exact_paths
        or variant_code_paths
        or [path for path in code_paths if _has_misspelled_definition(files, path, challenge)]
        or variant_paths[:1]
        or _find_sole_unusable_file(files, code_paths, challenge)
    )
    if not candidates:
        alternative = f" or defines {' or '.join(function_names)}" if function_names else ""
        raise MissingSubmissionError(f"No file is named {expected_name}{alternative}.")
    path = min(candidates, key=lambda path: (len(path), path))
    if any(files.get_text(other_path) != files.get_text(path) for other_path in candidates):
        raise UnusableSubmissionError(
            f"{SEVERAL_CANDIDATES}: {_format_paths(candidates)}. "
            f"Submit just one, named {expected_name}."
        )
    if get_base_name(path) != expected_name and files.get_text(path):
        notes.append(f"{path} was graded instead of {expected_name}.")
    # A byte search first avoids parsing every file for every challenge.
    competing_paths = [
        other_path
        for other_path in code_paths
        if other_path != path and _has_definition_bytes(files.contents[other_path], function_names)
    ]
    ungraded_paths = {
        *variant_code_paths,
        *_select_by_definition_count(files, competing_paths, function_names),
    }.difference(candidates)
    if ungraded_paths:
        notes.append(f"Only {path} was graded, not {_format_paths(list(ungraded_paths))}.")
    return path


def _read_starter_tokens(challenge: Challenge) -> list[str]:
    if not (starter_file := challenge.starter_file):
        return []
    starter = Submission("", {starter_file: challenge.files[starter_file]})
    return _split_tokens(_SourceFileCache(starter).get_text(starter_file))


def _split_tokens(source: str) -> list[str]:
    """Split `source` at whitespace, ignoring the site's change to a starter's import."""
    return source.replace(OPTIONAL_JUDGE_IMPORT, "import judge").split()


def _select_by_content(
    files: _SourceFileCache, code_paths: list[str], challenge: Challenge
) -> list[str]:
    """Rank files by the variables that they assign, then by having the expected suffix.

    A module that another file imports is a helper, and an unmodified starter is no attempt.
    """
    variables = {case.variable for case in challenge.spec.cases if case.variable}
    texts = {path: files.get_text(path) for path in code_paths}
    imported_names = {name for text in texts.values() for name in _IMPORTED_MODULE.findall(text)}
    starter_tokens = _read_starter_tokens(challenge)
    is_notebook_expected = challenge.spec.file.endswith(".ipynb")
    ranks = {
        path: (
            len(variables.intersection(_ASSIGNED_NAME.findall(text))),
            path.lower().endswith(".ipynb") == is_notebook_expected,
        )
        for path, text in texts.items()
        if len(texts) == 1
        or (
            text.split() not in ([], starter_tokens)
            and get_base_name(path).removesuffix(".py") not in imported_names
        )
        if not _is_named_for_other_challenge(path, challenge)
    }
    best_rank = max(ranks.values(), default=None)
    return [path for path, rank in ranks.items() if rank == best_rank]


def _has_definition_bytes(data: bytes, function_names: list[str]) -> bool:
    return any(f"def {function_name}(".encode() in data for function_name in function_names)


def _select_by_definition_count(
    files: _SourceFileCache, paths: list[str], function_names: list[str]
) -> list[str]:
    counts = {
        path: len(files.get_defined_names(path).intersection(function_names)) for path in paths
    }
    max_count = max(counts.values(), default=0)
    return [path for path in paths if max_count and counts[path] == max_count]


def _has_misspelled_definition(files: _SourceFileCache, path: str, challenge: Challenge) -> bool:
    from difflib import get_close_matches

    def normalize_name(name: str) -> str:
        return name.lower().replace("_", "")[:100]

    names = [normalize_name(name) for name in sorted(files.get_defined_names(path))[:200]]
    expected_names = map(normalize_name, get_function_names(challenge))
    has_close_match = any(
        get_close_matches(function_name, names, 1, _MIN_NAME_SIMILARITY)
        for function_name in expected_names
    )
    return has_close_match and not _is_named_for_other_challenge(path, challenge)


def _find_sole_unusable_file(
    files: _SourceFileCache, code_paths: list[str], challenge: Challenge
) -> list[str]:
    """Return the only file if it defines nothing, so the result is `failed`, not `missing`."""
    paths = code_paths or list(files.contents)
    if (
        len(paths) != 1
        or files.get_defined_names(paths[0])
        or _is_named_for_other_challenge(paths[0], challenge)
    ):
        return []
    return paths if code_paths or is_zip(paths[0]) or not files.get_text(paths[0]) else []


def _is_named_for_other_challenge(path: str, challenge: Challenge) -> bool:
    try:
        return any(
            other_challenge.name != challenge.name
            for other_challenge in find_challenges_for_files([get_base_name(path)])
        )
    except SpecError:  # the file name matches a challenge with an invalid spec
        return True


def _read_sibling(files: dict[str, bytes], main_file: str, name: str) -> bytes | None:
    """Return a helper module's bytes. An LMS may have renamed it, as in helper-1.py."""
    path = posixpath.normpath(main_file.removesuffix(get_base_name(main_file)) + name)
    if path in files:
        return files[path]
    directory, stem = (
        path.removesuffix(get_base_name(path)),
        get_base_name(name).rpartition(".")[0].lower(),
    )
    renamed_paths = [
        other_path
        for other_path in files
        if stem in other_path.lower()
        and other_path == directory + get_base_name(other_path)
        and other_path != main_file
        if is_code(other_path) and is_name_variant(other_path, get_base_name(name))
    ]
    return files[renamed_paths[0]] if len(renamed_paths) == 1 else None


def _format_paths(paths: list[str]) -> str:
    suffix = f" and {len(paths) - 5} more" if len(paths) > 5 else ""
    return ", ".join(sorted(paths)[:5]) + suffix
