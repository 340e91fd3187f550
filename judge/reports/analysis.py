"""Class statistics: the score distribution, failure groups and per-case pass rates."""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from judge.course.attempts import get_unusable_reason
from judge.course.model import AssignmentGrade, ClassGrades
from judge.feedback.code_mistakes import MISTAKE_TYPES
from judge.repair.hints import HINTS
from judge.results import CaseResult, Result

BIN_COUNT = 10
_LOCATION = re.compile(r"(Cell \d+, line|Line) \d+: ")
_TITLES = {  # of the diagnoses whose message is particular to one learner
    "failing-inputs": "Only inputs of one type fail, such as empty ones.",
    "not-implemented": "A function is not implemented.",
    "partial-repair": "Small edits fix some of the functions.",
    "undefined-name": "A name is used before it is defined.",
}
_UNAVAILABLE_PACKAGE = re.compile(r" (\w{1,40})[\w.]{0,80} is not available in this challenge")
_EXCEPTION_NAME = re.compile(r"\b[A-Z][A-Za-z]{1,30}Error\b")


class ScoreDistribution(NamedTuple):
    counts: list[int]  # one bin per tenth of the maximum, then one for the full score
    median: float
    mean: float


class FailureGroup(NamedTuple):
    label: str  # a diagnosis id, an edit type, an exception's name, or empty
    message: str
    learners: list[int]  # indices into the results


class CaseStatistics(NamedTuple):
    name: str
    hidden: bool
    pass_rate: float
    discrimination: float | None


def compute_distribution(totals: Sequence[float], maximum: float) -> ScoreDistribution:
    fractions = (total / maximum if maximum else 1 for total in totals)
    counts = Counter(
        max(0, min(BIN_COUNT, int(fraction * BIN_COUNT + 1e-9))) for fraction in fractions
    )
    bins = [counts[index] for index in range(BIN_COUNT + 1)]
    return ScoreDistribution(bins, statistics.median(totals), statistics.fmean(totals))


def group_failures(results: Sequence[Result]) -> list[FailureGroup]:
    """Group failed results by cause, largest group first. A result may have several causes."""
    groups: defaultdict[tuple[str, str], list[tuple[int, str]]] = defaultdict(list)
    for index, result in enumerate(results):
        if result.status == "failed":
            causes = _find_causes(result)
            for label, title in causes.items():
                groups[label, ""].append((index, title))
            if not causes:
                key = "", result.behaviour or f"unique {index}"
                groups[key].append((index, _get_failure_message(result)))
    failure_groups = [
        FailureGroup(
            label, _find_most_common(title for _, title in members), [index for index, _ in members]
        )
        for (label, _), members in groups.items()
    ]
    return sorted(failure_groups, key=lambda group: -len(group.learners))


def _find_causes(result: Result) -> dict[str, str]:
    """Map labels to titles: those of the diagnoses and the repair's edits, or else the error."""
    causes: dict[str, str] = {}
    named_edit_types: set[str] = set()
    for diagnosis in result.diagnoses:
        title = diagnosis.message
        if (mistake_type := MISTAKE_TYPES.get(diagnosis.id)) and _LOCATION.match(title):
            title = _format_title(mistake_type.message)
            named_edit_types.update(mistake_type.edit_types)
        if not (result.repair and diagnosis.id in ("failing-inputs", "constant", "shape")):
            causes.setdefault(diagnosis.id, _TITLES.get(diagnosis.id, title))
    for edit in result.repair.edits if result.repair else ():
        if edit.type not in named_edit_types:
            causes.setdefault(edit.type, _format_title(HINTS.get(edit.type, edit.type)))
    case = find_first_failure(result)
    if not causes and case and case.verdict == "timeout":
        causes["timeout"] = "The code exceeds the time limit."
    has_exception = not causes and case and case.verdict == "error" and case.detail
    if has_exception and case and (match := _EXCEPTION_NAME.search(case.message)):
        causes[match[0]] = f"The code raises {match[0]}."
    return causes


