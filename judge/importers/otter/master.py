"""Import an Otter Assign master notebook."""

import ast
import re
from pathlib import Path
from typing import Any

from judge.errors import InputError
from judge.importers import notebooks
from judge.importers.model import Fields, ImportedChallenge
from judge.importers.notebooks import NotebookCell
from judge.importers.otter import blocks, config, questions, starter
from judge.importers.otter.questions import OtterQuestion, OtterTest
from judge.importers.source_files import SourceTree

TEXT_PROMPT = "_Type your answer here, replacing this text._"
_QUESTION_KEYS = {"name", "points", "manual", "check_cell", "export", "all_or_nothing"}
_HIDDEN_COMMENT = re.compile(r"\s*#[^\n]*\bhidden\b[^\n]*", re.IGNORECASE)
_PREDICATE_NAME = re.compile(
    r"(?:^|\.)(?:all|any|allclose|array_equal|equals|callable|hasattr|is\w+)$"
)
_STATEMENT_NAME = re.compile(r"(?:^|\.)(?:assert|test|check|seed)\w*$")


def read_master(tree: SourceTree, path: Path, cells: list[NotebookCell]) -> ImportedChallenge:
    master = blocks.split_master(cells)
    all_cells = [item for section in master.sections for item in section.cells]
    challenge = notebooks.create_challenge(
        path, [cell for role, cell in all_cells if role == "text"]
    )
    settings = config.read_config(tree, path.parent, master.config_texts, challenge)
    config.apply_config(tree, path.parent, settings, challenge)
    converter = _MasterConverter(challenge, settings)
    for section in master.sections:
        converter.add_section(section)
    function_names = notebooks.find_function_names(converter.reference_cells)
    entries = questions.add_tested_questions(challenge, converter.questions, function_names)
    entries |= converter.manual_entries
    for question in converter.questions:
        if question.id in entries:
            continue
        if challenge.cases or converter.manual_entries:
            message = "It has no tests and is not manual, so it earns no points, as in Otter."
            challenge.add_note("dropped", message, question.id)
        else:
            challenge.add_note("changed", "It has no tests, so it is graded manually.", question.id)
            entries[question.id] = build_manual_entry(question)
    if not entries:
        raise InputError(f"{tree.format_path(path)} has no question.")
    challenge.spec["questions"] = {key: entries[key] for key in converter.ids if key in entries}
    challenge.files["reference.ipynb"] = notebooks.encode_cells(converter.reference_cells)
    challenge.files["starter.ipynb"] = notebooks.encode_cells(converter.starter_cells)
    return challenge


def build_manual_entry(question: OtterQuestion) -> Fields:
    points = question.config.get("points")
    entry: Fields = {"title": question.title} if question.title else {}
    return entry | {"points": points if questions.is_points(points) else 1, "manual": True}


