"""Kattis problem packages, in the legacy, 2023-07 and 2025-09 formats."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from judge.errors import InputError
from judge.importers.kattis_statement import convert_latex, find_title
from judge.importers.kattis_validators import OutputValidator, is_python3_source
from judge.importers.model import Fields, ImportedCase, ImportedChallenge, SourceFormat
from judge.importers.source_files import OutsideSourceError, SourceTree
from judge.spec.loader import MAX_DIRECTORY_BYTES, MAX_FILES
from judge.spec.model import STARTER
from judge.spec.tags import Tagged

_UNSUPPORTED_TYPES = ("interactive", "multi-pass", "submit-answer")
_GROUP_FILES = ("testdata.yaml", "test_group.yaml")
_MAX_INLINE_BYTES = 200
_MAX_SAMPLE_BYTES = 4000  # in the statement
_MEASUREMENT_SECONDS = 20  # the limit while the accepted submissions are timed
_MISTAKE_MESSAGES = {
    "wrong_answer": "The output matches that of a known incorrect solution.",
    "partially_accepted": "The output matches that of a known partial solution.",
    "run_time_error": "It fails in the same way as a known incorrect solution.",
    "time_limit_exceeded": "It times out on the same inputs as a known slow solution.",
    "rejected": "It fails in the same way as a known incorrect solution.",
}
_SINGLE_QUESTION = "solution"


class _TestCase(NamedTuple):
    input_path: Path
    name: str  # such as secret/group1/03
    config: Fields  # of its group, with the inherited keys


def find_sources(tree: SourceTree) -> list[Path]:
    return [path.parent for path in tree.files if path.name == "problem.yaml"]


def _read_yaml(tree: SourceTree, path: Path) -> Fields:
    try:
        document = yaml.safe_load(tree.read_text(path)) or {}
    except yaml.YAMLError as error:
        raise InputError(f"{tree.format_path(path)} is not valid YAML: {error}") from None
    if not isinstance(document, dict):
        raise InputError(f"{tree.format_path(path)} must be a mapping.")
    return {key: value for key, value in document.items() if value is not None}


def _split_words(value: Any) -> list[str]:
    return list(map(str, value)) if isinstance(value, list) else str(value or "").split()


def read_source(tree: SourceTree, directory: Path) -> ImportedChallenge:
    config = _read_yaml(tree, directory / "problem.yaml")
    types = [*_split_words(config.get("type")), *_split_words(config.get("validation"))]
    for name in filter(types.__contains__, _UNSUPPORTED_TYPES):
        raise InputError(f"Its type is {name}, and a program case is one run on a fixed input.")
    module = re.sub(r"\W", "_", directory.name)
    challenge = ImportedChallenge(name=directory.name, spec={"file": f"{module}.py"})
    _add_limits(challenge, config)
    validator = OutputValidator(tree, directory, config, challenge)
    tests = _select_tests(tree, challenge, list(_iter_tests(tree, directory / "data", challenge)))
    if not tests:
        raise InputError("data/sample and data/secret have no pair of .in and .ans files.")
    file_names: dict[Path, str] = {}
    for test in tests:
        flags = _split_words(config.get("validator_flags"))
        for key in ("output_validator_flags", "output_validator_args"):
            flags += _split_words(test.config.get(key))
        fields: Fields = {"name": test.name}
        # A handout would contain the checker of a visible case.
        if validator.is_custom or not test.name.startswith("sample/"):
            fields["hidden"] = True
        for key, suffix in (("stdin", ".in"), ("prints", ".ans")):
            path = test.input_path.with_suffix(suffix)
            if path.stat().st_size <= _MAX_INLINE_BYTES:
                fields[key] = tree.read_text(path)
            else:
                name = file_names.setdefault(path.resolve(), f"cases/{test.name}{suffix}")
                challenge.files[name], fields[key] = path, Tagged("file", name)
        if arguments := _split_words(test.config.get("args")):
            fields["argv"] = arguments
        if (hint_path := test.input_path.with_suffix(".hint")).exists():
            fields["hint"] = tree.read_text(hint_path).strip()
        challenge.cases.append(ImportedCase(fields | validator.build_fields(flags)))
    if validator.is_custom:
        challenge.files["fixtures.py"] = validator.build_fixtures()
        message = "The sample cases are hidden, so that a handout omits the output validator."
        challenge.add_note("changed", message)
    if "scoring" in types:
        _add_group_scores(challenge, tests, "score" in types)
    else:
        challenge.spec["questions"] = {_SINGLE_QUESTION: {"credit": "all-or-nothing"}}
        for case in challenge.cases:
            case.fields["question"] = _SINGLE_QUESTION
    _add_statement(tree, directory, challenge, config, tests)
    _add_submissions(tree, directory / "submissions", challenge)
    challenge.files[STARTER] = b"# Read the input from standard input, and print the answer.\n"
    for name in ("input_validators", "input_format_validators", "include", "attachments"):
        if (directory / name).exists():
            challenge.add_note("dropped", f"{name}/ has no counterpart in a challenge.")
    return challenge


def _add_limits(challenge: ImportedChallenge, config: Fields) -> None:
    limits = config.get("limits") or {}
    seconds = limits.get("time_limit")
    if not seconds:
        is_legacy = str(config.get("problem_format_version", "legacy")).startswith("legacy")
        challenge.time_multiplier = float(
            limits.get("time_multiplier", 5)
            if is_legacy
            else (limits.get("time_multipliers") or {}).get("ac_to_time_limit", 2)
        )
    challenge.spec["limits"] = {
        "time": f"{float(seconds or _MEASUREMENT_SECONDS):g}s",
        "memory": f"{limits.get('memory', 1024)}MB",
    }


def _iter_tests(tree: SourceTree, root: Path, challenge: ImportedChallenge) -> Iterator[_TestCase]:
    configs: dict[Path, Fields] = {root.parent: {}}

    def get_config(directory: Path) -> Fields:
        if directory not in configs:
            config = dict(get_config(directory.parent))
            for key in ("max_score", "score_aggregation", "scoring"):  # these are not inherited
                config.pop(key, None)
            for path in filter(Path.exists, map(directory.joinpath, _GROUP_FILES)):
                config |= _read_yaml(tree, path)
            configs[directory] = config
        return configs[directory]

    for group in filter(Path.exists, (root / "sample", root / "secret")):
        for path in tree.iter_files(group):
            if path.suffix != ".in" and tree.is_inside(path):
                continue
            name = path.relative_to(root).with_suffix("").as_posix()
            try:
                tree.require_inside(path)
                has_answer = tree.require_inside(path.with_suffix(".ans")).is_file()
            except OutsideSourceError as error:
                challenge.add_note("dropped", str(error))
                continue
            if has_answer:
                yield _TestCase(path, name, get_config(path.parent))
            else:
                challenge.add_note("dropped", f"data/{name}.in has no .ans file.")


def _select_tests(
    tree: SourceTree, challenge: ImportedChallenge, tests: list[_TestCase]
) -> list[_TestCase]:
    """Keep the smallest tests that fit within a challenge's limits, and report the others."""

    def get_sizes(test: _TestCase) -> dict[Path, int]:
        paths = (test.input_path.with_suffix(suffix).resolve() for suffix in (".in", ".ans"))
        return {path: size for path in paths if (size := path.stat().st_size) > _MAX_INLINE_BYTES}

    counted_paths: set[Path] = set()
    total_bytes, omitted_names = 0, set()
    for test in sorted(tests, key=lambda test: sum(get_sizes(test).values())):
        sizes = {path: size for path, size in get_sizes(test).items() if path not in counted_paths}
        total_bytes += sum(sizes.values())
        counted_paths.update(sizes)
        if total_bytes > 0.95 * MAX_DIRECTORY_BYTES or len(counted_paths) > 0.95 * MAX_FILES:
            omitted_names.add(test.name)
    if omitted_names:
        limit = f"{MAX_DIRECTORY_BYTES >> 20} MB in {MAX_FILES:,} files"
        names = ", ".join(sorted(omitted_names))
        challenge.add_note("dropped", f"The largest cases exceed a challenge's {limit}: {names}.")
    return [test for test in tests if test.name not in omitted_names]


