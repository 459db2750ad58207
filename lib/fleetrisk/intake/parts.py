"""The settings with which a group of files is read as a source."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fleetrisk.config.columns import DAMAGES, SOURCE_COLUMNS, UNITS, Column
from fleetrisk.config.names import column_name
from fleetrisk.config.sources import ClaimPart, ClaimTerms, Part, PingPart, RegionalPart, TripPart, VehiclePart
from fleetrisk.intake import roles, speeds
from fleetrisk.intake.groups import SAMPLE_ROWS, Group
from fleetrisk.intake.maturity import NOTABLE_SHARE, immature_share
from fleetrisk.intake.patterns import common_ends, globs, sort_out, spread
from fleetrisk.intake.proposal import Block, Setting, listed, question, settled
from fleetrisk.intake.vocabulary import candidates
from fleetrisk.sources import Sighting, Survey
from fleetrisk.sources.labels import unit_in

_PARTS: dict[str, type[Part]] = {"pings": PingPart, "trips": TripPart, "vehicles": VehiclePart, "claims": ClaimPart}
_PARTS |= {"census": RegionalPart, "weather": RegionalPart, roles.TABLE: Part}
_SPELLING = ("encoding", "separator", "decimal", "day_first", "time_format", "timezone", "missing", "quoted")
_FILES_TRIED = 8
_CHOICES = {
    "speed": "km/h, mph, m/s or knots",
    "mass": "kg, tonnes or pounds",
    "distance": "km, m or miles",
    "duration": "s, ms, min or h",
}
_LIGHTEST_KG, _SLOWEST_IN_METRES = 100, 2000


def parts_of(group: Group, role: str) -> Iterator[Block]:
    """More than one where a glob cannot name the files, or their speeds differ in unit."""
    block: Block = {name: Setting(value) for name, value in group.reading.items()}
    columns: Block = {}
    if role != roles.TABLE:
        template = None if role not in ("pings", "trips") or roles.names_a_vehicle(group) else _template(group.names)
        if template:
            block["from_path"] = Setting(template, "no column names the vehicle, so each file's name does", True)
        columns = roles.columns_of(group, role, bool(template))
        if renamed := {ours: one for ours, one in columns.items() if one != Setting(one.value) or not _is(ours, one)}:
            block["columns"] = Setting(renamed, "ours: theirs")
    mapped = {ours: group.columns[one.value] for ours, one in columns.items() if isinstance(one.value, str)}
    units = {c.name: _unit(c, mapped[c.name]) for c in SOURCE_COLUMNS.get(role, ()) if c.name in mapped}
    block["units"] = Setting({name: unit for name, unit in units.items() if unit})

    # An open question of two columns must not hide the doubts that lie behind it.
    either = {ours: rank[0] for ours in columns for rank in candidates(ours, group.columns)[:1]}
    stand_ins = {ours: theirs for ours, theirs in either.items() if columns[ours].value is ...}

    def tried(name: str, **settings: Any) -> Survey:
        known = settled(block) | settings
        return group.survey(name, _PARTS[role], **known | {"columns": known.get("columns", {}) | stand_ins})

    block |= _spelling(group, tried)
    if "load_state" in mapped:
        block |= _load_states(mapped["load_state"])
    if role == "claims":
        seen = tried(group.names[0])
        is_whole = len(group.names) == 1 and seen.tally.rows < SAMPLE_ROWS and not seen.has_more_tables
        block |= _claim_terms(mapped, seen.sample, is_whole)
    if role == "trips":
        block |= _trip_terms(block["units"].value, tried(group.names[0]).sample)

    def speed_unit(name: str) -> str | None:
        as_written = settled(block)["units"] | {"speed": "km/h"}
        fitting = speeds.fitting_units(tried(name, units=as_written).sample)
        stated = unit_in(mapped["speed"].header, "speed")
        return None if fitting is None else stated if stated in fitting else next(iter(fitting), "")

    by_unit = sort_out(group.names, speed_unit) if role == "pings" and "speed" in mapped else {None: list(group.names)}
    for unit, names in by_unit.items():
        own = dict(block["units"].value)
        if unit is not None:
            own["speed"] = _speed(unit, mapped["speed"].header)
        if "speed_limit" in own and own["speed_limit"].value is ... and "speed" in settled(own):
            own["speed_limit"] = Setting(own["speed"].value, "as speed is", assumed=True)
        for pattern, matched in globs(group.folder, names).items():
            path = Setting(pattern, f"{len(matched):,} files" if len(matched) > 1 else "")
            part = {"path": path} | block | {"units": Setting(own)}
            yield {key: setting for key, setting in part.items() if setting.value != {}}


def _is(ours: str, setting: Setting) -> bool:
    return isinstance(setting.value, str) and column_name(setting.value) == ours


def _template(names: Sequence[str]) -> str | None:
    """Where the files' names differ, unless that looks like a date."""
    ends = [name.rpartition("/")[2] for name in names]
    if len(set(ends)) < 2 or any(re.search(r"(19|20)\d\d[-_]?[01]\d|[{}*]", name) for name in ends):
        return None
    start, end = common_ends(ends)
    return f"{start}{{vehicle_id}}{end}"


