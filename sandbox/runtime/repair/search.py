"""Best-first search over sequences of edits, ranked by partial progress on the cases."""

import ast
import heapq
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

from sandbox.runtime.repair.definitions import (
    TOKEN,
    Definition,
    DefinitionView,
    Edit,
    RuntimeProfile,
    find_definitions,
)
from sandbox.runtime.repair.evaluation import TIMEOUT_SCORE, Evaluator, Observation, PreparedCase
from sandbox.runtime.repair.expression_edits import iter_expression_edits
from sandbox.runtime.repair.fragment_edits import iter_fragment_edits
from sandbox.runtime.repair.minimization import iter_reversions
from sandbox.runtime.repair.retention import is_approach_retained
from sandbox.runtime.repair.statement_edits import iter_definition_edits, iter_statement_edits
from sandbox.wire import codec
from sandbox.wire.protocol import RESPONSE
from sandbox.wire.repair_messages import (
    MAX_REPAIR_EDITS,
    RepairRequest,
    RepairResult,
    decode_repair_request,
)

PROBE_COUNT = 3  # failing cases on which a candidate must make progress to be run on all
FRAGMENT_THRESHOLD = 1.3  # the edit cost from which fragments are tried too
EDIT_STEPS = 12  # the work of generating one edit, in traced lines
MAX_DEFINITION_CHARACTERS = 10_000
SLOW_CASE_FACTOR = 100
# One fault can mask the repair of another, so cheap edits without progress are followed up later.
MAX_PLATEAU_COST = 1.8
PLATEAU_PENALTY = 1.5
COMPLETION_PRIORITY = -0.8  # of the first state that makes a further function pass
REPEAT_DISCOUNT = 1.5  # copied functions share a fault
# One of these that fixes a case shows that a beginner's mistake causes a failure.
NAMED_EDIT_TYPES = {
    *("early-return", "call-parentheses", "raise", "index-or-value", "copy", "in-place-result")
}


class State(NamedTuple):
    definitions: dict[str, Definition]
    scores: tuple[float, ...]  # one for each case; empty until a plateau state is expanded
    edits: tuple[tuple[int, int, str], ...]  # (cell index, original line, edit type)
    edit_cost: float
    new_texts: tuple[tuple[str, str], ...] = ()  # each edit's type and replacement


class Frontier(NamedTuple):
    """A state's untried edits, in order of cost."""

    state: State
    base_priority: float
    edits: Iterator[tuple[str, Edit]]  # with the name of the definition
    probe_indices: list[int]


def handle_repair(child: Any, encoded_request: bytes) -> tuple[int, list[Any]]:
    functions = child.program.functions.values()
    modules = (sys.modules.get(getattr(function, "__module__", "")) for function in functions)
    module = next(filter(None, modules), None)
    request = decode_repair_request(encoded_request)
    result = search_repair(vars(module), request) if module else RepairResult()
    return RESPONSE, codec.encode_chunks(tuple(result))


def search_repair(namespace: dict[str, Any], request: RepairRequest) -> RepairResult:
    """`namespace` is the loaded program's. The edits may be partial, or empty."""
    with Evaluator(namespace) as evaluator, warnings.catch_warnings(action="ignore"):
        search = RepairSearch(evaluator, request)
        if not (state := search.find_passing_state() or search.partial_state):
            return RepairResult()
    replacements = [
        (new.cell_index, old.original_lines[0], old.original_lines[-1], new.source)
        for name, old in search.originals.items()
        if (new := state.definitions[name]) is not old
    ]
    return RepairResult(list(state.edits), replacements)


