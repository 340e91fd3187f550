"""Cases outside the suite, and a minimal failing input made by shrinking a visible case."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, islice, zip_longest

from msgspec.structs import replace

from judge.comparison.numbers import compute_default_atol
from judge.grading import shrink
from judge.grading.derived_inputs import InputDomain, Inputs
from judge.grading.probes import rerun_cases, shorten_timeout
from judge.grading.runner import Runner
from judge.grading.suite import ResolvedCase, Suite
from judge.memoization import Memoizer
from judge.results import CaseDetail, Result
from judge.spec.model import REFERENCE
from judge.submission.program import Program
from sandbox.wire import codec
from sandbox.wire.values import Opaque, Raised

MAX_INPUT_BYTES = 20_000  # a larger case is used only to confirm a repair
MAX_FRESH_CASES = 12  # for one function, like the next limit
MAX_SOURCE_CASES = 16
MAX_REDUCTION_ROUNDS, MAX_REDUCTIONS_PER_ROUND = 12, 12
MAX_CACHED_REDUCTIONS = 2000


class DerivedCases:
    """Derives cases from those of `suite`, with the reference's values. Thread-safe."""

    def __init__(self, runner: Runner, suite: Suite) -> None:
        self.runner, self.suite = runner, suite
        self._memoize = Memoizer()
        self._reductions: dict[tuple[str, bytes], list[ResolvedCase]] = {}

    @property
    def fresh_cases(self) -> list[ResolvedCase]:
        """Cases outside the suite, so that a repair that only fits the suite is rejected."""
        return self._memoize("fresh", self._generate_fresh_cases)

    def find_minimal_failure(self, program: Program, result: Result) -> CaseDetail | None:
        """Remove items from the smallest failing visible case while `program` still fails."""
        outcomes = {case.name: case for case in result.cases}
        failures = [
            case
            for case in select_plain_cases(self.suite.visible.cases)
            if outcomes[case.name].verdict in ("wrong", "error") and outcomes[case.name].detail
        ]
        if not failures or REFERENCE not in self.suite.challenge.files:
            return None
        case = original = min(failures, key=lambda case: len(case.call.inputs))
        for _ in range(MAX_REDUCTION_ROUNDS):
            if not (candidates := self._get_reductions(case)):
                break
            reruns = rerun_cases(self.runner, program, [(c, c.call) for c in candidates])
            verdicts = [rerun.verdict for rerun in reruns]
            # Another type of failure could be due to an input that the statement excludes.
            if (verdict := outcomes[original.name].verdict) not in verdicts:
                break
            case = candidates[verdicts.index(verdict)]
            if "timeout" in verdicts:
                break
        if case is original:
            return outcomes[case.name].detail
        return shrink.reproduce_failure(self.runner, program, case)

    def _get_reductions(self, case: ResolvedCase) -> list[ResolvedCase]:
        key = case.name, case.call.inputs
        if (reductions := self._reductions.get(key)) is None:
            siblings = _select_siblings(self.suite.visible.cases, case)
            domain = InputDomain([sibling.inputs for sibling in siblings])
            hidden_inputs = {other.call.inputs for other in self.suite.cases if other.hidden}
            candidates = [
                _replace_inputs(case, inputs)
                for inputs in islice(domain.iter_reductions(case.inputs), MAX_REDUCTIONS_PER_ROUND)
            ]
            reductions = self._resolve_cases(
                [other for other in candidates if other.call.inputs not in hidden_inputs]
            )
            if len(self._reductions) < MAX_CACHED_REDUCTIONS:
                self._reductions[key] = reductions
        return reductions

    def _generate_fresh_cases(self) -> list[ResolvedCase]:
        if REFERENCE not in self.suite.challenge.files:
            return []
        generated = [candidate.case for candidate in shrink.get_candidates(self.runner, self.suite)]
        by_function: defaultdict[str, list[ResolvedCase]] = defaultdict(list)
        for case in filter(is_searchable, self.suite.cases):
            by_function[case.call.function].append(case)
        fresh_cases = []
        for function, cases in by_function.items():
            own = [c for c in generated if c.call.function == function and is_searchable(c)]
            fresh_cases += _sample_evenly(own or self._derive_cases(cases), MAX_FRESH_CASES)
        return [replace(case, name=f"\0{index}") for index, case in enumerate(fresh_cases)]

    def _derive_cases(self, cases: list[ResolvedCase]) -> list[ResolvedCase]:
        cases = _select_siblings(cases, cases[0])
        domain = InputDomain([case.inputs for case in cases])
        derived: dict[bytes, ResolvedCase | None] = {case.call.inputs: None for case in cases}
        for case in cases[:MAX_SOURCE_CASES]:
            variants = zip_longest(
                domain.iter_reductions(case.inputs), domain.iter_recombinations(case.inputs)
            )
            for inputs in islice(filter(None, chain.from_iterable(variants)), 8):
                variant = _replace_inputs(case, inputs)
                derived.setdefault(variant.call.inputs, variant)
        new_cases = list(filter(None, derived.values()))
        return self._resolve_cases(_sample_evenly(new_cases, 3 * MAX_FRESH_CASES))

    def _resolve_cases(self, cases: list[ResolvedCase]) -> list[ResolvedCase]:
        """Add the reference's values, and drop the inputs that it rejects."""
        if not cases:
            return []
        responses = self.runner.run_author_file(REFERENCE, [case.call for case in cases])
        resolved = [
            replace(case, encoded_expected=codec.encode(response.value))
            for case, response in zip(cases, responses, strict=True)
            if response.has_value and not isinstance(response.value, Opaque)
        ]
        return list(filter(shrink.has_valid_result, resolved))


def is_searchable(case: ResolvedCase) -> bool:
    """The search child compares values itself, so it cannot use a checker, a figure or a sample."""
    settings = case.settings
    return (
        case.type == "call"
        and len(case.call.inputs) <= MAX_INPUT_BYTES
        and not (settings.checker or settings.figure or case.encoded_observations)
    )


def select_plain_cases(cases: Iterable[ResolvedCase]) -> list[ResolvedCase]:
    """Single calls of which only the return value is scored."""
    return [
        case
        for case in cases
        if is_searchable(case) and not case.extras and case.expected_output is None
        if case.encoded_expected is not None and not isinstance(case.expected, Raised)
    ]


def _select_siblings(cases: Iterable[ResolvedCase], case: ResolvedCase) -> list[ResolvedCase]:
    return [
        other
        for other in select_plain_cases(cases)
        if other.call.function == case.call.function and len(other.inputs) == len(case.inputs)
    ]


def _replace_inputs(case: ResolvedCase, inputs: Inputs) -> ResolvedCase:
    return replace(
        case,
        call=shorten_timeout(case.call.replace_inputs(inputs)),
        settings=replace(case.settings, relative=None),
        default_atol=compute_default_atol(inputs),
    )


def _sample_evenly(cases: list[ResolvedCase], count: int) -> list[ResolvedCase]:
    return cases if len(cases) <= count else [cases[i * len(cases) // count] for i in range(count)]
