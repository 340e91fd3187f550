"""A user's consent to run their own code unconfined on a machine where no sandbox works.

Only `judge check` consults it. Commands that run other people's code must not.
"""

import os
import sys
from pathlib import Path

import click

from judge.cache import get_config_directory
from judge.errors import InputError, SandboxError
from judge.files import write_atomically

CONSENT_VARIABLE = "JUDGE_ALLOW_UNCONFINED"
PROMPT = (
    "Let 'judge check' run code with no sandbox, now and whenever none works?\n"
    "Say yes only if you check nothing but your own code."
)


def require_consent(sandbox_error: SandboxError) -> None:
    """Raise SandboxError unless the environment, the saved answer or a prompt says yes."""
    path = _get_consent_path()
    if setting := os.environ.get(CONSENT_VARIABLE):
        source, is_allowed = CONSENT_VARIABLE, _parse_consent(setting, CONSENT_VARIABLE)
    elif os.path.isfile(path):
        saved_answer = path.read_text("utf-8-sig", errors="replace")
        source, is_allowed = str(path), _parse_consent(saved_answer, str(path))
    else:
        source, is_allowed = "your answer", _prompt_for_consent(sandbox_error, path)
    if not is_allowed:
        raise SandboxError(
            f"{sandbox_error}\n"
            f"To check your own code with no sandbox, set {CONSENT_VARIABLE}=1, or run "
            f"'judge check' once in a terminal and answer yes.\n"
            f"The answer is saved in {path}; delete that file to be asked again."
        )
    click.echo(f"No sandbox works here. Running unconfined, as allowed by {source}.", err=True)


def _get_consent_path() -> Path:
    return get_config_directory() / "allow-unconfined"


def _parse_consent(text: str, source: str) -> bool:
    try:
        return bool(click.BOOL(text.strip()))
    except click.BadParameter:
        raise InputError(f"{source} must be yes, no, 1 or 0, not {text[:40]!r}.") from None


def _prompt_for_consent(sandbox_error: SandboxError, path: Path) -> bool:
    """Ask at a terminal and save the answer in `path`. Without a terminal, return False."""
    if not all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr)):
        return False
    click.echo(str(sandbox_error), err=True)
    try:
        is_allowed = click.confirm(PROMPT, err=True)
    except click.Abort as abort:
        if isinstance(abort.__context__, EOFError):  # Windows reports NUL as a terminal
            return False
        raise
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, b"yes\n" if is_allowed else b"no\n")
    except OSError as error:
        click.echo(f"Cannot save the answer in {path}: {error.strerror}.", err=True)
    if not is_allowed:
        raise SandboxError(f"Nothing was run. To be asked again, delete {path}.")
    return True
