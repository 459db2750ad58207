"""One build's view of the lake: the staged rows, the table versions so far, and the way back."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from fleetrisk.config import Config
from fleetrisk.config.places import remove_folder
from fleetrisk.errors import FleetriskError
from fleetrisk.lake.inventory import Record, read_records
from fleetrisk.lake.staging import Staged, Staging
from fleetrisk.store import Lake, Run, last_run, restore
from fleetrisk.store.lock import confirm_lock

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

DELIVERED = "delivered/"


class Workspace:
    def __init__(self, config: Config, lake: Lake, full: bool) -> None:
        self.config, self.lake = config, lake
        self.published = last_run(lake, "build") or Run("build")
        self.full = full
        self._forget_deleted_tables()
        restore(lake, self.published.versions)
        # Tables that this config does not make may be another's, and stay as they are.
        self.run = Run("build", versions=dict(self.published.versions), facts=dict(self.published.facts))
        self.files: list[Record] = read_records(lake, self.published.versions.get("files"))
        self.staging = Staging(lake.root / "_staging" / self.run.run_id)
        self.rejecting_files: set[str] = set()
        """The ids of the files whose rejects this build replaces."""
        self.has_stale_rejects = False
        self._created: list[Path] = []
        self._borrowed = ExitStack()

    def close(self) -> None:
        self._borrowed.close()

    def _forget_deleted_tables(self) -> None:
        for table in [table for table in self.published.versions if self.lake.version(table) is None]:
            if table == "files":
                raise FleetriskError(f"{self.lake.path(table)} is gone, and says what the lake holds: put it back")
            del self.published.versions[table]
            self.published.facts["built_from"].pop(table.removeprefix(DELIVERED), None)
            self.full |= not table.startswith(("study_input/", DELIVERED, "ping_years"))

    @property
    def spans_zones(self) -> bool:
        """Whether some vehicle is not in the fleet's time zone. It is known once `vehicles` have been read."""
        return bool(self.config.sources.vehicles) and "zones" in self.run.facts

    @property
    def zone_of_plain_times(self) -> str | None:
        """For pings and trips whose source names none. None where it could be the fleet's or the vehicle's."""
        return None if self.spans_zones else self.config.timezone

    @cached_property
    def spark(self) -> SparkSession:
        """Imported and started on first use, as a build with nothing new needs neither."""
        from fleetrisk.lake.session import borrowed_session

        return self._borrowed.enter_context(borrowed_session(self.lake))

    @contextmanager
    def step(self, title: str) -> Iterator[None]:
        from fleetrisk.lake.session import watched

        with watched(self.spark, title):
            yield

    @contextmanager
    def undone_on_failure(self) -> Iterator[None]:
        remove_folder(self.staging.folder.parent)  # what killed builds left
        try:
            yield
        except Exception:
            confirm_lock(self.lake.root)  # or else what is there is the next job's work
            restore(self.lake, self.published.versions)
            for folder in self._created:
                remove_folder(folder)
            raise
        finally:
            remove_folder(self.staging.folder)

    def is_outdated(self, table: str, inputs: str) -> bool:
        """Notes that the table is to be made from inputs with this fingerprint, and says if it was not before."""
        self.note("built_from", table, inputs)
        return self.full or self.published.facts.get("built_from", {}).get(table) != inputs

    def note(self, topic: str, name: str, value: Any) -> None:
        self.run.facts[topic] = self.run.facts.get(topic, {}) | {name: value}

    def replace_rejects(self, old: Sequence[Record], new: Sequence[Record]) -> None:
        """Notes that the rejects of the `old` files give way to the staged ones of the `new`."""
        stale, fresh = ({file["file_id"] for file in files if file["refused"] != "{}"} for files in (old, new))
        self.rejecting_files |= stale | fresh
        self.has_stale_rejects |= bool(stale)

    def map[Job, Result](self, function: Callable[[str, Job], Result], jobs: Sequence[Job]) -> list[Result]:
        """A task for each job, which is given a name that a retry keeps."""
        numbered = self.spark.sparkContext.parallelize(enumerate(jobs), len(jobs) or 1)
        return numbered.map(lambda job: function(str(job[0]), job[1])).collect()

    def staged(self, table: str, schema: pa.Schema) -> DataFrame:
        from fleetrisk.lake.delta import staged

        return staged(self.spark, self.staging, Staged(table, schema))

    def table(self, name: str) -> DataFrame:
        from fleetrisk.lake.delta import read

        return read(self.spark, self.lake, name, self.run.versions[name])

    def commit(
        self, table: str, rows: DataFrame | Staged | pa.Table, where: str | None = None, append: bool = False
    ) -> None:
        """Replaces the rows that meet the SQL condition, or all; or appends."""
        from fleetrisk.lake.commits import commit

        if table not in self.run.versions:
            where, append = None, False  # whatever is there was never published
            if not (folder := self.lake.root / table).exists():
                self._created.append(folder)
        if isinstance(rows, pa.Table):
            self.run.versions[table] = self.lake.write(table, rows, "append" if append else "overwrite", where)
        else:
            self.run.versions[table] = commit(self.spark, self.lake, self.staging, table, rows, where, append)

    def query(self, sql: str, *tables: str) -> list[dict[str, Any]]:
        """A small answer from committed tables, without a Spark job's overhead."""
        return self.lake.query(sql, {table: self.run.versions[table] for table in tables}).to_pylist()

    def by_vehicle[Result](
        self, sql: str, tables: Sequence[str], use: Callable[[pa.RecordBatchReader], Result]
    ) -> Result:
        """What `use` makes of a query whose memory grows with the fleet."""
        lake, versions = self.lake, {table: self.run.versions[table] for table in tables}
        return self.spare_the_driver(lambda: use(lake.stream(sql, versions)))

    def spare_the_driver[Result](self, function: Callable[[], Result]) -> Result:
        """On a cluster a task calls it. On one machine that would only add a job's overhead."""
        from fleetrisk.lake.depot import is_one_machine

        if is_one_machine(self.spark.sparkContext.master):
            return function()
        return self.map(lambda _task, _job: function(), [None])[0]
