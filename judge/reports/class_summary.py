"""The output of `judge grade`: one row per learner, or a summary for a large class."""

from collections import Counter
from collections.abc import Iterator, Sequence
from unicodedata import combining, east_asian_width

import click

from judge.course.model import AssignmentGrade, ClassGrades
from judge.course.score_changes import SCORE_CHANGES_FILE, ScoreChange
from judge.reports import analysis, json_report
from judge.reports.answer_scores import build_answer_scores_json
from judge.submission.selection import SEVERAL_CANDIDATES
from judge.text import escape_control_characters, format_number

MAX_ROWS = 40  # the largest class, or list of score changes, that is printed in full
MAX_LIST_ITEMS = 10  # per list of review items
_MAX_CELL_WIDTH = 32
_MAX_BAR_WIDTH = 30
_MAX_REASON_LENGTH = 400
_STATUS_COLOURS = {
    "passed": "green",
    "partial": "cyan",
    "failed": "red",
    "missing": "yellow",
    "ungraded": "magenta",
}


def render_text(class_grades: ClassGrades, score_changes: Sequence[ScoreChange]) -> str:
    is_small_class = len(class_grades.grades) <= MAX_ROWS
    leading_tables = (
        [_render_learner_table(class_grades)]
        if is_small_class
        else [_render_distribution(class_grades), _render_diagnosis_counts(class_grades)]
    )
    sections = [
        *leading_tables,
        _render_score_changes(class_grades, score_changes),
        _render_totals(class_grades),
        _render_review_items(class_grades),
    ]
    return "\n\n".join(filter(None, map("\n".join, sections)))


def render_json(
    backend_name: str, class_grades: ClassGrades, score_changes: Sequence[ScoreChange]
) -> bytes:
    return json_report.render_json(
        backend_name,
        class_grades.results,
        marks=[_build_grade_json(grade) for grade in class_grades.grades],
        moved=[score_change._asdict() for score_change in score_changes],
        unmatched=class_grades.unmatched,
        ambiguous=class_grades.ambiguous,
        strays=class_grades.unassigned_files,
    )


def format_score(points: float | None, max_points: float) -> str:
    return (
        "no score"
        if points is None
        else f"{format_number(points, 2)}/{format_number(max_points, 2)}"
    )


def escape_line(text: str) -> str:
    return escape_control_characters(text).replace("\n", "\\n").replace("\t", " ")


def _build_grade_json(grade: AssignmentGrade) -> dict[str, object]:
    return {
        "learner": grade.learner,
        "name": grade.name,
        "status": grade.status,
        "total": grade.total,
        "max_total": grade.max_total,
        "overridden": grade.override is not None,
        "excused": grade.is_excused,
        "challenges": {
            name: {
                "score_before_penalty": challenge_grade.result.score,
                "penalty": challenge_grade.penalty,
                "final_score": challenge_grade.points,
                "max_score": challenge_grade.max_points,
                "manual_score": challenge_grade.manual_points,
                "partial_credit": challenge_grade.partial_credit,
                "manual_questions": build_answer_scores_json(challenge_grade.answer_scores),
                "slip_days": challenge_grade.slip_days,
                "weight": challenge_grade.weight,
                "attempt": challenge_grade.attempt and challenge_grade.attempt.id,
                "why": challenge_grade.selection_reason,
                "late": challenge_grade.late,
                "overridden": challenge_grade.override is not None,
            }
            for name, challenge_grade in grade.challenge_grades.items()
        },
    }


def _render_learner_table(class_grades: ClassGrades) -> list[str]:
    challenge_names = (
        [challenge.name for challenge in class_grades.challenges]
        if 1 < len(class_grades.challenges) <= 4
        else []
    )
    rows = [["Learner", "Name", "Status", *challenge_names, "Grade", "Notes"]]
    for grade in class_grades.grades:
        points = [
            format_number(grade.challenge_grades[name].points, 2) or "-" for name in challenge_names
        ]
        total = "-" if grade.total is None else format_score(grade.total, grade.max_total)
        notes = ", ".join(dict.fromkeys(_list_notes(grade)))
        status = analysis.format_status(grade)
        rows.append([grade.learner, grade.name, status, *points, total, notes])
    return _render_table(rows)