class RepairSearch:
    def __init__(self, evaluator: Evaluator, request: RepairRequest) -> None:
        self.evaluator, self.request = evaluator, request
        self.cases = sorted(map(PreparedCase, request.cases), key=lambda case: case.size)
        self.originals = {
            definition.name: definition
            for definition in find_definitions(request.sources)
            if len(definition.source) <= MAX_DEFINITION_CHARACTERS
        }
        self.seen_programs: set[tuple[str, ...]] = set()
        self.behaviour_counts: Counter[tuple[float, ...]] = Counter()
        self.expansion_counts: Counter[int] = Counter()
        self.heap: list[tuple[float, int, State | Frontier, tuple[str, Edit] | None]] = []
        self.sequence = count()
        self.partial_state: State | None = None  # the best that fixes some cases and breaks none
        self._fixed_function_count = 0

    def find_passing_state(self) -> State | None:
        scores = self.initial_scores = self._score_cases(self.originals)
        self.initial_deficit = len(scores) - sum(scores)
        if self.initial_deficit:
            self._push(0, State(self.originals, scores, (), 0), None)
        while self.heap and self.evaluator.used_steps < self.request.step_budget:
            priority, _, entry, next_edit = heapq.heappop(self.heap)
            if isinstance(entry, State):
                entry = self._expand_state(entry, priority)
            elif next_edit and (state := self._try_edit(entry, *next_edit)):
                if not state.scores:
                    self._push(priority + PLATEAU_PENALTY + next_edit[1].cost, state, None)
                elif min(state.scores) == 1:
                    return self._drop_needless_edits(state)
                else:
                    is_completion = self._record_partial_state(state)
                    if len(state.edits) < MAX_REPAIR_EDITS:
                        rank = COMPLETION_PRIORITY if is_completion else self._rank_state(state)
                        self._push(rank, state, None)
            if next_edit := next(entry.edits, None):
                self._push(entry.base_priority + next_edit[1].cost, entry, next_edit)
        return None

    def _drop_needless_edits(self, state: State) -> State:
        for name, original in self.originals.items():
            for source, lines in iter_reversions(original, state.definitions[name]):
                edits = tuple(
                    edit
                    for edit in state.edits
                    if edit[0] != original.cell_index or edit[1] not in lines
                )
                if 0 < len(edits) < len(state.edits) and self.evaluator.load_source(name, source):
                    definition = state.definitions[name]._replace(source=source)
                    definitions = state.definitions | {name: definition}
                    smaller = state._replace(definitions=definitions, edits=edits)
                    if min(self._score_cases(definitions)) == 1 and self._keeps_approach(smaller):
                        return self._drop_needless_edits(smaller)
        return state

    def _record_partial_state(self, state: State) -> bool:
        """Return whether `state` makes more functions pass than any state before it."""
        changes = [
            (case.function, old == 1, new == 1)
            for case, old, new in zip(self.cases, self.initial_scores, state.scores, strict=True)
        ]
        improved = {name for name, has_passed, passes in changes if passes and not has_passed}
        if not improved or any(has_passed and not passes for _, has_passed, passes in changes):
            return False
        fixed_count = len(improved - {name for name, _, passes in changes if not passes})
        is_completion = fixed_count > self._fixed_function_count
        is_named = not self.partial_state and all(e[2] in NAMED_EDIT_TYPES for e in state.edits)
        if not (is_completion or is_named) or not self._keeps_approach(state):
            return False
        self.partial_state, self._fixed_function_count = state, fixed_count
        return is_completion

    def _score_cases(self, definitions: dict[str, Definition]) -> tuple[float, ...]:
        self._load_state(definitions)
        return tuple(self.evaluator.run_case(case) for case in self.cases)

    def _push(self, priority: float, entry: State | Frontier, edit: Any) -> None:
        heapq.heappush(self.heap, (priority, next(self.sequence), entry, edit))

    def _rank_state(self, state: State) -> float:
        deficit = (len(state.scores) - sum(state.scores)) / self.initial_deficit
        duplicate_count = self.behaviour_counts[state.scores]
        self.behaviour_counts[state.scores] += 1
        depth_cost = 0.3 * len(state.edits) + 0.35 * state.edit_cost
        return 0.4 + 1.2 * deficit + depth_cost + 0.6 * duplicate_count

    def _load_state(self, definitions: dict[str, Definition], skipped_name: str = "") -> None:
        for name, definition in definitions.items():
            if name != skipped_name:
                self.evaluator.load_source(name, definition.source)

    def _expand_state(self, state: State, priority: float) -> Frontier:
        """Target one function at a time, starting with the one that calls the fewest others."""
        if not state.scores:
            state = state._replace(scores=self._score_cases(state.definitions))
        failing: dict[str, list[int]] = {}
        for index, case in enumerate(self.cases):
            if state.scores[index] < 1:
                failing.setdefault(case.function, []).append(index)
        if not failing:  # only a nondeterministic program passes now
            return Frontier(state, priority, iter(()), [])
        function = min(failing, key=lambda name: (_count_callees(state, name), name))
        indices = failing[function]
        # The cheapest case with each distinct score, since those tend to fail for distinct reasons.
        by_score = {round(state.scores[index], 1): index for index in reversed(indices)}
        probe_indices = list(dict.fromkeys([*sorted(by_score.values()), indices[-1], *indices]))
        probe_indices = probe_indices[:PROBE_COUNT]
        depth = len(state.edits)
        self.expansion_counts[depth] += 1
        base_priority = priority + 0.04 * self.expansion_counts[depth]
        edits = self._iter_edits(state, function, indices, probe_indices)
        return Frontier(state, base_priority, edits, probe_indices)

    def _iter_edits(
        self, state: State, function: str, failing_indices: list[int], probe_indices: list[int]
    ) -> Iterator[tuple[str, Edit]]:
        profiles = self._profile_state(state, function, failing_indices, probe_indices)
        global_names = [
            name for name in self.evaluator.namespace if name[0] != "_" and name != "display"
        ]
        edits, executed = [], []
        for name, profile in profiles.items():
            view = DefinitionView(state.definitions[name], profile, global_names)
            sites = [s for s in view.sites if getattr(s.node, "lineno", 0) in profile.line_weights]
            executed.append((name, view, sites))
            generated = list(iter_definition_edits(view))
            for site in view.sites:
                if isinstance(site.node, ast.stmt):  # one that did not run may be misplaced
                    generated += iter_statement_edits(view, site)
            for site in sites:
                if isinstance(site.node, ast.expr):
                    generated += iter_expression_edits(view, site)
            edits += self._weigh_edits(state, name, profile, generated)
        edits.sort(key=lambda pair: pair[1].cost)
        yield from (pair for pair in edits if pair[1].cost < FRAGMENT_THRESHOLD)
        edits = [pair for pair in edits if pair[1].cost >= FRAGMENT_THRESHOLD]
        for name, view, sites in executed:
            fragments = self.request.fragments.get(name, ())
            generated = list(iter_fragment_edits(view, sites, fragments))
            edits += self._weigh_edits(state, name, view.profile, generated)
        yield from sorted(edits, key=lambda pair: pair[1].cost)

    def _weigh_edits(
        self, state: State, name: str, profile: RuntimeProfile, edits: list[Edit]
    ) -> list[tuple[str, Edit]]:
        self.evaluator.used_steps += EDIT_STEPS * len(edits)
        weights = profile.line_weights
        is_unedited = state.definitions[name] is self.originals[name]
        repeats = state.new_texts if is_unedited else ()
        weighted_edits = []
        for cost, edit_type, line, splices in edits:
            cost -= REPEAT_DISCOUNT * ((edit_type, splices[-1][2]) in repeats)
            cost += weights.get(line, 0.4)
            weighted_edits.append((name, Edit(cost, edit_type, line, splices)))
        return weighted_edits

    def _profile_state(
        self, state: State, function: str, failing_indices: list[int], probe_indices: list[int]
    ) -> dict[str, RuntimeProfile]:
        """Order lines by coverage. This only orders the search, and is never shown."""
        self._load_state(state.definitions)
        failing, passing = Observation(set(), set(), {}), Observation(set(), set(), {})
        for index in dict.fromkeys([*probe_indices, *failing_indices[:5]]):
            self.evaluator.run_case(self.cases[index], observation=failing)
        passed = [
            case
            for case, score in zip(self.cases, state.scores, strict=True)
            if score == 1 and case.function == function
        ]
        for case in passed[-4:]:
            self.evaluator.run_case(
                case, observation=passing._replace(variable_types=failing.variable_types)
            )
        guard_values = self._list_guard_values(failing_indices)
        profiles = {}
        for name in state.definitions:
            error_lines = {line for owner, line in failing.error_lines if owner == name}
            weights = {
                line: 0.3 * ((owner, line) in passing.lines)
                - 0.3 * (line in error_lines)
                + 0.5 * (name != function and any(case.function == name for case in self.cases))
                for owner, line in failing.lines
                if owner == name
            }
            types = {
                key[1]: value for key, value in failing.variable_types.items() if key[0] == name
            }
            if weights:
                profiles[name] = RuntimeProfile(weights, error_lines, types, guard_values)
        return profiles

    def _list_guard_values(self, failing_indices: list[int]) -> list[str]:
        """Trivial expected values. Any other constant would only fit one case."""
        trivial = {"0", "1", "-1", "0.0", "[]", "()", "{}", "''", "None", "True", "False"}
        values = (repr(self.cases[index].expected) for index in failing_indices)
        return [value for value in dict.fromkeys(values) if value in trivial]

    def _try_edit(self, frontier: Frontier, name: str, edit: Edit) -> State | None:
        """Return the edited state if it makes progress and keeps the learner's approach."""
        state, evaluator = frontier.state, self.evaluator
        definition = state.definitions[name]
        source = definition.apply_splices(edit.splices)
        program = tuple(source if d is definition else d.source for d in state.definitions.values())
        if program in self.seen_programs or source == definition.source:
            return None
        self.seen_programs.add(program)
        self._load_state(state.definitions, name)
        if not evaluator.load_source(name, source):
            return None
        is_final = len(state.edits) == MAX_REPAIR_EDITS - 1
        scores: dict[int, float] = {}
        for index in frontier.probe_indices:
            scores[index] = evaluator.run_case(self.cases[index])
            if scores[index] < (1 if is_final else min(state.scores[index], 0.15)):
                return None
        if all(score <= state.scores[index] for index, score in scores.items()):
            is_plateau = edit.cost < MAX_PLATEAU_COST and len(state.edits) < MAX_REPAIR_EDITS - 1
            return _build_state(state, name, edit, ()) if is_plateau else None
        # A last edit must make its own function pass, but is useful even if another still fails.
        function = self.cases[frontier.probe_indices[0]].function
        deficit, max_deficit = 0.0, len(state.scores) - sum(state.scores)
        for index, case in enumerate(self.cases):
            score = scores[index] = scores.get(index) or evaluator.run_case(case)
            if score == TIMEOUT_SCORE and not deficit and index not in frontier.probe_indices[:1]:
                score = scores[index] = evaluator.run_case(case, SLOW_CASE_FACTOR)
            deficit += 1 - score
            if deficit > max_deficit + 1e-9 or (
                is_final and score < 1 and case.function == function
            ):
                return None
        new_state = _build_state(
            state, name, edit, tuple(scores[index] for index in sorted(scores))
        )
        return new_state if deficit or self._keeps_approach(new_state) else None

    def _keeps_approach(self, state: State) -> bool:
        self.evaluator.used_steps += 4000
        return all(
            is_approach_retained(self.originals[name].source, definition.source)
            for name, definition in state.definitions.items()
            if definition is not self.originals[name]
        )


def _build_state(state: State, name: str, edit: Edit, scores: tuple[float, ...]) -> State:
    definition = state.definitions[name]
    location = definition.cell_index, definition.original_lines[edit.line - 1], edit.type
    definitions = state.definitions | {name: definition.apply_edit(edit)}
    new_texts = (*state.new_texts, (edit.type, edit.splices[-1][2]))
    edit_cost = state.edit_cost + max(edit.cost, 0)
    return State(definitions, scores, (*state.edits, location), edit_cost, new_texts)


def _count_callees(state: State, name: str) -> int:
    source = state.definitions[name].source if name in state.definitions else ""
    return len(state.definitions.keys() & set(TOKEN.findall(source)))
