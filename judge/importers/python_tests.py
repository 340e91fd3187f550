"""A Python solution with pytest, unittest or doctest tests, also in a Gradescope autograder."""

import ast
import contextlib
import doctest
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from judge.errors import InputError
from judge.importers.assertions import convert_example
from judge.importers.model import Fields, ImportedCase, ImportedChallenge, SourceFormat
from judge.importers.source_files import SourceTree
from judge.importers.test_files import build_test_file_case
from judge.spec.model import REFERENCE, STARTER
from judge.spec.python_source import parse_module
from judge.spec.solution_markers import derive_starter

_TEST_DIRECTORIES = ("tests", "test", "autograder")
_SOLUTION_WORDS = ("solution", "solutions", "reference", "soln", "sol")
_STARTER_WORDS = ("starter", "template", "skeleton", "stub", "framework", "student")
_DOCTEST_SUFFIXES = (".txt", ".rst", ".doctest")
_STATEMENT_FILES = ("instructions.md", "assignment.md", "readme.md")
_TEST_DEFINITION = re.compile(r"^\s*(async )?def test\w*\(", re.MULTILINE)
_TEST_NAME = re.compile(r"^tests?(_|$)|_tests?$|^Test|Tests?$")
_HELPER_NAME = re.compile(r"util|helper|conftest|common|fixture|data|constant|config|^__")
_IMPORT = re.compile(
    r"^[ \t]*(?:>>> )?(?:from[ \t]+\.*([\w.]*)[ \t]+import[ \t(]+(\w+|\*)|import[ \t]+([\w., ]+))",
    re.MULTILINE,
)
_DYNAMIC_IMPORT = re.compile(r"""\b(?:import_module|__import__)\(\s*["']([\w.]+)["']""")
_PRIVATE_NAME = re.compile(r"(?<![a-z])(hidden|private|secret)(?![a-z])", re.IGNORECASE)
_RUNNER_VISIBILITY = re.compile(r"""JSONTestRunner\([^)]*?\bvisibility\s*=\s*["'](\w+)""")
_WEIGHT_DECORATOR = re.compile(r"^\s*@(\w+\.)*(weight|partial_credit)\(", re.MULTILINE)
_PROMPT = re.compile(r"^[ \t]*>>> ", re.MULTILINE)


class _Project(NamedTuple):
    module: str  # the name that the tests import
    directory: Path
    test_paths: list[Path]


def find_sources(tree: SourceTree) -> list[Path]:
    return [
        solution
        for solution, project in _find_projects(tree).items()
        if tree.path.is_dir() or tree.path in (solution, *project.test_paths)
    ]


@lru_cache(maxsize=1)
def _find_projects(tree: SourceTree) -> dict[Path, _Project]:
    """Map each solution file to its tests."""
    paths = tree.files
    if tree.path.is_file():
        directories = [tree.root, *(tree.root / name for name in _TEST_DIRECTORIES)]
        paths = [path for directory in directories for path in sorted(directory.glob("*.*"))]
    projects: dict[Path, _Project] = {}
    doctest_modules = []
    for path in paths:
        if path.suffix not in (".py", *_DOCTEST_SUFFIXES):
            continue
        with contextlib.suppress(InputError):
            text = tree.read_text(path)
            is_python = path.suffix == ".py"
            if (_TEST_DEFINITION if is_python else _PROMPT).search(text) and (
                not is_python or _TEST_NAME.search(path.stem) or "unittest" in text
            ):
                if match := _find_solution(tree, path, text):
                    solution, project = match
                    projects.setdefault(solution, project).test_paths.append(path)
            elif is_python and _PROMPT.search(text):
                doctest_modules.append(path)
    for path in doctest_modules:
        directory = path.parent.parent if path.parent.name in _SOLUTION_WORDS else path.parent
        directory = directory if tree.is_inside(directory) else path.parent
        module = re.sub(r"_solution$|^solution_", "", path.stem)
        is_starter = {path.parent.name, *path.stem.split("_")}.intersection(_STARTER_WORDS)
        if not is_starter and _find_module(directory, module) == path:
            projects.setdefault(path, _Project(module, directory, []))
    return dict(sorted(projects.items()))


