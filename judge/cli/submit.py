"""`judge submit`."""

import os
import sys
from pathlib import Path

import click

from judge.cli.check import EXIT_CODES, print_results
from judge.errors import InputError, JudgeError
from judge.feedback.summary import format_headline
from judge.services import submit_client
from judge.services.submit_protocol import SubmissionReport
from judge.submission.collect import read_submission
from judge.text import escape_control_characters

TOKEN_VARIABLE = "JUDGE_TOKEN"
RESULT_TIMEOUT_SECONDS = 300


@click.command("submit")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--url",
    required=True,
    envvar="JUDGE_URL",
    show_envvar=True,
    help="The site, such as https://judge.example.edu.",
)
@click.option("--assignment", metavar="NAME", help="[default: detected from FILE]")
@click.option("-c", "--challenge", metavar="NAME", help="[default: detected from FILE]")
def run_command(file: Path, url: str, assignment: str | None, challenge: str | None) -> None:
    """Submit FILE, with the modules that it imports, and print the result and a receipt.

    The personal token, from the site's Token page, is read from JUDGE_TOKEN or a prompt, and is
    then saved for that site in a file that only you can read.
    """
    origin = submit_client.parse_origin(url)
    files = read_submission(file.resolve(), learner="").files
    saved_token = submit_client.read_saved_token(origin)
    token = os.environ.get(TOKEN_VARIABLE, "").strip() or saved_token or _prompt_for_token(origin)
    try:
        client = submit_client.SubmitClient(origin, token)
        report = client.submit_files(files, assignment, challenge)
    except submit_client.InvalidTokenError:
        if token == saved_token:
            submit_client.delete_saved_token(origin)
        raise
    except InputError:  # the site accepted the token, and rejected only the submission
        _remember_token(origin, token, saved_token)
        raise
    # The receipt is printed first, so that an interrupted wait cannot lose it.
    click.echo(escape_control_characters(_format_receipt(report, origin)))
    _remember_token(origin, token, saved_token)
    report = client.wait_for_result(report, RESULT_TIMEOUT_SECONDS)
    if not report.result or report.result.status == "ungraded":
        raise JudgeError(
            "The submission is stored but not graded yet. Its result will be on the site."
        )
    if report.held and report.result.status == "passed":  # the full text advises to submit it
        click.echo(f"{format_headline(report.result)}.")
    else:
        print_results([report.result], "text", backend_name="", clear_screen=False)
    if report.held:
        release_time = f"on {report.release}" if report.release else "later"
        click.echo(escape_control_characters(f"\nYour grade is released {release_time}."))
    sys.exit(EXIT_CODES[report.result.status])


def _prompt_for_token(origin: str) -> str:
    if not sys.stdin.isatty():
        raise InputError(f"Create a token at {origin}/token, and set {TOKEN_VARIABLE} to it.")
    return str(click.prompt(f"Your token, from {origin}/token", hide_input=True, err=True)).strip()


def _remember_token(origin: str, token: str, saved_token: str | None) -> None:
    try:
        if token != saved_token:
            submit_client.save_token(origin, token)
    except OSError as error:
        click.echo(f"The token was not saved: {error.strerror}.", err=True)


def _format_receipt(report: SubmissionReport, origin: str) -> str:
    target = " for ".join(filter(None, [report.challenge, report.assignment]))
    received = ", ".join(filter(None, [report.received, report.lateness]))
    remaining = "" if report.attempts_left is None else f" ({report.attempts_left} left)"
    return (
        f"Submitted {target} as {report.learner}: attempt {report.attempt_number}{remaining}.\n"
        f"Received {received}.\n"
        f"Receipt {report.receipt}: {origin}/receipt?code={report.receipt}\n"
    )
