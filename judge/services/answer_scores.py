"""Score the manually graded answers of an attempt, including grades kept from earlier attempts."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from msgspec import msgpack

from judge.course.model import Attempt, ResultRecord
from judge.course.rubrics import (
    PROGRAM_QUESTION,
    AnswerGrade,
    AnswerScore,
    Assessment,
    Rubric,
    compute_points,
    merge_rubric,
    select_grades,
)
from judge.results import ManualAnswer, Result
from judge.spec.model import Challenge, Question
from judge.storage.gradebook import Gradebook
from judge.storage.manual_grades import ManualGradeStore, QuestionKey
from judge.storage.records import ResultKey


def get_manual_questions(challenge: Challenge) -> dict[str, Question]:
    return {id: question for id, question in challenge.spec.questions.items() if question.manual}


def find_answer(result: Result, question_id: str) -> ManualAnswer | None:
    """None means that the graded file as a whole is the answer."""
    return next((entry.answer for entry in result.questions if entry.id == question_id), None)


def compute_answer_digest(answer: ManualAnswer) -> str:
    """Trailing whitespace does not distinguish answers."""
    lines = [
        [line.rstrip() for line in text.split("\n")] for text in (answer.markdown, answer.code)
    ]
    return hashlib.sha256(msgpack.encode((lines, answer.figures))).hexdigest()[:32]


def compute_file_digest(files: Mapping[str, bytes], file_name: str) -> str:
    """Digest the graded file or, if it is not stored under `file_name`, every file."""
    contents = [files[file_name]] if file_name in files else sorted(files.values())
    normalized = [content.replace(b"\r\n", b"\n").rstrip() for content in contents]
    return hashlib.sha256(msgpack.encode(normalized)).hexdigest()[:32]


class AnswerDigests:
    """Digests of attempts' answers. Files are read on demand, and no answer is retained."""

    def __init__(self, gradebook: Gradebook, records: Mapping[ResultKey, ResultRecord]) -> None:
        self._gradebook = gradebook
        self._file_names = {key: record.result.file for key, record in records.items()}
        self._file_digests: dict[ResultKey, str] = {}
        self._answer_digests = {
            (*key, question.id): compute_answer_digest(question.answer)
            for key, record in records.items()
            for question in record.result.questions
            if question.answer
        }

    def inherit_digests(self, previous: "AnswerDigests") -> None:
        """Add the digests that `previous` has for the attempts that this object lacks."""
        self._answer_digests |= {
            key: digest
            for key, digest in previous._answer_digests.items()
            if key[:2] not in self._file_names
        }
        self._file_names = previous._file_names | self._file_names

    def has_answer(self, attempt_id: int, challenge: str, question_id: str) -> bool:
        return (attempt_id, challenge, question_id) in self._answer_digests

    def get_digest(self, attempt_id: int, challenge: str, question_id: str) -> str:
        key = attempt_id, challenge
        if digest := self._answer_digests.get((*key, question_id)):
            return digest
        if key not in self._file_digests:
            files = self._gradebook.read_files(attempt_id)
            self._file_digests[key] = compute_file_digest(files, self._file_names.get(key, ""))
        return self._file_digests[key]

    def select_grades(
        self, attempt_id: int, key: QuestionKey, grades: Iterable[AnswerGrade]
    ) -> tuple[AnswerGrade | None, AnswerGrade | None]:
        return select_grades(
            attempt_id,
            grades,
            lambda other_id: self.get_digest(other_id, *key) == self.get_digest(attempt_id, *key),
        )


class AnswerScorer:
    def __init__(
        self,
        gradebook: Gradebook,
        records: Mapping[ResultKey, ResultRecord],
        learner_ids: Collection[str] | None,
    ) -> None:
        store = ManualGradeStore(gradebook)
        self._grades: defaultdict[ResultKey, list[AnswerGrade]] = defaultdict(list)
        for grade in store.get_current_grades(learner_ids) if records else ():
            self._grades[grade.attempt_id, grade.challenge].append(grade)
        self._stored_rubrics = store.get_rubrics() if self._grades else {}
        self._rubrics: dict[QuestionKey, Rubric] = {}
        self._digests = AnswerDigests(gradebook, records if self._grades else {})

    def score_answers(
        self,
        questions: Mapping[str, Question],
        attempts: Iterable[Attempt],
        attempt: Attempt,
        result: Result,
    ) -> tuple[AnswerScore, ...]:
        """Score `attempt`, one of a learner's `attempts`, on each of the manual `questions`."""
        if result.score is None or not (questions or self._grades):
            return ()
        grades = [
            grade
            for entry in attempts
            for grade in self._grades.get((entry.id, result.challenge), ())
        ]
        scores = []
        for question_id in (*questions, PROGRAM_QUESTION):
            key, question = (result.challenge, question_id), questions.get(question_id)
            candidates = (grade for grade in grades if grade.question == question_id)
            grade, changed_grade = self._digests.select_grades(attempt.id, key, candidates)
            assessment = grade.assessment if grade else Assessment()
            if not question and assessment == Assessment():
                continue
            if key not in self._rubrics:
                self._rubrics[key] = merge_rubric(self._stored_rubrics.get(key), question)
            rubric, automatic_score = self._rubrics[key], None if question else result.score
            max_points = question.manual_points if question else result.max_score
            points = compute_points(assessment, rubric, max_points, automatic_score)
            if not question:
                points = 0 if points is None else round(points - result.score, 9)
            scores.append(
                AnswerScore(
                    question_id,
                    question.title if question else "",
                    points,
                    max_points,
                    rubric.describe_entries(assessment.entry_ids),
                    assessment.adjustment,
                    assessment.comment,
                    assessment.line_comments,
                    is_changed=changed_grade is not None,
                )
            )
        return tuple(scores)
