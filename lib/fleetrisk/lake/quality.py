"""What a build says of its data, and the checks on the tables that it has just written."""

from collections import Counter
from collections.abc import Sequence
from typing import Any
from uuid import uuid4

import pyarrow as pa

from fleetrisk.config.columns import REGIONAL_SOURCES
from fleetrisk.errors import FleetriskError, InputError
from fleetrisk.lake.claims import EXCLUSIONS
from fleetrisk.lake.features import VEHICLE_COLUMNS
from fleetrisk.lake.forgetting import FORGOTTEN
from fleetrisk.lake.inventory import rows_and_refusals
from fleetrisk.lake.regions import LEAST_MATCHED, region_key
from fleetrisk.lake.staging import Staged
from fleetrisk.lake.workspace import Workspace
from fleetrisk.telematics.catalogue import NEEDS, RATIOS, VENDOR_NEEDS, null_ratios
from fleetrisk.telematics.records import FATES

_OUTCOMES = {
    "kept": "kept",
    "repeat": "dropped: repeated",
    "same_time": "dropped: another position at the same time",
    "jump": "dropped: jump",
    "thinned": "dropped: thinned, having no speed",
}


def days_of(years: Sequence[int]) -> str:
    """As an SQL condition that files' statistics can answer."""
    return " OR ".join(f"day >= DATE '{year}-01-01' AND day <= DATE '{year}-12-31'" for year in years)


def commit_ping_years(work: Workspace, years: Sequence[int] | None) -> None:
    """`vehicle_days` summed by UTC year, so that the checks need not read it all. None stands for every year."""
    sums = ", ".join(f'sum("{name}") AS "{name}"' for name in (*FATES, "unobserved_m"))
    summed = f"SELECT vehicle_id, CAST(date_part('year', day) AS INT) AS year, {sums} FROM vehicle_days"
    if years is None or "ping_years" not in work.run.versions:
        sql, tables = f"{summed} GROUP BY 1, 2", ["vehicle_days"]
    elif years:
        others = f"SELECT * FROM ping_years WHERE year NOT IN ({', '.join(map(str, years))})"
        sql, tables = (
            f"{summed} WHERE {days_of(years)} GROUP BY 1, 2 UNION ALL {others}",
            ["vehicle_days", "ping_years"],
        )
    else:
        return
    staging, name = work.staging, f"ping_years/{uuid4().hex}"

    def stage(rows: pa.RecordBatchReader) -> Staged:
        with staging.writer(name, "all", rows.schema) as writer:
            for batch in rows:
                writer.add(pa.table(batch))
        return Staged(name, rows.schema)

    work.commit("ping_years", work.by_vehicle(sql, tables, stage))


def _rows(answer: pa.RecordBatchReader) -> list[dict[str, Any]]:
    return answer.read_all().to_pylist()


def describe_pings(work: Workspace) -> None:
    """Or a vendor's trips, which `vehicle_days` then counts."""
    feed = work.config.sources.feed
    rows, refused = rows_and_refusals(work.files, feed)
    rows += rows_and_refusals(work.files, FORGOTTEN)[0]
    sums = ", ".join(f'coalesce(sum("{name}"), 0) AS "{name}"' for name in (*FATES, "unobserved_m"))
    sql = f"SELECT {sums}, count(DISTINCT vehicle_id) AS vehicles FROM ping_years"
    [days] = work.by_vehicle(sql, ["ping_years"], _rows)
    counts = {_OUTCOMES[fate]: days[fate] for fate in FATES} | {
        f"refused: {why}": n for why, n in refused.most_common()
    }
    if sum(counts.values()) != rows:
        raise FleetriskError(
            f"the files hold {rows:,} {feed}, but {sum(counts.values()):,} are accounted for. "
            "Did a file change during the build? Run it again, with --full if this persists."
        )
    known = ", ".join(f"count({name}) AS {name}" for name in RATIOS)
    totals = "sum(trips) AS trips, sum(km) AS km, sum(driving_hours) AS hours"
    [years] = work.query(f"SELECT {totals}, {known} FROM vehicle_years", "vehicle_years")
    if feed == "trips":
        counts = _of_trips(counts, years["trips"] or 0)
    outcomes = {"read": rows} | {outcome: n for outcome, n in counts.items() if n or outcome == "kept"}
    work.note("quality", f"{feed[:-1]}_counts", [{"outcome": name, "rows": n} for name, n in outcomes.items()])
    driving = {
        "vehicles": days["vehicles"],
        "trips": years["trips"] or 0,
        "kilometres": round(years["km"] or 0),
        "driving hours": round(years["hours"] or 0),
        "unobserved kilometres": round(days["unobserved_m"] / 1000),
    }
    if feed == "trips":
        del driving["unobserved kilometres"]
        [untimed] = work.query("SELECT count(*) AS n FROM trips WHERE driving_ms IS NULL", "trips")
        driving |= {"trips of unknown driving time": untimed["n"]} if untimed["n"] else {}
    work.note("quality", "driving", [{"measure": measure, "value": value} for measure, value in driving.items()])
    filled = [ratio for ratio in RATIOS if years[ratio] or not years["trips"]]
    work.note("quality", "null_ratios", null_ratios(filled, VENDOR_NEEDS if feed == "trips" else NEEDS))


