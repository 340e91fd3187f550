"""A challenge's statement, starter and data files, with the signed-in user's parameter values."""

import io
import re
import zipfile
from typing import Any

from flask import g

from judge.authoring import starters
from judge.comparison.display import format_value
from judge.spec.model import Challenge
from judge.spec.parameters import draw_parameters, substitute_parameters
from judge.spec.solution_markers import OPTIONAL_JUDGE_IMPORT, clean_notebook, encode_notebook

MAX_ARCHIVE_BYTES = 50_000_000  # of data files; the archive is built in memory
_JUDGE_IMPORT = re.compile(r"^import judge(?=[ \t]*(?:#|$))", re.MULTILINE)


def get_submitter_id() -> str:
    """Return the id that seeds the user's own inputs, in runs and in attempts alike."""
    if g.user.is_staff:
        return str(g.account.id)
    return str(g.assignment.definition.get_submitter_ids(g.account.id)[0])


def personalize_text(text: str, challenge: Challenge) -> str:
    return substitute_parameters(text, _draw_parameters(challenge))


def is_notebook(challenge: Challenge) -> bool:
    """The editor cannot hold a notebook's written answers and figures, so one is uploaded."""
    return starters.get_starter_name(challenge).endswith(".ipynb")


def get_starter_name(challenge: Challenge) -> str | None:
    """None without a starter: a generated stub would be derived from the hidden cases too."""
    return starters.get_starter_name(challenge) if challenge.starter_file else None


def read_starter(challenge: Challenge) -> bytes:
    if not challenge.starter_file:
        return b""
    starter = starters.build_starter(challenge, _draw_parameters(challenge))
    if not is_notebook(challenge):
        return starter
    notebook = clean_notebook(starter)
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            cell["source"] = _JUDGE_IMPORT.sub(OPTIONAL_JUDGE_IMPORT, cell["source"])
    return encode_notebook(notebook)


def list_data_paths(challenge: Challenge) -> list[str]:
    """Return the data files that visible cases can read."""
    return [file.path for file in challenge.data_files if not (file.hidden or file.is_replacement)]


def read_data_file(challenge: Challenge, path: str) -> bytes:
    return challenge.files.get(path) or (challenge.directory / path).read_bytes()


def has_archive(challenge: Challenge) -> bool:
    paths = set(list_data_paths(challenge))
    total_bytes = sum(file.size for file in challenge.data_files if file.path in paths)
    return bool(paths) and total_bytes <= MAX_ARCHIVE_BYTES


def build_archive(challenge: Challenge) -> bytes:
    """Zip the starter and the visible data files, at the paths that the code expects."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        if starter_name := get_starter_name(challenge):
            archive.writestr(starter_name, read_starter(challenge))
        for path in list_data_paths(challenge):
            archive.writestr(path, read_data_file(challenge, path))
    return buffer.getvalue()


def format_parameters(challenge: Challenge) -> dict[str, str]:
    return {name: format_value(value) for name, value in _draw_parameters(challenge).items()}


def _draw_parameters(challenge: Challenge) -> dict[str, Any]:
    return draw_parameters(challenge, get_submitter_id())
