"""One build's view of the lake: the staged rows, the table versions so far, and the way back."""

import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import pyarrow as pa

from fleetrisk.config import Config
from fleetrisk.errors import FleetriskError
from fleetrisk.lake.inventory import Record, read_records
from fleetrisk.lake.staging import Staging
from fleetrisk.store import Lake, Run, last_run

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

Job = TypeVar("Job")
Result = TypeVar("Result")


class Workspace:
    def __init__(self, config: Config, lake: Lake, full: bool) -> None:
        self.config, self.lake = config, lake
        self.published = last_run(lake, "build") or Run("build")
        self._full = full
        self._forget_deleted_tables()
        self._restore()
        # Tables that this config does not make may be another's, and stay as they are.
        self.run = Run("build", versions=dict(self.published.versions), facts=dict(self.published.facts))
        self.files: list[Record] = read_records(lake, self.published.versions.get("files"))
        self.staging = Staging(lake.root / "_staging" / self.run.run_id)
        self.stale_rejects: list[str] = []
        """SQL conditions for the rejects of files that were read again."""
        self._created: list[Path] = []

    def _forget_deleted_tables(self) -> None:
        for table in [table for table in self.published.versions if self.lake.version(table) is None]:
            if table == "files":
                raise FleetriskError(f"{self.lake.path(table)} is gone, and says what the lake holds: put it back")
            del self.published.versions[table]
            self.published.facts["built_from"].pop(table, None)
            self._full |= not table.startswith("study_input/")

    @cached_property
    def spark(self) -> "SparkSession":
        """Imported and started on first use, as a build with nothing new needs neither."""
        from fleetrisk.lake.session import session

        return session()

    @contextmanager
    def step(self, title: str) -> Iterator[None]:
        from fleetrisk.lake.session import watched

        with watched(self.spark, title):
            yield

    @contextmanager
    def undone_on_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception:
            self._restore()
            for folder in self._created:
                shutil.rmtree(folder, ignore_errors=True)
            raise
        finally:
            shutil.rmtree(self.staging.folder.parent, ignore_errors=True)

    def _restore(self) -> None:
        """Takes back what an unfinished build committed."""
        for table, version in self.published.versions.items():
            newest = self.lake.open(table).version()
            if newest != version and self.lake.data_files(table, newest) != self.lake.data_files(table, version):
                self.lake.open(table).restore(version)

    def is_outdated(self, table: str, inputs: str) -> bool:
        """Notes that the table is to be made from inputs with this fingerprint, and says if it was not before."""
        self.note("built_from", table, inputs)
        return self._full or self.published.facts.get("built_from", {}).get(table) != inputs

    def note(self, topic: str, name: str, value: Any) -> None:
        self.run.facts[topic] = self.run.facts.get(topic, {}) | {name: value}

    def map(self, function: Callable[[str, Job], Result], jobs: Sequence[Job]) -> list[Result]:
        """A task for each job, which is given a name that a retry keeps."""
        numbered = self.spark.sparkContext.parallelize(enumerate(jobs), len(jobs))
        return numbered.map(lambda job: function(str(job[0]), job[1])).collect()

    def staged(self, table: str, schema: pa.Schema) -> "DataFrame":
        from pyspark.sql.pandas.types import from_arrow_schema

        folder = self.staging.folder / table
        folder.mkdir(parents=True, exist_ok=True)
        return self.spark.read.schema(from_arrow_schema(schema)).parquet(
            re.sub(r"[{}*?\\]", r"\\\g<0>", str(folder))
        )  # a glob

    def table(self, name: str) -> "DataFrame":
        from fleetrisk.lake.delta import read

        return read(self.spark, self.lake, name, self.run.versions[name])

    def commit(self, table: str, rows: "DataFrame | pa.Table", where: str | None = None) -> None:
        """Replaces the rows that meet the SQL condition, or all."""
        from fleetrisk.lake.delta import replace

        if not (folder := Path(self.lake.path(table))).exists():
            self._created.append(folder)
        if isinstance(rows, pa.Table):
            self.run.versions[table] = self.lake.write(table, rows, "overwrite")
        else:
            self.run.versions[table] = replace(self.lake, table, rows, where if table in self.run.versions else None)

    def query(self, sql: str, *tables: str) -> list[dict[str, Any]]:
        """A small answer from committed tables, without a Spark job's overhead."""
        return self.lake.query(sql, {table: self.run.versions[table] for table in tables}).to_pylist()
