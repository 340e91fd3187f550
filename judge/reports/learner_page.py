"""A feedback page for each learner. Results are redacted for that learner."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from msgspec import msgpack
from msgspec.structs import replace

from judge.course.model import AssignmentGrade, ClassGrades
from judge.feedback.redact import for_learner
from judge.files import create_private_directory, write_atomically
from judge.reports.listings import build_grade_listing
from judge.reports.pages import environment
from judge.results import Result

_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|(com|lpt)[\d¹²³]) *(\..*)?", re.IGNORECASE)


def render_page(class_grades: ClassGrades, grade: AssignmentGrade) -> str:
    sections = []
    for challenge in class_grades.challenges:
        challenge_grade = grade.challenge_grades[challenge.name]
        challenge_grade = replace(challenge_grade, result=for_learner(challenge_grade.result))
        result_html = _render_result_html(
            msgpack.encode(replace(challenge_grade.result, learner="", file=""))
        )
        sections.append(
            (
                challenge,
                challenge_grade,
                result_html,
                build_grade_listing(class_grades, challenge, challenge_grade),
            )
        )
    return environment().get_template("feedback.html").render(grade=grade, sections=sections)


@lru_cache(64)  # a class has few distinct results
def _render_result_html(encoded_result: bytes) -> Any:
    macros: Any = environment().get_template("result.html").module
    return macros.result_view(msgpack.decode(encoded_result, type=Result))


def write_pages(class_grades: ClassGrades, output_directory: Path) -> None:
    create_private_directory(output_directory)
    for name, grade in assign_page_names(class_grades):
        write_atomically(output_directory / name, render_page(class_grades, grade).encode())


def assign_page_names(class_grades: ClassGrades) -> Iterator[tuple[str, AssignmentGrade]]:
    """Assign each learner a file name that is portable and unique when case is ignored."""
    used_stems: set[str] = set()
    for grade in class_grades.grades:
        stem = re.sub(r"[^\w@+.\- ]", "_", grade.learner).strip(". ")[:60]
        stem = f"_{stem}" if not stem or _WINDOWS_DEVICE.fullmatch(stem) else stem
        stem = f"{stem}~{len(used_stems)}" if _fold_name(stem) in used_stems else stem
        used_stems.add(_fold_name(stem))
        yield f"{stem}.html", grade


def _fold_name(name: str) -> str:
    """Equal for names that Windows (upper case) or macOS (case folding, NFD) treats as one."""
    return unicodedata.normalize("NFD", name.upper().casefold())
