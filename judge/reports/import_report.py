"""The report of `judge import`, as text."""

from collections import Counter
from collections.abc import Iterator

from judge.comparison.display import format_count
from judge.importers.model import ImportNote
from judge.importers.report import ChallengeReport, GradeReport, ImportReport, QuestionReport
from judge.text import format_number


def format_challenge(report: ChallengeReport) -> Iterator[str]:
    yield f"{report.name}: {report.status}, from {report.source} ({report.source_format})"
    if report.error:
        yield f"  error: {report.error}"
    else:
        solution, starter = map(_format_grade, (report.solution, report.starter))
        yield f"  solution {solution}; starter {starter}"
    question_ids = {question.id for question in report.questions} - {""}
    for question in report.questions:
        yield f"  {question.id or 'cases'}: {_format_question(question)}"
        for note in report.notes:
            if question.id and note.question == question.id:
                yield f"    {_format_note(note)}"
    for note in report.notes:
        if note.question not in question_ids:
            yield f"  {note.question}{': ' * bool(note.question)}{_format_note(note)}"


def format_summary(report: ImportReport) -> Iterator[str]:
    yield from map(_format_note, report.notes)
    if len(report.challenges) > 1:
        counts = Counter(challenge.status for challenge in report.challenges)
        totals = ", ".join(f"{count} {status}" for status, count in counts.most_common())
        yield f"{format_count(len(report.challenges), 'source')}: {totals}."
    if report.course:
        yield f"Wrote {report.course}."
    elif report.challenges[0].directory and not report.challenges[0].error:
        yield f"Wrote {report.challenges[0].directory}."


def _format_grade(grade: GradeReport | None) -> str:
    if grade is None:
        return "missing"
    return f"{grade.status}, {format_number(grade.score)} of {format_number(grade.max_score)}"


def _format_question(question: QuestionReport) -> str:
    counts = {
        "declarative": question.declarative,
        "kept as test code": question.tests,
        "in process": question.in_process,
        "dropped": question.dropped,
    }
    parts = ["manual"] * question.manual
    parts += [f"{count} {label}" for label, count in counts.items() if count]
    unit = "point" if question.points == 1 else "points"
    return f"{format_number(question.points)} {unit}; {', '.join(parts) or 'no cases'}"


def _format_note(note: ImportNote) -> str:
    return f"{note.level}: {' '.join(note.message.split())}"
