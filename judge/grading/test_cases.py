"""The `test` case type, and what it shares with `pytest`: steps, resolution and scoring.

A test runs in the peer child and reaches the submission through proxies, so the verdict is the
peer's response. An `in_process` test runs in the submission's child, which can forge the verdict.
"""

from collections.abc import Callable, Hashable
from functools import cached_property, lru_cache, partial
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import msgspec
from msgspec.structs import replace

from judge.errors import Problem
from judge.execution.calls import CallResponse, describe_failure
from judge.grading import test_setup
from judge.grading.case_types import NotExecuted
from judge.grading.runner import Runner
from judge.grading.scoring import build_case_result
from judge.grading.suite import CaseDraft, ResolvedCase, Suite
from judge.memoization import Memoizer
from judge.results import CaseDetail, CaseResult, Verdict
from judge.spec.parameters import derive_seed
from judge.submission.program import Program
from sandbox.wire import codec, protocol, testing
from sandbox.wire.testing import TestRequest, TestResult, TestSetup

T = TypeVar("T")

_MAX_RESULT_BYTES = 1 << 20
_MAX_COLLECTION_BYTES = 64 << 20
_TEST_EXTRA_SECONDS = 20  # of the test process's CPU time, for its imports and fixtures
_REFERENCE_TIME_FACTOR = 5
_LABEL = "test"
_memoizers: WeakKeyDictionary[Runner, Memoizer] = WeakKeyDictionary()


class TestResponse(CallResponse):
    """A report whose verdict is the peer's response, if the step has a peer."""

    @cached_property
    def verdict_bytes(self) -> bytes:
        has_responded = self.report.termination <= protocol.RESPONDED_AND_EXITED
        return (self.report.peer or self.report).response if has_responded else b""

    @cached_property
    def result(self) -> TestResult | None:
        return _decode_result(self.verdict_bytes)

    @property
    def is_decodable(self) -> bool:
        return self.result is not None

    @property
    def value(self) -> Any:
        """What distinguishes one failure from another."""
        return self.result and (self.result.message, self.result.actual)


wrap_report = TestResponse
_extract_code = lru_cache(1024)(test_setup.extract_code)


@lru_cache(256)  # most tests give an identical response
def _decode_result(response: bytes) -> TestResult | None:
    try:
        return msgspec.convert(codec.decode(response), TestResult)
    except ValueError:
        return None


def memoize(runner: Runner, key: Hashable, compute: Callable[[], T]) -> T:
    return _memoizers.setdefault(runner, Memoizer())(key, compute)


@lru_cache(4096)
def _decode_payload(payload: bytes) -> TestRequest:
    return testing.decode_request(payload)[0]


def get_request(case: ResolvedCase) -> TestRequest:
    return _decode_payload(case.payload)


def is_in_process(case: ResolvedCase) -> bool:
    """Whether `case` is a test that runs in the submission's process."""
    return case.type in ("test", "pytest") and get_request(case).in_process


def build_case(runner: Runner, draft: CaseDraft, request: TestRequest) -> ResolvedCase:
    """Without a reference or a handout's record, no guarded operator or method is forwarded."""
    challenge = runner.challenge
    spec = challenge.spec
    request = request._replace(seed=derive_seed(challenge, "test", draft.name) % 2**32)
    if spec.cell_seed is not None and not spec.seed_variable:
        request = request._replace(seed=spec.cell_seed)
    question = spec.questions.get(spec.cases[draft.case_index].question or "")
    if question and question.credit == "nbgrader":
        request = request._replace(cell_points=question.points)
    if not challenge.reference_file:
        record = memoize(runner, "record", lambda: test_setup.read_handout_record(challenge))
        permissions = record.permissions if record else {}
        members, allows_mutation = permissions.get(draft.name, ([], True))
        request = request._replace(allowed_members=members, allows_mutation=allows_mutation)
    return ResolvedCase.from_draft(challenge, draft, payload=testing.encode_request(request))


def build_cases(runner: Runner, drafts: list[CaseDraft]) -> list[ResolvedCase | Problem]:
    cases: list[ResolvedCase | Problem] = []
    for draft in drafts:
        spec_case = runner.challenge.spec.cases[draft.case_index]
        request = TestRequest(
            "statements",
            # Functions that one test defines may fail in another, so labels are distinct.
            f"{_LABEL} {draft.name!r}",
            source=spec_case.test or "",
            in_process=spec_case.in_process,
        )
        try:
            cases.append(build_case(runner, draft, request))
        except ValueError as error:
            cases.append(runner.build_case_problem(draft.case_index, str(error)))
    return cases


def list_sources(runner: Runner, cases: list[ResolvedCase]) -> list[str]:
    """Return the sources whose imports are preloaded."""
    return [_extract_code(get_request(case).source) for case in cases]


def _build_statements_setup(runner: Runner, request: TestRequest) -> TestSetup:
    """The submission can read an `in_process` test's setup, so that has no other test's files."""
    all_tests = [case.test or "" for case in runner.challenge.spec.cases]
    tests = [request.source] if request.in_process else all_tests
    return test_setup.build_setup(runner, "", list(map(_extract_code, tests)))


