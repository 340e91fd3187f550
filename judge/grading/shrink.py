"""Find the smallest failing input among small samples from the challenge's generators.

No candidate is derived from a hidden input. Candidates use separate random streams, are generated
once per challenge, and are the same for every learner.
"""

import math
from collections.abc import Iterator, Sequence

from msgspec import UNSET, Struct
from msgspec.structs import replace

from judge import cache
from judge.comparison.display import format_value, is_untruncated
from judge.comparison.numbers import compute_default_atol
from judge.comparison.value_types import SCALARS, classify_value
from judge.execution.calls import CallRequest
from judge.feedback.input_rounding import collect_floats, round_inputs
from judge.grading.case_types import is_session_required
from judge.grading.expectations import resolve_expected_values
from judge.grading.probes import rerun_cases, shorten_timeout
from judge.grading.resolution import CaseDraft, derive_seed, resolve_cases
from judge.grading.runner import Runner
from judge.grading.suite import ResolvedCase, Suite
from judge.results import CaseDetail, CaseResult
from judge.submission.program import Program
from sandbox.wire import codec

# (size, decimals) in search order. The last three expose mistakes that round numbers mask.
SAMPLE_SETTINGS = [(size, decimals) for size in (1, 2, 3, 4, 6, 8, 12) for decimals in (0, 0, 1)]
SAMPLE_SETTINGS += [(1, 3), (3, 3), (2, 6)]
MAX_CALLS, BATCH_SIZE = 72, 24  # per submission, and per child process


class Candidate(Struct, frozen=True):
    rank: int
    case: ResolvedCase
    encoded_inputs: list[bytes]  # each input before rounding, encoded


def is_shrinking_enabled(suite: Suite) -> bool:
    challenge = suite.challenge
    return bool(
        challenge.spec.shrink and challenge.reference_file and not is_session_required(challenge)
    )


def is_shrinking_useful(suite: Suite, case_results: Sequence[CaseResult]) -> bool:
    """Return whether some case fails, and every failing case is hidden or truncated in reports."""
    if not is_shrinking_enabled(suite):
        return False
    failures = [
        (case, case_result)
        for case, case_result in zip(suite.cases, case_results, strict=True)
        if case.type == "call" and _is_mismatch(case_result)
    ]
    return bool(failures) and all(case.hidden or not _is_small(case) for case, _ in failures)


def _is_mismatch(case_result: CaseResult) -> bool:
    return case_result.verdict in ("wrong", "error") and case_result.detail is not None


def _is_small(case: ResolvedCase) -> bool:
    return all(map(is_untruncated, case.display_values[0].values()))


def get_candidates(runner: Runner, suite: Suite) -> list[Candidate]:
    """Return candidates from the generators of `suite` that share no value with a hidden input."""
    key = (runner.challenge.name, runner.versions)
    candidates = cache.get_or_compute(
        "small", key, list[Candidate], lambda: _generate_candidates(runner)
    )
    hidden_inputs, visible_inputs = set[bytes](), set[bytes]()
    for case in suite.cases:
        encoded_arguments = [
            codec.encode(value) for value in case.inputs if classify_value(value) not in SCALARS
        ]
        (hidden_inputs if case.hidden else visible_inputs).update(
            [case.call.inputs, *encoded_arguments]
        )
    hidden_inputs -= visible_inputs
    case_indices = {case.case_index for case in suite.cases}
    return [
        candidate
        for candidate in candidates
        if candidate.case.case_index in case_indices
        and hidden_inputs.isdisjoint([candidate.case.call.inputs, *candidate.encoded_inputs])
    ]


def _generate_candidates(runner: Runner) -> list[Candidate]:
    drafts = list(_iterate_drafts(runner))
    generated = resolve_cases(runner, [draft for _, draft in drafts])
    samples = []
    for (rank, _), case in zip(drafts, generated, strict=True):
        if (
            isinstance(case, ResolvedCase)
            and len(case.call.inputs) < 10_000
            and has_valid_result(case)
        ):
            inputs = round_inputs(case.inputs, SAMPLE_SETTINGS[rank][1])
            if inputs is not None:
                samples.append((rank, case, _replace_inputs(case, inputs)))
    resolved = resolve_expected_values(runner, [rounded_case for _, _, rounded_case in samples])
    return [
        Candidate(
            rank,
            case,
            [
                unrounded_case.call.inputs,
                *map(codec.encode, [*unrounded_case.inputs, *case.inputs]),
            ],
        )
        for (rank, unrounded_case, _), case in zip(samples, resolved, strict=True)
        if isinstance(case, ResolvedCase) and _is_small(case) and has_valid_result(case)
    ]


