"""Rubrics, the grades that staff give to answers, and the scores that follow from both."""

from collections.abc import Callable, Container, Iterable
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from judge.spec.model import Question

# The id of the pseudo-question whose rubric adjusts a challenge's automatic score.
PROGRAM_QUESTION = ""


class RubricEntry(Struct, frozen=True):
    text: str
    points: float
    id: int = 0  # 0 until it is stored
    is_deleted: bool = False
    # The values last read from challenge.yaml, the base of a merge. None if added on the site.
    spec_text: str | None = None
    spec_points: float | None = None


class Rubric(Struct, frozen=True):
    entries: tuple[RubricEntry, ...] = ()
    starts_at_maximum: bool = False
    id: int = 0

    @property
    def active_entries(self) -> list[RubricEntry]:
        return [entry for entry in self.entries if not entry.is_deleted]

    def describe_entries(self, entry_ids: Container[int]) -> tuple[tuple[str, float], ...]:
        entries = self.active_entries
        return tuple((entry.text, entry.points) for entry in entries if entry.id in entry_ids)


class LineComment(Struct, frozen=True):
    line: int  # 1-based, in the answer's code
    text: str
    code: str = ""  # the line's source, which feedback quotes


class Assessment(Struct, frozen=True):
    """What a grader enters for one answer."""

    entry_ids: frozenset[int] = frozenset()
    adjustment: float | None = None
    is_confirmed: bool = False  # graded, even if no rubric entry applies
    comment: str = ""
    line_comments: tuple[LineComment, ...] = ()


class AnswerGrade(Struct, frozen=True):
    """One stored version of an assessment. A later version has a greater `id`."""

    attempt_id: int
    challenge: str
    question: str
    assessment: Assessment
    author: str
    time: datetime
    base_id: int = 0  # the version that its author saw; 0 if there was none
    batch: str = ""  # identifies the group action that wrote it
    is_conflict: bool = False  # `base_id` was outdated, so this version never applied
    id: int = 0


class AnswerScore(Struct, frozen=True):
    """An assessment under the current rubric. Learners may read every field after release."""

    question: str
    title: str
    points: float | None  # None until graded. For PROGRAM_QUESTION, the change of the score
    max_points: float
    entries: tuple[tuple[str, float], ...] = ()  # the text and points of those that apply
    adjustment: float | None = None
    comment: str = ""
    line_comments: tuple[LineComment, ...] = ()
    is_changed: bool = False  # only an earlier attempt's different answer was graded

    @property
    def label(self) -> str:
        return format_question_label(self.question, self.title)


class RegradeRequest(Struct, frozen=True):
    learner: str
    attempt_id: int
    challenge: str
    question: str
    text: str
    time: datetime
    response: str = ""
    responder: str = ""
    response_time: datetime | None = None  # None while the request is open
    id: int = 0


def format_question_label(question: str, title: str) -> str:
    if question == PROGRAM_QUESTION:
        return "Partial credit"
    return f"{question}: {title}" if title else question


def merge_rubric(stored: Rubric | None, question: Question | None) -> Rubric:
    """Apply the changes that challenge.yaml has had since `stored` was written.

    An item is identified by its text or, if it was reworded, by its points. One that the file no
    longer has is kept, because graded answers may refer to it.
    """
    items = question.rubric if question else []
    if stored is None:
        stored = Rubric(starts_at_maximum=bool(items) and all(item.points <= 0 for item in items))
    entries = list(stored.entries)
    unmatched = [index for index, entry in enumerate(entries) if entry.spec_text is not None]
    item_texts = {item.text for item in items}
    for item in items:
        matches = [index for index in unmatched if entries[index].spec_text == item.text] or [
            index
            for index in unmatched
            if entries[index].spec_points == item.points
            and entries[index].spec_text not in item_texts
        ]
        if not matches:
            entries.append(RubricEntry(item.text, item.points, 0, False, item.text, item.points))
            continue
        unmatched.remove(matches[0])
        entry = entries[matches[0]]
        entries[matches[0]] = replace(
            entry,
            text=entry.text if entry.spec_text == item.text else item.text,
            points=entry.points if entry.spec_points == item.points else item.points,
            spec_text=item.text,
            spec_points=item.points,
        )
    for index in unmatched:
        entries[index] = replace(entries[index], spec_text=None, spec_points=None)
    return replace(stored, entries=tuple(entries))


def select_grades(
    attempt_id: int, grades: Iterable[AnswerGrade], has_same_answer: Callable[[int], bool]
) -> tuple[AnswerGrade | None, AnswerGrade | None]:
    """Return the grade that applies to an attempt and, if none does, that of a changed answer.

    `grades` are the current ones for one question, over all of a learner's attempts.
    """
    newest_first = sorted(grades, key=lambda grade: -grade.id)
    for grade in newest_first:
        if grade.attempt_id == attempt_id or has_same_answer(grade.attempt_id):
            return grade, None
    return None, next((grade for grade in newest_first if grade.assessment != Assessment()), None)


def compute_points(
    assessment: Assessment, rubric: Rubric, max_points: float, automatic_score: float | None = None
) -> float | None:
    """Return a score from 0 to `max_points`, or None if `assessment` has only comments.

    For PROGRAM_QUESTION, pass the `automatic_score` that the rubric adjusts.
    """
    changes = [entry.points for entry in rubric.active_entries if entry.id in assessment.entry_ids]
    if not (changes or assessment.is_confirmed or assessment.adjustment is not None):
        return None
    start = max_points * rubric.starts_at_maximum if automatic_score is None else automatic_score
    return round(min(max(start + sum(changes) + (assessment.adjustment or 0), 0), max_points), 9)
