"""Run a repair search in one confined child, then confirm its result with a grading run."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from judge import cache
from judge.grading.grade import grade_submission
from judge.grading.runner import Runner
from judge.grading.suite import ResolvedCase, Suite
from judge.repair.failing_inputs import DerivedCases, is_searchable
from judge.repair.fragments import collect_fragments
from judge.repair.hints import HINTS, format_hint
from judge.repair.patching import format_diff, format_location, patch_file
from judge.results import Repair, RepairEdit, Result
from judge.spec.model import REFERENCE
from judge.submission.collect import unpack_submission
from judge.submission.program import Program, Submission
from sandbox.wire import codec, protocol
from sandbox.wire.repair_messages import (
    MAX_REPAIR_EDITS,
    RepairCase,
    RepairRequest,
    RepairResult,
    encode_repair_request,
)

STEP_BUDGET = 2_500_000  # traced lines, or their equivalent in other work
SEARCH_CPU_SECONDS = 20  # a backstop, far above the time that STEP_BUDGET takes
MAX_SEARCH_CASES = 16  # passing and failing each, for one function
MAX_RESPONSE_BYTES = 1 << 20
MAX_CACHED_RESPONSES, MAX_CACHED_BYTES = 2000, 4000


class SearchOutcome(NamedTuple):
    repair: Repair | None = None
    # Cell index, line and type. Without `repair`, they fix some failing cases and break none.
    confirmed_edits: Sequence[tuple[int, int, str]] = ()
    fixed_functions: Sequence[str] = ()  # that pass with the edits, if others do not


class RepairService:
    """Searches for repairs of submissions to one suite. Thread-safe.

    A hint draws only on `suite`, so pass `suite.visible` while hidden results are held.
    """

    def __init__(self, runner: Runner, suite: Suite) -> None:
        self.runner, self.suite = runner, suite
        self.derived_cases = DerivedCases(runner, suite)
        # By request, so that a program is searched once whatever its file is called.
        self._responses: dict[str, bytes] = {}

    def find_repair(
        self,
        submission: Submission,
        program: Program,
        result: Result,
        classmate_sources: Sequence[str] = (),
    ) -> SearchOutcome:
        """`program` and `result` are those of `submission`."""
        failed_names = {case.name for case in result.cases if case.verdict != "passed"}
        cases = self._select_cases(failed_names)
        if not any(case.name in failed_names for case in cases):
            return SearchOutcome()
        functions = {case.call.function for case in cases if case.name in failed_names}
        fresh_cases = [c for c in self.derived_cases.fresh_cases if c.call.function in functions]
        request = RepairRequest(
            [cell.source for cell in program.cells],
            [_build_repair_case(case) for case in cases + fresh_cases],
            collect_fragments([*self._list_author_sources(), *classmate_sources]),
            STEP_BUDGET,
        )
        try:
            edits, replacements = self._run_search(program, cases, request)
            files = (submission if submission.main_file else unpack_submission(submission)).files
            source = patch_file(program, files[program.file], replacements)
        except (ValueError, LookupError):  # no repair, or a forged response
            return SearchOutcome()
        repaired = Submission(
            submission.learner, files | {program.file: source.encode()}, main_file=program.file
        )
        remaining_names = self._find_failures(repaired, failed_names, fresh_cases)
        if remaining_names:
            return self._build_partial_outcome(edits, failed_names, remaining_names)
        hints = dict.fromkeys(
            RepairEdit(line, type_, format_hint(format_location(program, index, line), type_))
            for index, line, type_ in sorted(edits)
        )
        diff = format_diff(program, replacements)
        return SearchOutcome(Repair(source=source, edits=tuple(hints), diff=diff), edits)

    def _build_partial_outcome(
        self,
        edits: Sequence[tuple[int, int, str]],
        failed_names: set[str],
        remaining_names: set[str],
    ) -> SearchOutcome:
        """`failed_names` fail without `edits`, and `remaining_names` with them."""
        calls = [case for case in self.suite.cases if case.type == "call"]
        fixed_names, broken_names = failed_names - remaining_names, remaining_names - failed_names
        fixed_cases = [case for case in calls if case.name in fixed_names]
        if not fixed_cases or any(case.name in broken_names for case in self.suite.cases):
            return SearchOutcome()
        functions = {case.call.function for case in fixed_cases} - {
            case.call.function
            for case in calls + self.derived_cases.fresh_cases
            if case.name in remaining_names
        }
        return SearchOutcome(None, sorted(edits), sorted(functions))

    def _select_cases(self, failed_names: set[str]) -> list[ResolvedCase]:
        groups: defaultdict[tuple[str, bool], list[ResolvedCase]] = defaultdict(list)
        for case in sorted(self.suite.cases, key=lambda case: len(case.call.inputs)):
            if is_searchable(case):
                groups[case.call.function, case.name in failed_names].append(case)
        return [case for group in groups.values() for case in group[:MAX_SEARCH_CASES]]

    def _list_author_sources(self) -> list[str]:
        return [
            data.decode()
            for name, data in self.suite.challenge.files.items()
            if name == REFERENCE or (name.startswith("accepted/") and name.endswith(".py"))
        ]

    def _run_search(
        self, program: Program, cases: list[ResolvedCase], request: RepairRequest
    ) -> RepairResult:
        """Raises ValueError unless the child returns well-formed edits. Its output is discarded."""
        encoded_request = encode_repair_request(request)
        key = cache.compute_digest(encoded_request, ascii(program.helpers), program.is_notebook)
        if (data := self._responses.get(key)) is None:
            step = protocol.Step(encoded_request, SEARCH_CPU_SECONDS, MAX_RESPONSE_BYTES)
            load_step = self.runner.build_load_step(program, [c.call for c in cases], False, 0)
            _, report = self.runner.pool.run_job([load_step, step])
            data = bytes(report.response)
            if len(self._responses) < MAX_CACHED_RESPONSES and len(data) <= MAX_CACHED_BYTES:
                self._responses[key] = data
        response = msgspec.convert(codec.decode(data), RepairResult)
        spans = [(index, range(first, last + 1)) for index, first, last, _ in response.replacements]
        if not 0 < len(response.edits) <= MAX_REPAIR_EDITS or not all(
            edit_type in HINTS
            and 0 < line <= program.cells[cell_index].source.count("\n") + 1
            and any(cell_index == index >= 0 and line in lines for index, lines in spans)
            for cell_index, line, edit_type in response.edits
        ):
            raise ValueError("the response is not a repair")
        return response

    def _find_failures(
        self, repaired: Submission, failed_names: set[str], fresh_cases: list[ResolvedCase]
    ) -> set[str]:
        """Run every call, and every other case that passed before. Return the names that fail."""
        kept = [c for c in self.suite.cases if c.type == "call" or c.name not in failed_names]
        suite = replace(self.suite, cases=kept + fresh_cases)
        result, _ = grade_submission(self.runner, suite, repaired)
        return {case.name for case in result.cases if case.verdict != "passed"}


def _build_repair_case(case: ResolvedCase) -> RepairCase:
    return RepairCase(
        function=case.call.function,
        inputs=case.call.inputs,
        extras=case.call.extras,
        expected=case.encoded_expected or codec.encode(None),
        is_value_scored=case.encoded_expected is not None,
        output=case.expected_output,
        rtol=case.criteria.rtol,
        atol=case.criteria.atol,
        is_unordered=case.settings.any_order,
        keeps_inputs=case.settings.keep_inputs,
    )