def _iterate_drafts(runner: Runner) -> Iterator[tuple[int, CaseDraft]]:
    challenge = runner.challenge
    for index, spec_case in enumerate(challenge.spec.cases):
        # Literal calls and kwargs are part of a hidden input; a figure has no text form.
        has_hidden_literals = spec_case.hidden and (
            spec_case.calls
            or spec_case.kwargs
            or spec_case.args
            or (spec_case.generate and isinstance(spec_case.generate.calls, list))
        )
        is_displayable = not (challenge.settings[index].figure or spec_case.statistical)
        if not spec_case.generate or has_hidden_literals or not is_displayable:
            continue
        # Largest first: a generator that hangs on small sizes must not block the other sizes.
        ranked_settings = sorted(enumerate(SAMPLE_SETTINGS), key=lambda item: -item[1][0])
        drafts = [
            (
                rank,
                CaseDraft(
                    spec_case.name,
                    index,
                    UNSET,
                    derive_seed(challenge, "small", index, rank, ""),
                    size,
                ),
            )
            for rank, (size, _) in ranked_settings
        ]
        if not (generator_name := spec_case.generate.using):
            yield from drafts
            continue
        calls = [
            shorten_timeout(
                CallRequest.from_values(generator_name, [draft.size], stream=draft.seed)
            )
            for _, draft in drafts
        ]
        for (rank, draft), response in zip(
            drafts, runner.run_author_file("fixtures.py", calls), strict=True
        ):
            if response.has_value:
                yield rank, draft._replace(args=response.value)


def _replace_inputs(case: ResolvedCase, inputs: list[object]) -> ResolvedCase:
    # Only values are compared.
    settings = replace(case.settings, relative=None, keep_inputs=False)
    call = shorten_timeout(case.call.replace_inputs(inputs))
    return replace(case, call=call, settings=settings, default_atol=compute_default_atol(inputs))


def has_valid_result(case: ResolvedCase) -> bool:
    """Reject finite inputs with a non-finite expected value, such as the variance of one point."""
    input_floats, expected_floats = collect_floats(case.inputs), collect_floats(case.expected)
    return all(map(math.isfinite, expected_floats)) or not all(map(math.isfinite, input_floats))


def find_failing_input(
    runner: Runner,
    program: Program,
    candidates: Sequence[Candidate],
    failed_cases: Sequence[ResolvedCase],
) -> tuple[ResolvedCase, CaseDetail] | None:
    """Return the first failing candidate, trying the generators of `failed_cases` first."""
    functions, case_indices = (
        {case.call.function for case in failed_cases},
        {case.case_index for case in failed_cases},
    )
    relevant_candidates = [
        candidate for candidate in candidates if candidate.case.call.function in functions
    ]
    relevant_candidates.sort(
        key=lambda candidate: (candidate.case.case_index not in case_indices, candidate.rank)
    )
    if len(relevant_candidates) > MAX_CALLS:  # drop generators, and keep all sizes
        kept_indices = list(
            dict.fromkeys(candidate.case.case_index for candidate in relevant_candidates)
        )[: MAX_CALLS // len(SAMPLE_SETTINGS)]
        relevant_candidates = [
            candidate
            for candidate in relevant_candidates
            if candidate.case.case_index in kept_indices
        ]
    cases = [candidate.case for candidate in relevant_candidates]
    for start in range(0, len(cases), BATCH_SIZE):
        batch = cases[start : start + BATCH_SIZE]
        case_results = rerun_cases(runner, program, [(case, case.call) for case in batch])
        for case, case_result in zip(batch, case_results, strict=True):
            if case_result.verdict != "passed":
                detail = (
                    reproduce_failure(runner, program, case) if _is_mismatch(case_result) else None
                )
                return (case, detail) if detail else None
    return None


def reproduce_failure(runner: Runner, program: Program, case: ResolvedCase) -> CaseDetail | None:
    """Return the expected and actual values if `program` fails on `case` in a fresh process."""
    (case_result,) = rerun_cases(runner, program, [(case, case.call)])
    if not (case_result.detail and _is_mismatch(case_result)):
        return None
    if case.encoded_expected is None:
        return replace(
            case_result.detail, expected=f"to print {format_value(case.expected_output)}", actual=""
        )
    return case_result.detail
