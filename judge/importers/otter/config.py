"""Otter's assignment configuration: files, seeds and the settings that have no equivalent."""

import os
from pathlib import Path
from typing import Any

from judge.errors import InputError
from judge.importers.model import ImportedChallenge
from judge.importers.otter.blocks import load_config
from judge.importers.source_files import SourceTree

# Keys of `generate` that change a score.
_SCORING_KEYS = ("points_possible", "points", "score_threshold", "threshold", "plugins")
_MAX_TEST_FILE_BYTES = 8 << 20  # a larger private file becomes hidden data


def read_config(
    tree: SourceTree, directory: Path, texts: list[str], challenge: ImportedChallenge
) -> dict[str, Any]:
    """Return the notebook's configuration over the defaults in its `config_file`."""
    config: dict[str, Any] = {}
    for text in texts:
        try:
            own_config = load_config(text)
            config |= own_config
            if name := own_config.get("config_file"):
                defaults = load_config(tree.read_text(directory / str(name)))
                for key, default in defaults.items():
                    is_nested = isinstance(default, dict) and isinstance(config.get(key), dict)
                    config[key] = default | config[key] if is_nested else config.get(key, default)
        except InputError as error:
            challenge.add_note("dropped", f"The assignment's configuration is incomplete: {error}")
    return config


def get_section(config: dict[str, Any], key: str) -> dict[str, Any]:
    return value if isinstance(value := config.get(key), dict) else {}


def apply_config(
    tree: SourceTree, directory: Path, config: dict[str, Any], challenge: ImportedChallenge
) -> None:
    generate, seed = get_section(config, "generate"), get_section(config, "seed")
    variable = seed.get("variable") or generate.get("seed_variable")
    value = seed.get("autograder_value") if seed.get("variable") else generate.get("seed")
    value = config["seed"] if type(config.get("seed")) is int else value  # the older format
    if type(value) is int and 0 <= value < 2**32:
        challenge.spec["cell_seed"] = value
        challenge.spec |= {"seed_variable": variable} if variable else {}
    for key in _SCORING_KEYS:
        if generate.get(key) or (key == "plugins" and config.get(key)):
            challenge.add_note("dropped", f"`{key}` is not applied; scores are the tests' points.")

    def add_entries(names: Any) -> list[str]:
        entries = []
        for name in names if isinstance(names, list) else [names] if names else []:
            try:
                entries.append(_add_files(tree, directory, str(name), challenge))
            except InputError as error:
                challenge.add_note("dropped", str(error))
        return list(dict.fromkeys(filter(None, entries)))

    data: list[Any] = add_entries(config.get("files"))
    public_names = set(challenge.files)
    add_entries(config.get("autograder_files"))
    add_entries(generate.get("files"))
    for name, path in challenge.files.items():
        if name not in public_names and isinstance(path, Path):
            if path.stat().st_size > _MAX_TEST_FILE_BYTES:
                data.append({"path": name, "hidden": True})
            else:
                challenge.test_only_files.append(name)
    if data:
        challenge.spec["data"] = data


def _add_files(tree: SourceTree, directory: Path, name: str, challenge: ImportedChallenge) -> str:
    """Return the entry for `data`. As in Otter, a file above the notebook is placed beside it."""
    path = tree.require_inside(Path(os.path.normpath(directory / name)))
    if not path.exists():
        raise InputError(f"{name}, which `files` lists, does not exist.")
    if directory.is_relative_to(path):
        return ""  # it has the master notebook; the files that the code names are found later
    base = directory if path.is_relative_to(directory) else path.parent
    files = list(tree.iter_files(path)) if path.is_dir() else [path]
    for file in files:
        challenge.files[file.relative_to(base).as_posix()] = tree.require_inside(file)
    return path.relative_to(base).as_posix() + "/" * path.is_dir() if files else ""
