"""Create a challenge from the template, or by copying another challenge."""

import builtins
import keyword
import re
import secrets
import sys
from pathlib import Path
from string import Template

from judge.errors import InputError
from judge.files import write_directory
from judge.spec.loader import build_challenge
from judge.spec.model import REFERENCE, SPEC_FILE, Challenge
from judge.spec.yaml_tree import parse_yaml

TEMPLATE_DIRECTORY = Path(__file__).with_name("template")


def create_challenge(name: str, original: Challenge | None = None) -> Challenge:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        raise InputError("Name a challenge with letters, digits and hyphens, as in moving-average.")
    directory = Path("challenges", name)
    if directory.exists():
        raise InputError(f"{directory} already exists. Choose another name.")
    seed = secrets.token_hex(16)
    files = (
        _copy_with_seed(original, seed)
        if original
        else _render_template(_derive_function_name(name), seed)
    )
    challenge = build_challenge(directory.resolve(), files)
    write_directory(directory, files)
    return challenge


def describe_unedited_files(challenge: Challenge) -> str:
    """List the files that still equal the template's, if the reference has been edited."""
    template_files = _render_template(_derive_function_name(challenge.name), "")
    unedited_files = sorted(
        name for name, data in template_files.items() if challenge.files.get(name) == data
    )
    if not unedited_files or REFERENCE in unedited_files:
        return ""
    return f"Unchanged from the `judge new` template: {', '.join(unedited_files)}."


def _derive_function_name(name: str) -> str:
    """Derive a function name that shadows no module or built-in; it is also the file stem."""
    function = name.replace("-", "_").lower()
    reserved_names = {*keyword.kwlist, *dir(builtins), *sys.stdlib_module_names, "np", "numpy"}
    return (
        function
        if function.isidentifier() and function not in reserved_names
        else f"solve_{function}"
    )


def get_seed_warning(challenge: Challenge) -> str | None:
    spec = challenge.spec
    if spec.seed or not any(case.generate and case.hidden for case in spec.cases):
        return None
    return (
        "Without a seed, anyone who knows a hidden case's name and generator can draw its inputs. "
        f'Before grading, add to {SPEC_FILE}: seed: "{secrets.token_hex(16)}"'
    )


def _render_template(function: str, seed: str) -> dict[str, bytes]:
    return {
        path.relative_to(TEMPLATE_DIRECTORY).as_posix().removesuffix(".in"): Template(
            path.read_text("utf-8")
        )
        .substitute(function=function, seed=seed)
        .encode()
        for path in TEMPLATE_DIRECTORY.rglob("*.*")
    }


def _copy_with_seed(original: Challenge, seed: str) -> dict[str, bytes]:
    """Replace `seed` and remove `name` by editing the text, preserving comments and layout."""
    data = original.files[SPEC_FILE]
    pairs = parse_yaml(data, SPEC_FILE).pairs or []
    lines = data.decode().split("\n")
    if len({key.line for key, _ in pairs}) < len(pairs):
        raise InputError(f"To copy {original.name}, first give each top-level key its own line.")
    first_line = min(key.line for key, _ in pairs)
    indent = lines[first_line - 1].removesuffix(lines[first_line - 1].lstrip())
    identity_pairs = [(key, value) for key, value in pairs if key.text in ("seed", "name")]
    removed_lines = {
        line for key, value in identity_pairs for line in range(key.line, value.line + 1)
    }
    seed_line = next((key.line for key, _ in identity_pairs if key.text == "seed"), first_line)
    edited_lines = []
    for line_number, line in enumerate(lines, 1):
        edited_lines += [f'{indent}seed: "{seed}"'] * (line_number == seed_line) + [line] * (
            line_number not in removed_lines
        )
    # A derived starter is not on disk, and a copy of it would hide later edits of the markers.
    files = {
        name: data for name, data in original.files.items() if (original.directory / name).exists()
    }
    files |= {
        file.path: (original.directory / file.path).read_bytes() for file in original.data_files
    }
    return files | {SPEC_FILE: "\n".join(edited_lines).encode()}
