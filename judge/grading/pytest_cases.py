"""The `pytest` case type: one case for each test that is collected with the reference."""

from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import partial

import msgspec
from msgspec.structs import replace

from judge import cache
from judge.errors import Problem, SpecError
from judge.grading import test_cases, test_setup
from judge.grading.evaluation import execute_suite
from judge.grading.runner import Runner
from judge.grading.suite import CaseDraft, ResolvedCase, Suite
from judge.grading.test_cases import TestResponse, resolve_expected, score_case, wrap_report
from judge.spec.model import Case, TestOptions
from judge.submission.program import Cell, Program
from sandbox.wire import codec, protocol
from sandbox.wire.testing import CollectedTest, Collection, TestRequest, TestSetup

__all__ = ["build_cases", "build_steps", "resolve_expected", "score_case", "wrap_report"]

MAX_TESTS = 5000  # in one file


def build_cases(runner: Runner, drafts: list[CaseDraft]) -> list[ResolvedCase | Problem]:
    items: list[ResolvedCase | Problem] = []
    for draft in drafts:
        try:
            items += _build_file_cases(runner, draft)
        except SpecError as error:
            items += error.problems
        except ValueError as error:
            items.append(runner.build_case_problem(draft.case_index, str(error)))
    return [*items, *_find_exposed_files(runner, items)]


def _build_file_cases(runner: Runner, draft: CaseDraft) -> list[ResolvedCase]:
    spec_case = runner.challenge.spec.cases[draft.case_index]
    file, _, selection = (spec_case.pytest or "").partition("::")
    all_tests = get_collection(runner, file).tests
    tests = [test for test in all_tests if not selection or is_match(test.test_id, selection)]
    if not 0 < len(tests) <= MAX_TESTS:
        raise ValueError(f"{spec_case.pytest} has {len(tests)} tests; it needs 1 to {MAX_TESTS}")
    for pattern in spec_case.tests if runner.challenge.reference_file else ():
        if not any(is_match(test.test_id, pattern) for test in tests):
            raise ValueError(f"no test id matches {pattern!r}; the first is {tests[0].test_id!r}")
    cases = []
    hidden_counts: Counter[str] = Counter()
    for test in tests:
        options = _resolve_options(spec_case, test)
        if options.skip:
            continue
        function_id, bracket, _ = test.test_id.partition("[")
        display_id = test.test_id
        if options.hidden and bracket:  # the parameters in the id are hidden inputs
            hidden_counts[function_id] += 1
            display_id = f"{function_id} #{hidden_counts[function_id]}"
        request = TestRequest(
            "pytest",
            file,
            test.test_id,
            in_process=bool(options.in_process),
            location=test.location,
        )
        case = test_cases.build_case(
            runner, draft._replace(name=f"{draft.name}: {display_id}"), request
        )
        cases.append(
            replace(
                case,
                points=options.points,
                hidden=options.hidden,
                hint=options.hint,
                settings=replace(case.settings, question=options.question or case.question),
            )
        )
    return cases


def is_match(test_id: str, pattern: str) -> bool:
    """Match `pattern` against the id, its class or its function, with or without parameters."""
    function_id, bracket, parameters = test_id.partition("[")
    parts = function_id.split("::")
    names = [test_id, function_id, *parts, parts[-1] + bracket + parameters]
    return pattern in names or any(fnmatchcase(name, pattern) for name in names)


def _resolve_options(spec_case: Case, test: CollectedTest) -> TestOptions:
    """A matching `tests` entry overrides a decorator, which overrides the case's own keys."""
    options = TestOptions(
        points=spec_case.points if test.points is None else test.points,
        hidden=spec_case.hidden or bool(test.hidden),
        hint=spec_case.hint,
        in_process=spec_case.in_process,
    )
    if not 0 <= (options.points or 0) <= 1e6:
        raise ValueError(f"the weight of {test.test_id} must be from 0 to 1,000,000")
    for pattern, overrides in spec_case.tests.items():
        if is_match(test.test_id, pattern):
            options = replace(options, **msgspec.to_builtins(overrides))
    return options


def _find_exposed_files(runner: Runner, items: list[ResolvedCase | Problem]) -> Iterator[Problem]:
    cases = [item for item in items if isinstance(item, ResolvedCase)]
    hidden_files = {test_cases.get_request(case).file for case in cases if case.hidden}
    for case in cases:
        request = test_cases.get_request(case)
        if request.in_process and not case.hidden and request.file in hidden_files:
            hidden_files.remove(request.file)
            yield runner.build_case_problem(
                case.case_index,
                f"{request.test_id} is visible and in_process, so a submission could read and print"
                f" the hidden tests of {request.file}. Move it to a file of its own",
            )


def get_collection(runner: Runner, file: str) -> Collection:
    """Collect `file` once. Raises SpecError if it cannot be imported."""
    key = (runner.challenge.name, runner.versions, file)
    return test_cases.memoize(
        runner,
        ("collection", file),
        lambda: cache.get_or_compute("collection", key, Collection, lambda: _collect(runner, file)),
    )


def _collect(runner: Runner, file: str) -> Collection:
    challenge = runner.challenge
    case_index = next(
        index
        for index, case in enumerate(challenge.spec.cases)
        if (case.pytest or "").partition("::")[0] == file
    )
    spec_case = challenge.spec.cases[case_index]
    if challenge.reference_file:
        program = runner.build_author_program(challenge.reference_file)
        request = TestRequest("collect", file, in_process=spec_case.in_process)
    else:
        program = Program(challenge.spec.file, (Cell(challenge.spec.file, ""),))
        request = TestRequest("collect without submission", file)
    case = test_cases.build_case(runner, CaseDraft(spec_case.name, case_index), request)
    response = execute_suite(
        runner, Suite(challenge, [case]), program, is_reference=True
    ).responses[0]
    if not (response and (verdict_bytes := TestResponse(response.report).verdict_bytes)):
        message = getattr(response, "message", "It crashed or exceeded the time limit.")
        raise SpecError([runner.build_problem(file, 1, f"cannot collect the tests. {message}")])
    collection = msgspec.convert(codec.decode(verdict_bytes), Collection)
    if (result := collection.result).outcome != "passed":
        path, line = (result.file, result.line) if result.file in challenge.files else (file, 1)
        message = f"cannot collect the tests. {result.message or result.outcome}"
        raise SpecError([runner.build_problem(path, line, message)])
    return collection


def list_sources(runner: Runner, cases: list[ResolvedCase]) -> list[str]:
    """Return the sources whose imports are preloaded."""
    files = {test_cases.get_request(case).file for case in cases}
    return [
        source
        for file in sorted(files)
        for source in test_cases.memoize(
            runner, ("sources", file), partial(_read_sources, runner, file)
        )
    ]


def _read_sources(runner: Runner, file: str) -> list[str]:
    files = test_setup.build_setup(runner, file).files
    return [files[path].decode(errors="replace") for path in files if path.endswith(".py")]


def build_steps(runner: Runner, cases: list[ResolvedCase], program: Program) -> list[protocol.Step]:
    return test_cases.build_steps(runner, cases, program, _build_setup)


def _build_setup(runner: Runner, request: TestRequest) -> TestSetup:
    setup = test_setup.build_setup(runner, request.file)
    if request.action != "pytest":
        return setup
    return setup._replace(compiled_files=get_collection(runner, request.file).compiled_files)
