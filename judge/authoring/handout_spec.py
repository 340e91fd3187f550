"""Export a challenge's visible cases as a spec that needs no reference."""

import math
from collections.abc import Iterator
from typing import Any

import msgspec

from judge.authoring.case_entries import build_case_entry, serialize_options
from judge.errors import SpecError
from judge.grading.case_types import is_session_required
from judge.grading.run_limits import get_run_limits
from judge.grading.runner import Runner
from judge.grading.suite import ResolvedCase, Suite
from judge.grading.test_cases import encode_handout_record, get_request
from judge.grading.test_setup import HANDOUT_FILE
from judge.spec.model import SPEC_FILE, VALUE_CASE_TYPES, Challenge
from judge.spec.tags import Tagged
from judge.spec.value_archive import ARCHIVE_FILE, build_archive
from judge.spec.yaml_writer import dump_yaml
from sandbox.wire import codec
from sandbox.wire.values import Raised

# Sizes of encoded values. Larger ones go in a data file, which keeps the spec within its limits.
MAX_INLINE_BYTES = 16_000
MAX_TOTAL_INLINE_BYTES = 100_000
ALWAYS_INLINE_BYTES = 64
MAX_INLINE_TEXT_LENGTH = 2000


def build_spec_files(runner: Runner, suite: Suite) -> dict[str, bytes]:
    """Build the spec of `suite` from an allowlist, never by redacting the original."""
    challenge, spec, cases = suite.challenge, suite.challenge.spec, suite.cases
    if not cases and not any(question.manual for question in spec.questions.values()):
        message = "every case is hidden, so a handout would have none"
        raise SpecError([runner.build_problem(SPEC_FILE, 1, message)])
    entries = [_build_handout_entry(challenge, case) for case in cases]
    files = _move_large_values(cases, entries)
    if any(case.type in ("test", "pytest") for case in cases):
        files[HANDOUT_FILE] = encode_handout_record(runner, suite)
    options = _remove_code_options(serialize_options(spec))
    if is_session_required(challenge):  # the defaults are measured on the reference
        seconds, memory_bytes = get_run_limits(runner)
        options.setdefault("limits", {}).update(
            run_time=f"{seconds:g}s", run_memory=f"{math.ceil(memory_bytes / 2**20)}MB"
        )
    header = {
        "format": 1,
        "name": challenge.name,
        "title": spec.title,
        "position": spec.position,
        "file": spec.file,
        **options,
        "packages": spec.packages,
        "allowed_packages": spec.allowed_packages,
        "rules": msgspec.to_builtins(spec.rules),
        "data": [
            file.path for file in challenge.data_files if not (file.hidden or file.is_replacement)
        ],
        "parameters": suite.parameters,
        "questions": {key: _build_question_entry(suite, key) for key in spec.questions},
        "hidden_remaining": spec.hidden_remaining + suite.omitted_hidden_count,
    }
    header = {key: value for key, value in header.items() if value}
    if spec.cell_seed is not None:
        header |= {"cell_seed": spec.cell_seed, "seed_variable": spec.seed_variable}
    document = header | {"shrink": False, "cases": _merge_pytest_entries(entries)}
    return files | {SPEC_FILE: dump_yaml(document).encode()}


def _build_question_entry(suite: Suite, question_id: str) -> dict[str, Any]:
    """A rubric describes the answer, so it is omitted. `points` are those of the visible cases."""
    question = suite.challenge.spec.questions[question_id]
    entry: dict[str, Any] = msgspec.to_builtins(question)
    entry.pop("rubric", None)
    if question.manual:
        entry["points"] = question.manual_points
    elif question.points is not None and question_id in suite.max_scores_by_question:
        entry["points"] = suite.max_scores_by_question[question_id]
    return entry


def _remove_code_options(options: dict[str, Any]) -> dict[str, Any]:
    """Remove the relative time limit, and a checker that perhaps only hidden cases use."""
    options.pop("checker", None)
    options.get("limits", {}).pop("relative", None)
    return options


