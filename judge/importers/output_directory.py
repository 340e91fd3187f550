"""Install imported files in the output directory without losing the instructor's edits.

A record of the previous import tells an edit from a file that is merely out of date.
"""

import contextlib
import hashlib
import itertools
import secrets
import shutil
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec import Struct

from judge.errors import InputError
from judge.files import replace_atomically, write_atomically
from judge.importers.model import ImportNote
from judge.importers.yaml_merge import merge_yaml
from judge.spec.model import SPEC_FILE
from judge.spec.yaml_tree import parse_yaml
from judge.text import decode_text

RECORD_FILE = ".judge-import.json"
COURSE_FILE = "course.yaml"
_MERGED_FILES = (SPEC_FILE, COURSE_FILE)


class _ImportRecord(Struct):
    format: int = 1
    source: str = ""
    digests: dict[str, str] = {}  # SHA-256 of each file as it was imported
    texts: dict[str, str] = {}  # of the YAML files, as the base of a merge


def _compute_digest(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class OutputDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._record = _ImportRecord()
        if (path / RECORD_FILE).is_file():
            with contextlib.suppress(msgspec.DecodeError):  # every file then counts as edited
                data = (path / RECORD_FILE).read_bytes()
                self._record = msgspec.json.decode(data, type=_ImportRecord)

    @property
    def source(self) -> str:
        """The source that was imported here before, or ""."""
        return self._record.source

    def require_importable(self) -> None:
        """Raise InputError if the directory has files and is not the result of an import."""
        if self.path.is_file() or (
            not (self.path / RECORD_FILE).exists() and any(self.path.glob("[!.]*"))
        ):
            raise InputError(
                f"{self.path} is not empty and was not written by judge import. "
                "Specify a new directory for the challenge."
            )

    def get_seed(self) -> str:
        """Return the existing challenge's seed, or a new one."""
        if (self.path / SPEC_FILE).is_file():
            text = decode_text((self.path / SPEC_FILE).read_bytes())
            for key, value in parse_yaml(text.encode(), str(self.path / SPEC_FILE)).pairs or []:
                if key.text == "seed" and value.text:
                    return value.text
        return secrets.token_hex(16)

    def install_files(
        self, staging_directory: Path, source: str, validate: Callable[[Path], object]
    ) -> list[ImportNote]:
        """Copy `staging_directory` here. `validate` raises InputError if the result is invalid."""
        staged_paths = {
            path.relative_to(staging_directory).as_posix(): path
            for path in sorted(staging_directory.rglob("*"))
            if path.is_file()
        }
        record = _ImportRecord(
            source=source,
            digests={name: _compute_digest(path) or "" for name, path in staged_paths.items()},
            texts={
                name: staged_paths[name].read_text("utf-8")
                for name in _MERGED_FILES
                if name in staged_paths
            },
        )
        self.path.mkdir(parents=True, exist_ok=True)
        if not (self.path / RECORD_FILE).exists():  # so that an interrupted import can be repeated
            self._write_record(self._record)
        messages = [
            self._install_file(name, staged_paths.get(name), record)
            for name in {**record.digests, **self._record.digests}
        ]
        self._write_record(record)
        if any(messages):
            try:
                validate(self.path)
            except InputError as error:
                messages.append(f"With your edits, the result is invalid: {error}")
        if self.source not in ("", source):
            messages.append(f"{self.path} was previously imported from {self.source}.")
        return [ImportNote("warning", message) for message in messages if message]

    def _write_record(self, record: _ImportRecord) -> None:
        data = msgspec.json.format(msgspec.json.encode(record))
        write_atomically(self.path / RECORD_FILE, data, private=False)

    def _install_file(self, name: str, staged_path: Path | None, record: _ImportRecord) -> str:
        """Write or remove one file. Return a message if the instructor had edited it."""
        path = self.path / name
        current_digest, new_digest = _compute_digest(path), record.digests.get(name)
        previous_digest = self._record.digests.get(name)
        if current_digest == new_digest:
            return ""
        if not path.parent.resolve().is_relative_to(self.path.resolve()):
            return f"{name} is not updated, since its directory is outside {self.path}."
        message = ""
        if current_digest not in (None, previous_digest):
            if new_digest == previous_digest:
                return f"Your edits of {name} are kept, since the source did not change it."
            if name in record.texts:
                return self._merge_file(name, record.texts[name])
            message = f"{name} changed in the source. Your version is now {_back_up(path)}."
        if staged_path:
            path.parent.mkdir(parents=True, exist_ok=True)
            with replace_atomically(path, private=False) as temporary_path:
                shutil.copyfile(staged_path, temporary_path)
        else:
            path.unlink(missing_ok=True)
        return message

    def _merge_file(self, name: str, imported_text: str) -> str:
        path = self.path / name
        base_text = self._record.texts.get(name, "")
        text, conflicts = merge_yaml(base_text, decode_text(path.read_bytes()), imported_text)
        try:
            parse_yaml(text.encode(), name)
        except InputError:
            text, conflicts = imported_text, ["the whole file"]
        backup_name = _back_up(path)
        write_atomically(path, text.encode(), private=False)
        exceptions = f", except where the source changed too: {', '.join(conflicts)}" * bool(
            conflicts
        )
        return f"Your edits of {name} are merged{exceptions}. Your version is now {backup_name}."


def _back_up(path: Path) -> str:
    """Copy `path` to a new name that ends in ~, which a challenge ignores. Return that name."""
    candidates = (path.with_name(f"{path.name}.~{number}~") for number in itertools.count(1))
    backup_path = next(candidate for candidate in candidates if not candidate.exists())
    shutil.copyfile(path, backup_path)
    return backup_path.name
