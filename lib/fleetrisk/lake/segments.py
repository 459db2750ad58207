"""The `road_segments` view: one fixed set of segments with their crashes, geometry and regions' figures."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from pyspark.sql import DataFrame

from fleetrisk.config.study.moderation import Roads
from fleetrisk.errors import InputError
from fleetrisk.lake.regions import LEAST_MATCHED, count_matches, with_regional
from fleetrisk.lake.road_tables import Query, require_one_inventory, road_table

_KEY = ["route", "from_milepost"]
_ASSIGNED = "assigned to a segment"
_FATES = {
    "repeated rows": "false",
    "no route or milepost": "route IS NULL OR milepost IS NULL",
    "route has no segments": "NOT route_is_known",
    "milepost is on no segment": "NOT coalesce(milepost <= segment.to_milepost, false)",
    "severity unknown": "severe IS NULL",
    _ASSIGNED: "true",
}
"""In the order in which they are tried."""
_INDICATORS = {
    "severity": "if(severe_crashes > 0, 'severe', 'not severe')",
    "length": "round(to_milepost - from_milepost, 6)",
    "ln_length": "ln(round(to_milepost - from_milepost, 6))",
    "ln_aadt": "if(aadt > 0, ln(aadt), NULL)",
    "limit_40_50": "if(speed_limit > 0, int(speed_limit >= 40 AND speed_limit < 50), NULL)",
    "limit_50_up": "if(speed_limit > 0, int(speed_limit >= 50), NULL)",
}
_OF_CURVES = {
    "curves": "coalesce(curves, 0)",
    "curve_radius": "curve_radius",
    "tangent": "int(coalesce(curve_radius > 1000, true))",
    "moderate_curve": "int(coalesce(curve_radius BETWEEN 500 AND 1000, false))",
    "sharp_curve": "int(coalesce(curve_radius < 500, false))",
}
_OF_GRADES = {"grade": "grade", "level_grade": "int(grade < 3)", "steep_grade": "int(grade >= 6)"}
_MADE = {"crashes", "severe_crashes", *_INDICATORS, *_OF_CURVES, *_OF_GRADES}


def road_segments(roads: Roads, query: Query, regional: Mapping[str, DataFrame]) -> tuple[DataFrame, dict[str, Any]]:
    """The view, and tables that account for every crash and every join."""
    given = road_table("segments", roads.segments, query).distinct()
    segments = given.withColumnsRenamed({name: f"segments_{name}" for name in _MADE}).localCheckpoint()
    require_one_inventory(segments)
    crashes = _placed(road_table("crashes", roads.crashes, query), segments).localCheckpoint()
    funnel = _funnel(crashes)

    rows, made = _with_crashes(segments, crashes), dict(_INDICATORS)
    if roads.curves:
        rows = rows.join(_curves(segments, road_table("curves", roads.curves, query)), _KEY, "left")
        made |= _OF_CURVES
    if roads.grades:
        rows = rows.join(_grades(segments, road_table("grades", roads.grades, query)), _KEY, "left")
        made |= _OF_GRADES
    kept = [f"`{name}`" for name in rows.columns if name not in made]
    rows = rows.selectExpr(*kept, *(f"{sql} AS {name}" for name, sql in made.items())).localCheckpoint()

    coverage, joins = _coverage(rows), []
    for source, table in regional.items():
        joins += count_matches(rows, "segments", table, source)
        clashes = {name: f"{source}_{name}" for name in rows.columns if name != "region"}
        rows = with_regional(rows, [table.withColumnsRenamed(clashes)])
    return rows, {"crash_funnel": funnel, "segment_coverage": coverage, "segment_joins": joins}


def _placed(crashes: DataFrame, segments: DataFrame) -> DataFrame:
    """Each crash beside the last segment to start at or before it: one sort, and no crash can meet two.

    So a crash on a boundary belongs to the segment that starts there, or else to the one that ends there.
    """
    fate = " ".join(f"WHEN {test} THEN '{name}'" for name, test in _FATES.items())
    return crashes.sparkSession.sql(
        f"""
        WITH once AS (
          SELECT crash_id, route, milepost, severe, region, count(*) AS n FROM {{crashes}} GROUP BY ALL
        ), along AS (
          SELECT route, from_milepost AS milepost, struct(from_milepost, to_milepost) AS segment,
            NULL AS crash_id, NULL AS severe, NULL AS region, NULL AS n FROM {{segments}}
          UNION ALL SELECT route, milepost, NULL, crash_id, severe, region, n FROM once
        ), beside AS (
          SELECT * EXCEPT (segment), count(segment) OVER (PARTITION BY route) > 0 AS route_is_known,
            last(segment, true) OVER (
              PARTITION BY route ORDER BY milepost, n NULLS FIRST ROWS UNBOUNDED PRECEDING
            ) AS segment
          FROM along
        )
        SELECT crash_id, route, segment.from_milepost, severe, region, CASE {fate} END AS fate,
          n AS rows_read, if(crash_id IS NULL, n, 1) AS crashes
        FROM beside WHERE n IS NOT NULL
        """,
        crashes=crashes,
        segments=segments,
    )


def _funnel(crashes: DataFrame) -> list[dict[str, object]]:
    if (
        twice := crashes.groupBy("crash_id")
        .count()
        .where("count > 1 AND crash_id IS NOT NULL")
        .sort("crash_id")
        .first()
    ):
        raise InputError(
            f"study.roads.crashes: crash {twice.crash_id!r} has {twice['count']} rows that differ: "
            "give each crash one row, and an id that no other year uses"
        )
    counted = crashes.groupBy("fate").sum("rows_read", "crashes").collect()
    read, fates = sum(row[1] for row in counted), Counter({row[0]: row[2] for row in counted})
    if not read:
        raise InputError("study.roads.crashes gives no rows: check its WHERE")
    fates["repeated rows"] = read - fates.total()
    steps = {"rows read": read} | {fate: fates[fate] for fate in _FATES if fates[fate] or fate == _ASSIGNED}
    if not fates[_ASSIGNED] or fates["route has no segments"] > (1 - LEAST_MATCHED) * read:
        raise InputError(
            f"study.roads: few crashes meet a segment ({'; '.join(f'{step}: {n:,}' for step, n in steps.items())}). "
            "Spell `route` alike in both queries, and keep only the crashes on these roads"
        )
    return [{"step": step, "crashes": n} for step, n in steps.items()]


def _with_crashes(segments: DataFrame, crashes: DataFrame) -> DataFrame:
    """A segment without a region takes its crashes' commonest, or else that of the nearest segment on its route."""
    return segments.sparkSession.sql(
        f"""
        WITH counted AS (
          SELECT route, from_milepost, sum(crashes) AS crashes, sum(if(severe, crashes, 0)) AS severe_crashes
          FROM {{crashes}} WHERE fate = '{_ASSIGNED}' GROUP BY ALL
        ), votes AS (
          SELECT route, from_milepost, region, sum(crashes) AS votes
          FROM {{crashes}} WHERE fate = '{_ASSIGNED}' AND region IS NOT NULL GROUP BY ALL
        ), voted AS (
          SELECT route, from_milepost, min_by(region, struct(-votes, region)) AS commonest FROM votes GROUP BY ALL
        ), known AS (
          SELECT * EXCEPT (region, commonest), if(coalesce(region, commonest) IS NULL, NULL,
            struct(from_milepost, to_milepost, coalesce(region, commonest) AS region)) AS placed
          FROM {{segments}} LEFT JOIN counted USING (route, from_milepost) LEFT JOIN voted USING (route, from_milepost)
        ), flanked AS (
          SELECT *,
            last(placed, true) OVER (PARTITION BY route ORDER BY from_milepost ROWS UNBOUNDED PRECEDING) AS behind,
            last(placed, true) OVER (PARTITION BY route ORDER BY from_milepost DESC ROWS UNBOUNDED PRECEDING) AS ahead
          FROM known
        )
        SELECT * EXCEPT (crashes, severe_crashes, placed, behind, ahead),
          if(behind IS NULL OR round(ahead.from_milepost - to_milepost - from_milepost + behind.to_milepost, 6) < 0,
            ahead.region, behind.region) AS region,
          coalesce(crashes, 0) AS crashes, coalesce(severe_crashes, 0) AS severe_crashes
        FROM flanked
        """,
        segments=segments,
        crashes=crashes,
    )


