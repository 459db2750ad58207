"""How a config's sources will be read, from their first rows. It starts no engine and writes nothing."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fleetrisk.config import Config
from fleetrisk.intake import agreement
from fleetrisk.intake.ratios import known_ratios
from fleetrisk.intake.samples import Findings, Sampled, sample_source
from fleetrisk.telematics.catalogue import NEEDS, VENDOR_NEEDS, null_ratios


@dataclass(frozen=True)
class ColumnRead:
    header: str
    name: str | None
    """In the lake. None if the column is not read."""
    reading: str
    example: str | None
    """As the file has it."""
    distinct: int
    span: tuple[Any, ...] | None
    """The least and the most of the sampled numbers or times, in our unit."""


@dataclass(frozen=True)
class PartRead:
    source: str
    path: str
    format: str
    files: int
    sampled_files: int
    sampled_rows: int
    columns: list[ColumnRead]


@dataclass(frozen=True)
class Checked:
    parts: list[PartRead]
    regions: dict[str, int]
    """The number of names at each level."""
    null_ratios: list[dict[str, str]] | None
    """`ratios`, with the input that each group `needs`. None where no driving could be sampled."""
    problems: list[str]
    """Each would stop a job."""
    cautions: list[str]


def check(config: Config) -> Checked:
    findings, regions = Findings(), {}
    samples: dict[str, list[Sampled]] = {name: [] for name, parts in config.sources if parts and name != "regions"}
    feed = config.sources.feed
    for source in sorted(samples, key=lambda name: name == feed):  # the vehicles' zones bear on the feed's times
        in_one_zone = source != feed or agreement.zones_of(samples, findings) <= {config.timezone}
        samples[source] = list(sample_source(config, source, config.timezone if in_one_zone else None, findings))
    agreement.check_keys(config, samples, findings)
    agreement.check_joins(config, samples, findings)
    with findings.noted():
        agreement.check_masses(config, samples)
    with findings.noted():
        regions = agreement.check_regions(config, samples, findings)
    if config.study:
        with findings.noted():
            agreement.check_study(config, config.study, samples, findings)
    parts = [_described(part) for parts in samples.values() for part in parts]
    return Checked(
        parts, regions, _null_ratios(config, samples), list(dict.fromkeys(findings.problems)), findings.cautions
    )


def _null_ratios(config: Config, samples: agreement.Samples) -> list[dict[str, str]] | None:
    def filled(part: Sampled) -> set[str]:
        """A column may well be empty in its first rows."""
        rows = part.rows
        return {name for name in rows.column_names if not part.is_whole or rows[name].null_count < len(rows)}

    driving = samples.get(config.sources.feed, ())
    if not driving or len(driving) < len(getattr(config.sources, config.sources.feed)) or not all(map(filled, driving)):
        return None
    vehicles = samples.get("vehicles", ())
    has_capacities = len(vehicles) < len(config.sources.vehicles) or any("capacity" in filled(one) for one in vehicles)
    known = {ratio for part in driving for ratio in known_ratios(config, part.part, filled(part), has_capacities)}
    return null_ratios(known, VENDOR_NEEDS if config.sources.trips else NEEDS)


def _described(part: Sampled) -> PartRead:
    seen = next((one for one in part.surveys if len(one.sample)), part.surveys[0])
    rows, columns = dict(zip(part.rows.column_names, part.rows.columns, strict=True)), []
    for column in seen.columns:
        sharing = [ours for ours, theirs in part.part.columns.items() if theirs == column.header]  # as "lat, lon" does
        for ours in sharing if column.ours and len(sharing) > 1 else [column.ours]:
            values = rows[ours].drop_null() if ours in rows else pa.nulls(0)
            span = tuple(pc.min_max(values).as_py().values()) if len(values) and values.type != pa.string() else None
            example = next(iter(column.samples), None)
            columns.append(ColumnRead(column.header, ours, column.reading, example, len(values.unique()), span))
    sampled = sum(one.tally.rows for one in part.surveys)
    return PartRead(part.source, part.part.path, seen.format, len(part.files), len(part.surveys), sampled, columns)
