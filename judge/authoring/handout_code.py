"""The code in a handout: the visible tests and checkers, and only what those depend on."""

import ast
import contextlib
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import PurePosixPath

from msgspec.structs import replace

from judge.errors import Problem
from judge.grading.pytest_cases import get_collection
from judge.grading.runner import Runner
from judge.grading.suite import ResolvedCase, Suite
from judge.grading.test_cases import get_request
from judge.grading.test_setup import find_test_files
from judge.spec.model import Challenge
from judge.spec.python_source import extract_definition
from judge.spec.syntax_trees import parse_statements
from judge.spec.tags import iter_tags
from judge.spec.yaml_writer import to_yaml_value

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
# Names that pytest and unittest look up themselves.
_IMPLICIT_NAME = re.compile(r"pytest_\w+|pytestmark|(set_?up|tear_?down)\w*|__\w+__", re.I)
_UNITTEST_ATTRIBUTES = ("maxDiff", "longMessage", "failureException")


def _get_function_id(test_id: str) -> str:
    return test_id.partition("[")[0]


def select_published_cases(suite: Suite) -> Suite:
    """Return the visible cases, except those whose test function also has hidden parameters."""

    def get_key(case: ResolvedCase) -> tuple[str, str] | None:
        if case.type != "pytest":
            return None
        return get_request(case).file, _get_function_id(get_request(case).test_id)

    hidden_keys = {get_key(case) for case in suite.cases if case.hidden} - {None}
    cases = [case for case in suite.visible.cases if get_key(case) not in hidden_keys]
    return Suite(suite.challenge, cases, suite.learner, len(suite.cases) - len(cases))


def build_fixtures(challenge: Challenge, cases: list[ResolvedCase]) -> dict[str, bytes]:
    """Return a fixtures.py with only the checkers and function arguments of `cases`."""
    names = {case.settings.checker for case in cases if case.settings.checker}
    for case in cases if "fixtures.py" in challenge.files else ():
        values = [case.inputs, case.injections, [call[2:] for call in case.extras.get("calls", ())]]
        names.update(tag.value for tag in iter_tags(to_yaml_value(values)) if tag.tag == "function")
    sources = [extract_definition(challenge.files["fixtures.py"], name) for name in sorted(names)]
    return {"fixtures.py": "\n\n".join(sources).encode()} if sources else {}


def build_test_files(runner: Runner, suite: Suite) -> dict[str, bytes]:
    """Return the pytest files of the published `suite`, and the files that those use."""
    challenge = runner.challenge
    published_ids: dict[str, set[str]] = defaultdict(set)
    for request in (get_request(case) for case in suite.cases if case.type == "pytest"):
        published_ids[request.file].add(_get_function_id(request.test_id))
    omitted_ids = {
        file: {_get_function_id(test.test_id) for test in get_collection(runner, file).tests} - ids
        for file, ids in published_ids.items()
    }

    def list_paths(files: dict[str, bytes]) -> set[str]:
        view = replace(challenge, files=files)
        paths = {path for file in published_ids for path in find_test_files(view, file)}
        return paths - {file.path for file in challenge.data_files}

    files = {path: challenge.files[path] for path in sorted(list_paths(challenge.files))}
    if not (suite.omitted_hidden_count or any(omitted_ids.values())):
        return files
    trees = {path: parse_statements(data) for path, data in files.items() if path.endswith(".py")}
    for file, ids in published_ids.items():
        _remove_tests(trees[file], ids, omitted_ids[file])
    roots = {name for ids in published_ids.values() for key in ids for name in key.split("::")}
    _remove_unused_code(trees.values(), roots)
    _remove_unread_attributes(trees.values())
    _remove_unused_code(trees.values(), roots)  # the constants that only those attributes used
    sources = {path: (ast.unparse(tree) + "\n").encode() for path, tree in trees.items()}
    code = b"".join(sources.values())
    names = set().union(*map(_find_mentioned_names, trees.values()))
    files = sources | {
        path: data
        for path, data in files.items()
        if path not in sources
        if posixpath.basename(path).encode() in code or PurePosixPath(path).stem in names
    }
    return {path: files[path] for path in sorted(list_paths(files))}


def list_shared_files(suite: Suite, published_files: Collection[str]) -> list[str]:
    """Return the published files, other than code, that a file with hidden tests names."""
    hidden_files = {
        get_request(case).file for case in suite.cases if case.hidden and case.type == "pytest"
    }
    paths = {path for file in hidden_files for path in find_test_files(suite.challenge, file)}
    paths -= {file.path for file in suite.challenge.data_files}
    return sorted(path for path in paths.intersection(published_files) if not path.endswith(".py"))


