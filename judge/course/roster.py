"""The class roster: a gradebook export, or any table with a column that identifies learners."""

import re
from collections import Counter, defaultdict
from functools import cached_property, lru_cache

from msgspec.structs import replace

from judge.course.model import RosterEntry
from judge.course.roster_columns import (
    GROUP_LIST_HEADINGS,
    SECTION_HEADINGS,
    ColumnRole,
    convert_full_width,
    get_column_role,
    normalize_text,
    split_words,
)
from judge.errors import InputError
from judge.spreadsheets import TextTable

_PLACEHOLDER_NAMES = {"pointspossible", "studenttest", "teststudent"}
_SUMMARY_LABELS = {"total", "totals", "sum", "average", "mean", "median", "count", "classaverage"}
# The label of a row that describes the assignment columns, as in Google Classroom's export.
_METADATA_LABEL = re.compile(
    r"(due)?date|due|deadline|weight(ing)?|category|outof|pointspossible|datum|punkte|fecha|puntos"
    r"|(max|maximum|total|possible)?points|(max|maximum|total)(marks|score|grade)|maximum"
)
_ROUNDED_ID = re.compile(r"\d[.,]\d+E\+\d+")
_MAX_METADATA_ROWS = 3
_GROUP_SEPARATOR = re.compile(r"([,;|])")


class RosterDialect:
    """The rules for reading a plain list. Each LMS export overrides those that differ."""

    name = "list"
    key_heading: str | None = None  # the normalized heading of the primary id column

    def parse_key(self, text: str) -> str:
        """Return the id in a cell of the primary id column."""
        return _remove_placeholder_id(text)

    def is_excluded_row(self, name: str, ids: tuple[str, ...]) -> bool:
        """Whether the row is one that the export adds, and not a learner."""
        return False


