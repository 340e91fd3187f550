"""Write the starter, the statement, the data and the visible tests for `judge start`."""

import io
import shutil
from pathlib import Path

from judge.authoring.starters import build_starter, get_starter_name
from judge.errors import InputError
from judge.grading.test_setup import find_test_files, read_handout_record
from judge.lessons.lesson import get_statement
from judge.spec.model import Challenge
from judge.spec.parameters import draw_parameters, substitute_parameters

POINTER_FILE = ".judge-challenge"  # contains the challenge's directory, for `judge.check`


def write_starter_files(
    challenge: Challenge, directory: Path, learner: str = ""
) -> dict[Path, bool]:
    """Map each path to whether it was created. An existing file is never overwritten."""
    name, parameters = get_starter_name(challenge), draw_parameters(challenge, learner)
    statement = substitute_parameters(get_statement(challenge), parameters)
    files: dict[str, bytes | Path] = {
        name: build_starter(challenge, parameters),
        f"{Path(name).stem}.md": statement.encode(),
    }
    for file in challenge.data_files:
        if not (file.hidden or file.is_replacement):
            files[file.path] = challenge.directory / file.path
    if read_handout_record(challenge):  # only a handout's test files have no hidden tests
        for case in challenge.spec.cases:
            paths = find_test_files(challenge, (case.pytest or "").partition("::")[0])
            files |= {path: challenge.files[path] for path in paths}
    created = {
        directory / path: _create_file(directory / path, content)
        for path, content in files.items()
        if content
    }
    if name.endswith(".ipynb"):
        _create_file(directory / POINTER_FILE, b"")
        with (directory / POINTER_FILE).open("a", encoding="utf-8") as pointer:
            pointer.write(f"{challenge.directory}\n")
    return created


def _create_file(path: Path, content: bytes | Path) -> bool:
    if path.exists():
        return False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with (
            content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as source,
            path.open("xb") as file,
        ):
            shutil.copyfileobj(source, file)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
    return True
