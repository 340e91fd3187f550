"""Import another grader's assignments: read, check in the sandbox, install and report."""

import itertools
import os
import re
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from judge.course.definition import read_course
from judge.errors import InputError, SandboxError
from judge.grading.grader import Grader
from judge.importers.checking import ChallengeChecker
from judge.importers.dependencies import DependencyFinder
from judge.importers.model import Fields, ImportedChallenge, ImportNote, SourceFormat
from judge.importers.output_directory import COURSE_FILE, OutputDirectory
from judge.importers.registry import detect_sources
from judge.importers.report import ChallengeReport, ImportReport
from judge.importers.source_files import SourceTree
from judge.importers.spec_text import format_course
from judge.spec.loader import load_challenge
from judge.spec.model import SPEC_FILE
from judge.spec.yaml_tree import parse_yaml

_MAX_NAME_LENGTH = 60
_MAX_LISTED_NOTEBOOKS = 20


class _ImportTask(NamedTuple):
    report: ChallengeReport
    imported: ImportedChallenge | None  # None if the source cannot be read
    test_only_files: list[str]


def import_sources(
    source: Path,
    output_directory: Path,
    create_grader: Callable[[], Grader],
    report_progress: Callable[[ChallengeReport], None],
) -> ImportReport:
    """Write a challenge to `output_directory`, or for a course one subdirectory for each."""
    if source.resolve() == output_directory.resolve():
        raise InputError("--out must be another directory than the source.")
    tree = SourceTree(source, output_directory)
    if not (sources := detect_sources(tree)):
        raise InputError(
            f"{source} has nothing to import. Expected an Otter or nbgrader notebook, an Exercism "
            "exercise, a Kattis problem, or a directory with a Python solution and its tests."
        )
    tasks = [_read_source(tree, source_format, path) for source_format, path in sources]
    source_directory = tasks[0].imported and tasks[0].imported.data_directory
    is_course = len(sources) > 1 or (
        tree.path.is_dir()
        and tree.root not in (sources[0][1], sources[0][1].parent, source_directory)
    )
    if is_course and (output_directory / SPEC_FILE).exists():
        raise InputError(f"{output_directory} is a challenge. Specify a directory for the course.")
    if is_course:
        _assign_directories(tasks, output_directory)
    else:
        OutputDirectory(output_directory).require_importable()
        tasks[0].report.name = output_directory.resolve().name
        tasks[0].report.directory = str(output_directory)

    def get_packages(task: _ImportTask) -> list[str]:
        return task.imported.packages if task.imported else []

    # Each set of packages has its own sandboxes, so only one set is kept running.
    for _, group in itertools.groupby(sorted(tasks, key=get_packages), get_packages):
        with create_grader() as grader:
            executor = ThreadPoolExecutor(grader.jobs + 1)
            try:
                for challenge_report in executor.map(partial(_run_task, grader), group):
                    report_progress(challenge_report)
            finally:
                executor.shutdown(wait=False, cancel_futures=True)
    report = ImportReport(challenges=[task.report for task in tasks])
    if is_course:
        _write_course(tree, tasks, output_directory, report)
    report.notes += _describe_unused_notebooks(tree, [path for _, path in sources])
    if names := [tree.format_path(path) for path in tree.files if not tree.is_inside(path)]:
        message = f"Symbolic links that lead outside {tree.root}: {', '.join(names)}."
        report.notes.append(ImportNote("dropped", message))
    return report


def _describe_error(error: Exception) -> str:
    if isinstance(error, InputError | OSError):
        return str(error)
    if isinstance(error, SandboxError) or os.environ.get("JUDGE_DEBUG"):
        raise error
    return f"Unexpected content: {error!r}. JUDGE_DEBUG=1 shows the traceback."


