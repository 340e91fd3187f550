"""The entry point. Each command is the module of its name, imported only when it is run."""

import importlib
import io
import keyword
import os
import sys
from typing import Any

import click

from judge import __version__
from judge.errors import JudgeError

COMMANDS = {
    "list": "List the challenges, in teaching order.",
    "start": "Copy a challenge's starter and statement here.",
    "explain": "Read a lesson and follow its operations.",
    "check": "Check one submission.",
    "submit": "Submit a file to a class's site.",
    "grade": "Grade a class.",
    "override": "Set a score manually, with a reason.",
    "comment": "Leave a comment for a learner.",
    "history": "Show a grade's attempts, results and overrides.",
    "export": "Print a term's grades, and fill in an LMS sheet.",
    "serve": "Run the web app.",
    "backup": "Archive a course's gradebook and files.",
    "restore": "Restore a course from a backup.",
    "new": "Scaffold a challenge.",
    "import": "Convert another grader's assignments into challenges.",
    "verify": "Test challenges for defects.",
    "publish": "Write a handout or a Gradescope autograder.",
    "schema": "Print the JSON Schema of challenge.yaml.",
    "cluster": "Grade on several machines.",
    "doctor": "Test which sandboxes work here.",
}


def configure_output_encoding() -> None:
    """Write UTF-8 to files and pipes, as JSON and JUnit require, and escape unencodable text."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


class LazyCommandGroup(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        configure_output_encoding()
        return super().main(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = f"{cmd_name}_" if keyword.iskeyword(cmd_name) else cmd_name
        command: click.Command = importlib.import_module(f"judge.cli.{module}").run_command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise
        except (KeyboardInterrupt, click.Abort):
            message, exit_code = "Interrupted.", 130
        except JudgeError as error:
            message, exit_code = str(error), error.exit_code
        except OSError as error:
            message, exit_code = f"The judge cannot continue: {error}", 3
        except Exception as error:
            if os.environ.get("JUDGE_DEBUG"):
                raise
            message, exit_code = f"Internal error: {error!r}. JUDGE_DEBUG=1 shows the traceback.", 3
        from judge.text import escape_control_characters

        click.echo(escape_control_characters(message), err=True)
        sys.exit(exit_code)


@click.group(cls=LazyCommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="judge")
def main() -> None:
    """Check, grade and author Python exercises."""
