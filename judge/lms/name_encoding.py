"""Decode file names in a legacy code page. A zip does not record it, so the roster is used."""

from collections.abc import Collection, Iterable

from judge.course.model import RosterEntry
from judge.course.roster import get_name_rotations
from judge.course.roster_columns import split_words

# The OEM and ANSI code pages of Windows. The first wins a tie, so the zip default is first.
_CODE_PAGES = (
    *("cp437", "cp850", "gb18030", "cp950", "cp932", "cp949", "cp866", "cp852", "cp857"),
    *("cp737", "cp862", "cp720", "cp775", "cp874", *(f"cp{page}" for page in range(1250, 1259))),
)


class NameDecoder:
    """Selects the code page under which the most path components match a roster entry."""

    def __init__(self, roster_entries: Iterable[RosterEntry] = ()) -> None:
        self._roster_entries = roster_entries
        self.has_failed = False  # some names are not UTF-8, and no code page matches the roster

    def decode_paths(self, paths: Collection[bytes]) -> dict[bytes, str]:
        """Return the paths that are in the identified code page, decoded. Others are omitted."""
        # "/" is never a trail byte in these code pages, unlike the backslash.
        components = {part for path in paths for part in path.split(b"/") if not part.isascii()}
        if all(map(_is_utf8, components)):
            return {}
        roster_words = {
            word
            for entry in self._roster_entries
            for name in (entry.name, entry.id, entry.group, *entry.aliases)
            for word in (*split_words(name), *get_name_rotations(name))
            if len(word) > 1 or not word.isascii()
        }

        def count_matches(part: bytes, encoding: str) -> int:
            return len(roster_words.intersection(split_words(part.decode(encoding, "replace"))))

        # A short name in a double-byte code page can also be valid UTF-8.
        improved_components = {
            encoding: {
                part
                for part in components
                if count_matches(part, encoding) > count_matches(part, "utf-8")
            }
            for encoding in (_CODE_PAGES if roster_words else ())
        }
        code_page = max(
            improved_components, key=lambda encoding: len(improved_components[encoding]), default=""
        )
        if not improved_components.get(code_page):
            self.has_failed = True
            return {}

        def decode_component(part: bytes) -> str:
            is_legacy = part in improved_components[code_page] or not _is_utf8(part)
            return part.decode(code_page if is_legacy else "utf-8", "backslashreplace")

        return {path: "/".join(map(decode_component, path.split(b"/"))) for path in paths}


def _is_utf8(name: bytes) -> bool:
    return name.decode(errors="ignore").encode() == name
