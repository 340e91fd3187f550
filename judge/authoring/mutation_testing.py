"""Run the mutants, and search for a case that catches each surviving mutant."""

import ast
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from msgspec import UNSET
from msgspec.structs import replace

from judge.authoring.case_entries import build_case_entry
from judge.authoring.findings import VerificationFinding
from judge.authoring.mutants import Mutant, generate_mutants
from judge.authoring.variations import generate_variations
from judge.comparison.display import format_count
from judge.execution.calls import CallRequest
from judge.grading.probes import rerun_cases
from judge.grading.resolution import CaseDraft, derive_seed, resolve_cases
from judge.grading.runner import Runner
from judge.grading.suite import ResolvedCase, Suite
from judge.spec.loader import format_display_path
from judge.spec.model import REFERENCE, Challenge
from judge.spec.python_source import parse_module
from judge.spec.yaml_writer import dump_yaml

MAX_SUGGESTED_INPUT_BYTES = 4000  # bytes of input
MAX_CANDIDATES = 400
BATCH_SIZE = 50


def check_mutants(
    runner: Runner, suite: Suite, seconds: float, jobs: int
) -> Iterator[VerificationFinding]:
    """`seconds` is the reference's maximum CPU time on any case."""
    challenge = suite.challenge
    equivalent_ids = challenge.spec.equivalent
    functions = {settings.function for settings in challenge.settings}
    mutants = generate_mutants(challenge.files[REFERENCE], functions)
    # With a short timeout, an infinite loop reaches the full limit once, not on every case.
    timeout = max(0.1, 20 * seconds)

    def run_mutants(
        cases: list[ResolvedCase], selected_mutants: list[Mutant], is_exhaustive: bool
    ) -> list[ResolvedCase | None]:
        case_calls = [
            (case, replace(case.call, cpu_seconds=min(case.call.cpu_seconds, timeout)))
            for case in cases
        ]
        with ThreadPoolExecutor(jobs) as pool:
            return list(
                pool.map(
                    lambda mutant: _find_failing_case(runner, case_calls, mutant, is_exhaustive),
                    selected_mutants,
                )
            )

    failing_cases = run_mutants(suite.cases, mutants, is_exhaustive=True)
    survivors = [
        mutant
        for mutant, resolved_case in zip(mutants, failing_cases, strict=True)
        if not resolved_case
    ]
    for mutant_id in equivalent_ids.keys() - {mutant.id for mutant in survivors}:
        yield VerificationFinding(
            "warning", f"'equivalent' lists {mutant_id}, but no such mutant survives."
        )
    equivalent_count = sum(mutant.id in equivalent_ids for mutant in survivors)
    survivors = [mutant for mutant in survivors if mutant.id not in equivalent_ids]
    if not survivors:
        suffix = f"; {equivalent_count} more marked equivalent" if equivalent_count else ""
        yield VerificationFinding(
            "ok", f"{format_count(len(mutants) - equivalent_count, 'mutant')} caught{suffix}."
        )
        return
    failing_cases = run_mutants(
        _generate_candidates(runner, suite, timeout), survivors, is_exhaustive=False
    )
    for mutant, resolved_case in zip(survivors, failing_cases, strict=True):
        location = f"{format_display_path(challenge.directory, REFERENCE)}:{mutant.line}"
        message = f"{location}: the mutant {mutant.id} passes every case."
        yield VerificationFinding(
            "failed", message, f"{mutant.diff}\n{format_advice(challenge, mutant, resolved_case)}"
        )


def _find_failing_case(
    runner: Runner,
    case_calls: list[tuple[ResolvedCase, CallRequest]],
    mutant: Mutant,
    is_exhaustive: bool,
) -> ResolvedCase | None:
    """Return the first case that `mutant` fails. Most fail case 0, so it runs separately.

    Unless `is_exhaustive`, stop once the mutant passes a case only under the full time limit.
    """
    program = runner.build_author_program(REFERENCE, mutant.source)
    for batch in filter(None, (case_calls[:1], case_calls[1:40], case_calls[40:])):
        for (resolved_case, _), result in zip(
            batch, rerun_cases(runner, program, batch), strict=True
        ):
            if result.verdict in ("timeout", "skipped"):  # retry with the full time limit
                (result,) = rerun_cases(runner, program, [(resolved_case, resolved_case.call)])
                if result.verdict == "passed" and not is_exhaustive:
                    return None
            if result.verdict != "passed":
                return resolved_case
    return None


