"""The schema of teaching.yaml, and the types of the values that its steps and plots name."""

from typing import Annotated

from msgspec import Meta

from judge.spec.model import StrictStruct

LESSON_FILE = "lesson.md"
TEACHING_FILE = "teaching.yaml"
STEPS_FILE = "steps.py"
FROZEN_FILE = "worked.json"  # replaces steps.py in a handout

CellValue = bool | int | float | str | None
NamedValues = dict[
    str, CellValue | list[CellValue]
]  # a list is a column; any other value is a scalar


class QuizAnswer(StrictStruct, frozen=True):
    text: str
    why: str
    right: bool = False


class QuizQuestion(StrictStruct, frozen=True):
    ask: str
    answers: Annotated[list[QuizAnswer], Meta(min_length=2, max_length=26)]


class Quantity(StrictStruct, frozen=True):
    label: str = ""
    unit: str = ""


class LessonStep(StrictStruct, frozen=True):
    say: str
    show: list[str] = []


class Panel(StrictStruct, frozen=True):
    title: str = ""
    points: tuple[str, str] | None = None  # x and y
    line: tuple[str, str] | None = None
    histogram: str | None = None
    zero: bool = False
    diagonal: bool = False


class Plot(StrictStruct, frozen=True):
    name: Annotated[str, Meta(pattern=r"^[\w-]+$")]
    caption: str
    panels: Annotated[list[Panel], Meta(min_length=1, max_length=12)]
    data: str | None = None  # a function in steps.py; None plots the worked example's values
    columns: Annotated[int, Meta(ge=1, le=4)] = 3
    share_y: bool = False


class Teaching(StrictStruct, frozen=True):
    questions: list[QuizQuestion] = []
    values: dict[str, Quantity] = {}
    same_length: list[list[str]] | None = None  # None: one group of all list arguments
    steps: list[LessonStep] = []
    plots: list[Plot] = []

    def get_label(self, name: str) -> str:
        return self.values.get(name, Quantity()).label or name

    def get_unit(self, name: str) -> str:
        return self.values.get(name, Quantity()).unit

    def format_heading(self, name: str) -> str:
        return (
            f"{self.get_label(name)} ({unit})"
            if (unit := self.get_unit(name))
            else self.get_label(name)
        )