class Roster:
    def __init__(
        self,
        file: str,
        table: TextTable,
        dialect: RosterDialect,
        entries: list[RosterEntry] | None = None,
    ) -> None:
        """`entries` replace those in `table`, for a roster that was edited on the site."""
        self.file = file
        self.table = table
        self.dialect = dialect
        self.system = dialect.name
        self._roles = _detect_roles(table)
        # The primary id column first, then other ids, then email addresses.
        ids = sorted(
            self._find_columns("id"),
            key=lambda column: self.get_heading(column) != dialect.key_heading,
        )
        self.id_columns = ids + self._find_columns("email")
        self.entries = self._parse_entries() if entries is None else entries

    def get_heading(self, column: int) -> str:
        return normalize_text(self.table.header[column]) if self.table.header else ""

    def find_entries(self, text: str) -> list[RosterEntry]:
        """Return the entries that match `text` by id or email address, or else by name."""
        return self.find_by_id(text) or self.find_by_name(text)

    def find_by_id(self, text: str) -> list[RosterEntry]:
        exact_index, normalized_index = self._entries_by_id
        return exact_index.get(convert_full_width(text).strip().casefold()) or normalized_index.get(
            normalize_id(text), []
        )

    def find_by_name(self, name: str) -> list[RosterEntry]:
        return self._entries_by_name.get(normalize_text(name), [])

    def find_by_group(self, group: str) -> list[RosterEntry]:
        return self._entries_by_group.get(normalize_text(group), [])

    def get_id(self, entry: RosterEntry, column: int) -> str:
        if not self.has_row(entry):
            return entry.id
        return self._parse_id(self.table.rows[entry.row], column)

    def has_row(self, entry: RosterEntry) -> bool:
        """False for a learner who was added on the site, and so is not in the file."""
        return entry.row < len(self.table.rows)

    @cached_property
    def _entries_by_id(self) -> tuple[dict[str, list[RosterEntry]], dict[str, list[RosterEntry]]]:
        exact_index, normalized_index = defaultdict(list), defaultdict(list)
        for entry in self.entries:
            ids = {text.casefold() for text in (entry.id, *entry.aliases)}
            for text in ids:
                exact_index[text].append(entry)
            for text in {*map(normalize_id, ids), entry.email.casefold().partition("@")[0]} - {""}:
                normalized_index[text].append(entry)
        return exact_index, normalized_index

    @cached_property
    def _entries_by_name(self) -> dict[str, list[RosterEntry]]:
        entries_by_key = defaultdict(list)
        for entry in self.entries:
            for rotation in get_name_rotations(entry.name):
                entries_by_key[rotation].append(entry)
        return entries_by_key

    @cached_property
    def _entries_by_group(self) -> dict[str, list[RosterEntry]]:
        entries_by_key = defaultdict(list)
        for entry in self.entries:
            names = set(map(normalize_text, split_groups(entry.group)))
            # The value 3 in a "Team" column matches the directory "Team 3".
            names |= {
                prefix + name for name in names if name.isdigit() for prefix in ("team", "group")
            }
            for name in names:
                entries_by_key[name].append(entry)
        entries_by_key.pop("", None)
        return entries_by_key

    def _find_columns(self, role: ColumnRole) -> list[int]:
        return [column for column, column_role in enumerate(self._roles) if column_role == role]

    def _parse_entries(self) -> list[RosterEntry]:
        columns = {role: self._find_columns(role) for role in set(self._roles)}

        def get_cell(row: list[str], role: ColumnRole) -> str:
            return " ".join(row[columns[role][0]].split()) if role in columns else ""

        # The first "Group" column and the first "Groups" column.
        group_columns = {
            self.get_heading(column) in GROUP_LIST_HEADINGS: column
            for column in reversed(columns.get("group", []))
        }
        section_columns = [
            column
            for column in range(len(self.table.header))
            if self.get_heading(column) in SECTION_HEADINGS
        ]
        sections: defaultdict[int, dict[str, None]] = defaultdict(dict)
        entries_by_key: dict[tuple[str, tuple[str, ...], int], RosterEntry] = {}
        groups: defaultdict[int, dict[str, None]] = defaultdict(dict)  # ordered sets, by row
        for index, row in enumerate(self.table.rows):
            ids = tuple(self._parse_id(row, column) for column in self.id_columns)
            name = f"{get_cell(row, 'first')} {get_cell(row, 'last')}".strip() or get_cell(
                row, "name"
            )
            if self._is_learner_row(row, name, ids) and not self._is_metadata_row(index, name, ids):
                nonempty_ids = tuple(filter(None, ids))
                entry = RosterEntry("", name, get_cell(row, "email"), nonempty_ids, "", index)
                # Duplicate rows are one learner, unless they have no ids to compare.
                entry = entries_by_key.setdefault((name, ids, 0 if nonempty_ids else index), entry)
                for column in sorted(group_columns.values()):
                    if group := " ".join(row[column].split()):
                        groups[entry.row][group] = None
                for column in section_columns:
                    if section := " ".join(row[column].split()):
                        sections[entry.row][section] = None
        return _assign_primary_ids(
            [
                replace(
                    entry,
                    group=", ".join(groups[entry.row]),
                    section=", ".join(sections[entry.row]),
                )
                for entry in entries_by_key.values()
            ]
        )

    def _is_metadata_row(self, index: int, name: str, ids: tuple[str, ...]) -> bool:
        """Match "Points,,,10": a label where a learner has a name and ids."""
        labels = [text for text in (name, *ids) if text]
        if len(labels) != 1 or not _METADATA_LABEL.fullmatch(normalize_text(labels[0])):
            return False
        if sum(role not in ("", "group") for role in self._roles) > 1:
            return True
        # With one identity column, "date" could be a username.
        cells = zip(self.table.rows[index], self._roles, strict=False)
        return index < _MAX_METADATA_ROWS and any(text.strip() for text, role in cells if not role)

    def _parse_id(self, row: list[str], column: int) -> str:
        text = convert_full_width(row[column]).strip().lstrip("#'").removesuffix(".0")
        if _ROUNDED_ID.fullmatch(text):
            raise InputError(
                f"{self.file}: a spreadsheet has rounded an id to {text}. "
                "Export the list again, or format that column as text before saving it."
            )
        is_key = column == self.id_columns[0]
        return self.dialect.parse_key(text) if is_key else _remove_placeholder_id(text)

    def _is_learner_row(self, row: list[str], name: str, ids: tuple[str, ...]) -> bool:
        nonempty_cells = [text for text in (name, *ids) if text]
        if not nonempty_cells or self.dialect.is_excluded_row(name, ids):
            return False
        if len(nonempty_cells) > 1:
            return not (normalize_text(row[0]) in _SUMMARY_LABELS and row[0].strip() in ids[:1])
        # A footer: "Total", "# checked by AB", "Exported on 2 March: 41 rows".
        is_footer = row[0].lstrip().startswith("# ") or re.search(
            r":\s|\d\s+\w+\s+\w", nonempty_cells[0]
        )
        return not is_footer and normalize_text(nonempty_cells[0]) not in {
            "",
            *_SUMMARY_LABELS,
            *_PLACEHOLDER_NAMES,
        }


