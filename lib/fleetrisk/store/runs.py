"""The `runs` table. A job's row commits last, so the versions it names are the lake's only published state."""

import json
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any
from uuid import uuid4

import pyarrow as pa

from fleetrisk.errors import FleetriskError, InputError
from fleetrisk.store.tables import Lake

FORMAT_VERSION = 1
"""Of every table that a run's row names."""

_SCHEMA = pa.schema(
    {
        "run_id": pa.string(),
        "job": pa.string(),
        "started_at": pa.timestamp("us", "UTC"),
        "finished_at": pa.timestamp("us", "UTC"),
        "fleetrisk_version": pa.string(),
        "format_version": pa.int32(),
        "versions": pa.string(),
        "facts": pa.string(),
    }
)


@dataclass
class Run:
    job: str
    run_id: str = field(default_factory=lambda: uuid4().hex)
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    versions: dict[str, int] = field(default_factory=dict)
    """The Delta version of each table that the run wrote or relied on."""
    facts: dict[str, Any] = field(default_factory=dict)
    """Counts and settings, as JSON values."""


def record(lake: Lake, run: Run) -> None:
    row = asdict(run) | {
        "finished_at": datetime.now(UTC),
        "fleetrisk_version": version("fleetrisk"),
        "format_version": FORMAT_VERSION,
        "versions": json.dumps(run.versions),
        "facts": json.dumps(run.facts),
    }
    lake.write("runs", pa.Table.from_pylist([row], _SCHEMA), mode="append")


def last_run(lake: Lake, job: str) -> Run | None:
    if lake.version("runs") is None:
        return None
    runs = lake.query("SELECT * FROM runs ORDER BY finished_at DESC", {"runs": None}).to_pylist()
    if (newest := max(row["format_version"] for row in runs)) > FORMAT_VERSION:
        raise FleetriskError(f"{lake.root} has format {newest}, and this release reads up to {FORMAT_VERSION}: upgrade")
    for row in runs:
        if row["job"] == job:
            return Run(job, row["run_id"], row["started_at"], json.loads(row["versions"]), json.loads(row["facts"]))
    return None


def last_build(lake: Lake) -> Run:
    if (build := last_run(lake, "build")) is None:
        raise InputError(f"{lake.root} holds no finished build: run `fleetrisk build` first")
    return build
