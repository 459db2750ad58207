"""The `regions` source: which files hold boundaries, and which property names each level."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from fleetrisk.config.names import column_name
from fleetrisk.config.places import locate
from fleetrisk.errors import InputError
from fleetrisk.intake.patterns import globs
from fleetrisk.intake.proposal import Block, Setting, listed, question
from fleetrisk.sources.formats import file_errors, open_bytes

_HEAD_BYTES = 4096
_PROPERTIES = {
    "province": ("province|state(fp\\d*)?", "(province|state)_?(code|id|name)|name_1"),
    "city": ("city|prefecture", "(city|prefecture)_?(code|id|name)"),
    "county": ("geo_?id\\d*|fips", "county(fp\\d*)?", "(county|district)_?(code|id|name)?|name_2"),
}


def is_geojson(folder: Path, name: str) -> bool:
    if re.search(r"\.(geo)?json(\.\w+)?$", name, re.I):
        with suppress(InputError), file_errors(name), open_bytes(locate(folder, name)) as stream:
            return bool(re.search(rb'"(FeatureCollection|features)"', stream.read(_HEAD_BYTES)))
    return False


def region_parts(folder: Path, names: Sequence[str]) -> Iterator[Block]:
    """The files of a folder that have the same properties are taken for one layer."""
    layers: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for name in names:
        layers.setdefault((name.rpartition("/")[0], _properties(folder, name)), []).append(name)
    for (_, properties), files in layers.items():
        levels = {level: found for level in _PROPERTIES if (found := _naming(level, properties))}
        unknown = f"one of {listed(properties)}. Write province or city for county, if that is what the areas are"
        for pattern in globs(folder, files):
            given = {level: Setting(name) for level, name in levels.items()} or {"county": question(unknown)}
            yield {"path": Setting(pattern), "levels": Setting(given, "level: property")}


def _naming(level: str, properties: Sequence[str]) -> str | None:
    found = (name for pattern in _PROPERTIES[level] for name in properties if re.fullmatch(pattern, column_name(name)))
    return next(found, None)


def _properties(folder: Path, name: str) -> tuple[str, ...]:
    with file_errors(name), open_bytes(locate(folder, name)) as stream:
        try:
            area: dict[str, Any] = json.load(stream)["features"][0]
            return tuple(dict.fromkeys([*(area.get("properties") or {}), *(["id"] if "id" in area else [])]))
        except KeyError, IndexError, TypeError, AttributeError:
            raise InputError("it is not a GeoJSON FeatureCollection with an area in it") from None