def _format_title(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


def count_unavailable_packages(results: Iterable[Result]) -> Counter[str]:
    """Count, for each package, the failed results whose code could not import it."""
    counts: Counter[str] = Counter()
    for result in results:
        if result.status == "failed":
            messages = (*result.notes, *(case.message for case in result.cases if not case.hidden))
            counts.update(set(_UNAVAILABLE_PACKAGE.findall(" ".join(messages))))
    return counts


def find_first_failure(result: Result) -> CaseResult | None:
    return next((case for case in result.cases if case.verdict != "passed"), None)


def compute_case_statistics(results: Sequence[Result]) -> list[CaseStatistics]:
    """Discrimination is the correlation of passing a case with the points on the other cases."""
    outcomes: dict[tuple[str, bool], Counter[tuple[bool, float]]] = defaultdict(Counter)
    patterns = Counter(
        tuple([(case.name, case.hidden, case.verdict, case.points) for case in result.cases])
        for result in results
    )
    for pattern, count in patterns.items():
        total = sum(points for *_, points in pattern)
        for name, hidden, verdict, points in pattern:
            outcomes[name, hidden][verdict == "passed", round(total - points, 6)] += count
    return [CaseStatistics(*case, *_compute_rates(counts)) for case, counts in outcomes.items()]


def _compute_rates(counts: Counter[tuple[bool, float]]) -> tuple[float, float | None]:
    """Return the pass rate and point-biserial correlation; keys are (passed, other points)."""
    result_count = counts.total()
    pass_rate = sum(count for (passed, _), count in counts.items() if passed) / result_count
    if pass_rate in (0, 1) or len({other_points for _, other_points in counts}) == 1:
        return pass_rate, None
    mean = sum(other_points * count for (_, other_points), count in counts.items()) / result_count
    variance = (
        sum((other_points - mean) ** 2 * count for (_, other_points), count in counts.items())
        / result_count
    )
    covariance = sum(
        (other_points - mean) * count for (passed, other_points), count in counts.items() if passed
    )
    return pass_rate, covariance / result_count / (variance * pass_rate * (1 - pass_rate)) ** 0.5


def _find_most_common(messages: Iterable[str]) -> str:
    return Counter(messages).most_common(1)[0][0]


def _get_failure_message(result: Result) -> str:
    case = find_first_failure(result)
    if case is None:
        return " ".join(result.notes)
    return f"{case.question}: " * bool(case.question) + (case.message or case.verdict)


def get_display_status(grade: AssignmentGrade) -> str:
    """Return `grade.status`, or "partial" in place of "failed" if any points were earned."""
    return (
        "partial" if grade.status == "failed" and _compute_earned_fraction(grade) else grade.status
    )


def format_status(grade: AssignmentGrade) -> str:
    """Partial credit is shown as a percentage, which is never rounded to 0 or up to 100."""
    if (status := get_display_status(grade)) != "partial":
        return status
    return f"{max(1, int(100 * _compute_earned_fraction(grade) + 1e-9))}%"


def _compute_earned_fraction(grade: AssignmentGrade) -> float:
    """Of the total or, until every manual question is graded, of the automatic points."""
    if grade.total is not None:
        return max(0, grade.total / grade.max_total) if grade.max_total else 0
    results = [challenge_grade.result for challenge_grade in grade.challenge_grades.values()]
    max_score = sum(result.max_score for result in results)
    return sum(result.score or 0 for result in results) / max_score if max_score else 0


def find_ungraded(class_grades: ClassGrades) -> list[AssignmentGrade]:
    return [
        grade for grade in class_grades.grades if grade.status == "ungraded" and grade.total is None
    ]


def find_missing(class_grades: ClassGrades) -> list[AssignmentGrade]:
    return [
        grade
        for grade in class_grades.grades
        if grade.status == "missing" and grade.total is None and not grade.is_excused
    ]


def find_unusable(class_grades: ClassGrades) -> dict[str, str]:
    """Map each learner to the reason that a challenge scored zero without running any code."""
    return {
        grade.learner: reason
        for grade in class_grades.grades
        for challenge_grade in grade.challenge_grades.values()
        if (reason := get_unusable_reason(challenge_grade.result))
        and not (challenge_grade.override or grade.override)
    }


def list_submitted_files(grade: AssignmentGrade) -> list[str]:
    """List the learner's file names, if the LMS download recorded them."""
    attempts = (
        challenge_grade.attempt
        for challenge_grade in grade.challenge_grades.values()
        if challenge_grade.attempt
    )
    return sorted({name for attempt in attempts for name in attempt.prefixes})
