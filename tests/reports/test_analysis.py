import numpy as np
import pytest
from msgspec.structs import replace

from judge.reports.analysis import compute_case_statistics, compute_distribution, group_failures
from judge.results import CaseResult, Diagnosis, Result
from tests.reports.sample_class import (
    build_passed_result,
    build_sign_error_result,
    build_ungraded_result,
)


def test_discrimination_is_the_correlation_with_the_other_cases():
    rng = np.random.default_rng(0)
    pass_matrix = rng.random((200, 5)) < rng.random((200, 1))
    pass_matrix[:, 3], pass_matrix[:, 4] = ~pass_matrix[:, 0], True

    def build_result(row):
        cases = [
            CaseResult(str(index), False, "passed" if is_passed else "wrong", float(is_passed), 1)
            for index, is_passed in enumerate(row)
        ]
        return Result("", "c", "failed", float(row.sum()), 5, tuple(cases))

    *varying_cases, always_passed_case = compute_case_statistics(
        [*map(build_result, pass_matrix), build_ungraded_result("x")]
    )
    for column, case in zip(pass_matrix.T, varying_cases, strict=False):
        assert case.pass_rate == pytest.approx(column.mean())
        assert case.discrimination == pytest.approx(
            np.corrcoef(column, pass_matrix.sum(1) - column)[0, 1]
        )
    assert (always_passed_case.pass_rate, always_passed_case.discrimination) == (1, None)


def test_failures_are_grouped_by_diagnosis_or_failure_signature():
    undiagnosed = replace(build_sign_error_result(""), diagnoses=())
    results = [
        undiagnosed,
        build_passed_result(""),
        build_sign_error_result(""),
        undiagnosed,
        replace(undiagnosed, behaviour="other"),
    ]
    results += [
        replace(build_sign_error_result(""), behaviour="other"),
        build_sign_error_result(""),
    ]
    assert [(group.label, group.learners) for group in group_failures(results)] == [
        ("sign", [2, 5, 6]),
        ("", [0, 3]),
        ("", [4]),
    ]


def test_result_with_two_diagnoses_is_in_two_groups():
    two_diagnoses = replace(
        build_sign_error_result(""),
        diagnoses=(Diagnosis("rounded", "Rounded."), *build_sign_error_result("").diagnoses),
    )
    assert group_failures([two_diagnoses, build_sign_error_result("")]) == [
        ("sign", "The sign is flipped.", [0, 1]),
        ("rounded", "Rounded.", [0]),
    ]


def test_full_score_has_a_separate_bin():
    assert compute_distribution([0, 0.9, 2.99, 3, 4], 3).counts == [1, 0, 0, 1, 0, 0, 0, 0, 0, 1, 2]