def _add_group_scores(
    challenge: ImportedChallenge, tests: list[_TestCase], has_validator_scores: bool
) -> None:
    """Make each test group a question, whose credit follows the group's score aggregation."""
    questions = challenge.spec["questions"] = {}
    if has_validator_scores:
        challenge.add_note("dropped", "The validator's own scores: a case passes or fails.")
    for case, test in zip(challenge.cases, tests, strict=True):
        group, config = test.name.rpartition("/")[0], test.config
        question_id = re.sub(r"[^\w.-]", "-", group.removeprefix("secret/")).lstrip(".-")
        flags, scoring = _split_words(config.get("grader_flags")), config.get("scoring") or {}
        max_score = config.get("max_score", scoring.get("score"))
        points = float(config.get("accept_score", 1))
        is_sample = group.startswith("sample")
        if isinstance(max_score, int | float):
            default = "sum" if group == "secret" else "pass-fail"
            aggregation = config.get("score_aggregation", scoring.get("aggregation", default))
            question: Fields = {"points": max_score}
        else:
            aggregation = next((flag for flag in flags if flag in ("min", "avg", "max")), "sum")
            question = {} if aggregation == "sum" else {"points": points}
            if aggregation == "sum" and points != 1:
                case.fields["points"] = points
        if aggregation in ("min", "pass-fail"):
            question["credit"] = "all-or-nothing"
        if is_sample and ("ignore_sample" in flags or "accept_score" not in config):
            question = {"points": 0}
        elif aggregation == "max" or config.get("grading") == "custom" or "require_pass" in config:
            message = "Its max, require_pass or custom grading has no counterpart."
            challenge.add_note("changed", message, question_id)
        elif aggregation == "sum" and config.get("on_reject", "break") == "break" and not max_score:
            message = "Every passed case scores, also after a failed one (on_reject: break)."
            challenge.add_note("changed", message, question_id)
        questions[question_id] = question
        case.fields["question"] = question_id


