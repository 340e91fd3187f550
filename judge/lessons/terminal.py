"""Print a lesson, its questions and its worked example to a terminal."""

from string import ascii_lowercase

from rich import box
from rich.console import Console
from rich.markdown import Markdown
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from judge.lessons.formulas import convert_formulas_to_text
from judge.lessons.lesson import Lesson, strip_images
from judge.lessons.model import QuizQuestion
from judge.lessons.worked_example import RenderedStep, WorkedExample
from judge.text import escape_control_characters

MAX_WIDTH = 100


def make_console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = min(console.width, MAX_WIDTH)
    return console


def print_lesson(console: Console, lesson: Lesson) -> None:
    _print_heading(console, lesson.title, "=")
    for section in lesson.sections:
        if section.title:
            _print_heading(console, section.title)
        console.print(_build_markdown(section.markdown), "")


def print_questions(console: Console, questions: list[QuizQuestion], answers: bool) -> None:
    if questions:
        _print_heading(console, "Check your understanding")
    for number, question in enumerate(questions, 1):
        _print_list_item(console, f"{number}.", question.ask)
        for letter, answer in zip(ascii_lowercase, question.answers, strict=False):
            verdict = "**Right.**" if answer.right else "**No.**"
            explanation = f"\\\n{verdict} {answer.why}" if answers else ""
            _print_list_item(console, f"   {letter})", answer.text.strip() + explanation)
        console.print()


def print_worked_example(console: Console, worked_example: WorkedExample, title: str) -> None:
    _print_heading(console, title)
    for number, step in enumerate(worked_example.steps, 1):
        _print_list_item(console, f"{number}.", step.instruction)
        console.print()
        if step.header:
            console.print(Padding.indent(_build_table(step), 2), "")
        for label, text in step.scalars:
            console.print(
                Text.assemble(
                    f"   {escape_control_characters(label)}: ",
                    (escape_control_characters(text), "bold"),
                )
            )
        if step.scalars:
            console.print()
    if worked_example.result:
        console.print("The function returns, unrounded:\n")
        console.print(Padding.indent(Text(escape_control_characters(worked_example.result)), 3), "")


def _print_heading(console: Console, title: str, underline: str = "-") -> None:
    text = Text(escape_control_characters(title), style="bold")
    console.print(text, underline * min(text.cell_len, console.width) + "\n", sep="\n")


def _build_markdown(text: str) -> Markdown:
    source = convert_formulas_to_text(strip_images(escape_control_characters(text)))
    return Markdown(source, code_theme="ansi_dark", hyperlinks=False)


def _print_list_item(console: Console, bullet: str, markdown: str) -> None:
    grid = Table.grid(padding=(0, 1))
    grid.add_column(min_width=len(bullet), no_wrap=True)
    grid.add_row(bullet, _build_markdown(markdown))
    console.print(grid)


def _build_table(step: RenderedStep) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)
    for heading in step.header:
        table.add_column(Text(escape_control_characters(heading)), justify="right", overflow="fold")
    for row in step.rows:
        table.add_row(*map(Text, row))
    return table
