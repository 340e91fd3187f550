"""Find the packages, helper modules and data files that an imported challenge's code uses."""

import ast
import contextlib
import fnmatch
import os
import posixpath
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from judge.errors import InputError
from judge.execution.packages import find_packages
from judge.grading.module_references import find_pandas_requirements
from judge.grading.test_setup import extract_code
from judge.importers.model import ImportedChallenge
from judge.importers.source_files import SourceTree
from judge.spec.model import REFERENCE_FILES, SPEC_FILE, STARTER_FILES
from judge.spec.python_source import parse_module
from judge.submission.limits import ParseBudget
from judge.submission.program import UnusableSubmissionError
from judge.submission.source import read_source_file
from sandbox.wire.session_messages import STUBBED_PACKAGES

_PROVIDED_MODULES = {
    *(name.partition(".")[0] for name in STUBBED_PACKAGES),
    *("numpy", "pytest", "gradescope_utils", "__main__", *sys.stdlib_module_names),
}
# What learners expect in a notebook environment that has numpy or pandas.
_NOTEBOOK_PACKAGES = {
    "jinja2",
    "matplotlib",
    "pandas",
    "scipy",
    "seaborn",
    "sklearn",
    "statsmodels",
}
_PACKAGE_ALIASES = {"mpl_toolkits": "matplotlib", "pylab": "matplotlib"}
_RESERVED_NAMES = {SPEC_FILE, *REFERENCE_FILES, *STARTER_FILES, "accepted", "mistakes"}
_RESERVED_NAMES |= {"teaching.yaml", "steps.py", "lesson.md", "fixtures.py"}
_PRIVATE_PATH = re.compile(r"(^|/)(solutions?|tests?|autograder)(/.*)?\.py$|\.ipynb$|_test\.py$")
_WRITING_FUNCTION = re.compile(r"to_(csv|excel|json|pickle|parquet|html)|save(fig|txt|z)?|dump")
_LISTING_CALL = re.compile(r"\b(listdir|scandir|iterdir|walk|r?glob)\(")
_MAX_PATH_LENGTH = 250
_PLACEHOLDER_NAME = "placeholder.txt"
_PLACEHOLDER_TEXT = b"The assignment's code writes files to this directory.\n"


