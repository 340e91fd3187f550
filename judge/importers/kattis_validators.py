"""Convert a Kattis output validator, default or custom, into a program case's keys."""

from pathlib import Path

from judge.errors import InputError
from judge.importers.model import Fields, ImportedChallenge
from judge.importers.source_files import SourceTree
from judge.spec.python_source import parse_module

_TOLERANCE_KEYS = {
    "float_tolerance": ("rtol", "atol"),
    "float_relative_tolerance": ("rtol",),
    "float_absolute_tolerance": ("atol",),
}
_FIXTURES_HEADER = '''\
"""Runs the problem's output validator, whose source is at the end of this file."""

import sys
import tempfile
from pathlib import Path


def run_validator(actual, expected, stdin, flags):
    directory = Path(tempfile.mkdtemp())
    for name, text in {"input": stdin, "answer": expected, "output": actual}.items():
        (directory / name).write_text(text, encoding="utf-8")
    sys.argv = ["validator", f"{directory}/input", f"{directory}/answer", f"{directory}/", *flags]
    with open(directory / "output", encoding="utf-8") as sys.stdin:
        try:
            exec(compile(VALIDATOR_SOURCE, "validator", "exec"), {"__name__": "__main__"})
        except SystemExit as error:
            if error.code == 42:
                return True
    message_path = directory / "teammessage.txt"  # judgemessage.txt is not for learners
    return message_path.exists() and message_path.read_text(encoding="utf-8")
'''


def is_python3_source(tree: SourceTree, path: Path) -> bool:
    if path.suffix not in (".py", ".py3") or not path.is_file():
        return False
    source = tree.read_text(path)
    try:
        parse_module(source.encode())
    except SyntaxError:
        return False
    return not (source.startswith("#!") and "python2" in source.partition("\n")[0])


class OutputValidator:
    def __init__(
        self, tree: SourceTree, directory: Path, config: Fields, challenge: ImportedChallenge
    ) -> None:
        self._challenge = challenge
        self._source = ""
        self._checker_names: dict[tuple[str, ...], str] = {}
        is_legacy = str(config.get("problem_format_version", "legacy")).startswith("legacy")
        if is_legacy and not str(config.get("validation", "")).startswith("custom"):
            return
        paths = [
            path
            for name in ("output_validator", "output_validators")
            if (directory / name).is_dir()
            for path in tree.iter_files(directory / name)
            if path.suffix.lower() not in (".md", ".txt")
        ]
        if len(paths) == 1 and is_python3_source(tree, paths[0]):
            self._source = tree.read_text(paths[0])
        elif paths or is_legacy:
            names = ", ".join(path.name for path in paths) or "missing"
            subject = f"The output validator ({names}) is not one Python 3 file"
            challenge.unconfirmed_message = (
                f"{subject}, and token comparison can replace it only if the accepted "
                "Python 3 submissions then pass."
            )
            challenge.add_note(
                "changed",
                f"{subject}, so it is replaced by token comparison, which the accepted "
                "submissions pass. If several outputs are correct, write a `checker`.",
            )

    @property
    def is_custom(self) -> bool:
        return bool(self._source)

    def build_fields(self, flags: list[str]) -> Fields:
        if self.is_custom:
            suffix = f"_{len(self._checker_names) + 1}" if self._checker_names else ""
            name = self._checker_names.setdefault(tuple(flags), f"check_output{suffix}")
            return {"checker": name}
        tolerance = {"rtol": 0.0, "atol": 0.0}
        fields: Fields = {"ignore_case": True, "tolerance": tolerance}
        remaining_flags = iter(flags)
        for flag in remaining_flags:
            if flag in _TOLERANCE_KEYS:
                try:
                    number = float(next(remaining_flags, ""))
                except ValueError:
                    raise InputError(f"The validator flag {flag} needs a number.") from None
                tolerance |= dict.fromkeys(_TOLERANCE_KEYS[flag], number)
            elif flag == "case_sensitive":
                fields["ignore_case"] = False
            elif flag != "space_change_sensitive":
                self._challenge.add_note("dropped", f"The unknown validator flag {flag}.")
        if "space_change_sensitive" in flags:
            fields["output"] = "lines" if any(tolerance.values()) else "exact"
            if any(tolerance.values()):
                message = "With a float tolerance, space_change_sensitive ignores trailing spaces."
                self._challenge.add_note("changed", message)
        # Kattis compares all of standard output, including the prompts of input().
        return fields | {"prompts": True}

    def build_fixtures(self) -> bytes:
        checkers = [
            f"def {name}(actual, expected, stdin):\n"
            f"    return run_validator(actual, expected, stdin, {list(flags)!r})\n"
            for flags, name in self._checker_names.items()
        ]
        escaped_source = self._source.replace("\\", "\\\\").replace("'''", "\\'\\'\\'")
        assignment = f"VALIDATOR_SOURCE = '''\\\n{escaped_source.rstrip()}\n'''\n"
        return "\n\n".join([_FIXTURES_HEADER, *checkers, assignment]).encode()
