"""Import a notebook whose Otter or OK tests are in its metadata or in a `tests` directory."""

import ast
import re
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from judge.errors import InputError
from judge.importers import notebooks
from judge.importers.model import Fields, ImportedChallenge
from judge.importers.notebooks import Notebook, NotebookCell
from judge.importers.otter import blocks, config, questions, starter
from judge.importers.otter.master import TEXT_PROMPT, build_manual_entry
from judge.importers.otter.questions import OtterQuestion, OtterTest
from judge.importers.source_files import SourceTree

_CHECK_CALL = re.compile(
    r"""^(?:_ = )?(?:\w+\.)?(?:check|grade)\(\s*["'](?:[^"']*/)?([^"'/]+?)(?:\.py)?["']\s*\);?""",
    re.MULTILINE,
)
_GRADER_LINE = re.compile(
    r"^(?:import otter|from (?:otter|client|gofer)[\w.]* import .*|# Initialize Otter"
    r"|\w+ = (?:otter\.)?Notebook\(.*\)|(?:_ = )?(?:grader|ok)\.\w+\(.*\);?)[ \t]*$\n?",
    re.MULTILINE,
)
_PLACEHOLDER = re.compile(r"^[^#\n]*\.\.\.[ \t]*(?:#.*)?$|(?i:your code here)", re.MULTILINE)
_SOLUTION_TAG = "otter_assign_solution_cell"


def read_student_notebook(tree: SourceTree, path: Path, notebook: Notebook) -> ImportedChallenge:
    cells = notebook.cells
    challenge = notebooks.create_challenge(path, cells)
    if (config_path := path.parent / "otter_config.json").is_file():
        settings = {"generate": blocks.load_config(tree.read_text(config_path))}
        config.apply_config(tree, path.parent, settings, challenge)
    tested_questions: dict[str, OtterQuestion] = {}  # by name
    for name, definition in _read_test_definitions(tree, path, notebook).items():
        used_ids = [question.id for question in tested_questions.values()]
        question = OtterQuestion(notebooks.build_identifier(name, used_ids), {})
        try:
            _read_tests(question, definition, challenge)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            challenge.add_note("dropped", f"Its tests are unreadable: {error!r}.", question.id)
        if question.tests:
            tested_questions[name] = question
    checked_names = [name for cell in cells for name in _list_checked_names(cell)]
    for name in checked_names:
        if name not in tested_questions:
            challenge.add_note("dropped", f"The notebook checks {name}, which has no tests.")
    ordered_questions = [
        tested_questions[name]
        for name in dict.fromkeys([*checked_names, *tested_questions])
        if name in tested_questions
    ]
    function_names = notebooks.find_function_names(cells)
    entries = questions.add_tested_questions(challenge, ordered_questions, function_names)
    _add_manual_questions(challenge, cells, entries)
    if not entries:
        raise InputError(f"{tree.format_path(path)} has no tests in its metadata or in tests/.")
    challenge.spec["questions"] = entries
    ids = {name: question.id for name, question in tested_questions.items()}
    _add_notebooks(challenge, [part for cell in cells for part in _replace_checks(cell, ids)])
    return challenge


def _add_manual_questions(
    challenge: ImportedChallenge, cells: list[NotebookCell], entries: dict[str, Fields]
) -> None:
    """A copy from Otter 3 has each question's settings. A later one only delimits the answers."""
    text = "\n".join(cell.source for cell in cells if cell.type == "markdown")
    fences = blocks.OLDER_FENCE.findall(text)
    for _, config_text in fences:
        with suppress(InputError):
            settings = blocks.load_config(config_text)
            manual_id = notebooks.build_identifier(str(settings.get("name", "")))
            if settings.get("manual") and manual_id not in entries:
                entries[manual_id] = build_manual_entry(OtterQuestion(manual_id, settings))
    for index in range(0 if fences else text.count("<!-- BEGIN QUESTION -->")):
        manual_id = notebooks.build_identifier(f"manual-{index + 1}", entries)
        entries[manual_id] = {"points": 1, "manual": True}
        message = "This copy has neither its name nor its points, so it is worth 1."
        challenge.add_note("changed", message, manual_id)


