"""From ping files to staged `trips` and `vehicle_days`, for the days that changed."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark import AccumulatorParam, SparkFiles, TaskContext
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema

from fleetrisk.config.places import remove_folder
from fleetrisk.errors import InputError
from fleetrisk.lake import strays
from fleetrisk.lake.depot import Depot, depot_for
from fleetrisk.lake.inventory import Changes, Record, days_in_file_alone, file_names, new_records
from fleetrisk.lake.strays import Recall
from fleetrisk.lake.tasks import PingReading, Tallies, stage_trips
from fleetrisk.lake.workspace import Workspace
from fleetrisk.sources import SourceFile, Tally, checked_tallies, group_pieces
from fleetrisk.telematics import speed_units
from fleetrisk.telematics.packing import BLOCKS, pack, pack_capacities
from fleetrisk.telematics.reach import Scope
from fleetrisk.telematics.records import limits_of
from fleetrisk.telematics.regions import Layer
from fleetrisk.telematics.stream import TripSettings

_PINGS_PER_READING_TASK = 8_000_000
_PINGS_PER_BUCKET = 1_000_000
_BUCKETS_PER_TASK = 24
_MOST_BUCKETS = 8192
"""Beyond this, blocks would grow too small, and slices of time bound a task's memory instead."""


class _LastWord(AccumulatorParam[dict[Any, Any]]):
    """Reports by task, so that one that is retried counts once."""

    def zero(self, value: dict[Any, Any]) -> dict[Any, Any]:
        return {}

    def addInPlace(self, value1: dict[Any, Any], value2: dict[Any, Any]) -> dict[Any, Any]:
        value1.update(value2)
        return value1


