"""Derive diagnoses from a submission's outcomes. No code is executed here."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from judge.comparison.keys import pair_keys
from judge.comparison.value_types import unbox_scalar
from judge.feedback import structure
from judge.feedback.authored_mistakes import Mistake, match_mistakes
from judge.feedback.evidence import Failure, FieldObservation, ProgramOutcomes
from judge.feedback.fields import FieldPath, MissingField, format_field_name
from judge.feedback.messages import Finding, build_diagnoses
from judge.results import Diagnosis
from sandbox.wire import codec
from sandbox.wire.values import Series

MIN_CONCLUSIVE_CASES = 5  # with fewer, a numeric relation may be coincidental, so probe too


class FunctionProbe(Protocol):
    def __call__(self, function: str) -> Finding | None:
        """Call `function` with varied inputs; return a finding that explains all its failures."""


class Explanation(NamedTuple):
    finding: Finding
    subject: str
    explained_failures: set[Failure]


def diagnose_outcomes(
    program: ProgramOutcomes, mistakes: Sequence[Mistake], probe: FunctionProbe
) -> list[Diagnosis]:
    """Return the authored diagnoses, then the built-in ones in priority order."""
    authored_matches = match_mistakes(program, mistakes)
    explanations: list[Explanation] = []
    for function in program.expectations.fields:
        function_failures = {
            failure for failure in program.failures if failure.function == function
        }
        unexplained_failures = function_failures.difference(
            *(match.explained_failures for match in authored_matches)
        )
        if not unexplained_failures:
            continue
        function_explanations = list(_explain_failures(program, function, unexplained_failures))
        unexplained_failures = unexplained_failures.difference(
            *(explanation.explained_failures for explanation in function_explanations)
        )
        has_few_cases = (
            len(program.expectations.value_case_indices[function]) < MIN_CONCLUSIVE_CASES
        )
        is_inconclusive = has_few_cases and any(
            explanation.finding.id in ("squared", "scale", "rounded")
            for explanation in function_explanations
        )
        if (unexplained_failures or is_inconclusive) and (finding := probe(function)):
            authored_matches = [
                match
                for match in authored_matches
                if not match.explained_failures <= function_failures
            ]
            explanations.append(Explanation(finding, "", function_failures))
        else:
            explanations += [
                *function_explanations,
                *_explain_constant_values(program, function, unexplained_failures),
            ]
    authored_diagnoses = [match.diagnosis for match in authored_matches]
    built_in_diagnoses = build_diagnoses(
        (explanation.finding, explanation.subject) for explanation in explanations
    )
    return authored_diagnoses + [
        diagnosis
        for diagnosis in built_in_diagnoses
        if all(diagnosis.id != authored_diagnosis.id for authored_diagnosis in authored_diagnoses)
    ]


def _explain_failures(
    program: ProgramOutcomes, function: str, failures: set[Failure]
) -> Iterator[Explanation]:
    if (mutation_failure := Failure(function, "changed")) in failures:
        yield Explanation(_build_mutation_finding(program, function), "", {mutation_failure})
    field_failures = {failure for failure in failures if failure.type == "field"}
    if not field_failures:
        return
    root_observations = program.observe_field(function, ())
    outcomes = [
        program.outcomes[index]
        for index in root_observations
        if not root_observations[index].is_correct
    ]
    if all(observation.actual is None for observation in root_observations.values()):
        if all(outcome and outcome.has_output for outcome in outcomes):
            yield Explanation(Finding("printed"), "", field_failures)
        return
    fields = program.expectations.fields[function]
    if fields[0][:1] == (("wildcard", None),) and (
        key_finding := structure.diagnose_keys(list(root_observations.values()), False)
    ):
        yield Explanation(key_finding, "", field_failures)
        return
    for field in fields:
        if (failure := Failure(function, "field", field)) not in field_failures:
            continue
        explained_failures = {failure}
        if field and field[-1].type == "key_set":
            field = field[:-1]
            observations = _collect_observations(program, function, field)
            findings = (
                [
                    structure.diagnose_keys(observations, has_fixed_keys=True)
                    or structure.diagnose_shape(observations)
                ]
                if observations
                else []
            )
            explained_failures |= {
                other_failure
                for other_failure in field_failures
                if _is_field_missing(program, other_failure)
            }
        else:
            observations = _collect_observations(program, function, field)
            findings = _diagnose_values(observations) if observations else []
        for finding in filter(None, findings):
            yield Explanation(
                finding, _format_subject(program, function, field), explained_failures
            )


def _diagnose_values(observations: list[FieldObservation]) -> list[Finding | None]:
    from judge.feedback.numeric import find_numeric_relations  # imports numpy

    return [*find_numeric_relations(observations)] or [
        structure.diagnose_shape(observations)
        or structure.diagnose_keys(observations, has_fixed_keys=False)
    ]


def _collect_observations(
    program: ProgramOutcomes, function: str, field: FieldPath
) -> list[FieldObservation]:
    """Return the observations of `field`, one per key where keys are data.

    The list is empty if any case lacks the field.
    """
    observations = list(program.observe_field(function, field).values())
    if any(type(observation.actual) is MissingField for observation in observations):
        return []
    if field and field[-1].type == "wildcard":
        return [
            key_observation
            for observation in observations
            for key_observation in _split_by_key(observation)
        ]
    return observations


def _split_by_key(observation: FieldObservation) -> Iterator[FieldObservation]:
    actual: Series = observation.actual
    for actual_index, expected_index in pair_keys(actual.index, observation.expected.index).pairs:
        yield observation._replace(
            actual=actual.values[actual_index], expected=observation.expected.values[expected_index]
        )


def _is_field_missing(program: ProgramOutcomes, failure: Failure) -> bool:
    observations = program.observe_field(failure.function, failure.location).values()
    return all(type(observation.actual) is MissingField for observation in observations)


def _explain_constant_values(
    program: ProgramOutcomes, function: str, failures: set[Failure]
) -> Iterator[Explanation]:
    field_failures = {failure for failure in failures if failure.type == "field"}
    if _is_top_level(program, function):
        if field_failures and _is_hard_coded(list(program.observe_field(function, ()).values())):
            yield Explanation(Finding("constant", "variable"), function, field_failures)
        return
    if field_failures and (
        finding := structure.diagnose_constant(list(program.observe_field(function, ()).values()))
    ):
        yield Explanation(finding, _format_subject(program, function, ()), field_failures)
        return
    for field in program.expectations.fields[function]:
        if (failure := Failure(function, "field", field)) in field_failures and field:
            observations = _collect_observations(program, function, field)
            if observations and (finding := structure.diagnose_constant(observations)):
                yield Explanation(finding, _format_subject(program, function, field), {failure})


def _is_hard_coded(observations: list[FieldObservation]) -> bool:
    """Whether one value, which is right for some injected inputs, is given for all of them."""
    return (
        any(observation.is_correct for observation in observations)
        and len({codec.encode(observation.actual, unbox_scalar) for observation in observations})
        == 1
    )


def _build_mutation_finding(program: ProgramOutcomes, function: str) -> Finding:
    names = {
        name: None
        for expectation, outcome in zip(program.expectations.cases, program.outcomes, strict=True)
        if outcome and expectation.function == function and not expectation.hidden
        for name in outcome.changed_arguments
    }
    return Finding("changed-input", detail=" and ".join(names) or "an argument")


def _is_top_level(program: ProgramOutcomes, function: str) -> bool:
    return any(
        case.is_top_level for case in program.expectations.cases if case.function == function
    )


def _format_subject(program: ProgramOutcomes, function: str, field: FieldPath) -> str:
    """Return the name of `field`. Without a visible case its key may be hidden data: omit it."""
    expectations = program.expectations
    has_visible_case = any(
        not expectations.cases[index].hidden for index in expectations.value_case_indices[function]
    )
    name = format_field_name(field) if has_visible_case else ""
    if _is_top_level(program, function):
        return f"{name} of {function}" if name else function
    name = name or "answer"
    return f"{name} from {function}" if len(expectations.fields) > 1 else name
