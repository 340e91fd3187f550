"""Import an nbgrader source notebook. Each graded cell becomes a question named by its id."""

import math
import re
from pathlib import Path
from typing import Any

from judge.errors import InputError
from judge.importers import nbgrader_course, nbgrader_tests, notebooks
from judge.importers.model import Fields, ImportedCase, ImportedChallenge, SourceFormat
from judge.importers.notebooks import NotebookCell
from judge.importers.source_files import SourceTree

_GRADED_CELL = re.compile(r'"nbgrader":\s*\{[^{}]*"(?:grade|task|solution)":\s*true')
_GENERATED_DIRECTORIES = frozenset({"release", "submitted", "autograded", "feedback", "downloaded"})
_MAX_RUBRIC_LENGTH = 2000


def find_sources(tree: SourceTree) -> list[Path]:
    """In a course directory, only the notebooks under `source` count."""
    paths = list(notebooks.find_notebooks(tree, _GRADED_CELL))

    def is_generated(path: Path) -> bool:
        return any(
            directory.name in _GENERATED_DIRECTORIES and (directory.parent / "source").is_dir()
            for directory in path.parents
            if directory != tree.root and directory.is_relative_to(tree.root)
        )

    return [path for path in paths if not is_generated(path)]


def read_source(tree: SourceTree, path: Path) -> ImportedChallenge:
    cells = notebooks.read_notebook(tree, path).cells
    challenge = notebooks.create_challenge(path, cells)
    config = nbgrader_course.read_config(tree, path)
    if path.parent.parent.name == "source" or tree.path == path.parent:
        challenge.assignment = path.parent.name
        has_siblings = len(list(path.parent.glob("*.ipynb"))) > 1
        challenge.name = f"{path.parent.name}-{path.stem}" if has_siblings else path.parent.name
        nbgrader_course.add_due_date(tree, path, challenge)
    timeout = config.get("Execute.timeout", config["ExecutePreprocessor.timeout"])
    seconds = min(timeout, 600) if isinstance(timeout, int) and timeout > 0 else 30
    challenge.spec["limits"] = {"time": f"{seconds}s"}

    converter = _NotebookConverter(challenge, config, notebooks.find_function_names(cells))
    for cell in [*_read_included_cells(tree, path, config, "header"), *cells]:
        converter.add_cell(cell)
    for cell in _read_included_cells(tree, path, config, "footer"):
        converter.add_cell(cell)
    if not converter.questions:
        raise InputError(f"{tree.format_path(path)} has no test cell and no manually graded cell.")
    challenge.spec["questions"] = converter.questions
    challenge.files["starter.ipynb"] = notebooks.encode_cells(converter.starter_cells)
    if converter.has_solution:
        challenge.files["reference.ipynb"] = notebooks.encode_cells(converter.reference_cells)
    else:
        message = "This is a released copy, without solutions or hidden tests. Import its source."
        challenge.add_note("warning", message)
    has_autotests = any(nbgrader_tests.AUTOTEST_LINE.search(cell.source) for cell in cells)
    if has_autotests and nbgrader_course.find_course_file(tree, path, "autotests.yml"):
        challenge.add_note(
            "changed",
            "autotests.yml is not read. AUTOTEST lines compare the type and the text of each "
            "value, as its default templates do.",
        )
    return challenge


def _read_included_cells(
    tree: SourceTree, path: Path, config: dict[str, Any], option: str
) -> list[NotebookCell]:
    name = config.get(f"IncludeHeaderFooter.{option}")
    config_path = nbgrader_course.find_course_file(tree, path, nbgrader_course.CONFIG_FILE)
    if not (name and config_path and (config_path.parent / name).is_file()):
        return []
    return notebooks.read_notebook(tree, config_path.parent / name).cells


