"""Summarize a session's failures: one note for each root cause, with the questions it affects."""

from collections import defaultdict

from judge.grading.session_run import SessionRun
from judge.submission import limits
from judge.submission.questions import list_required_names
from sandbox.wire.messages import LoadResult

_MAX_NOTE_LENGTH = 1000


def build_load_result(run: SessionRun, failed_questions: set[str]) -> LoadResult:
    """`run` must have no tainted text. Only `failed_questions` are named as affected."""
    notes = [note for advance in run.advances.values() for note in advance.notes]
    notes = [note[:_MAX_NOTE_LENGTH] for note in notes] + _describe_failures(run, failed_questions)
    # The keys are no function's name, because each case has its own response.
    problems = {
        f"{question}:{name}": advance.problems[name][1][:_MAX_NOTE_LENGTH]
        for question, advance in run.advances.items()
        for name in advance.misnamed[: limits.MAX_NOTES]
        if name in advance.problems
    }
    return run.load_result._replace(
        notes=limits.truncate_notes(notes), problems=problems, misnamed=dict.fromkeys(problems, "")
    )


def _describe_failures(run: SessionRun, failed_questions: set[str]) -> list[str]:
    challenge, spans = run.setup.runner.challenge, run.setup.spans
    required_names = list_required_names(challenge, include_hidden_inputs=False)
    failures = [failure for advance in run.advances.values() for failure in advance.failures]
    affected_questions = defaultdict(set)
    for failure in failures:
        position = failure.cell_index, failure.line
        for question in failed_questions:
            span = spans[question]
            if (span.blocks and span.start < position <= span.end) or (
                position <= span.read_position
                and not required_names[question].isdisjoint(failure.names)
            ):
                affected_questions[failure.root_index].add(question)
    notes = []
    for failure in failures:
        if failure.message:
            affected = affected_questions[failure.root_index]
            questions = [question for question in challenge.spec.questions if question in affected]
            suffix = f" This affects {_format_list(questions)}." if questions else ""
            notes.append(failure.message[:_MAX_NOTE_LENGTH] + suffix)
    return notes


def _format_list(items: list[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else items[0]
