"""Whether the samples agree with each other and with the study: keys, joins, boundaries and levels."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from fleetrisk.config import Config
from fleetrisk.config.base import known_zone, nearest
from fleetrisk.config.columns import LEAST_MATCHED, REGIONAL_SOURCES
from fleetrisk.config.study import Study
from fleetrisk.errors import InputError
from fleetrisk.intake.maturity import NOTABLE_SHARE, immature_share
from fleetrisk.intake.proposal import listed
from fleetrisk.intake.samples import Findings, Sampled, as_batch
from fleetrisk.sources import Batch
from fleetrisk.telematics.cross_checks import require_like_masses, require_positions_in_order
from fleetrisk.telematics.regions import find_layers, load_layer, locate

Samples = Mapping[str, Sequence[Sampled]]
_POSITIONS_LOCATED = 200


def values_of(parts: Sequence[Sampled], column: str) -> list[Any]:
    tables = [part.rows for part in parts]
    return [value for rows in tables if column in rows.column_names for value in rows[column].drop_null().to_pylist()]


def zones_of(samples: Samples, findings: Findings) -> set[str]:
    try:
        return {known_zone(zone) for zone in sorted(set(values_of(samples.get("vehicles", ()), "timezone")))}
    except ValueError as error:
        findings.problems.append(f"sources.vehicles: {error}")
        return set()


def check_keys(config: Config, samples: Samples, findings: Findings) -> None:
    findings.problems += [
        f"sources.{source}: {parts[0].files[0].name} holds no rows; did its export fail?"
        for source, parts in samples.items()
        if parts and source != config.sources.feed and all(part.is_whole and not len(part.rows) for part in parts)
    ]
    ids = Counter(values_of(samples.get("claims", ()), "claim_id"))
    if ids and not config.sources.claim_terms().repeats and (most := ids.most_common(1)[0])[1] > 1:
        findings.problems.append(
            f"sources.claims: claim_id {most[0]!r} has {most[1]} rows: set `repeats` to transactions, snapshots or "
            "duplicates"
        )
    for part in samples.get("vehicles", ()):
        if "vehicle_id" in (rows := part.rows.to_pandas().drop_duplicates()):
            key = [name for name in ("vehicle_id", "cover_start") if name in rows]
            findings.problems += [
                f"sources.vehicles: vehicle_id {vehicle!r} has several rows: give each vehicle one row, or one for "
                "each `cover_start`"
                for vehicle in rows["vehicle_id"][rows.duplicated(key)][:1]
            ]


def check_joins(config: Config, samples: Samples, findings: Findings) -> None:
    feed = config.sources.feed
    links = [("claims", feed), ("claims", "vehicles"), (feed, "vehicles"), *(("vehicles", r) for r in REGIONAL_SOURCES)]
    for left, right in (link for link in links if all(map(samples.get, link))):
        column = "region" if right in REGIONAL_SOURCES else "vehicle_id"
        ours, theirs = (
            {_key(column, value) for value in set(values_of(samples[side], column))} for side in (left, right)
        )
        is_whole = all(part.is_whole for side in (left, right) for part in samples[side])
        matched, least = len(ours & theirs), LEAST_MATCHED * min(len(ours), len(theirs))
        if column == "region" and not ours and all(part.is_whole for part in samples[left]):
            findings.problems.append(f"sources.{right} joins on the vehicles' `region`, and they have none")
        elif matched < least and (is_whole or not matched):
            (findings.problems if is_whole else findings.cautions).append(
                f"{matched:,} of the {len(ours):,} values of {column} {'' if is_whole else 'sampled '}in {left} are in "
                f"{right}: {left} has {min(ours - theirs)!r}, {right} has {min(theirs - ours)!r}. "
                f"Check `columns: {{{column}: ...}}` in both."
            )


def _key(column: str, value: object) -> str:
    return re.sub(r"^(?:\d+us)?0*(\d+)$", r"\1", str(value).lower()) if column == "region" else str(value)


def _driving(config: Config, samples: Samples) -> list[Batch]:
    parts = samples.get(config.sources.feed, ())
    surveyed = (pair for part in parts for pair in zip(part.chosen, part.surveys, strict=True))
    return [as_batch(file, seen) for file, seen in surveyed if len(seen.sample)]


def check_masses(config: Config, samples: Samples) -> None:
    rows = [row for part in samples.get("vehicles", ()) for row in part.rows.to_pylist()]
    capacities = {row["vehicle_id"]: row["capacity"] for row in rows if row.get("capacity")}
    require_like_masses(_driving(config, samples), config.sources.vehicles, lambda _vehicles: capacities)


def check_regions(config: Config, samples: Samples, findings: Findings) -> dict[str, int]:
    """Returns the number of names at each level."""
    layers = find_layers(config.folder, config.sources.regions)
    counts: Counter[str] = Counter()
    for layer in layers:
        counts.update({level: len(names.drop_null().unique()) for level, names in load_layer(layer)[1].items()})
    require_positions_in_order(_driving(config, samples), layers)
    for part in samples.get(config.sources.feed, ()) if layers else ():
        axes = [name for name in ("lat", "lon", "start_lat", "start_lon") if name in part.rows.column_names]
        if len(axes) == 2 and len(fixes := part.rows.select(axes).drop_null()):
            lat, lon = (axis.to_numpy()[:: len(fixes) // _POSITIONS_LOCATED + 1] for axis in fixes.columns)
            outside = min(names.null_count for names in locate(layers, lat, lon, config.rules.region_snap_km).values())
            if outside > len(lat) / 2:
                findings.cautions.append(
                    f"{outside / len(lat):.0%} of the positions sampled in {part.part.path} lie outside the "
                    "boundaries, where the ratios by region are unknown."
                )
    return dict(counts)


def check_study(config: Config, study: Study, samples: Samples, findings: Findings) -> None:
    if not study.query:
        if not config.sources.claims:
            findings.cautions.append("The study has no query, so it needs a lake that was built with sources.claims.")
        elif all(part.is_whole for part in samples["claims"]):
            terms = config.sources.claim_terms()
            if (share := immature_share([part.rows for part in samples["claims"]], terms)) > NOTABLE_SHARE:
                (findings.problems if share == 1 else findings.cautions).append(
                    f"{share:.0%} of the claims are of the last {terms.immature_days} days, and the study leaves them "
                    "out as immature: lower sources.claims.immature_days if their amounts are final."
                )
        return
    whole_table = re.fullmatch(r"\s*SELECT\s+\*\s+FROM\s+`?(\w+)`?\s*;?\s*", study.query, re.I)
    if not whole_table or (name := whole_table[1].lower()) not in config.sources.study_tables:
        findings.cautions.append("Not checked: study.query, which only Spark can run, and the columns that it gives.")
        return
    if not (columns := {column for part in samples.get(name, ()) for column in part.rows.column_names}):
        return
    named = {key: [column] for key, column in study.reserved.items()}
    named |= {key: getattr(study, key) or [] for key in ("features", "exclude", "categorical")}
    findings.problems += [
        f"study.{key}: {name} has no column {column!r}; {nearest(column, sorted(columns))}"
        for key, given in named.items()
        for column in given
        if column not in columns
    ]
    levels = pa.array(set(values_of(samples[name], study.target))).cast(pa.string()).to_pylist()
    if strangers := sorted(set(levels) - set(study.levels)):
        raise InputError(
            f"{study.target} holds {listed(strangers)}, but study.levels lists {listed(study.levels)}: add them "
            "there, or drop them in the query"
        )