def build_steps(
    runner: Runner,
    cases: list[ResolvedCase],
    program: Program,
    build_setup: Callable[[Runner, TestRequest], TestSetup] = _build_statements_setup,
) -> list[protocol.Step]:
    """Return one job's steps. A setup accompanies only the first step that needs it."""

    def encode_setup(request: TestRequest) -> tuple[bytes, bool]:
        setup = build_setup(runner, request)
        reads_source = test_setup.is_source_readable(runner.challenge, setup, request.in_process)
        return testing.encode_setup(setup), reads_source

    steps, sent_keys = [], set()
    for case in cases:
        request, encoded_request = get_request(case), case.payload
        has_common_setup = request.action == "statements" and not request.in_process
        key = (
            "setup",
            request.action,
            request.in_process,
            "" if has_common_setup else request.file,
        )
        if key not in sent_keys:
            sent_keys.add(key)
            encoded_setup, reads_source = memoize(runner, key, partial(encode_setup, request))
            cells = program.cells if reads_source else ()
            source = "\n".join(cell.source for cell in cells).encode(errors="replace")
            files = {runner.challenge.spec.file: source} if reads_source else {}
            encoded_request += encoded_setup + codec.encode(files)
        seconds = _compute_time_limit(case)
        max_bytes = _MAX_COLLECTION_BYTES if "collect" in request.action else _MAX_RESULT_BYTES
        if request.in_process:
            steps.append(protocol.Step(encoded_request, seconds, max_bytes))
        else:
            peer_step = protocol.Step(encoded_request, 2 * seconds + _TEST_EXTRA_SECONDS, max_bytes)
            steps.append(protocol.Step(testing.SERVE_TAG, seconds, 0, peer=peer_step))
    return steps


def _compute_time_limit(case: ResolvedCase) -> float:
    """Serving proxies uses the submission's CPU time, so a long test extends the case's limit."""
    if get_request(case).allowed_members is None:  # the reference's run
        return _REFERENCE_TIME_FACTOR * case.settings.cpu_seconds
    return case.settings.cpu_seconds + int(2 * case.reference_seconds)


def resolve_expected(
    runner: Runner, case: ResolvedCase, response: CallResponse | None
) -> ResolvedCase | list[ResolvedCase] | Problem:
    """Record what the test did to the reference's objects. A test that it skips is dropped."""
    if response is None:
        return case
    result = TestResponse(response.report).result
    if result and result.outcome == "skipped" and case.type == "pytest":
        return []
    if not result or result.outcome != "passed":
        return build_reference_problem(runner, case, response, result)
    request = get_request(case)._replace(
        allowed_members=list(result.used_members), allows_mutation=result.has_mutated_argument
    )
    seconds = case.reference_seconds or response.report.cpu_seconds
    return replace(case, payload=testing.encode_request(request), reference_seconds=seconds)


def build_reference_problem(
    runner: Runner, case: ResolvedCase, response: CallResponse, result: TestResult | None
) -> Problem:
    file = runner.challenge.reference_file or ""
    if isinstance(response, NotExecuted):
        reason = response.message
    else:
        reason = _describe_result(runner, case, response, runner.build_author_program(file))[1]
    if result and result.expected:
        reason += f" Expected: {result.expected}. Actual: {result.actual}."
    if result and not is_in_process(case):
        reason = f"{reason.rstrip('.')}. If it passes in one process, set in_process: true."
    if result and result.file in runner.challenge.files:
        return runner.build_problem(
            result.file, result.line, f"{file} fails {case.name!r}. {reason}"
        )
    location = f" line {result.line} of the test" if result and result.line else ""
    return runner.build_case_problem(case.case_index, f"{file} fails{location}. {reason}")


def _describe_result(
    runner: Runner, case: ResolvedCase, response: CallResponse, program: Program
) -> tuple[Verdict, str]:
    result = TestResponse(response.report).result
    if result is None:
        return describe_failure(
            CallResponse(response.report._replace(response=b"")),
            program,
            _compute_time_limit(case),
            runner.memory_bytes,
        )
    if result.outcome == "memory":
        return "memory", f"It needed more than the memory limit of {runner.memory_bytes >> 20} MB."
    if result.outcome == "skipped":
        return "wrong", f"The test was skipped, which counts as a failure. {result.message}".strip()
    return result.outcome, result.message[:2000]


def score_case(
    runner: Runner, case: ResolvedCase, response: CallResponse, program: Program
) -> CaseResult:
    verdict, message = _describe_result(runner, case, response, program)
    if verdict == "passed":
        limit = case.relative_time_limit
        if limit is None or response.report.cpu_seconds <= limit:
            return build_case_result(case, verdict)
        verdict = "timeout"
        message = f"It took more than {case.settings.relative:g} times the reference's time."
    result = TestResponse(response.report).result or TestResult("error")
    detail = CaseDetail(
        {"call": result.call[:2000]} if result.call else {},
        result.expected[:2000],
        result.actual[:2000],
        response.output,
        result.traceback[:8000],
    )
    credit_fraction = result.credit_fraction if 0 <= result.credit_fraction <= 1 else 0
    return build_case_result(case, verdict, message, credit_fraction, detail)


def encode_handout_record(runner: Runner, suite: Suite) -> bytes:
    """Return the content of a handout's `test_setup.HANDOUT_FILE`, for the visible tests."""
    requests = {
        case.name: get_request(case)
        for case in suite.visible.cases
        if case.type in ("test", "pytest")
    }
    permissions = {
        name: (list(request.allowed_members or ()), request.allows_mutation)
        for name, request in requests.items()
    }
    record = test_setup.HandoutRecord(test_setup.find_reference_names(runner), permissions)
    return msgspec.json.encode(record)
