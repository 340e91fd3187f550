"""Diagnose a failed submission and find a small failing input.

The expensive work is done once per failure signature. Submissions with one signature share their
diagnoses and a candidate input; the output reported for that input is always the learner's own.
"""

import os
from collections.abc import Container, Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import NamedTuple

from judge.feedback.authored_mistakes import Mistake, find_contradicted_ids
from judge.feedback.code_mistakes import diagnose_stubs
from judge.feedback.diagnose import diagnose_outcomes
from judge.feedback.evidence import ProgramOutcomes, SuiteExpectations
from judge.grading import shrink
from judge.grading.mistakes import build_expectations, build_outcomes, load_mistakes
from judge.grading.probes import probe_function
from judge.grading.runner import Execution, Runner
from judge.grading.suite import ResolvedCase, Suite
from judge.memoization import Memoizer
from judge.results import CaseDetail, CaseResult, Diagnosis

MAX_CACHED_SUITES, MAX_CACHED_SIGNATURES = 32, 10_000
# Outputs do not determine these ids: a hard-coded value looks like a cached one.
UNCACHEABLE_IDS = {"constant", "keeps-state"}


@contextmanager
def _suppress_diagnosis_errors() -> Iterator[None]:
    """Suppress exceptions unless JUDGE_DEBUG is set: a failed diagnosis must not lose the score."""
    try:
        yield
    except Exception:
        if os.environ.get("JUDGE_DEBUG"):
            raise


class DiagnosisService:
    """Thread-safe. Two threads may diagnose a new signature at once, which only duplicates work."""

    def __init__(self) -> None:
        self._suite_caches: dict[Hashable, _SuiteDiagnosisCache] = {}

    def diagnose_failure(
        self,
        runner: Runner,
        suite: Suite,
        execution: Execution,
        case_results: list[CaseResult],
        failure_signature: str,
    ) -> tuple[tuple[Diagnosis, ...], CaseDetail | None]:
        load_result = execution.load_result
        rename_message = " ".join(
            load_result.problems.get(name, "") for name in load_result.misnamed
        ).strip()
        diagnoses: tuple[Diagnosis, ...] = (
            (Diagnosis("misnamed", rename_message),) if rename_message else ()
        )
        example = None
        if all(case_result.detail is None for case_result in case_results):  # no case was executed
            return diagnoses, example
        suite_cache = self._get_suite_cache(suite)
        job = _DiagnosisJob(runner, suite, execution, case_results, failure_signature, suite_cache)
        with _suppress_diagnosis_errors():
            if suite.learner:
                suite_cache.get_mistakes(runner, suite, self._find_excluded_ids(job))
            diagnoses = job.add_stub_diagnosis(job.compute_diagnoses()) + diagnoses
            if shrink.is_shrinking_useful(suite, case_results) and all(
                diagnosis.id != "keeps-state" for diagnosis in diagnoses
            ):
                example = job.find_example()
        return diagnoses, example

    def warm_up(self, runner: Runner, suite: Suite) -> None:
        """Precompute the mistakes' outcomes and the shrink candidates for `suite`."""
        import_module("judge.feedback.numeric")
        suite_cache = self._get_suite_cache(suite)
        with _suppress_diagnosis_errors():
            suite_cache.get_mistakes(runner, suite)
            if shrink.is_shrinking_enabled(suite):
                suite_cache.get_candidates(runner, suite)

    def _find_excluded_ids(self, job: "_DiagnosisJob") -> set[str]:
        """Return the ids of mistakes that non-generated cases contradict, from cached outcomes."""
        cases, challenge = job.suite.cases, job.suite.challenge
        indices = [
            index
            for index, case in enumerate(cases)
            if not challenge.spec.cases[case.case_index].generate
        ]
        if not indices:
            return set()
        shared_suite = Suite(challenge, [cases[index] for index in indices])
        expectations, mistakes = self._get_suite_cache(shared_suite).get_mistakes(
            job.runner, shared_suite
        )
        outcomes = build_outcomes(job.suite, job.execution, job.case_results)
        return find_contradicted_ids(
            ProgramOutcomes(expectations, [outcomes[index] for index in indices]), mistakes
        )

    def _get_suite_cache(self, suite: Suite) -> "_SuiteDiagnosisCache":
        key = (suite.challenge.name, suite.challenge.digest, *(case.name for case in suite.cases))
        if suite.learner:  # per-learner inputs: a cache entry would never be reused
            return _SuiteDiagnosisCache()
        if key not in self._suite_caches and len(self._suite_caches) >= MAX_CACHED_SUITES:
            self._suite_caches = {}
        return self._suite_caches.get(key) or self._suite_caches.setdefault(
            key, _SuiteDiagnosisCache()
        )