def _find_variant(directory: Path, module: str, words: tuple[str, ...]) -> Path | None:
    patterns = ("{0}/{1}.py", "{1}_{0}.py", "{0}_{1}.py")
    paths = (directory / pattern.format(word, module) for word in words for pattern in patterns)
    return next((path for path in paths if path.is_file()), None)


def _find_module(directory: Path, module: str) -> Path | None:
    *packages, name = module.split(".")
    paths = (directory.joinpath(parent, *packages, f"{name}.py") for parent in ("", "src"))
    return _find_variant(directory, name, _SOLUTION_WORDS) or next(
        (path for path in paths if path.is_file()), None
    )


def _list_imports(text: str) -> list[str]:
    modules = _DYNAMIC_IMPORT.findall(text)
    for package, member, names in _IMPORT.findall(text):
        modules += [package, f"{package}.{member}".strip(".")] if member else []
        modules += [name.split()[0] for name in names.split(",") if name.strip()]
    return [module for module in dict.fromkeys(modules) if module]


def _find_solution(tree: SourceTree, test_path: Path, text: str) -> tuple[Path, _Project] | None:
    """Return the imported module that the test file most probably tests."""
    directories = [test_path.parent]
    while not set(directories[0].relative_to(tree.root).parts).isdisjoint(_TEST_DIRECTORIES):
        directories.insert(0, directories[0].parent)
    candidates = [
        (path, _Project(module, directory, []))
        for directory in directories
        for module in _list_imports(text)
        if (path := _find_module(directory, module)) and not _TEST_NAME.search(path.stem)
    ]

    def rank_candidate(candidate: tuple[Path, _Project]) -> tuple[bool, ...]:
        path, project = candidate
        name = project.module.rpartition(".")[2]
        return (
            name == _TEST_NAME.sub("", test_path.stem),
            path.stem != name or path.parent.name in _SOLUTION_WORDS,
            not _HELPER_NAME.search(name),
            path.parent.name not in _TEST_DIRECTORIES,
            name not in _SOLUTION_WORDS,  # tests may compare the submission with solution.py
        )

    if not candidates:
        return None
    path, project = max(candidates, key=rank_candidate)
    # A lone solution.py is the solution of the module that the tests import.
    generic_path = project.directory / "solution.py"
    is_stub = path.stem == project.module and path.parent == project.directory
    return generic_path if is_stub and generic_path.is_file() else path, project


def read_source(tree: SourceTree, solution: Path) -> ImportedChallenge:
    projects = _find_projects(tree)
    dotted_module, directory, test_paths = projects[solution]
    module = dotted_module.rpartition(".")[2]
    has_siblings = sum(project.directory == directory for project in projects.values()) > 1
    challenge = ImportedChallenge(
        name=module if has_siblings else directory.name,
        spec={"file": f"{module}.py"},
        data_directory=directory,
    )
    source = tree.read_text(solution)
    try:
        syntax_tree = parse_module(source.encode())
    except SyntaxError as error:
        raise InputError(f"{solution.name}, line {error.lineno}: {error.msg}.") from None
    challenge.files[REFERENCE] = source.encode()
    starters = [_find_variant(directory, module, _STARTER_WORDS), directory / f"{module}.py"]
    starters += [] if has_siblings else [directory / f"{word}.py" for word in _STARTER_WORDS]
    if starter := next(
        (path for path in starters if path and path != solution and path.is_file()), None
    ):
        challenge.files[STARTER] = tree.read_text(starter).encode()
    elif not derive_starter({REFERENCE: source.encode()}):
        challenge.files[STARTER] = _build_starter(syntax_tree).encode()
        challenge.add_note(
            "changed", f"The source has no starter, so {STARTER} has the solution's signatures."
        )
    statements = {path.name.lower(): path for path in directory.glob("*.md")}
    if name := next((name for name in _STATEMENT_FILES if name in statements), None):
        challenge.files["lesson.md"] = tree.read_text(statements[name]).encode()
    # A test file may run the solution without importing it, or only check that it was submitted.
    unused_paths = _list_unused_tests(tree, directory)
    test_paths = test_paths if has_siblings else sorted([*test_paths, *unused_paths])
    solutions = {
        other.module: path for path, other in projects.items() if other.directory == directory
    }
    _add_learner_modules(tree, challenge, source, solutions)
    defaults = _read_gradescope_defaults(tree, challenge, directory, test_paths)
    for path in test_paths:
        _add_test_file(tree, challenge, path, projects[solution], defaults)
        _hide_private_tests(tree, challenge, path, projects[solution], solutions)
    for name, docstring in _iter_docstrings(syntax_tree, module):
        _add_doctest(challenge, name, docstring)
    for path in unused_paths if has_siblings else []:
        challenge.add_note("dropped", f"{tree.format_path(path)} does not import {module}.")
    return challenge


