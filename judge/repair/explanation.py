"""The work that follows a score: a repair, named mistakes and a minimal failing input."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from judge.errors import SandboxError
from judge.feedback.code_mistakes import MISTAKE_TYPES, Suspect, iter_suspects
from judge.feedback.symptoms import WrongValue, diagnose_errors, diagnose_wrong_values
from judge.grading.case_types import is_session_required
from judge.grading.grader import Grader
from judge.grading.probes import rerun_cases
from judge.repair.eligibility import is_reduction_useful, is_repair_useful
from judge.repair.failing_inputs import is_searchable, select_plain_cases
from judge.repair.hints import format_hint
from judge.repair.input_properties import Sample, describe_failing_inputs
from judge.repair.patching import format_location
from judge.repair.service import RepairService, SearchOutcome
from judge.results import Diagnosis, Result
from judge.spec.model import Challenge
from judge.submission.program import Program, Submission
from judge.submission.selection import build_program

MAX_CACHED_SERVICES = 64
MAX_RERUN_CASES = 32


class ExplanationRequest(NamedTuple):
    submission: Submission
    result: Result
    visible_only: bool = False  # as when `result` was computed


def explain_failure(request: ExplanationRequest, grader: Grader, challenge: Challenge) -> Result:
    """Return `request.result` with its explanation. Call this through `Grader.run_task`.

    Raises SandboxError, after which a later run should search again.
    """
    result = request.result
    with _suppress_internal_errors():
        result = _add_explanation(_get_service(grader, challenge, request), request)
    return replace(result, is_searched=True)


def add_staff_repair(
    request: ExplanationRequest,
    classmate_sources: Sequence[str],
    grader: Grader,
    challenge: Challenge,
) -> Result:
    """Search again with correct programs. This changes nothing that the learner sees."""
    submission, result, _ = request
    with _suppress_internal_errors():
        service = _get_service(grader, challenge, request)
        program = build_program(submission, challenge)
        if repair := service.find_repair(submission, program, result, classmate_sources).repair:
            return replace(result, repair=replace(repair, is_staff_only=True))
    return result


@contextmanager
def _suppress_internal_errors() -> Iterator[None]:
    """A failed search must not lose the score. JUDGE_DEBUG shows the traceback."""
    try:
        yield
    except Exception as error:
        if isinstance(error, SandboxError) or os.environ.get("JUDGE_DEBUG"):
            raise


@lru_cache(MAX_CACHED_SERVICES)
def _get_service_slot(*key: object) -> list[RepairService]:
    """A Challenge is unhashable, so the caller fills the slot."""
    return []


def _get_service(
    grader: Grader, challenge: Challenge, request: ExplanationRequest
) -> RepairService:
    runner = grader.get_runner(challenge)
    learner = request.submission.learner if challenge.spec.is_per_learner else ""
    if not (slot := _get_service_slot(runner, learner, request.visible_only)):
        suite = grader.get_suite(challenge, learner)
        slot.append(RepairService(runner, suite.visible if request.visible_only else suite))
    return slot[0]


def _add_explanation(service: RepairService, request: ExplanationRequest) -> Result:
    submission, result, _ = request
    challenge = service.suite.challenge
    program = build_program(submission, challenge)
    can_rerun = not is_session_required(challenge)  # a rerun would repeat all top-level code
    if can_rerun and is_reduction_useful(challenge, result):
        example = service.derived_cases.find_minimal_failure(program, result)
        result = replace(result, example=result.example or example)
    if not is_repair_useful(challenge, result):
        return result
    outcome = service.find_repair(submission, program, result)
    repair, mistakes = outcome.repair, tuple(_name_mistakes(program, result, outcome))
    if mistakes:  # the other diagnoses would guess at the cause
        kept = (d for d in result.diagnoses if d.id not in ("constant", "shape"))
        result = replace(result, diagnoses=(*mistakes, *kept))
    if not repair:
        fallbacks = [*_describe_partial_repair(program, outcome), *diagnose_errors(result)]
        if can_rerun and not (mistakes or result.diagnoses):
            fallbacks += _diagnose_values(service, program, result)
        result = replace(result, diagnoses=(*result.diagnoses, *fallbacks))
    clauses = dict(_describe_failing_inputs(service, program, result)) if can_rerun else {}
    if repair and len(repair.edits) == len(clauses) == 1 and all(clauses.values()):
        (edit,), (clause,) = repair.edits, clauses.values()
        message = f"{edit.message.removesuffix('.')}; it fails {clause}."
        repair = replace(repair, edits=(replace(edit, message=message),))
    elif sentences := [f"{name} fails {clause}." for name, clause in clauses.items() if clause]:
        pattern = Diagnosis("failing-inputs", " ".join(sentences))
        result = replace(result, diagnoses=(*result.diagnoses, pattern))
    return replace(result, repair=repair)


def _name_mistakes(program: Program, result: Result, outcome: SearchOutcome) -> Iterator[Diagnosis]:
    """Name a suspect if correcting it fixes a failing case, or a visible case raises its error."""
    named_ids = set()
    for suspect in iter_suspects(program):
        mistake_type = MISTAKE_TYPES[suspect.id]
        is_corrected = any(
            cell_index == suspect.cell_index
            and line in suspect.edit_lines
            and edit_type in mistake_type.edit_types
            for cell_index, line, edit_type in outcome.confirmed_edits
        )
        if suspect.id not in named_ids and (
            is_corrected or (not outcome.repair and _has_typical_error(program, result, suspect))
        ):
            named_ids.add(suspect.id)
            location = format_location(program, suspect.cell_index, suspect.line)
            yield Diagnosis(suspect.id, f"{location}: {mistake_type.message}.")


def _describe_partial_repair(program: Program, outcome: SearchOutcome) -> Iterator[Diagnosis]:
    if outcome.fixed_functions:
        hints = dict.fromkeys(
            format_hint(format_location(program, cell_index, line), edit_type)
            for cell_index, line, edit_type in outcome.confirmed_edits
        )
        names = " and ".join(outcome.fixed_functions)
        conclusion = f"That fixes {names}; the other failures have another cause."
        yield Diagnosis("partial-repair", " ".join([*hints, conclusion]))


def _diagnose_values(service: RepairService, program: Program, result: Result) -> list[Diagnosis]:
    """Rerun the visible cases that returned a wrong value, since a result has only their text."""
    wrong_names = {case.name for case in result.cases if case.verdict == "wrong" and case.detail}
    cases = [
        case for case in select_plain_cases(service.suite.visible.cases) if case.name in wrong_names
    ]
    cases = cases[:MAX_RERUN_CASES]
    if not cases:
        return []
    execution = service.runner.run_program(program, [case.call for case in cases])
    return diagnose_wrong_values(
        WrongValue(case.call.function, response.value, case.expected)
        for case, response in zip(cases, execution.responses, strict=True)
        if response and response.has_value
    )


def _has_typical_error(program: Program, result: Result, suspect: Suspect) -> bool:
    pattern = MISTAKE_TYPES[suspect.id].error_pattern
    label = re.escape(program.cells[suspect.cell_index].label)
    return any(
        re.search(pattern, f"{case.message}\n{case.detail.traceback}")
        and re.search(rf"{label}, line {line}\b", case.message)
        for case in result.cases
        if case.verdict == "error" and case.detail and not case.hidden
        for line in suspect.error_lines
    )


def _describe_failing_inputs(
    service: RepairService, program: Program, result: Result
) -> Iterator[tuple[str, str]]:
    """Yield each failing function with a clause that is true of its cases and of fresh inputs."""
    failed_names = {case.name for case in result.cases if case.verdict != "passed"}
    calls = [case for case in service.suite.cases if case.type == "call"]
    for function in dict.fromkeys(c.call.function for c in calls if c.name in failed_names):
        cases = [case for case in calls if case.call.function == function]
        failures = [case for case in cases if case.name in failed_names]
        shown = next((case for case in failures if not case.hidden), None)
        clause = ""
        if shown and all(map(is_searchable, failures)) and len(failures) < len(cases):
            cases = [case for case in cases if is_searchable(case)]
            fresh = [c for c in service.derived_cases.fresh_cases if c.call.function == function]
            if all(case.input_names == shown.input_names for case in cases + fresh):
                samples = [Sample(case.inputs, case.name in failed_names) for case in cases]
                reruns = rerun_cases(service.runner, program, [(c, c.call) for c in fresh])
                samples += (
                    Sample(case.inputs, rerun.verdict != "passed")
                    for case, rerun in zip(fresh, reruns, strict=True)
                )
                clause = describe_failing_inputs(shown.input_names, samples, shown.inputs)
        yield function, clause
