"""A whole simulation: raw files, the truth behind them, and a config that builds them."""

import json
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from fleetrisk.errors import InputError
from fleetrisk.progress import step
from fleetrisk.simulate import world
from fleetrisk.simulate.claims import FILE_COLUMNS, MAJOR_ABOVE, MINOR_BELOW, claim_records
from fleetrisk.simulate.clock import SECOND, TIMEZONE, Calendar
from fleetrisk.simulate.dirt import Dirt
from fleetrisk.simulate.dispatch import Dispatcher
from fleetrisk.simulate.feed import write_feed
from fleetrisk.simulate.fleet import Fleet, cover_periods, vehicles_file
from fleetrisk.simulate.folder import claimed
from fleetrisk.simulate.history import History
from fleetrisk.simulate.receivers import Receivers
from fleetrisk.simulate.risk import draw_accidents, draw_levels

_FILES = (
    "fleet.yaml",
    "vehicles.csv",
    "claims.csv",
    "census.csv",
    "regions.geojson",
    "truth/trips.parquet",
    "truth/claims.parquet",
    "truth/effects.json",
)
_CONFIG = """\
lake: lake
reports: reports
synthetic: true
timezone: {timezone}
sources:
  pings: {{path: pings/*.{file_format}}}
  vehicles: {{path: vehicles.csv}}
  claims: {{path: claims.csv, currency: CNY, minor_below: {minor}, major_above: {major}, \
repeats: duplicates, immature_days: 0}}
  census: {{path: census.csv}}
  regions: {{path: regions.geojson, levels: {{province: province, city: city, county: county}}}}
study:
  kind: loss_level
  # A small budget, for a quick run. Without these lines the generators train for longer, and are searched.
  wgan: {{max_steps: 100, trials: 1}}
  sweep: [1, 1.5, 2]
  resamples: 100
"""


@dataclass(frozen=True)
class Simulation:
    """`pings` counts the rows written, bad ones too; `claims` leaves out the rows that a study must refuse."""

    config: Path
    pings: int
    trips: int
    claims: int


class _Arguments(BaseModel, allow_inf_nan=False):
    vehicles: Annotated[int, Field(ge=1)]
    days: Annotated[int, Field(ge=1, le=36_500)]
    seed: Annotated[int, Field(ge=0)]
    ping_seconds: Annotated[float, Field(ge=0.1, le=300)]
    dirty: bool
    parked_pings: bool
    effects: Annotated[float, Field(ge=0, le=10)]
    claims_per_year: Annotated[float, Field(gt=0, le=365)]
    file_format: Literal["parquet", "csv"]
    start: Annotated[date, Field(ge=date(2000, 1, 1), le=date(2100, 1, 1))]


def simulate(
    out: Path | str,
    vehicles: int,
    days: int,
    seed: int,
    *,
    ping_seconds: float = 60,
    dirty: bool = True,
    parked_pings: bool = True,
    effects: float = 1.0,
    claims_per_year: float = 12.0,
    file_format: Literal["parquet", "csv"] = "parquet",
    start: date = date(2023, 1, 1),
) -> Simulation:
    """Writes a synthetic fleet into `out`, a new or empty folder or that of an earlier simulation.

    `effects` scales every planted effect. `ping_seconds`, `dirty`, `parked_pings` and `file_format` change only the
    ping files: the true trips and the claims stay the same.
    """
    try:
        arguments = _Arguments.model_validate(locals())
    except ValidationError as error:
        mistakes = (f"{each['loc'][0]} is {each['input']!r}: {each['msg'].lower()}" for each in error.errors())
        raise InputError(f"Cannot simulate: {'; '.join(mistakes)}.") from None
    folder = Path(out)
    calendar = Calendar(arguments.start, arguments.days)
    ping_files = [f"pings/{day}.{file_format}" for day in calendar.dates(np.arange(calendar.days))]
    with claimed(folder, [*ping_files, *_FILES]):
        return _write(folder, [folder / name for name in ping_files], calendar, arguments)


def _write(out: Path, ping_files: list[Path], calendar: Calendar, arguments: _Arguments) -> Simulation:
    # A stream for each part, so that an option of one leaves the others' draws alone.
    fleet_rng, plan_rng, ping_rng, dirt_rng, claim_rng = np.random.default_rng(arguments.seed).spawn(5)
    fleet = Fleet(fleet_rng, arguments.vehicles)
    cover = cover_periods(fleet_rng, fleet, calendar.days)
    vehicles_file(cover, fleet, calendar).to_csv(out / "vehicles.csv", index=False)
    world.census(fleet_rng).to_csv(out / "census.csv", index=False)
    (out / "regions.geojson").write_text(json.dumps(world.boundaries()))

    origin, interval = int(calendar.midnights[0]), round(arguments.ping_seconds * SECOND)
    dispatcher = Dispatcher(plan_rng, fleet, calendar)
    receivers = Receivers(ping_rng, fleet, origin, interval, arguments.parked_pings)
    dirt = Dirt(dirt_rng, origin, interval)
    trips_file = out / "truth/trips.parquet"
    pings = write_feed(
        ping_files, trips_file, fleet, calendar, dispatcher, receivers, dirt if arguments.dirty else None
    )

    with step("Simulating claims"):
        history = History(trips_file, fleet, calendar)
        accidents, frequency = draw_accidents(
            claim_rng, cover, history, calendar.days, arguments.claims_per_year, arguments.effects
        )
        claims, loss_level = draw_levels(claim_rng, accidents, history, arguments.effects)
        records = claim_records(claim_rng, claims, cover, fleet, calendar)
        records[FILE_COLUMNS].to_csv(out / "claims.csv", index=False)
        records.to_parquet(out / "truth/claims.parquet", index=False)

    truth = loss_level | {
        "frequency": frequency,
        "dirt": dirt.rows,
        "claim_flaws": records.flaw.value_counts().sort_index().to_dict(),
        "arguments": arguments.model_dump(mode="json"),
    }
    (out / "truth/effects.json").write_text(json.dumps(truth, indent=2))
    config = out / "fleet.yaml"
    config.write_text(
        _CONFIG.format(timezone=TIMEZONE, file_format=arguments.file_format, minor=MINOR_BELOW, major=MAJOR_ABOVE)
    )
    return Simulation(config, pings, history.trips, len(claims))
