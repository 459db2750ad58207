"""Forgetting ping files whose neighbours have expired, so that their days cannot be redone.

Where the files all but alone fill some hours, as in a daily feed, the trips that start in those hours go. Their pings
stay counted in `vehicle_days` until a build redoes those days, and a row of `files` says how many they are.
"""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Self

from fleetrisk.config.rules import Rules
from fleetrisk.lake.inventory import Changes, Record, days_in_file_alone
from fleetrisk.telematics.hours import NEARLY_ALL
from fleetrisk.telematics.reach import Scope
from fleetrisk.telematics.records import limits_of

FORGOTTEN = "forgotten pings"
"""The `source` of such a row."""
_MOST_FOREIGN_SHARE = 0.05


@dataclass(frozen=True)
class Cut:
    records: list[Record]
    hours: list[int]
    """Since 1970."""

    @classmethod
    def split_from(cls, changes: Changes, rules: Rules) -> tuple[Changes, Self | None]:
        """Takes out of the changes those forgotten files that can only be cut."""
        ids, needed = {file.id for file in changes.new}, set().union(*map(days_in_file_alone, changes.expired))
        stuck = [
            record
            for record in (changes.withdrawn if needed else ())
            if record["file_id"] not in ids and not record.get("of_table")
            if not needed.isdisjoint(Scope.around(days_in_file_alone(record), (), limits_of(rules)).read or ())
        ]
        others = changes.standing + [record for record in changes.withdrawn if record["file_id"] in ids]
        if not stuck or not (hours := _own_hours(stuck, others)):
            return changes, None
        taken = {record["file_id"] for record in stuck}
        rest = [record for record in changes.withdrawn if record["file_id"] not in taken]
        return replace(changes, withdrawn=rest), cls(stuck, hours)

    @property
    def days(self) -> tuple[int, ...]:
        return tuple(sorted({hour // 24 for hour in self.hours}))

    @property
    def condition(self) -> str:
        """For the trips that go. The bounds let files be skipped."""
        edges = [*self.hours, self.hours[-1] + 1]
        *hours, end = (f"TIMESTAMP'{datetime.fromtimestamp(hour * 3600, UTC):%F %T}'" for hour in edges)
        among = f"date_trunc('hour', start_time) IN ({', '.join(hours)})"
        return f"start_time >= {hours[0]} AND start_time < {end} AND {among}"

    def applied_to(self, files: Sequence[Record]) -> list[Record]:
        ids, gone = {record["file_id"] for record in self.records}, {"source": FORGOTTEN, "refused": "{}"}
        return [_remainder(file | gone, ()) if file["file_id"] in ids else file for file in files]


def still_counted(files: Sequence[Record], rewritten: Iterable[int] | None) -> list[Record]:
    """The rows of `files`, once these days, or all, have been redone without the forgotten pings."""
    redone = None if rewritten is None else set(rewritten)
    left = [_remainder(file, redone) for file in files if file["source"] == FORGOTTEN and redone is not None]
    return [file for file in files if file["source"] != FORGOTTEN] + [file for file in left if file["rows"]]


def _remainder(record: Record, redone: Iterable[int]) -> Record:
    days = _counts([record], "days")
    days = Counter({day: days[day] for day in days.keys() - redone})
    return record | {"rows": days.total(), "days": sorted(days), "counts": json.dumps({"days": days})}


def _own_hours(forgotten: Sequence[Record], others: Sequence[Record]) -> list[int]:
    """None unless they hold nearly all of the forgotten pings, and few others."""
    own = _counts(forgotten, "hours")
    days = {hour // 24 for hour in own}
    near = [record for record in others if not days.isdisjoint(record["days"])]
    if not all(record.get("counts") for record in (*forgotten, *near)):
        return []
    foreign, foreign_days = _counts(near, "hours"), _counts(near, "days")
    hours = sorted(hour for hour in own if own[hour] > foreign[hour])
    days = {hour // 24 for hour in hours}
    of_unknown_hour = sum(foreign_days[day] - sum(foreign[24 * day + hour] for hour in range(24)) for day in days)
    taken = sum(own[hour] for hour in hours)
    chosen = set(hours)
    is_whole = all(
        sum(pings for hour, pings in _counts([record], "hours").items() if hour in chosen)
        >= NEARLY_ALL * _counts([record], "days").total()
        for record in forgotten
    )
    is_alone = of_unknown_hour + sum(foreign[hour] for hour in hours) <= _MOST_FOREIGN_SHARE * taken
    return hours if is_whole and is_alone else []


def _counts(records: Iterable[Record], unit: str) -> Counter[int]:
    counts: Counter[int] = Counter()
    for record in records:
        counts.update({int(at): pings for at, pings in json.loads(record.get("counts") or "{}").get(unit, {}).items()})
    return counts
