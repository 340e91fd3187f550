"""Write an imported challenge to a staging directory, and grade its solution and starter there."""

import math
import re
import shutil
from pathlib import Path

from judge.authoring.samples import build_sample_submission, check_samples
from judge.errors import InputError, Problem, SpecError
from judge.grading.evaluation import execute_suite
from judge.grading.grade import grade_submission
from judge.grading.grader import Grader
from judge.grading.pytest_cases import get_collection
from judge.grading.suite import Suite
from judge.grading.test_cases import get_request, is_in_process
from judge.importers.fallbacks import CaseFailure, CaseForms
from judge.importers.model import Fields, ImportedChallenge
from judge.importers.report import ChallengeReport, GradeReport, QuestionReport
from judge.importers.spec_text import format_spec
from judge.results import Result
from judge.spec.loader import format_display_path, load_challenge
from judge.spec.model import REFERENCE, REFERENCE_FILES, SPEC_FILE, Challenge
from judge.spec.validation import find_syntax_problems
from judge.spec.yaml_tree import parse_yaml
from judge.text import decode_text

_MAX_ROUNDS = 12
_UNMEASURED_TIME_LIMIT = "5s"
_TIME_HEADROOM = 5  # a call's limit, as a multiple of the solution's time


class ChallengeChecker:
    """Finds the forms in which the solution passes. Raises InputError if there are none."""

    def __init__(
        self, grader: Grader, imported: ImportedChallenge, directory: Path, seed: str
    ) -> None:
        self._grader, self._imported, self._directory = grader, imported, directory
        self._seed = seed
        self._forms = CaseForms(imported)
        self._written_files: dict[str, bytes | Path] = {}

    def check_challenge(self, report: ChallengeReport, test_only_files: list[str]) -> None:
        imported = self._imported
        self._remove_invalid_modules()
        has_solution = any(name.startswith("accepted/") for name in imported.files)
        if imported.files.keys().isdisjoint(REFERENCE_FILES):
            self._select_reference()
        suite = self._resolve_with_fallbacks(test_only_files)
        suite = self._move_unsound_mistakes(self._extend_time_limits(suite))
        challenge = suite.challenge
        solution, starter = (
            self._grade_file(suite, file) if file else None
            for file in (challenge.reference_file, challenge.starter_file)
        )
        report.solution, report.starter = (
            GradeReport(result.status, result.score, result.max_score) if result else None
            for result in (solution, starter)
        )
        report.questions = self._build_question_reports(suite, starter)
        self._add_test_notes(suite)
        self._add_result_notes(suite, solution, starter)
        if self._forms.dropped_counts or (
            solution.status != "passed" if solution else has_solution
        ):
            report.status = "partial"

    def _remove_invalid_modules(self) -> None:
        imported = self._imported
        for name, content in list(imported.files.items()):
            if not name.endswith(".py"):
                continue
            data = content.read_bytes() if isinstance(content, Path) else content
            for problem in find_syntax_problems({name: decode_text(data).encode()}):
                if name == REFERENCE:
                    raise InputError(f"The solution, line {problem.line}: {problem.message}.")
                del imported.files[name]
                data_entries = imported.spec.get("data", [])
                imported.spec["data"] = [entry for entry in data_entries if entry != name]
                imported.add_note("dropped", f"{name}, line {problem.line}: {problem.message}")
                cases = [case for case in imported.cases if case.fields.get("pytest") != name]
                self._forms.dropped_counts.update([""] * (len(imported.cases) - len(cases)))
                imported.cases = cases

    def _load_challenge(self) -> Challenge:
        """Update the staging directory from the current forms, and load it."""
        imported = self._imported
        entries = [fields for _, fields in self._forms.build_entries()]
        spec = imported.spec | {"seed": self._seed, "packages": imported.packages}
        spec["questions"] = self._build_questions(entries)
        spec_text = format_spec(spec, entries, self._forms.dropped_cases)
        contents = {**imported.files, **self._forms.build_test_files()}
        files = {name: content for name, content in contents.items() if content is not None}
        files[SPEC_FILE] = spec_text.encode()
        for name in self._written_files.keys() - files.keys():
            (self._directory / name).unlink()
        for name, content in files.items():
            path = self._directory / name
            if not path.resolve().is_relative_to(self._directory.resolve()):
                raise InputError(f"The file name {name} is outside the challenge's directory.")
            if self._written_files.get(name) != content:
                path.parent.mkdir(parents=True, exist_ok=True)
                if isinstance(content, Path):
                    shutil.copyfile(content, path)
                else:
                    path.write_bytes(content)
        self._written_files = files
        return load_challenge(self._directory)

    def _build_questions(self, entries: list[Fields]) -> dict[str, Fields]:
        """A question that lost all of its cases becomes manual, so that it keeps its points."""
        used_ids = {
            options.get("question")
            for fields in entries
            for options in (fields, *fields.get("tests", {}).values())
        }
        questions = dict(self._imported.spec.get("questions", {}))
        for question_id, question in questions.items():
            if question_id not in used_ids and not question.get("manual"):
                case_points = sum(
                    fields.get("points", 1)
                    for fields in self._forms.dropped_cases
                    if fields.get("question") == question_id
                )
                kept_fields = {key: question[key] for key in ("title", "seed") if key in question}
                points = question.get("points", case_points)
                questions[question_id] = kept_fields | {"manual": True, "points": points}
        return questions

    def _try_resolve(self) -> Suite | list[CaseFailure]:
        try:
            return self._grader.get_suite(self._load_challenge())
        except SpecError as error:
            failures = self._attribute_problems(error.problems)
            if not failures:
                raise InputError(self._format_problems(error.problems)) from None
            return failures

    def _format_problems(self, problems: list[Problem]) -> str:
        prefix = format_display_path(self._directory.resolve(), "")
        return " ".join(str(problem).replace(prefix, "").lstrip("/\\") for problem in problems[:3])

    def _attribute_problems(self, problems: list[Problem]) -> list[CaseFailure]:
        """Map each problem to its case: by name, by its line in the spec, or by its test file."""
        entries = self._forms.build_entries()
        root = parse_yaml((self._directory / SPEC_FILE).read_bytes(), SPEC_FILE)
        first_lines = [root.find_line("cases", index) for index in range(len(entries))]
        failures: dict[tuple[int, str], CaseFailure] = {}
        for problem in problems:
            is_in_spec = Path(problem.file).name == SPEC_FILE
            line_index = sum(line <= problem.line for line in first_lines) - 1
            for index, (case, fields) in enumerate(entries):
                test_id, prefix = "", f"{fields['name']}: "
                if problem.case_name:
                    is_collected = "pytest" in fields and problem.case_name.startswith(prefix)
                    is_match = is_collected or problem.case_name == fields["name"]
                    test_id = problem.test_id
                elif is_in_spec:
                    is_match = index == line_index
                    if exposed_test := re.search(r"': (\S+) is visible and in_", problem.message):
                        test_id = exposed_test[1]
                elif "cannot collect" in problem.message:
                    is_match = "pytest" in fields and self._is_uncollectable(fields["pytest"])
                else:  # the solution does not load as calls need it to
                    is_match = "function" in fields
                if is_match:
                    message = re.sub(r"^case (['\"]).*?\1: ", "", problem.message)
                    message = re.sub(r"^(\S+ fails) (['\"]).*?\2\.", r"\1.", message)
                    failure = CaseFailure(case, fields["name"], test_id, message)
                    failures.setdefault((index, test_id), failure)
        return list(failures.values())

    def _is_uncollectable(self, file: str) -> bool:
        try:
            get_collection(self._grader.get_runner(load_challenge(self._directory)), file)
        except SpecError:
            return True
        return False

    def _resolve_with_fallbacks(self, test_only_files: list[str]) -> Suite:
        imported = self._imported
        has_cases = bool(imported.cases)
        outcome = self._try_resolve()
        if isinstance(outcome, list) and test_only_files:
            # A test may pass a file's name to the submission, which must then be able to read it.
            data_entries = imported.spec.get("data", [])
            names, best_entries = list(dict.fromkeys(test_only_files)), data_entries
            hidden_entries = [{"path": name, "hidden": True} for name in names]
            warning = ""
            for entries, readers in (
                (hidden_entries, "In hidden cases, submissions"),
                (names, "Learners"),
            ):
                if isinstance(outcome, list):
                    imported.spec["data"] = [*data_entries, *entries]
                    with_data = self._try_resolve()
                    if isinstance(with_data, Suite) or len(with_data) < len(outcome):
                        outcome, best_entries = with_data, imported.spec["data"]
                        warning = f"{readers} can read the tests' files: {', '.join(names)}."
            imported.spec["data"] = best_entries
            if warning:
                imported.add_note("warning", warning)
        for _ in range(_MAX_ROUNDS):
            if isinstance(outcome, Suite) and (outcome.cases or not has_cases):
                return outcome
            if isinstance(outcome, Suite):
                break
            self._forms.apply_failures(outcome)
            if not imported.cases:
                break
            outcome = self._try_resolve()
        if isinstance(outcome, list) and imported.cases:
            raise InputError(f"The solution's results vary between runs. {outcome[0].message}")
        raise InputError("The solution passes none of the tests.")

    def _select_reference(self) -> None:
        """Grade the files in accepted/, and make the first that passes the reference."""
        imported = self._imported
        names = [name for name in imported.files if name.startswith("accepted/")]
        failures, seconds = {}, []
        if names:
            suite = self._grader.get_suite(self._load_challenge())
        for name in names:
            result = self._grade_file(suite, name)
            if failed_case := next((c for c in result.cases if c.verdict != "passed"), None):
                failures[name] = f"{name} fails {failed_case.name!r}. {failed_case.message}"
            elif imported.time_multiplier:
                seconds += self._measure_seconds(suite, name)
        if imported.unconfirmed_message and (failures or not names):
            reason = next(iter(failures.values()), "There are none.")
            raise InputError(f"{imported.unconfirmed_message} {reason}")
        for name, message in failures.items():
            del imported.files[name]
            imported.add_note("dropped", message)
        if name := next((name for name in names if name not in failures), ""):
            imported.files[REFERENCE] = imported.files.pop(name)
        if imported.time_multiplier:
            limit = _UNMEASURED_TIME_LIMIT
            if seconds:
                limit = f"{max(1, math.ceil(imported.time_multiplier * max(seconds)))}s"
            imported.spec["limits"] = imported.spec.get("limits", {}) | {"time": limit}
            basis = f"{imported.time_multiplier:g} times the slowest accepted time, rounded up"
            imported.add_note(
                "changed", f"The time limit is {limit}: {basis if seconds else 'a default'}."
            )

    def _measure_seconds(self, suite: Suite, file: str) -> list[float]:
        runner = self._grader.get_runner(suite.challenge)
        responses = execute_suite(runner, suite, runner.build_author_program(file)).responses
        return [response.report.cpu_seconds if response else 0 for response in responses]

    def _extend_time_limits(self, suite: Suite) -> Suite:
        """The source had no limit for a converted call, so a slow one gets a longer limit."""
        calls = Suite(suite.challenge, [case for case in suite.cases if case.type == "call"])
        if not (calls.cases and (file := suite.challenge.reference_file)):
            return suite
        entries, has_changed = self._forms.build_entries(), False
        for case, seconds in zip(calls.cases, self._measure_seconds(calls, file), strict=True):
            if (limit := math.ceil(_TIME_HEADROOM * seconds)) > case.settings.cpu_seconds:
                imported_case, fields = entries[case.case_index]
                fields = fields if imported_case.split else imported_case.fields
                fields["limits"], has_changed = {"time": f"{limit}s"}, True
        return self._resolve_with_fallbacks([]) if has_changed else suite

    def _move_unsound_mistakes(self, suite: Suite) -> Suite:
        """Move the files in mistakes/ that cannot serve as a diagnosis to rejected/."""
        files, directory = self._imported.files, suite.challenge.directory
        while names := [name for name in files if name.startswith("mistakes/")]:
            messages = {
                name: finding.message.removeprefix(prefix)
                for finding in check_samples(self._grader, suite.challenge)
                for name in names
                if finding.message.startswith(prefix := f"{format_display_path(directory, name)} ")
            }
            if not messages:
                break
            for name, message in reversed(messages.items()):
                duplicate = re.match(r"is indistinguishable from (\S+)\.", message)
                if not duplicate or duplicate[1] in files:
                    files[new_name := name.replace("mistakes/", "rejected/", 1)] = files.pop(name)
                    reason = message.partition(". ")[0].rstrip(".")
                    note = f"{new_name} gives no diagnosis, since it {reason}."
                    self._imported.add_note("changed", note)
            suite = self._grader.get_suite(self._load_challenge())
        return suite

    def _grade_file(self, suite: Suite, file: str) -> Result:
        challenge = suite.challenge
        submission = build_sample_submission(challenge, file)
        return grade_submission(self._grader.get_runner(challenge), suite, submission)[0]

    def _build_question_reports(self, suite: Suite, starter: Result | None) -> list[QuestionReport]:
        reports = {
            key: QuestionReport(
                id=key, title=question.title, manual=question.manual, points=question.manual_points
            )
            for key, question in suite.challenge.spec.questions.items()
        }
        for case in suite.cases:
            report = reports.setdefault(case.question, QuestionReport(id=case.question))
            report.points = round(report.points + case.points, 9)
            if is_in_process(case):
                report.in_process += 1
            elif case.type in ("test", "pytest"):
                report.tests += 1
            else:
                report.declarative += 1
        for key, count in self._forms.dropped_counts.items():
            report = reports.setdefault(key, QuestionReport(id=key))
            report.dropped = count
            if report.manual:
                message = "No test remains, so it is graded manually."
                self._imported.add_note("changed", message, key)
        for case_result in starter.cases if starter else ():
            report = reports[case_result.question]
            report.starter_score = round((report.starter_score or 0) + case_result.points, 9)
        for report in reports.values():
            report.points = round(report.points, 6)
        return list(reports.values())

    def _add_test_notes(self, suite: Suite) -> None:
        challenge = suite.challenge
        for case in filter(is_in_process, suite.cases):
            message = (
                f"The test {case.name!r} runs in the submission's process, which can forge its "
                f"verdict. {self._forms.get_proxy_failure(case.name)}"
            )
            self._imported.add_note("changed", message.strip(), case.question)
        for index, spec_case in enumerate(challenge.spec.cases):
            if spec_case.pytest is None:
                continue
            known_ids = {
                get_request(case).test_id for case in suite.cases if case.case_index == index
            }
            known_ids |= {key for key, options in spec_case.tests.items() if options.skip}
            collection = get_collection(self._grader.get_runner(challenge), spec_case.pytest)
            for test in collection.tests:
                if test.test_id not in known_ids:
                    message = f"{test.test_id} is skipped or expected to fail in the source."
                    self._imported.add_note("dropped", message)

    def _add_result_notes(
        self, suite: Suite, solution: Result | None, starter: Result | None
    ) -> None:
        add_note = self._imported.add_note
        if solution is None:
            add_note("warning", "There is no reference solution, so no test is confirmed.")
        for case in solution.cases if solution else ():
            if case.verdict != "passed":
                message = f"The solution fails {case.name!r} on a second run. {case.message}"
                add_note("warning", message, case.question)
        if not suite.cases:
            add_note("warning", "There is no automatic test.")
        elif starter and starter.status == "passed":
            add_note("warning", "The starter already passes every test.")
        elif starter:
            for question in starter.questions:
                if question.score and question.score >= question.max_score:
                    add_note("warning", "The starter already passes this question.", question.id)
