"""The `files` table: which inputs a lake was built from, and so what has changed since."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase
from os.path import normpath
from pathlib import Path
from typing import Any

import pyarrow as pa

from fleetrisk.config import Config
from fleetrisk.config.fingerprint import fingerprint
from fleetrisk.config.places import locate
from fleetrisk.config.sources import ClaimTerms
from fleetrisk.errors import InputError
from fleetrisk.sources import Reason, SourceFile, Tally
from fleetrisk.sources.listing import is_table
from fleetrisk.store import Lake

FILES = pa.schema(
    {
        "source": pa.string(),
        "file": pa.string(),
        "file_id": pa.string(),
        "size": pa.int64(),
        "modified_ns": pa.int64(),
        "settings": pa.string(),
        "pattern": pa.string(),  # the folder or glob that it was found by
        "of_table": pa.bool_(),  # and so withdrawn once it is gone, rather than expired
        "max_late_days": pa.int32(),
        "read_at": pa.timestamp("us", "UTC"),
        "rows": pa.int64(),
        "refused": pa.string(),  # JSON: rows by reason
        "columns": pa.list_(pa.string()),
        "unread": pa.list_(pa.string()),
        "days": pa.list_(pa.date32()),  # in UTC, with an accepted ping
        "stray_days": pa.list_(pa.int32()),  # those whose pings are all in `stray_pings`, counted from 1970
        "counts": pa.string(),  # JSON: accepted pings by day and by hour
    }
)
Record = dict[str, Any]
Identity = tuple[int, int, str]
# `max_late_days` holds for files read from then on, so that setting it calls for no expired file.
_NOT_OF_READING = {"path", "table", "max_refused_share", "max_late_days", *ClaimTerms.model_fields}


def identities(files: Iterable[SourceFile]) -> dict[str, Identity]:
    """By file id, what must stay the same for a file to count as unchanged."""
    settings: dict[int, str] = {}
    found = {}
    for file in files:
        if id(file.part) not in settings:
            reading = file.part.model_dump(exclude=_NOT_OF_READING, exclude_defaults=True)
            settings[id(file.part)] = fingerprint(reading)
        found[file.id] = (file.size, file.modified_ns, settings[id(file.part)])
    return found


def identity_of(record: Record) -> Identity:
    return record["size"], record["modified_ns"], record["settings"]


def days_in_file_alone(record: Record) -> set[int]:
    return set(record["days"]).difference(record.get("stray_days") or ())


def is_gathered(file: SourceFile) -> bool:
    """Found by a folder or glob, rather than named."""
    return Path(file.part.path).name != file.path.name or any(mark in file.part.path for mark in "*?")


def is_forgotten(record: Record, patterns: Sequence[str]) -> bool:
    return any(record["file"] == pattern or fnmatchcase(record["file"], pattern) for pattern in patterns)


def new_records(tallies: Sequence[tuple[SourceFile, Tally]], read_at: datetime) -> list[Record]:
    identity = identities(file for file, _ in tallies)
    return [
        dict(zip(("size", "modified_ns", "settings"), identity[file.id], strict=True))
        | {
            "source": file.source,
            "file": file.name,
            "file_id": file.id,
            "pattern": file.part.path if is_gathered(file) else None,
            "of_table": file.table is not None,
            "max_late_days": getattr(file.part, "max_late_days", None),
            "read_at": read_at,
            "rows": tally.rows,
            "refused": json.dumps({reason.text: rows for reason, rows in tally.refused.items()}, sort_keys=True),
            "columns": sorted(tally.columns),
            "unread": sorted(tally.unread),
            "days": sorted(tally.days),
            "counts": json.dumps({"days": tally.days, "hours": tally.hours}),
            "stray_days": sorted(day for day, pings in tally.strays.items() if pings == tally.days[day]),
        }
        for file, tally in tallies
    ]


def read_records(lake: Lake, version: int | None) -> list[Record]:
    """With days as numbers."""
    if version is None:
        return []
    table = lake.read("files", version)
    days = table["days"].cast(pa.list_(pa.int32()))
    return table.drop_columns("days").append_column("days", days).to_pylist()


def rows_and_refusals(records: Iterable[Record], source: str) -> tuple[int, Counter[str]]:
    of_source = [record for record in records if record["source"] == source]
    refused: Counter[str] = Counter()
    for record in of_source:
        refused.update(json.loads(record["refused"]))
    return sum(record["rows"] for record in of_source), refused


@dataclass(frozen=True)
class Changes:
    """How the ping files differ from those last built from."""

    new: list[SourceFile]
    """Or changed."""
    unchanged: list[tuple[SourceFile, Record]]
    expired: list[Record]
    """Gone from the disk. Their trips stay."""
    withdrawn: list[Record]
    """Changed, removed from their table, or to be forgotten. Their trips go."""

    @classmethod
    def between(
        cls, records: Iterable[Record], files: Sequence[SourceFile], config: Config, reread: bool, forget: Sequence[str]
    ) -> Changes:
        identity, by_id = identities(files), {file.id: file for file in files}
        changes = cls([], [], [], [])
        unnamed: list[Record] = []
        patterns = {part.path for part in config.sources.pings}
        tables = {_place(config, part.path) for part in config.sources.pings if is_table(config.folder, part)}
        for record in records:
            if not reread and identity.get(record["file_id"]) == identity_of(record):
                changes.unchanged.append((by_id.pop(record["file_id"]), record))
            elif record["file_id"] in by_id or is_forgotten(record, forget):
                changes.withdrawn.append(record)
            elif record.get("of_table"):
                (changes.withdrawn if _place(config, record["pattern"]) in tables else unnamed).append(record)
            elif record.get("pattern") in patterns or not locate(config.folder, record["file"]).exists():
                changes.expired.append(record)
            else:
                unnamed.append(record)
        if unnamed:
            raise InputError(
                f"sources.pings.path no longer matches {file_names(unnamed)}, which this lake was built from. "
                "Mend the path, give this config a `lake` of its own, or drop those pings with --forget PATTERN."
            )
        changes.new.extend(by_id.values())
        return changes

    @property
    def standing(self) -> list[Record]:
        return [record for _, record in self.unchanged] + self.expired

    @property
    def identities(self) -> dict[str, Identity]:
        """Of the files behind the trips, once the changes are in."""
        return identities(self.new) | {record["file_id"]: identity_of(record) for record in self.standing}

    @property
    def earlier_tallies(self) -> list[tuple[SourceFile, Tally]]:
        reasons = {reason.text: reason for reason in Reason}
        return [
            (
                file,
                Tally(record["rows"], Counter({reasons[why]: n for why, n in json.loads(record["refused"]).items()})),
            )
            for file, record in self.unchanged
        ]


def _place(config: Config, path: str) -> str:
    return normpath(str(locate(config.folder, path)))


def file_names(records: Sequence[Record]) -> str:
    names = sorted(record["file"] for record in records)
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")