class DependencyFinder:
    """Adds to `challenge` the files that its code uses, and sets its `packages`."""

    def __init__(self, tree: SourceTree, challenge: ImportedChallenge) -> None:
        self._tree, self._challenge = tree, challenge
        self._imports: set[str] = set()
        self._local_modules = {challenge.spec["file"].rpartition(".")[0]}
        self._provided_modules = set(_PROVIDED_MODULES)
        self._written_paths: set[str] = set()
        self._scanned_files: set[tuple[str, bool]] = set()
        self._sources: list[str] = []
        self._path_patterns: set[str] = set()
        self._solution_patterns: set[str] = set()  # those outside the tests
        self._named_directories: dict[tuple[str, bool], None] = {}  # with `is_test`
        self._import_directories: list[str] = []  # that the code adds to `sys.path`
        # Named only by tests. They become `data` only if the solution fails without them.
        self.test_only_files = list(challenge.test_only_files)

    def add_dependencies(self) -> None:
        challenge = self._challenge
        for name in (*REFERENCE_FILES, *STARTER_FILES):
            if name in challenge.files:
                self._scan_file(name, is_test=False)
            if name in REFERENCE_FILES and "pytest" in self._imports:
                self._provided_modules.discard("pytest")  # only a test process always has it
        for name in list(challenge.files):
            if name.endswith(".py") and name not in (*REFERENCE_FILES, *STARTER_FILES):
                is_test = not (self._is_data(name) or name in challenge.private_modules)
                self._scan_file(name, is_test=is_test)
        for case in challenge.cases:
            code = case.fields.get("expression") or extract_code(case.fields.get("test", ""))
            self._scan_source(code, "", is_test=True)
        for name, is_test in self._named_directories:
            self._add_directory(name, is_test=is_test)
        self._add_output_directories()
        if names := [name for name in challenge.test_only_files if self._is_data(name)]:
            message = f"The solution reads {', '.join(names)}, so learners get these files too."
            challenge.add_note("warning", message)
        self._set_packages()

    def _add_output_directories(self) -> None:
        """Keep each directory of the source that the code writes to, although it has no data."""
        if (root := self._challenge.data_directory) is None:
            return
        for directory in sorted(set(map(posixpath.dirname, self._written_paths))):
            first_part = directory.partition("/")[0]
            is_allowed = first_part.lower() not in {"", "..", *_RESERVED_NAMES}
            names = [name for name in self._challenge.files if name.startswith(f"{directory}/")]
            if (
                is_allowed
                and os.path.isdir(root / directory)
                and not any(map(self._is_data, names))
            ):
                self._challenge.files[f"{directory}/{_PLACEHOLDER_NAME}"] = _PLACEHOLDER_TEXT
                self._add_data(f"{directory}/{_PLACEHOLDER_NAME}")

    def _set_packages(self) -> None:
        challenge = self._challenge
        local_modules = self._local_modules | {
            part.removesuffix(".py")
            for name in challenge.files
            if name.endswith(".py")
            for part in name.split("/")
        }
        names = {_PACKAGE_ALIASES.get(name, name) for name in self._imports} - local_modules
        names = (names | set(challenge.packages)) - self._provided_modules
        requirements = find_pandas_requirements(self._sources) if "pandas" in names else []
        optional_names = {name.partition(".")[0] for name in requirements}
        missing_names = set(find_packages(names | optional_names).missing)
        challenge.packages = sorted((names | optional_names) - missing_names)
        challenge.missing_packages = sorted(names & missing_names)
        if challenge.missing_packages and not challenge.packages:
            challenge.packages = ["numpy"]  # with no entry, an undeclared import is a spec error
        if challenge.spec["file"].endswith(".ipynb") and self._imports & {"numpy", "pandas"}:
            allowed_names = _NOTEBOOK_PACKAGES - local_modules - set(challenge.packages)
            allowed_names.difference_update(find_packages(allowed_names).missing)
            challenge.spec["allowed_packages"] = sorted(allowed_names)

    def _is_data(self, name: str) -> bool:
        entries = self._challenge.spec.get("data", [])
        roots = (entry if isinstance(entry, str) else entry["path"] for entry in entries)
        return any(name == root or name.startswith(f"{root.rstrip('/')}/") for root in roots)

    def _scan_file(self, name: str, *, is_test: bool) -> None:
        if (name, is_test) in self._scanned_files:
            return
        self._scanned_files.add((name, is_test))
        content = self._challenge.files[name]
        data = content.read_bytes() if isinstance(content, Path) else content
        with contextlib.suppress(UnusableSubmissionError):
            source_file = read_source_file(name, data, ParseBudget(), requires_code=False)
            for cell in source_file.cells:
                self._scan_source(cell.source, posixpath.dirname(name), is_test=is_test)
            for include in source_file.includes:  # %run
                for argument in include.arguments.split():
                    self._add_module(argument.removesuffix(".py"), "", is_test=is_test)
            self._local_modules.update(
                module
                for cell in source_file.document
                for module in re.findall(r"^%%(?:write)?file\s+(\w+)\.py", cell.source)
            )

    def _scan_source(self, source: str, directory: str, *, is_test: bool) -> None:
        self._sources.append(source)
        nodes = [node for statement in _parse_statements(source) for node in ast.walk(statement)]
        self._import_directories += _iter_import_directories(nodes)
        for module in _iter_imported_modules(nodes):
            if not module.startswith("."):
                self._imports.add(module.partition(".")[0])
            self._add_module(module.strip("."), directory, is_test=is_test)
        # A file that the code writes before reading it is an output, so a saved copy is an answer.
        self._written_paths.update(map(posixpath.normpath, _iter_written_paths(nodes)))
        for node in nodes:
            if (path := _get_path_pattern(node)) and path not in self._written_paths:
                self._path_patterns.add(path)
                self._solution_patterns.update(() if is_test else [path])
                for parent in dict.fromkeys(["", directory if is_test else ""]):
                    self._add_named_path(posixpath.join(parent, path), is_test=is_test)

    def _add_module(self, module: str, directory: str, *, is_test: bool) -> None:
        root = self._challenge.data_directory
        if root is None or module == self._challenge.spec["file"].rpartition(".")[0]:
            return
        # A module from another directory in `sys.path` is placed beside the submission.
        locations = [(root, ""), (root, directory)]
        locations += [(root / name, "") for name in self._import_directories]
        for base, parent in dict.fromkeys(locations):
            stem = posixpath.join(parent, *module.split("."))
            for name in (f"{stem}.py", f"{stem}/__init__.py"):
                is_added = os.path.lexists(base / name) and self._add_file(name, base / name)
                if is_added and not is_test and name not in self._challenge.private_modules:
                    self._add_data(name)
                if is_added:
                    self._scan_file(name, is_test=is_test)

    def _add_named_path(self, text: str, *, is_test: bool) -> None:
        if (root := self._challenge.data_directory) is None:
            return
        # The sandbox opens a data file for a missing path or a URL that ends in its name.
        is_absolute = bool(re.match(r"/|~|\w+:/", text))
        name = posixpath.basename(text) if is_absolute else text
        if name in ("", ".") or set(name.split("/")) == {".."}:
            return
        if is_absolute and not os.path.isfile(root / name):
            return
        parent, pattern = posixpath.split(name)
        if not os.path.lexists(root / (parent if "*" in pattern else name)):
            return
        try:
            if "*" in pattern:
                is_specific = bool(parent) or bool(re.search(r"\.\w+$", pattern))
                directory = self._tree.require_inside(root / parent)
                matches = fnmatch.filter(sorted(os.listdir(directory)), pattern)
                paths = [directory / match for match in matches if is_specific]
                paths = [path for path in paths if path.is_file() and path.name[0] != "."]
            elif (root / name).is_dir():
                self._named_directories[name, is_test] = None
                return
            else:
                paths = [root / name]
        except (InputError, OSError) as error:
            self._challenge.add_note("dropped", str(error))
            return
        self._add_paths(name, paths, is_test=is_test)

    def _add_directory(self, name: str, *, is_test: bool) -> None:
        """Add the files in it that the code names. Any other may be private."""
        root = self._challenge.data_directory
        assert root is not None
        try:
            paths = list(self._tree.iter_files(root / name))
        except (InputError, OSError) as error:
            self._challenge.add_note("dropped", str(error))
            return
        patterns = [text for text in self._path_patterns if re.search(r"\.\w+$", text)]
        named_paths = [path for path in paths if any(map(path.match, patterns))]
        if named_paths and not any(map(_LISTING_CALL.search, self._sources)):
            # Only a test may name one of them.
            solution_patterns = (
                set(patterns) if is_test else self._solution_patterns & set(patterns)
            )
            paths = [path for path in named_paths if any(map(path.match, solution_patterns))]
            self._add_paths(name, [path for path in named_paths if path not in paths], is_test=True)
        elif paths and not (is_test or self._is_data(f"{name}/")):
            message = (
                f"Learners get every file in {name}/. List fewer under `data` if some are private."
            )
            self._challenge.add_note("warning", message)
        self._add_paths(name, paths, is_test=is_test)

    def _add_paths(self, name: str, paths: list[Path], *, is_test: bool) -> None:
        """Add the `paths` that the file, pattern or directory `name` selects."""
        root, names = self._challenge.data_directory, []
        assert root is not None
        for path in paths:
            file = Path(os.path.relpath(path, root)).as_posix()
            file = re.sub(r"^(\.\./)+", "", file)
            is_excluded = file in self._written_paths or _PRIVATE_PATH.search(file)
            if not (is_excluded or file.endswith(".py")) and self._add_file(file, path):
                names.append(file)
        if is_test:
            self.test_only_files += [file for file in names if not self._is_data(file)]
        elif names and (root / name).is_dir() and self._has_only(f"{name}/", names):
            self._add_data(f"{name}/")
        else:
            for file in names:
                self._add_data(file)

    def _has_only(self, prefix: str, names: list[str]) -> bool:
        return {name for name in self._challenge.files if name.startswith(prefix)} == set(names)

    def _add_file(self, name: str, path: Path) -> bool:
        challenge = self._challenge
        try:
            self._tree.require_inside(path)
        except InputError as error:
            challenge.add_note("dropped", str(error))
            return False
        if name.partition("/")[0].lower() in _RESERVED_NAMES:
            if challenge.files.get(name) != path:
                challenge.add_note("dropped", f"The code uses {name}, which is a reserved name.")
            return False
        if name == challenge.spec["file"] or not path.is_file():
            return False
        challenge.files.setdefault(name, path)
        return True

    def _add_data(self, name: str) -> None:
        if not self._is_data(name):
            self._challenge.spec.setdefault("data", []).append(name)


