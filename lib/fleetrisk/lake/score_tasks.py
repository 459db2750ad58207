"""What Spark's Python workers run to score a fleet. They stage their rows with Arrow, so no score enters the JVM."""

from collections.abc import Iterable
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

FEATURES, UNRANKED, RANKED = "features", "unranked", "ranked"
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
        scorer, needed = (
            Scorer(bundle, self.rules, self.max_missing_share),
            [*bundle.fleet_features, *HISTORY, "in_filter"],
        )
        with (
            self.staging.writer(FEATURES, task, schema) as features,
            self.staging.writer(UNRANKED, task, _UNRANKED) as unranked,
        ):
            for batch in filter(len, batches):
                features.add(given := pa.table(batch).cast(schema))
                made = scorer(_picked(given, needed).to_pandas())
                made = made.append_column("model_version", pa.repeat(self.model_version, len(made)))
                columns = [(made if name in made.column_names else given)[name] for name in _UNRANKED.names]
                unranked.add(pa.table(columns, _UNRANKED.names).cast(_UNRANKED))

    def finish(self, previous: Issued | None) -> dict[str, Any]:
        """One task ranks the whole fleet, from a few columns. Returns the count of each status, and the drift."""
        fleet = _read(self.staging, UNRANKED, _UNRANKED, ["vehicle_id", "status", "expected_loss", "p_major"])
        changes, at = _changes(fleet, previous), 0
        with self.staging.writer(RANKED, "all", SCORES) as ranked:
            for batch in self.staging.batches(UNRANKED):
                own, at = changes.slice(at, len(batch)), at + len(batch)
                ranked.add(
                    pa.table([(own if name in _CHANGES else batch)[name] for name in SCORES.names], SCORES.names).cast(
                        SCORES
                    )
                )
        counts = fleet.group_by("status").aggregate([([], "count_all")]).to_pylist()
        counts.sort(key=lambda row: (-row["count_all"], row["status"]))
        return {"statuses": {row["status"]: row["count_all"] for row in counts}, "drift": self._drift(fleet)}

    def _drift(self, fleet: pa.Table) -> list[dict[str, Any]]:
        bundle, chosen = Bundle.from_bytes(self.bundle), pc.equal(fleet["status"], "ok").to_numpy()
        if not bundle.fleet or not chosen.any():
            return []
        one_in = np.uint64(chosen.sum() // _DRIFT_ROWS + 1)
        chosen = chosen & (pd.util.hash_array(fleet["vehicle_id"].to_numpy(), categorize=False) % one_in == 0)
        sample, at = [], 0
        for batch in self.staging.batches(FEATURES):
            own, at = chosen[at : at + len(batch)], at + len(batch)
            sample.append(_picked(pa.table(batch), ["vehicle_id", *bundle.fleet_features]).filter(own))
        return bundle.fleet.drift(pa.concat_tables(sample).sort_by("vehicle_id").to_pandas())


def _picked(rows: pa.Table, names: Iterable[str]) -> pa.Table:
    held = set(rows.column_names)
    return pa.table({name: rows[REGIONAL + name if REGIONAL + name in held else name] for name in names})


def _read(staging: Staging, table: str, schema: pa.Schema, names: list[str]) -> pa.Table:
    return pa.Table.from_batches(staging.batches(table, names), pa.schema(map(schema.field, names)))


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