def _list_notes(grade: AssignmentGrade) -> Iterator[str]:
    for challenge_grade in grade.challenge_grades.values():
        yield from (diagnosis.id for diagnosis in challenge_grade.result.diagnoses)
        verdicts = (case.verdict for case in challenge_grade.result.cases)
        yield from (verdict for verdict in verdicts if verdict in ("error", "timeout", "memory"))
        if challenge_grade.late:
            yield (
                f"late (-{format_number(challenge_grade.penalty, 2)})"
                if challenge_grade.penalty
                else "late"
            )
        if challenge_grade.attempt_count > 1:
            yield challenge_grade.selection_reason
        if challenge_grade.override or grade.override:
            yield "overridden"
        if challenge_grade.slip_days:
            yield f"slip days: {grade.slip_days_used}"
        if challenge_grade.points is None and challenge_grade.result.score is not None:
            yield "manual questions to grade"
    if grade.is_excused:
        yield "excused"


def _render_distribution(class_grades: ClassGrades) -> list[str]:
    fractions = [
        grade.total / grade.max_total
        for grade in class_grades.grades
        if grade.total is not None and grade.max_total
    ]
    counts = Counter(
        5 if fraction >= 1 else min(4, int(fraction * 5 + 1e-9)) for fraction in fractions
    )
    rows = [["Grade", "Learners", ""]]
    for bin_index in range(5, -1, -1):
        bar = "#" * -(-_MAX_BAR_WIDTH * counts[bin_index] // max(counts.values(), default=1))
        label = "100%" if bin_index == 5 else f"{20 * bin_index}-{20 * bin_index + 19}%"
        rows.append([label, str(counts[bin_index]), bar])
    return _render_table(rows) if fractions else []


def _render_diagnosis_counts(class_grades: ClassGrades) -> list[str]:
    counts = Counter(
        (result.challenge, diagnosis.id)
        for result in class_grades.results
        for diagnosis in result.diagnoses
    )
    rows = [
        [diagnosis_id, str(count), challenge]
        for (challenge, diagnosis_id), count in counts.most_common(MAX_LIST_ITEMS)
    ]
    return _render_table([["Mistake", "Learners", "Challenge"], *rows]) if rows else []


def _render_score_changes(
    class_grades: ClassGrades, score_changes: Sequence[ScoreChange]
) -> list[str]:
    if not score_changes:
        return []
    names = {grade.learner: grade.name for grade in class_grades.grades}
    rows = [["Changed", "Name", "Challenge", "Was", "Now", "Change"]]
    for score_change in score_changes[:MAX_ROWS]:
        points = [
            format_number(value, 2) or "-" for value in (score_change.before, score_change.after)
        ]
        change = "" if None in score_change else f"{round(score_change.change, 2):+g}"
        rows.append(
            [
                score_change.learner,
                names[score_change.learner],
                score_change.challenge,
                *points,
                change,
            ]
        )
    truncation_notice = f"and {len(score_changes) - MAX_ROWS} more: all are in {SCORE_CHANGES_FILE}"
    return _render_table(rows) + [truncation_notice] * (len(score_changes) > MAX_ROWS)


def _render_totals(class_grades: ClassGrades) -> Iterator[str]:
    counts: Counter[str] = Counter(map(analysis.get_display_status, class_grades.grades))
    statuses = ", ".join(
        f"{counts[status]} {status}" for status in _STATUS_COLOURS if counts[status]
    )
    names = ", ".join(challenge.name for challenge in class_grades.challenges)
    yield escape_line(f"{names}: {statuses or 'no submissions'}.")
    if totals := sorted(grade.total for grade in class_grades.grades if grade.total is not None):
        median = (totals[len(totals) // 2] + totals[(len(totals) - 1) // 2]) / 2
        mean, max_points = sum(totals) / len(totals), class_grades.grades[0].max_total
        yield f"Mean {format_score(mean, max_points)}, median {format_score(median, max_points)}."


def _render_review_items(class_grades: ClassGrades) -> Iterator[str]:
    names = {
        grade.learner: f"{grade.learner} ({grade.name})"
        for grade in class_grades.grades
        if grade.name
    }
    late_learners = [
        grade.learner
        for grade in class_grades.grades
        if any(challenge_grade.late for challenge_grade in grade.challenge_grades.values())
    ]
    ungraded = analysis.find_ungraded(class_grades)
    if ungraded:
        yield _format_list(
            "Ungraded", [names.get(grade.learner, grade.learner) for grade in ungraded]
        )
        results = (
            challenge_grade.result
            for grade in ungraded
            for challenge_grade in grade.challenge_grades.values()
        )
        ungraded_notes = dict.fromkeys(
            note for result in results if result.status == "ungraded" for note in result.notes
        )
        yield from (f"  {escape_line(note)}" for note in list(ungraded_notes)[:3])
        yield "  They have no score, not a zero. The next run retries them."
    if class_grades.ambiguous:
        yield f"Ambiguous ({len(class_grades.ambiguous)}):"
        for learner, reason in list(class_grades.ambiguous.items())[:MAX_LIST_ITEMS]:
            yield escape_line(f"  {names.get(learner, learner)}: {reason}")
    unusable = analysis.find_unusable(class_grades)
    multiple_candidates = {
        key: text for key, text in unusable.items() if text.startswith(SEVERAL_CANDIDATES)
    }
    unreadable = {key: text for key, text in unusable.items() if key not in multiple_candidates}
    reason_count = (
        MAX_LIST_ITEMS if len(class_grades.grades) <= MAX_ROWS else 2
    )  # report.html has every reason
    reasons_by_title = {
        "Not on the roster": dict.fromkeys(class_grades.unmatched, ""),
        "Zero, as several files define the function": multiple_candidates,
        "Zero, as no file could be read as code": unreadable,
        "Missing": {grade.learner: "" for grade in analysis.find_missing(class_grades)},
        "Late": dict.fromkeys(late_learners, ""),
    }
    for title, reasons in reasons_by_title.items():
        if reasons:
            yield _format_list(title, [names.get(learner, learner) for learner in reasons])
        for learner, reason in [item for item in reasons.items() if item[1]][:reason_count]:
            yield escape_line(f"  {learner[:150]}: {reason[:_MAX_REASON_LENGTH]}")
    if counts := analysis.count_unavailable_packages(class_grades.results):
        items = [f"{name} ({count})" for name, count in counts.most_common()]
        yield _format_list("Imports that failed", items)
        yield "  To allow a package, add it to allowed_packages in challenge.yaml and grade again."
    if class_grades.unassigned_files:
        yield _format_list("Files with no learner", class_grades.unassigned_files)


def _format_list(title: str, items: Sequence[str]) -> str:
    truncation_notice = (
        f" and {len(items) - MAX_LIST_ITEMS} more (see report.html)"
        if len(items) > MAX_LIST_ITEMS
        else ""
    )
    item_list = ", ".join(item[:150] for item in items[:MAX_LIST_ITEMS])
    return escape_line(f"{title} ({len(items)}): {item_list}{truncation_notice}")


def _render_table(rows: list[list[str]]) -> list[str]:
    """The first row is the header. Columns whose other cells are all empty are omitted."""
    columns = [list(map(escape_line, cells)) for cells in zip(*rows, strict=True) if any(cells[1:])]
    for cells in columns[:-1]:
        cells[:] = [
            cell if len(cell) <= _MAX_CELL_WIDTH else f"{cell[: _MAX_CELL_WIDTH - 3]}..."
            for cell in cells
        ]
        width = max(map(_measure_width, cells))
        cells[:] = [
            _style_cell(cell, cells[0]) + " " * (width - _measure_width(cell)) for cell in cells
        ]
    lines = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
    return [click.style(line, bold=True) for line in lines[:1]] + lines[1:]


def _measure_width(cell: str) -> int:
    """Chinese, Japanese and Korean characters take two columns, and combining accents none."""
    if cell.isascii():
        return len(cell)
    return sum(
        2 if east_asian_width(character) in "WF" else 1
        for character in cell
        if not combining(character)
    )


def _style_cell(cell: str, heading: str) -> str:
    return (
        click.style(cell, _STATUS_COLOURS[cell])
        if heading == "Status" and cell in _STATUS_COLOURS
        else cell
    )