def _parse_statements(source: str) -> list[ast.stmt]:
    """Parse `source` or, if it has a syntax error, each line that is a statement."""
    with contextlib.suppress(SyntaxError):
        return parse_module(source.encode(errors="replace")).body
    statements = []
    for line in source.split("\n"):
        with contextlib.suppress(SyntaxError):
            statements += parse_module(line.strip().encode(errors="replace")).body
    return statements


def _iter_imported_modules(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """Yield each imported module after its packages. A relative one starts with a dot."""
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = "." if getattr(node, "level", 0) else ""
            for alias in node.names:
                parts = f"{getattr(node, 'module', '') or ''}.{alias.name}".strip(".*").split(".")
                yield from (prefix + ".".join(parts[: end + 1]) for end in range(len(parts)))


def _iter_import_directories(nodes: list[ast.AST]) -> Iterator[str]:
    """Yield each relative directory that is added to `sys.path`, from its literal components."""
    for node in nodes:
        match node:
            case ast.Call(ast.Attribute(ast.Attribute(ast.Name("sys"), "path")), [*_, argument]):
                constants = [item for item in ast.walk(argument) if isinstance(item, ast.Constant)]
                constants.sort(key=lambda item: (item.lineno, item.col_offset))
                path = posixpath.join(".", *filter(None, map(_get_path_pattern, constants)))
                if not posixpath.isabs(path):
                    yield path


def _iter_written_paths(nodes: list[ast.AST]) -> Iterator[str]:
    for node in nodes:
        match node:
            case ast.Call(
                ast.Name(id=name) | ast.Attribute(attr=name),
                [ast.Constant(value=str(path)), *rest],
                keywords,
            ):
                modes = [*rest[:1], *(item.value for item in keywords if item.arg == "mode")]
                is_truncated = any(ast.unparse(mode)[1:2] in ("w", "x") for mode in modes)
                is_read_earlier = any(
                    isinstance(other, ast.Constant)
                    and other.value == path
                    and other.lineno < node.lineno
                    for other in (nodes if name == "open" or name[:2] in ("to", "sa") else ())
                )
                is_written = is_truncated if name == "open" else _WRITING_FUNCTION.fullmatch(name)
                if is_written and not is_read_earlier:
                    yield path


def _get_path_pattern(node: ast.AST) -> str:
    """Return the path that a string may be, with `*` for each part that is computed."""
    match node:
        case ast.Constant(value=str(text)):
            text = re.sub(r"\{[^{}]*\}|%\d*[sd]", "*", text)
        case ast.JoinedStr(values=parts):
            text = "".join(
                str(part.value) if isinstance(part, ast.Constant) else "*" for part in parts
            )
        case _:
            return ""
    if not (0 < len(text) <= _MAX_PATH_LENGTH and text.isprintable()):
        return ""
    return posixpath.normpath(text.replace("\\", "/"))