def _add_learner_modules(
    tree: SourceTree, challenge: ImportedChallenge, source: str, solutions: dict[str, Path]
) -> None:
    """Keep the other challenges' solutions that `source` imports out of `data`, which is public."""
    for module in _list_imports(source):
        name = f"{module}.py"
        if module in solutions and name not in (challenge.spec["file"], *challenge.files):
            challenge.files[name] = tree.read_text(solutions[module]).encode()
            challenge.private_modules.append(name)
            message = f"Learners must submit their own {name} beside {challenge.spec['file']}."
            challenge.add_note("changed", message)
            _add_learner_modules(tree, challenge, tree.read_text(solutions[module]), solutions)


def _read_gradescope_defaults(
    tree: SourceTree, challenge: ImportedChallenge, directory: Path, test_paths: list[Path]
) -> Fields:
    """Return the keys that Gradescope's runner gives a test without decorators."""
    defaults: Fields = {}
    if any(_WEIGHT_DECORATOR.search(tree.read_text(path)) for path in test_paths):
        defaults["points"] = 0
    for path in (path for path in tree.files if path.name == "run_tests.py"):
        match = directory in path.parents and _RUNNER_VISIBILITY.search(tree.read_text(path))
        if match and match[1] != "visible":
            defaults["hidden"] = True
            challenge.add_note(
                "changed", f"{path.name} hides each test that is not marked visible."
            )
    return defaults


def _hide_private_tests(
    tree: SourceTree,
    challenge: ImportedChallenge,
    path: Path,
    project: _Project,
    solutions: dict[str, Path],
) -> None:
    """Hide the last case, which is that of `path`, if a handout would reveal too much with it."""
    case, name = challenge.cases[-1], path.relative_to(project.directory).as_posix()
    imports_solution = any(
        module in solutions
        or project.directory.joinpath(*module.split(".")).with_suffix(".py") in solutions.values()
        for module in _list_imports(tree.read_text(path))
        if module != project.module
    )
    if is_private := bool(
        _PRIVATE_NAME.search(name.replace(project.module.rpartition(".")[2], ""))
    ):
        for fields in case.split.cases if case.split else ():
            fields["hidden"] = True
    if is_private or imports_solution:
        case.fields["hidden"] = True
        case.fields.pop("tests", None)
        reason = "its name" if is_private else "the solution that it imports"
        challenge.add_note("changed", f"The code of {name} is hidden, because of {reason}.")


def _list_unused_tests(tree: SourceTree, directory: Path) -> list[Path]:
    used_paths = {path for project in _find_projects(tree).values() for path in project.test_paths}
    return [
        path
        for name in ("", *_TEST_DIRECTORIES)
        for path in sorted((directory / name).glob("**/*.py" if name else "*.py"))
        if path not in used_paths and _TEST_NAME.search(path.stem) and path.stem != "run_tests"
        if tree.is_inside(path) and _TEST_DEFINITION.search(tree.read_text(path))
    ]


