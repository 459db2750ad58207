"""Which ratios a config's columns can fill."""

from collections.abc import Collection

from fleetrisk.config import Config
from fleetrisk.config.sources import Part, PingPart, TripPart
from fleetrisk.telematics.catalogue import FAMILIES, MEASURES, UNFAMILIAR, ratio_name


def known_ratios(config: Config, part: Part, columns: Collection[str], has_capacities: bool) -> set[str]:
    rules, levels = config.rules, {level for layer in config.sources.regions for level in layer.levels}
    if isinstance(part, TripPart):
        from fleetrisk.telematics.vendor import supported_ratios

        return supported_ratios(columns, part, rules, levels, has_capacities)
    assert isinstance(part, PingPart)
    weighed = "load" in columns and bool(has_capacities or rules.capacity_kg)
    by_road = rules.road_limits_kmh and "road_class" in columns
    lacking = {
        "load": not (weighed or "load_state" in columns),
        "overload": not (weighed or ("load_state" in columns and "overload" in part.load_states)),
        "speeding": not ("speed_limit" in columns or rules.speed_limit_kmh or by_road),
    }
    conditions = [
        condition
        for family in FAMILIES
        for condition in family.conditions
        if not lacking.get(family.name) and (family.name != "region" or condition.partition("_")[2] in levels)
    ]
    routes = {UNFAMILIAR} if "road_class" in columns and "county" in levels else set()
    return {ratio_name(condition, measure) for condition in conditions for measure in MEASURES} | routes