def _curves(segments: DataFrame, curves: DataFrame) -> DataFrame:
    """A curve without an end counts where it starts."""
    return segments.sparkSession.sql(
        """
        SELECT s.route, s.from_milepost, count(*) AS curves, min(radius) AS curve_radius
        FROM {segments} s JOIN (
          SELECT DISTINCT route, milepost, to_milepost, abs(radius) AS radius FROM {curves} WHERE radius <> 0
        ) c ON c.route = s.route AND c.milepost < s.to_milepost
          AND (c.milepost >= s.from_milepost OR c.to_milepost > s.from_milepost)
        GROUP BY ALL
        """,
        segments=segments,
        curves=curves,
    )


def _grades(segments: DataFrame, grades: DataFrame) -> DataFrame:
    """The mean steepness along the segment, summed in whole numbers so that no order of rows moves it past a limit.

    A grade without an end lasts until the next one starts.
    """
    return segments.sparkSession.sql(
        """
        WITH starts AS (
          SELECT route, milepost, max(to_milepost) AS to_milepost, max(abs(grade)) AS grade
          FROM {grades} WHERE milepost IS NOT NULL GROUP BY ALL
        ), stretches AS (
          SELECT route, milepost, grade, least(
            to_milepost, lead(milepost) OVER (PARTITION BY route ORDER BY milepost), double('inf')
          ) AS until FROM starts
        ), shared AS (
          SELECT s.route, s.from_milepost, bigint(round(grade * 1e4)) AS grade,
            bigint(round((least(until, s.to_milepost) - greatest(milepost, s.from_milepost)) * 1e4)) AS span
          FROM {segments} s JOIN stretches g
            ON g.route = s.route AND milepost < s.to_milepost AND until > s.from_milepost AND grade IS NOT NULL
        )
        SELECT route, from_milepost, double(try_divide(sum(grade * span), sum(span))) / 1e4 AS grade
        FROM shared GROUP BY ALL
        """,
        segments=segments,
        grades=grades,
    )


def _coverage(rows: DataFrame) -> list[dict[str, object]]:
    known = {
        "a crash": "nullif(crashes, 0)",
        "a region": "region",
        "traffic": "ln_aadt",
        "a speed limit": "limit_50_up",
    }
    known |= {what: name for what, name in (("a curve", "curve_radius"), ("a grade", "grade")) if name in rows.columns}
    [(total, *counts)] = rows.selectExpr("count(*)", *(f"count({sql})" for sql in known.values())).collect()
    found = dict(zip(known, counts, strict=True))
    for what, key in (("a curve", "curves"), ("a grade", "grades")):
        if found.get(what) == 0:
            raise InputError(f"study.roads.{key}: none lies on a segment; spell `route` alike in both queries")
    return [{"segments": "all", "rows": total}, *({"segments": f"with {what}", "rows": n} for what, n in found.items())]
