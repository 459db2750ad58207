"""What Spark's Python workers run during a build. They read and write with Arrow, and need no session."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import cast

import pyarrow as pa

from fleetrisk.config.columns import SOURCE_COLUMNS, Column
from fleetrisk.config.rules import Rules
from fleetrisk.config.sources import PingPart
from fleetrisk.lake import strays
from fleetrisk.lake.staging import HELD_BYTES, Staging
from fleetrisk.sources import ARROW_TYPES, REJECTS, Batch, Piece, Tally, read
from fleetrisk.telematics.hours import count_hours
from fleetrisk.telematics.packing import pack
from fleetrisk.telematics.ratios import VEHICLE_YEARS, year_table
from fleetrisk.telematics.reach import Scope
from fleetrisk.telematics.records import Array, Screened
from fleetrisk.telematics.screening import screen
from fleetrisk.telematics.stream import TripMaker, TripSettings
from fleetrisk.telematics.tables import TRIPS, VEHICLE_DAYS
from fleetrisk.telematics.unpacking import Block

Tallies = dict[str, Tally]
"""By file id."""


def table_schema(columns: Sequence[Column], with_file: bool) -> pa.Schema:
    fields = {column.name: ARROW_TYPES[column.kind] for column in columns}
    return pa.schema(fields | ({"file_id": pa.string()} if with_file else {}))


def stage_table(
    task: str, pieces: Sequence[Piece], columns: Sequence[Column], schema: pa.Schema, timezone: str, staging: Staging
) -> Tallies:
    """Stages some of one source's rows, under the source's name."""
    tallies: Tallies = defaultdict(Tally)
    with (
        staging.writer(f"sources/{pieces[0].file.source}", task, schema) as rows,
        staging.writer("rejects", f"tables-{task}", REJECTS) as rejects,
    ):
        for piece in pieces:
            tally = tallies[piece.file.id]
            for batch in read(piece, columns, timezone):
                tally.count(batch)
                absent = pa.nulls(len(batch.kept))
                arrays = [batch.columns.get(column.name, absent).cast(ARROW_TYPES[column.kind]) for column in columns]
                if len(schema) > len(columns):
                    arrays.append(pa.repeat(piece.file.id, len(absent)))
                rows.add(pa.table(arrays, schema=schema).filter(batch.kept))
                for refusal in batch.refusals:
                    rejects.add(refusal.rejects)
    return dict(tallies)


@dataclass(frozen=True)
class PingReading:
    rules: Rules
    timezone: str | None
    staging: Staging
    buckets: int
    days: tuple[int, ...] | None
    """The days to pack; None for all."""
    now: datetime
    known: Mapping[str, tuple[datetime, int | None]]
    """When each file that is already counted was first read, and its `max_late_days`. It is judged as it was then."""

    def blocks(self, task: str, pieces: Sequence[Piece], tallies: Tallies) -> Iterator[pa.RecordBatch]:
        """Also counts new files into `tallies`, and stages their rejects and strays."""
        with (
            self.staging.writer("rejects", f"pings-{task}", REJECTS) as rejects,
            self.staging.writer(strays.TABLE, task, strays.STRAYS) as stray_rows,
        ):

            def screened(batch: Batch) -> Iterator[Screened]:
                days: Counter[int] = Counter()
                if batch.columns:
                    part = cast(PingPart, batch.file.part)
                    pings, days = screen(
                        batch, self.rules, *self.known.get(batch.file.id, (self.now, part.max_late_days))
                    )
                    yield pings
                if batch.file.id not in self.known:
                    tally = tallies.setdefault(batch.file.id, Tally())
                    tally.count(batch)
                    tally.days.update(days)
                    tally.hours.update(count_hours(pings.pings["time"], days) if days else {})
                    if far := strays.far_days(days):
                        tally.strays.update(far)
                        stray_rows.add(strays.set_aside(pings, far, batch.file.id))
                    for refusal in batch.refusals:
                        rejects.add(refusal.rejects)

            batches = (batch for piece in pieces for batch in read(piece, SOURCE_COLUMNS["pings"], self.timezone))
            yield from pack((pings for batch in batches for pings in screened(batch)), self.buckets, self.days)


def stage_trips(
    task: str, blocks: Iterable[Block], settings: TripSettings, scope: Scope, staging: Staging
) -> tuple[Array, bool]:
    """Returns the evidence on speed units, and whether a trip needs days that were not read."""
    maker = TripMaker(settings, scope)
    with (
        staging.writer("trips", task, TRIPS) as trips,
        staging.writer("vehicle_days", task, VEHICLE_DAYS) as days,
        staging.writer("vehicle_years", task, VEHICLE_YEARS) as years,
    ):
        for trip_rows, day_rows in _gathered(maker.tables(blocks)):
            trips.add(trip_rows)
            days.add(day_rows)
            if scope.read is None:  # then these are all that the vehicles have
                years.add(year_table(trip_rows, day_rows, settings.rules))
    return maker.speed_evidence, maker.needs_more_days


def _gathered(buckets: Iterable[tuple[pa.Table, pa.Table]]) -> Iterator[list[pa.Table]]:
    """Several buckets at a time, since each call on so many columns has its price."""
    held, size = [], 0
    for tables in buckets:
        held.append(tables)
        if (size := size + sum(table.nbytes for table in tables)) >= HELD_BYTES:
            yield [pa.concat_tables(column) for column in zip(*held, strict=True)]
            held, size = [], 0
    if held:
        yield [pa.concat_tables(column) for column in zip(*held, strict=True)]