def _add_test_file(
    tree: SourceTree, challenge: ImportedChallenge, path: Path, project: _Project, defaults: Fields
) -> None:
    package, _, module = project.module.rpartition(".")
    source = tree.read_text(path)
    if package:  # a submission is one top-level module
        source = re.sub(rf"\b{re.escape(project.module)}\b", module, source)
        source = source.replace(f"from {package} import {module}", f"import {module}")
        challenge.add_note("changed", f"The tests import {module} instead of {project.module}.")
    relative_path = path.relative_to(project.directory)
    is_duplicate = any(case.fields["name"] == path.stem for case in challenge.cases)
    name = relative_path.as_posix() if is_duplicate else path.stem
    if path.suffix != ".py":
        challenge.cases.append(ImportedCase({"name": name, "test": source}))
        return
    challenge.files[relative_path.as_posix()] = source.encode()
    conftest_files = {
        (parent / "conftest.py").as_posix(): tree.read_text(conftest_path).encode()
        for parent in relative_path.parents
        if (conftest_path := project.directory / parent / "conftest.py").exists()
    }
    challenge.files |= conftest_files
    if re.search(r"@(\w+\.)*leaderboard\b", source):
        challenge.add_note("dropped", f"The leaderboard of {path.name}. Its test still runs.")
    if re.search(r"visibility\(.after_", source):
        message = "Tests with an after_... visibility are hidden. Set `release` in course.yaml."
        challenge.add_note("changed", message)
    challenge.cases.append(
        build_test_file_case(
            name,
            relative_path.as_posix(),
            source,
            module,
            {},
            has_conftest=bool(conftest_files),
            defaults=defaults,
        )
    )


def _iter_docstrings(
    node: ast.Module | ast.ClassDef | ast.FunctionDef, name: str
) -> Iterator[tuple[str, str]]:
    if _PROMPT.search(docstring := ast.get_docstring(node) or ""):
        yield name, docstring
    for child in [] if isinstance(node, ast.FunctionDef) else node.body:
        if isinstance(child, ast.ClassDef | ast.FunctionDef):
            prefix = f"{name}." if isinstance(node, ast.ClassDef) else ""
            yield from _iter_docstrings(child, prefix + child.name)


def _add_doctest(challenge: ImportedChallenge, name: str, docstring: str) -> None:
    """Add a docstring, which is one test. If it is split, a question keeps it all-or-nothing."""
    try:
        examples = doctest.DocTestParser().get_examples(docstring)
    except ValueError as error:
        challenge.add_note("dropped", f"The doctest of {name} is malformed: {error}.")
        return
    texts = [
        ">>> " + example.source.rstrip().replace("\n", "\n... ") + "\n" + example.want
        for example in examples
    ]
    with contextlib.suppress(ValueError, SyntaxError):
        conversions = list(map(convert_example, examples))
        questions = challenge.spec.get("questions", {})
        if all("function" in fields for fields in conversions) and name not in questions:
            question = {name: {"points": 1, "credit": "all-or-nothing"}}
            challenge.spec["questions"] = questions | question
            challenge.cases += [
                ImportedCase({"name": f"{name} {number}", "question": name, "test": text}, fields)
                for number, (text, fields) in enumerate(zip(texts, conversions, strict=True), 1)
            ]
            return
    if texts:
        challenge.cases.append(ImportedCase({"name": f"doctest of {name}", "test": "".join(texts)}))


def _build_starter(module: ast.Module) -> str:
    """Keep the imports, signatures and docstrings. Anything else could be part of the answer."""

    def format_definitions(nodes: list[ast.stmt], indent: str) -> Iterator[str]:
        for node in nodes:
            if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                continue
            if node.name.startswith("_") and not node.name.endswith("__"):
                continue
            header = type(node)(**{**vars(node), "body": [ast.Pass()]})
            lines = ast.unparse(header).split("\n")[:-1]
            if docstring := ast.get_docstring(node):
                docstring_module = ast.Module([ast.Expr(ast.Constant(docstring))], [])
                lines += [f"    {line}" for line in ast.unparse(docstring_module).split("\n")]
            text = "\n".join((indent + line).rstrip() for line in lines)
            if isinstance(node, ast.ClassDef):
                members = "\n\n".join(format_definitions(node.body, f"{indent}    "))
                yield f"{text}\n{members or f'{indent}    pass'}"
            else:
                yield f"{text}\n{indent}    raise NotImplementedError"

    imports = [node for node in module.body if isinstance(node, ast.Import | ast.ImportFrom)]
    parts = ["\n".join(map(ast.unparse, imports)), *format_definitions(module.body, "")]
    return "\n\n\n".join(filter(None, parts)) + "\n"


FORMAT = SourceFormat("python-tests", find_sources, read_source)
