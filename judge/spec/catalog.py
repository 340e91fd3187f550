"""Find challenges. Those in ./challenges take precedence over the installed ones."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePath

from judge.errors import InputError, SpecError
from judge.spec.loader import format_display_path, load_challenge
from judge.spec.model import SPEC_FILE, Challenge, Spec
from judge.spec.strict_yaml import format_unknown_name, read_yaml
from judge.spec.yaml_tree import MAX_BYTES
from judge.text import decode_text

SHIPPED_DIRECTORY = Path(__file__).resolve().parents[2] / "challenges"


def find_challenge_directories() -> dict[str, Path]:
    """Map each challenge name to its directory."""
    roots = (SHIPPED_DIRECTORY, Path.cwd() / "challenges")
    return {
        spec.parent.name: spec.parent
        for root in roots
        for spec in sorted(root.glob(f"*/{SPEC_FILE}"))
    }


def find_challenge(name_or_directory: str | Path) -> Challenge:
    path = Path(name_or_directory)
    if path.name == SPEC_FILE:
        path = path.parent
    if (path / SPEC_FILE).is_file():
        return load_challenge(path)
    directories, name = find_challenge_directories(), str(name_or_directory)
    by_normalized_name = {
        _normalize_name(known_name): directory for known_name, directory in directories.items()
    }
    if directory := directories.get(name) or by_normalized_name.get(
        _normalize_name(name.removesuffix(".py"))
    ):
        return load_challenge(directory)
    if path.is_dir():
        return load_challenge(path)  # raises an error that names the missing file
    raise InputError("U" + format_unknown_name("challenge", name, directories)[1:])


def load_named_challenges(names: Iterable[str]) -> list[Challenge]:
    unique_challenges = {
        (challenge.name, challenge.digest): challenge for challenge in map(find_challenge, names)
    }
    if len({name for name, _ in unique_challenges}) < len(unique_challenges):
        raise InputError("Two of the challenges have the same name. Rename one directory.")
    return list(unique_challenges.values())


def read_all_specs() -> tuple[dict[str, Spec], dict[str, SpecError]]:
    """Return the specs in course order, and the parse errors. Reads only the spec files."""
    specs, errors = {}, {}
    for name, directory in find_challenge_directories().items():
        try:
            specs[name] = read_yaml(
                _read_spec_bytes(directory), format_display_path(directory, SPEC_FILE), Spec
            )
        except SpecError as error:
            errors[name] = error
    return dict(sorted(specs.items(), key=lambda item: _get_sort_key(*item))), errors


def load_all_challenges() -> list[Challenge]:
    """Load every valid challenge, in course order."""
    challenges = []
    for directory in find_challenge_directories().values():
        with suppress(SpecError):
            challenges.append(load_challenge(directory))
    return sorted(challenges, key=lambda challenge: _get_sort_key(challenge.name, challenge.spec))


def find_challenges_for_files(file_names: Iterable[str]) -> list[Challenge]:
    """Load the challenges whose `file` is in `file_names`. Only those can raise SpecError."""
    directories_by_stem: dict[str, list[Path]] = {}
    for directory in find_challenge_directories().values():
        directories_by_stem.setdefault(_read_submission_stem(directory), []).append(directory)
    directories_by_stem.pop("", None)
    paths = (PurePath(name) for name in set(file_names))
    stems = {
        _normalize_name(path.stem) for path in paths if path.suffix.lower() in (".py", ".ipynb")
    }
    # Without an exact match, "ada_sum_up (1).py" matches the longest stem that it contains.
    matched_stems = stems & directories_by_stem.keys() or {
        max((key for key in directories_by_stem if key in stem), key=len, default="")
        for stem in stems
    }
    challenges = []
    for key in matched_stems - {""}:
        local_directories = [
            directory
            for directory in directories_by_stem[key]
            if directory.parent != SHIPPED_DIRECTORY
        ]
        challenges += [
            load_challenge(directory) for directory in local_directories or directories_by_stem[key]
        ]
    return sorted(challenges, key=lambda challenge: _get_sort_key(challenge.name, challenge.spec))


def _read_submission_stem(directory: Path) -> str:
    """Return the normalized stem of `file`. A regex is faster and accepts an invalid spec."""
    data = _read_spec_bytes(directory)
    if match := re.search(
        r"^file *: *['\"]?([\w.-]+)\.(?:py|ipynb)\b", decode_text(data), re.MULTILINE
    ):
        return _normalize_name(match[1])
    try:
        return _normalize_name(PurePath(read_yaml(data, SPEC_FILE, Spec).file).stem)
    except SpecError:
        return _normalize_name(directory.name)


def _read_spec_bytes(directory: Path) -> bytes:
    with (directory / SPEC_FILE).open("rb") as file:
        return file.read(MAX_BYTES + 1)


def _normalize_name(name: str) -> str:
    return re.sub(r"[-_\s]", "", name.casefold())


def _get_sort_key(name: str, spec: Spec) -> tuple[bool, int, str]:
    return spec.position is None, spec.position or 0, name
