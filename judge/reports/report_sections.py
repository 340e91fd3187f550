"""One challenge's section of the class report."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from judge.course.model import AssignmentGrade, ClassGrades
from judge.reports import analysis
from judge.reports.listings import Listing
from judge.reports.similarity import SimilarityIndex, SimilarPair
from judge.results import CaseResult, Repair, Result
from judge.spec.model import Challenge

MAX_GROUPS = 20
MAX_PAIRS = 30  # displayed side by side; further pairs are only listed


class GroupExample(NamedTuple):
    failure_group: analysis.FailureGroup
    example_index: int  # learners in this module are indices into ClassGrades.grades
    listing: Listing
    failure: CaseResult | None
    repair: Repair | None


class SimilarSource(NamedTuple):
    grade_index: int
    source: str
    lines: set[int]


class ReportSection(NamedTuple):
    challenge: Challenge
    graded_count: int
    passed_count: int
    groups: list[GroupExample]
    ungrouped: list[int]
    cases: list[analysis.CaseStatistics]
    pairs: list[tuple[SimilarPair, SimilarSource, SimilarSource]]
    further_pairs: list[SimilarPair]  # with indices into ClassGrades.grades


def build_report_section(
    class_grades: ClassGrades,
    challenge: Challenge,
    listings: list[Listing],
    compared_files: set[tuple[int, str]],
) -> ReportSection:
    """`compared_files` accumulates (attempt id, file name), so each file is compared once."""
    results = [grade.challenge_grades[challenge.name].result for grade in class_grades.grades]
    failure_groups = analysis.group_failures(results)
    common_groups = [group for group in failure_groups if group.label or len(group.learners) > 1][
        :MAX_GROUPS
    ]
    grouped_indices = {index for failure_group in common_groups for index in failure_group.learners}
    groups = []
    for failure_group in common_groups:
        example_index = min(
            failure_group.learners, key=lambda index: _rank_example(results[index], listings[index])
        )
        failure = analysis.find_first_failure(results[example_index])
        listing, repair = listings[example_index], results[example_index].repair
        groups.append(GroupExample(failure_group, example_index, listing, failure, repair))
    return ReportSection(
        challenge,
        sum(result.score is not None for result in results),
        sum(result.status == "passed" for result in results),
        groups,
        [
            index
            for index, result in enumerate(results)
            if result.status == "failed" and index not in grouped_indices
        ],
        analysis.compute_case_statistics(results),
        *_find_similar_pairs(class_grades, challenge, listings, compared_files),
    )


def _rank_example(result: Result, listing: Listing) -> tuple[int, float]:
    """Sort key: fewest diagnoses and edits, then shortest source."""
    cause_count = len(result.diagnoses) + (len(result.repair.edits) if result.repair else 0)
    return cause_count, sum(len(cell.source) for cell in listing) or float("inf")


def _find_similar_pairs(
    class_grades: ClassGrades,
    challenge: Challenge,
    listings: list[Listing],
    compared_files: set[tuple[int, str]],
) -> tuple[list[tuple[SimilarPair, SimilarSource, SimilarSource]], list[SimilarPair]]:
    index_by_author: dict[tuple[str, str], int] = {}
    for index, grade in enumerate(class_grades.grades):
        challenge_grade = grade.challenge_grades[challenge.name]
        if (
            listings[index]
            and challenge_grade.attempt
            and (challenge_grade.attempt.id, challenge_grade.result.file) not in compared_files
        ):
            compared_files.add((challenge_grade.attempt.id, challenge_grade.result.file))
            index_by_author.setdefault(_get_author_key(grade), index)
    grade_indices = list(index_by_author.values())
    sources = ["\n".join([cell.source for cell in listings[index]]) for index in grade_indices]
    similarity_index = SimilarityIndex(sources, _list_provided_code(class_grades))
    pairs = similarity_index.find_pairs()

    def build_source(source_index: int, other_index: int) -> SimilarSource:
        return SimilarSource(
            grade_indices[source_index],
            sources[source_index],
            similarity_index.find_shared_lines(source_index, other_index),
        )

    detailed_pairs = [
        (pair, build_source(pair.first, pair.second), build_source(pair.second, pair.first))
        for pair in pairs[:MAX_PAIRS]
    ]
    reindexed_pairs = (
        pair._replace(first=grade_indices[pair.first], second=grade_indices[pair.second])
        for pair in pairs
    )
    return detailed_pairs, list(reindexed_pairs)[MAX_PAIRS:]


def _get_author_key(grade: AssignmentGrade) -> tuple[str, str]:
    """Return a key that is equal for the members of a group submission."""
    submitter = grade.submitter
    if submitter and submitter.group:
        return "group", submitter.group
    return "submitter", submitter.id if submitter else grade.learner


def _list_provided_code(class_grades: ClassGrades) -> Iterator[str]:
    for challenge in class_grades.challenges:
        for name, data in challenge.files.items():
            if name.endswith(".py"):
                yield data.decode()
            elif name.endswith(".md"):
                yield from re.findall(r"```\w*\n(.*?)```", data.decode(), re.DOTALL)
