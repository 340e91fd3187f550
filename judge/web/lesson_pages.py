"""Split a lesson into the pages that the site displays."""

from typing import NamedTuple

from judge.lessons.lesson import Lesson, Section, load_lesson
from judge.lessons.model import QuizQuestion
from judge.spec.model import Challenge


class LessonPages(NamedTuple):
    lesson: Lesson
    pages: list[Section | QuizQuestion]
    task_sections: list[Section]  # the task statement, displayed beside the editor


_pages_by_digest: dict[str, LessonPages] = {}


def get_lesson_pages(challenge: Challenge) -> LessonPages:
    if challenge.digest not in _pages_by_digest:
        _pages_by_digest[challenge.digest] = _paginate_lesson(load_lesson(challenge))
    return _pages_by_digest[challenge.digest]


def _paginate_lesson(lesson: Lesson) -> LessonPages:
    """Insert the quiz questions before the first section whose title contains "task"."""
    sections = list(lesson.sections)
    task_index = next(
        (index for index, section in enumerate(sections) if "task" in section.title.casefold()),
        len(sections),
    )
    return LessonPages(
        lesson,
        [*sections[:task_index], *lesson.questions, *sections[task_index:]],
        sections[task_index:] or sections,
    )
