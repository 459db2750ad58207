"""The driving conditions. The kernel's layout, the `trips` schema, the ratios and the docs table follow from here."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Family:
    """Conditions that are known, or unknown, together."""

    name: str
    conditions: dict[str, str]
    """Each condition with its meaning under the default rules."""
    needs: str
    """The input without which the family's ratios are null."""

    @property
    def partition(self) -> bool:
        """Whether all known driving falls in exactly one condition, so that the ratios of a measure sum to 1."""
        return len(self.conditions) > 1


FAMILIES = (
    Family(
        "load",
        {
            "empty": "load up to 5% of capacity",
            "loaded": "load between 5% and 90% of capacity",
            "full_load": "load from 90% of capacity",
        },
        "pings with `load` and a capacity, or with `load_state`",
    ),
    Family(
        "distance",
        {
            "short_distance": "trips under 200 km",
            "medium_distance": "trips from 200 to 500 km",
            "long_distance": "trips over 500 km",
        },
        "pings",
    ),
    Family(
        "region",
        {
            "inter_province": "trips that end in another province",
            "inter_city": "trips that end in another city of the province",
            "inter_county": "trips that end in another county, with no higher level crossed",
            "intra_county": "trips that end in the county where they start",
        },
        "`regions` with that level",
    ),
    Family(
        "clock",
        {
            "late_night": "00:00 to 05:00 local time",
            "morning": "05:00 to 08:00",
            "daytime": "08:00 to 17:00",
            "dusk": "17:00 to 19:00",
            "early_night": "19:00 to 24:00",
        },
        "pings",
    ),
    Family("fatigue", {"fatigue": "driving beyond 4 hours of it since a rest of 20 minutes"}, "pings"),
    Family(
        "speeding",
        {"speeding": "speed above the limit"},
        "pings with `speed_limit`, or `rules.road_limits_kmh` or `rules.speed_limit_kmh`",
    ),
    Family(
        "overload",
        {"overload": "load over 100% of capacity"},
        "pings with `load` and a capacity, or `overload` among the `load_states`",
    ),
)

CONDITIONS = tuple(condition for family in FAMILIES for condition in family.conditions)

MEASURES = {"mileage": "m", "duration": "ms", "count": "count"}
"""Each kind of ratio, with the suffix of the trip column that it sums."""

UNFAMILIAR = "unfamiliar_road_coefficient"


def ratio_name(condition: str, measure: str) -> str:
    return f"{condition}_{measure}_ratio"


NEEDS = {
    ratio_name(condition, measure): family.needs
    for family in FAMILIES
    for condition in family.conditions
    for measure in MEASURES
} | {UNFAMILIAR: "pings with a highway `road_class`, and `regions` with a county level"}

_OF_VENDORS = {
    "load": "trips with `load` and a capacity, or with `load_state`",
    "distance": "trips",
    "region": "trips with the positions of their ends and `regions`, or with their ends' names at that level",
    "clock": "trips whose times are those of driving",
    "fatigue": "trips with `times: driving`",
    "speeding": "trips with `speeding_distance` or `speeding_time`; `max_speed` and `rules.speed_limit_kmh` give the "
    "count alone",
    "overload": "trips with `load` and a capacity, or `overload` among the `load_states`",
}
VENDOR_NEEDS = {
    ratio_name(condition, measure): _OF_VENDORS[family.name] + (", and their driving time" if unit == "ms" else "")
    for family in FAMILIES
    for condition in family.conditions
    for measure, unit in MEASURES.items()
} | {UNFAMILIAR: "trips with `highway_distance`, and the counties of their ends"}

RATIOS = tuple(NEEDS)


def null_ratios(known: Collection[str], needs: Mapping[str, str]) -> list[dict[str, str]]:
    """The other ratios, by the input that they need. A condition stands for all three of its ratios."""
    lacking: dict[str, list[str]] = {}
    for condition in CONDITIONS:
        absent = [name for measure in MEASURES if (name := ratio_name(condition, measure)) not in known]
        for name in [condition] if len(absent) == len(MEASURES) else absent:
            lacking.setdefault(needs.get(name) or needs[absent[0]], []).append(name)
    if UNFAMILIAR not in known:
        lacking[needs[UNFAMILIAR]] = [UNFAMILIAR]
    return [{"ratios": ", ".join(names), "needs": need} for need, names in lacking.items()]


FEED_MEASURES = ("ping_interval_s", "unobserved_share")
"""What tells of the receiver rather than the driving."""
