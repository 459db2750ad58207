"""The `files` table: which inputs a lake was built from, and so what has changed since."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
from pydantic_core import to_jsonable_python

from fleetrisk.config.sources import Part
from fleetrisk.sources import SourceFile, Tally
from fleetrisk.store import Lake

FILES = pa.schema(
    {
        "source": pa.string(),
        "file": pa.string(),
        "file_id": pa.string(),
        "size": pa.int64(),
        "modified_ns": pa.int64(),
        "settings": pa.string(),
        "read_at": pa.timestamp("us", "UTC"),
        "rows": pa.int64(),
        "refused": pa.string(),  # JSON: rows by reason
        "columns": pa.list_(pa.string()),
        "days": pa.list_(pa.date32()),  # in UTC, with an accepted ping
    }
)
Record = dict[str, Any]


def fingerprint(*values: object) -> str:
    return hashlib.sha256(json.dumps(to_jsonable_python(values), sort_keys=True).encode()).hexdigest()[:16]


def reading_settings(part: Part) -> str:
    """Of what decides how a file is read. Defaults are left out, so that a new setting outdates nothing."""
    return fingerprint(part.model_dump(exclude={"path", "max_refused_share"}, exclude_defaults=True))


def identities(files: Iterable[SourceFile]) -> dict[str, tuple[int, int, str]]:
    """By file id, what must stay the same for a file to count as unchanged."""
    files = list(files)
    parts = {(file.source, file.part_index): file.part for file in files}
    settings = cache(lambda key: reading_settings(parts[key]))
    return {file.id: (file.size, file.modified_ns, settings((file.source, file.part_index))) for file in files}


def new_records(tallies: Sequence[tuple[SourceFile, Tally]], read_at: datetime) -> list[Record]:
    identity = identities(file for file, _ in tallies)
    return [
        dict(zip(("size", "modified_ns", "settings"), identity[file.id], strict=True))
        | {
            "source": file.source,
            "file": file.name,
            "file_id": file.id,
            "read_at": read_at,
            "rows": tally.rows,
            "refused": json.dumps({reason.text: rows for reason, rows in tally.refused.items()}, sort_keys=True),
            "columns": sorted(tally.columns),
            "days": sorted(tally.days),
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
    """Changed, no longer named by the config, or to be forgotten. Their trips go."""

    @classmethod
    def between(
        cls, records: Iterable[Record], files: Sequence[SourceFile], folder: Path, reread: bool, forget_missing: bool
    ) -> "Changes":
        identity, by_id = identities(files), {file.id: file for file in files}
        changes = cls([], [], [], [])
        for record in records:
            if not reread and identity.get(record["file_id"]) == (
                record["size"],
                record["modified_ns"],
                record["settings"],
            ):
                changes.unchanged.append((by_id.pop(record["file_id"]), record))
            elif forget_missing or (folder / record["file"]).exists():
                changes.withdrawn.append(record)
            else:
                changes.expired.append(record)
        changes.new.extend(by_id.values())
        return changes

    @property
    def standing(self) -> list[Record]:
        return [record for _, record in self.unchanged] + self.expired
