"""Open the assignment that a command names: one of a course, or the gradebook's only one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from judge.errors import InputError
from judge.services.course_edits import adopt_course
from judge.services.courses import Assignment, Course, has_course_file, load_course
from judge.services.gradebooks import open_existing_database
from judge.storage.gradebook import Gradebook


class OpenAssignment(NamedTuple):
    gradebook: Gradebook
    assignment: Assignment | None  # None outside a course
    notes: list[str]  # from merging course.yaml


@contextmanager
def open_assignment(
    output_directory: Path,
    database_url: str | None,
    course_path: Path | None,
    assignment_name: str | None,
) -> Iterator[OpenAssignment]:
    """Without `course_path`, a course is used as it was last read."""
    with open_existing_database(output_directory, database_url) as database:
        notes = adopt_course(database, course_path) if course_path else []
        if has_course_file(database) and (
            course_path or assignment_name or not database.get_gradebook().get_attempts()
        ):
            assignment = select_assignment(load_course(database), assignment_name)
            yield OpenAssignment(assignment.gradebook, assignment, notes)
        elif assignment_name:
            raise InputError(
                f"{database.location} holds no course, so omit --assignment or give --course."
            )
        else:
            yield OpenAssignment(database.get_gradebook(), None, notes)


def select_assignment(course: Course, name: str | None) -> Assignment:
    if name is None and len(course.assignments) > 1:
        raise InputError(f"Give --assignment, one of {', '.join(course.assignments)}.")
    return course.get_assignment(name or next(iter(course.assignments)))
