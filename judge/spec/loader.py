"""Load and validate a challenge directory."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from judge.errors import InputError, Problem, SpecError
from judge.spec.data_directory import DataIndex, iter_file_names, iter_source_names
from judge.spec.model import SPEC_FILE, Challenge, Spec
from judge.spec.settings import resolve_settings
from judge.spec.solution_markers import derive_starter
from judge.spec.strict_yaml import convert_node
from judge.spec.validation import SpecValidator, find_syntax_problems
from judge.spec.yaml_tree import MAX_BYTES, Node, parse_yaml
from judge.text import decode_text, escape_control_characters

MAX_DIRECTORY_BYTES = 64 * 2**20
MAX_FILES = 1000


def load_challenge(directory: Path | str) -> Challenge:
    directory = Path(directory)
    if not (directory / SPEC_FILE).is_file():
        raise InputError(f"{directory} is not a challenge: it has no {SPEC_FILE}.")
    files = _read_files(directory, [SPEC_FILE])
    try:
        root, spec = _parse_spec(files)
    except SpecError:
        # Data files are unknown without a spec, so read only the code and report all problems.
        code_files = (name for name in iter_file_names(directory) if name.endswith(".py"))
        return build_challenge(directory.resolve(), files | _read_files(directory, code_files))
    files = _read_files(directory, iter_source_names(directory, spec))
    return _build_challenge(directory.resolve(), files, root, spec)


def build_challenge(directory: Path, files: dict[str, bytes]) -> Challenge:
    """Validate `files` and build a Challenge located at `directory`.

    Only data files are looked up in `directory`; one that is absent there may be in `files`.
    """
    try:
        root, spec = _parse_spec(files)
    except SpecError as error:
        raise _build_error(directory, [*find_syntax_problems(files), *error.problems]) from None
    return _build_challenge(directory, files, root, spec)


def _parse_spec(files: dict[str, bytes]) -> tuple[Node, Spec]:
    root = parse_yaml(files[SPEC_FILE], SPEC_FILE)
    return root, convert_node(root, SPEC_FILE, Spec)


def _build_challenge(directory: Path, files: dict[str, bytes], root: Node, spec: Spec) -> Challenge:
    data_index = DataIndex(directory, spec, files)
    spec_problems = (*SpecValidator(spec, files).find_problems(), *data_index.find_problems())
    if problems := [
        *find_syntax_problems(files),
        *(
            Problem(SPEC_FILE, root.find_line(*path), escape_control_characters(message))
            for path, message in spec_problems
        ),
    ]:
        raise _build_error(directory, problems)
    try:
        files = files | derive_starter(files)
    except SpecError as error:
        raise _build_error(directory, list(error.problems)) from None
    data_files = data_index.build_data_files()
    digest = hashlib.sha256()
    for name, data in sorted(files.items()):
        digest.update(f"{name!a}{len(data)}:".encode() + data)
    for data_file in data_files:
        digest.update(f"{data_file.path!a}:{data_file.digest}".encode())
    return Challenge(
        name=spec.name or directory.name,
        directory=directory,
        spec=spec,
        settings=tuple(resolve_settings(spec, case) for case in spec.cases),
        case_lines=tuple(root.find_line("cases", index) for index in range(len(spec.cases))),
        files=files,
        digest=digest.hexdigest(),
        data_files=data_files,
    )


def _build_error(directory: Path, problems: list[Problem]) -> SpecError:
    return SpecError(
        problem._replace(file=format_display_path(directory, problem.file)) for problem in problems
    )


def format_display_path(directory: Path, name: str) -> str:
    """Return `directory / name`, relative to the working directory if it is inside it."""
    path, working_directory = directory / name, Path.cwd()
    return str(
        path.relative_to(working_directory) if path.is_relative_to(working_directory) else path
    )


def _read_files(directory: Path, names: Iterable[str]) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    remaining_bytes = MAX_DIRECTORY_BYTES
    for name in names:
        path = directory / name
        remaining_bytes -= path.stat().st_size
        if remaining_bytes < 0 or len(files) == MAX_FILES:
            limit = f"{MAX_DIRECTORY_BYTES // 2**20} MB and {MAX_FILES:,} files"
            message = f"a challenge may contain at most {limit}, besides those listed in 'data'"
            raise SpecError([Problem(str(path), 1, message)])
        data = path.read_bytes()
        # Normalize text files to UTF-8 with \n line endings, so that digests are the
        # same on every system.
        if path.suffix in (".py", ".yaml", ".md", ".ipynb") and len(data) <= MAX_BYTES:
            data = decode_text(data).encode()
        files[name] = data
    return files
