"""Run a program's calls, restarting the child after a crash or a timeout."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import msgspec
from msgspec import Struct

from judge.errors import Problem, SpecError
from judge.execution import calls
from judge.execution.calls import CallRequest, CallResponse
from judge.execution.data_sets import get_data_set
from judge.execution.pool import SandboxPool
from judge.grading.module_references import find_module_references
from judge.memoization import Memoizer
from judge.results import ManualAnswer, Versions
from judge.spec.loader import format_display_path
from judge.spec.model import SPEC_FILE, Challenge
from judge.spec.settings import parse_memory_bytes, resolve_run_limits
from judge.submission.helper_modules import find_helpers
from judge.submission.limits import ParseBudget
from judge.submission.program import Cell, DocumentCell, Program, UnusableSubmissionError
from judge.submission.selection import get_data_modules
from judge.submission.source import read_source_file
from sandbox.wire import codec, messages, protocol
from sandbox.wire.messages import LoadRequest, LoadResult

STATEMENT_SECONDS = 2  # of CPU time, for one top-level statement
LOAD_SECONDS = 10  # for all of them
MAX_SKIPPED_STATEMENTS = 3
MAX_TIMEOUTS = 3  # after which a function's other calls are skipped
MAX_DEFAULT_RUN_MEMORY = 4 << 30  # for top-level code, when the spec sets no `run_memory`


class Execution(Struct, frozen=True):
    program: Program
    load_result: LoadResult
    responses: list[CallResponse | None]  # one for each call; None when it was not made
    has_wall_timeout: bool = False  # if so, another run may give a different result
    answers: dict[str, ManualAnswer] = {}  # by question id
    output: bytes = b""  # of the top-level code; it may follow a hidden input


class Runner:
    """Runs code with one challenge's packages and memory limit. Thread-safe."""

    def __init__(self, challenge: Challenge, pool: SandboxPool, versions: Versions) -> None:
        self.challenge = challenge
        self.pool = pool
        self.versions = versions  # part of the key of anything cached from its runs
        self.memory_bytes = _get_case_memory_limit(challenge)
        self.memoize = Memoizer()  # for values derived from the challenge alone

    @cached_property
    def starter_cells(self) -> list[str]:
        file = self.challenge.starter_file
        return [cell.source for cell in self.build_author_program(file).cells] if file else []

    @cached_property
    def data_module_sources(self) -> list[str]:
        """The sources of the visible data files that a program can import."""
        modules = get_data_modules(self.challenge)
        return [source.decode(errors="replace") for source in modules.values()]

    def run_program(
        self, program: Program, calls: Sequence[CallRequest], *, strict: bool = False, seed: int = 0
    ) -> Execution:
        """Make the calls in order. Raises SandboxError if the sandbox itself fails."""
        responses: list[CallResponse | None] = [None] * len(calls)
        pending_indices = list(range(len(calls)))
        timeout_counts: Counter[str] = Counter()
        first_result, first_output, has_wall_timeout = None, b"", False
        while True:
            load_step = self.build_load_step(program, calls, strict, seed)
            steps = [calls[index].step for index in pending_indices]
            if timeout_counts:
                load_report, *reports = self._run_monitored_job(load_step, steps)
            else:
                load_report, *reports = self.pool.run_job([load_step, *steps])
            last_report = reports[-1] if reports else load_report
            has_wall_timeout |= last_report.termination == protocol.WALL_TIMEOUT
            has_statement_failed = (
                load_report.termination > protocol.RESPONDED_AND_EXITED
                and load_report.last_statement >= 0
            )
            if (
                has_statement_failed
                and not strict
                and len(program.skipped_statements) < MAX_SKIPPED_STATEMENTS
            ):
                program = msgspec.structs.replace(
                    program,
                    skipped_statements=(*program.skipped_statements, load_report.last_statement),
                )
                continue
            load_result = self.parse_load_report(load_report, program)
            if first_result is None:
                first_result, first_output = load_result, load_report.output
            for index, report in zip(pending_indices, reports, strict=False):
                responses[index] = CallResponse(report)
                if report.termination in (protocol.CPU_TIMEOUT, protocol.WALL_TIMEOUT):
                    timeout_counts[calls[index].function] += 1
            pending_indices = [
                index
                for index in pending_indices[len(reports) :]
                if timeout_counts[calls[index].function] < MAX_TIMEOUTS
            ]
            if not pending_indices or not reports:
                return Execution(
                    program, first_result, responses, has_wall_timeout, output=first_output
                )

    def _run_monitored_job(
        self, load_step: protocol.Step, call_steps: list[protocol.Step]
    ) -> list[protocol.Report]:
        """Run a job in which a call times out as soon as its loop is proven endless."""
        steps = [
            step._replace(request=messages.MONITORED_CALL_TAG + step.request[messages.TAG_SIZE :])
            for step in call_steps
        ]
        *reports, last_report = self.pool.run_job([load_step, *steps])
        if reports and last_report.response.startswith(messages.ENDLESS_LOOP_PREFIX):
            last_report = last_report._replace(
                termination=protocol.CPU_TIMEOUT,
                response=b"",
                trace=last_report.response[: protocol.MAX_OUTPUT],
            )
        return [*reports, last_report]

    def build_load_step(
        self, program: Program, calls: Sequence[CallRequest], strict: bool, seed: int
    ) -> protocol.Step:
        cells = [(cell.label, cell.source) for cell in program.cells]
        functions = sorted({call.function for call in calls})
        # The copies made to transfer the inputs do not count against the limit.
        memory_bytes = self.memory_bytes + 3 * max((len(call.inputs) for call in calls), default=0)
        # Seeding before every call is slow, and a child starts seeded anyway.
        sources = [*(source for _, source in cells), *program.helpers.values()]
        uses_randomness = (
            seed or self.challenge.spec.has_packages or any("rand" in text for text in sources)
        )
        request = messages.encode_load_request(
            LoadRequest(
                cells=cells,
                is_notebook=program.is_notebook,
                helpers=program.helpers,
                functions=functions,
                skipped_statements=list(program.skipped_statements),
                is_strict=strict,
                memory_bytes=memory_bytes,
                seed=seed if uses_randomness else None,
            )
        )
        references = find_module_references(sources, self.challenge.spec)
        is_fixtures = strict and program.file == "fixtures.py"
        data_set = get_data_set(self.challenge, is_hidden=is_fixtures)
        return protocol.Step(
            request, STATEMENT_SECONDS, 1 << 16, LOAD_SECONDS, 0, references, data=data_set
        )

    def parse_load_report(self, report: protocol.Report, program: Program) -> LoadResult:
        if load_result := _decode_load_result(report.response):
            return load_result
        response = CallResponse(report)
        _, reason = calls.describe_failure(response, program, STATEMENT_SECONDS, self.memory_bytes)
        line = calls.find_failure_location(response, program)[1]
        return LoadResult(
            failure=f"The code outside the functions did not load. {reason}", line=line
        )

    def build_author_program(self, file: str, source: str | None = None) -> Program:
        """Build a program from the challenge's `file`, with its sibling modules as helpers."""
        files = self.challenge.files
        helpers = {
            name[:-3]: files[name].decode()
            for name in files
            if name.endswith(".py") and "/" not in name and name != file
        }
        text = files[file].decode() if source is None else source
        if not (file.endswith(".ipynb") or ("marimo" in text and ".App(" in text)):
            document = (DocumentCell(file, "script", text),)
            return Program(file, (Cell(file, text),), helpers=helpers, document=document)
        try:
            notebook = read_source_file(file, text.encode(), ParseBudget(), requires_code=False)
            if notebook.includes:
                notebook, included_modules, _ = find_helpers(notebook, files.get, ParseBudget())
                helpers |= included_modules
        except UnusableSubmissionError as error:
            raise SpecError([self.build_problem(file, 1, str(error))]) from None
        return Program(
            file, notebook.cells, notebook.is_notebook, helpers, document=notebook.document
        )

    def run_author_file(
        self, file: str, calls: Sequence[CallRequest], seed: int = 0
    ) -> list[CallResponse]:
        """Make calls to one of the challenge's files. Raises SpecError if it does not load."""
        execution = self.run_program(self.build_author_program(file), calls, strict=True, seed=seed)
        load_result = execution.load_result
        if (
            reasons := [load_result.failure]
            if load_result.failure
            else list(load_result.problems.values())
        ):
            raise SpecError(
                self.build_problem(file, load_result.line, reason) for reason in reasons
            )
        skipped_response = CallResponse(protocol.Report(protocol.CPU_TIMEOUT, 0, -1, b"", b"", b""))
        return [response or skipped_response for response in execution.responses]

    def call_author_functions(self, file: str, calls: Sequence[CallRequest]) -> list[Any]:
        """Like `run_author_file`, for calls that must all return a value."""
        responses = self.run_author_file(file, calls)
        pairs = zip(calls, responses, strict=True)
        if problems := [
            self.build_call_problem(file, *pair) for pair in pairs if not pair[1].has_value
        ]:
            raise SpecError(problems)
        return [response.value for response in responses]

    def build_call_problem(
        self, file: str, call: CallRequest, response: CallResponse, context: str = ""
    ) -> Problem:
        """Build the `Problem` for a `call` to the author's `file` that returned no value."""
        program = self.build_author_program(file)
        _, reason = calls.describe_failure(response, program, call.cpu_seconds, self.memory_bytes)
        return self.build_problem(
            *calls.find_failure_location(response, program),
            f"{call.function} failed{context}. {reason}",
        )

    def build_problem(self, file: str, line: int, message: str) -> Problem:
        return Problem(format_display_path(self.challenge.directory, file), max(line, 1), message)

    def build_case_problem(self, case_index: int, message: str) -> Problem:
        name = self.challenge.spec.cases[case_index].name
        return self.build_problem(
            SPEC_FILE, self.challenge.case_lines[case_index], f"case {name!r}: {message}"
        )


def get_memory_limit(challenge: Challenge) -> int:
    """Return the most memory that any child of `challenge` may be given."""
    from judge.grading.case_types import is_session_required

    case_limit = _get_case_memory_limit(challenge)
    if not is_session_required(challenge):
        return case_limit
    return max(case_limit, resolve_run_limits(challenge.spec)[1] or MAX_DEFAULT_RUN_MEMORY)


def _get_case_memory_limit(challenge: Challenge) -> int:
    """One child runs every case, so the largest of their limits holds for all."""
    case_limits = (settings.memory_bytes for settings in challenge.settings)
    return max(case_limits, default=parse_memory_bytes("256MB"))


@lru_cache(64)  # most programs produce an identical response
def _decode_load_result(response: bytes) -> LoadResult | None:
    try:
        return msgspec.convert(codec.decode(response), LoadResult)
    except ValueError:
        return None