def find_copied_solutions(runner: Runner, files: dict[str, bytes]) -> Iterator[Problem]:
    """Report each definition in `files` that equals one which the starter leaves to the learner."""
    challenge = runner.challenge

    def dump_definitions(sources: Iterable[bytes]) -> dict[str, ast.stmt]:
        definitions: dict[str, ast.stmt] = {}
        for source in sources:
            with contextlib.suppress(SyntaxError):
                for node in parse_statements(source).body:
                    if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
                        node.body = node.body[bool(ast.get_docstring(node)) :]
                        definitions[ast.dump(node)] = node
        return definitions

    modules = {path: content for path, content in files.items() if path.endswith(".py")}
    if not modules or not challenge.reference_file:
        return
    cells = runner.build_author_program(challenge.reference_file).cells
    solutions = dump_definitions(cell.source.encode() for cell in cells).keys()
    given = dump_definitions(source.encode() for source in runner.starter_cells)
    required_names = {getattr(node, "name", "") for node in given.values()}
    for path, content in modules.items():
        for text, node in dump_definitions([content]).items():
            name = getattr(node, "name", "")
            if text in solutions - given.keys() and (name in required_names or not given):
                yield runner.build_problem(
                    path,
                    1,
                    f"{name} is the same as in the reference, so the handout would reveal the "
                    "solution. Hide the tests that use this file, and do not list it in 'data'",
                )


def _remove_tests(
    node: ast.Module | ast.ClassDef,
    published_ids: Collection[str],
    omitted_ids: Collection[str],
    prefix: str = "",
) -> None:
    """Remove the omitted test functions, including those that a test class inherits."""
    published_names = {key.rpartition("::")[2] for key in published_ids}
    omitted_names = {key.rpartition("::")[2] for key in omitted_ids} - published_names
    body = []
    for statement in node.body:
        if isinstance(statement, ast.ClassDef):
            _remove_tests(statement, published_ids, omitted_ids, f"{prefix}{statement.name}::")
        elif isinstance(statement, _FUNCTIONS) and (
            prefix + statement.name in omitted_ids or statement.name in omitted_names
        ):
            continue
        body.append(statement)
    node.body = body or [ast.Pass()]


def _remove_unused_code(trees: Iterable[ast.Module], roots: set[str]) -> None:
    """Keep the statements, in modules and their classes, that `roots` refer to transitively."""
    scopes: list[ast.Module | ast.ClassDef] = list(trees)
    used_names, kept = set(roots), set[ast.stmt]()
    while added := [
        statement
        for scope in scopes
        for statement in scope.body
        if statement not in kept and _is_required(statement, used_names)
    ]:
        kept.update(added)
        for statement in added:
            parts: list[ast.AST] = [statement]
            if isinstance(statement, ast.ClassDef):
                scopes.append(statement)
                parts = [*statement.bases, *statement.keywords, *statement.decorator_list]
            used_names.update(*map(_find_mentioned_names, parts))
    for scope in scopes:
        scope.body = [statement for statement in scope.body if statement in kept] or [ast.Pass()]
        for statement in scope.body:
            if isinstance(statement, ast.Import):
                statement.names = [
                    alias for alias in statement.names if _get_written_name(alias) in used_names
                ] or statement.names


def _remove_unread_attributes(trees: Collection[ast.Module]) -> None:
    """Remove each `self.name = literal` of a setup method if no remaining code reads `name`."""
    nodes = [node for tree in trees for node in ast.walk(tree)]
    read_names = {node.value for node in nodes if isinstance(node, ast.Constant)} | {
        node.attr
        for node in nodes
        if isinstance(node, ast.Attribute) and type(node.ctx) is ast.Load
    }

    def is_unread(statement: ast.stmt) -> bool:
        match statement:
            case ast.Assign([ast.Attribute(ast.Name("self" | "cls"), name)], value):
                has_call = any(isinstance(node, ast.Call) for node in ast.walk(value))
                return not (has_call or name in read_names or name in _UNITTEST_ATTRIBUTES)
        return False

    for node in nodes:
        if isinstance(node, _FUNCTIONS) and re.match(r"set_?up", node.name, re.IGNORECASE):
            node.body = [item for item in node.body if not is_unread(item)] or [ast.Pass()]


def _find_mentioned_names(root: ast.AST) -> set[str]:
    """Parameters and strings count, because they can name fixtures."""
    names = set()
    for node in ast.walk(root):
        match node:
            case (
                ast.Name(id=name)
                | ast.Attribute(attr=name)
                | ast.arg(arg=name)
                | ast.alias(name=name)
                | ast.Constant(value=str(name))
            ):
                names.add(name)
    return names


def _is_required(statement: ast.stmt, used_names: set[str]) -> bool:
    if isinstance(statement, (*_FUNCTIONS, ast.ClassDef)):
        keywords = [
            keyword
            for decorator in statement.decorator_list
            for keyword in getattr(decorator, "keywords", ())
        ]
        if any(keyword.arg == "autouse" for keyword in keywords):
            return True
        names = {statement.name}.union(
            *(_find_mentioned_names(keyword) for keyword in keywords if keyword.arg == "name")
        )
    elif isinstance(statement, ast.Import | ast.ImportFrom):
        names = {alias.asname or alias.name.partition(".")[0] for alias in statement.names}
        if "*" in names or getattr(statement, "module", "") == "__future__":
            return True
    else:
        names = set(map(_get_written_name, ast.walk(statement)))
    return any(name in used_names or _IMPLICIT_NAME.fullmatch(name) for name in names - {""})


def _get_written_name(node: ast.AST) -> str:
    """Return the name that `node` binds or may mutate, or "" if there is none."""
    match node:
        case ast.Name(id=name, ctx=ast.Store()):
            return name
        case ast.alias():
            return node.asname or node.name.partition(".")[0]
        case ast.Subscript(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()) | ast.Expr(ast.Call()):
            return re.split(r"\W", ast.unparse(node), maxsplit=1)[0]
    return ""