def _of_trips(counts: dict[str, int], trips: int) -> dict[str, int]:
    others = {
        "dropped: another trip with the same start" if name == _OUTCOMES["same_time"] else name: n
        for name, n in counts.items()
    }
    return {"kept": trips, "dropped: under trip_km": others.pop("kept") - trips} | others


def describe_features(work: Workspace) -> None:
    """Names the columns that a model may take, and checks that the sources behind them meet."""
    given = work.run.facts["features"]["tables"]
    regional = {
        source: [field.name for field in work.lake.open(source).schema().fields if field.name != "region"]
        for source in REGIONAL_SOURCES
        if source in given
    }
    figures = [name for names in regional.values() for name in names]
    if repeated := [name for name, count in Counter(figures).items() if count > 1]:
        raise InputError(f"census and weather both have {repeated[0]!r}: rename one, or drop it, under `columns`")
    undated = []
    if "vehicles" in given:
        found = work.query("SELECT 1 FROM vehicles WHERE ncd IS NOT NULL AND cover_start IS NULL LIMIT 1", "vehicles")
        undated = ["ncd"] if found else []
    vehicle = list(VEHICLE_COLUMNS) if "vehicles" in given else []
    for name, columns in {"ratios": list(RATIOS), "vehicle": vehicle, "census": figures, "undated": undated}.items():
        work.note("features", name, columns)

    feed = work.config.sources.feed
    tables = {source: "ping_years" if source == feed else source for source in given}
    links = [
        ("claims", feed),
        ("claims", "vehicles"),
        (feed, "vehicles"),
        *(("vehicles", name) for name in regional),
    ]
    joins = [_join(work, tables, left, right) for left, right in links if left in given and right in given]
    work.note("quality", "joins", joins)


def _join(work: Workspace, tables: dict[str, str], left: str, right: str) -> dict[str, object]:
    column, unit = ("region", "regions") if right in REGIONAL_SOURCES else ("vehicle_id", "vehicles")
    key = region_key(column) if column == "region" else column
    [found] = work.by_vehicle(
        f"""
        WITH a AS (SELECT DISTINCT {key} AS k FROM {tables[left]} WHERE {column} IS NOT NULL),
        b AS (SELECT DISTINCT {key} AS k FROM {tables[right]})
        SELECT count(a.k) AS n_left, count(b.k) AS n_right, count(a.k || b.k) AS matched,
          min(CASE WHEN b.k IS NULL THEN a.k END) AS only_left, min(CASE WHEN a.k IS NULL THEN b.k END) AS only_right
        FROM a FULL JOIN b ON a.k = b.k
        """,
        [tables[left], tables[right]],
        _rows,
    )
    if column == "region" and not found["n_left"]:
        raise InputError(f"sources.{right} joins on the vehicles' `region`, and they have none: set `columns`")
    # Either side may be a small part of the other: few vehicles claim, and few may carry a receiver.
    if found["matched"] < LEAST_MATCHED * min(found["n_left"], found["n_right"]):
        paths = " and ".join(part.path for name in (left, right) for part in getattr(work.config.sources, name)[:3])
        raise InputError(
            f"only {found['matched']:,} of the {found['n_left']:,} {unit} in {left} are in {right}: {left} has "
            f"{found['only_left']!r}, {right} has {found['only_right']!r}. "
            f"Check `columns: {{{column}: ...}}` for {paths}."
        )
    return {"join": f"{unit} in {left} that are in {right}", "rows": found["n_left"], "matched": found["matched"]}


def describe_claims(work: Workspace) -> None:
    rows, refused = rows_and_refusals(work.files, "claims")
    counted = work.query("SELECT exclusion, count(*) AS n FROM claim_features GROUP BY exclusion", "claim_features")
    excluded = Counter({row["exclusion"]: row["n"] for row in counted})
    [claims] = work.query("SELECT count(*) AS n FROM claims", "claims")
    if claims["n"] != excluded.total():
        raise FleetriskError(f"{claims['n']:,} claims became {excluded.total():,} rows of claim_features")
    left_out = {"refused": refused.total(), "repeated rows": rows - refused.total() - claims["n"]}
    left_out |= {reason: excluded[reason] for reason in EXCLUSIONS}
    funnel = {"rows read": rows} | {reason: n for reason, n in left_out.items() if n} | {"used": excluded[None]}
    work.note("quality", "claim_funnel", [{"step": step, "claims": n} for step, n in funnel.items()])
