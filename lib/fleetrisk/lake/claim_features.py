"""The `claim_features` table. The driving before a claim is summed again only where its trips may have changed."""

from datetime import date, timedelta

from pyspark.sql import DataFrame

from fleetrisk.config.fingerprint import fingerprint
from fleetrisk.lake import claims, quality
from fleetrisk.lake.features import DRIVING_COLUMNS, Inputs, driving_before, with_context
from fleetrisk.lake.inputs import feature_inputs
from fleetrisk.lake.workspace import Workspace

TABLE = "claim_features"
_PAIR = ["vehicle_id", "as_of"]


def commit_claim_features(work: Workspace, since: date | None) -> None:
    """`since` is the first UTC day whose trips this build rewrote, if it rewrote any."""
    defined, stamps = work.run.facts["features"], work.run.facts["built_from"]
    feed = work.config.sources.feed
    now = work.run.facts[TABLE] = {
        "whole": fingerprint(defined["fingerprint"], defined["settings"], defined["tables"]),
        "context": fingerprint([stamps[name] for name in defined["tables"] if name != feed]),
        "driven": [stamps.get(name) for name in (feed, "vehicles")],
    }
    stale = _first_stale_day(work, since)
    first = _first_day_to_sum(work, stale) if stale else None
    if stale and not first and work.published.facts[TABLE]["context"] == now["context"]:
        return
    with work.step("Joining claims to the driving before them"):
        graded, inputs = work.table("claims"), feature_inputs(work.spark, work.lake, work.run)
        pairs = graded.selectExpr("vehicle_id", "date AS as_of").distinct()
        driving = _updated(work.table(TABLE), pairs, inputs, stale, first) if stale else driving_before(pairs, inputs)
        before = with_context(pairs, driving, inputs).withColumnRenamed("as_of", "date")
        joined = graded.join(before, ["vehicle_id", "date"], "left").cache()
        try:
            terms, most_missing = work.config.sources.claim_terms(), work.config.features.max_missing_share
            work.commit(TABLE, claims.with_exclusions(joined, graded, terms, most_missing))
        finally:
            joined.unpersist()
    quality.describe_claims(work)


def _first_stale_day(work: Workspace, since: date | None) -> date | None:
    """The stored driving of earlier claims still holds. None where none of it does."""
    now, then = work.run.facts[TABLE], work.published.facts.get(TABLE)
    if TABLE not in work.run.versions or not then or then["whole"] != now["whole"] or work.full:
        return None
    # A build whose config had no claims may have moved the trips on without this table.
    stamps = work.published.facts["built_from"]
    if then["driven"] != [stamps.get(name) for name in (work.config.sources.feed, "vehicles")]:
        return None
    if since is None:
        return date.max
    return since - timedelta(1) if since > date(1970, 1, 1) else None  # no local day begins earlier


def _first_day_to_sum(work: Workspace, stale: date) -> date | None:
    sql = f"""SELECT min(claims.date) AS day FROM claims LEFT ANTI JOIN (SELECT * FROM {TABLE} WHERE date < '{stale}') t
        ON claims.vehicle_id = t.vehicle_id AND claims.date = t.date"""
    return work.query(sql, "claims", TABLE)[0]["day"]


def _updated(stored: DataFrame, pairs: DataFrame, inputs: Inputs, stale: date, first: date | None) -> DataFrame:
    held = stored.where(f"date < DATE'{stale}'").selectExpr("vehicle_id", "date AS as_of", *DRIVING_COLUMNS)
    if first is None:
        return held.dropDuplicates(_PAIR)
    summed = driving_before(pairs.join(held, _PAIR, "left_anti"), inputs.for_dates(first))
    return held.dropDuplicates(_PAIR).unionByName(summed)
