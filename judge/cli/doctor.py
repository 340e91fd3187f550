"""`judge doctor`: test each sandbox backend, and explain how to fix those that fail."""

import sys

import click

from judge.cli.options import image_option
from judge.errors import SandboxError
from judge.grading.grader import Grader
from judge.grading.selftest import run_self_test
from judge.text import escape_control_characters

_UNSAFE_WARNING = "Do not grade other people's code with it on this machine."


@click.command("doctor")
@image_option
def run_command(image: str | None) -> None:
    """Run a known program and the key guards through each sandbox."""
    backend_names = ["docker"] if image else ["docker", "native", "none"]
    working_backends = [
        backend_name
        for backend_name in backend_names
        if _test_backend(backend_name, image) and backend_name != "none"
    ]
    if not working_backends:
        click.echo("\nNo sandbox here can confine other people's code. Fix one as shown above.")
        sys.exit(SandboxError.exit_code)
    click.echo(f"\nReady to grade, with --sandbox {' or '.join(working_backends)}.")


def _test_backend(backend_name: str, image: str | None) -> bool:
    try:
        with Grader(backend_name, jobs=1, image=image) as grader:
            checks = dict(run_self_test(grader))
    except SandboxError as error:
        click.secho(f"{backend_name}: not available", fg="yellow", bold=True)
        click.echo(f"  {escape_control_characters(str(error))}")
        return False
    is_working = all(checks.values())
    state = "works, and confines nothing" if backend_name == "none" else "works"
    heading = f"{backend_name}: {state if is_working else 'FAULTY. ' + _UNSAFE_WARNING}"
    click.secho(heading, fg="green" if is_working else "red", bold=True)
    for description, has_passed in checks.items():
        click.echo(f"  {'ok    ' if has_passed else 'FAILED'} {description}")
    return is_working