def _unit(ours: Column, theirs: Sighting) -> Setting | None:
    if ours.quantity not in UNITS:
        return None
    stated, usual = unit_in(theirs.header, ours.quantity), np.abs(roles.numbers_in(theirs))
    if ours.quantity == "duration" and theirs.samples and not len(usual):
        return Setting(stated or "s", "lengths such as 1:30:00 carry their own unit")
    typical = float(np.median(usual[usual > 0])) if usual.any() else 0
    if ours.quantity == "angle":
        micro = stated == "micro-degrees" or typical > 1000
        return Setting("micro-degrees", f"values are near {typical:,.0f}", not stated) if micro else None
    if stated:
        return Setting(stated, "as the header says")
    doubt = f"{_CHOICES[ours.quantity]}; the header names none, and a typical value is {typical:,.6g}"
    # Under our own name, a column is likely to be in our own unit too.
    if ours.quantity == "mass" and theirs.name == ours.name and typical >= _LIGHTEST_KG:
        return Setting("kg", doubt, assumed=True)
    return question(doubt)


def _speed(shown: str, header: str) -> Setting:
    stated = unit_in(header, "speed")
    if not shown or stated not in (None, shown):
        return question(f"the positions show {shown or 'none of ' + _CHOICES['speed']}; null under `columns` drops it")
    if not stated and shown in ("mph", "knots"):
        return Setting(shown, "it fits the positions best, but they hardly tell mph from knots", assumed=True)
    return Setting(shown, "it fits the distance between positions")


def _spelling(group: Group, tried: Callable[..., Survey]) -> Block:
    """What the reader cannot tell from a file. One file may settle the order of day and month for the others."""
    names = spread(group.names, _FILES_TRIED)
    doubts = {one.setting: one.text for name in names for one in tried(name).problems if one.setting in _SPELLING}
    block = {setting: question(text) for setting, text in doubts.items()}
    if "encoding" in doubts:
        block["encoding"] = question("it is not UTF-8: perhaps cp1252, gbk or utf-16. `init --encoding` reads it so")
    if "day_first" in doubts:
        refused = {
            first: sum(tried(n, day_first=first).tally.refused.total() for n in names) for first in (True, False)
        }
        if refused[True] != refused[False]:
            block["day_first"] = Setting(refused[True] < refused[False], "the other order makes impossible dates")
    return block


def _load_states(column: Sighting) -> Block:
    words = sorted({column_name(str(word)) for word in column.values.drop_null().unique().to_pylist()} - {""})
    if set(words) <= {word for known in PingPart(path="").load_states.values() for word in known}:
        return {}
    for no, yes in (("0", "1"), ("false", "true"), ("no", "yes"), ("n", "y")):
        if set(words) <= {no, yes}:
            return {"load_states": Setting({"empty": Setting([no]), "loaded": Setting([yes], "the load is on", True)})}
    states = {state: question(f"in brackets, its words among {listed(words)}") for state in ("empty", "loaded", "full")}
    return {"load_states": Setting(states)}


def _trip_terms(units: Block, sample: pa.Table) -> Block:
    if not len(trips := sample.to_pandas()):
        return {}
    hours = (trips["end_time"] - trips["start_time"]).dt.total_seconds() / 3600
    if units["distance"].value is ... and (pace := (trips["distance"] / hours).median()) > _SLOWEST_IN_METRES:
        units = units | {"distance": Setting("m", f"a typical trip covers {pace:,.0f} an hour")}
    times = Setting("elapsed", "or driving, if no trip holds a rest; or booking, if the times are a booking's", True)
    if hours.median() > 24:
        times = Setting("booking", f"a typical row spans {hours.median():.0f} hours, which is not all driving", True)
    return {"units": Setting(units), "times": times}


def _claim_terms(mapped: dict[str, Sighting], sample: pa.Table, is_whole: bool) -> Block:
    money, terms = [name for name in ("amount", *DAMAGES) if name in mapped], ClaimTerms()
    block: Block = {}
    if len(currencies := {unit_in(mapped[name].header, "money") for name in money} - {None}) == 1:
        block["currency"] = Setting(currencies.pop())
    claims, sizes = sample.to_pandas(), ""
    if money and len(claims):
        totals = claims["amount"] if "amount" in claims else claims[money].sum(axis=1)
        sizes = f"; half of the claims are under {totals.median():,.0f}, and 90% under {totals.quantile(0.9):,.0f}"
    block["minor_below"] = Setting(round(terms.minor_below), f"the default, which suits yuan{sizes}", assumed=True)
    block["major_above"] = Setting(round(terms.major_above))
    if is_whole and (share := immature_share([sample], terms)) > NOTABLE_SHARE:
        note = f"{share:.0%} of the claims are of the last {terms.immature_days} days, which a study leaves out as "
        note += "immature by default. 0 keeps all, if their amounts are final"
        block["immature_days"] = question(note) if share == 1 else Setting(terms.immature_days, note, assumed=True)
    if "claim_id" in claims and claims["claim_id"].duplicated().any():
        if claims.drop_duplicates()["claim_id"].is_unique:
            block["repeats"] = Setting("duplicates", "rows that share a claim_id are identical")
        else:
            block["repeats"] = question("rows share a claim_id: transactions are summed; of snapshots the latest holds")
    return block
