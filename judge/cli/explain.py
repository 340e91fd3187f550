"""`judge explain`: a lesson, then its operations on an example or on the learner's own values."""

import re
import shlex
from pathlib import Path

import click

from judge.cli.options import CHALLENGE, image_option, sandbox_option
from judge.comparison.display import format_brief
from judge.errors import InputError
from judge.files import write_atomically
from judge.grading.grader import Grader
from judge.lessons import terminal
from judge.lessons.lesson import Lesson, load_lesson
from judge.lessons.plots import FORMATS, render_plot
from judge.lessons.worked_example import WorkedExample, build_worked_example
from judge.spec.catalog import find_challenge
from judge.text import escape_control_characters

_ARGUMENT_NAME_PATTERN = re.compile(
    r"(?:--|-(?=\w(?:=|$)))([^\W\d][\w-]*)(?:=(.*))?|([^\W\d][\w-]*)=(.*)", re.DOTALL
)


@click.command(
    "explain", context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]}
)
@click.argument("name", metavar="CHALLENGE", type=CHALLENGE)
@click.argument(
    "argument_words", nargs=-1, type=click.UNPROCESSED, metavar="[--ARGUMENT VALUES]..."
)
@click.option("--example", metavar="CASE", help="The visible case to use, by name or number.")
@click.option(
    "--answers", is_flag=True, help="Show only the questions, with each answer explained."
)
@click.option(
    "--plot",
    "plot_path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Draw the lesson's plots in this .png, .svg or .pdf file.",
)
@sandbox_option
@image_option
def run_command(
    name: str,
    argument_words: tuple[str, ...],
    example: str | None,
    answers: bool,
    plot_path: Path | None,
    sandbox: str,
    image: str | None,
) -> None:
    """Read CHALLENGE's lesson, and follow its operations on an example or on your own values.

    \b
    For your own, name each of the function's arguments:
      judge explain CHALLENGE --first 12,16 --second 10,18
    """
    if name in ("-h", "--help"):
        click.echo(click.get_current_context().get_help())
        return
    challenge, custom_arguments = find_challenge(name), _parse_arguments(argument_words)
    if plot_path and plot_path.suffix[1:].lower() not in FORMATS:
        raise InputError("The file for --plot must end in .png, .svg or .pdf.")
    lesson, console = load_lesson(challenge), terminal.make_console()
    if answers:
        if not lesson.questions:
            raise InputError(f"{challenge.name} has no questions.")
        terminal.print_questions(console, lesson.questions, True)
        if not (custom_arguments or example or plot_path):
            return
    show_full_lesson = not (custom_arguments or example or answers)
    if show_full_lesson:  # before any sandbox starts, so that the lesson can be read without one
        terminal.print_lesson(console, lesson)
    with Grader(sandbox, jobs=1, image=image) as grader:
        example_name = example and _resolve_example(
            example, build_worked_example(challenge, grader).examples
        )
        worked_example = build_worked_example(challenge, grader, example_name, custom_arguments)
        if worked_example.example:
            terminal.print_worked_example(
                console, worked_example, _format_title(worked_example, custom_arguments)
            )
        if show_full_lesson:
            terminal.print_questions(console, lesson.questions, False)
            console.print(_format_next_steps(name, lesson, worked_example), soft_wrap=True, end="")
        if plot_path:
            _save_plot(
                plot_path,
                render_plot(challenge, grader, None, plot_path.suffix[1:].lower(), worked_example),
            )


def _parse_arguments(words: tuple[str, ...]) -> dict[str, str]:
    """`--a 1 2`, `--a=1,2`, `-a 1,2` and `a=1,2` each give the text for `a`."""
    words_by_name: dict[str, list[str]] = {}
    for word in words:
        if match := _ARGUMENT_NAME_PATTERN.fullmatch(word):
            name = (match[1] or match[3]).replace("-", "_")
            if name in words_by_name:
                raise InputError(f"{name} is given twice.")
            words_by_name[name] = [match[2] or match[4] or ""]
        elif words_by_name:
            words_by_name[name].append(word)
        else:
            raise InputError(f"Say which argument {format_brief(word)} is for, as in --NAME 1,2,3.")
    return {name: " ".join(parts) for name, parts in words_by_name.items()}


def _resolve_example(name_or_number: str, names: list[str]) -> str:
    names_by_number = {str(number): name for number, name in enumerate(names, 1)}
    return (
        name_or_number
        if name_or_number in names
        else names_by_number.get(name_or_number, name_or_number)
    )


def _format_title(worked_example: WorkedExample, custom_arguments: dict[str, str]) -> str:
    if not custom_arguments:
        return f"Step by step: {worked_example.example}"
    default_names = [
        field.name for field in worked_example.fields if field.name not in custom_arguments
    ]
    return "Step by step: your values" + (
        f", with the example's {', '.join(default_names)}" * bool(default_names)
    )


def _format_next_steps(name: str, lesson: Lesson, worked_example: WorkedExample) -> str:
    argument_options = (
        f"--{field.name} {shlex.quote(field.text.replace(', ', ','))}"
        for field in worked_example.fields
    )
    suggestions = [
        (lesson.questions, "The answers, explained", "--answers"),
        (lesson.plots, "The plots", "--plot plots.png"),
        (
            worked_example.examples[1:],
            f"Another example, of {len(worked_example.examples)}",
            "--example 2",
        ),
        (worked_example.fields, "Your own values", " ".join(argument_options)),
    ]
    command_prefix = f"judge explain {shlex.quote(name)}"
    return escape_control_characters(
        "".join(
            f"{label}:\n  {command_prefix} {options}\n"
            for is_available, label, options in suggestions
            if is_available
        )
    )


def _save_plot(path: Path, image: bytes) -> None:
    try:
        write_atomically(path, image, private=False)
    except OSError as error:
        raise InputError(
            f"{escape_control_characters(str(path))} cannot be written: {error.strerror}."
        ) from None
    click.echo(f"Wrote {escape_control_characters(str(path))}", err=True)
