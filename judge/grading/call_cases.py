"""The `call` case type: build each call's inputs, and execute calls without a session."""

from typing import Any

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from judge.comparison.numbers import compute_default_atol
from judge.errors import Problem
from judge.execution.calls import CallRequest
from judge.grading.runner import Execution, Runner
from judge.grading.suite import CaseDraft, ResolvedCase, Suite
from judge.spec import distributions
from judge.spec.arguments import build_arguments, resolve_tags
from judge.spec.model import Case, Challenge, MethodCall
from judge.spec.validation import check_method_call
from judge.submission.program import Program


def build_cases(runner: Runner, drafts: list[CaseDraft]) -> list[ResolvedCase | Problem]:
    """Return a case without its expected value, or a Problem, for each draft."""
    return [_build_case(runner, item) for item in _run_generators(runner, drafts)]


def execute_cases(
    runner: Runner, suite: Suite, program: Program, *, seed: int, is_reference: bool
) -> Execution:
    """Execute the visible cases before the hidden ones. Responses are returned in suite order."""
    cases = suite.cases
    order = sorted(range(len(cases)), key=lambda index: cases[index].hidden and not is_reference)
    execution = runner.run_program(
        program, [cases[index].call for index in order], strict=is_reference, seed=seed
    )
    responses = [response for _, response in sorted(zip(order, execution.responses, strict=True))]
    return replace(execution, responses=responses)


def get_method_calls(challenge: Challenge, case: ResolvedCase) -> list[MethodCall]:
    """Return the operations of `case`, parallel to `case.extras["calls"]`, which has their args."""
    spec_case = challenge.spec.cases[case.case_index]
    generated_calls = spec_case.generate.calls if spec_case.generate else False
    if generated_calls is True:
        return msgspec.msgpack.decode(case.payload, type=list[MethodCall])
    return generated_calls or spec_case.calls


def _run_generators(runner: Runner, drafts: list[CaseDraft]) -> list[CaseDraft | Problem]:
    """Fill in `args` for the drafts whose generator is a function in fixtures.py."""
    calls = {}
    for index, draft in enumerate(drafts):
        generate = runner.challenge.spec.cases[draft.case_index].generate
        if draft.args is UNSET and generate and generate.using:
            calls[index] = CallRequest.from_values(generate.using, [draft.size], stream=draft.seed)
    responses = runner.run_author_file("fixtures.py", list(calls.values())) if calls else []
    filled_drafts: list[CaseDraft | Problem] = list(drafts)
    for (index, call), response in zip(calls.items(), responses, strict=True):
        if response.has_value:
            filled_drafts[index] = drafts[index]._replace(args=response.value)
        else:
            filled_drafts[index] = runner.build_call_problem("fixtures.py", call, response)
    return filled_drafts


def _build_case(runner: Runner, draft: CaseDraft | Problem) -> ResolvedCase | Problem:
    if isinstance(draft, Problem):
        return draft
    challenge = runner.challenge
    spec_case = challenge.spec.cases[draft.case_index]
    settings = challenge.settings[draft.case_index]
    question = challenge.spec.questions.get(settings.question)
    try:
        args, method_calls = _generate_inputs(spec_case, draft)
        arguments = build_arguments(challenge, settings, args, spec_case.kwargs)
        inputs = [*arguments.args, *arguments.kwargs.values()]
        extras = {
            "keywords": list(arguments.kwargs),
            "calls": _encode_method_calls(challenge, method_calls),
            "prints": spec_case.prints not in (UNSET, False),
            "figure": bool(settings.figure),
            "stderr": bool(question and question.credit == "nbgrader"),
        }
        call = CallRequest.from_values(
            settings.function, inputs, **{name: value for name, value in extras.items() if value}
        )
        payload = b""
        if spec_case.generate and spec_case.generate.calls is True:
            payload = msgspec.msgpack.encode(
                [replace(method_call, args=[], kwargs={}) for method_call in method_calls]
            )
        return ResolvedCase.from_draft(
            challenge,
            draft,
            input_names=[*arguments.names[: len(arguments.args)], *arguments.kwargs],
            call=replace(call, cpu_seconds=settings.cpu_seconds),
            default_atol=compute_default_atol(inputs),
            payload=payload,
        )
    except ValueError as error:
        return runner.build_case_problem(draft.case_index, str(error))


def _generate_inputs(spec_case: Case, draft: CaseDraft) -> tuple[Any, list[MethodCall]]:
    """Return the arguments and the operations, with every draw sampled. Raises ValueError."""
    generate, args = spec_case.generate, draft.args
    if generate is None:
        return args, spec_case.calls
    if generate.calls is True:
        return _parse_generated_calls(str(generate.using), args)
    if not generate.calls:
        if args is UNSET and generate.args is not None:
            args = distributions.draw_arguments(generate.args, draft.seed, draft.size)
        return args, spec_case.calls
    template = distributions.build_call_template(generate.args, generate.calls)
    drawn = dict(distributions.draw_arguments(template, draft.seed, draft.size))
    method_calls = [
        replace(method_call, **values)
        for method_call, values in zip(
            generate.calls, drawn.pop(distributions.CALLS_KEY), strict=True
        )
    ]
    if args is UNSET and generate.args is None:
        args = spec_case.args
    elif args is UNSET:
        args = drawn if isinstance(generate.args, dict) else drawn["args"]
    return args, method_calls


def _parse_generated_calls(generator_name: str, value: Any) -> tuple[Any, list[MethodCall]]:
    if not (isinstance(value, dict) and value.get("calls") and value.keys() <= {"args", "calls"}):
        raise ValueError(
            f"with 'calls: true', {generator_name} must return a dict with a non-empty list "
            "'calls' and, optionally, 'args'"
        )
    try:
        method_calls = msgspec.convert(value["calls"], list[MethodCall])
    except msgspec.ValidationError as error:
        raise ValueError(f"{generator_name} returned invalid calls: {error}") from None
    for method_call in method_calls:
        for _, message in check_method_call(method_call):
            raise ValueError(f"{generator_name} returned invalid calls: {message}")
        if method_call.expect is not UNSET:
            raise ValueError(f"{generator_name} returned 'expect', which the reference supplies")
    return value.get("args"), method_calls


def _encode_method_calls(challenge: Challenge, method_calls: list[MethodCall]) -> list[Any]:
    return [
        (
            f"{number}. {method_call.get or f'{method_call.call}()'}",
            method_call.get or method_call.call,
            None if method_call.get else resolve_tags(challenge, method_call.args),
            resolve_tags(challenge, method_call.kwargs),
        )
        for number, method_call in enumerate(method_calls, 1)
    ]
