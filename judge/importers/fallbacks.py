"""The forms of an imported case, and the step to the next one when the solution fails it."""

import ast
import contextlib
import copy
import re
from collections import Counter
from itertools import takewhile
from typing import NamedTuple

from judge.grading.test_setup import extract_code
from judge.importers.model import Fields, ImportedCase, ImportedChallenge
from judge.importers.test_repairs import prepend_definitions, update_saved_output
from judge.spec.model import REFERENCE_FILES
from judge.spec.python_source import find_defined_names, parse_module

# Limits for a test that the solution cannot pass within the default ones, by a part of the message.
_RAISED_LIMITS = {
    "time limit": ("time", "15s"),
    "memory limit": ("memory", "1GB"),
}
_RUN_FAILURE = re.compile(r"reference\.\w+ fails\b")
_MEMORY_CHECK = re.compile(r"^(assert|>>> ).*(shares?_memory|owndata|\.base is)", re.MULTILINE)
_ADVICE = " If it passes in one process, set in_process: true."
_PROCESS_ADVICE = "a test cannot start a process. Replace it by a case with stdin and prints."


class CaseFailure(NamedTuple):
    case: ImportedCase
    entry_name: str  # in `cases:`; it differs from the case's name if its file is split
    test_id: str  # of a collected test, or ""
    message: str


