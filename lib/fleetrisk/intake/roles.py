"""Which source a group of files is, and which of its columns is which."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fleetrisk.config.columns import DAMAGES, SOURCE_COLUMNS
from fleetrisk.intake.groups import Group
from fleetrisk.intake.proposal import Block, Setting, listed, question
from fleetrisk.intake.vocabulary import candidates
from fleetrisk.sources import Sighting
from fleetrisk.sources.convert import NUMBERS
from fleetrisk.sources.numbers import Numbers

TABLE = "table"
_ROAD_LATITUDES = (-56, 72)
_FEWEST_PINGS_EACH = 5
_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?", re.I)
_OF_POSITIONS = r"^\s*-?\d{1,3}[.,]\d{3,}\s*$"


def role_of(group: Group) -> str:
    def has(*ours: str) -> bool:
        return all(candidates(name, group.columns) for name in ours)

    def is_called(pattern: str) -> bool:
        return bool(re.search(pattern, f"{PurePosixPath(group.names[0]).parent.name} {group.title}", re.I))

    money = any(has(name) for name in ("amount", *DAMAGES))
    if has("start_time", "end_time", "distance"):
        return "trips"
    if money and (has("vehicle_id", "date") or (has("vehicle_id") and is_called("claim|loss"))):
        return "claims"
    if has("crash") or has("severity"):
        return TABLE
    if has("lat", "lon") and (has("time") or any(column.kind == "time" for column in group.columns.values())):
        return "pings"
    attributes = [column.name for column in SOURCE_COLUMNS["vehicles"][1:]]
    if has("vehicle_id") and (any(map(has, attributes)) or is_called("vehicle|fleet")):
        return "vehicles"
    if len(_positions(group)) == 2 and _times(group):
        return "pings"
    if has("region"):
        keys = group.columns[candidates("region", group.columns)[0][0]].values
        if len(keys.unique()) == len(keys):
            return "weather" if is_called("weather|climate") else "census"
    return TABLE


def columns_of(group: Group, role: str, vehicle_in_path: bool) -> Block:
    """Every column of ours that the files seem to have, and a question for each required one that they do not."""
    declared = [column for column in SOURCE_COLUMNS[role] if not (vehicle_in_path and column.name == "vehicle_id")]
    free, found = dict(group.columns), {}
    for column in declared:
        if not (ranks := candidates(column.name, free)):
            continue
        best, *others = (header for rank in ranks for header in rank)
        if column.kind == "time" and (pieces := _date_and_clock(column.name, group)):
            found[column.name] = Setting(pieces)
        elif column.kind == "number" and not column.required and _holds_words(free[best]):
            found |= {column.name: Setting(None, "it holds words")} if free[best].name == column.name else {}
        elif len(ranks[0]) > 1:
            found[column.name] = question(f"one of {listed(ranks[0])}" + ("" if column.required else "; or null"))
        elif column.name == "vehicle_id" and re.search("driver|pol", best, re.I):
            found[column.name] = Setting(free.pop(best).header, "no column names the vehicle itself", assumed=True)
        else:
            found[column.name] = Setting(best, f"or {listed(others)}" if others else "", assumed=bool(others))
            if column.quantity != "angle":  # one cell may hold both of a position's
                del free[best]
    if role == "pings":
        found = _by_values(group, free) | found
    if role == "claims" and "amount" not in found:
        recorded = set(DAMAGES) & set(found)
        absent = {name: Setting(None, "no column seems to hold it", assumed=True) for name in DAMAGES}
        found = absent | found if recorded else found | {"amount": question(f"one of {listed(free)}")}
    for column in declared:
        if column.required and column.name not in found:
            found[column.name] = question(f"one of {listed(map(_described, free.values()))}")
    return {column.name: found[column.name] for column in declared if column.name in found}


def names_a_vehicle(group: Group) -> bool:
    return bool(candidates("vehicle_id", group.columns) or (group.seen.headerless and _keys(group.columns.values())))


def numbers_in(column: Sighting) -> NDArray[np.float64]:
    if pa.types.is_temporal(column.values.type):
        return np.zeros(0)
    reader = Numbers("," if any(re.search(r",(\d\d?|\d{4,})$", text) for text in column.samples) else ".", False, ())
    return reader.convert(column.values).drop_null().to_numpy()


def _holds_words(column: Sighting) -> bool:
    return len(column.samples) > 1 and all(re.search(r"[^\W\d_]{4}", text) for text in column.samples)


def _described(column: Sighting) -> str:
    return (
        f"{column.header} ({column.samples[0]})"
        if column.samples and column.name.startswith("column_")
        else column.header
    )


def _date_and_clock(ours: str, group: Group) -> list[str] | None:
    def is_clock(header: str) -> bool:
        return bool(group.columns[header].samples) and all(map(_OF_DAY.fullmatch, group.columns[header].samples))

    named = [header for rank in candidates(ours, group.columns) for header in rank]
    clocks = list(filter(is_clock, named))
    dates = [header for header in named if header not in clocks] or [
        header for rank in candidates("date", group.columns) for header in rank
    ]
    return [dates[0], clocks[0]] if len(clocks) == len(dates) == 1 else None


def _by_values(group: Group, free: dict[str, Sighting]) -> Block:
    """For headers that we do not know, and files that have none."""
    found = {}
    if len(times := _times(group)) == 1:
        found["time"] = times[0]
    if len(pair := _positions(group)) == 2:
        low, high = _ROAD_LATITUDES
        possible = [column for column in pair if low <= np.median(numbers_in(column)) <= high]
        if len(possible) == 1:
            found |= {"lat": possible[0], "lon": pair[pair[0] is possible[0]]}
    if group.seen.headerless and len(keys := _keys(free.values())) == 1:
        found["vehicle_id"] = keys[0]
    return {ours: Setting(column.header, "judged by its values", assumed=True) for ours, column in found.items()}


def _times(group: Group) -> list[Sighting]:
    def is_unix_time(column: Sighting) -> bool:
        return bool(column.samples) and all(re.fullmatch(r"[12]\d{9}(\d{3})?", text) for text in column.samples)

    return [column for column in group.columns.values() if column.kind == "time" or is_unix_time(column)]


def _positions(group: Group) -> list[Sighting]:
    def has_many_decimals(column: Sighting) -> bool:
        return (pc.mean(pc.match_substring_regex(column.values.cast(pa.string()), _OF_POSITIONS)).as_py() or 0) > 0.8

    return [column for column in group.columns.values() if column.kind in NUMBERS and has_many_decimals(column)]


def _keys(columns: Collection[Sighting]) -> list[Sighting]:
    """Short words that repeat. Numbers that do may as well be speeds or flags."""
    return [
        column
        for column in columns
        if column.kind == "id"
        and all(text.count(" ") <= 1 for text in column.samples)
        and _FEWEST_PINGS_EACH * len(column.values.unique()) <= len(column.values)
    ]
