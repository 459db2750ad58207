"""The tables that `study.roads` names, typed and checked."""

from collections.abc import Callable

from pyspark.sql import DataFrame

from fleetrisk.config.base import nearest
from fleetrisk.errors import InputError

Query = Callable[[str, str], DataFrame]
"""Runs the SQL of the config key that it is given first."""

# Rounded, so that 0.1 + 0.2 lands on a segment's start and not beside it.
_MILEPOST = "round(nanvl(double({}), NULL), 6)"
_TEXT, _NUMBER = "nullif(trim(string({})), '')", "nanvl(double({}), NULL)"
_REQUIRED = {
    "segments": {"route": _TEXT, "from_milepost": _MILEPOST, "to_milepost": _MILEPOST},
    "crashes": {"route": _TEXT, "milepost": _MILEPOST, "severe": "boolean({})"},
    "curves": {"route": _TEXT, "milepost": _MILEPOST, "radius": _NUMBER},
    "grades": {"route": _TEXT, "milepost": _MILEPOST, "grade": _NUMBER},
}
_OPTIONAL = {
    "segments": {"region": _TEXT, "aadt": _NUMBER, "speed_limit": _NUMBER},
    "crashes": {"crash_id": _TEXT, "region": _TEXT},
    "curves": {"to_milepost": _MILEPOST},
    "grades": {"to_milepost": _MILEPOST},
}


def road_table(name: str, sql: str, query: Query) -> DataFrame:
    """An optional column that is not given is null. Segments keep their other columns."""
    key = f"study.roads.{name}"
    rows = query(key, sql)
    if absent := [column for column in _REQUIRED[name] if column not in rows.columns]:
        raise InputError(f"{key} gives no column {absent[0]!r}: name one with AS; {nearest(absent[0], rows.columns)}")
    ours = _REQUIRED[name] | _OPTIONAL[name]
    others = [f"`{column}`" for column in rows.columns if column not in ours and name == "segments"]
    typed = [
        f"{cast.format(column if column in rows.columns else 'NULL')} AS {column}" for column, cast in ours.items()
    ]
    return rows.selectExpr(*typed, *others)


def require_one_inventory(segments: DataFrame) -> None:
    """Overlapping segments would share a crash."""
    fault = segments.selectExpr(
        "route",
        "from_milepost",
        "to_milepost",
        "coalesce(route IS NULL OR to_milepost <= from_milepost, true) AS unplaced",
        "lead(from_milepost) OVER (PARTITION BY route ORDER BY from_milepost, to_milepost) AS next",
    )
    if odd := fault.where("unplaced OR next < to_milepost").orderBy("route", "from_milepost").first():
        where = (
            f"study.roads.segments: the segment of route {odd.route!r} from {odd.from_milepost} to {odd.to_milepost}"
        )
        if odd.unplaced:
            raise InputError(f"{where} lacks a route or a length: leave such rows out with WHERE")
        raise InputError(
            f"{where} overlaps the one from {odd.next}: give one fixed set of segments, such as one year's, "
            "and a route of its own to each carriageway"
        )
