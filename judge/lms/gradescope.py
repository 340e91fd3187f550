"""Gradescope: `submission_<id>/` directories, and a manifest that lists their submitters."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from judge.course.model import Submitter
from judge.course.roster_columns import normalize_text
from judge.course.times import parse_timestamp
from judge.errors import InputError
from judge.lms.interface import (
    Lms,
)
from judge.lms.layout import DownloadedAttempt, PathTree
from judge.spreadsheets import parse_table

_YAML_MANIFEST, _CSV_MANIFEST = "submission_metadata.yml", "submission_metadata.csv"
_MAX_DEPTH = 50


class _ManifestRecord(NamedTuple):
    submission: str
    name: str
    sid: str
    email: str
    time: str


def find_attempts(tree: PathTree) -> list[DownloadedAttempt]:
    manifest = next((name for name in (_YAML_MANIFEST, _CSV_MANIFEST) if name in tree.paths), None)
    if manifest is None:
        return []
    records = list(
        (_parse_yaml_manifest if manifest == _YAML_MANIFEST else _parse_csv_manifest)(
            tree.read_text(manifest)
        )
    )
    if not records:
        raise InputError(f"{manifest} names no submitters. Export the submissions again.")
    paths, records_by_submission, emails_by_sid = (
        defaultdict(list),
        defaultdict(list),
        defaultdict(set),
    )
    for path in tree.paths:
        paths[path.partition("/")[0]].append(path)
    for record in records:
        records_by_submission[record.submission].append(record)
        emails_by_sid[record.sid].add(record.email.casefold())

    attempts = []
    for record in records:
        # Learners may type their own sid, so two can have the same sid.
        sid = record.sid if len(emails_by_sid[record.sid]) == 1 else ""
        group = record.submission if len(records_by_submission[record.submission]) > 1 else ""
        id = sid or record.email or record.name or record.submission
        attempt = DownloadedAttempt(
            Submitter(id, "gradescope", record.name, record.email, group=group)
        )
        attempt.submitted = parse_timestamp(record.time, manifest)
        attempt.receipts.append(manifest)
        for path in paths[record.submission]:
            attempt.add_file(path, f"{record.submission}/")
        attempts.append(attempt)
    return attempts


def _parse_csv_manifest(text: str) -> Iterator[_ManifestRecord]:
    table = parse_table(
        Path(_CSV_MANIFEST), text, lambda row: "submissionid" in map(normalize_text, row)
    )
    headings = list(map(normalize_text, table.header))
    for row in table.rows:
        cells = defaultdict(str, zip(headings, map(str.strip, row), strict=False))
        name = cells["name"] or f"{cells['firstname']} {cells['lastname']}".strip()
        sid, time = cells["sid"] or cells["studentid"], cells["submissiontime"]
        if cells["submissionid"]:
            yield _ManifestRecord(
                f"submission_{cells['submissionid']}", name, sid, cells["email"], time
            )


def _parse_yaml_manifest(text: str) -> Iterator[_ManifestRecord]:
    import yaml

    times: dict[str, str] = {}
    fields_by_submitter: defaultdict[tuple[str, int], dict[str, str]] = defaultdict(dict)
    try:
        loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
        for key_path, value in _iter_scalars(yaml.parse(text, loader)):
            match key_path:
                case [str(submission), ":created_at"]:
                    times[submission] = value
                case [str(submission), ":submitters", int(index), str(key)]:
                    fields_by_submitter[submission, index][key] = value
    except yaml.YAMLError as error:
        raise InputError(
            f"{_YAML_MANIFEST} cannot be read: {' '.join(str(error).split())}"
        ) from None
    for (submission, _), record in fields_by_submitter.items():
        name, sid, email = (record.get(key, "").strip() for key in (":name", ":sid", ":email"))
        yield _ManifestRecord(submission, name, sid, email, times.get(submission, ""))


def _iter_scalars(events: Iterator[Any]) -> Iterator[tuple[list[str | int | None], str]]:
    """Yield the path of keys and indexes to each scalar, and its text.

    The manifest also contains the output of every earlier autograder run, so it is streamed.
    """
    import yaml

    key_path: list[str | int | None] = []  # None: a mapping that awaits a key
    anchors: dict[str, str] = {}
    for event in events:
        if isinstance(event, yaml.CollectionStartEvent):
            key_path.append(0 if isinstance(event, yaml.SequenceStartEvent) else None)
            if len(key_path) > _MAX_DEPTH:
                raise InputError(f"{_YAML_MANIFEST} is nested more than {_MAX_DEPTH} deep.")
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            key_path.pop()
        elif isinstance(event, yaml.NodeEvent) and key_path:
            value = anchors.get(event.anchor or "", "")
            if isinstance(event, yaml.ScalarEvent):
                value = "" if event.value in ("~", "null") and not event.style else event.value
                if event.anchor:
                    anchors[event.anchor] = value
            if key_path[-1] is None:
                key_path[-1] = value
                continue
            yield key_path, value
        if key_path:
            key_path[-1] = key_path[-1] + 1 if isinstance(key_path[-1], int) else None


LMS = Lms("gradescope", "Gradescope", find_attempts)