def _add_notebooks(challenge: ImportedChallenge, cells: list[NotebookCell]) -> None:
    code = "\n".join(cell.source for cell in cells if cell.type == "code")
    has_markers = bool(starter.ANY_SOLUTION_MARKER.search(code))
    is_solved = any(cell.is_executed for cell in cells) and not _PLACEHOLDER.search(code)
    cells = [NotebookCell("code", "import judge"), *cells]
    if has_markers or is_solved:
        challenge.files["reference.ipynb"] = notebooks.encode_cells(cells)
    else:
        message = "This copy has no solution, so its tests were not verified. Add reference.ipynb."
        challenge.add_note("warning", message)
    if is_solved and not has_markers:
        challenge.add_note("warning", "Its solutions are not marked, so there is no starter.")
        return
    starter_cells = []
    for cell in cells:
        if cell.type == "code":
            cell = cell._replace(source=starter.remove_solutions(cell.source))
        elif _SOLUTION_TAG in cell.metadata.get("tags", ()):
            cell = NotebookCell("markdown", TEXT_PROMPT)
        starter_cells.append(cell)
    challenge.files["starter.ipynb"] = notebooks.encode_cells(starter_cells)


def _list_checked_names(cell: NotebookCell) -> list[str]:
    called_names = _CHECK_CALL.findall(cell.source) if cell.type == "code" else []
    return [*called_names, *config.get_section(cell.metadata, "otter").get("tests", ())]


def _replace_checks(cell: NotebookCell, ids: dict[str, str]) -> Iterator[NotebookCell]:
    """Replace Otter's calls with `judge.check`. `ids` maps a test's name to its question."""
    names = [name for name in _list_checked_names(cell) if name in ids]
    source = cell.source
    if cell.type == "code":
        source = _CHECK_CALL.sub(
            lambda call: f'judge.check("{ids[call[1]]}")' if call[1] in ids else call[0], source
        )
        source = _GRADER_LINE.sub("", source)
    if source.strip() or source == cell.source:
        yield cell._replace(source=source)
    for name in names:
        if (call := f'judge.check("{ids[name]}")') not in source:
            yield NotebookCell("code", call)


def _read_test_definitions(tree: SourceTree, path: Path, notebook: Notebook) -> dict[str, Any]:
    """Return each question's `test` dict or the source of its test file."""
    definitions = dict(config.get_section(config.get_section(notebook.metadata, "otter"), "tests"))
    for test_path in list_test_files(path):
        definitions[test_path.stem] = tree.read_text(test_path)
    return definitions


def list_test_files(notebook_path: Path) -> list[Path]:
    paths = sorted((notebook_path.parent / "tests").glob("*.py"))
    return [path for path in paths if not path.name.startswith(("_", "."))]


def _read_tests(question: OtterQuestion, definition: Any, challenge: ImportedChallenge) -> None:
    if isinstance(definition, str):
        if not (module := notebooks.parse_code(definition)):
            raise ValueError("invalid Python syntax")
        constants = {}
        for node in module.body:
            if isinstance(node, ast.Assign):
                with suppress(ValueError):
                    constants[ast.unparse(node.targets[0])] = ast.literal_eval(node.value)
        if "test" not in constants:
            question.config = constants
            question.tests = list(_read_test_functions(module, definition))
            return
        definition = constants["test"]
    question.config = definition
    for suite in definition["suites"]:
        setup, teardown = (textwrap.dedent(suite.get(key) or "") for key in ("setup", "teardown"))
        for case in suite["cases"]:
            if case.get("locked") or suite.get("type", "doctest") != "doctest":
                challenge.add_note("dropped", "A test is locked or is no doctest.", question.id)
                continue
            parts = (part.strip("\n") for part in (setup, textwrap.dedent(case["code"]), teardown))
            source = "\n".join(part.rstrip() for part in parts if part.strip())
            source = source if ">>>" in source else "pass"  # a doctest without examples passes
            question.tests.append(OtterTest.from_config(source, case, hidden=True))


def _read_test_functions(module: ast.Module, source: str) -> Iterator[OtterTest]:
    """Each `@test_case` function becomes a test, after the file's imports and helpers."""
    preamble, functions = [], []
    for node in module.body:
        match node:
            case ast.FunctionDef(decorator_list=[ast.Call(func=decorator) as call]) if ast.unparse(
                decorator
            ).endswith("test_case"):
                names = ("name", "points", "hidden", "success_message", "failure_message")
                values = dict(zip(names, call.args, strict=False))
                values |= {str(keyword.arg): keyword.value for keyword in call.keywords}
                settings = {key: ast.literal_eval(value) for key, value in values.items()}
                functions.append((node, settings))
            case ast.Assign(targets=[ast.Name("OK_FORMAT" | "name" | "points" | "all_or_nothing")]):
                pass
            case ast.ImportFrom(module="otter.test_files"):
                pass
            case _:
                preamble.append(ast.unparse(node))
    for function, settings in functions:
        test_source = questions.build_function_test(preamble, function, source)
        yield OtterTest.from_config(test_source, settings, hidden=False)