class _SuiteDiagnosisCache:
    """Cached diagnoses, failing inputs, mistakes and shrink candidates for one suite."""

    def __init__(self) -> None:
        self.diagnoses: dict[str, tuple[Diagnosis, ...]] = {}  # by failure signature
        self.failing_cases: dict[str, ResolvedCase | None] = {}
        self._memoize = Memoizer()

    def get_mistakes(
        self, runner: Runner, suite: Suite, excluded_ids: Container[str] = ()
    ) -> tuple[SuiteExpectations, list[Mistake]]:
        def load_failing_mistakes() -> tuple[SuiteExpectations, list[Mistake]]:
            expectations = build_expectations(suite)
            mistakes = load_mistakes(runner, suite, expectations, excluded_ids)
            # Compute `failures` under the lock, so that other threads only read it.
            return expectations, [mistake for mistake in mistakes if mistake.outcomes.failures]

        return self._memoize("mistakes", load_failing_mistakes)

    def get_candidates(self, runner: Runner, suite: Suite) -> list[shrink.Candidate]:
        return self._memoize("candidates", lambda: shrink.get_candidates(runner, suite))


class _DiagnosisJob(NamedTuple):
    runner: Runner
    suite: Suite
    execution: Execution
    case_results: list[CaseResult]
    failure_signature: str
    suite_cache: _SuiteDiagnosisCache

    def compute_diagnoses(self) -> tuple[Diagnosis, ...]:
        runner, suite, execution, case_results, failure_signature, suite_cache = self
        if failure_signature in suite_cache.diagnoses:
            return suite_cache.diagnoses[failure_signature]
        expectations, mistakes = suite_cache.get_mistakes(runner, suite)
        program_outcomes = ProgramOutcomes(
            expectations, build_outcomes(suite, execution, case_results)
        )
        diagnoses = tuple(
            diagnose_outcomes(
                program_outcomes,
                mistakes,
                partial(probe_function, runner, suite, execution, case_results),
            )
        )
        # Unrelated programs can raise the same exceptions, so errors are not cached.
        has_errors = any(case_result.verdict == "error" for case_result in case_results)
        if (
            not has_errors
            and UNCACHEABLE_IDS.isdisjoint(diagnosis.id for diagnosis in diagnoses)
            and self._has_capacity()
        ):
            suite_cache.diagnoses[failure_signature] = diagnoses
        return diagnoses

    def add_stub_diagnosis(self, diagnoses: tuple[Diagnosis, ...]) -> tuple[Diagnosis, ...]:
        """This depends on the source, so it is not cached by failure signature."""
        failed_functions = {
            case.call.function
            for case, case_result in zip(self.suite.cases, self.case_results, strict=True)
            if case_result.verdict != "passed"
            and case_result.detail
            and (case_result.verdict == "error" or case_result.detail.actual == "None")
        }
        if failed_functions and (stub := diagnose_stubs(self.execution.program, failed_functions)):
            return stub, *(diagnosis for diagnosis in diagnoses if diagnosis.id != "constant")
        return diagnoses

    def find_example(self) -> CaseDetail | None:
        runner, suite, execution, case_results, failure_signature, suite_cache = self
        if failure_signature in suite_cache.failing_cases:
            cached_case = suite_cache.failing_cases[failure_signature]
            if cached_case is None:
                return None
            if detail := shrink.reproduce_failure(runner, execution.program, cached_case):
                return detail
        candidates = suite_cache.get_candidates(runner, suite)
        failed_cases = [
            case
            for case, case_result in zip(suite.cases, case_results, strict=True)
            if case_result.verdict != "passed"
        ]
        case, detail = shrink.find_failing_input(
            runner, execution.program, candidates, failed_cases
        ) or (
            None,
            None,
        )
        if self._has_capacity():
            suite_cache.failing_cases[failure_signature] = case
        return detail

    def _has_capacity(self) -> bool:
        return (
            len(self.suite_cache.diagnoses) + len(self.suite_cache.failing_cases)
            < MAX_CACHED_SIGNATURES
        )
