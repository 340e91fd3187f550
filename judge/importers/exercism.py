"""Exercism: an exercise directory, or a track of them."""

import ast
import contextlib
import json
import re
from pathlib import Path
from typing import Any

from judge.errors import InputError
from judge.importers.model import Fields, ImportedChallenge, SourceFormat
from judge.importers.source_files import SourceTree
from judge.importers.test_files import build_test_file_case, list_tests
from judge.spec.model import REFERENCE, STARTER
from judge.spec.python_source import parse_module

# A track's layout, then that of an exercise that was downloaded with Exercism's client.
_CONFIG_FILES = (".meta/config.json", ".exercism/config.json")
_STATEMENT_FILES = (
    *("introduction.md", "introduction.append.md", "instructions.md", "instructions.append.md"),
    "hints.md",
)
_TASK_HEADING = re.compile(r"^## +(\d+)\. +(.+)", re.MULTILINE)
_ADMONITION = re.compile(r"^(~{3,}|`{3,})exercism/(\w+)\n(.*?)\n\1[ \t]*$", re.M | re.DOTALL)


def find_sources(tree: SourceTree) -> list[Path]:
    directories = dict.fromkeys(path.parent for path in tree.files if path.suffix == ".py")
    exercises = [path for path in directories if _find_config(path)] if tree.path.is_dir() else []
    indices = {slug: index for index, slug in enumerate(_read_track_entries(tree))}
    return sorted(exercises, key=lambda path: indices.get(path.name, len(indices)))


def _find_config(directory: Path) -> Path | None:
    return next((directory / name for name in _CONFIG_FILES if (directory / name).is_file()), None)


def _read_json(tree: SourceTree, path: Path) -> Any:
    try:
        return json.loads(tree.read_text(path))
    except ValueError as error:
        raise InputError(f"{tree.format_path(path)} is not valid JSON: {error}.") from None


def _read_track_entries(tree: SourceTree) -> dict[str, Fields]:
    """Return the entries of the track's config.json by slug, in teaching order."""
    with contextlib.suppress(InputError, KeyError, TypeError, AttributeError):
        groups = _read_json(tree, tree.root / "config.json")["exercises"]
        return {
            entry["slug"]: entry for key in ("concept", "practice") for entry in groups.get(key, [])
        }
    return {}


def read_source(tree: SourceTree, directory: Path) -> ImportedChallenge:
    config = _read_json(tree, _find_config(directory) or directory)
    files = config.get("files") or {}
    test_names = files.get("test") or sorted(path.name for path in directory.glob("*_test.py"))
    stub_names = files.get("solution") or [name.replace("_test.", ".") for name in test_names[:1]]
    if not (test_names and stub_names):
        raise InputError("Its config.json names no solution file or no test file.")
    entry = _read_track_entries(tree).get(directory.name, {})
    title = entry.get("name") or directory.name.replace("-", " ").title()
    file = Path(stub_names[0]).name
    challenge = ImportedChallenge(
        name=directory.name, spec={"title": title, "file": file}, data_directory=directory
    )
    if entry.get("status") in ("deprecated", "wip"):
        challenge.add_note("warning", f"The track lists this exercise as {entry['status']}.")
    challenge.files[STARTER] = tree.read_text(directory / stub_names[0]).encode()
    example_names = files.get("example") or files.get("exemplar") or []
    for name in (*example_names[:1], ".meta/example.py", ".meta/exemplar.py"):
        if (directory / name).exists():
            challenge.files[REFERENCE] = tree.read_text(directory / name).encode()
            break
    for name in stub_names[1:]:
        challenge.add_note("dropped", f"{name}: a challenge grades one file, here {file}.")
    for name in files.get("editor") or []:
        if (directory / name).exists():
            challenge.files[name] = tree.require_inside(directory / name)
            challenge.spec.setdefault("data", []).append(name)
    statement = _read_statement(tree, directory)
    parts = [f"# {title}", config.get("blurb", ""), statement]
    challenge.files["lesson.md"] = ("\n\n".join(filter(None, parts)) + "\n").encode()
    task_titles = dict(reversed(_TASK_HEADING.findall(re.sub("(?m)^###", "##", statement))))
    for name in test_names:
        _add_test_file(challenge, name, tree.read_text(directory / name), task_titles)
    return challenge


def _read_statement(tree: SourceTree, directory: Path) -> str:
    paths = [directory / ".docs" / name for name in _STATEMENT_FILES]
    paths = [path for path in paths if path.exists()] or list(directory.glob("README.md"))
    text = "\n\n".join(tree.read_text(path).strip() for path in paths)
    text = re.sub(r"(?im)^# (instructions|introduction) append\s*", "", text)
    text = _ADMONITION.sub(
        lambda match: re.sub("(?m)^", "> ", f"**{match[2].title()}**\n\n{match[3]}"), text
    )
    lines, is_code = [], False
    for line in text.split("\n"):  # the title is the only first-level heading
        is_code ^= line.lstrip().startswith(("```", "~~~"))
        lines.append(f"#{line}" if re.match("#{1,5} ", line) and not is_code else line)
    return "\n".join(lines)


def _add_test_file(
    challenge: ImportedChallenge, name: str, source: str, task_titles: dict[str, str]
) -> None:
    challenge.files.setdefault(name, source.encode())
    try:
        module = parse_module(source.encode())
    except SyntaxError as error:
        raise InputError(f"{name}, line {error.lineno}: SyntaxError: {error.msg}.") from None
    if not (tests := list_tests(module)) and not name.endswith("_test.py"):
        return  # a helper module of the tests
    options_by_id = {}
    for test in tests:
        decorators = [*test.node.decorator_list, *getattr(test.parent, "decorator_list", [])]
        text = " ".join(map(ast.unparse, decorators))
        if match := re.search(r"mark\.task\((?:taskno=)?(\d+)\)", text):
            question_id, title = f"task-{match[1]}", task_titles.get(match[1], "")[:200]
            questions = challenge.spec.setdefault("questions", {})
            questions[question_id] = {"title": title} if title else {}
            options_by_id[test.test_id] = {"question": question_id}
    challenge.cases.append(
        build_test_file_case(
            Path(name).stem if challenge.cases else "tests",
            name,
            source,
            challenge.spec["file"].removesuffix(".py"),
            options_by_id,
            has_conftest=False,
        )
    )


FORMAT = SourceFormat("exercism", find_sources, read_source)