def _add_statement(
    tree: SourceTree,
    directory: Path,
    challenge: ImportedChallenge,
    config: Fields,
    tests: list[_TestCase],
) -> None:
    paths = sorted(
        (
            path
            for name in ("statement", "problem_statement")
            for path in (directory / name).glob("problem*")
            if path.suffix in (".tex", ".md")
        ),
        key=lambda path: (path.stem not in ("problem.en", "problem"), path.name),
    )
    title = config.get("name", "")
    if isinstance(title, dict):
        title = title.get("en") or next(iter(title.values()), "")
    text = tree.read_text(paths[0]) if paths else ""
    for name, value in (config.get("constants") or {}).items():
        text = text.replace(f"{{{{{name}}}}}", str(value))
    omissions = [path.name for path in paths[1:]]
    if not paths:
        challenge.add_note("warning", "The package has no statement in LaTeX or Markdown.")
    elif paths[0].suffix == ".tex":
        title = title or find_title(text)
        text, unconverted_items = convert_latex(text)
        omissions += unconverted_items
    else:
        omissions += re.findall(r"!\[[^\]]*\]\(([^)\s]+)", text)
    if omissions:
        challenge.add_note("dropped", f"Not converted for lesson.md: {', '.join(omissions)}.")
    challenge.spec["title"] = str(title or directory.name)
    parts = [f"# {challenge.spec['title']}", text.strip()]
    for number, test in enumerate((test for test in tests if test.name.startswith("sample/")), 1):
        for heading, suffix in (("input", ".in"), ("output", ".ans")):
            sample = tree.read_text(test.input_path.with_suffix(suffix)).rstrip()
            sample = sample[:_MAX_SAMPLE_BYTES] + "\n…" * (len(sample) > _MAX_SAMPLE_BYTES)
            parts.append(f"## Sample {heading} {number}\n\n````text\n{sample}\n````")
    challenge.files["lesson.md"] = ("\n\n".join(filter(None, parts)) + "\n").encode()


def _add_submissions(tree: SourceTree, root: Path, challenge: ImportedChallenge) -> None:
    omitted_names = []
    for path in sorted(root.glob("*/[!.]*")):
        verdict = path.parent.name
        if not tree.is_inside(path):
            challenge.add_note("dropped", f"{tree.format_path(path)} links outside the source.")
            continue
        if verdict not in ("accepted", *_MISTAKE_MESSAGES) or not is_python3_source(tree, path):
            omitted_names.append(f"{verdict}/{path.name}")
            continue
        source, stem = tree.read_text(path), re.sub(r"[^\w-]", "-", path.stem)
        if verdict == "accepted":
            challenge.files[f"accepted/{stem}.py"] = source.encode()
        else:
            name = f"mistakes/{verdict.replace('_', '-')}-{stem}.py"
            challenge.files[name] = f'"""{_MISTAKE_MESSAGES[verdict]}"""\n\n{source}'.encode()
    if omitted_names:
        names = ", ".join(omitted_names)
        challenge.add_note("dropped", f"Submissions that are not one Python 3 file: {names}.")


FORMAT = SourceFormat("kattis", find_sources, read_source)