class TripPass:
    """`capacities` has vehicle_id, since (Unix milliseconds), kg and timezone."""

    def __init__(
        self, work: Workspace, changes: Changes, layers: tuple[Layer, ...], capacities: DataFrame | None
    ) -> None:
        self._work, self._changes, self._capacities = work, changes, capacities
        config = work.config
        tell_overload = tuple("overload" in part.load_states for part in config.sources.pings)
        self._settings = TripSettings(config.rules, config.timezone, layers, tell_overload)
        self._cores = work.spark.sparkContext.defaultParallelism
        self.tallies: list[tuple[SourceFile, Tally]] = []
        """Of the new files."""

    def stage(self, also_dirty: Iterable[int], everything: bool) -> Scope:
        """Returns the scope that the staged rows replace."""
        changes = self._changes
        if everything or not changes.standing:
            _require(changes.expired)
            self._pass(changes.new, Scope(), None)
            return Scope()
        if changes.new:
            with self._work.step("Surveying new pings"):
                blocks, reports = self._read(changes.new, buckets=1, days=(), recalled=None, depot=Depot(None))
                blocks.collect()
            self._take_tallies(reports.value)
        days = {file.id: set(tally.days) for file, tally in self.tallies}
        dirty = set(also_dirty).union(*days.values(), *(record["days"] for record in changes.withdrawn))
        with_pings = set().union(*days.values(), *(record["days"] for record in changes.standing))
        days |= {record["file_id"]: days_in_file_alone(record) for record in changes.standing}
        files = [*(file for file, _ in changes.unchanged), *changes.new]
        extra_days = 0
        while True:
            scope = Scope.around(dirty, with_pings, limits_of(self._settings.rules), extra_days)
            read = set(scope.read or ())
            _require([record for record in changes.expired if not read.isdisjoint(days[record["file_id"]])])
            recalled = self._recall([one for one in changes.standing if read.isdisjoint(days[one["file_id"]])], read)
            if self._pass([file for file in files if not read.isdisjoint(days[file.id])], scope, recalled):
                return scope
            extra_days = 2 * extra_days + 2

    def _recall(self, unread: Sequence[Record], days: set[int]) -> Recall | None:
        """These files' stray pings of these days, if they have any."""
        work, paths = self._work, [part.path for part in self._work.config.sources.pings]
        parts = {
            record["file_id"]: paths.index(record["pattern"]) if record["pattern"] in paths else 0
            for record in unread
            if not days.isdisjoint(record["days"])
        }
        if not parts:
            return None
        parts |= {file.id: file.part_index for file, _ in self._changes.unchanged if file.id in parts}
        sql = f"SELECT * FROM {strays.TABLE} WHERE day IN ({', '.join(map(str, days))})"
        return Recall(partial(work.lake.stream, sql, {strays.TABLE: work.run.versions[strays.TABLE]}), parts)

    def _pass(self, files: Sequence[SourceFile], scope: Scope, recalled: Recall | None) -> bool:
        """Whether every trip that it rewrites lies within the days that it read."""
        for table in ("trips", "vehicle_days"):
            remove_folder(self._work.staging.folder / table)
        if not files and not recalled:
            return True
        with depot_for(self._work.spark.sparkContext.master, SparkFiles.getRootDirectory()) as depot:
            return self._shuffle(files, scope, recalled, depot)

    def _shuffle(self, files: Sequence[SourceFile], scope: Scope, recalled: Recall | None, depot: Depot) -> bool:
        work, settings, staging = self._work, self._settings, self._work.staging
        pings = sum(file.estimated_rows for file in files)
        tasks = self._cores * math.ceil(max(1, pings) / (_PINGS_PER_BUCKET * _BUCKETS_PER_TASK * self._cores))
        tasks = min(tasks, _MOST_BUCKETS)
        buckets = tasks * max(1, min(math.ceil(pings / _PINGS_PER_BUCKET / tasks), _MOST_BUCKETS // tasks))
        blocks, reports = self._read(files, buckets, scope.read, recalled, depot)
        if self._capacities is not None:

            def packed(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
                return depot.deposit(pack_capacities(rows, buckets) for rows in batches)

            blocks = blocks.union(self._capacities.mapInArrow(packed, blocks.schema))
        evidence = work.spark.sparkContext.accumulator(
            speed_units.no_evidence(len(settings.states_tell_overload)), _Sum()
        )

        def make_trips(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            context = TaskContext.get()
            assert context is not None
            task = str(context.partitionId())
            found, needs_more_days = stage_trips(task, depot.collect(batches), settings, scope, staging)
            evidence.add(found)
            yield pa.record_batch({"needs_more_days": [needs_more_days]})

        with work.step("Turning pings into trips"):
            in_order = blocks.repartitionById(tasks, "bucket").sortWithinPartitions("bucket", "slice", "first_time")
            outcomes = in_order.mapInArrow(make_trips, "needs_more_days boolean").collect()
        if not self.tallies:
            self._take_tallies(reports.value)
        for part, sums in zip(work.config.sources.pings, evidence.value, strict=True):
            speed_units.check(sums, part.path, part.units.get("speed", "km/h"))
        return not any(outcome.needs_more_days for outcome in outcomes)

    def _read(
        self,
        files: Sequence[SourceFile],
        buckets: int,
        days: tuple[int, ...] | None,
        recalled: Recall | None,
        depot: Depot,
    ) -> tuple[DataFrame, Any]:
        """The blocks, and an accumulator that has each task's tallies once they have been computed."""
        work, context = self._work, self._work.spark.sparkContext
        counted = [record for _, record in self._changes.unchanged] + new_records(self.tallies, work.run.started_at)
        known = {record["file_id"]: (record["read_at"], record.get("max_late_days")) for record in counted}
        rules, zone = work.config.rules, work.zone_of_plain_times
        reading = PingReading(rules, zone, work.staging, buckets, days, work.run.started_at, known)
        groups = group_pieces(files, _PINGS_PER_READING_TASK, self._cores) or [[]]
        plan, reports = context.broadcast((reading, groups)), context.accumulator({}, _LastWord())
        purpose = "survey" if days == () else "pass"

        def read(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            reading, groups = plan.value
            for task in [task for batch in batches for task in batch["id"].to_pylist()]:
                tallies: Tallies = {}
                yield from depot.deposit(reading.blocks(f"{purpose}-{task}", groups[task], tallies))
                if recalled and task == 0:
                    yield from depot.deposit(pack(recalled.pings(), buckets, days))
                reports.add({task: tallies})

        tasks = work.spark.range(len(groups), numPartitions=len(groups))
        return tasks.mapInArrow(read, from_arrow_schema(BLOCKS)), reports

    def _take_tallies(self, by_task: dict[int, Tallies]) -> None:
        self.tallies = checked_tallies(self._changes.new, by_task.values(), self._changes.earlier_tallies)


class _Sum(AccumulatorParam[Any]):
    def zero(self, value: Any) -> Any:
        return value * 0

    def addInPlace(self, value1: Any, value2: Any) -> Any:
        return value1 + value2


def _require(expired: Sequence[Record]) -> None:
    if expired:
        raise InputError(
            f"this build must read {file_names(expired)} again, and cannot find them: pings of their days have "
            "arrived or changed, or a setting has. Put the files back, undo that change, or refuse old pings in new "
            "files with sources.pings.max_late_days. --forget PATTERN drops files' trips for good; it must take "
            "together the expired files that cover the same hours."
        )
