"""Detect a reference whose results can change between runs, whatever the tolerance."""

import ast
import re

from msgspec.structs import replace

from judge.comparison.compare import compare_values
from judge.execution.calls import CallRequest, CallResponse
from judge.grading.runner import Runner
from judge.grading.suite import ResolvedCase, Suite
from judge.spec.model import REFERENCE, Challenge, Tolerance
from judge.spec.python_source import find_reachable_statements, parse_module

# The budget for repeated runs of the suite. It always runs at least once.
MAX_REPEATED_CALLS = 300
MAX_REPEATED_SECONDS = 0.25
MAX_REPEATED_BYTES = 16 * 2**20

_UNSEEDABLE_CALL = re.compile(
    r"(.*\.)?(urandom|SystemRandom|uuid[14]|time_ns|perf_counter|monotonic)"
    r"|(.*\.)?(date|datetime|Timestamp)\.(now|utcnow|today)|secrets\.\w+|time\.time"
)

# Runs in a sandbox, where a generator that is created without a seed draws one from `random`.
_PROBE_SOURCE = """
import contextlib, importlib, itertools, random, numpy

case_seeds = itertools.count(random.getrandbits(31))

def get_states():
    _, key, *position = numpy.random.get_state()
    return [hash(random.getstate()[1]), hash((key.tobytes(), *position))]

def get_changed_states(before):
    return [new if new != old else None for old, new in zip(before, get_states())]

def probe_import(imports, setup):
    namespace = {}
    with contextlib.suppress(Exception):
        exec(imports, namespace)
    before = get_states()
    exec(setup, namespace)
    return get_changed_states(before)

def probe_call(name, args, kwargs, calls):
    function = getattr(importlib.import_module("reference"), name)
    random.seed(seed := next(case_seeds))  # undo whatever the import did to the generators
    numpy.random.seed(seed)
    before = get_states()
    with contextlib.suppress(Exception):
        result = function(*args, **kwargs)
        if hasattr(result, "__next__"):
            list(zip(range(10_000), result))
        for _, attribute, call_args, call_kwargs in calls:
            with contextlib.suppress(Exception):
                member = getattr(result, attribute)
                if call_args is not None:
                    member(*call_args, **call_kwargs)
    return get_changed_states(before)
"""


def find_nondeterminism(runner: Runner, suite: Suite, responses: list[CallResponse]) -> str | None:
    """Describe the first evidence found. `responses` are the reference's, one per case."""
    return (
        _find_unseeded_draw(runner, suite)
        or _find_unseedable_call(suite.challenge)
        or _find_changed_result(runner, suite, responses)
    )


def _find_unseeded_draw(runner: Runner, suite: Suite) -> str | None:
    """Compare global RNG states, which detects a draw even if it rarely changes a result."""
    calls = [_build_import_probe(suite.challenge), *map(_build_probe_call, suite.cases)]
    program = runner.build_author_program("determinism_probe.py", _PROBE_SOURCE)

    def get_states(seed: int) -> list[object]:
        responses = runner.run_program(program, calls, strict=True, seed=seed).responses
        return [
            response.value if response and response.has_value else None for response in responses
        ]

    initial_states = get_states(1)
    if all(states in (None, [None, None]) for states in initial_states):
        return None
    # A generator that the reference seeds itself ends in the same state under either seed.
    contexts = ["when it is imported", *(f"on {case.name!r}" for case in suite.cases)]
    for context, first_states, second_states in zip(
        contexts, initial_states, get_states(2), strict=True
    ):
        if isinstance(first_states, list) and isinstance(second_states, list):
            pairs = zip(first_states, second_states, strict=True)
            if any(None not in pair and pair[0] != pair[1] for pair in pairs):
                return f"it draws unseeded random numbers {context}"
    return None


def _find_graded_statements(challenge: Challenge) -> list[ast.stmt]:
    functions = {settings.function for settings in challenge.settings}
    return find_reachable_statements(parse_module(challenge.files[REFERENCE]), functions)


def _build_import_probe(challenge: Challenge) -> CallRequest:
    """Draws by a library as it loads, or by demo code, do not count."""
    graded_lines = {statement.lineno for statement in _find_graded_statements(challenge)}
    imports, setup = [], []
    for statement in parse_module(challenge.files[REFERENCE]).body:
        source = ast.unparse(statement)
        if isinstance(statement, ast.Import | ast.ImportFrom):
            imports.append(source)
        elif statement.lineno in graded_lines or re.match(r"[\w.]*seed\(", source):
            setup.append(source)
    return CallRequest.from_values("probe_import", ["\n".join(imports), "\n".join(setup)])


def _build_probe_call(case: ResolvedCase) -> CallRequest:
    keywords = case.extras.get("keywords", [])
    positional_count = len(case.inputs) - len(keywords)
    args, keyword_values = case.inputs[:positional_count], case.inputs[positional_count:]
    kwargs = dict(zip(keywords, keyword_values, strict=True))
    inputs = [case.call.function, args, kwargs, case.extras.get("calls", [])]
    return replace(
        CallRequest.from_values("probe_call", inputs), cpu_seconds=case.call.cpu_seconds + 1
    )


def _find_unseedable_call(challenge: Challenge) -> str | None:
    for statement in _find_graded_statements(challenge):
        for call in (node for node in ast.walk(statement) if isinstance(node, ast.Call)):
            if _UNSEEDABLE_CALL.fullmatch(name := ast.unparse(call.func)):
                return f"it calls {name} on line {call.lineno}"
    return None


def _find_changed_result(runner: Runner, suite: Suite, responses: list[CallResponse]) -> str | None:
    total_seconds = sum(response.report.cpu_seconds for response in responses)
    total_bytes = sum(
        len(case.call.inputs) + len(case.encoded_expected or b"") for case in suite.cases
    )
    run_count = min(
        MAX_REPEATED_CALLS // len(responses),
        int(MAX_REPEATED_SECONDS / max(total_seconds, 1e-6)),
        MAX_REPEATED_BYTES // total_bytes,
    )
    pairs = list(zip(suite.cases, responses, strict=True)) * max(run_count, 1)
    repeated_responses = runner.run_author_file(REFERENCE, [case.call for case, _ in pairs], seed=2)
    for (case, first_response), response in zip(pairs, repeated_responses, strict=True):
        if response.is_decodable and response.report.response != first_response.report.response:
            # BLAS may round differently when only the alignment of an array changes.
            criteria = replace(case.criteria, tolerance=Tolerance(rtol=1e-12))
            if response.metadata.printed != first_response.metadata.printed or compare_values(
                response.value, first_response.value, criteria
            ):
                return f"its result for {case.name!r} changes between runs"
    return None
