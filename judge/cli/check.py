"""`judge check`. The sandbox starts before the other modules are imported."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from judge.cli.options import CHALLENGE, image_option, sandbox_option
from judge.errors import SandboxError
from judge.grading.grader import Grader
from judge.results import Result
from judge.submission.program import Submission

EXIT_CODES = {"passed": 0, "failed": 1, "missing": 1, "ungraded": 3}


@click.command("check")
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "-c",
    "--challenge",
    "challenge_name",
    metavar="CHALLENGE",
    type=CHALLENGE,
    help="A name or a directory.  [default: detected from FILE]",
)
@sandbox_option
@image_option
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json", "junit"]),
    default="text",
    show_default=True,
)
@click.option("--watch", is_flag=True, help="Check again at each save, until Ctrl+C.")
def run_command(
    file: Path,
    challenge_name: str | None,
    sandbox: str,
    image: str | None,
    output_format: str,
    watch: bool,
) -> None:
    """Check FILE, a .py file, a notebook or a directory, and say what to do next."""
    with _open_grader(sandbox, image) as grader:
        grader.warm_up()

        from judge.services import check

        submission, challenges = check.prepare_check(file, challenge_name)

        def check_and_print(submission: Submission) -> list[Result]:
            """Text is printed before the repair search; a document has to wait for it."""
            results = check.check_submission(grader, challenges, submission)
            if is_text := output_format == "text":
                print_results(results, output_format, grader.backend_name, clear_screen=watch)
            explained_results = check.explain_results(grader, challenges, submission, results)
            if not is_text or (watch and sys.stdout.isatty() and explained_results != results):
                print_results(explained_results, output_format, grader.backend_name, watch)
            else:
                _print_explanations(results, explained_results)
            return explained_results

        results = check_and_print(submission)
        if (
            _get_exit_code(results)
            and not challenge_name
            and (suggestion := check.suggest_challenge(submission, challenges))
        ):
            click.echo(
                f"\nThe file was checked as {challenges[0].name} because of its name.\n"
                f"If it answers {suggestion.name}, add: -c {suggestion.name}",
                err=True,
            )
        if watch:
            from judge.cli.watch import watch_submission

            check.warm_up_diagnosis(grader, challenges, submission.learner)
            for saved_submission in watch_submission(file, submission):
                results = check_and_print(saved_submission)
    sys.exit(_get_exit_code(results))


@contextmanager
def _open_grader(sandbox: str, image: str | None) -> Iterator[Grader]:
    """If `auto` finds no sandbox, fall back to unconfined execution with the user's consent."""
    with Grader(sandbox, jobs=1, image=image) as grader:
        try:
            grader.warm_up()
            import judge.services.check  # noqa: F401 - loads while the sandbox starts

            grader.backend_name  # noqa: B018 - raises if no sandbox works
        except SandboxError as error:
            if sandbox != "auto" or image:
                raise
            from judge.cli.unconfined import require_consent

            require_consent(error)
        else:
            yield grader
            return
    with Grader("none", jobs=1) as grader:
        yield grader


def _get_exit_code(results: list[Result]) -> int:
    return max(EXIT_CODES[result.status] for result in results)


def print_results(
    results: list[Result], output_format: str, backend_name: str, clear_screen: bool
) -> None:
    if output_format == "json":
        from judge.reports import json_report

        click.echo(json_report.render_json(backend_name, results))
    elif output_format == "junit":
        from judge.reports import junit

        click.echo(junit.render_junit(results))
    else:
        from judge.reports import terminal

        text = "\n\n".join(terminal.render_result(result, _get_width()) for result in results)
        if clear_screen and sys.stdout.isatty():
            text = terminal.fit_to_screen(text, shutil.get_terminal_size().lines)
            click.clear()
        _print_text(text)


def _print_explanations(results: list[Result], explained_results: list[Result]) -> None:
    from judge.reports import terminal

    for result, explained_result in zip(results, explained_results, strict=True):
        if text := terminal.render_explanation(result, explained_result, _get_width()):
            _print_text(f"\n{result.challenge}\n{text}" if len(results) > 1 else f"\n{text}")


def _get_width() -> int:
    return min(shutil.get_terminal_size().columns, 100) if sys.stdout.isatty() else 80


def _print_text(text: str) -> None:
    click.echo(text, color=False if os.environ.get("NO_COLOR") else None)
