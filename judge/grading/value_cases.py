"""Cases that read a session's state: a variable, an expression or a drawn figure."""

from msgspec.structs import replace

from judge.comparison.compare import compare_values
from judge.comparison.numbers import compute_default_atol
from judge.errors import Problem
from judge.execution.calls import CallRequest, CallResponse
from judge.grading.case_types import NotExecuted
from judge.grading.runner import Runner
from judge.grading.suite import CaseDraft, ResolvedCase
from judge.spec.model import Case, Challenge
from judge.submission.questions import QuestionSpan
from sandbox.wire import codec, messages, protocol
from sandbox.wire.session_messages import (
    EVALUATE_TAG,
    FIGURES_TAG,
    EvaluateRequest,
    FiguresRequest,
    encode_request,
)
from sandbox.wire.values import Figure

# For the default tolerance near zero, since the data behind a value is unknown.
_ASSUMED_DATA_MAGNITUDE = 1000.0
_MAX_METADATA_BYTES = 1 << 16
_MAX_LABEL_LENGTH = 60


def build_cases(runner: Runner, drafts: list[CaseDraft]) -> list[ResolvedCase | Problem]:
    return [_build_case(runner, draft) for draft in drafts]


def _build_case(runner: Runner, draft: CaseDraft) -> ResolvedCase | Problem:
    challenge = runner.challenge
    spec_case = challenge.spec.cases[draft.case_index]
    try:
        case = ResolvedCase.from_draft(challenge, draft)
    except ValueError as error:
        return runner.build_case_problem(draft.case_index, str(error))
    inputs = list(case.injections.values())
    call = CallRequest.from_values(_build_label(challenge, spec_case), inputs)
    return replace(
        case,
        input_names=list(case.injections),
        call=replace(call, cpu_seconds=case.settings.cpu_seconds),
        default_atol=compute_default_atol([[_ASSUMED_DATA_MAGNITUDE], *inputs]),
    )


def _build_label(challenge: Challenge, spec_case: Case) -> str:
    """Return the name of the value in diagnoses. Cases with one label are diagnosed together."""

    def get_source(case: Case) -> str:
        return case.variable or (case.expression or "").strip() or "figure"

    label = get_source(spec_case)
    peers = [case for case in challenge.spec.cases if get_source(case) == label]
    is_secret = spec_case.expression and all(case.hidden for case in peers)
    if is_secret or len(label) > _MAX_LABEL_LENGTH or "\n" in label:
        return f"result for {spec_case.name!r}"
    is_reused = any(case.question != spec_case.question for case in peers)
    return f"{label} in {spec_case.question}" if is_reused and spec_case.question else label


def build_step(challenge: Challenge, case: ResolvedCase, span: QuestionSpan) -> protocol.Step:
    spec_case, max_bytes = challenge.spec.cases[case.case_index], case.call.max_response_bytes
    if source := spec_case.variable or spec_case.expression:
        request = encode_request(
            EVALUATE_TAG, EvaluateRequest(source, max_bytes, case.call.has_exact_types)
        )
        return protocol.Step(request, case.call.cpu_seconds, max_bytes + _MAX_METADATA_BYTES)
    # The question's other figures share the response, so the expected one's size is no guide.
    return build_figures_step(span, case.call.cpu_seconds, max(max_bytes, 32 << 20), as_png=False)


def build_figures_step(
    span: QuestionSpan, cpu_seconds: float, max_bytes: int, *, as_png: bool
) -> protocol.Step:
    request = encode_request(FIGURES_TAG, FiguresRequest(span.figure_range, as_png, max_bytes))
    return protocol.Step(request, cpu_seconds, max_bytes + _MAX_METADATA_BYTES)


def select_figure(case: ResolvedCase, response: CallResponse) -> CallResponse:
    """Reduce the list of drawn figures to one that matches, or else to the last."""
    if not isinstance(response.value, list):
        return response
    figures = [value for value in response.value[::-1] if isinstance(value, Figure)]
    if not figures:
        subject = f"The code for {case.question}" if case.question else "The code"
        return NotExecuted(f"{subject} draws no figure.", "wrong")
    matches = (
        figure
        for figure in (figures if len(figures) > 1 and case.encoded_expected else ())
        if not compare_values(figure, case.expected, case.criteria)
    )
    chunks = messages.encode_call_response(codec.encode_chunks(next(matches, figures[0])), None)
    return CallResponse(response.report._replace(response=b"".join(chunks)))