def is_placeholder_name(name: str) -> bool:
    return normalize_text(name) in _PLACEHOLDER_NAMES


def _remove_placeholder_id(text: str) -> str:
    return "" if text in ("-", "N/A", "n/a") else text


def split_groups(cell: str) -> set[str]:
    """Return every group name that `cell` may hold: Moodle lists several, as "Lab A, Team 3"."""
    tokens = _GROUP_SEPARATOR.split(cell)  # names at even indexes, separators at odd indexes
    names = {token.strip() for token in tokens[::2]}
    # A name may itself contain a separator ("Red, White"), but "1, 2" is not group 12.
    compounds = {
        "".join(tokens[start : start + token_count]).strip()
        for start in range(0, len(tokens), 2)
        for token_count in (3, 5)
    }
    names.update(name for name in (cell, *compounds) if not normalize_text(name).isdigit())
    return names - {""}


@lru_cache(maxsize=1024)
def split_sections(cell: str) -> frozenset[str]:
    """Return every section name that `cell` may hold: Canvas lists several, as "A, B, and C"."""
    return frozenset({cell, *split_groups(re.sub(r",? and ", ", ", cell))} - {""})


def normalize_id(text: str) -> str:
    """Normalize an id as a spreadsheet does, which drops leading zeros."""
    text = convert_full_width(text).strip().casefold()
    return text.removesuffix(".0").lstrip("0") or text if text[:1].isdigit() else text


def get_name_rotations(name: str) -> set[str]:
    """Return `name` without spaces, rotated to each word: "adaokafor" and "okaforada"."""
    parts = split_words(name)[:12]
    return {"".join(parts[index:] + parts[:index]) for index in range(len(parts))}


def _detect_roles(table: TextTable) -> list[ColumnRole]:
    if not table.header:  # a single column, one learner per row
        return ["name" if any(" " in row[0].strip() for row in table.rows) else "id"]
    roles = [get_column_role(heading) for heading in table.header]
    # Next to "Surname" or "Vorname", "Name" is the other part of the name.
    name_parts = [role for role in ("first", "last") if role in roles]
    if len(name_parts) == 1 and "name" in roles:
        roles[roles.index("name")] = "last" if name_parts == ["first"] else "first"
    return roles


def _assign_primary_ids(entries: list[RosterEntry]) -> list[RosterEntry]:
    """Set each entry's id to its first unique alias, or else to its name if that is unique."""
    use_counts = Counter(
        text
        for entry in entries
        for text in {alias.casefold() for alias in (*entry.aliases, entry.name)}
    )
    identified_entries = []
    for entry in entries:
        unique_ids = (
            text
            for text in (*entry.aliases, entry.name)
            if text and use_counts[text.casefold()] == 1
        )
        identified_entries.append(
            replace_main_id(
                entry, next(unique_ids, f"{entry.name or entry.aliases[0]} ({entry.row + 1})")
            )
        )
    return identified_entries


def replace_main_id(entry: RosterEntry, main_id: str) -> RosterEntry:
    other_ids = tuple(text for text in (entry.id, *entry.aliases) if text not in ("", main_id))
    return replace(entry, id=main_id, aliases=other_ids)
