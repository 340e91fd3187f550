"""report.html: the class report for staff, as one self-contained file."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from judge.course.model import AssignmentGrade, ClassGrades
from judge.files import replace_atomically
from judge.reports import analysis
from judge.reports.analysis import compute_distribution
from judge.reports.learner_panels import render_panels_json
from judge.reports.listings import MAX_CHARACTERS, iter_grade_listings
from judge.reports.pages import environment, format_optional_points
from judge.reports.report_sections import ReportSection, build_report_section

MAX_CLASS_SOURCE_CHARACTERS = 30_000_000  # divided equally among the listings
AttemptUrl = Callable[[int], str]


class ReportRow(NamedTuple):
    grade_index: int
    name: str
    id: str
    status: str
    status_text: str
    section: str
    group: str
    total: str
    notes: str
    tags: str  # space-separated values that the table filter matches


def write_report(class_grades: ClassGrades, path: Path) -> None:
    with replace_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        file.writelines(_render_chunks(class_grades, None))


def render_report(class_grades: ClassGrades, attempt_url: AttemptUrl | None = None) -> str:
    """The <style> and <script> are identical for every class, so a CSP can allow them by hash."""
    return b"".join(_render_chunks(class_grades, attempt_url)).decode()


def _render_chunks(class_grades: ClassGrades, attempt_url: AttemptUrl | None) -> Iterator[bytes]:
    grades = class_grades.grades
    limit = min(
        MAX_CHARACTERS,
        MAX_CLASS_SOURCE_CHARACTERS // max(1, len(grades) * len(class_grades.challenges)),
    )
    listings = {
        challenge.name: list(
            iter_grade_listings(
                class_grades,
                challenge,
                [grade.challenge_grades[challenge.name] for grade in grades],
                max(limit, 2000),
            )
        )
        for challenge in class_grades.challenges
    }
    compared_files: set[tuple[int, str]] = set()
    sections = [
        build_report_section(class_grades, challenge, listings[challenge.name], compared_files)
        for challenge in class_grades.challenges
    ]
    totals = [grade.total for grade in grades if grade.total is not None]
    max_total = max((grade.max_total for grade in grades), default=0)
    template = environment().get_template("report.html")
    page = template.render(
        class_grades=class_grades,
        is_served=attempt_url is not None,
        grades=grades,
        index_by_learner={grade.learner: index for index, grade in enumerate(grades)},
        ungraded=analysis.find_ungraded(class_grades),
        unusable=analysis.find_unusable(class_grades),
        missing={
            grade.learner: analysis.list_submitted_files(grade)
            for grade in analysis.find_missing(class_grades)
        },
        partial={
            index: missing_names
            for index, grade in enumerate(grades)
            if (missing_names := _list_missing_challenges(grade))
        },
        graded_count=len(totals),
        max_total=max_total,
        distribution=compute_distribution(totals, max_total) if totals else None,
        sections=sections,
        rows=list(_build_rows(class_grades, sections)),
    )
    # The panel JSON is most of the file, so it is streamed and never copied into the page string.
    page_start, _, page_end = page.rpartition("<!--panels-->")
    yield page_start.encode()
    yield from render_panels_json(class_grades, listings, attempt_url)
    yield page_end.encode()


def _list_missing_challenges(grade: AssignmentGrade) -> list[str]:
    """List the challenges without a submission, unless all of them lack one."""
    missing_names = [
        name
        for name, challenge_grade in grade.challenge_grades.items()
        if challenge_grade.result.status == "missing"
    ]
    return missing_names if len(missing_names) < len(grade.challenge_grades) else []


def _build_rows(class_grades: ClassGrades, sections: list[ReportSection]) -> Iterator[ReportRow]:
    group_tags = defaultdict(list)
    for section_index, section in enumerate(sections):
        for group_index, group in enumerate(section.groups):
            for index in group.failure_group.learners:
                group_tags[index].append(f"group-{section_index}-{group_index}")
        for index in section.ungrouped:
            group_tags[index].append(f"group-{section_index}-other")
    for index, grade in enumerate(class_grades.grades):
        challenge_grades = grade.challenge_grades.values()
        diagnoses = dict.fromkeys(
            diagnosis.id
            for challenge_grade in challenge_grades
            for diagnosis in challenge_grade.result.diagnoses
        )
        notes = []
        if any(challenge_grade.late for challenge_grade in challenge_grades):
            notes.append("late")
        if grade.override or any(challenge_grade.override for challenge_grade in challenge_grades):
            notes.append("overridden")
        name, status = grade.name or grade.learner, analysis.get_display_status(grade)
        yield ReportRow(
            index,
            name,
            "" if name == grade.learner else grade.learner,
            status,
            analysis.format_status(grade),
            grade.roster_entry.section if grade.roster_entry else "",
            grade.roster_entry.group if grade.roster_entry else "",
            format_optional_points(grade.total),
            ", ".join(
                (
                    *diagnoses,
                    *(
                        f"nothing for {missing_name}"
                        for missing_name in _list_missing_challenges(grade)
                    ),
                    *notes,
                )
            ),
            " ".join((status, *notes, *group_tags[index])),
        )
