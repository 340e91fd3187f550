"""`judge verify`."""

import click

from judge.authoring.findings import VerificationFinding
from judge.authoring.verify import verify_challenge
from judge.cli.options import CHALLENGE, image_option, jobs_option, sandbox_option
from judge.errors import InputError
from judge.grading.grader import Grader
from judge.spec.catalog import find_challenge, find_challenge_directories
from judge.text import escape_control_characters

_LEVEL_COLORS = {"ok": "green", "warning": "yellow", "failed": "red"}


@click.command("verify")
@click.argument("names", metavar="[CHALLENGE]...", type=CHALLENGE, nargs=-1)
@sandbox_option
@image_option
@jobs_option
def run_command(names: tuple[str, ...], sandbox: str, image: str | None, jobs: int | None) -> None:
    """Test challenges for defects: by default, all that `judge list` shows."""
    exit_codes = []
    with Grader(sandbox, jobs, image) as grader:
        for name in names or map(str, find_challenge_directories().values()):
            try:
                exit_codes.append(_verify_and_print(grader, name))
            except InputError as error:
                click.echo(escape_control_characters(str(error)), err=True)
                exit_codes.append(error.exit_code)
    if len(exit_codes) > 1:
        click.echo(f"{exit_codes.count(0)} of {len(exit_codes)} challenges are sound.")
    raise SystemExit(max(exit_codes, default=0))


def _verify_and_print(grader: Grader, name: str) -> int:
    challenge = find_challenge(name)
    click.secho(escape_control_characters(challenge.name), bold=True)
    has_failed = False
    for finding in verify_challenge(grader, challenge):
        has_failed |= finding.level == "failed"
        _print_finding(finding)
    return int(has_failed)


def _print_finding(finding: VerificationFinding) -> None:
    level = click.style(f"{finding.level:8}", fg=_LEVEL_COLORS[finding.level])
    click.echo(f"  {level}{escape_control_characters(finding.message)}")
    if finding.detail:  # not indented, so that its YAML can be pasted as it is
        click.echo(f"\n{escape_control_characters(finding.detail)}\n")