def _build_handout_entry(challenge: Challenge, case: ResolvedCase) -> dict[str, Any]:
    spec_case = challenge.spec.cases[case.case_index]
    if case.type == "call":
        entry = build_case_entry(challenge, case)
    else:
        keys = ("variable", "expression", "drawn", "raises", "message", "test", "pytest")
        entry = {"name": case.name, **serialize_options(spec_case)}
        entry |= {key: value for key in keys if (value := getattr(spec_case, key))}
    entry = _remove_code_options(entry)
    optional_fields = {
        "checker": case.settings.checker,
        "inject": dict(case.injections),
        "inject_data": spec_case.inject_data,
        "in_process": spec_case.in_process,
    }
    entry |= {key: value for key, value in optional_fields.items() if value}
    if case.expected_output is not None:
        entry["prints"] = case.expected_output
    if case.type == "program":
        entry |= {"stdin": case.inputs[0], "argv": case.inputs[1], "writes": dict(case.expected)}
        entry["exit_status"] = spec_case.exit_status or 0
    elif case.type in VALUE_CASE_TYPES:
        _add_expected_values(entry, case)
    scoring_fields: dict[str, Any] = {"points": case.points} if case.points != 1 else {}
    scoring_fields |= {key: value for key in ("hint", "question") if (value := getattr(case, key))}
    if case.type != "pytest":
        return entry | scoring_fields
    request = get_request(case)
    # Explicit values override the test's decorators.
    scoring_fields |= {"points": case.points, "hidden": False, "in_process": request.in_process}
    return entry | {"name": spec_case.name, "tests": {request.test_id: scoring_fields}}


def _add_expected_values(entry: dict[str, Any], case: ResolvedCase) -> None:
    if statistical := case.settings.statistical:
        entry["statistical"] = msgspec.to_builtins(statistical) | {
            "observations": case.observations
        }
    elif "calls" in entry and "raises" not in entry:
        for call, (label, *_) in zip(entry["calls"], case.extras["calls"], strict=True):
            if label in case.expected and "raises" not in call:
                call["expect"] = case.expected[label]
    elif case.encoded_expected is not None and not isinstance(case.expected, Raised):
        entry["expect"] = case.expected


def _merge_pytest_entries(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Combine the tests that were collected from one `pytest` case."""
    entries_by_name: dict[str, dict[str, Any]] = {}
    for entry in entries:
        if (first_entry := entries_by_name.setdefault(entry["name"], entry)) is not entry:
            first_entry["tests"] |= entry["tests"]
    return list(entries_by_name.values())


def _move_large_values(
    cases: list[ResolvedCase], entries: list[dict[str, Any]]
) -> dict[str, bytes]:
    """Replace large values in `entries` with `!file` tags, and return the files they refer to."""
    files: dict[str, bytes] = {}
    member_names: dict[bytes, str] = {}  # by encoded value, so that equal values are stored once
    inline_bytes = 0
    for case, entry in zip(cases, entries, strict=True):
        if case.type == "program":  # its texts are read from plain files
            texts = [(entry, "stdin"), (entry, "prints")]
            for container, key in (*texts, *((entry["writes"], path) for path in entry["writes"])):
                if len(container.get(key, "")) > MAX_INLINE_TEXT_LENGTH:
                    files[name := f"data/text-{len(files) + 1}.txt"] = container[key].encode()
                    container[key] = Tagged("file", name)
            continue
        for container, key, value in _iterate_values(case, entry):
            encoded = codec.encode(value)
            has_capacity = inline_bytes < MAX_TOTAL_INLINE_BYTES
            if len(encoded) <= (MAX_INLINE_BYTES if has_capacity else ALWAYS_INLINE_BYTES):
                inline_bytes += len(encoded)
                continue
            name = member_names.setdefault(encoded, str(len(member_names) + 1))
            container[key] = Tagged("file", f"{ARCHIVE_FILE}#{name}")
    if member_names:
        files[ARCHIVE_FILE] = build_archive({name: data for data, name in member_names.items()})
    return files


def _iterate_values(case: ResolvedCase, entry: dict[str, Any]) -> Iterator[tuple[Any, Any, Any]]:
    """Yield the container, key and value of each input and expected value in `entry`."""
    args, kwargs = entry.get("args", []), entry.get("kwargs", {})
    locations = [(args, key) for key in (args if isinstance(args, dict) else range(len(args)))]
    locations += [(kwargs, key) for key in kwargs]
    if case.type == "call":
        for (container, key), value in zip(locations, case.inputs, strict=True):
            yield container, key, value
    yield from ((entry["inject"], *item) for item in case.injections.items())
    if "statistical" in entry:
        yield entry["statistical"], "observations", case.observations
    for step in (entry, *entry.get("calls", ())):
        if "expect" in step:
            yield step, "expect", step["expect"]
    for call in entry.get("calls", ()):
        # Copies, because the resolved case owns the originals.
        if "args" in call:
            call["args"] = list(call["args"])
            yield from ((call["args"], *item) for item in enumerate(call["args"]))
        if "kwargs" in call:
            call["kwargs"] = dict(call["kwargs"])
            yield from ((call["kwargs"], *item) for item in call["kwargs"].items())
