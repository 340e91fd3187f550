"""The outcomes of the authored mistakes on a suite: cached on disk, or frozen in a handout."""

import ast
from collections.abc import Container, Sequence
from functools import partial

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from judge import cache
from judge.comparison.value_types import is_array
from judge.feedback.authored_mistakes import Mistake
from judge.feedback.evidence import CaseExpectation, CaseOutcome, ProgramOutcomes, SuiteExpectations
from judge.grading.case_types import NotExecuted
from judge.grading.evaluation import execute_suite, score_execution
from judge.grading.runner import Execution, Runner
from judge.grading.scoring import get_changed_arguments, get_scored_value
from judge.grading.suite import ResolvedCase, Suite
from judge.results import CaseResult, Diagnosis
from judge.spec.model import VALUE_CASE_TYPES
from judge.spec.python_source import parse_module
from sandbox.wire import codec
from sandbox.wire.tags import WireError
from sandbox.wire.values import Opaque, Raised

FROZEN_FILE = "diagnoses.json"
_MISTAKE_SUFFIXES = (".py", ".ipynb")


class RecordedMistake(Struct, frozen=True, rename={"outcomes": "replies"}):
    id: str
    message: str
    outcomes: dict[
        str, tuple[bytes, CaseOutcome]
    ]  # by case name: the encoded value, and the outcome without its value


def build_expectations(suite: Suite) -> SuiteExpectations:
    def has_expected_value(case: ResolvedCase) -> bool:
        return (
            case.type in VALUE_CASE_TYPES
            and not case.settings.statistical
            and case.encoded_expected is not None
            and not isinstance(case.expected, Raised)
        )

    return SuiteExpectations(
        [
            CaseExpectation(
                case.call.function,
                partial(getattr, case, "inputs"),
                case.expected,
                case.criteria,
                case.hidden,
                has_expected_value(case),
                is_top_level=case.type != "call",
            )
            for case in suite.cases
        ]
    )


def build_outcomes(
    suite: Suite, execution: Execution, case_results: Sequence[CaseResult]
) -> list[CaseOutcome | None]:
    outcomes: list[CaseOutcome | None] = []
    for case, response, case_result in zip(
        suite.cases, execution.responses, case_results, strict=True
    ):
        # A failure without detail, such as a rule violation, is independent of the response.
        if (
            response is None
            or isinstance(response, NotExecuted)
            or (case_result.verdict != "passed" and case_result.detail is None)
        ):
            outcomes.append(None)
            continue
        if case.type not in VALUE_CASE_TYPES or case.settings.statistical:
            outcomes.append(_build_text_outcome(case, case_result))
            continue
        is_complete = response.is_decodable and case_result.verdict not in ("timeout", "memory")
        changed_arguments = (
            get_changed_arguments(case, response) if case.settings.keep_inputs else []
        )
        value = get_scored_value(case, response) if is_complete else None
        if (
            is_complete
            and not is_array(value)
            and len(response.report.response) > _compute_max_response_bytes(case)
        ):
            value = Opaque("a value that is too large")
        has_output, printed_text = bool(response.report.output), response.metadata.printed
        outcomes.append(
            CaseOutcome(
                case_result.verdict,
                value,
                is_complete,
                tuple(changed_arguments),
                has_output,
                printed_text,
            )
        )
    return outcomes


def _build_text_outcome(case: ResolvedCase, result: CaseResult) -> CaseOutcome:
    """Identify a wrong program or test by its actual text. A random result identifies nothing."""
    actual = result.detail.actual if result.detail and result.verdict == "wrong" else ""
    if not actual or case.settings.statistical:
        return CaseOutcome(result.verdict, None, is_complete=False)
    digest = cache.compute_digest(actual.split())
    return CaseOutcome(result.verdict, digest, printed_text=digest)


def _compute_max_response_bytes(case: ResolvedCase) -> int:
    """Return the size above which a response is too slow to analyse and is no small mistake."""
    return 20_000 + 8 * (len(case.encoded_expected or b"") + len(case.expected_output or ""))