class _NotebookConverter:
    """Builds the questions, the starter and the reference, one cell at a time."""

    def __init__(
        self, challenge: ImportedChallenge, config: dict[str, Any], function_names: set[str]
    ) -> None:
        self.questions: dict[str, Fields] = {}
        self.starter_cells: list[NotebookCell] = []
        self.reference_cells: list[NotebookCell] = []
        self.has_solution = False
        self._challenge, self._function_names = challenge, function_names
        self._test_names: set[str] = set()
        self._title = ""
        code_stub = config["ClearSolutions.code_stub"]
        self._code_stub = code_stub.get("python", "") if isinstance(code_stub, dict) else code_stub
        self._text_stub = config["ClearSolutions.text_stub"]
        self._solution_markers, self._hidden_markers, self._scheme_markers = (
            (config[template.format("begin")], config[template.format("end")])
            for template in (
                "ClearSolutions.{}_solution_delimeter",
                "ClearHiddenTests.{}_test_delimeter",
                "ClearMarkScheme.{}_mark_scheme_delimeter",
            )
        )

    def add_cell(self, cell: NotebookCell) -> None:
        metadata = dict(cell.metadata.get("nbgrader") or {})
        is_solution, is_graded = bool(metadata.get("solution")), bool(metadata.get("grade"))
        question = ""
        if is_graded or metadata.get("task"):
            grade_id = str(metadata.get("grade_id") or "")
            question = metadata["grade_id"] = notebooks.build_identifier(grade_id, self.questions)
            if question != grade_id:
                message = f"The grade_id {grade_id!r} is invalid or repeated, so it was renamed."
                self._challenge.add_note("changed", message, question)
            cell = cell.add_metadata(nbgrader=metadata)
        source, scheme = self._remove_regions(cell.source, self._scheme_markers, "", question)
        source, _ = self._remove_regions(source, self._hidden_markers, "", question)
        stub = self._code_stub if cell.type == "code" else self._text_stub
        starter_source, solution = self._remove_regions(
            source, self._solution_markers, stub, question
        )
        # A released copy has a checksum, and its solution cells are stubs already.
        is_released = "checksum" in metadata and self._is_stub(source) and solution is None
        if is_solution and not is_released:
            self.has_solution = True
            starter_source = stub if solution is None else starter_source
        self.has_solution |= solution is not None or ("checksum" not in metadata and is_graded)
        reference_source = cell.source
        if is_graded and not is_solution and cell.type == "code":
            self._add_test(question, cell.source, self._read_points(question, metadata))
            reference_source = f"# The tests of {question} are in challenge.yaml."
            if nbgrader_tests.AUTOTEST_LINE.search(starter_source):
                starter_source = nbgrader_tests.AUTOTEST_LINE.sub(r"\1pass", starter_source)
                starter_source += f'\nimport judge\njudge.check("{question}")'
        elif question:
            self._add_manual_question(question, scheme, self._read_points(question, metadata))
        elif cell.type == "code":
            self._test_names -= notebooks.find_bound_names(cell.source)
        self.starter_cells.append(cell._replace(source=starter_source))
        self.reference_cells.append(cell._replace(source=reference_source))
        if cell.type == "markdown" and not is_solution:
            self._title = (
                notebooks.find_title([cell._replace(source=starter_source)]) or self._title
            )

    def _is_stub(self, source: str) -> bool:
        stubs = ("NotImplementedError", self._code_stub.split("\n")[0], self._text_stub)
        return any(stub in source for stub in stubs)

    def _read_points(self, question: str, metadata: dict[str, Any]) -> float:
        try:
            points = float(metadata["points"])
        except (KeyError, TypeError, ValueError):
            points = math.nan
        if not 0 <= points <= 1e6:
            message = f"Its points are {metadata.get('points')!r}, so it is worth 0."
            self._challenge.add_note("changed", message, question)
            return 0
        return int(points) if points.is_integer() else points

    def _create_question(self, question: str, **fields: Any) -> None:
        self.questions[question] = ({"title": self._title} if self._title else {}) | fields

    def _add_test(self, question: str, source: str, points: float) -> None:
        parts = nbgrader_tests.split_hidden_tests(source, *self._hidden_markers)
        cases = nbgrader_tests.build_cases(question, parts, self._function_names, self._test_names)
        if not cases:
            message = "The cell checks nothing, so every submission earns its points."
            self._challenge.add_note("warning", message, question)
            cases = [ImportedCase({"name": question, "question": question, "test": "pass"})]
        self._test_names |= notebooks.find_bound_names("\n".join(parts))
        self._create_question(question, points=points, credit="nbgrader")
        self._challenge.cases += cases

    def _add_manual_question(self, question: str, scheme: str | None, points: float) -> None:
        self._create_question(question, points=points, manual=True)
        if text := (scheme or "").strip():
            if len(text) > _MAX_RUBRIC_LENGTH:
                message = "The rubric has the start of the mark scheme; reference.ipynb has it all."
                self._challenge.add_note("changed", message, question)
            item = {"text": text[:_MAX_RUBRIC_LENGTH], "points": points}
            self.questions[question]["rubric"] = [item]

    def _remove_regions(
        self, source: str, markers: tuple[str, str], stub: str, question: str
    ) -> tuple[str, str | None]:
        """Return `source` with `stub` for each region, and the regions' text if there is any."""
        begin, end = markers
        kept_lines: list[str] = []
        removed_lines: list[str] = []
        lines = iter(source.split("\n"))
        for line in lines:
            if begin not in line:
                kept_lines += [] if end in line else [line]
                continue
            region = []
            for region_line in lines:
                if end in region_line:
                    break
                region.append(region_line)
            else:
                message = f"{begin} has no {end}, so the region lasts to the end of its cell."
                self._challenge.add_note("warning", message, question)
            indent = notebooks.get_stub_indent(line, region) if stub == self._code_stub else ""
            kept_lines += [indent + stub_line for stub_line in stub.splitlines()]
            removed_lines += region
        return "\n".join(kept_lines), "\n".join(removed_lines) if begin in source else None


FORMAT = SourceFormat("nbgrader", find_sources, read_source)