class CaseForms:
    """Mutable state of `challenge.cases`, which only moves towards the source's own form."""

    def __init__(self, challenge: ImportedChallenge) -> None:
        self._challenge = challenge
        self.dropped_cases: list[Fields] = []
        self.dropped_counts: Counter[str] = Counter()  # by question id
        self._proxy_failures: dict[str, str] = {}  # by resolved case name
        self._revert_dependent_cases()
        self._revert_duplicate_names()
        self._remove_hidden_messages()
        self._move_memory_checks_in_process()

    def _move_memory_checks_in_process(self) -> None:
        """Two copies never share memory, so a check that they do not could not fail."""
        for case in self._challenge.cases:
            if _MEMORY_CHECK.search(case.fields.get("test", "")):
                case.declarative, case.fields["in_process"] = None, True
                self._proxy_failures[case.fields["name"]] = "It inspects an array's memory."
                self._copy_earlier_definitions(case)

    def _remove_hidden_messages(self) -> None:
        """A hint is always shown, and a hidden assertion's message may state the expected value."""
        for case in self._challenge.cases:
            if case.declarative and case.fields.get("hidden"):
                case.declarative.pop("hint", None)
            for fields in case.split.cases if case.split else ():
                if fields.get("hidden"):
                    fields.pop("hint", None)

    def _revert_dependent_cases(self) -> None:
        """A declarative case cannot read the variables that tests assign."""
        test_names: set[str] = set()
        for case in self._challenge.cases:
            with contextlib.suppress(SyntaxError):
                code = extract_code(case.fields.get("test", "")).encode(errors="replace")
                nodes = list(ast.walk(parse_module(code)))
                if test_names & {node.id for node in nodes if isinstance(node, ast.Name)}:
                    case.declarative = None
                test_names |= find_defined_names(code)

    def _revert_duplicate_names(self) -> None:
        names = {case.fields["name"] for case in self._challenge.cases}
        for case in self._challenge.cases:
            for fields in case.split.cases if case.split else ():
                if fields["name"] in names:
                    fields["name"] = f"{case.fields['name']}: {fields['name']}"
                names.add(fields["name"])

    def build_entries(self) -> list[tuple[ImportedCase, Fields]]:
        """Return the entries of `cases:`, each with the case that it comes from."""
        entries = []
        for case in self._challenge.cases:
            fields = copy.deepcopy(case.fields)
            if case.declarative:
                del fields["test"]
                fields |= {key: item for key, item in case.declarative.items() if key not in fields}
            elif case.split:
                entries += [(case, split_fields) for split_fields in case.split.cases]
                for pattern in case.split.cases_by_test:
                    fields.get("tests", {}).pop(pattern, None)
                if not case.split.remaining_source:
                    continue
            entries.append(
                (case, {key: item for key, item in fields.items() if key != "tests" or item})
            )
        return entries

    def build_test_files(self) -> dict[str, bytes | None]:
        """Return the content of each test file that is split; None if nothing remains of it."""
        return {
            case.fields["pytest"]: case.split.remaining_source.encode() or None
            for case in self._challenge.cases
            if case.split
        }

    def apply_failures(self, failures: list[CaseFailure]) -> None:
        """Revert the failed conversions or, if there are none, apply each test's next fallback."""
        converted = [item for item in failures if item.case.declarative or item.case.split]
        for case, entry_name, _, _ in converted:
            case.declarative = None
            # If a remaining test fails, it may depend on the effects of those that were converted.
            for pattern, cases in list(case.split.cases_by_test.items()) if case.split else ():
                names = {case.fields["name"], *(fields["name"] for fields in cases)}
                if case.split and entry_name in names:
                    del case.split.cases_by_test[pattern]
            if case.split and not case.split.cases_by_test:
                case.split = None
        for case, _, test_id, message in [] if converted else failures:
            if any(case is other for other in self._challenge.cases):
                self._apply_failure(case, test_id, message.replace(_ADVICE, ""))

    def _apply_failure(self, case: ImportedCase, test_id: str, message: str) -> None:
        fields = case.fields
        for text, (key, value) in _RAISED_LIMITS.items():
            limits = self._challenge.spec.get("limits", {}) | fields.get("limits", {})
            if text in message and key not in limits:
                fields["limits"] = fields.get("limits", {}) | {key: value}
                return
        if updated_test := update_saved_output(fields.get("test", ""), message):
            fields["test"] = updated_test
            note = (
                f"The test {fields['name']!r} expects the solution's output, which differs from "
                "the saved output only in formatting or rounding."
            )
            self._challenge.add_note("changed", note, fields.get("question", ""))
            return
        name = f"{fields['name']}: {test_id}" if test_id else fields["name"]
        options = fields.setdefault("tests", {}).setdefault(test_id, {}) if test_id else fields
        is_collection = "pytest" in fields and not test_id
        has_run = not {"test", "pytest"}.isdisjoint(fields) and _RUN_FAILURE.match(message)
        if (has_run or is_collection) and name not in self._proxy_failures:
            self._proxy_failures[name] = message
            options["in_process"] = True
            if "test" in fields:
                self._copy_earlier_definitions(case)
            return
        question = _get_question(fields, test_id)
        if "is visible and in_process" in message and not options.get("hidden"):
            options["hidden"] = True
            note = f"The test {name!r} is hidden, since it could reveal its file's hidden tests."
            self._challenge.add_note("changed", note, question)
            return
        options.pop("in_process", None)
        self.dropped_counts[question] += 1
        notes = self._challenge.notes
        notes[:] = [note for note in notes if not note.message.startswith(f"The test {name!r} is")]
        if "PermissionError" in message and "subprocess" in self._get_test_source(fields):
            message = _PROCESS_ADVICE
        self._challenge.add_note("dropped", f"The test {name!r}: {message}", question)
        if test_id:
            options["skip"] = True
        else:
            self._challenge.cases = [other for other in self._challenge.cases if other is not case]
            self.dropped_cases.append(fields)

    def _get_test_source(self, fields: Fields) -> str:
        content = self._challenge.files.get(fields.get("pytest", ""))
        return content.decode() if isinstance(content, bytes) else str(fields.get("test", ""))

    def _copy_earlier_definitions(self, case: ImportedCase) -> None:
        """An `in_process` test has a run of its own, without the variables of the other tests."""
        earlier_cases = takewhile(lambda other: other is not case, self._challenge.cases)
        earlier_tests = [
            other.fields.get("test", "")
            for other in earlier_cases
            if case.fields.get("hidden") or not other.fields.get("hidden")
        ]
        contents = (self._challenge.files.get(name) for name in REFERENCE_FILES)
        solution = b" ".join(item for item in contents if isinstance(item, bytes)).decode()
        case.fields["test"] = prepend_definitions(
            case.fields["test"], earlier_tests, set(re.findall(r"\w+", solution))
        )

    def get_proxy_failure(self, case_name: str) -> str:
        return self._proxy_failures.get(case_name, "")


def _get_question(fields: Fields, test_id: str) -> str:
    function_id = test_id.partition("[")[0]
    options = fields.get("tests", {})
    candidates = (options.get(key, {}) for key in (function_id, function_id.split("::")[-1]))
    return str(next((item["question"] for item in (*candidates, fields) if "question" in item), ""))
