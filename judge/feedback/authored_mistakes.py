"""Match a submission's outcomes against those of the authored mistakes.

A mistake matches only if, on every case, the submission has the same wrong value in every field
that the mistake gets wrong. Other fields are ignored, so two independent mistakes both match.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from judge.feedback.evidence import CaseOutcome, Failure, ProgramOutcomes
from judge.feedback.fields import is_same_projection
from judge.results import Diagnosis
from sandbox.wire.values import Opaque, Raised


class Mistake(NamedTuple):
    diagnosis: Diagnosis
    outcomes: ProgramOutcomes


class MistakeMatch(NamedTuple):
    diagnosis: Diagnosis
    explained_failures: frozenset[Failure]
    is_exact: bool  # values and exception messages match even in cases that expect no value


def match_mistakes(program: ProgramOutcomes, mistakes: Sequence[Mistake]) -> list[MistakeMatch]:
    """Greedily select mistakes that cover the most failures, omitting indistinguishable ones."""
    matches = [match for mistake in mistakes if (match := _match_mistake(program, mistake))]
    match_counts = Counter((match.explained_failures, match.is_exact) for match in matches)
    selected_matches, covered_failures = [], set[Failure]()
    for match in sorted(
        matches, key=lambda match: (-len(match.explained_failures), not match.is_exact)
    ):
        if not match.explained_failures <= covered_failures:
            covered_failures |= match.explained_failures
            selected_matches += (
                [match] if match_counts[match.explained_failures, match.is_exact] == 1 else []
            )
    # Failing the same few cases is weak evidence unless no other case fails like that.
    unexplained_functions = {
        failure.function
        for failure in program.failures - covered_failures
        if failure.type == "case"
    }
    return [
        match
        for match in selected_matches
        if not all(
            failure.type == "case" and failure.function in unexplained_functions
            for failure in match.explained_failures
        )
    ]


def find_contradicted_ids(program: ProgramOutcomes, mistakes: Sequence[Mistake]) -> set[str]:
    """Return the ids of mistakes with a wrong field value that `program` does not produce."""
    return {
        mistake.diagnosis.id
        for mistake in mistakes
        for failure in mistake.outcomes.failures
        if failure.type == "field" and not _is_same_failure(failure, program, mistake.outcomes)
    }


def _match_mistake(program: ProgramOutcomes, mistake: Mistake) -> MistakeMatch | None:
    mistake_program = mistake.outcomes
    case_failures = {failure for failure in mistake_program.failures if failure.type == "case"}
    # Wrong values identify a mistake. Its handling of invalid input need not match.
    required_failures = mistake_program.failures - case_failures or case_failures
    if not required_failures or not required_failures <= program.failures:
        return None
    if not all(
        _is_same_failure(failure, program, mistake_program) for failure in required_failures
    ):
        return None
    shared_failures = {
        failure
        for failure in case_failures & program.failures
        if _is_same_failure(failure, program, mistake_program)
    }
    is_exact = all(
        _is_identical_outcome(program, mistake_program, failure.location)
        for failure in shared_failures
    )
    if (
        required_failures == case_failures
        and not is_exact
        and not _has_passing_case(mistake_program, case_failures)
    ):
        return None  # any code can fail every case with a TypeError
    return MistakeMatch(mistake.diagnosis, frozenset(required_failures | shared_failures), is_exact)


def _has_passing_case(program: ProgramOutcomes, failures: set[Failure]) -> bool:
    functions = {failure.function for failure in failures}
    return any(
        expectation.expects_value
        and expectation.function in functions
        and outcome
        and outcome.verdict == "passed"
        for expectation, outcome in zip(program.expectations.cases, program.outcomes, strict=True)
    )


def _is_same_failure(
    failure: Failure, program: ProgramOutcomes, mistake_program: ProgramOutcomes
) -> bool:
    if failure.type == "case":
        return _summarize_outcome(program.outcomes[failure.location]) == _summarize_outcome(
            mistake_program.outcomes[failure.location]
        )
    if failure.type == "changed":
        return _collect_changed_arguments(program) == _collect_changed_arguments(mistake_program)
    mistake_observations, has_evidence = (
        mistake_program.observe_field(failure.function, failure.location),
        False,
    )
    for index, observation in program.observe_field(failure.function, failure.location).items():
        mistake_observation = mistake_observations.get(index)
        if mistake_observation is None or (
            observation.is_correct and mistake_observation.is_correct
        ):
            continue
        if not (
            is_same_projection(observation.actual, mistake_observation.actual, observation.criteria)
            or _is_same_opaque_value(program, mistake_program, index)
        ):
            return False
        outcome, mistake_outcome = program.outcomes[index], mistake_program.outcomes[index]
        if (
            outcome
            and mistake_outcome
            and outcome.value is None
            and outcome.has_output != mistake_outcome.has_output
        ):
            return False
        has_evidence = True
    return has_evidence


def _summarize_outcome(outcome: CaseOutcome | None) -> object:
    if outcome is None:
        return None
    exception_names = outcome.value.names[:1] if isinstance(outcome.value, Raised) else None
    # Returning None, a string or an exception signals an error; any other value ignores it.
    error_value_type = (
        type(outcome.value) if isinstance(outcome.value, str | Opaque | None) else None
    )
    return outcome.verdict, exception_names, error_value_type, outcome.printed_text.rstrip()


def _collect_changed_arguments(program: ProgramOutcomes) -> set[str]:
    return {name for outcome in program.outcomes if outcome for name in outcome.changed_arguments}


def _is_same_opaque_value(
    program: ProgramOutcomes, mistake_program: ProgramOutcomes, index: int
) -> bool:
    """Compare unserializable values, such as generators, by their descriptions."""
    value, mistake_value = (
        outcome.value if outcome else None
        for outcome in (program.outcomes[index], mistake_program.outcomes[index])
    )
    return (
        isinstance(value, Opaque)
        and isinstance(mistake_value, Opaque)
        and value.description == mistake_value.description
    )


def _is_identical_outcome(
    program: ProgramOutcomes, mistake_program: ProgramOutcomes, index: int
) -> bool:
    outcome, mistake_outcome = program.outcomes[index], mistake_program.outcomes[index]
    if not (outcome and mistake_outcome and outcome.is_complete and mistake_outcome.is_complete):
        return False
    if isinstance(outcome.value, Raised) and isinstance(mistake_outcome.value, Raised):
        return outcome.value.message == mistake_outcome.value.message
    return is_same_projection(
        outcome.value, mistake_outcome.value, program.expectations.cases[index].criteria
    )
