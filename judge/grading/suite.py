"""A challenge's resolved cases: every input generated and every expected value known."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import UNSET, Struct

from judge.comparison.criteria import Criteria
from judge.comparison.display import format_value
from judge.execution.calls import CallRequest
from judge.grading.questions import sum_by_question
from judge.spec.arguments import resolve_tags
from judge.spec.model import CaseType, Challenge, Settings
from judge.spec.parameters import draw_parameters
from sandbox.wire import codec

if TYPE_CHECKING:
    from judge.comparison.statistical import StatisticalComparison

NO_CALL = CallRequest.from_values("", [])


class CaseDraft(NamedTuple):
    """An unresolved case. If `args` is UNSET, the case's generator supplies it."""

    name: str
    case_index: int
    args: Any = UNSET
    seed: int = 0
    size: int = 0
    learner: str = ""


class ResolvedCase(Struct, frozen=True, dict=True):
    """One executable case. Values are decoded lazily, since most are never read."""

    name: str
    case_index: int  # index in spec.cases; shared by the instances of a generated case
    hidden: bool
    points: float
    hint: str
    settings: Settings
    input_names: list[str] = []  # parallel to `call.inputs`: positional, then keyword
    call: CallRequest = NO_CALL
    default_atol: float = 0
    encoded_expected: bytes | None = None  # None when only the printed output is scored
    expected_output: str | None = None  # None when the printed output is not scored
    reference_seconds: float = 0
    payload: bytes = b""  # encoded and decoded by the module of the case's type
    encoded_injections: bytes | None = None
    encoded_observations: bytes | None = None  # the reference's results, for `statistical`

    @classmethod
    def from_draft(cls, challenge: Challenge, draft: CaseDraft, **fields: Any) -> "ResolvedCase":
        """Build a case with the fields that every type has. Raises ValueError for `inject`."""
        spec_case = challenge.spec.cases[draft.case_index]
        if spec_case.inject:
            fields["encoded_injections"] = codec.encode(resolve_tags(challenge, spec_case.inject))
        return cls(
            draft.name,
            draft.case_index,
            spec_case.hidden,
            spec_case.points,
            spec_case.hint,
            challenge.settings[draft.case_index],
            **fields,
        )

    @property
    def type(self) -> CaseType:
        return self.settings.type

    @property
    def question(self) -> str:
        return self.settings.question

    @cached_property
    def injections(self) -> dict[str, Any]:
        """The values of `inject`, by variable name."""
        if self.encoded_injections is None:
            return {}
        return dict(codec.decode(self.encoded_injections, is_trusted=True))

    @cached_property
    def inputs(self) -> list[Any]:
        return list(codec.decode(self.call.inputs, is_trusted=True))

    @cached_property
    def expected(self) -> Any:
        """A Raised for a case with `raises`; a dict by label for one with `calls`."""
        return (
            None
            if self.encoded_expected is None
            else codec.decode(self.encoded_expected, is_trusted=True)
        )

    @cached_property
    def observations(self) -> list[Any]:
        """The reference's result in each run, for a statistical case."""
        if self.encoded_observations is None:
            return []
        return list(codec.decode(self.encoded_observations, is_trusted=True))

    @cached_property
    def statistical_comparison(self) -> "StatisticalComparison | None":
        if self.settings.statistical is None:
            return None
        from judge.comparison.statistical import StatisticalComparison

        return StatisticalComparison(self.settings.statistical, self.observations, self.criteria)

    @cached_property
    def extras(self) -> dict[str, Any]:
        return dict(codec.decode(self.call.extras, is_trusted=True))

    @cached_property
    def criteria(self) -> Criteria:
        settings = self.settings
        return Criteria(
            settings.tolerance,
            self.default_atol,
            settings.any_order,
            settings.figure,
            settings.equality,
        )

    @cached_property
    def display_values(self) -> tuple[dict[str, str], str]:
        """The inputs and the expected value, for display."""
        inputs = dict(zip(self.input_names, map(format_value, self.inputs), strict=False))
        for label, _, args, kwargs in self.extras.get("calls", []):
            if args or kwargs:
                keyword_texts = (f"{name}={format_value(value)}" for name, value in kwargs.items())
                inputs[label] = ", ".join([*map(format_value, args), *keyword_texts])
        for name, value in self.injections.items():
            inputs.setdefault(name, format_value(value))
        if self.encoded_expected is None:
            return inputs, ""
        prefix = "random, such as " if self.settings.statistical else ""
        return inputs, prefix + format_value(self.expected)

    @cached_property
    def score_cache(self) -> dict[tuple[bytes, bytes], Any]:
        """Previously computed scores, keyed by response bytes and output bytes."""
        return {}

    @property
    def relative_time_limit(self) -> float | None:
        """CPU seconds allowed by `limits.relative`. Below 20 ms, timing is mostly noise."""
        relative = self.settings.relative
        return None if relative is None else max(relative * self.reference_seconds, 0.02)


class Suite(Struct, frozen=True, dict=True):
    challenge: Challenge
    cases: list[ResolvedCase]  # in the spec's order
    learner: str = ""  # set when the inputs are generated per learner
    omitted_hidden_count: int = 0  # hidden cases excluded from `cases`

    @cached_property
    def max_score(self) -> float:
        return round(sum(case.points for case in self.cases), 9)

    @cached_property
    def max_scores_by_question(self) -> dict[str, float]:
        return sum_by_question((case.question, case.points) for case in self.cases)

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """The learner's values of the spec's `parameters`."""
        return draw_parameters(self.challenge, self.learner)

    @cached_property
    def visible(self) -> "Suite":
        visible_cases = [case for case in self.cases if not case.hidden]
        return Suite(
            self.challenge, visible_cases, self.learner, len(self.cases) - len(visible_cases)
        )
