"""What Spark's Python workers run to score a fleet. They stage their rows with Arrow, so no score enters the JVM."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fleetrisk.config.columns import LOSS_LEVELS
from fleetrisk.config.pricing import Scoring
from fleetrisk.lake.staging import Staging
from fleetrisk.prepare.history import HISTORY
from fleetrisk.registry import Bundle
from fleetrisk.registry.scoring import Scorer
from fleetrisk.store import Lake
from fleetrisk.telematics.catalogue import FEED_MEASURES

FEATURES, _UNRANKED_ROWS, _REGIONAL_ROWS = "score_features", "unranked", "regional"
REGIONAL = "regional:"
"""Goes before the name of a user's column, which may be any of ours."""
SCORES = pa.schema(
    {"vehicle_id": pa.string(), "as_of": pa.date32(), "run_id": pa.string()}
    | dict.fromkeys((*(f"p_{level}" for level in LOSS_LEVELS), "claim_rate", "expected_loss"), pa.float64())
    | {"status": pa.string(), "model_version": pa.int64(), "rank": pa.int32(), "rank_change": pa.int32()}
    | {"expected_loss_change": pa.float64(), "previous_as_of": pa.date32(), "reasons": pa.string()}
    | {"credibility": pa.float64(), "km": pa.float64(), "trips": pa.int64()}
    | dict.fromkeys(FEED_MEASURES, pa.float64())
)
_CHANGES = ("rank", "rank_change", "expected_loss_change", "previous_as_of")
_UNRANKED = pa.schema(field for field in SCORES if field.name not in _CHANGES)
_DRIFT_ROWS = 20_000


class Issued(NamedTuple):
    """Where an earlier run's scores are."""

    lake: Lake
    version: int
    as_of: date
    run_id: str


@dataclass(frozen=True)
class ScoreJob:
    staging: Staging
    bundle: bytes
    model_version: int
    rules: Scoring
    max_missing_share: float

    def score(self, task: str, batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> None:
        """Stages the features and their scores, row for row, so what is kept is what was scored."""
        bundle = Bundle.from_bytes(self.bundle)
        scorer = Scorer(bundle, self.rules, self.max_missing_share)
        kept = kept_features(schema)
        regional = pa.schema(field for field in schema if field.name == "vehicle_id" or field.name not in kept.names)
        with (
            self.staging.writer(FEATURES, task, kept) as features,
            self.staging.writer(_REGIONAL_ROWS, task, regional) as figures,
            self.staging.writer(_UNRANKED_ROWS, task, _UNRANKED) as unranked,
        ):
            for batch in filter(len, batches):
                given = pa.table(batch)
                made = scorer(_picked([*bundle.fleet_features, *HISTORY, "in_filter"], given).to_pandas())
                made = made.append_column("model_version", pa.repeat(self.model_version, len(made)))
                features.add(given.select(kept.names))
                figures.add(given.select(regional.names))
                unranked.add(_picked(_UNRANKED.names, made, given.select(kept.names)))

    def finish(self, previous: Issued | None, tables: Iterable[str]) -> dict[str, Any]:
        """One task ranks the fleet, from a few columns, and stages it for each table. Returns statuses and drift."""
        narrow = pa.schema(map(SCORES.field, ("vehicle_id", "status", "expected_loss", "p_major")))
        fleet = pa.Table.from_batches(self.staging.batches(_UNRANKED_ROWS, narrow.names), narrow)
        changes, at = _changes(fleet, previous), 0
        with ExitStack() as stack:
            writers = [stack.enter_context(self.staging.writer(table, "all", SCORES)) for table in tables]
            for batch in self.staging.batches(_UNRANKED_ROWS):
                for writer in writers:
                    writer.add(_picked(SCORES.names, pa.table(batch), changes.slice(at, len(batch))))
                at += len(batch)
        counts = fleet.group_by("status").aggregate([([], "count_all")]).to_pylist()
        counts.sort(key=lambda row: (-row["count_all"], row["status"]))
        return {"statuses": {row["status"]: row["count_all"] for row in counts}, "drift": self._drift(fleet)}

    def _drift(self, fleet: pa.Table) -> list[dict[str, Any]]:
        bundle, chosen = Bundle.from_bytes(self.bundle), pc.equal(fleet["status"], "ok").to_numpy()
        if not bundle.fleet or not chosen.any():
            return []
        one_in = np.uint64(chosen.sum() // _DRIFT_ROWS + 1)
        chosen = chosen & (pd.util.hash_array(fleet["vehicle_id"].to_numpy(), categorize=False) % one_in == 0)

        def sample(table: str) -> pa.Table:
            parts, at = [], 0
            for batch in self.staging.batches(table):
                parts.append(batch.filter(chosen[at : at + len(batch)]))
                at += len(batch)
            return pa.Table.from_batches(parts).sort_by("vehicle_id")

        return bundle.fleet.drift(_picked(bundle.fleet_features, sample(FEATURES), sample(_REGIONAL_ROWS)).to_pandas())


def kept_features(schema: pa.Schema) -> pa.Schema:
    return pa.schema(field for field in schema if not field.name.startswith(REGIONAL))


def _picked(names: Iterable[str], *tables: pa.Table) -> pa.Table:
    columns = {name: rows[name] for rows in reversed(tables) for name in rows.column_names}
    return pa.table({name: columns[REGIONAL + name if REGIONAL + name in columns else name] for name in names})


def _changes(fleet: pa.Table, previous: Issued | None) -> pa.Table:
    """Rank 1 has the highest expected loss or, failing that, chance of major. A rise in risk is a positive change."""
    score = pc.coalesce(fleet["expected_loss"], fleet["p_major"])
    rank = pc.if_else(pc.is_valid(score), pc.rank(score, "descending", tiebreaker="min"), None).cast(pa.int32())
    before = SCORES.empty_table()
    if previous:
        run = f"as_of = '{previous.as_of}' AND run_id = '{previous.run_id}'"
        sql = f"SELECT vehicle_id, as_of, rank, expected_loss FROM issued_scores WHERE {run}"
        before = previous.lake.query(sql, {"issued_scores": previous.version})
    before = before.take(pc.index_in(fleet["vehicle_id"], before["vehicle_id"]))
    rises = pc.subtract(before["rank"], rank), pc.subtract(fleet["expected_loss"], before["expected_loss"])
    return pa.table([rank, *rises, before["as_of"]], _CHANGES)
