"""Merge a changed file with the edits that were made on the site since it was last read."""

from typing import Any, NamedTuple, TypeVar

from msgspec import NODEFAULT, Struct
from msgspec.structs import asdict, fields

Document = TypeVar("Document")

_ABSENT = object()
_SET_KEYS = {"excused"}  # lists that are merged by element; any other is one value


class Conflict(NamedTuple):
    """A value that both sides changed. The file's is the later edit, and is used."""

    path: tuple[str, ...]
    file_value: Any
    site_value: Any

    def format_note(self, file: str) -> str:
        return (
            f"{': '.join(self.path)} was changed both in {file} and on the site. "
            f"The file's value ({_format_value(self.file_value)}) replaces "
            f"the site's ({_format_value(self.site_value)})."
        )


def merge_documents(
    base: Document, file: Document, stored: Document
) -> tuple[Document, list[Conflict]]:
    """`base` is the file as last read, `file` is its content now, and `stored` has site edits."""
    conflicts: list[Conflict] = []
    return _merge_values(base, file, stored, (), conflicts), conflicts


def _merge_values(
    base: Any, file: Any, stored: Any, path: tuple[str, ...], conflicts: list[Conflict]
) -> Any:
    if isinstance(file, Struct) and isinstance(stored, Struct):
        # If both sides added it, a field that one side omits is unchanged on that side.
        base_fields = asdict(base) if isinstance(base, Struct) else _get_default_fields(file)
        return type(file)(
            **_merge_values(base_fields, asdict(file), asdict(stored), path, conflicts)
        )
    if isinstance(file, dict) and isinstance(stored, dict):
        base = base if isinstance(base, dict) else {}
        merged_values = {
            key: _merge_values(
                base.get(key, _ABSENT),
                file.get(key, _ABSENT),
                stored.get(key, _ABSENT),
                (*path, key),
                conflicts,
            )
            for key in file | stored
        }
        return {key: value for key, value in merged_values.items() if value is not _ABSENT}
    if file == base:
        return stored
    if stored in (base, file):
        return file
    if path[-1] in _SET_KEYS and all(isinstance(value, list) for value in (base, file, stored)):
        return [
            element
            for element in dict.fromkeys([*file, *stored])
            if element not in base or (element in file and element in stored)
        ]
    conflicts.append(Conflict(path, file, stored))
    return file


def _get_default_fields(struct: Struct) -> dict[str, Any]:
    return {
        field.name: field.default if field.default_factory is NODEFAULT else field.default_factory()
        for field in fields(struct)
    }


def _format_value(value: Any) -> str:
    if value is _ABSENT or value is None or value == "":
        return "none"
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return "an edited entry" if isinstance(value, Struct) else str(value)
