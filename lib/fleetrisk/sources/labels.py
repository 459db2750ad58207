"""What a header says of its column's unit or time zone, which a default must not overrule."""

import re
from collections.abc import Mapping
from datetime import date, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from fleetrisk.config.columns import UNITS, Column
from fleetrisk.config.names import column_name
from fleetrisk.config.sources import Part
from fleetrisk.sources.faults import Undecided

UNIT_WORDS = {
    "speed": {"km/h": "km_?p?_?hr?|kph|km_per_hour", "mph": "mph|mi_h", "m/s": "m_?p?_?s", "knots": "knots|kn|kts?"},
    "mass": {"kg": "kgs?|kilograms", "tonnes": "t|tonnes?", "pounds": "lbs?|pounds"},
    "distance": {"km": "kms?|kilomet(re|er)s", "m": "m|met(re|er)s", "miles": "mi|miles"},
    "duration": {"s": "s|secs?|seconds", "ms": "ms", "min": "mins?|minutes", "h": "h|hrs?|hours"},
    "angle": {"degrees": "deg(rees)?", "micro-degrees": "e_?6|micro_?degrees"},
    "money": {code: code.lower() for code in ("USD", "EUR", "GBP", "CNY", "RMB", "CAD", "AUD", "INR", "JPY", "CHF")},
}  # fmt: skip
_OFFSET = re.compile(r"(?:UTC|GMT) ?([-+\N{MINUS SIGN}]) ?(\d\d?)(?::?(\d\d))?", re.I)
_UTC = re.compile(r"(^|_|time|date|stamp)(utc|gmt)($|_|time|date)")


@lru_cache(maxsize=1 << 14)
def words_of(header: str) -> str:
    return column_name(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header))


def unit_in(header: str, quantity: str) -> str | None:
    units = UNIT_WORDS[quantity].items()
    return next((unit for unit, pattern in units if re.search(f"(^|_)({pattern})$", words_of(header))), None)


def require_units(headers: Mapping[Column, str], part: Part) -> None:
    """A column with no declared unit is in the default one, unless its header or a like column says otherwise."""
    for column, header in headers.items():
        if column.quantity not in UNITS or column.name in part.units:
            continue
        scales = UNITS[column.quantity]
        if unit := unit_in(header, column.quantity):
            sign = f"column {header!r} names its unit"
        elif like := [one.name for one in headers if one.quantity == column.quantity and part.scale(one) != 1]:
            unit = part.units[like[0]].lower()
            sign = f"{like[0]} is in {unit}, but column {header!r} would be read in {next(iter(scales))}"
        if unit and scales[unit] != 1:
            message = f"{sign}: set `units: {{{column.name}: {unit}}}`, or the unit that it has"
            raise Undecided(message, "units", (unit,), header, example=column.name)


def zone_of(header: str, fleet_zone: str | None) -> str:
    """For times that carry no offset, in a source that names no zone. With no `fleet_zone`, the fleet spans several."""
    if found := _OFFSET.search(header):
        offset = timedelta(hours=int(found[2]), minutes=int(found[3] or 0)) * (1 if found[1] == "+" else -1)
        if not offset:
            return "UTC"
        # Such a label is also put on zones that have summer time, so it serves only to confirm the fleet's.
        seasons = (datetime(date.today().year, month, 1) for month in (1, 7))
        if fleet_zone and set(map(ZoneInfo(fleet_zone).utcoffset, seasons)) == {offset}:
            return fleet_zone
        doubt = f"the header says {found[0]}, which does not hold for all of the fleet all year"
    elif _UTC.search(words_of(header)):
        return "UTC"
    elif fleet_zone:
        return fleet_zone
    else:
        doubt = "the vehicles have several time zones"
    raise Undecided(
        f"{doubt}, and these times carry no offset: "
        "set `timezone` in this source to the zone in which they are written",
        "timezone",
    )