class _MasterConverter:
    """Builds the questions, the starter and the reference, one section at a time."""

    def __init__(self, challenge: ImportedChallenge, settings: dict[str, Any]) -> None:
        self.questions: list[OtterQuestion] = []
        self.manual_entries: dict[str, Fields] = {}
        self.ids: list[str] = []  # of all questions, in order
        self.reference_cells: list[NotebookCell] = []
        self.starter_cells = [NotebookCell("code", "import judge")]
        self._challenge, self._settings = challenge, settings

    def add_section(self, section: blocks.Section) -> None:
        cells = [
            (role, cell._replace(source=starter.remove_ignored_lines(cell.source)))
            for role, cell in section.cells
        ]
        test_cells = [cell for role, cell in cells if role == "tests"]
        if section.config_text is None:
            if test_cells:
                message = f"{len(test_cells)} test cells are outside any question."
                self._challenge.add_note("dropped", message)
            self._add_cells(cells, "", "")
            return
        question = self._create_question(section.config_text)
        question.title = notebooks.find_title(cell for role, cell in cells if role == "text")
        for number, cell in enumerate(test_cells, 1):
            try:
                question.tests += self._read_test(question.id, cell)
            except InputError as error:
                self._challenge.add_note("dropped", f"Test {number}: {error}.", question.id)
        text_id = question.id
        if question.config.get("manual") and question.tests:
            if any(role == "solution" and cell.type != "code" for role, cell in cells):
                text_id = self._create_id(f"{question.id}-manual")
                self.manual_entries[text_id] = {"points": 0, "manual": True}
            message = "It is manual and has tests. As in Otter's autograder, they earn its points."
            self._challenge.add_note("changed", message, question.id)
        elif question.config.get("manual"):
            self.manual_entries[question.id] = build_manual_entry(question)
        self._add_cells(cells, question.id, text_id)
        has_visible_test = any(not test.hidden for test in question.tests)
        if has_visible_test and question.config.get("check_cell", True):
            self.starter_cells.append(NotebookCell("code", f'judge.check("{question.id}")'))

    def _create_id(self, name: str) -> str:
        self.ids.append(notebooks.build_identifier(name, self.ids))
        return self.ids[-1]

    def _create_question(self, config_text: str) -> OtterQuestion:
        problem = ""
        try:
            settings = blocks.load_config(config_text)
        except InputError as error:
            problem, name_line = str(error), re.search(r"^name:[ \t]*(\S+)", config_text, re.M)
            settings = {"name": name_line[1]} if name_line else {}
        name = str(settings.get("name", ""))
        question = OtterQuestion(self._create_id(name), settings)
        self.questions.append(question)
        if problem:
            self._challenge.add_note("dropped", f"Its settings are {problem}.", question.id)
        if question.id != name:
            message = f"The name {name!r} is invalid or repeated, so it was renamed."
            self._challenge.add_note("changed", message, question.id)
        if keys := sorted(map(str, settings.keys() - _QUESTION_KEYS)):
            message = f"Otter defines no such keys: {', '.join(keys)}."
            self._challenge.add_note("dropped", message, question.id)
        return question

    def _add_cells(
        self, cells: list[tuple[blocks.Role, NotebookCell]], code_id: str, text_id: str
    ) -> None:
        """`code_id` and `text_id` are the questions that code and Markdown answers belong to."""
        has_prompt = any(role == "prompt" for role, _ in cells)
        for role, cell in cells:
            question = code_id if cell.type == "code" else text_id
            if role == "tests":
                continue
            is_answer = role != "text" and question in self.manual_entries
            if question and (role != "text" or cell.type == "code" or code_id == text_id):
                mark = {"question": question} | ({"answer": True} if is_answer else {})
                cell = cell.add_metadata(judge=mark)
            self.reference_cells.append(cell)
            if cell.type == "code":
                self.starter_cells.append(cell._replace(source=self._build_starter_code(cell)))
            elif role != "solution" or "otter_include" in cell.metadata.get("tags", ()):
                self.starter_cells.append(cell)
            elif not has_prompt and is_answer:
                has_prompt = True
                self.starter_cells.append(cell._replace(source=TEXT_PROMPT, id=""))

    def _build_starter_code(self, cell: NotebookCell) -> str:
        source, seed = (
            starter.remove_solutions(cell.source),
            config.get_section(self._settings, "seed"),
        )
        if not seed.get("variable"):
            return source
        assignment = rf"(?m)^([ \t]*{re.escape(str(seed['variable']))})[ \t]*=(?!=).*"
        return re.sub(assignment, lambda match: f"{match[1]} = {seed.get('student_value')}", source)

    def _read_test(self, question: str, cell: NotebookCell) -> list[OtterTest]:
        """Return no test for a cell without code. Raises InputError if it is invalid."""
        source, settings = cell.source, {}
        comment = _HIDDEN_COMMENT.match(source)
        if marker := comment or blocks.OLDER_TEST_MARKER.match(source):
            source = source[marker.end() :]
        if test_config := blocks.TEST_CONFIG.match(source):
            source, settings = source[test_config.end() :], blocks.load_config(test_config[1])
        if cell.type != "code" or not source.strip():
            return []
        source = notebooks.translate_magics(source.strip("\n"))
        if not (tree := notebooks.parse_code(source)):
            raise InputError("it is not valid Python")
        test = OtterTest.from_config(source, settings, hidden=bool(comment))
        is_ok_format = config.get_section(self._settings, "tests").get("ok_format", True)
        match tree.body:
            case []:
                return []
            case [ast.FunctionDef() as function] | [ast.FunctionDef() as function, _] if (
                not is_ok_format
            ):
                test.source = questions.build_function_test([], function, source)
            case [*_, ast.Expr(value=value)] if not cell.is_executed:
                self._infer_expected_output(question, test, tree, value)
            case _:
                test.source = questions.format_doctest(source, tree, _get_saved_output(cell))
        return [test]

    def _infer_expected_output(
        self, question: str, test: OtterTest, tree: ast.Module, value: ast.expr
    ) -> None:
        function_name = ast.unparse(value.func) if isinstance(value, ast.Call) else ""
        if isinstance(value, ast.Compare | ast.BoolOp) or _PREDICATE_NAME.search(function_name):
            test.source = questions.format_doctest(test.source, tree, "True")
        elif _STATEMENT_NAME.search(function_name):
            return
        elif len(tree.body) == 1 and function_name != "print":
            test.expression = test.source.strip()
        else:
            checked = ast.Tuple(value.args) if isinstance(value, ast.Call) else value
            value = checked if function_name == "print" else value
            statements = ast.unparse(ast.Module(tree.body[:-1], []))
            test.source = f"{statements}\nassert_matches_reference({ast.unparse(value)})".lstrip()
        message = "A test has no saved output, so it expects the solution's value."
        self._challenge.add_note("changed", message, question)


def _get_saved_output(cell: NotebookCell) -> str:
    """Standard error is left out, since a doctest does not capture it."""
    parts = []
    for output in cell.outputs:
        if output.get("name") != "stderr" and "text" in output:
            parts.append("".join(output["text"]))
        elif output.get("output_type") == "execute_result":
            parts.append("".join(output.get("data", {}).get("text/plain", "")))
    return "".join(parts)
