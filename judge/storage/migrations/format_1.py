"""Convert the rows of a format 1 gradebook into the tables of revision 0001.

This reads plain JSON, and no model class, so that later changes to those cannot affect it.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import Any

from sqlalchemy import Connection, Table, inspect

from judge.storage.database import encode_relative_path

_PREFIX = "format_1_"
_TABLE_NAMES = (
    *("results", "files", "outcomes", "attempts", "people", "remarks", "settings"),
    *("web_accounts", "web_links", "web_sessions", "web_drafts", "web_sections_read"),
)
_ASSIGNMENT_ID = 1  # all rows go to the default assignment, as one --out held one set of settings
_BATCH_SIZE = 200


def rename_tables(connection: Connection) -> set[str]:
    """Free the names of any format 1 tables, and return those names."""
    names = set(inspect(connection).get_table_names()).intersection(_TABLE_NAMES)
    for name in names:
        connection.exec_driver_sql(f"ALTER TABLE {name} RENAME TO {_PREFIX}{name}")
    return names


class Converter:
    def __init__(self, connection: Connection, old_names: set[str], tables: Mapping[str, Table]):
        self._connection = connection
        self._old_names = old_names
        self._tables = tables
        self._user_ids: dict[tuple[str, str], int] = {}

    def convert_tables(self) -> None:
        """Foreign keys are checked afterwards, so the users can be inserted last."""
        self._insert_rows("assignments", [(_ASSIGNMENT_ID, "")])
        self._convert_settings()
        self._convert_attempts(self._convert_people())
        self._convert_results()
        self._convert_remarks()
        self._convert_site_tables()
        self._insert_rows(
            "users", ((key, name, role, 0) for (role, name), key in self._user_ids.items())
        )
        for name in self._old_names:
            self._connection.exec_driver_sql(f"DROP TABLE {_PREFIX}{name}")

    def _convert_settings(self) -> None:
        for name, body in self._read_rows("settings"):
            document = json.loads(body)
            if name == "web secret":
                self._insert_rows("course_settings", [(name, body)])
                continue
            if name == "policy":
                deadlines = enumerate(document.pop("extensions", {}).items())
                self._insert_rows(
                    "extensions", ((_ASSIGNMENT_ID, index, *item) for index, item in deadlines)
                )
            elif name == "run":
                self._convert_paths(document)
            self._insert_rows("assignment_settings", [(_ASSIGNMENT_ID, name, json.dumps(document))])

    def _convert_paths(self, run: dict[str, Any]) -> None:
        directory = Path(self._connection.engine.url.database or "").parent.resolve()
        external_paths = {}

        def convert_path(text: str, required_file: str = "") -> str:
            path = _locate_path(text, required_file, directory)
            if not path.is_absolute():  # it is from another operating system
                return text
            relative_path = encode_relative_path(path, directory)
            if not path.is_relative_to(directory.parent):
                external_paths[relative_path] = str(path)
            return relative_path

        challenges = run.get("challenges", {})
        challenges.update(
            {name: convert_path(text, "challenge.yaml") for name, text in challenges.items()}
        )
        if run.get("roster"):
            run["roster"] = convert_path(run["roster"])
        self._insert_rows("course_settings", [("external paths", json.dumps(external_paths))])

    def _convert_people(self) -> dict[str, int]:
        """Return the submitter ids by learner."""
        people = dict(enumerate(self._read_bodies("people"), start=1))
        self._insert_rows(
            "submitters",
            (
                (
                    *(key, _ASSIGNMENT_ID, self._get_user_id("learner", person["id"])),
                    *(person[field] for field in ("layout", "name", "email", "group")),
                )
                for key, person in people.items()
            ),
        )
        self._insert_rows(
            "submitter_aliases",
            (
                (key, index, alias, index >= len(person["aliases"]))
                for key, person in people.items()
                for index, alias in enumerate(person["aliases"] + person.get("other_names", []))
            ),
        )
        return {person["id"]: key for key, person in people.items()}

    def _convert_attempts(self, submitter_ids: dict[str, int]) -> None:
        attempts = [
            json.loads(body) | {"id": key, "digest": digest}
            for key, _, digest, body in self._read_rows("attempts")
        ]
        self._insert_rows(
            "attempts",
            (
                (
                    *(attempt["id"], submitter_ids[attempt["learner"]], attempt["digest"]),
                    *(_parse_time(attempt["submitted"]), _parse_time(attempt["stored"])),
                    *(attempt["flagged_late"], attempt["damaged"]),
                )
                for attempt in attempts
            ),
        )
        list_readers: dict[str, Callable[[Any], Iterable[tuple[object, ...]]]] = {
            "attempt_challenges": lambda attempt: zip(attempt["challenges"]),
            "attempt_prefixes": lambda attempt: attempt["prefixes"].items(),
            "attempt_notes": lambda attempt: zip(attempt["notes"]),
        }
        for name, read_list in list_readers.items():
            self._insert_rows(
                name,
                (
                    (attempt["id"], index, *values)
                    for attempt in attempts
                    for index, values in enumerate(read_list(attempt))
                ),
            )
        position = "row_number() OVER (PARTITION BY attempt ORDER BY path) - 1"
        self._insert_rows("files", self._read_rows("files", f"attempt, {position}, path, content"))

    def _convert_results(self) -> None:
        self._insert_rows(
            "outcomes", (_convert_outcome(*row) for row in self._read_rows("outcomes"))
        )
        rows = list(self._read_rows("results"))
        digests = {row[5]: hashlib.sha256(row[5].encode()).hexdigest()[:32] for row in rows}
        self._insert_rows("version_sets", ((digest, body) for body, digest in digests.items()))
        current_ids = {(attempt, challenge): key for key, attempt, challenge, *_ in rows}
        self._insert_rows(
            "results",
            (
                (
                    *(key, attempt, name, cache_key, bool(is_reusable)),
                    *(current_ids[attempt, name] == key, _parse_time(time), outcome, digests[body]),
                )
                for key, attempt, name, cache_key, is_reusable, body, time, outcome in rows
            ),
        )
        self._connection.exec_driver_sql(
            "INSERT INTO jobs (attempt_id, challenge)"
            " SELECT attempt_id, challenge FROM attempt_challenges"
            " EXCEPT SELECT attempt_id, challenge FROM results WHERE is_current AND is_reusable"
        )

    def _convert_remarks(self) -> None:
        rows: dict[str, list[tuple[object, ...]]] = {
            "overrides": [],
            "comments": [],
            "audit_log": [],
        }
        for key, remark in enumerate(self._read_bodies("remarks"), start=1):
            action, challenge, reason = remark["kind"], remark["challenge"], remark["reason"]
            subject = _ASSIGNMENT_ID, self._get_user_id("learner", remark["learner"])
            author, time = remark["author"], _parse_time(remark["time"])
            if action == "override":
                value = remark["points"]
                change = "withdrawn" if value is None else f"{value:g}"
                detail = f"{challenge or 'total'}: {change} ({reason})"
            else:
                value = remark["text"]
                detail = f"{challenge or 'assignment'}: {value or 'withdrawn'}"
            rows[f"{action}s"].append((key, *subject, challenge, value, reason, author, time))
            rows["audit_log"].append((key, time, author, action, *subject, detail))
        for name, table_rows in rows.items():
            self._insert_rows(name, table_rows)

    def _convert_site_tables(self) -> None:
        get_user_id = self._get_user_id
        self._insert_rows(
            "accounts",
            (
                (get_user_id(role, name), bool(revoked), time and datetime.fromtimestamp(time, UTC))
                for role, name, revoked, time in self._read_rows("web_accounts")
            ),
        )
        for table_name in ("links", "sessions"):
            rows = self._read_rows(f"web_{table_name}")
            self._insert_rows(
                table_name,
                ((digest, get_user_id(role, name), *rest) for digest, role, name, *rest in rows),
            )
        for table_name in ("drafts", "sections_read"):
            rows = self._read_rows(f"web_{table_name}")
            self._insert_rows(
                table_name,
                ((_ASSIGNMENT_ID, get_user_id(role, name), *rest) for role, name, *rest in rows),
            )

    def _get_user_id(self, role: str, identifier: str) -> int:
        return self._user_ids.setdefault((role, identifier), len(self._user_ids) + 1)

    def _read_rows(self, name: str, columns: str = "*") -> Iterator[Any]:
        if name in self._old_names:  # only a site created the web_ tables
            query = f"SELECT {columns} FROM {_PREFIX}{name} ORDER BY rowid"
            yield from self._connection.exec_driver_sql(query)

    def _read_bodies(self, name: str) -> Iterator[Any]:
        return (json.loads(body) for (body,) in self._read_rows(name, "body"))

    def _insert_rows(self, name: str, rows: Iterable[tuple[object, ...]]) -> None:
        """Each row has the values of the table's columns, in order."""
        table, iterator = self._tables[name], iter(rows)
        names = table.c.keys()
        while batch := [
            dict(zip(names, row, strict=True)) for row in islice(iterator, _BATCH_SIZE)
        ]:
            self._connection.execute(table.insert(), batch)


def _convert_outcome(digest: str, body: str) -> tuple[object, ...]:
    result = json.loads(body)
    is_body_required = result["status"] == "failed" and not result["file"]
    values = (result[field] for field in ("status", "score", "max_score", "file"))
    return digest, *values, is_body_required, body


def _parse_time(text: str | None) -> datetime | None:
    return None if text is None else datetime.fromisoformat(text)


def _locate_path(text: str, required_file: str, directory: Path) -> Path:
    """If the course has moved, find the longest suffix of the stored path near `directory`."""
    if Path(text).exists():
        return Path(text)
    parts = PureWindowsPath(text).parts[1:]  # splits at either separator
    bases = [directory.parent, directory]
    if not Path(text).parent.exists():  # otherwise it was deleted, and a distant match is another's
        bases.append(directory.parent.parent)
    candidates = (base.joinpath(*parts[start:]) for start in range(len(parts)) for base in bases)
    return next((path for path in candidates if (path / required_file).exists()), Path(text))
