"""Record the reference's results in repeated runs, for the cases with `statistical`."""

from typing import Any

from msgspec.structs import replace

from judge import cache
from judge.comparison.statistical import DEFAULT_RUNS
from judge.errors import Problem, SpecError
from judge.grading.evaluation import build_reference_problem, execute_reference
from judge.grading.runner import Runner
from judge.grading.suite import ResolvedCase, Suite
from judge.spec.arguments import resolve_tags
from judge.spec.model import Statistical
from sandbox.wire import codec

MAX_OBSERVATION_BYTES = 64 << 20  # for one case
# Clear of the small seeds with which `judge verify` reruns the reference as a submission.
_FIRST_SEED = 1000


def record_observations(runner: Runner, suite: Suite) -> list[ResolvedCase | Problem]:
    """Return `suite.cases`, all statistical, with their observations and an expected value."""
    key = (
        runner.challenge.name,
        runner.versions,
        codec.encode(suite.parameters),
        [(case.name, case.call.inputs) for case in suite.cases],
    )
    encoded_observations = cache.get_or_compute(
        "observations", key, list[bytes], lambda: _run_reference(runner, suite)
    )
    return [
        _validate_case(runner, replace(case, encoded_observations=observations))
        for case, observations in zip(suite.cases, encoded_observations, strict=True)
    ]


def _get_options(case: ResolvedCase) -> Statistical:
    assert case.settings.statistical
    return case.settings.statistical


def _run_reference(runner: Runner, suite: Suite) -> list[bytes]:
    observations: list[list[Any]] = [[] for _ in suite.cases]
    run_counts = [0] * len(suite.cases)
    for index, case in enumerate(suite.cases):
        options = _get_options(case)
        if (frozen := runner.challenge.spec.cases[case.case_index].statistical) and (
            isinstance(frozen, Statistical) and frozen.observations is not None
        ):
            observations[index] = _read_observations(runner, case, frozen.observations)
        else:
            run_counts[index] = options.runs or DEFAULT_RUNS[options.method]
    for run_index in range(max(run_counts)):
        indices = [index for index, count in enumerate(run_counts) if run_index < count]
        cases = [suite.cases[index] for index in indices]
        responses = execute_reference(runner, replace(suite, cases=cases), _FIRST_SEED + run_index)
        for index, case, response in zip(indices, cases, responses, strict=True):
            if not response.has_value:
                raise SpecError([build_reference_problem(runner, case, response)])
            if len(response.report.response) * run_counts[index] > MAX_OBSERVATION_BYTES:
                message = f"its runs exceed {MAX_OBSERVATION_BYTES >> 20} MB; reduce 'runs'"
                raise SpecError([runner.build_case_problem(case.case_index, message)])
            observations[index].append(response.value)
    return list(map(codec.encode, observations))


def _read_observations(runner: Runner, case: ResolvedCase, raw_value: Any) -> list[Any]:
    try:
        return list(resolve_tags(runner.challenge, raw_value))
    except (ValueError, TypeError) as error:
        problem = runner.build_case_problem(case.case_index, f"observations: {error}")
        raise SpecError([problem]) from None


def _validate_case(runner: Runner, case: ResolvedCase) -> ResolvedCase | Problem:
    try:
        _ = case.statistical_comparison
    except ValueError as error:
        return runner.build_case_problem(case.case_index, str(error))
    return replace(case, encoded_expected=codec.encode(case.observations[0]))
