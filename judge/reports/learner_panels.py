"""Each learner's code and results, as JSON from which the report builds a panel on demand.

Many learners have identical failures, so each distinct HTML fragment is rendered and stored once.
"""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from judge.course.model import ChallengeGrade, ClassGrades
from judge.feedback.summary import group_by_question
from judge.reports.listings import Listing
from judge.reports.pages import environment, render_numbered_lines
from judge.results import CaseResult, ManualAnswer, QuestionResult, Result
from judge.text import escape_control_characters

MAX_DETAIL_CHARACTERS = 30_000_000  # above this total, a failed case shows only its message

_encode_key = msgspec.msgpack.Encoder().encode


class _FragmentPool:
    """Deduplicated HTML fragments, addressed by index."""

    def __init__(self) -> None:
        self.html: list[str] = []
        self._macros: Any = environment().get_template("result.html").module
        self._character_count = 0
        self._index_by_key: dict[tuple[str, bytes], int] = {}
        self._indices_by_cases: dict[bytes, list[int]] = {}

    def add_fragment(self, macro: str, *values: object) -> int:
        key = macro, _encode_key(values)
        if key not in self._index_by_key:
            self._index_by_key[key] = len(self.html)
            self.html.append(str.__str__(getattr(self._macros, macro)(*values)))
            self._character_count += len(self.html[-1])
        return self._index_by_key[key]

    def add_cases(self, result: Result) -> list[int]:
        key = _encode_key((result.cases, result.questions))
        if key in self._indices_by_cases:
            return self._indices_by_cases[key]
        indices = []
        for question, cases in group_by_question(result) if result.score is not None else ():
            if result.questions:
                indices.append(self._add_question(question, cases))
            indices += map(self._add_case, cases)
        if len(self._indices_by_cases) < 500:
            self._indices_by_cases[key] = indices
        return indices

    def _add_question(self, question: QuestionResult | None, cases: list[CaseResult]) -> int:
        if question and question.answer and self._character_count > MAX_DETAIL_CHARACTERS:
            answer = question.answer
            omitted = ManualAnswer("This answer is omitted, to limit the size of the report.")
            question = replace(question, answer=answer if answer.is_empty else omitted)
        verdicts = [CaseResult("", False, case.verdict, 0, 0) for case in cases]
        return self.add_fragment("question_view", question, verdicts)

    def _add_case(self, case: CaseResult) -> int:
        if (
            self._character_count > MAX_DETAIL_CHARACTERS
            and ("case_view", _encode_key((case,))) not in self._index_by_key
        ):
            case = replace(case, detail=None)
        return self.add_fragment("case_view", case)


def render_panels_json(
    class_grades: ClassGrades,
    listings: dict[str, list[Listing]],
    attempt_url: Callable[[int], str] | None,
) -> Iterator[bytes]:
    fragments = _FragmentPool()

    def build_panel(challenge_grade: ChallengeGrade, listing: Listing) -> dict[str, object]:
        summary = replace(challenge_grade.result, learner="", file="", cases=(), questions=())
        submission_time = challenge_grade.attempt.submitted if challenge_grade.attempt else None
        return {
            "attempt": f"{challenge_grade.selection_reason}, {submission_time:%Y-%m-%d %H:%M %Z}"
            if submission_time
            else challenge_grade.selection_reason,
            "url": attempt_url(challenge_grade.attempt.id)
            if attempt_url and challenge_grade.attempt
            else "",
            "summary": [
                fragments.add_fragment(
                    "mark_view",
                    replace(challenge_grade, result=summary, attempt=None),
                    True,
                ),
                fragments.add_fragment("result_summary", summary),
            ],
            "cases": fragments.add_cases(challenge_grade.result),
            "code": [
                (
                    escape_control_characters(cell.label),
                    str.__str__(render_numbered_lines(cell.source)),
                )
                for cell in listing
            ],
        }

    yield b'{"learners":['
    for index, grade in enumerate(class_grades.grades):
        panels = [
            build_panel(challenge_grade, listings[name][index])
            for name, challenge_grade in grade.challenge_grades.items()
        ]
        adjustments_index = fragments.add_fragment(
            "remarks_view", grade.override, grade.comment, True
        )
        yield b"," * bool(index) + _encode_script_json(
            {"adjustments": adjustments_index, "grades": panels}
        )
    yield b'],"fragments":['
    for index, html in enumerate(fragments.html):
        yield b"," * bool(index) + _encode_script_json(html)
    yield b"]}"


def _encode_script_json(value: object) -> bytes:
    """Encode JSON that can neither close its <script> nor open a comment or another script."""
    return msgspec.json.encode(value).replace(b"<", rb"\u003c")