def _read_source(tree: SourceTree, source_format: SourceFormat, path: Path) -> _ImportTask:
    source = tree.format_path(path) if path != tree.root else path.name
    report = ChallengeReport(name=path.stem, source=source, source_format=source_format.name)
    try:
        imported = source_format.read_source(tree, path)
        finder = DependencyFinder(tree, imported)
        finder.add_dependencies()
    except Exception as error:  # one source must not stop the others
        report.status, report.error = "failed", _describe_error(error)
        return _ImportTask(report, None, [])
    report.name = imported.name
    for name in imported.missing_packages:
        message = f"The code imports {name}, which is not installed. Install it and import again."
        imported.add_note("warning", message)
    return _ImportTask(report, imported, finder.test_only_files)


def _normalize_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("-_")[:_MAX_NAME_LENGTH] or "challenge"


def _assign_directories(tasks: list[_ImportTask], output_directory: Path) -> None:
    """Name each challenge uniquely. A source that was imported before keeps its directory."""
    previous_names = {
        OutputDirectory(path.parent).source: path.parent.name
        for path in output_directory.glob(f"*/{SPEC_FILE}")
    }
    reports = [task.report for task in tasks]
    used_names = {previous_names.get(report.source, "").lower() for report in reports}
    for report in reports:
        if not (name := previous_names.get(report.source)):
            stem = _normalize_name(report.name)
            qualified_stem = _normalize_name(f"{Path(report.source).parent.name}-{stem}")
            numbered_names = (f"{stem}-{number}" for number in itertools.count(2))
            candidates = itertools.chain([stem, qualified_stem], numbered_names)
            name = next(name for name in candidates if name.lower() not in used_names)
        used_names.add(name.lower())
        report.name, report.directory = name, str(output_directory / name)


def _run_task(grader: Grader, task: _ImportTask) -> ChallengeReport:
    report, imported, test_only_files = task
    if imported and report.directory:
        output = OutputDirectory(Path(report.directory))
        try:
            output.require_importable()
            with tempfile.TemporaryDirectory(prefix="judge-import-") as temporary_directory:
                staging_directory = Path(temporary_directory, report.name)
                checker = ChallengeChecker(grader, imported, staging_directory, output.get_seed())
                checker.check_challenge(report, test_only_files)
                imported.notes += output.install_files(
                    staging_directory, report.source, load_challenge
                )
        except Exception as error:  # one source must not stop the others
            report.status, report.error = "failed", _describe_error(error)
        report.notes = imported.notes
    # A challenge from an earlier import remains, and stays in the course.
    if report.directory and not Path(report.directory, SPEC_FILE).exists():
        report.directory = None
    return report


def _write_course(
    tree: SourceTree, tasks: list[_ImportTask], output_directory: Path, report: ImportReport
) -> None:
    fields: Fields = {"title": tree.root.name}
    assignments: dict[str, Fields] = {}
    for challenge_report, imported, _ in tasks:
        if not challenge_report.directory:
            continue
        name = _normalize_name((imported and imported.assignment) or challenge_report.name)
        entry = assignments.setdefault(name, {"challenges": []})
        entry["challenges"].append(challenge_report.name)
        if imported:
            entry |= imported.assignment_fields
            fields |= imported.course_fields
    if not assignments:
        return
    with tempfile.TemporaryDirectory(prefix="judge-import-") as temporary_directory:
        Path(temporary_directory, COURSE_FILE).write_bytes(
            format_course(fields, assignments).encode()
        )
        report.notes += OutputDirectory(output_directory).install_files(
            Path(temporary_directory), "", _validate_course
        )
    report.course = str(output_directory / COURSE_FILE)


def _validate_course(directory: Path) -> None:
    read_course(parse_yaml((directory / COURSE_FILE).read_bytes(), COURSE_FILE), COURSE_FILE)


def _describe_unused_notebooks(tree: SourceTree, sources: list[Path]) -> list[ImportNote]:
    source_set = set(sources)
    names = [
        tree.format_path(path)
        for path in tree.files
        if path.suffix == ".ipynb" and source_set.isdisjoint((path, *path.parents))
    ]
    if (omitted_count := len(names) - _MAX_LISTED_NOTEBOOKS) > 0:
        names[_MAX_LISTED_NOTEBOOKS:] = [f"and {omitted_count} more"]
    message = f"Notebooks that are copies or have no questions: {', '.join(names)}."
    return [ImportNote("dropped", message)] if names else []