def load_mistakes(
    runner: Runner, suite: Suite, expectations: SuiteExpectations, excluded_ids: Container[str] = ()
) -> list[Mistake]:
    """Load the authored mistakes. Those in `excluded_ids` are not run on per-learner inputs."""
    challenge = runner.challenge
    try:
        if FROZEN_FILE in challenge.files and not _list_mistake_files(runner):
            recorded = msgspec.json.decode(challenge.files[FROZEN_FILE], type=list[RecordedMistake])
        else:
            recorded = _get_recorded_mistakes(runner, suite, excluded_ids)
        return [_decode_mistake(mistake, suite, expectations) for mistake in recorded]
    except (msgspec.DecodeError, WireError):
        return []  # a corrupt handout disables these diagnoses but never changes the score


def freeze_mistakes(runner: Runner, suite: Suite) -> dict[str, bytes]:
    """Build the handout file with each mistake's message and outcomes, keyed by case name.

    Only visible cases are recorded, so a mistake that fails only hidden cases is omitted.
    """
    detected_mistakes = [
        mistake
        for mistake in _get_recorded_mistakes(runner, suite.visible)
        if any(outcome.verdict != "passed" for _, outcome in mistake.outcomes.values())
    ]
    return {FROZEN_FILE: msgspec.json.encode(detected_mistakes)} if detected_mistakes else {}


def _list_mistake_files(runner: Runner) -> list[str]:
    names = runner.challenge.files
    return sorted(
        name
        for name in names
        if name.rpartition("/")[0] == "mistakes" and name.endswith(_MISTAKE_SUFFIXES)
    )


def _get_mistake_id(file: str) -> str:
    return file.removeprefix("mistakes/").rpartition(".")[0]


def _get_recorded_mistakes(
    runner: Runner, suite: Suite, excluded_ids: Container[str] = ()
) -> list[RecordedMistake]:
    def record_all() -> list[RecordedMistake]:
        files = (
            file
            for file in _list_mistake_files(runner)
            if _get_mistake_id(file) not in excluded_ids
        )
        return [_record_mistake(runner, suite, file) for file in files]

    if suite.learner or not _list_mistake_files(runner):  # not worth a disk cache entry
        return record_all()
    key = (runner.challenge.name, runner.versions, [case.name for case in suite.cases])
    return cache.get_or_compute("mistakes", key, list[RecordedMistake], record_all)


def _record_mistake(runner: Runner, suite: Suite, file: str) -> RecordedMistake:
    program = runner.build_author_program(file)
    if file.endswith(".ipynb"):  # its message is its first cell, if that is Markdown
        docstring = next(
            (cell.source for cell in program.document[:1] if cell.type != "code"), None
        )
    else:
        docstring = ast.get_docstring(parse_module(runner.challenge.files[file]))
    execution = execute_suite(runner, suite, program)
    case_results = [scored_case.result for scored_case in score_execution(runner, suite, execution)]
    mistake_id = _get_mistake_id(file)
    outcomes = {
        case.name: (codec.encode(outcome.value), replace(outcome, value=None))
        for case, outcome in zip(
            suite.cases, build_outcomes(suite, execution, case_results), strict=True
        )
        if outcome
    }
    return RecordedMistake(
        mistake_id,
        " ".join((docstring or f"This is a known mistake: {mistake_id}.").split()),
        outcomes,
    )


def _decode_mistake(
    recorded: RecordedMistake, suite: Suite, expectations: SuiteExpectations
) -> Mistake:
    stored_outcomes = (recorded.outcomes.get(case.name) for case in suite.cases)
    outcomes = [
        replace(entry[1], value=codec.decode(entry[0])) if entry else None
        for entry in stored_outcomes
    ]
    return Mistake(
        Diagnosis(recorded.id, recorded.message), ProgramOutcomes(expectations, outcomes)
    )
