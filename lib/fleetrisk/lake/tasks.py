"""What Spark's Python workers run during a build. They read and write with Arrow, and need no session."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa

from fleetrisk.config.columns import SOURCE_COLUMNS, Column
from fleetrisk.config.rules import Rules
from fleetrisk.lake.staging import Staging
from fleetrisk.sources import ARROW_TYPES, REJECTS, Batch, Piece, Tally, read
from fleetrisk.telematics.packing import pack
from fleetrisk.telematics.reach import Scope
from fleetrisk.telematics.records import Array
from fleetrisk.telematics.screening import screen
from fleetrisk.telematics.stream import TripMaker, TripSettings
from fleetrisk.telematics.tables import TRIPS, VEHICLE_DAYS

Tallies = dict[str, Tally]
"""By file id."""


def table_schema(columns: Sequence[Column]) -> pa.Schema:
    return pa.schema({column.name: ARROW_TYPES[column.kind] for column in columns})


def stage_table(
    task: str, pieces: Sequence[Piece], columns: Sequence[Column], timezone: str, staging: Staging
) -> Tallies:
    """Stages some of one source's rows, under the source's name."""
    tallies: Tallies = defaultdict(Tally)
    schema = table_schema(columns)
    with (
        staging.writer(f"sources/{pieces[0].file.source}", task, schema) as rows,
        staging.writer("rejects", f"tables-{task}", REJECTS) as rejects,
    ):
        for piece in pieces:
            tally = tallies[piece.file.id]
            for batch in read(piece, columns, timezone):
                tally.count(batch)
                absent = pa.nulls(len(batch.kept))
                arrays = [batch.columns.get(field.name, absent).cast(field.type) for field in schema]
                rows.add(pa.table(arrays, schema=schema).filter(batch.kept))
                for refusal in batch.refusals:
                    rejects.add(refusal.rejects)
    return dict(tallies)


@dataclass(frozen=True)
class PingReading:
    rules: Rules
    timezone: str
    staging: Staging
    buckets: int
    days: tuple[int, ...] | None
    """The days to pack; None for all."""
    now: datetime
    known: Mapping[str, datetime]
    """When each file that is already counted was first read. Its pings are judged as they were then."""

    def blocks(self, task: str, pieces: Sequence[Piece], tallies: Tallies) -> Iterator[pa.RecordBatch]:
        """Also counts new files into `tallies`, and stages their rejects."""
        with self.staging.writer("rejects", f"pings-{task}", REJECTS) as rejects:

            def screened(batch: Batch) -> Iterator[pa.Table]:
                days = None
                if batch.columns:
                    pings, days = screen(batch, self.rules, self.known.get(batch.file.id, self.now))
                    yield pings
                if batch.file.id not in self.known:
                    tally = tallies.setdefault(batch.file.id, Tally())
                    tally.count(batch)
                    tally.days.update(days)
                    for refusal in batch.refusals:
                        rejects.add(refusal.rejects)

            batches = (batch for piece in pieces for batch in read(piece, SOURCE_COLUMNS["pings"], self.timezone))
            yield from pack((pings for batch in batches for pings in screened(batch)), self.buckets, self.days)


def stage_trips(
    task: str, blocks: Iterable[pa.RecordBatch], settings: TripSettings, scope: Scope, staging: Staging
) -> tuple[Array, bool]:
    """Returns the evidence on speed units, and whether a trip needs days that were not read."""
    maker = TripMaker(settings, scope)
    with staging.writer("trips", task, TRIPS) as trips, staging.writer("vehicle_days", task, VEHICLE_DAYS) as days:
        for trip_rows, day_rows in maker.tables(blocks):
            trips.add(trip_rows)
            days.add(day_rows)
    return maker.speed_evidence, maker.needs_more_days