def format_advice(challenge: Challenge, mutant: Mutant, resolved_case: ResolvedCase | None) -> str:
    if resolved_case is None:
        advice = (
            "No input was found that catches it. Write a case that does or, if none can, "
            "give the reason in challenge.yaml:"
        )
        return f"{advice}\nequivalent:\n  {mutant.id}: REASON"
    entry = build_case_entry(challenge, resolved_case) | {"name": f"catches {mutant.id}"}
    return (
        "This case catches it:\n" + dump_yaml({"cases": [entry]}).removeprefix("cases:\n").rstrip()
    )


def _generate_candidates(runner: Runner, suite: Suite, timeout: float) -> list[ResolvedCase]:
    """Generate new cases that the reference can solve, sorted by input length."""
    runner = Runner(_remove_expectations(suite.challenge, timeout), runner.pool, runner.versions)
    drafts = _generate_drafts(suite)
    # Batched, since timeouts of the reference abort the remaining inputs of their batch.
    batches = (drafts[start : start + BATCH_SIZE] for start in range(0, len(drafts), BATCH_SIZE))
    resolved_cases = [
        resolved_case for batch in batches for resolved_case in resolve_cases(runner, batch)
    ]
    # If no existing case expects NaN, a NaN result indicates an input outside the domain.
    allow_nan = any(map(_has_non_finite_result, suite.cases))
    valid_cases = {
        (resolved_case.case_index, resolved_case.call.inputs): resolved_case
        for resolved_case in resolved_cases
        if isinstance(resolved_case, ResolvedCase)
        and len(resolved_case.call.inputs) <= MAX_SUGGESTED_INPUT_BYTES
        and (allow_nan or not _has_non_finite_result(resolved_case))
    }
    limits = {
        resolved_case.case_index: resolved_case.call.cpu_seconds for resolved_case in suite.cases
    }
    candidates = [
        replace(case, call=replace(case.call, cpu_seconds=limits[case.case_index]))
        for case in valid_cases.values()
    ]
    return sorted(candidates, key=lambda resolved_case: len(repr(resolved_case.inputs)))


def _has_non_finite_result(resolved_case: ResolvedCase) -> bool:
    return any(token in resolved_case.display_values[1] for token in ("nan", "inf"))


def _remove_expectations(challenge: Challenge, timeout: float) -> Challenge:
    """Remove literal expectations, which are valid only for the original inputs."""
    cases = [
        replace(
            case,
            expect=UNSET,
            prints=True if isinstance(case.prints, str) else case.prints,
            calls=[replace(call, expect=UNSET) for call in case.calls],
        )
        for case in challenge.spec.cases
    ]
    settings = tuple(
        replace(case_settings, cpu_seconds=timeout, relative=None)
        for case_settings in challenge.settings
    )
    return replace(challenge, spec=replace(challenge.spec, cases=cases), settings=settings)


def _generate_drafts(suite: Suite) -> list[CaseDraft]:
    challenge = suite.challenge
    constants = {
        node.value
        for node in ast.walk(parse_module(challenge.files[REFERENCE]))
        if isinstance(node, ast.Constant) and type(node.value) in (int, float)
    }
    boundary_values = sorted(
        {
            number + step
            for number in constants
            if isinstance(number, int | float)
            for step in (0, 1)
        }
    )
    cases_by_index = {resolved_case.case_index: resolved_case for resolved_case in suite.cases}
    drafts = []
    for case_index, resolved_case in cases_by_index.items():
        seed = derive_seed(challenge, "verify", case_index)
        case_drafts = []
        if generate := challenge.spec.cases[case_index].generate:
            sizes = (1, 2, 3, 4, 6, 10, min(generate.size, 50))
            case_drafts += [
                CaseDraft("", case_index, seed=seed + offset, size=size)
                for offset, size in enumerate(sizes)
            ]
        if len(resolved_case.call.inputs) <= MAX_SUGGESTED_INPUT_BYTES:
            inputs = resolved_case.inputs[
                : len(resolved_case.inputs) - len(resolved_case.extras.get("keywords", ()))
            ]
            case_drafts += [
                CaseDraft("", case_index, args)
                for args in generate_variations(inputs, boundary_values, seed)
            ]
        drafts += case_drafts[: max(MAX_CANDIDATES // len(cases_by_index), 5)]
    return drafts
