"""Resolve a suite: generate the inputs, run the reference and check it against the spec."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from judge import cache
from judge.errors import Problem, SpecError
from judge.execution.calls import MAX_RESPONSE_BYTES
from judge.grading.case_types import get_handler
from judge.grading.expectations import resolve_expected_values
from judge.grading.max_scores import record_case_points
from judge.grading.questions import scale_points
from judge.grading.runner import Runner
from judge.grading.suite import CaseDraft, ResolvedCase, Suite
from judge.spec.model import SPEC_FILE, VALUE_CASE_TYPES, CaseType, Challenge
from judge.spec.parameters import derive_seed, draw_parameters

__all__ = ["CaseDraft", "derive_seed", "resolve_cases", "resolve_suite"]


def resolve_suite(runner: Runner, learner: str = "") -> Suite:
    challenge = runner.challenge

    def resolve_all() -> list[ResolvedCase]:
        _check_parameters(runner, learner)
        drafts = list(_iterate_drafts(challenge, learner))
        cases = _raise_problems(resolve_cases(runner, drafts, learner))
        _raise_problems(list(_find_duplicate_names(runner, cases)))
        points = scale_points(challenge.spec, [(case.question, case.points) for case in cases])
        return [replace(case, points=value) for case, value in zip(cases, points, strict=True)]

    if learner:  # rarely reused, so not cached on disk
        return Suite(challenge, resolve_all(), learner)
    cached_type = list[tuple[ResolvedCase, tuple[dict[str, str], str]]]
    key = (challenge.name, runner.versions)
    cached_entries = cache.get_or_compute(
        "suite", key, cached_type, lambda: [(case, case.display_values) for case in resolve_all()]
    )
    # Prefill the cached property, so that reporting a failed case does not import numpy.
    for case, display_values in cached_entries:
        vars(case)["display_values"] = display_values
    suite = Suite(challenge, [case for case, _ in cached_entries])
    record_case_points(suite)
    return suite


def _check_parameters(runner: Runner, learner: str) -> None:
    try:
        draw_parameters(runner.challenge, learner)
    except ValueError as error:
        from judge.spec.yaml_tree import parse_yaml

        line = parse_yaml(runner.challenge.files[SPEC_FILE], SPEC_FILE).find_line("parameters")
        raise SpecError([runner.build_problem(SPEC_FILE, line, f"parameters: {error}")]) from None


def _raise_problems(items: Sequence[ResolvedCase | Problem]) -> list[ResolvedCase]:
    if problems := [item for item in items if isinstance(item, Problem)]:
        raise SpecError(problems)
    return [item for item in items if isinstance(item, ResolvedCase)]


def _find_duplicate_names(runner: Runner, cases: list[ResolvedCase]) -> Iterator[Problem]:
    """Report what the loader cannot: a collected test that has another case's name."""
    names: set[str] = set()
    for case in cases:
        if case.name in names:
            yield runner.build_case_problem(
                case.case_index, f"another case is already named '{case.name}'"
            )
        names.add(case.name)


def _iterate_drafts(challenge: Challenge, learner: str) -> Iterator[CaseDraft]:
    generator_learner = learner if challenge.spec.per_learner else ""
    for index, spec_case in enumerate(challenge.spec.cases):
        if not (generate := spec_case.generate):
            yield CaseDraft(spec_case.name, index, spec_case.args, learner=learner)
            continue
        for number in range(1, generate.count + 1):
            name = f"{spec_case.name} #{number}" if generate.count > 1 else spec_case.name
            seed = derive_seed(challenge, spec_case.name, number, generator_learner)
            yield CaseDraft(name, index, seed=seed, size=generate.size, learner=learner)


def resolve_cases(
    runner: Runner, drafts: list[CaseDraft], learner: str = ""
) -> list[ResolvedCase | Problem]:
    """Return a resolved case or a Problem for each draft; several for a pytest draft.

    Points are as the spec's case gives them, before a question's `points` are shared.
    """
    resolved = resolve_expected_values(runner, _build_cases(runner, drafts), learner)
    return [_set_call_limits(item) for item in resolved]


def _build_cases(runner: Runner, drafts: list[CaseDraft]) -> list[ResolvedCase | Problem]:
    drafts_by_type: dict[CaseType, list[CaseDraft]] = {}
    for draft in drafts:
        case_type = runner.challenge.settings[draft.case_index].type
        drafts_by_type.setdefault(case_type, []).append(draft)
    items: list[ResolvedCase | Problem] = []
    for case_type, type_drafts in drafts_by_type.items():
        if case_type == "pytest":
            items += _collect_tests(runner, type_drafts)
        else:
            items += get_handler(case_type).build_cases(runner, type_drafts)
    if len(drafts_by_type) > 1:  # restore the spec's order; the sort is stable
        items.sort(key=lambda item: -1 if isinstance(item, Problem) else item.case_index)
    return items


def _collect_tests(runner: Runner, drafts: list[CaseDraft]) -> list[ResolvedCase]:
    """Collect pytest files once, even if the other cases differ between learners."""
    key = (runner.challenge.name, runner.versions, [draft.case_index for draft in drafts])
    return cache.get_or_compute(
        "tests",
        key,
        list[ResolvedCase],
        lambda: _raise_problems(get_handler("pytest").build_cases(runner, drafts)),
    )


def _set_call_limits(case: ResolvedCase | Problem) -> ResolvedCase | Problem:
    """Set the response size limit, the batch group and the conversion of the value.

    The child process can read the limit, so it is coarse and reveals little of the expected value.
    """
    if isinstance(case, Problem) or case.type not in VALUE_CASE_TYPES:
        return case
    max_response_bytes = 1 << 20
    while max_response_bytes < min(16 * len(case.encoded_expected or b""), MAX_RESPONSE_BYTES):
        max_response_bytes *= 16
    batch_group = 1 + case.hidden  # hidden and visible inputs are never in one batch
    call = replace(
        case.call,
        max_response_bytes=max_response_bytes,
        batch_group=batch_group,
        has_exact_types=case.settings.equality in ("python", "typed"),
    )
    return replace(case, call=call)
