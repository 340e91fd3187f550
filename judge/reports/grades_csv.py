"""grades.csv: a row for each learner, with the points for each challenge and each case."""

from collections.abc import Iterator

from judge.course.model import AssignmentGrade, ChallengeGrade, ClassGrades
from judge.course.rubrics import PROGRAM_QUESTION
from judge.course.score_changes import ScoreChange
from judge.reports.answer_scores import list_feedback_lines
from judge.spreadsheets import encode_csv, escape_cell
from judge.text import format_number


def render_grades_csv(class_grades: ClassGrades) -> bytes:
    case_names = {
        challenge.name: get_case_names(class_grades, challenge.name)
        for challenge in class_grades.challenges
    }
    header = ["learner", "name", "email", "status", "total", "max_total"]
    for challenge in case_names:
        header += [
            challenge,
            *(f"{challenge} {suffix}" for suffix in ("status", "penalty", "diagnoses")),
        ]
    header += [f"{challenge}: {case}" for challenge, names in case_names.items() for case in names]
    questions = _list_manual_questions(class_grades)
    for challenge, question in questions:
        title = f"{challenge} {question or 'partial credit'}"
        header += [f"{title} points", f"{title} feedback"]
    rows = (
        [
            *_build_row(grade, case_names),
            *_build_manual_cells(grade, questions),
            escape_cell("; ".join(_list_notes(class_grades, grade))),
        ]
        for grade in class_grades.grades
    )
    return encode_csv([[*map(escape_cell, header), "notes"], *rows])


def get_case_names(class_grades: ClassGrades, challenge: str) -> list[str]:
    results = (grade.challenge_grades[challenge].result for grade in class_grades.grades)
    return list(dict.fromkeys(case.name for result in results for case in result.cases))


def _build_row(grade: AssignmentGrade, case_names: dict[str, list[str]]) -> Iterator[str]:
    identity = grade.roster_entry or grade.submitter
    yield from map(escape_cell, (grade.learner, grade.name, identity.email if identity else ""))
    yield from (grade.status, format_number(grade.total), format_number(grade.max_total))
    for challenge_grade in grade.challenge_grades.values():
        yield from (
            format_number(challenge_grade.points),
            challenge_grade.result.status,
            format_number(challenge_grade.penalty or None),
        )
        yield escape_cell(" ".join(diagnosis.id for diagnosis in challenge_grade.result.diagnoses))
    for challenge, names in case_names.items():
        points = {case.name: case.points for case in grade.challenge_grades[challenge].result.cases}
        yield from (format_number(points.get(name)) for name in names)


def _list_manual_questions(class_grades: ClassGrades) -> list[tuple[str, str]]:
    """Return challenge names and question ids. Partial credit is listed if anyone has some."""
    keys = []
    for challenge in class_grades.challenges:
        name = challenge.name
        keys += [(name, id) for id, question in challenge.spec.questions.items() if question.manual]
        if any(
            score.question == PROGRAM_QUESTION
            for grade in class_grades.grades
            for score in grade.challenge_grades[name].answer_scores
        ):
            keys.append((name, PROGRAM_QUESTION))
    return keys


def _build_manual_cells(grade: AssignmentGrade, questions: list[tuple[str, str]]) -> Iterator[str]:
    for challenge, question in questions:
        scores = grade.challenge_grades[challenge].answer_scores
        score = next((score for score in scores if score.question == question), None)
        yield format_number(score.points if score else None)
        yield escape_cell("; ".join(list_feedback_lines(score)) if score else "")


def _list_notes(class_grades: ClassGrades, grade: AssignmentGrade) -> Iterator[str]:
    if grade.learner in class_grades.ambiguous:
        yield f"ambiguous: {class_grades.ambiguous[grade.learner]}"
    elif grade.roster_entry is None and class_grades.unmatched:
        yield "not on the roster"
    if grade.is_excused:
        yield "excused"
    if grade.override:
        yield f"total overridden: {grade.override.reason}"
    for challenge, challenge_grade in grade.challenge_grades.items():
        yield from (f"{challenge} {note}" for note in _list_challenge_notes(challenge_grade))


def _list_challenge_notes(challenge_grade: ChallengeGrade) -> Iterator[str]:
    if challenge_grade.points is None and challenge_grade.result.score is not None:
        yield "has manual questions to grade"
    if challenge_grade.late or challenge_grade.slip_days:
        yield challenge_grade.lateness or "late"
    if challenge_grade.override:
        yield f"overridden: {challenge_grade.override.reason}"


def render_score_changes_csv(score_changes: list[ScoreChange]) -> bytes:
    rows = (
        [
            escape_cell(score_change.learner),
            escape_cell(score_change.challenge),
            *map(format_number, (*score_change[2:], score_change.change)),
        ]
        for score_change in score_changes
    )
    return encode_csv([[*ScoreChange._fields, "change"], *rows])
